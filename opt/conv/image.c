#include "opt/conv/image.h"

enum { NPU_BLOCK_BYTES = 32, NPU_FRACTAL_ROWS = 16 };

static void find_runs(opt_image *image) {
    image->run = 1;
    image->run_stride = 0;
    for (int axis = OPT_INNER; axis >= 0; axis--) {
        if (image->run == 1) {
            image->run_stride = image->stride[axis];
        } else if (image->extent[axis] > 1 &&
                   image->stride[axis] != image->run * image->run_stride) {
            return;
        }
        image->run *= image->extent[axis];
    }
}

/* A tensor of logical shape (outer, channels, spatial...). */
static void read_plain_strides(const opt_conv *conv, const DLTensor *tensor, opt_image *image) {
    image->stride[0] = tensor->strides[0];
    image->channel_stride = tensor->strides[1];
    for (int i = 0; i < conv->spatial_axes; i++) {
        image->stride[OPT_AXES - conv->spatial_axes + i] = tensor->strides[2 + i];
    }
}

/* A dense tensor of shape (N, D, C1, H, W, C0), with or without D. */
static void read_npu_strides(const DLTensor *tensor, opt_image *image) {
    image->block = tensor->shape[tensor->ndim - 1];
    image->channel_stride = 1;
    image->stride[3] = image->block;
    image->stride[2] = image->stride[3] * image->extent[3];
    image->block_stride = image->stride[2] * image->extent[2];
    image->stride[1] = image->block_stride * tensor->shape[tensor->ndim - 4];
    image->stride[0] = image->stride[1] * image->extent[1];
}

opt_image opt_activations(const opt_conv *conv, const DLTensor *tensor, tdp_ptr origin,
                          const int64_t extent[OPT_AXES]) {
    opt_image image = {.origin = origin, .type = opt_tensor_type(tensor)};
    memcpy(image.extent, extent, sizeof image.extent);
    if (conv->npu_layout) {
        read_npu_strides(tensor, &image);
    } else {
        read_plain_strides(conv, tensor, &image);
    }
    find_runs(&image);
    return image;
}

opt_image opt_bias_image(const DLTensor *bias, tdp_ptr origin) {
    return (opt_image){.origin = origin,
                       .type = opt_tensor_type(bias),
                       .extent = {1, 1, 1, 1},
                       .channel_stride = bias->strides[0],
                       .run = 1};
}

opt_image opt_matrix_image(tdp_ptr origin, opt_type type, const int64_t rows[2],
                           const int64_t strides[3]) {
    opt_image image = {.origin = origin,
                       .type = type,
                       .extent = {1, 1, rows[0], rows[1]},
                       .stride = {0, 0, strides[0], strides[1]},
                       .channel_stride = strides[2]};
    find_runs(&image);
    return image;
}

/* In the npu layout w is dense, of shape (groups, C1, taps, N1, 16, C0). */
opt_image opt_filter_image(const opt_conv *conv, const DLTensor *w) {
    opt_image image = {.origin = {.data = w->data}, .type = conv->type};
    memcpy(image.extent, conv->kernel, sizeof image.extent);
    if (conv->npu_layout) {
        image.block = NPU_BLOCK_BYTES / opt_type_bytes(conv->type);
        image.channel_stride = 1;
        image.block_stride = opt_round_up(conv->out_channels, NPU_FRACTAL_ROWS) * image.block;
        for (int axis = OPT_INNER; axis >= 0; axis--) {
            image.stride[axis] = image.block_stride;
            image.block_stride *= image.extent[axis];
        }
    } else {
        read_plain_strides(conv, w, &image);
    }
    find_runs(&image);
    return image;
}

int64_t opt_filter_offset(const opt_conv *conv, const DLTensor *w, int64_t group, int64_t channel) {
    if (conv->npu_layout) {
        return group * w->strides[0] + channel * w->shape[w->ndim - 1];
    }
    return (group * conv->out_channels + channel) * w->strides[0];
}

/* The offset in elements of the pixel with this row-major index. */
static int64_t pixel_offset(const opt_image *image, int64_t pixel) {
    if (pixel < image->run) {
        return pixel * image->run_stride;
    }
    int64_t at[OPT_AXES];
    opt_unravel(image->extent, pixel, at);
    return opt_dot(at, image->stride);
}

bool opt_image_is_viewable(const opt_image *image) {
    return opt_type_bytes(image->type) == OPT_WORD_BYTES && image->channel_stride == 1 &&
           !image->block;
}

/* Advances a buffer pointer but keeps NULL. A walk that only declares gets NULL after a failed
 * allocation, and arithmetic on NULL is undefined. */
static void *advance(void *buffer, int64_t bytes) {
    return buffer ? (char *)buffer + bytes : NULL;
}

static void apply_action(const opt_walk *walk, void *buffer, int64_t offset, const opt_move *move) {
    tdp_ptr start = tdp_offset(walk->image->origin, offset * opt_type_bytes(move->type));
    switch (walk->action) {
    case OPT_DECLARE_READ:
        tdp_reads(walk->core, opt_move_region(start, move));
        break;
    case OPT_DECLARE_WRITE:
        tdp_writes(walk->core, opt_move_region(start, move));
        break;
    case OPT_WIDEN:
        walk->simd->widen(buffer, start.data, move);
        break;
    case OPT_NARROW:
        walk->simd->narrow(start.data, buffer, move);
        break;
    }
}

void opt_walk_line(const opt_walk *walk, void *buffer, int64_t offset, int64_t stride,
                   int64_t count) {
    const opt_image *image = walk->image;
    opt_move move = {.type = image->type,
                     .rows = count,
                     .count = walk->channels.count,
                     .tensor_row_stride = stride,
                     .tensor_stride = image->channel_stride,
                     .buffer_row_stride = walk->buffer_stride};
    if (!image->block) {
        apply_action(walk, buffer, offset + walk->channels.start * image->channel_stride, &move);
        return;
    }
    for (int64_t done = 0; done < walk->channels.count; done += move.count) {
        int64_t block = (walk->channels.start + done) / image->block;
        int64_t lane = (walk->channels.start + done) % image->block;
        move.count = opt_min(walk->channels.count - done, image->block - lane);
        apply_action(walk, advance(buffer, done * opt_widened_bytes(image->type)),
                     offset + block * image->block_stride + lane * image->channel_stride, &move);
    }
}

void opt_walk_pixels(const opt_walk *walk, void *buffer, opt_range pixels) {
    const opt_image *image = walk->image;
    int64_t pixel_bytes = walk->buffer_stride * opt_widened_bytes(image->type);
    for (int64_t done = 0; done < pixels.count;) {
        int64_t pixel = pixels.start + done;
        int64_t count = opt_min(pixels.count - done, image->run - pixel % image->run);
        opt_walk_line(walk, advance(buffer, done * pixel_bytes), pixel_offset(image, pixel),
                      image->run_stride, count);
        done += count;
    }
}
