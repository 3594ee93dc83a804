/* Fibers: stacks that take turns on one thread, so that a kernel can be suspended in mid-call while
 * it waits for another core. */
#ifndef TD_OPT_PIPE_FIBER_H
#define TD_OPT_PIPE_FIBER_H

#include <stddef.h>
#include <ucontext.h>

/* Zero-initialised, it stands for the thread's own stack. */
typedef struct tdp_fiber {
    ucontext_t context;
    void (*run)(void *argument, struct tdp_fiber *self);
    void *argument;
    struct tdp_fiber *home; /* where the thread goes on when `run` returns */
    struct tdp_fiber *next; /* for the owner's lists */
    void *mapping;
    /* For the sanitizers, which must be told of each change of stack. */
    struct tdp_fiber *previous;
    const void *stack;
    size_t stack_size;
    void *tsan_fiber;
} tdp_fiber;

/* `run` starts when the thread first switches to the fiber. NULL if memory runs out. */
tdp_fiber *tdp_fiber_new(void (*run)(void *argument, tdp_fiber *self), void *argument,
                         tdp_fiber *home);
void tdp_fiber_free(tdp_fiber *fiber);

/* Suspends `from`, which is running, and goes on in `to`. Returns when some fiber switches back. */
void tdp_fiber_switch(tdp_fiber *from, tdp_fiber *to);

#endif
