/* A fast exponential, for softmax. Unlike `exponential`, it is inlined and does not handle
 * overflow, which cannot happen once the maximum is subtracted. */
#ifndef TD_OPT_SIMD_KERNELS_EXP_H
#define TD_OPT_SIMD_KERNELS_EXP_H

#include "opt/simd/kernels/vector.h"

#define LOG2_E 1.44269504F

/* 2^x for x <= 127, with a relative error below 4u, where u = 2^-24. It is exactly 1 at 0, exactly
 * 0 below -126.5 and at -Inf, and NaN for NaN.
 *
 * 2^x = 2^n 2^f, with n the nearest integer. Adding 1.5 * 2^23 rounds x to n and leaves it in the
 * low bits; with the bias of 127 added, they shift into the exponent of 2^n, and n = -127 gives 0.
 * The polynomial is the minimax one for 2^f on [-1/2, 1/2] among those that are 1 at 0. */
static inline vec fast_exp2(vec x) {
    const vec rounder = splat(0x1.8p23F + 127.0F);
    x = maximum(splat(-127.0F), x);
    vec rounded = x + rounder;
    vec f = x - (rounded - rounder);
    vec power = multiply_add(splat(0.00132647256F), f, splat(0.00967151478F));
    power = multiply_add(power, f, splat(0.0555073377F));
    power = multiply_add(power, f, splat(0.240222421F));
    power = multiply_add(power, f, splat(0.693146978F));
    power = multiply_add(power, f, splat(1.0F));
    return power * as_vec(as_bits(rounded) << 23);
}

/* e^x for x <= 88. Scaling the argument adds a relative error of up to 1.3u |x|. */
static inline vec fast_exp(vec x) {
    return fast_exp2(x * splat(LOG2_E));
}

#endif
