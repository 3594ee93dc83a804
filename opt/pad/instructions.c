/* The pipeline instructions of reflection_pad3d_grad: load a tile of dy, fold it, and store or
 * add the result. */
#include "opt/pad/pad.h"
#include "opt/tensor.h"

/* ---- The source in UB ---- */

static int64_t source_row_bytes(const opt_pad_tile *tile) {
    return tile->columns.staged * opt_type_bytes(tile->plan->type);
}

static tdp_region source_region(const opt_pad_tile *tile, tdp_ptr source) {
    return tdp_bytes(source, (size_t)(tile->rows.staged * source_row_bytes(tile)));
}

/* A box of a plane of dy, and its move to UB. */
typedef struct {
    tdp_ptr start;
    opt_move move;
} dy_box;

static dy_box box_of(const opt_pad_tile *tile, tdp_ptr plane, opt_range rows, opt_range columns) {
    const opt_pad_plan *plan = tile->plan;
    int64_t first = rows.start * plan->dy.row + columns.start * plan->dy.column;
    return (dy_box){tdp_offset(plane, first * opt_type_bytes(plan->type)),
                    {plan->type, rows.count, columns.count, plan->dy.row, plan->dy.column,
                     tile->columns.staged}};
}

/* The address in UB of the box that a piece of rows and a piece of columns select. */
static tdp_ptr staged_at(const opt_pad_tile *tile, tdp_ptr source, const opt_pad_piece *rows,
                         const opt_pad_piece *columns) {
    return tdp_offset(source, rows->staged * source_row_bytes(tile) +
                                  columns->staged * opt_type_bytes(tile->plan->type));
}

static void declare_load(const opt_pad_tile *tile, tdp_ptr source, tdp_ptr plane) {
    for (int i = 0; i < tile->rows.piece_count; i++) {
        for (int j = 0; j < tile->columns.piece_count; j++) {
            const opt_pad_piece *rows = &tile->rows.pieces[i];
            const opt_pad_piece *columns = &tile->columns.pieces[j];
            dy_box box = box_of(tile, plane, rows->source, columns->source);
            tdp_reads(tile->core, opt_move_region(box.start, &box.move));
            tdp_aligned(tile->core,
                        tdp_rows(staged_at(tile, source, rows, columns),
                                 (size_t)(box.move.count * opt_type_bytes(box.move.type)),
                                 (size_t)box.move.rows, source_row_bytes(tile)));
        }
    }
    tdp_writes(tile->core, source_region(tile, source));
}

void opt_pad_load(const opt_pad_tile *tile, tdp_ptr source, tdp_ptr plane, tdp_site site) {
    if (tdp_declare(tile->core, TDP_MTE2, "load dy", site)) {
        declare_load(tile, source, plane);
        if (!tdp_admit(tile->core)) {
            return;
        }
    }
    if (tile->plan->dy_in_place) {
        return;
    }
    memset(source.data, 0, source_region(tile, source).bytes);
    for (int i = 0; i < tile->rows.piece_count; i++) {
        for (int j = 0; j < tile->columns.piece_count; j++) {
            const opt_pad_piece *rows = &tile->rows.pieces[i];
            const opt_pad_piece *columns = &tile->columns.pieces[j];
            dy_box box = box_of(tile, plane, rows->source, columns->source);
            opt_copy_to_buffer(&tile->tuning->simd, staged_at(tile, source, rows, columns).data,
                               box.start.data, &box.move);
        }
    }
}

/* ---- Outputs in UB ---- */

/* The elements from one row of outputs to the next. Rows are aligned, except on `host`, where they
 * are contiguous so that narrow rows are copied as one long row. */
static int64_t values_pitch(const opt_pad_tile *tile) {
    const int64_t columns = tile->columns.outputs.count;
    const int64_t unit = tile->tuning->host ? 1 : tile->plan->width.unit; /* a power of two */
    return (columns + unit - 1) & -unit;
}

/* The region of the first `columns` of each row. Also declares that the rows must be aligned. */
static tdp_region values_region(const opt_pad_tile *tile, opt_pad_values values, int64_t columns) {
    const int64_t bytes = opt_type_bytes(values.type);
    tdp_region rows = tdp_rows(values.buffer, (size_t)(columns * bytes),
                               (size_t)tile->rows.outputs.count, values_pitch(tile) * bytes);
    if (!tile->tuning->host) {
        tdp_aligned(tile->core, rows);
    }
    return rows;
}

static opt_move move_of(const opt_pad_tile *tile, const opt_pad_place *place) {
    return (opt_move){
        place->type, tile->rows.outputs.count, tile->columns.outputs.count, place->row_stride,
        1,           values_pitch(tile)};
}

static tdp_region place_region(const opt_pad_tile *tile, const opt_pad_place *place) {
    opt_move move = move_of(tile, place);
    return opt_move_region(place->start, &move);
}

/* Where the values really are: in their buffer, or in global memory. */
static opt_pad_place place_of(const opt_pad_tile *tile, opt_pad_values values) {
    return values.view ? *values.view
                       : (opt_pad_place){values.buffer, values.type, values_pitch(tile)};
}

/* Declares that V writes the first `columns` of each row. */
static void declare_result(const opt_pad_tile *tile, opt_pad_values values, int64_t columns) {
    tdp_writes(tile->core, values_region(tile, values, columns));
    if (values.view) {
        tdp_writes(tile->core, place_region(tile, values.view));
    }
}

/* ---- Vector instructions ---- */

static void declare_view_of_dy(const opt_pad_tile *tile, tdp_ptr plane) {
    for (int i = 0; i < OPT_RUNS * OPT_RUNS; i++) {
        const opt_run *rows = &tile->rows.runs[i / OPT_RUNS];
        const opt_run *columns = &tile->columns.runs[i % OPT_RUNS];
        if (rows->outputs.count && columns->outputs.count) {
            dy_box box = box_of(tile, plane, rows->readable, columns->readable);
            tdp_reads(tile->core, opt_move_region(box.start, &box.move));
        }
    }
}

/* Counts the leading rows that may be written with a whole vector even if they are shorter than
 * one. The excess must land in the row's own padding or in later rows of the tile, which are
 * written afterwards. */
static int64_t overrun_safe_rows(const opt_pad_tile *tile, opt_pad_values folded) {
    int64_t pitch = values_pitch(tile);
    if (folded.view && folded.view->row_stride != pitch) {
        return 0;
    }
    const int64_t lanes = tile->plan->width.lanes;
    return tile->rows.outputs.count - (pitch < lanes ? (lanes - 1) / pitch : 0);
}

static void perform_fold(const opt_pad_tile *tile, opt_pad_values folded, const char *source) {
    const opt_pad_plan *plan = tile->plan;
    const opt_pad_place target = place_of(tile, folded);
    const opt_fold fold = {.source_type = plan->type,
                           .target_type = target.type,
                           .bands = tile->bands,
                           .band_count = tile->band_count,
                           .columns = tile->columns.runs,
                           .source = source,
                           .target = target.start.data,
                           .source_stride = plan->dy_in_place
                                                ? plan->dy.row * opt_type_bytes(plan->type)
                                                : source_row_bytes(tile),
                           .target_stride = target.row_stride * opt_type_bytes(target.type),
                           .overrun_safe_rows = overrun_safe_rows(tile, folded)};
    tile->tuning->simd.fold_rows(&fold);
}

void opt_pad_fold(const opt_pad_tile *tile, opt_pad_values folded, tdp_ptr source, tdp_ptr plane,
                  tdp_site site) {
    if (tdp_declare(tile->core, TDP_V, "fold", site)) {
        tdp_reads(tile->core, source_region(tile, source));
        if (tile->plan->dy_in_place) {
            declare_view_of_dy(tile, plane);
        }
        /* A row shorter than a vector runs over into its padding. */
        int64_t columns =
            opt_clamp(tile->plan->width.lanes, tile->columns.outputs.count, values_pitch(tile));
        declare_result(tile, folded, columns);
        if (!tdp_admit(tile->core)) {
            return;
        }
    }
    perform_fold(tile, folded, tile->plan->dy_in_place ? plane.data : source.data);
}

void opt_pad_round(const opt_pad_tile *tile, opt_pad_values rounded, opt_pad_values totals,
                   tdp_site site) {
    if (tdp_declare(tile->core, TDP_V, "round", site)) {
        tdp_reads(tile->core, values_region(tile, totals, tile->columns.outputs.count));
        if (totals.view) {
            tdp_reads(tile->core, place_region(tile, totals.view));
        }
        declare_result(tile, rounded, tile->columns.outputs.count);
        if (!tdp_admit(tile->core)) {
            return;
        }
    }
    const opt_pad_place target = place_of(tile, rounded);
    const opt_move move = move_of(tile, &target);
    tile->tuning->simd.narrow(target.start.data, place_of(tile, totals).start.data, &move);
}

/* ---- Copies of outputs ---- */

static void declare_copy_out(const opt_pad_tile *tile, const opt_pad_place *place,
                             opt_pad_values values) {
    tdp_reads(tile->core, values_region(tile, values, tile->columns.outputs.count));
    if (tile->core->atomic) {
        tdp_adds(tile->core, place_region(tile, place));
    } else {
        tdp_writes(tile->core, place_region(tile, place));
    }
}

void opt_pad_copy_out(const opt_pad_tile *tile, const opt_pad_place *place, opt_pad_values values,
                      tdp_site site) {
    tdp_core *core = tile->core;
    if (tdp_declare(core, TDP_MTE3, core->atomic ? "add out" : "copy out", site)) {
        declare_copy_out(tile, place, values);
        if (!tdp_admit(core)) {
            return;
        }
    }
    if (values.view) {
        return;
    }
    opt_move move = move_of(tile, place);
    if (core->atomic) {
        /* The add needs no lock: only this core writes the tile, and it has just stored the
         * first term there. */
        tile->tuning->simd.add_rows(place->start.data, values.buffer.data, &move);
    } else {
        opt_copy_to_tensor(&tile->tuning->simd, place->start.data, values.buffer.data, &move);
    }
}

void opt_pad_load_sums(const opt_pad_tile *tile, opt_pad_values totals, const opt_pad_place *sums,
                       tdp_site site) {
    if (tdp_declare(tile->core, TDP_MTE2, "load sums", site)) {
        tdp_reads(tile->core, place_region(tile, sums));
        tdp_writes(tile->core, values_region(tile, totals, tile->columns.outputs.count));
        if (!tdp_admit(tile->core)) {
            return;
        }
    }
    if (!totals.view) {
        opt_move move = move_of(tile, sums);
        opt_copy_to_buffer(&tile->tuning->simd, totals.buffer.data, sums->start.data, &move);
    }
}
