/* Workers run under glibc's checking allocator. It marks the end of each block, and aborts when a
 * block with a damaged mark is freed. So a kernel that overruns its own buffer fails in that call.
 * The ordinary allocator notices many calls later, or never. */
#ifndef TD_FUZZ_TARGETS_ALLOCATOR_H
#define TD_FUZZ_TARGETS_ALLOCATOR_H

#include <stdbool.h>

/* For the harness: its environment, with the variables that choose that allocator if `checking`.
 * They are left out if the user has set either, or if this program has a sanitizer. Returns NULL
 * for lack of memory. Free the array only. */
const char **td_worker_environment(bool checking);

/* For the worker: removes those variables, so that the programs which it starts, such as a compiler
 * or itself with a sanitizer's runtime, do not inherit them. */
void td_forget_checking_allocator(void);

/* Whether this line is one with which glibc's allocator aborts. */
bool td_is_allocator_complaint(const char *line);

#endif
