/* The oracle judges a kernel's output. It computes what each element should be and how far from
 * that a correct kernel can be, and compares. docs/oracle.md derives the bounds. */
#ifndef TD_ORACLE_ORACLE_H
#define TD_ORACLE_ORACLE_H

#include "core/profile.h"
#include "core/reference.h"
#include "core/values.h"

/* The rule that --tolerance selects. Zero-initialised, it selects the derived bound. */
typedef struct {
    enum { TD_DERIVED, TD_TORCH, TD_ASCEND, TD_ULP, TD_RTOL_ATOL } rule;
    double ulps, rtol, atol;
} td_tolerance;

bool td_tolerance_parse(td_tolerance *tolerance, const char *text, td_error *error);

/* Holds the expected values and bounds of one case at a time, and reuses its storage. */
typedef struct td_oracle td_oracle;

td_oracle *td_oracle_new(td_error *error);
void td_oracle_free(td_oracle *oracle);
int64_t td_oracle_bytes_held(const td_oracle *oracle);

/* Bits for the values that pass in addition to those within the bound. With TD_ONLY_RESIDUES, only
 * some of those within it pass. */
enum { TD_ALSO_NAN = 1, TD_ALSO_INFINITY = 2, TD_ALSO_NONFINITE = 3, TD_ONLY_RESIDUES = 4 };

/* The indices that can win an argmax are kept as a bit for each residue modulo this number. It is
 * prime, so that an index that is off by a few tiles does not pass. */
enum { TD_RESIDUES = 53 };

/* What is expected of each element of one output. */
typedef struct {
    double *want, *bound;
    uint64_t *residues; /* set only with TD_ONLY_RESIDUES */
    uint8_t *also;      /* TD_ALSO_ bits */
} td_expectation;

/* Everything that the oracle reads. What it points to must stay valid while the oracle holds this
 * case. */
typedef struct td_problem {
    td_reference *reference;       /* unused for an operator with a signature */
    td_blocked_reference *blocked; /* unless NULL, it is tried first */
    const td_shape *shape;
    td_dtype dtype;
    const td_operands *operands;
    const td_values *inputs;
    /* Does the work of td_evaluate for an operator whose definition is in another process. */
    bool (*evaluate_elsewhere)(void *context, const struct td_problem *problem,
                               const td_contract *contract, td_expectation outputs[],
                               td_error *error);
    void *context;
    td_values *reals; /* unless NULL, memory that td_evaluate may reuse from case to case */
} td_problem;

/* Runs the reference, and derives each element's bound under the contract. */
bool td_oracle_expect(td_oracle *oracle, const td_problem *problem, const td_contract *contract,
                      td_error *error);

/* An output's expected values and error bounds, in logical row-major order. A bound is infinite
 * where any value passes. */
const double *td_oracle_want(const td_oracle *oracle, int tensor);
const double *td_oracle_bound(const td_oracle *oracle, int tensor);

bool td_oracle_accepts(const td_oracle *oracle, const td_tolerance *tolerance, int tensor,
                       int64_t index, double got);

/* Whether the element's bound admits any value. */
bool td_oracle_is_unjudged(const td_oracle *oracle, int tensor, int64_t index);

/* The values that td_oracle_accepts takes for one element. The poison pattern never passes. */
typedef struct {
    double low, high;         /* NaN if there is no such interval */
    bool nan, infinity, zero; /* whether NaN, either infinity and 0 pass as well */
    /* Unless this is 0, an integer i of the interval passes only if bit i % TD_RESIDUES is set. */
    uint64_t residues;
} td_accepted;

td_accepted td_oracle_accepted(const td_oracle *oracle, const td_tolerance *tolerance, int tensor,
                               int64_t index);

/* An element's error divided by the allowed error, which includes the rounding of the output. It is
 * 0 if either is not finite. */
double td_oracle_error_ratio(const td_oracle *oracle, const td_tolerance *tolerance, int tensor,
                             int64_t index, double got);

typedef struct {
    /* The most serious kind that occurs: unwritten, then wrong-value, then nonfinite. TD_KIND_NONE
     * if every element passes. */
    td_kind kind;
    int tensor; /* with `index`, the worst element of that kind */
    int64_t index;
    double got, want, bound;
    int64_t failed;     /* elements of that tensor that fail in any way */
    double error_ratio; /* the largest td_oracle_error_ratio of any element */
    bool zeros_pass;    /* an all-zero output would have passed too */
    /* Of all the outputs compared. An element is unjudged if its bound admits any value. */
    int64_t elements, unjudged;
} td_comparison;

/* Compares each output for which got[tensor] is not NULL. */
void td_oracle_compare(const td_oracle *oracle, const td_tolerance *tolerance,
                       double *const got[TD_MAX_TENSORS], td_comparison *comparison);

/* Looks for a looser contract than `declared` under which `got` would pass. Sets *found, and
 * *accepting to the strictest such contract. Fails only if the reference does; otherwise the oracle
 * holds the declared bounds again. */
bool td_find_accepting_contract(td_oracle *oracle, const td_contract *declared,
                                double *const got[TD_MAX_TENSORS], td_contract *accepting,
                                bool *found, td_error *error);

/* Describes a comparison, as in "y[0,3,1,2] = 7, want 9 ± 0; 12 of 96 elements fail". */
void td_comparison_text(const td_comparison *comparison, const td_operands *operands, char *text,
                        size_t size);

#endif
