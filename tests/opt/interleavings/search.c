/* An operational model of the machine, and a search of its states. It follows the text of pipe.h,
 * and shares neither code nor method with the checker: it has no clocks and no order relation.
 *
 * S issues a core's steps in program order, each into the queue of its pipe. A pipe starts its
 * steps in order, and they finish in any order. Issuing, starting and finishing are separate moves.
 */
#include <string.h>

#include "program.h"

enum { MAX_STATES = 1 << 13, TABLE_SIZE = 2 * MAX_STATES };

/* For each core, a bit for each step. */
typedef struct {
    uint64_t issued[MAX_CORES], started[MAX_CORES], finished[MAX_CORES];
} state;

typedef struct {
    const program *program;
    bool reduced;
    bool queues; /* whether a queue holds any number of steps, or none */
    uint64_t on_pipe[MAX_CORES][TDP_PIPES], instructions[MAX_CORES];
    findings found;
    int state_count;
    state states[MAX_STATES];
    uint16_t table[TABLE_SIZE]; /* a hash table of 1 + an index into `states` */
} searcher;

static uint64_t bit(int index) {
    return (uint64_t)1 << index;
}

static bool all_of(uint64_t set, uint64_t members) {
    return (set & members) == members;
}

static uint64_t earlier_on_pipe(const searcher *s, int core, int index) {
    return s->on_pipe[core][s->program->cores[core].steps[index].pipe] & (bit(index) - 1);
}

/* ---- Which instructions must not overlap ---- */

static bool accesses_conflict(access first, access second, bool same_core, bool same_pipe) {
    if (first.kind == NOTHING || second.kind == NOTHING || first.memory != second.memory ||
        !(first.cells & second.cells) || (first.memory != TDP_GLOBAL && !same_core)) {
        return false;
    }
    if (first.kind == second.kind && (first.kind == READ || first.kind == ATOMIC_ADD)) {
        return false;
    }
    /* Accumulation into a large tile stays behind the products that wrote it. */
    return !(same_pipe && first.kind != READ && second.kind == ACCUMULATE &&
             second.fractals >= TDP_SMALL_TILE);
}

/* Within a core, `first` must be the earlier in the program. */
static bool conflict(const program *p, position first, position second) {
    const step *a = &p->cores[first.core].steps[first.index];
    const step *b = &p->cores[second.core].steps[second.index];
    bool same_core = first.core == second.core;
    bool same_pipe = same_core && a->pipe == b->pipe;
    /* These pipes keep their own accesses in order. Other pipes see them only after an event. */
    if (same_pipe && (a->pipe == TDP_S || (a->pipe == TDP_V && p->chip->vector_in_order))) {
        return false;
    }
    /* Reading a cell and then writing it counts as a write, as it does in an accumulation. */
    access touched[2] = {a->accesses[0], a->accesses[1]};
    if (touched[0].memory == touched[1].memory && touched[1].kind != ATOMIC_ADD) {
        touched[0].cells &= ~touched[1].cells;
    }
    for (int i = 0; i < 4; i++) {
        if (accesses_conflict(touched[i / 2], b->accesses[i % 2], same_core, same_pipe)) {
            return true;
        }
    }
    return false;
}

/* An instruction that starts now races with those in flight on other cores, and with the earlier
 * ones of its own core that have not finished, whether or not they have started. */
static void look_for_race(searcher *s, const state *now, position starting) {
    for (int core = 0; core < s->program->core_count; core++) {
        uint64_t rivals = core == starting.core ? bit(starting.index) - 1 : now->started[core];
        rivals &= s->instructions[core] & ~now->finished[core];
        for (; rivals && !s->found.race; rivals &= rivals - 1) {
            position rival = {core, __builtin_ctzll(rivals)};
            if (conflict(s->program, rival, starting)) {
                s->found.race = true;
                s->found.racers[0] = rival;
                s->found.racers[1] = starting;
            }
        }
    }
}

/* ---- Which moves are possible ---- */

/* How many of these steps of a core are of this kind and flag. */
static int count_among(const kernel *k, uint64_t steps, step_kind kind, int flag) {
    int count = 0;
    for (; steps; steps &= steps - 1) {
        const step *candidate = &k->steps[__builtin_ctzll(steps)];
        count += candidate->kind == kind && candidate->flag == flag;
    }
    return count;
}

/* The value of the flag that a wait takes: the sets that have taken effect, less those taken. */
static int flag_value(const kernel *k, uint64_t finished, const step *wait) {
    int value = 0;
    for (; finished; finished &= finished - 1) {
        const step *done = &k->steps[__builtin_ctzll(finished)];
        value += same_event(done, wait);
        value -= done->kind == WAIT && done->pipe == wait->pipe && done->peer == wait->peer &&
                 done->flag == wait->flag;
    }
    return value;
}

static bool signalled(const program *p, const state *now, int core, int flag) {
    int taken = count_among(&p->cores[core], now->finished[core], AWAIT, flag);
    for (int other = 0; other < p->core_count; other++) {
        if (partners(p, core, other) &&
            count_among(&p->cores[other], now->finished[other], SIGNAL, flag) <= taken) {
            return false;
        }
    }
    return true;
}

/* A core arrives at a barrier across cores by starting it, and leaves by finishing it. */
static bool all_arrived(const program *p, const state *now, int core) {
    int arrivals = count_among(&p->cores[core], now->started[core], BARRIER_CORES, 0);
    for (int other = 0; other < p->core_count; other++) {
        if (count_among(&p->cores[other], now->started[other], BARRIER_CORES, 0) < arrivals) {
            return false;
        }
    }
    return true;
}

static bool stalls_pipe(const step *current) {
    return current->kind != INSTRUCTION && current->kind != SET && current->kind != SIGNAL;
}

/* Whether a step lets the one behind it in its pipe go ahead. */
static bool out_of_the_way(const program *p, const state *now, int core, int index) {
    bool stalls = stalls_pipe(&p->cores[core].steps[index]);
    return (stalls ? now->finished[core] : now->started[core]) & bit(index);
}

static bool can_issue(const searcher *s, const state *now, int core, int index) {
    if (index == 0) {
        return true;
    }
    const step *previous = &s->program->cores[core].steps[index - 1];
    /* A barrier on S has nothing to wait for, since S does not overlap its own instructions. */
    bool stalls_core =
        previous->pipe == TDP_S && stalls_pipe(previous) && previous->kind != BARRIER;
    return (s->queues && !stalls_core) || out_of_the_way(s->program, now, core, index - 1);
}

static bool can_start(const searcher *s, const state *now, int core, int index) {
    uint64_t ahead = earlier_on_pipe(s, core, index);
    if (ahead && !out_of_the_way(s->program, now, core, 63 - __builtin_clzll(ahead))) {
        return false;
    }
    step_kind kind = s->program->cores[core].steps[index].kind;
    return (kind != BARRIER_ALL && kind != BARRIER_CORES) ||
           all_of(now->finished[core], bit(index) - 1);
}

static bool can_finish(const searcher *s, const state *now, int core, int index) {
    const kernel *k = &s->program->cores[core];
    const step *current = &k->steps[index];
    switch (current->kind) {
    case SET:
    case SIGNAL:
    case BARRIER:
        return all_of(now->finished[core], earlier_on_pipe(s, core, index));
    case WAIT:
        return flag_value(k, now->finished[core], current) > 0;
    case AWAIT:
        return signalled(s->program, now, core, current->flag);
    case BARRIER_CORES:
        return all_arrived(s->program, now, core);
    default:
        return true;
    }
}

/* The steps of a core that may have a move: those under way, and the next to be issued. */
static uint64_t pending(const searcher *s, const state *now, int core) {
    uint64_t whole_kernel = bit(s->program->cores[core].length) - 1;
    return (now->issued[core] << 1 | 1) & ~now->finished[core] & whole_kernel;
}

/* Issues, starts or finishes a pending step, if that is possible now. */
static bool advance(searcher *s, state *now, int core, int index) {
    uint64_t *stage = &now->finished[core];
    bool possible;
    if (!(now->issued[core] & bit(index))) {
        stage = &now->issued[core];
        possible = can_issue(s, now, core, index);
    } else if (!(now->started[core] & bit(index))) {
        stage = &now->started[core];
        possible = can_start(s, now, core, index);
        if (possible && (s->instructions[core] & bit(index))) {
            look_for_race(s, now, (position){core, index});
        }
    } else {
        possible = can_finish(s, now, core, index);
    }
    if (possible) {
        *stage |= bit(index);
    }
    return possible;
}

/* ---- The search ---- */

/* Makes every move but the finish of an instruction. */
static void advance_all_but_finishes(searcher *s, state *now) {
    for (bool moved = true; moved;) {
        moved = false;
        for (int core = 0; core < s->program->core_count; core++) {
            uint64_t in_flight = s->instructions[core] & now->started[core];
            for (uint64_t left = pending(s, now, core) & ~in_flight; left; left &= left - 1) {
                moved |= advance(s, now, core, __builtin_ctzll(left));
            }
        }
    }
}

/* Adds a state to those that will be expanded, unless it has been reached before. */
static void reach(searcher *s, state next) {
    if (s->reduced) {
        advance_all_but_finishes(s, &next);
    }
    uint64_t hash = 0;
    for (int core = 0; core < MAX_CORES; core++) {
        hash += next.issued[core] + 1021 * next.started[core] + 1048573 * next.finished[core];
        hash *= 0x9e3779b97f4a7c15;
    }
    size_t slot = (hash >> 40) % TABLE_SIZE;
    for (; s->table[slot]; slot = (slot + 1) % TABLE_SIZE) {
        if (!memcmp(&s->states[s->table[slot] - 1], &next, sizeof next)) {
            return;
        }
    }
    if (s->state_count == MAX_STATES) {
        s->found.gave_up = true;
        return;
    }
    s->states[s->state_count++] = next;
    s->table[slot] = (uint16_t)s->state_count;
}

static void explore(searcher *s, bool queues) {
    s->queues = queues;
    s->state_count = 0;
    memset(s->table, 0, sizeof s->table);
    reach(s, (state){0});
    for (int i = 0; i < s->state_count && !s->found.gave_up; i++) {
        bool unfinished = false, moved = false;
        for (int core = 0; core < s->program->core_count; core++) {
            for (uint64_t left = pending(s, &s->states[i], core); left; left &= left - 1) {
                state next = s->states[i];
                unfinished = true;
                if (advance(s, &next, core, __builtin_ctzll(left))) {
                    moved = true;
                    reach(s, next);
                }
            }
        }
        s->found.deadlock |= unfinished && !moved;
    }
    s->found.states += s->state_count;
}

findings search(const program *p, bool reduced) {
    static searcher s; /* too large for the stack */
    s.program = p;
    s.reduced = reduced;
    s.found = (findings){0};
    memset(s.on_pipe, 0, sizeof s.on_pipe);
    memset(s.instructions, 0, sizeof s.instructions);
    for (int core = 0; core < p->core_count; core++) {
        for (int i = 0; i < p->cores[core].length; i++) {
            const step *current = &p->cores[core].steps[i];
            s.on_pipe[core][current->pipe] |= bit(i);
            s.instructions[core] |= current->kind == INSTRUCTION ? bit(i) : 0;
        }
    }
    /* A queue may be of any depth. The deepest allows most races, and the shallowest most
     * deadlocks. */
    explore(&s, true);
    explore(&s, false);
    return s.found;
}
