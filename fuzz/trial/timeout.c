#include "fuzz/trial/timeout.h"

#include <math.h>

/* A unit of cost is about a nanosecond; a naive or instrumented kernel may take 100 times that. */
static double seconds_for_size(int64_t cost) {
    return 1e-7 * (double)cost;
}

double td_timeout_for(const td_patience *patience, int64_t cost, bool first, bool is_short) {
    double seconds = patience->given;
    if (seconds <= 0) {
        double least = patience->slow_start ? 10 : 2;
        seconds = least + 2 * seconds_for_size(cost) + 10 * patience->slowest;
    }
    if (is_short) {
        seconds = fmin(seconds, TD_SHORT_TIMEOUT + seconds_for_size(cost) + 3 * patience->slowest);
    }
    return seconds + (first ? 3 * patience->first_call : 0);
}

double td_timeout_for_warm_up(const td_patience *patience) {
    return fmax(patience->given, patience->slow_start ? 120 : 15);
}

void td_timeout_learn(td_patience *patience, int64_t cost, bool first, double seconds) {
    double excess = seconds - seconds_for_size(cost);
    if (first) {
        patience->first_call = fmax(patience->first_call, excess);
        patience->first_known = true;
    } else {
        patience->slowest = fmax(patience->slowest, excess);
    }
}
