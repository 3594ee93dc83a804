/* The state of one diagnosis, which reruns a failing case with small changes to learn what the
 * failure depends on. */
#ifndef TD_FUZZ_TRIAGE_DIAGNOSE_RERUN_H
#define TD_FUZZ_TRIAGE_DIAGNOSE_RERUN_H

#include "fuzz/generate/edit.h"
#include "fuzz/triage/failure.h"

typedef struct {
    td_runner *runner;
    const td_failure *failure;
    td_error *error;
    int64_t effort_limit; /* no run may take runner->effort (trial/runner.h) past this */
    bool harness_failed;  /* tilediff itself failed, and `error` says why */
    bool out_of_budget;   /* some run was skipped */
    td_verdict verdict;   /* of the last run */
} td_rerun;

/* TD_UNTRIED means that the case was invalid, unsupported by the target or over the budget, or that
 * any values would have passed. */
typedef enum { TD_UNTRIED, TD_PASSES, TD_FAILS } td_rerun_result;

/* Runs a case once, unchanged, after any calls that the failure lists under `before`. */
td_rerun_result td_rerun_exact(td_rerun *rerun, const td_case *c);

/* Runs an edited copy of the failing case, with the original's strides and listed input values
 * where they still fit. Data can hide a fault, so it counts as passing only if other seeds pass
 * too. */
td_rerun_result td_rerun_variation(td_rerun *rerun, const td_case *edited);

/* The same for a copy that is known to be valid, and that keeps its own strides. */
td_rerun_result td_rerun_with_seeds(td_rerun *rerun, const td_case *valid);

/* Sets one number of the shape, in a case that lists no input values. If `keep_derived` is set or
 * the result is invalid, other parameters change to keep the output extents and the channels per
 * group. Returns false if the target supports no such case. */
bool td_rerun_set_field(const td_rerun *rerun, td_case *c, td_shape_field field, int64_t value,
                        bool keep_derived);

/* Changes one parameter at a time, and records which changes make the case pass. */
void td_diagnose_neighbours(td_rerun *rerun, td_diagnosis *diagnosis);

#endif
