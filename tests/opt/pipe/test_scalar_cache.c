/* Scalar code reaches global memory through its core's write-back cache, which copies bypass. */
#include "tests/opt/pipe/twins.h"

static void put(tdp_core *core, tdp_ptr tensor, ptrdiff_t offset) {
    tdp_put(core, tdp_offset(tensor, offset), &(float){1}, sizeof(float));
}

static void get(tdp_core *core, tdp_ptr tensor, ptrdiff_t offset) {
    tdp_get(core, &(float){0}, tdp_offset(tensor, offset), sizeof(float));
}

/* Copies one block out. It follows all that the core did before, and precedes all that it does
 * next. */
static void store(tdp_core *core, tdp_ptr tensor, ptrdiff_t offset) {
    tdp_ptr tile = tdp_alloc(core, TDP_UB, "tile", 32);
    tdp_fill(core, TDP_V, tile, 2, 8);
    tdp_barrier(core, TDP_PIPES);
    tdp_copy_out(core, tdp_offset(tensor, offset), tile, tdp_row(32));
    tdp_barrier(core, TDP_PIPES);
}

/* The broken kernel flushes the second line of `sums` in place of the first. */
static void flush(tdp_core *core, const scene *s) {
    tdp_flush(core, tdp_offset(s->sums, s->broken ? 64 : 63), 1);
}

KERNEL(copy_of_an_unflushed_write) {
    put(core, s->sums, 4);
    flush(core, s);
    tdp_order(core, TDP_S, TDP_MTE2, "written");
    tdp_copy_in(core, tdp_alloc(core, TDP_UB, "tile", 32), s->sums, tdp_row(32));
}

KERNEL(event_before_the_flush) {
    put(core, s->sums, 4);
    tdp_order(core, TDP_S, TDP_MTE2, "written");
    tdp_flush(core, s->sums, 64);
    if (!s->broken) {
        tdp_order(core, TDP_S, TDP_MTE2, "flushed");
    }
    tdp_copy_in(core, tdp_alloc(core, TDP_UB, "tile", 32), s->sums, tdp_row(32));
}

KERNEL(stale_read) {
    get(core, s->sums, 0);
    store(core, s->sums, 32);
    get(core, s->sums, 4); /* these bytes have not changed */
    flush(core, s);
    get(core, s->sums, 32);
}

/* A line that was not cached needs no flush, and a core sees its own scalar writes. */
KERNEL(first_read_of_a_line) {
    get(core, s->sums, s->broken ? 60 : 64);
    store(core, s->sums, 0);
    get(core, s->sums, 0);
    put(core, s->sums, 0);
    get(core, s->sums, 0);
}

KERNEL(stale_after_an_atomic_add) {
    get(core, s->sums, 0);
    tdp_atomic_mode(core, true);
    store(core, s->sums, 0);
    tdp_atomic_mode(core, false);
    flush(core, s);
    get(core, s->sums, 0);
}

/* Only the flush at the kernel's end writes the line back. */
KERNEL(write_back_undoes_a_copy) {
    put(core, s->sums, 0);
    flush(core, s);
    store(core, s->sums, 32);
}

KERNEL(scalar_writes_share_a_line) {
    put(core, s->y, core->index * (ptrdiff_t)(s->broken ? 60 : 64));
}

static void put_beside_a_copy(tdp_core *core, const scene *s, int scalar_core) {
    if (core->index == scalar_core) {
        put(core, s->y, 0);
    } else {
        store(core, s->y, s->broken ? 32 : 64);
    }
}

KERNEL(first_core_puts_beside_a_copy) {
    put_beside_a_copy(core, s, 0);
}

KERNEL(second_core_puts_beside_a_copy) {
    put_beside_a_copy(core, s, 1);
}

/* Reading other bytes of a line that another core writes is harmless. */
KERNEL(read_beside_a_write) {
    if (core->index == 0) {
        put(core, s->sums, 0);
    } else {
        get(core, s->sums, s->broken ? 0 : 4);
    }
}

KERNEL(a_barrier_does_not_write_back) {
    if (core->index == 0) {
        put(core, s->sums, 0);
        flush(core, s);
    }
    tdp_barrier_cores(core);
    get(core, s->sums, 0);
}

KERNEL(a_barrier_does_not_drop_lines) {
    get(core, s->sums, 0);
    tdp_barrier_cores(core);
    if (core->index == 0) {
        store(core, s->sums, 0);
    }
    tdp_barrier_cores(core);
    flush(core, s);
    get(core, s->sums, 0);
}

/* The second core may have cached the line before the first one's copy arrived. */
KERNEL(line_cached_during_a_copy) {
    if (core->index == 0) {
        store(core, s->sums, 32);
    } else {
        store(core, s->y, 0);
        get(core, s->sums, 0);
    }
    tdp_barrier_cores(core);
    flush(core, s);
    get(core, s->sums, 32);
}

KERNEL(matrix_core_puts) {
    put(core, s->sums, 0);
    flush(core, s);
    tdp_signal(core, TDP_S, 0, "written");
    tdp_await(core, 0, "read");
}

KERNEL(vector_core_gets) {
    tdp_await(core, 0, "written");
    get(core, s->sums, 0);
    tdp_signal(core, TDP_S, 0, "read");
}

KERNEL(cores_take_turns_on_a_line) {
    for (int turn = 0; turn < 2; turn++) {
        if (core->index == turn) {
            put(core, s->sums, 4 * (ptrdiff_t)turn);
            flush(core, s);
        }
        tdp_barrier_cores(core);
    }
}

KERNEL(write_back_as_the_kernel_ends) {
    if (core->index == 0) {
        put(core, s->sums, 0);
        flush(core, s);
    }
    if (!s->broken) {
        tdp_barrier_cores(core);
    }
    if (core->index == 1) {
        get(core, s->sums, 0);
    }
}

/* Two tensors of 32 bytes, which share a line unless the kernel is the correct twin. */
static void add_small_tensors(tdp_machine *machine, scene *s) {
    static _Alignas(TDP_CACHE_LINE) char lines[2 * TDP_CACHE_LINE];
    s->y = tdp_global(machine, "first", lines, 32, TDP_OUTPUT);
    s->other = tdp_global(machine, "second", lines + (s->broken ? 32 : 64), 32, TDP_OUTPUT);
}

KERNEL(each_core_writes_its_tensor) {
    put(core, core->index ? s->other : s->y, 0);
}

static void within_a_core(void **state) {
    (void)state;
    static const twin pairs[] = {
        {copy_of_an_unflushed_write,
         .report = "scalar write not flushed: copy_in *touches bytes 4 to 7 of \"sums\" in global "
                   "memory, which put on S *wrote only to the cache of core 0; tdp_flush would "
                   "write them back"},
        {copy_of_an_unflushed_write, "scalar write not flushed: *", .auto_sync = true},
        {event_before_the_flush, .report = "read-after-write*write-back of a cache line*S->MTE2*"},
        {stale_read,
         .report = "stale cache line: get *reads bytes 32 to 35 of \"sums\" *from a line that get "
                   "*cached, and may miss copy_out *; tdp_flush would drop the line"},
        {first_read_of_a_line, .report = "stale cache line: *bytes 0 to 3 *"},
        {stale_after_an_atomic_add, .report = "stale cache line: *may miss copy_out*"},
        {write_back_undoes_a_copy,
         .report = "cache line race on bytes 32 to 63 *copy_out *, then write-back of a cache line "
                   "on S at test_scalar_cache.c:5; a scalar write replaces its whole 64-byte line"},
    };
    check_twins(pairs, sizeof pairs / sizeof *pairs);
}

static void between_cores(void **state) {
    (void)state;
    static const twin pairs[] = {
        {scalar_writes_share_a_line, "cache line race on *core 0 and core 1*", .cores = 2},
        {first_core_puts_beside_a_copy, "cache line race on bytes 32 to 63 *write-back*copy_out*",
         .cores = 2},
        {second_core_puts_beside_a_copy, "cache line race on bytes 32 to 63 *copy_out*write-back*",
         .cores = 2},
        {read_beside_a_write, "read-after-write*write-back*get*core 0 and core 1*", .cores = 2},
        {write_back_as_the_kernel_ends, "*tdp_flush and then a barrier across cores*", .cores = 2},
        {a_barrier_does_not_write_back, "scalar write not flushed: get *cache of core 0*",
         .cores = 2},
        {a_barrier_does_not_drop_lines, "stale cache line: *may miss copy_out*", .cores = 2},
        {line_cached_during_a_copy, "stale cache line: *bytes 32 to 35 *", .cores = 2},
        {matrix_core_puts, "scalar write not flushed: *cache of matrix core 0*",
         .vector_kernel = vector_core_gets},
        {cores_take_turns_on_a_line, "cache line race on *", .cores = 2},
        {each_core_writes_its_tensor, "cache line race on bytes 0 to 3 of \"second\"*", .cores = 2,
         .add_tensors = add_small_tensors},
    };
    check_twins(pairs, sizeof pairs / sizeof *pairs);
}

static void write_own_line(tdp_core *core, void *context) {
    put(core, *(tdp_ptr *)context, TDP_CACHE_LINE * (ptrdiff_t)core->index);
}

static void read_the_other_line(tdp_core *core, void *context) {
    get(core, *(tdp_ptr *)context, TDP_CACHE_LINE * (ptrdiff_t)(1 - core->index));
}

static void the_end_of_a_kernel_flushes(void **state) {
    (void)state;
    tdp_machine *machine = tdp_machine_new(&(tdp_config){tdp_find_chip("a2"), .checked = true});
    tdp_ptr workspace = tdp_workspace(machine, "workspace", BYTES);
    for (int round = 0; round < 2; round++) {
        tdp_run_phase(machine, 2, write_own_line, &workspace);
        tdp_run_phase(machine, 2, read_the_other_line, &workspace);
    }
    assert_outcome(machine, TD_OK, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(within_a_core),
        cmocka_unit_test(between_cores),
        cmocka_unit_test(the_end_of_a_kernel_flushes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
