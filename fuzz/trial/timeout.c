#include "fuzz/trial/timeout.h"

#include <math.h>

/* A unit of cost is about a nanosecond; a naive or instrumented kernel may take 100 times that. */
static double seconds_for_size(int64_t cost) {
    return 1e-7 * (double)cost;
}

/* The factors are safety margins over the estimate and over the slowest times seen. */
double td_timeout_for(const td_timeouts *timeouts, int64_t cost, bool first, bool is_short) {
    double seconds = timeouts->given;
    if (seconds <= 0) {
        double min_seconds = timeouts->slow_start ? 10 : 2;
        seconds = min_seconds + 2 * seconds_for_size(cost) + 10 * timeouts->slowest;
    }
    if (is_short) {
        seconds = fmin(seconds, TD_SHORT_TIMEOUT + seconds_for_size(cost) + 3 * timeouts->slowest);
    }
    return seconds + (first ? 3 * timeouts->first_call : 0);
}

double td_timeout_for_warm_up(const td_timeouts *timeouts) {
    return fmax(timeouts->given, timeouts->slow_start ? 120 : 15);
}

void td_timeout_learn(td_timeouts *timeouts, int64_t cost, bool first, double seconds) {
    double excess = seconds - seconds_for_size(cost);
    if (first) {
        timeouts->first_call = fmax(timeouts->first_call, excess);
        timeouts->first_known = true;
    } else {
        timeouts->slowest = fmax(timeouts->slowest, excess);
    }
}
