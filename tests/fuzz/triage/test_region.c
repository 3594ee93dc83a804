/* What a region learns from a planted rule that says which cases fail. */
#include "core/profile.h"
#include "fuzz/triage/region.h"
#include "tests/unit.h"

static td_case case_of(const char *words) {
    td_error error;
    td_case c;
    td_case_init(&c, td_op_named("conv2d", &error));
    assert_true(td_case_apply_word(&c, words, &error));
    return c;
}

static bool odd_channels(int64_t batch, int64_t channels) {
    (void)batch;
    return channels % 2 == 1;
}

static bool deep_batches(int64_t batch, int64_t channels) {
    return batch == 8 && channels > 32;
}

static const struct {
    bool (*fails)(int64_t batch, int64_t channels);
    const char *minimised, *asked;
    td_proximity proximity;
    bool lacks_predictor;
} rows[] = {
    /* A common fault has a predictor, which holds for cases unlike any that were seen. */
    {odd_channels, "in_channels=1", "in_channels=1001 bias=1", TD_INSIDE, false},
    {odd_channels, "in_channels=1", "in_channels=2", TD_OUTSIDE, true},
    /* A rare one has only the traits that all its failures shared. */
    {deep_batches, "batch=8 in_channels=33", "batch=8 in_channels=50", TD_NEAR, false},
    {deep_batches, "batch=8 in_channels=33", "batch=8 in_channels=20", TD_OUTSIDE, false},
    {deep_batches, "batch=8 in_channels=33", "batch=7 in_channels=50", TD_OUTSIDE, false},
};

static void learn(td_region *region, bool (*fails)(int64_t, int64_t)) {
    td_case c = case_of("batch=1");
    for (int64_t channels = 1; channels <= 100; channels++) {
        for (int64_t batch = 1; batch <= 8; batch++) {
            td_traits traits;
            td_shape_set(&c.shape, td_quantity_index(c.shape.op, "batch"), 0, batch);
            td_shape_set(&c.shape, td_quantity_index(c.shape.op, "in_channels"), 0, channels);
            td_traits_of(&c, &traits);
            (fails(batch, channels) ? td_region_add_failure : td_region_add_pass)(region, &traits);
        }
    }
}

static void cases_are_placed_by_what_was_learnt(void **state) {
    (void)state;
    static td_region region;
    for (int i = 0; i < TD_COUNT(rows); i++) {
        td_case minimised = case_of(rows[i].minimised), asked = case_of(rows[i].asked);
        td_traits traits, lacking = {0};
        td_region_init(&region, &minimised);
        learn(&region, rows[i].fails);
        td_traits_of(&asked, &traits);
        td_region_note_if_lacking(&region, &traits, &lacking);
        assert_int_equal(td_region_locate(&region, &traits), rows[i].proximity);
        assert_int_equal(td_traits_overlap(&lacking, &region.predictor), rows[i].lacks_predictor);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(cases_are_placed_by_what_was_learnt)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
