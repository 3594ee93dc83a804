/* Checks conv2d and conv3d against the oracle, with hints drawn from those that `opt` describes. */
#include <math.h>

#include "opt/simd/simd.h"
#include "tests/core/random_case.h"
#include "tests/opt/direct.h"

typedef struct {
    char version[TEXT_SIZE], profile[TEXT_SIZE], tuning[TEXT_SIZE], paths[TEXT_SIZE];
    char message[TEXT_SIZE];
} texts;

static td_status describe(const char *variant, texts *out) {
    *out = (texts){0};
    return tilediff_describe(&(td_description){TD_ABI_VERSION, sizeof(td_description), variant,
                                               TEXT_SIZE, out->version, out->profile, out->tuning,
                                               out->paths, out->message});
}

/* Like strtok_r, but returns only the words of those lines of a description that apply to `op`. */
static char *next_word(const char *op, char *text, char **rest) {
    char *word = strtok_r(text, " \n", rest);
    while (word && strncmp(word, "op=", 3) == 0) {
        if (strcmp(word + 3, op) != 0) {
            strtok_r(NULL, "\n", rest);
        }
        word = strtok_r(NULL, " \n", rest);
    }
    return word;
}

/* Sets each hint to one of its listed values at random, or leaves it unset. */
static void draw_hints(const char *op, texts about, uint64_t *random, td_tuning *tuning) {
    char *rest = NULL;
    for (char *hint = next_word(op, about.tuning, &rest); hint; hint = next_word(op, NULL, &rest)) {
        char *words = NULL;
        const char *name = strtok_r(hint, "=", &words);
        const char *chosen = NULL;
        int seen = 1;
        for (const char *word; (word = strtok_r(NULL, ",", &words));) {
            chosen = random_below(random, ++seen) == 0 ? word : chosen;
        }
        td_tuning_set(tuning, name, chosen);
    }
    td_tuning_set(tuning, "threads", random_below(random, 8) ? NULL : "3");
}

/* random_case draws at most two groups, too few to leave a tail when they merge or to fill a
 * vector. This multiplies them, and with `depthwise` leaves each with one channel. */
static void multiply_groups(trial *t, int factor, bool depthwise) {
    td_shape *shape = &t->c.shape;
    for (int param = 0; param < shape->op->param_count; param++) {
        const char *name = shape->op->quantities[param].name;
        if (strcmp(name, "groups") == 0 || strstr(name, "_channels")) {
            shape->value[param][0] = factor * (depthwise ? 1 : shape->value[param][0]);
        }
    }
    td_shape_operands(shape, t->c.dtype, &t->operands);
}

static void random_cases_pass_and_take_every_path(void **state) {
    const char *op = *state;
    texts about;
    assert_int_equal(describe("", &about), TD_OK);
    direct_call d = {0};
    td_error error;
    for (uint64_t seed = 0; seed < 3000; seed++) {
        uint64_t random = ~seed;
        random_case(&d.t.c, &d.t.operands, td_op_named(op, &error), seed % TD_DTYPES, seed);
        if (seed % 7 == 0) {
            multiply_groups(&d.t, random_below(&random, 2) ? 16 : 19, true);
        } else if (seed % 5 == 0) {
            multiply_groups(&d.t, 3, false);
        }
        d.t.c.layout = (td_layout)random_below(&random, TD_LAYOUTS);
        d.t.c.fill = (td_fill)random_below(&random, TD_FILLS);
        draw_hints(op, about, &random, &d.t.c.tuning);
        trial_fill(&d.t);
        trial_expect(&d.t, (td_contract){0});
        run_and_check(&d);
        assert_string_equal(d.message, "");
    }
    char *rest = NULL;
    for (char *path = next_word(op, about.paths, &rest); path; path = next_word(op, NULL, &rest)) {
        if (!was_marked(&d, path)) {
            fail_msg("no case took the path %s", path);
        }
    }
    trial_free(&d.t);
}

static void start_case(direct_call *d, const char *op, const char *dtype, const char *params) {
    char json[1024] = "";
    td_append(json, sizeof json,
              "{'format':1,'op':'%s','dtype':'%s','layout':'channels_last','params':{%s},"
              "'data':{'fill':'exact','seed':1}}",
              op, dtype, params);
    trial_start(&d->t, json, (td_contract){0});
}

static void run_on_every_chip(direct_call *d) {
    static const char *const chips[] = {"host", "tiny", "a2", "950"};
    td_tuning_set(&d->t.c.tuning, "executor", "checked");
    for (size_t chip = 0; chip < sizeof chips / sizeof *chips; chip++) {
        td_tuning_set(&d->t.c.tuning, "chip", chips[chip]);
        run_and_check(d);
    }
}

static void extreme_parameters_pass_on_every_chip(void **state) {
    (void)state;
    static const char *const shapes[] = {
        "'in_channels':65537,'out_channels':1,'size':[1,1],'kernel':[1,1]",
        "'in_channels':1,'out_channels':65537,'size':[1,1],'kernel':[1,1],'bias':1",
        "'in_channels':1,'out_channels':1,'size':[1,65537],'kernel':[1,2],'accumulate':1",
        "'in_channels':1,'out_channels':1,'size':[65538,1],'kernel':[65537,1]",
        ("'in_channels':3,'out_channels':2,'size':[3,2],'kernel':[2,2],'bias':1,"
         "'stride':[2147483647,2147483647],'dilation':[2147483647,1],"
         "'pad_begin':[2147483647,2147483647],'pad_end':[2147483647,2147483647]"),
        ("'in_channels':16,'out_channels':16,'size':[2,2],'kernel':[1,1],'bias':1,"
         "'stride':[2147483647,2147483647],'dilation':[2147483647,2147483647]"),
        "'in_channels':2,'out_channels':2,'size':[1,1],'kernel':[2,1],'pad_begin':[40,33]",
        ("'in_channels':16,'out_channels':16,'groups':16,'size':[3,2],'kernel':[2,2],"
         "'stride':[2147483647,2147483647],'dilation':[2147483647,1],"
         "'pad_begin':[2147483647,2147483647],'pad_end':[2147483647,2147483647]"),
        "'in_channels':16,'out_channels':16,'groups':16,'size':[9,11],'kernel':[9,9]",
        "'in_channels':300,'out_channels':272,'size':[17,17],'kernel':[1,2],'bias':1",
    };
    direct_call d = {0};
    for (size_t i = 0; i < 2 * sizeof shapes / sizeof *shapes; i++) {
        start_case(&d, "conv2d", i % 2 ? "i8" : "f32", shapes[i / 2]);
        run_on_every_chip(&d);
    }
    trial_free(&d.t);
}

static void extreme_depths_pass_on_every_chip(void **state) {
    (void)state;
    static const char *const shapes[] = {
        "'in_channels':1,'out_channels':1,'size':[65537,1,1],'kernel':[2,1,1],'bias':1",
        "'in_channels':1,'out_channels':1,'size':[65538,1,1],'kernel':[65537,1,1]",
        "'in_channels':1,'out_channels':65537,'size':[1,1,1],'kernel':[1,1,1],'bias':1",
        ("'in_channels':65537,'out_channels':65537,'groups':65537,'size':[1,1,1],"
         "'kernel':[1,1,1],'bias':1"),
        "'in_channels':12291,'out_channels':3,'groups':3,'size':[1,1,1],'kernel':[1,1,1]",
        ("'in_channels':3,'out_channels':6,'groups':3,'size':[3,2,2],'kernel':[2,2,2],'bias':1,"
         "'stride':[2147483647,2147483647,2147483647],'dilation':[2147483647,1,2147483647],"
         "'pad_begin':[2147483647,2147483647,2147483647],"
         "'pad_end':[2147483647,2147483647,2147483647]"),
        "'in_channels':200,'out_channels':272,'size':[3,6,8],'kernel':[2,1,3],'bias':1",
    };
    direct_call d = {0};
    for (size_t i = 0; i < 2 * sizeof shapes / sizeof *shapes; i++) {
        start_case(&d, "conv3d", i % 2 ? "i8" : "f32", shapes[i / 2]);
        run_on_every_chip(&d);
    }
    trial_free(&d.t);
}

static double *values_named(trial *t, const char *name) {
    int tensor = 0;
    while (strcmp(t->operands.at[tensor].name, name) != 0) {
        tensor++;
    }
    return t->values.at[tensor];
}

/* 19 groups of 3 x 5 channels run as 16 and a tail of 3. x is (1, 57, 2, 2, 2); y has 95 elements.
 */
static void a_nan_stays_in_its_own_merged_group(void **state) {
    (void)state;
    direct_call d = {0};
    for (int group = 0; group < 19; group++) {
        start_case(
            &d, "conv3d", "f32",
            "'in_channels':57,'out_channels':95,'groups':19,'size':[2,2,2],'kernel':[2,2,2]");
        double *x = values_named(&d.t, "x");
        const double *y = values_named(&d.t, "y");
        x[(size_t)(group * 3 + group % 3) * 8] = NAN;
        trial_expect(&d.t, (td_contract){0});
        td_tuning_set(&d.t.c.tuning, "merge", "32");
        run_on_every_chip(&d);
        for (int channel = 0; channel < 95; channel++) {
            assert_int_equal(!!isnan(y[channel]), channel / 5 == group);
        }
    }
    assert_true(was_marked(&d, "merge_tail") && !was_marked(&d, "merge_none"));
    trial_free(&d.t);
}

/* These shapes use the sliding-window kernel, with every tile height and remainder. With a K
 * tile of one kernel row, the last row of outputs reads only padding and is skipped. */
static void groups_one_vector_wide_pass_at_every_width(void **state) {
    (void)state;
    direct_call d = {0};
    for (opt_isa isa = OPT_ISA_SCALAR; isa < OPT_ISA_COUNT; isa++) {
        if (!opt_isa_runs_here(isa)) {
            continue;
        }
        opt_simd simd;
        opt_simd_fill(&simd, isa);
        for (int width = 5; width <= 31; width++) {
            char params[256] = "";
            td_append(params, sizeof params,
                      "'in_channels':%d,'out_channels':%d,'groups':2,'size':[3,%d],'kernel':[2,3],"
                      "'pad_begin':[0,1],'pad_end':[1,1],'bias':%d,'accumulate':%d",
                      2 * (int)simd.lanes, 2 * (int)simd.lanes, width, width % 2, width % 3 == 0);
            start_case(&d, "conv2d", "f32", params);
            td_tuning_set(&d.t.c.tuning, "isa", opt_isa_name(isa));
            run_and_check(&d);
            char row[16] = "";
            td_append(row, sizeof row, "%d", 3 * (int)simd.lanes);
            td_tuning_set(&d.t.c.tuning, "tile_k", row);
            run_and_check(&d);
        }
    }
    trial_free(&d.t);
}

/* Half of generic16's lanes would be idle with 8 channels a group, and fewer with 9. The test needs
 * a CPU with vectors of 8 lanes or, like NEON's, of 4. */
static void groups_that_leave_half_a_vector_idle_get_narrower_ones(void **state) {
    (void)state;
    const int lanes = opt_isa_runs_here(OPT_ISA_AVX2) ? 8 : 4;
    if (opt_isa_best() == OPT_ISA_GENERIC16) {
        skip();
    }
    for (int run = 0; run < 4; run++) {
        const int channels = lanes + run % 2;
        direct_call d = {.variant = "generic16"};
        char params[256] = "";
        td_append(params, sizeof params, "'in_channels':%d,'out_channels':%d,'groups':2,%s",
                  2 * channels, 2 * channels,
                  run < 2 ? "'size':[3,12],'kernel':[3,3]" : "'size':[3,3,12],'kernel':[3,3,3]");
        start_case(&d, run < 2 ? "conv2d" : "conv3d", "f32", params);
        run_and_check(&d);
        assert_int_equal(was_marked(&d, "lanes_narrowed"), channels == lanes);
        trial_free(&d.t);
    }
    assert_int_equal(opt_isa_for_row(OPT_ISA_SCALAR, 1), OPT_ISA_SCALAR);
}

/* The rows are long enough for whole register tiles, with and without the sliding window. 48
 * channels are whole vectors, read in place, and 21 are not. The last shape has outputs that read
 * only padding. */
static void depthwise_layers_pass_on_every_chip_and_instruction_set(void **state) {
    (void)state;
    static const char *const shapes[] = {
        "'size':[4,17],'kernel':[3,3],'pad_begin':[1,1],'pad_end':[1,1],'bias':1",
        "'size':[5,19],'kernel':[3,3],'stride':[2,2],'pad_begin':[0,1],'accumulate':1",
        "'batch':2,'size':[2,21],'kernel':[1,6],'stride':[1,2],'dilation':[1,2],'pad_end':[0,3]",
        "'size':[2,9],'kernel':[2,3],'pad_begin':[3,4],'pad_end':[0,4],'bias':1,'accumulate':1",
    };
    direct_call d = {0};
    for (size_t i = 0; i < 3 * sizeof shapes / sizeof *shapes; i++) {
        const int channels = i % 3 == 1 ? 21 : 48;
        char params[256] = "";
        td_append(params, sizeof params, "'in_channels':%d,'out_channels':%d,'groups':%d,%s",
                  channels, channels, channels, shapes[i / 3]);
        start_case(&d, "conv2d", i % 3 == 2 ? "f16" : "f32", params);
        for (opt_isa isa = OPT_ISA_SCALAR; isa < OPT_ISA_COUNT; isa++) {
            if (opt_isa_runs_here(isa)) {
                td_tuning_set(&d.t.c.tuning, "isa", opt_isa_name(isa));
                run_on_every_chip(&d);
            }
        }
    }
    assert_true(was_marked(&d, "depthwise_viewed") && was_marked(&d, "depthwise_copied"));
    assert_false(was_marked(&d, "im2col_tile"));
    trial_free(&d.t);
}

/* These layers have enough channels for a K tile to be one tap, part of a tap, a kernel row or a
 * kernel plane. They have more rows than the prefetching register tiles cover, and some outputs
 * read only padding. */
static void layers_skip_their_padding_on_every_instruction_set(void **state) {
    (void)state;
    static const char *const layers[][3] = {
        {"conv2d", "f32",
         "'in_channels':200,'out_channels':70,'size':[7,7],'kernel':[3,3],'bias':1,"
         "'dilation':[2,3],'pad_begin':[2,3],'pad_end':[6,3]"},
        {"conv2d", "i8",
         "'in_channels':801,'out_channels':17,'size':[6,9],'kernel':[2,2],'accumulate':1,"
         "'stride':[1,2],'pad_begin':[3,1],'pad_end':[1,2]"},
        {"conv2d", "f16",
         "'batch':2,'in_channels':101,'out_channels':64,'size':[4,5],'kernel':[3,3],"
         "'pad_begin':[1,1],'pad_end':[1,1]"},
        {"conv3d", "bf16",
         "'in_channels':32,'out_channels':32,'size':[3,4,5],'kernel':[3,3,3],'bias':1,"
         "'pad_begin':[1,1,1],'pad_end':[1,1,1]"},
    };
    for (size_t i = 0; i < sizeof layers / sizeof *layers; i++) {
        direct_call d = {0};
        start_case(&d, layers[i][0], layers[i][1], layers[i][2]);
        for (int run = 0; run < 2 * OPT_ISA_COUNT; run++) {
            if (!opt_isa_runs_here((opt_isa)(run / 2))) {
                continue;
            }
            td_tuning_set(&d.t.c.tuning, "isa", opt_isa_name((opt_isa)(run / 2)));
            td_tuning_set(&d.t.c.tuning, "cores", run % 2 ? "2" : "1");
            td_tuning_set(&d.t.c.tuning, "executor", run % 2 ? "fast" : "checked");
            run_and_check(&d);
        }
        assert_true(was_marked(&d, "padding_skipped"));
        trial_free(&d.t);
    }
}

/* Each core has more blocks than its workspace has slots, so the slots are reused. A tile as wide
 * as L0B allows must be narrowed until a row of it fits the vector cores' buffers. */
static void y0_is_added_to_many_blocks_and_to_wide_tiles(void **state) {
    (void)state;
    static const char *const shapes[] = {
        "'in_channels':9,'out_channels':45,'groups':9,'size':[3,5],'kernel':[2,2],'bias':1,"
        "'accumulate':1",
        "'in_channels':1,'out_channels':65553,'size':[1,1],'kernel':[1,1],'accumulate':1",
    };
    static const char *const types[] = {"f32", "f16", "i8"};
    direct_call d = {0};
    for (size_t shape = 0; shape < sizeof shapes / sizeof *shapes; shape++) {
        for (size_t type = 0; type < sizeof types / sizeof *types; type++) {
            start_case(&d, "conv2d", types[type], shapes[shape]);
            td_tuning_set(&d.t.c.tuning, "cores", shape == 0 ? "2" : "1");
            td_tuning_set(&d.t.c.tuning, "tile_n", "100000");
            run_on_every_chip(&d);
        }
    }
    trial_free(&d.t);
}

static const char small[] = "'in_channels':3,'out_channels':2,'size':[4,4],'kernel':[2,2]";

static void a_bad_hint_gives_a_warning_and_the_right_answer(void **state) {
    (void)state;
    static const char *const hints[][3] = {
        {"tile", "4", "ignored the hint tile=4: this operator has no such hint"},
        {"chip", "z80", "ignored the hint chip=z80: no such value"},
        {"schedule", "x", "ignored the hint schedule=x: no such value"},
        {"tile_k", "-8", "ignored the hint tile_k=-8: not a positive integer"},
        {"cores", "65", "ignored the hint cores=65: the model has at most 64"},
        {"isa", "generic16",
         "ignored the hint isa=generic16: the target names a lower instruction set"},
        {"tile_m", "99999999999999999999", ""},
    };
    direct_call d = {.variant = "scalar"};
    for (size_t i = 0; i < sizeof hints / sizeof *hints; i++) {
        start_case(&d, "conv2d", "f32", small);
        td_tuning_set(&d.t.c.tuning, hints[i][0], hints[i][1]);
        run_and_check(&d);
        assert_string_equal(d.message, hints[i][2]);
    }
    assert_true(was_marked(&d, "isa_scalar") && !was_marked(&d, "isa_generic16"));
    trial_free(&d.t);
}

static void a_variant_must_be_known_and_run_here(void **state) {
    (void)state;
    texts about;
    assert_int_equal(describe("mmx", &about), TD_FAILED);
    assert_non_null(strstr(about.message, "no instruction set 'mmx'"));
    for (opt_isa isa = OPT_ISA_SCALAR; isa < OPT_ISA_COUNT; isa++) {
        bool runs = opt_isa_runs_here(isa);
        assert_int_equal(describe(opt_isa_name(isa), &about), runs ? TD_OK : TD_FAILED);
        assert_non_null(strstr(runs ? about.version : about.message, opt_isa_name(isa)));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(random_cases_pass_and_take_every_path, "conv2d"),
        cmocka_unit_test_prestate(random_cases_pass_and_take_every_path, "conv3d"),
        cmocka_unit_test(extreme_depths_pass_on_every_chip),
        cmocka_unit_test(a_nan_stays_in_its_own_merged_group),
        cmocka_unit_test(groups_one_vector_wide_pass_at_every_width),
        cmocka_unit_test(groups_that_leave_half_a_vector_idle_get_narrower_ones),
        cmocka_unit_test(depthwise_layers_pass_on_every_chip_and_instruction_set),
        cmocka_unit_test(layers_skip_their_padding_on_every_instruction_set),
        cmocka_unit_test(extreme_parameters_pass_on_every_chip),
        cmocka_unit_test(y0_is_added_to_many_blocks_and_to_wide_tiles),
        cmocka_unit_test(a_bad_hint_gives_a_warning_and_the_right_answer),
        cmocka_unit_test(a_variant_must_be_known_and_run_here),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
