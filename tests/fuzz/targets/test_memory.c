/* Guard pages, canaries and unchanged inputs, checked against a kernel in a real worker. */
#include "tests/fuzz/targets/fixture.h"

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
    fixture *f = *state;
    for (int g = 0; g < TD_COUNT(guards); g++) {
        for (td_dtype dtype = TD_F32; dtype <= TD_BF16; dtype++) {
            f->request.guard = guards[g];
            f->c.dtype = dtype;
            fixture_expect_correct(f);
        }
    }
}

static void a_read_meets_the_guard_at_the_chosen_end(void **state) {
    fixture *f = *state;
    assert_contains(fixture_call(f, "read", "x", FIXTURE_ELEMENTS)->message, "past the end of x");
    assert_int_equal(td_target_calls(f->target), 0);
    fixture_expect(f, TD_KIND_OUT_OF_BOUNDS, READ " 1 element (4 bytes) past the end of x");
    assert_contains(fixture_call(f, "read", "w", 200000)->message,
                    "200000 elements (800000 bytes) past the end of w");
    f->request.guard = TD_GUARD_START;
    assert_contains(fixture_call(f, "read", "x", -1)->message,
                    "1 element (4 bytes) before the start");
    assert_contains(fixture_call(f, "read", "y", -200000)->message, "before the start of y");
    f->request.guard = TD_GUARD_SHIFTED;
    assert_contains(fixture_call(f, "read", "x", -2)->message,
                    "2 elements (8 bytes) before the start");
}

static void a_write_is_found_at_either_end_in_every_mode(void **state) {
    fixture *f = *state;
    for (int g = 0; g < TD_COUNT(guards); g++) {
        f->request.guard = guards[g];
        assert_contains(fixture_call(f, "write", "y", FIXTURE_ELEMENTS + 63)->message,
                        "64 elements (256 bytes) past the end of y");
        assert_contains(fixture_call(f, "add", "y", -1)->message,
                        "1 element (4 bytes) before the start of y");
        assert_int_equal(f->outcome.kind, TD_KIND_OUT_OF_BOUNDS);
        fixture_expect_correct(f);
    }
}

static void declared_overread_may_be_read_but_not_written(void **state) {
    fixture *f = *state;
    f->contract.overread = 16;
    assert_int_equal(fixture_call(f, "read", "x", FIXTURE_ELEMENTS + 3)->kind, TD_KIND_NONE);
    assert_contains(fixture_call(f, "read", "x", FIXTURE_ELEMENTS + 4)->message,
                    "5 elements (20 bytes) past the end of x, beyond overread=16");
    fixture_call(f, "write", "x", FIXTURE_ELEMENTS);
    fixture_expect(f, TD_KIND_OUT_OF_BOUNDS, "write 1 element (4 bytes) past the end of x");
}

static void data_has_the_declared_alignment_and_no_more(void **state) {
    static const char *const plain[] = {"4036", "0", "4"}, *const aligned[] = {"4032", "0", "64"};
    fixture *f = *state;
    for (int g = 0; g < TD_COUNT(guards); g++) {
        f->request.guard = guards[g];
        f->contract.align = 0;
        assert_string_equal(fixture_call(f, "address", "x", 0)->printed, plain[g]);
        f->contract.align = 64;
        assert_string_equal(fixture_call(f, "address", "x", 0)->printed, aligned[g]);
        assert_int_equal(fixture_call(f, "write", "y", FIXTURE_ELEMENTS)->kind,
                         TD_KIND_OUT_OF_BOUNDS);
    }
}

static void inputs_and_their_gaps_must_not_change(void **state) {
    fixture *f = *state;
    assert_contains(fixture_call(f, "write", "x", 7)->message, "x[0,0,1,2] changed from ");
    assert_int_equal(f->outcome.kind, TD_KIND_INPUT_MODIFIED);
    f->c.layout = TD_STRIDED;
    f->c.views[0] = (td_view){.set = true, .strides = {1, 1, 2, 7}, .offset = 3};
    fixture_expect_correct(f);
    assert_contains(fixture_call(f, "write", "x", 9)->message, "x[0,0,1,1] changed");
    fixture_call(f, "write", "x", -3);
    fixture_expect(f, TD_KIND_INPUT_MODIFIED,
                   "a gap in x, at offset -3 from its first element, changed from nan to 1234");
}

static void the_floating_point_mode_is_checked_and_restored(void **state) {
    fixture *f = *state;
    for (int again = 0; again < 2; again++) {
        fixture_call(f, "round", NULL, 0);
        fixture_expect(f, TD_KIND_INPUT_MODIFIED,
                       "the floating-point mode was left changed: rounding direction");
        assert_contains(fixture_call(f, "flush", NULL, 0)->message, "FTZ");
    }
}

static void outputs_start_as_poison(void **state) {
    fixture *f = *state;
    fixture_expect_correct(f);
    const double *y =
        fixture_call(f, "skip", NULL, 0)->outputs[td_operand_index(&f->operands, "y")];
    for (int i = 0; i < FIXTURE_ELEMENTS; i++) {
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
    fixture *f = *state;
    for (long width = 1500; width < 7000000; width *= 16) {
        fixture_set(f, "size", 1, width);
        fixture_expect_correct(f);
        assert_contains(fixture_call(f, "write", "y", 3 * width)->message, "past the end of y");
    }
    assert_true(resident_shared_kilobytes() > 128 << 10);
    fixture_set(f, "size", 1, 5);
    fixture_expect_correct(f);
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
    fixture *f = fixture_open(PLANTED);
    fixture_set(f, "size", 1, 500000);
    fixture_expect_correct(f);
    fixture_close(f);
    setrlimit(RLIMIT_AS, &old);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_correct_kernel_passes_in_every_mode),
        FIXTURE_TEST(a_read_meets_the_guard_at_the_chosen_end),
        FIXTURE_TEST(a_write_is_found_at_either_end_in_every_mode),
        FIXTURE_TEST(declared_overread_may_be_read_but_not_written),
        FIXTURE_TEST(data_has_the_declared_alignment_and_no_more),
        FIXTURE_TEST(inputs_and_their_gaps_must_not_change),
        FIXTURE_TEST(the_floating_point_mode_is_checked_and_restored),
        FIXTURE_TEST(outputs_start_as_poison),
        FIXTURE_TEST(slots_grow_keep_their_guards_and_shrink),
        cmocka_unit_test(a_limit_on_address_space_is_no_obstacle),
    };
    return is_worker(argc, argv) ? td_worker_main(argc, argv)
                                 : cmocka_run_group_tests(tests, NULL, NULL);
}
