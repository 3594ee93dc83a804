/* Registers a call's tensors as global memory of the pipeline machine (tilediff/pipe.h), and
 * describes the regions that instructions read and write. */
#ifndef TD_OPT_TENSOR_H
#define TD_OPT_TENSOR_H

#include <tilediff/pipe.h>

#include "opt/simd/simd.h"

opt_type opt_tensor_type(const DLTensor *tensor);

/* Registers the bytes that the named tensor spans, and returns a pointer to its element 0. With
 * negative strides, that element is not the lowest address. */
tdp_ptr opt_global(tdp_machine *machine, const td_call *call, const char *name, tdp_role role);

/* The bytes of a tensor that `move` touches when its first element is at `start`. */
tdp_region opt_move_region(tdp_ptr start, const opt_move *move);

/* Copy elements between a tensor and a buffer without converting them, as MTE2 and MTE3 do. The
 * buffer holds the tensor's type, which must have 16 or 32 bits. */
void opt_copy_to_buffer(const opt_simd *simd, void *buffer, const void *tensor,
                        const opt_move *move);
void opt_copy_to_tensor(const opt_simd *simd, void *tensor, const void *buffer,
                        const opt_move *move);

static inline size_t opt_word_bytes(int64_t count) {
    return (size_t)count * OPT_WORD_BYTES;
}

static inline tdp_region opt_words(tdp_ptr start, int64_t count) {
    return tdp_bytes(start, opt_word_bytes(count));
}

/* Ends an instruction's declaration with a write to `target`, which must be aligned. Returns
 * whether the instruction may run. */
static inline bool opt_admit_write(tdp_core *core, tdp_region target) {
    tdp_aligned(core, target);
    tdp_writes(core, target);
    return tdp_admit(core);
}

#endif
