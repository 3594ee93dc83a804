/* deform_conv2d: a convolution whose taps are moved by learned offsets and sampled bilinearly. The
 * schema (core/schema.h) comes first, then the reference (core/reference.h). */
#include <math.h>

#include "core/integer.h"
#include "ref/window.h"

enum { OFFSET_GROUPS = WINDOW_PARAM_COUNT, MASK, MASK_SIGMOID, EMIT_SAMPLES, PARAM_COUNT };
enum { TENSOR_X, TENSOR_W, TENSOR_BIAS, TENSOR_OFFSET, TENSOR_MASK, TENSOR_Y, TENSOR_SAMPLES };

static int64_t in_per_offset_group(const td_shape *shape, int axis) {
    return shape->value[IN_CHANNELS][axis] / shape->value[OFFSET_GROUPS][0];
}

static void set_in_per_offset_group(td_shape *shape, int axis, int64_t value) {
    shape->value[IN_CHANNELS][axis] = td_mul_sat(value, shape->value[OFFSET_GROUPS][0]);
}

static const td_quantity quantities[] = {
    TD_WINDOW_PARAMS,
    {"offset_groups", "channel groups that share offsets", .role = TD_ROLE_GROUPS,
     .default_value = 1},
    {"mask", "scale each sample", .role = TD_ROLE_FLAG},
    {"mask_sigmoid", "the mask holds logits", .role = TD_ROLE_FLAG, .opt_in = true},
    {"emit_samples", "also write the samples", .role = TD_ROLE_FLAG, .opt_in = true},
    TD_WINDOW_DERIVED,
    {"in_per_offset_group", "in_channels / offset_groups", .role = TD_ROLE_CHANNELS,
     .get = in_per_offset_group, .set = set_in_per_offset_group},
};

static const td_rule rules[] = {TD_WINDOW_RULES,
                                {TD_RULE_MULTIPLE, IN_CHANNELS, OFFSET_GROUPS},
                                {TD_RULE_NEEDS, MASK_SIGMOID, MASK}};

static void describe(const td_shape *shape, td_dtype dtype, td_operands *operands) {
    static const char *const offset_axes[] = {"image", "offset channel", "row", "column"};
    static const char *const mask_axes[] = {"image", "mask channel", "row", "column"};
    static const char *const sample_axes[] = {"image", "input channel", "sample row",
                                              "sample column"};
    int64_t batch = shape->value[BATCH][0];
    int64_t points = td_mul_sat(shape->value[OFFSET_GROUPS][0], td_window_taps(shape));
    int64_t rows = td_window_out(shape, 0);
    int64_t columns = td_window_out(shape, 1);
    const int64_t offset[] = {batch, td_mul_sat(2, points), rows, columns};
    const int64_t mask[] = {batch, points, rows, columns};
    const int64_t samples[] = {batch, shape->value[IN_CHANNELS][0],
                               td_mul_sat(rows, shape->value[KERNEL][0]),
                               td_mul_sat(columns, shape->value[KERNEL][1])};

    td_window_add_inputs(shape, dtype, dtype, operands);
    td_operands_add(operands, "offset", TD_TENSOR_COORDINATE, dtype, 4, offset, offset_axes);
    td_operands_add(operands, "mask",
                    shape->value[MASK_SIGMOID][0] ? TD_TENSOR_LOGIT : TD_TENSOR_GAIN, dtype,
                    shape->value[MASK][0] ? 4 : 0, mask, mask_axes);
    td_window_add_like_output(shape, "y", TD_TENSOR_OUTPUT, dtype, true, operands);
    td_operands_add(operands, "samples", TD_TENSOR_OUTPUT, dtype,
                    shape->value[EMIT_SAMPLES][0] ? 4 : 0, samples, sample_axes);
}

/* The offset tensor has two channels for each tap, dy and then dx. An offset of 0 samples where an
 * ordinary convolution would read. */
static td_coordinate_map coordinate_map(const td_shape *shape, const int64_t *index) {
    int axis = (int)(index[1] % 2);
    int64_t tap = index[1] / 2 % td_window_taps(shape);
    int64_t step = axis == 0 ? tap / shape->value[KERNEL][1] : tap % shape->value[KERNEL][1];
    int64_t origin = index[2 + axis] * shape->value[STRIDE][axis] - shape->value[PAD_BEGIN][axis] +
                     step * shape->value[DILATION][axis];
    return (td_coordinate_map){(double)origin, 1, shape->value[SIZE][axis]};
}

/* Lays the four logical axes out densely in the given order, outermost first. */
static void place_permuted(const td_operand *operand, const int order[4], td_placement *placement) {
    int64_t step = 1;
    for (int i = 3; i >= 0; i--) {
        placement->map[order[i]] = (td_axis_map){1, 0, step};
        placement->dims[i] = operand->dims[order[i]];
        step = td_mul_sat(step, placement->dims[i]);
    }
}

/* The npu layout packs the offsets and the mask into one tensor of shape (batch, oh, ow, 3,
 * offset_groups, taps). Its three planes hold dx, dy and the mask, which is all ones if the case
 * has none. */
static void place_packed(const td_shape *shape, int tensor, td_placement *placement) {
    const int64_t dims[] = {shape->value[BATCH][0],         td_window_out(shape, 0),
                            td_window_out(shape, 1),        3,
                            shape->value[OFFSET_GROUPS][0], td_window_taps(shape)};
    int64_t plane = td_mul_sat(dims[4], dims[5]);
    int64_t pixel = td_mul_sat(3, plane);
    bool is_mask = tensor == TENSOR_MASK;
    placement->container = TENSOR_OFFSET;
    placement->base = is_mask ? td_mul_sat(2, plane) : plane;
    placement->padding = 1;
    placement->map[0] = (td_axis_map){1, 0, td_mul_sat(td_mul_sat(dims[1], dims[2]), pixel)};
    placement->map[1] = is_mask ? (td_axis_map){1, 0, 1} : (td_axis_map){2, -plane, 1};
    placement->map[2] = (td_axis_map){1, 0, td_mul_sat(dims[2], pixel)};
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

typedef struct {
    td_ref_axis height, width;
    int64_t in, out, groups, offset_groups;
    td_gain_kind gain_kind;
    const double *x, *w, *bias, *offset, *mask;
    int y, samples; /* the indices of the output tensors; samples is -1 if absent */
} deform;

typedef struct {
    int64_t n, row, column;
} output_pixel;

/* The row-major index of an element in a tensor of shape (batch, channels, oh, ow). */
static int64_t index_of(const deform *d, output_pixel p, int64_t channels, int64_t channel) {
    return ((p.n * channels + channel) * d->height.out + p.row) * d->width.out + p.column;
}

static td_coordinate tap_coordinate(const td_ref_axis *axis, int64_t at, int64_t tap,
                                    double offset) {
    return (td_coordinate){(double)td_ref_position(axis, at, tap) + offset, axis->size,
                           axis->size + axis->pad_begin + axis->pad_end};
}

/* Gives the sink the sampling point and the mask value of each tap of one output pixel. */
static void place_taps(const deform *d, output_pixel p, int64_t offset_group, td_sink *sink) {
    int64_t taps = d->height.kernel * d->width.kernel, channels = d->offset_groups * taps;
    for (int64_t i = 0, t = 0; i < d->height.kernel; i++) {
        for (int64_t j = 0; j < d->width.kernel; j++, t++) {
            int64_t channel = offset_group * taps + t;
            double dy = d->offset[index_of(d, p, 2 * channels, 2 * channel)];
            double dx = d->offset[index_of(d, p, 2 * channels, 2 * channel + 1)];
            double mask = d->mask ? d->mask[index_of(d, p, channels, channel)] : 1;
            sink->points[t] =
                (td_point){.row = tap_coordinate(&d->height, p.row, i, dy),
                           .column = tap_coordinate(&d->width, p.column, j, dx),
                           .gain = d->gain_kind == TD_GAIN_SIGMOID ? 1 / (1 + exp(-mask)) : mask,
                           .logit = mask};
        }
    }
    sink->place(sink, taps, d->gain_kind);
}

/* Adds one input channel's samples to the sum, and emits them if `samples` is an output. */
static void sample_channel(const deform *d, output_pixel p, int64_t channel, td_sink *sink) {
    int64_t kh = d->height.kernel, kw = d->width.kernel, image = p.n * d->in + channel;
    const td_plane plane = {d->x + image * d->height.size * d->width.size, d->width.size, 1};
    for (int64_t i = 0, t = 0; i < kh; i++) {
        for (int64_t j = 0; j < kw; j++, t++) {
            sink->add_sample(sink, t, &plane, td_ref_bilinear(&plane, &sink->points[t]));
            if (d->samples < 0) {
                continue;
            }
            int64_t row = (image * d->height.out + p.row) * kh + i;
            sink->emit(sink, &(td_element){.tensor = d->samples,
                                           .index = (row * d->width.out + p.column) * kw + j,
                                           .last_only = true});
        }
    }
}

/* Emits every output channel of one output pixel. */
static void convolve(const deform *d, output_pixel p, td_sink *sink) {
    int64_t in = d->in / d->groups, out = d->out / d->groups;
    int64_t per_offset_group = d->in / d->offset_groups;
    for (int64_t group = 0; group < d->groups; group++) {
        td_begin_window(sink, 0);
        for (int64_t i = group * in; i < (group + 1) * in; i++) {
            if (i % per_offset_group == 0) {
                place_taps(d, p, i / per_offset_group, sink);
            }
            sample_channel(d, p, i, sink);
        }
        for (int64_t o = group * out; o < (group + 1) * out; o++) {
            sink->emit(sink, &(td_element){.tensor = d->y,
                                           .index = index_of(d, p, d->out, o),
                                           .weights = d->w + o * sink->count,
                                           .bias = d->bias ? d->bias + o : NULL});
        }
    }
}

static void reference(const td_shape *shape, const td_operands *operands, const td_values *inputs,
                      td_sink *sink) {
    bool sigmoid = td_shape_named(shape, "mask_sigmoid", 0);
    const deform d = {.height = td_ref_axis_of(shape, 0),
                      .width = td_ref_axis_of(shape, 1),
                      .in = td_shape_named(shape, "in_channels", 0),
                      .out = td_shape_named(shape, "out_channels", 0),
                      .groups = td_shape_named(shape, "groups", 0),
                      .offset_groups = td_shape_named(shape, "offset_groups", 0),
                      .gain_kind = sigmoid ? TD_GAIN_SIGMOID : TD_GAIN_GIVEN,
                      .x = td_ref_input(operands, inputs, "x"),
                      .w = td_ref_input(operands, inputs, "w"),
                      .bias = td_ref_input(operands, inputs, "bias"),
                      .offset = td_ref_input(operands, inputs, "offset"),
                      .mask = td_ref_input(operands, inputs, "mask"),
                      .y = td_ref_tensor(operands, "y"),
                      .samples = td_ref_tensor(operands, "samples")};
    int64_t batch = td_shape_named(shape, "batch", 0);
    for (int64_t n = 0; n < batch; n++) {
        for (int64_t row = 0; row < d.height.out; row++) {
            for (int64_t column = 0; column < d.width.out; column++) {
                convolve(&d, (output_pixel){n, row, column}, sink);
            }
        }
    }
}

const td_op td_deform_conv2d = {
    .name = "deform_conv2d",
    .help = "2-D convolution of bilinear samples, taken at learnt offsets",
    .axes = 2,
    .axis_letters = "hw",
    .dtypes = TD_FLOAT_TYPES,
    .layouts = TD_ALL_LAYOUTS,
    .param_count = PARAM_COUNT,
    .quantity_count = TD_COUNT(quantities),
    .rule_count = TD_COUNT(rules),
    .quantities = quantities,
    .rules = rules,
    .describe = describe,
    .reference = reference,
    .blocked = td_blocked_deform_conv2d,
    .coordinate_map = coordinate_map,
    .place_npu = place_npu,
};
