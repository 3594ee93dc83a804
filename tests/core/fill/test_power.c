/* Checks that each fill gives data for which the oracle's bounds are tight enough to catch a
 * fault. */
#include <math.h>

#include "oracle/oracle.h"
#include "ref/operators.h"
#include "tests/core/random_case.h"
#include "tests/unit.h"

enum { CASES = 1500, MOST_WORK = 20000 };

/* Fractions of the output elements, for one case or summed over many. */
typedef struct {
    double zeros_pass, exact, unbounded, nonfinite;
} shares;

typedef struct {
    td_oracle *oracle;
    td_values values;
    td_case c;
    td_operands operands;
} fixture;

/* One of the operators whose references list terms. tests/legal measures those with a signature. */
static const td_op *summing_op(uint64_t seed) {
    size_t count = 1;
    while (td_built_in_schemas[count]) {
        count++;
    }
    return td_built_in_schemas[seed % count];
}

static void draw(fixture *b, const td_op *op, td_fill fill, uint64_t seed) {
    td_dtype dtype = (td_dtype)(seed % (op->dtypes >> TD_I8 ? 4 : 3));
    do {
        seed = td_hash(seed, 0) >> 11;
        random_case(&b->c, &b->operands, op, dtype, seed);
    } while (b->operands.work > MOST_WORK);
    b->c.fill = fill;
    td_error error;
    assert_true(td_values_fill(&b->values, &b->c, &b->operands, &error));
}

static int tensor_with(const td_operands *operands, td_tensor_role role) {
    for (int i = 0; i < operands->count; i++) {
        if (operands->at[i].rank > 0 && operands->at[i].role == role) {
            return i;
        }
    }
    return -1;
}

static void judge(fixture *b, td_contract contract, shares *sum) {
    td_problem problem = {.reference = b->c.shape.op->reference,
                          .shape = &b->c.shape,
                          .dtype = b->c.dtype,
                          .operands = &b->operands,
                          .inputs = &b->values};
    td_error error;
    assert_true(td_oracle_expect(b->oracle, &problem, &contract, &error));
    int y = tensor_with(&b->operands, TD_TENSOR_OUTPUT);
    const double *want = td_oracle_want(b->oracle, y), *bound = td_oracle_bound(b->oracle, y);
    double count = (double)b->operands.at[y].count, exact = 0;
    bool zeros_pass = true;
    for (int64_t i = 0; i < b->operands.at[y].count; i++) {
        zeros_pass = zeros_pass && td_oracle_accepts(b->oracle, &(td_tolerance){0}, y, i, 0);
        exact += bound[i] == 0;
        sum->unbounded += (isfinite(want[i]) && isinf(bound[i])) / count;
        sum->nonfinite += !isfinite(want[i]) / count;
    }
    sum->zeros_pass += zeros_pass;
    sum->exact += exact == count;
}

static void most_outputs_are_checked_and_zeros_rarely_pass(void **state) {
    for (td_fill fill = TD_FILL_EXACT; fill <= TD_FILL_NONFINITE; fill++) {
        shares sum = {0};
        for (uint64_t seed = 0; seed < CASES; seed++) {
            draw(*state, summing_op(seed), fill, seed);
            judge(*state, (td_contract){0}, &sum);
        }
        assert_true(sum.zeros_pass < 0.02 * CASES);
        assert_true(sum.unbounded < 0.05 * CASES);
        assert_true(sum.nonfinite < 0.3 * CASES);
        assert_true(fill != TD_FILL_NONFINITE || sum.nonfinite > 0.05 * CASES);
    }
}

static void exact_data_leaves_no_room_for_error(void **state) {
    fixture *b = *state;
    for (uint64_t seed = 0; seed < CASES; seed++) {
        const td_op *op = summing_op(seed);
        draw(b, op, TD_FILL_EXACT, seed);
        /* In attention, the interpolation weights can need more bits than a 16-bit type has. */
        bool in_own_type = td_operand_index(&b->operands, "locations") < 0;
        shares one = {0};
        judge(b, (td_contract){.storage_math = in_own_type}, &one);
        assert_true(one.exact == 1 || tensor_with(&b->operands, TD_TENSOR_LOGIT) >= 0);
    }
}

int main(void) {
    td_error error;
    fixture b = {.oracle = td_oracle_new(&error)};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(most_outputs_are_checked_and_zeros_rarely_pass, &b),
        cmocka_unit_test_prestate(exact_data_leaves_no_room_for_error, &b),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    td_values_free(&b.values);
    td_oracle_free(b.oracle);
    return failed;
}
