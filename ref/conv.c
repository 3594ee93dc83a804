/* conv3d: grouped cross-correlation with zero padding. conv2d is the same at a depth of 1. */
#include "ref/operators.h"

typedef struct {
    td_ref_axis depth, height, width;
    int64_t groups, group_in, group_out;
    const double *x, *w, *bias, *y0;
    int y;
} conv;

static bool is_inside(const td_ref_axis *axis, int64_t position) {
    return position >= 0 && position < axis->size;
}

/* What the kernel covers of one group's channels, by channel and then by tap, as in w. */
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

void td_ref_conv3d(const td_shape *shape, const td_operands *operands, const td_values *inputs,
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

void td_ref_conv2d(const td_shape *shape, const td_operands *operands, const td_values *inputs,
                   td_sink *sink) {
    td_ref_conv3d(shape, operands, inputs, sink);
}
