/* How long to wait for a call before calling it a hang. */
#ifndef TD_FUZZ_TRIAL_PATIENCE_H
#define TD_FUZZ_TRIAL_PATIENCE_H

#include <stdbool.h>
#include <stdint.h>

/* In seconds, before the allowances for a case's size and a target's pace. */
#define TD_SHORT_TIMEOUT 0.04

/* A call that takes a quarter of the timeout may well outlast it now and then. */
enum { TD_SLOW_FACTOR = 4 };

typedef struct {
    double given;      /* by --timeout, or 0 */
    bool slow_start;   /* the target imports or compiles */
    double slowest;    /* of later calls, beyond what their size explains */
    double first_call; /* the slowest first call of a worker */
    bool first_known;  /* a first call has ended, or has had its one long wait */
    bool hang_seen;    /* a call outlasted the full limit */
} td_patience;

double td_patience_limit(const td_patience *patience, int64_t cost, bool first, bool hasty);

/* The one long wait, for a first call that may import or compile. */
double td_patience_for_warm_up(const td_patience *patience);

void td_patience_learn(td_patience *patience, int64_t cost, bool first, double seconds);

#endif
