/* What conv3d adds to a convolution's plan. Narrow groups are merged into wider ones that fill
 * the matrix unit, and A and B pass through L1 in separate queues.
 *
 * tilediff/pipe.h describes the local memories (UB, L1, L0A...) and the pipes (MTE2, V, M...). */
#ifndef TD_OPT_CONV3D_H
#define TD_OPT_CONV3D_H

#include "opt/conv/block.h"
#include "opt/conv/depthwise.h"
#include "opt/conv/plan.h"

/* The plan for merged groups of one width. `tiles.chunks` cuts K for A, and `b_chunk` for B. */
typedef struct {
    opt_conv_plan tiles;
    int64_t b_chunk; /* words of K */
    int l1_buffers;  /* in each operand's queue */
    /* Whether each block runs on its own, with no loads ahead for the next one. */
    bool stepwise;
} opt_conv3d_part;

/* Part 0 has the merged groups of full width. If some groups are left over, part 1 merges them
 * into one narrower group. */
typedef struct {
    opt_depthwise_plan depthwise; /* if it is chosen, there are no parts */
    int64_t merged;               /* original groups in each merged group of part 0 */
    int part_count;
    opt_conv3d_part parts[2];
} opt_conv3d_plan;

typedef struct {
    opt_conv_job conv; /* first, so that a pointer to it is a pointer to the whole */
    const opt_conv3d_part *part;
} opt_conv3d_job;

/* The kernel of the matrix cores; the context is an opt_conv3d_job. */
void opt_conv3d_kernel(tdp_core *core, void *context);

#endif
