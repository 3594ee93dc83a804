/* Tells a call that is only slow from one that hangs, by timing ever larger parts of its case. A
 * slow kernel's time grows step by step. One that hangs answers quickly, and then not at all. */
#ifndef TD_FUZZ_TRIAL_SLOW_CALL_H
#define TD_FUZZ_TRIAL_SLOW_CALL_H

#include "fuzz/trial/runner.h"

/* `c` gave no answer in `waited` seconds. If its size explains that, sets *seconds to an estimate
 * of the time that it needs; otherwise to 0. */
bool td_estimate_slow_call(td_runner *runner, const td_case *c, double waited, double *seconds,
                           td_error *error);

#endif
