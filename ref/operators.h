/* The built-in operators, and the helpers that their schemas and references share. */
#ifndef TD_REF_OPERATORS_H
#define TD_REF_OPERATORS_H

#include "core/reference.h"

#define TD_OP(name) extern const td_op td_##name;
#define TD_DEFINED(name) extern const td_operator td_defined_##name;
#include "ref/list.def"
#undef TD_OP
#undef TD_DEFINED

/* Common values for td_op.dtypes and td_op.layouts. */
enum {
    TD_FLOAT_TYPES = 1U << TD_F32 | 1U << TD_F16 | 1U << TD_BF16,
    TD_PLAIN_LAYOUTS = 1U << TD_CONTIGUOUS | 1U << TD_STRIDED,
    TD_IMAGE_LAYOUTS = TD_PLAIN_LAYOUTS | 1U << TD_CHANNELS_LAST,
    TD_ALL_LAYOUTS = TD_IMAGE_LAYOUTS | 1U << TD_NPU
};

/* The index of a tensor in `operands`, or -1 if the case lacks it. */
int td_ref_tensor(const td_operands *operands, const char *name);

/* The values of an input, or NULL if the case lacks it. */
const double *td_ref_input(const td_operands *operands, const td_values *inputs, const char *name);

/* Interpolates between the four pixels around a point. Pixels outside the image count as zero. */
double td_ref_bilinear(const td_plane *plane, const td_point *point);

/* The blocked references. */
extern td_blocked_reference td_blocked_conv, td_blocked_deform_conv2d, td_blocked_ms_deform_attn,
    td_blocked_reflection_pad3d_grad;

#endif
