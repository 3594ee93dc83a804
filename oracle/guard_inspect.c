/* Reading the evidence in guarded memory, and putting it into words. */
#include "oracle/guard.h"

#include <stdio.h>
#include <string.h>

#include "core/dtype.h"
#include "core/integer.h"
#include "oracle/words.h"

static const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

void td_guard_trespass(const td_guarded *guarded, int tensor, int64_t offset, td_access access,
                       td_memory_fault *fault) {
    static const char *const verbs[] = {"access", "read", "write"};
    const td_operand *operand = &guarded->operands->at[tensor];
    const td_extent *extent = &guarded->extents[tensor];
    int64_t size = td_format_of(operand->dtype)->bytes;
    bool before = offset < extent->first;
    long long elements =
        td_ceil_div(before ? extent->first - offset : offset - extent->end + 1, size);
    long long bytes = elements * size;
    fault->kind = TD_KIND_OUT_OF_BOUNDS;
    snprintf(fault->text, sizeof fault->text, "%s %lld element%s (%lld byte%s) %s of %s",
             verbs[access], elements, plural(elements), bytes, plural(bytes),
             before ? "before the start" : "past the end", operand->name);
    if (!before && access != TD_ACCESS_WRITE && guarded->overread > 0) {
        td_append(fault->text, sizeof fault->text, ", beyond overread=%lld",
                  (long long)guarded->overread);
    }
}

/* A run of canaries is whole if it starts with the pattern and repeats itself every 8 bytes. */
static bool canaries_whole(const unsigned char *run, int64_t size, uint64_t canary) {
    return memcmp(run, &canary, (size_t)td_min(size, 8)) == 0 &&
           (size <= 8 || memcmp(run, run + 8, (size_t)(size - 8)) == 0);
}

/* The changed byte of [from, to) that is nearest to the tensor, or -1. */
static int64_t broken_canary(const td_guarded *guarded, int tensor, int64_t from, int64_t to) {
    const unsigned char *memory = guarded->slots[tensor].memory;
    uint64_t canary = td_canary(guarded->operands->at[tensor].dtype, tensor);
    if (canaries_whole(memory + from, to - from, canary)) {
        return -1;
    }
    const unsigned char *pattern = (const unsigned char *)&canary;
    bool upwards = from == guarded->extents[tensor].end;
    for (int64_t i = 0; i < to - from; i++) {
        int64_t at = upwards ? from + i : to - 1 - i;
        if (memory[at] != pattern[(at - from) % 8]) {
            return at;
        }
    }
    return -1;
}

static bool inspect_canaries(const td_guarded *guarded, int tensor, td_memory_fault *fault) {
    const td_extent *extent = &guarded->extents[tensor];
    int64_t at = broken_canary(guarded, tensor, extent->end, extent->high);
    if (at < 0) {
        at = broken_canary(guarded, tensor, extent->low, extent->begin);
    }
    if (at >= 0) {
        td_guard_trespass(guarded, tensor, at, TD_ACCESS_WRITE, fault);
    }
    return at >= 0;
}

/* The logical index of the element at `offset` from its host's first; -1 if none lies there. */
static int64_t element_at(const td_operand *operand, const td_placement *placement,
                          int64_t offset) {
    for (int64_t index = 0; index < operand->count; index++) {
        int64_t rest = index, at = placement->base;
        for (int axis = operand->rank - 1; axis >= 0; axis--) {
            const td_axis_map *map = &placement->map[axis];
            int64_t i = rest % operand->dims[axis];
            rest /= operand->dims[axis];
            at += i % map->block * map->inner + i / map->block * map->outer;
        }
        if (at == offset) {
            return index;
        }
    }
    return -1;
}

/* Starts the fault's text with "x[0,1,2]", or with the place of a gap. */
static void name_element(const td_guarded *guarded, int host, int64_t offset,
                         td_memory_fault *fault) {
    const td_operands *operands = guarded->operands;
    fault->text[0] = '\0';
    for (int t = 0; t < operands->count; t++) {
        bool hosted = operands->at[t].rank > 0 && guarded->placements[t].host == host;
        int64_t index = hosted ? element_at(&operands->at[t], &guarded->placements[t], offset) : -1;
        if (index >= 0) {
            td_append_element(fault->text, sizeof fault->text, &operands->at[t], index);
            return;
        }
    }
    td_append(fault->text, sizeof fault->text,
              "a gap in %s, at offset %lld from its first element,", operands->at[host].name,
              (long long)offset);
}

static bool inspect_input(const td_guarded *guarded, int tensor, td_memory_fault *fault) {
    const td_extent *extent = &guarded->extents[tensor];
    const unsigned char *now = guarded->slots[tensor].memory + extent->begin;
    const unsigned char *was = guarded->originals + guarded->original_at[tensor];
    int64_t total = extent->end - extent->begin;
    if (memcmp(now, was, (size_t)total) == 0) {
        return false;
    }
    td_dtype dtype = guarded->operands->at[tensor].dtype;
    int64_t size = td_format_of(dtype)->bytes, first = 0, changed = 0;
    for (int64_t at = total - size; at >= 0; at -= size) {
        if (memcmp(now + at, was + at, (size_t)size) != 0) {
            first = at;
            changed++;
        }
    }
    double from, to;
    td_load(dtype, &from, was + first, 1);
    td_load(dtype, &to, now + first, 1);
    fault->kind = TD_KIND_INPUT_MODIFIED;
    name_element(guarded, tensor, first / size - guarded->placements[tensor].lead, fault);
    td_append(fault->text, sizeof fault->text, " changed from %.9g to %.9g", from, to);
    if (changed > 1) {
        td_append(fault->text, sizeof fault->text, "; %lld elements changed", (long long)changed);
    }
    return true;
}

bool td_guard_inspect(const td_guarded *guarded, td_memory_fault *fault) {
    const td_operands *operands = guarded->operands;
    for (int t = 0; t < operands->count; t++) {
        if (guarded->needs[t] > 0 && inspect_canaries(guarded, t, fault)) {
            return true;
        }
    }
    for (int t = 0; t < operands->count; t++) {
        if (guarded->needs[t] > 0 && operands->at[t].role != TD_TENSOR_OUTPUT &&
            inspect_input(guarded, t, fault)) {
            return true;
        }
    }
    return false;
}
