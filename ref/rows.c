/* The operators that normalise each row of a matrix. */
#include <tilediff/reference.h>

static void softmax(void) {
    int64_t rows = td_parameter("rows"), n = td_parameter("n");
    const td_real *x = td_input("x");
    td_real *y = td_output("y");
    for (int64_t row = 0; row < rows; row++, x += n, y += n) {
        td_real top = td_largest(x, n);
        for (int64_t i = 0; i < n; i++) {
            y[i] = td_exp(td_sub(x[i], top));
        }
        td_real sum = td_sum(y, n);
        for (int64_t i = 0; i < n; i++) {
            y[i] = td_div(y[i], sum);
        }
    }
}

const td_operator td_defined_softmax = {.name = "softmax",
                                        .signature = "x[rows, n] -> y[rows, n]",
                                        .help = "softmax over each row",
                                        .reference = softmax};

static void layer_norm(void) {
    int64_t rows = td_parameter("rows"), n = td_parameter("n");
    const td_real *x = td_input("x"), *w = td_input("w"), *bias = td_input("bias");
    td_real eps = td_real_parameter("eps"), *y = td_output("y");
    for (int64_t row = 0; row < rows; row++, x += n, y += n) {
        td_real mean = td_broadcast(td_mean(x, n));
        td_real deviation = td_sqrt(td_add(td_variance(x, n), eps));
        for (int64_t i = 0; i < n; i++) {
            y[i] = td_mul(td_div(td_sub(x[i], mean), deviation), w[i]);
            if (bias) {
                y[i] = td_add(y[i], bias[i]);
            }
        }
    }
}

const td_operator td_defined_layer_norm = {
    .name = "layer_norm",
    .signature = "x[rows, n], w[n], bias?[n], eps in 1e-6..1e-3 -> y[rows, n]",
    .help = "(x - mean) / sqrt(variance + eps) * w + bias, over each row",
    .reference = layer_norm};

static void rms_norm(void) {
    int64_t rows = td_parameter("rows"), n = td_parameter("n");
    const td_real *x = td_input("x"), *w = td_input("w");
    td_real eps = td_real_parameter("eps"), *y = td_output("y"), *squares = td_zeros(n);
    for (int64_t row = 0; row < rows; row++, x += n, y += n) {
        for (int64_t i = 0; i < n; i++) {
            squares[i] = td_mul(x[i], x[i]);
        }
        td_real rms = td_sqrt(td_add(td_mean(squares, n), eps));
        for (int64_t i = 0; i < n; i++) {
            y[i] = td_mul(td_div(x[i], rms), w[i]);
        }
    }
}

const td_operator td_defined_rms_norm = {
    .name = "rms_norm",
    .signature = "x[rows, n], w[n], eps in 1e-6..1e-3 -> y[rows, n]",
    .help = "x / sqrt(mean of squares + eps) * w, over each row",
    .reference = rms_norm};
