/* The parameters of a convolution with up to three spatial axes, as a matrix product.
 *
 * Axes are (batch, depth, height, width). The batch, and the depth of a 2-D convolution, are axes
 * with a kernel of 1. */
#ifndef TD_OPT_CONV_GEOMETRY_H
#define TD_OPT_CONV_GEOMETRY_H

#include <stdbool.h>
#include <tilediff/plugin.h>

#include "opt/conv/box.h"
#include "opt/element.h"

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
    int64_t m, k; /* output pixels; words in one filter */

    /* Zero unless groups are merged: the channels of one original group, and the first channels. */
    int64_t part_in, part_out;
    int64_t first_in, first_out;
} opt_conv;

opt_conv opt_read_conv(const td_call *call);

/* A box of outputs beyond which this range of K meets only padding. It may be empty, and has no
 * `range`. */
opt_box opt_live_outputs(const opt_conv *conv, opt_range k);

/* Some original groups, `merged` at a time, as wider groups with block-diagonal weights. */
opt_conv opt_merge_groups(const opt_conv *conv, opt_range groups, int64_t merged);

#endif
