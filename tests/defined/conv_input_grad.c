/* The gradient of a 2-D convolution by its input. The reference scatters and the kernel gathers.
 * With -DFAULTY, the kernel leaves the columns that no window reaches unwritten. */
#include <tilediff/plugin.h>
#include <tilediff/reference.h>

TD_OPERATOR(conv_input_grad, "dy[k, (h - r) // stride + 1, (wide - s) // stride + 1], "
                             "w[k, c, r, s], stride in 1..4 -> dx[c, h, wide]") {
    int64_t k = td_parameter("k"), c = td_parameter("c"), stride = td_parameter("stride");
    int64_t h = td_parameter("h"), wide = td_parameter("wide");
    int64_t r = td_parameter("r"), s = td_parameter("s");
    int64_t rows = (h - r) / stride + 1, columns = (wide - s) / stride + 1;
    const td_real *dy = td_input("dy"), *w = td_input("w");
    td_accumulator *sums = td_allocate(c * h * wide, sizeof *sums);
    for (int64_t o = 0; o < k * rows * columns; o++) {
        const td_real *filter = w + o / (rows * columns) * c * r * s;
        for (int64_t t = 0; t < c * r * s; t++) {
            int64_t row = o / columns % rows * stride + t / s % r;
            int64_t column = o % columns * stride + t % s;
            td_accumulate_product(&sums[(t / (r * s) * h + row) * wide + column], dy[o], filter[t]);
        }
    }
    td_real *dx = td_output("dx");
    for (int64_t i = 0; i < c * h * wide; i++) {
        dx[i] = td_total(&sums[i]);
    }
}

const char tilediff_profile[] = "dtype=f32 layout=contiguous";

/* The output coordinate whose window reads `at` with this tap; -1 if there is none. */
static int64_t reader(int64_t at, int64_t tap, int64_t stride, int64_t outputs) {
    int64_t start = at - tap;
    return start >= 0 && start % stride == 0 && start / stride < outputs ? start / stride : -1;
}

td_status tilediff_run(const td_call *call) {
    const DLTensor *dy = td_tensor(call, "dy"), *w = td_tensor(call, "w");
    const DLTensor *dx = td_tensor(call, "dx");
    const float *gradients = dy->data, *weights = w->data;
    int64_t stride = td_param(call, "stride", 0), r = w->shape[2], s = w->shape[3];
    int64_t h = dx->shape[1], wide = dx->shape[2];
    for (int64_t i = 0; i < dx->shape[0] * h * wide; i++) {
#ifdef FAULTY
        if (i % wide >= (dy->shape[2] - 1) * stride + s) {
            continue;
        }
#endif
        float sum = 0;
        for (int64_t tap = 0; tap < r * s; tap++) {
            int64_t row = reader(i / wide % h, tap / s, stride, dy->shape[1]);
            int64_t column = reader(i % wide, tap % s, stride, dy->shape[2]);
            for (int64_t k = 0; row >= 0 && column >= 0 && k < w->shape[0]; k++) {
                sum += gradients[(k * dy->shape[1] + row) * dy->shape[2] + column] *
                       weights[(k * w->shape[1] + i / (h * wide)) * r * s + tap];
            }
        }
        ((float *)dx->data)[i] = sum;
    }
    return TD_OK;
}
