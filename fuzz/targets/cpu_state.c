#include "fuzz/targets/cpu_state.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#include "core/error.h"
#include "fuzz/targets/call_stack.h"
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
    pid_t worker; /* and not a child that the kernel forked */
    bool in_call;
    atomic_flag taken;
    _Alignas(16) char stack[HANDLER_STACK_BYTES];
} handler = {.taken = ATOMIC_FLAG_INIT};

typedef struct {
    const void *pc, *sp; /* NULL on other CPUs */
    td_access access;    /* of a page fault */
} registers;

static registers read_registers(const ucontext_t *context) {
    registers cpu = {.access = TD_ACCESS_UNKNOWN};
#if defined(__x86_64__)
    const greg_t *saved = context->uc_mcontext.gregs;
    memcpy((void *)&cpu.pc, &saved[REG_RIP], sizeof cpu.pc);
    memcpy((void *)&cpu.sp, &saved[REG_RSP], sizeof cpu.sp);
    /* Bit 1 of a page fault's error code marks a write. */
    cpu.access = saved[REG_ERR] & 2 ? TD_ACCESS_WRITE : TD_ACCESS_READ;
#elif defined(__aarch64__)
    memcpy((void *)&cpu.pc, &context->uc_mcontext.pc, sizeof cpu.pc);
    memcpy((void *)&cpu.sp, &context->uc_mcontext.sp, sizeof cpu.sp);
#else
    (void)context;
#endif
    return cpu;
}

/* Reading the stack may fault, or wait for a lock that the kernel held. Either ends the process
 * with another signal, so the rest of the record must be complete by now. */
static void record_site(registers cpu) {
    sigset_t alarm_only;
    sigemptyset(&alarm_only);
    sigaddset(&alarm_only, SIGALRM);
    signal(SIGALRM, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &alarm_only, NULL);
    alarm(1);
    td_call_stack_describe(cpu.pc, cpu.sp, handler.crash);
}

static void on_signal(int number, siginfo_t *info, void *context) {
    /* Of several threads that fault together, the first reports. */
    while (atomic_flag_test_and_set(&handler.taken)) {
        pause();
    }
    registers cpu = read_registers(context);
    td_fatal_signal crash = {.signal = number};
    /* si_addr is valid only for a memory fault: not for a signal that a process sent (si_code <=
     * 0), nor for a general protection fault (SI_KERNEL). */
    if ((number == SIGSEGV || number == SIGBUS) && info->si_code > 0 &&
        info->si_code != SI_KERNEL) {
        crash.has_address = true;
        crash.address = (uintptr_t)info->si_addr;
        crash.access = cpu.access;
        /* Unsigned wrap-around makes this one comparison test both sides of the stack pointer. */
        crash.stack_overflow =
            cpu.sp && crash.address - ((uintptr_t)cpu.sp - STACK_FAULT_DISTANCE) <
                          2 * (uint64_t)STACK_FAULT_DISTANCE;
    }
    *handler.crash = crash;
    record_site(cpu);
    _exit(128 + number);
}

static void on_exit_called(void) {
    if (handler.in_call && getpid() == handler.worker) {
        td_call_stack_describe(__builtin_return_address(0), NULL, handler.crash);
    }
}

void td_note_in_call(bool in_call) {
    handler.in_call = in_call;
}

void td_catch_fatal_signals(td_fatal_signal *crash) {
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};
    handler.crash = crash;
    handler.worker = getpid();
    td_call_stack_prepare();
    atexit(on_exit_called);
    sigaltstack(&(stack_t){.ss_sp = handler.stack, .ss_size = sizeof handler.stack}, NULL);
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    for (int i = 0; i < TD_COUNT(fatal); i++) {
        sigaction(fatal[i], &action, NULL);
    }
}
