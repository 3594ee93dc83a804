/* Judging what a call left behind. */
#ifndef TD_FUZZ_TRIAL_VERDICT_H
#define TD_FUZZ_TRIAL_VERDICT_H

#include "fuzz/targets/target.h"
#include "fuzz/trial/solution.h"

typedef struct {
    td_kind kind;
    bool declined;
    bool killed;     /* by a SIGKILL that tilediff did not send */
    double hung_for; /* the full timeout that the call outlasted; 0 for a short one */
    int call;        /* the entry of `before` that failed, or before_count for the case itself */
    td_guard guard;  /* under which it failed */
    td_comparison comparison;
    char message[TD_MESSAGE_SIZE]; /* the failure, the reason for declining, or a warning */
    size_t excuse_at;              /* where a `precision` message starts to say what accepts it */
    char printed[TD_MESSAGE_SIZE]; /* by the target, during a failing call */
} td_verdict;

/* Makes it a pass, with no message. */
void td_verdict_clear(td_verdict *verdict);

bool td_kind_is_of_values(td_kind kind);

/* Completes a clear verdict. If the outcome has outputs, the solution must be that of its call. */
void td_judge(const td_outcome *outcome, const td_solution *solution, const td_tolerance *tolerance,
              td_verdict *verdict);

/* Renames a failure of values `precision` if another arithmetic explains it, or only a chosen
 * tolerance refuses it. That takes several more runs of the reference. */
void td_name_precision(const td_outcome *outcome, td_solution *solution,
                       const td_tolerance *tolerance, td_verdict *verdict);

/* Compares the case's `expect` with the reference: the kind is `reference` or none. */
bool td_judge_expect(td_solution *solution, const td_case *c, td_verdict *verdict, td_error *error);

#endif
