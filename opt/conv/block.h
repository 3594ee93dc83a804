/* The part of a convolution's schedule below L1: one block of outputs, from its start to y. The
 * operator's own schedule brings the operands to L1.
 *
 *     MTE2   bias, y0 --+
 *     V                 +- start --+
 *     MTE1                         |   A B --+- A B --+
 *     M                            +---------+- mmad -+- mmad --+
 *     FIX                                                       +- fixpipe
 *
 * Each buffer also has an event in the reverse direction, which says that it is free again. */
#ifndef TD_OPT_CONV_BLOCK_H
#define TD_OPT_CONV_BLOCK_H

#include "opt/conv/job.h"

typedef struct {
    int64_t group;
    opt_box pixels;
    opt_range channels; /* of the group */
} opt_block;

typedef struct {
    const opt_conv_job *job;
    const opt_conv_plan *plan;
    opt_engine engine;
    opt_range share; /* the numbers of this core's blocks */
    opt_block block; /* the one in hand */
    opt_box live;    /* the outputs that do not skip the K tile in hand */

    /* The operator's schedule keeps these up to date. */
    opt_patch patch;
    opt_panels weights;
    int64_t weights_start; /* in K */
    tdp_ptr table;         /* the block's bias, if the plan uses the bias table */

    tdp_ptr ub_bias, ub_y0, l0c;
    tdp_flag ub_free, l0c_free;
    tdp_pingpong l0a, l0b;
    opt_a_tile *a; /* the tiles last loaded */
    opt_panels b;
} opt_conv_core;

opt_block opt_find_block(const opt_conv_plan *plan, int64_t number);

/* Among all the channels of y. */
static inline int64_t opt_first_channel(const opt_conv *conv, const opt_block *block) {
    return conv->first_out + block->group * conv->out_channels + block->channels.start;
}

/* `a` is scratch, too large to be worth clearing. */
opt_conv_core opt_open_conv_core(tdp_core *core, const opt_conv_job *job, opt_a_tile *a);
void opt_close_conv_core(opt_conv_core *s);

void opt_start_block(opt_conv_core *s, int64_t number);
/* Adds a range of K that both the patch and the weights in L1 cover, tile by tile. */
void opt_multiply_block(opt_conv_core *s, opt_range k);
void opt_finish_block(opt_conv_core *s);

#endif
