/* The A operand of a convolution: a patch of x goes to L1, and im2col turns it into tiles in
 * L0A. */
#include <assert.h>

#include "opt/conv/instructions.h"

/* One axis of a patch. Entry j * phases + p holds input origin + j * step + p * phase_step.
 *
 * Where windows overlap, the patch is a plain slice of the input: one phase and a step of 1.
 * Where stride or dilation leave gaps that would make the slice longer, the patch has one entry
 * for each output j and tap p instead. */
typedef struct {
    int64_t origin;
    int64_t count, step;
    int64_t phases, phase_step;
    int64_t out_step, tap_step; /* in entries */
} patch_axis;

typedef struct {
    patch_axis axes[OPT_AXES];
    int64_t extent[OPT_AXES];
    int64_t pixel_words;
    bool odd_channels; /* each pixel ends in zeros, past the last channel */
} patch_shape;

static patch_axis shape_axis(const opt_conv *conv, int axis, opt_range outputs, opt_range taps) {
    int64_t stride = conv->stride[axis];
    int64_t dilation = conv->dilation[axis];
    int64_t origin = outputs.start * stride + taps.start * dilation - conv->pad[axis];
    int64_t span = (outputs.count - 1) * stride + (taps.count - 1) * dilation + 1;
    if (span <= outputs.count * taps.count) {
        return (patch_axis){origin, span, 1, 1, 0, stride, dilation};
    }
    return (patch_axis){origin, outputs.count, stride, taps.count, dilation, taps.count, 1};
}

static patch_shape shape_patch(const opt_conv *conv, const opt_box *outputs, const opt_box *k) {
    patch_shape shape = {.pixel_words = k->count[OPT_INNER]};
    for (int axis = 0; axis < OPT_AXES; axis++) {
        opt_range along = {outputs->start[axis], outputs->count[axis]};
        opt_range taps = {axis ? k->start[axis - 1] : 0, axis ? k->count[axis - 1] : 1};
        shape.axes[axis] = shape_axis(conv, axis, along, taps);
        shape.extent[axis] = shape.axes[axis].count * shape.axes[axis].phases;
    }
    int64_t words_end = k->start[OPT_INNER] + k->count[OPT_INNER];
    shape.odd_channels = words_end * conv->channels_per_word > conv->in_channels;
    return shape;
}

int64_t opt_patch_words(const opt_conv *conv, const opt_box *outputs, const opt_box *k) {
    patch_shape shape = shape_patch(conv, outputs, k);
    return opt_volume(shape.extent) * shape.pixel_words;
}

static int64_t coordinate(const patch_axis *axis, int64_t entry) {
    if (axis->phases == 1) {
        return axis->origin + entry * axis->step;
    }
    return axis->origin + entry / axis->phases * axis->step +
           entry % axis->phases * axis->phase_step;
}

static void zero_pixels(const opt_walk *walk, opt_word *start, int64_t words) {
    if (walk->action == OPT_WIDEN && words > 0) {
        memset(start, 0, (size_t)words * OPT_WORD_BYTES);
    }
}

/* How many entries of a phase lie less than `distance` from its first. */
static int64_t entries_before(const patch_axis *axis, int64_t distance) {
    int64_t entries = axis->step == 1 ? distance : opt_ceil_div(distance, axis->step);
    return opt_clamp(entries, 0, axis->count);
}

/* Fills one line of the patch from the input row at `offset`, with zeros beyond the row's ends. */
static void walk_line(const opt_walk *walk, const patch_shape *shape, opt_word *line,
                      int64_t offset) {
    const patch_axis *axis = &shape->axes[OPT_INNER];
    const int64_t width = walk->image->extent[OPT_INNER];
    const int64_t stride = walk->image->stride[OPT_INNER];
    const int64_t words = shape->pixel_words;
    const bool zero_all = axis->phases > 1 || shape->odd_channels;
    zero_pixels(walk, line, zero_all ? shape->extent[OPT_INNER] * words : 0);
    for (int64_t phase = 0; phase < axis->phases; phase++) {
        int64_t origin = axis->origin + phase * axis->phase_step;
        int64_t first = entries_before(axis, -origin);
        int64_t end = entries_before(axis, width - origin);
        if (!zero_all) {
            zero_pixels(walk, line, first * words);
            zero_pixels(walk, line + end * words, (axis->count - end) * words);
        }
        if (first < end) {
            opt_walk_line(walk, line + (first * axis->phases + phase) * words,
                          offset + (origin + first * axis->step) * stride,
                          end - first > 1 ? axis->step * stride : 0, end - first);
        }
    }
}

/* Returns false if the patch's line at `entry` is all padding. Otherwise adds the position of
 * its input row to `offset`. */
static bool find_input_row(const opt_image *x, const patch_shape *shape,
                           const int64_t entry[OPT_AXES], int64_t *offset) {
    for (int axis = 0; axis < OPT_INNER; axis++) {
        int64_t at = coordinate(&shape->axes[axis], entry[axis]);
        if (at < 0 || at >= x->extent[axis]) {
            return false;
        }
        *offset += at * x->stride[axis];
    }
    return true;
}

static void walk_patch(const opt_walk *walk, const patch_shape *shape, opt_word *line) {
    int64_t line_words = shape->extent[OPT_INNER] * shape->pixel_words;
    int64_t entry[OPT_AXES] = {0};
    for (int64_t left = shape->extent[0] * shape->extent[1] * shape->extent[2]; left > 0; left--) {
        int64_t offset = 0;
        if (find_input_row(walk->image, shape, entry, &offset)) {
            walk_line(walk, shape, line, offset);
        } else {
            zero_pixels(walk, line, line_words);
        }
        line += line_words;
        opt_next_line(shape->extent, entry);
    }
}

static void bind_copy(const patch_shape *shape, opt_patch *patch) {
    int64_t entry_words = shape->pixel_words;
    for (int axis = OPT_INNER; axis >= 0; axis--) {
        /* A step may exceed the extent only where its index is always 0. Capping it there keeps
         * the product from overflowing. */
        int64_t limit = shape->extent[axis];
        patch->out_step[axis] = opt_min(shape->axes[axis].out_step, limit) * entry_words;
        if (axis > 0) {
            patch->k_step[axis - 1] = opt_min(shape->axes[axis].tap_step, limit) * entry_words;
        }
        entry_words *= shape->extent[axis];
    }
}

/* A 1 x 1 kernel reads each element once, so a patch without padding is not worth copying. */
static bool can_view(const opt_conv_context *ctx, const opt_image *x, const patch_shape *shape) {
    bool can = ctx->zero_copy && opt_image_is_viewable(x) && opt_volume(ctx->conv->kernel) == 1 &&
               !shape->odd_channels;
    for (int axis = 0; can && axis < OPT_AXES; axis++) {
        can = shape->axes[axis].origin >= 0 &&
              coordinate(&shape->axes[axis], shape->extent[axis] - 1) < x->extent[axis];
    }
    return can;
}

static void bind_view(const opt_walk *walk, const patch_shape *shape, opt_patch *patch) {
    const opt_image *x = walk->image;
    patch->data = (const opt_word *)x->origin.data + walk->channels.start;
    for (int axis = 0; axis < OPT_AXES; axis++) {
        const patch_axis *along = &shape->axes[axis];
        patch->data += along->origin * x->stride[axis];
        patch->out_step[axis] = along->count > 1 ? along->step * x->stride[axis] : 0;
    }
}

opt_patch opt_load_patch_at(const opt_conv_context *ctx, tdp_ptr target, const opt_image *x,
                            int64_t group, const opt_box *outputs, const opt_box *k,
                            tdp_site site) {
    const opt_conv *conv = ctx->conv;
    patch_shape shape = shape_patch(conv, outputs, k);
    opt_patch patch = {.region = opt_words(target, opt_volume(shape.extent) * shape.pixel_words),
                       .data = target.data,
                       .outputs = *outputs,
                       .k = *k,
                       .k_step[OPT_INNER] = 1};
    int64_t pixel_channels = shape.pixel_words * conv->channels_per_word;
    opt_range channels = opt_tile_at(k->start[OPT_INNER] * conv->channels_per_word, pixel_channels,
                                     conv->in_channels);
    channels.start += conv->first_in + group * conv->in_channels;
    opt_walk walk = {OPT_DECLARE_READ, ctx->core,
                     ctx->simd,        x,
                     channels,         pixel_channels * shape.axes[OPT_INNER].phases};
    if (tdp_declare(ctx->core, TDP_MTE2, "load patch", site)) {
        walk_patch(&walk, &shape, target.data);
        if (!opt_admit_write(ctx->core, patch.region)) {
            return patch;
        }
    }
    if (can_view(ctx, x, &shape)) {
        bind_view(&walk, &shape, &patch);
    } else {
        walk.action = OPT_WIDEN;
        walk_patch(&walk, &shape, target.data);
        bind_copy(&shape, &patch);
    }
    return patch;
}

static bool within(const opt_box *box, int axis, int64_t at) {
    return at >= box->start[axis] && at < box->start[axis] + box->count[axis];
}

/* Points each row of A at its output's first tap in the patch, or at NULL outside `live`. */
static void find_rows(const opt_patch *patch, const opt_box *live, opt_range m,
                      const opt_word **rows) {
    const int64_t *origin = patch->outputs.start;
    const int64_t step = patch->out_step[OPT_INNER];
    int64_t at[OPT_AXES];
    opt_unravel(patch->outputs.count, m.start, at);
    for (int64_t done = 0; done < m.count; opt_next_line(patch->outputs.count, at)) {
        const opt_word *first = patch->data + opt_dot(at, patch->out_step);
        int64_t count = opt_min(m.count - done, patch->outputs.count[OPT_INNER] - at[OPT_INNER]);
        bool line = within(live, 1, origin[1] + at[1]) && within(live, 2, origin[2] + at[2]);
        int64_t from = live->start[OPT_INNER] - origin[OPT_INNER] - at[OPT_INNER];
        int64_t to = line ? opt_clamp(from + live->count[OPT_INNER], 0, count) : 0;
        int64_t i = 0;
        for (; i < opt_min(from, to); i++) {
            rows[done + i] = NULL;
        }
        for (; i < to; i++) {
            rows[done + i] = first + i * step;
        }
        for (; i < count; i++) {
            rows[done + i] = NULL;
        }
        done += count;
    }
}

/* Lists the contiguous segments of a row of A, one for each tap, and returns their number.
 * Adjacent segments are joined, as the taps of one kernel row often are. */
static int64_t find_segments(const opt_patch *patch, opt_range k, opt_segment *segments) {
    int64_t count = 0;
    int64_t at[OPT_AXES];
    opt_unravel(patch->k.count, k.start, at);
    for (int64_t done = 0; done < k.count; opt_next_line(patch->k.count, at)) {
        opt_segment next = {opt_dot(at, patch->k_step),
                            opt_min(k.count - done, patch->k.count[OPT_INNER] - at[OPT_INNER])};
        if (count > 0 && segments[count - 1].offset + segments[count - 1].length == next.offset) {
            segments[count - 1].length += next.length;
        } else {
            segments[count++] = next;
        }
        done += next.length;
    }
    return count;
}

/* Copies one row, pads it to `depth` words, and points to the copy. */
static void gather_row(opt_a_tile *tile, int64_t row, int64_t depth) {
    opt_word *start = (opt_word *)tile->region.start.data + row * depth;
    opt_word *to = start;
    for (int64_t i = 0; i < tile->segment_count; i++) {
        opt_segment segment = tile->segments[i];
        memcpy(to, tile->rows[row] + segment.offset, (size_t)segment.length * OPT_WORD_BYTES);
        to += segment.length;
    }
    memset(to, 0, (size_t)(start + depth - to) * OPT_WORD_BYTES);
    tile->rows[row] = start;
}

/* One instruction, for some rows of a tile that starts at output `first` of the patch. */
static void load_rows(const opt_conv_context *ctx, opt_a_tile *tile, const opt_patch *patch,
                      const opt_box *live, int64_t first, opt_range rows, int64_t depth,
                      tdp_site site) {
    if (tdp_declare(ctx->core, TDP_MTE1, "im2col", site)) {
        tdp_ptr target = tdp_offset(tile->region.start, rows.start * depth * OPT_WORD_BYTES);
        tdp_reads(ctx->core, patch->region);
        if (!opt_admit_write(ctx->core, opt_words(target, rows.count * depth))) {
            return;
        }
    }
    find_rows(patch, live, (opt_range){first + rows.start, rows.count}, tile->rows + rows.start);
    for (int64_t i = 0; !ctx->zero_copy && i < rows.count; i++) {
        gather_row(tile, rows.start + i, depth);
    }
}

void opt_im2col_at(const opt_conv_context *ctx, opt_im2col_form form, opt_a_tile *tile,
                   tdp_ptr target, const opt_patch *patch, const opt_box *live, opt_range m,
                   opt_range k, tdp_site site) {
    assert(m.count <= OPT_MAX_TILE_M && k.count <= OPT_MAX_TILE_K);
    int64_t depth = opt_padded_k(ctx, k.count);
    tile->region = opt_words(target, m.count * depth);
    tile->in_place = patch->in_place;
    tile->first_k = patch->k.range.start + k.start;
    tile->segment_count = find_segments(patch, k, tile->segments);
    int64_t step = form == OPT_IM2COL_ROWS ? ctx->core->chip->fractal_m : m.count;
    for (int64_t row = 0; row < m.count; row += step) {
        load_rows(ctx, tile, patch, live, m.start, opt_tile_at(row, step, m.count), depth, site);
    }
    if (!ctx->zero_copy) {
        tile->segments[0] = (opt_segment){0, depth};
        tile->segment_count = 1;
    }
}
