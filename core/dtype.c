#include "core/dtype.h"

#include <float.h>
#include <math.h>

#include "core/bits.h"

static const td_format formats[TD_TYPES] = {
    [TD_F32] = {"f32", 4, false, 24, FLT_MAX, 0x1p-126, 0x1p-149, -FLT_MAX},
    [TD_F16] = {"f16", 2, false, 11, 65504, 0x1p-14, 0x1p-24, -65504},
    [TD_BF16] = {"bf16", 2, false, 8, 0x1.fep127, 0x1p-126, 0x1p-133, -0x1.fep127},
    [TD_I8] = {"i8", 1, true, 7, INT8_MAX, 1, 1, INT8_MIN},
    [TD_I32] = {"i32", 4, true, 31, INT32_MAX, 1, 1, INT32_MIN},
    [TD_U8] = {"u8", 1, true, 8, UINT8_MAX, 1, 1, 0},
    [TD_I64] = {"i64", 8, true, 53, 0x1p53 - 1, 1, 1, 1 - 0x1p53},
    [TD_BOOL] = {"bool", 1, true, 1, 1, 1, 1, 0},
    [TD_F8E4M3] = {"f8e4m3", 1, false, 4, 448, 0x1p-6, 0x1p-9, -448},
    [TD_F8E5M2] = {"f8e5m2", 1, false, 3, 57344, 0x1p-14, 0x1p-16, -57344},
};

/* What outputs of more than a byte hold before a kernel runs: unusual quiet NaNs, or unlikely
 * integers. */
static const uint64_t poisons[TD_TYPES] = {[TD_F32] = 0x7fd1ed1f,
                                           [TD_F16] = 0x7ed5,
                                           [TD_BF16] = 0x7fd5,
                                           [TD_I32] = 0x5ad1ed1f,
                                           [TD_I64] = 0x5ad1ed1f5ad1ed1f};

const td_format *td_format_of(td_dtype dtype) {
    return &formats[dtype];
}

/* Rounds a double to the bits of f16 or bf16. It converts directly, because going through float
 * would round twice. A NaN keeps the top bits of its payload. */
TD_SPECIALISED uint16_t narrow(const td_format *format, double value) {
    int fraction = format->precision - 1, shift = 52 - fraction;
    uint64_t infinity = 0x7fffU >> fraction << fraction;
    double magnitude = fabs(value);
    uint64_t sign = td_bits_of(value) >> 63 << 15, bits = td_bits_of(magnitude);
    uint64_t nan = infinity | 1U << (fraction - 1) | ((bits >> shift) & 0x7fff);
    /* A normal value has its exponent rebiased, and is rounded to nearest even. */
    uint64_t rebias = td_bits_of(format->tiny / 2);
    uint64_t below_half = (UINT64_C(1) << (shift - 1)) - 1;
    uint64_t normal = (bits - rebias + below_half + ((bits >> shift) & 1)) >> shift;
    /* Adding 2^52 times the least subnormal leaves the rounded number of subnormal steps in the low
     * bits. */
    uint64_t subnormal = td_bits_of(magnitude + 0x1p52 * format->least) & 0x7fff;
    uint64_t narrowed = magnitude < 2 * td_binade(format->max) ? normal : infinity;
    narrowed = magnitude < format->tiny ? subnormal : narrowed;
    return (uint16_t)(sign | (isnan(magnitude) ? nan : narrowed));
}

/* The value of the bits of an f16 or bf16. */
TD_SPECIALISED double widen(const td_format *format, uint64_t bits) {
    int fraction = format->precision - 1, shift = 52 - fraction;
    uint64_t sign = bits >> 15 << 63, magnitude = bits & 0x7fffU;
    double normal = td_from_bits((magnitude << shift) + td_bits_of(format->tiny / 2));
    double subnormal = td_from_integer(magnitude) * format->least;
    uint64_t finite = td_bits_of(normal < format->tiny ? subnormal : normal);
    return td_from_bits(sign |
                        (normal > format->max ? TD_INFINITY_BITS | magnitude << shift : finite));
}

/* The nearest integer modulo 2^32, or 0 for NaN and infinity. Adding 1.5 * 2^52 rounds a double to
 * an integer, and leaves that in its low bits. */
static inline uint32_t wrap_to_32_bits(double value) {
    if (!(fabs(value) < 0x1p51)) {
        value = isfinite(value) ? fmod(value, 0x1p32) : 0;
    }
    return (uint32_t)td_bits_of(value + 0x1.8p52);
}

/* Rounds a finite value that does not overflow the format. The unit in the last place of `shifter`
 * equals the format's at this magnitude, so adding and subtracting it rounds. */
TD_SPECIALISED double round_in_range(const td_format *format, double value) {
    double shifter = td_larger(td_binade(value), format->tiny) *
                     (double)(INT64_C(1) << (53 - format->precision));
    return copysign(fabs(value) + shifter - shifter, value);
}

enum { FP8_SIGN = 0x80, FP8_NAN = 0x7f, F8E5M2_INFINITY = 0x7c };

/* Each binade of an fp8 type has `steps` codes, and so have its subnormals. */
static uint8_t narrow_fp8(td_dtype dtype, double value) {
    const td_format *format = &formats[dtype];
    int sign = signbit(value) ? FP8_SIGN : 0, steps = 1 << (format->precision - 1);
    double magnitude = round_in_range(format, fmin(fabs(value), 2 * format->max));
    if (isnan(value) || magnitude > format->max) {
        return (uint8_t)(sign | (dtype == TD_F8E5M2 && !isnan(value) ? F8E5M2_INFINITY : FP8_NAN));
    }
    double binade = td_larger(td_binade(magnitude), format->tiny);
    return (uint8_t)(sign |
                     (ilogb(binade / format->tiny) * steps + (int)(magnitude / binade * steps)));
}

static double widen_fp8(td_dtype dtype, int bits) {
    const td_format *format = &formats[dtype];
    int code = bits & ~FP8_SIGN, steps = 1 << (format->precision - 1);
    int binade = code < steps ? 0 : code / steps - 1;
    double magnitude = (code - binade * steps) * ldexp(format->least, binade);
    if (magnitude > format->max) {
        magnitude = code == F8E5M2_INFINITY ? INFINITY : NAN;
    }
    return bits & FP8_SIGN ? -magnitude : magnitude;
}

static int64_t saturate_to_i64(double value) {
    double max = formats[TD_I64].max;
    return isnan(value) ? 0 : (int64_t)nearbyint(fmax(-max, fmin(value, max)));
}

typedef union {
    int64_t i64;
    float f32;
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    int8_t i8;
    int32_t i32;
} element;

TD_SPECIALISED element encode(td_dtype dtype, double value) {
    switch (dtype) {
    case TD_F32:
        return (element){.f32 = (float)value};
    case TD_I64:
        return (element){.i64 = saturate_to_i64(value)};
    case TD_BOOL:
        return (element){.u8 = value != 0};
    case TD_F8E4M3:
    case TD_F8E5M2:
        return (element){.u8 = narrow_fp8(dtype, value)};
    case TD_I8:
    case TD_U8:
        return (element){.u8 = (uint8_t)wrap_to_32_bits(value)};
    case TD_I32:
        return (element){.u32 = wrap_to_32_bits(value)};
    default:
        return (element){.u16 = narrow(&formats[dtype == TD_F16 ? TD_F16 : TD_BF16], value)};
    }
}

TD_SPECIALISED double decode(td_dtype dtype, element stored) {
    switch (dtype) {
    case TD_F32:
        return stored.f32;
    case TD_I8:
        return stored.i8;
    case TD_I32:
        return stored.i32;
    case TD_U8:
    case TD_BOOL:
        return stored.u8;
    case TD_I64:
        return (double)stored.i64;
    case TD_F8E4M3:
    case TD_F8E5M2:
        return widen_fp8(dtype, stored.u8);
    default:
        return widen(&formats[dtype == TD_F16 ? TD_F16 : TD_BF16], stored.u16);
    }
}

TD_SPECIALISED double round_16_bit(const td_format *format, double value) {
    return fabs(value) <= format->max ? round_in_range(format, value)
                                      : widen(format, narrow(format, value));
}

double td_round(td_dtype dtype, double value) {
    if (dtype == TD_F16) {
        return round_16_bit(&formats[TD_F16], value);
    }
    if (dtype == TD_BF16) {
        return round_16_bit(&formats[TD_BF16], value);
    }
    if (dtype == TD_F32) {
        return (float)value;
    }
    return decode(dtype, encode(dtype, value));
}

TD_VECTORISED void td_round_saturating(td_dtype dtype, double *values, int64_t count) {
    const td_format format = formats[dtype];
    if (format.is_integer) {
        for (int64_t i = 0; i < count; i++) {
            values[i] = decode(dtype, encode(dtype, values[i]));
        }
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        double magnitude = td_smaller(format.max, fabs(values[i]));
        values[i] = round_in_range(&format, copysign(magnitude, values[i]));
    }
}

TD_SPECIALISED void store(td_dtype dtype, char *restrict to, const double *from, int64_t count) {
    int bytes = formats[dtype].bytes;
    for (int64_t i = 0; i < count; i++) {
        element stored = encode(dtype, from[i]);
        memcpy(to + i * bytes, &stored, (size_t)bytes);
    }
}

TD_SPECIALISED void load(td_dtype dtype, double *restrict to, const char *from, int64_t count) {
    int bytes = formats[dtype].bytes;
    for (int64_t i = 0; i < count; i++) {
        element stored = {0};
        memcpy(&stored, from + i * bytes, (size_t)bytes);
        to[i] = decode(dtype, stored);
    }
}

/* A constant type in each call lets the compiler specialise the loop. */
TD_VECTORISED void td_store(td_dtype dtype, void *to, const double *from, int64_t count) {
    if (dtype == TD_F32) {
        store(TD_F32, to, from, count);
    } else if (dtype == TD_F16) {
        store(TD_F16, to, from, count);
    } else if (dtype == TD_BF16) {
        store(TD_BF16, to, from, count);
    } else if (dtype == TD_I8) {
        store(TD_I8, to, from, count);
    } else if (dtype == TD_I32) {
        store(TD_I32, to, from, count);
    } else {
        store(dtype, to, from, count);
    }
}

TD_VECTORISED void td_load(td_dtype dtype, double *to, const void *from, int64_t count) {
    if (dtype == TD_F32) {
        load(TD_F32, to, from, count);
    } else if (dtype == TD_F16) {
        load(TD_F16, to, from, count);
    } else if (dtype == TD_BF16) {
        load(TD_BF16, to, from, count);
    } else if (dtype == TD_I8) {
        load(TD_I8, to, from, count);
    } else if (dtype == TD_I32) {
        load(TD_I32, to, from, count);
    } else {
        load(dtype, to, from, count);
    }
}

static element poison(td_dtype dtype) {
    if (formats[dtype].bytes == 1) {
        return (element){.u8 = TD_POISON_BYTE};
    }
    if (formats[dtype].bytes == 2) {
        return (element){.u16 = (uint16_t)poisons[dtype]};
    }
    return formats[dtype].bytes == 4 ? (element){.u32 = (uint32_t)poisons[dtype]}
                                     : (element){.i64 = (int64_t)poisons[dtype]};
}

void td_store_poison(td_dtype dtype, void *to, int64_t count) {
    if (count <= 0) {
        return;
    }
    element first = poison(dtype);
    size_t done = (size_t)formats[dtype].bytes, total = done * (size_t)count;
    memcpy(to, &first, done);
    /* The source doubles until it is a few pages, and then stays in the cache. */
    for (size_t part = done; done < total; done += part, part = done < 8192 ? done : 8192) {
        memcpy((char *)to + done, to, part < total - done ? part : total - done);
    }
}

bool td_is_poison(td_dtype dtype, double loaded) {
    if (!formats[dtype].is_integer && !isnan(loaded)) {
        return false;
    }
    return td_bits_of(loaded) == td_bits_of(td_unwritten()) ||
           (!td_poison_is_legal(dtype) &&
            td_bits_of(loaded) == td_bits_of(decode(dtype, poison(dtype))));
}

bool td_poison_is_legal(td_dtype dtype) {
    return formats[dtype].bytes == 1 && dtype != TD_BOOL;
}

double td_unwritten(void) {
    return decode(TD_F32, poison(TD_F32));
}
