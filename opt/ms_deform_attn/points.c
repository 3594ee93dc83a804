/* The vector instructions of ms_deform_attn that turn locations into corner indices and bilinear
 * weights, and those of the softmax. */
#include <math.h>

#include "opt/ms_deform_attn/ms_deform_attn.h"

void opt_attn_fill_levels(const opt_attn_state *s, tdp_site site) {
    const opt_attn_plan *plan = s->plan;
    if (tdp_declare(s->core, TDP_V, "lay levels", site)) {
        tdp_writes(s->core, opt_words(s->levels, 3 * plan->plane));
        if (!tdp_admit(s->core)) {
            return;
        }
    }
    opt_word *heights = s->levels.data;
    opt_word *widths = heights + plan->plane;
    opt_word *first_pixels = widths + plan->plane;
    const int64_t count = s->chunk.count;
    const opt_attn_level *level = plan->levels + s->chunk.start / plan->points;
    for (int64_t i = 0, end = plan->points - s->chunk.start % plan->points; i < count; i++) {
        if (i == end) {
            level++;
            end += plan->points;
        }
        heights[i] = level->height;
        widths[i] = level->width;
        first_pixels[i] = level->first_pixel;
    }
    for (int64_t i = count; i < plan->plane; i++) {
        heights[i] = heights[i - count];
        widths[i] = widths[i - count];
        first_pixels[i] = first_pixels[i - count];
    }
}

void opt_attn_place(const opt_attn_state *s, tdp_site site) {
    opt_range all = {0, opt_attn_padded_count(s)};
    if (tdp_declare(s->core, TDP_V, "place", site)) {
        tdp_reads(s->core, opt_words(s->locations, 2 * all.count));
        tdp_reads(s->core, opt_words(s->attn_weights, all.count));
        tdp_reads(s->core, opt_attn_planes(s, s->levels, 3, all));
        tdp_writes(s->core, opt_attn_planes(s, s->corner_indices, 3, all));
        tdp_writes(s->core, opt_attn_planes(s, s->weights, OPT_CORNERS, all));
        if (!tdp_admit(s->core)) {
            return;
        }
    }
    s->simd->attention.place(&(opt_attn_points){all.count, s->plan->plane, s->locations.data,
                                                s->attn_weights.data, s->levels.data,
                                                s->corner_indices.data, s->weights.data});
}

static opt_attn_rows rows_of(const opt_attn_state *s, tdp_ptr values, int64_t count) {
    return (opt_attn_rows){values.data, s->rows.count, count, s->largest.data, s->totals.data};
}

static void declare_statistic(const opt_attn_state *s, tdp_ptr statistic) {
    if (s->chunk.start > 0) {
        tdp_reads(s->core, opt_words(statistic, s->rows.count));
    }
    tdp_writes(s->core, opt_words(statistic, s->rows.count));
}

static void start_statistic(const opt_attn_state *s, float *statistic, float value) {
    for (int64_t row = 0; s->chunk.start == 0 && row < s->rows.count; row++) {
        statistic[row] = value;
    }
}

void opt_attn_find_largest(const opt_attn_state *s, tdp_site site) {
    if (tdp_declare(s->core, TDP_V, "find largest", site)) {
        tdp_reads(s->core, opt_words(s->attn_weights, opt_attn_point_count(s)));
        declare_statistic(s, s->largest);
        if (!tdp_admit(s->core)) {
            return;
        }
    }
    opt_attn_rows logits = rows_of(s, s->attn_weights, s->chunk.count);
    start_statistic(s, logits.largest, -INFINITY);
    s->simd->attention.find_largest(&logits);
}

void opt_attn_exponentiate(const opt_attn_state *s, tdp_site site) {
    if (tdp_declare(s->core, TDP_V, "exponentiate", site)) {
        tdp_region attn_weights = opt_words(s->attn_weights, opt_attn_padded_count(s));
        tdp_reads(s->core, attn_weights);
        tdp_reads(s->core, opt_words(s->largest, s->rows.count));
        declare_statistic(s, s->totals);
        tdp_writes(s->core, attn_weights);
        if (!tdp_admit(s->core)) {
            return;
        }
    }
    opt_attn_rows logits = rows_of(s, s->attn_weights, s->chunk.count);
    start_statistic(s, logits.totals, 0.0F);
    s->simd->attention.exponentiate(&logits);
}

void opt_attn_normalise(const opt_attn_state *s, tdp_site site) {
    if (tdp_declare(s->core, TDP_V, "normalise", site)) {
        tdp_region sums = opt_words(s->sums, s->rows.count * s->width);
        tdp_reads(s->core, opt_words(s->totals, s->rows.count));
        tdp_reads(s->core, sums);
        tdp_writes(s->core, sums);
        if (!tdp_admit(s->core)) {
            return;
        }
    }
    opt_attn_rows sums = rows_of(s, s->sums, s->width);
    s->simd->attention.normalise(&sums);
}
