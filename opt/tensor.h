/* A call's tensors as the machine's global memory, and the regions that instructions declare. */
#ifndef TD_OPT_TENSOR_H
#define TD_OPT_TENSOR_H

#include <tilediff/pipe.h>

#include "opt/simd/simd.h"

opt_type opt_tensor_type(const DLTensor *tensor);

/* Adds the bytes that the named tensor spans, and points to its element 0. */
tdp_ptr opt_global(tdp_machine *machine, const td_call *call, const char *name, tdp_role role);

/* What a move touches of a tensor, starting at `start`. */
tdp_region opt_move_region(tdp_ptr start, const opt_move *move);

static inline size_t opt_word_bytes(int64_t count) {
    return (size_t)count * OPT_WORD_BYTES;
}

static inline tdp_region opt_words(tdp_ptr start, int64_t count) {
    return tdp_bytes(start, opt_word_bytes(count));
}

/* Declares the write of a buffer, which must be aligned, and ends the declaration. */
static inline bool opt_admit_write(tdp_core *core, tdp_region target) {
    tdp_aligned(core, target);
    tdp_writes(core, target);
    return tdp_admit(core);
}

#endif
