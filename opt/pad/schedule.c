/* The pipeline program of reflection_pad3d_grad. The diagram shows a tile of dx that is the sum
 * of two planes of dy, with its f32 sums in the workspace. Time runs to the right:
 *
 *     MTE2   dy 0 ─┬ dy 1 ───┐                ┌ sums ─┐
 *     V            └ fold 0 ─┼ fold 1 ─┐      │       └ round ─┐
 *     MTE3                   └ copy ───┴ add ─┘                └ dx
 *
 * The first term is stored and later ones are added, so nothing needs zeroing. A tile with only
 * one term goes straight to dx. */
#include <assert.h>

#include "opt/pad/pad.h"

/* A tile's number is a mixed-radix number. Its digits are the three outer axes, then these two. */
enum { TILE_ROW = OPT_PAD_OUTER_AXES, TILE_COLUMN, DIGITS };

typedef struct {
    const opt_pad_job *job;
    int64_t at[DIGITS];
    opt_pad_tile tile;
    tdp_queue sources, folded;
    tdp_ptr totals;
} pipeline;

/* The next buffer of outputs, for values on their way to `place`. On `host`, V writes to `place`
 * directly and the store is only declared, unless the values are to be added. */
static opt_pad_values take_outputs(pipeline *p, const opt_pad_place *place) {
    tdp_core *core = p->tile.core;
    bool in_place = p->job->tuning->host && !core->atomic;
    return (opt_pad_values){tdp_queue_alloc(core, &p->folded), place->type,
                            in_place ? place : NULL};
}

static void store_outputs(pipeline *p, opt_pad_values values, const opt_pad_place *place) {
    tdp_core *core = p->tile.core;
    tdp_enqueue(core, &p->folded);
    values.buffer = tdp_dequeue(core, &p->folded);
    opt_pad_copy_out(&p->tile, place, values, TDP_HERE);
    tdp_queue_free(core, &p->folded);
}

/* Loads one plane of dy, folds it, and stores or adds it to `place`. */
static void fold_term(pipeline *p, tdp_ptr plane, const opt_pad_place *place) {
    const opt_pad_tile *tile = &p->tile;
    tdp_core *core = tile->core;
    opt_pad_load(tile, tdp_queue_alloc(core, &p->sources), plane, TDP_HERE);
    tdp_enqueue(core, &p->sources);

    tdp_ptr source = tdp_dequeue(core, &p->sources);
    opt_pad_values folded = take_outputs(p, place);
    opt_pad_fold(tile, folded, source, plane, TDP_HERE);
    tdp_queue_free(core, &p->sources);
    store_outputs(p, folded, place);
}

static void sum_terms(pipeline *p, const tdp_ptr *planes, int terms, const opt_pad_place *sums) {
    tdp_core *core = p->tile.core;
    fold_term(p, planes[0], sums);
    tdp_barrier(core, TDP_MTE3);
    tdp_atomic_mode(core, true);
    for (int term = 1; term < terms; term++) {
        fold_term(p, planes[term], sums);
    }
    tdp_atomic_mode(core, false);
}

/* Rounds the finished sums to dx by way of UB. The two events also protect reuse: the first
 * orders this load after the previous tile's use of `totals`, and the second orders the next
 * tile's writes to the sums after this load. */
static void round_sums(pipeline *p, const opt_pad_place *sums, const opt_pad_place *dx) {
    tdp_core *core = p->tile.core;
    opt_pad_values totals = {p->totals, OPT_F32, p->job->tuning->host ? sums : NULL};
    tdp_order(core, TDP_MTE3, TDP_MTE2, "sums complete");
    opt_pad_load_sums(&p->tile, totals, sums, TDP_HERE);
    tdp_order(core, TDP_MTE2, TDP_V, "sums loaded");
    opt_pad_values rounded = take_outputs(p, dx);
    opt_pad_round(&p->tile, rounded, totals, TDP_HERE);
    tdp_barrier(core, TDP_V); /* on `host`, the next fold overwrites the sums in place */
    store_outputs(p, rounded, dx);
}

/* Lists the planes of dy that contribute to the current plane of dx. Returns their number. */
static int find_terms(const pipeline *p, tdp_ptr planes[OPT_PAD_MAX_TERMS]) {
    const opt_pad_plan *plan = p->job->plan;
    int count = 1;
    planes[0] = p->job->dy;
    for (int axis = 0; axis < OPT_PAD_OUTER_AXES; axis++) {
        const int64_t stride = plan->dy.outer[axis] * opt_type_bytes(plan->type);
        int64_t positions[OPT_RUNS];
        const int terms = opt_pad_terms(&plan->outer[axis], p->at[axis], positions);
        assert(terms >= 1 && count * terms <= OPT_PAD_MAX_TERMS);
        for (int term = terms - 1; term >= 0; term--) {
            for (int i = 0; i < count; i++) {
                planes[term * count + i] = tdp_offset(planes[i], positions[term] * stride);
            }
        }
        count *= terms;
    }
    return count;
}

static opt_pad_place place_in_dx(const pipeline *p) {
    const opt_pad_plan *plan = p->job->plan;
    const opt_pad_strides *dx = &plan->dx;
    int64_t first = p->tile.rows.outputs.start * dx->row + p->tile.columns.outputs.start;
    for (int axis = 0; axis < OPT_PAD_OUTER_AXES; axis++) {
        first += p->at[axis] * dx->outer[axis];
    }
    return (opt_pad_place){tdp_offset(p->job->dx, first * opt_type_bytes(plan->type)), plan->type,
                           dx->row};
}

static void run_tile(pipeline *p) {
    const opt_pad_job *job = p->job;
    const opt_pad_plan *plan = job->plan;
    const opt_pad_tile *tile = &p->tile;
    tdp_ptr planes[OPT_PAD_MAX_TERMS];
    const int terms = find_terms(p, planes);
    const opt_pad_place dx = place_in_dx(p);
    if (terms == 1) {
        fold_term(p, planes[0], &dx);
    } else if (plan->sums_in_dx) {
        sum_terms(p, planes, terms, &dx);
    } else {
        opt_pad_place sums = {tdp_offset(job->sums, tile->core->index * plan->folded_bytes),
                              OPT_F32, tile->columns.outputs.count};
        sum_terms(p, planes, terms, &sums);
        round_sums(p, &sums, &dx);
    }
}

static bool holds_tile(const opt_pad_axis_tile *tile, const opt_pad_axis *axis, int64_t index) {
    return tile->outputs.count > 0 && tile->outputs.start == index * axis->tile;
}

static void move_to_tile(opt_pad_tile *tile, int64_t row, int64_t column) {
    const opt_pad_plan *plan = tile->plan;
    if (!holds_tile(&tile->rows, &plan->height, row)) {
        opt_pad_find_axis_tile(&plan->height, row, &tile->rows);
        tile->band_count = opt_pad_bands(&tile->rows, tile->bands);
    }
    if (!holds_tile(&tile->columns, &plan->width, column)) {
        opt_pad_find_axis_tile(&plan->width, column, &tile->columns);
    }
}

static void run_tiles(pipeline *p, opt_range tiles) {
    const opt_pad_plan *plan = p->job->plan;
    const int64_t extent[DIGITS] = {plan->outer[0].size, plan->outer[1].size, plan->outer[2].size,
                                    opt_pad_tiles(&plan->height), opt_pad_tiles(&plan->width)};
    for (int digit = DIGITS - 1; digit >= 0; digit--) {
        p->at[digit] = tiles.start % extent[digit];
        tiles.start /= extent[digit];
    }
    for (int64_t i = 0; i < tiles.count && !tdp_failed(p->tile.core); i++) {
        move_to_tile(&p->tile, p->at[TILE_ROW], p->at[TILE_COLUMN]);
        run_tile(p);
        for (int digit = DIGITS - 1; digit >= 0 && ++p->at[digit] == extent[digit]; digit--) {
            p->at[digit] = 0;
        }
    }
}

void opt_pad_kernel(tdp_core *core, void *context) {
    const opt_pad_job *job = context;
    const opt_pad_plan *plan = job->plan;
    pipeline p = {.job = job, .tile = {.core = core, .plan = plan, .tuning = job->tuning}};
    p.sources = tdp_queue_open(core, TDP_UB, "dy tile", (size_t)plan->source_bytes, OPT_PAD_BUFFERS,
                               TDP_MTE2, TDP_V);
    p.folded = tdp_queue_open(core, TDP_UB, "folded tile", (size_t)plan->folded_bytes,
                              OPT_PAD_BUFFERS, TDP_V, TDP_MTE3);
    p.totals = tdp_alloc(core, TDP_UB, "totals", (size_t)plan->folded_bytes);

    run_tiles(&p, opt_share(opt_pad_all_tiles(plan), core->count, core->index));
    tdp_queue_close(core, &p.sources);
    tdp_queue_close(core, &p.folded);
}
