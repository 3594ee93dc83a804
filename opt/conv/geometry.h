/* A convolution with up to three spatial axes as a matrix product, y[M][N] = A[M][K] B[K][N]:
 *
 *     M = (batch, depth, row, column) of the output
 *     N = the output channels of one group
 *     K = (tap depth, tap row, tap column, word of input channels)
 *
 * A tap is one position of the filter. M and K are both four-dimensional and are tiled into
 * boxes. */
#ifndef TD_OPT_CONV_GEOMETRY_H
#define TD_OPT_CONV_GEOMETRY_H

#include <stdbool.h>

#include <tilediff/plugin.h>

#include "opt/element.h"
#include "opt/integer.h"

enum { OPT_AXES = 4, OPT_INNER = OPT_AXES - 1 };

/* A tile of a four-dimensional index space. It spans its inner axes entirely, one axis in part,
 * and has size 1 on the outer ones, so it is also a contiguous `range` of the row-major index. */
typedef struct {
    int64_t start[OPT_AXES];
    int64_t count[OPT_AXES];
    opt_range range;
} opt_box;

/* A tiling of an index space into boxes, numbered in row-major order. */
typedef struct {
    int64_t extent[OPT_AXES];
    opt_box full; /* the first box, which is never a tail */
    int64_t boxes;
} opt_grid;

/* The fewest boxes of at most `limit` indices each, made as even as they can be. */
opt_grid opt_grid_make(const int64_t extent[OPT_AXES], int64_t limit);
opt_box opt_grid_box(const opt_grid *grid, int64_t number);

/* The coordinates of a row-major index. */
static inline void opt_unravel(const int64_t extent[OPT_AXES], int64_t index,
                               int64_t at[OPT_AXES]) {
    for (int axis = OPT_INNER; axis >= 0; axis--) {
        at[axis] = index % extent[axis];
        index /= extent[axis];
    }
}

/* Advances the coordinates `at` to the start of the next line along the innermost axis. */
static inline void opt_next_line(const int64_t extent[OPT_AXES], int64_t at[OPT_AXES]) {
    at[OPT_INNER] = 0;
    for (int axis = OPT_INNER - 1; axis >= 0 && ++at[axis] == extent[axis]; axis--) {
        at[axis] = 0;
    }
}

static inline int64_t opt_dot(const int64_t at[OPT_AXES], const int64_t stride[OPT_AXES]) {
    return at[0] * stride[0] + at[1] * stride[1] + at[2] * stride[2] + at[3] * stride[3];
}

static inline int64_t opt_volume(const int64_t extent[OPT_AXES]) {
    return extent[0] * extent[1] * extent[2] * extent[3];
}

/* A convolution's parameters, on the axes (batch, depth, height, width). The batch, and the
 * depth of a 2-D convolution, are treated as axes with a kernel size of 1. */
typedef struct {
    int spatial_axes;
    int64_t size[OPT_AXES], out[OPT_AXES];
    int64_t kernel[OPT_AXES], stride[OPT_AXES], dilation[OPT_AXES], pad[OPT_AXES];
    int64_t groups;
    int64_t in_channels, out_channels; /* of one group */
    opt_type type;                     /* of x and w */
    bool npu_layout, bias, accumulate;

    int64_t channels_per_word; /* 2 for i8, where an odd last channel is paired with zero */
    int64_t k_extent[OPT_AXES];
    int64_t m, k; /* M in output pixels, and K in words */

    /* These are zero unless groups are merged. They give the channel counts of one original
     * group, and the first input and output channel that this convolution covers. */
    int64_t unmerged_in, unmerged_out;
    int64_t first_in, first_out;
} opt_conv;

opt_conv opt_read_conv(const td_call *call);

/* Bounds the outputs for which the taps in `k` read any real input. For all other outputs these
 * taps read only zero padding and can be skipped. The box may be empty, and its `range` is not
 * set. */
opt_box opt_live_outputs(const opt_conv *conv, opt_range k);

/* Rewrites a range of groups as fewer, wider groups of `merged` original ones each. Their
 * weights are block-diagonal. */
opt_conv opt_merge_groups(const opt_conv *conv, opt_range groups, int64_t merged);

#endif
