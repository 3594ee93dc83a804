/* Guarded memory: a case's tensors in slots that lie between inaccessible regions, and the
 * evidence that a kernel leaves there. Who maps the slots is the caller's business. */
#ifndef TD_ORACLE_GUARD_H
#define TD_ORACLE_GUARD_H

#include "core/profile.h"
#include "core/values.h"

/* Where the kernel runs, a slot's address and size are multiples of TD_SLOT_ALIGN. */
enum { TD_SLOT_ALIGN = 1 << 16, TD_CANARY_BYTES = 256 };

typedef struct {
    unsigned char *memory;
    int64_t size;
} td_guard_slot;

/* Byte offsets in a slot. Canaries fill [low, begin) and [end, high), and a view's lead
 * [begin, first). */
typedef struct {
    int64_t low, begin, first, end, high;
} td_extent;

/* The memory of one case at a time. Zero-initialise. Arrays are indexed as in td_operands. */
typedef struct {
    const td_operands *operands;
    int64_t align, overread;
    td_placement placements[TD_MAX_TENSORS];
    int64_t needs[TD_MAX_TENSORS]; /* bytes of slot; 0 for a tensor absent or packed into another */
    td_guard_slot slots[TD_MAX_TENSORS];
    td_extent extents[TD_MAX_TENSORS];
    unsigned char *originals; /* the inputs as they went in, one after another */
    int64_t original_at[TD_MAX_TENSORS], originals_size;
} td_guarded;

typedef enum { TD_ACCESS_UNKNOWN, TD_ACCESS_READ, TD_ACCESS_WRITE } td_access;

typedef struct {
    td_kind kind; /* out-of-bounds or input-modified */
    char text[256];
} td_memory_fault;

/* Sets placements and needs. `operands` must outlive the case. */
bool td_guard_plan(td_guarded *guarded, const td_case *c, const td_operands *operands,
                   const td_contract *contract, td_error *error);

/* Writes inputs, poison and canaries into slots that meet the needs, and sets the extents. */
void td_guard_arm(td_guarded *guarded, const td_guard_slot slots[TD_MAX_TENSORS], td_guard guard,
                  const td_values *inputs);

/* After a kernel has run: true, with the fault, if a canary or an input has changed. */
bool td_guard_inspect(const td_guarded *guarded, td_memory_fault *fault);

/* Describes an access outside a tensor, at `offset` bytes from the start of its slot. */
void td_guard_trespass(const td_guarded *guarded, int tensor, int64_t offset, td_access access,
                       td_memory_fault *fault);

/* The logical values that a tensor now holds. */
void td_guard_read(const td_guarded *guarded, int tensor, double *values);

void td_guard_free(td_guarded *guarded);

/* Eight bytes of the pattern that surrounds a tensor. */
uint64_t td_canary(td_dtype dtype, int tensor);

#endif
