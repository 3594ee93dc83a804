/* How long to wait for a call of the target before it counts as hung.
 *
 * The full timeout decides whether a target hangs. Once one hang is known, waiting that long for
 * every other hang would make minimising take minutes, so callers may ask for the short timeout
 * instead. Both grow with the case's size and with the slowest call so far. */
#ifndef TD_FUZZ_TRIAL_TIMEOUT_H
#define TD_FUZZ_TRIAL_TIMEOUT_H

#include <stdbool.h>
#include <stdint.h>

/* The least that the short timeout can be, in seconds. */
#define TD_SHORT_TIMEOUT 0.04

/* A call that takes over 1 / TD_SLOW_FACTOR of its timeout may exceed it by chance. */
enum { TD_SLOW_FACTOR = 4 };

/* What is known of a target's speed. Times are in seconds, less the time allowed for the case's
 * size. */
typedef struct {
    double given;      /* the value of --timeout, or 0 */
    bool slow_start;   /* the target imports or compiles code when a worker starts */
    double slowest;    /* the slowest call that was not a worker's first */
    double first_call; /* the slowest first call of a worker */
    bool first_known;  /* some first call has ended, or the warm-up wait was used */
    bool hang_seen;    /* a call has timed out, so the short timeout may be used */
} td_timeouts;

/* The timeout for a case of this td_cost. `first` is true for a worker's first call. */
double td_timeout_for(const td_timeouts *timeouts, int64_t cost, bool first, bool is_short);

/* The long wait that a target gets once, in case its first call imports or compiles code. */
double td_timeout_for_warm_up(const td_timeouts *timeouts);

void td_timeout_learn(td_timeouts *timeouts, int64_t cost, bool first, double seconds);

#endif
