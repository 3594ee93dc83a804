/* The schemas, and what they share. */
#ifndef TD_REF_OPS_OPS_H
#define TD_REF_OPS_OPS_H

#include "core/schema.h"

#define TD_OP(name) extern const td_op td_##name;
#include "ref/ops/list.def"
#undef TD_OP

enum {
    TD_FLOAT_TYPES = 1U << TD_F32 | 1U << TD_F16 | 1U << TD_BF16,
    TD_PLAIN_LAYOUTS = 1U << TD_CONTIGUOUS | 1U << TD_STRIDED,
    TD_IMAGE_LAYOUTS = TD_PLAIN_LAYOUTS | 1U << TD_CHANNELS_LAST,
    TD_ALL_LAYOUTS = TD_IMAGE_LAYOUTS | 1U << TD_NPU
};

/* Appends a tensor to the list. `dims` holds `rank` extents; a rank of 0 marks it absent. */
void td_operands_add(td_operands *operands, const char *name, td_tensor_role role, td_dtype dtype,
                     int rank, const int64_t *dims, const char *const *axis_names);

#endif
