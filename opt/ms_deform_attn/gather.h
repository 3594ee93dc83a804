/* The second stage: the corners of a step come into UB, and are added to the sums. */
#ifndef TD_OPT_MS_DEFORM_ATTN_GATHER_H
#define TD_OPT_MS_DEFORM_ATTN_GATHER_H

#include "opt/ms_deform_attn/state.h"

/* Where a step's corners are: in its buffer, or still in the slab. */
typedef struct {
    opt_range points;
    bool views;
    const char *corners[(OPT_ATTN_MAX_POINTS + OPT_ATTN_LOOKAHEAD) * OPT_CORNERS];
} opt_attn_step;

/* MTE2. A corner that its mask leaves out is not read, and becomes zeros. */
void opt_attn_gather(const opt_attn_state *s, opt_attn_step *step, tdp_ptr buffer, opt_range points,
                     tdp_site site);

/* V. A row's sums start from zero at its first point. */
void opt_attn_accumulate(const opt_attn_state *s, const opt_attn_step *step, tdp_ptr buffer,
                         tdp_site site);

#endif
