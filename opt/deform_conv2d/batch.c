/* The instructions that turn a batch of cells into samples: gather each point's four corners,
 * blend them, and store the result.
 *
 * On `host` the blend writes straight to the workspace, and reads x in place if its channels are
 * contiguous. It then declares those accesses itself, and the copies do not run. */
#include "opt/deform_conv2d/deform_conv2d.h"

/* Where a batch's samples lie; steps count words. */
typedef struct {
    tdp_ptr start;
    int64_t column, group, tap;
    bool dense; /* they are [column][group][tap][channel], with no gaps */
} sample_layout;

static int64_t taps_of(const opt_deform_batch *batch) {
    return batch->count[OPT_DEFORM_HEIGHT] * batch->count[OPT_DEFORM_WIDTH];
}

static int64_t samples_of(const opt_deform_batch *batch) {
    return opt_volume(batch->count) * batch->channels.count;
}

/* The first channel of x that the batch takes from one of its offset groups. */
static int64_t first_channel(const opt_deform_core *c, const opt_deform_batch *batch,
                             int64_t group) {
    return (batch->start[OPT_DEFORM_GROUP] + group) * c->plan->group_channels +
           batch->channels.start;
}

opt_deform_batch opt_deform_place_batch(const opt_deform_core *c, const opt_deform_tile *tile,
                                        const opt_box *box, tdp_ptr cells) {
    opt_deform_batch batch = {0};
    for (int axis = 0; axis < OPT_AXES; axis++) {
        batch.start[axis] = tile->points.start[axis] + box->start[axis];
        batch.count[axis] = box->count[axis];
    }
    batch.start[OPT_DEFORM_COLUMN] += tile->columns.start;
    int64_t first = box->start[OPT_DEFORM_COLUMN] * c->plan->points.full.range.count +
                    box->range.start % tile->points.range.count;
    batch.cells = tdp_offset(cells, first * OPT_WORD_BYTES);
    return batch;
}

/* The batch's part of some planes of the cells. */
static tdp_region cell_planes(const opt_deform_core *c, const opt_deform_batch *batch,
                              int first_plane, int planes) {
    const ptrdiff_t plane = c->plan->plane * OPT_WORD_BYTES;
    tdp_region columns = tdp_rows(tdp_offset(batch->cells, first_plane * plane),
                                  opt_word_bytes(batch->count[OPT_DEFORM_GROUP] * taps_of(batch)),
                                  batch->count[OPT_DEFORM_COLUMN],
                                  c->plan->points.full.range.count * OPT_WORD_BYTES);
    return tdp_planes(columns, planes, plane);
}

static bool reads_x_in_place(const opt_deform_core *c) {
    return c->ctx.zero_copy && c->job->x.channel_stride == 1;
}

/* The first channel that the batch takes from an offset group, in pixel 0 of the image. */
static const char *group_origin(const opt_deform_core *c, const opt_deform_batch *batch,
                                int64_t group) {
    const opt_image *x = &c->job->x;
    int64_t first = c->image * x->stride[0] + first_channel(c, batch, group) * x->channel_stride;
    return (const char *)x->origin.data + first * opt_type_bytes(x->type);
}

/* Pointers to the corners of up to 64 points, collected so that one call copies them all. */
enum { TABLE_CORNERS = 64 * OPT_CORNERS };

typedef struct {
    const char *corners[TABLE_CORNERS];
    opt_move move; /* has one row for each corner collected */
} corner_table;

/* Declares the reads of the table's corners. With few channels, a cell that lies wholly inside
 * the image is read as two rows of two pixels rather than as four single pixels. */
static void declare_corners(const opt_deform_core *c, const corner_table *table) {
    opt_move move = table->move;
    move.rows = 2;
    tdp_region line = opt_move_region(c->job->x.origin, &move);
    move.rows = 1;
    tdp_region pixel = opt_move_region(c->job->x.origin, &move);
    for (int64_t first = 0; first < table->move.rows; first += OPT_CORNERS) {
        const char *const *cell = table->corners + first;
        const bool block =
            c->plan->small && !opt_is_zero_corner(cell[0]) && !opt_is_zero_corner(cell[3]);
        tdp_region *region = block ? &line : &pixel;
        for (int corner = 0; corner < OPT_CORNERS; corner += 1 + block) {
            if (!opt_is_zero_corner(cell[corner])) {
                region->start.data = (void *)cell[corner];
                tdp_reads(c->ctx.core, *region);
            }
        }
    }
}

/* Declares or copies the table's corners and empties it. Returns where the next corners go. */
static opt_word *flush_corners(const opt_deform_core *c, opt_action action, corner_table *table,
                               opt_word *to) {
    if (action == OPT_WIDEN) {
        c->ctx.simd->widen_corners(to, table->corners, &table->move);
    } else {
        declare_corners(c, table);
    }
    to += table->move.rows * table->move.count;
    table->move.rows = 0;
    return to;
}

static void walk_cells(const opt_deform_core *c, opt_action action, const opt_deform_batch *batch,
                       opt_word *to) {
    const opt_image *x = &c->job->x;
    const int64_t down = x->stride[OPT_DEFORM_HEIGHT] * opt_type_bytes(x->type);
    const int64_t right = x->stride[OPT_DEFORM_WIDTH] * opt_type_bytes(x->type);
    const int64_t channels = batch->channels.count;
    corner_table table;
    table.move =
        (opt_move){x->type, 0, channels, x->stride[OPT_DEFORM_WIDTH], x->channel_stride, channels};
    for (int64_t column = 0; column < batch->count[OPT_DEFORM_COLUMN]; column++) {
        const opt_word *cell =
            (const opt_word *)batch->cells.data + column * c->plan->points.full.range.count;
        for (int64_t group = 0; group < batch->count[OPT_DEFORM_GROUP]; group++) {
            const char *origin = group_origin(c, batch, group);
            for (int64_t taps = taps_of(batch); taps > 0; taps--) {
                to = table.move.rows == TABLE_CORNERS ? flush_corners(c, action, &table, to) : to;
                opt_cell_corners(cell++, c->plan->plane, origin, down, right,
                                 table.corners + table.move.rows);
                table.move.rows += OPT_CORNERS;
            }
        }
    }
    flush_corners(c, action, &table, to);
}

/* Declares the reads of x, and of the planes of the cells that say where. */
static void declare_x_reads(const opt_deform_core *c, tdp_ptr corners,
                            const opt_deform_batch *batch) {
    tdp_reads_indices(c->ctx.core, cell_planes(c, batch, OPT_CELL_ROW, OPT_CELL_WEIGHTS));
    if (!tdp_failed(c->ctx.core)) {
        walk_cells(c, OPT_DECLARE_READ, batch, corners.data);
    }
}

void opt_deform_gather_at(const opt_deform_core *c, tdp_ptr corners, const opt_deform_batch *batch,
                          tdp_site site) {
    if (reads_x_in_place(c)) {
        return;
    }
    if (tdp_declare(c->ctx.core, TDP_MTE2, "gather corners", site)) {
        declare_x_reads(c, corners, batch);
        if (!opt_admit_write(c->ctx.core, opt_words(corners, OPT_CORNERS * samples_of(batch)))) {
            return;
        }
    }
    walk_cells(c, OPT_WIDEN, batch, corners.data);
}

static sample_layout in_workspace(const opt_deform_core *c, const opt_deform_batch *batch) {
    const opt_deform_plan *plan = c->plan;
    const int64_t column = opt_deform_pixel_words(plan);
    const int64_t tap = batch->start[OPT_DEFORM_HEIGHT] * plan->conv.kernel[OPT_DEFORM_WIDTH] +
                        batch->start[OPT_DEFORM_WIDTH];
    const int64_t pixel = c->first_pixel - c->strip.start + batch->start[OPT_DEFORM_COLUMN];
    const int64_t first = pixel * column + tap * plan->channels + first_channel(c, batch, 0);
    return (sample_layout){tdp_offset(c->workspace, first * OPT_WORD_BYTES), column,
                           plan->group_channels, plan->channels, false};
}

static sample_layout in_ub(const opt_deform_batch *batch, tdp_ptr start) {
    const int64_t group = taps_of(batch) * batch->channels.count;
    return (sample_layout){start, batch->count[OPT_DEFORM_GROUP] * group, group,
                           batch->channels.count, true};
}

static sample_layout as_blended(const opt_deform_core *c, const opt_deform_batch *batch,
                                tdp_ptr samples) {
    return c->ctx.zero_copy ? in_workspace(c, batch) : in_ub(batch, samples);
}

static sample_layout as_rounded(const opt_deform_core *c, const opt_deform_batch *batch,
                                tdp_ptr samples) {
    return in_ub(batch, tdp_offset(samples, (ptrdiff_t)opt_deform_batch_bytes(c->plan)));
}

static tdp_ptr first_tap(const sample_layout *layout, int64_t column, int64_t group) {
    return tdp_offset(layout->start,
                      (column * layout->column + group * layout->group) * OPT_WORD_BYTES);
}

/* Declares an access to the samples, by tdp_reads or tdp_writes. If the batch has all channels of
 * its offset groups, the groups are contiguous in the workspace and form one region. */
static void declare_samples(const opt_deform_core *c, void (*declare)(tdp_core *, tdp_region),
                            const opt_deform_batch *batch, const sample_layout *at) {
    if (at->dense) {
        tdp_aligned(c->ctx.core, opt_words(at->start, samples_of(batch)));
        declare(c->ctx.core, opt_words(at->start, samples_of(batch)));
        return;
    }
    const int64_t groups = batch->count[OPT_DEFORM_GROUP];
    const int64_t together = batch->channels.count == at->group ? groups : 1;
    for (int64_t group = 0; group < groups; group += together) {
        tdp_region taps =
            tdp_rows(first_tap(at, 0, group), opt_word_bytes(together * batch->channels.count),
                     taps_of(batch), at->tap * OPT_WORD_BYTES);
        declare(c->ctx.core,
                tdp_planes(taps, batch->count[OPT_DEFORM_COLUMN], at->column * OPT_WORD_BYTES));
    }
}

static void bind_x(const opt_deform_core *c, const opt_deform_batch *batch, opt_blend_args *job) {
    const opt_image *x = &c->job->x;
    const int64_t bytes = opt_type_bytes(x->type);
    job->corners = NULL;
    job->image = group_origin(c, batch, 0);
    job->type = x->type;
    job->row_step = x->stride[OPT_DEFORM_HEIGHT] * bytes;
    job->column_step = x->stride[OPT_DEFORM_WIDTH] * bytes;
    job->group_step = c->plan->group_channels * bytes;
}

void opt_deform_blend_at(const opt_deform_core *c, tdp_ptr samples, tdp_ptr corners,
                         const opt_deform_batch *batch, tdp_site site) {
    tdp_core *core = c->ctx.core;
    const sample_layout out = as_blended(c, batch, samples);
    if (tdp_declare(core, TDP_V, "blend", site)) {
        tdp_reads(core, cell_planes(c, batch, OPT_CELL_WEIGHTS, OPT_CORNERS));
        if (reads_x_in_place(c)) {
            declare_x_reads(c, corners, batch);
        } else {
            tdp_reads(core, opt_words(corners, OPT_CORNERS * samples_of(batch)));
        }
        declare_samples(c, tdp_writes, batch, &out);
        if (!tdp_admit(core)) {
            return;
        }
    }
    opt_blend_args job = {.columns = batch->count[OPT_DEFORM_COLUMN],
                          .groups = batch->count[OPT_DEFORM_GROUP],
                          .taps = taps_of(batch),
                          .channels = batch->channels.count,
                          .cells = batch->cells.data,
                          .plane = c->plan->plane,
                          .pitch = c->plan->points.full.range.count,
                          .corners = corners.data,
                          .out = out.start.data,
                          .out_column = out.column,
                          .out_group = out.group,
                          .out_tap = out.tap};
    if (reads_x_in_place(c)) {
        bind_x(c, batch, &job);
    }
    c->ctx.simd->blend_cells(&job);
}

/* Local buffers hold every type as f32 words, so the samples are narrowed and widened again. */
void opt_deform_round_at(const opt_deform_core *c, tdp_ptr samples, const opt_deform_batch *batch,
                         tdp_site site) {
    const sample_layout from = as_blended(c, batch, samples);
    const sample_layout to = as_rounded(c, batch, samples);
    if (tdp_declare(c->ctx.core, TDP_V, "round samples", site)) {
        declare_samples(c, tdp_reads, batch, &from);
        declare_samples(c, tdp_writes, batch, &to);
        if (!tdp_admit(c->ctx.core)) {
            return;
        }
    }
    const opt_type type = c->job->samples.type;
    const opt_move taps = {type, taps_of(batch), batch->channels.count, to.tap, 1, from.tap};
    uint16_t narrowed[OPT_DEFORM_MAX_SAMPLES];
    for (int64_t column = 0; column < batch->count[OPT_DEFORM_COLUMN]; column++) {
        for (int64_t group = 0; group < batch->count[OPT_DEFORM_GROUP]; group++) {
            c->ctx.simd->narrow(narrowed + column * to.column + group * to.group,
                                first_tap(&from, column, group).data, &taps);
        }
    }
    const int64_t count = samples_of(batch);
    c->ctx.simd->widen(to.start.data, narrowed, &(opt_move){type, 1, count, count, 1, count});
}

void opt_deform_store_at(const opt_deform_core *c, tdp_ptr samples, const opt_deform_batch *batch,
                         tdp_site site) {
    if (c->ctx.zero_copy) {
        return;
    }
    const sample_layout from = in_ub(batch, samples);
    const sample_layout to = in_workspace(c, batch);
    if (tdp_declare(c->ctx.core, TDP_MTE3, "store samples", site)) {
        declare_samples(c, tdp_reads, batch, &from);
        declare_samples(c, tdp_writes, batch, &to);
        if (!tdp_admit(c->ctx.core)) {
            return;
        }
    }
    /* One copy has a row for each tap or for each column. Taking the larger count needs fewer
     * calls. */
    const int64_t columns = batch->count[OPT_DEFORM_COLUMN];
    const int64_t channels = batch->channels.count;
    const bool by_taps = taps_of(batch) >= columns;
    const opt_move taps = {OPT_F32, taps_of(batch), channels, to.tap, 1, from.tap};
    const opt_move line = {OPT_F32, columns, channels, to.column, 1, from.column};
    const opt_move *inner = by_taps ? &taps : &line;
    const opt_move *outer = by_taps ? &line : &taps;
    for (int64_t group = 0; group < batch->count[OPT_DEFORM_GROUP]; group++) {
        opt_word *target = first_tap(&to, 0, group).data;
        const opt_word *source = first_tap(&from, 0, group).data;
        for (int64_t i = 0; i < outer->rows; i++) {
            c->ctx.simd->narrow(target + i * outer->tensor_row_stride,
                                source + i * outer->buffer_row_stride, inner);
        }
    }
}

/* In the tensor `samples`, tap (i, j) of output (r, s) is pixel (r kh + i, s kw + j) for a
 * kernel of kh x kw. So the taps of one kernel row are adjacent pixels, and are copied together. */
static void walk_samples(const opt_deform_core *c, opt_action action, const opt_deform_batch *batch,
                         const sample_layout *from) {
    const opt_image *image = &c->job->samples;
    const int64_t *kernel = c->plan->conv.kernel;
    const int64_t line = batch->count[OPT_DEFORM_WIDTH];
    opt_walk walk = {action, c->ctx.core, c->ctx.simd, image, batch->channels, from->tap};
    int64_t at[OPT_AXES] = {0};
    for (int64_t lines = opt_volume(batch->count) / line; lines > 0; lines--) {
        const int64_t column =
            c->columns.start + batch->start[OPT_DEFORM_COLUMN] + at[OPT_DEFORM_COLUMN];
        const int64_t i = batch->start[OPT_DEFORM_HEIGHT] + at[OPT_DEFORM_HEIGHT];
        const int64_t pixel[OPT_AXES] = {c->image, 0, c->row * kernel[OPT_DEFORM_HEIGHT] + i,
                                         column * kernel[OPT_DEFORM_WIDTH] +
                                             batch->start[OPT_DEFORM_WIDTH]};
        opt_word *taps = first_tap(from, at[OPT_DEFORM_COLUMN], at[OPT_DEFORM_GROUP]).data;
        walk.channels.start = first_channel(c, batch, at[OPT_DEFORM_GROUP]);
        opt_walk_line(&walk, taps + at[OPT_DEFORM_HEIGHT] * line * from->tap,
                      opt_dot(pixel, image->stride), image->stride[OPT_DEFORM_WIDTH], line);
        opt_next_line(batch->count, at);
    }
}

void opt_deform_emit_at(const opt_deform_core *c, tdp_ptr samples, const opt_deform_batch *batch,
                        tdp_site site) {
    const sample_layout from =
        c->plan->round_samples ? as_rounded(c, batch, samples) : as_blended(c, batch, samples);
    if (tdp_declare(c->ctx.core, TDP_MTE3, "emit samples", site)) {
        declare_samples(c, tdp_reads, batch, &from);
        walk_samples(c, OPT_DECLARE_WRITE, batch, &from);
        if (!tdp_admit(c->ctx.core)) {
            return;
        }
    }
    walk_samples(c, OPT_NARROW, batch, &from);
}
