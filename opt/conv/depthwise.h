/* Depthwise convolution, where each group has one input and one output channel. As a matrix product
 * it would use one column of each tile, so it runs on the vector cores instead, with channels
 * across the lanes. The cores share tiles, each a box of output pixels by some channels:
 *
 *     MTE2   weights, bias, y0, patch 0 --+- ... patch 1 --+
 *     V                                   +- convolve 0 ---+- convolve 1 --+
 *     MTE3                                                 +- y 0          +- y 1 */
#ifndef TD_OPT_CONV_DEPTHWISE_H
#define TD_OPT_CONV_DEPTHWISE_H

#include "opt/conv/block.h"

#define OPT_DEPTHWISE_HINTS "depthwise=vector,vector,matrix"
#define OPT_DEPTHWISE_PATHS "depthwise_viewed depthwise_copied"

typedef struct {
    bool chosen;
    opt_conv conv;      /* with all groups merged into one */
    opt_conv filters;   /* the same, but as its weights are packed: K is only the taps */
    opt_packed weights; /* the owner frees its data */
    opt_grid pixel_tiles;
    int64_t tile_channels;
    int buffers; /* in each queue */
} opt_depthwise_plan;

/* Sets plan->chosen and packs the weights, if the convolution is depthwise, has a float type, and
 * one output's operands fit UB. */
td_status opt_plan_depthwise(const td_call *call, opt_tuning *tuning, const opt_conv *conv,
                             opt_depthwise_plan *plan);

void opt_run_depthwise(const td_call *call, const opt_tuning *tuning,
                       const opt_depthwise_plan *plan, tdp_machine *machine);

#endif
