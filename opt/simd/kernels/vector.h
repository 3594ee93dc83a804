/* Vector operations that are the same for every instruction set. */
#ifndef TD_OPT_SIMD_KERNELS_VECTOR_H
#define TD_OPT_SIMD_KERNELS_VECTOR_H

#include "opt/integer.h"
#include "opt/simd/simd.h"

/* SPECIALISED forces inlining, so that constant arguments select the function's loops and types
 * at compile time. OPT_ROLLED turns this and unrolling off, for builds in which they would gain
 * nothing and take minutes to compile. */
#ifdef OPT_ROLLED
#define SPECIALISED static inline
#else
#define SPECIALISED static inline __attribute__((always_inline))
#endif

/* UNROLLED fully unrolls a loop over an array, so that the array can live in registers. */
#ifdef OPT_ROLLED
#define UNROLLED _Pragma("GCC unroll 1")
#elif defined(__clang__)
/* Given a count, clang unrolls before it inlines, and so before it knows the loop's length. */
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 16")
#endif

static inline bits as_bits(vec value) {
    bits result;
    memcpy(&result, &value, sizeof result);
    return result;
}

static inline vec as_vec(bits value) {
    vec result;
    memcpy(&result, &value, sizeof result);
    return result;
}

static inline vec splat(float value) {
    return as_vec(splat_bits(opt_float_bits(value)));
}

static inline vec load(const void *from) {
    vec value;
    memcpy(&value, from, sizeof value);
    return value;
}

static inline void store(void *to, vec value) {
    memcpy(to, &value, sizeof value);
}

/* Prefetches into the L2 cache. The address may lie outside any object, and so is an integer. */
static inline void prefetch_l2(uintptr_t address) {
    __builtin_prefetch((const void *)address, 0, 2); // NOLINT(performance-no-int-to-ptr)
}

/* Whether vector `v` of a row is the first of a cache line's worth. */
static inline bool starts_line(int64_t v) {
    return v * LANES * OPT_WORD_BYTES % OPT_CACHE_LINE == 0;
}

static inline vec load_bf16(const uint16_t *from) {
    return as_vec(load_u16(from) << 16);
}

/* Rounds to nearest even. A NaN is not rounded, which could carry into its sign, but made quiet. */
static inline void store_bf16(uint16_t *to, vec value) {
    bits wide = as_bits(value);
    bits is_nan = -((0x7f800000U - (wide & 0x7fffffffU)) >> 31);
    bits increment = (0x7fffU + ((wide >> 16) & 1U)) & ~is_nan;
    store_u16(to, ((wide + increment) >> 16) | (is_nan & 0x0040U));
}

static inline bits load_bits(const void *from) {
    return as_bits(load(from));
}

static inline void store_bits(void *to, bits value) {
    store(to, as_vec(value));
}

/* The vector {0, 1, 2, ...}. */
static inline bits lane_numbers(void) {
    static const uint32_t numbers[OPT_MAX_LANES] = {0, 1, 2,  3,  4,  5,  6,  7,
                                                    8, 9, 10, 11, 12, 13, 14, 15};
    return load_bits(numbers);
}

/* The mask of the lanes below `count`. */
static inline bits first_lanes(int64_t count) {
    return less_integers(lane_numbers(), splat_bits((uint32_t)opt_clamp(count, 0, LANES)));
}

/* The value where the mask is set, else zero. Unlike a product with zero, it also drops a NaN. */
static inline vec keep(bits mask, vec value) {
    return as_vec(mask & as_bits(value));
}

static inline vec choose(bits mask, vec if_set, vec if_clear) {
    return as_vec((mask & as_bits(if_set)) | (~mask & as_bits(if_clear)));
}

/* The sum of the lanes, in every lane. */
static inline vec sum_of_lanes(vec value) {
    UNROLLED
    for (uint32_t step = LANES / 2; step > 0; step /= 2) {
        value += permute_lanes(value, lane_numbers() ^ step);
    }
    return value;
}

/* The largest lane, in every lane. No lane may be NaN: `maximum(next, so_far)` lets none in. */
static inline vec largest_of_lanes(vec value) {
    UNROLLED
    for (uint32_t step = LANES / 2; step > 0; step /= 2) {
        value = maximum(value, permute_lanes(value, lane_numbers() ^ step));
    }
    return value;
}

static inline float first_lane(vec value) {
    float lane;
    memcpy(&lane, &value, sizeof lane);
    return lane;
}

/* The floor, saturated to the floats that fit: -2^31 to 2^31 - 128. A NaN gives -2^31. */
static inline bits floor_to_integers(vec value) {
    return to_integers(round_down(minimum(maximum(value, splat(-0x1p31F)), splat(0x1.fffffep30F))));
}

#endif
