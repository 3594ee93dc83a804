/* How a convolution is tiled to fit an NPU's memories. geometry.h defines the matrix product
 * y[M][N] = A[M][K] B[K][N], and boxes of M and K. There are three levels:
 *
 *     block   a box of output pixels by some channels of one group; its sums fit L0C
 *     chunk   a box of K; the input patch that a block needs for it fits L1
 *     tile    the operands of one matrix multiply-add (mmad); they fit L0A and L0B
 *
 * L1 stages the inputs, L0A and L0B hold the matrix unit's operands, L0C holds its sums, and UB is
 * the vector unit's buffer (see tilediff/pipe.h). A word is 32 bits. The chip `host` is the
 * model that is sized for running fast on a CPU. */
#ifndef TD_OPT_CONV_PLAN_H
#define TD_OPT_CONV_PLAN_H

#include "opt/conv/instructions.h"
#include "opt/tuning.h"

/* The tile, block and chunk sizes of one convolution, and its packed weights. */
typedef struct {
    opt_conv conv;
    opt_packed weights; /* the owner frees its data */

    bool n_outer; /* the loop over N tiles is outside the loop over M tiles */
    int buffers;  /* of L0A and of L0B: 2 for ping-pong */
    opt_im2col_form im2col;
    bool bias_table; /* the bias goes through the matrix unit's bias memory, not UB */

    int64_t panel; /* the columns in each strip of the packed weights */
    int64_t tile_m, tile_n, tile_k;
    int64_t sums_bytes;            /* from one tile of L0C to the next */
    opt_grid pixel_blocks, chunks; /* M cut into blocks, and K into chunks */
    int64_t block_n;               /* the output channels of a block */
    int64_t channel_shares;        /* the number of cores if they split the channels, else 1 */
    bool balanced;                 /* blocks were made smaller, to come out even among the cores */
} opt_conv_plan;

/* The limits that an operator's use of L1 puts on the plan. */
typedef struct {
    int64_t l1_words; /* the size of one buffer of either operand */
    /* the most K in a chunk, or 0 for as much as the weights' buffer holds */
    int64_t chunk_k;
    bool bias_table;
} opt_conv_limits;

/* The values of the tuning hints `schedule` and `im2col`. A schedule's index is 1 if M is the outer
 * loop, plus 2 if it is single-buffered. The forms are in the order of opt_im2col_form. */
extern const char *const opt_conv_schedules[];
extern const char *const opt_im2col_forms[];

/* The capacity in words of each of `parts` equal, aligned parts of a memory. */
int64_t opt_capacity_words(const tdp_chip *chip, tdp_memory memory, int64_t parts);

/* The width of a panel of B. On `host` it is the narrowest register tile that holds a group's
 * output channels, or else the widest one. On other chips it is the width of a fractal (the
 * matrix unit's smallest tile), rounded up to whole SIMD vectors. */
int64_t opt_choose_panel(const opt_tuning *tuning, const opt_conv *conv);

/* Reads the case's tuning hints (OPT_CONV_HINTS), chooses the sizes, and packs the weights. */
td_status opt_plan_conv(const td_call *call, opt_tuning *tuning, const opt_conv *conv,
                        opt_conv_limits limits, opt_conv_plan *plan);

static inline int64_t opt_count_blocks(const opt_conv_plan *plan) {
    return plan->pixel_blocks.boxes * plan->conv.groups *
           opt_ceil_div(plan->conv.out_channels, plan->block_n);
}

static inline size_t opt_patch_bytes(const opt_conv_plan *plan) {
    return opt_word_bytes(
        opt_patch_words(&plan->conv, &plan->pixel_blocks.full, &plan->chunks.full));
}

#endif
