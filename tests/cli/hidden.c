/* A correct conv2d with one fault, chosen as libhidden.so:NAME, for tests of the engines. */
#include <tilediff/plugin.h>

#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#define FIXED
#define tilediff_run correct_run
#include "../../docs/examples/tail_fault.c" /* NOLINT(bugprone-suspicious-include) */
#undef tilediff_run

static bool is(const td_call *call, const char *fault) {
    return strcmp(call->variant, fault) == 0;
}

/* Each comparison is a branch of its own, so edge coverage guides a fuzzer step by step. */
static bool meets_in_steps(const td_call *call) {
    return td_param(call, "in_channels", 0) == 23 && td_param(call, "out_channels", 0) == 41 &&
           td_param(call, "size", 0) == 19 && td_param(call, "pad_end", 1) == 6;
}

/* All four comparisons share one branch, as in optimised code, so edge coverage is no guide. */
static bool meets_at_once(const td_call *call) {
    return (td_param(call, "in_channels", 0) == 37) + (td_param(call, "batch", 0) == 11) +
               (td_param(call, "size", 1) == 53) + (td_param(call, "stride", 0) == 13) ==
           4;
}

/* Harmless in an ordinary build, since the allocator rounds up. */
static void read_past_scratch(void) {
    volatile size_t size = 3;
    volatile char *scratch = calloc(size, 1);
    scratch[0] = scratch[size];
    free((void *)scratch);
}

static void misuse_memory(const td_call *call) {
    const DLTensor *x = td_tensor(call, "x");
    volatile float *input = x->data;
    if (is(call, "overread")) {
        (void)input[x->shape[0] * x->shape[1] * x->shape[2] * x->shape[3]];
    } else if (is(call, "modify")) {
        input[0] = input[0] == 1 ? 2 : 1;
    } else if (is(call, "scratch")) {
        read_past_scratch();
    } else if (is(call, "hang")) {
        pause();
    }
}

td_status tilediff_run(const td_call *call) {
    bool batched = td_param(call, "batch", 0) > 1;
    if (is(call, "always") || (is(call, "two") && batched)) {
        abort();
    }
    if (is(call, "unwritten") && batched) {
        return TD_OK;
    }
    td_status status = correct_run(call);
    if (batched) {
        misuse_memory(call);
    }
    if ((is(call, "steps") && meets_in_steps(call)) ||
        (is(call, "merged") && meets_at_once(call)) ||
        (is(call, "two") && td_param(call, "in_channels", 0) == 7)) {
        *(float *)td_tensor(call, "y")->data += 1;
    }
    return status;
}
