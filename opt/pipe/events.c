/* Flags and barriers, and the vector clocks that they advance. */
#include "opt/pipe/report.h"

static void merge(tdp_clock *restrict clock, const tdp_clock *restrict other) {
    for (int pipe = 0; pipe < TDP_PIPES; pipe++) {
        uint32_t ours = clock->finished[pipe], theirs = other->finished[pipe];
        clock->finished[pipe] = ours > theirs ? ours : theirs;
    }
}

/* S issues every instruction, so what it has waited for precedes all that comes later. */
static inline void learn(tdp_core_state *core, tdp_pipe pipe, const tdp_clock *clock) {
    if (pipe != TDP_S) {
        merge(&core->known[pipe], clock);
        return;
    }
    for (int each = 0; each < TDP_PIPES; each++) {
        merge(&core->known[each], clock);
    }
}

void tdp_synchronise(tdp_core_state *core, tdp_pipe from, tdp_pipe to, uint32_t serial) {
    tdp_clock clock = core->known[from];
    clock.finished[from] = serial;
    learn(core, to, &clock);
}

void tdp_check_barrier(tdp_core *core, tdp_pipe pipe, tdp_site site) {
    tdp_core_state *state = tdp_state(core);
    if (tdp_stopped(state)) {
        return;
    }
    if (pipe == TDP_PIPES) {
        for (int each = 0; each < TDP_PIPES; each++) {
            tdp_synchronise(state, each, TDP_S, state->machine->serial);
        }
    } else {
        state->known[pipe].finished[pipe] = state->machine->serial;
    }
    tdp_observe(state, TDP_STEP_BARRIER, "barrier", site, pipe, pipe, 0);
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

tdp_flag tdp_flag_alloc_at(tdp_core *core, tdp_pipe from, tdp_pipe to, const char *name,
                           tdp_site site) {
    tdp_core_state *state = tdp_state(core);
    tdp_flag flag = {(uint8_t)from, (uint8_t)to, 0};
    if (!core->checked) {
        return flag;
    }
    if (from == to || from >= TDP_PIPES || to >= TDP_PIPES) {
        tdp_report(state, "no such flag: \"%s\" at %s must join two different pipes", name,
                   tdp_site_phrase(site).text);
        return flag;
    }
    while (is_allocated(state, flag)) {
        flag.id++;
    }
    if (flag.id == TDP_FLAG_IDS) {
        tdp_report(state, "out of flag ids: \"%s\" at %s finds all %d of %s->%s allocated", name,
                   tdp_site_phrase(site).text, TDP_FLAG_IDS, tdp_pipe_name(from),
                   tdp_pipe_name(to));
        return (tdp_flag){flag.from, flag.to, 0};
    }
    state->allocated[from][to] |= 1u << flag.id;
    *state_of(state, flag) = (tdp_flag_state){.name = name, .allocated_at = site};
    return flag;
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
    tdp_flag_state *bit = use(state, flag, "set", site);
    if (!bit) {
        return;
    }
    if (bit->is_set) {
        tdp_report(state, "flag set twice: %s at %s and at %s, with no wait between",
                   flag_phrase(state, flag).text, tdp_site_phrase(bit->set_at).text,
                   tdp_site_phrase(site).text);
    }
    bit->is_set = true;
    bit->set_at = site;
    bit->clock = state->known[flag.from];
    bit->clock.finished[flag.from] = state->machine->serial;
    tdp_observe(state, TDP_STEP_SET, bit->name, site, flag.from, flag.to, flag.id);
}

void tdp_check_wait(tdp_core *core, tdp_flag flag, tdp_site site) {
    tdp_core_state *state = tdp_state(core);
    tdp_flag_state *bit = use(state, flag, "wait", site);
    if (!bit) {
        return;
    }
    if (!bit->is_set) {
        tdp_report(state, "deadlock: nothing sets %s before the wait at %s",
                   flag_phrase(state, flag).text, tdp_site_phrase(site).text);
    }
    bit->is_set = false;
    learn(state, flag.to, &bit->clock);
    tdp_observe(state, TDP_STEP_WAIT, bit->name, site, flag.to, flag.from, flag.id);
}
