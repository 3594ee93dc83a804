/* conv2d and conv3d: grouped cross-correlation with zero padding. The schema (core/schema.h) comes
 * first, then the reference (core/reference.h), which treats conv2d as conv3d with a depth of 1. */

#include "core/dtype.h"
#include "core/integer.h"
#include "ref/window.h"

enum { ACCUMULATE = WINDOW_PARAM_COUNT, WIDE_OUTPUT, PARAM_COUNT };
enum { TENSOR_X, TENSOR_W, TENSOR_BIAS };
/* The npu layout splits channels into blocks of 32 bytes, called C0. It stores weights as tiles,
 * which Ascend NPUs call fractals, of 16 output channels by C0 input channels. */
enum { BLOCK_BYTES = 32, FRACTAL_ROWS = 16 };

static const td_quantity quantities[] = {
    TD_WINDOW_PARAMS,
    {"accumulate", "add y0", .role = TD_ROLE_FLAG, .opt_in = true},
    {"wide_output", "y0 and y in f32, from 16-bit inputs", .role = TD_ROLE_FLAG, .opt_in = true},
    TD_WINDOW_DERIVED,
};

static const td_rule rules[] = {TD_WINDOW_RULES, {TD_RULE_16_BIT, WIDE_OUTPUT, WIDE_OUTPUT}};

static void describe(const td_shape *shape, td_dtype dtype, td_operands *operands) {
    td_dtype sum_type = dtype == TD_I8 ? TD_I32 : dtype;
    td_dtype output = shape->value[WIDE_OUTPUT][0] ? TD_F32 : sum_type;
    td_window_add_inputs(shape, dtype, sum_type, operands);
    td_window_add_like_output(shape, "y0", TD_TENSOR_ADDEND, output, shape->value[ACCUMULATE][0],
                              operands);
    td_window_add_like_output(shape, "y", TD_TENSOR_OUTPUT, output, true, operands);
}

/* Places an activation as (N, [D,] C1, H, W, C0), where C1 counts the channel blocks. */
static void place_blocked(const td_operand *operand, int64_t block, td_placement *placement) {
    int rank = operand->rank;
    int64_t blocks = td_ceil_div(operand->dims[1], block);
    int64_t row = td_mul_sat(operand->dims[rank - 1], block);
    int64_t plane = td_mul_sat(operand->dims[rank - 2], row);
    int64_t slice = td_mul_sat(blocks, plane);
    int64_t depth = rank == 5 ? operand->dims[2] : 1;
    placement->map[0] = (td_axis_map){1, 0, td_mul_sat(depth, slice)};
    placement->map[1] = (td_axis_map){block, 1, plane};
    placement->map[2] = (td_axis_map){1, 0, slice};
    placement->map[rank - 2] = (td_axis_map){1, 0, row};
    placement->map[rank - 1] = (td_axis_map){1, 0, block};

    placement->rank = rank + 1;
    placement->dims[0] = operand->dims[0];
    placement->dims[1] = depth;
    placement->dims[rank - 3] = blocks;
    placement->dims[rank - 2] = operand->dims[rank - 2];
    placement->dims[rank - 1] = operand->dims[rank - 1];
    placement->dims[rank] = block;
}

/* Places the weights as (groups, C1, taps, N1, 16, C0), where C1 and N1 count one group's blocks of
 * input and of output channels. */
static void place_fractals(const td_shape *shape, int64_t block, td_placement *placement) {
    int64_t outputs = td_window_out_per_group(shape, 0);
    int64_t blocks = td_ceil_div(td_window_in_per_group(shape, 0), block);
    int64_t fractals = td_ceil_div(outputs, FRACTAL_ROWS);
    int64_t step = td_mul_sat(fractals, FRACTAL_ROWS * block);
    for (int axis = shape->axes - 1; axis >= 0; axis--) {
        placement->map[2 + axis] = (td_axis_map){1, 0, step};
        step = td_mul_sat(step, shape->value[KERNEL][axis]);
    }
    placement->map[1] = (td_axis_map){block, 1, step};
    placement->map[0] = (td_axis_map){outputs, block, td_mul_sat(step, blocks)};

    const int64_t dims[] = {
        shape->value[GROUPS][0], blocks, td_window_taps(shape), fractals, FRACTAL_ROWS, block};
    placement->rank = TD_COUNT(dims);
    for (int axis = 0; axis < placement->rank; axis++) {
        placement->dims[axis] = dims[axis];
    }
}

static void place_npu(const td_shape *shape, const td_operands *operands, int tensor,
                      td_placement *placement) {
    int64_t block = BLOCK_BYTES / td_format_of(operands->at[TENSOR_X].dtype)->bytes;
    if (tensor == TENSOR_W) {
        place_fractals(shape, block, placement);
    } else if (tensor != TENSOR_BIAS) {
        place_blocked(&operands->at[tensor], tensor == TENSOR_X ? block : FRACTAL_ROWS, placement);
    }
}

typedef struct {
    td_ref_axis depth, height, width;
    int64_t groups, group_in, group_out;
    const double *x, *w, *bias, *y0;
    int y; /* the index of the output tensor */
} conv;

static bool is_inside(const td_ref_axis *axis, int64_t position) {
    return position >= 0 && position < axis->size;
}

/* Gathers the inputs under the kernel at output position `at`, for one group. They are ordered by
 * channel and then by tap, as the weights are. */
static void gather(const conv *c, const double *x, const int64_t at[3], td_sink *sink) {
    int64_t volume = c->depth.size * c->height.size * c->width.size, in = c->group_in, tap = 0;
    int64_t taps = c->depth.kernel * c->height.kernel * c->width.kernel;
    td_begin_window(sink, in * taps);
    for (int64_t i = 0; i < c->depth.kernel; i++) {
        int64_t d = td_ref_position(&c->depth, at[0], i);
        for (int64_t j = 0; j < c->height.kernel; j++) {
            int64_t h = td_ref_position(&c->height, at[1], j);
            bool has_row = is_inside(&c->depth, d) && is_inside(&c->height, h);
            for (int64_t k = 0; k < c->width.kernel; k++, tap++) {
                int64_t w = td_ref_position(&c->width, at[2], k);
                if (has_row && is_inside(&c->width, w)) {
                    const double *pixel = x + (d * c->height.size + h) * c->width.size + w;
                    for (int64_t channel = 0; channel < in; channel++) {
                        td_set_value(sink, channel * taps + tap, pixel[channel * volume]);
                    }
                } else {
                    for (int64_t channel = 0; channel < in; channel++) {
                        td_set_padding(sink, channel * taps + tap);
                    }
                }
            }
        }
    }
}

/* Emits one group's output channels for one image. */
static void convolve(const conv *c, int64_t n, int64_t group, td_sink *sink) {
    int64_t out = c->group_out;
    int64_t volume = c->depth.size * c->height.size * c->width.size;
    int64_t pixels = c->depth.out * c->height.out * c->width.out;
    int64_t at[3], pixel = 0;
    for (at[0] = 0; at[0] < c->depth.out; at[0]++) {
        for (at[1] = 0; at[1] < c->height.out; at[1]++) {
            for (at[2] = 0; at[2] < c->width.out; at[2]++, pixel++) {
                gather(c, c->x + (n * c->groups + group) * c->group_in * volume, at, sink);
                for (int64_t o = group * out; o < (group + 1) * out; o++) {
                    int64_t index = (n * c->groups * out + o) * pixels + pixel;
                    sink->emit(sink, &(td_element){.tensor = c->y,
                                                   .index = index,
                                                   .weights = c->w + o * sink->count,
                                                   .bias = c->bias ? c->bias + o : NULL,
                                                   .start = c->y0 ? c->y0 + index : NULL});
                }
            }
        }
    }
}

static void reference(const td_shape *shape, const td_operands *operands, const td_values *inputs,
                      td_sink *sink) {
    const td_ref_axis flat = {.size = 1, .kernel = 1, .stride = 1, .dilation = 1, .out = 1};
    int64_t groups = td_shape_named(shape, "groups", 0);
    const conv c = {.depth = shape->axes == 3 ? td_ref_axis_of(shape, 0) : flat,
                    .height = td_ref_axis_of(shape, shape->axes - 2),
                    .width = td_ref_axis_of(shape, shape->axes - 1),
                    .groups = groups,
                    .group_in = td_shape_named(shape, "in_channels", 0) / groups,
                    .group_out = td_shape_named(shape, "out_channels", 0) / groups,
                    .x = td_ref_input(operands, inputs, "x"),
                    .w = td_ref_input(operands, inputs, "w"),
                    .bias = td_ref_input(operands, inputs, "bias"),
                    .y0 = td_ref_input(operands, inputs, "y0"),
                    .y = td_ref_tensor(operands, "y")};
    int64_t batch = td_shape_named(shape, "batch", 0);
    for (int64_t n = 0; n < batch; n++) {
        for (int64_t group = 0; group < groups; group++) {
            convolve(&c, n, group, sink);
        }
    }
}

#define COMMON_FIELDS                                                                              \
    .dtypes = TD_FLOAT_TYPES | 1U << TD_I8, .layouts = TD_ALL_LAYOUTS, .param_count = PARAM_COUNT, \
    .quantity_count = TD_COUNT(quantities), .rule_count = TD_COUNT(rules),                         \
    .quantities = quantities, .rules = rules, .describe = describe, .reference = reference,        \
    .blocked = td_blocked_conv, .place_npu = place_npu

const td_op td_conv2d = {"conv2d", "Grouped 2-D cross-correlation with zero padding", 2, "hw",
                         COMMON_FIELDS};
const td_op td_conv3d = {"conv3d", "Grouped 3-D cross-correlation with zero padding", 3, "dhw",
                         COMMON_FIELDS};
