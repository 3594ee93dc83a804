/* Checks deform_conv2d against the oracle, on cases that a short fuzzing campaign seldom draws. */
#include <math.h>

#include "tests/opt/direct.h"

static const char *const chips[] = {"host", "tiny", "a2", "950"};

static void start_case(direct_call *d, const char *dtype, const char *layout, const char *params) {
    char json[1024] = "";
    td_append(json, sizeof json,
              "{'format':1,'op':'deform_conv2d','dtype':'%s','layout':'%s','params':{%s},"
              "'data':{'fill':'exact','seed':1}}",
              dtype, layout, params);
    trial_start(&d->t, json, (td_contract){0});
    td_tuning_set(&d->t.c.tuning, "executor", "checked");
}

static void run_on_chips(direct_call *d) {
    for (size_t chip = 0; chip < sizeof chips / sizeof *chips; chip++) {
        td_tuning_set(&d->t.c.tuning, "chip", chips[chip]);
        run_and_check(d);
    }
}

static void extreme_parameters_pass(void **state) {
    (void)state;
    static const char *const shapes[] = {
        "'in_channels':65537,'out_channels':1,'size':[1,1],'kernel':[1,1],'emit_samples':1",
        "'in_channels':65537,'offset_groups':65537,'out_channels':1,'size':[1,1],'kernel':[1,1]",
        "'in_channels':1,'out_channels':65537,'size':[1,1],'kernel':[1,1],'bias':1",
        "'in_channels':1,'out_channels':1,'size':[1,65537],'kernel':[1,1],'mask':1",
        "'in_channels':1,'out_channels':1,'size':[65537,1],'kernel':[65537,1]",
        ("'in_channels':3,'out_channels':2,'size':[3,2],'kernel':[2,2],'emit_samples':1,"
         "'stride':[2147483647,2147483647],'dilation':[2147483647,1],"
         "'pad_begin':[2147483647,2147483647],'pad_end':[2147483647,2147483647]"),
    };
    direct_call d = {0};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        start_case(&d, i % 2 ? "f16" : "f32", i % 3 ? "npu" : "contiguous", shapes[i]);
        run_on_chips(&d);
    }
    trial_free(&d.t);
}

/* With 3 images of 3 x 5 pixels, three cores take one image each, but two cores split a row. */
static void strips_run_on_across_rows_and_images(void **state) {
    (void)state;
    static const char *const layouts[] = {"contiguous", "channels_last", "npu"};
    static const char *const strips[][2] = {
        {"1", "strip_in_one_row"}, {"3", "strip_across_rows"}, {"7", "strip_across_images"}};
    direct_call d = {0};
    for (int i = 0; i < 9; i++) {
        start_case(&d, "f32", layouts[i % 3],
                   "'batch':3,'in_channels':4,'out_channels':16,'offset_groups':2,'size':[4,6],"
                   "'kernel':[2,2],'bias':1,'emit_samples':1");
        td_tuning_set(&d.t.c.tuning, "cores", i / 3 == 1 ? "3" : "2");
        td_tuning_set(&d.t.c.tuning, "strip", strips[i / 3][0]);
        d.marked[0] = '\0';
        run_on_chips(&d);
        assert_true(was_marked(&d, strips[i / 3][1]));
    }
    trial_free(&d.t);
}

/* Of 11 pixels, two matrix cores take 6 and 5. The strips give them one to six turns, so a half
 * of the workspace is used never, once or again. A strip of one pixel leaves a vector core idle. */
static void the_workspace_is_reused_for_any_number_of_strips(void **state) {
    (void)state;
    static const char *const strips[] = {"1", "2", "3", "5", "6"};
    direct_call d = {0};
    for (size_t i = 0; i < sizeof strips / sizeof *strips; i++) {
        start_case(&d, "bf16", "channels_last",
                   "'in_channels':6,'out_channels':40,'offset_groups':2,'size':[2,12],"
                   "'kernel':[2,2],'bias':1,'mask':1,'emit_samples':1");
        td_tuning_set(&d.t.c.tuning, "cores", "2");
        td_tuning_set(&d.t.c.tuning, "strip", strips[i]);
        run_on_chips(&d);
    }
    trial_free(&d.t);
}

static double *values_of(direct_call *d, const char *name) {
    int tensor = 0;
    while (strcmp(d->t.operands.at[tensor].name, name) != 0) {
        tensor++;
    }
    return d->t.values.at[tensor];
}

static const char straddling[] =
    "'in_channels':30,'out_channels':3,'groups':3,'offset_groups':2,'size':[3,3],'kernel':[1,1],"
    "'mask':1,'emit_samples':1";
enum { PIXELS = 9, GROUP_VALUES = 10 * PIXELS };

/* A chunk of 8 holds channels 8 to 14, of the first two convolution groups. */
static void a_nan_stays_in_its_group(void **state) {
    (void)state;
    direct_call d = {0};
    start_case(&d, "f32", "channels_last", straddling);
    for (int i = 0; i < GROUP_VALUES; i++) {
        values_of(&d, "x")[GROUP_VALUES + i] = NAN;
    }
    memset(values_of(&d, "offset"), 0, sizeof(double) * 4 * PIXELS);
    trial_expect(&d.t, (td_contract){0});
    td_tuning_set(&d.t.c.tuning, "chunk", "8");
    run_on_chips(&d);
    assert_true(was_marked(&d, "chunk_straddles_groups"));
    for (int i = 0; i < 3 * PIXELS; i++) {
        assert_int_equal(isnan(values_of(&d, "y")[i]) != 0, i / PIXELS == 1);
    }
    trial_free(&d.t);
}

/* The oracle accepts any value here, so the zeros are asserted. */
static void a_wild_coordinate_samples_nothing(void **state) {
    (void)state;
    static const double wild[] = {NAN, INFINITY, -INFINITY, 0x1p31, -0x1p31, 0x1p32, 0x1p127};
    direct_call d = {0};
    for (size_t i = 0; i < 2 * sizeof wild / sizeof *wild; i++) {
        start_case(&d, "f32", "channels_last", straddling);
        for (size_t at = 0; at < (size_t)4 * PIXELS; at++) {
            values_of(&d, "offset")[at] = at / PIXELS % 2 == i % 2 ? wild[i / 2] : 0;
        }
        trial_expect(&d.t, (td_contract){0});
        for (size_t chip = 0; chip < sizeof chips / sizeof *chips; chip++) {
            td_tuning_set(&d.t.c.tuning, "chip", chips[chip]);
            run_and_check(&d);
            for (int at = 0; at < 3 * GROUP_VALUES; at++) {
                assert_true(values_of(&d, "samples")[at] == 0);
            }
        }
    }
    trial_free(&d.t);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(extreme_parameters_pass),
        cmocka_unit_test(strips_run_on_across_rows_and_images),
        cmocka_unit_test(the_workspace_is_reused_for_any_number_of_strips),
        cmocka_unit_test(a_nan_stays_in_its_group),
        cmocka_unit_test(a_wild_coordinate_samples_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
