/* The A operand: one group's samples, from the workspace through L1 to L0A. */
#ifndef TD_OPT_DEFORM_CONV2D_OPERAND_H
#define TD_OPT_DEFORM_CONV2D_OPERAND_H

#include "opt/conv/im2col.h"
#include "opt/deform_conv2d/job.h"

/* Rows of K, each of `taps` stretches of `channels` words. Steps count words. */
typedef struct {
    tdp_region region;    /* in L1 */
    const opt_word *data; /* there, or on `host` in the workspace */
    int64_t rows, taps, channels;
    int64_t row_step, tap_step;
} opt_deform_rows_in_l1;

/* MTE2: `pixels` of the strip. Takes only the group's own channels, which may start anywhere in a
 * chunk. */
opt_deform_rows_in_l1 opt_deform_load_samples_at(const opt_deform_core *c, tdp_ptr target,
                                                 int64_t group, opt_range pixels, const opt_box *k,
                                                 tdp_site site);
#define opt_deform_load_samples(...) opt_deform_load_samples_at(__VA_ARGS__, TDP_HERE)

/* MTE1. Pads K with zeros. */
void opt_deform_load_a_at(const opt_deform_core *c, opt_a_tile *tile, tdp_ptr target,
                          const opt_deform_rows_in_l1 *source, tdp_site site);
#define opt_deform_load_a(...) opt_deform_load_a_at(__VA_ARGS__, TDP_HERE)

#endif
