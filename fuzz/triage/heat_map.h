/* Heat maps of a failing output, for the HTML report: each cell shows how far its elements are from
 * the reference, as a multiple of their error bound. */
#ifndef TD_FUZZ_TRIAGE_HEAT_MAP_H
#define TD_FUZZ_TRIAGE_HEAT_MAP_H

#include "fuzz/trial/runner.h"

enum { TD_HEAT_ROWS = 48, TD_HEAT_COLUMNS = 96, TD_HEAT_VIEWS = 2 };

/* The error of an element: none, within its bound, up to 10, 1,000 or a million times the bound, or
 * worse. A cell that stands for several elements shows the worst. */
typedef enum {
    TD_HEAT_EXACT,
    TD_HEAT_WITHIN,
    TD_HEAT_TO_10,
    TD_HEAT_TO_1000,
    TD_HEAT_TO_MILLION,
    TD_HEAT_BEYOND,
    TD_HEAT_NONFINITE,
    TD_HEAT_UNWRITTEN,
    TD_HEAT_LEVELS
} td_heat_level;

/* The rows or the columns of a heat map: the tensor's axes from `first` to before `end`, flattened.
 */
typedef struct {
    int first, end;
    int64_t extent;   /* the product of those axes */
    int64_t per_cell; /* the indices that one cell stands for */
    int cells;
} td_heat_side;

typedef struct {
    td_heat_side rows, columns;
    uint8_t levels[TD_HEAT_ROWS][TD_HEAT_COLUMNS];
} td_heat_view;

/* The first view holds every axis. A second holds only the last two, to show errors along an
 * image's borders. */
typedef struct {
    int count; /* of views; 0 if the run gave no wrong values */
    td_heat_view views[TD_HEAT_VIEWS];
    td_operand output;
    int64_t failed;  /* elements */
    char words[512]; /* the case, as td_case_text gives it */
} td_heat_map;

/* Runs a failing case again, with the guard pages placed as given, and maps the output that fails.
 */
bool td_heat_map_make(td_heat_map *heat, td_runner *runner, const td_case *c, td_guard guard,
                      td_error *error);

#endif
