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

/* Whether a sum of samples on this grid can be exact. Whatever order a kernel multiplies in, no
 * partial product may underflow. */
TD_SPECIALISED bool td_is_usable_grid(double finest_grid, double least, double grid) {
    return td_smaller(grid, 1) * finest_grid >= least;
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

/* What the bounds of all sums of one length share. */
typedef struct {
    double u, eta, least, max, summation_error;
    double finest_grid, grid_scale, addend_grid;
    double exact_margin; /* in grid steps */
} td_sampled_rule;

TD_SPECIALISED td_sampled_rule td_sampled_rule_of(const td_oracle *o, int64_t count,
                                                  bool is_weighted) {
    const td_arithmetic *a = &o->rules.arithmetic;
    return (td_sampled_rule){a->u,
                             a->eta,
                             a->least,
                             a->max,
                             td_summation_error(o, count),
                             o->sampling.finest_grid,
                             o->data.grid * o->gains.grid * (is_weighted ? o->weights.grid : 1),
                             is_weighted ? o->addends.grid : INFINITY,
                             o->trying_normalised ? 0.5 : 0};
}

/* `window_grid` is the finest of the samples'. It has no branch, so that it can be vectorised. */
TD_SPECIALISED double td_sampled_bound(const td_sampled_rule *r, double window_grid,
                                       const td_totals *t, double bias, double bias_error) {
    double bound =
        t->error + r->summation_error * fabs(bias) + 16 * r->eta * t->magnitude + bias_error;
    /* If every partial sum is a multiple of this grid and fits the precision, the arithmetic is
     * exact, and only storing or narrowing a sample can add an error. */
    double grid = td_smaller(window_grid * r->grid_scale, r->addend_grid);
    grid = td_is_usable_grid(r->finest_grid, r->least, window_grid) ? grid : 0;
    double margin = r->exact_margin > 0 ? r->exact_margin * grid : 0;
    double least_grid = td_larger((2 * t->peak + fabs(bias)) * r->u, r->least);
    double tightest = grid >= least_grid ? td_smaller(t->exact_error + margin, bound) : bound;
    return 2 * t->magnitude + fabs(bias) + bound <= r->max ? tightest : INFINITY;
}

/* Adds the bias to the totals of `count` samples, and records the element. */
TD_SPECIALISED void td_record_sampled_sum(td_oracle *oracle, const td_element *element,
                                          int64_t count, double window_grid, td_totals t) {
    double bias = element->bias ? *element->bias : 0;
    if (!isfinite(bias)) {
        t.nonfinite = TD_HAS_NONFINITE | TD_CERTAINLY_NONFINITE;
        bias = 0;
    }
    td_sampled_rule rule = td_sampled_rule_of(oracle, count, element->weights != NULL);
    double bias_error = oracle->addends.has_narrowed_operand
                            ? td_narrowing_error(&oracle->rules.arithmetic, bias)
                            : 0;
    double bound = td_sampled_bound(&rule, window_grid, &t, bias, bias_error);
    if (t.nonfinite & TD_CERTAINLY_NONFINITE) {
        td_record(oracle, element, NAN, isfinite(bound) ? 0 : INFINITY, TD_ALSO_NONFINITE);
    } else {
        td_record(oracle, element, t.value + bias, bound, t.nonfinite ? TD_ALSO_NONFINITE : 0);
    }
}

#endif
