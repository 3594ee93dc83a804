/* reflection_pad3d_grad against the oracle. */
#include "tests/opt/direct.h"

static const char *const dtypes[] = {"f32", "f16", "bf16"};
static const char *const variants[] = {"narrow", "short", "general"};

static void start_case(direct_call *d, const char *dtype, const char *layout, const char *params) {
    char json[1024] = "";
    td_append(json, sizeof json,
              "{'format':1,'op':'reflection_pad3d_grad','dtype':'%s','layout':'%s',"
              "'params':{%s},'data':{'fill':'normal','seed':1}}",
              dtype, layout, params);
    trial_start(&d->t, json, (td_contract){0});
    td_tuning_set(&d->t.c.tuning, "executor", "checked");
}

static void run_every_variant(direct_call *d) {
    for (int i = 0; i < 6; i++) {
        td_tuning_set(&d->t.c.tuning, "variant", variants[i % 3]);
        td_tuning_set(&d->t.c.tuning, "chip", i < 3 ? "host" : "a2");
        run_and_check(d);
        assert_string_equal(d->message, "");
    }
}

/* The other axes have two pads that meet, so every case has elements of several terms. */
static void sweep_pads(direct_call *d, int axis, int length) {
    for (int pads = 0; pads < length * length; pads++) {
        int size[] = {3, 3, 3};
        int begin[] = {1, 1, 1};
        int end[] = {1, 1, 1};
        size[axis] = length;
        begin[axis] = pads / length;
        end[axis] = pads % length;
        char params[256] = "";
        td_append(params, sizeof params,
                  "'channels':2,'size':[%d,%d,%d],'pad_begin':[%d,%d,%d],'pad_end':[%d,%d,%d]",
                  size[0], size[1], size[2], begin[0], begin[1], begin[2], end[0], end[1], end[2]);
        start_case(d, dtypes[pads % 3], "contiguous", params);
        td_tuning_set(&d->t.c.tuning, "tile_h", "2");
        td_tuning_set(&d->t.c.tuning, "tile_w", "8");
        td_tuning_set(&d->t.c.tuning, "cores", "3");
        run_every_variant(d);
    }
}

static void every_pair_of_pads_passes_in_every_variant(void **state) {
    (void)state;
    static const char *const paths[] = {
        "narrow_tail",       "narrow_no_tail", "narrow_middle",     "short_tail",
        "short_one_tile",    "general_h_tail", "general_w_tail",    "depth_one_term",
        "depth_three_terms", "sums_in_dx",     "sums_in_workspace", "dy_viewed",
    };
    direct_call d = {0};
    for (int length = 1; length <= 6; length++) {
        for (int axis = 0; axis < 3; axis++) {
            sweep_pads(&d, axis, length);
        }
    }
    sweep_pads(&d, 2, 19);
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        if (!was_marked(&d, paths[i])) {
            fail_msg("no case took the path %s", paths[i]);
        }
    }
    trial_free(&d.t);
}

/* The middle element takes all 27 terms, from nine planes. */
static void channels_last_passes_below_and_above_a_vector(void **state) {
    (void)state;
    static const int channels[] = {2, 8, 19, 130};
    direct_call d = {0};
    for (int i = 0; i < 12; i++) {
        char params[256] = "";
        td_append(params, sizeof params,
                  "'batch':2,'channels':%d,'size':[3,4,5],'pad_begin':[1,3,2],'pad_end':[2,2,4]",
                  channels[i % 4]);
        start_case(&d, dtypes[i % 3], "channels_last", params);
        td_tuning_set(&d.t.c.tuning, "tile_h", "2");
        td_tuning_set(&d.t.c.tuning, "cores", "7");
        run_every_variant(&d);
    }
    assert_true(was_marked(&d, "depth_more_terms"));
    assert_false(was_marked(&d, "channels_not_in_columns"));
    trial_free(&d.t);
}

static void any_axes_of_size_one_are_passed_over(void **state) {
    (void)state;
    direct_call d = {0};
    for (int i = 0; i < 64; i++) {
        int size[5];
        for (int axis = 0; axis < 5; axis++) {
            size[axis] = i >> axis & 1 ? 1 : 2 + 2 * axis;
        }
        char params[256] = "";
        td_append(params, sizeof params,
                  "'batch':%d,'channels':%d,'size':[%d,%d,%d],'pad_begin':[%d,%d,%d]", size[0],
                  size[1], size[2], size[3], size[4], size[2] / 2, size[3] / 4, size[4] - 1);
        start_case(&d, dtypes[i % 3], i < 32 ? "contiguous" : "channels_last", params);
        run_and_check(&d);
    }
    trial_free(&d.t);
}

static void long_axes_pass_on_every_chip(void **state) {
    (void)state;
    static const char *const shapes[] = {
        "'channels':1,'size':[1,1,65537],'pad_begin':[0,0,65536],'pad_end':[0,0,65536]",
        "'channels':1,'size':[1,65537,2],'pad_begin':[0,65536,0],'pad_end':[0,40000,0]",
        "'channels':1,'size':[2,150,150],'pad_begin':[1,149,70],'pad_end':[1,3,149]",
    };
    static const char *const chips[] = {"host", "tiny", "a2", "950"};
    direct_call d = {0};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        start_case(&d, dtypes[i % 3], "contiguous", shapes[i]);
        for (size_t chip = 0; chip < sizeof chips / sizeof *chips; chip++) {
            td_tuning_set(&d.t.c.tuning, "chip", chips[chip]);
            run_and_check(&d);
        }
    }
    trial_free(&d.t);
}

static void a_variant_that_does_not_fit_gives_a_warning(void **state) {
    (void)state;
    direct_call d = {0};
    start_case(&d, "f32", "contiguous", "'channels':1,'size':[1,2,900],'pad_end':[0,1,5]");
    td_tuning_set(&d.t.c.tuning, "chip", "tiny");
    td_tuning_set(&d.t.c.tuning, "variant", "narrow");
    run_and_check(&d);
    assert_string_equal(d.message,
                        "ignored the hint variant=narrow: its smallest tile does not fit UB");
    assert_true(was_marked(&d, "short_middle"));
    trial_free(&d.t);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_pair_of_pads_passes_in_every_variant),
        cmocka_unit_test(channels_last_passes_below_and_above_a_vector),
        cmocka_unit_test(any_axes_of_size_one_are_passed_over),
        cmocka_unit_test(long_axes_pass_on_every_chip),
        cmocka_unit_test(a_variant_that_does_not_fit_gives_a_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
