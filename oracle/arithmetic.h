/* The floating-point arithmetic that a contract allows a kernel to use, and the statistics of a
 * case's inputs that the error bounds need. docs/oracle.md defines the symbols. */
#ifndef TD_ORACLE_ARITHMETIC_H
#define TD_ORACLE_ARITHMETIC_H

#include <math.h>

#include "core/bits.h"
#include "core/dtype.h"
#include "core/profile.h"

typedef struct {
    /* One operation errs by at most u times its result, or by eta if the result is below `tiny`,
     * the smallest normal value. `max` is the largest finite value. */
    double u, eta, tiny, max;
    double least; /* the smallest positive value that survives an operation */
    /* A kernel may narrow an operand to tf32, bf16 or f16, or flush it to zero. That changes it by
     * at most narrowing_relative * |operand| + narrowing_absolute. */
    double narrowing_relative, narrowing_absolute;
    double flush_below;              /* smaller inputs may be read as zero */
    double narrow_flush_below;       /* and smaller operands, once they are narrowed */
    double narrow_least, narrow_max; /* the range of the narrow format */
} td_arithmetic;

td_arithmetic td_arithmetic_of(td_dtype dtype, const td_contract *contract);

/* How far narrowing or flushing can move a finite operand; infinite if it can overflow. */
double td_narrowing_error(const td_arithmetic *arithmetic, double value);

/* What a product inherits from factors of sizes a and b, with those errors. */
static inline double td_product_error(double a, double error_a, double b, double error_b) {
    return error_a * (b + error_b) + a * error_b;
}

/* No rounding occurs if every partial sum is a multiple of the grid that fits the precision. */
static inline bool td_sum_is_exact(const td_arithmetic *arithmetic, double size, double grid) {
    return size == 0 || (grid >= arithmetic->least && size * arithmetic->u <= grid);
}

static inline bool td_integer_type_holds(td_dtype dtype, double low, double high) {
    return low >= td_format_of(dtype)->min && high <= td_format_of(dtype)->max;
}

/* Statistics of the finite elements of one or more tensors. */
typedef struct {
    double grid; /* the largest power of two that divides them all; infinite if all are zero */
    double largest;
    bool has_nonfinite;
    bool has_narrowed_operand; /* narrowing or flushing would change some element */
} td_value_stats;

#define TD_EMPTY_STATS ((td_value_stats){.grid = INFINITY})

void td_value_stats_add(td_value_stats *stats, const td_arithmetic *arithmetic,
                        const double *values, int64_t count);

/* The largest power of two that divides a finite value; infinite for zero. */
static inline double td_grid(double value) {
    double size = fabs(value);
    uint64_t bits = td_bits_of(size);
    double rest = td_from_bits(bits & (bits - 1)); /* clears the lowest set bit */
    double grid = size == td_binade(size) ? size : size - rest;
    return size > 0 ? grid : INFINITY;
}

/* The unit roundoff u of a float type: half the gap between 1 and the next value. */
static inline double td_roundoff(const td_format *format) {
    return format->least / format->tiny / 2;
}

/* The gap between a float type's values around `value`. */
static inline double td_ulp(const td_format *format, double value) {
    return td_larger(td_binade(value) * (format->least / format->tiny), format->least);
}

#endif
