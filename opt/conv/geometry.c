#include "opt/conv/geometry.h"

#include "opt/tensor.h"

opt_grid opt_grid_make(const int64_t extent[OPT_AXES], int64_t limit) {
    opt_grid grid = {.boxes = 1};
    for (int axis = OPT_INNER; axis >= 0; axis--) {
        grid.extent[axis] = extent[axis];
        grid.full.count[axis] = 1;
        if (extent[axis] > 1) {
            int64_t parts = opt_ceil_div(extent[axis], opt_clamp(limit, 1, extent[axis]));
            grid.full.count[axis] = opt_ceil_div(extent[axis], parts);
            grid.boxes *= parts;
            limit /= extent[axis];
        }
    }
    grid.full.range.count = opt_volume(grid.full.count);
    return grid;
}

opt_box opt_grid_box(const opt_grid *grid, int64_t number) {
    opt_box box = grid->full;
    int64_t stride = 1;
    for (int axis = OPT_INNER; number > 0 && axis >= 0; axis--) {
        int64_t full = grid->full.count[axis];
        int64_t parts = opt_ceil_div(grid->extent[axis], full);
        opt_range part = opt_tile_at(number % parts * full, full, grid->extent[axis]);
        box.start[axis] = part.start;
        box.count[axis] = part.count;
        box.range.start += part.start * stride;
        stride *= grid->extent[axis];
        number /= parts;
    }
    box.range.count = opt_volume(box.count);
    return box;
}

static void read_axis(const td_call *call, int axis, opt_conv *conv) {
    int listed = axis - (OPT_AXES - conv->spatial_axes);
    if (listed < 0) {
        conv->size[axis] = conv->out[axis] = axis == 0 ? td_param(call, "batch", 0) : 1;
        conv->kernel[axis] = conv->stride[axis] = conv->dilation[axis] = 1;
        return;
    }
    conv->size[axis] = td_param(call, "size", listed);
    conv->kernel[axis] = td_param(call, "kernel", listed);
    conv->stride[axis] = td_param(call, "stride", listed);
    conv->dilation[axis] = td_param(call, "dilation", listed);
    conv->pad[axis] = td_param(call, "pad_begin", listed);
    int64_t padded = conv->pad[axis] + conv->size[axis] + td_param(call, "pad_end", listed);
    int64_t window = conv->dilation[axis] * (conv->kernel[axis] - 1) + 1;
    conv->out[axis] = (padded - window) / conv->stride[axis] + 1;
}

opt_conv opt_read_conv(const td_call *call) {
    opt_conv conv = {
        .spatial_axes = td_param_count(call, "size"),
        .groups = td_param(call, "groups", 0),
        .type = opt_tensor_type(td_tensor(call, "x")),
        .npu_layout = strcmp(call->layout, "npu") == 0,
        .bias = td_param(call, "bias", 0) != 0,
        .accumulate = td_param(call, "accumulate", 0) != 0,
    };
    conv.in_channels = td_param(call, "in_channels", 0) / conv.groups;
    conv.out_channels = td_param(call, "out_channels", 0) / conv.groups;
    for (int axis = 0; axis < OPT_AXES; axis++) {
        read_axis(call, axis, &conv);
    }
    conv.channels_per_word = OPT_WORD_BYTES / opt_widened_bytes(conv.type);
    for (int axis = 1; axis < OPT_AXES; axis++) {
        conv.k_extent[axis - 1] = conv.kernel[axis];
    }
    conv.k_extent[OPT_INNER] = opt_ceil_div(conv.in_channels, conv.channels_per_word);
    conv.m = opt_volume(conv.out);
    conv.k = opt_volume(conv.k_extent);
    return conv;
}

/* Output o reads input o * stride + tap * dilation - pad. Returns the outputs for which the last
 * tap is not before the input's start and the first tap is not past its end. */
static opt_range live_along(const opt_conv *conv, int axis, int64_t first_tap, int64_t last_tap) {
    int64_t before = conv->pad[axis] - last_tap * conv->dilation[axis];
    int64_t after = conv->pad[axis] + conv->size[axis] - first_tap * conv->dilation[axis];
    int64_t stride = conv->stride[axis];
    int64_t out = conv->out[axis];
    int64_t start = before <= 0 ? 0 : opt_min(opt_ceil_div(before, stride), out);
    int64_t end = after > (out - 1) * stride ? out : opt_max(opt_ceil_div(after, stride), start);
    return (opt_range){start, end - start};
}

opt_box opt_live_outputs(const opt_conv *conv, opt_range k) {
    int64_t first[OPT_AXES], last[OPT_AXES];
    opt_unravel(conv->k_extent, k.start, first);
    opt_unravel(conv->k_extent, opt_range_end(k) - 1, last);
    opt_box live = {.count[0] = conv->out[0]};
    /* Once the range spans two taps of an outer axis, it may cover every tap of the inner axes. */
    bool wraps = false;
    for (int axis = 1; axis < OPT_AXES; axis++) {
        opt_range along = wraps ? live_along(conv, axis, 0, conv->kernel[axis] - 1)
                                : live_along(conv, axis, first[axis - 1], last[axis - 1]);
        live.start[axis] = along.start;
        live.count[axis] = along.count;
        wraps = wraps || first[axis - 1] != last[axis - 1];
    }
    return live;
}

opt_conv opt_merge_groups(const opt_conv *conv, opt_range groups, int64_t merged) {
    opt_conv wide = *conv;
    wide.unmerged_in = conv->in_channels;
    wide.unmerged_out = conv->out_channels;
    wide.first_in = groups.start * conv->in_channels;
    wide.first_out = groups.start * conv->out_channels;
    wide.groups = groups.count / merged;
    wide.in_channels *= merged;
    wide.out_channels *= merged;
    wide.k_extent[OPT_INNER] = opt_ceil_div(wide.in_channels, wide.channels_per_word);
    wide.k = opt_volume(wide.k_extent);
    return wide;
}
