/* One diagnosis in progress: building the neighbours of a failing case, and running them. */
#ifndef TD_FUZZ_TRIAGE_DIAGNOSE_PROBE_H
#define TD_FUZZ_TRIAGE_DIAGNOSE_PROBE_H

#include "fuzz/generate/slots.h"
#include "fuzz/triage/failure.h"

typedef struct {
    td_runner *runner;
    const td_failure *failure;
    td_error *error;
    int64_t effort_limit;
    bool broken;        /* the harness failed */
    bool cut_short;     /* a try was left out for want of effort */
    td_verdict verdict; /* of the last run */
} td_probe;

/* TD_UNTRIED: invalid, outside the profile, declined, or beyond the effort left. */
typedef enum { TD_UNTRIED, TD_PASSES, TD_FAILS } td_result;

/* Runs a case once, as it is, after the failure's earlier calls. */
td_result td_probe_run(td_probe *probe, const td_case *c);

/* Runs an edited, bare copy of the failing case, with what fits of its views and inputs. Data can
 * hide a fault, so it passes only if it does with other seeds too. */
td_result td_probe_try(td_probe *probe, const td_case *edited);

/* Sets one slot of a bare case. Other parameters change only if the value needs them to, or, with
 * `hold`, to keep the output extents and the channels per group. False if the profile has no such
 * case. */
bool td_probe_move(const td_probe *probe, td_case *c, td_slot slot, int64_t value, bool hold);

/* Each fills its part of the diagnosis. The first is false if the case did not fail again. */
bool td_diagnose_pattern(td_probe *probe, td_diagnosis *diagnosis);
void td_diagnose_neighbours(td_probe *probe, td_diagnosis *diagnosis);

#endif
