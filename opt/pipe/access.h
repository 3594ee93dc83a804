/* One declared access of the current instruction, and the checks that it goes through:
 *
 *     region.c        Does it lie inside its buffer, aligned, and where its pipe can reach?
 *     access.c        Is it ordered after the earlier accesses to the same bytes?
 *     undefined.c     Does it read or spread undefined bytes?
 *     scalar_cache.c  If it is scalar and in global memory, is its cache line up to date? */
#ifndef TD_OPT_PIPE_ACCESS_H
#define TD_OPT_PIPE_ACCESS_H

#include "opt/pipe/machine.h"

typedef enum { TDP_READ, TDP_WRITE, TDP_ADD_ATOMICALLY, TDP_ACCUMULATE } tdp_access_kind;

typedef struct {
    tdp_core_state *core;
    tdp_access_kind kind;
    bool large_tile;        /* an accumulation that may follow a write on M without a barrier */
    bool needs_defined;     /* a read of indices */
    bool clobbers;          /* a write that leaves its bytes undefined */
    const tdp_lanes *lanes; /* of a read by lane, else NULL */
    bool saw_undefined;     /* set by that read */
    struct tdp_cache_line *line; /* that a scalar access goes through, else NULL */
    /* Set for each visit: the buffer whose shadow holds the bytes, and whether they have a value
     * even if the machine has never written them. Offsets in a visit count from that buffer's
     * start. */
    tdp_buffer *holder;
    bool starts_defined;
    void *context; /* the visitor's own */
} tdp_access;

/* ---- region.c ---- */

static inline int64_t tdp_region_offset(const tdp_region *region) {
    return (int64_t)((uintptr_t)region->start.data - (uintptr_t)region->start.buffer->data);
}

/* Whether there is something to check: no report so far, and a region that is not empty, lies
 * inside its buffer and is allowed to the current instruction. One that is not allowed is reported.
 */
bool tdp_region_is_legal(tdp_core_state *core, const tdp_region *region, tdp_access_kind kind);

/* For the ready-made instructions: reports an operand outside `memories`, a bit for each. */
void tdp_require_memory(tdp_core *core, tdp_ptr operand, unsigned memories, const char *role);

/* ---- access.c ---- */

/* Calls `visit`, with the access as its context, on the history of these bytes of the buffer. In
 * global memory they may lie outside it, and then belong to whichever tensor has that address. */
void tdp_visit_bytes(tdp_access *access, tdp_buffer *buffer, int64_t begin, int64_t end,
                     tdp_visitor *visit);

/* The visitor that checks an access against the history of its bytes, and adds it there. */
void tdp_check_and_record(void *context, tdp_history *history, size_t begin, size_t end);

/* Adds a read by the current instruction to a history. */
void tdp_record_read(const tdp_core_state *core, tdp_history *history);

/* ---- undefined.c ---- */

/* Handles a run of undefined bytes that the access reads or adds to. Gives their origin, or 0 if
 * the access has no use for it. */
uint32_t tdp_meet_undefined(tdp_access *access, const tdp_history *history, size_t begin,
                            size_t end);

/* The origin that a write gives to these bytes, not counting reads by lane; 0 if it leaves them
 * defined. */
uint32_t tdp_origin_of_write(tdp_access *access, size_t begin, size_t end);

/* These follow an access: one notes which lanes a read found undefined, and the other marks those
 * lanes in what was written. */
void tdp_collect_lanes(tdp_access *access, const tdp_region *region);
void tdp_spread_lanes(tdp_access *access, const tdp_region *region);

void tdp_report_escape(tdp_core_state *core);

/* ---- scalar_cache.c ---- */

/* Takes a scalar access to these bytes of global memory through the core's cache, line by line. */
void tdp_access_through_cache(tdp_access *access, tdp_buffer *buffer, int64_t begin, int64_t end);

/* Reports an access that misses a scalar write, or a scalar read that misses another write. */
void tdp_check_cache(const tdp_access *access, const tdp_history *history, size_t begin,
                     size_t end);

/* Records what the lines that the current instruction brought in have seen. */
void tdp_finish_fills(tdp_core_state *core);

void tdp_flush_all(tdp_core_state *core);

#endif
