#include "fuzz/engines/schedule.h"

#include <math.h>

#include "core/clock.h"

enum {
    SHARE = 8,       /* a case may take an eighth of the time that is left */
    FIXED_SHARE = 2, /* or half, with `keeps_all` */
    SLOW_FACTOR = 8, /* a slow case takes this many times its estimated cost */
    CREDIT = 10      /* seconds of cases earned by a second of passing over */
};

/* Below this, passing over a case saves too little beside the time that drawing it took. */
static const double slow_seconds = 1e-3;

void td_schedule_free(td_schedule *schedule) {
    td_pace_free(&schedule->pace);
}

static int decade_of(td_size size) {
    return (int)fmin(fmax(log10((double)size.cost + 1) - 3, 0), TD_DECADES - 1);
}

/* Whether this decade has had half as much time again as the mean of those that have had any.
 * The slack leaves the engine's own shares alone on a target that is evenly slow. */
static bool is_ahead(const td_schedule *schedule, td_size size) {
    const double *spent = schedule->spent[size.op];
    double total = 0;
    int count = 0;
    for (int i = 0; i < TD_DECADES; i++) {
        total += spent[i];
        count += spent[i] > 0;
    }
    return count * spent[decade_of(size)] > 1.5 * total;
}

/* The credit keeps the job busy where the rules would refuse every case, as on a target whose
 * smallest case takes seconds. */
bool td_schedule_allows(td_schedule *schedule, const td_case *c) {
    if (schedule->ends == 0) {
        return true;
    }
    td_size size = td_size_of(c);
    double now = td_now(), left = schedule->ends - now;
    double nominal = 1e-9 * (double)size.cost, seconds = td_pace_expected(&schedule->pace, size);
    bool is_slow = seconds > slow_seconds + SLOW_FACTOR * nominal;
    bool allowed =
        seconds <= slow_seconds ||
        (schedule->keeps_all ? seconds <= left / FIXED_SHARE
                             : seconds <= left / SHARE && !(is_slow && is_ahead(schedule, size)));
    if (schedule->passed_over_at > 0) {
        schedule->credit += CREDIT * (now - schedule->passed_over_at);
    }
    if (!allowed && seconds <= fmin(schedule->credit, left)) {
        schedule->credit -= seconds;
        allowed = true;
    }
    schedule->passed_over_at = allowed ? 0 : now;
    return allowed;
}

void td_schedule_spend(td_schedule *schedule, const td_case *c, double seconds) {
    if (schedule->ends > 0) {
        td_size size = td_size_of(c);
        td_pace_learn(&schedule->pace, size, seconds);
        schedule->spent[size.op][decade_of(size)] += seconds;
    }
}
