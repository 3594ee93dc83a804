/* The A operand: im2col from a patch in L1 to a row-major tile in L0A. */
#ifndef TD_OPT_CONV_IM2COL_H
#define TD_OPT_CONV_IM2COL_H

#include "opt/conv/patch.h"

enum { OPT_MAX_TILE_M = OPT_MAX_PRODUCT_ROWS, OPT_MAX_TILE_K = 1024 };

typedef enum {
    OPT_IM2COL_ROWS, /* one instruction for each row of fractals */
    OPT_IM2COL_TILE  /* one instruction, by start and extent */
} opt_im2col_form;

/* A tile as the micro-kernel reads it. The rows point into L0A, or on `host` into the patch.
 * There, a row that would be all padding may be NULL. */
typedef struct {
    tdp_region region; /* in L0A */
    int64_t first_k;   /* in the whole filter */
    int64_t segment_count;
    const opt_word *rows[OPT_MAX_TILE_M];
    opt_segment segments[OPT_MAX_TILE_K];
} opt_a_tile;

/* MTE1. `m` and `k` count from the start of the patch's boxes. Outputs beyond the `live` box get
 * no row; only `host` may have any. */
void opt_im2col_at(const opt_engine *engine, opt_im2col_form form, opt_a_tile *tile, tdp_ptr target,
                   const opt_patch *patch, const opt_box *live, opt_range m, opt_range k,
                   tdp_site site);
#define opt_im2col(...) opt_im2col_at(__VA_ARGS__, TDP_HERE)

#endif
