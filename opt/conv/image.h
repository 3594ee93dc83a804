/* One description of every layout: pixels on four axes, each with channels that may be in blocks.
 *
 *     offset = pixel . stride + channel / block * block_stride + channel % block * channel_stride
 */
#ifndef TD_OPT_CONV_IMAGE_H
#define TD_OPT_CONV_IMAGE_H

#include "opt/conv/geometry.h"
#include "opt/tensor.h"

typedef struct {
    tdp_ptr origin;
    opt_type type;
    int64_t extent[OPT_AXES], stride[OPT_AXES];
    int64_t channel_stride;
    int64_t block, block_stride; /* block is 0 where channels are not in blocks */
    /* In row-major order, pixels come in runs of this many that lie run_stride apart. */
    int64_t run, run_stride;
} opt_image;

/* x, y0 or y. */
opt_image opt_activations(const opt_conv *conv, const DLTensor *tensor, tdp_ptr origin,
                          const int64_t extent[OPT_AXES]);
/* The bias, as one pixel. */
opt_image opt_bias_image(const DLTensor *bias, tdp_ptr origin);
/* The first filter of w, whose pixels are its taps; and where another starts, in elements. */
opt_image opt_filter_image(const opt_conv *conv, const DLTensor *w);
int64_t opt_filter_offset(const opt_conv *conv, const DLTensor *w, int64_t group, int64_t channel);

/* Whether the image holds words with their channels side by side, as the kernels' buffers do. */
bool opt_image_is_viewable(const opt_image *image);

/* An instruction walks its part of an image twice: to declare it, then to move it. */
typedef enum { OPT_DECLARE_READ, OPT_DECLARE_WRITE, OPT_WIDEN, OPT_NARROW } opt_action;

typedef struct {
    opt_action action;
    tdp_core *core;
    const opt_simd *simd;
    const opt_image *image;
    opt_range channels;
    int64_t buffer_stride; /* widened elements from one pixel to the next */
} opt_walk;

/* Acts on `count` pixels that lie `stride` elements apart, from the one at `offset`. */
void opt_walk_line(const opt_walk *walk, void *buffer, int64_t offset, int64_t stride,
                   int64_t count);
/* Acts on a row-major range of pixels. */
void opt_walk_pixels(const opt_walk *walk, void *buffer, opt_range pixels);

#endif
