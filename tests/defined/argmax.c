/* Two outputs, one of them an index. With -DFAULTY, a tie between two lanes goes to the lower lane
 * and not to the lower index. */
#include <tilediff/plugin.h>
#include <tilediff/reference.h>

TD_OPERATOR(argmax, "x[rows, n] -> top[rows], index[rows]: i64") {
    int64_t n = td_parameter("n");
    const td_real *x = td_input("x");
    td_real *top = td_output("top"), *index = td_output("index");
    for (int64_t row = 0; row < td_parameter("rows"); row++) {
        top[row] = td_largest(x + row * n, n);
        index[row] = td_argmax(x + row * n, n);
    }
}

const char tilediff_profile[] = "dtype=f32 layout=contiguous";

enum { LANES = 8 };

static int64_t argmax(const float *x, int64_t n) {
    int64_t best = 0;
    for (int64_t lane = 0; lane < LANES && lane < n; lane++) {
        int64_t own = lane;
        for (int64_t i = lane; i < n; i += LANES) {
            own = x[i] > x[own] ? i : own;
        }
#ifndef FAULTY
        best = x[own] == x[best] && own < best ? own : best;
#endif
        best = x[own] > x[best] ? own : best;
    }
    return best;
}

td_status tilediff_run(const td_call *call) {
    int64_t n = td_param(call, "n", 0);
    const float *x = td_tensor(call, "x")->data;
    float *top = td_tensor(call, "top")->data;
    int64_t *index = td_tensor(call, "index")->data;
    for (int64_t row = 0; row < td_param(call, "rows", 0); row++, x += n) {
        index[row] = argmax(x, n);
        top[row] = x[index[row]];
    }
    return TD_OK;
}
