/* One case with its inputs and its oracle, for tests. */
#ifndef TD_TESTS_ORACLE_TRIAL_H
#define TD_TESTS_ORACLE_TRIAL_H

#include <string.h>

#include "core/case_file.h"
#include "core/dtype.h"
#include "oracle/oracle.h"
#include "ref/operators.h"
#include "tests/unit.h"

/* Zero-initialise. */
typedef struct {
    td_case c;
    td_operands operands;
    td_values values; /* the inputs, and room for the outputs */
    td_oracle *oracle;
    int output; /* the first */
} trial;

static inline void succeed(bool ok, const td_error *error) {
    if (!ok) {
        fail_msg("%s", error->text);
    }
}

/* Fills the inputs of t->c. */
static inline void trial_fill(trial *t) {
    td_error error;
    td_shape_operands(&t->c.shape, t->c.dtype, &t->operands);
    succeed(td_values_fill(&t->values, &t->c, &t->operands, &error), &error);
    for (int i = t->operands.count - 1; t->operands.at[i].role == TD_TENSOR_OUTPUT; i--) {
        succeed(td_values_reserve(&t->values, i, t->operands.at[i].count, &error), &error);
        t->output = i;
    }
}

static inline void trial_expect(trial *t, td_contract contract) {
    td_error error;
    if (!t->oracle) {
        t->oracle = td_oracle_new(&error);
    }
    td_problem problem = {.reference = t->c.shape.op->reference,
                          .shape = &t->c.shape,
                          .dtype = t->c.dtype,
                          .operands = &t->operands,
                          .inputs = &t->values};
    succeed(td_oracle_expect(t->oracle, &problem, &contract, &error), &error);
}

/* From a case file's text, written with ' for ". */
static inline void trial_start(trial *t, const char *text, td_contract contract) {
    char json[1024] = "";
    td_append(json, sizeof json, "%s", text);
    for (char *quote = json; (quote = strchr(quote, '\''));) {
        *quote = '"';
    }
    td_error error;
    td_case_free(&t->c);
    succeed(td_case_parse(&t->c, json, strlen(json), TD_DEFAULT_LIMITS, &error), &error);
    trial_fill(t);
    trial_expect(t, contract);
}

static inline td_comparison trial_compare(const trial *t) {
    td_comparison comparison;
    td_oracle_compare(t->oracle, &(td_tolerance){0}, t->values.at, &comparison);
    return comparison;
}

static inline bool trial_find_contract(const trial *t, double *const got[TD_MAX_TENSORS],
                                       td_contract *accepting) {
    td_error error;
    bool found;
    succeed(
        td_find_accepting_contract(t->oracle, &(td_contract){0}, got, accepting, &found, &error),
        &error);
    return found;
}

static inline void trial_free(trial *t) {
    td_case_free(&t->c);
    td_values_free(&t->values);
    td_oracle_free(t->oracle);
}

#endif
