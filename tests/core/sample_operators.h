/* Operators without references, which together use every form that a signature has. Frozen
 * checksums depend on these signatures, so add new ones instead of changing them. */
#ifndef TD_TESTS_CORE_SAMPLE_OPERATORS_H
#define TD_TESTS_CORE_SAMPLE_OPERATORS_H

#include "core/registry.h"
#include "tests/unit.h"

static const struct {
    const char *name, *signature;
} sample_operators[] = {
    {"norm", "x[rows, n], w[n], bias?[n], eps in 1e-6..1e-3, slope in -2.0..2.0 -> y[rows, n]"},
    {"loss", "logits[rows, classes], labels[rows]: i64 in 0..classes-1 -> loss[rows]: f32"},
    {"pool", "x[rows, n], kernel in 1..n, stride in 1..4 -> y[rows, (n - kernel) // stride + 1]"},
    {"store", "x[tokens, d], slots[tokens]: i32 in 0..size-1 distinct, cache[size, d] -> cache"},
    {"ragged", "x[total, d], starts[sequences + 1]: i32 in 0..total offsets, total in 0.. "
               "-> y[sequences, d]"},
    {"requantise", "a[m, k]: i8, b[k, n]: u8, zero in -128..127, scale[n]: f32 in 0.001..0.1 "
                   "-> y[m, n]: i8"},
    {"top", "x[rows, n] distinct, p[n]: f8e4m3 distinct, q[n]: i32 distinct, rows in 0.. "
            "-> top[rows], index[rows]: i64"},
    {"types", "a[n]: f8e4m3, b[n]: f8e5m2, c[n]: bool, d[n]: i32, e[n]: i64, f[n]: f16 in 0.., "
              "g[n] in -1..1, h[]: bf16 -> y[]"},
    {"heads", "q[heads * group, m, 2 * half], k[heads, n, 2 * half], half in 8..32, "
              "window in 0..n, causal in 0..1 -> y[heads * group, m, n + 3]"},
    {"fixed", "x[4, 4] -> y[4]"},
};

static inline const td_op *define_sample(int index) {
    static char nowhere; /* an operator with a source counts as defined */
    td_error error;
    const td_op *op = td_op_define(sample_operators[index].name, sample_operators[index].signature,
                                   (td_op_source *)&nowhere, &error);
    if (!op) {
        fail_msg("%s: %s", sample_operators[index].name, error.text);
    }
    return op;
}

#endif
