/* The hook finds every event of a kernel, those inside queues and ping-pong buffers included. */
#include <stdlib.h>
#include <unistd.h>

#include <tilediff/pipe.h>

#include "tests/unit.h"

enum { TILES = 3, COUNT = 8, BYTES = COUNT * sizeof(float), TEXT_SIZE = 640 };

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

static td_status run(char *message) {
    float x[COUNT] = {0}, y[TILES][COUNT];
    tdp_config config = {.chip = tdp_find_chip("a2"), .checked = true};
    tdp_machine *machine = tdp_machine_new(&config);
    tdp_ptr tensors[] = {tdp_global(machine, "x", x, sizeof x, TDP_INPUT),
                         tdp_global(machine, "y", y, sizeof y, TDP_OUTPUT)};
    tdp_run_phase(machine, 1, square, tensors);
    return tdp_machine_finish(machine, message, TEXT_SIZE);
}

static void each_ignored_event_gives_its_race(void **state) {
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
    int count = 0;
    for (; fgets(event, sizeof event, list); count++) {
        event[strcspn(event, "\n")] = '\0';
        setenv("TILEDIFF_IGNORE_EVENT", event, 1);
        assert_int_equal(run(message), TD_HAZARD);
        assert_non_null(strstr(message, " race on "));
        assert_non_null(strstr(message, strrchr(event, ' ')));
    }
    assert_int_equal(count, 4);
    fclose(list);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_ignored_event_gives_its_race)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
