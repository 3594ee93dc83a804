/* An operator of your own: softmax over sequences of different lengths, packed end to end.
 *
 *     cc -O2 -shared -fPIC -Icore/include docs/examples/ragged_softmax.c -lm -o libragged.so
 *     build/tilediff fuzz --target ./libragged.so --cases 2000
 *
 * With -DFAULTY, the kernel forgets to rescale its sum when a later tile raises the maximum. */
#include <math.h>
#include <tilediff/plugin.h>
#include <tilediff/reference.h>

TD_OPERATOR(ragged_softmax,
            "x[total], starts[sequences + 1]: i32 in 0..total offsets -> y[total]") {
    const td_real *x = td_input("x");
    const int64_t *starts = td_integer_input("starts");
    td_real *y = td_output("y");
    for (int64_t s = 0; s < td_parameter("sequences"); s++) {
        int64_t first = starts[s], length = starts[s + 1] - first;
        td_real top = td_largest(x + first, length);
        for (int64_t i = first; i < first + length; i++) {
            y[i] = td_exp(td_sub(x[i], top));
        }
        td_real sum = td_sum(y + first, length);
        for (int64_t i = first; i < first + length; i++) {
            y[i] = td_div(y[i], sum);
        }
    }
}

const char tilediff_profile[] = "dtype=f32 layout=contiguous";

enum { TILE = 16 };

/* Online softmax: one pass gives both the maximum and the sum. */
static void softmax(const float *x, float *y, int32_t length) {
    float top = -INFINITY, sum = 0;
    for (int32_t start = 0; start < length; start += TILE) {
        int32_t end = start + TILE < length ? start + TILE : length;
        float new_top = top;
        for (int32_t i = start; i < end; i++) {
            new_top = fmaxf(new_top, x[i]);
        }
        float shift = new_top == -INFINITY ? 0 : new_top;
#ifndef FAULTY
        sum *= expf(top - shift);
#endif
        for (int32_t i = start; i < end; i++) {
            sum += expf(x[i] - shift);
        }
        top = new_top;
    }
    for (int32_t i = 0; i < length; i++) {
        y[i] = expf(x[i] - top) / sum;
    }
}

td_status tilediff_run(const td_call *call) {
    const float *x = td_tensor(call, "x")->data;
    const int32_t *starts = td_tensor(call, "starts")->data;
    float *y = td_tensor(call, "y")->data;
    for (int64_t s = 0; s < td_param(call, "sequences", 0); s++) {
        softmax(x + starts[s], y + starts[s], starts[s + 1] - starts[s]);
    }
    return TD_OK;
}
