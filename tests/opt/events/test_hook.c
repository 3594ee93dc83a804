/* The hook finds every event of a kernel, those inside queues and those between cores included. */
#include <stdlib.h>
#include <unistd.h>

#include <tilediff/pipe.h>

#include "tests/unit.h"

enum {
    TILES = 3,
    COUNT = 8,
    BYTES = COUNT * sizeof(float),
    BOTH_ROWS = 2 * BYTES,
    TEXT_SIZE = 640
};

static void square(tdp_core *core, void *context) {
    const tdp_ptr *tensors = context;
    tdp_queue in = tdp_queue_open(core, TDP_UB, "in", BYTES, 2, TDP_MTE2, TDP_V);
    tdp_pingpong out = tdp_pingpong_open(core, TDP_UB, "out", BYTES, 2, TDP_V, TDP_MTE3);
    for (ptrdiff_t tile = 0; tile < TILES; tile++) {
        tdp_copy_in(core, tdp_queue_alloc(core, &in), tensors[0], tdp_row(BYTES));
        tdp_enqueue(core, &in);
        tdp_ptr x = tdp_dequeue(core, &in), y = tdp_pingpong_acquire(core, &out);
        tdp_vector(core, TDP_MUL, y, x, x, COUNT);
        tdp_queue_free(core, &in);
        tdp_order(core, TDP_V, TDP_MTE3, "squared");
        tdp_copy_out(core, tdp_offset(tensors[1], tile * BYTES), y, tdp_row(BYTES));
        tdp_pingpong_release(core, &out);
    }
    tdp_queue_close(core, &in);
    tdp_pingpong_close(core, &out);
}

/* Each vector core passes rows to the matrix core through its own row of a workspace. They name
 * their flags differently, so a table that both shared would lose one of the events. */
static void produce(tdp_core *core, void *context) {
    const tdp_ptr *tensors = context;
    tdp_ptr row = tdp_alloc(core, TDP_UB, "row", BYTES);
    tdp_flag filled = tdp_flag_alloc(core, TDP_V, TDP_MTE3, core->subindex ? "second" : "first");
    tdp_barrier_cores(core);
    tdp_fill(core, TDP_V, row, 1.0f, COUNT);
    tdp_set(core, filled);
    tdp_wait(core, filled);
    for (int tile = 0; tile < TILES; tile++) {
        tdp_await(core, 0, "vacant");
        tdp_copy_out(core, tdp_offset(tensors[2], (ptrdiff_t)core->subindex * BYTES), row,
                     tdp_row(BYTES));
        tdp_signal(core, TDP_MTE3, 0, "full");
    }
    tdp_flag_release(core, filled);
}

/* The barrier orders nothing, and is there to show that an event which is not needed passes. */
static void consume(tdp_core *core, void *context) {
    const tdp_ptr *tensors = context;
    tdp_barrier_cores(core);
    for (int tile = 0; tile < TILES; tile++) {
        tdp_signal(core, TDP_MTE2, 0, "vacant");
        tdp_await(core, 0, "full");
        tdp_copy_in(core, tdp_alloc(core, TDP_L1, "rows", BOTH_ROWS), tensors[2],
                    tdp_row(BOTH_ROWS));
    }
}

/* Each of two cores writes its row of the workspace, and then reads the other's. */
static void exchange(tdp_core *core, void *context) {
    const tdp_ptr *tensors = context;
    ptrdiff_t own = (ptrdiff_t)core->index * BYTES;
    tdp_ptr row = tdp_alloc(core, TDP_UB, "row", BYTES);
    tdp_fill(core, TDP_V, row, 1.0f, COUNT);
    tdp_barrier(core, TDP_PIPES);
    tdp_copy_out(core, tdp_offset(tensors[2], own), row, tdp_row(BYTES));
    tdp_barrier_cores(core);
    tdp_copy_in(core, tdp_alloc(core, TDP_UB, "other", BYTES), tdp_offset(tensors[2], BYTES - own),
                tdp_row(BYTES));
}

static td_status run(char *message) {
    float x[COUNT] = {0}, y[TILES][COUNT];
    tdp_config config = {.chip = tdp_find_chip("a2"), .checked = true};
    tdp_machine *machine = tdp_machine_new(&config);
    tdp_ptr tensors[] = {tdp_global(machine, "x", x, sizeof x, TDP_INPUT),
                         tdp_global(machine, "y", y, sizeof y, TDP_OUTPUT),
                         tdp_workspace(machine, "workspace", BOTH_ROWS)};
    tdp_run_phase(machine, 1, square, tensors);
    tdp_run_mixed_phase(machine, 1, consume, produce, tensors);
    tdp_run_phase(machine, 2, exchange, tensors);
    return tdp_machine_finish(machine, message, TEXT_SIZE);
}

static void each_needed_event_gives_its_race(void **state) {
    (void)state;
    char path[] = "/tmp/tilediff-events-XXXXXX", event[TEXT_SIZE], message[TEXT_SIZE];
    int file = mkstemp(path);
    assert_true(file >= 0);
    FILE *list = fdopen(file, "r");
    assert_non_null(list);
    setenv("TILEDIFF_EVENT_LIST", path, 1);
    td_status status = run(message);
    unsetenv("TILEDIFF_EVENT_LIST");
    unlink(path);
    assert_int_equal(status, TD_OK);
    int within_cores = 0, between_cores = 0, unneeded = 0;
    while (fgets(event, sizeof event, list)) {
        event[strcspn(event, "\n")] = '\0';
        setenv("TILEDIFF_IGNORE_EVENT", event, 1);
        status = run(message);
        if (status == TD_OK) {
            assert_non_null(strstr(event, "barrier across cores"));
            unneeded++;
            continue;
        }
        assert_int_equal(status, TD_HAZARD);
        assert_non_null(strstr(message, " race on "));
        if (strstr(event, "vector") || strstr(event, "barrier")) {
            assert_non_null(strstr(message, "\"workspace\""));
            between_cores++;
        } else {
            assert_non_null(strstr(message, strrchr(event, ' ')));
            within_cores++;
        }
    }
    assert_int_equal(within_cores, 6);
    assert_int_equal(between_cores, 3);
    assert_int_equal(unneeded, 1);
    fclose(list);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_needed_event_gives_its_race)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
