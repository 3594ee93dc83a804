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

void opt_mark_tiles(const td_call *call, const opt_conv_plan *plan) {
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

void opt_run_conv_plan(const td_call *call, opt_conv_job *job, const opt_conv_plan *plan,
                       tdp_machine *machine, void (*kernel)(tdp_core *core, void *job)) {
    job->plan = plan;
    job->weights = tdp_global(machine, "packed weights", plan->weights.data,
                              (size_t)plan->weights.bytes, TDP_INPUT);
    job->cores = (int)opt_min(job->tuning->cores, opt_count_blocks(plan));
    opt_mark_tiles(call, plan);
    if (job->tuning->host) {
        mark_host_paths(call, plan);
    }
    if (opt_uses_vector_cores(plan)) {
        int64_t bytes = opt_block_bytes(plan) * OPT_WORKSPACE_SLOTS * job->cores;
        job->workspace = tdp_workspace(machine, "finished sums", (size_t)bytes);
        tdp_run_mixed_phase(machine, job->cores, kernel, opt_add_addends, job);
    } else {
        tdp_run_phase(machine, job->cores, kernel, job);
    }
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

/* A block's tiles are numbered with the channels varying fastest. */
opt_sums opt_block_tile(const opt_conv_context *ctx, const opt_conv_job *job,
                        const opt_block *block, tdp_ptr start, int64_t number) {
    const opt_conv_plan *plan = job->plan;
    const int64_t across = opt_ceil_div(block->channels.count, plan->tile_n);
    opt_range pixels =
        opt_tile_at(number / across * plan->tile_m, plan->tile_m, block->pixels.range.count);
    opt_range channels =
        opt_tile_at(number % across * plan->tile_n, plan->tile_n, block->channels.count);
    pixels.start += block->pixels.range.start;
    channels.start += opt_first_channel(&plan->conv, block);
    return opt_place_sums(ctx, tdp_offset(start, number * plan->sums_bytes),
                          opt_uses_vector_cores(plan) ? NULL : &job->y, pixels, channels);
}

static void load_bias(opt_conv_core *s, opt_range channels) {
    tdp_core *core = s->ctx.core;
    opt_sums row = {.channels = channels, .columns = channels.count};
    tdp_ptr buffer = tdp_queue_alloc(core, &s->bias_queue);
    opt_load_addend(&s->ctx, buffer, &s->job->bias, (opt_range){0, 1}, &row);
    tdp_enqueue(core, &s->bias_queue);
    s->l1_bias = tdp_dequeue(core, &s->bias_queue);
}

/* Loads the block's bias into the bias table. M needs no event for this: the first tiles of A and
 * B follow it on MTE1, and M waits for them. */
static void fill_table(opt_conv_core *s) {
    tdp_core *core = s->ctx.core;
    const opt_conv *conv = &s->plan->conv;
    opt_range channels = {opt_first_channel(conv, &s->block), s->block.channels.count};
    bool whole = s->plan->bias == OPT_BIAS_WHOLE;
    if (!whole) {
        load_bias(s, channels);
    }
    int64_t skipped = whole ? channels.start - conv->first_out : 0;
    opt_load_table(&s->ctx, tdp_pingpong_acquire(core, &s->table),
                   tdp_offset(s->l1_bias, skipped * OPT_WORD_BYTES), channels.count);
    if (!whole) {
        tdp_queue_free(core, &s->bias_queue);
    }
}

void opt_start_block(opt_conv_core *s, opt_block block) {
    s->block = block;
    tdp_wait(s->ctx.core, s->l0c_free);
    if (opt_uses_bias_table(s->plan)) {
        fill_table(s);
    }
}

/* Returns the current one of the plan's one or two buffers, and moves on to the next. */
static int take_turn(const opt_conv_plan *plan, int *turn) {
    int current = *turn;
    *turn = (current + 1) % plan->buffers;
    return current;
}

static void load_a(opt_conv_core *s, int64_t i, opt_range k) {
    tdp_ptr slot = s->l0a[take_turn(s->plan, &s->a_slot)];
    k.start -= s->patch.k.range.start;
    opt_im2col(&s->ctx, s->plan->im2col, s->a, slot, &s->patch, &s->live, m_tile(s, i), k);
}

static void load_b(opt_conv_core *s, int64_t j, opt_range k) {
    tdp_ptr slot = s->l0b[take_turn(s->plan, &s->b_slot)];
    k.start -= s->weights_start;
    s->b = opt_load_panels(&s->ctx, TDP_MTE1, slot, &s->weights, n_tile(s, j), k);
}

static void multiply(opt_conv_core *s, int64_t i, int64_t j, opt_range k) {
    opt_sums sums = opt_block_tile(&s->ctx, s->job, &s->block, s->l0c, i * n_tiles(s) + j);
    opt_mmad_init init = OPT_INIT_ZERO;
    if (k.start > 0) {
        init = OPT_INIT_SUMS;
        if (opt_sums_are_small(&s->ctx, &sums)) {
            tdp_barrier(s->ctx.core, TDP_M);
        }
    } else if (opt_uses_bias_table(s->plan)) {
        init = OPT_INIT_TABLE;
        sums.table = tdp_offset(s->table.slots[0], n_tile(s, j).start * OPT_WORD_BYTES);
    }
    opt_mmad(&s->ctx, &sums, init, s->a, &s->b);
}

/* Multiplies tile i of A by tile j of B. The outer loop's tile stays in L0 while the inner loop's
 * tiles stream past it, so it is loaded only for the first of them.
 *
 * A chip may have only three flags from M to MTE1, and the bias table takes one, so L0A and L0B
 * share theirs. With two buffers, a load overwrites the one that the previous mmad does not use.
 * It is then enough to wait for the mmad before that. */
static void load_and_multiply(opt_conv_core *s, int64_t i, int64_t j, opt_range k) {
    tdp_core *core = s->ctx.core;
    tdp_flag l0_free = s->l0_free[take_turn(s->plan, &s->l0_turn)];
    tdp_wait(core, l0_free);
    if (s->plan->n_outer || j == 0) {
        load_a(s, i, k);
    }
    if (!s->plan->n_outer || i == 0) {
        load_b(s, j, k);
    }
    tdp_order(core, TDP_MTE1, TDP_M, "tiles loaded");
    multiply(s, i, j, k);
    tdp_set(core, l0_free);
}

/* The two loop orders. Each runs with one buffer or with two, which gives the four schedules. */
static void n_then_m(opt_conv_core *s, opt_range k) {
    for (int64_t j = 0; j < n_tiles(s); j++) {
        for (int64_t i = 0; i < m_tiles(s); i++) {
            load_and_multiply(s, i, j, k);
        }
    }
}

static void m_then_n(opt_conv_core *s, opt_range k) {
    for (int64_t i = 0; i < m_tiles(s); i++) {
        for (int64_t j = 0; j < n_tiles(s); j++) {
            load_and_multiply(s, i, j, k);
        }
    }
}

void opt_multiply_block(opt_conv_core *s, opt_range k) {
    for (int64_t start = 0; start < k.count; start += s->plan->tile_k) {
        opt_range tile = opt_tile_at(k.start + start, s->plan->tile_k, opt_range_end(k));
        s->live = s->plan->skip_padding ? opt_live_outputs(&s->plan->conv, tile) : s->block.pixels;
        if (s->plan->n_outer) {
            n_then_m(s, tile);
        } else {
            m_then_n(s, tile);
        }
    }
}

static void store_to_y(opt_conv_core *s) {
    for (int64_t tile = 0; tile < opt_count_tiles(s->plan, &s->block); tile++) {
        opt_sums sums = opt_block_tile(&s->ctx, s->job, &s->block, s->l0c, tile);
        opt_fixpipe(&s->ctx, &s->job->y, &sums);
    }
}

/* Hands the sums to the vector cores, unrounded and laid out as in L0C. */
static void store_to_workspace(opt_conv_core *s) {
    tdp_core *core = s->ctx.core;
    const int slot = (int)(s->blocks_finished % OPT_WORKSPACE_SLOTS);
    if (s->blocks_finished >= OPT_WORKSPACE_SLOTS) {
        tdp_await(core, slot, "workspace free");
    }
    for (int64_t tile = 0; tile < opt_count_tiles(s->plan, &s->block); tile++) {
        tdp_region sums = opt_block_tile(&s->ctx, s->job, &s->block, s->l0c, tile).region;
        tdp_ptr target = opt_workspace_slot(s->job, core, slot);
        tdp_fixpipe(core, tdp_offset(target, tile * s->plan->sums_bytes), sums.start,
                    tdp_row(sums.bytes));
    }
    tdp_signal(core, TDP_FIX, slot, "sums stored");
}

void opt_finish_block(opt_conv_core *s) {
    tdp_core *core = s->ctx.core;
    if (opt_uses_bias_table(s->plan)) {
        tdp_pingpong_release(core, &s->table);
    }
    tdp_order(core, TDP_M, TDP_FIX, "sums complete");
    if (opt_uses_vector_cores(s->plan)) {
        store_to_workspace(s);
    } else {
        store_to_y(s);
    }
    tdp_set(core, s->l0c_free);
    s->blocks_finished++;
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

/* Every buffer starts free. */
static void open_l0(opt_conv_core *s) {
    tdp_core *core = s->ctx.core;
    const opt_conv_plan *plan = s->plan;
    int64_t depth = opt_padded_k(&s->ctx, plan->tile_k);
    for (int i = 0; i < plan->buffers; i++) {
        s->l0a[i] = tdp_alloc(core, TDP_L0A, "A tile", opt_word_bytes(plan->tile_m * depth));
        s->l0b[i] = tdp_alloc(core, TDP_L0B, "B tile", opt_word_bytes(plan->tile_n * depth));
        s->l0_free[i] = tdp_flag_alloc(core, TDP_M, TDP_MTE1, "L0A and L0B free");
        tdp_set(core, s->l0_free[i]);
    }
    s->l0c = tdp_alloc(core, TDP_L0C, "sums", (size_t)opt_block_bytes(plan));
    s->l0c_free = tdp_flag_alloc(core, TDP_FIX, TDP_M, "L0C free");
    tdp_set(core, s->l0c_free);
}

static void open_bias(opt_conv_core *s) {
    tdp_core *core = s->ctx.core;
    const opt_conv_plan *plan = s->plan;
    opt_range all = {plan->conv.first_out, plan->conv.groups * plan->conv.out_channels};
    bool whole = plan->bias == OPT_BIAS_WHOLE;
    size_t row_bytes = opt_word_bytes(plan->block_n);
    size_t l1_bytes = whole ? opt_word_bytes(all.count) : row_bytes;
    s->bias_queue = tdp_queue_open(core, TDP_L1, "bias", l1_bytes, 1, TDP_MTE2, TDP_MTE1);
    s->table = tdp_pingpong_open(core, TDP_BT, "bias table", row_bytes, 1, TDP_MTE1, TDP_M);
    if (whole) {
        load_bias(s, all);
    }
}

static void close_bias(opt_conv_core *s) {
    tdp_core *core = s->ctx.core;
    if (s->plan->bias == OPT_BIAS_WHOLE) {
        tdp_queue_free(core, &s->bias_queue);
    }
    tdp_queue_close(core, &s->bias_queue);
    tdp_pingpong_close(core, &s->table);
}

opt_conv_core opt_open_conv_core(tdp_core *core, const opt_conv_job *job, opt_a_tile *a) {
    const opt_conv_plan *plan = job->plan;
    opt_conv_core s = {
        .job = job,
        .plan = plan,
        .ctx = {core, &job->tuning->simd, &plan->conv, job->tuning->host, plan->panel},
        .share = opt_share(opt_count_blocks(plan), core->count, core->index),
        .a = a};
    open_l0(&s);
    if (opt_uses_bias_table(plan)) {
        open_bias(&s);
    }
    return s;
}

void opt_close_conv_core(opt_conv_core *s) {
    tdp_core *core = s->ctx.core;
    if (opt_uses_bias_table(s->plan)) {
        close_bias(s);
    }
    for (int i = 0; i < s->plan->buffers; i++) {
        tdp_wait(core, s->l0_free[i]);
        tdp_flag_release(core, s->l0_free[i]);
    }
    tdp_wait(core, s->l0c_free);
    tdp_flag_release(core, s->l0c_free);
}
