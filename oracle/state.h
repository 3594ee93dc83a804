/* The oracle's internal state, and the functions that its files share. docs/oracle.md derives the
 * bounds. */
#ifndef TD_ORACLE_STATE_H
#define TD_ORACLE_STATE_H

#include "core/parallel.h"
#include "oracle/arithmetic.h"
#include "oracle/blocked/blocked.h"
#include "oracle/oracle.h"
#include "oracle/rules/rules.h"
#include "oracle/sampling.h"

struct td_oracle {
    td_sink sink; /* must come first: td_oracle_of casts a sink to its oracle */
    td_problem problem;
    td_rule_set rules; /* with the contract and its arithmetic */
    /* Set while td_find_accepting_contract tries a looser arithmetic (see td_contract) that the
     * target did not declare. The bound is then tighter than if it had, so that a missing term is
     * not taken for a rounding error. */
    bool trying_transform, trying_normalised, trying_operands;

    const td_format *storage; /* the format of td_storage_type */
    bool interpolates;        /* the operator takes bilinear samples, at given coordinates */
    bool has_softmax;         /* their gains come from one */
    td_value_stats data, weights, addends, coordinates, gains; /* by td_tensor_role */
    bool has_narrowed_operand; /* in the data, the weights or the addends */
    /* A power of two that divides every product and addend, before any interpolation. */
    double grid;
    double transform_error, transform_length; /* 0 and 1 unless the contract allows a transform */

    td_expectation outputs[TD_MAX_TENSORS];
    td_values output_memory, reals;
    int64_t window_capacity; /* the terms of one sum that the sink's arrays have room for */
    td_sampling sampling;
    td_blocked blocked;
    /* The other threads of a blocked reference. They write to this oracle's outputs. */
    td_oracle *others[TD_MOST_THREADS - 1];
};

static inline td_oracle *td_oracle_of(td_sink *sink) {
    return (td_oracle *)sink;
}

static inline bool td_is_output(const td_operand *operand) {
    return operand->role == TD_TENSOR_OUTPUT && operand->rank > 0;
}

static inline void td_record(td_oracle *oracle, const td_element *element, double want,
                             double bound, unsigned also) {
    td_expectation *output = &oracle->outputs[element->tensor];
    output->want[element->index] = want;
    output->bound[element->index] = bound;
    output->also[element->index] = (uint8_t)also;
}

/* T, the type to which a kernel may round what it stores. It is the case's dtype, unless a
 * signature fixes every type: then it is the least precise 16-bit one among them, if any. */
td_dtype td_storage_type(const td_problem *problem);

/* Runs the reference again, and derives the bounds under `tried`, which is `declared` or a looser
 * contract. */
bool td_derive_bounds(td_oracle *oracle, const td_contract *tried, const td_contract *declared,
                      td_error *error);

/* Sets the constants that all samples share. The statistics of the inputs must be ready. */
void td_prepare_sampling(td_oracle *oracle);

/* The terms of one sum without samples. */
typedef struct {
    double value, size;     /* the sum of the finite terms, and S */
    double narrowing_error; /* what narrowed or flushed operands can add */
    double nonfinite;       /* the sum of the terms that are NaN or infinite */
    unsigned also;          /* TD_ALSO_ bits */
} td_plain_sum;

/* Adds a * b, whatever they hold. */
void td_add_term(td_plain_sum *s, const td_arithmetic *arithmetic, double a, double b);

/* Records an element from its sum, of that many terms. */
void td_record_sum(td_oracle *oracle, const td_element *element, const td_plain_sum *s,
                   int64_t terms);

/* The td_sink.emit of an operator that does not interpolate. */
void td_emit_sum(td_sink *sink, const td_element *element);

/* Whether the problem is a float convolution whose kernel has more than one tap. */
bool td_transform_is_plausible(const td_oracle *oracle);

/* What a Winograd or Fourier transform adds to every element's bound. */
double td_transform_error(const td_oracle *oracle);

/* The most points that an FFT for this convolution can have. */
double td_transform_length(const td_oracle *oracle);

/* How far from `want`, already rounded to the type, an element may lie under a rule other than the
 * derived bound. */
double td_tolerance_radius(const td_tolerance *tolerance, td_dtype dtype, double want);

/* The fraction of that radius that the mean error must stay below; infinite if the rule does not
 * limit the mean. */
double td_tolerance_mean_fraction(const td_tolerance *tolerance);

#endif
