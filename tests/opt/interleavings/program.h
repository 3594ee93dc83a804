/* Small random programs for the pipeline machine, and two independent ways to judge one: the
 * machine's checker, and a search of every interleaving. */
#ifndef TESTS_INTERLEAVINGS_PROGRAM_H
#define TESTS_INTERLEAVINGS_PROGRAM_H

#include <tilediff/pipe.h>

enum {
    MAX_CORES = 4,
    MAX_STEPS = 64, /* of one core, so that a set of steps fits in a uint64_t */
    CELLS = 3,      /* of each memory */
    EVENT_IDS = 2   /* the flags used for each ordered pair of pipes */
};

typedef enum { NOTHING, READ, WRITE, ATOMIC_ADD, ACCUMULATE } access_kind;

typedef struct {
    access_kind kind;
    tdp_memory memory;
    unsigned cells; /* a bit for each */
    int fractals;   /* the size of the tile, for ACCUMULATE */
} access;

typedef enum {
    INSTRUCTION,
    SET,
    WAIT,
    BARRIER,
    BARRIER_ALL,
    BARRIER_CORES,
    SIGNAL,
    AWAIT
} step_kind;

typedef struct {
    step_kind kind;
    tdp_pipe pipe;      /* S for BARRIER_ALL, BARRIER_CORES and AWAIT */
    tdp_pipe peer;      /* the other end of a SET or WAIT */
    int flag;           /* of a SET, WAIT, SIGNAL or AWAIT */
    access accesses[2]; /* of an INSTRUCTION: its operand, then its result */
} step;

typedef struct {
    unsigned pipes, memories; /* a bit for each that this kind of core has */
    int length;
    step steps[MAX_STEPS];
} kernel;

typedef struct {
    const tdp_chip *chip;
    /* 0 in a plain phase. In a mixed one, each group is a matrix core and then its vector cores. */
    int group_size;
    int core_count;
    kernel cores[MAX_CORES];
} program;

/* Whether one core is a matrix core, and the other is one of its vector cores. */
static inline bool partners(const program *p, int a, int b) {
    int size = p->group_size;
    return size > 0 && a / size == b / size && (a % size == 0) != (b % size == 0);
}

/* Whether `wait` takes the flag that `set` sets, when both are steps of one core. */
static inline bool same_event(const step *set, const step *wait) {
    return set->kind == SET && wait->kind == WAIT && set->pipe == wait->peer &&
           set->peer == wait->pipe && set->flag == wait->flag;
}

/* Counts a core's signals or awaits of one flag. */
static inline int count_steps(const kernel *k, step_kind kind, int flag) {
    int count = 0;
    for (int i = 0; i < k->length; i++) {
        count += k->steps[i].kind == kind && k->steps[i].flag == flag;
    }
    return count;
}

/* The program of a seed. It may race or deadlock, but it breaks no other rule, except that it may
 * signal one flag from two pipes. */
void generate(program *p, uint64_t seed);

/* Runs the program on the checked machine, and gives what tdp_machine_finish gives. */
td_status interpret(const program *p, char *report, size_t report_size);

typedef struct {
    int core, index;
} position;

typedef struct {
    bool race, deadlock;
    bool gave_up;       /* there were too many states */
    position racers[2]; /* of one race */
    long states;
} findings;

/* Searches the program's reachable states. With `reduced`, it branches only on which instruction
 * finishes next. That loses nothing, since no move ever disables another, and only the finish of an
 * instruction can end a race. Without it, every move is a branch. */
findings search(const program *p, bool reduced);

#endif
