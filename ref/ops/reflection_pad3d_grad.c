#include "core/integer.h"
#include "ref/ops/ops.h"

enum { BATCH, CHANNELS, SIZE, PAD_BEGIN, PAD_END, PARAMS };
enum { AXES = 3 };

static int64_t pads(const td_shape *shape, int axis) {
    return shape->value[PAD_BEGIN][axis] + shape->value[PAD_END][axis];
}

static int64_t padded(const td_shape *shape, int axis) {
    return shape->value[SIZE][axis] + pads(shape, axis);
}

static void set_padded(td_shape *shape, int axis, int64_t value) {
    shape->value[SIZE][axis] = td_max(1, value - pads(shape, axis));
}

static int64_t pixels(const td_shape *shape, int axis) {
    (void)axis;
    return shape->value[SIZE][1] * shape->value[SIZE][2];
}

static void set_pixels(td_shape *shape, int axis, int64_t value) {
    (void)axis;
    shape->value[SIZE][2] = td_ceil_div(value, shape->value[SIZE][1]);
}

static const td_quantity quantities[] = {
    {"batch", "volumes", .role = TD_ROLE_BATCH, .fallback = 1},
    {"channels", "channels", .role = TD_ROLE_CHANNELS, .fallback = TD_REQUIRED},
    {"size", "extent of dx", .role = TD_ROLE_SIZE, .per_axis = true, .fallback = TD_REQUIRED},
    {"pad_begin", "reflected elements before", .role = TD_ROLE_PAD, .per_axis = true},
    {"pad_end", "reflected elements after", .role = TD_ROLE_PAD, .per_axis = true},
    {"padded", "size + pad_begin + pad_end", .role = TD_ROLE_SIZE, .per_axis = true, .get = padded,
     .set = set_padded},
    {"pixels", "size.h * size.w", .role = TD_ROLE_PRODUCT, .get = pixels, .set = set_pixels},
};

static const td_rule rules[] = {{TD_RULE_BELOW, PAD_BEGIN, SIZE}, {TD_RULE_BELOW, PAD_END, SIZE}};

static void describe(const td_shape *shape, td_dtype dtype, td_operands *operands) {
    static const char *const axes[] = {"volume", "channel", "plane", "row", "column"};
    int64_t dy[2 + AXES] = {shape->value[BATCH][0], shape->value[CHANNELS][0]};
    int64_t dx[2 + AXES] = {dy[0], dy[1]};
    operands->terms = 1;
    for (int axis = 0; axis < AXES; axis++) {
        dy[2 + axis] = padded(shape, axis);
        dx[2 + axis] = shape->value[SIZE][axis];
        operands->terms *=
            1 + (shape->value[PAD_BEGIN][axis] > 0) + (shape->value[PAD_END][axis] > 0);
    }
    td_operands_add(operands, "dy", TD_TENSOR_DATA, dtype, 2 + AXES, dy, axes);
    td_operands_add(operands, "dx", TD_TENSOR_OUTPUT, dtype, 2 + AXES, dx, axes);
    operands->work = 1;
    for (int axis = 0; axis < 2 + AXES; axis++) {
        operands->work = td_mul(operands->work, dy[axis]);
    }
}

const td_op td_reflection_pad3d_grad = {
    .name = "reflection_pad3d_grad",
    .help = "The gradient of 3-D reflection padding",
    .axes = AXES,
    .axis_marks = "dhw",
    .dtypes = TD_FLOAT_TYPES,
    .layouts = TD_IMAGE_LAYOUTS,
    .param_count = PARAMS,
    .quantity_count = TD_COUNT(quantities),
    .rule_count = TD_COUNT(rules),
    .quantities = quantities,
    .rules = rules,
    .describe = describe,
};
