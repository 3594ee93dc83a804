/* Vectors of one lane, in plain C. This is also the contract of every file in isa/.
 *
 * `vec` holds LANES floats and `bits` as many uint32_t; both take C's arithmetic operators.
 * REGISTERS is how many vectors the kernels may expect to keep in registers. No pointer needs more
 * alignment than its element's. */
#include <math.h>
#include <sleef.h>

#include "opt/element.h"

#define LANES 1
#define REGISTERS 16

typedef float vec;
typedef uint32_t bits;

static inline bits splat_bits(uint32_t value) {
    return value;
}

/* a b + c, fused or not. */
static inline vec multiply_add(vec a, vec b, vec c) {
    return a * b + c;
}

/* In each lane, the dot product of two pairs of signed 16-bit integers. */
static inline bits dot_pairs(bits a, bits b) {
    return (bits)((int16_t)a * (int16_t)b) + (bits)((int16_t)(a >> 16) * (int16_t)(b >> 16));
}

static inline vec load_f16(const uint16_t *from) {
    return opt_from_f16(*from);
}

/* Rounds to nearest even. */
static inline void store_f16(uint16_t *to, vec value) {
    *to = opt_to_f16(value);
}

static inline bits load_u16(const uint16_t *from) {
    return *from;
}

/* Each lane must be below 2^16. */
static inline void store_u16(uint16_t *to, bits value) {
    *to = (uint16_t)value;
}

/* Loads 2 * LANES signed bytes and widens each to 16 bits. */
static inline bits load_i8_pairs(const int8_t *from) {
    return (bits)(uint16_t)from[0] | (bits)(uint16_t)from[1] << 16;
}

/* A comparison gives a mask: all ones in the lanes where it holds. None holds for a NaN. */
static inline bits less(vec a, vec b) {
    return -(bits)(a < b);
}

/* Compares lanes as signed integers. The conversions below treat them as signed too. */
static inline bits less_integers(bits a, bits b) {
    return -(bits)((int32_t)a < (int32_t)b);
}

/* Both give b when either is NaN. */
static inline vec minimum(vec a, vec b) {
    return a < b ? a : b;
}

static inline vec maximum(vec a, vec b) {
    return a > b ? a : b;
}

static inline vec round_down(vec value) {
    return floorf(value);
}

/* Rounds towards zero. Each lane must fit an int32_t; floor_to_integers in kernels/vector.h
 * accepts any value. */
static inline bits to_integers(vec value) {
    return (bits)(int32_t)value;
}

static inline vec from_integers(bits value) {
    return (vec)(int32_t)value;
}

/* Lanes 0, 2, 4... and 1, 3, 5... of `low` followed by `high`. */
static inline vec even_lanes(vec low, vec high) {
    (void)high;
    return low;
}

static inline vec odd_lanes(vec low, vec high) {
    (void)low;
    return high;
}

/* exp(value), to within one unit in the last place. */
static inline vec exponential(vec value) {
    return Sleef_expf_u10(value);
}

/* Lane i takes lane index[i], which is below LANES. */
static inline vec permute_lanes(vec value, bits index) {
    (void)index;
    return value;
}

/* The micro-kernels are compiled over the operations above. */
#include "opt/simd/kernels/all.h"

void opt_simd_fill_scalar(opt_simd *simd) {
    fill_all(simd);
}
