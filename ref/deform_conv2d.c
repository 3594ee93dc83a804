/* A convolution whose taps move by learned offsets, and are sampled bilinearly. */
#include <math.h>

#include "ref/operators.h"

typedef struct {
    td_ref_axis height, width;
    int64_t in, out, groups, offset_groups;
    td_gain_kind gain_kind;
    const double *x, *w, *bias, *offset, *mask;
    int y, samples;
} deform;

typedef struct {
    int64_t n, row, column;
} pixel;

/* Into a tensor of shape (batch, channels, oh, ow). */
static int64_t index_of(const deform *d, pixel p, int64_t channels, int64_t channel) {
    return ((p.n * channels + channel) * d->height.out + p.row) * d->width.out + p.column;
}

static td_coordinate moved(const td_ref_axis *axis, int64_t at, int64_t tap, double offset) {
    return (td_coordinate){(double)td_ref_position(axis, at, tap) + offset, axis->size,
                           axis->size + axis->pad_begin + axis->pad_end};
}

static void place_taps(const deform *d, pixel p, int64_t offset_group, td_sink *sink) {
    int64_t taps = d->height.kernel * d->width.kernel, channels = d->offset_groups * taps;
    for (int64_t i = 0, t = 0; i < d->height.kernel; i++) {
        for (int64_t j = 0; j < d->width.kernel; j++, t++) {
            int64_t channel = offset_group * taps + t;
            double dy = d->offset[index_of(d, p, 2 * channels, 2 * channel)];
            double dx = d->offset[index_of(d, p, 2 * channels, 2 * channel + 1)];
            double mask = d->mask ? d->mask[index_of(d, p, channels, channel)] : 1;
            sink->points[t] =
                (td_point){.row = moved(&d->height, p.row, i, dy),
                           .column = moved(&d->width, p.column, j, dx),
                           .gain = d->gain_kind == TD_GAIN_SIGMOID ? 1 / (1 + exp(-mask)) : mask,
                           .logit = mask};
        }
    }
    sink->place(sink, taps, d->gain_kind);
}

static void sample_channel(const deform *d, pixel p, int64_t channel, td_sink *sink) {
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

static void convolve(const deform *d, pixel p, td_sink *sink) {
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

void td_ref_deform_conv2d(const td_shape *shape, const td_operands *operands,
                          const td_values *inputs, td_sink *sink) {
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
                convolve(&d, (pixel){n, row, column}, sink);
            }
        }
    }
}
