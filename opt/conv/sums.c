/* The accumulators of a convolution in L0C: their initial values, the matrix products added to
 * them, and their store to y. */
#include "opt/conv/instructions.h"

opt_sums opt_place_sums(const opt_conv_context *ctx, tdp_ptr place, const opt_image *y,
                        opt_range pixels, opt_range channels) {
    int64_t columns = opt_round_up(channels.count, ctx->panel);
    opt_sums sums = {.pixels = pixels,
                     .channels = channels,
                     .columns = columns,
                     .region = opt_words(place, pixels.count * columns),
                     .data = place.data,
                     .stride = columns};
    if (ctx->zero_copy && y && opt_image_is_viewable(y) && columns == channels.count &&
        opt_range_end(pixels) <= y->run) {
        int64_t first = pixels.start * y->run_stride + channels.start;
        sums.in_place =
            tdp_rows(tdp_offset(y->origin, first * OPT_WORD_BYTES), opt_word_bytes(columns),
                     pixels.count, y->run_stride * OPT_WORD_BYTES);
        sums.data = sums.in_place.start.data;
        sums.stride = y->run_stride;
    }
    return sums;
}

void opt_load_addend_at(const opt_conv_context *ctx, tdp_ptr target, const opt_image *addend,
                        opt_range pixels, const opt_sums *sums, tdp_site site) {
    tdp_region rows = opt_words(target, pixels.count * sums->columns);
    opt_walk walk = {OPT_DECLARE_READ, ctx->core, ctx->simd, addend, sums->channels, sums->columns};
    if (tdp_declare(ctx->core, TDP_MTE2, "load addend", site)) {
        opt_walk_pixels(&walk, target.data, pixels);
        if (!opt_admit_write(ctx->core, rows)) {
            return;
        }
    }
    if (sums->columns > sums->channels.count) {
        memset(target.data, 0, rows.bytes);
    }
    walk.action = OPT_WIDEN;
    opt_walk_pixels(&walk, target.data, pixels);
}

void opt_load_table_at(const opt_conv_context *ctx, tdp_ptr table, tdp_ptr bias, int64_t count,
                       tdp_site site) {
    tdp_region row = opt_words(table, opt_round_up(count, ctx->panel));
    if (tdp_declare(ctx->core, TDP_MTE1, "load bias table", site)) {
        tdp_aligned(ctx->core, opt_words(bias, count));
        tdp_reads(ctx->core, opt_words(bias, count));
        if (!opt_admit_write(ctx->core, row)) {
            return;
        }
    }
    memset(table.data, 0, row.bytes);
    memcpy(table.data, bias.data, (size_t)count * OPT_WORD_BYTES);
}

static int64_t count_whole_fractals(const opt_conv_context *ctx, const opt_sums *sums) {
    const tdp_chip *chip = ctx->core->chip;
    return sums->pixels.count / chip->fractal_m * (sums->columns / chip->fractal_n);
}

bool opt_sums_are_small(const opt_conv_context *ctx, const opt_sums *sums) {
    return count_whole_fractals(ctx, sums) < TDP_SMALL_TILE;
}

/* With merged groups, B is zero between different original groups. That is enough for integers.
 * Floats need the block-diagonal kernel, because 0 x Inf would put a NaN in another group's
 * output. */
static void multiply(const opt_conv_context *ctx, const opt_product *product, int64_t first_k,
                     int64_t first_channel) {
    const opt_conv *conv = ctx->conv;
    if (conv->type == OPT_I8) {
        ctx->simd->multiply_pairs(product);
    } else if (conv->unmerged_in && conv->unmerged_in < conv->in_channels) {
        opt_diagonal diagonal = {.block_k = conv->unmerged_in,
                                 .block_n = conv->unmerged_out,
                                 .period = conv->in_channels,
                                 .first_k = first_k % conv->in_channels,
                                 .first_n = (first_channel - conv->first_out) % conv->out_channels};
        ctx->simd->multiply_diagonal(product, &diagonal);
    } else {
        ctx->simd->multiply_floats(product);
    }
}

void opt_mmad_at(const opt_conv_context *ctx, const opt_sums *sums, opt_mmad_init init,
                 const opt_a_tile *a, const opt_panels *b, tdp_site site) {
    if (tdp_declare(ctx->core, TDP_M, "mmad", site)) {
        tdp_reads(ctx->core, a->region);
        tdp_reads(ctx->core, a->in_place);
        tdp_reads(ctx->core, b->region);
        tdp_aligned(ctx->core, sums->region);
        if (init == OPT_INIT_TABLE) {
            tdp_reads(ctx->core, opt_words(sums->table, sums->columns));
        }
        if (init == OPT_INIT_ZERO || init == OPT_INIT_TABLE) {
            tdp_writes(ctx->core, sums->region);
            tdp_writes(ctx->core, sums->in_place);
        } else {
            size_t fractals = (size_t)count_whole_fractals(ctx, sums);
            tdp_accumulates(ctx->core, sums->region, fractals);
            tdp_accumulates(ctx->core, sums->in_place, fractals);
        }
        if (!tdp_admit(ctx->core)) {
            return;
        }
    }
    opt_product product = {.m = sums->pixels.count,
                           .n = sums->channels.count,
                           .k = b->k,
                           .rows = a->rows,
                           .segments = a->segments,
                           .segment_count = a->segment_count,
                           .b = b->data,
                           .panel = ctx->panel,
                           .panel_stride = b->panel_stride,
                           .b_stride = b->row_stride,
                           .start = init == OPT_INIT_ZERO ? NULL : sums->data,
                           .start_stride = sums->stride,
                           .c = sums->data,
                           .c_stride = sums->stride};
    if (init == OPT_INIT_TABLE) {
        product.start = sums->table.data;
        product.start_stride = 0;
    }
    if (b->unpacked) {
        ctx->simd->multiply_unpacked(&product);
    } else {
        multiply(ctx, &product, a->first_k, sums->channels.start);
    }
}

void opt_fixpipe_at(const opt_conv_context *ctx, const opt_image *y, const opt_sums *sums,
                    tdp_site site) {
    opt_walk walk = {OPT_DECLARE_WRITE, ctx->core, ctx->simd, y, sums->channels, sums->stride};
    if (tdp_declare(ctx->core, TDP_FIX, "fixpipe", site)) {
        tdp_reads(ctx->core, sums->region);
        opt_walk_pixels(&walk, sums->data, sums->pixels);
        if (!tdp_admit(ctx->core)) {
            return;
        }
    }
    if (sums->data == sums->region.start.data) {
        walk.action = OPT_NARROW;
        opt_walk_pixels(&walk, sums->data, sums->pixels);
    }
}

void opt_round_at(const opt_conv_context *ctx, opt_type type, tdp_ptr values, int64_t count,
                  tdp_ptr scratch, tdp_site site) {
    if (tdp_declare(ctx->core, TDP_V, "round", site)) {
        tdp_reads(ctx->core, opt_words(values, count));
        tdp_writes(ctx->core, tdp_bytes(scratch, (size_t)(count * opt_type_bytes(type))));
        if (!opt_admit_write(ctx->core, opt_words(values, count))) {
            return;
        }
    }
    opt_move move = {.type = type, .rows = 1, .count = count, .tensor_stride = 1};
    ctx->simd->narrow(scratch.data, values.data, &move);
    ctx->simd->widen(values.data, scratch.data, &move);
}

void opt_store_results_at(const opt_conv_context *ctx, const opt_image *y, tdp_ptr results,
                          const opt_sums *strip, tdp_site site) {
    opt_walk walk = {OPT_DECLARE_WRITE, ctx->core, ctx->simd, y, strip->channels, strip->columns};
    if (tdp_declare(ctx->core, TDP_MTE3, "store y", site)) {
        tdp_reads(ctx->core, tdp_bytes(results, strip->region.bytes));
        opt_walk_pixels(&walk, results.data, strip->pixels);
        if (!tdp_admit(ctx->core)) {
            return;
        }
    }
    if (!strip->in_place.bytes) {
        walk.action = OPT_NARROW;
        opt_walk_pixels(&walk, results.data, strip->pixels);
    }
}
