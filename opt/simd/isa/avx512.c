/* AVX-512 F and BW. scalar.c documents each operation. */
#include <immintrin.h>
#include <sleef.h>
#include <stdint.h>

#define LANES 16
#define REGISTERS 32

typedef float vec __attribute__((vector_size(64)));
typedef uint32_t bits __attribute__((vector_size(64)));

static inline bits splat_bits(uint32_t value) {
    return (bits)_mm512_set1_epi32((int32_t)value);
}

static inline vec multiply_add(vec a, vec b, vec c) {
    return _mm512_fmadd_ps(a, b, c);
}

static inline bits dot_pairs(bits a, bits b) {
    return (bits)_mm512_madd_epi16((__m512i)a, (__m512i)b);
}

static inline vec load_f16(const uint16_t *from) {
    return _mm512_cvtph_ps(_mm256_loadu_si256((const void *)from));
}

static inline void store_f16(uint16_t *to, vec value) {
    _mm256_storeu_si256((void *)to, _mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}

static inline bits load_u16(const uint16_t *from) {
    return (bits)_mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)from));
}

static inline void store_u16(uint16_t *to, bits value) {
    _mm256_storeu_si256((void *)to, _mm512_cvtepi32_epi16((__m512i)value));
}

static inline bits load_i8_pairs(const int8_t *from) {
    return (bits)_mm512_cvtepi8_epi16(_mm256_loadu_si256((const void *)from));
}

static inline bits spread_mask(__mmask16 mask) {
    return (bits)_mm512_maskz_set1_epi32(mask, -1);
}

static inline bits less(vec a, vec b) {
    return spread_mask(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ));
}

static inline bits less_integers(bits a, bits b) {
    return spread_mask(_mm512_cmplt_epi32_mask((__m512i)a, (__m512i)b));
}

static inline vec minimum(vec a, vec b) {
    return _mm512_min_ps(a, b);
}

static inline vec maximum(vec a, vec b) {
    return _mm512_max_ps(a, b);
}

static inline vec round_down(vec value) {
    return _mm512_floor_ps(value);
}

static inline bits to_integers(vec value) {
    return (bits)_mm512_cvttps_epi32(value);
}

static inline vec from_integers(bits value) {
    return _mm512_cvtepi32_ps((__m512i)value);
}

static inline vec even_lanes(vec low, vec high) {
    const bits even = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
    return _mm512_permutex2var_ps(low, (__m512i)even, high);
}

static inline vec odd_lanes(vec low, vec high) {
    const bits odd = {1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31};
    return _mm512_permutex2var_ps(low, (__m512i)odd, high);
}

static inline vec exponential(vec value) {
    return Sleef_expf16_u10avx512f(value);
}

static inline vec permute_lanes(vec value, bits index) {
    return _mm512_permutexvar_ps((__m512i)index, value);
}

/* The micro-kernels are compiled over the operations above. */
#include "opt/simd/kernels/all.h"

void opt_simd_fill_avx512(opt_simd *simd) {
    fill_all(simd);
}
