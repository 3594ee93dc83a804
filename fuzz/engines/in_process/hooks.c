/* The functions that -fsanitize=fuzzer-no-link and AFL_LLVM_CMPLOG put before comparisons. They
 * replace the engines' own, which look for compared values among an input's bytes and so cannot
 * tell one small parameter from another.
 */
#include "fuzz/engines/in_process/harness.h"

#pragma GCC visibility push(default)
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

enum { MAX_OPERANDS = 64 }; /* per comparison; a switch has one for each label */
enum { TRACED_VISITS = 4 };

static inline size_t slot_of(const void *caller) {
    return (uintptr_t)caller / 4 % TD_VISIT_COUNTERS;
}

/* Only the first few visits to a comparison in a call are traced. The rest of a loop would tell
 * nothing new, at many times the cost of the kernel. */
static inline bool should_trace(const void *caller) {
    uint8_t *visits = &td_the_harness.visits[slot_of(caller)];
    return __builtin_expect(*visits < TRACED_VISITS, 0) && td_the_harness.tracing && ++*visits;
}

static void trace(const void *caller, uint64_t operand, uint64_t value, uint64_t other_value) {
    /* No shape field is as large as an address, and UBSan compares several at each access. */
    if ((int64_t)value > INT64_C(1) << 40) {
        return;
    }
    uint32_t match =
        td_trace_comparison(&td_the_harness.trace, (uintptr_t)caller * MAX_OPERANDS + operand,
                            (int64_t)value, (int64_t)other_value);
    if (match) {
        td_features_mark(match);
    }
}

/* Most comparisons test no shape field. Candidates never come back, so such a one is remembered
 * and not looked up again. This stays out of line, so that a hook which traces nothing saves no
 * registers. */
__attribute__((noinline)) static void trace_pair(const void *caller, uint64_t left, uint64_t right,
                                                 bool right_is_constant) {
    td_harness *self = &td_the_harness;
    size_t slot = slot_of(caller);
    /* The slot stands for the low 16 bits of the address. */
    uint32_t key = (uint32_t)(uintptr_t)caller >> 16 << 16 | self->trace.axes << 8 | self->trace.op;
    if (self->fruitless[slot] != key) {
        self->trace.has_candidates = false;
        trace(caller, 0, left, right);
        if (!right_is_constant) {
            trace(caller, 1, right, left);
        }
        if (self->trace.has_candidates) {
            return;
        }
        self->fruitless[slot] = key;
    }
    self->visits[slot] = TRACED_VISITS;
}

static inline void trace_constant(const void *caller, uint64_t value, uint64_t constant) {
    if (should_trace(caller)) {
        trace_pair(caller, value, constant, true);
    }
}

static inline void trace_both(const void *caller, uint64_t left, uint64_t right) {
    if (should_trace(caller)) {
        trace_pair(caller, left, right, false);
    }
}

void __sanitizer_cov_trace_const_cmp2(uint16_t constant, uint16_t value) {
    trace_constant(__builtin_return_address(0), value, constant);
}

void __sanitizer_cov_trace_const_cmp4(uint32_t constant, uint32_t value) {
    trace_constant(__builtin_return_address(0), value, constant);
}

void __sanitizer_cov_trace_const_cmp8(uint64_t constant, uint64_t value) {
    trace_constant(__builtin_return_address(0), value, constant);
}

void __sanitizer_cov_trace_cmp4(uint32_t left, uint32_t right) {
    trace_both(__builtin_return_address(0), left, right);
}

void __sanitizer_cov_trace_cmp8(uint64_t left, uint64_t right) {
    trace_both(__builtin_return_address(0), left, right);
}

/* labels[0] is the number of case labels, labels[1] their width in bits, and the labels follow. */
void __sanitizer_cov_trace_switch(uint64_t value, const uint64_t *labels) {
    uint64_t count = should_trace(__builtin_return_address(0)) ? labels[0] : 0;
    for (uint64_t i = 0; i < count && i < MAX_OPERANDS; i++) {
        trace(__builtin_return_address(0), i, value, labels[2 + i]);
    }
}

/* AFL++ puts a constant on the right, and adds a third argument that we have no use for. */
void __cmplog_ins_hook4(uint32_t left, uint32_t right) {
    trace_both(__builtin_return_address(0), left, right);
}

void __cmplog_ins_hook8(uint64_t left, uint64_t right) {
    trace_both(__builtin_return_address(0), left, right);
}

/* The engines' own hooks for the rest would fill tables that our mutator never reads. No case holds
 * free text, and a parameter is seldom compared in a byte. */
#define IGNORE(hook)                                                                               \
    void hook(void) {                                                                              \
    }

IGNORE(__sanitizer_cov_trace_const_cmp1)
IGNORE(__sanitizer_cov_trace_cmp1)
IGNORE(__sanitizer_cov_trace_cmp2)
IGNORE(__sanitizer_cov_trace_pc_indir)
IGNORE(__sanitizer_weak_hook_memcmp)
IGNORE(__sanitizer_weak_hook_memmem)
IGNORE(__sanitizer_weak_hook_strcasecmp)
IGNORE(__sanitizer_weak_hook_strcmp)
IGNORE(__sanitizer_weak_hook_strncmp)
IGNORE(__sanitizer_weak_hook_strstr)
IGNORE(__cmplog_ins_hook1)
IGNORE(__cmplog_ins_hook2)
IGNORE(__cmplog_rtn_hook)
IGNORE(__cmplog_rtn_hook_str)

/* tilediff keeps only the end of a report, which ASan's legend of shadow bytes would fill. */
const char *__asan_default_options(void) {
    return "print_legend=0:detect_leaks=0";
}

/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#pragma GCC visibility pop
