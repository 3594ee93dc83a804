/* The instructions that turn a batch of cells into samples.
 *
 * On `host` the samples are blended straight into the workspace, and from x itself where its
 * channels lie side by side. The copies are declared all the same. */
#ifndef TD_OPT_DEFORM_CONV2D_BATCH_H
#define TD_OPT_DEFORM_CONV2D_BATCH_H

#include "opt/deform_conv2d/cells.h"

typedef struct {
    int64_t start[OPT_AXES]; /* column of the line, offset group, kernel row, kernel column */
    int64_t count[OPT_AXES];
    opt_range channels; /* of each offset group */
    tdp_ptr cells;      /* of the first point */
} opt_deform_batch;

/* Not an instruction: `box` counts from the start of the tile, whose cells are at `cells`. */
opt_deform_batch opt_deform_place_batch(const opt_deform_core *c, const opt_deform_tile *tile,
                                        const opt_box *box, tdp_ptr cells);

/* MTE2: x to UB as f32 [point][corner][channel], with zeros for corners outside the image. */
void opt_deform_gather_at(const opt_deform_core *c, tdp_ptr corners, const opt_deform_batch *batch,
                          tdp_site site);
#define opt_deform_gather(...) opt_deform_gather_at(__VA_ARGS__, TDP_HERE)

/* V: the weighted sums of the corners, as [point][channel]. */
void opt_deform_blend_at(const opt_deform_core *c, tdp_ptr samples, tdp_ptr corners,
                         const opt_deform_batch *batch, tdp_site site);
#define opt_deform_blend(...) opt_deform_blend_at(__VA_ARGS__, TDP_HERE)

/* MTE3: to the workspace. */
void opt_deform_store_at(const opt_deform_core *c, tdp_ptr samples, const opt_deform_batch *batch,
                         tdp_site site);
#define opt_deform_store(...) opt_deform_store_at(__VA_ARGS__, TDP_HERE)

/* MTE3: to the tensor `samples`, rounded once. */
void opt_deform_emit_at(const opt_deform_core *c, tdp_ptr samples, const opt_deform_batch *batch,
                        tdp_site site);
#define opt_deform_emit(...) opt_deform_emit_at(__VA_ARGS__, TDP_HERE)

#endif
