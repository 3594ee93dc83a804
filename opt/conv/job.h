/* What conv2d and conv3d share of a call: its tensors, and the words that describe it. */
#ifndef TD_OPT_CONV_JOB_H
#define TD_OPT_CONV_JOB_H

#include "opt/conv/plan.h"

#define OPT_CONV_PROFILE                                                                           \
    "dtype=f32,f16,bf16,i8 layout=contiguous,channels_last,strided,npu "                           \
    "accumulate=0,1 wide_output=0,1"
#define OPT_CONV_HINTS                                                                             \
    "schedule=nm_pingpong,mn_pingpong,nm_single,mn_single im2col=rows,tile "                       \
    "tile_m=1,1,16,32,48,512 tile_n=1,1,16,32,48,512 tile_k=1,8,16,24,64,1024"
#define OPT_CONV_PATHS                                                                             \
    "schedule_nm_pingpong schedule_mn_pingpong schedule_nm_single schedule_mn_single "             \
    "im2col_rows im2col_tile start_zero start_bias start_y0 "                                      \
    "m_tail m_no_tail m_one_tile m_several_tiles "                                                 \
    "n_tail n_no_tail n_one_tile n_several_tiles "                                                 \
    "k_tail k_no_tail k_one_tile k_several_tiles "                                                 \
    "padding_skipped cores_split_channels cores_evened"

typedef struct {
    const opt_tuning *tuning;
    opt_image x, bias, y0, y;

    const opt_conv_plan *plan;
    tdp_ptr weights;
    int cores;
} opt_conv_job;

/* Adds the call's tensors, all but w, to the machine. */
opt_conv_job opt_open_conv_job(const td_call *call, const opt_tuning *tuning, const opt_conv *conv,
                               tdp_machine *machine);

/* Gives the job a plan and its packed weights, and marks the plan's OPT_CONV_PATHS. */
void opt_assign_plan(const td_call *call, opt_conv_job *job, const opt_conv_plan *plan,
                     tdp_machine *machine);

#endif
