/* A closer look at a failure: its pattern, and the parameters that matter. */
#ifndef TD_FUZZ_TRIAGE_DIAGNOSE_DIAGNOSE_H
#define TD_FUZZ_TRIAGE_DIAGNOSE_DIAGNOSE_H

#include "fuzz/triage/failure.h"

/* In td_cost's units: beside other work, and when the diagnosis is all that was asked for. */
enum { TD_QUICK_DIAGNOSIS = 150000000, TD_THOROUGH_DIAGNOSIS = 2000000000 };

/* Runs the failure's case and its neighbours, and sets failure->diagnosis. */
bool td_diagnose(td_runner *runner, td_failure *failure, int64_t effort, td_error *error);

#endif
