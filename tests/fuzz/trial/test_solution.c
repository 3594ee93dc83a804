/* A expected is kept for the same data and arithmetic, and for nothing else. */
#include "fuzz/trial/expected.h"
#include "tests/core/random_case.h"
#include "tests/unit.h"

static void solve(td_expected *expected, const td_case *c, td_contract contract) {
    td_error error;
    assert_true(td_expected_fill_inputs(expected, c, &error));
    assert_true(td_expected_compute(expected, &contract, &error));
}

static void assert_as_if_new(td_expected *kept, const td_case *c, td_contract contract) {
    td_expected fresh;
    td_error error;
    assert_true(td_expected_init(&fresh, &error));
    assert_false(td_expected_is_cached(kept, c, &contract));
    solve(&fresh, c, contract);
    solve(kept, c, contract);
    int y = td_operand_index(&fresh.operands, "y");
    size_t bytes = (size_t)fresh.operands.at[y].count * sizeof(double);
    assert_memory_equal(td_oracle_want(kept->oracle, y), td_oracle_want(fresh.oracle, y), bytes);
    assert_memory_equal(td_oracle_bound(kept->oracle, y), td_oracle_bound(fresh.oracle, y), bytes);
    td_expected_free(&fresh);
}

static void any_change_of_data_or_arithmetic_is_solved_again(void **state) {
    (void)state;
    td_expected kept;
    td_error error;
    td_case c;
    td_operands operands;
    td_contract contract = {0};
    assert_true(td_expected_init(&kept, &error));
    random_case(&c, &operands, td_op_named("conv2d", &error), TD_F32, 1);
    assert_as_if_new(&kept, &c, contract);
    c.layout = TD_CHANNELS_LAST;
    contract.overread = 16;
    assert_true(td_expected_is_cached(&kept, &c, &contract));

    c.seed++;
    assert_as_if_new(&kept, &c, contract);
    c.fill = TD_FILL_NORMAL;
    assert_as_if_new(&kept, &c, contract);
    c.dtype = TD_F16;
    assert_as_if_new(&kept, &c, contract);
    contract.storage_math = true;
    assert_as_if_new(&kept, &c, contract);
    c.shape.value[td_quantity_index(c.shape.op, "batch")][0]++;
    assert_as_if_new(&kept, &c, contract);

    td_case_init(&c, c.shape.op);
    double x = 1;
    c.inputs[0] = &x;
    assert_as_if_new(&kept, &c, contract);
    x = 2;
    assert_as_if_new(&kept, &c, contract);
    c.inputs[0] = NULL;
    assert_as_if_new(&kept, &c, contract);
    td_expected_free(&kept);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_change_of_data_or_arithmetic_is_solved_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
