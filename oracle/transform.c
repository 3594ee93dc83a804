/* The extra error of a convolution computed by a Winograd or Fourier transform. A transform mixes
 * the pixels of a tile or plane, so its error depends on the tensors' largest values rather than on
 * an element's own terms. */
#include "oracle/state.h"

/* These come from Winograd's F(6,3) on the points 0, ±1, ±2, ±1/2 and infinity, the least accurate
 * one in common use. Its three matrices enlarge a value at most 67.7 times for three taps, or 23
 * per tap. A value is rounded up to 6 times in the input's transform, 4 in the filter's and 7 in
 * the output's. */
enum { WINOGRAD_GROWTH_PER_TAP = 23, WINOGRAD_ROUNDINGS_PER_AXIS = 17 };

/* Percival's bound on a cyclic convolution by FFT: at each level, three transforms each err by u
 * for the addition, sqrt(5) u for the complex product and u for the twiddle factor. */
enum { FFT_ROUNDINGS_PER_LEVEL = 13 };

/* Some libraries transform tiles of a fixed size, however small the plane is. */
enum { FFT_TILE = 16 };

typedef struct {
    double taps, pixels;
    double length;     /* of an FFT over the padded plane, with each axis up to 4 times as long */
    int filtered_axes; /* the number of axes whose kernel extent is above 1 */
} geometry;

/* The sum, on one axis, of the parameters with this role, such as the two pads. */
static int64_t total_of_role(const td_shape *shape, td_role role, int axis) {
    int64_t total = 0;
    for (int p = 0; p < shape->op->param_count; p++) {
        total += shape->op->quantities[p].role == role ? shape->value[p][axis] : 0;
    }
    return total;
}

static geometry geometry_of(const td_shape *shape) {
    geometry g = {.taps = 1, .pixels = 1, .length = 1};
    for (int axis = 0; axis < shape->axes; axis++) {
        int64_t kernel = total_of_role(shape, TD_ROLE_KERNEL, axis);
        int64_t size = total_of_role(shape, TD_ROLE_SIZE, axis);
        int64_t pads = total_of_role(shape, TD_ROLE_PAD, axis);
        g.taps *= (double)kernel;
        g.pixels *= (double)size;
        g.length *= td_larger(4 * (double)(size + pads), FFT_TILE);
        g.filtered_axes += kernel > 1;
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
    return !oracle->storage->is_integer && !oracle->interpolates &&
           has_weights(oracle->problem.operands) &&
           total_of_role(oracle->problem.shape, TD_ROLE_KERNEL, 0) > 0;
}

bool td_transform_is_plausible(const td_oracle *oracle) {
    return is_float_convolution(oracle) && geometry_of(oracle->problem.shape).filtered_axes > 0;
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
    const td_arithmetic *a = &oracle->rules.arithmetic;
    geometry g = geometry_of(oracle->problem.shape);
    double channels = (double)oracle->problem.operands->terms / g.taps;
    double winograd = channels * g.taps * pow(WINOGRAD_GROWTH_PER_TAP, g.filtered_axes);
    double fourier = channels * sqrt(g.pixels * g.taps);
    double x = oracle->data.largest, w = oracle->weights.largest;
    if (td_larger(winograd, fourier) * g.length * td_larger(x, 1) * td_larger(w, 1) > a->max ||
        td_larger(winograd / channels, g.pixels) * td_larger(x, w) > a->narrow_max) {
        return INFINITY;
    }

    /* Transformed operands have full significands, so narrowing changes them whatever the data
     * are. */
    double per_sum = a->u * channels + a->narrowing_relative * (2 + a->narrowing_relative);
    double relative =
        td_larger(winograd * (per_sum + a->u * WINOGRAD_ROUNDINGS_PER_AXIS * g.filtered_axes),
                  fourier * (per_sum + a->u * FFT_ROUNDINGS_PER_LEVEL * log2(g.length)));
    /* An underflow errs no more than rounding a value of this size would. */
    double small = (a->eta + a->narrowing_absolute) / a->u;
    return relative * ((x + small) * (w + small) + small);
}
