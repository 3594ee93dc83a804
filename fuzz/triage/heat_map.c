#include "fuzz/triage/heat_map.h"

#include <math.h>
#include <string.h>

#include "core/dtype.h"

static td_heat_side side_of(const td_operand *output, int first, int end, int most_cells) {
    td_heat_side side = {.first = first, .end = end, .extent = 1};
    for (int axis = first; axis < end; axis++) {
        side.extent *= output->dims[axis];
    }
    side.per_cell = (side.extent + most_cells - 1) / most_cells;
    side.cells = (int)((side.extent + side.per_cell - 1) / side.per_cell);
    return side;
}

static void add_view(td_heat_map *heat, int first, int split) {
    td_heat_view *view = &heat->views[heat->count++];
    view->rows = side_of(&heat->output, first, split, TD_HEAT_ROWS);
    view->columns = side_of(&heat->output, split, heat->output.rank, TD_HEAT_COLUMNS);
}

static td_heat_level level_of(const td_runner *runner, int tensor, int64_t index) {
    const td_tolerance *tolerance = &runner->options.tolerance;
    td_dtype dtype = runner->expected.operands.at[tensor].dtype;
    double got = runner->outcome.outputs[tensor][index];
    double want = td_round(dtype, td_oracle_want(runner->expected.oracle, tensor)[index]);
    if (td_oracle_accepts(runner->expected.oracle, tolerance, tensor, index, got)) {
        return got == want || (isnan(got) && isnan(want)) ? TD_HEAT_EXACT : TD_HEAT_WITHIN;
    }
    if (td_is_poison(dtype, got)) {
        return TD_HEAT_UNWRITTEN;
    }
    if (!isfinite(got) || !isfinite(want)) {
        return TD_HEAT_NONFINITE;
    }
    double ratio = td_oracle_error_ratio(runner->expected.oracle, tolerance, tensor, index, got);
    return TD_HEAT_TO_10 + (ratio > 10) + (ratio > 1e3) + (ratio > 1e6);
}

static void raise_cell_level(td_heat_view *view, int64_t index, td_heat_level level) {
    int64_t row = index / view->columns.extent % view->rows.extent;
    int64_t column = index % view->columns.extent;
    uint8_t *cell = &view->levels[row / view->rows.per_cell][column / view->columns.per_cell];
    *cell = *cell > level ? *cell : (uint8_t)level;
}

bool td_heat_map_make(td_heat_map *heat, td_runner *runner, const td_case *c, td_guard guard,
                      td_error *error) {
    td_case guarded = *c;
    guarded.guard = guard;
    td_verdict verdict;
    memset(heat, 0, sizeof *heat);
    if (!td_runner_run(runner, &guarded,
                       TD_RUN_NEW_WORKER | TD_RUN_SHORT_TIMEOUT | TD_RUN_SKIP_PRECISION_CHECK,
                       &verdict, error)) {
        return false;
    }
    if (verdict.comparison.kind == TD_KIND_NONE || verdict.call != c->before_count) {
        return true;
    }
    int tensor = verdict.comparison.tensor;
    const td_operand *output = &runner->expected.operands.at[tensor];
    heat->output = *output;
    heat->failed = verdict.comparison.failed;
    td_case_text(c, heat->words, sizeof heat->words);
    add_view(heat, 0, output->rank > 2 ? 2 : output->rank - 1);
    if (output->rank > 3 && output->dims[output->rank - 2] > 1 &&
        output->dims[output->rank - 1] > 1) {
        add_view(heat, output->rank - 2, output->rank - 1);
    }
    for (int64_t index = 0; index < output->count; index++) {
        td_heat_level level = level_of(runner, tensor, index);
        for (int view = 0; level != TD_HEAT_EXACT && view < heat->count; view++) {
            raise_cell_level(&heat->views[view], index, level);
        }
    }
    return true;
}
