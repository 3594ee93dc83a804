/* Failures that need earlier calls in the same process. */
#ifndef TD_FUZZ_TRIAGE_HISTORY_H
#define TD_FUZZ_TRIAGE_HISTORY_H

#include "fuzz/triage/failure.h"

/* The failure's case passes alone. Looks for a run of the calls that preceded it, within `c` and
 * then in the past, after which it reliably fails; if there is one, the kind becomes `history`.
 * A further call that outlasts the full timeout counts in `failed`. */
bool td_find_history(td_runner *runner, const td_case *c, const td_verdict *seen,
                     const td_past *past, td_failure *failure, td_error *error);

#endif
