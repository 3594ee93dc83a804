#include "ref/window.h"

#include "core/integer.h"

int64_t td_window_in_per_group(const td_shape *shape, int axis) {
    return shape->value[IN_CHANNELS][axis] / shape->value[GROUPS][0];
}

int64_t td_window_out_per_group(const td_shape *shape, int axis) {
    return shape->value[OUT_CHANNELS][axis] / shape->value[GROUPS][0];
}

void td_window_set_in_per_group(td_shape *shape, int axis, int64_t value) {
    shape->value[IN_CHANNELS][axis] = td_mul_sat(value, shape->value[GROUPS][0]);
}

void td_window_set_out_per_group(td_shape *shape, int axis, int64_t value) {
    shape->value[OUT_CHANNELS][axis] = td_mul_sat(value, shape->value[GROUPS][0]);
}

/* The input extent that gives one output; below 1 if the window fits in the padding alone. */
static int64_t min_input_extent(const td_shape *shape, int axis) {
    return shape->value[DILATION][axis] * (shape->value[KERNEL][axis] - 1) + 1 -
           shape->value[PAD_BEGIN][axis] - shape->value[PAD_END][axis];
}

int64_t td_window_out(const td_shape *shape, int axis) {
    int64_t spare = shape->value[SIZE][axis] - min_input_extent(shape, axis);
    return spare < 0 ? 0 : spare / shape->value[STRIDE][axis] + 1;
}

void td_window_set_out(td_shape *shape, int axis, int64_t value) {
    int64_t steps = td_mul_sat(value - 1, shape->value[STRIDE][axis]);
    shape->value[SIZE][axis] = td_max(1, td_add_sat(steps, min_input_extent(shape, axis)));
}

int64_t td_window_taps(const td_shape *shape) {
    int64_t taps = 1;
    for (int axis = 0; axis < shape->axes; axis++) {
        taps = td_mul_sat(taps, shape->value[KERNEL][axis]);
    }
    return taps;
}

int64_t td_window_k(const td_shape *shape, int axis) {
    return td_mul_sat(td_window_in_per_group(shape, axis), td_window_taps(shape));
}

void td_window_set_k(td_shape *shape, int axis, int64_t value) {
    td_window_set_in_per_group(shape, axis, td_ceil_div(value, td_window_taps(shape)));
}

static int64_t outputs_of_axes(const td_shape *shape, int axes) {
    int64_t outputs = 1;
    for (int axis = 0; axis < axes; axis++) {
        outputs = td_mul_sat(outputs, td_window_out(shape, axis));
    }
    return outputs;
}

int64_t td_window_pixels(const td_shape *shape, int axis) {
    (void)axis;
    return outputs_of_axes(shape, shape->axes);
}

void td_window_set_pixels(td_shape *shape, int axis, int64_t value) {
    (void)axis;
    int last = shape->axes - 1;
    td_window_set_out(shape, last, td_ceil_div(value, td_max(1, outputs_of_axes(shape, last))));
}

void td_window_add_inputs(const td_shape *shape, td_dtype dtype, td_dtype bias_type,
                          td_operands *operands) {
    static const char *const x_axes[2][5] = {{"image", "input channel", "row", "column"},
                                             {"image", "input channel", "plane", "row", "column"}};
    static const char *const w_axes[2][5] = {
        {"output channel", "input channel", "tap row", "tap column"},
        {"output channel", "input channel", "tap plane", "tap row", "tap column"}};
    int64_t x[TD_MAX_RANK] = {shape->value[BATCH][0], shape->value[IN_CHANNELS][0]};
    int64_t w[TD_MAX_RANK] = {shape->value[OUT_CHANNELS][0], td_window_in_per_group(shape, 0)};
    for (int axis = 0; axis < shape->axes; axis++) {
        x[2 + axis] = shape->value[SIZE][axis];
        w[2 + axis] = shape->value[KERNEL][axis];
    }
    int rank = 2 + shape->axes;
    td_operands_add(operands, "x", TD_TENSOR_DATA, dtype, rank, x, x_axes[rank - 4]);
    td_operands_add(operands, "w", TD_TENSOR_WEIGHT, dtype, rank, w, w_axes[rank - 4]);
    td_operands_add(operands, "bias", TD_TENSOR_ADDEND, bias_type, (int)shape->value[BIAS][0], w,
                    w_axes[0]);
    operands->terms = td_window_k(shape, 0);
}

void td_window_add_like_output(const td_shape *shape, const char *name, td_tensor_role role,
                               td_dtype dtype, bool present, td_operands *operands) {
    static const char *const axes[2][5] = {{"image", "output channel", "row", "column"},
                                           {"image", "output channel", "plane", "row", "column"}};
    int64_t dims[TD_MAX_RANK] = {shape->value[BATCH][0], shape->value[OUT_CHANNELS][0]};
    for (int axis = 0; axis < shape->axes; axis++) {
        dims[2 + axis] = td_window_out(shape, axis);
    }
    td_operands_add(operands, name, role, dtype, present ? 2 + shape->axes : 0, dims,
                    axes[shape->axes - 2]);
}

td_ref_axis td_ref_axis_of(const td_shape *shape, int axis) {
    return (td_ref_axis){.size = td_shape_named(shape, "size", axis),
                         .kernel = td_shape_named(shape, "kernel", axis),
                         .stride = td_shape_named(shape, "stride", axis),
                         .dilation = td_shape_named(shape, "dilation", axis),
                         .pad_begin = td_shape_named(shape, "pad_begin", axis),
                         .pad_end = td_shape_named(shape, "pad_end", axis),
                         .out = td_shape_named(shape, "out", axis)};
}
