/* Explains the wrong values of an operator with a signature. Its reference is a black box, so the
 * mistakes that can be named are variants of the case: the reference runs again with a flag turned
 * off, a tail left out or an input replaced, and the kernel's output is judged against that. */
#ifndef TD_FUZZ_TRIAGE_DIAGNOSE_VARIANTS_H
#define TD_FUZZ_TRIAGE_DIAGNOSE_VARIANTS_H

#include "fuzz/triage/diagnose/pattern.h"
#include "fuzz/triage/diagnose/rerun.h"

/* The variants that explain every wrong value seen so far in one output. They spend the budget of
 * `rerun`, and an error sets its `harness_failed`. */
typedef struct td_variants td_variants;

/* NULL after an error. */
td_variants *td_variants_new(td_rerun *rerun, int tensor);
void td_variants_free(td_variants *variants);

/* Drops each variant that mispredicts a failing element, or that the budget does not reach. */
void td_variants_test(td_variants *variants, const td_observed_output *observed);

/* Whether some variant is left, but has predicted too few errors to rule out chance. */
bool td_variants_need_data(const td_variants *variants);

/* Appends the first that is left, such as "got = want without the last of n", unless it may be
 * chance. */
void td_variants_describe(const td_variants *variants, char *text, size_t size);

#endif
