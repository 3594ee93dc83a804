/* Which value of the word `store` is named for a bf16 softmax that rounds its intermediates. */
#include <math.h>

#include "tests/oracle/trial.h"

enum { ROWS = 16, N = 8 };
typedef enum { CORRECT, STORES_THE_SUM, STORES_THE_DIFFERENCES, DROPS_A_TERM } softmax_kind;

static void run_softmax(trial *t, softmax_kind kind) {
    trial_start(t, "{'op': 'softmax', 'dtype': 'bf16', 'params': {'rows': 16, 'n': 8}}",
                (td_contract){0});
    double *x = t->values.at[0], *y = t->values.at[t->output];
    for (int i = 0; i < ROWS * N; i++) {
        x[i] = td_round(TD_BF16, 4 * sin(i));
    }
    trial_expect(t, (td_contract){0});
    for (int row = 0; row < ROWS; row++, x += N, y += N) {
        double top = -INFINITY, sum = 0;
        for (int i = 0; i < N; i++) {
            top = fmax(top, x[i]);
        }
        for (int i = 0; i < N; i++) {
            y[i] = exp(td_round(kind == STORES_THE_DIFFERENCES ? TD_BF16 : TD_F32, x[i] - top));
            sum += kind == DROPS_A_TERM && i == N - 1 ? 0 : y[i];
        }
        for (int i = 0; i < N; i++) {
            y[i] =
                td_round(TD_BF16, y[i] / td_round(kind == STORES_THE_SUM ? TD_BF16 : TD_F32, sum));
        }
    }
}

static void the_first_store_that_accepts_is_named(void **state) {
    (void)state;
    static const char *const WORDS[] = {"", "store=statistics", "store=all", ""};
    trial t = {0};
    run_softmax(&t, CORRECT);
    assert_int_equal(trial_compare(&t).kind, TD_KIND_NONE);
    for (softmax_kind kind = STORES_THE_SUM; kind <= DROPS_A_TERM; kind++) {
        run_softmax(&t, kind);
        assert_int_equal(trial_compare(&t).kind, TD_KIND_WRONG_VALUE);
        td_contract accepting;
        char words[128] = "";
        if (trial_find_contract(&t, t.values.at, &accepting)) {
            td_contract_words(&accepting, words, sizeof words);
        }
        assert_string_equal(words, WORDS[kind]);
        if (*words) {
            trial_expect(&t, accepting);
            assert_int_equal(trial_compare(&t).kind, TD_KIND_NONE);
        }
    }
    trial_free(&t);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_store_that_accepts_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
