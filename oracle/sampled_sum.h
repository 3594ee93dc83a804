/* The last steps of the bound of a sum of samples, which the naive and the blocked references
 * share. oracle/sampling.h defines the symbols. */
#ifndef TD_ORACLE_SAMPLED_SUM_H
#define TD_ORACLE_SAMPLED_SUM_H

#include "oracle/state.h"

/* Some operand is NaN or infinite; and such an operand has a weight that cannot be zero. */
enum { TD_HAS_NONFINITE = 1, TD_CERTAINLY_NONFINITE = 2 };

typedef struct {
    double value, error;
    double magnitude;         /* V, which bounds every intermediate value */
    double peak, exact_error; /* the sum of |w m| M, and of |w| times a term's exact error */
    unsigned nonfinite;       /* the bits above */
} td_totals;

/* The bits above that one term sets. */
unsigned td_note_nonfinite(const td_oracle *oracle, const td_sample *sample, double weight);

/* The error of a sample as one of `count` terms, and its error if that sum is exact. */
void td_errors_of_term(const td_oracle *oracle, const td_sample *sample, int64_t count,
                       bool is_weighted, double *error, double *exact_error);

/* The relative error of adding the 4 corners of `count` samples, and a bias, in any order. */
static inline double td_summation_error(const td_oracle *oracle, int64_t count) {
    return (double)(4 * count + 2) * oracle->rules.arithmetic.u;
}

/* The finest grid of a window's samples, or 0 if a partial product can underflow in some order of
 * multiplying. */
static inline double td_usable_grid(const td_oracle *oracle, double grid) {
    return td_smaller(grid, 1) * oracle->sampling.finest_grid < oracle->rules.arithmetic.least
               ? 0
               : grid;
}

/* V matters only in the underflow term 16 eta V and in the test for overflow. Usually even its
 * upper bound is 2^64 times too small to affect either. The samples' magnitudes add up to at most
 * `magnitude`. */
static inline bool td_magnitude_is_negligible(const td_oracle *oracle, double magnitude,
                                              double error) {
    const td_arithmetic *a = &oracle->rules.arithmetic;
    double upper_bound = td_larger(oracle->weights.largest, 1) * magnitude;
    return 0x1p64 * upper_bound < a->max && 0x1p64 * a->eta * upper_bound < error;
}

TD_SPECIALISED double td_sampled_bound(const td_oracle *oracle, int64_t count, bool is_weighted,
                                       double window_grid, const td_totals *t, double bias) {
    const td_arithmetic *a = &oracle->rules.arithmetic;
    double bound = t->error + td_summation_error(oracle, count) * fabs(bias) +
                   16 * a->eta * t->magnitude +
                   (oracle->addends.has_narrowed_operand ? td_narrowing_error(a, bias) : 0);
    if (!(2 * t->magnitude + fabs(bias) + bound <= a->max)) {
        return INFINITY;
    }
    if (window_grid == 0) {
        return bound;
    }
    /* If every partial sum is a multiple of this grid and fits the precision, the arithmetic is
     * exact, and only storing or narrowing a sample can add an error. */
    double grid = window_grid * oracle->data.grid * oracle->gains.grid;
    if (is_weighted) {
        grid = td_smaller(grid * oracle->weights.grid, oracle->addends.grid);
    }
    if (grid < a->least || (2 * t->peak + fabs(bias)) * a->u > grid) {
        return bound;
    }
    return td_smaller(t->exact_error + (oracle->trying_normalised ? grid / 2 : 0), bound);
}

/* Adds the bias to the totals of `count` samples, and records the element. */
TD_SPECIALISED void td_record_sampled_sum(td_oracle *oracle, const td_element *element,
                                          int64_t count, double window_grid, td_totals t) {
    double bias = element->bias ? *element->bias : 0;
    if (!isfinite(bias)) {
        t.nonfinite = TD_HAS_NONFINITE | TD_CERTAINLY_NONFINITE;
        bias = 0;
    }
    double bound = td_sampled_bound(oracle, count, element->weights != NULL, window_grid, &t, bias);
    if (t.nonfinite & TD_CERTAINLY_NONFINITE) {
        td_record(oracle, element, NAN, isfinite(bound) ? 0 : INFINITY, TD_ALSO_NONFINITE);
    } else {
        td_record(oracle, element, t.value + bias, bound, t.nonfinite ? TD_ALSO_NONFINITE : 0);
    }
}

#endif
