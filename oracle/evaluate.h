/* Runs the reference of an operator that has a signature. It needs no oracle, so it can run in the
 * process that loaded the definition. */
#ifndef TD_ORACLE_EVALUATE_H
#define TD_ORACLE_EVALUATE_H

#include "oracle/oracle.h"

/* The bytes of an expectation for `count` elements. It is a multiple of 8, and saturates. */
int64_t td_expectation_bytes(int64_t count);

/* Lays an expectation out in a block of that size, aligned for a double. */
td_expectation td_expectation_at(void *block, int64_t count);

struct td_rules;

/* Fills outputs[t] for each output t of the problem. `rules` is this thread's tilediff_rules, in
 * the library that holds the definition. A mistake in the reference gives a message that blames
 * it. */
bool td_evaluate(const td_operator *definition, const struct td_rules **rules,
                 const td_problem *problem, const td_contract *contract, td_expectation outputs[],
                 td_error *error);

#endif
