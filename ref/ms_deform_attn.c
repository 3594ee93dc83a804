/* ms_deform_attn: each head of each query sums weighted bilinear samples from a pyramid of images,
 * called levels. The schema (core/schema.h) comes first, then the reference (core/reference.h). */
#include <math.h>

#include "core/integer.h"
#include "ref/operators.h"

enum { BATCH, QUERIES, HEADS, HEAD_DIM, POINTS, HEIGHTS, WIDTHS, SOFTMAX, PARAM_COUNT };

/* Getters and setters of derived values (see td_quantity). */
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
        pixels = td_add_sat(pixels, shape->value[HEIGHTS][level] * shape->value[WIDTHS][level]);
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
    {"batch", "images", .role = TD_ROLE_BATCH, .default_value = 1},
    {"queries", "queries per image", .role = TD_ROLE_CHANNELS, .default_value = TD_REQUIRED},
    {"heads", "attention heads", .role = TD_ROLE_GROUPS, .default_value = TD_REQUIRED, .usual = 8},
    {"head_dim", "channels per head", .role = TD_ROLE_CHANNELS, .default_value = TD_REQUIRED,
     .usual = 32},
    {"points", "samples per level", .role = TD_ROLE_CHANNELS, .default_value = TD_REQUIRED,
     .usual = 4},
    {"level_heights", "rows of each level", .role = TD_ROLE_SIZE, .per_axis = true,
     .default_value = TD_REQUIRED},
    {"level_widths", "columns of each level", .role = TD_ROLE_SIZE, .per_axis = true,
     .default_value = TD_REQUIRED},
    {"softmax", "the weights are logits", .role = TD_ROLE_FLAG, .opt_in = true},
    {"levels", "the length of the lists", .role = TD_ROLE_AXES, .usual = 4, .get = levels,
     .set = set_levels},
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

/* A location is a pair (x, y), scaled so that 0 and 1 are the outer edges of its level. */
static td_coordinate_map coordinate_map(const td_shape *shape, const int64_t *index) {
    int64_t size = shape->value[index[5] == 0 ? WIDTHS : HEIGHTS][index[3]];
    return (td_coordinate_map){-0.5, (double)size, size};
}

typedef struct {
    int64_t heads, head_dim, levels, points;
    int64_t heights[TD_MAX_AXES], widths[TD_MAX_AXES];
    int64_t starts[TD_MAX_AXES + 1]; /* each level's first pixel in `value`, then the total */
    td_gain_kind gain_kind;
    const double *value, *locations, *weights;
    int y; /* the index of the output tensor */
} attention;

static void softmax(td_point *points, int64_t count) {
    double largest = -INFINITY, sum = 0;
    for (int64_t k = 0; k < count; k++) {
        largest = fmax(largest, points[k].logit);
    }
    for (int64_t k = 0; k < count; k++) {
        points[k].gain = exp(points[k].logit - largest);
        sum += points[k].gain;
    }
    for (int64_t k = 0; k < count; k++) {
        points[k].gain /= sum;
    }
}

static td_coordinate to_pixels(double location, int64_t size) {
    return (td_coordinate){location * (double)size - 0.5, size, size};
}

/* Gives the sink the sampling points and attention weights of one head of one query. `item` is the
 * row-major index of (batch, query, head). */
static void place_points(const attention *a, int64_t item, td_sink *sink) {
    int64_t count = a->levels * a->points;
    const double *locations = a->locations + item * count * 2, *weights = a->weights + item * count;
    for (int64_t level = 0; level < a->levels; level++) {
        for (int64_t k = level * a->points; k < (level + 1) * a->points; k++) {
            sink->points[k] = (td_point){.column = to_pixels(locations[2 * k], a->widths[level]),
                                         .row = to_pixels(locations[2 * k + 1], a->heights[level]),
                                         .gain = weights[k],
                                         .logit = weights[k]};
        }
    }
    if (a->gain_kind == TD_GAIN_SOFTMAX) {
        softmax(sink->points, count);
    }
    sink->place(sink, count, a->gain_kind);
}

/* Emits every channel of one head of one query. */
static void attend(const attention *a, int64_t n, int64_t head, int64_t item, td_sink *sink) {
    int64_t channels = a->heads * a->head_dim;
    const double *value = a->value + n * a->starts[a->levels] * channels + head * a->head_dim;
    place_points(a, item, sink);
    for (int64_t d = 0; d < a->head_dim; d++) {
        td_begin_window(sink, 0);
        for (int64_t level = 0; level < a->levels; level++) {
            const td_plane plane = {value + a->starts[level] * channels + d,
                                    a->widths[level] * channels, channels};
            for (int64_t k = level * a->points; k < (level + 1) * a->points; k++) {
                sink->add_sample(sink, k, &plane, td_ref_bilinear(&plane, &sink->points[k]));
            }
        }
        sink->emit(sink, &(td_element){.tensor = a->y, .index = item * a->head_dim + d});
    }
}

static void reference(const td_shape *shape, const td_operands *operands, const td_values *inputs,
                      td_sink *sink) {
    bool has_logits = td_shape_named(shape, "softmax", 0);
    attention a = {.heads = td_shape_named(shape, "heads", 0),
                   .head_dim = td_shape_named(shape, "head_dim", 0),
                   .levels = shape->axes,
                   .points = td_shape_named(shape, "points", 0),
                   .gain_kind = has_logits ? TD_GAIN_SOFTMAX : TD_GAIN_GIVEN,
                   .value = td_ref_input(operands, inputs, "value"),
                   .locations = td_ref_input(operands, inputs, "locations"),
                   .weights = td_ref_input(operands, inputs, "weights"),
                   .y = td_ref_tensor(operands, "y")};
    for (int level = 0; level < shape->axes; level++) {
        a.heights[level] = td_shape_named(shape, "level_heights", level);
        a.widths[level] = td_shape_named(shape, "level_widths", level);
        a.starts[level + 1] = a.starts[level] + a.heights[level] * a.widths[level];
    }
    int64_t batch = td_shape_named(shape, "batch", 0);
    int64_t queries = td_shape_named(shape, "queries", 0);
    for (int64_t n = 0; n < batch; n++) {
        for (int64_t head = 0; head < a.heads; head++) {
            for (int64_t query = 0; query < queries; query++) {
                attend(&a, n, head, (n * queries + query) * a.heads + head, sink);
            }
        }
    }
}

const td_op td_ms_deform_attn = {
    .name = "ms_deform_attn",
    .help = "Multi-scale deformable attention: a weighted sum of bilinear samples",
    .dtypes = TD_FLOAT_TYPES,
    .layouts = TD_PLAIN_LAYOUTS,
    .param_count = PARAM_COUNT,
    .quantity_count = TD_COUNT(quantities),
    .quantities = quantities,
    .describe = describe,
    .reference = reference,
    .blocked = td_blocked_ms_deform_attn,
    .coordinate_map = coordinate_map,
};
