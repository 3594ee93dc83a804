/* The vector cores' part of a convolution: they add y0, the bias or both to finished sums, and
 * store y. Their matrix core hands them one block at a time through its workspace:
 *
 *     matrix core   FIX    sums --+
 *     vector core   MTE2          +- sums, y0, bias --+
 *                   V                                 +- add, round --+
 *                   MTE3                                              +- y
 *
 * The vector cores of one matrix core share the rows of each tile, and take them in strips that
 * fit UB. */
#include "opt/conv/block.h"

/* A strip has at most this many words, unless one row is longer. On `host` its buffers then stay
 * in the L1 cache. */
enum { STRIP_WORDS = 1024 };

typedef struct {
    const opt_conv_job *job;
    opt_conv_context ctx;
    bool adds_y0, adds_bias;
    int64_t strip_rows;
    int64_t part_bytes; /* a buffer of `operands` has three parts: the sums, y0 and the bias */
    tdp_queue operands, results;
} vector_core;

typedef struct {
    tdp_ptr sums, y0, bias;
} operands;

static operands split_buffer(const vector_core *v, tdp_ptr buffer) {
    return (operands){buffer, tdp_offset(buffer, v->part_bytes),
                      tdp_offset(buffer, 2 * v->part_bytes)};
}

/* MTE2: copies a strip of sums from the workspace to UB. `host` leaves them in place. */
static void load_sums(const opt_conv_context *ctx, tdp_ptr target, const opt_sums *strip,
                      tdp_site site) {
    if (tdp_declare(ctx->core, TDP_MTE2, "load sums", site)) {
        tdp_reads(ctx->core, strip->region);
        if (!opt_admit_write(ctx->core, tdp_bytes(target, strip->region.bytes))) {
            return;
        }
    }
    if (!ctx->zero_copy) {
        memcpy(target.data, strip->data, strip->region.bytes);
    }
}

/* V: result = sums + y0 + bias, where one of the addends may be absent. */
static void add(const vector_core *v, tdp_ptr result, const operands *in, const opt_sums *strip,
                tdp_site site) {
    const opt_conv_context *ctx = &v->ctx;
    if (tdp_declare(ctx->core, TDP_V, "add addends", site)) {
        tdp_reads(ctx->core, tdp_bytes(in->sums, strip->region.bytes));
        if (ctx->zero_copy) {
            tdp_reads(ctx->core, strip->region);
        }
        if (v->adds_y0) {
            tdp_reads(ctx->core, tdp_bytes(in->y0, strip->region.bytes));
        }
        if (v->adds_bias) {
            tdp_reads(ctx->core, opt_words(in->bias, strip->columns));
        }
        if (!opt_admit_write(ctx->core, tdp_bytes(result, strip->region.bytes))) {
            return;
        }
    }
    void (*add_words)(opt_word *, const opt_word *, const opt_word *, int64_t) =
        ctx->conv->type == OPT_I8 ? ctx->simd->add_integers : ctx->simd->add_floats;
    const int64_t words = strip->pixels.count * strip->columns;
    const opt_word *sums = ctx->zero_copy ? strip->data : in->sums.data;
    opt_word *out = result.data;
    if (v->adds_y0) {
        add_words(out, sums, in->y0.data, words);
        sums = out;
    }
    for (int64_t row = 0; v->adds_bias && row < words; row += strip->columns) {
        add_words(out + row, sums + row, in->bias.data, strip->columns);
    }
}

static void finish_strip(vector_core *v, const opt_sums *strip) {
    const opt_conv_context *ctx = &v->ctx;
    const opt_conv_job *job = v->job;
    tdp_core *core = ctx->core;
    operands in = split_buffer(v, tdp_queue_alloc(core, &v->operands));
    load_sums(ctx, in.sums, strip, TDP_HERE);
    if (v->adds_y0) {
        opt_load_addend(ctx, in.y0, &job->y0, strip->pixels, strip);
    }
    if (v->adds_bias) {
        opt_load_addend(ctx, in.bias, &job->bias, (opt_range){0, 1}, strip);
    }
    tdp_enqueue(core, &v->operands);

    tdp_dequeue(core, &v->operands);
    tdp_ptr result = tdp_queue_alloc(core, &v->results);
    add(v, result, &in, strip, TDP_HERE);
    if (opt_type_bytes(job->y.type) < OPT_WORD_BYTES) {
        tdp_barrier(core, TDP_V);
        opt_round(ctx, job->y.type, result, strip->pixels.count * strip->columns, in.sums);
    }
    tdp_queue_free(core, &v->operands);
    tdp_enqueue(core, &v->results);

    opt_store_results(ctx, &job->y, tdp_dequeue(core, &v->results), strip);
    tdp_queue_free(core, &v->results);
}

/* Finishes this core's share of the rows of a tile in the workspace. */
static void finish_tile(vector_core *v, const opt_sums *tile) {
    const tdp_core *core = v->ctx.core;
    const opt_range share = opt_share(tile->pixels.count, core->subcount, core->subindex);
    for (int64_t row = share.start; row < opt_range_end(share); row += v->strip_rows) {
        opt_range pixels = opt_tile_at(row, v->strip_rows, opt_range_end(share));
        pixels.start += tile->pixels.start;
        tdp_ptr start = tdp_offset(tile->region.start, row * tile->columns * OPT_WORD_BYTES);
        opt_sums strip = opt_place_sums(&v->ctx, start, NULL, pixels, tile->channels);
        finish_strip(v, &strip);
    }
}

static vector_core open_vector_core(tdp_core *core, const opt_conv_job *job) {
    const opt_conv_plan *plan = job->plan;
    vector_core v = {.job = job,
                     .ctx = {core, &job->tuning->simd, &plan->conv, job->tuning->host, plan->panel},
                     .adds_y0 = plan->conv.accumulate,
                     .adds_bias = plan->bias == OPT_BIAS_VECTOR};
    int64_t words =
        opt_min(opt_capacity_words(core->chip, TDP_UB, OPT_CONV_UB_BUFFERS), STRIP_WORDS);
    v.strip_rows = opt_clamp(words / plan->tile_n, 1, plan->tile_m);
    v.part_bytes = opt_round_up(v.strip_rows * plan->tile_n * OPT_WORD_BYTES,
                                (int64_t)core->chip->alignment[TDP_UB]);
    size_t part = (size_t)v.part_bytes;
    v.operands = tdp_queue_open(core, TDP_UB, "sums and addends", 3 * part, 2, TDP_MTE2, TDP_V);
    v.results = tdp_queue_open(core, TDP_UB, "results", part, 2, TDP_V, TDP_MTE3);
    return v;
}

void opt_add_addends(tdp_core *core, void *context) {
    const opt_conv_job *job = context;
    const opt_range share = opt_share(opt_count_blocks(job->plan), core->count, core->index);
    vector_core v = open_vector_core(core, job);
    for (int64_t i = 0; i < share.count && !tdp_failed(core); i++) {
        const opt_block block = opt_find_block(job->plan, share.start + i);
        const int slot = (int)(i % OPT_WORKSPACE_SLOTS);
        tdp_await(core, slot, "sums stored");
        for (int64_t number = 0; number < opt_count_tiles(job->plan, &block); number++) {
            opt_sums tile =
                opt_block_tile(&v.ctx, job, &block, opt_workspace_slot(job, core, slot), number);
            finish_tile(&v, &tile);
        }
        /* V gives the signal, because on `host` it reads the workspace itself. */
        if (i + OPT_WORKSPACE_SLOTS < share.count) {
            tdp_signal(core, TDP_V, slot, "workspace free");
        }
    }
    tdp_queue_close(core, &v.operands);
    tdp_queue_close(core, &v.results);
}
