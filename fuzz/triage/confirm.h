/* The first step of triage (triage.h): running a failing case again, to see whether it still fails
 * and to give the failure its kind (see docs/findings.md). */
#ifndef TD_FUZZ_TRIAGE_CONFIRM_H
#define TD_FUZZ_TRIAGE_CONFIRM_H

#include "fuzz/triage/failure.h"
#include "fuzz/trial/call_log.h"

/* Runs the call of `c` that gave the verdict `seen` again, in a new worker process. `log` holds
 * what the old worker ran before, and may be NULL. The failure's case may differ from `c` in its
 * guard, data, type and earlier calls. Free that case after an error too. */
bool td_confirm(td_runner *runner, const td_case *c, const td_verdict *seen, const td_call_log *log,
                td_failure *failure, td_error *error);

/* Repeats a failure. If it does not recur every time, its kind becomes `unstable`, with a rate. */
bool td_measure_rate(td_runner *runner, td_failure *failure, td_error *error);

/* Part of td_confirm, for a case that passes alone. Looks for a run of earlier calls, from `c` and
 * then from the log, after which it fails reliably. If there is one, the kind becomes `history`.
 * Each further call that outlasts the full timeout is counted in failure->failed. */
bool td_find_history(td_runner *runner, const td_case *c, const td_verdict *seen,
                     const td_call_log *log, td_failure *failure, td_error *error);

/* Part of td_confirm, for wrong values. Replaces the failure by a variant that shows its cause more
 * clearly: `out-of-bounds` with the guard page on the other side, or `wrong-value` on data for
 * which rounding cannot explain the error. */
bool td_retry_wrong_values(td_runner *runner, td_failure *failure, td_error *error);

/* Makes wrong values a `precision` failure that names operands=f16, if that word would accept them
 * and further runs show that the kernel needs it. */
bool td_advise_f16_operands(td_runner *runner, td_failure *failure, td_error *error);

#endif
