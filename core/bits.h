/* Access to the bits of a double, and other helpers that let loops over doubles be vectorised. */
#ifndef TD_CORE_BITS_H
#define TD_CORE_BITS_H

#include <stdint.h>
#include <string.h>

/* Compiles a function a second time for AVX2, and lets the loader choose. Both versions give the
 * same bits, since nothing is fused or reordered. It is off under ThreadSanitizer, because the
 * loader chooses before the sanitizer has started. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) &&                            \
    !defined(__SANITIZE_THREAD__)
#define TD_VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define TD_VECTORISED
#endif

/* Always inlined, so that the function is compiled with its caller's instruction set and constant
 * arguments. */
#define TD_SPECIALISED static inline __attribute__((always_inline))

/* Inlines all that a function calls in its own file. */
#define TD_FLATTENED __attribute__((flatten))

#define TD_INFINITY_BITS UINT64_C(0x7ff0000000000000)

static inline uint64_t td_bits_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double td_from_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Converts an integer below 2^52 to a double. Unlike a cast, this can be vectorised without
 * AVX-512. */
static inline double td_from_integer(uint64_t integer) {
    return td_from_bits(integer | td_bits_of(0x1p52)) - 0x1p52;
}

/* The largest power of two that is at most |value|, or 0. */
static inline double td_binade(double value) {
    return td_from_bits(td_bits_of(value) & TD_INFINITY_BITS);
}

/* Takes an integer, because the address may lie outside any object. */
static inline void td_prefetch(uintptr_t address) {
    __builtin_prefetch((const void *)address); /* NOLINT(performance-no-int-to-ptr) */
}

/* Maximum and minimum in one instruction each, unlike fmax and fmin. If either argument is NaN, the
 * result is `b`. */
static inline double td_larger(double a, double b) {
    return a > b ? a : b;
}

static inline double td_smaller(double a, double b) {
    return a < b ? a : b;
}

#endif
