/* Bounds the error of a kernel's coordinates and gain at each sampling point, and from those the
 * error of each bilinear sample. oracle/sampling.h defines the symbols, and docs/oracle.md derives
 * the constants. */

#include "core/integer.h"
#include "oracle/state.h"

/* exp(-x) has underflowed in every supported arithmetic once x exceeds this. */
static const double EXP_UNDERFLOW = 128;

/* floor(value), clamped to [low, high]. */
TD_SPECIALISED int64_t floor_within(double value, int64_t low, int64_t high) {
    int64_t whole = (int64_t)(fabs(value) < 0x1p62 ? value : copysign(0x1p62, value));
    return td_min(td_max(whole - (value < (double)whole), low), high);
}

/* Finds the pixels that a kernel may read on one axis. Returns false if the coordinate can
 * overflow, or is not finite. */
TD_SPECIALISED bool find_axis_footprint(const td_oracle *oracle, const td_coordinate *c,
                                        td_axis_footprint *axis) {
    const td_arithmetic *a = &oracle->rules.arithmetic;
    double r = fabs(c->at) + (double)c->padded_size;
    if (!(4 * r <= a->max)) {
        return false;
    }
    double grid = td_smaller(oracle->coordinates.grid, 0.5);
    bool flushes = grid < a->flush_below;
    bool exact = r * a->u <= grid && !flushes;
    /* A coordinate takes up to 4 roundings, or 8 if it is normalised to [-1, 1] and back. */
    double roundings = oracle->rules.contract.normalised_coordinates ? 8 : exact ? 0 : 4;
    axis->delta = roundings * a->u * r + (flushes ? a->flush_below * (double)c->size : 0);
    axis->grid = exact ? td_smaller(td_grid(c->at), 1) : 0;
    /* A kernel may interpolate on either side of a point that lies exactly on a pixel, so the
     * margin is never 0. */
    double margin = td_larger(axis->delta, 0x1p-40 * r);
    axis->first = floor_within(c->at - margin, -1, c->size);
    axis->last = floor_within(c->at + margin, -2, c->size - 1) + 1;
    return true;
}

/* Converts without a branch, which would often be mispredicted for points around a small image. */
TD_SPECIALISED double one_if(bool holds) {
    return td_from_bits(td_bits_of(1) & -(uint64_t)holds);
}

static bool misses_image(const td_axis_footprint *axis, int64_t size) {
    return axis->last < 0 || axis->first >= size;
}

TD_SPECIALISED void set_stencil(td_axis_footprint *axis, const td_coordinate *c, int width) {
    int64_t last = td_min(axis->last, c->size - 1);
#pragma GCC unroll 3
    for (int i = 0; i < width; i++) {
        int64_t pixel = axis->first + i, nearest = td_min(td_max(pixel, 0), last);
        axis->pixels[i] = (int32_t)nearest;
        axis->weights[i] = td_pixel_weight(c, pixel, 0) * one_if(pixel == nearest);
    }
    axis->starts_outside = one_if(axis->first < 0);
    axis->ends_outside = one_if(axis->last > last);
}

TD_SPECIALISED td_footprint_kind find_footprint(const td_oracle *oracle, const td_point *point,
                                                td_footprint *footprint) {
    const td_axis_footprint *row = &footprint->row, *column = &footprint->column;
    if (!find_axis_footprint(oracle, &point->row, &footprint->row) ||
        !find_axis_footprint(oracle, &point->column, &footprint->column)) {
        return TD_FOOTPRINT_UNDEFINED;
    }
    if (misses_image(row, point->row.size) || misses_image(column, point->column.size)) {
        return TD_FOOTPRINT_OUTSIDE;
    }
    int64_t width = td_max(row->last - row->first, column->last - column->first) + 1;
    if (width == 2) {
        set_stencil(&footprint->row, &point->row, 2);
        set_stencil(&footprint->column, &point->column, 2);
        return TD_FOOTPRINT_2X2;
    }
    if (width == TD_STENCIL) {
        set_stencil(&footprint->row, &point->row, TD_STENCIL);
        set_stencil(&footprint->column, &point->column, TD_STENCIL);
        return TD_FOOTPRINT_3X3;
    }
    int64_t pixels = td_mul_sat(row->last - row->first + 1, column->last - column->first + 1);
    return pixels <= TD_PATCH_PIXELS ? TD_FOOTPRINT_PATCH : TD_FOOTPRINT_TOO_LARGE;
}

/* What flushing subnormal logits adds to a sigmoid's relative error. */
static double logit_flush_error(const td_oracle *oracle) {
    return oracle->gains.has_narrowed_operand ? 2 * oracle->rules.arithmetic.flush_below : 0;
}

/* em for a sigmoid. It allows exp to be 4 units in the last place off, and the last term admits the
 * form that uses tanh. */
static double sigmoid_error(const td_oracle *oracle, const td_point *point) {
    double u = oracle->rules.arithmetic.u;
    double negative_part = td_smaller(td_larger(-point->logit, 0), EXP_UNDERFLOW);
    return point->gain * expm1(u * (12 + 2 * negative_part) + logit_flush_error(oracle)) + 4 * u;
}

/* em for a softmax, from the rules for its steps. */
static void set_softmax_errors(td_oracle *oracle, int64_t count) {
    const td_rule_set *rules = &oracle->rules;
    td_real *x = oracle->sampling.exponentials;
    double *logits = oracle->sampling.errors; /* free until the window is flattened */
    for (int64_t k = 0; k < count; k++) {
        logits[k] = oracle->sink.points[k].logit;
    }
    td_lift_input(rules, rules->storage, false, x, logits, count);
    td_line line = {x, count, 1};
    td_real shift = td_real_negated(td_rule_largest(rules, line, 1));
    for (int64_t k = 0; k < count; k++) {
        x[k] = td_rule_function(rules, TD_FN_EXP, td_rule_add(rules, x[k], shift));
    }
    td_real sum = td_rule_sum(rules, line);
    for (int64_t k = 0; k < count; k++) {
        td_footprint *footprint = &oracle->sampling.footprints[k];
        td_real gain = td_use_as_float(rules, td_rule_divide(rules, x[k], sum), false);
        footprint->gain_error = gain.error;
        if (td_real_is_free(gain)) {
            footprint->kind = TD_FOOTPRINT_UNDEFINED;
        }
    }
    oracle->has_softmax = true;
}

TD_VECTORISED void td_place_points(td_sink *sink, int64_t count, td_gain_kind kind) {
    td_oracle *oracle = td_oracle_of(sink);
    const td_arithmetic *a = &oracle->rules.arithmetic;
    for (int64_t k = 0; k < count; k++) {
        const td_point *point = &sink->points[k];
        td_footprint *footprint = &oracle->sampling.footprints[k];
        footprint->kind = find_footprint(oracle, point, footprint);
        footprint->has_nonfinite =
            !isfinite(kind == TD_GAIN_GIVEN ? point->gain : point->logit) || !isfinite(point->gain);
        footprint->gain = isfinite(point->gain) ? point->gain : 0;
        footprint->gain_error = 0;
        footprint->last_plane = 0;
        if (kind == TD_GAIN_SIGMOID && isfinite(point->gain)) {
            footprint->gain_error = sigmoid_error(oracle, point);
        }
    }
    if (kind == TD_GAIN_SOFTMAX) {
        set_softmax_errors(oracle, count);
    }
    for (int64_t k = 0; k < count; k++) {
        td_footprint *footprint = &oracle->sampling.footprints[k];
        if (kind != TD_GAIN_GIVEN) {
            footprint->gain_error +=
                a->narrowing_relative * (footprint->gain + footprint->gain_error) +
                a->narrowing_absolute;
        } else if (oracle->gains.has_narrowed_operand) {
            footprint->gain_error = td_narrowing_error(a, footprint->gain);
        }
        footprint->grid =
            footprint->gain_error > 0 ? 0 : footprint->row.grid * footprint->column.grid;
    }
}

/* A summary of the pixels in a footprint. Pixels that are not finite count as zero. */
typedef struct {
    double value, size;             /* s and B */
    double largest;                 /* M */
    double row_slope, column_slope; /* the largest steps between neighbouring pixels */
    bool has_nonfinite;
    double nonfinite_weight;
} patch;

/* The fast path, for a footprint of at most `width` pixels on each axis. Positions outside the
 * image repeat the edge pixel, so the step to the zero padding is added separately. Returns false
 * if a pixel is not finite. */
TD_SPECIALISED bool visit_stencil(const td_footprint *footprint, const td_plane *plane, int width,
                                  patch *p) {
    const td_axis_footprint *row = &footprint->row, *column = &footprint->column;
    double x[TD_STENCIL][TD_STENCIL], in_row[TD_STENCIL], in_column[TD_STENCIL];
#pragma GCC unroll 3
    for (int i = 0; i < width; i++) {
        const double *line = plane->pixels + row->pixels[i] * plane->row_step;
        double size = 0;
#pragma GCC unroll 3
        for (int j = 0; j < width; j++) {
            x[i][j] = line[column->pixels[j] * plane->column_step];
            double pixel = fabs(x[i][j]), term = column->weights[j] * pixel;
            size = j ? size + term : term;
            in_row[i] = j ? td_larger(in_row[i], pixel) : pixel;
            in_column[j] = i ? td_larger(in_column[j], pixel) : pixel;
        }
        p->size = i ? p->size + row->weights[i] * size : row->weights[i] * size;
        p->largest = i ? td_larger(p->largest, in_row[i]) : in_row[i];
    }
    if (row->delta + column->delta == 0) {
        return isfinite(p->size); /* slopes matter only if the point can move */
    }
    p->row_slope =
        td_larger(row->starts_outside * in_row[0], row->ends_outside * in_row[width - 1]);
    p->column_slope = td_larger(column->starts_outside * in_column[0],
                                column->ends_outside * in_column[width - 1]);
#pragma GCC unroll 3
    for (int i = 1; i < width; i++) {
#pragma GCC unroll 3
        for (int j = 0; j < width; j++) {
            p->row_slope = td_larger(p->row_slope, fabs(x[i][j] - x[i - 1][j]));
            p->column_slope = td_larger(p->column_slope, fabs(x[j][i] - x[j][i - 1]));
        }
    }
    return isfinite(p->size);
}

/* Visits a footprint of up to TD_PATCH_PIXELS pixels, which may hold NaN or infinity. */
static void visit_patch(const td_point *point, const td_footprint *footprint, const td_plane *plane,
                        patch *p) {
    double above[TD_PATCH_PIXELS], reference_value = p->value;
    *p = (patch){0};
    for (int64_t i = footprint->row.first; i <= footprint->row.last; i++) {
        double row_weight = td_pixel_weight(&point->row, i, 0), left = 0;
        for (int64_t j = footprint->column.first, k = 0; j <= footprint->column.last; j++, k++) {
            bool inside = i >= 0 && i < point->row.size && j >= 0 && j < point->column.size;
            double x = inside ? plane->pixels[i * plane->row_step + j * plane->column_step] : 0;
            if (!isfinite(x)) {
                x = 0;
                p->has_nonfinite = true;
                p->nonfinite_weight += td_pixel_weight(&point->row, i, footprint->row.delta) *
                                       td_pixel_weight(&point->column, j, footprint->column.delta);
            }
            double term = row_weight * td_pixel_weight(&point->column, j, 0) * x;
            p->value += term;
            p->size += fabs(term);
            p->largest = td_larger(p->largest, fabs(x));
            if (i > footprint->row.first) {
                p->row_slope = td_larger(p->row_slope, fabs(x - above[k]));
            }
            if (k > 0) {
                p->column_slope = td_larger(p->column_slope, fabs(x - left));
            }
            above[k] = left = x;
        }
    }
    if (!p->has_nonfinite) {
        p->value = reference_value;
    }
}

static patch visit_general(const td_oracle *oracle, int64_t k, const td_plane *plane,
                           double value) {
    const td_footprint *footprint = &oracle->sampling.footprints[k];
    patch p = {.value = value};
    if (footprint->kind == TD_FOOTPRINT_TOO_LARGE) {
        p.value = isfinite(value) ? value : 0;
        p.size = p.largest = oracle->data.largest;
        p.row_slope = p.column_slope = 2 * p.largest;
        p.has_nonfinite = oracle->data.has_nonfinite;
    } else {
        visit_patch(&oracle->sink.points[k], footprint, plane, &p);
    }
    return p;
}

TD_SPECIALISED patch visit_pixels(const td_oracle *oracle, int64_t k, const td_plane *plane,
                                  double value) {
    const td_footprint *footprint = &oracle->sampling.footprints[k];
    patch p = {.value = value};
    bool done = footprint->kind == TD_FOOTPRINT_2X2 ? visit_stencil(footprint, plane, 2, &p)
                : footprint->kind == TD_FOOTPRINT_3X3
                    ? visit_stencil(footprint, plane, TD_STENCIL, &p)
                    : footprint->kind == TD_FOOTPRINT_OUTSIDE;
    return done ? p : visit_general(oracle, k, plane, value);
}

/* es: the effect of moving the point by delta, plus up to 12 roundings in the interpolation. */
TD_SPECIALISED double interpolation_error(const td_oracle *oracle, const td_footprint *footprint,
                                          const patch *p) {
    const td_arithmetic *a = &oracle->rules.arithmetic;
    double shift = footprint->row.delta * p->row_slope + footprint->column.delta * p->column_slope;
    double error = td_smaller(shift, 2 * p->largest) + 12 * a->u * p->largest;
    if (oracle->data.has_narrowed_operand && p->largest > 0) {
        error += p->largest > a->narrow_max
                     ? INFINITY
                     : a->narrowing_relative * p->largest + a->narrowing_absolute;
    }
    return error;
}

/* The error of rounding s or m s to the tensors' type, where `raw` bounds |s| and `gain` bounds
 * |m|. */
TD_SPECIALISED double store_error(const td_oracle *oracle, double raw, double gain) {
    const td_sampling *s = &oracle->sampling;
    if (s->store_u == 0 || raw == 0) {
        return 0;
    }
    double gain_or_one = td_larger(gain, 1);
    if (raw * gain_or_one > oracle->storage->max) {
        return INFINITY;
    }
    return s->store_u * gain * raw + s->store_eta * gain_or_one;
}

/* The error of narrowing or flushing both s and m s. */
static double sample_narrowing_error(const td_arithmetic *a, double raw, double gain) {
    double gain_or_one = td_larger(gain, 1);
    if (raw * gain_or_one * (1 + a->narrowing_relative) > a->narrow_max) {
        return INFINITY;
    }
    return a->narrowing_relative * (2 + a->narrowing_relative) * gain * raw +
           2 * a->narrowing_absolute * gain_or_one;
}

/* A lower bound, at most 1, on the weight of a NaN or infinite operand. */
TD_SPECIALISED double nonfinite_weight(const td_point *point, const td_footprint *footprint,
                                       const patch *p, double es) {
    if (isfinite(point->gain)) {
        return td_smaller(p->nonfinite_weight, 1) *
               td_smaller(fabs(footprint->gain) - footprint->gain_error, 1);
    }
    return td_smaller(td_larger(fabs(p->value) - es, p->nonfinite_weight), 1);
}

/* A reference samples the same point in one plane after another, and each plane would miss the
 * cache. This prefetches the corners of a later plane, assuming that the planes are evenly
 * spaced. */
TD_SPECIALISED void prefetch_corners(td_footprint *footprint, const td_plane *plane) {
    enum { PLANES_AHEAD = 8 };
    uintptr_t now = (uintptr_t)plane->pixels,
              later = now + PLANES_AHEAD * (now - footprint->last_plane);
    for (int i = 0; i < 2 && footprint->last_plane; i++) {
        int64_t row = footprint->row.pixels[i] * plane->row_step;
        for (int j = 0; j < 2; j++) {
            td_prefetch(later + sizeof(double) * (uintptr_t)(row + footprint->column.pixels[j] *
                                                                       plane->column_step));
        }
    }
    footprint->last_plane = now;
}

TD_VECTORISED void td_add_sample(td_sink *sink, int64_t point, const td_plane *plane,
                                 double value) {
    td_oracle *oracle = td_oracle_of(sink);
    td_footprint *footprint = &oracle->sampling.footprints[point];
    td_sample *sample = &oracle->sampling.samples[sink->count++];
    oracle->sampling.is_flattened = false;
    if (footprint->kind == TD_FOOTPRINT_UNDEFINED) {
        *sample = (td_sample){.error = INFINITY};
        return;
    }
    if (oracle->sampling.prefetch && footprint->kind <= TD_FOOTPRINT_3X3) {
        prefetch_corners(footprint, plane);
    }
    patch p = visit_pixels(oracle, point, plane, value);
    double es = interpolation_error(oracle, footprint, &p), em = footprint->gain_error,
           m = fabs(footprint->gain);
    double raw = fabs(p.value) + es;
    bool is_zero = p.largest == 0 && isfinite(em),
         has_nonfinite = p.has_nonfinite || footprint->has_nonfinite;
    *sample = (td_sample){
        .raw = p.value,
        .value = footprint->gain * p.value,
        .error = m * es + em * raw,
        .size = (m + em) * (p.size + es),
        .magnitude = td_larger(m, 1) * td_larger(p.largest, 1),
        .peak = m * p.largest,
        .grid = is_zero ? INFINITY : footprint->grid,
        .gain = m,
        .store_error = store_error(oracle, raw, m + em),
        .has_nonfinite = has_nonfinite,
        .nonfinite_weight =
            has_nonfinite ? nonfinite_weight(&sink->points[point], footprint, &p, es) : 0};
    if (oracle->rules.arithmetic.narrowing_absolute > 0 && !is_zero) {
        sample->error += sample_narrowing_error(&oracle->rules.arithmetic, raw, m + em);
    }
}
