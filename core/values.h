/* The logical tensors of one case as doubles, in storage that is reused from case to case. */
#ifndef TD_CORE_VALUES_H
#define TD_CORE_VALUES_H

#include "core/case.h"

/* Zero-initialise. at[i] is flat, in logical row-major order. */
struct td_values {
    double *at[TD_MAX_TENSORS];
    int64_t capacity[TD_MAX_TENSORS];
    int threads; /* that may work on a case with these inputs (core/parallel.h); 0 means 1 */
};

/* Reallocates a block, which may be NULL, for `count` items of `size` bytes. On failure it frees
 * the block, sets errno and returns NULL. */
void *td_grow_array(void *block, int64_t count, size_t size);

/* Makes room in at[tensor]; its old contents may be lost. */
bool td_values_reserve(td_values *values, int tensor, int64_t count, td_error *error);
void td_values_free(td_values *values);
int64_t td_values_bytes(const td_values *values);

/* Sets every input of a case: its `inputs` where given, else its fill. */
bool td_values_fill(td_values *values, const td_case *c, const td_operands *operands,
                    td_error *error);

#endif
