/* Lets a test call the functions of <tilediff/reference.h> outside a reference. */
#ifndef TD_TESTS_ORACLE_REALS_H
#define TD_TESTS_ORACLE_REALS_H

#include "oracle/rules/rules.h"
#include "tests/unit.h"

static td_rule_set rule_set;

static inline void use_rules(td_dtype dtype, td_contract contract) {
    td_rule_set_init(&rule_set, dtype, &contract);
    tilediff_rules = &rule_set.table;
}

static inline td_real input_of(td_dtype dtype, double value) {
    td_real x;
    td_lift_input(&rule_set, dtype, false, &x, &value, 1);
    return x;
}

static inline td_real input(double value) {
    return input_of(rule_set.storage, td_round(rule_set.storage, value));
}

/* Whether an f32 result passes. */
static inline bool admits(td_real x, double got) {
    if (td_real_is_free(x) || isnan(got)) {
        return td_real_is_free(x) || isnan(x.value) ||
               (isinf(x.value) && x.flags & TD_REAL_COMPUTED);
    }
    return td_round(TD_F32, x.value - x.error) <= got && got <= td_round(TD_F32, x.value + x.error);
}

#endif
