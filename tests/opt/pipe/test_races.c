/* Each kind of race, and each rule of ordering, as a broken kernel and its correct twin. */
#include "tests/opt/pipe/twins.h"

static void copy_out_before_the_load(tdp_core *core, const scene *s) {
    tdp_ptr tile = tdp_alloc(core, TDP_UB, "tile", BYTES);
    tdp_copy_in(core, tile, s->x, tdp_row(BYTES));
    if (!s->broken) {
        tdp_order(core, TDP_MTE2, TDP_MTE3, "loaded");
    }
    tdp_copy_out(core, s->y, tile, tdp_row(BYTES));
}

static void overwrite_during_copy_out(tdp_core *core, const scene *s) {
    tdp_ptr tile = tdp_alloc(core, TDP_UB, "tile", BYTES);
    tdp_fill(core, TDP_V, tile, 1, COUNT);
    tdp_order(core, TDP_V, TDP_MTE3, "filled");
    tdp_copy_out(core, s->y, tile, tdp_row(BYTES));
    if (!s->broken) {
        tdp_order(core, TDP_MTE3, TDP_V, "stored");
    }
    tdp_barrier(core, TDP_V);
    tdp_fill(core, TDP_V, tdp_offset(tile, 32), 2, 8);
}

static void load_during_clearing(tdp_core *core, const scene *s) {
    tdp_ptr tile = tdp_alloc(core, TDP_UB, "tile", BYTES);
    tdp_fill(core, TDP_V, tile, 0, COUNT);
    tdp_barrier(core, s->broken ? TDP_V : TDP_PIPES);
    tdp_copy_in(core, tile, s->x, tdp_row(32));
}

static void set_too_early(tdp_core *core, const scene *s) {
    tdp_ptr tile = tdp_alloc(core, TDP_UB, "tile", BYTES);
    tdp_flag loaded = tdp_flag_alloc(core, TDP_MTE2, TDP_V, "loaded");
    if (s->broken) {
        tdp_set(core, loaded);
    }
    tdp_copy_in(core, tile, s->x, tdp_row(BYTES));
    if (!s->broken) {
        tdp_set(core, loaded);
    }
    tdp_wait(core, loaded);
    tdp_vector(core, TDP_ADD, tile, tile, tile, COUNT);
    tdp_flag_release(core, loaded);
}

static void wait_on_s_orders_every_pipe(tdp_core *core, const scene *s) {
    tdp_ptr tile = tdp_alloc(core, TDP_UB, "tile", BYTES);
    tdp_copy_in(core, tile, s->x, tdp_row(BYTES));
    tdp_order(core, TDP_MTE2, s->broken ? TDP_V : TDP_S, "loaded");
    tdp_copy_out(core, s->y, tile, tdp_row(BYTES));
}

/* A set says nothing to its own pipe about what has finished. */
static void dependent_vectors(tdp_core *core, const scene *s) {
    tdp_ptr tile = tdp_alloc(core, TDP_UB, "tile", BYTES);
    tdp_fill(core, TDP_V, tile, 1, COUNT);
    tdp_order(core, TDP_V, TDP_MTE3, "filled");
    if (!s->broken) {
        tdp_barrier(core, TDP_V);
    }
    tdp_vector(core, TDP_MUL, tile, tile, tile, COUNT);
}

static void overlapping_loads(tdp_core *core, const scene *s) {
    tdp_ptr tile = tdp_alloc(core, TDP_UB, "tile", BYTES);
    tdp_copy even_blocks = {32, 4, 64, 32};
    tdp_copy_in(core, tile, s->x, even_blocks);
    tdp_copy_in(core, tdp_offset(tile, s->broken ? 128 : 160), s->x, tdp_row(32));
}

static tdp_ptr ones_for_mte3(tdp_core *core) {
    tdp_ptr tile = tdp_alloc(core, TDP_UB, "tile", BYTES);
    tdp_fill(core, TDP_V, tile, 1, COUNT);
    tdp_order(core, TDP_V, TDP_MTE3, "filled");
    return tile;
}

static void overlapping_stores(tdp_core *core, const scene *s) {
    tdp_ptr tile = ones_for_mte3(core);
    tdp_atomic_mode(core, !s->broken);
    tdp_copy_out(core, s->sums, tile, tdp_row(BYTES));
    tdp_atomic_mode(core, true);
    tdp_copy_out(core, s->sums, tile, tdp_row(BYTES));
    tdp_atomic_mode(core, false);
}

static void accumulate_into_a_small_tile(tdp_core *core, const scene *s) {
    tdp_product product = {.m = 16, .n = s->broken ? 9 * 16 : 10 * 16, .k = 1};
    tdp_ptr a = tdp_alloc(core, TDP_L0A, "a", product.m * 4);
    tdp_ptr b = tdp_alloc(core, TDP_L0B, "b", product.n * 4);
    tdp_ptr c = tdp_alloc(core, TDP_L0C, "c", product.m * product.n * 4);
    tdp_fill(core, TDP_MTE1, a, 1, product.m);
    tdp_fill(core, TDP_MTE1, b, 1, product.n);
    tdp_order(core, TDP_MTE1, TDP_M, "loaded");
    tdp_mmad(core, c, a, b, product);
    product.accumulate = true;
    tdp_mmad(core, c, a, b, product);
}

static void scalar_read_of_a_load(tdp_core *core, const scene *s) {
    tdp_ptr tile = tdp_alloc(core, TDP_UB, "tile", BYTES);
    tdp_copy_in(core, tile, s->x, tdp_row(BYTES));
    if (!s->broken) {
        tdp_order(core, TDP_MTE2, TDP_S, "loaded");
    }
    float value;
    tdp_get(core, &value, tdp_offset(tile, 4), sizeof value);
}

/* Auto mode mends the scalar accesses and the pair on V, but never a copy. */
static void auto_mode(tdp_core *core, const scene *s) {
    tdp_ptr tile = tdp_alloc(core, TDP_UB, "tile", BYTES);
    float value;
    tdp_copy_in(core, tile, s->x, tdp_row(BYTES));
    tdp_get(core, &value, tile, sizeof value);
    tdp_put(core, tile, &value, sizeof value);
    tdp_vector(core, TDP_ADD, tile, tile, tile, COUNT);
    tdp_vector(core, TDP_MAX, tile, tile, tile, COUNT);
    if (!s->broken) {
        tdp_order(core, TDP_V, TDP_MTE3, "computed");
    }
    tdp_copy_out(core, s->y, tile, tdp_row(BYTES));
}

static void tail_rounded_into_a_neighbour(tdp_core *core, const scene *s) {
    tdp_ptr tile = ones_for_mte3(core), share = tdp_offset(s->y, 20 * (ptrdiff_t)core->index);
    (s->broken ? tdp_copy_out_at : tdp_pad_out_at)(core, share, tile, tdp_row(20), TDP_HERE);
    tdp_barrier(core, TDP_PIPES);
}

static void read_while_another_core_writes(tdp_core *core, const scene *s) {
    tdp_ptr tile = ones_for_mte3(core);
    tdp_barrier(core, TDP_PIPES);
    if (core->index == 0) {
        tdp_copy_out(core, s->sums, tile, tdp_row(32));
    } else {
        tdp_copy_in(core, tile, tdp_offset(s->sums, s->broken ? 28 : 32), tdp_row(32));
    }
}

/* The second core's own read must not hide the first core's. */
static void write_while_another_core_reads(tdp_core *core, const scene *s) {
    tdp_ptr tile = tdp_alloc(core, TDP_UB, "tile", 32);
    tdp_copy_in(core, tile, s->sums, tdp_row(32));
    tdp_order(core, TDP_MTE2, TDP_MTE3, "loaded");
    if (core->index == 1) {
        tdp_copy_out(core, tdp_offset(s->sums, s->broken ? 0 : 32), tile, tdp_row(32));
    }
}

static void one_core_not_atomic(tdp_core *core, const scene *s) {
    tdp_ptr tile = ones_for_mte3(core);
    tdp_atomic_mode(core, !s->broken || core->index == 0);
    tdp_copy_out(core, s->sums, tile, tdp_row(BYTES));
    tdp_atomic_mode(core, false);
}

static void barrier_if_correct(tdp_core *core, const scene *s, tdp_pipe pipe) {
    if (!s->broken) {
        tdp_barrier(core, pipe);
    }
}

static tdp_ptr ones_for_fix(tdp_core *core) {
    tdp_ptr tile = tdp_alloc(core, TDP_L0C, "tile", BYTES);
    tdp_fill(core, TDP_M, tile, 1, COUNT);
    tdp_order(core, TDP_M, TDP_FIX, "filled");
    return tile;
}

/* The two adds need no barrier between them. */
static void fixpipe_twice(tdp_core *core, const scene *s) {
    tdp_ptr tile = ones_for_fix(core);
    tdp_fixpipe(core, s->y, tile, tdp_row(64));
    barrier_if_correct(core, s, TDP_FIX);
    tdp_atomic_mode(core, true);
    tdp_fixpipe(core, s->y, tile, tdp_row(64));
    tdp_fixpipe(core, s->y, tile, tdp_row(64));
    tdp_atomic_mode(core, false);
}

static void load_over_fill(tdp_core *core, const scene *s) {
    tdp_ptr chunk = tdp_alloc(core, TDP_L1, "chunk", BYTES),
            a = tdp_alloc(core, TDP_L0A, "a", BYTES);
    tdp_fill(core, TDP_MTE1, a, 0, COUNT);
    barrier_if_correct(core, s, TDP_MTE1);
    tdp_load(core, a, chunk, tdp_row(BYTES));
}

static void fill_then_copy_out(tdp_core *core, const scene *s) {
    tdp_ptr tile = tdp_alloc(core, TDP_UB, "tile", BYTES);
    tdp_fill(core, TDP_MTE3, tile, 1, COUNT);
    barrier_if_correct(core, s, TDP_MTE3);
    tdp_copy_out(core, s->y, tile, tdp_row(BYTES));
}

static void multiply_twice(tdp_core *core, const scene *s, tdp_product second) {
    tdp_ptr a = tdp_alloc(core, TDP_L0A, "a", 8192), b = tdp_alloc(core, TDP_L0B, "b", 8192);
    tdp_ptr c = tdp_alloc(core, TDP_L0C, "c", 16384);
    tdp_mmad(core, c, a, b, (tdp_product){second.m, second.n, second.k, false});
    barrier_if_correct(core, s, TDP_M);
    tdp_mmad(core, c, a, b, second);
}

/* 33 x 49 holds 2 x 3 whole fractals, though it touches 3 x 4. */
static void small_tile_rounded_up(tdp_core *core, const scene *s) {
    multiply_twice(core, s, (tdp_product){33, 49, 1, true});
}

/* Only accumulation into a large tile may go without a barrier. */
static void large_tile_overwritten(tdp_core *core, const scene *s) {
    multiply_twice(core, s, (tdp_product){64, 64, 1, false});
}

/* An atomic add on MTE3 must not hide an earlier one on FIX. */
static void adds_on_two_pipes(tdp_core *core, const scene *s) {
    tdp_atomic_mode(core, true);
    tdp_fixpipe(core, s->sums, ones_for_fix(core), tdp_row(32));
    tdp_copy_out(core, s->sums, ones_for_mte3(core), tdp_row(32));
    tdp_atomic_mode(core, false);
    tdp_order(core, TDP_MTE3, TDP_MTE2, "added from UB");
    if (!s->broken) {
        tdp_order(core, TDP_FIX, TDP_MTE2, "added from L0C");
    }
    tdp_copy_in(core, tdp_alloc(core, TDP_UB, "total", 32), s->sums, tdp_row(32));
}

static void atomic_adds_on_two_pipes_of_one_core(void **state) {
    (void)state;
    tdp_chip chip = *tdp_find_chip("a2");
    chip.vector_cores = 0;
    check_twins(&(twin){adds_on_two_pipes, "read-after-write*FIX->MTE2*", .own_chip = &chip}, 1);
}

static void auto_sync_after_fixpipe(tdp_core *core, const scene *s) {
    float value;
    tdp_fixpipe(core, s->y, ones_for_fix(core), tdp_row(64));
    if (!s->broken) {
        tdp_order(core, TDP_FIX, TDP_S, "stored");
    }
    tdp_get(core, &value, s->y, sizeof value);
}

/* auto_sync orders S before and after MTE3, and before MTE2, but not two copies. */
static void auto_sync_around_copies(tdp_core *core, const scene *s) {
    tdp_ptr tile = tdp_alloc(core, TDP_UB, "tile", 32);
    float values[8] = {0};
    tdp_put(core, tile, values, 32);
    tdp_copy_out(core, s->y, tile, tdp_row(32));
    tdp_put(core, tile, values, 32);
    tdp_copy_in(core, tile, s->x, tdp_row(32));
    barrier_if_correct(core, s, TDP_MTE2);
    tdp_copy_in(core, tile, s->x, tdp_row(32));
}

/* ---- Tensors that overlap ---- */

static void two_names(tdp_machine *machine, scene *s) {
    s->other = tdp_global(machine, "y again", s->y.data, BYTES, TDP_OUTPUT);
}

static void input_over_y(tdp_machine *machine, scene *s) {
    s->other = tdp_global(machine, "old y", s->y.data, BYTES, TDP_INPUT);
}

static void output_over_x(tdp_machine *machine, scene *s) {
    s->other = tdp_global(machine, "new x", s->x.data, BYTES, TDP_OUTPUT);
}

static void input_over_half_of_y(tdp_machine *machine, scene *s) {
    s->other = tdp_global(machine, "half", (char *)s->y.data + BYTES / 2, BYTES / 2, TDP_INPUT);
}

/* It covers the last 32 bytes of x and the first 32 of y. */
static void output_across_x_and_y(tdp_machine *machine, scene *s) {
    s->other = tdp_global(machine, "across", (char *)s->x.data + BYTES - 32, 64, TDP_OUTPUT);
}

static void store_by_two_names(tdp_core *core, const scene *s) {
    tdp_ptr target = core->index ? tdp_offset(s->other, s->broken ? 32 : 64) : s->y;
    tdp_copy_out(core, target, ones_for_mte3(core), tdp_row(64));
}

/* In place, a core may read only the part that it writes itself. */
static void update_in_place(tdp_core *core, const scene *s, tdp_ptr target, tdp_ptr source) {
    tdp_ptr tile = tdp_alloc(core, TDP_UB, "tile", 64);
    ptrdiff_t start = 32 * (ptrdiff_t)core->index;
    tdp_copy_in(core, tile, tdp_offset(source, start), tdp_row(s->broken ? 64 : 32));
    tdp_order(core, TDP_MTE2, TDP_MTE3, "loaded");
    tdp_copy_out(core, tdp_offset(target, start), tile, tdp_row(32));
}

static void update_x(tdp_core *core, const scene *s) {
    update_in_place(core, s, s->other, s->x);
}

static void update_y(tdp_core *core, const scene *s) {
    update_in_place(core, s, s->y, s->other);
}

/* Only the bytes of an output that an input covers start with values. */
static void read_the_covered_half(tdp_core *core, const scene *s) {
    float values[2];
    tdp_get(core, values, tdp_offset(s->y, BYTES / 2 - (s->broken ? 4 : 0)), sizeof values);
}

static void store_across_two_tensors(tdp_core *core, const scene *s) {
    tdp_ptr tile = ones_for_mte3(core);
    tdp_copy_out(core, s->other, tile, tdp_row(64));
    tdp_copy_out(core, tdp_offset(s->y, s->broken ? 28 : 32), tile, tdp_row(64));
}

static void overlapping_tensors(void **state) {
    (void)state;
    static const twin pairs[] = {
        {store_by_two_names, "write-after-write race on bytes 32 to 63 of \"y\"*core 0 and core 1*",
         .cores = 2, .add_tensors = two_names},
        {update_x, "write-after-read race on bytes 32 to 63 of \"x\"*", .cores = 2,
         .add_tensors = output_over_x},
        {update_y, "write-after-read race on bytes 32 to 63 of \"y\"*", .cores = 2,
         .add_tensors = input_over_y},
        {read_the_covered_half, "undefined bytes escape: get *bytes 124 to 127 of \"y\"*",
         .add_tensors = input_over_half_of_y},
        {store_across_two_tensors, "write-after-write race on bytes 28 to 31 of \"y\"*",
         .add_tensors = output_across_x_and_y},
    };
    check_twins(pairs, sizeof pairs / sizeof *pairs);
}

static void races_between_pipes(void **state) {
    (void)state;
    static const twin pairs[] = {
        {.kernel = copy_out_before_the_load,
         .report = "read-after-write race on bytes 0 to 255 of \"tile\" in UB: "
                   "copy_in on MTE2 at test_races.c:6, then copy_out on MTE3 at test_races.c:10; "
                   "an event MTE2->MTE3 would order them"},
        {.kernel = overwrite_during_copy_out,
         .report = "write-after-read race on bytes 32 to 63 *copy_out*fill*MTE3->V*"},
        {.kernel = load_during_clearing, .report = "write-after-write*fill*copy_in*V->MTE2*"},
        {.kernel = set_too_early, .report = "read-after-write*copy_in*add*MTE2->V*"},
        {.kernel = wait_on_s_orders_every_pipe, .report = "read-after-write*MTE2->MTE3*"},
        {.kernel = scalar_read_of_a_load, .report = "read-after-write*bytes 4 to 7 *MTE2->S*"},
        {.kernel = auto_mode, .report = "read-after-write*max*V->MTE3*", .auto_sync = true},
        {auto_sync_after_fixpipe, "read-after-write*fixpipe*get*FIX->S*", .auto_sync = true},
    };
    check_twins(pairs, sizeof pairs / sizeof *pairs);
}

static void races_within_a_pipe(void **state) {
    (void)state;
    static const twin pairs[] = {
        {.kernel = dependent_vectors, .report = "read-after-write*fill*mul*a barrier on V *"},
        {.kernel = overlapping_loads, .report = "write-after-write*128 to 159*barrier on MTE2*"},
        {.kernel = overlapping_stores, .report = "write-after-write*\"sums\"*barrier on MTE3*"},
        {.kernel = accumulate_into_a_small_tile, .report = "read-after-write*L0C*barrier on M *"},
        {.kernel = small_tile_rounded_up, .report = "read-after-write*L0C*barrier on M *"},
        {small_tile_rounded_up, "read-after-write*barrier on M *", .auto_sync = true},
        {.kernel = large_tile_overwritten, .report = "write-after-write*L0C*barrier on M *"},
        {.kernel = fixpipe_twice, .report = "write-after-write*\"y\"*barrier on FIX *"},
        {.kernel = load_over_fill, .report = "write-after-write*fill*load*barrier on MTE1 *"},
        {.kernel = fill_then_copy_out, .report = "read-after-write*barrier on MTE3 *"},
        {auto_sync_around_copies, "write-after-write*barrier on MTE2 *", .auto_sync = true},
    };
    check_twins(pairs, sizeof pairs / sizeof *pairs);
}

static void races_between_cores(void **state) {
    (void)state;
    static const twin pairs[] = {
        {tail_rounded_into_a_neighbour,
         "write-after-write*20 to 31 *; they run on core 0 and core 1, and a barrier across cores "
         "or a new phase would order them",
         .cores = 2},
        {read_while_another_core_writes, "read-after-write*28 to 31 *core 0 and core 1*",
         .cores = 2, .auto_sync = true},
        {write_while_another_core_reads, "write-after-read*core 0 and core 1*", .cores = 2},
        {one_core_not_atomic, "write-after-write*core 0 and core 1*", .cores = 2},
    };
    check_twins(pairs, sizeof pairs / sizeof *pairs);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(races_between_pipes),
        cmocka_unit_test(races_within_a_pipe),
        cmocka_unit_test(races_between_cores),
        cmocka_unit_test(atomic_adds_on_two_pipes_of_one_core),
        cmocka_unit_test(overlapping_tensors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
