/* Bounds and verdicts that are small enough to work by hand. */
#include <math.h>

#include "tests/oracle/trial.h"

static const double U = 0x1p-24;
static const td_contract STRICT;

/* y = the dot product of x and w, of length 2. */
static void start_dot(trial *t, const char *dtype, const char *x, const char *w, td_contract c) {
    char text[512] = "";
    td_append(text, sizeof text,
              "{'op':'conv2d','dtype':'%s','params':{'in_channels':2,'out_channels':1,'size':1,"
              "'kernel':1},'inputs':{'x':[%s],'w':[%s]}}",
              dtype, x, w);
    trial_start(t, text, c);
}

/* y = one sample of a 2 by 2 image, at the given row and column. */
static void start_sample(trial *t, const char *x, const char *at, td_contract c) {
    char text[512] = "";
    td_append(
        text, sizeof text,
        "{'op':'deform_conv2d','params':{'in_channels':1,'out_channels':1,'size':2,'kernel':1,"
        "'stride':2},'inputs':{'x':[%s],'w':[1],'offset':[%s]}}",
        x, at);
    trial_start(t, text, c);
}

static double want(const trial *t) {
    return td_oracle_want(t->oracle, t->output)[0];
}

static double bound(const trial *t) {
    return td_oracle_bound(t->oracle, t->output)[0];
}

static bool accepts(const trial *t, double got) {
    return td_oracle_accepts(t->oracle, &(td_tolerance){0}, t->output, 0, got);
}

static bool is_near(double a, double b) {
    return fabs(a - b) <= 1e-5 * fabs(b);
}

static double poison(td_dtype dtype) {
    uint32_t memory;
    double loaded;
    td_store_poison(dtype, &memory, 1);
    td_load(dtype, &loaded, &memory, 1);
    return loaded;
}

static void sums_on_a_grid_are_exact_up_to_the_precision(void **state) {
    trial *t = *state;
    start_dot(t, "f32", "16777215,1", "1,-1", STRICT);
    assert_true(want(t) == 16777214 && bound(t) == 0 && !accepts(t, 16777213));
    start_dot(t, "f32", "16777215,2", "1,-1", STRICT);
    assert_true(is_near(bound(t), 2 * U * 16777217));
    start_dot(t, "bf16", "255,1", "1,-1", (td_contract){.storage_math = true});
    assert_true(bound(t) == 0);
    start_dot(t, "bf16", "255,2", "1,-1", (td_contract){.storage_math = true});
    assert_true(is_near(bound(t), 2 * 257 / 256.0));
}

static void the_output_rounds_to_even_and_may_overflow(void **state) {
    trial *t = *state;
    start_dot(t, "bf16", "256,1", "1,1", STRICT);
    assert_true(accepts(t, 256) && !accepts(t, 258));
    start_dot(t, "f16", "65504,65504", "1,1", STRICT);
    assert_true(accepts(t, INFINITY) && !accepts(t, 65504));
    start_dot(t, "f32", "3e38,3e38", "1,-1", STRICT);
    assert_true(accepts(t, 5) && accepts(t, NAN) && !accepts(t, poison(TD_F32)));
}

static void nonfinite_sums_match_by_class(void **state) {
    trial *t = *state;
    start_dot(t, "f32", "'inf',1", "-1,1", STRICT);
    assert_true(accepts(t, -INFINITY) && !accepts(t, INFINITY) && !accepts(t, NAN));
    start_dot(t, "f32", "'inf',1", "0,1", STRICT);
    assert_true(accepts(t, NAN) && !accepts(t, 1) && !accepts(t, poison(TD_F32)));
    trial_start(t,
                "{'op':'conv2d','params':{'in_channels':1,'out_channels':1,'size':1,'kernel':[1,2],"
                "'pad_begin':[0,1]},'inputs':{'x':[3],'w':['inf',2]}}",
                STRICT);
    assert_true(accepts(t, 6) && accepts(t, NAN) && !accepts(t, INFINITY) && !accepts(t, 7));
}

static void integer_sums_wrap(void **state) {
    trial *t = *state;
    trial_start(t,
                "{'op':'conv2d','dtype':'i8','params':{'in_channels':1,'out_channels':1,'size':1,"
                "'kernel':1,'bias':1},'inputs':{'x':[-128],'w':[-128],'bias':[2147483647]}}",
                STRICT);
    assert_true(accepts(t, -2147483649.0 + 16384) && !accepts(t, 2147483647));
}

static void operands_are_narrowed_only_where_they_do_not_fit(void **state) {
    trial *t = *state;
    start_dot(t, "f32", "255,3", "2,1", (td_contract){.operands = TD_OPERANDS_BF16, .flush = true});
    assert_true(bound(t) == 0);
    start_dot(t, "f32", "257,3", "2,1", (td_contract){.operands = TD_OPERANDS_BF16});
    assert_true(bound(t) == 2);
    start_dot(t, "f16", "0.00003,0", "1024,1", (td_contract){.flush = true});
    assert_true(accepts(t, 0));
    start_dot(t, "f16", "0.00003,0", "1024,1", STRICT);
    assert_false(accepts(t, 0));
}

static td_contract accepting_words(const trial *t, double got) {
    double *outputs[TD_MAX_TENSORS] = {0};
    td_contract accepting;
    outputs[t->output] = &got;
    assert_false(accepts(t, got));
    assert_true(trial_find_contract(t, outputs, &accepting));
    return accepting;
}

static void flushing_is_suggested_only_with_a_subnormal(void **state) {
    trial *t = *state;
    trial_start(
        t,
        "{'op':'deform_conv2d','dtype':'f16','params':{'in_channels':1,'out_channels':1,"
        "'size':1,'kernel':1},'inputs':{'x':[0.5405],'w':[-0.417],'offset':[0.3193,0.01189]}}",
        STRICT);
    assert_false(accepting_words(t, -0.1517333984375).flush); /* torchvision's, computed in f16 */
    start_dot(t, "f16", "0.00003,0", "1024,1", STRICT);
    assert_true(accepting_words(t, 0).flush);
}

static void a_sample_errs_by_its_slopes_and_corners(void **state) {
    trial *t = *state;
    start_sample(t, "1,2,4,8", "0.5,0.25", STRICT);
    assert_true(want(t) == 3.125 && bound(t) == 0);
    start_sample(t, "1,2,4,8", "0.5,0.25", (td_contract){.normalised_coordinates = true});
    assert_true(is_near(bound(t), U * (8 * (2.5 * 6 + 2.25 * 4) + 12 * 8 + 6 * 3.125)));
    start_sample(t, "1,2,4,8", "0.5,0.1", STRICT);
    assert_true(is_near(bound(t), U * (4 * (2.5 * 6 + 2.1 * 4) + 12 * 8 + 6 * 2.75)));
    start_sample(t, "1,2,4,8", "1e30,0.1", STRICT);
    assert_true(accepts(t, 0) && !accepts(t, 1e-40));
    start_sample(t, "1,2,4,8", "'nan',0", STRICT);
    assert_true(isinf(bound(t)));
}

static void a_nonfinite_pixel_must_show_only_if_it_has_weight(void **state) {
    trial *t = *state;
    start_sample(t, "1,2,4,'inf'", "0.5,0.5", STRICT);
    assert_true(accepts(t, NAN) && accepts(t, -INFINITY) && !accepts(t, 1.75));
    start_sample(t, "1,2,4,'inf'", "0.5,0", STRICT);
    assert_true(accepts(t, NAN) && accepts(t, 2.5) && !accepts(t, 3));
    start_sample(t, "1,2,4,'inf'", "-0.5,0.5", STRICT);
    assert_true(!accepts(t, NAN) && accepts(t, 0.75));
}

static void start_row(trial *t) {
    trial_start(t,
                "{'op':'reflection_pad3d_grad','params':{'channels':1,'size':[1,1,4]},"
                "'inputs':{'dy':[1,2,3,4]}}",
                STRICT);
}

static void check_verdict(trial *t, const double got[4], td_kind kind, const char *words) {
    memcpy(t->values.at[t->output], got, 4 * sizeof *got);
    td_comparison comparison = trial_compare(t);
    char text[128];
    td_comparison_text(&comparison, &t->operands, text, sizeof text);
    assert_int_equal(comparison.kind, kind);
    assert_string_equal(text, words);
    assert_false(comparison.zeros_pass);
}

static void the_most_serious_kind_and_worst_element_are_reported(void **state) {
    trial *t = *state;
    start_row(t);
    check_verdict(t, (double[]){1, 2, 3, 4}, TD_KIND_NONE, "every element passes");
    check_verdict(t, (double[]){1, NAN, 3, 4}, TD_KIND_NONFINITE,
                  "dx[0,0,0,0,1] = nan, want 2 ± 0; 1 of 4 elements fail");
    check_verdict(t, (double[]){1.5, NAN, 9, 4}, TD_KIND_WRONG_VALUE,
                  "dx[0,0,0,0,2] = 9, want 3 ± 0; 3 of 4 elements fail");
    check_verdict(t, (double[]){7, 2, 3, poison(TD_F32)}, TD_KIND_UNWRITTEN,
                  "dx[0,0,0,0,3] was not written, want 4 ± 0; 2 of 4 elements fail");
    start_dot(t, "f32", "1,1", "1,-1", STRICT);
    t->values.at[t->output][0] = 0;
    assert_true(trial_compare(t).zeros_pass);
}

/* Whether the row passes with `error` added to its first element. */
static bool tolerates(trial *t, const char *rule, double error) {
    td_tolerance tolerance;
    td_error message;
    td_comparison comparison;
    succeed(td_tolerance_parse(&tolerance, rule, &message), &message);
    memcpy(t->values.at[t->output], (double[]){1 + error, 2, 3, 4}, 4 * sizeof(double));
    td_oracle_compare(t->oracle, &tolerance, t->values.at, &comparison);
    return comparison.kind == TD_KIND_NONE;
}

static void familiar_rules_replace_the_bound(void **state) {
    trial *t = *state;
    start_row(t);
    assert_true(tolerates(t, "torch", 1.1e-5) && !tolerates(t, "Torch", 1.2e-5));
    assert_true(tolerates(t, "ulp:3", 6 * U) && !tolerates(t, "ulp:3", 8 * U));
    assert_true(tolerates(t, "rtol:0.25,atol:0.5", 0.75) && !tolerates(t, "atol:0.5", 0.75));
    assert_true(tolerates(t, "ascend", 3 * 0x1p-13) && !tolerates(t, "ascend", 5 * 0x1p-13));
    assert_false(tolerates(t, "rtol:1,atol:1", NAN));
    const char *const bad[] = {"",         "ulp",     "ulp:-1",       "ulp:2x",
                               "rtol:nan", "rtol:1,", "rtol:1,rtol:2"};
    for (int i = 0; i < TD_COUNT(bad); i++) {
        assert_false(td_tolerance_parse(&(td_tolerance){0}, bad[i], &(td_error){0}));
    }
}

int main(void) {
    trial t = {0};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(sums_on_a_grid_are_exact_up_to_the_precision, &t),
        cmocka_unit_test_prestate(the_output_rounds_to_even_and_may_overflow, &t),
        cmocka_unit_test_prestate(nonfinite_sums_match_by_class, &t),
        cmocka_unit_test_prestate(integer_sums_wrap, &t),
        cmocka_unit_test_prestate(operands_are_narrowed_only_where_they_do_not_fit, &t),
        cmocka_unit_test_prestate(flushing_is_suggested_only_with_a_subnormal, &t),
        cmocka_unit_test_prestate(a_sample_errs_by_its_slopes_and_corners, &t),
        cmocka_unit_test_prestate(a_nonfinite_pixel_must_show_only_if_it_has_weight, &t),
        cmocka_unit_test_prestate(the_most_serious_kind_and_worst_element_are_reported, &t),
        cmocka_unit_test_prestate(familiar_rules_replace_the_bound, &t)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    trial_free(&t);
    return failures;
}
