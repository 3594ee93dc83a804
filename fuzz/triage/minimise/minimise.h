/* Minimising: making a failing case as simple as it can be. Simpler means fewer earlier calls, then
 * fewer optional features, then fewer elements, then plainer data. */
#ifndef TD_FUZZ_TRIAGE_MINIMISE_MINIMISE_H
#define TD_FUZZ_TRIAGE_MINIMISE_MINIMISE_H

#include "fuzz/triage/findings.h"

/* Replaces a confirmed failure by the simplest one found that fails with the same kind in a new
 * worker. Confirming that case can still change the kind, to none for a hang that was only slow.
 *
 * With a campaign's `findings`, which may be NULL, it stops once the failure is a duplicate. It
 * also avoids candidates that resemble an earlier finding (see the predictor in region.h): the
 * simplest cases often fail for one common fault, into which every other failure would shrink. */
bool td_minimise(td_runner *runner, td_failure *failure, td_findings *findings, td_error *error);

#endif
