#include "fuzz/trial/timeout.h"

#include <math.h>

/* Safety margins over the longest time seen at a size. */
enum { SHORT_MARGIN = 3, FULL_MARGIN = 10, DOUBTFUL_MARGIN = 30 };

void td_timeouts_free(td_timeouts *timeouts) {
    td_pace_free(&timeouts->calls);
    td_pace_free(&timeouts->references);
}

/* A unit of cost is about a nanosecond. A kernel that has been fast may have a naive path for this
 * case, so no limit is scaled from less than twice that. */
static double longest(const td_timeouts *timeouts, td_size size) {
    return fmax(td_pace_longest(&timeouts->calls, size), 2e-9 * (double)size.cost);
}

/* Until a later call of the operator has been timed, it may be as slow as a first one. Every hang
 * is followed by a first call, so the short timeout allows only for the start-up that all show. */
double td_timeout_for(const td_timeouts *timeouts, td_size size, bool first, bool is_short) {
    double seen = longest(timeouts, size), seconds = timeouts->given;
    if (seconds <= 0) {
        seconds = (timeouts->slow_start ? 10 : 2) + FULL_MARGIN * seen;
        first |= !td_pace_knows_op(&timeouts->calls, size);
    }
    double start_up = timeouts->first_call, quickest = timeouts->quickest_first[size.op];
    if (is_short) {
        seconds = fmin(seconds, TD_SHORT_TIMEOUT + SHORT_MARGIN * seen);
        start_up = quickest > 0 ? fmin(start_up, quickest) : start_up;
    }
    return seconds + (first ? SHORT_MARGIN * start_up : 0);
}

/* A reference that outlasts its limit ends the command, so it gets the widest margin. */
double td_timeout_for_reference(const td_timeouts *timeouts, td_size size) {
    return fmax(timeouts->given, DOUBTFUL_MARGIN * td_pace_longest(&timeouts->references, size));
}

double td_timeout_for_warm_up(const td_timeouts *timeouts) {
    return fmax(timeouts->given, timeouts->slow_start ? 120 : 15);
}

bool td_timeout_may_be_slow(const td_timeouts *timeouts, td_size size, double seconds) {
    return seconds < DOUBTFUL_MARGIN * td_pace_longest(&timeouts->calls, size);
}

/* An operator's first calls may compile it, which stopping them would only repeat. */
bool td_timeout_may_give_up(const td_timeouts *timeouts, td_size size, double seconds) {
    return td_pace_knows_op(&timeouts->calls, size) &&
           (!timeouts->may_hang_by_chance || td_timeout_may_be_slow(timeouts, size, seconds));
}

/* Of a first call, only the time that its size does not explain counts as start-up. */
void td_timeout_learn(td_timeouts *timeouts, td_size size, bool first, double seconds) {
    if (first) {
        timeouts->first_call = fmax(timeouts->first_call, seconds - longest(timeouts, size));
        timeouts->first_known = true;
        double *quickest = &timeouts->quickest_first[size.op];
        *quickest = *quickest > 0 ? fmin(*quickest, seconds) : seconds;
    } else {
        td_pace_learn(&timeouts->calls, size, seconds);
    }
}
