/* Operators with each kind of output, written with C++'s operators. The variant "wrong" plants a
 * fault in each kernel. */
#include <math.h>
#include <tilediff/plugin.h>
#include <tilediff/reference.h>

TD_OPERATOR(infix, "x[n] in -4.0..4.0 -> y[n]") {
    const td_real *x = td_input("x");
    td_real *y = td_output("y");
    for (int64_t i = 0; i < td_parameter("n"); i++) {
        td_real t = (2 - x[i]) / (x[i] * x[i] + 1);
        t += -x[i];
        t *= 3;
        t -= 1 / (5 + x[i]);
        t /= 7;
        y[i] = t + (x[i] < 1) + 2 * (x[i] <= 1) + 4 * (x[i] > -1) + 8 * (-1 >= x[i]) +
               16 * (x[i] == 2) + 32 * (x[i] != 3);
    }
}

TD_OPERATOR(requantise, "x[n]: i32 in -2000..2000 -> y[n]: i8") {
    for (int64_t i = 0; i < td_parameter("n"); i++) {
        td_output("y")[i] = td_quantise(td_input_as_reals("x")[i] / 10, -128, 127);
    }
}

TD_OPERATOR(exceeds, "x[n]: i32 in 0..9 -> y[n]: bool") {
    for (int64_t i = 0; i < td_parameter("n"); i++) {
        td_output("y")[i] = td_input_as_reals("x")[i] / 10 > 0.3;
    }
}

TD_OPERATOR(halve, "x[n]: f8e5m2 in 1.0..64.0 -> y[n]: f8e5m2") {
    for (int64_t i = 0; i < td_parameter("n"); i++) {
        td_output("y")[i] = td_input("x")[i] / 2;
    }
}

TD_OPERATOR(likeliest, "x[n] in -4.0..4.0 -> y[]: i64") {
    int64_t n = td_parameter("n");
    td_real *p = td_zeros(n);
    for (int64_t i = 0; i < n; i++) {
        p[i] = td_exp(td_input("x")[i]);
    }
    *td_output("y") = td_argmax(p, n);
}

TD_OPERATOR(add_all, "x[n] in -4.0..4.0, n in 0.., y[] in 1.0..4.0 -> y") {
    *td_output("y") += td_sum(td_input("x"), td_parameter("n"));
}

template <typename T> static T *data(const td_call *call, const char *name) {
    return static_cast<T *>(td_tensor(call, name)->data);
}

static float infix(float x, bool wrong) {
    float t = (((2 - x) / (x * x + 1) - x) * 3 - 1 / (5 + x)) / 7;
    return t + float((wrong ? x <= 1 : x < 1) + 2 * (x <= 1) + 4 * (x > -1) + 8 * (x <= -1) +
                     16 * (x == 2) + 32 * (x != 3));
}

const char tilediff_profile[] = "dtype=f32 layout=contiguous";

/* Where the reference leaves a choice, the correct kernels choose otherwise than its value. */
td_status tilediff_run(const td_call *call) {
    const bool wrong = strcmp(call->variant, "wrong") == 0;
    const auto is = [call](const char *op) { return strcmp(call->op, op) == 0; };
    const float *x = data<float>(call, "x");
    const int32_t *whole = data<int32_t>(call, "x");
    for (int64_t i = 0, best = 0, n = td_param(call, "n", 0); i < n; i++) {
        if (is("infix")) {
            data<float>(call, "y")[i] = infix(x[i], wrong);
        } else if (is("requantise")) {
            float rounded = floorf(float(whole[i] + (wrong ? 6 : 5)) / 10);
            data<int8_t>(call, "y")[i] = int8_t(fminf(fmaxf(rounded, -128), 127));
        } else if (is("exceeds")) {
            data<uint8_t>(call, "y")[i] = whole[i] >= (wrong ? 2 : 3);
        } else if (is("halve")) {
            data<uint8_t>(call, "y")[i] = uint8_t(data<uint8_t>(call, "x")[i] - (wrong ? 5 : 4));
        } else if (is("likeliest")) {
            best = x[i] >= x[best] && !(wrong && i == n - 1) ? i : best;
            *data<int64_t>(call, "y") = best;
        } else {
            *data<float>(call, "y") += x[i];
        }
    }
    if (wrong && is("add_all") && td_param(call, "n", 0) == 0) {
        *data<float>(call, "y") = 0;
    }
    return TD_OK;
}
