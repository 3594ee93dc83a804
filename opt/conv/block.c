#include "opt/conv/block.h"

static opt_image add_image(tdp_machine *machine, const td_call *call, const opt_conv *conv,
                           const char *name, tdp_role role, const int64_t extent[OPT_AXES]) {
    tdp_ptr origin = opt_global(machine, call, name, role);
    return opt_activations(conv, td_tensor(call, name), origin, extent);
}

opt_conv_job opt_open_conv_job(const td_call *call, const opt_tuning *tuning, const opt_conv *conv,
                               tdp_machine *machine) {
    opt_conv_job job = {.tuning = tuning};
    job.x = add_image(machine, call, conv, "x", TDP_INPUT, conv->size);
    job.y = add_image(machine, call, conv, "y", TDP_OUTPUT, conv->out);
    if (conv->bias) {
        tdp_ptr origin = opt_global(machine, call, "bias", TDP_INPUT);
        job.bias = opt_bias_image(td_tensor(call, "bias"), origin);
    }
    if (conv->accumulate) {
        job.y0 = add_image(machine, call, conv, "y0", TDP_INPUT, conv->out);
    }
    return job;
}

/* Whether some outputs skip the first K tile because it reads only padding there. */
static bool skips_padding(const opt_conv_plan *plan) {
    const opt_conv *conv = &plan->conv;
    opt_range first = {0, opt_min(plan->tile_k, plan->chunks.full.range.count)};
    return opt_volume(opt_live_outputs(conv, first).count) < conv->m;
}

static void mark_host_paths(const td_call *call, const opt_conv_plan *plan) {
    if (skips_padding(plan)) {
        td_mark_path(call, "padding_skipped");
    }
    if (plan->channel_shares > 1) {
        td_mark_path(call, "cores_split_channels");
    }
    if (plan->balanced) {
        td_mark_path(call, "cores_evened");
    }
}

static void mark_paths(const td_call *call, const opt_conv_plan *plan) {
    const opt_conv *conv = &plan->conv;
    opt_mark(call, "schedule", opt_conv_schedules[!plan->n_outer + 2 * (plan->buffers == 1)]);
    opt_mark(call, "im2col", opt_im2col_forms[plan->im2col]);
    if (conv->bias) {
        td_mark_path(call, "start_bias");
    }
    if (conv->accumulate) {
        td_mark_path(call, "start_y0");
    }
    if (!conv->bias && !conv->accumulate) {
        td_mark_path(call, "start_zero");
    }
    opt_mark_axis(call, "m", conv->m, plan->pixel_blocks.full.range.count, plan->tile_m);
    opt_mark_axis(call, "n", conv->out_channels, plan->block_n, plan->tile_n);
    opt_mark_axis(call, "k", conv->k, plan->chunks.full.range.count, plan->tile_k);
}

void opt_assign_plan(const td_call *call, opt_conv_job *job, const opt_conv_plan *plan,
                     tdp_machine *machine) {
    job->plan = plan;
    job->weights = tdp_global(machine, "packed weights", plan->weights.data,
                              (size_t)plan->weights.bytes, TDP_INPUT);
    job->cores = (int)opt_min(job->tuning->cores, opt_count_blocks(plan));
    mark_paths(call, plan);
    if (job->tuning->host) {
        mark_host_paths(call, plan);
    }
}

/* Whether the vector pipe initialises the sums. Otherwise the first mmad does, from zero or from
 * the bias table. */
static bool starts_on_v(const opt_conv_plan *plan) {
    return plan->conv.accumulate || (plan->conv.bias && !plan->bias_table);
}

static int64_t m_tiles(const opt_conv_core *s) {
    return opt_ceil_div(s->block.pixels.range.count, s->plan->tile_m);
}

static int64_t n_tiles(const opt_conv_core *s) {
    return opt_ceil_div(s->block.channels.count, s->plan->tile_n);
}

/* Tile i of the block's pixels, and tile j of its channels, counted from the block's start. */
static opt_range m_tile(const opt_conv_core *s, int64_t i) {
    return opt_tile_at(i * s->plan->tile_m, s->plan->tile_m, s->block.pixels.range.count);
}

static opt_range n_tile(const opt_conv_core *s, int64_t j) {
    return opt_tile_at(j * s->plan->tile_n, s->plan->tile_n, s->block.channels.count);
}

static opt_sums sums_tile(const opt_conv_core *s, int64_t i, int64_t j) {
    opt_range pixels = m_tile(s, i);
    opt_range channels = n_tile(s, j);
    pixels.start += s->block.pixels.range.start;
    channels.start += opt_first_channel(&s->plan->conv, &s->block);
    tdp_ptr place = tdp_offset(s->l0c, (i * n_tiles(s) + j) * s->plan->sums_bytes);
    return opt_place_sums(&s->ctx, place, &s->job->y, pixels, channels);
}

static void start_tile(opt_conv_core *s, const opt_sums *sums) {
    tdp_core *core = s->ctx.core;
    const tdp_ptr *bias = s->plan->conv.bias ? &s->ub_bias : NULL;
    const tdp_ptr *y0 = s->plan->conv.accumulate ? &s->ub_y0 : NULL;
    tdp_wait(core, s->ub_free);
    if (bias) {
        opt_load_addend(&s->ctx, *bias, &s->job->bias, (opt_range){0, 1}, sums);
    }
    if (y0) {
        opt_load_addend(&s->ctx, *y0, &s->job->y0, sums->pixels, sums);
    }
    tdp_order(core, TDP_MTE2, TDP_V, "addends loaded");
    opt_start_sums(&s->ctx, sums, bias, y0);
    tdp_set(core, s->ub_free);
}

void opt_start_block(opt_conv_core *s, int64_t number) {
    s->block = opt_find_block(s->plan, number);
    tdp_wait(s->ctx.core, s->l0c_free);
    if (!starts_on_v(s->plan)) {
        return;
    }
    for (int64_t i = 0; i < m_tiles(s); i++) {
        for (int64_t j = 0; j < n_tiles(s); j++) {
            opt_sums sums = sums_tile(s, i, j);
            start_tile(s, &sums);
        }
    }
    tdp_order(s->ctx.core, TDP_V, TDP_M, "sums started");
}

static void load_a(opt_conv_core *s, int64_t i, opt_range k) {
    tdp_ptr slot = tdp_pingpong_acquire(s->ctx.core, &s->l0a);
    k.start -= s->patch.k.range.start;
    opt_im2col(&s->ctx, s->plan->im2col, s->a, slot, &s->patch, &s->live, m_tile(s, i), k);
}

static void load_b(opt_conv_core *s, int64_t j, opt_range k) {
    tdp_ptr slot = tdp_pingpong_acquire(s->ctx.core, &s->l0b);
    k.start -= s->weights_start;
    s->b = opt_load_panels(&s->ctx, TDP_MTE1, slot, &s->weights, n_tile(s, j), k);
}

static void multiply(opt_conv_core *s, int64_t i, int64_t j, opt_range k) {
    const opt_conv *conv = &s->plan->conv;
    opt_sums sums = sums_tile(s, i, j);
    bool first = k.start == 0;
    opt_mmad_init init = OPT_INIT_SUMS;
    if (first && s->plan->bias_table) {
        init = OPT_INIT_TABLE;
        sums.table = tdp_offset(s->table, n_tile(s, j).start * OPT_WORD_BYTES);
    } else if (first && !conv->accumulate) {
        init = conv->bias ? OPT_INIT_BIAS : OPT_INIT_ZERO;
    }
    tdp_order(s->ctx.core, TDP_MTE1, TDP_M, "tiles loaded");
    if (!first && opt_sums_are_small(&s->ctx, &sums)) {
        tdp_barrier(s->ctx.core, TDP_M);
    }
    opt_mmad(&s->ctx, &sums, init, s->a, &s->b);
}

/* The two loop orders. The outer loop's tile stays in L0 while the inner loop's tiles stream
 * past it. Each order runs with one buffer or with two, which gives the four schedules. */
static void n_then_m(opt_conv_core *s, opt_range k) {
    for (int64_t j = 0; j < n_tiles(s); j++) {
        load_b(s, j, k);
        for (int64_t i = 0; i < m_tiles(s); i++) {
            load_a(s, i, k);
            multiply(s, i, j, k);
            tdp_pingpong_release(s->ctx.core, &s->l0a);
        }
        tdp_pingpong_release(s->ctx.core, &s->l0b);
    }
}

static void m_then_n(opt_conv_core *s, opt_range k) {
    for (int64_t i = 0; i < m_tiles(s); i++) {
        load_a(s, i, k);
        for (int64_t j = 0; j < n_tiles(s); j++) {
            load_b(s, j, k);
            multiply(s, i, j, k);
            tdp_pingpong_release(s->ctx.core, &s->l0b);
        }
        tdp_pingpong_release(s->ctx.core, &s->l0a);
    }
}

void opt_multiply_block(opt_conv_core *s, opt_range k) {
    for (int64_t start = 0; start < k.count; start += s->plan->tile_k) {
        opt_range tile = opt_tile_at(k.start + start, s->plan->tile_k, opt_range_end(k));
        s->live = s->ctx.zero_copy ? opt_live_outputs(&s->plan->conv, tile) : s->block.pixels;
        if (s->plan->n_outer) {
            n_then_m(s, tile);
        } else {
            m_then_n(s, tile);
        }
    }
}

void opt_finish_block(opt_conv_core *s) {
    tdp_order(s->ctx.core, TDP_M, TDP_FIX, "sums complete");
    for (int64_t i = 0; i < m_tiles(s); i++) {
        for (int64_t j = 0; j < n_tiles(s); j++) {
            opt_sums sums = sums_tile(s, i, j);
            opt_fixpipe(&s->ctx, &s->job->y, &sums);
        }
    }
    tdp_set(s->ctx.core, s->l0c_free);
}

/* In a block's number the group varies fastest, then the pixels, then the channels. Neighbouring
 * groups share cache lines of x and y, and cores that split the channels get the same pixels. */
opt_block opt_find_block(const opt_conv_plan *plan, int64_t number) {
    const opt_conv *conv = &plan->conv;
    const int64_t boxes = plan->pixel_blocks.boxes;
    int64_t of_group = number / conv->groups;
    return (opt_block){.group = number % conv->groups,
                       .pixels = opt_grid_box(&plan->pixel_blocks, of_group % boxes),
                       .channels = opt_tile_at(of_group / boxes * plan->block_n, plan->block_n,
                                               conv->out_channels)};
}

static void allocate_buffers(opt_conv_core *s) {
    tdp_core *core = s->ctx.core;
    const opt_conv_plan *plan = s->plan;
    int64_t tiles = opt_ceil_div(plan->pixel_blocks.full.range.count, plan->tile_m) *
                    plan->block_n / plan->tile_n;
    int64_t depth = opt_padded_k(&s->ctx, plan->tile_k);
    if (plan->conv.bias && !plan->bias_table) {
        s->ub_bias = tdp_alloc(core, TDP_UB, "bias", opt_word_bytes(plan->tile_n));
    }
    if (plan->conv.accumulate) {
        s->ub_y0 = tdp_alloc(core, TDP_UB, "y0", opt_word_bytes(plan->tile_m * plan->tile_n));
    }
    s->l0c = tdp_alloc(core, TDP_L0C, "sums", (size_t)(tiles * plan->sums_bytes));
    s->l0a = tdp_pingpong_open(core, TDP_L0A, "A tile", opt_word_bytes(plan->tile_m * depth),
                               plan->buffers, TDP_MTE1, TDP_M);
    s->l0b = tdp_pingpong_open(core, TDP_L0B, "B tile", opt_word_bytes(plan->tile_n * depth),
                               plan->buffers, TDP_MTE1, TDP_M);
}

/* Every buffer starts free. The event "L0C free" goes from FIX to whichever pipe writes a
 * block's sums first. */
opt_conv_core opt_open_conv_core(tdp_core *core, const opt_conv_job *job, opt_a_tile *a) {
    const opt_conv_plan *plan = job->plan;
    opt_conv_core s = {
        .job = job,
        .plan = plan,
        .ctx = {core, &job->tuning->simd, &plan->conv, job->tuning->host, plan->panel},
        .share = opt_share(opt_count_blocks(plan), core->count, core->index),
        .a = a};
    allocate_buffers(&s);
    s.ub_free = tdp_flag_alloc(core, TDP_V, TDP_MTE2, "UB free");
    s.l0c_free = tdp_flag_alloc(core, TDP_FIX, starts_on_v(plan) ? TDP_V : TDP_M, "L0C free");
    tdp_set(core, s.ub_free);
    tdp_set(core, s.l0c_free);
    return s;
}

void opt_close_conv_core(opt_conv_core *s) {
    tdp_core *core = s->ctx.core;
    tdp_pingpong_close(core, &s->l0a);
    tdp_pingpong_close(core, &s->l0b);
    tdp_wait(core, s->ub_free);
    tdp_wait(core, s->l0c_free);
    tdp_flag_release(core, s->ub_free);
    tdp_flag_release(core, s->l0c_free);
}
