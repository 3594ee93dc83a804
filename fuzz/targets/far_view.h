/* Gives a kernel a far view (core/layout.h). The worker reserves the view's whole span as
 * inaccessible address space, and maps into it only the pages of the tensor's slot that hold each
 * run. It also reserves 2^32 elements below, so that an offset which wraps around to a negative one
 * cannot reach other memory. */
#ifndef TD_FUZZ_TARGETS_FAR_VIEW_H
#define TD_FUZZ_TARGETS_FAR_VIEW_H

#include "fuzz/targets/shared_memory.h"

typedef struct {
    unsigned char *start; /* NULL if nothing is mapped */
    int64_t length;
    unsigned char *slot; /* where the slot's first byte lies */
} td_far_mapping;

/* For the worker: maps the far view of the current request that is this tensor, with elements of
 * `bytes` bytes. On failure, errno tells why. Unmap it after a failure too. */
bool td_far_map(td_far_mapping *mapping, const td_shared_memory *shm, int tensor, int64_t bytes);
void td_far_unmap(td_far_mapping *mapping);

/* For the harness: sets the outcome, and returns true, if the worker's invalid access to `address`
 * lay in or around a far view. */
bool td_far_explain_access(td_outcome *outcome, const td_answer *answer, const td_guarded *guarded,
                           uint64_t address, td_access access);

#endif
