/* conv2d and conv3d: gather one patch, then apply each filter of its group. */
#include "tests/legal/legal.h"

typedef struct {
    int64_t size, kernel, out, stride, dilation, pad;
} window;

/* Axis 0 of a 2-D convolution is a depth of 1. */
static window window_of(const legal_job *job, int axis) {
    const td_call *call = job->call;
    int own = axis + job->x.tensor->ndim - 5;
    if (own < 0) {
        return (window){1, 1, 1, 1, 1, 0};
    }
    return (window){td_param(call, "size", own),     td_param(call, "kernel", own),
                    job->y.tensor->shape[2 + own],   td_param(call, "stride", own),
                    td_param(call, "dilation", own), td_param(call, "pad_begin", own)};
}

/* The input position that a tap reads, or -1 if it lies in the padding. */
static int64_t source(const window *axis, int64_t out, int64_t tap) {
    int64_t at = out * axis->stride + tap * axis->dilation - axis->pad;
    return at >= 0 && at < axis->size ? at : -1;
}

/* Channels run innermost, unlike in the weights. */
static void gather_patch(legal_job *job, const window axes[3], const double *group, int64_t pixel) {
    const window *d = &axes[0], *h = &axes[1], *w = &axes[2];
    int64_t channels = job->w.tensor->shape[1], taps = d->kernel * h->kernel * w->kernel;
    int64_t volume = d->size * h->size * w->size;
    job->terms.count = 0;
    for (int64_t tap = 0; tap < taps; tap++) {
        int64_t layer = source(d, pixel / w->out / h->out, tap / w->kernel / h->kernel);
        int64_t row = source(h, pixel / w->out % h->out, tap / w->kernel % h->kernel);
        int64_t column = source(w, pixel % w->out, tap % w->kernel);
        bool inside = layer >= 0 && row >= 0 && column >= 0;
        int64_t at = (layer * h->size + row) * w->size + column;
        for (int64_t c = 0; c < channels && (inside || job->variant->multiplies_padding); c++) {
            job->weight_indices[job->terms.count] = c * taps + tap;
            job->terms.left[job->terms.count++] = inside ? (float)group[c * volume + at] : 0;
        }
    }
}

void legal_conv(legal_job *job) {
    const window axes[3] = {window_of(job, 0), window_of(job, 1), window_of(job, 2)};
    int64_t groups = td_param(job->call, "groups", 0), filters = job->w.tensor->shape[0] / groups;
    int64_t parts = job->x.tensor->shape[0] * groups;
    int64_t part_size = legal_count(job->x.tensor) / parts;
    int64_t pixels = axes[0].out * axes[1].out * axes[2].out;
    for (int64_t part = 0; part < parts; part++) {
        for (int64_t pixel = 0; pixel < pixels; pixel++) {
            gather_patch(job, axes, job->x.at + part * part_size, pixel);
            for (int64_t f = 0; f < filters; f++) {
                int64_t output = (part * filters + f) * pixels + pixel;
                job->y.at[output] = legal_apply_filter(job, part % groups * filters + f, output);
            }
        }
    }
}
