/* The instructions of reflection_pad3d_grad, each on one tile. */
#ifndef TD_OPT_PAD_INSTRUCTIONS_H
#define TD_OPT_PAD_INSTRUCTIONS_H

#include "opt/pad/plan.h"

/* One core, and the tile that it is working on. */
typedef struct {
    tdp_core *core;
    const opt_pad_plan *plan;
    const opt_tuning *tuning;
    opt_pad_cut rows, columns;
    opt_band bands[OPT_MAX_BANDS]; /* of the rows */
    int band_count;
} opt_pad_tile;

/* A tile's place in global memory, where its rows are dense. */
typedef struct {
    tdp_ptr start;
    opt_type type;
    int64_t row_stride; /* in elements */
} opt_pad_place;

/* A tile of outputs in UB, in f32. With a view, the values are there instead. */
typedef struct {
    tdp_ptr buffer;
    const opt_pad_place *view;
} opt_pad_values;

/* MTE2: widens what falls on the tile from one plane of dy, each row of each piece aligned and
 * filled up with zeros. */
void opt_pad_load(const opt_pad_tile *tile, tdp_ptr source, tdp_ptr plane, tdp_site site);

/* V: folds the rows and columns of what opt_pad_load brought. */
void opt_pad_fold(const opt_pad_tile *tile, opt_pad_values folded, tdp_ptr source, tdp_ptr plane,
                  tdp_site site);

/* MTE3: rounds to the place's type or, in atomic mode, adds to its f32 values. */
void opt_pad_copy_out(const opt_pad_tile *tile, const opt_pad_place *place, opt_pad_values values,
                      tdp_site site);

/* MTE2: brings finished sums back. */
void opt_pad_load_sums(const opt_pad_tile *tile, opt_pad_values totals, const opt_pad_place *sums,
                       tdp_site site);

#endif
