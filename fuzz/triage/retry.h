/* Wrong values, tried again in ways that may show their cause. */
#ifndef TD_FUZZ_TRIAGE_RETRY_H
#define TD_FUZZ_TRIAGE_RETRY_H

#include "fuzz/triage/failure.h"

/* Replaces a failure of values by a variant that earns a better name: out-of-bounds under the other
 * guard, or wrong-value on data that leave rounding no excuse. */
bool td_name_values(td_runner *runner, td_failure *failure, td_error *error);

#endif
