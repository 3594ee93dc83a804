/* What the oracle's files share. docs/oracle.md derives the bounds. */
#ifndef TD_ORACLE_STATE_H
#define TD_ORACLE_STATE_H

#include "oracle/arithmetic.h"
#include "oracle/oracle.h"
#include "oracle/sampling.h"

/* What passes besides the values within the bound. */
enum { TD_ALSO_NAN = 1, TD_ALSO_INFINITY = 2, TD_ALSO_NONFINITE = 3 };

typedef struct {
    double *want, *bound;
    uint8_t *also;
    int64_t capacity;
} td_expectation;

struct td_oracle {
    td_sink sink; /* first, so that a sink is its oracle */
    td_problem problem;
    td_contract contract;
    /* Words that are only being tried as an excuse, and must not hide a whole term of exact data.
     */
    bool trying_transform, trying_normalised, trying_operands;

    td_arithmetic arithmetic;
    const td_format *storage;
    bool samples; /* the operator has a coordinate tensor */
    td_survey data, weights, addends, coordinates, gains;
    bool slips;  /* some pixel, weight or addend does */
    double grid; /* of every product and addend, interpolation aside */
    double transform_error;
    double transform_length;

    td_expectation outputs[TD_MAX_TENSORS];
    int64_t window_capacity;
    td_sampling sampling;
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

/* As td_oracle_expect for the problem held, where `tried` goes beyond what was `declared`. */
void td_derive(td_oracle *oracle, const td_contract *tried, const td_contract *declared);

/* Works out what all samples of the problem share, once its inputs are surveyed. */
void td_prepare_sampling(td_oracle *oracle);

/* td_sink.emit for windows of values and padding. */
void td_emit_sum(td_sink *sink, const td_element *element);

/* Whether the problem is a float convolution with a kernel above 1. */
bool td_transform_is_plausible(const td_oracle *oracle);

/* What a Winograd or Fourier transform adds to every element's bound. */
double td_transform_error(const td_oracle *oracle);

/* The most points that such an FFT can have. */
double td_transform_length(const td_oracle *oracle);

/* How far from the rounded `want` a familiar rule lets an element lie. */
double td_tolerance_radius(const td_tolerance *tolerance, td_dtype dtype, double want);

/* The share of that radius that the mean error must stay below; infinite if the rule has none. */
double td_tolerance_mean_share(const td_tolerance *tolerance);

#endif
