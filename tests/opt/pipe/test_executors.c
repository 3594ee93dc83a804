/* Whole kernels give the same, right values on both executors and on threads. */
#include <math.h>
#include <threads.h>
#include <unistd.h>

#include <tilediff/pipe.h>

#include "tests/unit.h"

enum { COUNT = 1003, TILE = 16, CORES = 7, SIDE = 8, K_TILES = 5 };

typedef struct {
    tdp_ptr x, y;
} tensors;

static tdp_machine *new_machine(const char *chip, bool checked, int threads) {
    tdp_config config = {.chip = tdp_find_chip(chip), .checked = checked, .threads = threads};
    return tdp_machine_new(&config);
}

static void finish_well(tdp_machine *machine) {
    char message[640] = "";
    td_status status = tdp_machine_finish(machine, message, sizeof message);
    assert_string_equal(message, "");
    assert_int_equal(status, TD_OK);
}

static void clear_y(tdp_core *core, void *context) {
    const tensors *t = context;
    tdp_ptr zeros = tdp_alloc(core, TDP_UB, "zeros", COUNT * sizeof(float));
    tdp_fill(core, TDP_V, zeros, 0, COUNT);
    tdp_order(core, TDP_V, TDP_MTE3, "cleared");
    tdp_pad_out(core, t->y, zeros, tdp_row(COUNT * sizeof(float)));
}

/* Every core adds x * x to y. */
static void add_squares(tdp_core *core, void *context) {
    const tensors *t = context;
    tdp_queue in = tdp_queue_open(core, TDP_UB, "in", TILE * sizeof(float), 2, TDP_MTE2, TDP_V);
    tdp_queue out = tdp_queue_open(core, TDP_UB, "out", TILE * sizeof(float), 1, TDP_V, TDP_MTE3);
    tdp_atomic_mode(core, true);
    for (ptrdiff_t start = 0; start < COUNT; start += TILE) {
        size_t count = COUNT - start < TILE ? COUNT - start : TILE;
        tdp_copy row = tdp_row(count * sizeof(float));
        tdp_pad_in(core, tdp_queue_alloc(core, &in), tdp_offset(t->x, start * 4), row);
        tdp_enqueue(core, &in);
        tdp_ptr x = tdp_dequeue(core, &in);
        tdp_vector(core, TDP_MUL, tdp_queue_alloc(core, &out), x, x, count);
        tdp_queue_free(core, &in);
        tdp_enqueue(core, &out);
        tdp_pad_out(core, tdp_offset(t->y, start * 4), tdp_dequeue(core, &out), row);
        tdp_queue_free(core, &out);
    }
    tdp_atomic_mode(core, false);
    tdp_queue_close(core, &in);
    tdp_queue_close(core, &out);
}

static void check_squares(const char *chip, bool checked, int threads) {
    float x[COUNT], y[COUNT];
    for (int i = 0; i < COUNT; i++) {
        x[i] = y[i] = (float)(i % 100);
    }
    tdp_machine *machine = new_machine(chip, checked, threads);
    tensors t = {tdp_global(machine, "x", x, sizeof x, TDP_INPUT),
                 tdp_global(machine, "y", y, sizeof y, TDP_OUTPUT)};
    tdp_run_phase(machine, 1, clear_y, &t);
    tdp_run_phase(machine, CORES, add_squares, &t);
    finish_well(machine);
    for (int i = 0; i < COUNT; i++) {
        assert_true(y[i] == CORES * x[i] * x[i]);
    }
}

static void queues_and_atomic_adds(void **state) {
    (void)state;
    const char *chips[] = {"a2", "950", "host", "tiny"};
    for (size_t i = 0; i < sizeof chips / sizeof *chips; i++) {
        for (int threads = 1; threads <= 4; threads++) {
            check_squares(chips[i], true, threads);
            check_squares(chips[i], false, threads);
        }
    }
}

/* y is the sum of the squares of the square matrices in x. */
static void sum_matrix_squares(tdp_core *core, void *context) {
    const tensors *t = context;
    size_t bytes = sizeof(float[SIDE][SIDE]);
    tdp_ptr all = tdp_alloc(core, TDP_L1, "x", K_TILES * bytes);
    tdp_ptr c = tdp_alloc(core, TDP_L0C, "c", bytes);
    tdp_pingpong as = tdp_pingpong_open(core, TDP_L0A, "a", bytes, 2, TDP_MTE1, TDP_M);
    tdp_pingpong bs = tdp_pingpong_open(core, TDP_L0B, "b", bytes, 1, TDP_MTE1, TDP_M);
    tdp_copy_in(core, all, t->x, tdp_row(K_TILES * bytes));
    tdp_order(core, TDP_MTE2, TDP_MTE1, "x loaded");
    for (size_t k = 0; k < K_TILES; k++) {
        tdp_ptr a = tdp_pingpong_acquire(core, &as), b = tdp_pingpong_acquire(core, &bs);
        tdp_load(core, a, tdp_offset(all, (ptrdiff_t)(k * bytes)), tdp_row(bytes));
        tdp_load(core, b, tdp_offset(all, (ptrdiff_t)(k * bytes)), tdp_row(bytes));
        tdp_order(core, TDP_MTE1, TDP_M, "tiles loaded");
        tdp_mmad(core, c, a, b, (tdp_product){SIDE, SIDE, SIDE, k > 0});
        tdp_barrier(core, TDP_M);
        tdp_pingpong_release(core, &as);
        tdp_pingpong_release(core, &bs);
    }
    tdp_order(core, TDP_M, TDP_FIX, "summed");
    tdp_fixpipe(core, t->y, c, tdp_row(bytes));
    tdp_pingpong_close(core, &as);
    tdp_pingpong_close(core, &bs);
}

static void the_matrix_path(void **state) {
    (void)state;
    float x[K_TILES][SIDE][SIDE], want[SIDE][SIDE] = {{0}};
    for (int i = 0; i < K_TILES * SIDE * SIDE; i++) {
        x[i / (SIDE * SIDE)][i / SIDE % SIDE][i % SIDE] = (float)(i * i % 11);
    }
    for (int i = 0; i < SIDE * SIDE; i++) {
        for (int k = 0; k < K_TILES * SIDE; k++) {
            want[i / SIDE][i % SIDE] +=
                x[k / SIDE][i / SIDE][k % SIDE] * x[k / SIDE][k % SIDE][i % SIDE];
        }
    }
    for (int checked = 0; checked < 2; checked++) {
        float y[SIDE][SIDE] = {{0}};
        tdp_machine *machine = new_machine("a2", checked, 1);
        tensors t = {tdp_global(machine, "x", x, sizeof x, TDP_INPUT),
                     tdp_global(machine, "y", y, sizeof y, TDP_OUTPUT)};
        tdp_run_phase(machine, 1, sum_matrix_squares, &t);
        finish_well(machine);
        assert_memory_equal(y, want, sizeof y);
    }
}

static void load_three_values(tdp_core *core, void *context) {
    const tensors *t = context;
    tdp_ptr tile = tdp_alloc(core, TDP_UB, "tile", TDP_BLOCK);
    tdp_fill(core, TDP_V, tile, 9, 8);
    tdp_order(core, TDP_V, TDP_MTE2, "filled");
    tdp_pad_in_with(core, tile, t->x, tdp_row(12), -5);
    tdp_order(core, TDP_MTE2, TDP_MTE3, "loaded");
    tdp_copy_out(core, t->y, tile, tdp_row(12));
}

static void a_padding_value_fills_the_last_block(void **state) {
    (void)state;
    float x[] = {1, 2, 3}, y[] = {7, 7, 7, 7, 7, 7, 7, 7}, want[] = {1, 2, 3, -5, -5, -5, -5, -5};
    tdp_machine *machine = new_machine("a2", true, 1);
    tensors t = {tdp_global(machine, "x", x, sizeof x, TDP_INPUT),
                 tdp_global(machine, "y", y, sizeof y, TDP_OUTPUT)};
    tdp_run_phase(machine, 1, load_three_values, &t);
    finish_well(machine);
    assert_memory_equal(y, want, sizeof y);
}

static void copy_the_padding(tdp_core *core, void *context) {
    const tensors *t = context;
    tdp_ptr tile = tdp_alloc(core, TDP_UB, "tile", TDP_BLOCK);
    tdp_pad_in(core, tile, t->x, tdp_row(12));
    tdp_copy_out(core, t->y, tile, tdp_row(12));
}

static void undefined_padding_is_nan_on_the_fast_executor(void **state) {
    (void)state;
    float x[] = {1, 2, 3}, y[8] = {0};
    tdp_machine *machine = new_machine("a2", false, 1);
    tensors t = {tdp_global(machine, "x", x, sizeof x, TDP_INPUT),
                 tdp_global(machine, "y", y, sizeof y, TDP_OUTPUT)};
    tdp_run_phase(machine, 1, copy_the_padding, &t);
    finish_well(machine);
    for (int i = 0; i < 8; i++) {
        assert_true(i < 3 ? y[i] == x[i] : isnan(y[i]));
    }
}

/* Three values, five values, and three rounded up to a block. */
static void add_short_rows(tdp_core *core, void *context) {
    const tensors *t = context;
    tdp_ptr tile = tdp_alloc(core, TDP_UB, "tile", (size_t)2 * TDP_BLOCK);
    tdp_fill(core, TDP_V, tile, 1, 16);
    tdp_order(core, TDP_V, TDP_MTE3, "filled");
    tdp_atomic_mode(core, true);
    tdp_pad_out(core, t->y, tile, tdp_row(12));
    tdp_pad_out(core, t->y, tile, tdp_row(20));
    tdp_copy_out(core, t->y, tile, tdp_row(12));
    tdp_atomic_mode(core, false);
}

static void atomic_adds_end_with_their_rows(void **state) {
    (void)state;
    float y[10] = {0}, want[10] = {3, 3, 3, 2, 2, 1, 1, 1};
    tdp_machine *machine = new_machine("a2", true, 1);
    tensors t = {.y = tdp_global(machine, "y", y, sizeof y, TDP_INOUT)};
    tdp_run_phase(machine, 1, add_short_rows, &t);
    finish_well(machine);
    assert_memory_equal(y, want, sizeof y);
}

enum { MANY = 1 << 18 };

/* Leaves every element with a history of its own, in an order that jumps about. */
static void scatter(tdp_core *core, void *context) {
    for (uint32_t i = 0; i < MANY; i++) {
        ptrdiff_t index = i * 2654435761u % MANY;
        tdp_put(core, tdp_offset(*(tdp_ptr *)context, 4 * index), &i, sizeof i);
    }
}

static void gather(tdp_core *core, void *context) {
    for (uint32_t i = 0, got; i < MANY; i++) {
        ptrdiff_t index = i * 2654435761u % MANY;
        tdp_get(core, &got, tdp_offset(*(tdp_ptr *)context, 4 * index), sizeof got);
        assert_int_equal(got, i);
    }
}

static void a_long_kernel_over_a_workspace(void **state) {
    (void)state;
    tdp_machine *machine = new_machine("a2", true, 1);
    tdp_ptr workspace = tdp_workspace(machine, "workspace", MANY * sizeof(uint32_t));
    tdp_run_phase(machine, 1, scatter, &workspace);
    tdp_run_phase(machine, 1, gather, &workspace);
    finish_well(machine);
}

/* The pause hands the processor to any thread that the lock fails to hold back. */
static void count_slowly(tdp_core *core, void *context) {
    volatile int *count = context;
    tdp_atomic_lock(core);
    int seen = *count;
    thrd_sleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
    *count = seen + 1;
    tdp_atomic_unlock(core);
}

static void the_atomic_lock_excludes_other_threads(void **state) {
    (void)state;
    for (int threads = 2; threads <= 3; threads++) {
        int count = 0;
        tdp_machine *machine = new_machine("a2", false, threads);
        tdp_run_phase(machine, 32, count_slowly, &count);
        finish_well(machine);
        assert_int_equal(count, 32);
    }
}

static void note_thread(tdp_core *core, void *context) {
    pid_t *threads = context;
    threads[core->index] = gettid();
}

static void a_crew_keeps_its_threads_for_the_next_machine(void **state) {
    (void)state;
    pid_t threads[2][3] = {0};
    tdp_config config = {.chip = tdp_find_chip("a2"), .threads = 3, .crew = tdp_crew_new()};
    for (int run = 0; run < 2; run++) {
        tdp_machine *machine = tdp_machine_new(&config);
        tdp_run_phase(machine, 3, note_thread, threads[run]);
        finish_well(machine);
        thrd_sleep(&(struct timespec){.tv_nsec = 2000000}, NULL); /* they fall asleep */
    }
    tdp_crew_free(config.crew);
    for (int core = 0; core < 3; core++) {
        assert_int_not_equal(threads[0][core], threads[0][(core + 1) % 3]);
        assert_int_equal(threads[0][core], threads[1][core]);
    }
}

static void a_machine_that_cannot_be_made_fails(void **state) {
    (void)state;
    tdp_machine *machines[] = {new_machine("z80", true, 1), new_machine("a2", false, 1)};
    const char *reasons[] = {"unknown chip", "ran out of global memory"};
    for (int i = 0; i < 2; i++) {
        char message[640];
        tdp_ptr workspace = tdp_workspace(machines[i], "workspace", SIZE_MAX);
        assert_false(tdp_run_phase(machines[i], 1, scatter, &workspace));
        assert_int_equal(tdp_machine_finish(machines[i], message, sizeof message), TD_FAILED);
        assert_non_null(strstr(message, reasons[i]));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(queues_and_atomic_adds),
        cmocka_unit_test(the_matrix_path),
        cmocka_unit_test(a_padding_value_fills_the_last_block),
        cmocka_unit_test(undefined_padding_is_nan_on_the_fast_executor),
        cmocka_unit_test(atomic_adds_end_with_their_rows),
        cmocka_unit_test(a_long_kernel_over_a_workspace),
        cmocka_unit_test(the_atomic_lock_excludes_other_threads),
        cmocka_unit_test(a_crew_keeps_its_threads_for_the_next_machine),
        cmocka_unit_test(a_machine_that_cannot_be_made_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
