/* reflection_pad3d_grad, the gradient of reflection padding. Each element of dx is the sum of
 * the elements of dy that were copies of it: on each axis, its own position and at most one
 * reflection in each pad. These are its terms, and adding them up is called folding.
 *
 * dx is processed as planes of rows and columns, in tiles. The vector pipe folds the rows and
 * columns within a plane of dy, and the folded planes are added up in global memory.
 *
 * tilediff/pipe.h describes the local memories (UB, L1, L0A...) and the pipes (MTE2, V, M...). */
#ifndef TD_OPT_PAD_H
#define TD_OPT_PAD_H

#include <stdbool.h>

#include "opt/simd/fold.h"
#include "opt/tuning.h"

/* One axis of dx, with its two pads and its tiling. */
typedef struct {
    int64_t size, before, after;
    int64_t tile;
    bool whole;    /* the axis is one tile, loaded in one piece with its pads */
    bool in_place; /* the fold reads dy directly rather than a copy in UB */
    int64_t unit;  /* a piece starts on a multiple of this in UB */
    int64_t lanes; /* the positions that one load reads */
} opt_pad_axis;

/* Positions of dy that are loaded together, and where they start in UB. */
typedef struct {
    opt_range source;
    int64_t staged;
} opt_pad_piece;

/* One tile of one axis, and the positions of dy that contribute to it. */
typedef struct {
    opt_range outputs;
    /* Sources are positions in UB, or in dy if that is read in place. Outputs count from the
     * tile's start. */
    opt_run runs[OPT_RUNS];
    opt_pad_piece pieces[OPT_RUNS];
    int piece_count;
    int64_t staged; /* the pieces' extent in UB */
} opt_pad_axis_tile;

static inline int64_t opt_pad_padded(const opt_pad_axis *axis) {
    return axis->before + axis->size + axis->after;
}

static inline int64_t opt_pad_tiles(const opt_pad_axis *axis) {
    return opt_ceil_div(axis->size, axis->tile);
}

/* An upper bound on the positions that one tile's pieces take in UB. */
int64_t opt_pad_max_staged(const opt_pad_axis *axis);
/* Finds the runs and pieces of tile number `index`. */
void opt_pad_find_axis_tile(const opt_pad_axis *axis, int64_t index, opt_pad_axis_tile *tile);

/* Splits a tile's rows into bands to which the same runs contribute. Returns their number. */
int opt_pad_bands(const opt_pad_axis_tile *tile, opt_band bands[OPT_MAX_BANDS]);

/* Lists the positions of dy that contribute to one output, the interior first. Returns their
 * number. */
int opt_pad_terms(const opt_pad_axis *axis, int64_t output, int64_t positions[OPT_RUNS]);

/* NARROW tiles span whole rows, SHORT tiles span whole columns, and GENERAL tiles cut both axes. */
typedef enum { OPT_PAD_NARROW, OPT_PAD_SHORT, OPT_PAD_GENERAL } opt_pad_variant;

/* Each of the two queues has this many buffers. */
enum { OPT_PAD_BUFFERS = 2 };

/* The five axes are sorted in dx's memory order, except that axes of size 1 come first. The last
 * two are the rows and columns of a plane, and the three outer ones select the plane. At most
 * two outer axes have pads, so a plane of dx is the sum of at most 3 x 3 planes of dy. */
enum { OPT_PAD_OUTER_AXES = 3, OPT_PAD_MAX_TERMS = OPT_RUNS * OPT_RUNS };

/* A tensor's strides in elements, in the sorted order of the axes. */
typedef struct {
    int64_t outer[OPT_PAD_OUTER_AXES], row, column;
} opt_pad_strides;

typedef struct {
    opt_type type;
    bool channels_in_columns;
    opt_pad_axis outer[OPT_PAD_OUTER_AXES], height, width;
    opt_pad_strides dy, dx; /* the rows of dx are dense */
    opt_pad_variant variant;
    int64_t source_bytes, folded_bytes; /* of one buffer in UB */
    /* Planes are summed in dx itself if it is f32, and otherwise in an f32 tile for each core. */
    bool sums_in_dx;
    bool dy_in_place; /* the fold reads dy directly rather than a copy in UB */
} opt_pad_plan;

/* The tiles of dx, which the cores share. */
int64_t opt_pad_all_tiles(const opt_pad_plan *plan);

/* One core, and the tile that it is working on. */
typedef struct {
    tdp_core *core;
    const opt_pad_plan *plan;
    const opt_tuning *tuning;
    opt_pad_axis_tile rows, columns;
    opt_band bands[OPT_MAX_BANDS]; /* of the rows */
    int band_count;
} opt_pad_tile;

/* A tile's place in global memory, where its rows are dense. */
typedef struct {
    tdp_ptr start;
    opt_type type;
    int64_t row_stride; /* in elements */
} opt_pad_place;

/* A tile of outputs in UB, of the type that they have in global memory. If `view` is set, the copy
 * through UB is skipped and the values are in global memory at `view`. */
typedef struct {
    tdp_ptr buffer;
    opt_type type;
    const opt_pad_place *view;
} opt_pad_values;

/* MTE2: loads the parts of one plane of dy that contribute to the tile. Each row of each piece is
 * aligned and padded with zeros. */
void opt_pad_load(const opt_pad_tile *tile, tdp_ptr source, tdp_ptr plane, tdp_site site);

/* V: folds the rows and columns that opt_pad_load loaded. It adds in f32, and rounds once. */
void opt_pad_fold(const opt_pad_tile *tile, opt_pad_values folded, tdp_ptr source, tdp_ptr plane,
                  tdp_site site);

/* MTE3: stores the tile or, in atomic mode, adds it to f32 values. */
void opt_pad_copy_out(const opt_pad_tile *tile, const opt_pad_place *place, opt_pad_values values,
                      tdp_site site);

/* MTE2: loads the finished f32 sums back into UB. */
void opt_pad_load_sums(const opt_pad_tile *tile, opt_pad_values totals, const opt_pad_place *sums,
                       tdp_site site);

/* V: rounds those sums to dx's type. */
void opt_pad_round(const opt_pad_tile *tile, opt_pad_values rounded, opt_pad_values totals,
                   tdp_site site);

/* One call, as every core sees it. */
typedef struct {
    const opt_pad_plan *plan;
    const opt_tuning *tuning;
    tdp_ptr dy, dx;
    tdp_ptr sums; /* folded_bytes for each core, unless the sums are kept in dx */
} opt_pad_job;

/* The program of one core, for tdp_run_phase. `context` is an opt_pad_job. */
void opt_pad_kernel(tdp_core *core, void *context);

#endif
