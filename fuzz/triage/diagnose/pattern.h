/* Describing a wrong output in words: which elements fail, and what they hold instead. */
#ifndef TD_FUZZ_TRIAGE_DIAGNOSE_PATTERN_H
#define TD_FUZZ_TRIAGE_DIAGNOSE_PATTERN_H

#include "oracle/oracle.h"

/* One output of the case that the oracle holds. */
typedef struct {
    const td_oracle *oracle;
    const td_tolerance *tolerance;
    int tensor;
    const double *got;
} td_evidence;

/* "only in the last 3 of 19 output channels of each group". Empty if no element fails. */
bool td_pattern_where(const td_evidence *evidence, char *text, size_t size, td_error *error);

/* The mistakes that would give every wrong value seen so far, in outputs of one shape. */
typedef struct td_suspects td_suspects;

td_suspects *td_suspects_new(const td_evidence *evidence, td_error *error);
void td_suspects_free(td_suspects *suspects);

/* Drops each mistake that does not give some failing element its value. */
bool td_suspects_test(td_suspects *suspects, const td_evidence *evidence, td_error *error);

/* Whether other data could still change the answer. */
bool td_suspects_want_more(const td_suspects *suspects);

/* "got = want without the bias". Empty if none is left, or so few values agree that it may be
 * chance. */
void td_suspects_words(const td_suspects *suspects, char *text, size_t size);

#endif
