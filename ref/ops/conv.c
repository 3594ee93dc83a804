/* conv2d and conv3d. */
#include "core/dtype.h"
#include "core/integer.h"
#include "ref/ops/window.h"

enum { ACCUMULATE = OWN_PARAMS, WIDE_OUTPUT, PARAMS };
enum { TENSOR_X, TENSOR_W, TENSOR_BIAS };
enum { BLOCK_BYTES = 32, FRACTAL_ROWS = 16 };

static const td_quantity quantities[] = {
    TD_WINDOW_PARAMS,
    {"accumulate", "add y0", .role = TD_ROLE_FLAG, .opt_in = true},
    {"wide_output", "y0 and y in f32, from 16-bit inputs", .role = TD_ROLE_FLAG, .opt_in = true},
    TD_WINDOW_DERIVED,
};

static const td_rule rules[] = {TD_WINDOW_RULES, {TD_RULE_16_BIT, WIDE_OUTPUT, WIDE_OUTPUT}};

static void describe(const td_shape *shape, td_dtype dtype, td_operands *operands) {
    td_dtype sums = dtype == TD_I8 ? TD_I32 : dtype;
    td_dtype output = shape->value[WIDE_OUTPUT][0] ? TD_F32 : sums;
    td_window_add_inputs(shape, dtype, sums, operands);
    td_window_add_like_output(shape, "y0", TD_TENSOR_ADDEND, output, shape->value[ACCUMULATE][0],
                              operands);
    td_window_add_like_output(shape, "y", TD_TENSOR_OUTPUT, output, true, operands);
}

/* (N, [D,] C1, H, W, C0), where channel c = C1 * block + C0. */
static void place_blocked(const td_operand *operand, int64_t block, td_placement *placement) {
    int rank = operand->rank;
    int64_t blocks = td_ceil_div(operand->dims[1], block);
    int64_t row = td_mul(operand->dims[rank - 1], block);
    int64_t plane = td_mul(operand->dims[rank - 2], row);
    int64_t slice = td_mul(blocks, plane);
    int64_t depth = rank == 5 ? operand->dims[2] : 1;
    placement->map[0] = (td_axis_map){1, 0, td_mul(depth, slice)};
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

/* (groups, C1, taps, N1, 16, C0), with channels counted within their group. */
static void place_fractals(const td_shape *shape, int64_t block, td_placement *placement) {
    int64_t outputs = td_window_out_per_group(shape, 0);
    int64_t blocks = td_ceil_div(td_window_in_per_group(shape, 0), block);
    int64_t fractals = td_ceil_div(outputs, FRACTAL_ROWS);
    int64_t step = td_mul(fractals, FRACTAL_ROWS * block);
    for (int axis = shape->axes - 1; axis >= 0; axis--) {
        placement->map[2 + axis] = (td_axis_map){1, 0, step};
        step = td_mul(step, shape->value[KERNEL][axis]);
    }
    placement->map[1] = (td_axis_map){block, 1, step};
    placement->map[0] = (td_axis_map){outputs, block, td_mul(step, blocks)};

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

#define PLAIN_CONVOLUTION                                                                          \
    .dtypes = TD_FLOAT_TYPES | 1U << TD_I8, .layouts = TD_ALL_LAYOUTS, .param_count = PARAMS,      \
    .quantity_count = TD_COUNT(quantities), .rule_count = TD_COUNT(rules),                         \
    .quantities = quantities, .rules = rules, .describe = describe, .place_npu = place_npu

const td_op td_conv2d = {"conv2d", "Grouped 2-D cross-correlation with zero padding", 2, "hw",
                         PLAIN_CONVOLUTION};
const td_op td_conv3d = {"conv3d", "Grouped 3-D cross-correlation with zero padding", 3, "dhw",
                         PLAIN_CONVOLUTION};
