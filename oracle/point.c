/* How far off a kernel's coordinates and gain can be at each sampling point. */
#include "core/integer.h"
#include "oracle/state.h"

/* Past this, exp has underflowed in every arithmetic. */
static const double LOGIT_RANGE = 128;

TD_SPECIALISED int64_t floor_within(double value, int64_t low, int64_t high) {
    int64_t whole = (int64_t)(fabs(value) < 0x1p62 ? value : copysign(0x1p62, value));
    return td_min(td_max(whole - (value < (double)whole), low), high);
}

/* False if the coordinate can overflow, or is not finite. */
TD_SPECIALISED bool find_reach(const td_oracle *oracle, const td_coordinate *c, td_reach *reach) {
    const td_arithmetic *a = &oracle->arithmetic;
    double r = fabs(c->at) + (double)c->padded_size;
    if (!(4 * r <= a->max)) {
        return false;
    }
    double grid = td_smaller(oracle->coordinates.grid, 0.5);
    bool flushes = grid < a->flush_below;
    bool exact = r * a->u <= grid && !flushes;
    double roundings = oracle->contract.normalised_coordinates ? 8 : exact ? 0 : 4;
    reach->delta = roundings * a->u * r + (flushes ? a->flush_below * (double)c->size : 0);
    reach->grid = exact ? td_smaller(td_grid(c->at), 1) : 0;
    /* A point on a pixel belongs to the cells on both sides, even when it is exact. */
    double margin = td_larger(reach->delta, 0x1p-40 * r);
    reach->first = floor_within(c->at - margin, -1, c->size);
    reach->last = floor_within(c->at + margin, -2, c->size - 1) + 1;
    return true;
}

/* Without a branch, which points around a small image would defeat. */
TD_SPECIALISED double one_if(bool holds) {
    return td_from_bits(td_bits_of(1) & -(uint64_t)holds);
}

static bool misses(const td_reach *reach, int64_t size) {
    return reach->last < 0 || reach->first >= size;
}

TD_SPECIALISED void set_stencil(td_reach *reach, const td_coordinate *c, int width) {
    int64_t last = td_min(reach->last, c->size - 1);
#pragma GCC unroll 3
    for (int i = 0; i < width; i++) {
        int64_t pixel = reach->first + i, nearest = td_min(td_max(pixel, 0), last);
        reach->pixels[i] = (int32_t)nearest;
        reach->weights[i] = td_pixel_weight(c, pixel, 0) * one_if(pixel == nearest);
    }
    reach->starts_outside = one_if(reach->first < 0);
    reach->ends_outside = one_if(reach->last > last);
}

TD_SPECIALISED td_spot_kind locate(const td_oracle *oracle, const td_point *point, td_spot *spot) {
    const td_reach *row = &spot->row, *column = &spot->column;
    if (!find_reach(oracle, &point->row, &spot->row) ||
        !find_reach(oracle, &point->column, &spot->column)) {
        return TD_SPOT_UNDEFINED;
    }
    if (misses(row, point->row.size) || misses(column, point->column.size)) {
        return TD_SPOT_OUTSIDE;
    }
    int64_t width = td_max(row->last - row->first, column->last - column->first) + 1;
    if (width == 2) {
        set_stencil(&spot->row, &point->row, 2);
        set_stencil(&spot->column, &point->column, 2);
        return TD_SPOT_CELL;
    }
    if (width == TD_STENCIL) {
        set_stencil(&spot->row, &point->row, TD_STENCIL);
        set_stencil(&spot->column, &point->column, TD_STENCIL);
        return TD_SPOT_STENCIL;
    }
    int64_t pixels = td_mul(row->last - row->first + 1, column->last - column->first + 1);
    return pixels <= TD_PATCH_PIXELS ? TD_SPOT_PATCH : TD_SPOT_BLURRED;
}

/* What flushing subnormal logits adds to a gain's relative error. */
static double logit_slip(const td_oracle *oracle) {
    return oracle->gains.slips ? 2 * oracle->arithmetic.flush_below : 0;
}

static double sigmoid_error(const td_oracle *oracle, const td_point *point) {
    double u = oracle->arithmetic.u;
    double depth = td_smaller(td_larger(-point->logit, 0), LOGIT_RANGE);
    return point->gain * expm1(u * (12 + 2 * depth) + logit_slip(oracle)) + 4 * u;
}

/* The relative error of exp(logit - largest). */
static double exp_error(double u, double largest, double logit) {
    return u * (8 + 3 * td_smaller(largest - logit, LOGIT_RANGE));
}

static void set_softmax_errors(td_oracle *oracle, int64_t count) {
    const td_point *points = oracle->sink.points;
    td_spot *spots = oracle->sampling.spots;
    double u = oracle->arithmetic.u, largest = -INFINITY;
    for (int64_t k = 0; k < count; k++) {
        largest = td_larger(points[k].logit, largest);
    }
    double shared = (double)(count + 2) * u + logit_slip(oracle);
    for (int64_t k = 0; k < count; k++) {
        shared += spots[k].gain * exp_error(u, largest, points[k].logit);
    }
    for (int64_t k = 0; k < count; k++) {
        double own = exp_error(u, largest, points[k].logit);
        spots[k].gain_error = spots[k].gain * expm1(own + shared) + oracle->arithmetic.tiny;
        if (isinf(largest)) { /* infinity less itself */
            spots[k].kind = TD_SPOT_UNDEFINED;
        }
    }
}

TD_VECTORISED void td_place_points(td_sink *sink, int64_t count, td_gain_kind kind) {
    td_oracle *oracle = td_oracle_of(sink);
    const td_arithmetic *a = &oracle->arithmetic;
    for (int64_t k = 0; k < count; k++) {
        const td_point *point = &sink->points[k];
        td_spot *spot = &oracle->sampling.spots[k];
        spot->kind = locate(oracle, point, spot);
        spot->tainted =
            !isfinite(kind == TD_GAIN_GIVEN ? point->gain : point->logit) || !isfinite(point->gain);
        spot->gain = isfinite(point->gain) ? point->gain : 0;
        spot->gain_error = 0;
        spot->last_plane = 0;
        if (kind == TD_GAIN_SIGMOID && isfinite(point->gain)) {
            spot->gain_error = sigmoid_error(oracle, point);
        }
    }
    if (kind == TD_GAIN_SOFTMAX) {
        set_softmax_errors(oracle, count);
    }
    for (int64_t k = 0; k < count; k++) {
        td_spot *spot = &oracle->sampling.spots[k];
        if (kind != TD_GAIN_GIVEN) {
            spot->gain_error += a->slip_share * (spot->gain + spot->gain_error) + a->slip_floor;
        } else if (oracle->gains.slips) {
            spot->gain_error = td_slip(a, spot->gain);
        }
        spot->grid = spot->gain_error > 0 ? 0 : spot->row.grid * spot->column.grid;
    }
}
