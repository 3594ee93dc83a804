/* The flags and barriers within a core, and the vector clocks that they advance. */
#include "opt/pipe/report.h"

static void merge(tdp_clock *restrict clock, const tdp_clock *restrict other) {
    for (int unit = 0; unit < TDP_UNITS; unit++) {
        uint32_t ours = clock->finished[unit], theirs = other->finished[unit];
        clock->finished[unit] = ours > theirs ? ours : theirs;
    }
}

/* S issues every instruction, so what it has waited for precedes all that comes later. */
void tdp_learn(tdp_core_state *core, tdp_pipe pipe, const tdp_clock *clock) {
    if (pipe != TDP_S) {
        merge(&core->known[pipe], clock);
        return;
    }
    for (int each = 0; each < TDP_PIPES; each++) {
        merge(&core->known[each], clock);
    }
}

tdp_clock tdp_clock_after(const tdp_core_state *core, tdp_pipe pipe) {
    tdp_clock clock = core->known[pipe];
    clock.finished[core->units[pipe]] = core->machine->serial;
    return clock;
}

void tdp_check_barrier(tdp_core *core, tdp_pipe pipe, tdp_site site) {
    tdp_core_state *state = tdp_state(core);
    if (tdp_stopped(state) ||
        (pipe != TDP_PIPES && !tdp_require_pipe(state, pipe, "barrier", site))) {
        return;
    }
    if (pipe == TDP_PIPES) {
        tdp_clock all = {{0}};
        for (int each = 0; each < TDP_PIPES; each++) {
            tdp_clock clock = tdp_clock_after(state, each);
            merge(&all, &clock);
        }
        tdp_learn(state, TDP_S, &all);
    } else {
        state->known[pipe].finished[state->units[pipe]] = state->machine->serial;
    }
    tdp_observe(state, (tdp_step){TDP_STEP_BARRIER, "barrier", site, .pipe = pipe, .peer = pipe},
                NULL);
}

static tdp_flag_state *state_of(const tdp_core_state *core, tdp_flag flag) {
    return &core->flags[flag.from][flag.to][flag.id];
}

static bool is_allocated(const tdp_core_state *core, tdp_flag flag) {
    return flag.from < TDP_PIPES && flag.to < TDP_PIPES && flag.id < TDP_FLAG_IDS &&
           (core->allocated[flag.from][flag.to] >> flag.id & 1);
}

static tdp_phrase flag_phrase(const tdp_core_state *core, tdp_flag flag) {
    tdp_phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "\"%.64s\" (%s->%s, id %d)",
             state_of(core, flag)->name, tdp_pipe_name(flag.from), tdp_pipe_name(flag.to), flag.id);
    return phrase;
}

/* The state of a flag that may be used now, else NULL. */
static inline tdp_flag_state *use(tdp_core_state *core, tdp_flag flag, const char *verb,
                                  tdp_site site) {
    if (!is_allocated(core, flag)) {
        tdp_report(core, "flag not allocated: %s of %s->%s, id %d, at %s", verb,
                   tdp_pipe_name(flag.from), tdp_pipe_name(flag.to), flag.id,
                   tdp_site_phrase(site).text);
    }
    return tdp_stopped(core) ? NULL : state_of(core, flag);
}

static bool require_event(tdp_core_state *core, tdp_pipe from, tdp_pipe to, const char *name,
                          tdp_site site) {
    const tdp_chip *chip = core->visible.chip;
    if (from == to || from >= TDP_PIPES || to >= TDP_PIPES) {
        tdp_report(core, "no such flag: \"%s\" at %s must join two different pipes", name,
                   tdp_site_phrase(site).text);
        return false;
    }
    if (tdp_in_separate_cores(chip, from, to)) {
        tdp_report(core,
                   "no such flag: \"%s\" at %s joins %s and %s, which %s has in separate cores; "
                   "use tdp_signal and tdp_await in a mixed phase",
                   name, tdp_site_phrase(site).text, tdp_pipe_name(from), tdp_pipe_name(to),
                   chip->name);
        return false;
    }
    return tdp_require_parts(core, 1U << from | 1U << to, 0, name, site);
}

/* Takes the lowest free id. The reserved ids are the last ones. */
static tdp_flag allocate(tdp_core *core, tdp_pipe from, tdp_pipe to, bool may_be_reserved,
                         const char *name, tdp_site site) {
    tdp_core_state *state = tdp_state(core);
    tdp_flag flag = {(uint8_t)from, (uint8_t)to, 0};
    if (!core->checked || tdp_stopped(state) || !require_event(state, from, to, name, site)) {
        return flag;
    }
    int usable = tdp_flag_count(core->chip, from, to);
    int end = may_be_reserved ? TDP_FLAG_IDS : usable;
    while (is_allocated(state, flag)) {
        flag.id++;
    }
    if (flag.id >= end) {
        tdp_report(state,
                   "out of flag ids: \"%s\" at %s finds all %d of %s->%s allocated; %s reserves "
                   "the other %d",
                   name, tdp_site_phrase(site).text, usable, tdp_pipe_name(from), tdp_pipe_name(to),
                   core->chip->name, TDP_FLAG_IDS - usable);
        return (tdp_flag){flag.from, flag.to, 0};
    }
    state->allocated[from][to] |= 1U << flag.id;
    *state_of(state, flag) = (tdp_flag_state){.name = name, .allocated_at = site};
    return flag;
}

tdp_flag tdp_flag_alloc_at(tdp_core *core, tdp_pipe from, tdp_pipe to, const char *name,
                           tdp_site site) {
    return allocate(core, from, to, false, name, site);
}

tdp_flag tdp_queue_flag(tdp_core *core, tdp_pipe from, tdp_pipe to, unsigned slot, const char *name,
                        tdp_site site) {
    bool may_be_reserved = (int)slot >= TDP_FLAG_IDS - core->chip->reserved_flags;
    return allocate(core, from, to, may_be_reserved, name, site);
}

static void check_clear(tdp_core_state *core, tdp_flag flag) {
    if (state_of(core, flag)->is_set) {
        tdp_report(core, "flag left set: nothing waits for %s, set at %s",
                   flag_phrase(core, flag).text,
                   tdp_site_phrase(state_of(core, flag)->set_at).text);
    }
}

void tdp_flag_release_at(tdp_core *core, tdp_flag flag, tdp_site site) {
    tdp_core_state *state = tdp_state(core);
    if (core->checked && use(state, flag, "release", site)) {
        check_clear(state, flag);
        state->allocated[flag.from][flag.to] &= ~(1u << flag.id);
    }
}

void tdp_check_flags_released(tdp_core_state *core) {
    for (int from = 0; from < TDP_PIPES && !tdp_stopped(core); from++) {
        for (int to = 0; to < TDP_PIPES; to++) {
            if (core->allocated[from][to]) {
                tdp_flag flag = {from, to, __builtin_ctz(core->allocated[from][to])};
                check_clear(core, flag);
                tdp_report(core, "flag left allocated: nothing releases %s, allocated at %s",
                           flag_phrase(core, flag).text,
                           tdp_site_phrase(state_of(core, flag)->allocated_at).text);
            }
        }
    }
}

void tdp_check_set(tdp_core *core, tdp_flag flag, tdp_site site) {
    tdp_core_state *state = tdp_state(core);
    tdp_flag_state *event = use(state, flag, "set", site);
    if (!event) {
        return;
    }
    if (event->is_set) {
        tdp_report(state, "flag set twice: %s at %s and at %s, with no wait between",
                   flag_phrase(state, flag).text, tdp_site_phrase(event->set_at).text,
                   tdp_site_phrase(site).text);
    }
    event->is_set = true;
    event->set_at = site;
    event->clock = tdp_clock_after(state, flag.from);
    event->mark = tdp_observe(state,
                              (tdp_step){TDP_STEP_SET, event->name, site, .pipe = flag.from,
                                         .peer = flag.to, .number = flag.id},
                              NULL);
}

void tdp_check_wait(tdp_core *core, tdp_flag flag, tdp_site site) {
    tdp_core_state *state = tdp_state(core);
    tdp_flag_state *event = use(state, flag, "wait", site);
    if (!event) {
        return;
    }
    if (!event->is_set) {
        tdp_report(state, "deadlock: nothing sets %s before the wait at %s, on %s",
                   flag_phrase(state, flag).text, tdp_site_phrase(site).text,
                   tdp_core_phrase(core->index, state->member).text);
    }
    event->is_set = false;
    tdp_learn(state, flag.to, &event->clock);
    tdp_observe(state,
                (tdp_step){TDP_STEP_WAIT, event->name, site, .pipe = flag.to, .peer = flag.from,
                           .number = flag.id},
                &event->mark);
    event->mark = (tdp_trace_mark){0};
}
