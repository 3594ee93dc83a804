#include "fuzz/trial/patience.h"

#include <math.h>

/* A cost is about a nanosecond; a naive or instrumented kernel may take 100 times that. */
static double for_size(int64_t cost) {
    return 1e-7 * (double)cost;
}

double td_patience_limit(const td_patience *patience, int64_t cost, bool first, bool hasty) {
    double full = patience->given;
    if (full <= 0) {
        full = (patience->slow_start ? 10 : 2) + 2 * for_size(cost) + 10 * patience->slowest;
    }
    double brief = TD_SHORT_TIMEOUT + for_size(cost) + 3 * patience->slowest;
    return (hasty && patience->hang_seen ? fmin(brief, full) : full) +
           (first ? 3 * patience->first_call : 0);
}

double td_patience_for_warm_up(const td_patience *patience) {
    return fmax(patience->given, patience->slow_start ? 120 : 15);
}

void td_patience_learn(td_patience *patience, int64_t cost, bool first, double seconds) {
    double excess = seconds - for_size(cost);
    if (first) {
        patience->first_call = fmax(patience->first_call, excess);
        patience->first_known = true;
    } else {
        patience->slowest = fmax(patience->slowest, excess);
    }
}
