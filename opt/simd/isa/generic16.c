/* The compiler's generic vectors, shaped like AVX-512, so that any machine can test that blocking.
 * scalar.c documents each operation. */
#include <math.h>
#include <sleef.h>

#include "opt/element.h"

#define LANES 16
#define REGISTERS 32
#define OPT_ROLLED 1

typedef float vec __attribute__((vector_size(64)));
typedef uint32_t bits __attribute__((vector_size(64)));
typedef int32_t signed_bits __attribute__((vector_size(64)));
typedef uint16_t halves __attribute__((vector_size(32)));

static inline bits splat_bits(uint32_t value) {
    return (bits){0} + value;
}

static inline vec multiply_add(vec a, vec b, vec c) {
    return a * b + c;
}

static inline bits high_halves(bits pairs) {
    return (bits)((signed_bits)pairs >> 16);
}

static inline bits dot_pairs(bits a, bits b) {
    return high_halves(a << 16) * high_halves(b << 16) + high_halves(a) * high_halves(b);
}

static inline vec load_f16(const uint16_t *from) {
    vec value = {0};
    for (int i = 0; i < LANES; i++) {
        value[i] = opt_from_f16(from[i]);
    }
    return value;
}

static inline void store_f16(uint16_t *to, vec value) {
    for (int i = 0; i < LANES; i++) {
        to[i] = opt_to_f16(value[i]);
    }
}

static inline bits load_u16(const uint16_t *from) {
    halves value;
    memcpy(&value, from, sizeof value);
    return __builtin_convertvector(value, bits);
}

static inline void store_u16(uint16_t *to, bits value) {
    halves narrow = __builtin_convertvector(value, halves);
    memcpy(to, &narrow, sizeof narrow);
}

static inline bits load_i8_pairs(const int8_t *from) {
    bits value = {0};
    for (int i = 0; i < LANES; i++, from += 2) {
        value[i] = (uint32_t)(uint16_t)from[0] | (uint32_t)(uint16_t)from[1] << 16;
    }
    return value;
}

static inline bits less(vec a, vec b) {
    return (bits)(a < b);
}

static inline bits less_integers(bits a, bits b) {
    return (bits)((signed_bits)a < (signed_bits)b);
}

static inline vec minimum(vec a, vec b) {
    bits first = less(a, b);
    return (vec)(((bits)a & first) | ((bits)b & ~first));
}

static inline vec maximum(vec a, vec b) {
    bits first = less(b, a);
    return (vec)(((bits)a & first) | ((bits)b & ~first));
}

static inline vec round_down(vec value) {
    for (int i = 0; i < LANES; i++) {
        value[i] = floorf(value[i]);
    }
    return value;
}

static inline bits to_integers(vec value) {
    return (bits) __builtin_convertvector(value, signed_bits);
}

static inline vec from_integers(bits value) {
    return __builtin_convertvector((signed_bits)value, vec);
}

static inline vec alternate_lanes(vec low, vec high, int first) {
    vec value = {0};
    for (int i = 0; i < LANES / 2; i++) {
        value[i] = low[2 * i + first];
        value[LANES / 2 + i] = high[2 * i + first];
    }
    return value;
}

static inline vec even_lanes(vec low, vec high) {
    return alternate_lanes(low, high, 0);
}

static inline vec odd_lanes(vec low, vec high) {
    return alternate_lanes(low, high, 1);
}

static inline vec exponential(vec value) {
    for (int i = 0; i < LANES; i++) {
        value[i] = Sleef_expf_u10(value[i]);
    }
    return value;
}

static inline vec permute_lanes(vec value, bits index) {
    vec result = {0};
    for (int i = 0; i < LANES; i++) {
        result[i] = value[index[i]];
    }
    return result;
}

/* The micro-kernels are compiled over the operations above. */
#include "opt/simd/kernels/all.h"

void opt_simd_fill_generic16(opt_simd *simd) {
    fill_all(simd);
}
