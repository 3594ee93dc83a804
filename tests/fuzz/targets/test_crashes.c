/* However a worker crashes or hangs, the harness survives, and no process or descriptor is left. */
#include "tests/fuzz/targets/fixture.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void a_signal_or_an_exit_is_a_named_crash(void **state) {
    fixture *f = *state;
    assert_string_equal(fixture_call(f, "abort", NULL, 0)->printed, "last words");
    fixture_expect(f, TD_KIND_CRASH, "killed by SIGABRT (Aborted): last words");
    assert_contains(fixture_call(f, "null", NULL, 8)->message, "through a null pointer");
    fixture_call(f, "recurse", NULL, 0);
    fixture_expect(f, TD_KIND_CRASH, "killed by SIGSEGV (Segmentation fault): stack overflow");
    fixture_call(f, "signal", NULL, SIGSEGV);
    fixture_expect(f, TD_KIND_CRASH, "killed by SIGSEGV (Segmentation fault)");
    fixture_call(f, "signal", NULL, SIGKILL);
    fixture_expect(f, TD_KIND_CRASH, "killed by SIGKILL (Killed)");
    fixture_call(f, "exit", NULL, 0);
    fixture_expect(f, TD_KIND_CRASH, "exited with status 0");
    assert_contains(fixture_call(f, "orphan", NULL, 0)->message, "killed by SIGABRT (Aborted)");
    fixture_expect_correct(f);
}

static void a_sanitizer_report_is_a_crash(void **state) {
    (void)state;
#ifndef SANITIZED_PLUGIN
    skip();
#endif
    fixture *f = fixture_open(PLUGINS "sanitized.so");
    assert_int_equal(fixture_call(f, NULL, NULL, 8)->kind, TD_KIND_CRASH);
    assert_contains(f->outcome.message, "AddressSanitizer: heap-buffer-overflow");
    assert_contains(f->outcome.printed, "READ of size 1");
    assert_int_equal(fixture_call(f, NULL, NULL, 7)->kind, TD_KIND_NONE);
    fixture_close(f);
}

/* This program adopts orphans, so it can see how they end. */
static void expect_killed(pid_t pid) {
    int status;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static pid_t second_number(const char *text) {
    assert_contains(text, " ");
    return (pid_t)strtol(strchr(text, ' '), NULL, 10);
}

static void a_hang_is_killed_with_its_children(void **state) {
    fixture *f = *state;
    f->request.timeout = 0.5;
    pid_t child = second_number(fixture_call(f, "hang", NULL, 0)->printed);
    assert_int_equal(kill(child, 0), -1); /* killed, and reaped too */
    fixture_expect(f, TD_KIND_TIMEOUT, "no answer within 0.5 s");
    f->request.timeout = 0.1;
    fixture_call(f, "flood", NULL, 0);
    fixture_expect(f, TD_KIND_TIMEOUT, "no answer within 0.1 s");
}

static void a_runaway_write_cannot_hurt_the_harness(void **state) {
    static const int bytes[] = {0, 1, 0x7f, 0x80, 0xff};
    fixture *f = *state;
    for (int i = 0; i < TD_COUNT(bytes); i++) {
        const td_outcome *outcome = fixture_call(f, "scribble", NULL, bytes[i]);
        assert_in_range(strlen(outcome->message), 0, TD_MESSAGE_SIZE - 1);
        assert_in_range(outcome->path_count, 0, TD_MAX_PATHS);
        fixture_expect_correct(f);
        td_target_restart_worker(f->target);
    }
    fixture_call(f, "stray", NULL, 0);
    assert_int_equal(f->outcome.kind, TD_KIND_CRASH);
    fixture_expect_correct(f);
}

static void be_a_harness_with_a_hung_worker(int report) {
    fixture *f = fixture_open(PLANTED);
    pid_t group = second_number(fixture_call(f, "pid", NULL, 0)->printed);
    fixture_start(f, "sleep", NULL, 100000);
    if (write(report, &group, sizeof group) > 0) {
        fixture_finish(f);
    }
    _exit(1);
}

static void a_hung_worker_dies_with_the_harness(void **state) {
    (void)state;
    int report[2];
    assert_int_equal(pipe(report), 0);
    pid_t harness = fork(), group;
    if (harness == 0) {
        be_a_harness_with_a_hung_worker(report[1]);
    }
    close(report[1]);
    assert_int_equal(read(report[0], &group, sizeof group), sizeof group);
    close(report[0]);
    assert_int_not_equal(group, getpgrp());
    kill(harness, SIGKILL);
    expect_killed(harness);
    expect_killed(group);
}

static int lowest_free_descriptor(void) {
    int fd = dup(STDOUT_FILENO);
    close(fd);
    return fd;
}

static void no_descriptor_is_left(void **state) {
    (void)state;
    int before = lowest_free_descriptor();
    fixture *f = fixture_open(PLANTED);
    int open = lowest_free_descriptor();
    for (int i = 0; i < 10; i++) {
        fixture_call(f, "abort", NULL, 0);
        fixture_expect_correct(f);
    }
    assert_int_equal(lowest_free_descriptor(), open);
    fixture_close(f);
    assert_int_equal(lowest_free_descriptor(), before);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_signal_or_an_exit_is_a_named_crash),
        cmocka_unit_test(a_sanitizer_report_is_a_crash),
        FIXTURE_TEST(a_hang_is_killed_with_its_children),
        FIXTURE_TEST(a_runaway_write_cannot_hurt_the_harness),
        cmocka_unit_test(a_hung_worker_dies_with_the_harness),
        cmocka_unit_test(no_descriptor_is_left),
    };
    if (is_worker(argc, argv)) {
        return td_worker_main(argc, argv);
    }
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
