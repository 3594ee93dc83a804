/* What the schedule and the instructions of ms_deform_attn share. */
#ifndef TD_OPT_MS_DEFORM_ATTN_STATE_H
#define TD_OPT_MS_DEFORM_ATTN_STATE_H

#include "opt/ms_deform_attn/plan.h"
#include "opt/tensor.h"

typedef struct {
    tdp_ptr origin;
    const int64_t *strides;
} opt_attn_tensor;

typedef struct {
    const opt_attn_plan *plan;
    const opt_tuning *tuning;
    opt_attn_tensor value, locations, weights;
    tdp_ptr y, workspace;
} opt_attn_job;

/* A slab's pixels in global memory. Strides count elements. */
typedef struct {
    tdp_ptr origin;
    int64_t image_stride, pixel_stride, channel_stride;
    int64_t channels; /* that may be read */
} opt_attn_slab;

/* One core: its buffers in UB, and the work in hand. */
typedef struct {
    tdp_core *core;
    const opt_attn_job *job;
    const opt_attn_plan *plan;
    const opt_simd *simd;

    tdp_ptr locations, gains, levels, places, weights; /* as in opt_attn_points */
    tdp_ptr largest, totals, sums;                     /* by row */

    int64_t head;
    opt_range channels;
    int64_t width; /* the channels, in whole vectors */
    opt_attn_slab slab;
    opt_range rows, chunk;
} opt_attn_state;

/* The points in hand, row after row. A vector of them runs on across queries and images. */
static inline int64_t opt_attn_point_count(const opt_attn_state *s) {
    return s->rows.count * s->chunk.count;
}

static inline int64_t opt_attn_padded_count(const opt_attn_state *s) {
    return opt_round_up(opt_attn_point_count(s), s->simd->lanes);
}

static inline tdp_ptr opt_attn_word(tdp_ptr buffer, int64_t index) {
    return tdp_offset(buffer, index * OPT_WORD_BYTES);
}

static inline tdp_ptr opt_attn_element(const opt_attn_state *s, tdp_ptr origin, int64_t index) {
    return tdp_offset(origin, index * opt_type_bytes(s->plan->type));
}

/* The same points in each of a buffer's planes. */
static inline tdp_region opt_attn_planes(const opt_attn_state *s, tdp_ptr buffer, int planes,
                                         opt_range points) {
    return tdp_rows(opt_attn_word(buffer, points.start), (size_t)points.count * OPT_WORD_BYTES,
                    (size_t)planes, s->plan->plane * OPT_WORD_BYTES);
}

#endif
