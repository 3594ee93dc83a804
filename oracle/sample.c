/* How far off a kernel's bilinear sample can be, from the pixels around its point. */
#include "oracle/state.h"

/* Pixels that are not finite count as zero. */
typedef struct {
    double value, size;             /* s and B */
    double largest;                 /* M */
    double row_slope, column_slope; /* Gy and Gx */
    bool tainted;
    double taint_weight;
} patch;

/* The usual case, for a reach of at most `width` pixels on each axis. A step between a pixel and
 * its stand-in is zero, and one onto the padding is the pixel itself. False if one is not finite.
 */
TD_SPECIALISED bool visit_stencil(const td_spot *spot, const td_plane *plane, int width, patch *p) {
    const td_reach *row = &spot->row, *column = &spot->column;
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
        return isfinite(p->size); /* slopes count only where a point can move */
    }
    p->row_slope =
        td_larger(row->starts_outside * in_row[0], row->ends_outside * in_row[width - 1]);
    p->column_slope = td_larger(column->starts_outside * in_column[0],
                                column->ends_outside * in_column[width - 1]);
#pragma GCC unroll 3
    for (int i = 1; i < width; i++)
#pragma GCC unroll 3
        for (int j = 0; j < width; j++) {
            p->row_slope = td_larger(p->row_slope, fabs(x[i][j] - x[i - 1][j]));
            p->column_slope = td_larger(p->column_slope, fabs(x[j][i] - x[j][i - 1]));
        }
    return isfinite(p->size);
}

static void visit_patch(const td_point *point, const td_spot *spot, const td_plane *plane,
                        patch *p) {
    double above[TD_PATCH_PIXELS], reference_value = p->value;
    *p = (patch){0};
    for (int64_t i = spot->row.first; i <= spot->row.last; i++) {
        double row_weight = td_pixel_weight(&point->row, i, 0), left = 0;
        for (int64_t j = spot->column.first, k = 0; j <= spot->column.last; j++, k++) {
            bool inside = i >= 0 && i < point->row.size && j >= 0 && j < point->column.size;
            double x = inside ? plane->pixels[i * plane->row_step + j * plane->column_step] : 0;
            if (!isfinite(x)) {
                x = 0;
                p->tainted = true;
                p->taint_weight += td_pixel_weight(&point->row, i, spot->row.delta) *
                                   td_pixel_weight(&point->column, j, spot->column.delta);
            }
            double term = row_weight * td_pixel_weight(&point->column, j, 0) * x;
            p->value += term;
            p->size += fabs(term);
            p->largest = td_larger(p->largest, fabs(x));
            if (i > spot->row.first) {
                p->row_slope = td_larger(p->row_slope, fabs(x - above[k]));
            }
            if (k > 0) {
                p->column_slope = td_larger(p->column_slope, fabs(x - left));
            }
            above[k] = left = x;
        }
    }
    if (!p->tainted) {
        p->value = reference_value;
    }
}

static patch visit_slowly(const td_oracle *oracle, int64_t k, const td_plane *plane, double value) {
    const td_spot *spot = &oracle->sampling.spots[k];
    patch p = {.value = value};
    if (spot->kind == TD_SPOT_BLURRED) {
        p.value = isfinite(value) ? value : 0;
        p.size = p.largest = oracle->data.largest;
        p.row_slope = p.column_slope = 2 * p.largest;
        p.tainted = oracle->data.has_nonfinite;
    } else {
        visit_patch(&oracle->sink.points[k], spot, plane, &p);
    }
    return p;
}

TD_SPECIALISED patch visit(const td_oracle *oracle, int64_t k, const td_plane *plane,
                           double value) {
    const td_spot *spot = &oracle->sampling.spots[k];
    patch p = {.value = value};
    bool done = spot->kind == TD_SPOT_CELL      ? visit_stencil(spot, plane, 2, &p)
                : spot->kind == TD_SPOT_STENCIL ? visit_stencil(spot, plane, TD_STENCIL, &p)
                                                : spot->kind == TD_SPOT_OUTSIDE;
    return done ? p : visit_slowly(oracle, k, plane, value);
}

/* es */
TD_SPECIALISED double interpolation_error(const td_oracle *oracle, const td_spot *spot,
                                          const patch *p) {
    const td_arithmetic *a = &oracle->arithmetic;
    double shift = spot->row.delta * p->row_slope + spot->column.delta * p->column_slope;
    double error = td_smaller(shift, 2 * p->largest) + 12 * a->u * p->largest;
    if (oracle->data.slips && p->largest > 0) {
        error += p->largest > a->narrow_max ? INFINITY : a->slip_share * p->largest + a->slip_floor;
    }
    return error;
}

/* Of rounding s or m s to the tensors' type, where `bare` bounds |s| and `gain` |m|. */
TD_SPECIALISED double store_error(const td_oracle *oracle, double bare, double gain) {
    const td_sampling *s = &oracle->sampling;
    if (s->store_u == 0 || bare == 0) {
        return 0;
    }
    double lift = td_larger(gain, 1);
    if (bare * lift > oracle->storage->max) {
        return INFINITY;
    }
    return s->store_u * gain * bare + s->store_eta * lift;
}

/* Of narrowing or flushing both s and m s. */
static double slip_error(const td_arithmetic *a, double bare, double gain) {
    double lift = td_larger(gain, 1);
    if (bare * lift * (1 + a->slip_share) > a->narrow_max) {
        return INFINITY;
    }
    return a->slip_share * (2 + a->slip_share) * gain * bare + 2 * a->slip_floor * lift;
}

/* A lower bound on what multiplies an operand that is not finite, each factor capped at 1. */
TD_SPECIALISED double taint_weight(const td_point *point, const td_spot *spot, const patch *p,
                                   double es) {
    if (isfinite(point->gain)) {
        return td_smaller(p->taint_weight, 1) * td_smaller(fabs(spot->gain) - spot->gain_error, 1);
    }
    return td_smaller(td_larger(fabs(p->value) - es, p->taint_weight), 1);
}

/* A reference samples one point in plane after plane, and would wait for memory each time. This
 * asks for the corners of a later plane, if the planes go on at the same step. */
TD_SPECIALISED void prefetch_corners(td_spot *spot, const td_plane *plane) {
    enum { PLANES_AHEAD = 8 };
    uintptr_t now = (uintptr_t)plane->pixels, later = now + PLANES_AHEAD * (now - spot->last_plane);
    for (int i = 0; i < 2 && spot->last_plane; i++) {
        int64_t row = spot->row.pixels[i] * plane->row_step;
        for (int j = 0; j < 2; j++) {
            td_prefetch(later + sizeof(double) *
                                    (uintptr_t)(row + spot->column.pixels[j] * plane->column_step));
        }
    }
    spot->last_plane = now;
}

TD_VECTORISED void td_add_sample(td_sink *sink, int64_t point, const td_plane *plane,
                                 double value) {
    td_oracle *oracle = td_oracle_of(sink);
    td_spot *spot = &oracle->sampling.spots[point];
    td_sample *sample = &oracle->sampling.samples[sink->count++];
    oracle->sampling.sealed = false;
    if (spot->kind == TD_SPOT_UNDEFINED) {
        *sample = (td_sample){.error = INFINITY};
        return;
    }
    if (oracle->sampling.prefetch && spot->kind <= TD_SPOT_STENCIL) {
        prefetch_corners(spot, plane);
    }
    patch p = visit(oracle, point, plane, value);
    double es = interpolation_error(oracle, spot, &p), em = spot->gain_error, m = fabs(spot->gain);
    double bare = fabs(p.value) + es;
    bool is_zero = p.largest == 0 && isfinite(em), tainted = p.tainted || spot->tainted;
    *sample =
        (td_sample){.bare = p.value,
                    .value = spot->gain * p.value,
                    .error = m * es + em * bare,
                    .size = (m + em) * (p.size + es),
                    .volume = td_larger(m, 1) * td_larger(p.largest, 1),
                    .peak = m * p.largest,
                    .grid = is_zero ? INFINITY : spot->grid,
                    .gain = m,
                    .store_error = store_error(oracle, bare, m + em),
                    .tainted = tainted,
                    .taint_weight = tainted ? taint_weight(&sink->points[point], spot, &p, es) : 0};
    if (oracle->arithmetic.slip_floor > 0 && !is_zero) {
        sample->error += slip_error(&oracle->arithmetic, bare, m + em);
    }
}
