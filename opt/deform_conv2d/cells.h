/* The coordinate stage: the instructions that turn a tile's offsets into cells. */
#ifndef TD_OPT_DEFORM_CONV2D_CELLS_H
#define TD_OPT_DEFORM_CONV2D_CELLS_H

#include "opt/deform_conv2d/job.h"

enum { OPT_DEFORM_GRID_PLANES = 2, OPT_DEFORM_OFFSET_PLANES = 3 };

/* In UB a tile's points are [column][offset group][tap], with the pitch of a full tile. */
typedef struct {
    opt_range columns; /* of the line */
    opt_box points;
} opt_deform_tile;

/* S: where each point of a full tile lies before its offset, counted from the first. */
void opt_deform_build_grid_at(const opt_deform_core *c, tdp_ptr grid, tdp_site site);
#define opt_deform_build_grid(...) opt_deform_build_grid_at(__VA_ARGS__, TDP_HERE)

/* MTE2: offsets and mask, widened, with zeros where the tile is short. */
void opt_deform_load_offsets_at(const opt_deform_core *c, tdp_ptr target,
                                const opt_deform_tile *tile, tdp_site site);
#define opt_deform_load_offsets(...) opt_deform_load_offsets_at(__VA_ARGS__, TDP_HERE)

/* V: moves the grid to the tile, adds the offsets, and finds each point's cell and weights. */
void opt_deform_locate_at(const opt_deform_core *c, tdp_ptr cells, tdp_ptr grid, tdp_ptr offsets,
                          const opt_deform_tile *tile, tdp_site site);
#define opt_deform_locate(...) opt_deform_locate_at(__VA_ARGS__, TDP_HERE)

#endif
