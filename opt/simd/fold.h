/* The arguments of the micro-kernel that folds reflected rows and columns. */
#ifndef TD_OPT_SIMD_FOLD_H
#define TD_OPT_SIMD_FOLD_H

#include "opt/element.h"
#include "opt/integer.h"

/* The gradient of reflection padding adds three runs of positions on each axis: the interior,
 * and the reflection of the pad before it and of the pad after it. */
enum { OPT_INTERIOR, OPT_BEFORE, OPT_AFTER, OPT_RUNS };

/* Output outputs.start + i takes position source + i * step, where the step is 1 or -1. */
typedef struct {
    opt_range outputs; /* may be empty */
    int64_t source, step;
    /* A range that may be loaded. It holds the run's positions and, for columns, at least one
     * vector. */
    opt_range readable;
} opt_run;

/* A band is a range of rows to which the same runs contribute. The two reflections each start
 * and end once, which makes at most five bands. */
enum { OPT_MAX_BANDS = 5 };

/* Output rows.start + i is the sum, over the terms, of row source + i * step. */
typedef struct {
    opt_range rows;
    int64_t terms;
    int64_t source[OPT_RUNS], step[OPT_RUNS];
} opt_band;

/* The arguments of fold_rows, which adds the reflected rows and columns of a padded plane onto
 * its interior. Strides count bytes. */
typedef struct {
    opt_type source_type;
    opt_type target_type;  /* that of the source, or f32 */
    const opt_band *bands; /* from the top down */
    int64_t band_count;
    const opt_run *columns; /* OPT_RUNS of them; the interior covers every output */
    const char *source;
    char *target;
    int64_t source_stride, target_stride;
    /* This many leading rows may be written with a whole vector even if they are shorter than
     * one. */
    int64_t overrun_safe_rows;
} opt_fold;

#endif
