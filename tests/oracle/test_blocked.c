/* Compares the blocked references with the naive ones, which define the operators. */
#include <stdlib.h>

#include "oracle/blocked/product.h"
#include "oracle/state.h"
#include "tests/core/random_case.h"
#include "tests/oracle/trial.h"

/* Whether the last blocked reference did the work itself. */
static _Atomic bool ran_blocked;

static bool note_blocked(const td_shape *shape, const td_operands *operands,
                         const td_values *inputs, td_block_sink *sink) {
    bool ran = shape->op->blocked(shape, operands, inputs, sink);
    ran_blocked = ran;
    return ran;
}

static void expect_blocked(const trial *t, td_oracle *oracle, td_contract contract) {
    td_error error;
    td_problem problem = t->oracle->problem;
    problem.blocked = note_blocked;
    succeed(td_oracle_expect(oracle, &problem, &contract, &error), &error);
}

static bool agree(const td_expectation *naive, const td_expectation *blocked, int64_t i) {
    double want = naive->want[i], bound = naive->bound[i];
    if (isinf(bound)) {
        return isinf(blocked->bound[i]);
    }
    bool same_want =
        isnan(want) ? isnan(blocked->want[i])
                    : blocked->want[i] == want || fabs(blocked->want[i] - want) <= 0x1p-20 * bound;
    /* Only the rounding of doubles may lower a bound. */
    double excess = blocked->bound[i] - bound;
    return same_want && excess >= -0x1p-36 * bound && excess <= 0x1p-15 * bound &&
           blocked->also[i] == naive->also[i];
}

static void assert_agreement(const trial *t, const td_oracle *blocked, td_contract contract) {
    for (int tensor = t->output; tensor < t->operands.count; tensor++) {
        const td_expectation *a = &t->oracle->outputs[tensor], *b = &blocked->outputs[tensor];
        for (int64_t i = 0; t->operands.at[tensor].rank && i < t->operands.at[tensor].count; i++) {
            if (!agree(a, b, i)) {
                char text[512] = "", words[128] = "";
                td_case_text(&t->c, text, sizeof text);
                td_contract_words(&contract, words, sizeof words);
                fail_msg("%s seed=%d %s: %s[%d] is %.17g ± %.9g (%d), naively %.17g ± %.9g (%d)",
                         text, (int)t->c.seed, words, t->operands.at[tensor].name, (int)i,
                         b->want[i], b->bound[i], b->also[i], a->want[i], a->bound[i], a->also[i]);
            }
        }
    }
}

/* Enlarges a few parameters, so that blocks, runs of terms and vectors come whole and in part. */
static void enlarge(trial *t, uint64_t *random, int64_t most_work) {
    const td_op *op = t->c.shape.op;
    for (int round = 0; round < 6; round++) {
        td_shape shape = t->c.shape;
        int param = (int)random_below(random, op->param_count);
        int axis = (int)random_below(random, td_shape_width(&shape, param));
        shape.value[param][axis] *= 2 + random_below(random, round == 0 ? 150 : 12);
        td_operands operands;
        if (td_shape_check(&shape, t->c.dtype, NULL)) {
            td_shape_operands(&shape, t->c.dtype, &operands);
            bool is_cheap = operands.work + 10 * operands.elements <= most_work;
            t->c.shape = is_cheap ? shape : t->c.shape;
        }
    }
}

static td_contract random_contract(uint64_t *random) {
    return (td_contract){.storage_math = random_below(random, 6) == 0,
                         .operands = random_below(random, 6) ? 0 : random_below(random, 3),
                         .flush = random_below(random, 6) == 0,
                         .normalised_coordinates = random_below(random, 6) == 0,
                         .transform = random_below(random, 8) == 0,
                         .store = random_below(random, 3)};
}

static void random_cases_agree(void **state) {
    (void)state;
    const char *asked = getenv("TILEDIFF_TRIALS");
    uint64_t trials = asked ? strtoull(asked, NULL, 10) : 600;
    trial t = {0};
    td_error error;
    td_oracle *blocked = td_oracle_new(&error);
    for (int i = 0; i < td_op_count(); i++) {
        const td_op *op = td_op_at(i);
        uint64_t compared = 0;
        for (uint64_t seed = 0; op->blocked && seed < trials; seed++) {
            uint64_t random = ~seed;
            td_dtype dtype = (td_dtype)random_below(&random, TD_DTYPES);
            random_case(&t.c, &t.operands, op, op->dtypes >> dtype & 1 ? dtype : TD_F32, seed);
            enlarge(&t, &random, seed % 16 ? 50000 : 1000000);
            t.c.fill = (td_fill)random_below(&random, seed % 4 ? TD_FILL_SPARSE : TD_FILLS);
            td_contract contract = random_contract(&random);
            trial_fill(&t);
            trial_expect(&t, contract);
            expect_blocked(&t, blocked, contract);
            assert_agreement(&t, blocked, contract);
            compared += ran_blocked;
        }
        assert_true(!op->blocked || compared > trials / 2);
    }
    td_oracle_free(blocked);
    trial_free(&t);
}

/* In f32, 2^24 + 1 + 1 is 2^24, which is the largest S of an exact sum. */
static void a_size_that_rounds_down_does_not_make_a_sum_exact(void **state) {
    (void)state;
    trial t = {0};
    trial_start(&t,
                "{'format':1,'op':'conv2d','params':{'in_channels':3,'out_channels':1,"
                "'size':[1,4],'kernel':[1,1]},"
                "'inputs':{'x':[16777216,16777214,1,1,1,1,1,1,1,1,1,1],'w':[1,1,1]}}",
                (td_contract){0});
    expect_blocked(&t, t.oracle, (td_contract){0});
    assert_true(ran_blocked);
    assert_true(td_oracle_bound(t.oracle, t.output)[0] > 0);
    assert_true(td_oracle_bound(t.oracle, t.output)[1] == 0);
    trial_free(&t);
}

static void one_wrong_element_fails_anywhere(void **state) {
    (void)state;
    static const char *const cases[] = {
        "'conv2d','params':{'in_channels':16,'out_channels':7,'size':[9,15],'kernel':[3,3]}",
        "'deform_conv2d','params':{'in_channels':16,'out_channels':7,'size':[9,11],'kernel':[3,3]}",
        ("'ms_deform_attn','params':{'queries':9,'heads':2,'head_dim':21,'points':4,"
         "'level_heights':[5],'level_widths':[6]}"),
        "'reflection_pad3d_grad','params':{'channels':2,'size':[3,4,21],'pad_end':[1,2,3]}"};
    trial t = {0};
    for (int i = 0; i < TD_COUNT(cases); i++) {
        char json[512] = "";
        td_append(json, sizeof json, "{'format':1,'op':%s,'data':{'fill':'normal'}}", cases[i]);
        trial_start(&t, json, (td_contract){0});
        td_error error;
        td_oracle *blocked = td_oracle_new(&error);
        expect_blocked(&t, blocked, (td_contract){0});
        assert_true(ran_blocked);
        const td_expectation *naive = &t.oracle->outputs[t.output];
        double *got = t.values.at[t.output];
        int64_t count = t.operands.at[t.output].count;
        for (int64_t k = 0; k < count; k++) {
            got[k] = (float)(naive->want[k] + naive->bound[k] * 0.999);
        }
        td_comparison comparison;
        td_oracle_compare(blocked, &(td_tolerance){0}, t.values.at, &comparison);
        assert_int_equal(comparison.kind, TD_KIND_NONE);
        for (int64_t k = 0; k < count; k++) {
            double right = got[k];
            got[k] = nextafterf((float)(naive->want[k] + naive->bound[k] * 1.001), INFINITY);
            td_oracle_compare(blocked, &(td_tolerance){0}, t.values.at, &comparison);
            assert_int_equal(comparison.failed, 1);
            assert_int_equal(comparison.index, k);
            got[k] = right;
        }
        td_oracle_free(blocked);
    }
    trial_free(&t);
}

/* On small integers, every mode is exact. */
static void products_match_three_loops(void **state) {
    (void)state;
    enum { STEP = 150, MOST_ROWS = 15 };
    static double a[MOST_ROWS * STEP], b[STEP * STEP], y[MOST_ROWS * STEP];
    uint64_t random = 1;
    for (int i = 0; i < STEP * STEP; i++) {
        a[i % TD_COUNT(a)] = (double)random_below(&random, 17) - 8;
        b[i] = (double)random_below(&random, 17) - 8;
    }
    for (unsigned round = 0; round < 200; round++) {
        int64_t m = 1 + random_below(&random, MOST_ROWS), k = random_below(&random, STEP);
        int64_t n = 1 + random_below(&random, STEP);
        memset(y, 0, sizeof y);
        (round & 4 ? td_add_matrix_product : td_add_portable_product)(
            y, STEP, (td_rows){a, STEP}, (td_rows){b, STEP}, m, k, n, round & 3);
        for (int i = 0; i < TD_COUNT(y); i++) {
            double sum = 0;
            for (int64_t p = 0; i / STEP < m && i % STEP < n && p < k; p++) {
                double term = a[i - i % STEP + p] * b[p * STEP + i % STEP];
                sum += round & TD_PRODUCT_MAGNITUDES ? fabs(term) : term;
            }
            assert_true(y[i] == sum);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_cases_agree),
        cmocka_unit_test(a_size_that_rounds_down_does_not_make_a_sum_exact),
        cmocka_unit_test(one_wrong_element_fails_anywhere),
        cmocka_unit_test(products_match_three_loops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
