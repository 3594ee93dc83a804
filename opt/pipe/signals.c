/* The counting flags between a matrix core and its vector cores. A group runs on one thread, so
 * they need no lock. */
#include <stdlib.h>

#include "opt/pipe/report.h"

/* A signal that no core has taken yet. Only the checked executor keeps these. */
typedef struct pending_signal {
    struct pending_signal *next;
    tdp_clock clock; /* what its waiter will learn */
    tdp_trace_mark mark;
} pending_signal;

/* One flag from one core to another. */
typedef struct {
    int64_t count;
    pending_signal *oldest, *newest;
    uint32_t last_serial; /* of the latest signal, taken or not */
} counter;

enum { TO_VECTOR, TO_MATRIX };

typedef struct tdp_group {
    int members_left;
    counter counters[2][TDP_MAX_VECTOR_CORES][TDP_CORE_FLAGS]; /* by direction and vector core */
} tdp_group;

enum { COUNTERS = 2 * TDP_MAX_VECTOR_CORES * TDP_CORE_FLAGS };

/* Numbers all the counters of a group: by direction first, then by vector core, then by flag. */
static counter *counter_at(tdp_group *group, int i) {
    return &group->counters[i % 2][i / 2 % TDP_MAX_VECTOR_CORES][i / 2 / TDP_MAX_VECTOR_CORES];
}

tdp_group *tdp_group_new(int members) {
    tdp_group *group = calloc(1, sizeof *group);
    if (group) {
        group->members_left = members;
    }
    return group;
}

static void drop_oldest(counter *flag) {
    pending_signal *taken = flag->oldest;
    flag->oldest = taken->next;
    free(taken);
}

void tdp_group_free(tdp_group *group) {
    for (int i = 0; i < COUNTERS; i++) {
        while (counter_at(group, i)->oldest) {
            drop_oldest(counter_at(group, i));
        }
    }
    free(group);
}

bool tdp_group_leave(tdp_core_state *core) {
    if (--core->group->members_left > 0) {
        return false;
    }
    for (int i = 0; i < COUNTERS && !tdp_stopped(core); i++) {
        const counter *flag = counter_at(core->group, i);
        if (flag->oldest) {
            const tdp_instruction *signal = &core->machine->log[flag->last_serial];
            int waiter = i % 2 == TO_MATRIX ? 0 : 1 + i / 2 % TDP_MAX_VECTOR_CORES;
            tdp_report(core, "flag left set: %s never waits for the last signal of %s",
                       tdp_core_phrase(signal->group, waiter).text,
                       tdp_instruction_phrase(core->machine, flag->last_serial).text);
        }
    }
    return true;
}

/* How many cores are at the other end of a core's flags. Each has counters of its own. */
static int peer_count(const tdp_core_state *core) {
    return core->member == 0 ? core->visible.subcount : 1;
}

static counter *counter_of(const tdp_core_state *core, bool outgoing, int peer, int flag) {
    bool is_matrix = core->member == 0;
    return &core->group->counters[is_matrix == outgoing ? TO_VECTOR : TO_MATRIX]
                                 [is_matrix ? peer : core->visible.subindex][flag];
}

static bool require_flag(tdp_core_state *core, int flag, const char *name, tdp_site site) {
    if (!core->group) {
        tdp_report(core, "no such flag: \"%.64s\" at %s needs a mixed phase", name,
                   tdp_site_phrase(site).text);
    } else if (flag < 0 || flag >= TDP_CORE_FLAGS) {
        tdp_report(core, "no such flag: \"%.64s\" at %s is flag %d, and a core has %d", name,
                   tdp_site_phrase(site).text, flag, TDP_CORE_FLAGS);
    }
    if (tdp_stopped(core)) {
        tdp_refuse_instructions(core);
    }
    return !tdp_stopped(core);
}

/* A waiter takes the signals in the order in which they were issued. That holds on the chip only if
 * each takes effect after the one before. */
static void check_follows(tdp_core_state *core, tdp_pipe pipe, uint32_t previous) {
    const tdp_machine *machine = core->machine;
    if (previous <= machine->all_finished) {
        return;
    }
    const tdp_instruction *earlier = &machine->log[previous];
    if (earlier->pipe != pipe && previous > core->known[pipe].finished[earlier->unit]) {
        tdp_report(core,
                   "signals out of order: %s may take effect before %s, on the same flag; "
                   "give each pipe its own flag",
                   tdp_instruction_phrase(machine, machine->serial).text,
                   tdp_instruction_phrase(machine, previous).text);
    }
}

static void record_signal(tdp_core_state *core, tdp_pipe pipe, counter *flag, tdp_trace_mark mark) {
    check_follows(core, pipe, flag->last_serial);
    flag->last_serial = core->machine->serial;
    pending_signal *added = malloc(sizeof *added);
    if (!added) {
        tdp_out_of_memory(core);
        return;
    }
    *added = (pending_signal){NULL, tdp_clock_after(core, pipe), mark};
    *(flag->oldest ? &flag->newest->next : &flag->oldest) = added;
    flag->newest = added;
}

void tdp_signal_at(tdp_core *core, tdp_pipe pipe, int flag, const char *name, tdp_site site) {
    tdp_core_state *state = tdp_state(core);
    bool checked = state->machine->config.checked;
    if (!require_flag(state, flag, name, site) ||
        (checked && !tdp_log_step(state, pipe, name, site))) {
        return;
    }
    tdp_trace_mark mark = tdp_observe(
        state, (tdp_step){TDP_STEP_SIGNAL, name, site, .pipe = pipe, .number = (uint32_t)flag},
        NULL);
    for (int peer = 0; peer < peer_count(state); peer++) {
        counter *outgoing = counter_of(state, true, peer, flag);
        outgoing->count++;
        if (checked) {
            record_signal(state, pipe, outgoing, mark);
        }
    }
}

static bool is_signalled(const tdp_core_state *core) {
    for (int peer = 0; peer < peer_count(core); peer++) {
        if (counter_of(core, false, peer, core->wait.number)->count == 0) {
            return false;
        }
    }
    return true;
}

void tdp_await_at(tdp_core *core, int flag, const char *name, tdp_site site) {
    tdp_core_state *state = tdp_state(core);
    if (!require_flag(state, flag, name, site)) {
        return;
    }
    tdp_suspend(state, (tdp_core_wait){is_signalled, name, flag, site});
    tdp_step step = {TDP_STEP_AWAIT, name, site, .pipe = TDP_S, .number = (uint32_t)flag};
    if (tdp_stopped(state)) {
        tdp_refuse_instructions(state);
        tdp_observe(state, step, NULL); /* so that the trace of a deadlock shows the wait */
        return;
    }
    for (int peer = 0; peer < peer_count(state); peer++) {
        counter *incoming = counter_of(state, false, peer, flag);
        incoming->count--;
        if (incoming->oldest) {
            tdp_learn(state, TDP_S, &incoming->oldest->clock);
            tdp_observe(state, step, &incoming->oldest->mark);
            drop_oldest(incoming);
        }
    }
}
