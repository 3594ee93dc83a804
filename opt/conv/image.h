/* Addresses the tensors of a convolution in any layout. An image is an array of pixels on the axes
 * (batch, depth, height, width). Each pixel's channels may be stored in blocks. In elements:
 *
 *     offset = dot(pixel, stride) + channel / block * block_stride
 *                                 + channel % block * channel_stride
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
    /* In row-major order, each `run` consecutive pixels are evenly spaced, `run_stride` elements
     * apart, so one strided copy moves them. */
    int64_t run, run_stride;
} opt_image;

/* Describes the input x, the output y, or y0, the initial values to which the result is added. */
opt_image opt_activations(const opt_conv *conv, const DLTensor *tensor, tdp_ptr origin,
                          const int64_t extent[OPT_AXES]);
/* Describes the bias as an image of one pixel. */
opt_image opt_bias_image(const DLTensor *bias, tdp_ptr origin);
/* Describes a matrix as an image whose channels are its columns. Its rows are counted along two
 * axes, the outer first. The three strides are those of these axes and of the columns. */
opt_image opt_matrix_image(tdp_ptr origin, opt_type type, const int64_t rows[2],
                           const int64_t strides[3]);
/* Describes the first filter of w as an image whose pixels are the taps (the positions in the
 * filter). */
opt_image opt_filter_image(const opt_conv *conv, const DLTensor *w);
/* The offset in elements from the first filter to the filter of output `channel` in `group`. */
int64_t opt_filter_offset(const opt_conv *conv, const DLTensor *w, int64_t group, int64_t channel);

/* Whether micro-kernels can use the image in place: its elements are 32 bits wide and each
 * pixel's channels are contiguous. */
bool opt_image_is_viewable(const opt_image *image);

/* A copy instruction of the NPU model (tilediff/pipe.h) visits its part of an image twice. First it
 * declares the access, so that races can be detected. Then it copies the elements to a buffer,
 * widening them for arithmetic, or from one, narrowing them to the image's type. */
typedef enum { OPT_DECLARE_READ, OPT_DECLARE_WRITE, OPT_WIDEN, OPT_NARROW } opt_action;

/* One such visit: what to do, to which channels of which image. */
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
