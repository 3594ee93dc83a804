/* deform_conv2d's entry in the registry: its tensors, and the code paths that a plan takes. */
#include "opt/deform_conv2d/deform_conv2d.h"

#include <stdlib.h>

#include "opt/operator.h"

enum { RANK = 4 };

/* Returns a tensor with its strides in the logical order (batch or filter, channel, row,
 * column). The npu layout stores the axes in other orders; the reordered strides then go to
 * `strides`. */
static DLTensor logical_view(const td_call *call, const opt_deform_plan *plan, const char *name,
                             int64_t strides[RANK]) {
    DLTensor view = *td_tensor(call, name);
    if (!plan->packed_offsets) {
        return view;
    }
    const int64_t *stored = view.strides;
    const bool is_y = strcmp(name, "y") == 0;
    strides[0] = stored[0];
    strides[1] = is_y ? stored[2] : 1;
    if (strcmp(name, "w") == 0) {
        strides[2] = stored[1] * plan->conv.kernel[OPT_DEFORM_WIDTH];
        strides[3] = stored[1];
    } else {
        strides[2] = stored[1];
        strides[3] = stored[is_y ? 3 : 2];
    }
    view.strides = strides;
    return view;
}

static td_status prepare(const td_call *call, opt_tuning *tuning, void *state) {
    opt_deform_plan *plan = state;
    opt_deform_make_plan(call, tuning, plan);
    int64_t strides[RANK];
    DLTensor w = logical_view(call, plan, "w", strides);
    if (!opt_pack_weights(&plan->conv, &tuning->simd, &w, plan->panel, &plan->weights)) {
        return td_reply(call, TD_FAILED, "out of memory for the packed weights");
    }
    return TD_OK;
}

static void release(void *state) {
    opt_deform_plan *plan = state;
    free(plan->weights.data);
}

static bool has_tail(const opt_grid *grid) {
    return opt_volume(grid->extent) != grid->boxes * grid->full.range.count;
}

/* Whether a convolution group starts in the middle of a chunk of channels that is sampled
 * together. */
static bool straddles(const opt_deform_plan *plan) {
    for (int64_t group = 1; group < plan->conv.groups; group++) {
        if (group * plan->conv.in_channels % plan->group_channels % plan->chunk != 0) {
            return true;
        }
    }
    return false;
}

/* Whether some strip, cut into `parts` equal parts, has one that is no multiple of `unit`. */
static bool strips_have_tail(const opt_deform_plan *plan, int parts, int64_t unit) {
    const int64_t largest = opt_ceil_div(plan->conv.m, plan->cores);
    const int64_t smallest = plan->conv.m / plan->cores;
    const int64_t lengths[] = {plan->strip, largest % plan->strip, smallest % plan->strip};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        if (lengths[i] / parts % unit || opt_ceil_div(lengths[i], parts) % unit) {
            return true;
        }
    }
    return false;
}

/* Whether some strip crosses a multiple of `pixels`, such as the end of a row or of an image. */
static bool strips_cross(const opt_deform_plan *plan, int64_t pixels) {
    for (int core = 0; core < plan->cores; core++) {
        const opt_range share = opt_share(plan->conv.m, plan->cores, core);
        for (int64_t at = opt_round_up(share.start, pixels); at < opt_range_end(share);
             at += pixels) {
            if ((at - share.start) % plan->strip) {
                return true;
            }
        }
    }
    return false;
}

static void mark_strips(const td_call *call, const tdp_chip *chip, const opt_deform_plan *plan) {
    const int64_t width = plan->conv.out[OPT_DEFORM_WIDTH];
    const int64_t image = plan->conv.out[OPT_DEFORM_HEIGHT] * width;
    const bool column_tail = width % plan->tile_columns ||
                             strips_have_tail(plan, chip->vector_cores, plan->tile_columns);
    opt_mark_tail(call, opt_deform_gathers[!plan->small], column_tail);
    opt_mark_tail(call, "m", strips_have_tail(plan, 1, plan->tile_m));
    opt_mark(call, "strips", plan->strip * plan->cores < plan->conv.m ? "several" : "one");
    opt_mark(call, "strip",
             strips_cross(plan, image)   ? "across_images"
             : strips_cross(plan, width) ? "across_rows"
                                         : "in_one_row");
}

static void mark_paths(const td_call *call, const tdp_chip *chip, const opt_deform_plan *plan) {
    mark_strips(call, chip, plan);
    opt_mark_tail(call, "points", has_tail(&plan->points));
    if (!plan->small) {
        opt_mark_tail(call, "chunk", plan->group_channels % plan->chunk != 0);
        opt_mark(call, "chunk", straddles(plan) ? "straddles_groups" : "in_one_group");
    }
    opt_mark(call, "offsets", plan->packed_offsets ? "packed" : "pairs");
    opt_mark(call, "mask", plan->logits ? "sigmoid" : plan->mask ? "given" : "none");
    opt_mark(call, "samples", plan->emit_samples ? "emitted" : "private");
    opt_mark(call, "start", plan->conv.bias ? "bias" : "zero");
    opt_mark_tail(call, "n", plan->conv.out_channels % plan->tile_n != 0);
    opt_mark_tail(call, "k", has_tail(&plan->k_tiles));
}

static opt_image add_image(tdp_machine *machine, const td_call *call, const opt_deform_plan *plan,
                           const char *name, tdp_role role, const int64_t extent[OPT_AXES]) {
    int64_t strides[RANK];
    DLTensor view = logical_view(call, plan, name, strides);
    return opt_activations(&plan->conv, &view, opt_global(machine, call, name, role), extent);
}

static void add_tensors(tdp_machine *machine, const td_call *call, opt_deform_job *job) {
    const opt_deform_plan *plan = job->plan;
    const opt_conv *conv = &plan->conv;
    job->x = add_image(machine, call, plan, "x", TDP_INPUT, conv->size);
    job->offset = add_image(machine, call, plan, "offset", TDP_INPUT, conv->out);
    job->y = add_image(machine, call, plan, "y", TDP_OUTPUT, conv->out);
    job->weights = tdp_global(machine, "packed weights", plan->weights.data,
                              (size_t)plan->weights.bytes, TDP_INPUT);
    if (plan->mask && !plan->packed_offsets) {
        job->mask = add_image(machine, call, plan, "mask", TDP_INPUT, conv->out);
    }
    if (conv->bias) {
        tdp_ptr origin = opt_global(machine, call, "bias", TDP_INPUT);
        job->bias = opt_bias_image(td_tensor(call, "bias"), origin);
    }
    if (plan->emit_samples) {
        int64_t extent[OPT_AXES];
        for (int axis = 0; axis < OPT_AXES; axis++) {
            extent[axis] = conv->out[axis] * conv->kernel[axis];
        }
        job->samples = add_image(machine, call, plan, "samples", TDP_OUTPUT, extent);
    }
}

static void run(const td_call *call, const opt_tuning *tuning, const void *state,
                tdp_machine *machine) {
    const opt_deform_plan *plan = state;
    opt_deform_job job = {.plan = plan, .tuning = tuning};
    add_tensors(machine, call, &job);
    job.half_bytes = opt_size_product(opt_deform_pixel_words(plan), plan->strip * OPT_WORD_BYTES);
    const int64_t bytes = opt_size_product(job.half_bytes, (int64_t)plan->cores * plan->halves);
    job.workspaces = tdp_workspace(machine, "workspace", (size_t)bytes);
    mark_paths(call, tuning->chip, plan);
    tdp_run_mixed_phase(machine, plan->cores, opt_deform_matrix_kernel, opt_deform_vector_kernel,
                        &job);
}

const opt_operator opt_deform_conv2d = {
    .name = "deform_conv2d",
    .profile = "dtype=f32,f16,bf16 layout=contiguous,channels_last,strided,npu "
               "mask_sigmoid=0,1 emit_samples=0,1",
    .hints = "gather=small,general,general chunk=1,3,8,16,24,512 tile_points=4,9,16,40,512,512 "
             "strip=1,5,16,4096,4096 tile_n=1,16,32,512 tile_k=8,16,64,1024",
    .paths = "small_tail small_no_tail general_tail general_no_tail points_tail points_no_tail "
             "chunk_tail chunk_no_tail chunk_straddles_groups chunk_in_one_group "
             "strips_one strips_several strip_in_one_row strip_across_rows strip_across_images "
             "offsets_pairs offsets_packed lanes_narrowed "
             "mask_none mask_given mask_sigmoid samples_emitted samples_private "
             "start_zero start_bias m_tail m_no_tail n_tail n_no_tail k_tail k_no_tail",
    .plan_bytes = sizeof(opt_deform_plan),
    .prepare = prepare,
    .run = run,
    .release = release,
};
