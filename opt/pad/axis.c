/* The index arithmetic of one reflected axis: which positions of dy contribute to which of dx. */
#include "opt/pad/pad.h"

/* Output j is the sum of these positions of the padded axis:
 *
 *     interior   before + j                   for every j
 *     before     before - j                   for 1 <= j <= before
 *     after      before + 2 (size - 1) - j    for size - 1 - after <= j <= size - 2 */
static inline opt_run whole_run(const opt_pad_axis *axis, int kind) {
    switch (kind) {
    case OPT_BEFORE:
        return (opt_run){.outputs = {1, axis->before}, .source = axis->before - 1, .step = -1};
    case OPT_AFTER:
        return (opt_run){.outputs = {axis->size - 1 - axis->after, axis->after},
                         .source = opt_pad_padded(axis) - 1,
                         .step = -1};
    default:
        return (opt_run){.outputs = {0, axis->size}, .source = axis->before, .step = 1};
    }
}

static inline opt_run run_in_tile(const opt_pad_axis *axis, int kind, opt_range tile) {
    opt_run run = whole_run(axis, kind);
    int64_t start = opt_max(run.outputs.start, tile.start);
    int64_t end = opt_min(opt_range_end(run.outputs), opt_range_end(tile));
    if (end <= start) {
        return (opt_run){0};
    }
    run.source += (start - run.outputs.start) * run.step;
    run.outputs = (opt_range){start - tile.start, end - start};
    return run;
}

static opt_range positions_of(const opt_run *run) {
    int64_t count = run->outputs.count;
    return (opt_range){run->step > 0 ? run->source : run->source - (count - 1), count};
}

/* The run's positions, extended to at least one vector load that stays within [0, extent). */
static opt_range readable_range(const opt_run *run, int64_t lanes, int64_t extent) {
    opt_range positions = positions_of(run);
    int64_t count = opt_max(positions.count, lanes);
    return (opt_range){opt_min(positions.start, extent - count), count};
}

static void add_piece(opt_pad_axis_tile *tile, opt_range source, int64_t unit) {
    tile->pieces[tile->piece_count++] = (opt_pad_piece){source, tile->staged};
    tile->staged += opt_round_up(source.count, unit);
}

void opt_pad_find_axis_tile(const opt_pad_axis *axis, int64_t index, opt_pad_axis_tile *tile) {
    tile->outputs = opt_tile_at(index * axis->tile, axis->tile, axis->size);
    tile->piece_count = 0;
    tile->staged = 0;
    if (axis->whole) {
        add_piece(tile, (opt_range){0, opt_pad_padded(axis)}, axis->unit);
    }
    for (int kind = 0; kind < OPT_RUNS; kind++) {
        opt_run *run = &tile->runs[kind];
        *run = run_in_tile(axis, kind, tile->outputs);
        if (run->outputs.count == 0) {
            continue;
        }
        if (!axis->whole) {
            add_piece(tile, positions_of(run), axis->unit);
        }
        const opt_pad_piece *piece = &tile->pieces[tile->piece_count - 1];
        run->source += axis->in_place ? 0 : piece->staged - piece->source.start;
        run->readable =
            readable_range(run, axis->lanes, axis->in_place ? opt_pad_padded(axis) : tile->staged);
    }
}

/* Finds the band that starts at `row`. It ends where the next run starts or stops. */
static void take_band(const opt_pad_axis_tile *tile, int64_t row, opt_band *band) {
    int64_t end = tile->outputs.count;
    band->terms = 0;
    for (const opt_run *run = tile->runs; run < tile->runs + OPT_RUNS; run++) {
        if (row < run->outputs.start) {
            end = opt_min(end, run->outputs.start);
        } else if (row < opt_range_end(run->outputs)) {
            end = opt_min(end, opt_range_end(run->outputs));
            band->source[band->terms] = run->source + (row - run->outputs.start) * run->step;
            band->step[band->terms++] = run->step;
        }
    }
    band->rows = (opt_range){row, end - row};
}

int opt_pad_bands(const opt_pad_axis_tile *tile, opt_band bands[OPT_MAX_BANDS]) {
    int count = 0;
    for (int64_t row = 0; row < tile->outputs.count; row += bands[count++].rows.count) {
        take_band(tile, row, &bands[count]);
    }
    return count;
}

int64_t opt_pad_max_staged(const opt_pad_axis *axis) {
    if (axis->whole) {
        return opt_round_up(opt_pad_padded(axis), axis->unit);
    }
    return opt_round_up(axis->tile, axis->unit) +
           opt_round_up(opt_min(axis->tile, axis->before), axis->unit) +
           opt_round_up(opt_min(axis->tile, axis->after), axis->unit);
}

int opt_pad_terms(const opt_pad_axis *axis, int64_t output, int64_t positions[OPT_RUNS]) {
    int terms = 0;
    const int kinds = axis->before || axis->after ? OPT_RUNS : 1;
    for (int kind = 0; kind < kinds; kind++) {
        const opt_run run = whole_run(axis, kind);
        if (output >= run.outputs.start && output < opt_range_end(run.outputs)) {
            positions[terms++] = run.source + (output - run.outputs.start) * run.step;
        }
    }
    return terms;
}
