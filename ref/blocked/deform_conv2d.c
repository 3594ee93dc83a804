/* The blocked reference (core/blocks.h) of deform_conv2d. It copies x with its channels last, so
 * that one point is sampled in many channels at once. A window's terms are then ordered by tap and
 * next by channel, and the weights are copied in that order. */
#include "core/blocks.h"
#include "core/integer.h"
#include "ref/window.h"

/* A block's windows hold about this many samples at most. */
enum { BLOCK_SAMPLES = 1 << 18, MOST_WINDOWS = TD_BLOCK_COLUMNS };

typedef struct {
    td_ref_axis height, width;
    int64_t in, out, group_in, group_out, offset_groups, taps, pixels;
    td_gain_kind gain_kind;
    const double *x, *offset, *mask;
    const float *packed; /* x with its channels last */
    int samples;         /* the index of that output tensor, or -1 */
} deform;

/* Both copies transpose this many rows at a time, which fill a cache line. */
enum { ROWS_AT_ONCE = 16 };

static void pack_image(float *to, const double *x, int64_t channels, int64_t pixels) {
    for (int64_t first = 0; first < channels; first += ROWS_AT_ONCE) {
        for (int64_t pixel = 0; pixel < pixels; pixel++) {
            for (int64_t c = first; c < td_min(first + ROWS_AT_ONCE, channels); c++) {
                to[pixel * channels + c] = (float)x[c * pixels + pixel];
            }
        }
    }
}

/* From (output, channel, tap) to (tap, channel, output). */
static void pack_weights(const deform *d, double *to, const double *w) {
    int64_t in = d->group_in, out = d->group_out;
    for (int64_t first = 0; first < out; first += ROWS_AT_ONCE) {
        for (int64_t c = 0; c < in; c++) {
            for (int64_t tap = 0; tap < d->taps; tap++) {
                for (int64_t o = first; o < td_min(first + ROWS_AT_ONCE, out); o++) {
                    to[(tap * in + c) * out + o] = w[(o * in + c) * d->taps + tap];
                }
            }
        }
    }
}

static td_coordinate coordinate(const td_ref_axis *axis, int64_t at, int64_t tap, double offset) {
    return (td_coordinate){(double)td_ref_position(axis, at, tap) + offset, axis->size,
                           axis->size + axis->pad_begin + axis->pad_end};
}

typedef struct {
    int64_t image, pixel, row, column;
} output_pixel;

static void place_taps(const deform *d, output_pixel p, int64_t offset_group, td_sink *sink) {
    int64_t channel = (p.image * d->offset_groups + offset_group) * d->taps;
    td_point *point = sink->points;
    for (int64_t i = 0; i < d->height.kernel; i++) {
        for (int64_t j = 0; j < d->width.kernel; j++, channel++) {
            const double *offset = d->offset + 2 * channel * d->pixels + p.pixel;
            double mask = d->mask ? d->mask[channel * d->pixels + p.pixel] : 1;
            *point++ =
                (td_point){coordinate(&d->height, p.row, i, offset[0]),
                           coordinate(&d->width, p.column, j, offset[d->pixels]),
                           d->gain_kind == TD_GAIN_SIGMOID ? 1 / (1 + exp(-mask)) : mask, mask};
        }
    }
    sink->place(sink, d->taps, d->gain_kind);
}

/* Gives the sink one group's samples for one output pixel. */
static void sample_window(const deform *d, output_pixel p, int64_t group, int64_t window,
                          td_block_sink *sink) {
    int64_t per_offset_group = d->in / d->offset_groups, first = group * d->group_in;
    int64_t kh = d->height.kernel, kw = d->width.kernel;
    int64_t plane = d->height.size * d->width.size, image = p.image * d->in * plane;
    td_element element = {.tensor = d->samples, .last_only = true};
    td_channels channels = {.plane = {NULL, d->width.size, 1},
                            .plane_step = plane,
                            .packed_row_step = d->width.size * d->in,
                            .packed_column_step = d->in,
                            .window = window,
                            .element = d->samples < 0 ? NULL : &element,
                            .element_step = d->pixels * d->taps};
    for (int64_t channel = first; channel < first + d->group_in; channel += channels.count) {
        int64_t offset_group = channel / per_offset_group;
        channels.count =
            td_min((offset_group + 1) * per_offset_group, first + d->group_in) - channel;
        channels.plane.pixels = d->x + image + channel * plane;
        channels.packed = d->packed + image + channel;
        place_taps(d, p, offset_group, sink->naive);
        for (int64_t i = 0; i < kh; i++) {
            int64_t row = ((p.image * d->in + channel) * d->height.out + p.row) * kh + i;
            for (int64_t j = 0; j < kw; j++) {
                channels.point = i * kw + j;
                channels.first = channels.point * d->group_in + channel - first;
                element.index = (row * d->width.out + p.column) * kw + j;
                sink->add_channels(sink, &channels);
            }
        }
    }
}

static bool convolve(const deform *d, int64_t batch, int64_t group, td_sampled_block *block,
                     td_block_sink *sink) {
    int64_t most = td_max(1, td_min(MOST_WINDOWS, BLOCK_SAMPLES / block->terms));
    for (int64_t first = 0; first < batch * d->pixels; first += most) {
        if (!sink->claim(sink)) {
            continue;
        }
        block->windows = td_min(most, batch * d->pixels - first);
        if (!sink->begin_sampled(sink, block)) {
            return false;
        }
        for (int64_t window = 0; window < block->windows; window++) {
            int64_t image = (first + window) / d->pixels, pixel = (first + window) % d->pixels;
            block->index[window] = (image * d->out + group * d->group_out) * d->pixels + pixel;
            sample_window(d,
                          (output_pixel){image, pixel, pixel / d->width.out, pixel % d->width.out},
                          group, window, sink);
        }
        if (!sink->end_sampled(sink)) {
            return false;
        }
    }
    return true;
}

bool td_blocked_deform_conv2d(const td_shape *shape, const td_operands *operands,
                              const td_values *inputs, td_block_sink *sink) {
    int64_t batch = shape->value[BATCH][0], terms = operands->terms;
    deform d = {.height = td_ref_axis_of(shape, 0),
                .width = td_ref_axis_of(shape, 1),
                .in = shape->value[IN_CHANNELS][0],
                .out = shape->value[OUT_CHANNELS][0],
                .group_in = td_window_in_per_group(shape, 0),
                .group_out = td_window_out_per_group(shape, 0),
                .offset_groups = td_shape_named(shape, "offset_groups", 0),
                .taps = td_window_taps(shape),
                .pixels = td_window_pixels(shape, 0),
                .gain_kind =
                    td_shape_named(shape, "mask_sigmoid", 0) ? TD_GAIN_SIGMOID : TD_GAIN_GIVEN,
                .x = td_ref_input(operands, inputs, "x"),
                .offset = td_ref_input(operands, inputs, "offset"),
                .mask = td_ref_input(operands, inputs, "mask"),
                .samples = td_ref_tensor(operands, "samples")};
    int64_t plane = d.height.size * d.width.size, image = d.in * plane;
    double *weights = sink->allocate(sink, terms * d.group_out + batch * image / 2 + 1);
    if (!weights) {
        return false;
    }
    float *packed = (float *)(weights + terms * d.group_out);
    for (int64_t n = 0; n < batch; n++) {
        pack_image(packed + n * image, d.x + n * image, d.in, plane);
    }
    d.packed = packed;
    const double *w = td_ref_input(operands, inputs, "w");
    const double *bias = td_ref_input(operands, inputs, "bias");
    td_sampled_block block = {.tensor = td_ref_tensor(operands, "y"),
                              .terms = terms,
                              .outputs = d.group_out,
                              .output_step = d.pixels,
                              .weights = weights,
                              .interpolate = td_ref_bilinear};
    for (int64_t group = 0; group < shape->value[GROUPS][0]; group++, w += terms * d.group_out) {
        pack_weights(&d, weights, w);
        block.bias = bias ? bias + group * d.group_out : NULL;
        if (!convolve(&d, batch, group, &block, sink)) {
            return false;
        }
    }
    return true;
}
