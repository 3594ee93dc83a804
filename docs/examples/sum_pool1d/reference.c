/* The reference of sum_pool1d, the worked example of docs/adding-an-operator.md. */
#include "ref/operators.h"

void td_ref_sum_pool1d(const td_shape *shape, const td_operands *operands, const td_values *inputs,
                       td_sink *sink) {
    int64_t signals = td_shape_named(shape, "batch", 0) * td_shape_named(shape, "channels", 0);
    int64_t size = td_shape_named(shape, "size", 0), out = td_shape_named(shape, "out", 0);
    int64_t kernel = td_shape_named(shape, "kernel", 0);
    int64_t stride = td_shape_named(shape, "stride", 0), pad = td_shape_named(shape, "pad", 0);
    const double *x = td_ref_input(operands, inputs, "x");
    td_element y = {.tensor = td_ref_tensor(operands, "y")};
    for (int64_t signal = 0; signal < signals; signal++) {
        for (int64_t column = 0; column < out; column++, y.index++) {
            td_begin_window(sink, kernel);
            for (int64_t tap = 0; tap < kernel; tap++) {
                int64_t at = column * stride - pad + tap;
                if (at >= 0 && at < size) {
                    td_set_value(sink, tap, x[signal * size + at]);
                } else {
                    td_set_padding(sink, tap);
                }
            }
            sink->emit(sink, &y);
        }
    }
}
