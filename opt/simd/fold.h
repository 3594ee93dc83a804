/* The arguments of the micro-kernel that folds reflected rows and columns. */
#ifndef TD_OPT_SIMD_FOLD_H
#define TD_OPT_SIMD_FOLD_H

#include "opt/element.h"
#include "opt/integer.h"

/* What falls on a stretch of one axis: the interior, and the reflection of each pad. */
enum { OPT_INTERIOR, OPT_BEFORE, OPT_AFTER, OPT_RUNS };

/* Output outputs.start + i takes position source + i * step, where the step is 1 or -1. */
typedef struct {
    opt_range outputs; /* may be empty */
    int64_t source, step;
    opt_range readable; /* holds those positions and, for columns, at least one vector */
} opt_run;

/* The rows on which the same runs fall. Each reflection starts and ends one band. */
enum { OPT_MAX_BANDS = 5 };

/* Output rows.start + i is the sum, over the terms, of row source + i * step. */
typedef struct {
    opt_range rows;
    int64_t terms;
    int64_t source[OPT_RUNS], step[OPT_RUNS];
} opt_band;

/* Folds the rows and columns of a plane. Strides count bytes. */
typedef struct {
    opt_type source_type;
    opt_type target_type;  /* that of the source, or f32 */
    const opt_band *bands; /* from the top down */
    int64_t band_count;
    const opt_run *columns; /* OPT_RUNS of them; the interior covers every output */
    const char *source;
    char *target;
    int64_t source_stride, target_stride;
    int64_t roomy_rows; /* the first rows, which may be overrun up to the length of one vector */
} opt_fold;

#endif
