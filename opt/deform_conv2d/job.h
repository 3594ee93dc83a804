/* What both stages of a deformable convolution know. */
#ifndef TD_OPT_DEFORM_CONV2D_JOB_H
#define TD_OPT_DEFORM_CONV2D_JOB_H

#include "opt/deform_conv2d/plan.h"

/* One call. Packed offsets are an image whose channels run dx, dy, mask. */
typedef struct {
    const opt_deform_plan *plan;
    const opt_tuning *tuning;
    opt_image x, offset, mask, bias, y, samples;
    tdp_ptr weights;
    tdp_ptr workspaces;
    int64_t workspace_bytes; /* of one core */
} opt_deform_job;

/* One core, and its strip in hand. */
typedef struct {
    const opt_deform_job *job;
    const opt_deform_plan *plan;
    opt_engine engine;
    tdp_ptr workspace;

    opt_range strip; /* pixels of the output, row-major */

    /* The line in hand. */
    int64_t image, row;
    opt_range columns;
    int64_t first_pixel;
} opt_deform_core;

#endif
