/* Finding races: each access of an instruction is set against the history of its bytes. */
#include "opt/pipe/access.h"

#include "opt/pipe/report.h"

bool tdp_log_step(tdp_core_state *core, tdp_pipe pipe, const char *name, tdp_site site) {
    tdp_machine *machine = core->machine;
    if (tdp_stopped(core) || !tdp_require_pipe(core, pipe, name, site)) {
        return false;
    }
    tdp_instruction *log = tdp_grow(core, machine->log, (size_t)machine->serial + 1,
                                    &machine->log_capacity, sizeof *log);
    if (!log) {
        return false;
    }
    machine->log = log;
    log[++machine->serial] = (tdp_instruction){name,
                                               site.file,
                                               site.line,
                                               core->visible.index,
                                               (int8_t)core->member,
                                               pipe,
                                               .unit = core->units[pipe]};
    return true;
}

void tdp_check_instruction(tdp_core *core, tdp_pipe pipe, const char *name, tdp_site site) {
    tdp_core_state *state = tdp_state(core);
    if (tdp_log_step(state, pipe, name, site)) {
        state->pipe = pipe;
        state->conflicting_units = 0;
        state->undefined.everywhere = state->undefined.escape.origin = 0;
        state->undefined.lane_count = 0;
        tdp_observe(state,
                    (tdp_step){TDP_STEP_INSTRUCTION, name, site, .pipe = pipe, .peer = pipe,
                               .number = state->machine->serial},
                    NULL);
    }
}

/* Nothing but a barrier across cores orders such an instruction with ours. */
static bool is_of_other_group(const tdp_core_state *core, uint32_t serial) {
    return serial > core->machine->all_finished &&
           core->machine->log[serial].group != core->visible.index;
}

static bool is_finished(const tdp_core_state *core, int unit, uint32_t serial) {
    return serial <= core->known[core->pipe].finished[unit];
}

/* Whether the hardware keeps the access behind an earlier one of the same pipe. */
static bool stays_in_order(const tdp_access *access, bool earlier_wrote) {
    const tdp_core_state *core = access->core;
    return core->pipe == TDP_S || (core->pipe == TDP_V && core->visible.chip->vector_in_order) ||
           (core->pipe == TDP_M && access->large_tile && earlier_wrote);
}

static const char *race_kind(const tdp_access *access, uint32_t serial, bool earlier_wrote) {
    if (!earlier_wrote) {
        return access->core->machine->log[serial].is_write_back ? "cache line" : "write-after-read";
    }
    return access->kind == TDP_READ || access->kind == TDP_ACCUMULATE ? "read-after-write"
                                                                      : "write-after-write";
}

/* Keeps the latest conflict with each unit, and its first stretch of adjoining bytes. */
static void keep_conflict(tdp_core_state *core, int unit, const tdp_conflict *conflict) {
    tdp_conflict *kept = &core->conflicts[unit];
    if (!(core->conflicting_units >> unit & 1) || conflict->serial > kept->serial) {
        core->conflicting_units |= 1U << unit;
        *kept = *conflict;
    } else if (conflict->serial == kept->serial && conflict->buffer == kept->buffer &&
               conflict->begin == kept->end) {
        kept->end = conflict->end;
    }
}

/* The access must follow an earlier one. Notes a conflict unless something orders the two. */
static inline void depend(const tdp_access *access, uint32_t serial, bool earlier_wrote,
                          size_t begin, size_t end) {
    tdp_core_state *core = access->core;
    const tdp_machine *machine = core->machine;
    if (serial <= machine->all_finished || serial == machine->serial) {
        return;
    }
    int unit = machine->log[serial].unit;
    bool other_group = is_of_other_group(core, serial);
    if (!other_group &&
        (is_finished(core, unit, serial) ||
         (unit == core->units[core->pipe] && stays_in_order(access, earlier_wrote)))) {
        return;
    }
    tdp_conflict conflict = {serial, race_kind(access, serial, earlier_wrote), access->holder,
                             begin, end};
    if (other_group) {
        tdp_report_race(core, &conflict);
    } else {
        keep_conflict(core, unit, &conflict);
    }
}

static void check_history(const tdp_access *access, const tdp_history *history, size_t begin,
                          size_t end) {
    depend(access, history->write, true, begin, end);
    for (int i = 0; history->added && access->kind != TDP_ADD_ATOMICALLY && i < TDP_ADDERS; i++) {
        depend(access, history->add[i], true, begin, end);
    }
    for (unsigned left = access->kind == TDP_READ ? 0 : history->readers; left; left &= left - 1) {
        uint32_t reader = history->read[__builtin_ctz(left)];
        bool in_place = reader == access->core->machine->serial;
        depend(access, in_place ? history->replaced_read : reader, false, begin, end);
    }
}

/* Records the current instruction in an entry of a history, unless the entry holds an instruction
 * of another group. That group runs no further before the next barrier across cores, so its
 * instruction races with every later access that ours would race with. */
static void record_in(const tdp_core_state *core, uint32_t *entry) {
    if (!is_of_other_group(core, *entry)) {
        *entry = core->machine->serial;
    }
}

void tdp_record_read(const tdp_core_state *core, tdp_history *history) {
    int unit = core->units[core->pipe];
    uint32_t previous = history->read[unit];
    if (previous != core->machine->serial) {
        history->replaced_read = is_finished(core, unit, previous) ? 0 : previous;
    }
    history->readers |= 1U << unit;
    record_in(core, &history->read[unit]);
}

/* The current instruction's entry among a history's atomic adds: FIX, or the MTE3 of one core. */
static int adder_of(const tdp_core_state *core) {
    if (core->pipe == TDP_FIX) {
        return 0;
    }
    return core->member > 0 ? 1 + core->member : 1;
}

void tdp_check_and_record(void *context, tdp_history *history, size_t begin, size_t end) {
    tdp_access *access = context;
    const tdp_core_state *core = access->core;
    if (history->cached || access->line) {
        tdp_check_cache(access, history, begin, end);
    }
    check_history(access, history, begin, end);
    bool is_undefined = history->write ? history->undefined != 0 : !access->starts_defined;
    uint32_t kept = is_undefined && access->kind != TDP_WRITE
                        ? tdp_meet_undefined(access, history, begin, end)
                        : 0;
    if (access->kind == TDP_READ) {
        tdp_record_read(core, history);
        return;
    }
    uint32_t origin = core->undefined.everywhere || access->clobbers
                          ? tdp_origin_of_write(access, begin, end)
                          : 0;
    if (access->kind == TDP_ADD_ATOMICALLY) {
        history->added = true;
        record_in(core, &history->add[adder_of(core)]);
    } else {
        *history = (tdp_history){.write = core->machine->serial,
                                 .undefined = kept ? kept : origin,
                                 .cached = access->line != NULL};
    }
}

static void visit_shadow(tdp_access *access, tdp_buffer *holder, bool starts_defined, size_t begin,
                         size_t end, tdp_visitor *visit) {
    access->holder = holder;
    access->starts_defined = starts_defined;
    if (!tdp_shadow_update(&holder->shadow, begin, end, visit, access)) {
        tdp_out_of_memory(access->core);
    }
}

/* Where tensors overlap, the oldest holds the history of each byte. Bytes that only inputs cover
 * need none, since nothing can write them. */
static void visit_addresses(tdp_access *access, uintptr_t begin, uintptr_t end,
                            tdp_visitor *visit) {
    while (begin < end) {
        tdp_buffer *holder = NULL;
        uintptr_t stop = end;
        bool defined = false, writable = false;
        for (tdp_buffer *each = access->core->machine->globals; each; each = each->next) {
            uintptr_t first = (uintptr_t)each->data, past = first + each->bytes;
            if (first <= begin && begin < past) {
                holder = each;
                defined |= each->role != TDP_OUTPUT;
                writable |= each->role != TDP_INPUT;
            }
            uintptr_t edge = first > begin ? first : past;
            stop = edge > begin && edge < stop ? edge : stop;
        }
        if (writable) {
            uintptr_t base = (uintptr_t)holder->data;
            visit_shadow(access, holder, defined, begin - base, stop - base, visit);
        }
        begin = stop;
    }
}

void tdp_visit_bytes(tdp_access *access, tdp_buffer *buffer, int64_t begin, int64_t end,
                     tdp_visitor *visit) {
    if (buffer->overlaps || begin < 0 || end > (int64_t)buffer->bytes) {
        uintptr_t base = (uintptr_t)buffer->data;
        visit_addresses(access, base + (uintptr_t)begin, base + (uintptr_t)end, visit);
    } else if (buffer->role != TDP_INPUT) {
        visit_shadow(access, buffer, buffer->role != TDP_OUTPUT, (size_t)begin, (size_t)end, visit);
    }
}

/* The same bytes in fewer rows: those that touch or overlap become one. */
static tdp_region fuse_rows(tdp_region region) {
    for (int level = 0; level < 2; level++) {
        if (region.stride[level] >= 0 && (size_t)region.stride[level] <= region.bytes) {
            region.bytes += (region.count[level] - 1) * (size_t)region.stride[level];
            region.count[level] = 1;
        }
    }
    return region;
}

static void track(tdp_access access, const tdp_region *region) {
    tdp_core_state *core = access.core;
    if (!tdp_region_is_legal(core, region, access.kind)) {
        return;
    }
    tdp_buffer *buffer = region->start.buffer;
    bool through_cache = core->pipe == TDP_S && buffer->memory == TDP_GLOBAL;
    if (buffer->role == TDP_INPUT && !buffer->overlaps && !through_cache) {
        return;
    }
    tdp_region fused = fuse_rows(*region);
    for (size_t plane = 0; plane < fused.count[1]; plane++) {
        int64_t start = tdp_region_offset(&fused) + (int64_t)plane * fused.stride[1];
        for (size_t row = 0; row < fused.count[0]; row++) {
            int64_t begin = start + (int64_t)row * fused.stride[0],
                    end = begin + (int64_t)fused.bytes;
            if (through_cache) {
                tdp_access_through_cache(&access, buffer, begin, end);
            } else {
                tdp_visit_bytes(&access, buffer, begin, end, tdp_check_and_record);
            }
        }
    }
    if (access.saw_undefined) {
        tdp_collect_lanes(&access, region);
    } else if (access.kind != TDP_READ && core->undefined.lane_count > 0) {
        tdp_spread_lanes(&access, region);
    }
}

void tdp_reads(tdp_core *core, tdp_region region) {
    track((tdp_access){tdp_state(core), .kind = TDP_READ}, &region);
}

void tdp_reads_by_lane(tdp_core *core, tdp_region region, tdp_lanes lanes) {
    bool has_lanes = lanes.source_bytes > 0 && lanes.target_bytes > 0;
    track((tdp_access){tdp_state(core), TDP_READ, .lanes = has_lanes ? &lanes : NULL}, &region);
}

void tdp_reads_indices(tdp_core *core, tdp_region region) {
    track((tdp_access){tdp_state(core), TDP_READ, .needs_defined = true}, &region);
}

void tdp_writes(tdp_core *core, tdp_region region) {
    track((tdp_access){tdp_state(core), .kind = TDP_WRITE}, &region);
}

void tdp_clobbers(tdp_core *core, tdp_region region) {
    track((tdp_access){tdp_state(core), TDP_WRITE, .clobbers = true}, &region);
}

void tdp_adds(tdp_core *core, tdp_region region) {
    track((tdp_access){tdp_state(core), .kind = TDP_ADD_ATOMICALLY}, &region);
}

void tdp_accumulates(tdp_core *core, tdp_region region, size_t fractals) {
    track((tdp_access){tdp_state(core), TDP_ACCUMULATE, .large_tile = fractals >= TDP_SMALL_TILE},
          &region);
}

static bool is_unordered(const tdp_core_state *core, int unit) {
    return (core->conflicting_units >> unit & 1) &&
           !is_finished(core, unit, core->conflicts[unit].serial);
}

/* Adds what a vendor's compiler would put before the current instruction: a barrier on V, or an
 * event between S and one of V, MTE2 and MTE3. */
static void insert_synchronisation(tdp_core_state *core) {
    static const tdp_pipe pipes[] = {TDP_S, TDP_V, TDP_MTE2, TDP_MTE3};
    tdp_pipe to = core->pipe;
    bool is_covered = to == TDP_S || to == TDP_V || to == TDP_MTE2 || to == TDP_MTE3;
    for (size_t i = 0; is_covered && i < sizeof pipes / sizeof *pipes; i++) {
        tdp_pipe from = pipes[i];
        if ((from == TDP_S || to == TDP_S || (from == TDP_V && to == TDP_V)) &&
            is_unordered(core, core->units[from])) {
            tdp_clock clock = tdp_clock_after(core, from);
            clock.finished[core->units[from]]--; /* all but the current instruction */
            tdp_learn(core, to, &clock);
        }
    }
}

/* An event from the latest conflict usually orders the others too. For example, reloading a buffer
 * races with its last load as well as with its reader, but it is the reader that it should wait
 * for. */
static void report_latest_conflict(tdp_core_state *core) {
    const tdp_conflict *latest = NULL;
    for (int unit = 0; unit < TDP_UNITS; unit++) {
        if (is_unordered(core, unit) &&
            (!latest || core->conflicts[unit].serial > latest->serial)) {
            latest = &core->conflicts[unit];
        }
    }
    if (latest) {
        tdp_report_race(core, latest);
    }
}

bool tdp_admit(tdp_core *core) {
    tdp_core_state *state = tdp_state(core);
    if (state->conflicting_units && !tdp_stopped(state)) {
        if (state->machine->config.auto_sync) {
            insert_synchronisation(state);
        }
        report_latest_conflict(state);
    }
    if (state->undefined.escape.origin && !tdp_stopped(state)) {
        tdp_report_escape(state);
    }
    if (state->filling) {
        tdp_finish_fills(state);
    }
    return !tdp_stopped(state);
}
