/* Judging the outcome of one call: whether it passed, and if not, how it failed
 * (docs/findings.md). */
#ifndef TD_FUZZ_TRIAL_VERDICT_H
#define TD_FUZZ_TRIAL_VERDICT_H

#include "fuzz/targets/crash_site.h"
#include "fuzz/targets/target.h"
#include "fuzz/trial/expected.h"

typedef struct {
    td_kind kind;    /* TD_KIND_NONE if the case passed or was declined */
    bool declined;   /* the kernel does not support the case */
    bool killed;     /* the worker died of a SIGKILL that tilediff did not send */
    double hung_for; /* the full timeout in seconds, if the call exceeded it; else 0 */
    int call; /* which call failed: an index in the case's `before`, or before_count for its own */
    td_guard guard; /* the placement of the guard pages in that call */
    td_comparison comparison;
    char message[TD_MESSAGE_SIZE]; /* the failure, the reason for declining, or a warning */
    size_t advice_at; /* where a `precision` message starts to say which profile would accept it */
    char printed[TD_MESSAGE_SIZE]; /* what the target printed during a failing call */
} td_verdict;

/* Makes it a pass, with no message. */
void td_verdict_clear(td_verdict *verdict);

/* Sets `printed` from a target's output: the gist of a sanitizer's report, or else the end. */
void td_verdict_keep_printed(td_verdict *verdict, const char *printed);

/* Where the worker ended, for a crash or a stray access. */
td_site td_verdict_site(const td_verdict *verdict);

/* Whether the kind is `wrong-value`, `precision` or `nonfinite`. */
bool td_kind_is_numeric(td_kind kind);

/* Fills in a cleared verdict. If the outcome has outputs, `expected` must be for the same call. */
void td_judge(const td_outcome *outcome, const td_expected *expected, const td_tolerance *tolerance,
              td_verdict *verdict);

/* Makes the kind `precision`, and adds the words of the arithmetic that would accept the values. */
void td_advise_contract(td_verdict *verdict, td_contract accepting);

/* Changes the kind of a wrong value to `precision` if it would pass had the kernel's profile
 * (core/profile.h) declared less accurate arithmetic, or if only --tolerance refuses it. Runs the
 * reference several times, and fails only if that does. */
bool td_check_precision(const td_outcome *outcome, td_expected *expected,
                        const td_tolerance *tolerance, td_verdict *verdict, td_error *error);

/* Compares the outputs that a case file lists under `expect` with the reference's. The verdict's
 * kind is `reference` if they disagree. */
bool td_judge_expect(td_expected *expected, const td_case *c, td_verdict *verdict, td_error *error);

#endif
