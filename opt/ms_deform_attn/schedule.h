/* The pipeline program of ms_deform_attn. */
#ifndef TD_OPT_MS_DEFORM_ATTN_SCHEDULE_H
#define TD_OPT_MS_DEFORM_ATTN_SCHEDULE_H

#include "opt/ms_deform_attn/state.h"

/* One core's share of the tiles. `job` is an opt_attn_job. */
void opt_attn_kernel(tdp_core *core, void *job);

#endif
