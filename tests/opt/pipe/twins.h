/* Runs a tiny kernel twice: broken, when it must get its report, and correct, when it must not. */
#ifndef TD_TESTS_OPT_PIPE_TWINS_H
#define TD_TESTS_OPT_PIPE_TWINS_H

#include <fnmatch.h>

#include <tilediff/pipe.h>

#include "core/error.h"
#include "tests/unit.h"

enum { COUNT = 64, BYTES = COUNT * sizeof(float), MESSAGE_SIZE = 640, CHIPS = 5 };

/* For run_twin: 0 threads of the fast executor stands for the checked one. */
enum { CHECKED = 0, MOST_THREADS = 3 };

typedef struct {
    bool broken;
    /* An input, an output, and an output that starts as zeros. They lie one after another, and each
     * starts a cache line. */
    tdp_ptr x, y, sums;
    tdp_ptr other; /* for `add_tensors` to set */
} scene;

#define KERNEL(name) static void name(tdp_core *core, __attribute__((unused)) const scene *s)

typedef struct {
    void (*kernel)(tdp_core *core, const scene *s);
    const char *report; /* a shell pattern */
    /* If given, the phase is mixed and `kernel` runs on its matrix cores. */
    void (*vector_kernel)(tdp_core *core, const scene *s);
    int cores; /* or groups; 0 is 1 */
    bool auto_sync;
    bool also_fast;           /* the fast executor makes the report too */
    const char *chip;         /* NULL is a2 */
    const tdp_chip *own_chip; /* in place of `chip` */
    const char *right_chip;   /* if the correct twin runs on another chip */
    void (*add_tensors)(tdp_machine *machine, scene *s);
} twin;

typedef struct {
    const twin *pair;
    scene scene;
} twin_run;

static inline const tdp_chip *nth_chip(int n) {
    static const char *const names[CHIPS] = {"310p", "a2", "950", "host", "tiny"};
    return tdp_find_chip(names[n]);
}

/* Finishes the machine, whose message must match a shell pattern. */
static inline void assert_outcome(tdp_machine *machine, td_status expected, const char *pattern) {
    char message[MESSAGE_SIZE] = "";
    td_status status = tdp_machine_finish(machine, message, sizeof message);
    if (status != expected || fnmatch(pattern, message, 0) != 0) {
        fail_msg("wanted '%s', got '%s' with status %d", pattern, message, status);
    }
}

static inline void enter_twin(tdp_core *core, void *context) {
    const twin_run *run = context;
    run->pair->kernel(core, &run->scene);
}

static inline void enter_vector_twin(tdp_core *core, void *context) {
    const twin_run *run = context;
    run->pair->vector_kernel(core, &run->scene);
}

static inline const tdp_chip *chip_of_twin(const twin *pair, bool broken) {
    if (!broken && pair->right_chip) {
        return tdp_find_chip(pair->right_chip);
    }
    return pair->own_chip ? pair->own_chip : tdp_find_chip(pair->chip ? pair->chip : "a2");
}

static inline td_status run_twin(const twin *pair, bool broken, int threads, char *message) {
    _Alignas(TDP_CACHE_LINE) float memory[3][COUNT] = {{0}};
    tdp_config config = {.chip = chip_of_twin(pair, broken),
                         .checked = threads == CHECKED,
                         .auto_sync = pair->auto_sync,
                         .threads = threads};
    tdp_machine *machine = tdp_machine_new(&config);
    twin_run run = {pair, .scene.broken = broken};
    run.scene.x = tdp_global(machine, "x", memory[0], BYTES, TDP_INPUT);
    run.scene.y = tdp_global(machine, "y", memory[1], BYTES, TDP_OUTPUT);
    run.scene.sums = tdp_global(machine, "sums", memory[2], BYTES, TDP_INOUT);
    if (pair->add_tensors) {
        pair->add_tensors(machine, &run.scene);
    }
    int cores = pair->cores ? pair->cores : 1;
    if (pair->vector_kernel) {
        tdp_run_mixed_phase(machine, cores, enter_twin, enter_vector_twin, &run);
    } else {
        tdp_run_phase(machine, cores, enter_twin, &run);
    }
    message[0] = '\0';
    return tdp_machine_finish(machine, message, MESSAGE_SIZE);
}

static inline void check_twins(const twin *pairs, size_t count) {
    int wrong = 0;
    for (const twin *pair = pairs; pair < pairs + count; pair++) {
        for (int threads = CHECKED; threads <= MOST_THREADS; threads++) {
            char message[MESSAGE_SIZE];
            if (run_twin(pair, false, threads, message) != TD_OK) {
                print_error("the correct twin of '%s' gave '%s'\n", pair->report, message);
                wrong++;
            }
            if ((threads == CHECKED || pair->also_fast) &&
                (run_twin(pair, true, threads, message) != TD_HAZARD ||
                 fnmatch(pair->report, message, 0) != 0)) {
                print_error("wanted '%s', got '%s'\n", pair->report, message);
                wrong++;
            }
        }
    }
    assert_int_equal(wrong, 0);
}

#endif
