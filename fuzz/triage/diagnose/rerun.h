/* The state of one diagnosis, and its way of running variations of the failing case. */
#ifndef TD_FUZZ_TRIAGE_DIAGNOSE_RERUN_H
#define TD_FUZZ_TRIAGE_DIAGNOSE_RERUN_H

#include "fuzz/generate/edit.h"
#include "fuzz/triage/failure.h"

typedef struct {
    td_runner *runner;
    const td_failure *failure;
    td_error *error;
    int64_t effort_limit; /* no run starts that would take runner->effort past this */
    bool harness_failed;
    bool out_of_budget; /* some run was skipped */
    td_verdict verdict; /* of the last run */
} td_rerun;

/* TD_UNTRIED means that the case was invalid, outside the profile, declined, or over the budget. */
typedef enum { TD_UNTRIED, TD_PASSES, TD_FAILS } td_rerun_result;

/* Runs a case once, as it is, after the failure's earlier calls. */
td_rerun_result td_rerun_exact(td_rerun *rerun, const td_case *c);

/* Runs an edited copy of the failing case, which is first given that case's views and inputs as far
 * as they fit. Data can hide a fault, so it counts as passing only if other seeds pass too. */
td_rerun_result td_rerun_variation(td_rerun *rerun, const td_case *edited);

/* Sets one field of a case that has no explicit inputs. Other parameters change only if the value
 * needs them to, or, with `hold`, to keep the output extents and the channels per group. Returns
 * false if the profile has no such case. */
bool td_rerun_set_field(const td_rerun *rerun, td_case *c, td_shape_field field, int64_t value,
                        bool hold);

/* Fills in the parameters that matter to the failure, and those that do not. */
void td_diagnose_neighbours(td_rerun *rerun, td_diagnosis *diagnosis);

#endif
