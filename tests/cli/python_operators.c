/* Operators with each kind of argument and result, for test_python_signatures.py. */
#include <tilediff/reference.h>

TD_OPERATOR(affine, "x[N], shift?[N], gain[], negate in 0..1, step in 0.5..2.0 -> y[N]") {
    const td_real *x = td_input("x"), *shift = td_input("shift");
    td_real factor = td_mul(td_input("gain")[0], td_real_parameter("step"));
    td_real *y = td_output("y");
    for (int64_t i = 0; i < td_parameter("N"); i++) {
        y[i] = td_mul(x[i], td_parameter("negate") ? td_neg(factor) : factor);
        if (shift) {
            y[i] = td_add(y[i], shift[i]);
        }
    }
}

TD_OPERATOR(exchange, "x[n], cache[n], n in 0.. -> cache, old[n]") {
    for (int64_t i = 0; i < td_parameter("n"); i++) {
        td_output("old")[i] = td_input("cache")[i];
        td_output("cache")[i] = td_input("x")[i];
    }
}

TD_OPERATOR(pick, "x[n], at[m]: i64 in 0..n-1, keep[m]: bool -> y[m], copy[m]: i64") {
    const int64_t *at = td_integer_input("at"), *keep = td_integer_input("keep");
    for (int64_t i = 0; i < td_parameter("m"); i++) {
        td_output("y")[i] = keep[i] ? td_input("x")[at[i]] : td_constant(0);
        td_output("copy")[i] = td_integer(at[i]);
    }
}
