#include "fuzz/targets/cpu_state.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#include "core/error.h"
#include "oracle/guard.h"

#if defined(__x86_64__)

/* The mode is MXCSR without its exception flags, with the x87 control word in bits 32 and up. Both
 * have a rounding field; the flush bits are MXCSR's FTZ and DAZ. */
static const uint64_t rounding_bits = 0x6000 | UINT64_C(0x0c00) << 32, flush_bits = 0x8040;

uint64_t td_float_mode(void) {
    uint32_t sse;
    uint16_t x87;
    __asm__ volatile("stmxcsr %0; fnstcw %1" : "=m"(sse), "=m"(x87));
    /* The low six bits of MXCSR are the exception flags. */
    return (sse & ~0x3fU) | (uint64_t)x87 << 32;
}

static void set_mode(uint64_t mode) {
    uint32_t sse = (uint32_t)mode;
    uint16_t x87 = (uint16_t)(mode >> 32);
    __asm__ volatile("ldmxcsr %0; fnclex; fldcw %1" : : "m"(sse), "m"(x87));
}

#elif defined(__aarch64__)

/* The mode is FPCR. The rounding bits are its RMode field, and the flush bits are FZ and FZ16. */
static const uint64_t rounding_bits = 3 << 22, flush_bits = 1 << 24 | 1 << 19;

uint64_t td_float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static void set_mode(uint64_t mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}

#else

#include <fenv.h>

static const uint64_t rounding_bits = UINT64_MAX, flush_bits = 0;

uint64_t td_float_mode(void) {
    return (uint64_t)fegetround();
}

static void set_mode(uint64_t mode) {
    fesetround((int)mode);
}

#endif

int td_float_mode_restore(uint64_t mode) {
    uint64_t changed = td_float_mode() ^ mode;
    if (changed) {
        set_mode(mode);
    }
    return (changed & rounding_bits ? TD_MODE_ROUNDING : 0) |
           (changed & flush_bits ? TD_MODE_FLUSH : 0) |
           (changed & ~(rounding_bits | flush_bits) ? TD_MODE_OTHER : 0);
}

/* A fault within STACK_FAULT_DISTANCE bytes of the stack pointer is taken for a stack overflow. */
enum { HANDLER_STACK_BYTES = 1 << 16, STACK_FAULT_DISTANCE = 1 << 16 };

/* A signal handler takes no argument of ours, so this one global is unavoidable. */
static struct {
    td_fatal_signal *crash;
    atomic_flag taken;
    _Alignas(16) char stack[HANDLER_STACK_BYTES];
} handler = {.taken = ATOMIC_FLAG_INIT};

static void read_context(const ucontext_t *context, td_fatal_signal *crash) {
    uint64_t stack = 0;
#if defined(__x86_64__)
    /* Bit 1 of a page fault's error code marks a write. */
    crash->access = context->uc_mcontext.gregs[REG_ERR] & 2 ? TD_ACCESS_WRITE : TD_ACCESS_READ;
    stack = (uint64_t)context->uc_mcontext.gregs[REG_RSP];
#elif defined(__aarch64__)
    stack = context->uc_mcontext.sp;
#else
    (void)context;
#endif
    /* Unsigned wrap-around makes this one comparison test both sides of the stack pointer. */
    crash->stack_overflow = stack && crash->address - (stack - STACK_FAULT_DISTANCE) <
                                         2 * (uint64_t)STACK_FAULT_DISTANCE;
}

static void on_signal(int number, siginfo_t *info, void *context) {
    /* Of several threads that fault together, the first reports. */
    while (atomic_flag_test_and_set(&handler.taken)) {
        pause();
    }
    td_fatal_signal crash = {.signal = number};
    /* si_addr is valid only for a memory fault: not for a signal that a process sent (si_code <=
     * 0), nor for a general protection fault (SI_KERNEL). */
    if ((number == SIGSEGV || number == SIGBUS) && info->si_code > 0 &&
        info->si_code != SI_KERNEL) {
        crash.has_address = true;
        crash.address = (uintptr_t)info->si_addr;
        read_context(context, &crash);
    }
    *handler.crash = crash;
    _exit(128 + number);
}

void td_catch_fatal_signals(td_fatal_signal *crash) {
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};
    handler.crash = crash;
    sigaltstack(&(stack_t){.ss_sp = handler.stack, .ss_size = sizeof handler.stack}, NULL);
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    for (int i = 0; i < TD_COUNT(fatal); i++) {
        sigaction(fatal[i], &action, NULL);
    }
}
