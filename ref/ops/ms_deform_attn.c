#include "core/integer.h"
#include "ref/ops/ops.h"

enum { BATCH, QUERIES, HEADS, HEAD_DIM, POINTS, HEIGHTS, WIDTHS, SOFTMAX, PARAMS };

static int64_t levels(const td_shape *shape, int axis) {
    (void)axis;
    return shape->axes;
}

static void set_levels(td_shape *shape, int axis, int64_t value) {
    (void)axis;
    int count = (int)td_min(value, TD_MAX_AXES);
    for (int level = shape->axes; level < count; level++) {
        shape->value[HEIGHTS][level] = shape->value[WIDTHS][level] = 1;
    }
    shape->axes = count;
}

static int64_t all_points(const td_shape *shape, int axis) {
    return shape->value[POINTS][axis] * shape->axes;
}

static void set_all_points(td_shape *shape, int axis, int64_t value) {
    shape->value[POINTS][axis] = td_ceil_div(value, shape->axes);
}

static int64_t pixels_of_levels(const td_shape *shape, int count) {
    int64_t pixels = 0;
    for (int level = 0; level < count; level++) {
        pixels = td_add(pixels, shape->value[HEIGHTS][level] * shape->value[WIDTHS][level]);
    }
    return pixels;
}

static int64_t pixels(const td_shape *shape, int axis) {
    (void)axis;
    return pixels_of_levels(shape, shape->axes);
}

static void set_pixels(td_shape *shape, int axis, int64_t value) {
    (void)axis;
    int last = shape->axes - 1;
    int64_t rest = td_max(1, value - pixels_of_levels(shape, last));
    shape->value[WIDTHS][last] = td_ceil_div(rest, shape->value[HEIGHTS][last]);
}

static const td_quantity quantities[] = {
    {"batch", "images", .role = TD_ROLE_BATCH, .fallback = 1},
    {"queries", "queries per image", .role = TD_ROLE_CHANNELS, .fallback = TD_REQUIRED},
    {"heads", "attention heads", .role = TD_ROLE_GROUPS, .fallback = TD_REQUIRED},
    {"head_dim", "channels per head", .role = TD_ROLE_CHANNELS, .fallback = TD_REQUIRED},
    {"points", "samples per level", .role = TD_ROLE_CHANNELS, .fallback = TD_REQUIRED},
    {"level_heights", "rows of each level", .role = TD_ROLE_SIZE, .per_axis = true,
     .fallback = TD_REQUIRED},
    {"level_widths", "columns of each level", .role = TD_ROLE_SIZE, .per_axis = true,
     .fallback = TD_REQUIRED},
    {"softmax", "the weights are logits", .role = TD_ROLE_FLAG, .opt_in = true},
    {"levels", "the length of the lists", .role = TD_ROLE_AXES, .get = levels, .set = set_levels},
    {"k", "levels * points", .role = TD_ROLE_PRODUCT, .get = all_points, .set = set_all_points},
    {"pixels", "of all levels", .role = TD_ROLE_PRODUCT, .get = pixels, .set = set_pixels},
};

static void describe(const td_shape *shape, td_dtype dtype, td_operands *operands) {
    static const char *const value_axes[] = {"image", "pixel", "head", "channel"};
    static const char *const point_axes[] = {"image", "query", "head", "level", "point", "axis"};
    static const char *const y_axes[] = {"image", "query", "channel"};
    int64_t batch = shape->value[BATCH][0];
    int64_t queries = shape->value[QUERIES][0];
    int64_t heads = shape->value[HEADS][0];
    const int64_t value[] = {batch, pixels(shape, 0), heads, shape->value[HEAD_DIM][0]};
    const int64_t points[] = {batch, queries, heads, shape->axes, shape->value[POINTS][0], 2};
    const int64_t y[] = {batch, queries, heads * shape->value[HEAD_DIM][0]};

    td_operands_add(operands, "value", TD_TENSOR_DATA, dtype, 4, value, value_axes);
    td_operands_add(operands, "locations", TD_TENSOR_COORDINATE, dtype, 6, points, point_axes);
    td_operands_add(operands, "weights",
                    shape->value[SOFTMAX][0] ? TD_TENSOR_LOGIT : TD_TENSOR_GAIN, dtype, 5, points,
                    point_axes);
    td_operands_add(operands, "y", TD_TENSOR_OUTPUT, dtype, 3, y, y_axes);
    operands->terms = all_points(shape, 0);
}

static td_ruler ruler(const td_shape *shape, const int64_t *index) {
    int64_t size = shape->value[index[5] == 0 ? WIDTHS : HEIGHTS][index[3]];
    return (td_ruler){-0.5, (double)size, size};
}

const td_op td_ms_deform_attn = {
    .name = "ms_deform_attn",
    .help = "Multi-scale deformable attention: a weighted sum of bilinear samples",
    .dtypes = TD_FLOAT_TYPES,
    .layouts = TD_PLAIN_LAYOUTS,
    .param_count = PARAMS,
    .quantity_count = TD_COUNT(quantities),
    .quantities = quantities,
    .describe = describe,
    .ruler = ruler,
};
