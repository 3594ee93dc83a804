/* Draws a program. It adds instructions one by one, each with just enough synchronisation that the
 * search finds no race, and then damages up to two steps. So most programs are either barely right
 * or barely wrong. */
#include <string.h>

#include "program.h"

enum {
    /* No synchronisation is added once a core is this long. That leaves room for the remaining
     * instructions, and for a wait for each set. */
    LONG_KERNEL = 20,
    MAX_INSTRUCTIONS = 9,
    MATRIX_PIPES = 1 << TDP_S | 1 << TDP_MTE2 | 1 << TDP_MTE1 | 1 << TDP_M | 1 << TDP_FIX,
    VECTOR_PIPES = 1 << TDP_S | 1 << TDP_MTE2 | 1 << TDP_V | 1 << TDP_MTE3,
    MATRIX_MEMORIES = 1 << TDP_L1 | 1 << TDP_L0A | 1 << TDP_L0C | 1 << TDP_GLOBAL,
    VECTOR_MEMORIES = 1 << TDP_UB | 1 << TDP_GLOBAL
};

typedef struct {
    program *program;
    uint64_t random;
    bool shared_flags; /* whether different pipes may signal one flag */
} generator;

/* A number below `limit`, by SplitMix64. */
static int below(generator *g, int limit) {
    uint64_t z = g->random += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return (int)((z ^ z >> 31) % (uint64_t)limit);
}

static bool one_in(generator *g, int n) {
    return below(g, n) == 0;
}

/* The index of one of the set bits. */
static int member_of(generator *g, unsigned set) {
    for (int skipped = below(g, __builtin_popcount(set)); skipped > 0; skipped--) {
        set &= set - 1;
    }
    return __builtin_ctz(set);
}

static void insert(kernel *k, int index, step added) {
    memmove(&k->steps[index + 1], &k->steps[index], (size_t)(k->length - index) * sizeof added);
    k->steps[index] = added;
    k->length++;
}

static void append(kernel *k, step added) {
    insert(k, k->length, added);
}

static step take_out(kernel *k, int index) {
    step taken = k->steps[index];
    k->length--;
    memmove(&k->steps[index], &k->steps[index + 1], (size_t)(k->length - index) * sizeof taken);
    return taken;
}

/* ---- Cores and instructions ---- */

static void draw_cores(generator *g) {
    static const char *const chips[] = {"310p", "a2", "a2", "950", "950", "host"};
    program *p = g->program;
    p->chip = tdp_find_chip(chips[below(g, sizeof chips / sizeof *chips)]);
    bool two_kinds = p->chip->vector_cores > 0;
    p->group_size = two_kinds && !one_in(g, 4) ? 1 + p->chip->vector_cores : 0;
    if (p->group_size) {
        p->core_count = p->group_size * (1 + below(g, MAX_CORES / p->group_size));
    } else {
        p->core_count = 2 + below(g, 2);
    }
    unsigned present = 0;
    for (int pipe = 0; pipe < TDP_PIPES; pipe++) {
        present |= p->chip->reaches[pipe] ? 1u << pipe : 0;
    }
    for (int core = 0; core < p->core_count; core++) {
        kernel *k = &p->cores[core];
        bool matrix = p->group_size ? core % p->group_size == 0 : one_in(g, 2);
        bool has_matrix = matrix || !two_kinds, has_vector = !matrix || !two_kinds;
        k->pipes = present & ((has_matrix ? MATRIX_PIPES : 0) | (has_vector ? VECTOR_PIPES : 0));
        k->memories = (has_matrix ? MATRIX_MEMORIES : 0) | (has_vector ? VECTOR_MEMORIES : 0);
        k->length = 0;
    }
}

static access draw_access(generator *g, const kernel *k, tdp_pipe pipe, access_kind kind) {
    unsigned memories = g->program->chip->reaches[pipe] & k->memories;
    access drawn = {.kind = kind, .memory = (tdp_memory)member_of(g, memories)};
    drawn.cells = one_in(g, 2) ? 1u << below(g, CELLS) : 1u + (unsigned)below(g, (1 << CELLS) - 1);
    if (kind == WRITE && (pipe == TDP_MTE3 || pipe == TDP_FIX) && one_in(g, 2)) {
        drawn.kind = ATOMIC_ADD;
        drawn.memory = TDP_GLOBAL;
    } else if (kind == WRITE && pipe == TDP_M && one_in(g, 2)) {
        drawn.kind = ACCUMULATE;
        drawn.memory = TDP_L0C;
        drawn.fractals = TDP_SMALL_TILE - below(g, 2);
    }
    return drawn;
}

static step draw_instruction(generator *g, const kernel *k) {
    step drawn = {.kind = INSTRUCTION, .pipe = (tdp_pipe)member_of(g, k->pipes)};
    int shape = below(g, 3); /* it reads, writes, or does both */
    if (shape != 1) {
        drawn.accesses[0] = draw_access(g, k, drawn.pipe, READ);
    }
    if (shape != 0) {
        drawn.accesses[1] = draw_access(g, k, drawn.pipe, WRITE);
    }
    return drawn;
}

/* ---- Synchronisation ---- */

/* Inserts a step somewhere after step `after`, and gives its index. */
static int insert_after(generator *g, kernel *k, int after, step added) {
    int index = after + 1 + below(g, k->length - after);
    insert(k, index, added);
    return index;
}

/* Adds a set and a wait after step `after`, and gives the index of the wait. */
static int add_event(generator *g, kernel *k, int after, tdp_pipe from, tdp_pipe to) {
    int flag = below(g, EVENT_IDS);
    int set =
        insert_after(g, k, after, (step){.kind = SET, .pipe = from, .peer = to, .flag = flag});
    return insert_after(g, k, set, (step){.kind = WAIT, .pipe = to, .peer = from, .flag = flag});
}

/* Orders step `after`, on pipe `from`, before what pipe `to` is given next. */
static void order_in_core(generator *g, kernel *k, int after, tdp_pipe from, tdp_pipe to) {
    if (one_in(g, 8)) {
        insert_after(g, k, after, (step){.kind = BARRIER_ALL});
    } else if (one_in(g, 4)) {
        tdp_pipe via = (tdp_pipe)member_of(g, k->pipes & ~(1u << from | 1u << to));
        after = add_event(g, k, after, from, via);
        if (via != TDP_S || one_in(g, 2)) {
            add_event(g, k, after, via, to);
        }
    } else if (from == to) {
        insert_after(g, k, after, (step){.kind = BARRIER, .pipe = from});
    } else {
        add_event(g, k, after, from, to);
    }
}

/* Orders step `after` of a core, on `pipe`, before what its partners issue next. Every vector core
 * of a group takes part, as the matrix core signals and awaits them all. */
static void order_partners(generator *g, int core, int after, tdp_pipe pipe) {
    program *p = g->program;
    kernel *k = &p->cores[core];
    if (one_in(g, 4)) {
        tdp_pipe via = (tdp_pipe)member_of(g, k->pipes & ~(1u << pipe));
        after = add_event(g, k, after, pipe, via);
        pipe = via;
    }
    int flag = g->shared_flags ? 0 : (int)pipe;
    step signal = {.kind = SIGNAL, .pipe = pipe, .flag = flag};
    insert_after(g, k, after, signal);
    for (int other = 0; other < p->core_count; other++) {
        if (partners(p, core, other)) {
            append(&p->cores[other], (step){.kind = AWAIT, .flag = flag});
        } else if (other != core && other / p->group_size == core / p->group_size) {
            append(&p->cores[other], signal);
        }
    }
}

/* Tries to order the instruction at `first` before the next that `core` gives to `pipe`. */
static void order(generator *g, position first, int core, tdp_pipe pipe) {
    program *p = g->program;
    tdp_pipe from = p->cores[first.core].steps[first.index].pipe;
    if (first.core == core) {
        order_in_core(g, &p->cores[core], first.index, from, pipe);
    } else if (p->group_size && first.core / p->group_size == core / p->group_size &&
               !one_in(g, 6)) {
        order_partners(g, first.core, first.index, from);
        if (!partners(p, first.core, core)) {
            int matrix = core - core % p->group_size;
            order_partners(g, matrix, p->cores[matrix].length - 1,
                           (tdp_pipe)member_of(g, p->cores[matrix].pipes));
        }
    } else {
        for (int each = 0; each < p->core_count; each++) {
            append(&p->cores[each], (step){.kind = BARRIER_CORES});
        }
    }
}

static bool has_room(const program *p) {
    for (int core = 0; core < p->core_count; core++) {
        if (p->cores[core].length >= LONG_KERNEL) {
            return false;
        }
    }
    return true;
}

static void add_instruction(generator *g, int core) {
    kernel *k = &g->program->cores[core];
    step added = draw_instruction(g, k);
    while (has_room(g->program)) {
        append(k, added);
        findings found = search(g->program, true);
        if (!found.race) {
            return;
        }
        k->length--;
        bool first_is_new = found.racers[0].core == core && found.racers[0].index == k->length;
        position earlier = found.racers[first_is_new ? 1 : 0];
        order(g, earlier, core, added.pipe);
    }
}

/* ---- Damage ---- */

/* Drops a step that synchronises, moves it, or gives it to another pipe. */
static void damage(generator *g) {
    kernel *k = &g->program->cores[below(g, g->program->core_count)];
    unsigned candidates = 0;
    for (int i = 0; i < k->length; i++) {
        candidates |= k->steps[i].kind != INSTRUCTION ? 1u << i : 0;
    }
    if (!candidates) {
        return;
    }
    int index = member_of(g, candidates);
    step taken = take_out(k, index);
    if ((taken.kind == BARRIER || taken.kind == SIGNAL) && one_in(g, 2)) {
        taken.pipe = (tdp_pipe)member_of(g, k->pipes);
        insert(k, index, taken);
    } else if (one_in(g, 2)) {
        insert_after(g, k, -1, taken);
    }
}

/* A set must be waited for before its flag is set again, and before the kernel ends. Where it is
 * not, this moves a later wait up, or adds one. */
static void wait_for_every_set(kernel *k) {
    for (int i = 0; i < k->length; i++) {
        step set = k->steps[i];
        step wait = {.kind = WAIT, .pipe = set.peer, .peer = set.pipe, .flag = set.flag};
        int again = i + 1;
        while (again < k->length && !same_event(&set, &k->steps[again]) &&
               !same_event(&k->steps[again], &wait)) {
            again++;
        }
        if (set.kind != SET || (again < k->length && k->steps[again].kind == WAIT)) {
            continue;
        }
        for (int late = again; late < k->length; late++) {
            if (same_event(&set, &k->steps[late])) {
                take_out(k, late);
                break;
            }
        }
        insert(k, again, wait);
    }
}

/* Appends an await for each signal that would be left over. */
static void await_every_signal(program *p, int core) {
    kernel *k = &p->cores[core];
    for (int other = 0; other < p->core_count; other++) {
        for (int flag = 0; flag < TDP_PIPES && partners(p, core, other); flag++) {
            while (count_steps(k, AWAIT, flag) < count_steps(&p->cores[other], SIGNAL, flag)) {
                append(k, (step){.kind = AWAIT, .flag = flag});
            }
        }
    }
}

void generate(program *p, uint64_t seed) {
    generator g = {.program = p, .random = seed};
    draw_cores(&g);
    g.shared_flags = one_in(&g, 2);
    /* In some programs one core does most of the work, so that its pipes meet more often. */
    int busy_core = one_in(&g, 3) ? below(&g, p->core_count) : -1;
    for (int left = MAX_INSTRUCTIONS - below(&g, 4); left > 0; left--) {
        add_instruction(&g,
                        busy_core >= 0 && !one_in(&g, 5) ? busy_core : below(&g, p->core_count));
    }
    for (int left = one_in(&g, 4) ? 0 : 1 + below(&g, 2); left > 0; left--) {
        damage(&g);
    }
    for (int core = 0; core < p->core_count; core++) {
        wait_for_every_set(&p->cores[core]);
        await_every_signal(p, core);
    }
}
