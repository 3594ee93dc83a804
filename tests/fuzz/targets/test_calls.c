/* What goes into a call and what comes back, while the worker lives. */
#include "tests/fuzz/targets/rig.h"

#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <tilediff/plugin.h>
#include <unistd.h>

static void the_call_mirrors_the_case(void **state) {
    (void)state;
    rig *r = rig_open(PLANTED ":wide");
    assert_string_equal(rig_call(r, "describe", NULL, 0)->printed,
                        "conv2d f32 contiguous variant=wide threads=1 size=3,5 list=1,0 "
                        "x:4/2/32 w:4/2/32 ->y:4/2/32");
    r->c.dtype = TD_BF16;
    r->c.layout = TD_CHANNELS_LAST;
    rig_set(r, "bias", 0, 1);
    td_tuning_set(&r->c.tuning, "threads", "3");
    assert_string_equal(rig_call(r, "describe", NULL, 0)->printed,
                        "conv2d bf16 channels_last variant=wide threads=3 size=3,5 list=1,0 "
                        "x:4/4/16 w:4/4/16 bias:1/4/16 ->y:4/4/16");
    rig_close(r);
}

static void a_packed_tensor_is_not_passed_by_itself(void **state) {
    rig *r = *state;
    td_error error;
    td_case_init(&r->c, td_op_named("deform_conv2d", &error));
    rig_set(r, "mask", 0, 1);
    assert_contains(rig_call(r, "describe", NULL, 0)->printed, " mask:");
    r->c.layout = TD_NPU;
    assert_null(strstr(rig_call(r, "describe", NULL, 0)->printed, " mask:"));
    assert_contains(rig_call(r, "write", "offset", 2)->message, "mask[0,0,0,0] changed");
}

static void each_status_has_its_verdict(void **state) {
    rig *r = *state;
    assert_true(rig_call(r, "status", NULL, TD_UNSUPPORTED)->declined);
    assert_null(r->outcome.outputs[td_operand_index(&r->operands, "y")]);
    rig_expect(r, TD_KIND_NONE, "the reason");
    assert_false(rig_call(r, "status", NULL, TD_OK)->declined);
    rig_expect(r, TD_KIND_NONE, "the reason");
    rig_call(r, "status", NULL, TD_FAILED);
    rig_expect(r, TD_KIND_ERROR, "the reason");
    rig_call(r, "status", NULL, TD_HAZARD);
    rig_expect(r, TD_KIND_HAZARD, "the reason");
    rig_call(r, "status", NULL, -7);
    rig_expect(r, TD_KIND_ERROR, "the reason; tilediff_run returned -7, which is no td_status");
    td_tuning_set(&r->c.tuning, "unprepared", "1");
    rig_call(r, NULL, NULL, 0);
    td_tuning_set(&r->c.tuning, "unprepared", NULL);
    rig_expect(r, TD_KIND_ERROR, "tilediff_prepare returned TD_FAILED without a message");
}

static void the_end_of_the_output_is_kept(void **state) {
    rig *r = *state;
    assert_string_equal(rig_call(r, "print", NULL, 2)->printed, "line 0\nline 1\n");
    const char *printed = rig_call(r, "print", NULL, 20000)->printed;
    assert_in_range(strlen(printed), 4096, 8192);
    assert_string_equal(printed + strlen(printed) - 11, "line 19999\n");
    rig_expect(r, TD_KIND_NONE, "");
}

static void paths_come_once_each_up_to_the_limit(void **state) {
    rig *r = *state;
    assert_int_equal(rig_call(r, "mark", NULL, 3)->path_count, 3);
    assert_string_equal(r->outcome.paths[0], "path0");
    assert_string_equal(r->outcome.paths[2], "path2");
    assert_int_equal(rig_call(r, "mark", NULL, 1000)->path_count, TD_MAX_PATHS);
    rig_expect_correct(r);
}

static void refresh_gives_a_new_process(void **state) {
    rig *r = *state;
    rig_expect_correct(r);
    assert_string_equal(rig_call(r, "calls", NULL, 0)->printed, "2");
    assert_int_equal(td_target_calls(r->target), 2);
    td_target_refresh(r->target);
    assert_int_equal(td_target_calls(r->target), 0);
    assert_string_equal(rig_call(r, "calls", NULL, 0)->printed, "1");
}

static void a_benchmark_prepares_once(void **state) {
    rig *r = *state;
    r->request.bench_seconds = 1e-9;
    assert_string_equal(rig_call(r, "counts", NULL, 0)->message, "1 3 0");
    r->request.bench_seconds = 0;
    assert_string_equal(rig_call(r, "counts", NULL, 0)->message, "2 4 1");
}

static void a_benchmark_times_out_by_the_run(void **state) {
    rig *r = *state;
    r->request.timeout = 0.5;
    r->request.bench_seconds = 0.7;
    assert_int_equal(rig_call(r, "sleep", NULL, 2)->kind, TD_KIND_NONE);
    assert_true(r->outcome.seconds >= 0.002 && r->outcome.seconds < 0.35);
    r->request.timeout = 0.05;
    r->request.bench_seconds = 1000;
    assert_int_equal(rig_call(r, "hang", NULL, 0)->kind, TD_KIND_TIMEOUT);
}

static void a_full_pipe_during_a_slow_reference_is_no_timeout(void **state) {
    rig *r = *state;
    r->request.timeout = 0.5;
    rig_start(r, "print", NULL, 8000);
    usleep(600000);
    assert_int_equal(rig_finish(r)->kind, TD_KIND_NONE);
}

static void ignore(int number) {
    (void)number;
}

static void signals_do_not_cut_a_wait_short(void **state) {
    rig *r = *state;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    td_kind slept = rig_call(r, "sleep", NULL, 30)->kind;
    rig_call(r, "exit", NULL, 3);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    assert_int_equal(slept, TD_KIND_NONE);
    rig_expect(r, TD_KIND_CRASH, "exited with status 3");
}

static void *crash_and_recover(void *argument) {
    rig *r = argument;
    for (int i = 0; i < 20; i++) {
        if (rig_call(r, "abort", NULL, 0)->kind != TD_KIND_CRASH ||
            rig_call(r, NULL, NULL, 0)->kind != TD_KIND_NONE) {
            return NULL;
        }
    }
    return r;
}

static void workers_are_independent_and_outlive_their_thread(void **state) {
    (void)state;
    rig *rigs[3];
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) {
        rigs[i] = rig_open(PLANTED);
        assert_int_equal(pthread_create(&threads[i], NULL, crash_and_recover, rigs[i]), 0);
    }
    for (int i = 0; i < 3; i++) {
        void *result;
        pthread_join(threads[i], &result);
        assert_non_null(result);
        assert_string_equal(rig_call(rigs[i], "calls", NULL, 0)->printed, "2");
        rig_close(rigs[i]);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_call_mirrors_the_case),
        RIG_TEST(a_packed_tensor_is_not_passed_by_itself),
        RIG_TEST(each_status_has_its_verdict),
        RIG_TEST(the_end_of_the_output_is_kept),
        RIG_TEST(paths_come_once_each_up_to_the_limit),
        RIG_TEST(refresh_gives_a_new_process),
        RIG_TEST(a_benchmark_prepares_once),
        RIG_TEST(a_benchmark_times_out_by_the_run),
        RIG_TEST(a_full_pipe_during_a_slow_reference_is_no_timeout),
        RIG_TEST(signals_do_not_cut_a_wait_short),
        cmocka_unit_test(workers_are_independent_and_outlive_their_thread),
    };
    return is_worker(argc, argv) ? td_worker_main(argc, argv)
                                 : cmocka_run_group_tests(tests, NULL, NULL);
}
