#include "cli/emit/c_test/memory.h"

/* ---- Calling the kernel. ---- */

#pragma weak tilediff_describe
#pragma weak tilediff_prepare
#pragma weak tilediff_release

enum { TEXT_SIZE = 1 << 16, MESSAGE_SIZE = 2048, CHILD_PASSED = 86 };

/* Rounding, flushing and exception masks, without the flags that arithmetic raises. */
static uint64_t float_mode(void) {
#if defined(__x86_64__)
    uint32_t sse;
    uint16_t x87;
    __asm__ volatile("stmxcsr %0; fnstcw %1" : "=m"(sse), "=m"(x87));
    return (sse & ~0x3fU) | (uint64_t)x87 << 32;
#elif defined(__aarch64__)
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
#else
    return (uint64_t)fegetround();
#endif
}

static void on_signal(int number, siginfo_t *info, void *context) {
    (void)context;
    if (number == SIGALRM) {
        stop(FAILED, "timeout: the call did not return in time");
    }
    for (int t = 0; now.call && t < now.call->tensor_count; t++) {
        const memory_slot *slot = &now.slots[now.call->tensors[t].slot];
        int64_t at = (int64_t)((uintptr_t)info->si_addr - (uintptr_t)slot->memory);
        if (at >= -GUARD_BYTES && at < slot->size + GUARD_BYTES) {
            trespass("access", &now.call->tensors[t], at);
        }
    }
    stop(FAILED, "crash: %s", strsignal(number));
}

static void catch_signals(void) {
    struct sigaction action;
    memset(&action, 0, sizeof action);
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGBUS, &action, NULL);
    sigaction(SIGALRM, &action, NULL);
}

static void set_alarm(double seconds) {
#ifdef TEST_SECONDS
    seconds = seconds > 0 ? TEST_SECONDS : 0;
#endif
    struct itimerval timer = {{0, 0}, {(time_t)seconds, (suseconds_t)(fmod(seconds, 1) * 1e6)}};
    setitimer(ITIMER_REAL, &timer, NULL);
}

static void describe(const char *variant) {
    static char texts[5][TEXT_SIZE];
    td_description about = {TD_ABI_VERSION, sizeof about, variant,  TEXT_SIZE, texts[0],
                            texts[1],       texts[2],     texts[3], texts[4]};
    if (tilediff_describe && tilediff_describe(&about) != TD_OK) {
        stop(BROKEN, "tilediff_describe failed: %.1000s", about.message);
    }
}

static td_status invoke(td_call *call) {
    void *state = NULL;
    td_status status = tilediff_prepare ? tilediff_prepare(call, &state) : TD_OK;
    if (status == TD_OK) {
        call->state = state;
        status = tilediff_run(call);
        if (tilediff_prepare && tilediff_release) {
            tilediff_release(state);
        }
    }
    return status;
}

static td_status arm_and_invoke(const test_call *what, char *message) {
    static const uint8_t codes[] = {kDLFloat, kDLFloat, kDLBfloat, kDLInt, kDLInt};
    test_tensor copies[MAX_TENSORS];
    td_named_tensor tensors[MAX_TENSORS];
    for (int t = 0; t < what->tensor_count; t++) {
        test_tensor *from = &copies[t];
        *from = what->tensors[t];
        DLDataType type = {codes[from->type], (uint8_t)(8 * size_of(from->type)), 1};
        DLTensor tensor = {arm(from), {kDLCPU, 0}, from->rank, type, from->shape, from->strides, 0};
        td_named_tensor named = {from->name, tensor, from->axes != NULL};
        tensors[t] = named;
    }
    td_call call;
    memset(&call, 0, sizeof call);
    call.abi_version = TD_ABI_VERSION;
    call.size = sizeof call;
    call.op = what->op;
    call.dtype = what->dtype;
    call.layout = what->layout;
    call.variant = tilediff_test_case.variant;
    call.threads = what->threads;
    call.tensor_count = what->tensor_count;
    call.param_count = what->param_count;
    call.hint_count = what->hint_count;
    call.tensors = tensors;
    call.params = what->params;
    call.hints = what->hints;
    call.message = message;
    call.message_size = MESSAGE_SIZE;
    set_alarm(what->seconds);
    td_status status = invoke(&call);
    set_alarm(0);
    return status;
}

/* Returns only if the call passes, or is an earlier one that the kernel declines. */
static void check_call(const test_call *what, guard_side guard) {
    char message[MESSAGE_SIZE + 1] = "";
    now.call = what;
    now.guard = guard;
    uint64_t mode = float_mode();
    td_status status = arm_and_invoke(what, message);
    for (int t = 0; t < what->tensor_count; t++) {
        check_memory(&what->tensors[t]);
    }
    if (float_mode() != mode) {
        stop(FAILED, "input-modified: the floating-point mode was left changed");
    }
    if (status == TD_UNSUPPORTED && now.number + 1 < tilediff_test_case.call_count) {
        fprintf(stderr, "warning: the kernel declines call %d: %s\n", now.number + 1, message);
        return;
    }
    if (status == TD_UNSUPPORTED) {
        stop(DECLINED, "the kernel declines the case: %s", message);
    }
    if (status != TD_OK) {
        stop(FAILED, "%s (status %d): %s", status == TD_HAZARD ? "hazard" : "error", (int)status,
             message);
    }
    for (int t = 0; t < what->tensor_count; t++) {
        if (what->tensors[t].axes) {
            check_output(&what->tensors[t]);
        }
    }
}

static void check_case(const test_case *test) {
    now.exit_base = CHILD_PASSED;
    setvbuf(stdout, NULL, _IONBF, 0);
    map_slots(test);
    catch_signals();
    describe(test->variant);
    for (int repeat = 0; repeat < test->repeats; repeat++) {
        for (now.number = 0; now.number < test->call_count; now.number++) {
            const test_call *what = test->calls[now.number];
            check_call(what, what->guard == BOTH ? END : what->guard);
            if (what->guard == BOTH) {
                check_call(what, START);
            }
        }
    }
    printf("PASS: %s\n", now.call->summary);
}

/* The kernel runs in a child, so that neither exit(0) nor any signal can pass for success. The
 * child starts afresh where it can, as threads that constructors made do not survive fork. */
static int check_in_child(char *program) {
    char flag[] = "--child";
    char *arguments[] = {program, flag, NULL};
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        execvp(program, arguments);
        check_case(&tilediff_test_case);
        _exit(CHILD_PASSED);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0) {
        stop(BROKEN, "cannot run a child process");
    }
    if (WIFSIGNALED(status)) {
        stop(FAILED, "crash: %s", strsignal(WTERMSIG(status)));
    }
    status = WEXITSTATUS(status);
    if (status < CHILD_PASSED || status > CHILD_PASSED + DECLINED) {
        stop(FAILED, "crash: the kernel exited with status %d", status);
    }
    return status - CHILD_PASSED;
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "--child") == 0) {
        check_case(&tilediff_test_case);
        return CHILD_PASSED;
    }
    return check_in_child(argv[0]);
}
