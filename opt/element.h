/* Element types, and the conversion of single elements. */
#ifndef TD_OPT_ELEMENT_H
#define TD_OPT_ELEMENT_H

#include <stdint.h>
#include <string.h>

typedef enum { OPT_F32, OPT_F16, OPT_BF16, OPT_I8, OPT_I32 } opt_type;

/* The 32-bit unit that micro-kernels compute on. It holds an f32, an i32, or two i8 values that
 * have each been widened to 16 bits. */
typedef uint32_t __attribute__((may_alias)) opt_word;

enum { OPT_WORD_BYTES = 4, OPT_CACHE_LINE = 64 };

static inline int64_t opt_type_bytes(opt_type type) {
    return type == OPT_I8 ? 1 : type == OPT_F16 || type == OPT_BF16 ? 2 : 4;
}

/* The size of an element once it is widened for arithmetic. */
static inline int64_t opt_widened_bytes(opt_type type) {
    return type == OPT_I8 ? 2 : 4;
}

static inline uint32_t opt_float_bits(float value) {
    uint32_t pattern = 0;
    memcpy(&pattern, &value, sizeof pattern);
    return pattern;
}

static inline float opt_bits_float(uint32_t pattern) {
    float value = 0;
    memcpy(&value, &pattern, sizeof value);
    return value;
}

static inline float opt_from_f16(uint16_t half) {
    uint32_t sign = (uint32_t)(half & 0x8000U) << 16;
    uint32_t magnitude = half & 0x7fffU;
    if (magnitude < 0x0400U) {
        return opt_bits_float(sign | opt_float_bits((float)magnitude * 0x1p-24F));
    }
    uint32_t rebias = magnitude < 0x7c00U ? 127U - 15U : 255U - 31U;
    return opt_bits_float(sign | ((magnitude << 13) + (rebias << 23)));
}

/* Rounds to nearest even. */
static inline uint16_t opt_to_f16(float value) {
    uint32_t sign = (opt_float_bits(value) >> 16) & 0x8000U;
    uint32_t magnitude = opt_float_bits(value) & 0x7fffffffU;
    if (magnitude >= opt_float_bits(0x1p16F)) {
        return (uint16_t)(sign | (magnitude > 0x7f800000U ? 0x7e00U : 0x7c00U));
    }
    if (magnitude < opt_float_bits(0x1p-14F)) {
        /* The result is an f16 subnormal, a multiple of 2^-24. Floats in [0.5, 1) have the same
         * spacing, so adding 0.5 rounds the value and leaves that multiple in the low bits. */
        uint32_t shifted = opt_float_bits(opt_bits_float(magnitude) + 0.5F);
        return (uint16_t)(sign | (shifted - opt_float_bits(0.5F)));
    }
    /* Drop 13 fraction bits. Adding just under half of the last kept place, plus the last kept
     * bit, rounds ties to even. The exponent's bias then changes from 127 to 15. */
    uint32_t rounded = magnitude + 0x0fffU + ((magnitude >> 13) & 1U);
    return (uint16_t)(sign | ((rounded - ((127U - 15U) << 23)) >> 13));
}

static inline float opt_from_bf16(uint16_t half) {
    return opt_bits_float((uint32_t)half << 16);
}

/* Rounds to nearest even. */
static inline uint16_t opt_to_bf16(float value) {
    uint32_t pattern = opt_float_bits(value);
    if ((pattern & 0x7fffffffU) > 0x7f800000U) {
        return (uint16_t)((pattern >> 16) | 0x0040U);
    }
    return (uint16_t)((pattern + 0x7fffU + ((pattern >> 16) & 1U)) >> 16);
}

#endif
