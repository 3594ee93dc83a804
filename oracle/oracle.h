/* Judging values: what each output element should be, and how far a correct kernel can be off. */
#ifndef TD_ORACLE_ORACLE_H
#define TD_ORACLE_ORACLE_H

#include "core/profile.h"
#include "core/reference.h"
#include "core/values.h"

/* The rule for comparing. All zeros is the derived bound. */
typedef struct {
    enum { TD_DERIVED, TD_TORCH, TD_ASCEND, TD_ULP, TD_RTOL_ATOL } rule;
    double ulps, rtol, atol;
} td_tolerance;

bool td_tolerance_parse(td_tolerance *tolerance, const char *text, td_error *error);

/* Holds the wanted values and bounds of one case at a time, and reuses its storage. */
typedef struct td_oracle td_oracle;

td_oracle *td_oracle_new(td_error *error);
void td_oracle_free(td_oracle *oracle);

/* All that an oracle reads. It must stay valid while the oracle holds this case. */
typedef struct {
    td_reference *reference;
    const td_shape *shape;
    td_dtype dtype;
    const td_operands *operands;
    const td_values *inputs;
} td_problem;

/* Runs the reference, and derives each element's bound under the contract. */
bool td_oracle_expect(td_oracle *oracle, const td_problem *problem, const td_contract *contract,
                      td_error *error);

/* By logical index. A bound is infinite where any value passes. */
const double *td_oracle_want(const td_oracle *oracle, int tensor);
const double *td_oracle_bound(const td_oracle *oracle, int tensor);

bool td_oracle_accepts(const td_oracle *oracle, const td_tolerance *tolerance, int tensor,
                       int64_t index, double got);

/* The values that td_oracle_accepts takes for one element, poison aside. */
typedef struct {
    double low, high;         /* NaN if there is no such interval */
    bool nan, infinity, zero; /* these pass too; infinity of either sign */
} td_accepted;

td_accepted td_oracle_accepted(const td_oracle *oracle, const td_tolerance *tolerance, int tensor,
                               int64_t index);

/* The error over what is allowed, output rounding included; 0 where either is not finite. */
double td_oracle_share(const td_oracle *oracle, const td_tolerance *tolerance, int tensor,
                       int64_t index, double got);

typedef struct {
    td_kind kind; /* none, or unwritten, wrong-value or nonfinite: the first that occurs */
    int tensor;   /* with `index`, the worst element of that kind */
    int64_t index;
    double got, want, bound;
    int64_t failed;     /* elements of that tensor that fail in any way */
    double error_share; /* the largest error over its bound, output rounding included */
    bool zeros_pass;    /* an all-zero output would have passed too */
} td_comparison;

/* Compares each output for which got[tensor] is not NULL. */
void td_oracle_compare(const td_oracle *oracle, const td_tolerance *tolerance,
                       double *const got[TD_MAX_TENSORS], td_comparison *comparison);

/* Whether some declarable arithmetic beyond `declared` has a bound that accepts `got`; if so,
 * *accepting is the mildest. The oracle then holds the declared bounds again. */
bool td_oracle_excuse(td_oracle *oracle, const td_contract *declared,
                      double *const got[TD_MAX_TENSORS], td_contract *accepting);

/* "y[0,3,1,2] = 7, want 9 ± 0; 12 of 96 elements fail" */
void td_comparison_words(const td_comparison *comparison, const td_operands *operands, char *text,
                         size_t size);

#endif
