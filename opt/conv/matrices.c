#include "opt/conv/matrices.h"

/* Up to this many rows of A, packing B would cost more than it saves. Reading it by columns costs
 * a sum of lanes for each result, and so pays for fewer. */
enum { FEW_ROWS = 12, FEW_ROWS_BY_COLUMNS = 8 };

const char *const opt_b_forms[] = {"packed", "by_rows", "by_columns"};

/* ---- The plan ---- */

/* `host` runs one instruction at a time, so a second buffer would only take room in its cache. */
static int l1_depth(const opt_tuning *tuning) {
    return tuning->host ? 1 : 2;
}

static opt_conv as_convolution(const opt_matrices_request *request) {
    return (opt_conv){.size = {1, 1, request->rows[0], request->rows[1]},
                      .out = {1, 1, request->rows[0], request->rows[1]},
                      .kernel = {1, 1, 1, 1},
                      .stride = {1, 1, 1, 1},
                      .dilation = {1, 1, 1, 1},
                      .groups = 1,
                      .in_channels = request->k,
                      .out_channels = request->n,
                      .type = OPT_F32,
                      .bias = request->bias,
                      .channels_per_word = 1,
                      .k_extent = {1, 1, 1, request->k},
                      .m = request->rows[0] * request->rows[1],
                      .k = request->k};
}

/* B is packed once for all the rows of a block, so these get most of L0C. */
static void choose_blocks(const tdp_chip *chip, const opt_matrices_request *request,
                          opt_conv_plan *plan) {
    const int64_t tiles = (int64_t)chip->size[TDP_L0C] / plan->sums_bytes;
    const int64_t n_limit = opt_within_table(chip, plan, tiles / 2 * plan->tile_n);
    plan->block_n = opt_fit_tile(opt_min(request->block_n, request->n),
                                 opt_min(n_limit, 2 * plan->tile_n), plan->tile_n);
    const int64_t m_limit = tiles / (plan->block_n / plan->tile_n) * plan->tile_m;
    plan->pixel_blocks = opt_grid_make(plan->conv.out, opt_min(request->block_m, m_limit));
}

/* A buffer of L1 holds a chunk of B and then one of A, which starts up to a block further on for
 * its alignment. On `host` a chunk is one tile, which is used while it is still in cache. */
static void choose_chunks(const opt_tuning *tuning, opt_conv_plan *plan) {
    const tdp_chip *chip = tuning->chip;
    const int64_t bias_words = plan->conv.bias ? opt_capacity_words(chip, TDP_BT, 1) : 0;
    const int64_t words = opt_capacity_words(chip, TDP_L1, l1_depth(tuning)) - bias_words -
                          TDP_BLOCK / OPT_WORD_BYTES;
    const int64_t limit = words / (plan->block_n + plan->pixel_blocks.full.range.count);
    plan->chunks =
        opt_grid_make(plan->conv.k_extent, opt_min(limit, (tuning->host ? 1 : 4) * plan->tile_k));
}

void opt_plan_matrices(const td_call *call, opt_tuning *tuning, const opt_matrices_request *request,
                       opt_conv_plan *plan) {
    plan->conv = as_convolution(request);
    plan->panel = opt_choose_panel(tuning, &plan->conv);
    plan->bias = request->bias ? OPT_BIAS_TILE : OPT_BIAS_NONE;
    opt_choose_tiles(call, tuning, request->host_tile, plan);
    choose_blocks(tuning->chip, request, plan);
    choose_chunks(tuning, plan);
}

opt_b_form opt_choose_b_form(const opt_tuning *tuning, const opt_matrix *b, int64_t rows) {
    if (!tuning->host || b->type != OPT_F32 || rows > FEW_ROWS) {
        return OPT_B_PACKED;
    }
    if (b->column_stride == 1) {
        return OPT_B_BY_ROWS;
    }
    return b->row_stride == 1 && rows <= FEW_ROWS_BY_COLUMNS ? OPT_B_BY_COLUMNS : OPT_B_PACKED;
}

/* ---- A matrix core ---- */

static int64_t b_bytes(const opt_conv_plan *plan) {
    return opt_round_up(plan->block_n * plan->chunks.full.range.count * OPT_WORD_BYTES, TDP_BLOCK);
}

void opt_open_multiplier(opt_multiplier *m, tdp_core *core, const opt_tuning *tuning,
                         const opt_conv_plan *plan, const opt_image *bias) {
    m->job = (opt_conv_job){.tuning = tuning, .plan = plan};
    if (plan->conv.bias) {
        m->job.bias = *bias;
    }
    m->engine = opt_open_conv_core(core, &m->job, &m->a);
    m->l1 = tdp_queue_open(core, TDP_L1, "operands", (size_t)b_bytes(plan) + opt_patch_bytes(plan),
                           l1_depth(tuning), TDP_MTE2, TDP_MTE1);
}

void opt_close_multiplier(opt_multiplier *m) {
    tdp_queue_close(m->engine.ctx.core, &m->l1);
    opt_close_conv_core(&m->engine);
}

/* MTE2: loads the rows `k` and the columns `n` of B into L1, as panels. */
static opt_panels load_b(const opt_conv_context *ctx, tdp_ptr target, const opt_matrix *b,
                         opt_range k, opt_range n, bool in_place, tdp_site site) {
    const int64_t first = k.start * b->row_stride + n.start * b->column_stride;
    const tdp_ptr source = tdp_offset(b->origin, first * opt_type_bytes(b->type));
    const opt_move move = {b->type, k.count, n.count, b->row_stride, b->column_stride, ctx->panel};
    opt_panels loaded = {opt_words(target, k.count * opt_round_up(n.count, ctx->panel)),
                         k.count,
                         target.data,
                         k.count * ctx->panel,
                         ctx->panel,
                         in_place};
    if (tdp_declare(ctx->core, TDP_MTE2, "load B", site)) {
        tdp_reads(ctx->core, opt_move_region(source, &move));
        if (!opt_admit_write(ctx->core, loaded.region)) {
            return loaded;
        }
    }
    if (in_place) {
        loaded.data = source.data;
        loaded.panel_stride = ctx->panel * b->column_stride;
        loaded.row_stride = b->row_stride;
    } else {
        ctx->simd->pack_panels(target.data, loaded.panel_stride, source.data, &move);
    }
    return loaded;
}

/* Loads the columns `k` of A into L1. If `host` leaves them in place, M reads them itself, and
 * that counts where A lies in a workspace. */
static opt_patch load_a(const opt_conv_core *s, tdp_ptr target, const opt_image *a, opt_range k) {
    const opt_box chunk = {{0, 0, 0, k.start}, {1, 1, 1, k.count}, k};
    opt_patch patch = opt_load_patch(&s->ctx, target, a, 0, &s->block.pixels, &chunk);
    if (patch.data != target.data) {
        tdp_region rows =
            tdp_rows(tdp_offset(a->origin, k.start * OPT_WORD_BYTES), opt_word_bytes(k.count),
                     a->extent[3], a->stride[3] * OPT_WORD_BYTES);
        patch.in_place = tdp_planes(rows, a->extent[2], a->stride[2] * OPT_WORD_BYTES);
    }
    return patch;
}

static void multiply_block(opt_multiplier *m, const opt_image *a, const opt_matrix *b, int64_t k) {
    opt_conv_core *s = &m->engine;
    tdp_core *core = s->ctx.core;
    const opt_range n = s->block.channels;
    const bool in_place =
        opt_choose_b_form(m->job.tuning, b, s->block.pixels.range.count) != OPT_B_PACKED;
    const int64_t step = s->plan->chunks.full.range.count;
    for (int64_t start = 0; start < k && !tdp_failed(core); start += step) {
        const opt_range chunk = opt_tile_at(start, step, k);
        tdp_ptr l1 = tdp_queue_alloc(core, &m->l1);
        s->weights = load_b(&s->ctx, l1, b, chunk, n, in_place, TDP_HERE);
        s->weights_start = start;
        s->patch = load_a(s, tdp_offset(l1, b_bytes(s->plan)), a, chunk);
        tdp_enqueue(core, &m->l1);

        tdp_dequeue(core, &m->l1);
        opt_multiply_block(s, chunk);
        tdp_queue_free(core, &m->l1);
    }
}

void opt_multiply_matrices(opt_multiplier *m, const opt_image *a, const opt_matrix *b,
                           const opt_image *c, int64_t k, opt_range n) {
    opt_conv_core *s = &m->engine;
    const opt_box rows = {.count = {1, 1, a->extent[2], a->extent[3]},
                          .range = {0, opt_volume(a->extent)}};
    const int64_t end = opt_range_end(n);
    m->job.y = *c;
    for (int64_t start = n.start; start < end && !tdp_failed(s->ctx.core);
         start += s->plan->block_n) {
        opt_start_block(s, (opt_block){0, rows, opt_tile_at(start, s->plan->block_n, end)});
        multiply_block(m, a, b, k);
        opt_finish_block(s);
    }
}
