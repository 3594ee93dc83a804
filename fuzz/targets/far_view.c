#include "fuzz/targets/far_view.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/dtype.h"
#include "core/integer.h"
#include "core/layout.h"

#define WRAP (INT64_C(1) << 32)

static int64_t reserved_below(int64_t bytes) {
    return WRAP * bytes + TD_GUARD_BYTES;
}

bool td_far_map(td_far_mapping *mapping, const td_shared_memory *shm, int tensor, int64_t bytes) {
    const td_shared_request *request = &shm->control->request;
    const td_placement *placement = &request->placements[tensor];
    int64_t size = shm->slots[tensor].size, page = getpagesize();
    int64_t length =
        TD_SLOT_ALIGN + reserved_below(bytes) + size + placement->skipped * bytes + TD_GUARD_BYTES;
    unsigned char *start =
        mmap(NULL, (size_t)length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    *mapping = (td_far_mapping){start == MAP_FAILED ? NULL : start, length, NULL};
    if (!mapping->start) {
        return false;
    }
    mapping->slot = start + -(uintptr_t)start % TD_SLOT_ALIGN + reserved_below(bytes);
    for (int64_t i = 0; i < placement->runs; i++) {
        /* The first and last runs take the slot's two ends, and so meet guard pages as usual. */
        td_run run = td_run_at(placement, i);
        int64_t first = request->first[tensor] + run.stored * bytes;
        int64_t end = first + placement->run_length * bytes;
        int64_t from = i == 0 ? 0 : (first - TD_RUN_MARGIN) / page * page;
        int64_t to = i == placement->runs - 1 ? size : td_round_up(end + TD_RUN_MARGIN, page);
        if (!td_shm_map_part(shm, tensor, from, to - from,
                             mapping->slot + from + (run.offset - run.stored) * bytes)) {
            return false;
        }
    }
    return true;
}

void td_far_unmap(td_far_mapping *mapping) {
    if (mapping->start) {
        munmap(mapping->start, (size_t)mapping->length);
    }
    mapping->start = NULL;
}

/* The distance in bytes to the nearest run, from `at` bytes after the tensor's first element. */
static int64_t distance_to_run(const td_placement *placement, int64_t bytes, int64_t at) {
    int64_t nearest = INT64_MAX;
    for (int64_t i = 0; i < placement->runs; i++) {
        int64_t first = td_run_at(placement, i).offset * bytes;
        int64_t last = first + placement->run_length * bytes - 1;
        nearest = td_min(nearest, td_max(0, td_max(first - at, at - last)));
    }
    return nearest;
}

/* Whether adding a small multiple of 2^32 units leads from `at` into a run. */
static bool has_wrapped(const td_placement *placement, int64_t bytes, int64_t at, int64_t unit) {
    enum { MOST_WRAPS = 64 };
    for (int64_t wraps = 1; wraps <= MOST_WRAPS; wraps++) {
        if (distance_to_run(placement, bytes, at + wraps * WRAP * unit) == 0) {
            return true;
        }
    }
    return false;
}

/* `at` counts bytes from the tensor's first element. */
static void explain(td_outcome *outcome, const td_guarded *guarded, int tensor, int64_t at,
                    td_access access) {
    static const char *const verbs[] = {"access", "read", "write"};
    const td_operand *operand = &guarded->operands->at[tensor];
    const td_placement *placement = &guarded->placements[tensor];
    int64_t bytes = td_format_of(operand->dtype)->bytes;
    int64_t end = (placement->span + placement->skipped) * bytes;
    bool is_inside = at >= 0 && at < end;
    /* A kernel may read gaps, as it does when it copies a view's whole span. It then faults just
     * past a run's margin; memcpy works on up to four pages at once. */
    if (is_inside && access != TD_ACCESS_WRITE &&
        distance_to_run(placement, bytes, at) <= TD_RUN_MARGIN + 5 * getpagesize()) {
        outcome->kind = TD_KIND_NONE;
        outcome->declined = true;
        snprintf(outcome->message, sizeof outcome->message,
                 "it reads through the gaps of %s, which in a far view are not memory; "
                 "far_view=0 in its profile leaves such cases out",
                 operand->name);
        return;
    }
    const char *unit = has_wrapped(placement, bytes, at, bytes) ? "elements"
                       : has_wrapped(placement, bytes, at, 1)   ? "bytes"
                                                                : NULL;
    outcome->kind = TD_KIND_OUT_OF_BOUNDS;
    if (unit) {
        snprintf(outcome->message, sizeof outcome->message,
                 "%s outside %s, where an offset in %s lands if it wraps around at 32 bits",
                 verbs[access], operand->name, unit);
    } else if (is_inside) {
        snprintf(outcome->message, sizeof outcome->message, "%s far inside a gap of %s",
                 verbs[access], operand->name);
    } else {
        td_memory_fault fault;
        int64_t stored = at < 0 ? at : at - placement->skipped * bytes;
        td_guard_describe_access(guarded, tensor, guarded->extents[tensor].first + stored, access,
                                 &fault);
        snprintf(outcome->message, sizeof outcome->message, "%s", fault.text);
    }
}

bool td_far_explain_access(td_outcome *outcome, const td_answer *answer, const td_guarded *guarded,
                           uint64_t address, td_access access) {
    for (int t = 0; t < guarded->operands->count; t++) {
        const td_placement *placement = &guarded->placements[t];
        if (guarded->needs[t] == 0 || placement->runs == 0) {
            continue;
        }
        int64_t bytes = td_format_of(guarded->operands->at[t].dtype)->bytes;
        int64_t at = (int64_t)(address - answer->far_slots[t]);
        if (at >= -reserved_below(bytes) &&
            at < guarded->slots[t].size + placement->skipped * bytes + TD_GUARD_BYTES) {
            explain(outcome, guarded, t, at - guarded->extents[t].first, access);
            return true;
        }
    }
    return false;
}
