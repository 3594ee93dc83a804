#include "oracle/arithmetic.h"

#include "core/integer.h"

enum { TF32_PRECISION = 11, BF16_PRECISION = 8 };

static void allow_narrowing(td_arithmetic *a, int precision) {
    /* Both narrow formats have f32's exponents. Truncation errs by up to a whole gap. */
    a->slip_share = ldexp(1, 1 - precision);
    a->narrow_least = a->slip_share * td_format_of(TD_F32)->tiny;
    a->narrow_max = ldexp(2 - a->slip_share, 127);
}

td_arithmetic td_arithmetic_of(td_dtype dtype, const td_contract *contract) {
    const td_format *storage = td_format_of(dtype);
    if (storage->is_integer) {
        return (td_arithmetic){0};
    }
    const td_format *math = contract->storage_math ? storage : td_format_of(TD_F32);
    td_arithmetic a = {.u = td_roundoff(math),
                       .eta = contract->flush ? math->tiny : math->least / 2,
                       .tiny = math->tiny,
                       .max = math->max,
                       .least = contract->flush ? math->tiny : math->least,
                       .flush_below = contract->flush ? storage->tiny : 0,
                       .narrow_max = INFINITY};
    int precision = contract->operands == TD_OPERANDS_TF32 ? TF32_PRECISION : BF16_PRECISION;
    /* Even where every stored value fits, a computed sample or gain may not. */
    if (contract->operands != TD_OPERANDS_FULL) {
        allow_narrowing(&a, precision);
    }
    a.slip_floor = td_larger(a.flush_below, a.narrow_least);
    return a;
}

double td_slip(const td_arithmetic *arithmetic, double value) {
    double size = fabs(value);
    if (size < arithmetic->flush_below) {
        return size;
    }
    if (arithmetic->slip_share == 0) {
        return 0;
    }
    if (!(size <= arithmetic->narrow_max)) {
        return INFINITY;
    }
    /* What truncation drops. Rounding to nearest moves no further. */
    double gap = td_larger(td_binade(size) * arithmetic->slip_share, arithmetic->narrow_least);
    return size - (double)(int64_t)(size / gap) * gap;
}

/* Sizes are ordered as their bits are, and a compiler vectorises the extremes of integers. */
TD_VECTORISED void td_survey_add(td_survey *survey, const td_arithmetic *arithmetic,
                                 const double *values, int64_t count) {
    td_survey s = *survey;
    int64_t grid = (int64_t)td_bits_of(s.grid), largest = (int64_t)td_bits_of(s.largest);
    uint64_t nonfinite = 0;
    for (int64_t i = 0; i < count; i++) {
        double size = fabs(values[i]), finite = size < INFINITY ? size : 0;
        nonfinite |= td_bits_of(size) ^ td_bits_of(finite);
        grid = td_min(grid, (int64_t)td_bits_of(td_grid(finite)));
        largest = td_max(largest, (int64_t)td_bits_of(finite));
    }
    s.grid = td_from_bits((uint64_t)grid);
    s.largest = td_from_bits((uint64_t)largest);
    s.has_nonfinite |= nonfinite != 0;
    for (int64_t i = 0; arithmetic->slip_floor > 0 && !s.slips && i < count; i++) {
        s.slips = isfinite(values[i]) && td_slip(arithmetic, values[i]) > 0;
    }
    *survey = s;
}
