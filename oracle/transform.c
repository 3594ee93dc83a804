/* Convolution through a Winograd or Fourier transform, which mixes the pixels of a tile or plane:
 * its error follows the tensors' largest values, not an element's own terms. */
#include "oracle/state.h"

/* For F(6,3) on the points 0, ±1, ±2, ±1/2 and infinity, the worst of the family: the largest row
 * sum of |At| (|G| 1 * |Bt| 1) is 67.7 for three taps, and a value is rounded up to 6 times in the
 * input's transform, 4 in the filter's and 7 in the output's. */
enum { WINOGRAD_GROWTH_PER_TAP = 23, WINOGRAD_ROUNDINGS_PER_AXIS = 17 };

/* Percival's bound on a cyclic convolution by FFT: 3(1 + sqrt 5 + 1) roundings for each level. */
enum { FFT_ROUNDINGS_PER_LEVEL = 13 };

/* A library with tiles of a fixed size transforms a whole one, however small the plane. */
enum { FFT_TILE = 16 };

typedef struct {
    double taps, pixels;
    double length; /* of an FFT over the padded plane, each axis rounded up fourfold */
    int long_axes; /* whose kernel is above 1 */
} geometry;

static geometry geometry_of(const td_shape *shape) {
    geometry g = {1, 1, 1, 0};
    for (int axis = 0; axis < shape->axes; axis++) {
        int64_t kernel = td_shape_named(shape, "kernel", axis);
        int64_t size = td_shape_named(shape, "size", axis);
        int64_t pads =
            td_shape_named(shape, "pad_begin", axis) + td_shape_named(shape, "pad_end", axis);
        g.taps *= (double)kernel;
        g.pixels *= (double)size;
        g.length *= td_larger(4 * (double)(size + pads), FFT_TILE);
        g.long_axes += kernel > 1;
    }
    return g;
}

static bool has_weights(const td_operands *operands) {
    bool found = false;
    for (int t = 0; t < operands->count; t++) {
        found |= operands->at[t].role == TD_TENSOR_WEIGHT;
    }
    return found;
}

/* A pooling has a kernel too, but nothing to transform. */
static bool is_float_convolution(const td_oracle *oracle) {
    return !oracle->storage->is_integer && !oracle->samples &&
           has_weights(oracle->problem.operands) &&
           td_shape_named(oracle->problem.shape, "kernel", 0) > 0;
}

bool td_transform_is_plausible(const td_oracle *oracle) {
    return is_float_convolution(oracle) && geometry_of(oracle->problem.shape).long_axes > 0;
}

double td_transform_length(const td_oracle *oracle) {
    return is_float_convolution(oracle) ? geometry_of(oracle->problem.shape).length : 1;
}

double td_transform_error(const td_oracle *oracle) {
    if (!is_float_convolution(oracle)) {
        return 0;
    }
    if (oracle->data.has_nonfinite || oracle->weights.has_nonfinite) {
        return INFINITY;
    }
    const td_arithmetic *a = &oracle->arithmetic;
    geometry g = geometry_of(oracle->problem.shape);
    double channels = (double)oracle->problem.operands->terms / g.taps;
    double winograd = channels * g.taps * pow(WINOGRAD_GROWTH_PER_TAP, g.long_axes);
    double fourier = channels * sqrt(g.pixels * g.taps);
    double x = oracle->data.largest, w = oracle->weights.largest;
    if (td_larger(winograd, fourier) * g.length * td_larger(x, 1) * td_larger(w, 1) > a->max) {
        return INFINITY;
    }

    /* Transformed operands have full significands, so they slip whatever the data. */
    double per_sum = a->u * channels + a->slip_share * (2 + a->slip_share);
    double share =
        td_larger(winograd * (per_sum + a->u * WINOGRAD_ROUNDINGS_PER_AXIS * g.long_axes),
                  fourier * (per_sum + a->u * FFT_ROUNDINGS_PER_LEVEL * log2(g.length)));
    /* An underflow errs no more than rounding a value of this size would. */
    double small = (a->eta + a->slip_floor) / a->u;
    return share * ((x + small) * (w + small) + small);
}
