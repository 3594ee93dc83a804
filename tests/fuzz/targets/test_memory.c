/* Guards, canaries and inputs, as a kernel in a worker meets them. */
#include "tests/fuzz/targets/rig.h"

#include <sys/resource.h>

#include "core/dtype.h"

/* Only x86-64 tells a read of a guard from a write. */
#ifdef __x86_64__
#define READ "read"
#else
#define READ "access"
#endif

static const td_guard guards[] = {TD_GUARD_END, TD_GUARD_START, TD_GUARD_SHIFTED};

static void a_correct_kernel_passes_in_every_mode(void **state) {
    rig *r = *state;
    for (int g = 0; g < TD_COUNT(guards); g++) {
        for (td_dtype dtype = TD_F32; dtype <= TD_BF16; dtype++) {
            r->request.guard = guards[g];
            r->c.dtype = dtype;
            rig_expect_correct(r);
        }
    }
}

static void a_read_meets_the_guard_at_the_chosen_end(void **state) {
    rig *r = *state;
    assert_contains(rig_call(r, "read", "x", RIG_ELEMENTS)->message, "past the end of x");
    assert_int_equal(td_target_calls(r->target), 0);
    rig_expect(r, TD_KIND_OUT_OF_BOUNDS, READ " 1 element (4 bytes) past the end of x");
    assert_contains(rig_call(r, "read", "w", 200000)->message,
                    "200000 elements (800000 bytes) past the end of w");
    r->request.guard = TD_GUARD_START;
    assert_contains(rig_call(r, "read", "x", -1)->message, "1 element (4 bytes) before the start");
    assert_contains(rig_call(r, "read", "y", -200000)->message, "before the start of y");
    r->request.guard = TD_GUARD_SHIFTED;
    assert_contains(rig_call(r, "read", "x", -2)->message, "2 elements (8 bytes) before the start");
}

static void a_write_is_found_at_either_end_in_every_mode(void **state) {
    rig *r = *state;
    for (int g = 0; g < TD_COUNT(guards); g++) {
        r->request.guard = guards[g];
        assert_contains(rig_call(r, "write", "y", RIG_ELEMENTS + 63)->message,
                        "64 elements (256 bytes) past the end of y");
        assert_contains(rig_call(r, "add", "y", -1)->message,
                        "1 element (4 bytes) before the start of y");
        assert_int_equal(r->outcome.kind, TD_KIND_OUT_OF_BOUNDS);
        rig_expect_correct(r);
    }
}

static void declared_overread_may_be_read_but_not_written(void **state) {
    rig *r = *state;
    r->contract.overread = 16;
    assert_int_equal(rig_call(r, "read", "x", RIG_ELEMENTS + 3)->kind, TD_KIND_NONE);
    assert_contains(rig_call(r, "read", "x", RIG_ELEMENTS + 4)->message,
                    "5 elements (20 bytes) past the end of x, beyond overread=16");
    rig_call(r, "write", "x", RIG_ELEMENTS);
    rig_expect(r, TD_KIND_OUT_OF_BOUNDS, "write 1 element (4 bytes) past the end of x");
}

static void data_has_the_declared_alignment_and_no_more(void **state) {
    static const char *const plain[] = {"4036", "0", "4"}, *const aligned[] = {"4032", "0", "64"};
    rig *r = *state;
    for (int g = 0; g < TD_COUNT(guards); g++) {
        r->request.guard = guards[g];
        r->contract.align = 0;
        assert_string_equal(rig_call(r, "address", "x", 0)->printed, plain[g]);
        r->contract.align = 64;
        assert_string_equal(rig_call(r, "address", "x", 0)->printed, aligned[g]);
        assert_int_equal(rig_call(r, "write", "y", RIG_ELEMENTS)->kind, TD_KIND_OUT_OF_BOUNDS);
    }
}

static void inputs_and_their_gaps_must_not_change(void **state) {
    rig *r = *state;
    assert_contains(rig_call(r, "write", "x", 7)->message, "x[0,0,1,2] changed from ");
    assert_int_equal(r->outcome.kind, TD_KIND_INPUT_MODIFIED);
    r->c.layout = TD_STRIDED;
    r->c.views[0] = (td_view){.set = true, .strides = {1, 1, 2, 7}, .offset = 3};
    rig_expect_correct(r);
    assert_contains(rig_call(r, "write", "x", 9)->message, "x[0,0,1,1] changed");
    rig_call(r, "write", "x", -3);
    rig_expect(r, TD_KIND_INPUT_MODIFIED,
               "a gap in x, at offset -3 from its first element, changed from nan to 1234");
}

static void the_floating_point_mode_is_checked_and_restored(void **state) {
    rig *r = *state;
    for (int again = 0; again < 2; again++) {
        rig_call(r, "round", NULL, 0);
        rig_expect(r, TD_KIND_INPUT_MODIFIED,
                   "the floating-point mode was left changed: rounding direction");
        assert_contains(rig_call(r, "flush", NULL, 0)->message, "FTZ");
    }
}

static void outputs_start_as_poison(void **state) {
    rig *r = *state;
    rig_expect_correct(r);
    const double *y = rig_call(r, "skip", NULL, 0)->outputs[td_operand_index(&r->operands, "y")];
    for (int i = 0; i < RIG_ELEMENTS; i++) {
        assert_true(td_is_poison(TD_F32, y[i]));
    }
}

static long resident_shared_kilobytes(void) {
    char line[256];
    long kilobytes = -1;
    FILE *status = fopen("/proc/self/status", "r");
    assert_non_null(status);
    while (fgets(line, sizeof line, status)) {
        if (strncmp(line, "RssShmem:", 9) == 0) {
            kilobytes = strtol(line + 9, NULL, 10);
        }
    }
    fclose(status);
    return kilobytes;
}

static void slots_grow_keep_their_guards_and_shrink(void **state) {
    rig *r = *state;
    for (long width = 5000; width < 2000000; width *= 7) {
        rig_set(r, "size", 1, width);
        rig_expect_correct(r);
        assert_contains(rig_call(r, "write", "y", 3 * width)->message, "past the end of y");
    }
    assert_true(resident_shared_kilobytes() > 32 << 10);
    rig_set(r, "size", 1, 5);
    rig_expect_correct(r);
    assert_in_range(resident_shared_kilobytes(), 0, 4 << 10);
}

static void a_limit_on_address_space_is_no_obstacle(void **state) {
    (void)state;
#ifdef SANITIZED
    skip();
#endif
    struct rlimit old;
    getrlimit(RLIMIT_AS, &old);
    assert_int_equal(setrlimit(RLIMIT_AS, &(struct rlimit){200 << 20, old.rlim_max}), 0);
    rig *r = rig_open(PLANTED);
    rig_set(r, "size", 1, 500000);
    rig_expect_correct(r);
    rig_close(r);
    setrlimit(RLIMIT_AS, &old);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_correct_kernel_passes_in_every_mode),
        RIG_TEST(a_read_meets_the_guard_at_the_chosen_end),
        RIG_TEST(a_write_is_found_at_either_end_in_every_mode),
        RIG_TEST(declared_overread_may_be_read_but_not_written),
        RIG_TEST(data_has_the_declared_alignment_and_no_more),
        RIG_TEST(inputs_and_their_gaps_must_not_change),
        RIG_TEST(the_floating_point_mode_is_checked_and_restored),
        RIG_TEST(outputs_start_as_poison),
        RIG_TEST(slots_grow_keep_their_guards_and_shrink),
        cmocka_unit_test(a_limit_on_address_space_is_no_obstacle),
    };
    return is_worker(argc, argv) ? td_worker_main(argc, argv)
                                 : cmocka_run_group_tests(tests, NULL, NULL);
}
