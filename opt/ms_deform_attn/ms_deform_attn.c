/* ms_deform_attn's entry in the registry. */
#include "opt/ms_deform_attn/schedule.h"
#include "opt/operator.h"
#include "opt/tensor.h"

static td_status prepare(const td_call *call, opt_tuning *tuning, void *plan) {
    return opt_attn_make_plan(call, tuning, plan);
}

/* Whether some vector of points holds two images. Image boundaries repeat their place in a tile
 * after at most tile_rows of them. */
static bool vector_crosses_images(const opt_attn_plan *plan, int64_t lanes) {
    for (int64_t image = 1; image < opt_min(plan->batch, plan->tile_rows); image++) {
        if (image * plan->queries % plan->tile_rows * plan->chunk_points % lanes) {
            return true;
        }
    }
    return false;
}

static void mark_paths(const td_call *call, const opt_attn_plan *plan, int64_t lanes) {
    int64_t points = plan->tile_rows * plan->chunk_points;
    opt_mark(call, "source", opt_attn_sources[plan->packed]);
    opt_mark(call, "weights", plan->softmax ? "softmax" : "given");
    opt_mark_tail(call, "vector", points % lanes != 0);
    opt_mark(call, "vector", vector_crosses_images(plan, lanes) ? "across_images" : "in_one_image");
    opt_mark_axis(call, "rows", plan->rows, plan->rows, plan->tile_rows);
    opt_mark_axis(call, "points", plan->row_points, plan->row_points, plan->chunk_points);
    opt_mark_axis(call, "channels", plan->head_dim, plan->head_dim, plan->slab_channels);
    opt_mark_axis(call, "gather", points, points, plan->step_points);
}

static opt_attn_tensor add_input(tdp_machine *machine, const td_call *call, const char *name) {
    return (opt_attn_tensor){opt_global(machine, call, name, TDP_INPUT),
                             td_tensor(call, name)->strides};
}

static void run(const td_call *call, const opt_tuning *tuning, const void *state,
                tdp_machine *machine) {
    const opt_attn_plan *plan = state;
    opt_attn_job job = {.plan = plan, .tuning = tuning};
    job.value = add_input(machine, call, "value");
    job.locations = add_input(machine, call, "locations");
    job.weights = add_input(machine, call, "weights");
    job.y = opt_global(machine, call, "y", TDP_OUTPUT);
    if (plan->packed) {
        int64_t bytes = opt_size_product(plan->cores, opt_attn_slab_bytes(plan));
        job.workspace = tdp_workspace(machine, "packed slabs", (size_t)bytes);
    }
    mark_paths(call, plan, tuning->simd.lanes);
    tdp_run_phase(machine, plan->cores, opt_attn_kernel, &job);
}

const opt_operator opt_ms_deform_attn = {
    .name = "ms_deform_attn",
    .profile = "dtype=f32,f16,bf16 layout=contiguous,strided softmax=0,1",
    .hints = "source=direct,packed tile_points=3,16,24,64,512 tile_channels=8,16,64,256 "
             "step_points=1,3,8,64,512",
    .paths = "source_direct source_packed weights_given weights_softmax "
             "vector_tail vector_no_tail vector_across_images vector_in_one_image "
             "rows_tail rows_no_tail rows_one_tile rows_several_tiles "
             "points_tail points_no_tail points_one_tile points_several_tiles "
             "channels_tail channels_no_tail channels_one_tile channels_several_tiles "
             "gather_tail gather_no_tail gather_one_tile gather_several_tiles",
    .plan_bytes = sizeof(opt_attn_plan),
    .prepare = prepare,
    .run = run,
};
