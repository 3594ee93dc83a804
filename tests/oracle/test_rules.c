/* Each rule of docs/bounds.md, on values that show it. */
#include "tests/oracle/reals.h"

static const double U = 0x1p-24;

#define assert_exactly(x, want) assert_true((x).error == 0 && (x).value == (want))
#define assert_free(x) assert_true(td_real_is_free(x))
#define assert_nan(x) assert_true(td_real_is_nan(x))
#define assert_open(x) assert_true((x).value == 0.5 && (x).error == 0.5)
#define assert_error(x, want) assert_true(fabs((x).error - (want)) <= 1e-4 * (want))

static int in_f32(void **state) {
    (void)state;
    use_rules(TD_F32, (td_contract){0});
    return 0;
}

/* Within a few u of `value`, but not exact. */
static td_real about(double value) {
    return td_div(input(value), input(1));
}

static void arithmetic_on_a_grid_is_exact(void **state) {
    (void)state;
    assert_exactly(td_add(td_mul(input(3), input(0.25)), input(-7)), -6.25);
    assert_exactly(td_add(input(0x1p24 - 1), input(1)), 0x1p24);
    assert_error(td_add(input(0x1p24), input(1)), 1);
    assert_true(td_mul(input(0x1p-100), input(0x1p-50)).error > 0);
    assert_exactly(td_constant(0.375), 0.375);
    assert_error(td_constant(0.1), 0.1 * U);
    assert_error(td_table_entry(0.1), 3.2 * U);
}

static void integers_are_exact_until_they_meet_a_float(void **state) {
    (void)state;
    td_real big = td_mul(input_of(TD_I32, 100001), input_of(TD_I32, 100001));
    assert_exactly(big, 10000200001);
    assert_true(td_mul(big, input(1)).error >= 513);
    assert_free(td_cast(big, TD_TYPE_I32));
    assert_exactly(td_cast(input(-2.75), TD_TYPE_I8), -2);
    assert_free(td_cast(input(NAN), TD_TYPE_I8));
    assert_exactly(td_quantise(about(1000), -128, 127), 127);
}

static void sums_are_charged_for_each_term(void **state) {
    (void)state;
    td_real x[] = {input(1 + 2 * U), input(-1), input(2)}, y[3];
    assert_error(td_sum(x, 3), 3 * 4 * U);
    td_cumsum(y, x, 3, 1);
    assert_exactly(y[0], x[0].value);
    assert_error(y[2], 3 * 4 * U);
    assert_exactly(td_sum(x, 0), 0);
    assert_free(td_mean(x, 0));
    /* A bias can start the accumulator, unless the sum is shared. */
    assert_error(td_add(td_sum(x, 3), input(100)), (12 + 4 + 300) * U);
    assert_error(td_add(td_broadcast(td_sum(x, 3)), input(100)), (12 + 4 + 100) * U);

    td_accumulator bins[3] = {0};
    td_scatter_add(bins, (int64_t[]){2, 0, 2}, x, 3);
    assert_exactly(td_total(&bins[0]), -1);
    assert_exactly(td_total(&bins[1]), 0);
    assert_error(td_total(&bins[2]), 2 * 3 * U);
}

static void a_product_can_leave_the_range_in_another_order(void **state) {
    (void)state;
    td_real x[] = {input(0x1p100), input(0x1p-100), input(0x1p100)}, y[3];
    assert_exactly(td_product(x, 2), 1);
    assert_free(td_product(x, 3));
    td_cumprod(y, x, 3, 1);
    assert_exactly(y[1], 1);
    assert_exactly(td_product(x, 0), 1);
    x[2] = x[1];
    assert_true(admits(td_product(x, 3), 0));
}

static void regrouped_factors_can_underflow(void **state) {
    (void)state;
    td_real x = input(0x1p-140), w = input(0x1p-12), large = input(0x1p10);
    assert_true(admits(td_mul(td_mul(x, large), w), 0));
    assert_true(admits(td_mul(td_div(x, input(0x1p-10)), w), 0));
    assert_exactly(td_mul(x, input(0.25)), 0x1p-142);
    /* Flushing is still caught. */
    assert_false(admits(td_mul(td_mul(x, large), input(2)), 0));
}

static void a_sum_of_exponentials_stays_positive(void **state) {
    (void)state;
    td_real wide = td_where(td_less(about(1), input(1)), input(-1), input(1));
    td_real terms[] = {td_exp(wide), td_exp(wide)}, inverse = td_div(input(1), td_sum(terms, 2));
    assert_true(admits(inverse, M_E / 2) && admits(inverse, 1 / M_E / 2));
    assert_false(admits(inverse, 6) || admits(inverse, NAN));
    terms[0] = wide;
    assert_free(td_div(input(1), td_sum(terms, 2)));
}

static void powers_and_signs(void **state) {
    (void)state;
    assert_exactly(td_pow(input(-3), td_constant(3)), -27);
    assert_exactly(td_pow(input(0), input(2.5)), 0);
    td_real cube = td_pow(input(-3), input(3));
    assert_true(cube.value == -27 && cube.error > 0 && cube.error < 27 * 100 * U);
    assert_free(td_pow(input(-3), input(0.25)));
    assert_exactly(td_sign(about(-5)), -1);
    td_real unsure = td_sign(td_sub(about(1), input(1)));
    assert_true(unsure.value == 0 && unsure.error == 1);
}

static void one_over_one_plus_exp_is_a_sigmoid(void **state) {
    (void)state;
    td_real one = td_constant(1), power = td_exp(input(20));
    assert_error(td_div(power, td_add(one, power)), 8 * U);
    td_real small = td_div(one, td_add(power, one));
    assert_true(admits(small, 0) && !admits(small, 10 * U));
    /* The exponential overflows, but the quotient is still judged. */
    td_real silu = td_div(input(-100), td_add(one, td_exp(input(100))));
    assert_true(admits(silu, 0) && !admits(silu, 1e-3));
    assert_false(admits(td_div(one, td_add(td_constant(2), power)), 0));
}

static void conditions_are_open_within_the_error(void **state) {
    (void)state;
    td_real open = td_less(about(1), input(1)), yes = td_less(about(1), input(2));
    td_real no = td_not(yes);
    assert_open(open);
    assert_exactly(yes, 1);
    assert_exactly(td_less(input(1), input(1)), 0);
    assert_exactly(td_and(open, no), 0);
    assert_exactly(td_or(open, yes), 1);
    assert_exactly(td_xor(yes, yes), 0);
    assert_open(td_and(open, yes));
    assert_open(td_or(open, no));
    assert_open(td_xor(open, yes));
    assert_open(td_not(open));
    assert_open(td_floor(about(1)));
    assert_open(td_where(open, input(0), input(1)));
    assert_true(admits(td_where(open, input(-0x1p-100), input(1)), -0x1p-100));
    assert_exactly(td_where(yes, input(3), td_anything()), 3);
    assert_free(td_where(td_less(input(NAN), input(1)), input(0), input(1)));
}

static void argmax_admits_only_close_rivals(void **state) {
    (void)state;
    td_real exact[] = {input(1), input(5), input(5), input(2)};
    assert_int_equal(td_index(td_argmax(exact, 4)), 1);
    assert_int_equal(td_index(td_argmin(exact, 4)), 0);
    assert_exactly(td_take(exact, 4, td_argmax(exact, 4)), 5);
    td_real close[] = {input(1), about(5), input(2), about(5)}, choice = td_argmax(close, 4);
    assert_true(choice.flags & TD_REAL_CHOICE && choice.size == (1 << 1) + (1 << 3));
    assert_free(td_take(close, 4, choice));
    assert_free(td_add(choice, input(1)));
}

static bool can_be(td_real index, int i) {
    return index.flags & TD_REAL_CHOICE
               ? (uint64_t)index.size >> i & 1 && fabs(i - index.value) <= index.terms / 2.0
               : td_index(index) == i;
}

static void a_sort_admits_only_close_rivals(void **state) {
    (void)state;
    td_real x[] = {input(5), input(1), input(5), about(3), about(3), input(9)}, y[6];
    td_sort(y, x, 6, 1);
    assert_exactly(y[0], 1);
    assert_error(y[1], x[3].error);
    assert_exactly(y[4], 5);
    /* For each place, the indices that can come there. */
    const int want[2][6] = {{0x02, 0x18, 0x18, 0x05, 0x05, 0x20},
                            {0x02, 0x18, 0x18, 0x01, 0x04, 0x20}};
    for (int is_stable = 0; is_stable < 2; is_stable++) {
        td_argsort(y, x, 6, 1, is_stable);
        for (int i = 0; i < 6 * 6; i++) {
            assert_int_equal(can_be(y[i / 6], i % 6), want[is_stable][i / 6] >> i % 6 & 1);
        }
    }
    x[1] = input(NAN);
    td_sort(y, x, 6, 1);
    assert_free(y[5]);
    td_argsort(y, x, 6, 1, true);
    assert_true(can_be(y[0], 5) && can_be(y[5], 0));
}

/* Every line of four intervals from a small set, with each element at an end or the middle. */
static void a_sort_admits_every_order_within_the_errors(void **state) {
    (void)state;
    for (int line = 0; line < 6 * 6 * 6 * 6; line++) {
        td_real x[4], sorted[4], order[4];
        for (int i = 0, rest = line; i < 4; i++, rest /= 6) {
            x[i] = input(rest % 3);
            x[i].error = rest % 6 >= 3;
        }
        td_sort(sorted, x, 4, 1);
        td_argsort(order, x, 4, 1, true);
        for (int moves = 0; moves < 3 * 3 * 3 * 3; moves++) {
            double got[4];
            for (int i = 0, rest = moves; i < 4; i++, rest /= 3) {
                got[i] = x[i].value + (rest % 3 - 1) * x[i].error;
            }
            for (int i = 0; i < 4; i++) {
                int place = 0;
                for (int j = 0; j < 4; j++) {
                    place += got[j] < got[i] || (got[j] == got[i] && j < i);
                }
                assert_true(admits(sorted[place], got[i]) && can_be(order[place], i));
            }
        }
    }
}

static void nan_and_infinity(void **state) {
    (void)state;
    td_real nan = input(NAN), infinity = input(INFINITY), mask = td_constant(-INFINITY);
    assert_nan(td_add(nan, td_anything()));
    assert_nan(td_mul(nan, input(2)));
    assert_free(td_mul(nan, input(0)));
    assert_free(td_mul(infinity, input(0)));
    assert_free(td_sub(infinity, infinity));
    assert_free(td_maximum(nan, input(1)));
    assert_free(td_add(nan, mask));
    assert_free(td_where(td_integer(0), nan, mask));
    assert_free(td_div(input(1), td_sub(about(1), input(1))));
    assert_free(td_log(input(-1)));
    assert_free(td_exp(input(89)));
    assert_exactly(td_mul(infinity, input(-2)), -INFINITY);
    assert_true(admits(td_exp(mask), 0) && !admits(td_exp(mask), 1e-30));
}

static void casts_and_masks_in_16_bits(void **state) {
    (void)state;
    use_rules(TD_F16, (td_contract){0});
    assert_exactly(td_cast(td_add(input(2047), input(1)), TD_TYPE_F16), 2048);
    assert_error(td_cast(td_add(input(2048), input(1)), TD_TYPE_F16), 2049 * 0x1p-11);
    assert_free(td_cast(td_mul(input(256), input(256)), TD_TYPE_F16));
    assert_free(td_cast(input(512), TD_TYPE_F8E4M3));
    td_real floored = td_maximum(input(0), td_constant(0.1)), one = input(1);
    assert_true(admits(td_dot(&floored, 1, &one, 1, 1), td_round(TD_F16, 0.1)));
    assert_exactly(td_where(td_integer(0), input(1), td_constant(-65504)), -INFINITY);
    assert_exactly(td_where(td_integer(0), input(1), input(-65504)), -65504);
    td_real datum = td_lifted(TD_LIFT_INTEGER_DATA, -65504);
    assert_exactly(td_where(td_integer(0), input(1), datum), -65504);
}

static void store_says_which_values_are_rounded_on_use(void **state) {
    (void)state;
    for (td_stored_values store = TD_STORE_OPERANDS; store <= TD_STORE_ALL; store++) {
        use_rules(TD_BF16, (td_contract){.store = store});
        td_real x[] = {input(256), input(1)}, one = input(1);
        td_real sum = td_sum(x, 2), computed = td_add(x[0], x[1]);
        assert_exactly(sum, 257);
        assert_exactly(computed, 257);
        assert_true(admits(td_dot(&computed, 1, &one, 1, 1), 256));
        assert_int_equal(admits(td_mul(sum, one), 256), store >= TD_STORE_STATISTICS);
        assert_int_equal(admits(td_mul(computed, one), 256), store == TD_STORE_ALL);
        assert_int_equal(admits(td_cast(computed, TD_TYPE_F32), 256), store == TD_STORE_ALL);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(arithmetic_on_a_grid_is_exact, in_f32),
        cmocka_unit_test_setup(integers_are_exact_until_they_meet_a_float, in_f32),
        cmocka_unit_test_setup(sums_are_charged_for_each_term, in_f32),
        cmocka_unit_test_setup(a_product_can_leave_the_range_in_another_order, in_f32),
        cmocka_unit_test_setup(regrouped_factors_can_underflow, in_f32),
        cmocka_unit_test_setup(a_sum_of_exponentials_stays_positive, in_f32),
        cmocka_unit_test_setup(powers_and_signs, in_f32),
        cmocka_unit_test_setup(one_over_one_plus_exp_is_a_sigmoid, in_f32),
        cmocka_unit_test_setup(conditions_are_open_within_the_error, in_f32),
        cmocka_unit_test_setup(argmax_admits_only_close_rivals, in_f32),
        cmocka_unit_test_setup(a_sort_admits_only_close_rivals, in_f32),
        cmocka_unit_test_setup(a_sort_admits_every_order_within_the_errors, in_f32),
        cmocka_unit_test_setup(nan_and_infinity, in_f32),
        cmocka_unit_test(casts_and_masks_in_16_bits),
        cmocka_unit_test(store_says_which_values_are_rounded_on_use),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
