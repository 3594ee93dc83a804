/* What the rest of the code takes for granted in a schema. */
#include "tests/core/random_case.h"
#include "tests/unit.h"

static void require(bool holds, const td_op *op, const char *subject, const char *demand) {
    if (!holds) {
        fail_msg("%s: %s %s", op->name, subject, demand);
    }
}

static bool runs_along_an_axis(td_role role) {
    return role == TD_ROLE_SIZE || role == TD_ROLE_KERNEL || role == TD_ROLE_STRIDE ||
           role == TD_ROLE_DILATION || role == TD_ROLE_PAD;
}

static void tables_are_well_formed(void **state) {
    (void)state;
    for (int i = 0; i < td_op_count(); i++) {
        const td_op *op = td_op_at(i);
        require(op->param_count <= TD_MAX_PARAMS && op->quantity_count <= TD_MAX_QUANTITIES, op,
                "the quantities", "must be within the limits of core/schema.h");
        for (int index = 0; index < op->quantity_count; index++) {
            const td_quantity *q = &op->quantities[index];
            require(td_is_derived(q) == (index >= op->param_count) && !q->get == !q->set, op,
                    q->name,
                    "must have a formula, or get and set, if it is derived, and only then");
            require(q->per_axis == runs_along_an_axis(q->role), op, q->name,
                    "must be per_axis if it is a size, kernel, stride, dilation or pad, only then");
        }
        for (int r = 0; r < op->rule_count; r++) {
            require(op->rules[r].subject < op->param_count && op->rules[r].other < op->param_count,
                    op, "a rule", "must be between parameters");
        }
    }
}

static void tensors_keep_their_places(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 100U * td_op_count(); seed++) {
        const td_op *op = td_op_at((int)(seed % td_op_count()));
        td_dtype dtype = (td_dtype)__builtin_ctz(op->dtypes);
        td_case c;
        td_operands drawn, least;
        random_case(&c, &drawn, op, dtype, seed);
        td_shape_init(&c.shape, op);
        require(td_shape_check(&c.shape, dtype, NULL), op, "the defaults", "must be valid");
        td_shape_operands(&c.shape, dtype, &least);
        require(drawn.count == least.count, op, "every case", "must list every tensor");
        for (int t = 0; t < drawn.count; t++) {
            require(td_operand_index(&least, drawn.at[t].name) == t, op, drawn.at[t].name,
                    "must keep its index");
            require(t == 0 || drawn.at[t - 1].role != TD_TENSOR_OUTPUT ||
                        drawn.at[t].role == TD_TENSOR_OUTPUT,
                    op, drawn.at[t].name, "must come before the outputs");
        }
    }
}

static void derived_values_can_be_set(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 100U * td_op_count(); seed++) {
        const td_op *op = td_op_at((int)(seed % td_op_count()));
        td_case c;
        td_operands operands;
        random_case(&c, &operands, op, (td_dtype)__builtin_ctz(op->dtypes), seed);
        for (int q = op->param_count; q < op->quantity_count; q++) {
            td_shape shape = c.shape;
            int64_t wanted = 1 + (int64_t)(seed % 29);
            td_shape_set(&shape, q, 0, wanted);
            require(td_shape_get(&shape, q, 0) >= wanted, op, op->quantities[q].name,
                    "must reach the value that it is set to");
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(tables_are_well_formed),
                                       cmocka_unit_test(tensors_keep_their_places),
                                       cmocka_unit_test(derived_values_can_be_set)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
