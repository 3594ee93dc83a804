/* A fast exponential, for softmax. Unlike `exponential`, it is inlined and does not handle
 * overflow, which cannot happen once the maximum is subtracted. */
#ifndef TD_OPT_SIMD_KERNELS_EXP_H
#define TD_OPT_SIMD_KERNELS_EXP_H

#include "opt/simd/kernels/vector.h"

#define LOG2_E 1.44269504F

/* One exponential is a long chain of dependent steps. Up to this many go through each step
 * together, which hides its latency. */
enum { EXP_VECTORS = 4 };

/* 2^x for x <= 127, with a relative error below 4u, where u = 2^-24. It is exactly 1 at 0, exactly
 * 0 below -126.5 and at -Inf, and NaN for NaN.
 *
 * 2^x = 2^n 2^f, with n the nearest integer. Adding 1.5 * 2^23 rounds x to n and leaves it in the
 * low bits; with the bias of 127 added, they shift into the exponent of 2^n, and n = -127 gives 0.
 * The polynomial is the minimax one for 2^f on [-1/2, 1/2] among those that are 1 at 0. */
SPECIALISED void fast_exp2_each(int count, vec *x) {
    static const float coefficients[] = {0.00967151478F, 0.0555073377F, 0.240222421F, 0.693146978F,
                                         1.0F};
    const vec rounder = splat(0x1.8p23F + 127.0F);
    vec rounded[EXP_VECTORS], power[EXP_VECTORS];
    UNROLLED
    for (int v = 0; v < count; v++) {
        x[v] = maximum(splat(-127.0F), x[v]);
        rounded[v] = x[v] + rounder;
        power[v] = splat(0.00132647256F);
    }
    UNROLLED
    for (int v = 0; v < count; v++) {
        x[v] -= rounded[v] - rounder;
    }
    UNROLLED
    for (size_t i = 0; i < sizeof coefficients / sizeof *coefficients; i++) {
        UNROLLED
        for (int v = 0; v < count; v++) {
            power[v] = multiply_add(power[v], x[v], splat(coefficients[i]));
        }
    }
    UNROLLED
    for (int v = 0; v < count; v++) {
        x[v] = power[v] * as_vec(as_bits(rounded[v]) << 23);
    }
}

static inline vec fast_exp2(vec x) {
    fast_exp2_each(1, &x);
    return x;
}

/* e^x for x <= 88. Scaling the argument adds a relative error of up to 1.3u |x|. */
static inline vec fast_exp(vec x) {
    return fast_exp2(x * splat(LOG2_E));
}

#endif
