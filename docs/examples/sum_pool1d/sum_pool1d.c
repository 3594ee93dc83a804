/* sum_pool1d, the worked example of docs/adding-an-operator.md: the sum of each window of a
 * zero-padded signal. The schema comes first, then the reference. */

#include "core/integer.h"
#include "ref/operators.h"

enum { BATCH, CHANNELS, SIZE, KERNEL, STRIDE, PAD, PARAMS };

/* The extent of x that exactly one window needs; below 1 if the pads alone hold it. */
static int64_t min_input_extent(const td_shape *shape, int axis) {
    return shape->value[KERNEL][axis] - 2 * shape->value[PAD][axis];
}

static int64_t out(const td_shape *shape, int axis) {
    int64_t spare = shape->value[SIZE][axis] - min_input_extent(shape, axis);
    return spare < 0 ? 0 : spare / shape->value[STRIDE][axis] + 1;
}

static void set_out(td_shape *shape, int axis, int64_t value) {
    int64_t steps = td_mul_sat(value - 1, shape->value[STRIDE][axis]);
    shape->value[SIZE][axis] = td_max(1, td_add_sat(steps, min_input_extent(shape, axis)));
}

static const td_quantity quantities[] = {
    {"batch", "signals", .role = TD_ROLE_BATCH, .default_value = 1},
    {"channels", "channels", .role = TD_ROLE_CHANNELS, .default_value = TD_REQUIRED},
    {"size", "extent of x", .role = TD_ROLE_SIZE, .per_axis = true, .default_value = TD_REQUIRED},
    {"kernel", "taps", .role = TD_ROLE_KERNEL, .per_axis = true, .default_value = TD_REQUIRED},
    {"stride", "step between windows", .role = TD_ROLE_STRIDE, .per_axis = true,
     .default_value = 1},
    {"pad", "zeros on both sides of x", .role = TD_ROLE_PAD, .per_axis = true},
    {"out", "(size + 2 * pad - kernel) / stride + 1", .role = TD_ROLE_SIZE, .per_axis = true,
     .get = out, .set = set_out},
};

static const td_rule rules[] = {{TD_RULE_BELOW, PAD, KERNEL}};

static void describe(const td_shape *shape, td_dtype dtype, td_operands *operands) {
    static const char *const axes[] = {"signal", "channel", "column"};
    const int64_t x[] = {shape->value[BATCH][0], shape->value[CHANNELS][0], shape->value[SIZE][0]};
    const int64_t y[] = {x[0], x[1], out(shape, 0)};
    td_operands_add(operands, "x", TD_TENSOR_DATA, dtype, TD_COUNT(x), x, axes);
    td_operands_add(operands, "y", TD_TENSOR_OUTPUT, dtype, TD_COUNT(y), y, axes);
    operands->terms = shape->value[KERNEL][0];
}

static void reference(const td_shape *shape, const td_operands *operands, const td_values *inputs,
                      td_sink *sink) {
    int64_t signals = td_shape_named(shape, "batch", 0) * td_shape_named(shape, "channels", 0);
    int64_t size = td_shape_named(shape, "size", 0), columns = td_shape_named(shape, "out", 0);
    int64_t kernel = td_shape_named(shape, "kernel", 0);
    int64_t stride = td_shape_named(shape, "stride", 0), pad = td_shape_named(shape, "pad", 0);
    const double *x = td_ref_input(operands, inputs, "x");
    td_element y = {.tensor = td_ref_tensor(operands, "y")};
    for (int64_t signal = 0; signal < signals; signal++) {
        for (int64_t column = 0; column < columns; column++, y.index++) {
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

const td_op td_sum_pool1d = {
    .name = "sum_pool1d",
    .help = "The sum of each window of a zero-padded signal",
    .axes = 1,
    .axis_letters = "w",
    .dtypes = TD_FLOAT_TYPES,
    .layouts = TD_PLAIN_LAYOUTS,
    .param_count = PARAMS,
    .quantity_count = TD_COUNT(quantities),
    .rule_count = TD_COUNT(rules),
    .quantities = quantities,
    .rules = rules,
    .describe = describe,
    .reference = reference,
};
