/* Deformable convolution in two stages. Vector cores sample x bilinearly at every point, that is,
 * for every output pixel, offset group and filter tap, and write the samples to a workspace. Their
 * matrix core multiplies the samples by the weights. The work is cut up as follows:
 *
 *     share   the output pixels of one matrix core and its vector cores
 *     strip   consecutive pixels of a share, whose samples fill one half of its workspace
 *     line    the pixels of a strip that one vector core samples in one output row
 *     tile    some columns of a line by some (offset group, tap), located together
 *     batch   some points of a tile, whose corners fit UB together
 *
 * A point's corners are the 2 x 2 pixels around it. Its cell is their position and weights.
 *
 * On `host`, V writes the workspace in place and M reads it in place. The copies between them do
 * not run there, and the instruction that touches the bytes declares them.
 *
 * tilediff/pipe.h describes the local memories (UB, L1, L0A...) and the pipes (MTE2, V, M...). */
#ifndef TD_OPT_DEFORM_CONV2D_H
#define TD_OPT_DEFORM_CONV2D_H

#include "opt/conv/instructions.h"
#include "opt/tuning.h"

/* The axes of a box of points. The last two are also the height and width axes of opt_conv. */
enum { OPT_DEFORM_COLUMN, OPT_DEFORM_GROUP, OPT_DEFORM_HEIGHT, OPT_DEFORM_WIDTH };

typedef struct {
    opt_conv conv; /* in terms of the logical axes, whatever the layout */
    /* `packed_offsets`: one tensor holds offsets and mask. `logits`: the mask needs a sigmoid.
     * `emit_samples`: the samples are also an output. `round_samples`: that output is narrower
     * than f32. */
    bool packed_offsets, mask, logits, emit_samples, round_samples;
    int64_t taps, channels; /* filter taps, and input channels of all groups */
    int64_t offset_groups, group_channels;

    int cores;       /* matrix cores */
    int halves;      /* of a workspace: 2, or 1 on `host` or for a single strip */
    int64_t strip;   /* output pixels in a strip */
    opt_grid points; /* the tiling of one output pixel's points */
    int64_t tile_columns;
    int64_t plane; /* a tile's points, rounded up to whole vectors */
    bool small;    /* a batch takes all channels of an offset group at once */
    int64_t chunk; /* channels of an offset group that a batch takes at once */
    int64_t batch; /* points in a batch */

    int64_t panel, tile_m, tile_n;
    opt_grid k_tiles; /* over (tap, channel of one convolution group) */
    opt_packed weights;
} opt_deform_plan;

/* The most samples in a batch. */
enum { OPT_DEFORM_MAX_SAMPLES = 4096 };

/* The values of the hint `gather`. */
extern const char *const opt_deform_gathers[];

void opt_deform_make_plan(const td_call *call, opt_tuning *tuning, opt_deform_plan *plan);

/* The words for one output pixel in a workspace, which holds f32 [pixel][tap][channel]. */
static inline int64_t opt_deform_pixel_words(const opt_deform_plan *plan) {
    return plan->taps * plan->channels;
}

/* The bytes of a full batch of samples, in whole blocks. */
static inline size_t opt_deform_batch_bytes(const opt_deform_plan *plan) {
    return (size_t)opt_round_up(plan->batch * plan->chunk * OPT_WORD_BYTES, TDP_BLOCK);
}

/* One call, as every core sees it. Packed offsets are an image whose channels are every point's
 * dx, then every dy, then every mask value. */
typedef struct {
    const opt_deform_plan *plan;
    const opt_tuning *tuning;
    opt_image x, offset, mask, bias, y, samples;
    tdp_ptr weights;
    tdp_ptr workspaces; /* [matrix core][half] */
    int64_t half_bytes;
} opt_deform_job;

/* The state of one core, of either kind. */
typedef struct {
    const opt_deform_job *job;
    const opt_deform_plan *plan;
    opt_conv_context ctx;
    opt_range share, strip; /* pixels of the output, row-major */
    tdp_ptr workspace;      /* the half that holds the strip */

    /* A vector core's current line. */
    int64_t image, row;
    opt_range columns;
    int64_t first_pixel;
} opt_deform_core;

/* A plane is an array with one word for each point of a tile. The grid has planes for rows and
 * columns, and the offsets have dy, dx and the mask. */
enum { OPT_DEFORM_GRID_PLANES = 2, OPT_DEFORM_OFFSET_PLANES = 3 };

/* A tile of points. In UB they are stored as [column][offset group][tap], and columns are as far
 * apart as in a full tile. */
typedef struct {
    opt_range columns; /* of the line */
    opt_box points;
} opt_deform_tile;

/* S: builds the sampling grid of a full tile: each point's row and column before its offset is
 * added, relative to the first point. */
void opt_deform_build_grid_at(const opt_deform_core *c, tdp_ptr grid, tdp_site site);
#define opt_deform_build_grid(...) opt_deform_build_grid_at(__VA_ARGS__, TDP_HERE)

/* MTE2: loads a tile's offsets and mask as f32. The rest of each plane is left as it was, and may
 * be undefined. */
void opt_deform_load_offsets_at(const opt_deform_core *c, tdp_ptr target,
                                const opt_deform_tile *tile, tdp_site site);
#define opt_deform_load_offsets(...) opt_deform_load_offsets_at(__VA_ARGS__, TDP_HERE)

/* V: moves the grid to the tile, adds the offsets, and finds each point's cell and weights. */
void opt_deform_locate_at(const opt_deform_core *c, tdp_ptr cells, tdp_ptr grid, tdp_ptr offsets,
                          const opt_deform_tile *tile, tdp_site site);
#define opt_deform_locate(...) opt_deform_locate_at(__VA_ARGS__, TDP_HERE)

/* A box of points whose corners are gathered and blended together. */
typedef struct {
    int64_t start[OPT_AXES]; /* column of the line, offset group, kernel row, kernel column */
    int64_t count[OPT_AXES];
    opt_range channels; /* of each offset group */
    tdp_ptr cells;      /* of the first point */
} opt_deform_batch;

/* Describes the batch that `box` selects from a tile whose cells are at `cells`. `box` counts
 * from the tile's start. This is not an instruction and moves no data. */
opt_deform_batch opt_deform_place_batch(const opt_deform_core *c, const opt_deform_tile *tile,
                                        const opt_box *box, tdp_ptr cells);

/* MTE2: gathers the batch's corners from x into UB, as f32 [point][corner][channel]. Corners
 * outside the image become zeros. */
void opt_deform_gather_at(const opt_deform_core *c, tdp_ptr corners, const opt_deform_batch *batch,
                          tdp_site site);
#define opt_deform_gather(...) opt_deform_gather_at(__VA_ARGS__, TDP_HERE)

/* V: computes each sample as the weighted sum of its corners, and writes [point][channel]. */
void opt_deform_blend_at(const opt_deform_core *c, tdp_ptr samples, tdp_ptr corners,
                         const opt_deform_batch *batch, tdp_site site);
#define opt_deform_blend(...) opt_deform_blend_at(__VA_ARGS__, TDP_HERE)

/* V: writes a copy of the samples, rounded to the type of the output tensor `samples`. The copy
 * starts opt_deform_batch_bytes after them. */
void opt_deform_round_at(const opt_deform_core *c, tdp_ptr samples, const opt_deform_batch *batch,
                         tdp_site site);
#define opt_deform_round(...) opt_deform_round_at(__VA_ARGS__, TDP_HERE)

/* MTE3: stores the samples to the workspace. */
void opt_deform_store_at(const opt_deform_core *c, tdp_ptr samples, const opt_deform_batch *batch,
                         tdp_site site);
#define opt_deform_store(...) opt_deform_store_at(__VA_ARGS__, TDP_HERE)

/* MTE3: stores the samples, or their rounded copy, to the output tensor `samples`. */
void opt_deform_emit_at(const opt_deform_core *c, tdp_ptr samples, const opt_deform_batch *batch,
                        tdp_site site);
#define opt_deform_emit(...) opt_deform_emit_at(__VA_ARGS__, TDP_HERE)

/* A tile of A on its way to L0A. Each row has `taps` segments of `channels` words. Steps count
 * words. */
typedef struct {
    tdp_region region; /* in L1 or, on `host`, in the workspace */
    int64_t rows, taps, channels;
    int64_t row_step, tap_step;
} opt_deform_rows;

/* MTE2: loads the samples of some pixels of the strip into L1. It takes only the channels of
 * convolution group `group`, whose bounds need not match those of the offset groups. */
opt_deform_rows opt_deform_load_samples_at(const opt_deform_core *c, tdp_ptr target, int64_t group,
                                           opt_range pixels, const opt_box *k, tdp_site site);
#define opt_deform_load_samples(...) opt_deform_load_samples_at(__VA_ARGS__, TDP_HERE)

/* MTE1: loads the tile into L0A, and pads K with zeros. */
void opt_deform_load_a_at(const opt_deform_core *c, opt_a_tile *tile, tdp_ptr target,
                          const opt_deform_rows *source, tdp_site site);
#define opt_deform_load_a(...) opt_deform_load_a_at(__VA_ARGS__, TDP_HERE)

/* The programs of the two kinds of core, for tdp_run_mixed_phase. `context` is an opt_deform_job.
 */
void opt_deform_matrix_kernel(tdp_core *core, void *context);
void opt_deform_vector_kernel(tdp_core *core, void *context);

#endif
