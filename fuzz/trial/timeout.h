/* How long to wait for a call of the target before it counts as hung.
 *
 * The full timeout decides whether a target hangs. Once one hang is known, waiting that long for
 * every other hang would make minimising take minutes, so callers may ask for the short timeout
 * instead. Both are scaled from the target's times on cases of that size (pace.h). */
#ifndef TD_FUZZ_TRIAL_TIMEOUT_H
#define TD_FUZZ_TRIAL_TIMEOUT_H

#include "fuzz/trial/pace.h"

/* The least that the short timeout can be, in seconds. */
#define TD_SHORT_TIMEOUT 0.04

/* A call that takes over 1 / TD_SLOW_FACTOR of its timeout may exceed it by chance. */
enum { TD_SLOW_FACTOR = 4 };

/* What is known of a target's speed. Times are in seconds. */
typedef struct {
    double given;       /* the value of --timeout, or 0 */
    bool slow_start;    /* the target imports or compiles code when a worker starts */
    td_pace calls;      /* of the target, apart from each worker's first */
    td_pace references; /* of operators that a user defines */
    double first_call;  /* the most that being a worker's first has added to a call */
    double quickest_first[TD_MAX_OPS]; /* the quickest first call of a worker, or 0 */
    bool first_known;                  /* some first call has ended, or the warm-up wait was used */
    bool hang_seen;                    /* a call has timed out, so the short timeout may be used */
    bool may_hang_by_chance; /* a call that was given up answered quickly when it was repeated */
} td_timeouts;

void td_timeouts_free(td_timeouts *timeouts);

/* `first` is true for a worker's first call. */
double td_timeout_for(const td_timeouts *timeouts, td_size size, bool first, bool is_short);

/* The least limit for a user's reference; targets/definitions.h may allow more. */
double td_timeout_for_reference(const td_timeouts *timeouts, td_size size);

/* The long wait that a target gets once, in case its first call imports or compiles code. */
double td_timeout_for_warm_up(const td_timeouts *timeouts);

/* Whether the target's times so far make it likely that a call of this length is only slow. */
bool td_timeout_may_be_slow(const td_timeouts *timeouts, td_size size, double seconds);

/* Whether a search that is short of time may stop a call of this length before its timeout. */
bool td_timeout_may_give_up(const td_timeouts *timeouts, td_size size, double seconds);

void td_timeout_learn(td_timeouts *timeouts, td_size size, bool first, double seconds);

#endif
