/* deform_conv2d and ms_deform_attn: sums of bilinear samples. */
#include "tests/legal/legal.h"

typedef struct {
    int64_t kernel[2], stride[2], dilation[2], pad[2];
    int64_t taps, pixels, offset_groups;
    bool has_logits;
} deformation;

/* An input channel of one image, at one tap of one output pixel. */
typedef struct {
    int64_t image, channel, tap, pixel;
} site;

static legal_cell deformed_cell(const legal_job *job, const deformation *d, site s, float *gain) {
    const int64_t *x = job->x.tensor->shape, columns = job->y.tensor->shape[3];
    int64_t group = s.image * d->offset_groups + s.channel / (x[1] / d->offset_groups);
    int64_t point = group * d->taps + s.tap;
    const int64_t out[2] = {s.pixel / columns, s.pixel % columns};
    const int64_t tap[2] = {s.tap / d->kernel[1], s.tap % d->kernel[1]};
    float at[2];
    for (int axis = 0; axis < 2; axis++) {
        float offset = (float)job->offset.at[(2 * point + axis) * d->pixels + s.pixel];
        at[axis] = legal_shifted(job->variant, out[axis] * d->stride[axis] - d->pad[axis],
                                 tap[axis] * d->dilation[axis], offset, x[2 + axis]);
    }
    *gain = job->mask.at ? (float)job->mask.at[point * d->pixels + s.pixel] : 1;
    *gain = d->has_logits ? legal_sigmoid(job->variant, *gain) : *gain;
    legal_image image = {job->x.at + (s.image * x[1] + s.channel) * x[2] * x[3], x[2], x[3], 1};
    return legal_cell_at(&image, at[0], at[1]);
}

static void emit_sample(const legal_job *job, const deformation *d, site s, float sample) {
    const int64_t *shape = job->samples.tensor->shape, columns = job->y.tensor->shape[3];
    int64_t row = s.pixel / columns * d->kernel[0] + s.tap / d->kernel[1];
    int64_t column = s.pixel % columns * d->kernel[1] + s.tap % d->kernel[1];
    job->samples.at[((s.image * shape[1] + s.channel) * shape[2] + row) * shape[3] + column] =
        sample;
}

static void add_site(legal_job *job, const deformation *d, site s, int64_t pick) {
    const legal_variant *variant = job->variant;
    DLDataType type = job->x.tensor->dtype;
    float gain = 1;
    legal_cell cell = deformed_cell(job, d, s, &gain);
    float sample = legal_interpolate(variant, &cell);
    sample = gain * (variant->samples == STORED_BEFORE_MASK ? legal_round(sample, type) : sample);
    sample = variant->samples == STORED_AFTER_MASK ? legal_round(sample, type) : sample;
    if (job->samples.at) {
        emit_sample(job, d, s, sample);
    }
    bool loose = variant->interpolation == LOOSE_CORNERS;
    for (int corner = 0; corner < (loose ? 4 : 1); corner++) {
        job->weight_indices[job->terms.count] = pick;
        job->terms.left[job->terms.count++] =
            loose ? gain * legal_corner_weight(&cell, corner) * cell.pixel[corner] : sample;
    }
}

static deformation deformation_of(const legal_job *job) {
    const td_call *call = job->call;
    deformation d = {.pixels = job->y.tensor->shape[2] * job->y.tensor->shape[3],
                     .offset_groups = td_param(call, "offset_groups", 0),
                     .has_logits = td_param(call, "mask_sigmoid", 0) != 0};
    for (int axis = 0; axis < 2; axis++) {
        d.kernel[axis] = td_param(call, "kernel", axis);
        d.stride[axis] = td_param(call, "stride", axis);
        d.dilation[axis] = td_param(call, "dilation", axis);
        d.pad[axis] = td_param(call, "pad_begin", axis);
    }
    d.taps = d.kernel[0] * d.kernel[1];
    return d;
}

void legal_deform_conv2d(legal_job *job) {
    deformation d = deformation_of(job);
    int64_t groups = td_param(job->call, "groups", 0);
    int64_t filters = job->w.tensor->shape[0] / groups, channels = job->w.tensor->shape[1];
    for (int64_t part = 0; part < job->x.tensor->shape[0] * groups; part++) {
        for (int64_t pixel = 0; pixel < d.pixels; pixel++) {
            job->terms.count = 0;
            for (int64_t k = 0; k < channels * d.taps; k++) {
                site s = {part / groups, part % groups * channels + k / d.taps, k % d.taps, pixel};
                add_site(job, &d, s, k);
            }
            for (int64_t f = 0; f < filters; f++) {
                int64_t output = (part * filters + f) * d.pixels + pixel;
                job->y.at[output] = legal_apply_filter(job, part % groups * filters + f, output);
            }
        }
    }
}

static void add_point(legal_job *job, const legal_image *image, const double *xy, float gain) {
    const legal_variant *variant = job->variant;
    legal_cell cell = legal_cell_at(image, legal_scaled(variant, (float)xy[1], image->height),
                                    legal_scaled(variant, (float)xy[0], image->width));
    bool loose = variant->interpolation == LOOSE_CORNERS;
    for (int corner = 0; corner < (loose ? 4 : 1); corner++) {
        job->terms.left[job->terms.count] =
            loose ? gain * legal_corner_weight(&cell, corner) : gain;
        job->terms.right[job->terms.count++] =
            loose ? cell.pixel[corner] : legal_interpolate(variant, &cell);
    }
}

/* One channel of one head; `pixels` is its first value in level 0. */
static float attend(legal_job *job, const double *pixels, const double *locations) {
    const int64_t *shape = job->weights.tensor->shape, *value = job->value.tensor->shape;
    const int64_t *heights = td_find_param(job->call, "level_heights")->values;
    const int64_t *widths = td_find_param(job->call, "level_widths")->values;
    job->terms.count = 0;
    for (int64_t level = 0; level < shape[3]; level++) {
        legal_image image = {pixels, heights[level], widths[level], value[2] * value[3]};
        for (int64_t i = level * shape[4]; i < (level + 1) * shape[4]; i++) {
            add_point(job, &image, locations + 2 * i, job->gains[i]);
        }
        pixels += level + 1 < shape[3] ? image.height * image.width * image.step : 0;
    }
    return legal_sum(job->variant, &job->terms, 0, 0);
}

void legal_ms_deform_attn(legal_job *job) {
    const int64_t *shape = job->weights.tensor->shape, *value = job->value.tensor->shape;
    int64_t heads = shape[2], points = shape[3] * shape[4], channels = value[3];
    bool has_logits = td_param(job->call, "softmax", 0) != 0;
    for (int64_t row = 0; row < shape[0] * shape[1] * heads; row++) {
        for (int64_t i = 0; i < points; i++) {
            job->gains[i] = (float)job->weights.at[row * points + i];
        }
        float divisor = has_logits ? legal_softmax(job->variant, job->gains, points) : 1;
        int64_t image = row / heads / shape[1];
        const double *head = job->value.at + (image * value[1] * heads + row % heads) * channels;
        for (int64_t c = 0; c < channels; c++) {
            job->y.at[row * channels + c] =
                attend(job, head + c, job->locations.at + 2 * row * points) / divisor;
        }
    }
}
