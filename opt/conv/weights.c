/* The B operand of a convolution: packs the weights into panels, and loads them into L1 and L0B. */
#include <stdlib.h>

#include "opt/conv/instructions.h"

/* The convolution with the channel counts of its original groups, which is how w is stored. */
static opt_conv unmerged(opt_conv conv) {
    if (conv.unmerged_in) {
        conv.in_channels = conv.unmerged_in;
        conv.out_channels = conv.unmerged_out;
    }
    return conv;
}

/* Packs one column of B for each output channel. Each filter is first widened into `filter`, a
 * scratch column of K words. In a merged group it fills only the channels of its own original
 * group, and the rest stay zero. */
static void pack_filters(const opt_conv *conv, const opt_simd *simd, const DLTensor *w,
                         opt_word *filter, const opt_packed *packed) {
    const opt_conv part = unmerged(*conv);
    opt_image image = opt_filter_image(&part, w);
    opt_walk walk = {.action = OPT_WIDEN,
                     .simd = simd,
                     .image = &image,
                     .channels = {0, part.in_channels},
                     .buffer_stride = conv->k_extent[OPT_INNER] * conv->channels_per_word};
    const int64_t panel = packed->panel;
    const int64_t parts = conv->in_channels / part.in_channels; /* 1 for depthwise filters */
    const int64_t part_bytes = part.in_channels * opt_widened_bytes(conv->type);
    for (int64_t group = 0; group < conv->groups; group++) {
        for (int64_t n = 0; n < conv->out_channels; n++) {
            int64_t channel = conv->first_out + group * conv->out_channels + n;
            int64_t in_part = channel % part.out_channels;
            int64_t offset = opt_filter_offset(&part, w, channel / part.out_channels, in_part);
            image.origin.data = (char *)w->data + offset * opt_type_bytes(conv->type);
            if (in_part == 0) {
                memset(filter, 0, (size_t)conv->k * OPT_WORD_BYTES);
            }
            opt_walk_pixels(&walk, (char *)filter + n / part.out_channels % parts * part_bytes,
                            (opt_range){0, opt_volume(conv->kernel)});
            opt_word *column = packed->data + group * packed->group_words +
                               opt_round_down(n, panel) * conv->k + n % panel;
            for (int64_t k = 0; k < conv->k; k++) {
                column[k * panel] = filter[k];
            }
        }
    }
}

bool opt_pack_weights(const opt_conv *conv, const opt_simd *simd, const DLTensor *w, int64_t panel,
                      opt_packed *packed) {
    packed->panel = panel;
    packed->group_words = opt_size_product(opt_round_up(conv->out_channels, panel), conv->k);
    packed->bytes = opt_size_product(packed->group_words, conv->groups * OPT_WORD_BYTES);
    if (packed->bytes > INT64_MAX - OPT_CACHE_LINE) {
        return false;
    }
    packed->data =
        aligned_alloc(OPT_CACHE_LINE, (size_t)opt_round_up(packed->bytes, OPT_CACHE_LINE));
    opt_word *filter = calloc((size_t)conv->k, OPT_WORD_BYTES);
    bool allocated = packed->data && filter;
    if (allocated) {
        memset(packed->data, 0, (size_t)packed->bytes);
        pack_filters(conv, simd, w, filter, packed);
    }
    free(filter);
    return allocated;
}

opt_panels opt_group_weights(const opt_conv *conv, const opt_packed *packed, tdp_ptr global,
                             int64_t group) {
    tdp_ptr start = tdp_offset(global, group * packed->group_words * OPT_WORD_BYTES);
    return (opt_panels){opt_words(start, packed->group_words),
                        conv->k,
                        start.data,
                        conv->k * packed->panel,
                        packed->panel,
                        false};
}

opt_panels opt_load_panels_at(const opt_conv_context *ctx, tdp_pipe pipe, tdp_ptr target,
                              const opt_panels *source, opt_range n, opt_range k, tdp_site site) {
    const int64_t panel = ctx->panel;
    const int64_t panels = opt_ceil_div(n.count, panel);
    const int64_t depth = pipe == TDP_MTE1 ? opt_padded_k(ctx, k.count) : k.count;
    const int64_t row_bytes = panel * OPT_WORD_BYTES;
    opt_panels loaded = {opt_words(target, panels * depth * panel),
                         depth,
                         target.data,
                         depth * panel,
                         panel,
                         source->unpacked};
    if (tdp_declare(ctx->core, pipe, "load weights", site)) {
        int64_t first_row = n.start / panel * source->k + k.start;
        tdp_reads(ctx->core, tdp_rows(tdp_offset(source->region.start, first_row * row_bytes),
                                      k.count * row_bytes, panels, source->k * row_bytes));
        if (!opt_admit_write(ctx->core, loaded.region)) {
            return loaded;
        }
    }
    const opt_word *from =
        source->data + n.start / panel * source->panel_stride + k.start * source->row_stride;
    if (ctx->zero_copy) {
        loaded.data = from;
        loaded.panel_stride = source->panel_stride;
        loaded.row_stride = source->row_stride;
        return loaded;
    }
    for (int64_t i = 0; i < panels; i++) {
        opt_word *to = (opt_word *)target.data + i * loaded.panel_stride;
        memcpy(to, from + i * source->panel_stride, (size_t)(k.count * row_bytes));
        memset(to + k.count * panel, 0, (size_t)((depth - k.count) * row_bytes));
    }
    return loaded;
}
