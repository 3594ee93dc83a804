/* Evaluates seeded random expressions twice: by the rules, and in float as a kernel may. The rules
 * must admit the kernel's every value, and refuse most of those that are slightly wrong.
 * TILEDIFF_TRIALS sets the number of expressions. */
#include <stdlib.h>

#include "tests/oracle/reals.h"

enum { INPUTS = 5, NODES = 20, LONGEST_LINE = 5 };

typedef struct {
    td_real want;
    float got;
} node;

static unsigned short seed[3];

static int below(int limit) {
    return (int)(erand48(seed) * limit);
}

static double draw_value(int fill) {
    static const double SPECIALS[] = {0, 1, -1, NAN, INFINITY, -INFINITY};
    double z = 4 * erand48(seed) - 2;
    return fill == 0   ? rint(3 * z)
           : fill == 1 ? ldexp(z, below(180) - 150)
           : fill == 2 ? (below(3) ? z : SPECIALS[below(TD_COUNT(SPECIALS))])
           : fill == 3 ? 50 * z
                       : z;
}

/* The functions have a second form, which kernels use in place of the C library's. */
static node unary(node x, bool other) {
    td_real w = x.want;
    float g = x.got;
    const float log2e = (float)M_LOG2E, ln2 = (float)M_LN2;
    const node results[] = {
        {td_exp(w), other ? exp2f(g * log2e) : expf(g)},
        {td_exp2(w), other ? expf(g * ln2) : exp2f(g)},
        {td_expm1(w), other ? expf(g) - 1 : expm1f(g)},
        {td_log(w), other ? log2f(g) * ln2 : logf(g)},
        {td_log2(w), other ? logf(g) * log2e : log2f(g)},
        {td_log1p(w), other ? logf(1 + g) : log1pf(g)},
        {td_sqrt(w), sqrtf(g)},
        {td_rsqrt(w), 1 / sqrtf(g)},
        {td_tanh(w), other ? 1 - 2 / (expf(2 * g) + 1) : tanhf(g)},
        {td_erf(w), other ? 1 - erfcf(g) : erff(g)},
        {td_sigmoid(w), other ? (1 + tanhf(g / 2)) / 2 : 1 / (1 + expf(-g))},
        {td_div(td_constant(1), td_add(td_constant(1), td_exp(w))),
         other ? (1 - tanhf(g / 2)) / 2 : 1 / (1 + expf(g))},
        {td_sin(w), sinf(g)},
        {td_cos(w), other ? sinf(g + (float)M_PI_2) : cosf(g)},
        {td_atan(w), other ? atan2f(g, 1) : atanf(g)},
        {td_neg(w), -g},
        {td_abs(w), fabsf(g)},
        {td_sign(w), (float)((g > 0) - (g < 0))},
        {td_rint(w), rintf(g)},
        {td_round_away(w), roundf(g)},
        {td_floor(w), floorf(g)},
        {td_ceil(w), ceilf(g)},
        {td_trunc(w), truncf(g)},
        {td_pow(w, td_constant(3)), other ? powf(g, 3) : g * g * g},
        {td_pow(w, td_constant(-2)), other ? powf(g, -2) : 1 / (g * g)},
        {td_mul(w, td_constant(0.1)), other ? g / 10 : g * 0.1F},
        {td_cast(w, TD_TYPE_F16), other ? g : (float)td_round(TD_F16, g)},
    };
    return results[below(TD_COUNT(results))];
}

static node binary(node a, node b, bool other) {
    td_real v = a.want, w = b.want, zero = td_constant(0);
    float f = a.got, g = b.got;
    const node results[] = {
        {td_add(v, w), f + g},
        {td_sub(v, w), f - g},
        {td_mul(v, w), f * g},
        {td_div(v, w), other ? f * (1 / g) : f / g},
        {td_mul(td_mul(v, td_constant(24)), w), fabsf(f * g) < 1 ? f * g * 24 : f * 24 * g},
        {td_pow(v, w), other && f > 0 ? exp2f(g * log2f(f)) : powf(f, g)},
        {td_maximum(v, w), other ? (f > g ? f : g) : fmaxf(f, g)},
        {td_minimum(v, w), other ? (f < g ? f : g) : fminf(f, g)},
        {td_where(td_less(v, w), w, zero), (other ? !(f >= g) : f < g) ? g : 0},
        {td_where(td_or(td_less(v, zero), td_equal(v, w)), v, w), f < 0 || f == g ? f : g},
    };
    return results[below(TD_COUNT(results))];
}

/* The kernel takes the terms from the last to the first. */
static node reduction(const node *nodes, int available) {
    td_real line[LONGEST_LINE];
    int count = 1 + below(LONGEST_LINE);
    float sum = 0, squares = 0, product = 1, mean = 0;
    for (int i = 1; i <= count; i++) {
        node x = nodes[below(available)];
        line[count - i] = x.want;
        sum += x.got;
        squares = fmaf(x.got, x.got, squares);
        product *= x.got;
        mean += (x.got - mean) / (float)i;
    }
    const node results[] = {
        {td_sum(line, count), sum},
        {td_mean(line, count), isfinite(sum) ? mean : sum},
        {td_variance(line, count), squares / (float)count - mean * mean},
        {td_product(line, count), product},
        {td_dot(line, 1, line, 1, count), squares},
    };
    return results[below(TD_COUNT(results))];
}

static void the_rules_admit_a_kernel_and_refuse_a_wrong_one(void **state) {
    (void)state;
    const char *setting = getenv("TILEDIFF_TRIALS");
    long trials = setting ? strtol(setting, NULL, 10) : 6000, judged = 0, refused = 0;
    for (long trial = 0; trial < trials; trial++) {
        /* In 16 bits the kernel stores some of its values. */
        td_dtype dtype = trial % 4 == 0 ? TD_BF16 : trial % 4 == 1 ? TD_F16 : TD_F32;
        use_rules(dtype,
                  (td_contract){.store = dtype == TD_F32 ? TD_STORE_OPERANDS : TD_STORE_ALL});
        node nodes[NODES];
        for (int i = 0, fill = below(6); i < INPUTS; i++) {
            nodes[i].want = input(draw_value(fill));
            nodes[i].got = (float)nodes[i].want.value;
        }
        for (int i = INPUTS; i < NODES; i++) {
            int kind = below(5);
            node a = nodes[below(i)], b = nodes[below(i)];
            node y = kind < 2   ? unary(a, below(2))
                     : kind < 4 ? binary(a, b, below(2))
                                : reduction(nodes, i);
            y.got = below(2) ? (float)td_round(dtype, y.got) : y.got;
            nodes[i] = y;
            y.want = td_use_as_float(&rule_set, y.want, false);
            if (!admits(y.want, y.got)) {
                fail_msg("expression %ld, node %d of kind %d: got %.9g, want %.9g ± %g", trial, i,
                         kind, y.got, y.want.value, y.want.error);
            }
            judged += !td_real_is_free(y.want);
            refused += !admits(y.want, y.got * (dtype == TD_F32 ? 1.001 : 1.1) + 1e-5);
        }
    }
    print_message("%ld judged, %ld refused\n", judged, refused);
    assert_true(judged > trials * (NODES - INPUTS) / 2);
    assert_true(refused > judged * 3 / 4);
}

static bool are_close(double a, double b, double limit) {
    return a == b || (isnan(a) && isnan(b)) || fabs(a - b) <= limit;
}

enum { MOST_ELEMENTS = 300 * 150 };

/* Inputs or their exponentials, in either order in memory. */
static td_matrix draw_matrix(td_real *x, int64_t rows, int64_t columns) {
    static double values[MOST_ELEMENTS];
    int fill = below(6);
    for (int64_t i = 0; i < rows * columns; i++) {
        /* Most lines of a large matrix stay finite. */
        double value = draw_value(fill);
        values[i] =
            td_round(rule_set.storage,
                     isfinite(value) || below(1 + (int)(rows * columns / 100)) == 0 ? value : 1);
    }
    td_lift_input(&rule_set, rule_set.storage, false, x, values, rows * columns);
    for (int64_t i = 0, is_computed = below(2); is_computed && i < rows * columns; i++) {
        x[i] = td_exp(x[i]);
    }
    return below(2) ? td_matrix_at(x, columns, 1) : td_matrix_at(x, 1, rows);
}

/* A matrix product packs its operands, and td_dot does not. A large one adds its sizes in f32. */
static void a_matrix_product_is_its_dot_products(void **state) {
    (void)state;
    static td_real x[2][MOST_ELEMENTS], y[MOST_ELEMENTS];
    for (int trial = 0; trial < 600; trial++) {
        use_rules(below(2) ? TD_BF16 : TD_F32,
                  (td_contract){.operands = below(4) ? TD_OPERANDS_FULL : TD_OPERANDS_TF32});
        bool is_large = trial % 30 == 0;
        int64_t m = 1 + below(is_large ? 300 : 11), k = below(is_large ? 150 : 11);
        int64_t n = 1 + below(is_large ? 150 : 11);
        td_matrix a = draw_matrix(x[0], m, k), b = draw_matrix(x[1], k, n);
        td_matrix_product(y, a, b, m, k, n);
        for (int64_t i = 0; i < m * n; i++) {
            td_real dot = td_dot(a.at + i / n * a.row_step, a.column_step,
                                 b.at + i % n * b.column_step, b.row_step, k);
            assert_int_equal(td_real_is_free(y[i]), td_real_is_free(dot));
            assert_true(are_close(y[i].error, dot.error, (is_large ? 0x1p-16 : 1e-12) * dot.error));
            assert_true(td_real_is_free(dot) || are_close(y[i].value, dot.value, 1e-12 * dot.size));
        }
    }
}

/* In f32, 2^24 + 1 + 1 is 2^24, which is the largest size of an exact sum. */
static void a_size_that_rounds_down_does_not_make_a_product_exact(void **state) {
    (void)state;
    enum { LINES = 32 };
    static td_real y[LINES * LINES];
    use_rules(TD_F32, (td_contract){0});
    td_real one = input(1), x[4];
    td_lift_input(&rule_set, TD_F32, false, x, (double[]){0x1p24, 1, 1, 0x1p24 - 2}, 4);
    for (int first = 0; first < 2; first++) {
        td_matrix_product(y, td_matrix_at(x + first, 0, 1), td_matrix_at(&one, 0, 0), LINES, 3,
                          LINES);
        assert_int_equal(y[0].error == 0, first);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_rules_admit_a_kernel_and_refuse_a_wrong_one),
        cmocka_unit_test(a_matrix_product_is_its_dot_products),
        cmocka_unit_test(a_size_that_rounds_down_does_not_make_a_product_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
