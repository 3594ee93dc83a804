/* A sum_pool1d plug-in, for docs/adding-an-operator.md. With -DFAULTY it drops what follows the
 * last whole block of taps. */
#include <tilediff/plugin.h>

const char tilediff_profile[] = "op=sum_pool1d dtype=f32 layout=contiguous,strided";

enum { BLOCK = 8 };

static float sum_window(const float *signal, const DLTensor *x, int64_t start, int64_t taps) {
#ifdef FAULTY
    taps = taps > BLOCK ? taps / BLOCK * BLOCK : taps;
#endif
    float sum = 0;
    for (int64_t at = start; at < start + taps; at++) {
        sum += at >= 0 && at < x->shape[2] ? signal[at * x->strides[2]] : 0;
    }
    return sum;
}

td_status tilediff_run(const td_call *call) {
    const DLTensor *x = td_tensor(call, "x");
    const DLTensor *y = td_tensor(call, "y");
    int64_t kernel = td_param(call, "kernel", 0);
    int64_t stride = td_param(call, "stride", 0);
    int64_t pad = td_param(call, "pad", 0);
    float *next = y->data;
    for (int64_t n = 0; n < y->shape[0]; n++) {
        for (int64_t channel = 0; channel < y->shape[1]; channel++) {
            const float *signal = (float *)x->data + n * x->strides[0] + channel * x->strides[1];
            for (int64_t column = 0; column < y->shape[2]; column++) {
                *next++ = sum_window(signal, x, column * stride - pad, kernel);
            }
        }
    }
    return TD_OK;
}
