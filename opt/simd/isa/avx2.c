/* AVX2 with FMA and F16C. scalar.c documents each operation. */
#include <immintrin.h>
#include <sleef.h>
#include <stdint.h>

#define LANES 8
#define REGISTERS 16

typedef float vec __attribute__((vector_size(32)));
typedef uint32_t bits __attribute__((vector_size(32)));

static inline bits splat_bits(uint32_t value) {
    return (bits)_mm256_set1_epi32((int32_t)value);
}

static inline vec multiply_add(vec a, vec b, vec c) {
    return _mm256_fmadd_ps(a, b, c);
}

static inline bits dot_pairs(bits a, bits b) {
    return (bits)_mm256_madd_epi16((__m256i)a, (__m256i)b);
}

static inline vec load_f16(const uint16_t *from) {
    return _mm256_cvtph_ps(_mm_loadu_si128((const void *)from));
}

static inline void store_f16(uint16_t *to, vec value) {
    _mm_storeu_si128((void *)to, _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}

static inline bits load_u16(const uint16_t *from) {
    return (bits)_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)from));
}

static inline void store_u16(uint16_t *to, bits value) {
    __m128i low = _mm256_castsi256_si128((__m256i)value);
    __m128i high = _mm256_extracti128_si256((__m256i)value, 1);
    _mm_storeu_si128((void *)to, _mm_packus_epi32(low, high));
}

static inline bits load_i8_pairs(const int8_t *from) {
    return (bits)_mm256_cvtepi8_epi16(_mm_loadu_si128((const void *)from));
}

static inline bits less(vec a, vec b) {
    return (bits)_mm256_cmp_ps(a, b, _CMP_LT_OQ);
}

static inline bits less_integers(bits a, bits b) {
    return (bits)_mm256_cmpgt_epi32((__m256i)b, (__m256i)a);
}

static inline vec minimum(vec a, vec b) {
    return _mm256_min_ps(a, b);
}

static inline vec maximum(vec a, vec b) {
    return _mm256_max_ps(a, b);
}

static inline vec round_down(vec value) {
    return _mm256_floor_ps(value);
}

static inline bits to_integers(vec value) {
    return (bits)_mm256_cvttps_epi32(value);
}

static inline vec from_integers(bits value) {
    return _mm256_cvtepi32_ps((__m256i)value);
}

/* A shuffle works within each half, which leaves the middle quarters swapped. */
static inline vec swap_middle_quarters(vec value) {
    return (vec)_mm256_permute4x64_pd((__m256d)value, _MM_SHUFFLE(3, 1, 2, 0));
}

static inline vec even_lanes(vec low, vec high) {
    return swap_middle_quarters(_mm256_shuffle_ps(low, high, _MM_SHUFFLE(2, 0, 2, 0)));
}

static inline vec odd_lanes(vec low, vec high) {
    return swap_middle_quarters(_mm256_shuffle_ps(low, high, _MM_SHUFFLE(3, 1, 3, 1)));
}

static inline vec exponential(vec value) {
    return Sleef_expf8_u10avx2(value);
}

static inline vec permute_lanes(vec value, bits index) {
    return _mm256_permutevar8x32_ps(value, (__m256i)index);
}

/* Three rounds of 8 shuffles; the portable form in kernels/pack.h would take 48. */
#define HAS_TRANSPOSE 1
static inline __attribute__((always_inline)) void transpose(vec rows[LANES]) {
    vec quarters[LANES];
#pragma GCC unroll 2
    for (int i = 0; i < LANES; i += 4) {
        vec low[] = {_mm256_unpacklo_ps(rows[i], rows[i + 1]),
                     _mm256_unpacklo_ps(rows[i + 2], rows[i + 3])};
        vec high[] = {_mm256_unpackhi_ps(rows[i], rows[i + 1]),
                      _mm256_unpackhi_ps(rows[i + 2], rows[i + 3])};
        quarters[i] = _mm256_shuffle_ps(low[0], low[1], _MM_SHUFFLE(1, 0, 1, 0));
        quarters[i + 1] = _mm256_shuffle_ps(low[0], low[1], _MM_SHUFFLE(3, 2, 3, 2));
        quarters[i + 2] = _mm256_shuffle_ps(high[0], high[1], _MM_SHUFFLE(1, 0, 1, 0));
        quarters[i + 3] = _mm256_shuffle_ps(high[0], high[1], _MM_SHUFFLE(3, 2, 3, 2));
    }
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
        rows[i] = _mm256_permute2f128_ps(quarters[i], quarters[i + 4], 0x20);
        rows[i + 4] = _mm256_permute2f128_ps(quarters[i], quarters[i + 4], 0x31);
    }
}

/* The micro-kernels are compiled over the operations above. */
#include "opt/simd/kernels/all.h"

void opt_simd_fill_avx2(opt_simd *simd) {
    fill_all(simd);
}
