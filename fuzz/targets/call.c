#include "fuzz/targets/call.h"

#include "core/dtype.h"

static DLDataType dlpack_type(td_dtype dtype) {
    const td_format *format = td_format_of(dtype);
    int code = dtype == TD_BF16 ? kDLBfloat : kDLFloat;
    return (DLDataType){.code = (uint8_t)(format->is_integer ? kDLInt : code),
                        .bits = (uint8_t)(8 * format->bytes),
                        .lanes = 1};
}

static void add_tensor(td_call_frame *frame, const td_operand *operand,
                       const td_placement *placement, void *data) {
    int at = frame->call.tensor_count++;
    memcpy(frame->dims[at], placement->dims, sizeof placement->dims);
    memcpy(frame->strides[at], placement->strides, sizeof placement->strides);
    frame->tensors[at] = (td_named_tensor){.name = operand->name,
                                           .is_output = operand->role == TD_TENSOR_OUTPUT,
                                           .tensor = {.data = data,
                                                      .device = {kDLCPU, 0},
                                                      .ndim = placement->rank,
                                                      .dtype = dlpack_type(operand->dtype),
                                                      .shape = frame->dims[at],
                                                      .strides = frame->strides[at]}};
}

void td_call_build(td_call_frame *frame, const td_case *c, const td_operands *operands,
                   const td_placement *placements, void *const *data) {
    const td_op *op = c->shape.op;
    frame->call = (td_call){.abi_version = TD_ABI_VERSION,
                            .size = sizeof(td_call),
                            .op = op->name,
                            .dtype = td_dtypes.names[c->dtype],
                            .layout = td_layouts.names[c->layout],
                            .variant = "",
                            .threads = td_tuning_threads(&c->tuning),
                            .param_count = op->param_count,
                            .hint_count = c->tuning.count,
                            .tensors = frame->tensors,
                            .params = frame->params,
                            .hints = frame->hints};
    for (int t = 0; t < operands->count; t++) {
        if (operands->at[t].rank > 0 && placements[t].container == t) {
            add_tensor(frame, &operands->at[t], &placements[t], data[t]);
        }
    }
    for (int p = 0; p < op->param_count; p++) {
        frame->params[p] = (td_named_param){.name = op->quantities[p].name,
                                            .values = c->shape.value[p],
                                            .count = td_shape_width(&c->shape, p),
                                            .is_list = op->quantities[p].per_axis};
    }
    for (int h = 0; h < c->tuning.count; h++) {
        frame->hints[h] = (td_named_hint){c->tuning.at[h].name, c->tuning.at[h].value};
    }
}
