/* AArch64's Advanced SIMD, as every such CPU has it. scalar.c documents each operation. */
#include <arm_neon.h>
#include <sleef.h>

#include "opt/element.h"

#define LANES 4
#define REGISTERS 32

typedef float32x4_t vec;
typedef uint32x4_t bits;

/* As a float, so that a multiply-add can take the lane itself, with no broadcast. */
static inline bits splat_bits(uint32_t value) {
    return (bits)vdupq_n_f32(opt_bits_float(value));
}

static inline vec multiply_add(vec a, vec b, vec c) {
    return vfmaq_f32(c, a, b);
}

static inline bits dot_pairs(bits a, bits b) {
    int32x4_t low = vmull_s16(vget_low_s16((int16x8_t)a), vget_low_s16((int16x8_t)b));
    int32x4_t high = vmull_high_s16((int16x8_t)a, (int16x8_t)b);
    return vpaddq_u32((bits)low, (bits)high);
}

static inline vec load_f16(const uint16_t *from) {
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
}

static inline void store_f16(uint16_t *to, vec value) {
    vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32(value)));
}

static inline bits load_u16(const uint16_t *from) {
    return vmovl_u16(vld1_u16(from));
}

static inline void store_u16(uint16_t *to, bits value) {
    vst1_u16(to, vmovn_u32(value));
}

static inline bits load_i8_pairs(const int8_t *from) {
    return (bits)vmovl_s8(vld1_s8(from));
}

static inline bits less(vec a, vec b) {
    return vcltq_f32(a, b);
}

static inline bits less_integers(bits a, bits b) {
    return vcltq_s32((int32x4_t)a, (int32x4_t)b);
}

/* Neither FMIN, which keeps a NaN, nor FMINNM, which drops one, always gives b for it. */
static inline vec minimum(vec a, vec b) {
    return vbslq_f32(less(a, b), a, b);
}

static inline vec maximum(vec a, vec b) {
    return vbslq_f32(less(b, a), a, b);
}

static inline vec round_down(vec value) {
    return vrndmq_f32(value);
}

static inline bits to_integers(vec value) {
    return (bits)vcvtq_s32_f32(value);
}

static inline vec from_integers(bits value) {
    return vcvtq_f32_s32((int32x4_t)value);
}

static inline vec even_lanes(vec low, vec high) {
    return vuzp1q_f32(low, high);
}

static inline vec odd_lanes(vec low, vec high) {
    return vuzp2q_f32(low, high);
}

static inline vec exponential(vec value) {
    return Sleef_expf4_u10advsimd(value);
}

/* The table is one of bytes: lane i lies at 4 i to 4 i + 3. */
static inline vec permute_lanes(vec value, bits index) {
    return (vec)vqtbl1q_u8((uint8x16_t)value, (uint8x16_t)(index * 0x04040404U + 0x03020100U));
}

/* The micro-kernels are compiled over the operations above. */
#include "opt/simd/kernels/all.h"

void opt_simd_fill_neon(opt_simd *simd) {
    fill_all(simd);
}
