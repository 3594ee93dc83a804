/* The references, and what they share. */
#ifndef TD_REF_OPERATORS_H
#define TD_REF_OPERATORS_H

#include "core/reference.h"

#define TD_OP(name) td_reference td_ref_##name;
#include "ref/ops/list.def"
#undef TD_OP

/* -1 if the case lacks the tensor. */
int td_ref_tensor(const td_operands *operands, const char *name);

/* NULL if the case lacks the tensor. */
const double *td_ref_input(const td_operands *operands, const td_values *inputs, const char *name);

/* One spatial axis of a convolution. */
typedef struct {
    int64_t size, kernel, stride, dilation, pad_begin, pad_end, out;
} td_ref_axis;

td_ref_axis td_ref_axis_of(const td_shape *shape, int axis);

/* The input position that tap `tap` of output `at` reads. */
static inline int64_t td_ref_position(const td_ref_axis *axis, int64_t at, int64_t tap) {
    return at * axis->stride - axis->pad_begin + tap * axis->dilation;
}

/* Over the four pixels around the point; one outside the image counts as zero. */
double td_ref_bilinear(const td_plane *plane, const td_point *point);

#endif
