/* Guarded memory, which catches out-of-bounds accesses and modified inputs. Each tensor lies in its
 * own slot, a block of memory between inaccessible pages. The bytes next to the tensor hold a known
 * pattern, the canaries. The caller maps the slots. */
#ifndef TD_ORACLE_GUARD_H
#define TD_ORACLE_GUARD_H

#include "core/profile.h"
#include "core/values.h"

/* In the process that runs the kernel, a slot's address and size are multiples of TD_SLOT_ALIGN. */
enum { TD_SLOT_ALIGN = 1 << 16, TD_CANARY_BYTES = 256 };

typedef struct {
    unsigned char *memory;
    int64_t size;
} td_guard_slot;

/* Where a tensor lies in its slot, as byte offsets. Its elements occupy [first, end), and the
 * unused start of a view [begin, first). Canaries fill [low, begin) and [end, high). */
typedef struct {
    int64_t low, begin, first, end, high;
} td_extent;

/* The memory of one case at a time. Start from a zeroed structure. Arrays are indexed as in
 * td_operands. */
typedef struct {
    const td_operands *operands;
    int64_t align, overread; /* from the td_contract */
    bool other_poison;       /* see td_poison_is_legal; the caller sets it */
    td_placement placements[TD_MAX_TENSORS];
    /* The size in bytes that each slot must have; 0 for a tensor that is absent or is packed into
     * another. */
    int64_t needs[TD_MAX_TENSORS];
    td_guard_slot slots[TD_MAX_TENSORS];
    td_extent extents[TD_MAX_TENSORS];
    unsigned char *originals; /* copies of the inputs, to compare with after the run */
    int64_t original_at[TD_MAX_TENSORS], originals_size;
    int threads; /* as the latest inputs allow */
} td_guarded;

typedef enum { TD_ACCESS_UNKNOWN, TD_ACCESS_READ, TD_ACCESS_WRITE } td_access;

typedef struct {
    td_kind kind; /* out-of-bounds or input-modified */
    char text[256];
} td_memory_fault;

/* Sets `placements` and `needs` for a case. `operands` must stay valid until the next plan. */
bool td_guard_plan(td_guarded *guarded, const td_case *c, const td_operands *operands,
                   const td_contract *contract, td_error *error);

/* Writes the inputs and the canaries into slots of at least the planned sizes, fills the outputs
 * with poison (see core/dtype.h), and sets the extents. */
void td_guard_prepare(td_guarded *guarded, const td_guard_slot slots[TD_MAX_TENSORS],
                      td_guard guard, const td_values *inputs);

/* Call after the kernel has run. Returns true, and describes the fault, if a canary or an input has
 * changed. */
bool td_guard_inspect(const td_guarded *guarded, td_memory_fault *fault);

/* Describes an access outside a tensor, at `offset` bytes from the start of its slot. */
void td_guard_describe_access(const td_guarded *guarded, int tensor, int64_t offset,
                              td_access access, td_memory_fault *fault);

/* Reads a tensor from its slot, in logical row-major order. */
void td_guard_read(const td_guarded *guarded, int tensor, double *values);

void td_guard_free(td_guarded *guarded);

/* Eight bytes of the pattern that surrounds a tensor. */
uint64_t td_canary(td_dtype dtype, int tensor);

#endif
