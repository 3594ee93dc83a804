/* One reflected axis, and what falls on a tile of it. */
#ifndef TD_OPT_PAD_AXIS_H
#define TD_OPT_PAD_AXIS_H

#include <stdbool.h>

#include "opt/simd/fold.h"

typedef struct {
    int64_t size, before, after;
    int64_t tile;
    bool whole;    /* one tile, whose padded line is loaded in one piece */
    bool viewed;   /* V reads dy in place of UB */
    int64_t unit;  /* a piece starts on a multiple of this in UB */
    int64_t lanes; /* the positions that one load reads */
} opt_pad_axis;

/* Positions of dy that are loaded together, and where they start in UB. */
typedef struct {
    opt_range source;
    int64_t staged;
} opt_pad_piece;

typedef struct {
    opt_range outputs;
    opt_run runs[OPT_RUNS]; /* from where V reads them; their outputs count from the tile's start */
    opt_pad_piece pieces[OPT_RUNS];
    int piece_count;
    int64_t staged; /* the pieces' extent in UB */
} opt_pad_cut;

static inline int64_t opt_pad_padded(const opt_pad_axis *axis) {
    return axis->before + axis->size + axis->after;
}

static inline int64_t opt_pad_tiles(const opt_pad_axis *axis) {
    return opt_ceil_div(axis->size, axis->tile);
}

/* The most that any tile's pieces take in UB. */
int64_t opt_pad_most_staged(const opt_pad_axis *axis);
void opt_pad_cut_tile(const opt_pad_axis *axis, int64_t index, opt_pad_cut *cut);

/* The bands of a cut of the rows. Returns how many. */
int opt_pad_bands(const opt_pad_cut *cut, opt_band bands[OPT_MAX_BANDS]);

/* The padded positions that fall on one output, the interior first. Returns how many. */
int opt_pad_terms(const opt_pad_axis *axis, int64_t output, int64_t positions[OPT_RUNS]);

#endif
