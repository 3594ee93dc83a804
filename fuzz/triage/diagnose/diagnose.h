/* Describes a failure: the pattern of its wrong values, and the parameters that matter to it. */
#ifndef TD_FUZZ_TRIAGE_DIAGNOSE_DIAGNOSE_H
#define TD_FUZZ_TRIAGE_DIAGNOSE_DIAGNOSE_H

#include "fuzz/triage/failure.h"

/* Runs the failing case and variations of it, for about `effort` nanoseconds, and sets
 * failure->diagnosis. Returns false if the harness failed. */
bool td_diagnose(td_runner *runner, td_failure *failure, int64_t effort, td_error *error);

#endif
