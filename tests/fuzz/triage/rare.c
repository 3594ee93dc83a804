/* Correct but for a fault that the variant names: one that needs a rare value, a certain view, or a
 * large grid of tiles. The operators are a pointwise conv2d and a defined one. */
#include <math.h>
#include <string.h>
#include <tilediff/plugin.h>
#include <tilediff/reference.h>

const char tilediff_profile[] =
    "op=conv2d dtype=f32 layout=contiguous,strided kernel=1 stride=1 pad_begin=0 pad_end=0\n"
    "op=scale dtype=f32 layout=contiguous,strided\n";

#define HAS(fault) (strcmp(call->variant, fault) == 0)

TD_OPERATOR(scale, "x[rows, n], w[n] -> y[rows, n]") {
    const td_real *x = td_input("x"), *w = td_input("w");
    td_real *y = td_output("y");
    for (int64_t i = 0, n = td_parameter("n"), count = td_parameter("rows") * n; i < count; i++) {
        y[i] = td_mul(x[i], w[i % n]);
    }
}

/* An input, and the fault in reading it. */
typedef struct {
    const DLTensor *tensor;
    int marked, tiny, dense;
    int offset_bits; /* 0 for all */
} input;

static input input_of(const td_call *call, const char *name) {
    int is_x = strcmp(name, "x") == 0, is_w = strcmp(name, "w") == 0;
    return (input){td_tensor(call, name), HAS("marked"),
                   (is_x && HAS("tiny_x")) || (is_w && HAS("tiny_w")),
                   !is_x && !is_w && HAS("dense_bias"),
                   !is_x              ? 0
                   : HAS("offset_20") ? 20
                   : HAS("offset_32") ? 32
                                      : 0};
}

static float at(const input *in, int64_t a, int64_t b, int64_t c, int64_t d) {
    const int64_t index[] = {a, b, c, d};
    int64_t offset = 0;
    for (int axis = 0; axis < in->tensor->ndim && axis < 4; axis++) {
        offset += index[axis] * (in->dense ? 1 : in->tensor->strides[axis]);
    }
    offset = in->offset_bits ? offset % (INT64_C(1) << in->offset_bits) : offset;
    float value = ((const float *)((char *)in->tensor->data + in->tensor->byte_offset))[offset];
    return (in->marked && value == 77.25f) || (in->tiny && fabsf(value) < 1e-5f) ? 1e6f : value;
}

static void scale(const td_call *call) {
    input x = input_of(call, "x"), w = input_of(call, "w");
    float *y = td_tensor(call, "y")->data;
    int64_t rows = td_param(call, "rows", 0), n = td_param(call, "n", 0), seen = 0;
    for (int64_t i = 0, pair = HAS("pair"); i < rows * n; i++) {
        float value = at(&x, i / n, i % n, 0, 0);
        seen = (i % n > 0 && seen) || value == 3;
        y[i] = pair && seen && value == 5 ? 0 : value * at(&w, i % n, 0, 0, 0);
    }
}

static void convolve(const td_call *call) {
    input x = input_of(call, "x"), w = input_of(call, "w"), bias = input_of(call, "bias");
    const DLTensor *output = td_tensor(call, "y");
    const int64_t *shape = output->shape;
    int64_t in = w.tensor->shape[1], each = shape[1] / td_param(call, "groups", 0);
    int64_t pixels = shape[2] * shape[3], row_tiles = (shape[1] + 127) / 128;
    /* Rows of tiles go in groups of 8, and a short last group covers only its first column. */
    int64_t skipped = HAS("grid") && row_tiles > 8 ? row_tiles / 8 * 8 * 128 : shape[1];
    float *y = output->data;
    for (int64_t i = 0; i < shape[0] * shape[1] * pixels; i++) {
        int64_t n = i / pixels / shape[1], o = i / pixels % shape[1], p = i % pixels;
        if (o >= skipped && p >= 128) {
            continue;
        }
        y[i] = bias.tensor && bias.tensor->data ? at(&bias, o, 0, 0, 0) : 0;
        for (int64_t c = 0; c < in; c++) {
            y[i] += at(&x, n, o / each * in + c, p / shape[3], p % shape[3]) * at(&w, o, c, 0, 0);
        }
    }
}

td_status tilediff_run(const td_call *call) {
    (strcmp(call->op, "scale") == 0 ? scale : convolve)(call);
    return TD_OK;
}
