/* Making a failure as simple as it can be: fewer features, then fewer elements, then plainer data.
 */
#ifndef TD_FUZZ_TRIAGE_MINIMISE_MINIMISE_H
#define TD_FUZZ_TRIAGE_MINIMISE_MINIMISE_H

#include "fuzz/triage/failure.h"

/* How a campaign steers minimising by what it has already found. Either function may be NULL. */
typedef struct {
    bool (*is_known)(void *context, const td_failure *failure); /* then stop early */
    bool (*is_off_limits)(void *context, const td_case *c);     /* then do not try it */
    void *context;
} td_guide;

/* Replaces a confirmed failure by the simplest one found, which fails with the same kind in a fresh
 * worker. The kind can still change to a better name, or to none for a hang that was only slow. */
bool td_minimise(td_runner *runner, td_failure *failure, const td_guide *guide, td_error *error);

#endif
