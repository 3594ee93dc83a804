/* The A operand of the matrix product: one group's samples, from the workspace through L1 to
 * L0A. On `host` neither load runs, and M reads the workspace in place. */
#include "opt/deform_conv2d/deform_conv2d.h"

enum { K_TAP = OPT_INNER - 1, K_CHANNEL = OPT_INNER };

static void copy_to_l1(const opt_simd *simd, opt_word *to, opt_deform_rows a) {
    const opt_word *from = a.region.start.data;
    const int64_t k = a.taps * a.channels;
    const opt_move rows = {OPT_F32, a.rows, a.channels, a.row_step, 1, k};
    const opt_move taps = {OPT_F32, a.taps, a.channels, a.tap_step, 1, a.channels};
    const opt_move *inner = a.taps >= a.rows ? &taps : &rows;
    const opt_move *outer = a.taps >= a.rows ? &rows : &taps;
    for (int64_t i = 0; i < outer->rows; i++) {
        simd->widen(to + i * outer->buffer_row_stride, from + i * outer->tensor_row_stride, inner);
    }
}

opt_deform_rows opt_deform_load_samples_at(const opt_deform_core *c, tdp_ptr target, int64_t group,
                                           opt_range pixels, const opt_box *k, tdp_site site) {
    const opt_deform_plan *plan = c->plan;
    opt_deform_rows a = {.rows = pixels.count,
                         .taps = k->count[K_TAP],
                         .channels = k->count[K_CHANNEL],
                         .row_step = opt_deform_pixel_words(plan),
                         .tap_step = plan->channels};
    const int64_t first = pixels.start * a.row_step + k->start[K_TAP] * a.tap_step +
                          group * plan->conv.in_channels + k->start[K_CHANNEL];
    const tdp_ptr source = tdp_offset(c->workspace, first * OPT_WORD_BYTES);
    tdp_region taps =
        tdp_rows(source, opt_word_bytes(a.channels), a.taps, a.tap_step * OPT_WORD_BYTES);
    a.region = tdp_planes(taps, a.rows, a.row_step * OPT_WORD_BYTES);
    if (c->ctx.zero_copy) {
        return a;
    }
    opt_deform_rows loaded = a;
    loaded.region = opt_words(target, a.rows * k->range.count);
    loaded.row_step = k->range.count;
    loaded.tap_step = a.channels;
    if (tdp_declare(c->ctx.core, TDP_MTE2, "load samples", site)) {
        tdp_reads(c->ctx.core, a.region);
        if (!opt_admit_write(c->ctx.core, loaded.region)) {
            return loaded;
        }
    }
    copy_to_l1(c->ctx.simd, target.data, a);
    return loaded;
}

static void bind_rows(opt_a_tile *tile, const opt_deform_rows *a) {
    tile->region = a->region;
    for (int64_t row = 0; row < a->rows; row++) {
        tile->rows[row] = (const opt_word *)a->region.start.data + row * a->row_step;
    }
    const int64_t length = a->tap_step == a->channels ? a->taps * a->channels : a->channels;
    tile->segment_count = a->taps * a->channels / length;
    for (int64_t i = 0; i < tile->segment_count; i++) {
        tile->segments[i] = (opt_segment){i * a->tap_step, length};
    }
}

void opt_deform_load_a_at(const opt_deform_core *c, opt_a_tile *tile, tdp_ptr target,
                          const opt_deform_rows *source, tdp_site site) {
    if (c->ctx.zero_copy) {
        bind_rows(tile, source);
        return;
    }
    const int64_t k = source->taps * source->channels;
    const int64_t depth = opt_padded_k(&c->ctx, k);
    tile->region = opt_words(target, source->rows * depth);
    if (tdp_declare(c->ctx.core, TDP_MTE1, "load A", site)) {
        tdp_reads(c->ctx.core, source->region);
        if (!opt_admit_write(c->ctx.core, tile->region)) {
            return;
        }
    }
    if (depth > k) {
        memset(target.data, 0, tile->region.bytes);
    }
    const opt_move rows = {OPT_F32, source->rows, k, source->row_step, 1, depth};
    c->ctx.simd->widen(target.data, source->region.start.data, &rows);
    for (int64_t row = 0; row < source->rows; row++) {
        tile->rows[row] = (const opt_word *)target.data + row * depth;
    }
    tile->segment_count = 1;
    tile->segments[0] = (opt_segment){0, depth};
}
