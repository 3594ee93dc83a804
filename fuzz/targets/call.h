/* Converts a test case into the td_call (tilediff/plugin.h) that a plug-in receives. */
#ifndef TD_FUZZ_TARGETS_CALL_H
#define TD_FUZZ_TARGETS_CALL_H

#include <tilediff/plugin.h>

#include "core/case.h"

/* A td_call, with what it points to. */
typedef struct {
    td_call call;
    td_named_tensor tensors[TD_MAX_TENSORS];
    td_named_param params[TD_MAX_PARAMS];
    td_named_real reals[TD_MAX_PARAMS];
    td_named_hint hints[TD_MAX_HINTS];
    int64_t dims[TD_MAX_TENSORS][TD_MAX_RANK], strides[TD_MAX_TENSORS][TD_MAX_RANK];
} td_call_frame;

/* data[t] is the first element of tensor t, unless that is packed into another (see td_placement).
 * The call points into `c`. The caller then sets message and message_size, and if it wishes
 * variant, mark_path and harness.
 */
void td_call_build(td_call_frame *frame, const td_case *c, const td_operands *operands,
                   const td_placement *placements, void *const *data);

#endif
