/* Checks ms_deform_attn against the oracle, and checks its results where the oracle accepts any. */
#include <math.h>

#include "tests/opt/direct.h"

static const char *const dtypes[] = {"f32", "f16", "bf16"};
static const char *const chips[] = {"host", "tiny", "a2", "950"};
static const char *const sources[] = {"direct", "packed"};
static const char *const variants[] = {"", "scalar", "generic16"};

static void start_case(direct_call *d, const char *dtype, const char *params) {
    char json[1024] = "";
    td_append(json, sizeof json,
              "{'format':1,'op':'ms_deform_attn','dtype':'%s','layout':'contiguous',"
              "'params':{%s},'data':{'fill':'normal','seed':1}}",
              dtype, params);
    trial_start(&d->t, json, (td_contract){0});
    td_tuning_set(&d->t.c.tuning, "executor", "checked");
}

enum { SETTINGS = 24 };

/* The settings are every combination of a chip, a source and a variant. */
static void run_setting(direct_call *d, int setting) {
    td_tuning_set(&d->t.c.tuning, "chip", chips[setting % 4]);
    td_tuning_set(&d->t.c.tuning, "source", sources[setting / 4 % 2]);
    d->variant = variants[setting / 8];
    run_and_check(d);
    assert_string_equal(d->message, "");
}

static void every_tail_passes_on_every_chip(void **state) {
    (void)state;
    static const char *const shapes[] = {
        "'batch':5,'queries':3,'heads':2,'head_dim':32,'points':1",
        "'queries':37,'heads':3,'head_dim':41,'points':4,'softmax':1",
        "'batch':2,'queries':1,'heads':2,'head_dim':3,'points':97,'softmax':1",
        "'queries':2,'heads':1,'head_dim':300,'points':3",
    };
    static const char *const paths[] = {"vector_across_images",  "vector_tail",   "rows_tail",
                                        "points_tail",           "channels_tail", "gather_tail",
                                        "channels_several_tiles"};
    direct_call d = {0};
    for (int i = 0; i < 12; i++) {
        char params[256] = "";
        td_append(params, sizeof params, "%s,'level_heights':[5,1,2],'level_widths':[7,3,1]",
                  shapes[i % 4]);
        start_case(&d, dtypes[i % 3], params);
        td_tuning_set(&d.t.c.tuning, "cores", "3");
        for (int setting = 0; setting < SETTINGS; setting++) {
            run_setting(&d, setting);
        }
    }
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        if (!was_marked(&d, paths[i])) {
            fail_msg("no case took the path %s", paths[i]);
        }
    }
    trial_free(&d.t);
}

enum { VALUE, LOCATIONS, WEIGHTS, Y };
enum { QUERIES = 10, HEADS = 2, HEAD_DIM = 16, PIXELS = 6 };

static void start_two_heads(direct_call *d) {
    start_case(d, "f32",
               "'queries':10,'heads':2,'head_dim':16,'points':1,"
               "'level_heights':[2],'level_widths':[3]");
}

/* The oracle accepts any value for these, so the zeros are checked here. */
static void wild_coordinates_sample_nothing(void **state) {
    (void)state;
    const double wild[QUERIES] = {NAN,    INFINITY, -INFINITY, 0x1p127, -0x1p127,
                                  0x1p31, -0x1p31,  0x1p32,    0x1p30,  -0x1p30};
    direct_call d = {0};
    start_two_heads(&d);
    double *const *values = d.t.values.at;
    for (int i = 0; i < QUERIES * HEADS * 2; i++) {
        values[LOCATIONS][i] = i % 4 == 0 || i % 4 == 3 ? wild[i / 4] : 0.5;
    }
    trial_expect(&d.t, (td_contract){0});
    for (int setting = 0; setting < SETTINGS; setting++) {
        run_setting(&d, setting);
        for (int i = 0; i < QUERIES * HEADS * HEAD_DIM; i++) {
            assert_true(values[Y][i] == 0);
        }
    }
    trial_free(&d.t);
}

static void a_nan_stays_in_its_head(void **state) {
    (void)state;
    direct_call d = {0};
    start_two_heads(&d);
    double *const *values = d.t.values.at;
    for (int i = 0; i < PIXELS * HEADS * HEAD_DIM; i++) {
        values[VALUE][i] = i / HEAD_DIM % HEADS ? 1 : NAN;
    }
    for (int i = 0; i < QUERIES * HEADS; i += HEADS) {
        values[WEIGHTS][i] = NAN;
    }
    trial_expect(&d.t, (td_contract){0});
    for (int setting = 0; setting < SETTINGS; setting++) {
        run_setting(&d, setting);
        for (int i = 0; i < QUERIES * HEADS * HEAD_DIM; i++) {
            assert_int_equal(!isnan(values[Y][i]), i / HEAD_DIM % HEADS);
        }
    }
    trial_free(&d.t);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_tail_passes_on_every_chip),
        cmocka_unit_test(wild_coordinates_sample_nothing),
        cmocka_unit_test(a_nan_stays_in_its_head),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
