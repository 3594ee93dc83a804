#include "oracle/arithmetic.h"

#include "core/integer.h"

/* A kernel may truncate, which errs by up to one unit in the last place. tf32 has the significand
 * of f16 and the exponent range of f32. */
static void allow_narrowing(td_arithmetic *a, const td_contract *contract) {
    bool is_f16 = contract->operands == TD_OPERANDS_F16;
    const td_format *digits =
        td_format_of(contract->operands == TD_OPERANDS_BF16 ? TD_BF16 : TD_F16);
    const td_format *range = td_format_of(is_f16 ? TD_F16 : TD_F32);
    a->narrowing_relative = 2 * td_roundoff(digits);
    a->narrow_least = a->narrowing_relative * range->tiny;
    a->narrow_max = (2 - a->narrowing_relative) * td_binade(range->max);
    a->narrow_flush_below = td_larger(a->flush_below, contract->flush ? range->tiny : 0);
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
    a.narrow_flush_below = a.flush_below;
    /* This applies even if every stored value fits the narrow format, because a computed sample or
     * gain may not. */
    if (contract->operands != TD_OPERANDS_FULL) {
        allow_narrowing(&a, contract);
    }
    a.narrowing_absolute = td_larger(a.narrow_flush_below, a.narrow_least);
    return a;
}

double td_narrowing_error(const td_arithmetic *arithmetic, double value) {
    double size = fabs(value);
    if (size < arithmetic->narrow_flush_below) {
        return size;
    }
    if (arithmetic->narrowing_relative == 0) {
        return 0;
    }
    if (!(size <= arithmetic->narrow_max)) {
        return INFINITY;
    }
    /* Return the part that truncation drops. Rounding to nearest never errs by more. */
    double gap =
        td_larger(td_binade(size) * arithmetic->narrowing_relative, arithmetic->narrow_least);
    return size - (double)(int64_t)(size / gap) * gap;
}

/* Magnitudes are compared as integers: their bit patterns have the same order, and compilers
 * vectorise an integer minimum or maximum. */
TD_VECTORISED void td_value_stats_add(td_value_stats *stats, const td_arithmetic *arithmetic,
                                      const double *values, int64_t count) {
    td_value_stats s = *stats;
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
    for (int64_t i = 0; arithmetic->narrowing_absolute > 0 && !s.has_narrowed_operand && i < count;
         i++) {
        s.has_narrowed_operand =
            isfinite(values[i]) && td_narrowing_error(arithmetic, values[i]) > 0;
    }
    *stats = s;
}
