/* What the convolutions and matrices.h share at run time: a call's tensors, and the part of the
 * schedule below L1. The operator's own schedule brings the operands to L1. One block of outputs
 * then goes through the pipes as follows, with time running to the right:
 *
 *     MTE2   bias --+
 *     MTE1          +- table, A B --+- A B --+
 *     M                             +- mmad -+- mmad --+
 *     FIX                                              +- fixpipe
 *
 * Each step down is an event. Each buffer is also guarded by an event in the reverse direction,
 * which says that it is free again.
 *
 * All this runs on a matrix core, and FIX usually stores the sums to y. If something remains to be
 * added to them, FIX stores them to a workspace instead, and vector cores finish (addends.c).
 *
 * tilediff/pipe.h describes the local memories (UB, L1, L0A...) and the pipes (MTE2, V, M...). */
#ifndef TD_OPT_CONV_BLOCK_H
#define TD_OPT_CONV_BLOCK_H

#include "opt/conv/plan.h"

#define OPT_CONV_PROFILE                                                                           \
    "dtype=f32,f16,bf16,i8 layout=contiguous,channels_last,strided,npu "                           \
    "accumulate=0,1 wide_output=0,1"
#define OPT_CONV_HINTS                                                                             \
    "schedule=nm_pingpong,mn_pingpong,nm_single,mn_single im2col=rows,tile "                       \
    "tile_m=1,1,16,32,48,512 tile_n=1,1,16,32,48,512 tile_k=1,8,16,24,64,1024"
#define OPT_TILE_PATHS                                                                             \
    "schedule_nm_pingpong schedule_mn_pingpong schedule_nm_single schedule_mn_single "             \
    "im2col_rows im2col_tile start_zero start_bias "                                               \
    "m_tail m_no_tail m_one_tile m_several_tiles "                                                 \
    "n_tail n_no_tail n_one_tile n_several_tiles "                                                 \
    "k_tail k_no_tail k_one_tile k_several_tiles"
#define OPT_CONV_PATHS                                                                             \
    OPT_TILE_PATHS " start_y0 padding_skipped cores_split_channels cores_evened lanes_narrowed"

/* Marks a plan's OPT_TILE_PATHS, and start_y0. */
void opt_mark_tiles(const td_call *call, const opt_conv_plan *plan);

/* One call, as every core sees it. */
typedef struct {
    const opt_tuning *tuning;
    opt_image x, bias, y0, y;

    const opt_conv_plan *plan;
    tdp_ptr weights;
    tdp_ptr workspace; /* for each matrix core, OPT_WORKSPACE_SLOTS blocks of sums */
    int cores;
} opt_conv_job;

/* Adds the call's tensors, all but w, to the machine. */
opt_conv_job opt_open_conv_job(const td_call *call, const opt_tuning *tuning, const opt_conv *conv,
                               tdp_machine *machine);

/* Runs a plan as one phase of the machine, and marks its OPT_CONV_PATHS. `kernel` runs on the
 * matrix cores, with `job` as its context. */
void opt_run_conv_plan(const td_call *call, opt_conv_job *job, const opt_conv_plan *plan,
                       tdp_machine *machine, void (*kernel)(tdp_core *core, void *job));

/* A matrix core's blocks pass through the slots of its workspace in turn. Each slot has a flag
 * between the cores in each direction, whose number is the slot's. */
enum { OPT_WORKSPACE_SLOTS = 2 };

static inline tdp_ptr opt_workspace_slot(const opt_conv_job *job, const tdp_core *core, int slot) {
    int64_t number = (int64_t)core->index * OPT_WORKSPACE_SLOTS + slot;
    return tdp_offset(job->workspace, number * opt_block_bytes(job->plan));
}

/* The kernel of the vector cores; the context is an opt_conv_job. */
void opt_add_addends(tdp_core *core, void *context);

/* The unit of work that cores share out: the outputs whose sums are in L0C together. */
typedef struct {
    int64_t group;
    opt_box pixels;
    opt_range channels; /* of the group */
} opt_block;

/* The state of one matrix core. */
typedef struct {
    const opt_conv_job *job;
    const opt_conv_plan *plan;
    opt_conv_context ctx;
    opt_range share; /* the numbers of this core's blocks */
    opt_block block; /* the current block */
    opt_box live;    /* the outputs for which the current K tile reads real input */

    /* The operands that are now in L1. The operator's schedule sets these. */
    opt_patch patch;
    opt_panels weights;
    int64_t weights_start; /* the index in K of the first row of `weights` */

    tdp_queue bias_queue; /* in L1; it and the table are open only if the plan uses the table */
    tdp_ptr l1_bias;
    tdp_pingpong table;

    tdp_ptr l0a[2], l0b[2], l0c;
    tdp_flag l0_free[2], l0c_free;
    int a_slot, b_slot, l0_turn; /* the next of l0a, l0b and l0_free to use */
    int64_t blocks_finished;
    opt_a_tile *a; /* the tiles last loaded */
    opt_panels b;
} opt_conv_core;

opt_block opt_find_block(const opt_conv_plan *plan, int64_t number);

/* The index of the block's first channel among all the channels of y. */
static inline int64_t opt_first_channel(const opt_conv *conv, const opt_block *block) {
    return conv->first_out + block->group * conv->out_channels + block->channels.start;
}

static inline int64_t opt_count_tiles(const opt_conv_plan *plan, const opt_block *block) {
    return opt_ceil_div(block->pixels.range.count, plan->tile_m) *
           opt_ceil_div(block->channels.count, plan->tile_n);
}

/* Tile `number` of a block whose sums start at `start`, in L0C or in a slot of the workspace. */
opt_sums opt_block_tile(const opt_conv_context *ctx, const opt_conv_job *job,
                        const opt_block *block, tdp_ptr start, int64_t number);

/* Allocates a core's buffers and events below L1. The caller provides `a` as uninitialised
 * scratch space, because it is large and clearing it would cost time. */
opt_conv_core opt_open_conv_core(tdp_core *core, const opt_conv_job *job, opt_a_tile *a);
void opt_close_conv_core(opt_conv_core *s);

/* Makes the block current, waits for L0C, and fills the bias table. */
void opt_start_block(opt_conv_core *s, opt_block block);
/* Adds the products over a range of K to the block's sums. The patch and the weights in L1 must
 * both cover that range. */
void opt_multiply_block(opt_conv_core *s, opt_range k);
/* Stores the block's sums, to y or to the workspace, and frees L0C and the bias table. */
void opt_finish_block(opt_conv_core *s);

#endif
