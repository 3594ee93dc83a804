/* Random programs, judged by the checker and by a model that has no clocks or intervals: it keeps
 * every access to every byte, and for each step the whole set of steps that precede it.
 * Its regions are strided, run backwards, overlap themselves and straddle pages of the checker. */
#include <stdlib.h>

#include <tilediff/pipe.h>

#include "tests/unit.h"

enum { STEPS = 64, BYTES = 2100, PROGRAMS = 1500 };

typedef uint64_t step_set;
typedef enum { READ, WRITE, ADD, ACCUMULATE, SET, WAIT, BARRIER, NEW_CORE, NEW_PHASE } action;

typedef struct {
    action action;
    tdp_pipe pipe, peer; /* an event runs from pipe to peer */
    size_t offset, fractals;
    tdp_region shape;
} step;

typedef struct {
    step steps[STEPS];
    int count;
    tdp_role role;
    step_set reads[BYTES], writes[BYTES], adds[BYTES];
    step_set on_pipe[TDP_PIPES], finished_for[TDP_PIPES]; /* on this core */
    step_set this_phase, this_core;
    step_set flag_carries[TDP_PIPES][TDP_PIPES];
    bool flag_is_set[TDP_PIPES][TDP_PIPES];
} program;

typedef struct {
    bool unwritten;
    step_set racers;
} verdict;

static size_t draw(uint64_t *seed, size_t choices) {
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    return (size_t)(*seed >> 33) % choices;
}

static size_t list_bytes(const step *s, size_t *bytes) {
    size_t count = 0;
    for (size_t j = 0; j < s->shape.count[1]; j++) {
        for (size_t i = 0; i < s->shape.count[0]; i++) {
            for (size_t b = 0; b < s->shape.bytes; b++) {
                bytes[count++] =
                    s->offset + b + i * (size_t)s->shape.stride[0] + j * (size_t)s->shape.stride[1];
            }
        }
    }
    return count;
}

static verdict judge(const program *p, const step *s) {
    size_t bytes[BYTES];
    step_set changed = 0, read = 0;
    verdict v = {0};
    for (size_t i = list_bytes(s, bytes); i-- > 0;) {
        v.unwritten |= s->action != WRITE && p->role == TDP_OUTPUT && !p->writes[bytes[i]];
        changed |= p->writes[bytes[i]] | (s->action == ADD ? 0 : p->adds[bytes[i]]);
        read |= s->action == READ ? 0 : p->reads[bytes[i]];
    }
    bool large = s->action == ACCUMULATE && s->fractals >= 10;
    step_set in_order = large ? p->on_pipe[s->pipe] & changed : 0;
    v.racers = (changed | read) & p->this_phase & ~p->finished_for[s->pipe] & ~in_order;
    return v;
}

static void append_access(program *p, const step *s, step_set self) {
    size_t bytes[BYTES];
    step_set *by_byte = s->action == READ ? p->reads : s->action == ADD ? p->adds : p->writes;
    for (size_t i = list_bytes(s, bytes); i-- > 0;) {
        by_byte[bytes[i]] |= self;
    }
    p->on_pipe[s->pipe] |= self;
    p->this_core |= self;
    p->this_phase |= self;
}

static void append(program *p, const step *s) {
    if (s->action <= ACCUMULATE) {
        append_access(p, s, (step_set)1 << p->count);
    } else if (s->action == SET) {
        p->flag_is_set[s->pipe][s->peer] = true;
        p->flag_carries[s->pipe][s->peer] = p->on_pipe[s->pipe] | p->finished_for[s->pipe];
    } else if (s->action == WAIT) {
        p->flag_is_set[s->pipe][s->peer] = false;
    } else if (s->action >= NEW_CORE) {
        memset(p->flag_is_set, 0, sizeof p->flag_is_set);
        p->this_core = 0;
        p->this_phase = s->action == NEW_PHASE ? 0 : p->this_phase;
    }
    for (tdp_pipe each = 0; each < TDP_PIPES; each++) {
        if (s->action == WAIT && (s->peer == each || s->peer == TDP_S)) {
            p->finished_for[each] |= p->flag_carries[s->pipe][s->peer];
        } else if (s->action == BARRIER && (s->pipe == each || s->pipe == TDP_PIPES)) {
            p->finished_for[each] |= s->pipe == each ? p->on_pipe[each] : p->this_core;
        } else if (s->action >= NEW_CORE) {
            p->finished_for[each] = p->on_pipe[each] = 0;
        }
    }
    p->steps[p->count++] = *s;
}

/* Mostly a few small rows near a multiple of 1024, so that accesses meet and straddle pages. */
static void draw_access(uint64_t *seed, step *s) {
    s->action = draw(seed, 2) ? READ : WRITE;
    if ((s->pipe == TDP_MTE3 || s->pipe == TDP_FIX) && draw(seed, 2)) {
        s->action = ADD;
    } else if (s->pipe == TDP_M && draw(seed, 2)) {
        s->action = ACCUMULATE;
        s->fractals = 9 + draw(seed, 2);
    }
    s->offset = 1000 + draw(seed, 40);
    s->shape.bytes = 1 + draw(seed, 8);
    for (int level = 0; level < 2; level++) {
        s->shape.count[level] = draw(seed, 2) ? 1 : 1 + draw(seed, 4);
        s->shape.stride[level] = (ptrdiff_t)draw(seed, 25) - 10;
    }
    if (draw(seed, 20) == 0) {
        s->offset = draw(seed, 1100);
        s->shape = tdp_bytes((tdp_ptr){0}, 1 + draw(seed, BYTES - s->offset));
    }
}

static step draw_step(uint64_t *seed, const program *p, const tdp_pipe *pipes) {
    step s = {.pipe = pipes[draw(seed, 3)]};
    s.peer = pipes[draw(seed, 3)];
    size_t kind = draw(seed, 100);
    if (kind < 50 && s.pipe != s.peer) {
        s.action = p->flag_is_set[s.pipe][s.peer] ? WAIT : SET;
    } else if (kind < 85 && s.pipe != TDP_S) { /* test_scalar_cache.c has the accesses of S */
        draw_access(seed, &s);
    } else if (kind < 98) {
        s.action = BARRIER;
        s.pipe = kind == 97 ? TDP_PIPES : s.pipe;
    } else {
        s.action = kind == 98 ? NEW_CORE : NEW_PHASE;
    }
    return s;
}

typedef struct {
    const step *steps;
    int next, count;
    tdp_ptr memory;
    int racer; /* the index of the earlier step that a race names */
} player;

static void play_access(tdp_core *core, const player *at, const step *s) {
    tdp_region region = s->shape;
    region.start = tdp_offset(at->memory, (ptrdiff_t)s->offset);
    assert_true(tdp_declare(core, s->pipe, "step", tdp_make_site("index", at->next)));
    if (s->action == ACCUMULATE) {
        tdp_accumulates(core, region, s->fractals);
    } else {
        (s->action == READ    ? tdp_reads_indices
         : s->action == WRITE ? tdp_writes
                              : tdp_adds)(core, region);
    }
    tdp_admit(core);
}

static void play_core(tdp_core *core, void *context) {
    player *at = context;
    tdp_flag flags[TDP_PIPES][TDP_PIPES];
    bool pending[TDP_PIPES][TDP_PIPES] = {{false}};
    for (; at->next < at->count && at->steps[at->next].action < NEW_CORE; at->next++) {
        const step *s = &at->steps[at->next];
        if (s->action == BARRIER) {
            tdp_barrier(core, s->pipe);
        } else if (s->action == SET) {
            flags[s->pipe][s->peer] = tdp_flag_alloc(core, s->pipe, s->peer, "flag");
            tdp_set(core, flags[s->pipe][s->peer]);
            pending[s->pipe][s->peer] = true;
        } else if (s->action == WAIT) {
            tdp_wait(core, flags[s->pipe][s->peer]);
            tdp_flag_release(core, flags[s->pipe][s->peer]);
            pending[s->pipe][s->peer] = false;
        } else {
            play_access(core, at, s);
        }
    }
    at->next++;
    for (int i = 0; i < TDP_PIPES * TDP_PIPES; i++) {
        if (pending[i / TDP_PIPES][i % TDP_PIPES]) {
            tdp_wait(core, flags[i / TDP_PIPES][i % TDP_PIPES]);
            tdp_flag_release(core, flags[i / TDP_PIPES][i % TDP_PIPES]);
        }
    }
}

static void note_racer(void *context, const tdp_step *seen) {
    player *at = context;
    if (seen->kind == TDP_STEP_HAZARD && at->racer < 0) {
        at->racer = seen->site.line;
    }
}

/* Runs the program with one more step, and holds the checker to the model's verdict on it. */
static void check_with(program *p, const step *last, verdict want) {
    p->steps[p->count] = *last;
    player at = {.steps = p->steps, .count = p->count + 1, .racer = -1};
    /* One core has every pipe, and every pipe reaches the tensor. */
    tdp_chip chip = *tdp_find_chip("host");
    chip.vector_cores = 0;
    memset(chip.read_only, 0, sizeof chip.read_only);
    tdp_config config = {&chip, true, false, 1, note_racer, &at, NULL};
    tdp_machine *machine = tdp_machine_new(&config);
    char data[BYTES] = {0}, message[640] = "";
    at.memory = tdp_global(machine, "memory", data, BYTES, p->role);
    for (bool well = true; well && at.next < at.count;) {
        int cores = 1;
        for (int i = at.next; i < at.count && p->steps[i].action != NEW_PHASE; i++) {
            cores += p->steps[i].action == NEW_CORE;
        }
        well = tdp_run_phase(machine, cores, play_core, &at);
    }
    td_status status = tdp_machine_finish(machine, message, sizeof message);
    bool agrees = status == TD_OK ? !want.unwritten && !want.racers
                  : at.racer >= 0 ? want.racers >> at.racer & 1
                                  : want.unwritten && strstr(message, "nothing had written");
    if (at.racer >= 0 && (p->this_core >> at.racer & 1)) {
        agrees &= want.racers >> at.racer == 1; /* within a core, the latest is named */
    }
    if (!agrees) {
        fail_msg("at step %d the model has racers %llx and unwritten %d; the checker says '%s'",
                 p->count, (unsigned long long)want.racers, want.unwritten, message);
    }
}

/* A faulty step is checked and then dropped, so that programs grow long and stay nearly right. */
static void the_checker_agrees_with_the_model(void **state) {
    (void)state;
    int races = 0, unwritten = 0, clean = 0;
    for (uint64_t number = 0; number < PROGRAMS; number++) {
        uint64_t seed = number;
        program *p = calloc(1, sizeof *p);
        assert_non_null(p);
        p->role = number % 4 ? TDP_INOUT : TDP_OUTPUT;
        tdp_pipe pipes[3];
        for (int i = 0; i < 3; i++) {
            pipes[i] = (tdp_pipe)draw(&seed, TDP_PIPES);
        }
        while (p->count < STEPS) {
            step s = draw_step(&seed, p, pipes);
            verdict v = {0};
            if (s.action <= ACCUMULATE) {
                v = judge(p, &s);
                check_with(p, &s, v);
                races += v.racers != 0;
                unwritten += v.unwritten;
                clean += !v.racers && !v.unwritten;
            }
            if (!v.racers && !v.unwritten) {
                append(p, &s);
            }
        }
        free(p);
    }
    print_message("%d races, %d unwritten reads, %d clean accesses\n", races, unwritten, clean);
    assert_true(races > PROGRAMS && unwritten > PROGRAMS && clean > PROGRAMS);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_checker_agrees_with_the_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
