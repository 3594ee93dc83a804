/* The pipeline instructions from which convolutions are built. Each comment names the pipe that
 * runs the instruction, and each macro adds the caller's file and line for hazard reports.
 *
 * On the `host` chip an instruction may be zero-copy: it returns pointers into its source
 * instead of copying. It still declares the copy, so the hazard checker sees the same program on
 * every chip. An instruction that uses y or a workspace in place declares those bytes too. x and
 * the weights need no such declaration, since nothing writes them.
 *
 * Local memories hold every element in its widened form (opt/element.h). MTE2 and MTE3 change
 * that form as they copy, but never a value: only FIX and V round.
 *
 * tilediff/pipe.h describes the local memories (UB, L1, L0A...) and the pipes (MTE2, V, M...). */
#ifndef TD_OPT_CONV_INSTRUCTIONS_H
#define TD_OPT_CONV_INSTRUCTIONS_H

#include "opt/conv/image.h"

/* What every instruction needs to know on one core. */
typedef struct {
    tdp_core *core;
    const opt_simd *simd;
    const opt_conv *conv;
    bool zero_copy;
    int64_t panel; /* columns of B that are packed side by side */
} opt_conv_context;

/* Rounds K up to whole fractals, the fixed-size blocks that the matrix unit multiplies. Tiles in
 * L0A and L0B are padded to this length with zeros. */
static inline int64_t opt_padded_k(const opt_conv_context *ctx, int64_t k) {
    return opt_round_up(k, ctx->core->chip->fractal_k_bytes / OPT_WORD_BYTES);
}

/* A patch is the part of x that a box of outputs and a box of K need, held in L1. It is widened,
 * zero-padded and has its channels innermost, so output o reads index t of K without a bounds
 * test, at data[dot(o, out_step) + dot(t, k_step)]. */
typedef struct {
    tdp_region region;   /* in L1 */
    tdp_region in_place; /* the bytes of a workspace that `data` points to, or no bytes */
    const opt_word *data;
    opt_box outputs, k;
    int64_t out_step[OPT_AXES], k_step[OPT_AXES];
} opt_patch;

/* The size of a patch in words. It is at most the product of the two boxes' volumes, and does
 * not shrink when either box grows. */
int64_t opt_patch_words(const opt_conv *conv, const opt_box *outputs, const opt_box *k);

/* MTE2: loads a patch of one group from x into L1 or UB. Where `k` runs past the last channel, the
 * patch has zeros. */
opt_patch opt_load_patch_at(const opt_conv_context *ctx, tdp_ptr target, const opt_image *x,
                            int64_t group, const opt_box *outputs, const opt_box *k, tdp_site site);
#define opt_load_patch(...) opt_load_patch_at(__VA_ARGS__, TDP_HERE)

enum { OPT_MAX_TILE_M = OPT_MAX_PRODUCT_ROWS, OPT_MAX_TILE_K = 1024 };

typedef enum {
    OPT_IM2COL_ROWS, /* one instruction for each row of fractals */
    OPT_IM2COL_TILE  /* one instruction for the whole tile */
} opt_im2col_form;

/* A row-major tile of A as the micro-kernel reads it. The rows point into L0A or, on `host`,
 * into the patch, where a row that would be all padding may be NULL. */
typedef struct {
    tdp_region region;   /* in L0A */
    tdp_region in_place; /* the patch's */
    int64_t first_k;     /* where the tile starts in K */
    int64_t segment_count;
    const opt_word *rows[OPT_MAX_TILE_M];
    opt_segment segments[OPT_MAX_TILE_K];
} opt_a_tile;

/* MTE1: im2col from a patch to a tile in L0A. `m` and `k` count from the start of the patch's
 * boxes. Outputs outside `live` get a NULL row, which only `host` allows. */
void opt_im2col_at(const opt_conv_context *ctx, opt_im2col_form form, opt_a_tile *tile,
                   tdp_ptr target, const opt_patch *patch, const opt_box *live, opt_range m,
                   opt_range k, tdp_site site);
#define opt_im2col(...) opt_im2col_at(__VA_ARGS__, TDP_HERE)

/* The B operand, packed once for all calls as words [group][panel][K][column]. A panel is a
 * strip of adjacent output channels. Columns past a group's last channel are zero. */
typedef struct {
    opt_word *data; /* the owner frees it */
    int64_t panel;  /* columns in each panel */
    int64_t group_words, bytes;
} opt_packed;

/* Allocates packed->data and packs w into it. Returns false if memory runs out. */
bool opt_pack_weights(const opt_conv *conv, const opt_simd *simd, const DLTensor *w, int64_t panel,
                      opt_packed *packed);

/* Part of B, as words [panel][k][column]. On `host`, `data` points into the packed weights, into
 * L1, or into a tensor. */
typedef struct {
    tdp_region region;
    int64_t k;
    const opt_word *data;
    int64_t panel_stride; /* words from one panel of `data` to the next */
    int64_t row_stride;   /* and from one row of a panel to the next */
    bool unpacked;        /* `data` is in a tensor, whose last panel is not padded */
} opt_panels;

/* All of one group's matrix; `global` is the packed weights in global memory. */
opt_panels opt_group_weights(const opt_conv *conv, const opt_packed *packed, tdp_ptr global,
                             int64_t group);

/* Loads columns `n` and rows `k` of B; `n` must start at a panel's first column. On MTE2 the
 * load goes from global memory to L1 or UB. On MTE1 it goes from L1 to L0B and pads K with zeros.
 */
opt_panels opt_load_panels_at(const opt_conv_context *ctx, tdp_pipe pipe, tdp_ptr target,
                              const opt_panels *source, opt_range n, opt_range k, tdp_site site);
#define opt_load_panels(...) opt_load_panels_at(__VA_ARGS__, TDP_HERE)

/* A tile of 32-bit accumulators in L0C, for some pixels and channels of y. */
typedef struct {
    opt_range pixels, channels; /* of y */
    int64_t columns;            /* the channels, rounded up to whole panels */
    tdp_region region;          /* in L0C: [pixel][column] */
    /* Points into L0C or, on `host`, into y itself if y has 32-bit elements in a suitable
     * layout. */
    opt_word *data;
    int64_t stride;
    tdp_region in_place; /* those bytes of y, or no bytes */
    tdp_ptr table;       /* the tile's columns in the bias table, for OPT_INIT_TABLE */
} opt_sums;

/* What mmad adds its product to. */
typedef enum {
    OPT_INIT_ZERO,
    OPT_INIT_SUMS,
    OPT_INIT_TABLE /* the bias table, in every row */
} opt_mmad_init;

/* Describes the tile that is stored at `place`. This is not an instruction and moves no data.
 * `y` is NULL if the sums will not go straight to y. */
opt_sums opt_place_sums(const opt_conv_context *ctx, tdp_ptr place, const opt_image *y,
                        opt_range pixels, opt_range channels);

/* MTE2: loads pixels of the bias or of y0 into UB or L1, widened, as rows of sums->columns
 * words. */
void opt_load_addend_at(const opt_conv_context *ctx, tdp_ptr target, const opt_image *addend,
                        opt_range pixels, const opt_sums *sums, tdp_site site);
#define opt_load_addend(...) opt_load_addend_at(__VA_ARGS__, TDP_HERE)

/* MTE1: loads `count` words of the bias from L1 into the bias table, and pads them with zeros to
 * a whole panel. */
void opt_load_table_at(const opt_conv_context *ctx, tdp_ptr table, tdp_ptr bias, int64_t count,
                       tdp_site site);
#define opt_load_table(...) opt_load_table_at(__VA_ARGS__, TDP_HERE)

/* Whether the tile is so small that two mmads into it overlap in the M pipe, and so need a
 * barrier between them. */
bool opt_sums_are_small(const opt_conv_context *ctx, const opt_sums *sums);

/* M: sums = init + A B. With merged groups, a column is multiplied only by the part of A that
 * belongs to its own original group. */
void opt_mmad_at(const opt_conv_context *ctx, const opt_sums *sums, opt_mmad_init init,
                 const opt_a_tile *a, const opt_panels *b, tdp_site site);
#define opt_mmad(...) opt_mmad_at(__VA_ARGS__, TDP_HERE)

/* FIX: stores the tile to y, rounding once to y's type. */
void opt_fixpipe_at(const opt_conv_context *ctx, const opt_image *y, const opt_sums *sums,
                    tdp_site site);
#define opt_fixpipe(...) opt_fixpipe_at(__VA_ARGS__, TDP_HERE)

/* V: rounds `count` f32 values in UB to the nearest of a 16-bit type, and leaves them widened. */
void opt_round_at(const opt_conv_context *ctx, opt_type type, tdp_ptr values, int64_t count,
                  tdp_ptr scratch, tdp_site site);
#define opt_round(...) opt_round_at(__VA_ARGS__, TDP_HERE)

/* MTE3: copies rounded results from UB to y. They are laid out like the sums of `strip`,
 * and stay where they are if those are in y already. */
void opt_store_results_at(const opt_conv_context *ctx, const opt_image *y, tdp_ptr results,
                          const opt_sums *strip, tdp_site site);
#define opt_store_results(...) opt_store_results_at(__VA_ARGS__, TDP_HERE)

#endif
