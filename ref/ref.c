#include "ref/ref.h"

#include "ref/operators.h"

td_reference *td_reference_for(const td_op *op) {
    static td_reference *const registry[TD_MAX_OPS] = {
#define TD_OP(name) td_ref_##name,
#include "ref/ops/list.def"
#undef TD_OP
    };
    return registry[td_op_index(op)];
}

int td_ref_tensor(const td_operands *operands, const char *name) {
    int tensor = td_operand_index(operands, name);
    return tensor >= 0 && operands->at[tensor].rank > 0 ? tensor : -1;
}

const double *td_ref_input(const td_operands *operands, const td_values *inputs, const char *name) {
    int tensor = td_ref_tensor(operands, name);
    return tensor < 0 ? NULL : inputs->at[tensor];
}

td_ref_axis td_ref_axis_of(const td_shape *shape, int axis) {
    return (td_ref_axis){.size = td_shape_named(shape, "size", axis),
                         .kernel = td_shape_named(shape, "kernel", axis),
                         .stride = td_shape_named(shape, "stride", axis),
                         .dilation = td_shape_named(shape, "dilation", axis),
                         .pad_begin = td_shape_named(shape, "pad_begin", axis),
                         .pad_end = td_shape_named(shape, "pad_end", axis),
                         .out = td_shape_named(shape, "out", axis)};
}
