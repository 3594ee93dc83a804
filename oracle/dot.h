/* The long runs of products, four doubles at a time. The bounds leave room for the oracle's own
 * sums to run in any order. */
#ifndef TD_ORACLE_DOT_H
#define TD_ORACLE_DOT_H

#include "oracle/arithmetic.h"

typedef double td_quad __attribute__((vector_size(32)));
typedef int64_t td_quad_bits __attribute__((vector_size(32)));

TD_SPECIALISED td_quad td_quad_at(const double *values) {
    td_quad quad;
    memcpy(&quad, values, sizeof quad);
    return quad;
}

TD_SPECIALISED td_quad td_quad_abs(td_quad quad) {
    return (td_quad)((td_quad_bits)quad & INT64_MAX);
}

TD_SPECIALISED double td_quad_sum(td_quad quad) {
    return (quad[0] + quad[2]) + (quad[1] + quad[3]);
}

typedef struct {
    double value, size;
} td_dots;

/* The sums of weights * values, and of |weights * sizes|. Each has two quads, since one would wait
 * for its own additions. */
TD_SPECIALISED td_dots td_dot(const double *weights, const double *values, const double *sizes,
                              int64_t count) {
    enum { WEIGHTS_AHEAD = 2048 }; /* bytes: a real layer's weights outgrow the caches */
    td_dots dots = {0};
    int64_t k = 0;
    if (count >= 8) {
        td_quad value[2] = {0}, size[2] = {0};
        for (; k + 8 <= count; k += 8) {
            td_prefetch((uintptr_t)(weights + k) + WEIGHTS_AHEAD);
            td_quad low = td_quad_at(weights + k), high = td_quad_at(weights + k + 4);
            value[0] += low * td_quad_at(values + k);
            value[1] += high * td_quad_at(values + k + 4);
            size[0] += td_quad_abs(low * td_quad_at(sizes + k));
            size[1] += td_quad_abs(high * td_quad_at(sizes + k + 4));
        }
        dots = (td_dots){td_quad_sum(value[0] + value[1]), td_quad_sum(size[0] + size[1])};
    }
    for (; k < count; k++) {
        dots.value += weights[k] * values[k];
        dots.size += fabs(weights[k] * sizes[k]);
    }
    return dots;
}

#endif
