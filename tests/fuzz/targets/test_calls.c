/* What goes into a call and what comes back, while the worker lives. */
#include "tests/fuzz/targets/fixture.h"

#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <tilediff/plugin.h>
#include <unistd.h>

static void the_call_mirrors_the_case(void **state) {
    (void)state;
    fixture *f = fixture_open(PLANTED ":wide");
    assert_string_equal(fixture_call(f, "describe", NULL, 0)->printed,
                        "conv2d f32 contiguous variant=wide threads=1 size=3,5 list=1,0 "
                        "x:4/2/32 w:4/2/32 ->y:4/2/32");
    f->c.dtype = TD_BF16;
    f->c.layout = TD_CHANNELS_LAST;
    fixture_set(f, "bias", 0, 1);
    td_tuning_set(&f->c.tuning, "threads", "3");
    assert_string_equal(fixture_call(f, "describe", NULL, 0)->printed,
                        "conv2d bf16 channels_last variant=wide threads=3 size=3,5 list=1,0 "
                        "x:4/4/16 w:4/4/16 bias:1/4/16 ->y:4/4/16");
    fixture_close(f);
}

static void a_packed_tensor_is_not_passed_by_itself(void **state) {
    fixture *f = *state;
    td_error error;
    td_case_init(&f->c, td_op_named("deform_conv2d", &error));
    fixture_set(f, "mask", 0, 1);
    assert_contains(fixture_call(f, "describe", NULL, 0)->printed, " mask:");
    f->c.layout = TD_NPU;
    assert_null(strstr(fixture_call(f, "describe", NULL, 0)->printed, " mask:"));
    assert_contains(fixture_call(f, "write", "offset", 2)->message, "mask[0,0,0,0] changed");
}

static void each_status_has_its_verdict(void **state) {
    fixture *f = *state;
    assert_true(fixture_call(f, "status", NULL, TD_UNSUPPORTED)->declined);
    assert_null(f->outcome.outputs[td_operand_index(&f->operands, "y")]);
    fixture_expect(f, TD_KIND_NONE, "the reason");
    assert_false(fixture_call(f, "status", NULL, TD_OK)->declined);
    fixture_expect(f, TD_KIND_NONE, "the reason");
    fixture_call(f, "status", NULL, TD_FAILED);
    fixture_expect(f, TD_KIND_ERROR, "the reason");
    fixture_call(f, "status", NULL, TD_HAZARD);
    fixture_expect(f, TD_KIND_HAZARD, "the reason");
    fixture_call(f, "status", NULL, -7);
    fixture_expect(f, TD_KIND_ERROR, "the reason; tilediff_run returned -7, which is no td_status");
    td_tuning_set(&f->c.tuning, "unprepared", "1");
    fixture_call(f, NULL, NULL, 0);
    td_tuning_set(&f->c.tuning, "unprepared", NULL);
    fixture_expect(f, TD_KIND_ERROR, "tilediff_prepare returned TD_FAILED without a message");
}

static void the_end_of_the_output_is_kept(void **state) {
    fixture *f = *state;
    assert_string_equal(fixture_call(f, "print", NULL, 2)->printed, "line 0\nline 1\n");
    const char *printed = fixture_call(f, "print", NULL, 20000)->printed;
    assert_in_range(strlen(printed), 4096, 32768);
    assert_string_equal(printed + strlen(printed) - 11, "line 19999\n");
    fixture_expect(f, TD_KIND_NONE, "");
}

static void paths_come_once_each_up_to_the_limit(void **state) {
    fixture *f = *state;
    assert_int_equal(fixture_call(f, "mark", NULL, 3)->path_count, 3);
    assert_string_equal(f->outcome.paths[0], "path0");
    assert_string_equal(f->outcome.paths[2], "path2");
    assert_int_equal(fixture_call(f, "mark", NULL, 1000)->path_count, TD_MAX_PATHS);
    fixture_expect_correct(f);
}

static void restart_gives_a_new_process(void **state) {
    fixture *f = *state;
    fixture_expect_correct(f);
    assert_string_equal(fixture_call(f, "calls", NULL, 0)->printed, "2");
    assert_int_equal(td_target_calls(f->target), 2);
    td_target_restart_worker(f->target);
    assert_int_equal(td_target_calls(f->target), 0);
    assert_string_equal(fixture_call(f, "calls", NULL, 0)->printed, "1");
}

static void a_benchmark_prepares_once(void **state) {
    fixture *f = *state;
    f->request.bench_seconds = 1e-9;
    assert_string_equal(fixture_call(f, "counts", NULL, 0)->message, "1 3 0");
    f->request.bench_seconds = 0;
    assert_string_equal(fixture_call(f, "counts", NULL, 0)->message, "2 4 1");
}

static void a_benchmark_times_out_by_the_run(void **state) {
    fixture *f = *state;
    f->request.timeout = 0.5;
    f->request.bench_seconds = 0.7;
    assert_int_equal(fixture_call(f, "sleep", NULL, 2)->kind, TD_KIND_NONE);
    assert_true(f->outcome.seconds >= 0.002 && f->outcome.seconds < 0.35);
    f->request.timeout = 0.05;
    f->request.bench_seconds = 1000;
    assert_int_equal(fixture_call(f, "hang", NULL, 0)->kind, TD_KIND_TIMEOUT);
}

static void a_full_pipe_during_a_slow_reference_is_no_timeout(void **state) {
    fixture *f = *state;
    f->request.timeout = 0.5;
    fixture_start(f, "print", NULL, 8000);
    usleep(600000);
    assert_int_equal(fixture_finish(f)->kind, TD_KIND_NONE);
}

static void ignore(int number) {
    (void)number;
}

static void signals_do_not_cut_a_wait_short(void **state) {
    fixture *f = *state;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    td_kind slept = fixture_call(f, "sleep", NULL, 30)->kind;
    fixture_call(f, "exit", NULL, 3);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    assert_int_equal(slept, TD_KIND_NONE);
    fixture_expect(f, TD_KIND_CRASH, "exited with status 3");
}

static void *crash_and_recover(void *argument) {
    fixture *f = argument;
    for (int i = 0; i < 20; i++) {
        if (fixture_call(f, "abort", NULL, 0)->kind != TD_KIND_CRASH ||
            fixture_call(f, NULL, NULL, 0)->kind != TD_KIND_NONE) {
            return NULL;
        }
    }
    return f;
}

static void workers_are_independent_and_outlive_their_thread(void **state) {
    (void)state;
    fixture *rigs[3];
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) {
        rigs[i] = fixture_open(PLANTED);
        assert_int_equal(pthread_create(&threads[i], NULL, crash_and_recover, rigs[i]), 0);
    }
    for (int i = 0; i < 3; i++) {
        void *result;
        pthread_join(threads[i], &result);
        assert_non_null(result);
        assert_string_equal(fixture_call(rigs[i], "calls", NULL, 0)->printed, "2");
        fixture_close(rigs[i]);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_call_mirrors_the_case),
        FIXTURE_TEST(a_packed_tensor_is_not_passed_by_itself),
        FIXTURE_TEST(each_status_has_its_verdict),
        FIXTURE_TEST(the_end_of_the_output_is_kept),
        FIXTURE_TEST(paths_come_once_each_up_to_the_limit),
        FIXTURE_TEST(restart_gives_a_new_process),
        FIXTURE_TEST(a_benchmark_prepares_once),
        FIXTURE_TEST(a_benchmark_times_out_by_the_run),
        FIXTURE_TEST(a_full_pipe_during_a_slow_reference_is_no_timeout),
        FIXTURE_TEST(signals_do_not_cut_a_wait_short),
        cmocka_unit_test(workers_are_independent_and_outlive_their_thread),
    };
    return is_worker(argc, argv) ? td_worker_main(argc, argv)
                                 : cmocka_run_group_tests(tests, NULL, NULL);
}
