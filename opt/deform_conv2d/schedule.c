/* The pipeline program of a deformable convolution. A core samples a strip of output pixels into
 * its workspace, then multiplies the samples by the weights. Time runs to the right, and each
 * step between pipes is an event:
 *
 *     MTE2   offsets -+          +- corners -+                   +- operands -+
 *     V               +- locate -+           +- blend -+         |            |
 *     MTE3                                             +- store -+            |
 *     MTE1                                                                    +- A B -+
 *     M                                                                               +- mmad -+
 *     FIX                                                                                      +- y
 *
 * Each queue also has an event in the reverse direction, which frees its buffer. The offsets and
 * the workspace need none, because the forward events already order their next write after their
 * last read. */
#include "opt/conv/instructions.h"
#include "opt/deform_conv2d/deform_conv2d.h"

/* The buffers of the sampling stage, all in UB. */
typedef struct {
    tdp_ptr grid, offsets, cells;
    tdp_queue corners, samples;
} sampler;

/* The buffers of the matrix product. A slot of `l1` holds a tile of samples followed by a tile
 * of weights. The two L0B buffers alternate in step with the L0A queue, whose events guard them
 * too. */
typedef struct {
    tdp_queue l1, l0a;
    int64_t l1_weights_at;
    tdp_ptr l0b[2], l0c, bias;
    tdp_flag bias_free, l0c_free;
} multiplier;

static void sample_batch(const opt_deform_core *c, sampler *s, const opt_deform_batch *batch) {
    tdp_core *core = c->ctx.core;
    opt_deform_gather(c, tdp_queue_alloc(core, &s->corners), batch);
    tdp_enqueue(core, &s->corners);

    tdp_ptr corners = tdp_dequeue(core, &s->corners);
    opt_deform_blend(c, tdp_queue_alloc(core, &s->samples), corners, batch);
    tdp_queue_free(core, &s->corners);
    tdp_enqueue(core, &s->samples);

    tdp_ptr samples = tdp_dequeue(core, &s->samples);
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

static void sample_strip(opt_deform_core *c, sampler *s) {
    const int64_t *out = c->plan->conv.out;
    const int64_t end = opt_range_end(c->strip);
    for (int64_t pixel = c->strip.start; pixel < end; pixel += c->columns.count) {
        const int64_t row = pixel / out[OPT_DEFORM_WIDTH];
        c->image = row / out[OPT_DEFORM_HEIGHT];
        c->row = row % out[OPT_DEFORM_HEIGHT];
        c->columns = opt_tile_at(pixel % out[OPT_DEFORM_WIDTH], end - pixel, out[OPT_DEFORM_WIDTH]);
        c->first_pixel = pixel;
        sample_line(c, s);
    }
}

/* A tile of one group's product: `pixels` of the strip, by `channels` of the group. */
typedef struct {
    int64_t group;
    opt_range pixels, channels;
    opt_sums sums;
} output_tile;

static void start_from_bias(const opt_deform_core *c, const multiplier *m, const opt_sums *sums) {
    tdp_core *core = c->ctx.core;
    tdp_wait(core, m->bias_free);
    opt_load_addend(&c->ctx, m->bias, &c->job->bias, (opt_range){0, 1}, sums);
    tdp_order(core, TDP_MTE2, TDP_V, "bias loaded");
    opt_start_sums(&c->ctx, sums, &m->bias, NULL);
    tdp_set(core, m->bias_free);
    tdp_order(core, TDP_V, TDP_M, "sums started");
}

static void multiply_step(const opt_deform_core *c, multiplier *m, const output_tile *tile,
                          const opt_box *k) {
    const opt_conv_context *ctx = &c->ctx;
    const opt_deform_plan *plan = c->plan;
    tdp_core *core = ctx->core;
    opt_panels b = opt_group_weights(&plan->conv, &plan->weights, c->job->weights, tile->group);
    tdp_ptr l1 = tdp_queue_alloc(core, &m->l1);
    opt_deform_rows_in_l1 rows = opt_deform_load_samples(c, l1, tile->group, tile->pixels, k);
    b = opt_load_panels(ctx, TDP_MTE2, tdp_offset(l1, m->l1_weights_at), &b, tile->channels,
                        k->range);
    tdp_enqueue(core, &m->l1);

    opt_a_tile a;
    a.first_k = k->range.start;
    tdp_dequeue(core, &m->l1);
    tdp_ptr l0b = m->l0b[m->l0a.enqueued % 2];
    opt_deform_load_a(c, &a, tdp_queue_alloc(core, &m->l0a), &rows);
    b = opt_load_panels(ctx, TDP_MTE1, l0b, &b, (opt_range){0, tile->channels.count},
                        (opt_range){0, k->range.count});
    tdp_queue_free(core, &m->l1);
    tdp_enqueue(core, &m->l0a);

    tdp_dequeue(core, &m->l0a);
    opt_mmad_init init = OPT_INIT_SUMS;
    if (k->range.start == 0) {
        init = plan->conv.bias ? OPT_INIT_BIAS : OPT_INIT_ZERO;
    } else if (opt_sums_are_small(ctx, &tile->sums)) {
        tdp_barrier(core, TDP_M);
    }
    opt_mmad(ctx, &tile->sums, init, &a, &b);
    tdp_queue_free(core, &m->l0a);
}

static void multiply_tile(const opt_deform_core *c, multiplier *m, const output_tile *tile) {
    tdp_core *core = c->ctx.core;
    tdp_wait(core, m->l0c_free);
    if (c->plan->conv.bias) {
        start_from_bias(c, m, &tile->sums);
    }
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

static void run_strip(opt_deform_core *c, sampler *s, multiplier *m) {
    sample_strip(c, s);
    tdp_order(c->ctx.core, TDP_MTE3, TDP_MTE2, "samples stored");
    for (int64_t group = 0; group < c->plan->conv.groups; group++) {
        multiply_group(c, m, group);
    }
}

static sampler open_sampler(const opt_deform_core *c) {
    tdp_core *core = c->ctx.core;
    const size_t plane = opt_word_bytes(c->plan->plane);
    const size_t batch = opt_word_bytes(c->plan->batch * c->plan->chunk);
    sampler s;
    s.grid = tdp_alloc(core, TDP_UB, "grid", OPT_DEFORM_GRID_PLANES * plane);
    s.offsets = tdp_alloc(core, TDP_UB, "offsets", OPT_DEFORM_OFFSET_PLANES * plane);
    s.cells = tdp_alloc(core, TDP_UB, "cells", OPT_CELL_PLANES * plane);
    s.corners = tdp_queue_open(core, TDP_UB, "corners", OPT_CORNERS * batch, 2, TDP_MTE2, TDP_V);
    s.samples = tdp_queue_open(core, TDP_UB, "samples", batch, 2, TDP_V, TDP_MTE3);
    return s;
}

/* The event "L0C free" goes from FIX to whichever pipe writes a tile's sums first. */
static multiplier open_multiplier(const opt_deform_core *c) {
    tdp_core *core = c->ctx.core;
    const opt_deform_plan *plan = c->plan;
    const int64_t depth = opt_padded_k(&c->ctx, plan->k_tiles.full.range.count);
    const size_t a_bytes = opt_word_bytes(plan->tile_m * depth);
    const size_t b_bytes = opt_word_bytes(plan->tile_n * depth);
    multiplier m = {.l1_weights_at = (int64_t)a_bytes};
    m.l1 = tdp_queue_open(core, TDP_L1, "operands", a_bytes + b_bytes, 2, TDP_MTE2, TDP_MTE1);
    m.l0a = tdp_queue_open(core, TDP_L0A, "A tile", a_bytes, 2, TDP_MTE1, TDP_M);
    for (int i = 0; i < 2; i++) {
        m.l0b[i] = tdp_alloc(core, TDP_L0B, "B tile", b_bytes);
    }
    m.l0c = tdp_alloc(core, TDP_L0C, "sums", opt_word_bytes(plan->tile_m * plan->tile_n));
    m.bias = tdp_alloc(core, TDP_UB, "bias", opt_word_bytes(plan->tile_n));
    m.bias_free = tdp_flag_alloc(core, TDP_V, TDP_MTE2, "bias free");
    m.l0c_free = tdp_flag_alloc(core, TDP_FIX, plan->conv.bias ? TDP_V : TDP_M, "L0C free");
    tdp_set(core, m.bias_free);
    tdp_set(core, m.l0c_free);
    return m;
}

/* Waits for each set flag, then releases it, before the kernel ends. */
static void drain_events(tdp_core *core, sampler *s, multiplier *m) {
    tdp_queue_close(core, &s->corners);
    tdp_queue_close(core, &s->samples);
    tdp_queue_close(core, &m->l1);
    tdp_queue_close(core, &m->l0a);
    tdp_wait(core, m->bias_free);
    tdp_flag_release(core, m->bias_free);
    tdp_wait(core, m->l0c_free);
    tdp_flag_release(core, m->l0c_free);
}

void opt_deform_kernel(tdp_core *core, void *context) {
    const opt_deform_job *job = context;
    const opt_deform_plan *plan = job->plan;
    opt_deform_core c = {
        .job = job,
        .plan = plan,
        .ctx = {core, &job->tuning->simd, &plan->conv, job->tuning->host, plan->panel},
        .workspace = tdp_offset(job->workspaces, core->index * job->workspace_bytes)};
    sampler s = open_sampler(&c);
    multiplier m = open_multiplier(&c);
    if (!tdp_failed(core)) {
        opt_deform_build_grid(&c, s.grid);
    }
    tdp_order(core, TDP_S, TDP_V, "grid built");
    const opt_range share = opt_share(plan->conv.m, core->count, core->index);
    const int64_t end = opt_range_end(share);
    for (int64_t pixel = share.start; pixel < end && !tdp_failed(core); pixel += plan->strip) {
        c.strip = opt_tile_at(pixel, plan->strip, end);
        run_strip(&c, &s, &m);
    }
    drain_events(core, &s, &m);
}
