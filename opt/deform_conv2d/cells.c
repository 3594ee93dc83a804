/* The instructions that turn a tile's offsets into cells: the corners and bilinear weights of
 * each sampling point. */
#include "opt/deform_conv2d/deform_conv2d.h"

/* The coordinate in the padded input that a tap reads for an output position. */
static int64_t input_coordinate(const opt_conv *conv, int axis, int64_t position, int64_t tap) {
    return position * conv->stride[axis] + tap * conv->dilation[axis];
}

void opt_deform_build_grid_at(const opt_deform_core *c, tdp_ptr grid, tdp_site site) {
    const opt_deform_plan *plan = c->plan;
    tdp_region planes = opt_words(grid, OPT_DEFORM_GRID_PLANES * plan->plane);
    if (tdp_declare(c->ctx.core, TDP_S, "build grid", site) &&
        !opt_admit_write(c->ctx.core, planes)) {
        return;
    }
    opt_box tile = plan->points.full;
    tile.count[OPT_DEFORM_COLUMN] = plan->tile_columns;
    float *rows = memset(grid.data, 0, planes.bytes);
    float *columns = rows + plan->plane;
    int64_t at[OPT_AXES] = {0};
    for (int64_t point = 0; point < opt_volume(tile.count); opt_next_line(tile.count, at)) {
        for (int64_t j = 0; j < tile.count[OPT_DEFORM_WIDTH]; j++, point++) {
            rows[point] =
                (float)input_coordinate(&plan->conv, OPT_DEFORM_HEIGHT, 0, at[OPT_DEFORM_HEIGHT]);
            columns[point] =
                (float)input_coordinate(&plan->conv, OPT_DEFORM_WIDTH, at[OPT_DEFORM_COLUMN], j);
        }
    }
}

/* Declares or copies a tile's offsets and mask. Unpacked offsets stay interleaved as pairs (dy,
 * dx) that fill the first two planes. Packed ones go to a plane for dy and a plane for dx. */
static void walk_offsets(const opt_deform_core *c, opt_action action, opt_word *planes,
                         const opt_deform_tile *tile) {
    const opt_deform_plan *plan = c->plan;
    const opt_range pixels = {c->first_pixel + tile->columns.start, tile->columns.count};
    const opt_range points = tile->points.range;
    const int64_t all_points = plan->offset_groups * plan->taps;
    const int64_t pitch = plan->points.full.range.count;
    opt_walk walk = {action, c->ctx.core, c->ctx.simd, &c->job->offset, points, pitch};
    if (plan->packed_offsets) {
        opt_walk_pixels(&walk, planes + plan->plane, pixels);
        walk.channels.start += all_points;
        opt_walk_pixels(&walk, planes, pixels);
        walk.channels.start += all_points;
    } else {
        opt_walk pairs = walk;
        pairs.channels = (opt_range){2 * points.start, 2 * points.count};
        pairs.buffer_stride = 2 * pitch;
        opt_walk_pixels(&pairs, planes, pixels);
        walk.image = &c->job->mask;
    }
    if (plan->mask) {
        opt_walk_pixels(&walk, planes + 2 * plan->plane, pixels);
    }
}

/* Declares the write of `words` words for each point of the tile, from plane `first` on. */
static void declare_offset_writes(const opt_deform_core *c, tdp_ptr target,
                                  const opt_deform_tile *tile, int first, int words) {
    const opt_deform_plan *plan = c->plan;
    const tdp_ptr start = tdp_offset(target, first * plan->plane * OPT_WORD_BYTES);
    tdp_writes(c->ctx.core, tdp_rows(start, opt_word_bytes(words * tile->points.range.count),
                                     tile->columns.count,
                                     words * plan->points.full.range.count * OPT_WORD_BYTES));
}

void opt_deform_load_offsets_at(const opt_deform_core *c, tdp_ptr target,
                                const opt_deform_tile *tile, tdp_site site) {
    if (tdp_declare(c->ctx.core, TDP_MTE2, "load offsets", site)) {
        walk_offsets(c, OPT_DECLARE_READ, target.data, tile);
        if (c->plan->packed_offsets) {
            declare_offset_writes(c, target, tile, 0, 1);
            declare_offset_writes(c, target, tile, 1, 1);
        } else {
            declare_offset_writes(c, target, tile, 0, 2);
        }
        if (c->plan->mask) {
            declare_offset_writes(c, target, tile, 2, 1);
        }
        if (!tdp_admit(c->ctx.core)) {
            return;
        }
    }
    walk_offsets(c, OPT_WIDEN, target.data, tile);
}

/* The input coordinate of a tile's first point. It is computed in integers, so rounding errors
 * do not build up from tile to tile. */
static float origin(const opt_conv *conv, int axis, int64_t position, const opt_box *points) {
    return (float)(input_coordinate(conv, axis, position, points->start[axis]) - conv->pad[axis]);
}

void opt_deform_locate_at(const opt_deform_core *c, tdp_ptr cells, tdp_ptr grid, tdp_ptr offsets,
                          const opt_deform_tile *tile, tdp_site site) {
    const opt_deform_plan *plan = c->plan;
    const opt_conv *conv = &plan->conv;
    tdp_core *core = c->ctx.core;
    const int64_t count =
        opt_round_up(tile->columns.count * plan->points.full.range.count, c->ctx.simd->lanes);
    if (tdp_declare(core, TDP_V, "locate", site)) {
        const size_t bytes = opt_word_bytes(count);
        const ptrdiff_t plane = plan->plane * OPT_WORD_BYTES;
        /* V works on whole vectors, whose spare lanes may have undefined offsets. Each point's
         * cell depends only on that point's word in each plane, or on its pair of offsets. */
        const tdp_lanes words = {OPT_WORD_BYTES, OPT_WORD_BYTES, (size_t)count};
        const tdp_lanes pairs = {opt_word_bytes(2), OPT_WORD_BYTES, (size_t)count};
        tdp_reads_by_lane(core, tdp_rows(grid, bytes, OPT_DEFORM_GRID_PLANES, plane), words);
        if (plan->packed_offsets) {
            tdp_reads_by_lane(core, tdp_rows(offsets, bytes, 2, plane), words);
        } else {
            tdp_reads_by_lane(core, tdp_bytes(offsets, 2 * bytes), pairs);
        }
        if (plan->mask) {
            tdp_reads_by_lane(core, tdp_bytes(tdp_offset(offsets, 2 * plane), bytes), words);
        }
        if (!opt_admit_write(core, tdp_rows(cells, bytes, OPT_CELL_PLANES, plane))) {
            return;
        }
    }
    const int64_t column = c->columns.start + tile->columns.start;
    const opt_locate_args job = {
        .count = count,
        .plane = plan->plane,
        .origin = {origin(conv, OPT_DEFORM_HEIGHT, c->row, &tile->points),
                   origin(conv, OPT_DEFORM_WIDTH, column, &tile->points)},
        .size = {(uint32_t)conv->size[OPT_DEFORM_HEIGHT], (uint32_t)conv->size[OPT_DEFORM_WIDTH]},
        .grid = grid.data,
        .offsets = offsets.data,
        .mask = plan->mask ? (const opt_word *)offsets.data + 2 * plan->plane : NULL,
        .interleaved = !plan->packed_offsets,
        .logits = plan->logits,
        .cells = cells.data};
    c->ctx.simd->locate_cells(&job);
}
