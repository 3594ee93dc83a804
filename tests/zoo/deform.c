/* The zoo's deform_conv2d. It samples all channels and taps of one output pixel, then multiplies
 * them by the weights. Each HAS guards a fault that faults.json describes. */
#include <math.h>

#include "zoo.h"

typedef struct {
    zoo_geometry g;
    int64_t channels, offset_groups;
    bool sigmoid;
    zoo_array x, w, bias, offset, mask;
    const DLTensor *input, *y, *samples;
    double *column;
} deform;

/* A fault: the bias is staged in a buffer that is not cleared, so a later call without a bias
 * adds it. */
static void stage_bias(deform *d) {
    static double staged[256];
    static int64_t count;
    int64_t channels = d->g.groups * d->g.co;
    if (d->bias.count && channels <= 256) {
        count = channels;
        memcpy(staged, d->bias.values, (size_t)count * sizeof *staged);
    } else if (count == channels) {
        d->bias = (zoo_array){staged, count};
    }
}

static int64_t offset_group_of(const zoo *z, const deform *d, int64_t channel) {
    if (HAS(deform_offset_group_restarts)) {
        channel %= d->g.ci;
    }
    int64_t per_group = d->channels / d->offset_groups;
    if (HAS(deform_chunk_straddles) && per_group > 8 && d->g.groups > 1) {
        channel -= channel % 8;
    }
    return channel / per_group;
}

static float mask_of(const zoo *z, const deform *d, int64_t n, int64_t channel, int64_t point,
                     int64_t pixel) {
    if (!d->mask.count) {
        return 1;
    }
    if (HAS(deform_channel_tail_unmasked) && d->channels > 32 && channel >= d->channels / 32 * 32) {
        return 1;
    }
    if (HAS(deform_mask_batch) && d->sigmoid && d->offset_groups > 1) {
        n = 0;
    }
    if (HAS(deform_image_step_mask) && d->g.pixels > 128) {
        n %= 32;
    }
    int64_t index = (n * d->offset_groups * d->g.taps + point) * d->g.pixels + pixel;
    float mask = (float)zoo_at(d->mask, index);
    return d->sigmoid ? 1 / (1 + expf(-mask)) : mask;
}

static float sample(const zoo *z, const deform *d, int64_t n, int64_t channel, int64_t pixel,
                    int64_t tap) {
    const zoo_geometry *g = &d->g;
    int64_t i = tap / g->kernel[W], j = tap % g->kernel[W];
    int64_t point = offset_group_of(z, d, channel) * g->taps +
                    (HAS(deform_taps_transposed) ? j * g->kernel[H] + i : tap);
    int64_t at = (n * d->offset_groups * g->taps + point) * 2 * g->pixels + pixel;
    int64_t top = pixel / g->out[W] * g->stride[H] - g->pad[H] + i * g->dilation[H];
    int64_t left = pixel % g->out[W] * g->stride[W] - g->pad[W] + j * g->dilation[W];
    float row = (float)((double)top + zoo_at(d->offset, at));
    float column = (float)((double)left + zoo_at(d->offset, at + g->pixels));
    if (HAS(deform_half_coordinates)) {
        column = zoo_round(z->type, column);
    }
    zoo_image image = {d->x, (n * d->channels + channel) * g->size[H] * g->size[W], 1, g->size[H],
                       g->size[W]};
    if (HAS(deform_last_row_overread) && z->contiguous && row == (float)(image.height - 1) &&
        zoo_touches(&image, row, column)) {
        zoo_read(d->input, image.start + image.height * image.width + (int64_t)column);
    }
    return zoo_sample(z, &image, row, column) * mask_of(z, d, n, channel, point, pixel);
}

static void emit(const zoo *z, const deform *d, int64_t plane, int64_t pixel, int64_t tap,
                 float value) {
    const zoo_geometry *g = &d->g;
    int64_t i = tap / g->kernel[W], j = tap % g->kernel[W];
    if (HAS(deform_samples_transposed) && g->kernel[H] == g->kernel[W]) {
        i = j;
        j = tap / g->kernel[W];
    }
    int64_t row = (plane * g->out[H] + pixel / g->out[W]) * g->kernel[H] + i;
    zoo_put(d->samples, (row * g->out[W] + pixel % g->out[W]) * g->kernel[W] + j, value);
}

static void run_pixel(const zoo *z, const deform *d, int64_t n, int64_t pixel) {
    const zoo_geometry *g = &d->g;
    for (int64_t channel = 0; channel < d->channels; channel++) {
        for (int64_t tap = 0; tap < g->taps; tap++) {
            float value = sample(z, d, n, channel, pixel, tap);
            d->column[channel * g->taps + tap] = value;
            if (d->samples) {
                emit(z, d, n * d->channels + channel, pixel, tap, value);
            }
        }
    }
    for (int64_t o = 0; o < g->groups * g->co; o++) {
        float sum = zoo_dot(d->column + o / g->co * g->k, d->w.values + o * g->k, g->k);
        zoo_put(d->y, (n * g->groups * g->co + o) * g->pixels + pixel,
                sum + (float)zoo_at(d->bias, o));
    }
}

td_status zoo_deform(zoo *z) {
    const td_call *call = z->call;
    const DLTensor *mask = td_tensor(call, "mask");
    deform d = {.g = zoo_geometry_of(call),
                .channels = td_param(call, "in_channels", 0),
                .offset_groups = td_param(call, "offset_groups", 0),
                .sigmoid = td_param(call, "mask_sigmoid", 0),
                .input = td_tensor(call, "x"),
                .y = td_tensor(call, "y"),
                .samples = td_tensor(call, "samples")};
    if (HAS(deform_shared_memory) && d.g.co > 64 && d.g.k > 256 && d.g.pixels > 64) {
        return td_reply(call, TD_FAILED, "invalid launch: out of shared memory");
    }
    d.x = zoo_unpack(z, d.input);
    d.w = zoo_unpack(z, td_tensor(call, "w"));
    d.bias = zoo_unpack(z, td_tensor(call, "bias"));
    d.offset = zoo_unpack(z, td_tensor(call, "offset"));
    bool dense_mask = HAS(deform_mask_strides) && z->channels_last && d.offset_groups > 1;
    d.mask = dense_mask ? zoo_unpack_as_dense(z, mask) : zoo_unpack(z, mask);
    d.column = zoo_alloc(z, d.channels * d.g.taps, sizeof *d.column);
    if (HAS(deform_stale_bias)) {
        stage_bias(&d);
    }
    if (HAS(deform_dilated_pad) && !mask) {
        d.g.pad[H] *= d.g.dilation[H];
    }
    if (HAS(deform_dilation_4_bits)) {
        d.g.dilation[W] &= 15;
    }
    int64_t pixels = HAS(deform_grid_2048) ? zoo_min(d.g.pixels, 2048) : d.g.pixels;
    for (int64_t n = 0; n < d.g.batch; n++) {
        for (int64_t pixel = 0; pixel < pixels; pixel++) {
            run_pixel(z, &d, n, pixel);
        }
    }
    return TD_OK;
}
