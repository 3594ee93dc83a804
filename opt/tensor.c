#include "opt/tensor.h"

#include "opt/integer.h"

opt_type opt_tensor_type(const DLTensor *tensor) {
    if (tensor->dtype.code == kDLInt) {
        return tensor->dtype.bits == 8 ? OPT_I8 : OPT_I32;
    }
    if (tensor->dtype.code == kDLBfloat) {
        return OPT_BF16;
    }
    return tensor->dtype.bits == 16 ? OPT_F16 : OPT_F32;
}

tdp_ptr opt_global(tdp_machine *machine, const td_call *call, const char *name, tdp_role role) {
    const DLTensor *tensor = td_tensor(call, name);
    int64_t bytes = opt_type_bytes(opt_tensor_type(tensor));
    int64_t lowest = 0;
    int64_t highest = 0;
    for (int axis = 0; axis < tensor->ndim; axis++) {
        int64_t reach = (tensor->shape[axis] - 1) * tensor->strides[axis] * bytes;
        lowest += opt_min(reach, 0);
        highest += opt_max(reach, 0);
    }
    tdp_ptr span = tdp_global(machine, name, (const char *)tensor->data + lowest,
                              (size_t)(highest - lowest + bytes), role);
    span.data = tensor->data;
    return span;
}

tdp_region opt_move_region(tdp_ptr start, const opt_move *move) {
    int64_t bytes = opt_type_bytes(move->type);
    int64_t row_stride = move->tensor_row_stride * bytes;
    if (move->tensor_stride == 1) {
        return tdp_rows(start, move->count * bytes, move->rows, row_stride);
    }
    if (move->tensor_row_stride == 1) {
        return tdp_rows(start, move->rows * bytes, move->count, move->tensor_stride * bytes);
    }
    tdp_region row = tdp_rows(start, bytes, move->count, move->tensor_stride * bytes);
    return tdp_planes(row, move->rows, row_stride);
}

/* Copies a row of elements. The strides count elements. */
static inline void copy_row(opt_type type, char *to, int64_t to_stride, const char *from,
                            int64_t from_stride, int64_t count) {
    const int64_t bytes = opt_type_bytes(type);
    if (to_stride == 1 && from_stride == 1) {
        memcpy(to, from, (size_t)(count * bytes));
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        if (bytes == OPT_WORD_BYTES) {
            memcpy(to + i * to_stride * bytes, from + i * from_stride * bytes, OPT_WORD_BYTES);
        } else {
            memcpy(to + i * to_stride * bytes, from + i * from_stride * bytes, sizeof(uint16_t));
        }
    }
}

/* Whether each row is whole vectors of words, which the micro-kernels copy without a call for each
 * row. If so, `words` is that move. */
static bool is_whole_vectors(const opt_simd *simd, const void *tensor, const void *buffer,
                             const opt_move *move, opt_move *words) {
    const int64_t bytes = opt_type_bytes(move->type);
    const int64_t row_bytes = move->count * bytes;
    const int64_t tensor_pitch = move->tensor_row_stride * bytes;
    const int64_t buffer_pitch = move->buffer_row_stride * bytes;
    *words = (opt_move){OPT_F32,
                        move->rows,
                        row_bytes / OPT_WORD_BYTES,
                        tensor_pitch / OPT_WORD_BYTES,
                        1,
                        buffer_pitch / OPT_WORD_BYTES};
    return move->tensor_stride == 1 && row_bytes % (simd->lanes * OPT_WORD_BYTES) == 0 &&
           (tensor_pitch | buffer_pitch) % OPT_WORD_BYTES == 0 &&
           ((uintptr_t)tensor | (uintptr_t)buffer) % OPT_WORD_BYTES == 0;
}

void opt_copy_to_buffer(const opt_simd *simd, void *buffer, const void *tensor,
                        const opt_move *move) {
    opt_move words;
    if (is_whole_vectors(simd, tensor, buffer, move, &words)) {
        simd->widen(buffer, tensor, &words);
        return;
    }
    const int64_t bytes = opt_type_bytes(move->type);
    for (int64_t row = 0; row < move->rows; row++) {
        copy_row(move->type, (char *)buffer + row * move->buffer_row_stride * bytes, 1,
                 (const char *)tensor + row * move->tensor_row_stride * bytes, move->tensor_stride,
                 move->count);
    }
}

void opt_copy_to_tensor(const opt_simd *simd, void *tensor, const void *buffer,
                        const opt_move *move) {
    opt_move words;
    if (is_whole_vectors(simd, tensor, buffer, move, &words)) {
        simd->narrow(tensor, buffer, &words);
        return;
    }
    const int64_t bytes = opt_type_bytes(move->type);
    for (int64_t row = 0; row < move->rows; row++) {
        copy_row(move->type, (char *)tensor + row * move->tensor_row_stride * bytes,
                 move->tensor_stride, (const char *)buffer + row * move->buffer_row_stride * bytes,
                 1, move->count);
    }
}
