/* matmul against the oracle. */
#include "opt/operator.h"
#include "tests/opt/variations.h"

typedef struct {
    int batch, m, k, n, bias;
} product;

static void start_case(direct_call *d, const char *dtype, const char *fill, product p) {
    char json[1024] = "";
    td_append(json, sizeof json,
              "{'format':1,'op':'matmul','dtype':'%s','params':{'batch':%d,'m':%d,'k':%d,'n':%d,"
              "'bias':%d},'data':{'fill':'%s','seed':%d}}",
              dtype, p.batch, p.m, p.k, p.n, p.bias, fill, p.n);
    trial_start(&d->t, json, (td_contract){0});
}

/* n passes every tail of the widest register tile. */
static void every_path_passes_in_every_type_and_view(void **state) {
    (void)state;
    direct_call d = {0};
    uint64_t seed = 1;
    for (int i = 0; i < 240; i++) {
        product p = {.n = 1 + i % 80, .bias = i % 2};
        p.batch = 1 + draw(&seed, 2);
        p.m = 1 + draw(&seed, i % 3 ? 12 : 40);
        p.k = 1 + draw(&seed, 40);
        start_case(&d, DRAW_FROM(&seed, "f32", "f32", "f16", "bf16"), "normal", p);
        if (draw(&seed, 2)) {
            draw_views(&d.t, &seed);
        }
        draw_product_hints(&d.t.c.tuning, &seed);
        run_on_every_isa(&d);
    }
    assert_all_marked(&d, opt_matmul.paths);
    trial_free(&d.t);
}

/* In turn m, k and n exceed a block or a chunk on every chip. */
static void a_long_axis_fits_every_chip(void **state) {
    (void)state;
    static const product products[] = {
        {1, 1100, 3, 17, 1}, {1, 3, 1100, 16, 0}, {1, 13, 3, 1100, 1}, {1, 5, 9, 4101, 1}};
    static const char *const chips[] = {"host", "tiny", "a2", "950"};
    direct_call d = {0};
    for (size_t i = 0; i < sizeof products / sizeof *products; i++) {
        start_case(&d, "f32", "normal", products[i]);
        td_tuning_set(&d.t.c.tuning, "executor", "checked");
        for (size_t chip = 0; chip < sizeof chips / sizeof *chips; chip++) {
            td_tuning_set(&d.t.c.tuning, "chip", chips[chip]);
            run_on_every_isa(&d);
            assert_string_equal(d.message, "");
        }
    }
    trial_free(&d.t);
}

/* Tiles are padded to whole fractals, and the padding must not meet an Inf or a NaN. */
static void values_that_are_not_finite_stay_in_their_row_and_column(void **state) {
    (void)state;
    direct_call d = {0};
    uint64_t seed = 2;
    for (int n = 1; n <= 40; n++) {
        start_case(&d, "f32", "nonfinite", (product){2, 1 + n % 19, 1 + n % 11, n, n % 2});
        draw_product_hints(&d.t.c.tuning, &seed);
        run_on_every_isa(&d);
    }
    trial_free(&d.t);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_path_passes_in_every_type_and_view),
        cmocka_unit_test(a_long_axis_fits_every_chip),
        cmocka_unit_test(values_that_are_not_finite_stay_in_their_row_and_column),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
