/* softmax, layer_norm and rms_norm against the oracle. */
#include <math.h>

#include "opt/operator.h"
#include "tests/opt/variations.h"

static const char *const dtypes[] = {"f32", "f16", "bf16"};
static const char *const chips[] = {"host", "tiny", "a2", "950"};
static const struct {
    const char *op, *params;
} forms[] = {{"softmax", ""},
             {"layer_norm", ",'eps':1e-5"},
             {"layer_norm", ",'eps':1e-3,'bias':1"},
             {"rms_norm", ",'eps':1e-6"}};
enum { SOFTMAX, DTYPES = 3, CHIPS = 4, FORMS = 4 };

static void start_case(direct_call *d, int form, const char *dtype, int rows, int n) {
    char json[1024] = "";
    td_append(json, sizeof json,
              "{'format':1,'op':'%s','dtype':'%s',"
              "'params':{'rows':%d,'n':%d%s},'data':{'fill':'normal','seed':%d}}",
              forms[form].op, dtype, rows, n, forms[form].params, n);
    trial_start(&d->t, json, (td_contract){0});
    td_tuning_set(&d->t.c.tuning, "executor", "checked");
}

/* Runs the case on every instruction set, with whole rows and then in chunks. */
static void run_every_way(direct_call *d, const char *chunk) {
    for (int chunked = 0; chunked < 2; chunked++) {
        td_tuning_set(&d->t.c.tuning, "tile_n", chunked ? chunk : "65536");
        run_on_every_isa(d);
        assert_string_equal(d->message, "");
    }
}

/* The lengths pass every tail of a vector, and of the four vectors in one iteration. */
static void every_tail_passes_whole_and_in_chunks(void **state) {
    (void)state;
    uint64_t seed = 1;
    direct_call d = {0};
    for (int n = 1; n <= 145; n++) {
        for (int form = 0; form < FORMS; form++) {
            start_case(&d, form, dtypes[n % DTYPES], 1 + n % 7, n);
            if (n % 5 == 0) {
                draw_views(&d.t, &seed);
            }
            td_tuning_set(&d.t.c.tuning, "chip", chips[(n + form) % CHIPS]);
            td_tuning_set(&d.t.c.tuning, "tile_rows", "2");
            td_tuning_set(&d.t.c.tuning, "cores", "2");
            run_every_way(&d, n > 80 ? "80" : "8");
        }
    }
    assert_all_marked(&d, opt_softmax.paths);
    trial_free(&d.t);
}

static void rows_that_do_not_fit_are_cut_into_chunks(void **state) {
    (void)state;
    for (int form = 0; form < FORMS; form++) {
        direct_call d = {0};
        start_case(&d, form, "f32", 1, 140001);
        for (int chip = 0; chip < CHIPS; chip++) {
            td_tuning_set(&d.t.c.tuning, "chip", chips[chip]);
            run_and_check(&d);
        }
        assert_true(was_marked(&d, "n_several_tiles"));
        assert_false(was_marked(&d, "n_one_tile"));
        trial_free(&d.t);
    }
}

enum { LENGTH = 40 };

/* Runs a softmax of one row in f32, and returns y. */
static const double *softmax_of(direct_call *d, const double x[LENGTH]) {
    start_case(d, SOFTMAX, "f32", 1, LENGTH);
    memcpy(d->t.values.at[0], x, LENGTH * sizeof *x);
    trial_expect(&d->t, (td_contract){0});
    run_every_way(d, "8");
    return d->t.values.at[d->t.output];
}

static void masked_chunks_give_zeros_and_a_nan_spreads(void **state) {
    (void)state;
    direct_call d = {0};
    double x[LENGTH];
    for (int i = 0; i < LENGTH; i++) {
        x[i] = i == 17 || i == 30 ? -1000 : -INFINITY;
    }
    const double *y = softmax_of(&d, x);
    for (int i = 0; i < LENGTH; i++) {
        assert_true(y[i] == (isinf(x[i]) ? 0 : 0.5));
    }
    x[3] = NAN;
    y = softmax_of(&d, x);
    for (int i = 0; i < LENGTH; i++) {
        assert_true(isnan(y[i]));
    }
    trial_free(&d.t);
}

/* The powers rise from below the underflow of exp to 0, so every chunk has a new largest. */
static void exp_is_accurate_down_to_its_underflow(void **state) {
    (void)state;
    direct_call d = {0};
    for (int shift = 0; shift < 48; shift++) {
        double x[LENGTH] = {0};
        for (int i = 0; i < LENGTH - 1; i++) {
            x[i] = 3 * (i + 1 - LENGTH) + shift / 16.0;
        }
        softmax_of(&d, x);
    }
    trial_free(&d.t);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_tail_passes_whole_and_in_chunks),
        cmocka_unit_test(rows_that_do_not_fit_are_cut_into_chunks),
        cmocka_unit_test(masked_chunks_give_zeros_and_a_nan_spreads),
        cmocka_unit_test(exp_is_accurate_down_to_its_underflow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
