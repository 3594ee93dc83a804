/* The zoo's conv2d and conv3d. They gather one input window into a column, then take one inner
 * product for each output channel. Each HAS guards a fault that faults.json describes. */
#include <stdlib.h>

#include "zoo.h"

typedef struct {
    zoo_geometry g;
    int64_t row_pitch, last_column;
    zoo_array x, w, bias, y0;
    const DLTensor *y;
    double *column;
    int64_t chunk_rows; /* if not 0, chunks of this many output rows start as if at stride 1 */
    bool update_lost, winograd;
} conv;

static void read_axes(const td_call *call, const char *name, int64_t depth, int64_t *axes) {
    int missing = AXES - td_param_count(call, "size");
    for (int axis = 0; axis < AXES; axis++) {
        axes[axis] = axis < missing ? depth : td_param(call, name, axis - missing);
    }
}

zoo_geometry zoo_geometry_of(const td_call *call) {
    zoo_geometry g = {.batch = td_param(call, "batch", 0), .groups = td_param(call, "groups", 0)};
    g.ci = td_param(call, "in_channels", 0) / g.groups;
    g.co = td_param(call, "out_channels", 0) / g.groups;
    read_axes(call, "size", 1, g.size);
    read_axes(call, "kernel", 1, g.kernel);
    read_axes(call, "stride", 1, g.stride);
    read_axes(call, "dilation", 1, g.dilation);
    read_axes(call, "pad_begin", 0, g.pad);
    read_axes(call, "pad_end", 0, g.pad_end);
    for (int a = 0; a < AXES; a++) {
        int64_t span = g.dilation[a] * (g.kernel[a] - 1) + 1;
        g.out[a] = (g.size[a] + g.pad[a] + g.pad_end[a] - span) / g.stride[a] + 1;
    }
    g.taps = g.kernel[D] * g.kernel[H] * g.kernel[W];
    g.k = g.ci * g.taps;
    g.pixels = g.out[D] * g.out[H] * g.out[W];
    return g;
}

/* A fault of x86's vpmaddubsw: x is shifted to unsigned, and the sum of each pair of products
 * saturates at 16 bits. */
static int64_t saturating_pairs(const double *x, const double *w, int64_t count) {
    int64_t sum = 0;
    for (int64_t k = 0; k < count; k += 2) {
        int64_t pair = 0;
        for (int64_t j = k; j < zoo_min(k + 2, count); j++) {
            pair += ((int64_t)x[j] + 128) * (int64_t)w[j];
            sum -= 128 * (int64_t)w[j];
        }
        sum += pair < INT16_MIN ? INT16_MIN : zoo_min(pair, INT16_MAX);
    }
    return sum;
}

static int64_t integer_dot(const zoo *z, const zoo_geometry *g, const double *x, const double *w,
                           int64_t count) {
    if (HAS(conv2d_pair_saturation)) {
        return saturating_pairs(x, w, count);
    }
    bool halved = HAS(conv3d_halved_weights) && g->ci % 4 == 0 && g->co >= 8;
    bool sign_trick = HAS(conv3d_sign_trick);
    int64_t sum = 0;
    for (int64_t k = 0; k < count; k++) {
        int64_t a = (int64_t)x[k], b = (int64_t)w[k];
        if (sign_trick && a < 0) {
            a = -a;
            b = (int64_t)(int8_t)-b;
        }
        sum += halved ? a * (b / 2) * 2 : a * b;
    }
    return HAS(conv2d_integer_through_float) ? (int64_t)(float)sum : sum;
}

/* One output's sum over K, without its bias. */
static double dot(const zoo *z, const zoo_geometry *g, const double *column,
                  const double *weights) {
    int64_t count = g->k;
    if (HAS(conv2d_k_tail) && count > 32) {
        count -= count % 32;
    }
    if (z->type == ZOO_I8) {
        return (double)integer_dot(z, g, column, weights, count);
    }
    bool tf32 = HAS(conv2d_tf32_operands) && z->type == ZOO_F32 && g->k >= 64 && g->co % 8 == 0;
    if (!tf32 && !HAS(conv2d_zero_weights_skipped) && !HAS(conv2d_split_k_spill) &&
        !HAS(conv3d_half_accumulator)) {
        return zoo_dot(column, weights, count);
    }
    float sum = 0;
    for (int64_t k = 0; k < count; k++) {
        float x = (float)column[k], w = (float)weights[k];
        if (HAS(conv2d_zero_weights_skipped) && w == 0) {
            continue;
        }
        if (HAS(conv2d_split_k_spill) && k % 2048 == 0) {
            sum = zoo_round(z->type, sum);
        }
        sum += tf32 ? zoo_keep_bits(x, 10) * zoo_keep_bits(w, 10) : x * w;
        if (HAS(conv3d_half_accumulator)) {
            sum = zoo_round(z->type, sum);
        }
    }
    return sum;
}

/* A fault: the plan is cached for the next call, under a key that leaves out the dilation. */
static void reuse_plan(zoo_geometry *g) {
    static zoo_geometry plan;
    if (memcmp(&plan, g, offsetof(zoo_geometry, out)) == 0 &&
        memcmp(plan.stride, g->stride, sizeof plan.stride) == 0) {
        memcpy(g->dilation, plan.dilation, sizeof plan.dilation);
    }
    plan = *g;
}

/* A fault: packed weights are cached for the next call, under a key of only their shape and
 * type. */
static void reuse_weights(const zoo *z, conv *c) {
    static double packed[4096];
    static int64_t cached[4];
    int64_t key[] = {c->w.count, c->g.ci, c->g.taps, z->type};
    if (c->w.count > 4096) {
        return;
    }
    if (memcmp(cached, key, sizeof key) != 0) {
        memcpy(cached, key, sizeof key);
        memcpy(packed, c->w.values, (size_t)c->w.count * sizeof *packed);
    }
    c->w.values = packed;
}

/* Whether Winograd's transforms would pay for themselves. */
static bool suits_winograd(const zoo *z, const zoo_geometry *g) {
    for (int a = H; a <= W; a++) {
        if (g->kernel[a] != 3 || g->stride[a] != 1 || g->dilation[a] != 1 || g->size[a] < 28) {
            return false;
        }
    }
    return z->type != ZOO_I8 && g->groups == 1 && g->ci >= 64 && g->co >= 64;
}

static void plan_2d(const zoo *z, conv *c) {
    zoo_geometry *g = &c->g;
    if (HAS(conv2d_pad_sides_swapped)) {
        g->pad[W] = g->pad_end[W];
    }
    if (HAS(conv2d_strides_swapped)) {
        int64_t height = g->stride[H];
        g->stride[H] = g->stride[W];
        g->stride[W] = height;
    }
    if (HAS(conv2d_pointwise_stride) && g->taps == 1) {
        g->stride[H] = g->stride[W] = 1;
    }
    if (HAS(conv2d_patch_pitch) && g->kernel[W] >= 4 && g->kernel[W] == g->stride[W] &&
        g->kernel[H] == g->stride[H] && g->pad[W] == 0) {
        c->row_pitch = g->out[W] * g->kernel[W];
    }
    if (HAS(conv2d_right_border)) {
        c->last_column = g->size[W];
    }
    if (HAS(conv2d_lost_update) && z->call->threads > 1) {
        c->update_lost = zoo_unlucky(8);
    }
    c->winograd = suits_winograd(z, g);
    if (HAS(conv2d_im2col_chunk_stride) && g->co >= 16 && g->k * g->pixels > 1 << 20) {
        c->chunk_rows = zoo_tiles(1 << 20, g->k * g->out[W]);
    }
}

static void plan_3d(const zoo *z, zoo_geometry *g) {
    if (HAS(conv3d_depth_pad_dropped)) {
        g->pad[D] = 0;
    }
    if (HAS(conv3d_pad_over_vector) && g->stride[W] == 1 && g->kernel[W] > 1) {
        g->pad[W] = zoo_min(g->pad[W], 8);
    }
    if (HAS(conv3d_depth_dilation)) {
        g->dilation[D] = g->dilation[H];
    }
    if (HAS(conv3d_whole_input) && g->pixels == 1 && g->taps > 1 &&
        memcmp(g->kernel, g->size, sizeof g->size) == 0) {
        g->pad[D] = g->pad[H] = g->pad[W] = 0;
    }
    if (HAS(conv3d_plan_cache)) {
        reuse_plan(g);
    }
    if (HAS(conv3d_negative_halo) && g->kernel[D] > 1 && g->out[D] > 1) {
        size_t halo = (size_t)(g->dilation[D] * (g->kernel[D] - 1) + 1 - g->stride[D]);
        if (halo > (size_t)(g->size[D] + g->pad[D] + g->pad_end[D])) {
            fputs("assertion failed: the halo fits the input\n", stderr);
            abort();
        }
    }
}

static void load(zoo *z, conv *c) {
    const DLTensor *x = td_tensor(z->call, "x"), *w = td_tensor(z->call, "w");
    if (HAS(conv2d_block_overread) && z->contiguous) {
        zoo_read_blocks(x, 256 / x->dtype.bits);
    }
    if (HAS(conv3d_corner_panel_overread) && z->contiguous && c->g.co > 64 && c->g.co % 64 &&
        c->g.k > 256 && c->g.k % 256) {
        zoo_read(w, zoo_count(w));
    }
    bool guessed_dense = HAS(conv3d_layout_guess) && z->channels_last &&
                         x->shape[1] == c->g.size[H] && x->shape[1] == c->g.size[W];
    c->x = guessed_dense ? zoo_unpack_as_dense(z, x) : zoo_unpack(z, x);
    c->w = HAS(conv2d_weight_strides) ? zoo_unpack_as_dense(z, w) : zoo_unpack(z, w);
    if (HAS(conv2d_weight_cache)) {
        reuse_weights(z, c);
    }
    c->bias = zoo_unpack(z, td_tensor(z->call, "bias"));
    c->y0 = zoo_unpack(z, td_tensor(z->call, "y0"));
}

static int64_t first_input_channel(const zoo *z, const zoo_geometry *g, int64_t group) {
    if (HAS(conv3d_group_input_step)) {
        return group * g->co;
    }
    if (HAS(conv3d_merged_group_tail) && g->ci <= 4 && g->co <= 4) {
        return zoo_misplace_tail(group, g->groups, 4) * g->ci;
    }
    return group * g->ci;
}

/* Copies the taps of one kernel row, and says whether any lay inside the image. */
static bool gather_row(const zoo *z, const conv *c, int64_t plane, int64_t row, int64_t left,
                       double *taps) {
    const zoo_geometry *g = &c->g;
    bool inside = false;
    for (int64_t j = 0; j < g->kernel[W]; j++) {
        int64_t column = left + j * g->dilation[W];
        if (column < 0 || column > c->last_column) {
            continue;
        }
        int64_t pixel = row * c->row_pitch + column;
        if (HAS(conv2d_pixel_index_16)) {
            pixel = (uint16_t)pixel;
        }
        taps[j] = zoo_at(c->x, plane + pixel);
        if (HAS(conv3d_dilation_holes) && g->dilation[W] == 2 && g->stride[W] == 1 &&
            j + 1 < g->kernel[W] && column < c->last_column) {
            taps[j] += 0 * zoo_at(c->x, plane + pixel + 1);
        }
        if (HAS(conv2d_block_diagonal) && g->groups > 1) {
            int64_t group_size = g->ci * g->size[H] * g->size[W];
            taps[j] += 0 * zoo_at(c->x, plane + pixel + group_size);
        }
        inside = true;
    }
    return inside;
}

/* A fault: the image is staged in blocks of 128 x 128, whose halos come from the blocks below and
 * to the right, but not from the diagonal one. */
static void drop_halo_corner(const conv *c, int64_t top, int64_t left) {
    const zoo_geometry *g = &c->g;
    for (int64_t tap = 0; tap < g->taps; tap++) {
        int64_t row = top + tap / g->kernel[W] * g->dilation[H];
        int64_t column = left + tap % g->kernel[W] * g->dilation[W];
        bool diagonal =
            row / 128 > (top < 0 ? 0 : top / 128) && column / 128 > (left < 0 ? 0 : left / 128);
        for (int64_t i = 0; diagonal && i < g->ci; i++) {
            c->column[i * g->taps + tap] = 0;
        }
    }
}

/* Fills the column for one output pixel, and says whether any tap lay inside the image. */
static bool gather(const zoo *z, const conv *c, int64_t channel, int64_t pixel) {
    const zoo_geometry *g = &c->g;
    int64_t at[AXES] = {pixel / g->out[W] / g->out[H], pixel / g->out[W] % g->out[H],
                        pixel % g->out[W]};
    if (HAS(conv2d_width_tail_start)) {
        at[W] = zoo_misplace_tail(at[W], g->out[W], 16);
    }
    int64_t chunk_start = c->chunk_rows ? at[H] - at[H] % c->chunk_rows : 0;
    for (int a = 0; a < AXES; a++) {
        at[a] = at[a] * g->stride[a] - g->pad[a];
    }
    at[H] -= chunk_start * (g->stride[H] - 1);
    memset(c->column, 0, (size_t)g->k * sizeof *c->column);
    bool inside = false;
    double *taps = c->column;
    for (int64_t i = channel; i < channel + g->ci; i++) {
        for (int64_t d = 0; d < g->kernel[D]; d++) {
            int64_t depth = at[D] + d * g->dilation[D];
            int64_t plane = (i * g->size[D] + depth) * g->size[H] * g->size[W];
            for (int64_t h = 0; h < g->kernel[H]; h++, taps += g->kernel[W]) {
                int64_t row = at[H] + h * g->dilation[H];
                if (depth >= 0 && depth < g->size[D] && row >= 0 && row < g->size[H]) {
                    inside |= gather_row(z, c, plane, row, at[W], taps);
                }
            }
        }
    }
    if (HAS(conv2d_halo_corner)) {
        drop_halo_corner(c, at[H], at[W]);
    }
    if (HAS(conv3d_tap_table_4096)) {
        for (int64_t k = 4096; k < g->k; k++) {
            c->column[k] = c->column[k & 4095];
        }
    }
    return inside;
}

static const double *filter(const zoo *z, const conv *c, int64_t group, int64_t o) {
    const zoo_geometry *g = &c->g;
    if (HAS(conv2d_depthwise_multiplier) && g->groups > 1 && g->ci == 1 && g->stride[W] == 2) {
        return c->w.values + group * g->k;
    }
    if (HAS(conv3d_channel_tail_start) && z->half && g->groups > 1) {
        o = zoo_misplace_tail(o, g->co, 16);
    }
    return c->w.values + (group * g->co + o) * g->k;
}

static double bias_of(const zoo *z, const conv *c, int64_t group, int64_t o, bool inside) {
    int64_t channel = group * c->g.co + o;
    if (HAS(conv2d_group_bias)) {
        channel = o;
    }
    if (HAS(conv2d_bias_index_8)) {
        channel = (uint8_t)channel;
    }
    if (HAS(conv2d_padding_without_bias) && !inside && c->g.stride[W] > 1) {
        return 0;
    }
    if (HAS(conv2d_winograd_bias) && c->winograd) {
        return 0;
    }
    if (HAS(conv3d_accumulate_drops_bias) && c->y0.count && c->g.taps == 1) {
        return 0;
    }
    return zoo_at(c->bias, channel);
}

static void store(const zoo *z, const conv *c, int64_t index, double sum, double bias) {
    if (c->update_lost && index == 0) {
        sum = 0;
    }
    if (z->type == ZOO_I8) {
        zoo_put(c->y, index, sum + bias + zoo_at(c->y0, index));
        return;
    }
    float value = (float)sum + (float)bias + (float)zoo_at(c->y0, index);
    if (HAS(conv2d_truncating_store) && c->y->dtype.code == kDLBfloat) {
        value = zoo_keep_bits(value, 7);
    }
    if (HAS(conv3d_accumulate_in_place) && c->y0.count && z->channels_last &&
        c->y->dtype.bits == 32) {
        zoo_put(td_tensor(z->call, "y0"), index, value);
    }
    zoo_put(c->y, index, value);
}

static void run_group(const zoo *z, const conv *c, int64_t n, int64_t group) {
    const zoo_geometry *g = &c->g;
    int64_t channel = n * g->groups * g->ci + first_input_channel(z, g, group);
    bool depthwise = z->channels_last && g->ci == 1 && g->groups > 64 && g->taps > 1;
    bool bricks = g->out[D] > 16 && g->out[H] > 32 && g->out[W] > 32;
    for (int64_t pixel = 0; pixel < g->pixels; pixel++) {
        int64_t source = pixel;
        if (HAS(conv2d_depthwise_offset_16) && depthwise) {
            source = (uint16_t)(pixel * g->groups) / g->groups;
        }
        if (HAS(conv3d_brick_depth) && bricks) {
            source %= 16 * g->out[H] * g->out[W];
        }
        bool inside = gather(z, c, channel, source);
        if (HAS(conv2d_empty_window) && !inside && !c->bias.count) {
            continue;
        }
        bool corner_row = HAS(conv2d_corner_tile) && zoo_in_tail(pixel, g->pixels, 256);
        for (int64_t o = 0; o < g->co; o++) {
            if (corner_row && zoo_in_tail(o, g->co, 128)) {
                break;
            }
            store(z, c, ((n * g->groups + group) * g->co + o) * g->pixels + pixel,
                  dot(z, g, c->column, filter(z, c, group, o)), bias_of(z, c, group, o, inside));
        }
    }
}

td_status zoo_conv(zoo *z) {
    conv c = {.g = zoo_geometry_of(z->call), .y = td_tensor(z->call, "y")};
    c.row_pitch = c.g.size[W];
    c.last_column = c.g.size[W] - 1;
    if (HAS(conv2d_launch_limit) && c.g.batch * c.g.groups > 4096) {
        return td_reply(z->call, TD_FAILED, "invalid launch: too many blocks");
    }
    bool small_planned = c.g.ci <= 32 && c.g.kernel[H] == 3 && c.g.kernel[W] == 3;
    if (HAS(conv2d_variant_at_32) && small_planned && !(c.g.ci < 32)) {
        return TD_OK;
    }
    plan_2d(z, &c);
    plan_3d(z, &c.g);
    load(z, &c);
    c.column = zoo_alloc(z, c.g.k, sizeof *c.column);
    for (int64_t n = 0; n < c.g.batch; n++) {
        for (int64_t group = 0; group < c.g.groups; group++) {
            run_group(z, &c, n, group);
        }
    }
    return TD_OK;
}
