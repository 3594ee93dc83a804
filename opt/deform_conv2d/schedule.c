/* The pipeline program of a deformable convolution, as one mixed phase. The vector cores sample a
 * strip of output pixels into one half of a workspace in global memory, while their matrix core
 * multiplies the strip in the other half by the weights. Time runs to the right:
 *
 *     vector cores   sample 0 -+- sample 1 ---+- sample 2 ---+
 *                              | full 0       | full 1       | full 0
 *                              |              | free 0       | free 1
 *     matrix core              +- multiply 0 -+- multiply 1 -+- multiply 2
 *
 * Each half has a counting flag in each direction: "full" goes to the matrix core, and "free"
 * comes back. Within a core, each step between pipes is an event:
 *
 *     sample     MTE2   offsets -+          +- corners -+
 *                V               +- locate -+           +- blend -+
 *                MTE3                                             +- store - full
 *
 *     multiply   MTE2   operands -+- free
 *                MTE1             +- A, B, bias -+
 *                M                               +- mmad -+
 *                FIX                                      +- y
 *
 * Each queue, and L0C, also has an event in the reverse direction, which frees its buffer. The
 * offsets and cells need none, because the forward events already order their next write after
 * their last read. On `host` the cores take turns on one thread, so they use only one half. */
#include "opt/conv/instructions.h"
#include "opt/deform_conv2d/deform_conv2d.h"

/* ---- What both kinds of core share ---- */

static opt_deform_core open_core(tdp_core *core, const opt_deform_job *job) {
    const opt_deform_plan *plan = job->plan;
    return (opt_deform_core){
        .job = job,
        .plan = plan,
        .ctx = {core, &job->tuning->simd, &plan->conv, job->tuning->host, plan->panel},
        .share = opt_share(plan->conv.m, core->count, core->index)};
}

static int64_t count_strips(const opt_deform_core *c) {
    return opt_ceil_div(c->share.count, c->plan->strip);
}

/* Makes strip `number` current. Returns its half of the workspace, which is also the number of its
 * flag in each direction. */
static int select_strip(opt_deform_core *c, int64_t number) {
    const opt_deform_plan *plan = c->plan;
    const int half = (int)(number % plan->halves);
    c->strip =
        opt_tile_at(c->share.start + number * plan->strip, plan->strip, opt_range_end(c->share));
    c->workspace = tdp_offset(c->job->workspaces,
                              (c->ctx.core->index * plan->halves + half) * c->job->half_bytes);
    return half;
}

/* ---- A vector core ---- */

/* Its buffers, all in UB. If the plan rounds the samples, a slot of `samples` holds their rounded
 * copy after them. */
typedef struct {
    tdp_ptr grid, offsets, cells;
    tdp_queue corners, samples;
} sampler;

static void sample_batch(const opt_deform_core *c, sampler *s, const opt_deform_batch *batch) {
    tdp_core *core = c->ctx.core;
    opt_deform_gather(c, tdp_queue_alloc(core, &s->corners), batch);
    tdp_enqueue(core, &s->corners);

    tdp_ptr corners = tdp_dequeue(core, &s->corners);
    tdp_ptr samples = tdp_queue_alloc(core, &s->samples);
    opt_deform_blend(c, samples, corners, batch);
    tdp_queue_free(core, &s->corners);
    if (c->plan->round_samples) {
        tdp_barrier(core, TDP_V);
        opt_deform_round(c, samples, batch);
    }
    tdp_enqueue(core, &s->samples);

    samples = tdp_dequeue(core, &s->samples);
    opt_deform_store(c, samples, batch);
    if (c->plan->emit_samples) {
        opt_deform_emit(c, samples, batch);
    }
    tdp_queue_free(core, &s->samples);
}

static void sample_tile(const opt_deform_core *c, sampler *s, const opt_deform_tile *tile) {
    tdp_core *core = c->ctx.core;
    const opt_deform_plan *plan = c->plan;
    opt_deform_load_offsets(c, s->offsets, tile);
    tdp_order(core, TDP_MTE2, TDP_V, "offsets loaded");
    /* The previous tile's blends must finish reading the cells before they are overwritten. */
    tdp_barrier(core, TDP_V);
    opt_deform_locate(c, s->cells, s->grid, s->offsets, tile);
    tdp_order(core, TDP_V, TDP_MTE2, "cells located");

    opt_box whole = tile->points;
    whole.count[OPT_DEFORM_COLUMN] = tile->columns.count;
    const opt_grid batches = opt_grid_make(whole.count, plan->batch);
    for (int64_t number = 0; number < batches.boxes; number++) {
        opt_box box = opt_grid_box(&batches, number);
        opt_deform_batch batch = opt_deform_place_batch(c, tile, &box, s->cells);
        for (int64_t channel = 0; channel < plan->group_channels; channel += plan->chunk) {
            batch.channels = opt_tile_at(channel, plan->chunk, plan->group_channels);
            sample_batch(c, s, &batch);
        }
    }
}

static void sample_line(const opt_deform_core *c, sampler *s) {
    const opt_deform_plan *plan = c->plan;
    for (int64_t column = 0; column < c->columns.count; column += plan->tile_columns) {
        for (int64_t number = 0; number < plan->points.boxes; number++) {
            opt_deform_tile tile = {opt_tile_at(column, plan->tile_columns, c->columns.count),
                                    opt_grid_box(&plan->points, number)};
            sample_tile(c, s, &tile);
        }
    }
}

/* The vector cores of a matrix core take equal parts of the strip. */
static void sample_strip(opt_deform_core *c, sampler *s) {
    const int64_t *out = c->plan->conv.out;
    opt_range part = opt_share(c->strip.count, c->ctx.core->subcount, c->ctx.core->subindex);
    part.start += c->strip.start;
    const int64_t end = opt_range_end(part);
    for (int64_t pixel = part.start; pixel < end; pixel += c->columns.count) {
        const int64_t row = pixel / out[OPT_DEFORM_WIDTH];
        c->image = row / out[OPT_DEFORM_HEIGHT];
        c->row = row % out[OPT_DEFORM_HEIGHT];
        c->columns = opt_tile_at(pixel % out[OPT_DEFORM_WIDTH], end - pixel, out[OPT_DEFORM_WIDTH]);
        c->first_pixel = pixel;
        sample_line(c, s);
    }
}

static sampler open_sampler(const opt_deform_core *c) {
    tdp_core *core = c->ctx.core;
    const size_t plane = opt_word_bytes(c->plan->plane);
    const size_t batch = opt_deform_batch_bytes(c->plan);
    const size_t slot = c->plan->round_samples ? 2 * batch : batch;
    sampler s;
    s.grid = tdp_alloc(core, TDP_UB, "grid", OPT_DEFORM_GRID_PLANES * plane);
    s.offsets = tdp_alloc(core, TDP_UB, "offsets", OPT_DEFORM_OFFSET_PLANES * plane);
    s.cells = tdp_alloc(core, TDP_UB, "cells", OPT_CELL_PLANES * plane);
    s.corners = tdp_queue_open(core, TDP_UB, "corners", OPT_CORNERS * batch, 2, TDP_MTE2, TDP_V);
    s.samples = tdp_queue_open(core, TDP_UB, "samples", slot, 2, TDP_V, TDP_MTE3);
    return s;
}

void opt_deform_vector_kernel(tdp_core *core, void *context) {
    opt_deform_core c = open_core(core, context);
    sampler s = open_sampler(&c);
    opt_deform_build_grid(&c, s.grid);
    tdp_order(core, TDP_S, TDP_V, "grid built");
    for (int64_t number = 0; number < count_strips(&c) && !tdp_failed(core); number++) {
        const int half = select_strip(&c, number);
        /* Each half starts free. */
        if (number >= c.plan->halves) {
            tdp_await(core, half, "half free");
        }
        sample_strip(&c, &s);
        /* The matrix core waits for every vector core, even one whose part was empty. */
        tdp_signal(core, TDP_MTE3, half, "half full");
    }
    tdp_queue_close(core, &s.corners);
    tdp_queue_close(core, &s.samples);
}

/* ---- A matrix core ---- */

/* Its buffers. A slot of `l1` holds a tile of samples, a tile of weights and the tile's bias, in
 * that order. The two buffers of L0B and of the bias table alternate in step with the L0A queue,
 * whose events guard them too. */
typedef struct {
    tdp_queue l1, l0a;
    int64_t l1_weights_at, l1_bias_at;
    tdp_ptr l0b[2], table[2], l0c;
    tdp_flag l0c_free;
} multiplier;

/* A tile of one group's product: `pixels` of the strip, by `channels` of the group. */
typedef struct {
    int64_t group;
    opt_range pixels, channels;
    opt_sums sums;
} output_tile;

static opt_mmad_init initial_sums(const opt_deform_plan *plan, const opt_box *k) {
    if (k->range.start > 0) {
        return OPT_INIT_SUMS;
    }
    return plan->conv.bias ? OPT_INIT_TABLE : OPT_INIT_ZERO;
}

static void multiply_step(const opt_deform_core *c, multiplier *m, output_tile *tile,
                          const opt_box *k) {
    const opt_conv_context *ctx = &c->ctx;
    const opt_deform_plan *plan = c->plan;
    const opt_mmad_init init = initial_sums(plan, k);
    tdp_core *core = ctx->core;
    opt_panels b = opt_group_weights(&plan->conv, &plan->weights, c->job->weights, tile->group);
    tdp_ptr l1 = tdp_queue_alloc(core, &m->l1);
    tdp_ptr bias = tdp_offset(l1, m->l1_bias_at);
    opt_deform_rows rows = opt_deform_load_samples(c, l1, tile->group, tile->pixels, k);
    b = opt_load_panels(ctx, TDP_MTE2, tdp_offset(l1, m->l1_weights_at), &b, tile->channels,
                        k->range);
    if (init == OPT_INIT_TABLE) {
        opt_load_addend(ctx, bias, &c->job->bias, (opt_range){0, 1}, &tile->sums);
    }
    tdp_enqueue(core, &m->l1);

    opt_a_tile a;
    a.in_place = (tdp_region){0};
    a.first_k = k->range.start;
    tdp_dequeue(core, &m->l1);
    const size_t slot = m->l0a.enqueued % 2;
    opt_deform_load_a(c, &a, tdp_queue_alloc(core, &m->l0a), &rows);
    b = opt_load_panels(ctx, TDP_MTE1, m->l0b[slot], &b, (opt_range){0, tile->channels.count},
                        (opt_range){0, k->range.count});
    if (init == OPT_INIT_TABLE) {
        tile->sums.table = m->table[slot];
        opt_load_table(ctx, tile->sums.table, bias, tile->channels.count);
    }
    tdp_queue_free(core, &m->l1);
    tdp_enqueue(core, &m->l0a);

    tdp_dequeue(core, &m->l0a);
    if (init == OPT_INIT_SUMS && opt_sums_are_small(ctx, &tile->sums)) {
        tdp_barrier(core, TDP_M);
    }
    opt_mmad(ctx, &tile->sums, init, &a, &b);
    tdp_queue_free(core, &m->l0a);
}

static void multiply_tile(const opt_deform_core *c, multiplier *m, output_tile *tile) {
    tdp_core *core = c->ctx.core;
    tdp_wait(core, m->l0c_free);
    for (int64_t number = 0; number < c->plan->k_tiles.boxes; number++) {
        opt_box k = opt_grid_box(&c->plan->k_tiles, number);
        multiply_step(c, m, tile, &k);
    }
    tdp_order(core, TDP_M, TDP_FIX, "sums complete");
    opt_fixpipe(&c->ctx, &c->job->y, &tile->sums);
    tdp_set(core, m->l0c_free);
}

static void multiply_group(const opt_deform_core *c, multiplier *m, int64_t group) {
    const opt_deform_plan *plan = c->plan;
    const int64_t outputs = plan->conv.out_channels;
    for (int64_t pixel = 0; pixel < c->strip.count; pixel += plan->tile_m) {
        for (int64_t channel = 0; channel < outputs; channel += plan->tile_n) {
            output_tile tile = {.group = group,
                                .pixels = opt_tile_at(pixel, plan->tile_m, c->strip.count),
                                .channels = opt_tile_at(channel, plan->tile_n, outputs)};
            opt_range pixels = {c->strip.start + pixel, tile.pixels.count};
            opt_range channels = {group * outputs + channel, tile.channels.count};
            tile.sums = opt_place_sums(&c->ctx, m->l0c, &c->job->y, pixels, channels);
            multiply_tile(c, m, &tile);
        }
    }
}

static multiplier open_multiplier(const opt_deform_core *c) {
    tdp_core *core = c->ctx.core;
    const opt_deform_plan *plan = c->plan;
    const int64_t depth = opt_padded_k(&c->ctx, plan->k_tiles.full.range.count);
    const size_t a_bytes = opt_word_bytes(plan->tile_m * depth);
    const size_t b_bytes = opt_word_bytes(plan->tile_n * depth);
    const size_t bias_bytes = plan->conv.bias ? opt_word_bytes(plan->tile_n) : 0;
    multiplier m = {.l1_weights_at = (int64_t)a_bytes, .l1_bias_at = (int64_t)(a_bytes + b_bytes)};
    m.l1 = tdp_queue_open(core, TDP_L1, "operands", a_bytes + b_bytes + bias_bytes, 2, TDP_MTE2,
                          TDP_MTE1);
    m.l0a = tdp_queue_open(core, TDP_L0A, "A tile", a_bytes, 2, TDP_MTE1, TDP_M);
    for (int i = 0; i < 2; i++) {
        m.l0b[i] = tdp_alloc(core, TDP_L0B, "B tile", b_bytes);
        m.table[i] = tdp_alloc(core, TDP_BT, "bias", bias_bytes);
    }
    m.l0c = tdp_alloc(core, TDP_L0C, "sums", opt_word_bytes(plan->tile_m * plan->tile_n));
    m.l0c_free = tdp_flag_alloc(core, TDP_FIX, TDP_M, "L0C free");
    tdp_set(core, m.l0c_free);
    return m;
}

void opt_deform_matrix_kernel(tdp_core *core, void *context) {
    opt_deform_core c = open_core(core, context);
    multiplier m = open_multiplier(&c);
    /* A half is free once the pipe that reads it has finished. On `host` M reads it in place. */
    const tdp_pipe reader = c.ctx.zero_copy ? TDP_M : TDP_MTE2;
    for (int64_t number = 0; number < count_strips(&c) && !tdp_failed(core); number++) {
        const int half = select_strip(&c, number);
        tdp_await(core, half, "half full");
        for (int64_t group = 0; group < c.plan->conv.groups; group++) {
            multiply_group(&c, &m, group);
        }
        /* Every signal must be taken, so there is none after a half's last strip. */
        if (number + c.plan->halves < count_strips(&c)) {
            tdp_signal(core, reader, half, "half free");
        }
    }
    tdp_queue_close(core, &m.l1);
    tdp_queue_close(core, &m.l0a);
    tdp_wait(core, m.l0c_free);
    tdp_flag_release(core, m.l0c_free);
}
