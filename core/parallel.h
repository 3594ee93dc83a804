/* Spreads the harness's work on one large case over the CPUs that no other job uses. Threads live
 * only within a call, so none exists at a fork or while a target is being timed. */
#ifndef TD_CORE_PARALLEL_H
#define TD_CORE_PARALLEL_H

#include <stdint.h>

/* Each thread of a reference packs its own copy of some inputs, so more would cost much memory. */
enum { TD_MOST_THREADS = 4 };

/* The CPUs that this process may run on. */
int td_usable_cpus(void);

/* How many threads, up to `allowed` but at least 1, are worth starting for this many elements. */
int td_threads_for(int64_t elements, int allowed);

/* Calls body(context, i) for each i below `threads`, at once if it can, and waits for them. */
void td_run_threads(int threads, void (*body)(void *context, int thread), void *context);

/* Calls `body` on ranges that together cover `count` elements. */
void td_split_range(int64_t count, int allowed,
                    void (*body)(void *context, int64_t first, int64_t end), void *context);

#endif
