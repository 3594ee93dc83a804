/* The clock for deadlines and timings. */
#ifndef TD_CORE_CLOCK_H
#define TD_CORE_CLOCK_H

#include <time.h>

/* Seconds on a monotonic clock, which all processes of a machine share. */
static inline double td_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

#endif
