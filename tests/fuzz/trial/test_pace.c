/* The times that are expected, the limits that follow, and the cases that a search can afford. */
#include <stdio.h>

#include "core/case_file.h"
#include "core/clock.h"
#include "fuzz/engines/schedule.h"
#include "fuzz/trial/timeout.h"
#include "tests/unit.h"

static td_size size(int op, int work, int elements) {
    return (td_size){op, work, elements, .cost = 1};
}

static void a_time_grows_with_the_count_that_grew_most(void **state) {
    (void)state;
    td_pace pace = {0};
    assert_true(td_pace_expected(&pace, size(0, 5, 5)) == 0);
    td_pace_learn(&pace, size(0, 5, 5), 1);
    td_pace_learn(&pace, size(0, 5, 5), 3);
    assert_true(td_pace_expected(&pace, size(0, 5, 5)) == 2);
    assert_true(td_pace_expected(&pace, size(0, 9, 6)) == 32);
    assert_true(td_pace_expected(&pace, size(0, 2, 7)) == 8);
    td_pace_learn(&pace, size(0, 9, 5), 2); /* so the multiply-adds cost nothing */
    assert_true(td_pace_expected(&pace, size(0, 9, 6)) == 4);
    assert_true(td_pace_expected(&pace, size(1, 9, 6)) == 4);
    td_pace_learn(&pace, size(1, 9, 6), 0.5);
    assert_true(td_pace_expected(&pace, size(1, 9, 6)) == 0.5);
    assert_true(td_pace_expected(&pace, size(0, 9, 6)) == 4);
    td_pace_free(&pace);
}

static void a_slow_large_case_delays_no_verdict_on_a_small_one(void **state) {
    (void)state;
    td_timeouts timeouts = {0};
    td_timeout_learn(&timeouts, size(0, 3, 3), false, 1e-3);
    td_timeout_learn(&timeouts, size(0, 20, 20), false, 5);
    assert_true(td_timeout_for(&timeouts, size(0, 4, 4), false, false) < 2.1);
    assert_true(td_timeout_for(&timeouts, size(0, 4, 4), false, true) < 0.1);
    assert_true(td_timeout_for(&timeouts, size(0, 20, 20), false, true) > 10);
    assert_true(td_timeout_for(&timeouts, size(0, 23, 20), false, false) > 8 * 5 * 2);
    td_timeout_learn(&timeouts, size(0, 3, 3), true, 1e-3);
    td_timeout_learn(&timeouts, size(0, 15, 15), true, 1);
    assert_true(td_timeout_for(&timeouts, size(0, 4, 4), true, true) < 0.1);
    assert_true(td_timeout_for(&timeouts, size(0, 4, 4), true, false) > 4);
    td_timeouts_free(&timeouts);
}

static td_case conv2d(const char *in_channels) {
    td_error error;
    char text[256];
    int length = snprintf(text, sizeof text,
                          "{\"op\": \"conv2d\", \"params\": {\"kernel\": 1, \"size\": 1, "
                          "\"out_channels\": 1, \"in_channels\": %s}}",
                          in_channels);
    td_case c;
    assert_true(td_case_parse(&c, text, (size_t)length, TD_DEFAULT_LIMITS, &error));
    return c;
}

static void a_search_shares_its_time_between_the_sizes_that_fit(void **state) {
    (void)state;
    td_case tiny = conv2d("1"), middle = conv2d("10000"), huge = conv2d("10000000");
    static td_schedule schedule;
    assert_true(td_schedule_allows(&schedule, &huge));
    schedule.ends = td_now() + 1e9;
    td_schedule_spend(&schedule, &tiny, 1e6);
    assert_true(td_schedule_allows(&schedule, &tiny));
    td_schedule_spend(&schedule, &middle, 1.5e6);
    assert_false(td_schedule_allows(&schedule, &huge));
    td_schedule_spend(&schedule, &tiny, 5e6);
    assert_false(td_schedule_allows(&schedule, &tiny));
    assert_true(td_schedule_allows(&schedule, &middle));
    schedule.keeps_all = true;
    assert_true(td_schedule_allows(&schedule, &tiny));
    td_schedule_free(&schedule);
    td_case_free(&tiny);
    td_case_free(&middle);
    td_case_free(&huge);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_time_grows_with_the_count_that_grew_most),
        cmocka_unit_test(a_slow_large_case_delays_no_verdict_on_a_small_one),
        cmocka_unit_test(a_search_shares_its_time_between_the_sizes_that_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
