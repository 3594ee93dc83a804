/* Flash attention against the oracle. */
#include <math.h>

#include "opt/operator.h"
#include "tests/opt/variations.h"

typedef struct {
    int batch, heads, group, m, n, d, causal;
} shape;

enum { Q, K, V, CHIPS = 4 };
static const char *const chips[CHIPS] = {"host", "tiny", "a2", "950"};

static void start_case(direct_call *d, const char *dtype, shape s) {
    char json[1024] = "";
    td_append(json, sizeof json,
              "{'format':1,'op':'attention','dtype':'%s','params':{'batch':%d,'heads':%d,"
              "'group':%d,'m':%d,'n':%d,'d':%d,'causal':%d},'data':{'fill':'normal','seed':%d}}",
              dtype, s.batch, s.heads, s.group, s.m, s.n, s.d, s.causal, s.n);
    trial_start(&d->t, json, (td_contract){0});
    td_tuning_set(&d->t.c.tuning, "executor", "checked");
}

static void run_on_every_chip(direct_call *d) {
    for (int chip = 0; chip < CHIPS; chip++) {
        td_tuning_set(&d->t.c.tuning, "chip", chips[chip]);
        run_on_every_isa(d);
        assert_string_equal(d->message, "");
    }
}

/* n passes every tail of the four vectors in which a row's top is sought. In the last case a row of
 * y exceeds a strip on every chip. */
static void every_path_passes_in_every_type_and_view(void **state) {
    (void)state;
    direct_call d = {0};
    uint64_t seed = 1;
    for (int i = 0; i < 140; i++) {
        shape s = {.n = 1 + i % 70, .causal = i / 70};
        s.batch = 1 + draw(&seed, 2);
        s.heads = 1 + draw(&seed, 2);
        s.group = 1 + draw(&seed, 3);
        s.m = 1 + draw(&seed, i % 3 ? 4 : 24);
        s.d = 1 + draw(&seed, 34);
        start_case(&d, DRAW_FROM(&seed, "f32", "f32", "f16", "bf16"), s);
        if (draw(&seed, 2)) {
            draw_views(&d.t, &seed);
        }
        draw_product_hints(&d.t.c.tuning, &seed);
        td_tuning_set(&d.t.c.tuning, "tile_keys", DRAW_FROM(&seed, NULL, "7", "16"));
        td_tuning_set(&d.t.c.tuning, "workspace", DRAW_FROM(&seed, "single", "pingpong"));
        run_on_every_isa(&d);
    }
    start_case(&d, "bf16", (shape){1, 1, 1, 2, 3, 4100, 0});
    td_tuning_set(&d.t.c.tuning, "tile_keys", "2");
    run_on_every_chip(&d);
    assert_all_marked(&d, opt_attention.paths);
    trial_free(&d.t);
}

static void default_blocks_and_tiles_fit_every_chip(void **state) {
    (void)state;
    direct_call d = {0};
    start_case(&d, "f32", (shape){1, 1, 1, 200, 270, 3, 1});
    run_on_every_chip(&d);
    trial_free(&d.t);
}

enum { KEYS = 12 };

/* Runs one query whose score for key j is scores[j], with j as its value. Returns y. */
static double attend_to(const double scores[KEYS]) {
    direct_call d = {0};
    start_case(&d, "f32", (shape){1, 1, 1, 1, KEYS, 1, 0});
    d.t.values.at[Q][0] = 1;
    for (int j = 0; j < KEYS; j++) {
        d.t.values.at[K][j] = scores[j];
        d.t.values.at[V][j] = j;
    }
    trial_expect(&d.t, (td_contract){0});
    td_tuning_set(&d.t.c.tuning, "tile_keys", "2");
    run_on_every_chip(&d);
    const double y = d.t.values.at[d.t.output][0];
    trial_free(&d.t);
    return y;
}

/* Each tile rescales by a different factor, so a merge must not take its neighbour's. */
static void a_rising_top_rescales_the_earlier_tiles(void **state) {
    (void)state;
    double scores[KEYS];
    for (int j = 0; j < KEYS; j++) {
        scores[j] = 100 + j * j / 32.0;
    }
    attend_to(scores);
    scores[7] = 1000;
    assert_true(attend_to(scores) == 7);
}

static void masked_tiles_add_nothing_and_a_nan_spreads(void **state) {
    (void)state;
    double scores[KEYS];
    for (int j = 0; j < KEYS; j++) {
        scores[j] = j == 5 || j == 8 ? -1000 : -INFINITY;
    }
    assert_true(attend_to(scores) == 6.5);
    scores[1] = NAN;
    assert_true(isnan(attend_to(scores)));
}

/* The oracle leaves such rows unjudged. */
static void a_query_that_sees_no_key_gives_zeros(void **state) {
    (void)state;
    direct_call d = {0};
    start_case(&d, "f32", (shape){1, 1, 1, 9, 4, 2, 1});
    td_tuning_set(&d.t.c.tuning, "block_m", "3");
    run_on_every_chip(&d);
    for (int i = 0; i < 9 * 2; i++) {
        assert_true((d.t.values.at[d.t.output][i] == 0) == (i < 5 * 2));
    }
    trial_free(&d.t);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_path_passes_in_every_type_and_view),
        cmocka_unit_test(default_blocks_and_tiles_fit_every_chip),
        cmocka_unit_test(a_rising_top_rescales_the_earlier_tiles),
        cmocka_unit_test(masked_tiles_add_nothing_and_a_nan_spreads),
        cmocka_unit_test(a_query_that_sees_no_key_gives_zeros),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
