#include "opt/conv/depthwise.h"

/* A tile's weights stay in the L1 cache with this many channels, and on `host` its buffers fit a
 * small L2 cache. */
enum { DEFAULT_CHANNELS = 256, HOST_BUFFER_BYTES = 512 * 1024, MAX_TAPS = 1024 };

/* ---- The plan ---- */

/* Byte offsets in a buffer of operands, which starts with the weights, and the buffers' sizes. */
typedef struct {
    int64_t bias, y0, patch;
    int64_t operand_bytes, result_bytes;
} buffer_layout;

static int64_t block_bytes(int64_t words) {
    return opt_round_up(words * OPT_WORD_BYTES, TDP_BLOCK);
}

/* The box of K that has every tap, and these channels. */
static opt_box taps_by_channels(const opt_conv *conv, int64_t first, int64_t count) {
    return (opt_box){.start[OPT_INNER] = first,
                     .count = {conv->kernel[1], conv->kernel[2], conv->kernel[3], count}};
}

/* Rounding uses the place of y0 as scratch space, so there is one even without y0. */
static buffer_layout lay_out(const opt_depthwise_plan *plan) {
    const opt_box *pixels = &plan->pixel_tiles.full;
    const opt_box k = taps_by_channels(&plan->conv, 0, plan->tile_channels);
    buffer_layout at = {.bias = block_bytes(plan->filters.k * plan->tile_channels),
                        .result_bytes = block_bytes(pixels->range.count * plan->tile_channels)};
    at.y0 = at.bias + block_bytes(plan->tile_channels);
    at.patch = at.y0 + at.result_bytes;
    at.operand_bytes = at.patch + block_bytes(opt_patch_words(&plan->conv, pixels, &k));
    return at;
}

static bool fits(const opt_tuning *tuning, const opt_depthwise_plan *plan) {
    const buffer_layout at = lay_out(plan);
    const int64_t room = tuning->host ? HOST_BUFFER_BYTES : (int64_t)tuning->chip->size[TDP_UB];
    return (at.operand_bytes + at.result_bytes) * plan->buffers <= room;
}

static int64_t count_channel_tiles(const opt_depthwise_plan *plan) {
    return opt_ceil_div(plan->conv.out_channels, plan->tile_channels);
}

/* Takes as many channels as fit with one pixel, and then as many pixels as fit and leave every core
 * a tile. Returns false if not even one vector of one pixel fits. */
static bool choose_tile(const td_call *call, opt_tuning *tuning, opt_depthwise_plan *plan) {
    const opt_conv *conv = &plan->conv;
    const int64_t lanes = tuning->simd.lanes;
    int64_t channels = opt_hint_size(call, tuning, "tile_n", DEFAULT_CHANNELS);
    plan->pixel_tiles = opt_grid_make(conv->out, 1);
    for (channels = opt_min(channels, conv->out_channels);; channels /= 2) {
        plan->tile_channels = opt_round_up(channels, lanes);
        if (fits(tuning, plan)) {
            break;
        }
        if (channels <= lanes) {
            return false;
        }
    }
    int64_t pixels = opt_min(opt_hint_size(call, tuning, "tile_m", conv->m),
                             opt_ceil_div(conv->m, tuning->cores));
    do {
        plan->pixel_tiles = opt_grid_make(conv->out, pixels);
        pixels = plan->pixel_tiles.full.range.count * 3 / 4;
    } while (!fits(tuning, plan));
    return true;
}

td_status opt_plan_depthwise(const td_call *call, opt_tuning *tuning, const opt_conv *conv,
                             opt_depthwise_plan *plan) {
    static const char *const units[] = {"vector", "matrix", NULL};
    if (opt_hint_word(call, tuning, "depthwise", units) == 1 || conv->groups == 1 ||
        conv->in_channels > 1 || conv->out_channels > 1 || conv->type == OPT_I8 ||
        conv->k > MAX_TAPS) {
        return TD_OK;
    }
    plan->conv = plan->filters = opt_merge_groups(conv, (opt_range){0, conv->groups}, conv->groups);
    plan->filters.in_channels = plan->filters.k_extent[OPT_INNER] = 1;
    plan->filters.k = conv->k;
    /* `host` runs one instruction at a time, so a second buffer would only take up cache. */
    plan->buffers = tuning->host ? 1 : 2;
    opt_fit_lanes(tuning, conv->groups, &tuning->simd);
    plan->chosen = choose_tile(call, tuning, plan);
    if (plan->chosen && !opt_pack_weights(&plan->filters, &tuning->simd, td_tensor(call, "w"),
                                          tuning->simd.lanes, &plan->weights)) {
        return td_reply(call, TD_FAILED, "out of memory for the packed weights");
    }
    return TD_OK;
}

/* ---- A vector core ---- */

typedef struct {
    opt_conv_job tensors;
    const opt_depthwise_plan *plan;
} depthwise_job;

typedef struct {
    opt_box pixels;
    opt_sums sums;
    opt_panels weights;
    tdp_ptr bias, y0;
    const opt_image *x; /* if V reads it in place; otherwise NULL, and V reads `patch` */
    opt_patch patch;
} depthwise_tile;

/* Whether V reads whole vectors of these channels from x itself. It then skips the taps that lie in
 * the padding. */
static bool views_x(const opt_conv_job *tensors, int64_t channels) {
    return tensors->tuning->host && opt_image_is_viewable(&tensors->x) &&
           channels % tensors->tuning->simd.lanes == 0;
}

/* In a patch, every output has every tap. `at` counts from the tile's start. */
static void find_taps_in_patch(const opt_conv_context *ctx, const opt_patch *patch,
                               const int64_t at[OPT_AXES], opt_tap *taps, opt_depthwise_args *run) {
    int64_t tap[OPT_AXES] = {0};
    run->x = patch->data + opt_dot(at, patch->out_step);
    run->x_step = patch->out_step[OPT_INNER];
    run->tap_count = opt_volume(ctx->conv->kernel);
    for (int64_t i = 0; i < run->tap_count; i++, opt_next_line(patch->k.count, tap)) {
        taps[i] = (opt_tap){opt_dot(tap, patch->k_step), i * ctx->panel};
    }
}

/* How many taps along an axis lie less than `distance` from the first. */
static int64_t taps_before(const opt_conv *conv, int axis, int64_t distance) {
    if (distance > (conv->kernel[axis] - 1) * conv->dilation[axis]) {
        return conv->kernel[axis];
    }
    return distance > 0 ? opt_ceil_div(distance, conv->dilation[axis]) : 0;
}

/* Lists the taps of output `at` that lie inside x, and cuts the run short where they change. */
static void find_taps_in_x(const opt_conv_context *ctx, const depthwise_tile *tile,
                           const int64_t at[OPT_AXES], opt_tap *taps, opt_depthwise_args *run) {
    const opt_conv *conv = ctx->conv;
    const int64_t *kernel = conv->kernel, *dilation = conv->dilation, *stride = tile->x->stride;
    int64_t origin[OPT_AXES], first[OPT_AXES], end[OPT_AXES];
    for (int axis = 0; axis < OPT_AXES; axis++) {
        origin[axis] = (tile->pixels.start[axis] + at[axis]) * conv->stride[axis] - conv->pad[axis];
        first[axis] = taps_before(conv, axis, -origin[axis]);
        end[axis] = taps_before(conv, axis, conv->size[axis] - origin[axis]);
    }
    const int64_t room = conv->size[3] - 1 - origin[3] - (kernel[3] - 1) * dilation[3];
    run->pixels = first[3] == 0 && room >= 0 ? opt_min(run->pixels, room / conv->stride[3] + 1) : 1;
    run->x =
        (const opt_word *)tile->x->origin.data + origin[0] * stride[0] + tile->sums.channels.start;
    run->x_step = run->pixels > 1 ? conv->stride[3] * stride[3] : 0;
    opt_tap *next = taps;
    for (int64_t d = first[1]; d < end[1]; d++) {
        for (int64_t h = first[2]; h < end[2]; h++) {
            const int64_t row = (origin[1] + d * dilation[1]) * stride[1] +
                                (origin[2] + h * dilation[2]) * stride[2];
            for (int64_t w = first[3]; w < end[3]; w++) {
                *next++ = (opt_tap){row + (origin[3] + w * dilation[3]) * stride[3],
                                    ((d * kernel[2] + h) * kernel[3] + w) * ctx->panel};
            }
        }
    }
    run->tap_count = next - taps;
}

static void declare_x_reads(const opt_conv_context *ctx, const opt_image *x,
                            const opt_depthwise_args *run) {
    const int64_t first = run->x - (const opt_word *)x->origin.data;
    for (int64_t i = 0; i < run->tap_count; i++) {
        tdp_ptr start = tdp_offset(x->origin, (first + run->taps[i].x) * OPT_WORD_BYTES);
        tdp_reads(ctx->core, tdp_rows(start, opt_word_bytes(run->channels), run->pixels,
                                      run->x_step * OPT_WORD_BYTES));
    }
}

/* Visits each run of neighbouring outputs that have the same taps, to declare what it reads of x or
 * to compute it. */
static void walk_runs(const opt_conv_context *ctx, const depthwise_tile *tile, bool declare) {
    const opt_sums *sums = &tile->sums;
    const int64_t *extent = tile->pixels.count;
    opt_tap taps[MAX_TAPS];
    opt_depthwise_args run = {.channels = sums->columns,
                              .taps = taps,
                              .weights = tile->weights.data,
                              .panel_stride = tile->weights.panel_stride,
                              .bias = ctx->conv->bias ? tile->bias.data : NULL,
                              .y0_step = sums->columns,
                              .y_step = sums->stride};
    int64_t at[OPT_AXES] = {0};
    for (int64_t done = 0; done < sums->pixels.count; done += run.pixels) {
        run.pixels = extent[OPT_INNER] - at[OPT_INNER];
        if (tile->x) {
            find_taps_in_x(ctx, tile, at, taps, &run);
        } else {
            find_taps_in_patch(ctx, &tile->patch, at, taps, &run);
        }
        if (declare) {
            declare_x_reads(ctx, tile->x, &run);
        } else {
            run.y0 = ctx->conv->accumulate ? (opt_word *)tile->y0.data + done * run.y0_step : NULL;
            run.y = sums->data + done * run.y_step;
            ctx->simd->convolve_depthwise(&run);
        }
        at[OPT_INNER] += run.pixels;
        if (at[OPT_INNER] == extent[OPT_INNER]) {
            opt_next_line(extent, at);
        }
    }
}

/* V: sums = bias + y0 + the sum over the taps of x * weight. */
static void convolve(const opt_conv_context *ctx, const depthwise_tile *tile, tdp_site site) {
    const opt_sums *sums = &tile->sums;
    if (tdp_declare(ctx->core, TDP_V, "convolve", site)) {
        tdp_reads(ctx->core, tile->weights.region);
        if (tile->x) {
            walk_runs(ctx, tile, true);
        } else {
            tdp_reads(ctx->core, tile->patch.region);
        }
        if (ctx->conv->bias) {
            tdp_reads(ctx->core, opt_words(tile->bias, sums->columns));
        }
        if (ctx->conv->accumulate) {
            tdp_reads(ctx->core, tdp_bytes(tile->y0, sums->region.bytes));
        }
        tdp_writes(ctx->core, sums->in_place);
        if (!opt_admit_write(ctx->core, sums->region)) {
            return;
        }
    }
    walk_runs(ctx, tile, false);
}

typedef struct {
    const depthwise_job *job;
    opt_conv_context ctx;
    buffer_layout at;
    tdp_queue operands, results;
} vector_core;

static void load_operands(const vector_core *v, tdp_ptr buffer, depthwise_tile *tile) {
    const opt_depthwise_plan *plan = v->job->plan;
    const opt_conv_job *tensors = &v->job->tensors;
    const opt_sums *sums = &tile->sums;
    const opt_panels all = opt_group_weights(&plan->filters, &plan->weights, tensors->weights, 0);
    tile->weights =
        opt_load_panels(&v->ctx, TDP_MTE2, buffer, &all, sums->channels, (opt_range){0, all.k});
    tile->bias = tdp_offset(buffer, v->at.bias);
    tile->y0 = tdp_offset(buffer, v->at.y0);
    if (plan->conv.bias) {
        opt_load_addend(&v->ctx, tile->bias, &tensors->bias, (opt_range){0, 1}, sums);
    }
    if (plan->conv.accumulate) {
        opt_load_addend(&v->ctx, tile->y0, &tensors->y0, sums->pixels, sums);
    }
    if (views_x(tensors, sums->channels.count)) {
        tile->x = &tensors->x;
    } else {
        const opt_box k = taps_by_channels(&plan->conv, sums->channels.start, sums->columns);
        tile->patch = opt_load_patch(&v->ctx, tdp_offset(buffer, v->at.patch), &tensors->x, 0,
                                     &tile->pixels, &k);
    }
}

/* In a tile's number the channels vary fastest. */
static void run_tile(vector_core *v, int64_t number) {
    const opt_depthwise_plan *plan = v->job->plan;
    const opt_image *y = &v->job->tensors.y;
    tdp_core *core = v->ctx.core;
    const int64_t across = count_channel_tiles(plan);
    const opt_range channels = opt_tile_at(number % across * plan->tile_channels,
                                           plan->tile_channels, plan->conv.out_channels);
    depthwise_tile tile = {.pixels = opt_grid_box(&plan->pixel_tiles, number / across)};
    const tdp_ptr result = tdp_queue_alloc(core, &v->results);
    tile.sums = opt_place_sums(&v->ctx, result, y, tile.pixels.range, channels);
    load_operands(v, tdp_queue_alloc(core, &v->operands), &tile);
    tdp_enqueue(core, &v->operands);

    tdp_dequeue(core, &v->operands);
    convolve(&v->ctx, &tile, TDP_HERE);
    if (opt_type_bytes(y->type) < OPT_WORD_BYTES) {
        tdp_barrier(core, TDP_V);
        opt_round(&v->ctx, y->type, result, tile.sums.pixels.count * tile.sums.columns, tile.y0);
    }
    tdp_queue_free(core, &v->operands);
    tdp_enqueue(core, &v->results);

    opt_store_results(&v->ctx, y, tdp_dequeue(core, &v->results), &tile.sums);
    tdp_queue_free(core, &v->results);
}

static int64_t count_tiles(const opt_depthwise_plan *plan) {
    return plan->pixel_tiles.boxes * count_channel_tiles(plan);
}

static void kernel(tdp_core *core, void *context) {
    const depthwise_job *job = context;
    const opt_depthwise_plan *plan = job->plan;
    const opt_tuning *tuning = job->tensors.tuning;
    vector_core v = {.job = job,
                     .ctx = {core, &tuning->simd, &plan->conv, tuning->host, plan->weights.panel},
                     .at = lay_out(plan)};
    v.operands = tdp_queue_open(core, TDP_UB, "operands", (size_t)v.at.operand_bytes, plan->buffers,
                                TDP_MTE2, TDP_V);
    v.results = tdp_queue_open(core, TDP_UB, "results", (size_t)v.at.result_bytes, plan->buffers,
                               TDP_V, TDP_MTE3);
    const opt_range share = opt_share(count_tiles(plan), core->count, core->index);
    for (int64_t i = 0; i < share.count && !tdp_failed(core); i++) {
        run_tile(&v, share.start + i);
    }
    tdp_queue_close(core, &v.operands);
    tdp_queue_close(core, &v.results);
}

void opt_run_depthwise(const td_call *call, const opt_tuning *tuning,
                       const opt_depthwise_plan *plan, tdp_machine *machine) {
    depthwise_job job = {opt_open_conv_job(call, tuning, &plan->conv, machine), plan};
    job.tensors.weights = tdp_global(machine, "packed weights", plan->weights.data,
                                     (size_t)plan->weights.bytes, TDP_INPUT);
    opt_mark(call, "depthwise",
             views_x(&job.tensors, plan->conv.in_channels) ? "viewed" : "copied");
    tdp_run_phase(machine, (int)opt_min(tuning->cores, count_tiles(plan)), kernel, &job);
}
