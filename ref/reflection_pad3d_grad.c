/* reflection_pad3d_grad: each element of dx sums the elements of dy that reflection padding copied
 * from it. The schema (core/schema.h) comes first, then the reference (core/reference.h). */

#include "core/integer.h"
#include "ref/operators.h"

enum { BATCH, CHANNELS, SIZE, PAD_BEGIN, PAD_END, PARAM_COUNT };
enum { AXES = 3 };

/* Getters and setters of derived values (see td_quantity). */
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
    {"batch", "volumes", .role = TD_ROLE_BATCH, .default_value = 1},
    {"channels", "channels", .role = TD_ROLE_CHANNELS, .default_value = TD_REQUIRED},
    {"size", "extent of dx", .role = TD_ROLE_SIZE, .per_axis = true, .default_value = TD_REQUIRED},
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
    /* The reference adds each element of dy exactly once. */
    operands->work = 1;
    for (int axis = 0; axis < 2 + AXES; axis++) {
        operands->work = td_mul_sat(operands->work, dy[axis]);
    }
}

typedef struct {
    int64_t size, pad_begin, padded;
} padded_axis;

typedef struct {
    int count;
    int64_t at[3];
} sources;

/* Finds the indices of dy that are copies of index j of dx, along one axis: j itself, and its
 * reflections about the first and the last element if the padding reaches that far. */
static inline void find_sources(const padded_axis *a, int64_t j, sources *s) {
    int64_t last = a->size - 1;
    int64_t before = a->pad_begin - j, after = a->pad_begin + 2 * last - j;
    s->count = 0;
    s->at[s->count++] = a->pad_begin + j;
    if (j > 0 && before >= 0) {
        s->at[s->count++] = before;
    }
    if (j < last && after < a->padded) {
        s->at[s->count++] = after;
    }
}

static void gather(const padded_axis axes[3], const double *volume, const sources s[3],
                   td_sink *sink) {
    td_begin_window(sink, 0);
    for (int i = 0; i < s[0].count; i++) {
        for (int j = 0; j < s[1].count; j++) {
            int64_t row = (s[0].at[i] * axes[1].padded + s[1].at[j]) * axes[2].padded;
            for (int k = 0; k < s[2].count; k++) {
                td_add_value(sink, volume[row + s[2].at[k]]);
            }
        }
    }
}

static void reference(const td_shape *shape, const td_operands *operands, const td_values *inputs,
                      td_sink *sink) {
    padded_axis axes[3];
    for (int i = 0; i < 3; i++) {
        axes[i].size = td_shape_named(shape, "size", i);
        axes[i].pad_begin = td_shape_named(shape, "pad_begin", i);
        axes[i].padded = axes[i].size + axes[i].pad_begin + td_shape_named(shape, "pad_end", i);
    }
    const double *dy = td_ref_input(operands, inputs, "dy");
    int64_t volumes = td_shape_named(shape, "batch", 0) * td_shape_named(shape, "channels", 0);
    int64_t volume = axes[0].padded * axes[1].padded * axes[2].padded;
    td_element dx = {.tensor = td_ref_tensor(operands, "dx")};
    sources s[3];
    for (int64_t v = 0; v < volumes; v++) {
        for (int64_t d = 0; d < axes[0].size; d++) {
            find_sources(&axes[0], d, &s[0]);
            for (int64_t h = 0; h < axes[1].size; h++) {
                find_sources(&axes[1], h, &s[1]);
                for (int64_t w = 0; w < axes[2].size; w++, dx.index++) {
                    find_sources(&axes[2], w, &s[2]);
                    gather(axes, dy + v * volume, s, sink);
                    sink->emit(sink, &dx);
                }
            }
        }
    }
}

const td_op td_reflection_pad3d_grad = {
    .name = "reflection_pad3d_grad",
    .help = "The gradient of 3-D reflection padding",
    .axes = AXES,
    .axis_letters = "dhw",
    .dtypes = TD_FLOAT_TYPES,
    .layouts = TD_IMAGE_LAYOUTS,
    .param_count = PARAM_COUNT,
    .quantity_count = TD_COUNT(quantities),
    .rule_count = TD_COUNT(rules),
    .quantities = quantities,
    .rules = rules,
    .describe = describe,
    .reference = reference,
    .blocked = td_blocked_reflection_pad3d_grad,
};
