#ifndef TD_CORE_CLOCK_H
#define TD_CORE_CLOCK_H

#include <time.h>

/* Monotonic seconds, the same in every process. */
static inline double td_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

#endif
