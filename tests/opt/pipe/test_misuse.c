/* Each report other than a race, as a broken kernel and its correct twin. */
#include "tests/opt/pipe/twins.h"

/* Runs a script on one flag: s sets, w waits, r releases. */
static void play_flag(tdp_core *core, const char *script) {
    tdp_flag flag = tdp_flag_alloc(core, TDP_M, TDP_MTE1, "multiplied");
    for (; *script; script++) {
        (*script == 's'   ? tdp_set_at
         : *script == 'w' ? tdp_wait_at
                          : tdp_flag_release_at)(core, flag, TDP_HERE);
    }
}

static void wait_without_set(tdp_core *core, const scene *s) {
    play_flag(core, s->broken ? "wsr" : "swr");
}

static void set_twice(tdp_core *core, const scene *s) {
    play_flag(core, s->broken ? "sswwr" : "swswr");
}

static void released_while_set(tdp_core *core, const scene *s) {
    play_flag(core, s->broken ? "sr" : "swr");
}

static void set_at_the_end(tdp_core *core, const scene *s) {
    play_flag(core, s->broken ? "s" : "swr");
}

static void never_released(tdp_core *core, const scene *s) {
    play_flag(core, s->broken ? "sw" : "swr");
}

static void used_after_release(tdp_core *core, const scene *s) {
    play_flag(core, s->broken ? "rsw" : "swr");
}

static void flag_within_a_pipe(tdp_core *core, const scene *s) {
    tdp_order(core, TDP_V, s->broken ? TDP_V : TDP_MTE3, "computed");
}

static void atomic_mode_left_on(tdp_core *core, const scene *s) {
    tdp_atomic_mode(core, true);
    if (!s->broken) {
        tdp_atomic_mode(core, false);
    }
}

static void tail_rounded_past_the_tensor(tdp_core *core, const scene *s) {
    tdp_ptr tile = tdp_alloc(core, TDP_UB, "tile", 12), tail = tdp_offset(s->x, BYTES - 12);
    (s->broken ? tdp_copy_in_at : tdp_pad_in_at)(core, tile, tail, tdp_row(12), TDP_HERE);
}

static void past_the_buffer(tdp_core *core, const scene *s) {
    tdp_fill(core, TDP_V, tdp_alloc(core, TDP_UB, "tile", BYTES), 0, s->broken ? 1 << 28 : COUNT);
}

static void backwards_before_the_tensor(tdp_core *core, const scene *s) {
    tdp_copy backwards = {32, s->broken ? 3 : 2, 32, -32};
    tdp_copy_in(core, tdp_alloc(core, TDP_UB, "tile", BYTES), tdp_offset(s->x, 32), backwards);
}

static void extent_overflows(tdp_core *core, const scene *s) {
    tdp_copy copy = {32, 5, 32, s->broken ? (ptrdiff_t)1 << 62 : 32};
    tdp_copy_in(core, tdp_alloc(core, TDP_UB, "tile", BYTES), s->x, copy);
}

static void null_address(tdp_core *core, const scene *s) {
    float value;
    tdp_get(core, &value, s->broken ? (tdp_ptr){0} : s->x, sizeof value);
}

static void write_to_an_input(tdp_core *core, const scene *s) {
    float value = 1;
    tdp_put(core, s->broken ? s->x : s->y, &value, sizeof value);
}

static void misaligned_start(tdp_core *core, const scene *s) {
    tdp_ptr a = tdp_alloc(core, TDP_L0A, "a", 1024);
    tdp_fill(core, TDP_MTE1, tdp_offset(a, s->broken ? 256 : 512), 0, 8);
}

static void misaligned_rows(tdp_core *core, const scene *s) {
    tdp_copy copy = {20, 2, s->broken ? 40 : 32, 20};
    tdp_pad_in(core, tdp_alloc(core, TDP_UB, "tile", BYTES), s->x, copy);
}

static void doubled_after_the_tiling(tdp_core *core, const scene *s) {
    size_t bytes = core->chip->size[TDP_L0A] / 2 + s->broken;
    tdp_pingpong ring = tdp_pingpong_open(core, TDP_L0A, "a", bytes, 2, TDP_MTE1, TDP_M);
    tdp_pingpong_close(core, &ring);
}

/* Runs a script on one queue: a allocates, e enqueues, d dequeues, f frees. */
static void play_queue(tdp_core *core, int depth, const char *script) {
    tdp_queue queue = tdp_queue_open(core, TDP_UB, "in", BYTES, depth, TDP_MTE2, TDP_V);
    for (; *script; script++) {
        if (strchr("ad", *script)) {
            (*script == 'a' ? tdp_queue_alloc_at : tdp_dequeue_at)(core, &queue, TDP_HERE);
        } else {
            (*script == 'e' ? tdp_enqueue_at : tdp_queue_free_at)(core, &queue, TDP_HERE);
        }
    }
    tdp_queue_close(core, &queue);
}

static void preload_too_deep(tdp_core *core, const scene *s) {
    play_queue(core, s->broken ? 1 : 2, "aeaedfdf");
}

static void enqueue_twice(tdp_core *core, const scene *s) {
    play_queue(core, 2, s->broken ? "aeedf" : "aedf");
}

static void dequeue_first(tdp_core *core, const scene *s) {
    play_queue(core, 2, s->broken ? "adef" : "aedf");
}

static void free_first(tdp_core *core, const scene *s) {
    play_queue(core, 2, s->broken ? "aefd" : "aedf");
}

static void never_freed(tdp_core *core, const scene *s) {
    play_queue(core, 2, s->broken ? "aed" : "aedf");
}

static void nine_deep(tdp_core *core, const scene *s) {
    play_queue(core, s->broken ? 9 : 8, "aedf");
}

static void no_depth(tdp_core *core, const scene *s) {
    play_queue(core, s->broken ? 0 : 1, "aedf");
}

/* Uses the reserved ids for its last two buffers, but not for others. */
static void queue_beside_a_flag(tdp_core *core, const scene *s) {
    tdp_flag flag = tdp_flag_alloc(core, TDP_MTE2, TDP_V, "other");
    play_queue(core, s->broken ? 6 : 5, "aedf");
    tdp_flag_release(core, flag);
}

static void vector_on_global_memory(tdp_core *core, const scene *s) {
    tdp_ptr tile = tdp_alloc(core, TDP_UB, "tile", BYTES);
    tdp_vector(core, TDP_ADD, tile, s->broken ? s->x : tile, tile, 8);
}

static void load_from_global_memory(tdp_core *core, const scene *s) {
    tdp_ptr source = s->broken ? s->x : tdp_alloc(core, TDP_L1, "chunk", BYTES);
    tdp_load(core, tdp_alloc(core, TDP_L0A, "a", BYTES), source, tdp_row(BYTES));
}

static void operands_swapped(tdp_core *core, const scene *s) {
    tdp_ptr a = tdp_alloc(core, TDP_L0A, "a", 4), b = tdp_alloc(core, TDP_L0B, "b", 4);
    tdp_mmad(core, tdp_alloc(core, TDP_L0C, "c", 4), s->broken ? b : a, b,
             (tdp_product){1, 1, 1, false});
}

static void misaligned_product(tdp_core *core, const scene *s) {
    tdp_ptr a = tdp_alloc(core, TDP_L0A, "a", 4), b = tdp_alloc(core, TDP_L0B, "b", 4);
    tdp_ptr c = tdp_offset(tdp_alloc(core, TDP_L0C, "c", 2048), s->broken ? 512 : 1024);
    tdp_mmad(core, c, a, b, (tdp_product){1, 1, 1, false});
}

/* Each buffer in L0C takes 1,024 bytes, so that a product may start there. */
static void many_small_tiles(tdp_core *core, const scene *s) {
    for (int i = 0; i < 128 + s->broken; i++) {
        tdp_alloc(core, TDP_L0C, "c", 64);
    }
}

static void atomic_add_on_a_load(tdp_core *core, const scene *s) {
    if (tdp_declare(core, s->broken ? TDP_MTE2 : TDP_MTE3, "mine", TDP_HERE)) {
        tdp_adds(core, tdp_bytes(s->sums, BYTES));
        tdp_admit(core);
    }
}

static void unknown_operation(tdp_core *core, const scene *s) {
    tdp_ptr tile = tdp_alloc(core, TDP_UB, "tile", BYTES);
    tdp_vector(core, (tdp_vector_op)(TDP_MAX + s->broken), tile, tile, tile, 8);
}

static void flags_and_modes(void **state) {
    (void)state;
    static const twin pairs[] = {
        {.kernel = wait_without_set,
         .report = "deadlock: *\"multiplied\" (M->MTE1, id 0)* at test_misuse.c:*"},
        {.kernel = set_twice, .report = "flag set twice: *test_misuse.c:*test_misuse.c:*"},
        {.kernel = released_while_set, .report = "flag left set: *\"multiplied\"*"},
        {.kernel = set_at_the_end, .report = "flag left set: *\"multiplied\"*"},
        {.kernel = never_released, .report = "flag left allocated: *test_misuse.c:6"},
        {.kernel = used_after_release, .report = "flag not allocated: set of M->MTE1*"},
        {.kernel = flag_within_a_pipe, .report = "no such flag: \"computed\"*"},
        {.kernel = atomic_mode_left_on, .report = "atomic mode left on: *test_misuse.c:*"},
    };
    check_twins(pairs, sizeof pairs / sizeof *pairs);
}

static void memory(void **state) {
    (void)state;
    static const twin pairs[] = {
        {.kernel = tail_rounded_past_the_tensor,
         .report = "access out of range: copy_in *bytes 244 to 275 of \"x\"*has 256 bytes"},
        {.kernel = past_the_buffer, .report = "access out of range: fill *\"tile\" in UB*"},
        {.kernel = backwards_before_the_tensor, .report = "access out of range: *bytes -32 to 63*"},
        {.kernel = extent_overflows, .report = "access out of range: *overflows"},
        {.kernel = null_address, .report = "access out of range: get *no buffer"},
        {.kernel = write_to_an_input, .report = "write to an input: put *\"x\""},
        {.kernel = misaligned_start, .report = "misaligned access: *256 to 287*multiples of 512"},
        {.kernel = misaligned_rows, .report = "misaligned access: *40 to 59*multiples of 32"},
        {.kernel = misaligned_product,
         .report = "misaligned access: mmad *byte 512 of \"c\", where a product *multiple of 1024"},
        {.kernel = vector_on_global_memory,
         .report = "out of reach: add on V *\"x\" in global memory, which V cannot reach on a2"},
        {.kernel = load_from_global_memory,
         .report = "out of reach: load *cannot have its source, \"x\", in global memory"},
        {.kernel = operands_swapped, .report = "out of reach: mmad *left operand, \"b\", in L0B"},
        {.kernel = atomic_add_on_a_load, .report = "no such instruction: *as only MTE3 and FIX do"},
        {.kernel = unknown_operation,
         .report = "no such instruction: vector operation 4 *",
         .also_fast = true},
        {.kernel = many_small_tiles, .report = "L0C overcommitted: *needs 1024 bytes, and 0 of *"},
        {.kernel = doubled_after_the_tiling,
         .report = "L0A overcommitted: \"a\" *needs 33280 bytes, and 32256 of 65536 are left"},
    };
    check_twins(pairs, sizeof pairs / sizeof *pairs);
}

static void queues(void **state) {
    (void)state;
    static const twin pairs[] = {
        {.kernel = preload_too_deep, .report = "queue misuse: \"in\" *already in use"},
        {.kernel = enqueue_twice, .report = "queue misuse: *no buffer allocated"},
        {.kernel = dequeue_first, .report = "queue misuse: *empty queue"},
        {.kernel = free_first, .report = "queue misuse: *no buffer to give back"},
        {.kernel = never_freed, .report = "queue misuse: *closed with a buffer in use"},
        {.kernel = nine_deep, .report = "queue misuse: *not from 1 to 8", .also_fast = true},
        {.kernel = no_depth, .report = "queue misuse: *not from 1 to 8", .also_fast = true},
        {.kernel = queue_beside_a_flag, .report = "out of flag ids: \"in\" *all 6 of MTE2->V*"},
    };
    check_twins(pairs, sizeof pairs / sizeof *pairs);
}

typedef struct {
    tdp_ptr x, y;
    ptrdiff_t depth;
} queue_job;

/* Keeps every buffer of a queue in flight, three times round. */
static void copy_through_a_full_queue(tdp_core *core, void *context) {
    const queue_job *job = context;
    tdp_queue queue = tdp_queue_open(core, TDP_UB, "rows", 32, (int)job->depth, TDP_MTE2, TDP_MTE3);
    for (ptrdiff_t row = 0; row < 4 * job->depth; row++) {
        if (row >= job->depth) {
            tdp_ptr target = tdp_offset(job->y, 32 * (row - job->depth));
            tdp_copy_out(core, target, tdp_dequeue(core, &queue), tdp_row(32));
            tdp_queue_free(core, &queue);
        }
        if (row < 3 * job->depth) {
            tdp_copy_in(core, tdp_queue_alloc(core, &queue), tdp_offset(job->x, 32 * row),
                        tdp_row(32));
            tdp_enqueue(core, &queue);
        }
    }
    tdp_queue_close(core, &queue);
}

static void queues_of_every_depth_keep_their_order(void **state) {
    (void)state;
    int x[3 * TDP_MAX_QUEUE_DEPTH * 8];
    for (int i = 0; i < TD_COUNT(x); i++) {
        x[i] = i + 1;
    }
    for (int i = 0; i < CHIPS * TDP_MAX_QUEUE_DEPTH * 2; i++) {
        int y[TD_COUNT(x)] = {0};
        tdp_machine *machine =
            tdp_machine_new(&(tdp_config){.chip = nth_chip(i / 2 % CHIPS), .checked = i % 2});
        queue_job job = {tdp_global(machine, "x", x, sizeof x, TDP_INPUT),
                         tdp_global(machine, "y", y, sizeof y, TDP_OUTPUT), 1 + i / 2 / CHIPS};
        tdp_run_phase(machine, 1, copy_through_a_full_queue, &job);
        assert_outcome(machine, TD_OK, "");
        assert_memory_equal(x, y, (size_t)job.depth * 3 * 32);
    }
}

static void allocate_everything(tdp_core *core, const scene *s) {
    (void)s;
    tdp_ptr huge = tdp_alloc(core, TDP_UB, "huge", SIZE_MAX - 1);
    tdp_fill(core, TDP_V, huge, 0, COUNT);
    play_queue(core, 2, "aedf");
    assert_true(tdp_failed(core));
}

static void a_failed_fast_core_performs_nothing(void **state) {
    (void)state;
    char message[MESSAGE_SIZE];
    twin pair = {.kernel = allocate_everything};
    assert_int_equal(run_twin(&pair, true, 1, message), TD_HAZARD);
    assert_non_null(strstr(message, "UB overcommitted"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flags_and_modes),
        cmocka_unit_test(memory),
        cmocka_unit_test(queues),
        cmocka_unit_test(queues_of_every_depth_keep_their_order),
        cmocka_unit_test(a_failed_fast_core_performs_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
