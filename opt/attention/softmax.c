/* The vector cores' part of flash attention: the online softmax. Each takes its rows in strips that
 * fit UB, through one queue of operands and one of results:
 *
 *     MTE2   scores -+                      product, output -+
 *     V              +- weigh -+                             +- merge -+
 *     MTE3                     +- weights                              +- output, or y
 *
 * On `host` the copies to and from the workspace are declared but skipped, and V works in place. */
#include <math.h>

#include "opt/attention/attention.h"

/* Some rows and columns of a matrix, in the workspace and in a buffer of UB. */
typedef struct {
    tdp_region global, local;
    opt_float_rows rows; /* the one of the two that V uses */
} strip;

/* Rows in UB are whole vectors on every instruction set. */
static int64_t local_pitch(int64_t columns) {
    return opt_round_up(columns, OPT_MAX_LANES);
}

static strip place_strip(const opt_conv_context *ctx, opt_flash_matrix matrix, opt_range rows,
                         opt_range columns, tdp_ptr buffer) {
    const int64_t pitch = local_pitch(columns.count);
    const size_t bytes = opt_word_bytes(columns.count);
    const tdp_ptr start =
        tdp_offset(matrix.start, (rows.start * matrix.pitch + columns.start) * OPT_WORD_BYTES);
    return (strip){tdp_rows(start, bytes, rows.count, matrix.pitch * OPT_WORD_BYTES),
                   tdp_rows(buffer, bytes, rows.count, pitch * OPT_WORD_BYTES),
                   ctx->zero_copy ? (opt_float_rows){start.data, matrix.pitch}
                                  : (opt_float_rows){buffer.data, pitch}};
}

/* ---- Instructions ---- */

/* MTE2 or MTE3: copies a strip into UB or out of it. */
static void copy_strip(const opt_conv_context *ctx, tdp_pipe pipe, const strip *s, tdp_site site) {
    const tdp_region from = pipe == TDP_MTE2 ? s->global : s->local;
    const tdp_region to = pipe == TDP_MTE2 ? s->local : s->global;
    if (tdp_declare(ctx->core, pipe, pipe == TDP_MTE2 ? "load strip" : "store strip", site)) {
        tdp_aligned(ctx->core, from);
        tdp_reads(ctx->core, from);
        if (!opt_admit_write(ctx->core, to)) {
            return;
        }
    }
    for (ptrdiff_t row = 0; !ctx->zero_copy && row < (ptrdiff_t)to.count[0]; row++) {
        memcpy(tdp_offset(to.start, row * to.stride[0]).data,
               tdp_offset(from.start, row * from.stride[0]).data, to.bytes);
    }
}

static void declare_operand(const opt_conv_context *ctx, const strip *s) {
    tdp_reads(ctx->core, s->local);
    if (ctx->zero_copy) {
        tdp_reads(ctx->core, s->global);
    }
}

/* Ends a declaration. V writes whole vectors, and so a little past the strip's last column. */
static bool admit_result(const opt_conv_context *ctx, strip s) {
    s.local.bytes = s.global.bytes = (size_t)s.local.stride[0];
    if (s.rows.data != s.local.start.data) {
        tdp_writes(ctx->core, s.global);
    }
    return opt_admit_write(ctx->core, s.local);
}

static tdp_region state_of(const opt_flash_vector_core *v, opt_range rows) {
    const int64_t bytes = sizeof(opt_query_state);
    return tdp_bytes(tdp_offset(v->state, (rows.start - v->share.start) * bytes),
                     (size_t)(rows.count * bytes));
}

/* V: turns a strip of scores into weights. If causal, query i sees the keys up to i + n - m. */
static void weigh(const opt_flash_vector_core *v, int64_t tile, opt_range rows, const strip *scores,
                  const strip *weights, tdp_site site) {
    const opt_conv_context *ctx = &v->ctx;
    const opt_flash_plan *plan = v->job->plan;
    const tdp_region state = state_of(v, rows);
    if (tdp_declare(ctx->core, TDP_V, "weigh keys", site)) {
        declare_operand(ctx, scores);
        if (tile > 0) {
            tdp_reads(ctx->core, state);
        }
        tdp_writes(ctx->core, state);
        if (!admit_result(ctx, *weights)) {
            return;
        }
    }
    const opt_range queries = v->block.queries;
    const opt_range keys = opt_flash_keys(plan, &v->block, tile);
    const int64_t seen_by_first = plan->causal ? queries.start + 1 + plan->n - plan->m : plan->n;
    ctx->simd->weigh_keys(&(opt_weigh_args){.rows = rows.count,
                                            .keys = keys.count,
                                            .scores = scores->rows,
                                            .weights = weights->rows,
                                            .visible = seen_by_first - keys.start,
                                            .phase = rows.start % queries.count,
                                            .period = queries.count,
                                            .scale = (float)(1 / sqrt((double)plan->d)),
                                            .state = state.start.data,
                                            .turn = (int)(tile % 2),
                                            .first = tile == 0});
}

/* The strips that one merge uses. */
typedef struct {
    opt_range rows, columns;
    strip earlier, product, result;
} merging;

/* V: adds a tile's product to the output so far. */
static void merge(const opt_flash_vector_core *v, int64_t tile, const merging *m, tdp_site site) {
    const opt_conv_context *ctx = &v->ctx;
    const tdp_region state = state_of(v, m->rows);
    if (tdp_declare(ctx->core, TDP_V, "merge values", site)) {
        tdp_reads(ctx->core, state);
        declare_operand(ctx, &m->product);
        if (tile > 0) {
            declare_operand(ctx, &m->earlier);
        }
        if (!admit_result(ctx, m->result)) {
            return;
        }
    }
    ctx->simd->merge_values(&(opt_merge_args){.rows = m->rows.count,
                                              .columns = m->columns.count,
                                              .earlier = m->earlier.rows,
                                              .product = m->product.rows,
                                              .result = m->result.rows,
                                              .state = state.start.data,
                                              .turn = (int)(tile % 2),
                                              .first = tile == 0,
                                              .last = tile == v->block.tiles - 1});
}

/* ---- The two steps. Each starts with a barrier, since the one before it used the state. ---- */

void opt_flash_weigh(opt_flash_vector_core *v, int64_t tile) {
    const opt_conv_context *ctx = &v->ctx;
    tdp_core *core = ctx->core;
    const opt_flash_matrix matrix = opt_flash_place_tile(v->job, core, tile).scores;
    const opt_range columns = {0, opt_flash_keys(v->job->plan, &v->block, tile).count};
    const int64_t step = v->job->plan->strip_words / local_pitch(columns.count);
    const int64_t end = opt_range_end(v->share);
    tdp_barrier(core, TDP_V);
    for (int64_t row = v->share.start; row < end && !tdp_failed(core); row += step) {
        const opt_range rows = opt_tile_at(row, step, end);
        strip scores = place_strip(ctx, matrix, rows, columns, tdp_queue_alloc(core, &v->operands));
        copy_strip(ctx, TDP_MTE2, &scores, TDP_HERE);
        tdp_enqueue(core, &v->operands);

        tdp_dequeue(core, &v->operands);
        strip weights = place_strip(ctx, matrix, rows, columns, tdp_queue_alloc(core, &v->results));
        weigh(v, tile, rows, &scores, &weights, TDP_HERE);
        tdp_queue_free(core, &v->operands);
        tdp_enqueue(core, &v->results);

        tdp_dequeue(core, &v->results);
        copy_strip(ctx, TDP_MTE3, &weights, TDP_HERE);
        tdp_queue_free(core, &v->results);
    }
}

static void store_y(const opt_flash_vector_core *v, const merging *m) {
    const opt_image y = opt_flash_rows(&v->job->y, &v->block);
    const tdp_ptr results = m->result.local.start;
    const opt_sums layout = {.pixels = m->rows,
                             .channels = m->columns,
                             .columns = m->result.rows.pitch,
                             .region = opt_words(results, m->rows.count * m->result.rows.pitch)};
    opt_store_results(&v->ctx, &y, results, &layout);
}

static void merge_strip(opt_flash_vector_core *v, int64_t tile, opt_range rows, opt_range columns) {
    const opt_conv_context *ctx = &v->ctx;
    tdp_core *core = ctx->core;
    const opt_flash_workspace at = opt_flash_place_tile(v->job, core, tile);
    const bool last = tile == v->block.tiles - 1;
    const tdp_ptr first_part = tdp_queue_alloc(core, &v->operands);
    const tdp_ptr second_part = tdp_offset(first_part, v->job->plan->strip_words * OPT_WORD_BYTES);
    merging m = {.rows = rows,
                 .columns = columns,
                 .product = place_strip(ctx, at.product, rows, columns, first_part),
                 .earlier = place_strip(ctx, at.output, rows, columns, second_part)};
    copy_strip(ctx, TDP_MTE2, &m.product, TDP_HERE);
    if (tile > 0) {
        copy_strip(ctx, TDP_MTE2, &m.earlier, TDP_HERE);
    }
    tdp_enqueue(core, &v->operands);

    tdp_dequeue(core, &v->operands);
    const tdp_ptr results = tdp_queue_alloc(core, &v->results);
    m.result = place_strip(ctx, at.output, rows, columns, results);
    if (last) {
        m.result.rows = (opt_float_rows){results.data, local_pitch(columns.count)};
    }
    merge(v, tile, &m, TDP_HERE);
    if (last && v->job->y.type != OPT_F32) {
        tdp_barrier(core, TDP_V);
        opt_round(ctx, v->job->y.type, results, rows.count * m.result.rows.pitch, first_part);
    }
    tdp_queue_free(core, &v->operands);
    tdp_enqueue(core, &v->results);

    tdp_dequeue(core, &v->results);
    if (last) {
        store_y(v, &m);
    } else {
        copy_strip(ctx, TDP_MTE3, &m.result, TDP_HERE);
    }
    tdp_queue_free(core, &v->results);
}

void opt_flash_merge(opt_flash_vector_core *v, int64_t tile) {
    tdp_core *core = v->ctx.core;
    const opt_flash_plan *plan = v->job->plan;
    const int64_t width = opt_min(local_pitch(plan->d), plan->strip_words);
    const int64_t step = plan->strip_words / width;
    const int64_t end = opt_range_end(v->share);
    tdp_barrier(core, TDP_V);
    /* With one half, the signal for this tile's weights already followed the previous merge. */
    if (tile > 0 && plan->halves > 1) {
        tdp_order(core, TDP_MTE3, TDP_MTE2, "output stored");
    }
    for (int64_t row = v->share.start; row < end && !tdp_failed(core); row += step) {
        for (int64_t column = 0; column < plan->d; column += width) {
            merge_strip(v, tile, opt_tile_at(row, step, end), opt_tile_at(column, width, plan->d));
        }
    }
}
