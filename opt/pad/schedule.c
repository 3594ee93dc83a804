/* A tile of dx whose plane takes two terms, with its sums in the workspace:
 *
 *     MTE2   dy 0 ─┬ dy 1 ───┐                ┌ sums ─┐
 *     V            └ fold 0 ─┼ fold 1 ─┐      │       │
 *     MTE3                   └ copy ───┴ add ─┘       └ dx
 *
 * The first term is a plain copy, so nothing is zeroed, and a lone term goes straight to dx. */
#include "opt/pad/schedule.h"

#include <assert.h>

#include "opt/pad/instructions.h"

/* The digits of a tile's number: the axes across the planes, then these. */
enum { TILE_ROW = OPT_PAD_ACROSS, TILE_COLUMN, DIGITS };

typedef struct {
    const opt_pad_job *job;
    int64_t at[DIGITS];
    opt_pad_tile tile;
    tdp_queue sources, folded;
    tdp_ptr totals;
} pipeline;

/* With `in_place`, V writes where the copy would, and the copy has nothing left to move. */
static void send_term(pipeline *line, tdp_ptr plane, const opt_pad_place *place, bool in_place) {
    const opt_pad_tile *tile = &line->tile;
    tdp_core *core = tile->core;
    const opt_pad_place *view = in_place ? place : NULL;

    opt_pad_load(tile, tdp_queue_alloc(core, &line->sources), plane, TDP_HERE);
    tdp_enqueue(core, &line->sources);

    tdp_ptr source = tdp_dequeue(core, &line->sources);
    opt_pad_values folded = {tdp_queue_alloc(core, &line->folded), view};
    opt_pad_fold(tile, folded, source, plane, TDP_HERE);
    tdp_queue_free(core, &line->sources);
    tdp_enqueue(core, &line->folded);

    folded.buffer = tdp_dequeue(core, &line->folded);
    opt_pad_copy_out(tile, place, folded, TDP_HERE);
    tdp_queue_free(core, &line->folded);
}

static void sum_terms(pipeline *line, const tdp_ptr *planes, int terms, const opt_pad_place *sums) {
    tdp_core *core = line->tile.core;
    send_term(line, planes[0], sums, line->job->tuning->host);
    tdp_barrier(core, TDP_MTE3);
    tdp_atomic_mode(core, true);
    for (int term = 1; term < terms; term++) {
        send_term(line, planes[term], sums, false);
    }
    tdp_atomic_mode(core, false);
}

/* Each event also frees, for the next tile, what the other one's instruction has read. */
static void round_sums(pipeline *line, const opt_pad_place *sums, const opt_pad_place *dx) {
    tdp_core *core = line->tile.core;
    opt_pad_values totals = {line->totals, line->job->tuning->host ? sums : NULL};
    tdp_order(core, TDP_MTE3, TDP_MTE2, "sums complete");
    opt_pad_load_sums(&line->tile, totals, sums, TDP_HERE);
    tdp_order(core, TDP_MTE2, TDP_MTE3, "sums loaded");
    opt_pad_copy_out(&line->tile, dx, totals, TDP_HERE);
}

/* The planes of dy that fall on the plane in hand. Returns how many. */
static int find_terms(const pipeline *line, tdp_ptr planes[OPT_PAD_MAX_TERMS]) {
    const opt_pad_plan *plan = line->job->plan;
    int count = 1;
    planes[0] = line->job->dy;
    for (int axis = 0; axis < OPT_PAD_ACROSS; axis++) {
        const int64_t stride = plan->dy.across[axis] * opt_type_bytes(plan->type);
        int64_t positions[OPT_RUNS];
        const int terms = opt_pad_terms(&plan->across[axis], line->at[axis], positions);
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

static opt_pad_place place_in_dx(const pipeline *line) {
    const opt_pad_plan *plan = line->job->plan;
    const opt_pad_strides *dx = &plan->dx;
    int64_t first = line->tile.rows.outputs.start * dx->row + line->tile.columns.outputs.start;
    for (int axis = 0; axis < OPT_PAD_ACROSS; axis++) {
        first += line->at[axis] * dx->across[axis];
    }
    return (opt_pad_place){tdp_offset(line->job->dx, first * opt_type_bytes(plan->type)),
                           plan->type, dx->row};
}

static void run_tile(pipeline *line) {
    const opt_pad_job *job = line->job;
    const opt_pad_plan *plan = job->plan;
    const opt_pad_tile *tile = &line->tile;
    tdp_ptr planes[OPT_PAD_MAX_TERMS];
    const int terms = find_terms(line, planes);
    const opt_pad_place dx = place_in_dx(line);
    if (terms == 1) {
        send_term(line, planes[0], &dx, plan->view_dx);
    } else if (plan->sums_in_dx) {
        sum_terms(line, planes, terms, &dx);
    } else {
        opt_pad_place sums = {tdp_offset(job->sums, tile->core->index * plan->folded_bytes),
                              OPT_F32, tile->columns.outputs.count};
        sum_terms(line, planes, terms, &sums);
        round_sums(line, &sums, &dx);
    }
}

static bool holds_tile(const opt_pad_cut *cut, const opt_pad_axis *axis, int64_t index) {
    return cut->outputs.count > 0 && cut->outputs.start == index * axis->tile;
}

static void move_to_tile(opt_pad_tile *tile, int64_t row, int64_t column) {
    const opt_pad_plan *plan = tile->plan;
    if (!holds_tile(&tile->rows, &plan->height, row)) {
        opt_pad_cut_tile(&plan->height, row, &tile->rows);
        tile->band_count = opt_pad_bands(&tile->rows, tile->bands);
    }
    if (!holds_tile(&tile->columns, &plan->width, column)) {
        opt_pad_cut_tile(&plan->width, column, &tile->columns);
    }
}

static void run_tiles(pipeline *line, opt_range tiles) {
    const opt_pad_plan *plan = line->job->plan;
    const int64_t extent[DIGITS] = {plan->across[0].size, plan->across[1].size,
                                    plan->across[2].size, opt_pad_tiles(&plan->height),
                                    opt_pad_tiles(&plan->width)};
    for (int digit = DIGITS - 1; digit >= 0; digit--) {
        line->at[digit] = tiles.start % extent[digit];
        tiles.start /= extent[digit];
    }
    for (int64_t i = 0; i < tiles.count && !tdp_failed(line->tile.core); i++) {
        move_to_tile(&line->tile, line->at[TILE_ROW], line->at[TILE_COLUMN]);
        run_tile(line);
        for (int digit = DIGITS - 1; digit >= 0 && ++line->at[digit] == extent[digit]; digit--) {
            line->at[digit] = 0;
        }
    }
}

void opt_pad_kernel(tdp_core *core, void *context) {
    const opt_pad_job *job = context;
    const opt_pad_plan *plan = job->plan;
    pipeline line = {.job = job, .tile = {.core = core, .plan = plan, .tuning = job->tuning}};
    line.sources = tdp_queue_open(core, TDP_UB, "dy tile", (size_t)plan->source_bytes,
                                  OPT_PAD_BUFFERS, TDP_MTE2, TDP_V);
    line.folded = tdp_queue_open(core, TDP_UB, "folded tile", (size_t)plan->folded_bytes,
                                 OPT_PAD_BUFFERS, TDP_V, TDP_MTE3);
    line.totals = tdp_alloc(core, TDP_UB, "totals", (size_t)plan->folded_bytes);

    run_tiles(&line, opt_share(opt_pad_all_tiles(plan), core->count, core->index));
    tdp_queue_close(core, &line.sources);
    tdp_queue_close(core, &line.folded);
}
