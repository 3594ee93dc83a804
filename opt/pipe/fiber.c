#include "opt/pipe/fiber.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

/* As large as a thread's usual stack. Only the pages that are touched take memory. The guard below
 * it turns an overflow into a fault. */
enum { STACK_BYTES = 8 << 20, GUARD_BYTES = 64 << 10, SPARE_STACKS = 4 };

/* These exist only in a process that runs under AddressSanitizer or ThreadSanitizer. */
#define IF_PRESENT __attribute__((weak, visibility("default")))
IF_PRESENT void __sanitizer_start_switch_fiber(void **fake_stack, const void *stack, size_t size);
IF_PRESENT void __sanitizer_finish_switch_fiber(void *fake_stack, const void **stack, size_t *size);
IF_PRESENT void *__tsan_get_current_fiber(void);
IF_PRESENT void *__tsan_create_fiber(unsigned flags);
IF_PRESENT void __tsan_destroy_fiber(void *fiber);
IF_PRESENT void __tsan_switch_to_fiber(void *fiber, unsigned flags);

/* A NULL `fake_stack` tells AddressSanitizer that `from` will never run again. It is inlined
 * because it never returns, and ThreadSanitizer would count an unfinished call for each switch. */
static inline __attribute__((always_inline)) void jump(tdp_fiber *from, tdp_fiber *to,
                                                       void **fake_stack) {
    to->previous = from;
    if (__sanitizer_start_switch_fiber) {
        __sanitizer_start_switch_fiber(fake_stack, to->stack, to->stack_size);
    }
    if (__tsan_switch_to_fiber) {
        from->tsan_fiber = __tsan_get_current_fiber();
        __tsan_switch_to_fiber(to->tsan_fiber, 0);
    }
    setcontext(&to->context);
}

static void arrive(const tdp_fiber *self, void *fake_stack) {
    if (__sanitizer_finish_switch_fiber) {
        __sanitizer_finish_switch_fiber(fake_stack, &self->previous->stack,
                                        &self->previous->stack_size);
    }
}

/* Not swapcontext, of which AddressSanitizer warns in every process that calls it. */
void tdp_fiber_switch(tdp_fiber *from, tdp_fiber *to) {
    void *fake_stack = NULL;
    volatile bool has_left = false;
    getcontext(&from->context);
    if (!has_left) {
        has_left = true;
        jump(from, to, &fake_stack);
    }
    arrive(from, fake_stack);
}

/* makecontext passes only ints, so the fiber's address comes in two halves. */
static void enter(unsigned high, unsigned low) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    tdp_fiber *self = (tdp_fiber *)(uintptr_t)((uint64_t)high << 32 | low);
    arrive(self, NULL);
    self->run(self->argument, self);
    jump(self, self->home, NULL);
}

static void prepare_context(tdp_fiber *fiber) {
    getcontext(&fiber->context);
    uint64_t address = (uintptr_t)fiber;
    fiber->context.uc_stack = (stack_t){.ss_sp = (void *)fiber->stack, .ss_size = STACK_BYTES};
    fiber->context.uc_link = NULL;
    makecontext(&fiber->context, (void (*)(void))enter, 2, (unsigned)(address >> 32),
                (unsigned)address);
}

/* Mapping a stack takes longer than a small kernel runs, so a few are kept for the next machine. */
static _Atomic(char *) spare_stacks[SPARE_STACKS];

/* The start of a guard with a stack above it, or NULL. */
static char *take_stack(void) {
    for (int i = 0; i < SPARE_STACKS; i++) {
        char *spare = atomic_exchange(&spare_stacks[i], NULL);
        if (spare) {
            return spare;
        }
    }
    char *mapping = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (mapping != MAP_FAILED && mprotect(mapping, GUARD_BYTES, PROT_NONE) != 0) {
        munmap(mapping, GUARD_BYTES + STACK_BYTES);
        return NULL;
    }
    return mapping == MAP_FAILED ? NULL : mapping;
}

static void give_back_stack(char *mapping) {
    for (int i = 0; i < SPARE_STACKS; i++) {
        char *none = NULL;
        if (atomic_compare_exchange_strong(&spare_stacks[i], &none, mapping)) {
            return;
        }
    }
    munmap(mapping, GUARD_BYTES + STACK_BYTES);
}

tdp_fiber *tdp_fiber_new(void (*run)(void *argument, tdp_fiber *self), void *argument,
                         tdp_fiber *home) {
    tdp_fiber *fiber = malloc(sizeof *fiber);
    char *mapping = fiber ? take_stack() : NULL;
    if (!mapping) {
        free(fiber);
        return NULL;
    }
    *fiber = (tdp_fiber){.run = run,
                         .argument = argument,
                         .home = home,
                         .mapping = mapping,
                         .stack = mapping + GUARD_BYTES,
                         .stack_size = STACK_BYTES,
                         .tsan_fiber = __tsan_create_fiber ? __tsan_create_fiber(0) : NULL};
    prepare_context(fiber);
    return fiber;
}

void tdp_fiber_free(tdp_fiber *fiber) {
    if (__tsan_destroy_fiber) {
        __tsan_destroy_fiber(fiber->tsan_fiber);
    }
    give_back_stack(fiber->mapping);
    free(fiber);
}
