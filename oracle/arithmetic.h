/* The arithmetic that a contract allows a kernel, and what a case's data are like in it. */
#ifndef TD_ORACLE_ARITHMETIC_H
#define TD_ORACLE_ARITHMETIC_H

#include <math.h>

#include "core/bits.h"
#include "core/dtype.h"
#include "core/profile.h"

typedef struct {
    /* An operation errs by at most u times its result, or by eta below `tiny`. */
    double u, eta, tiny, max;
    double least; /* the finest grid that it holds exactly */
    /* Reading an operand moves it by at most slip_share * |operand| + slip_floor. */
    double slip_share, slip_floor;
    double flush_below, narrow_least, narrow_max;
} td_arithmetic;

td_arithmetic td_arithmetic_of(td_dtype dtype, const td_contract *contract);

/* How far narrowing or flushing can move a finite operand; infinite if it can overflow. */
double td_slip(const td_arithmetic *arithmetic, double value);

/* Of the finite elements of one or more tensors. */
typedef struct {
    double grid; /* infinite if all are zero */
    double largest;
    bool has_nonfinite, slips;
} td_survey;

#define TD_EMPTY_SURVEY ((td_survey){.grid = INFINITY})

void td_survey_add(td_survey *survey, const td_arithmetic *arithmetic, const double *values,
                   int64_t count);

/* The address need not lie in any object. */
static inline void td_prefetch(uintptr_t address) {
    __builtin_prefetch((const void *)address); /* NOLINT(performance-no-int-to-ptr) */
}

/* The largest power of two that divides a finite value; infinite for zero. */
static inline double td_grid(double value) {
    double size = fabs(value);
    uint64_t bits = td_bits_of(size);
    double rest = td_from_bits(bits & (bits - 1)); /* without its last bit */
    double grid = size == td_binade(size) ? size : size - rest;
    return size > 0 ? grid : INFINITY;
}

/* A float type's u: half the gap above 1. */
static inline double td_roundoff(const td_format *format) {
    return format->least / format->tiny / 2;
}

/* The gap between a float type's values around `value`. */
static inline double td_ulp(const td_format *format, double value) {
    return td_larger(td_binade(value) * (format->least / format->tiny), format->least);
}

#endif
