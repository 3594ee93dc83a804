/* The machine's own memory: any allocation may fail, none is leaked, and the total grows only with
 * the program's length. The linker sends the machine's calls to the __wrap_ functions. */
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "tests/opt/pipe/twins.h"

static atomic_long calls, failing_call, live, stacks, requested_bytes;

static bool fails(size_t bytes) {
    requested_bytes += (long)bytes;
    return ++calls == failing_call;
}

static void *counted(void *block) {
    live += block != NULL;
    return block;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
__typeof__(malloc) __real_malloc, __wrap_malloc;
__typeof__(calloc) __real_calloc, __wrap_calloc;
__typeof__(realloc) __real_realloc, __wrap_realloc;
__typeof__(free) __real_free, __wrap_free;
__typeof__(mprotect) __real_mprotect, __wrap_mprotect;
__typeof__(munmap) __real_munmap, __wrap_munmap;

void *__wrap_malloc(size_t bytes) {
    return fails(bytes) ? NULL : counted(__real_malloc(bytes));
}

void *__wrap_calloc(size_t count, size_t bytes) {
    return fails(count * bytes) ? NULL : counted(__real_calloc(count, bytes));
}

void *__wrap_realloc(void *block, size_t bytes) {
    if (fails(bytes)) {
        return NULL;
    }
    live += block == NULL;
    return __real_realloc(block, bytes);
}

void __wrap_free(void *block) {
    live -= block != NULL;
    __real_free(block);
}

/* Each stack of a fiber is protected once, and unmapped once. */
int __wrap_mprotect(void *start, size_t bytes, int access) {
    stacks++;
    return fails(0) ? -1 : __real_mprotect(start, bytes, access);
}

int __wrap_munmap(void *start, size_t bytes) {
    stacks--;
    return __real_munmap(start, bytes);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

enum { GROUPS = 2, LINES = 3 * GROUPS };

typedef struct {
    tdp_ptr lines; /* a cache line for each core */
    int rounds;
    bool deadlocks;
    atomic_int running;
} job;

static tdp_ptr line_of(const tdp_core *core, const job *work, ptrdiff_t member) {
    return tdp_offset(work->lines, TDP_CACHE_LINE * (3 * (ptrdiff_t)core->index + member));
}

static void produce(tdp_core *core, void *context) {
    job *work = context;
    work->running++;
    for (int round = 0; round < work->rounds; round++) {
        tdp_put(core, line_of(core, work, 0), &round, sizeof round);
        tdp_flush(core, line_of(core, work, 0), sizeof round);
        tdp_signal(core, TDP_S, 0, "written");
        tdp_await(core, 0, "read");
        tdp_barrier_cores(core);
    }
    if (work->deadlocks) {
        tdp_await(core, 1, "never");
    }
    work->running--;
}

static void consume(tdp_core *core, void *context) {
    job *work = context;
    work->running++;
    tdp_ptr tile = tdp_alloc(core, TDP_UB, "tile", 64);
    for (int round = 0; round < work->rounds; round++) {
        tdp_await(core, 0, "written");
        tdp_pad_in(core, tile, line_of(core, work, 0), tdp_row(4));
        tdp_signal(core, TDP_MTE2, 0, "read");
        tdp_order(core, TDP_MTE2, TDP_V, "loaded");
        tdp_vector(core, TDP_ADD, tile, tile, tile, 16);
        tdp_order(core, TDP_V, TDP_MTE3, "doubled");
        tdp_pad_out(core, line_of(core, work, 1 + core->subindex), tile, tdp_row(4));
        tdp_barrier_cores(core);
    }
    work->running--;
}

/* Every core that starts must end, and all memory must be given back but a few spare stacks. */
static td_status run(int threads, int rounds, bool deadlocks, char *message) {
    long live_before = live;
    calls = requested_bytes = 0;
    tdp_machine *machine =
        tdp_machine_new(&(tdp_config){tdp_find_chip("a2"), threads == CHECKED, .threads = threads});
    job work = {tdp_workspace(machine, "lines", (size_t)LINES * TDP_CACHE_LINE), rounds, deadlocks,
                0};
    tdp_run_mixed_phase(machine, GROUPS, produce, consume, &work);
    td_status status = tdp_machine_finish(machine, message, MESSAGE_SIZE);
    assert_int_equal(work.running, 0);
    assert_int_equal(live, live_before);
    assert_in_range(stacks, 0, LINES);
    return status;
}

static void fail_each_allocation(int threads, bool deadlocks) {
    td_status usual = deadlocks ? TD_HAZARD : TD_OK;
    for (failing_call = 1;; failing_call++) {
        char message[MESSAGE_SIZE] = "";
        td_status status = run(threads, 2, deadlocks, message);
        if (calls < failing_call) {
            assert_int_equal(status, usual);
            break;
        }
        /* Without memory for another thread, the machine goes on with fewer. */
        if (threads <= 1 || status != usual) {
            assert_int_equal(status, TD_FAILED);
            assert_non_null(strstr(message, "memory"));
        }
    }
    assert_true(failing_call > LINES);
    failing_call = 0;
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    for (int threads = CHECKED; threads <= 2; threads++) {
        fail_each_allocation(threads, false);
        fail_each_allocation(threads, true);
    }
}

static void memory_is_linear_in_the_length_of_the_program(void **state) {
    (void)state;
    char message[MESSAGE_SIZE];
    assert_int_equal(run(CHECKED, 256, false, message), TD_OK);
    long for_short = requested_bytes;
    assert_int_equal(run(CHECKED, 8 * 256, false, message), TD_OK);
    assert_in_range(requested_bytes, for_short, 9 * for_short);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(memory_is_linear_in_the_length_of_the_program),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
