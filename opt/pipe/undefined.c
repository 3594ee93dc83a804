/* Undefined bytes: where they begin, how they spread, and where they may not go.
 *
 * Kernels compute on whole blocks, so reading undefined bytes is no fault. They spread to what the
 * instruction writes, and carry the number of their origin with them. The fault is letting them
 * reach global memory, scalar code or an address. */
#include "opt/pipe/access.h"
#include "opt/pipe/report.h"

/* The number of a new origin, or 0 if memory runs out. */
static uint32_t add_origin(const tdp_access *access, size_t begin, size_t end, uint32_t left_by) {
    tdp_machine *machine = access->core->machine;
    tdp_origin *origins = tdp_grow(access->core, machine->origins, machine->origin_count + 1,
                                   &machine->origin_capacity, sizeof *origins);
    if (!origins) {
        return 0;
    }
    machine->origins = origins;
    origins[++machine->origin_count] =
        (tdp_origin){access->holder->name, access->holder->memory, begin, end, left_by};
    return (uint32_t)machine->origin_count;
}

static uint32_t origin_of(const tdp_access *access, const tdp_history *history, size_t begin,
                          size_t end) {
    return history->write ? history->undefined : add_origin(access, begin, end, 0);
}

/* The report waits for tdp_admit, since a race of the same instruction would explain it better. */
static void note_escape(const tdp_access *access, uint32_t origin, const char *verb, size_t begin,
                        size_t end) {
    tdp_undefined *undefined = &access->core->undefined;
    if (!undefined->escape.origin) {
        undefined->escape.origin = origin;
        undefined->escape.verb = verb;
        undefined->escape.buffer = access->holder;
        undefined->escape.begin = begin;
        undefined->escape.end = end;
    }
}

uint32_t tdp_meet_undefined(tdp_access *access, const tdp_history *history, size_t begin,
                            size_t end) {
    tdp_core_state *core = access->core;
    const char *verb = access->kind == TDP_ADD_ATOMICALLY ? "adds to them in"
                       : access->needs_defined            ? "takes indices from them in"
                       : core->pipe == TDP_S              ? "reads them from"
                                                          : NULL;
    if (access->kind == TDP_ACCUMULATE && access->holder->memory == TDP_GLOBAL) {
        verb = "adds to them in";
    }
    if (verb) {
        note_escape(access, origin_of(access, history, begin, end), verb, begin, end);
    } else if (access->kind == TDP_ACCUMULATE) {
        return origin_of(access, history, begin, end);
    } else if (access->lanes) {
        access->saw_undefined = true;
    } else if (!core->undefined.everywhere) {
        core->undefined.everywhere = origin_of(access, history, begin, end);
    }
    return 0;
}

static uint32_t write_undefined(const tdp_access *access, uint32_t origin, size_t begin,
                                size_t end) {
    if (access->holder->memory == TDP_GLOBAL) {
        note_escape(access, origin, "writes them to", begin, end);
    }
    return origin;
}

uint32_t tdp_origin_of_write(tdp_access *access, size_t begin, size_t end) {
    const tdp_core_state *core = access->core;
    uint32_t origin = access->clobbers ? add_origin(access, begin, end, core->machine->serial)
                                       : core->undefined.everywhere;
    return write_undefined(access, origin, begin, end);
}

/* ---- Lanes. A position counts the bytes of a region row after row, leaving out its gaps. ---- */

static int64_t row_offset(const tdp_region *region, size_t row) {
    return tdp_region_offset(region) + (int64_t)(row % region->count[0]) * region->stride[0] +
           (int64_t)(row / region->count[0]) * region->stride[1];
}

/* Joins the lanes to the previous entry where they touch it, so that a tile with an undefined
 * column gives one entry and not one for each row. */
static void add_lanes(tdp_core_state *core, tdp_undefined_lanes added) {
    tdp_undefined *undefined = &core->undefined;
    tdp_undefined_lanes *last =
        undefined->lane_count ? &undefined->lanes[undefined->lane_count - 1] : NULL;
    if (last && memcmp(&last->lanes, &added.lanes, sizeof added.lanes) == 0 &&
        added.first >= last->first && added.first <= last->end &&
        (added.end <= last->end || added.origin == last->origin)) {
        last->end = added.end > last->end ? added.end : last->end;
        return;
    }
    tdp_undefined_lanes *lanes = tdp_grow(core, undefined->lanes, undefined->lane_count,
                                          &undefined->lane_capacity, sizeof *lanes);
    if (lanes) {
        undefined->lanes = lanes;
        lanes[undefined->lane_count++] = added;
    }
}

/* The row being visited. */
typedef struct {
    uintptr_t address;
    size_t position;
} row_start;

static void collect_run(void *context, tdp_history *history, size_t begin, size_t end) {
    const tdp_access *access = context;
    if (history->write ? !history->undefined : access->starts_defined) {
        return;
    }
    const row_start *row = access->context;
    tdp_lanes lanes = *access->lanes;
    size_t position = row->position + ((uintptr_t)access->holder->data + begin - row->address);
    size_t first = position / lanes.source_bytes;
    size_t count = (position + (end - begin) - 1) / lanes.source_bytes + 1 - first;
    uint32_t origin = origin_of(access, history, begin, end);
    if (lanes.count > 0) {
        first = count < lanes.count ? first % lanes.count : 0;
        count = count < lanes.count ? count : lanes.count;
        if (first + count > lanes.count) {
            add_lanes(access->core,
                      (tdp_undefined_lanes){lanes, 0, first + count - lanes.count, origin});
            count = lanes.count - first;
        }
    }
    add_lanes(access->core, (tdp_undefined_lanes){lanes, first, first + count, origin});
}

void tdp_collect_lanes(tdp_access *access, const tdp_region *region) {
    tdp_buffer *buffer = region->start.buffer;
    for (size_t row = 0; row < region->count[0] * region->count[1]; row++) {
        int64_t offset = row_offset(region, row);
        row_start start = {(uintptr_t)buffer->data + (uintptr_t)offset, row * region->bytes};
        access->context = &start;
        tdp_visit_bytes(access, buffer, offset, offset + (int64_t)region->bytes, collect_run);
    }
    access->context = NULL;
}

static void mark_run(void *context, tdp_history *history, size_t begin, size_t end) {
    const tdp_access *access = context;
    const tdp_undefined_lanes *lanes = access->context;
    uint32_t origin = write_undefined(access, lanes->origin, begin, end);
    history->undefined = history->undefined ? history->undefined : origin;
}

static void mark_positions(tdp_access *access, const tdp_region *region, size_t begin, size_t end) {
    while (begin < end) {
        size_t within = begin % region->bytes, left = region->bytes - within;
        size_t bytes = end - begin < left ? end - begin : left;
        int64_t offset = row_offset(region, begin / region->bytes) + (int64_t)within;
        tdp_visit_bytes(access, region->start.buffer, offset, offset + (int64_t)bytes, mark_run);
        begin += bytes;
    }
}

void tdp_spread_lanes(tdp_access *access, const tdp_region *region) {
    tdp_undefined *undefined = &access->core->undefined;
    size_t total = region->bytes * region->count[0] * region->count[1];
    for (size_t i = 0; i < undefined->lane_count; i++) {
        tdp_undefined_lanes *lanes = access->context = &undefined->lanes[i];
        size_t size = lanes->lanes.target_bytes, pieces = (total - 1) / size + 1;
        size_t period =
            lanes->lanes.count > 0 && lanes->lanes.count < pieces ? lanes->lanes.count : pieces;
        for (size_t base = 0; base + lanes->first < pieces; base += period) {
            size_t end = base + lanes->end < pieces ? (base + lanes->end) * size : total;
            mark_positions(access, region, (base + lanes->first) * size, end);
        }
    }
}

void tdp_report_escape(tdp_core_state *core) {
    const tdp_machine *machine = core->machine;
    const tdp_undefined *undefined = &core->undefined;
    const tdp_origin *origin = &machine->origins[undefined->escape.origin];
    bool may_be_early = origin->memory == TDP_GLOBAL && (core->visible.count > 1 || core->group);
    tdp_buffer began_in = {.name = origin->buffer, .memory = origin->memory};
    tdp_report(core, "undefined bytes escape: %s %s %s; they began as %s, which %s%s%s",
               tdp_instruction_phrase(machine, machine->serial).text, undefined->escape.verb,
               tdp_bytes_phrase(undefined->escape.buffer, (int64_t)undefined->escape.begin,
                                (int64_t)undefined->escape.end)
                   .text,
               tdp_bytes_phrase(&began_in, (int64_t)origin->begin, (int64_t)origin->end).text,
               origin->left_by ? tdp_instruction_phrase(machine, origin->left_by).text : "nothing",
               origin->left_by ? " left undefined" : " had written",
               may_be_early ? "; if another core writes them, an await or a barrier is missing"
                            : "");
}
