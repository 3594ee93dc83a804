/* A convolution with a fused ReLU. With -DFAULTY, the ReLU is applied after each block of input
 * channels. */
#include <tilediff/plugin.h>
#include <tilediff/reference.h>

typedef struct {
    int64_t batch, c, h, wide, k, r, s, stride, pad, rows, columns;
} shape;

static shape with_output(shape g) {
    g.rows = (g.h + 2 * g.pad - g.r) / g.stride + 1;
    g.columns = (g.wide + 2 * g.pad - g.s) / g.stride + 1;
    return g;
}

/* The element of x that term t of output element o reads; -1 in the padding. */
static int64_t source(const shape *g, int64_t o, int64_t t) {
    int64_t image = o / (g->k * g->rows * g->columns), channel = t / (g->r * g->s);
    int64_t row = o / g->columns % g->rows * g->stride + t / g->s % g->r - g->pad;
    int64_t column = o % g->columns * g->stride + t % g->s - g->pad;
    if (row < 0 || row >= g->h || column < 0 || column >= g->wide) {
        return -1;
    }
    return ((image * g->c + channel) * g->h + row) * g->wide + column;
}

TD_OPERATOR(conv_relu, "x[batch, c, h, wide], w[k, c, r, s], bias?[k], stride in 1..4, pad in 0..3"
                       " -> y[batch, k, (h + 2 * pad - r) // stride + 1,"
                       " (wide + 2 * pad - s) // stride + 1]") {
    shape g =
        with_output((shape){td_parameter("batch"), td_parameter("c"), td_parameter("h"),
                            td_parameter("wide"), td_parameter("k"), td_parameter("r"),
                            td_parameter("s"), td_parameter("stride"), td_parameter("pad"), 0, 0});
    const td_real *x = td_input("x"), *w = td_input("w"), *bias = td_input("bias");
    int64_t terms = g.c * g.r * g.s, pixels = g.rows * g.columns;
    td_real *y = td_output("y"), *window = td_zeros(terms), zero = td_constant(0);
    for (int64_t o = 0; o < g.batch * g.k * pixels; o++) {
        int64_t channel = o / pixels % g.k;
        for (int64_t t = 0; t < terms; t++) {
            int64_t at = source(&g, o, t);
            window[t] = at < 0 ? zero : x[at];
        }
        td_real sum = td_dot(window, 1, w + channel * terms, 1, terms);
        y[o] = td_maximum(bias ? td_add(sum, bias[channel]) : sum, zero);
    }
}

const char tilediff_profile[] = "dtype=f32 layout=contiguous";

enum { BLOCK = 16 };

td_status tilediff_run(const td_call *call) {
    const DLTensor *input = td_tensor(call, "x"), *weights = td_tensor(call, "w");
    const DLTensor *bias = td_tensor(call, "bias");
    shape g =
        with_output((shape){input->shape[0], input->shape[1], input->shape[2], input->shape[3],
                            weights->shape[0], weights->shape[2], weights->shape[3],
                            td_param(call, "stride", 0), td_param(call, "pad", 0), 0, 0});
    const float *x = input->data, *w = weights->data;
    float *y = td_tensor(call, "y")->data;
    int64_t terms = g.c * g.r * g.s, pixels = g.rows * g.columns;
    for (int64_t o = 0; o < g.batch * g.k * pixels; o++) {
        int64_t channel = o / pixels % g.k;
        float sum = bias ? ((const float *)bias->data)[channel] : 0;
        for (int64_t t = 0; t < terms; t++) {
            int64_t at = source(&g, o, t);
            sum += at < 0 ? 0 : x[at] * w[channel * terms + t];
#ifdef FAULTY
            sum = (t + 1) % (BLOCK * g.r * g.s) == 0 && sum < 0 ? 0 : sum;
#endif
        }
        y[o] = sum < 0 ? 0 : sum;
    }
    return TD_OK;
}
