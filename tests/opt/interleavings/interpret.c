/* Runs a program on the checked machine. Only races and deadlocks are to be compared, so it gives
 * no cause for other reports: all memory starts defined, a product may start at any cell, each cell
 * is one line of the scalar cache, and S flushes each line as soon as it has used it. */
#include "program.h"

enum { CELL_BYTES = TDP_CACHE_LINE, MEMORY_BYTES = CELLS * CELL_BYTES };

typedef struct {
    const program *program;
    tdp_ptr tensors[2]; /* two names for the same global memory */
} launch;

typedef struct {
    tdp_core *core;
    tdp_ptr memories[TDP_GLOBAL + 1];
    bool allocated[TDP_PIPES][TDP_PIPES][EVENT_IDS];
    tdp_flag flags[TDP_PIPES][TDP_PIPES][EVENT_IDS];
} resources;

static void allocate_and_fill(resources *r, const kernel *k) {
    static const tdp_pipe writers[TDP_MEMORIES] = {
        [TDP_UB] = TDP_V, [TDP_L1] = TDP_MTE2, [TDP_L0A] = TDP_MTE1, [TDP_L0C] = TDP_M};
    for (int memory = 0; memory < TDP_MEMORIES; memory++) {
        if (k->memories & 1u << memory) {
            r->memories[memory] = tdp_alloc(r->core, (tdp_memory)memory, "cells", MEMORY_BYTES);
            tdp_declare(r->core, writers[memory], "fill", TDP_HERE);
            tdp_writes(r->core, tdp_bytes(r->memories[memory], MEMORY_BYTES));
            tdp_admit(r->core);
        }
    }
    tdp_barrier(r->core, TDP_PIPES);
}

static tdp_flag flag_of(resources *r, tdp_pipe from, tdp_pipe to, int id) {
    if (!r->allocated[from][to][id]) {
        r->allocated[from][to][id] = true;
        r->flags[from][to][id] = tdp_flag_alloc(r->core, from, to, "event");
    }
    return r->flags[from][to][id];
}

static void release_flags(resources *r) {
    for (int from = 0; from < TDP_PIPES; from++) {
        for (int to = 0; to < TDP_PIPES; to++) {
            for (int id = 0; id < EVENT_IDS; id++) {
                if (r->allocated[from][to][id]) {
                    tdp_flag_release(r->core, r->flags[from][to][id]);
                }
            }
        }
    }
}

/* Any set of three cells is evenly spaced, so it is one region with a row for each cell. */
static tdp_region region_of(const resources *r, access a) {
    int first = __builtin_ctz(a.cells);
    ptrdiff_t stride = a.cells >> first & 2 ? CELL_BYTES : 2 * CELL_BYTES;
    return tdp_rows(tdp_offset(r->memories[a.memory], first * CELL_BYTES), CELL_BYTES,
                    (size_t)__builtin_popcount(a.cells), stride);
}

static void perform(resources *r, const step *instruction, tdp_site site) {
    bool global = false;
    tdp_declare(r->core, instruction->pipe, "instruction", site);
    for (int i = 0; i < 2; i++) {
        access a = instruction->accesses[i];
        global |= a.kind != NOTHING && a.memory == TDP_GLOBAL;
        if (a.kind == READ) {
            tdp_reads(r->core, region_of(r, a));
        } else if (a.kind == WRITE) {
            tdp_writes(r->core, region_of(r, a));
        } else if (a.kind == ATOMIC_ADD) {
            tdp_adds(r->core, region_of(r, a));
        } else if (a.kind == ACCUMULATE) {
            tdp_accumulates(r->core, region_of(r, a), (size_t)a.fractals);
        }
    }
    tdp_admit(r->core);
    if (global && instruction->pipe == TDP_S) {
        tdp_flush_at(r->core, r->memories[TDP_GLOBAL], MEMORY_BYTES, site);
    }
}

static void run_step(resources *r, const step *s, tdp_site site) {
    switch (s->kind) {
    case INSTRUCTION:
        perform(r, s, site);
        break;
    case SET:
        tdp_set_at(r->core, flag_of(r, s->pipe, s->peer, s->flag), site);
        break;
    case WAIT:
        tdp_wait_at(r->core, flag_of(r, s->peer, s->pipe, s->flag), site);
        break;
    case BARRIER:
        tdp_barrier_at(r->core, s->pipe, site);
        break;
    case BARRIER_ALL:
        tdp_barrier_at(r->core, TDP_PIPES, site);
        break;
    case BARRIER_CORES:
        tdp_barrier_cores_at(r->core, site);
        break;
    case SIGNAL:
        tdp_signal_at(r->core, s->pipe, s->flag, "signal", site);
        break;
    case AWAIT:
        tdp_await_at(r->core, s->flag, "signal", site);
        break;
    }
}

static void run_kernel(tdp_core *core, const launch *l, int number) {
    static const char *const files[MAX_CORES] = {"core0", "core1", "core2", "core3"};
    const kernel *k = &l->program->cores[number];
    resources r = {.core = core};
    allocate_and_fill(&r, k);
    for (int i = 0; i < k->length; i++) {
        r.memories[TDP_GLOBAL] = l->tensors[i % 2];
        run_step(&r, &k->steps[i], tdp_make_site(files[number], i));
    }
    release_flags(&r);
}

static void plain_core(tdp_core *core, void *context) {
    run_kernel(core, context, core->index);
}

static void matrix_core(tdp_core *core, void *context) {
    const launch *l = context;
    run_kernel(core, l, core->index * l->program->group_size);
}

static void vector_core(tdp_core *core, void *context) {
    const launch *l = context;
    run_kernel(core, l, core->index * l->program->group_size + 1 + core->subindex);
}

td_status interpret(const program *p, char *report, size_t report_size) {
    _Alignas(CELL_BYTES) char global[MEMORY_BYTES] = {0};
    tdp_chip chip = *p->chip;
    chip.product_alignment = CELL_BYTES;
    memset(chip.read_only, 0, sizeof chip.read_only);
    tdp_machine *machine = tdp_machine_new(&(tdp_config){.chip = &chip, .checked = true});
    launch l = {.program = p};
    l.tensors[0] = tdp_global(machine, "x", global, sizeof global, TDP_INOUT);
    l.tensors[1] = tdp_global(machine, "alias of x", global, sizeof global, TDP_INOUT);
    if (p->group_size) {
        tdp_run_mixed_phase(machine, p->core_count / p->group_size, matrix_core, vector_core, &l);
    } else {
        tdp_run_phase(machine, p->core_count, plain_core, &l);
    }
    return tdp_machine_finish(machine, report, report_size);
}
