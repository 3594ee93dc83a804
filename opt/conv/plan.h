/* How a convolution is cut to fit a chip.
 *
 * A block is a box of output pixels times some channels of one group, and fits L0C. A chunk is a
 * box of K whose patch fits L1. A tile is what one mmad takes from L0A and L0B. */
#ifndef TD_OPT_CONV_PLAN_H
#define TD_OPT_CONV_PLAN_H

#include "opt/conv/sums.h"
#include "opt/tuning.h"

typedef struct {
    opt_conv conv;
    opt_packed weights; /* the owner frees its data */

    bool n_outer; /* N then M; else M then N */
    int buffers;  /* of L0A and of L0B: 2 for ping-pong */
    opt_im2col_form im2col;
    bool bias_table; /* else any bias goes through UB */

    int64_t panel;
    int64_t tile_m, tile_n, tile_k;
    int64_t sums_bytes; /* from one tile of L0C to the next */
    opt_grid pixel_blocks, chunks;
    int64_t block_n;
    int64_t channel_shares; /* the cores, if each has channels of its own; else 1 */
    bool evened;            /* blocks were made smaller, to come out even among the cores */
} opt_conv_plan;

/* What an operator's use of L1 asks of the plan. */
typedef struct {
    int64_t l1_words; /* in one buffer of either operand */
    int64_t chunk_k;  /* at most; 0 for as much as the block's weights have room for */
    bool bias_table;
} opt_conv_limits;

/* The words of the hints, in the order N then M, M then N, first with ping-pong; and by form. */
extern const char *const opt_conv_schedules[];
extern const char *const opt_im2col_forms[];

/* The words in each of `parts` aligned parts of a memory. */
int64_t opt_room(const tdp_chip *chip, tdp_memory memory, int64_t parts);

/* The columns of a panel of B: on `host`, the narrowest register tile that holds a group's. */
int64_t opt_choose_panel(const opt_tuning *tuning, const opt_conv *conv);

/* Reads OPT_CONV_HINTS, plans, and packs the weights. */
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
