#include "fuzz/targets/call.h"

#include "core/dtype.h"

static DLDataType dlpack_type(td_dtype dtype) {
    const td_format *format = td_format_of(dtype);
    static const uint8_t codes[TD_TYPES] = {
        [TD_F32] = kDLFloat,       [TD_F16] = kDLFloat,    [TD_BF16] = kDLBfloat,
        [TD_I8] = kDLInt,          [TD_I32] = kDLInt,      [TD_U8] = kDLUInt,
        [TD_I64] = kDLInt,         [TD_BOOL] = TD_DL_BOOL, [TD_F8E4M3] = TD_DL_F8E4M3,
        [TD_F8E5M2] = TD_DL_F8E5M2};
    return (DLDataType){.code = codes[dtype], .bits = (uint8_t)(8 * format->bytes), .lanes = 1};
}

static void add_tensor(td_call_frame *frame, const td_operand *operand,
                       const td_placement *placement, void *data) {
    int at = frame->call.tensor_count++;
    memcpy(frame->dims[at], placement->dims, sizeof placement->dims);
    memcpy(frame->strides[at], placement->strides, sizeof placement->strides);
    frame->tensors[at] =
        (td_named_tensor){.name = operand->name,
                          .is_output = operand->role == TD_TENSOR_OUTPUT,
                          .tensor = {.data = data,
                                     .device = {kDLCPU, 0},
                                     .ndim = operand->is_scalar ? 0 : placement->rank,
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
                            .hint_count = c->tuning.count,
                            .tensors = frame->tensors,
                            .params = frame->params,
                            .hints = frame->hints,
                            .reals = frame->reals};
    for (int t = 0; t < operands->count; t++) {
        const td_operand *operand = &operands->at[t];
        bool has_memory = operand->rank > 0 && (operand->in_place || placements[t].container == t);
        if (has_memory && !td_is_updated(operands, t)) {
            add_tensor(frame, operand, &placements[t], data[placements[t].container]);
        }
    }
    for (int p = 0; p < op->param_count; p++) {
        if (op->quantities[p].role == TD_ROLE_REAL) {
            frame->reals[frame->call.real_count++] =
                (td_named_real){op->quantities[p].name, td_shape_real(&c->shape, p)};
            continue;
        }
        frame->params[frame->call.param_count++] =
            (td_named_param){.name = op->quantities[p].name,
                             .values = c->shape.value[p],
                             .count = td_shape_width(&c->shape, p),
                             .is_list = op->quantities[p].per_axis};
    }
    for (int h = 0; h < c->tuning.count; h++) {
        frame->hints[h] = (td_named_hint){c->tuning.at[h].name, c->tuning.at[h].value};
    }
}
