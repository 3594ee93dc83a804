/* Ordering across cores: the barrier, counting flags, and deadlocks. */
#include <stdatomic.h>

#include "tests/opt/pipe/twins.h"

/* An instruction that only declares an access to block number `block` of `sums`. */
static void touch(tdp_core *core, const scene *s, tdp_pipe pipe, ptrdiff_t block) {
    if (tdp_declare(core, pipe, pipe == TDP_MTE2 ? "load" : "store", TDP_HERE)) {
        (pipe == TDP_MTE2 ? tdp_reads : tdp_writes)(core,
                                                    tdp_bytes(tdp_offset(s->sums, 32 * block), 32));
        tdp_admit(core);
    }
}

KERNEL(idle) {
    (void)core;
}

/* ---- The barrier ---- */

KERNEL(exchange) {
    touch(core, s, TDP_MTE3, core->index);
    if (!s->broken) {
        tdp_barrier_cores(core);
    }
    touch(core, s, TDP_MTE2, (core->index + 1) % core->count);
}

KERNEL(exchange_twice) {
    for (int round = 0; round < 2; round++) {
        touch(core, s, TDP_MTE3, core->index);
        tdp_barrier_cores(core);
        touch(core, s, TDP_MTE2, (core->index + 1) % core->count);
        if (!s->broken) {
            tdp_barrier_cores(core);
        }
    }
}

/* A buffer keeps its values, and a flag stays set. */
KERNEL(state_outlives_the_barrier) {
    tdp_ptr tile = tdp_alloc(core, TDP_UB, "tile", 32);
    tdp_flag filled = tdp_flag_alloc(core, TDP_V, TDP_S, "filled");
    tdp_fill(core, TDP_V, tile, (float)core->index, 8);
    tdp_set(core, filled);
    tdp_barrier_cores(core);
    if (!s->broken) {
        tdp_wait(core, filled);
    }
    float value;
    tdp_get(core, &value, tile, sizeof value);
    assert_true(tdp_failed(core) || value == (float)core->index);
    tdp_flag_release(core, filled);
}

KERNEL(borrows_a_buffer) {
    static tdp_ptr first_cores;
    tdp_ptr tile = tdp_alloc(core, TDP_UB, "tile", 32);
    if (core->index == 0) {
        first_cores = tile;
    }
    tdp_barrier_cores(core);
    tdp_fill(core, TDP_V, s->broken ? first_cores : tile, 0, 8);
    tdp_barrier_cores(core);
}

KERNEL(core_one_leaves_early) {
    if (!s->broken || core->index != 1) {
        tdp_barrier_cores(core);
    }
}

KERNEL(meets_if_correct) {
    if (!s->broken) {
        tdp_barrier_cores(core);
    }
}

KERNEL(meets) {
    tdp_barrier_cores(core);
}

static void the_barrier(void **state) {
    (void)state;
    static const twin pairs[] = {
        {exchange, "write-after-read race*core 0 and core 1, and a barrier across cores*",
         .cores = 3},
        {exchange_twice, "*-after-* race*a barrier across cores*", .cores = 3},
        {state_outlives_the_barrier, "flag left set: *\"filled\"*", .cores = 3},
        {borrows_a_buffer, "out of reach: fill *\"tile\", which belongs to another core",
         .cores = 2},
        {core_one_leaves_early,
         "deadlock: core 0, core 2, core 3 wait for all cores to reach the barrier at "
         "test_cores.c:*; no other core is running",
         .cores = 4, .also_fast = true},
        {core_one_leaves_early, "deadlock: core 0, core 2 to core 99 wait for all cores *running",
         .cores = 100, .also_fast = true},
        {meets, "deadlock: matrix core 0, matrix core 1 wait for all cores *", meets_if_correct,
         .cores = 2, .also_fast = true},
    };
    check_twins(pairs, sizeof pairs / sizeof *pairs);
}

/* ---- Counting flags ---- */

KERNEL(matrix_produces) {
    touch(core, s, TDP_FIX, 0);
    tdp_signal(core, s->broken ? TDP_M : TDP_FIX, 0, "stored");
}

KERNEL(vector_consumes) {
    tdp_await(core, 0, "stored");
    touch(core, s, TDP_MTE2, 0);
}

KERNEL(vector_produces) {
    touch(core, s, TDP_MTE3, core->subindex);
    tdp_signal(core, s->broken && core->subindex == 1 ? TDP_V : TDP_MTE3, 0, "stored");
}

KERNEL(matrix_consumes) {
    tdp_await(core, 0, "stored");
    touch(core, s, TDP_MTE2, 0);
    touch(core, s, TDP_MTE2, 1);
}

/* The second core's atomic add must not hide the first one's. */
KERNEL(vector_adds) {
    if (tdp_declare(core, TDP_MTE3, "add", TDP_HERE)) {
        tdp_adds(core, tdp_bytes(s->sums, 32));
        tdp_admit(core);
    }
    tdp_signal(core, s->broken && core->subindex == 0 ? TDP_V : TDP_MTE3, 0, "stored");
}

KERNEL(signals_around_a_barrier) {
    tdp_signal(core, TDP_FIX, 0, "first");
    if (!s->broken) {
        tdp_barrier_cores(core);
    }
    tdp_signal(core, TDP_MTE2, 0, "second");
}

KERNEL(awaits_around_a_barrier) {
    tdp_await(core, 0, "first");
    tdp_barrier_cores(core);
    tdp_await(core, 0, "second");
}

KERNEL(matrix_runs_ahead) {
    for (int block = 0; block < 5; block++) {
        touch(core, s, TDP_FIX, block);
        tdp_signal(core, TDP_FIX, 0, "stored");
    }
}

/* Each wait takes the oldest signal, and learns nothing from the later ones. */
KERNEL(vector_follows) {
    for (int block = 0; block < 5; block++) {
        tdp_await(core, 0, "stored");
        touch(core, s, TDP_MTE2, block + (s->broken && block == 3));
    }
}

/* Both directions use flag numbers 0 and 1, one for each half of a workspace. The barrier makes
 * every group start before any goes on. */
KERNEL(matrix_ping_pong) {
    tdp_barrier_cores(core);
    for (int tile = 0; tile < 8; tile++) {
        if (tile >= 2) {
            tdp_await(core, tile % 2, "half is free");
        }
        if (tile < 6) {
            touch(core, s, TDP_FIX, 2 * core->index + tile % 2);
            tdp_signal(core, TDP_FIX, tile % 2, "half is full");
        }
    }
}

KERNEL(vector_ping_pong) {
    tdp_barrier_cores(core);
    for (int tile = 0; tile < 6; tile++) {
        tdp_await(core, tile % 2, "half is full");
        touch(core, s, TDP_MTE2, 2 * core->index + tile % 2);
        tdp_signal(core, s->broken ? TDP_V : TDP_MTE2, tile % 2, "half is free");
    }
}

KERNEL(signals_last_flag) {
    tdp_signal(core, TDP_FIX, s->broken ? 16 : 15, "last");
}

KERNEL(awaits_last_flag) {
    tdp_await(core, 15, "last");
}

KERNEL(awaits_negative_flag) {
    tdp_await(core, s->broken ? -1 : 0, "first");
}

KERNEL(signals_once) {
    tdp_signal(core, TDP_MTE2, 0, "go");
}

KERNEL(second_core_forgets) {
    if (!s->broken || core->subindex == 0) {
        tdp_await(core, 0, "go");
    }
}

KERNEL(awaits_if_correct) {
    if (!s->broken) {
        tdp_await(core, 0, "go");
    }
}

KERNEL(signals_from_two_pipes) {
    tdp_signal(core, TDP_FIX, 0, "first");
    if (!s->broken) {
        tdp_order(core, TDP_FIX, TDP_MTE2, "first sent");
    }
    tdp_signal(core, TDP_MTE2, 0, "second");
}

KERNEL(awaits_twice) {
    tdp_await(core, 0, "first");
    tdp_await(core, 0, "second");
}

KERNEL(signals_from_v) {
    tdp_signal(core, s->broken ? TDP_V : TDP_M, 15, "last");
}

KERNEL(signals_in_a_plain_phase) {
    if (s->broken) {
        tdp_signal(core, TDP_V, 0, "go");
    }
}

KERNEL(vector_cores_share_a_block) {
    touch(core, s, TDP_MTE3, s->broken ? 0 : core->subindex);
}

/* A signal orders nothing in another group. */
KERNEL(group_zero_produces) {
    if (core->index == 0) {
        touch(core, s, TDP_FIX, s->broken ? 0 : 1);
    }
    tdp_signal(core, TDP_FIX, 0, "stored");
}

KERNEL(signals_before_a_barrier) {
    tdp_signal(core, TDP_FIX, 0, "go");
    tdp_barrier_cores(core);
}

KERNEL(awaits_after_a_barrier) {
    tdp_barrier_cores(core);
    second_core_forgets(core, s);
}

static void counting_flags(void **state) {
    (void)state;
    static const twin pairs[] = {
        {matrix_produces,
         "read-after-write*they run on matrix core 0 and vector core 0.0, and a signal from the "
         "pipe that should come first, awaited by the other core, would order them",
         .vector_kernel = vector_consumes},
        {matrix_produces, "read-after-write*", vector_consumes, .chip = "host"},
        {matrix_consumes, "read-after-write*bytes 32 to 63 *vector core 0.1 and matrix core 0*",
         .vector_kernel = vector_produces},
        {matrix_consumes, "read-after-write*add on MTE3*vector core 0.0 and matrix core 0*",
         .vector_kernel = vector_adds},
        {signals_around_a_barrier, "signals out of order: *",
         .vector_kernel = awaits_around_a_barrier},
        {matrix_runs_ahead, "read-after-write race on bytes 128 to 159 *",
         .vector_kernel = vector_follows},
        {matrix_ping_pong, "write-after-read*load on MTE2*store on FIX*", vector_ping_pong,
         .cores = 4},
        {signals_last_flag, "no such flag: \"last\" *is flag 16, and a core has 16",
         awaits_last_flag, .also_fast = true},
        {signals_once, "no such flag: *is flag -1*", awaits_negative_flag, .also_fast = true},
        {signals_once,
         "flag left set: vector core 0.1 never waits for the last signal of go on MTE2 *",
         .vector_kernel = second_core_forgets},
        {awaits_if_correct, "flag left set: matrix core 0 never waits *go on MTE2 *",
         .vector_kernel = signals_once},
        {signals_from_two_pipes,
         "signals out of order: second on MTE2 *before first on FIX *give each pipe its own flag",
         .vector_kernel = awaits_twice},
        {signals_from_v, "wrong kind of core: \"last\" *needs V*this is a matrix core",
         .vector_kernel = awaits_last_flag},
        {signals_in_a_plain_phase, "no such flag: \"go\" *needs a mixed phase", .also_fast = true},
        {idle, "write-after-write*vector core 0.0 and vector core 0.1, and a barrier across cores*",
         .vector_kernel = vector_cores_share_a_block},
        {group_zero_produces,
         "read-after-write*matrix core 0 and vector core 1.0, and a barrier across cores*",
         vector_consumes, .cores = 2},
        {signals_before_a_barrier, "flag left set: vector core ?.1 *", awaits_after_a_barrier,
         .cores = 2},
    };
    check_twins(pairs, sizeof pairs / sizeof *pairs);
}

/* ---- Deadlocks ---- */

KERNEL(matrix_waits_first) {
    if (!s->broken) {
        tdp_signal(core, TDP_FIX, 3, "stored");
    }
    tdp_await(core, 4, "sampled");
}

KERNEL(vector_waits_first) {
    tdp_await(core, 3, "stored");
    tdp_signal(core, TDP_MTE3, 4, "sampled");
}

KERNEL(matrix_awaits) {
    tdp_await(core, 0, "go");
}

KERNEL(one_vector_core_is_silent) {
    if (!s->broken || core->index != 2 || core->subindex != 1) {
        tdp_signal(core, TDP_V, 0, "go");
    }
}

KERNEL(signals_too_late) {
    if (s->broken) {
        tdp_barrier_cores(core);
    }
    tdp_signal(core, TDP_FIX, 0, "go");
    meets_if_correct(core, s);
}

KERNEL(awaits_then_meets) {
    tdp_await(core, 0, "go");
    tdp_barrier_cores(core);
}

static void deadlocks(void **state) {
    (void)state;
    static const twin pairs[] = {
        {matrix_waits_first,
         "deadlock: matrix core 0, matrix core 1 wait for \"sampled\" (flag 4) at test_cores.c:*; "
         "vector core 0.0, vector core 1.0, vector core 0.1, vector core 1.1 wait for \"stored\" "
         "(flag 3) at test_cores.c:*; no other core is running",
         vector_waits_first, .cores = 2, .also_fast = true},
        {matrix_awaits,
         "deadlock: matrix core 2 waits for \"go\" (flag 0) at test_cores.c:*; no other core is "
         "running",
         one_vector_core_is_silent, .cores = 5, .also_fast = true},
        {signals_too_late,
         "deadlock: matrix core 0 to matrix core 3 wait for all cores *; vector core 0.0 to vector "
         "core 3.0, vector core 0.1 to vector core 3.1 wait for \"go\" *",
         awaits_then_meets, .cores = 4, .also_fast = true},
    };
    check_twins(pairs, sizeof pairs / sizeof *pairs);
}

/* ---- Many cores ---- */

enum { MANY_CORES = 1000, ROUNDS = 3 };

/* In each round, every core passes its block on to the core before it. */
static void rotate(tdp_core *core, void *context) {
    const tdp_ptr *blocks = context;
    tdp_ptr tile = tdp_alloc(core, TDP_UB, "tile", 32);
    ptrdiff_t own = core->index, next = (own + 1) % core->count;
    for (int round = 0; round < ROUNDS; round++) {
        tdp_copy_in(core, tile, tdp_offset(*blocks, 32 * next), tdp_row(32));
        tdp_barrier_cores(core);
        tdp_copy_out(core, tdp_offset(*blocks, 32 * own), tile, tdp_row(32));
        tdp_barrier_cores(core);
    }
}

static void a_thousand_cores_meet_at_a_barrier(void **state) {
    (void)state;
    static int values[MANY_CORES][8];
    for (int threads = CHECKED; threads <= MOST_THREADS; threads++) {
        for (int i = 0; i < MANY_CORES; i++) {
            values[i][0] = i;
        }
        tdp_machine *machine = tdp_machine_new(
            &(tdp_config){tdp_find_chip("a2"), threads == CHECKED, .threads = threads});
        tdp_ptr blocks = tdp_global(machine, "blocks", values, sizeof values, TDP_INOUT);
        tdp_run_phase(machine, MANY_CORES, rotate, &blocks);
        assert_outcome(machine, TD_OK, "");
        for (int i = 0; i < MANY_CORES; i++) {
            assert_int_equal(values[i][0], (i + ROUNDS) % MANY_CORES);
        }
    }
}

enum { GROUPS = 5 };

typedef struct {
    atomic_int ended, performed;
} tally;

static void end_core(tdp_core *core, tally *counts) {
    tdp_ptr tile = tdp_alloc(core, TDP_UB, "tile", 32);
    *(float *)tile.data = 0;
    tdp_fill(core, TDP_V, tile, 1, 8);
    counts->performed += *(float *)tile.data != 0;
    counts->ended++;
}

static void matrix_fails_in_mid_phase(tdp_core *core, void *context) {
    tdp_barrier_cores(core);
    if (core->index == 2) {
        tdp_alloc(core, TDP_L1, "too much", 1 << 20);
    }
    tdp_barrier_cores(core);
    end_core(core, context);
}

static void vector_waits_in_vain(tdp_core *core, void *context) {
    tdp_barrier_cores(core);
    tdp_await(core, 0, "never");
    end_core(core, context);
}

static void a_report_ends_every_wait(void **state) {
    (void)state;
    for (int threads = CHECKED; threads <= MOST_THREADS; threads++) {
        tally counts = {0};
        tdp_machine *machine = tdp_machine_new(
            &(tdp_config){tdp_find_chip("a2"), threads == CHECKED, .threads = threads});
        assert_false(tdp_run_mixed_phase(machine, GROUPS, matrix_fails_in_mid_phase,
                                         vector_waits_in_vain, &counts));
        assert_outcome(machine, TD_HAZARD, "L1 overcommitted: *");
        assert_int_equal(counts.ended, 3 * GROUPS);
        assert_int_equal(counts.performed, 0);
    }
}

static void a_phase_that_cannot_run_fails(void **state) {
    (void)state;
    tdp_machine *machine = tdp_machine_new(&(tdp_config){.chip = tdp_find_chip("310p")});
    assert_false(tdp_run_mixed_phase(machine, 1, rotate, rotate, NULL));
    assert_outcome(machine, TD_FAILED, "a mixed phase needs a chip with separate *");
    machine = tdp_machine_new(&(tdp_config){.chip = tdp_find_chip("a2")});
    assert_false(tdp_run_mixed_phase(machine, 1, rotate, NULL, NULL));
    assert_outcome(machine, TD_FAILED, "a phase has no kernel *");
    machine = tdp_machine_new(&(tdp_config){.chip = tdp_find_chip("a2")});
    assert_true(tdp_run_phase(machine, 0, rotate, NULL));
    assert_false(tdp_run_phase(machine, -1, rotate, NULL));
    assert_outcome(machine, TD_FAILED, "*negative number of cores");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_barrier),
        cmocka_unit_test(counting_flags),
        cmocka_unit_test(deadlocks),
        cmocka_unit_test(a_thousand_cores_meet_at_a_barrier),
        cmocka_unit_test(a_report_ends_every_wait),
        cmocka_unit_test(a_phase_that_cannot_run_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
