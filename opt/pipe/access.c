/* An instruction's accesses, set against the history of their bytes. */
#include <stdlib.h>

#include "opt/pipe/region.h"
#include "opt/pipe/report.h"

typedef enum { READ, WRITE, ADD, ACCUMULATE } access_kind;

typedef struct {
    tdp_core_state *core;
    tdp_buffer *buffer;
    access_kind kind;
    bool small_tile;
} access;

static bool grow_log(tdp_machine *machine) {
    size_t capacity = machine->log_capacity ? 2 * machine->log_capacity : 256;
    tdp_instruction *log =
        capacity <= UINT32_MAX ? realloc(machine->log, capacity * sizeof *log) : NULL;
    if (log) {
        machine->log = log;
        machine->log_capacity = capacity;
    }
    return log != NULL;
}

void tdp_check_instruction(tdp_core *core, tdp_pipe pipe, const char *name, tdp_site site) {
    tdp_core_state *state = tdp_state(core);
    tdp_machine *machine = state->machine;
    if (tdp_stopped(state)) {
        return;
    }
    if (pipe >= TDP_PIPES) {
        tdp_report(state, "no such pipe: %s at %s", name, tdp_site_phrase(site).text);
    } else if (machine->serial + 1 >= machine->log_capacity && !grow_log(machine)) {
        tdp_out_of_memory(state);
    } else {
        machine->log[++machine->serial] =
            (tdp_instruction){name, site.file, site.line, pipe, (unsigned)core->index};
        state->pipe = pipe;
        state->conflicting_pipes = 0;
        tdp_observe(state, TDP_STEP_INSTRUCTION, name, site, pipe, pipe, machine->serial);
    }
}

static bool on_other_core(const tdp_core_state *core, uint32_t serial) {
    return serial > core->machine->before_phase && serial <= core->before_core;
}

static bool is_finished(const tdp_core_state *core, tdp_pipe pipe, uint32_t serial) {
    return serial <= core->known[core->pipe].finished[pipe];
}

/* Whether the access may overtake an earlier one of its own pipe that touches the same bytes. */
static bool needs_barrier(const access *current, bool earlier_wrote) {
    switch (current->core->pipe) {
    case TDP_V:
        return true;
    case TDP_MTE2:
    case TDP_MTE3:
        return earlier_wrote && current->kind != READ;
    case TDP_M:
        return earlier_wrote && current->small_tile;
    default:
        return false;
    }
}

static const char *race_kind(const access *current, bool earlier_wrote) {
    if (!earlier_wrote) {
        return "write-after-read";
    }
    return current->kind == READ || current->kind == ACCUMULATE ? "read-after-write"
                                                                : "write-after-write";
}

/* Keeps the latest conflict with each pipe, and its first stretch of adjoining bytes. */
static void keep_conflict(tdp_core_state *core, tdp_pipe pipe, const tdp_conflict *conflict) {
    tdp_conflict *kept = &core->conflicts[pipe];
    if (!(core->conflicting_pipes >> pipe & 1) || conflict->serial > kept->serial) {
        core->conflicting_pipes |= 1u << pipe;
        *kept = *conflict;
    } else if (conflict->serial == kept->serial && conflict->buffer == kept->buffer &&
               conflict->begin == kept->end) {
        kept->end = conflict->end;
    }
}

static void conflict_with(const access *current, uint32_t serial, bool earlier_wrote, size_t begin,
                          size_t end) {
    tdp_core_state *core = current->core;
    tdp_conflict conflict = {serial, race_kind(current, earlier_wrote), current->buffer, begin,
                             end};
    if (on_other_core(core, serial)) {
        tdp_report_race(core, &conflict);
    } else {
        keep_conflict(core, core->machine->log[serial].pipe, &conflict);
    }
}

/* The current access depends on an earlier one. Notes it unless something orders the two. */
static inline void depend(const access *current, uint32_t serial, bool earlier_wrote, size_t begin,
                          size_t end) {
    const tdp_core_state *core = current->core;
    const tdp_machine *machine = core->machine;
    if (serial <= machine->before_phase || serial == machine->serial) {
        return;
    }
    tdp_pipe pipe = machine->log[serial].pipe;
    if (on_other_core(core, serial) ||
        !(is_finished(core, pipe, serial) ||
          (pipe == core->pipe && !needs_barrier(current, earlier_wrote)))) {
        conflict_with(current, serial, earlier_wrote, begin, end);
    }
}

static void check_history(const access *current, const tdp_history *history, size_t begin,
                          size_t end) {
    depend(current, history->write, true, begin, end);
    for (int i = 0; i < 2 && current->kind != ADD && (history->add[0] | history->add[1]); i++) {
        depend(current, history->add[i], true, begin, end);
    }
    for (unsigned left = current->kind == READ ? 0 : history->readers; left; left &= left - 1) {
        depend(current, history->read[__builtin_ctz(left)], false, begin, end);
    }
}

static void record(const access *current, tdp_history *history) {
    const tdp_core_state *core = current->core;
    if (current->kind == WRITE || current->kind == ACCUMULATE) {
        *history = (tdp_history){.write = core->machine->serial};
        return;
    }
    history->readers |= (unsigned)(current->kind == READ) << core->pipe;
    uint32_t *last =
        current->kind == READ ? &history->read[core->pipe] : &history->add[core->pipe == TDP_FIX];
    /* No event orders another core's access, so it races with whatever ours could. */
    if (!on_other_core(core, *last)) {
        *last = core->machine->serial;
    }
}

static void visit(void *context, tdp_history *history, size_t begin, size_t end) {
    const access *current = context;
    const tdp_machine *machine = current->core->machine;
    if (current->kind != WRITE && !history->write && current->buffer->role == TDP_OUTPUT &&
        !tdp_stopped(current->core)) {
        tdp_report(current->core, "read of bytes never written: %s reads %s",
                   tdp_instruction_phrase(machine, machine->serial).text,
                   tdp_bytes_phrase(current->buffer, (int64_t)begin, (int64_t)end).text);
    }
    check_history(current, history, begin, end);
    record(current, history);
}

/* The same bytes in fewer rows: those that touch or overlap become one. */
static void fuse_rows(tdp_region *region) {
    for (int level = 0; level < 2; level++) {
        if (region->stride[level] >= 0 && (size_t)region->stride[level] <= region->bytes) {
            region->bytes += (region->count[level] - 1) * (size_t)region->stride[level];
            region->count[level] = 1;
        }
    }
}

static void track_rows(access *current, tdp_region *region) {
    fuse_rows(region);
    for (size_t plane = 0; plane < region->count[1]; plane++) {
        int64_t start = tdp_region_offset(region) + (int64_t)plane * region->stride[1];
        for (size_t row = 0; row < region->count[0]; row++) {
            size_t begin = (size_t)(start + (int64_t)row * region->stride[0]);
            if (!tdp_shadow_update(&current->buffer->shadow, begin, begin + region->bytes, visit,
                                   current)) {
                tdp_out_of_memory(current->core);
                return;
            }
        }
    }
}

static void track(tdp_core *core, tdp_region *region, access_kind kind, bool small_tile) {
    access current = {tdp_state(core), region->start.buffer, kind, small_tile};
    if (!tdp_region_inside(current.core, region)) {
        return;
    }
    const tdp_machine *machine = current.core->machine;
    if (kind == ADD && current.core->pipe != TDP_MTE3 && current.core->pipe != TDP_FIX) {
        tdp_report(current.core, "no such instruction: %s adds atomically, as only MTE3 and FIX do",
                   tdp_instruction_phrase(machine, machine->serial).text);
    } else if (current.buffer->role != TDP_INPUT) {
        track_rows(&current, region);
    } else if (kind != READ) {
        tdp_report(current.core, "write to an input: %s changes \"%s\"",
                   tdp_instruction_phrase(machine, machine->serial).text, current.buffer->name);
    }
}

void tdp_reads(tdp_core *core, tdp_region region) {
    track(core, &region, READ, false);
}

void tdp_writes(tdp_core *core, tdp_region region) {
    track(core, &region, WRITE, false);
}

void tdp_adds(tdp_core *core, tdp_region region) {
    track(core, &region, ADD, false);
}

void tdp_accumulates(tdp_core *core, tdp_region region, size_t fractals) {
    track(core, &region, ACCUMULATE, fractals < TDP_SMALL_TILE);
}

static bool is_unordered(const tdp_core_state *core, tdp_pipe pipe) {
    return (core->conflicting_pipes >> pipe & 1) &&
           !is_finished(core, pipe, core->conflicts[pipe].serial);
}

/* What a vendor's compiler would put before the current instruction. */
static void insert_synchronisation(tdp_core_state *core) {
    for (tdp_pipe from = 0; from < TDP_PIPES; from++) {
        bool scalar = from == TDP_S || core->pipe == TDP_S;
        bool vector = from == TDP_V && core->pipe == TDP_V;
        if ((scalar || vector) && is_unordered(core, from)) {
            tdp_synchronise(core, from, core->pipe, core->machine->serial - 1);
        }
    }
}

/* An event from the latest usually covers the rest: a reload races with the last load as well as
 * with its reader, but it is the reader that it should wait for. */
static void report_latest_conflict(tdp_core_state *core) {
    const tdp_conflict *latest = NULL;
    for (tdp_pipe pipe = 0; pipe < TDP_PIPES; pipe++) {
        if (is_unordered(core, pipe) &&
            (!latest || core->conflicts[pipe].serial > latest->serial)) {
            latest = &core->conflicts[pipe];
        }
    }
    if (latest) {
        tdp_report_race(core, latest);
    }
}

bool tdp_admit(tdp_core *core) {
    tdp_core_state *state = tdp_state(core);
    if (state->conflicting_pipes && !tdp_stopped(state)) {
        if (state->machine->config.auto_sync) {
            insert_synchronisation(state);
        }
        report_latest_conflict(state);
    }
    return !tdp_stopped(state);
}
