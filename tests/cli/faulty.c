/* The example convolution, made to misbehave in the way that -DFAULT=NAME chooses. */
#include <stdbool.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#define FIXED
#define tilediff_run run_correctly
#include "../../docs/examples/tail_fault.c" /* NOLINT(bugprone-suspicious-include) */
#undef tilediff_run

enum {
    NONE,
    CRASH,
    HANG,
    OVERREAD,
    SKIP,
    SCRIBBLE,
    REFUSE,
    DECLINE,
    FLAKY,
    STALE, /* from here on, the faults choose their own cases */
    SLOW_START,
    STALE_HANG,
    PAUSE,
    NARROW,
    WEARS_OUT,
    TWO,
    FIVE
};
#ifndef FAULT
#define FAULT NONE
#endif

static int64_t count_of(const DLTensor *tensor) {
    return tensor->shape[0] * tensor->strides[0];
}

static bool by_chance(void) {
    unsigned char byte = 0;
    return getrandom(&byte, 1, 0) == 1 && byte < 80;
}

/* Five conditions for a fault. The first holds in half of all cases, including the smallest. */
static bool meets_one_of_five(const td_call *call) {
    const DLTensor *w = td_tensor(call, "w");
    return w->shape[0] % 2 == 1 || (w->shape[1] > 16 && w->shape[1] % 16 != 0) ||
           td_param(call, "pad_end", 1) > 0 || td_param(call, "batch", 0) > 3 ||
           (td_param(call, "groups", 0) > 1 && td_tensor(call, "bias"));
}

TD_EXPORT td_status tilediff_run(const td_call *call) {
    static int64_t last_dilation;
    static bool started;
    static bool paused;
    static int calls;
    bool follows_dilation_3 = last_dilation == 3 && td_param(call, "dilation", 1) != 3;
    const DLTensor *x = td_tensor(call, "x");
    const DLTensor *y = td_tensor(call, "y");
    float *last_output = (float *)y->data + count_of(y) - 1;
    float poison = *last_output;
    bool triggered = td_param(call, "out_channels", 0) % 8 == 5;
    int fault = FAULT;
    if (!triggered && fault < STALE) {
        fault = NONE;
    }
    td_status status = run_correctly(call);

    if (fault == CRASH || (fault == TWO && triggered)) {
        abort();
    } else if (fault == HANG || (fault == STALE_HANG && follows_dilation_3)) {
        pause();
    } else if (fault == OVERREAD) {
        (void)((volatile float *)x->data)[count_of(x)];
    } else if (fault == SKIP) {
        *last_output = poison;
    } else if (fault == SCRIBBLE) {
        ((unsigned char *)x->data)[0] ^= 1;
    } else if (fault == REFUSE || fault == DECLINE) {
        return td_reply(call, fault == REFUSE ? TD_FAILED : TD_UNSUPPORTED, "no \"room\"\x1b[2J");
    } else if (fault == NARROW && *last_output > 256 && *last_output < 1e4F) {
        *last_output = 256;
    } else if (fault == SLOW_START && !started) {
        usleep(600000);
    } else if (fault == STALE_HANG && !started) {
        usleep(110000);
    } else if (fault == PAUSE && follows_dilation_3 && !paused) {
        usleep(400000);
        paused = true;
    } else if ((fault == FLAKY && by_chance()) || (fault == WEARS_OUT && ++calls > 30) ||
               (fault == STALE && follows_dilation_3) ||
               (fault == FIVE && meets_one_of_five(call)) ||
               (fault == TWO && td_param(call, "stride", 0) == 3 && td_tensor(call, "bias"))) {
        *last_output += 1;
    }
    started = true;
    last_dilation = td_param(call, "dilation", 1);
    return status;
}
