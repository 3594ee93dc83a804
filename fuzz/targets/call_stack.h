/* Lets a worker that is dying say where in the kernel it was. */
#ifndef TD_FUZZ_TARGETS_CALL_STACK_H
#define TD_FUZZ_TARGETS_CALL_STACK_H

#include "fuzz/targets/shared_memory.h"

/* Loads the unwinder, which cannot be done once the heap is damaged. */
void td_call_stack_prepare(void);

/* Fills in crash->site (see crash_site.h) and crash->in_allocator for this thread, which was at the
 * instruction `pc` with the stack pointer `sp`. `sp` may be NULL if `pc` is in a library. It
 * allocates nothing, but may fault on a damaged stack. */
void td_call_stack_describe(const void *pc, const void *sp, td_fatal_signal *crash);

#endif
