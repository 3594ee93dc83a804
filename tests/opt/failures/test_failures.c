/* Injects a hazard or a failed allocation into each seed case of the corpus, at many points of
 * the call. `opt` must survive it and report it. */
#include <glob.h>

#include <tilediff/pipe.h>

#include "tests/opt/direct.h"

enum { UNTOUCHED = 0xff, MAX_STEPS = 200 };

/* Each counter counts calls down to the one that is made to fail, and 0 turns it off. They are
 * global because the linker's wrappers take no context. */
static int instructions_left, allocations_left;

static bool is_due(int *left) {
    return *left > 0 && --*left == 0;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
void __real_tdp_check_instruction(tdp_core *core, tdp_pipe pipe, const char *name, tdp_site site);
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *old, size_t size);
void *__real_aligned_alloc(size_t alignment, size_t size);

void __wrap_tdp_check_instruction(tdp_core *core, tdp_pipe pipe, const char *name, tdp_site site) {
    __real_tdp_check_instruction(core, is_due(&instructions_left) ? TDP_PIPES : pipe, name, site);
}

void *__wrap_malloc(size_t size) {
    return is_due(&allocations_left) ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size) {
    return is_due(&allocations_left) ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *old, size_t size) {
    return is_due(&allocations_left) ? NULL : __real_realloc(old, size);
}

void *__wrap_aligned_alloc(size_t alignment, size_t size) {
    return is_due(&allocations_left) ? NULL : __real_aligned_alloc(alignment, size);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

typedef struct {
    trial t;
    td_placement placements[TD_MAX_TENSORS];
    void *data[TD_MAX_TENSORS];
    td_call_frame frame;
    char message[TEXT_SIZE];
} seed;

/* Uses the contiguous layout, so that each tensor has its own memory, and one thread, so that
 * the counters count in a fixed order. */
static void load_seed(seed *s, const char *path) {
    td_error error;
    succeed(td_case_read(&s->t.c, path, TD_DEFAULT_LIMITS, &error), &error);
    td_tuning_set(&s->t.c.tuning, "executor", "checked");
    td_tuning_set(&s->t.c.tuning, "threads", NULL);
    s->t.c.layout = TD_CONTIGUOUS;
    trial_fill(&s->t);
    for (int i = 0; i < s->t.operands.count; i++) {
        if (s->t.operands.at[i].rank > 0) {
            s->data[i] = place_tensor(&s->t, i, &s->placements[i]);
        }
    }
    td_call_build(&s->frame, &s->t.c, &s->t.operands, s->placements, s->data);
    s->frame.call.message = s->message;
    s->frame.call.message_size = sizeof s->message;
}

static void for_each_seed(void (*check)(seed *s)) {
    glob_t paths;
    assert_int_equal(glob("corpus/seeds/*/*.json", 0, NULL, &paths), 0);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        seed s = {0};
        load_seed(&s, paths.gl_pathv[i]);
        check(&s);
        for (int tensor = 0; tensor < TD_MAX_TENSORS; tensor++) {
            free(s.data[tensor]);
        }
        trial_free(&s.t);
    }
    globfree(&paths);
}

/* Runs the case with a failure injected at `step`, and checks the status and the message.
 * Returns false if the call ended before that step. */
static bool fails_at(seed *s, int *left, int step, td_status expected, const char *words) {
    *left = step;
    td_status status = tilediff_run(&s->frame.call);
    bool happened = *left == 0;
    *left = 0;
    assert_int_equal(status, happened ? expected : TD_OK);
    if (happened && !strstr(s->message, words)) {
        fail_msg("%s, step %d: %s", s->t.c.shape.op->name, step, s->message);
    }
    return happened;
}

static void check_hazards(seed *s) {
    assert_true(fails_at(s, &instructions_left, 1, TD_HAZARD, "no such pipe"));
    const unsigned char *output = s->data[s->t.output];
    for (int64_t i = 0; i < s->placements[s->t.output].span; i++) {
        assert_int_equal(output[i], UNTOUCHED);
    }
    int step = 2;
    while (step < MAX_STEPS && fails_at(s, &instructions_left, step, TD_HAZARD, "no such pipe")) {
        step *= 2;
    }
}

static void check_allocations(seed *s) {
    int step = 1;
    while (step < MAX_STEPS && fails_at(s, &allocations_left, step, TD_FAILED, "memory")) {
        step += 1 + step / 8;
    }
    assert_true(step > 1);
}

static void nothing_runs_after_a_hazard(void **state) {
    (void)state;
    for_each_seed(check_hazards);
}

static void a_failed_allocation_fails_the_call(void **state) {
    (void)state;
    for_each_seed(check_allocations);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(nothing_runs_after_a_hazard),
                                       cmocka_unit_test(a_failed_allocation_fails_the_call)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
