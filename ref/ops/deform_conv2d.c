#include "core/integer.h"
#include "ref/ops/window.h"

enum { OFFSET_GROUPS = OWN_PARAMS, MASK, MASK_SIGMOID, EMIT_SAMPLES, PARAMS };
enum { TENSOR_X, TENSOR_W, TENSOR_BIAS, TENSOR_OFFSET, TENSOR_MASK, TENSOR_Y, TENSOR_SAMPLES };

static int64_t in_per_offset_group(const td_shape *shape, int axis) {
    return shape->value[IN][axis] / shape->value[OFFSET_GROUPS][0];
}

static void set_in_per_offset_group(td_shape *shape, int axis, int64_t value) {
    shape->value[IN][axis] = td_mul(value, shape->value[OFFSET_GROUPS][0]);
}

static const td_quantity quantities[] = {
    TD_WINDOW_PARAMS,
    {"offset_groups", "channel groups that share offsets", .role = TD_ROLE_GROUPS, .fallback = 1},
    {"mask", "scale each sample", .role = TD_ROLE_FLAG},
    {"mask_sigmoid", "the mask holds logits", .role = TD_ROLE_FLAG, .opt_in = true},
    {"emit_samples", "also write the samples", .role = TD_ROLE_FLAG, .opt_in = true},
    TD_WINDOW_DERIVED,
    {"in_per_offset_group", "in_channels / offset_groups", .role = TD_ROLE_CHANNELS,
     .get = in_per_offset_group, .set = set_in_per_offset_group},
};

static const td_rule rules[] = {
    TD_WINDOW_RULES, {TD_RULE_MULTIPLE, IN, OFFSET_GROUPS}, {TD_RULE_NEEDS, MASK_SIGMOID, MASK}};

static void describe(const td_shape *shape, td_dtype dtype, td_operands *operands) {
    static const char *const offset_axes[] = {"image", "offset channel", "row", "column"};
    static const char *const mask_axes[] = {"image", "mask channel", "row", "column"};
    static const char *const sample_axes[] = {"image", "input channel", "sample row",
                                              "sample column"};
    int64_t batch = shape->value[BATCH][0];
    int64_t points = td_mul(shape->value[OFFSET_GROUPS][0], td_window_taps(shape));
    int64_t rows = td_window_out(shape, 0);
    int64_t columns = td_window_out(shape, 1);
    const int64_t offset[] = {batch, td_mul(2, points), rows, columns};
    const int64_t mask[] = {batch, points, rows, columns};
    const int64_t samples[] = {batch, shape->value[IN][0], td_mul(rows, shape->value[KERNEL][0]),
                               td_mul(columns, shape->value[KERNEL][1])};

    td_window_add_inputs(shape, dtype, dtype, operands);
    td_operands_add(operands, "offset", TD_TENSOR_COORDINATE, dtype, 4, offset, offset_axes);
    td_operands_add(operands, "mask",
                    shape->value[MASK_SIGMOID][0] ? TD_TENSOR_LOGIT : TD_TENSOR_GAIN, dtype,
                    shape->value[MASK][0] ? 4 : 0, mask, mask_axes);
    td_window_add_like_output(shape, "y", TD_TENSOR_OUTPUT, dtype, true, operands);
    td_operands_add(operands, "samples", TD_TENSOR_OUTPUT, dtype,
                    shape->value[EMIT_SAMPLES][0] ? 4 : 0, samples, sample_axes);
}

static td_ruler ruler(const td_shape *shape, const int64_t *index) {
    int axis = (int)(index[1] % 2);
    int64_t tap = index[1] / 2 % td_window_taps(shape);
    int64_t step = axis == 0 ? tap / shape->value[KERNEL][1] : tap % shape->value[KERNEL][1];
    int64_t origin = index[2 + axis] * shape->value[STRIDE][axis] - shape->value[PAD_BEGIN][axis] +
                     step * shape->value[DILATION][axis];
    return (td_ruler){(double)origin, 1, shape->value[SIZE][axis]};
}

/* Lays the four logical axes out densely in the given order, outermost first. */
static void place_permuted(const td_operand *operand, const int order[4], td_placement *placement) {
    int64_t step = 1;
    for (int i = 3; i >= 0; i--) {
        placement->map[order[i]] = (td_axis_map){1, 0, step};
        placement->dims[i] = operand->dims[order[i]];
        step = td_mul(step, placement->dims[i]);
    }
}

/* (batch, oh, ow, 3, offset_groups, taps): planes of dx, dy and the mask, which is 1 if absent. */
static void place_packed(const td_shape *shape, int tensor, td_placement *placement) {
    const int64_t dims[] = {shape->value[BATCH][0],         td_window_out(shape, 0),
                            td_window_out(shape, 1),        3,
                            shape->value[OFFSET_GROUPS][0], td_window_taps(shape)};
    int64_t plane = td_mul(dims[4], dims[5]);
    int64_t pixel = td_mul(3, plane);
    bool is_mask = tensor == TENSOR_MASK;
    placement->host = TENSOR_OFFSET;
    placement->base = is_mask ? td_mul(2, plane) : plane;
    placement->padding = 1;
    placement->map[0] = (td_axis_map){1, 0, td_mul(td_mul(dims[1], dims[2]), pixel)};
    placement->map[1] = is_mask ? (td_axis_map){1, 0, 1} : (td_axis_map){2, -plane, 1};
    placement->map[2] = (td_axis_map){1, 0, td_mul(dims[2], pixel)};
    placement->map[3] = (td_axis_map){1, 0, pixel};
    placement->rank = TD_COUNT(dims);
    for (int axis = 0; axis < placement->rank; axis++) {
        placement->dims[axis] = dims[axis];
    }
}

static void place_npu(const td_shape *shape, const td_operands *operands, int tensor,
                      td_placement *placement) {
    static const int channels_last[] = {0, 2, 3, 1};
    static const int rows_first[] = {0, 2, 1, 3};
    if (tensor == TENSOR_OFFSET || tensor == TENSOR_MASK) {
        place_packed(shape, tensor, placement);
    } else if (tensor != TENSOR_BIAS) {
        place_permuted(&operands->at[tensor], tensor == TENSOR_Y ? rows_first : channels_last,
                       placement);
    }
    if (tensor == TENSOR_W) {
        placement->rank = 3;
        placement->dims[1] = td_window_taps(shape);
        placement->dims[2] = td_window_in_per_group(shape, 0);
    }
}

const td_op td_deform_conv2d = {
    .name = "deform_conv2d",
    .help = "2-D convolution of bilinear samples, taken at learnt offsets",
    .axes = 2,
    .axis_marks = "hw",
    .dtypes = TD_FLOAT_TYPES,
    .layouts = TD_ALL_LAYOUTS,
    .param_count = PARAMS,
    .quantity_count = TD_COUNT(quantities),
    .rule_count = TD_COUNT(rules),
    .quantities = quantities,
    .rules = rules,
    .describe = describe,
    .ruler = ruler,
    .place_npu = place_npu,
};
