/* A vectorised dot product, where the oracle spends most of its time. The error bounds leave room
 * for these sums, which are in double, to run in any order. */
#ifndef TD_ORACLE_DOT_H
#define TD_ORACLE_DOT_H

#include "oracle/arithmetic.h"

/* A vector of four doubles. */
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
} td_dot_result;

/* Returns the sum of weights * values as `value`, and the sum of |weights * sizes| as `size`. Each
 * sum has two accumulators, to hide the latency of addition. */
TD_SPECIALISED td_dot_result td_dot_and_size(const double *weights, const double *values,
                                             const double *sizes, int64_t count) {
    /* The prefetch distance in bytes. The weights of a real layer do not fit in cache. */
    enum { WEIGHTS_AHEAD = 2048 };
    td_dot_result dots = {0};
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
        dots = (td_dot_result){td_quad_sum(value[0] + value[1]), td_quad_sum(size[0] + size[1])};
    }
    for (; k < count; k++) {
        dots.value += weights[k] * values[k];
        dots.size += fabs(weights[k] * sizes[k]);
    }
    return dots;
}

#endif
