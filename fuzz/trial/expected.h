/* The inputs of a case, and the outputs and error bounds that the reference gives for them. Both
 * are cached, so that running the same case again costs only the target's call. */
#ifndef TD_FUZZ_TRIAL_EXPECTED_H
#define TD_FUZZ_TRIAL_EXPECTED_H

#include "fuzz/targets/definitions.h"

typedef struct {
    td_shape shape;
    td_dtype dtype;
    td_fill fill;
    uint64_t seed;
    bool from_fill; /* the four members above determine the inputs: the case lists no values */
    td_operands operands; /* each tensor's type and dimensions */
    td_values inputs;
    td_oracle *oracle;    /* holds the expected outputs and their bounds */
    bool computed;        /* the oracle is up to date for these inputs and for `contract` */
    td_contract contract; /* the declared arithmetic that the bounds allow for */
    /* Its owner may set these. */
    td_reference_options for_definitions;
    int threads;
} td_expected;

bool td_expected_init(td_expected *expected, td_error *error);
void td_expected_free(td_expected *expected);

bool td_expected_fill_inputs(td_expected *expected, const td_case *c, td_error *error);

/* Runs the reference on those inputs, and derives the bounds for a target with this arithmetic. */
bool td_expected_compute(td_expected *expected, const td_contract *contract, td_error *error);

/* Whether the results of both steps are cached for this case. */
bool td_expected_is_cached(const td_expected *expected, const td_case *c,
                           const td_contract *contract);

#endif
