/* Any text is refused with a column, or gives an operator whose simplest shape is valid and whose
 * kept text means the same. */
#include "core/signature/signature.h"

#include <string.h>

#include "tests/core/fuzzers/require.h"

/* Whatever the parameters, repair leaves them in range and a valid shape has sound tensors. */
static void check_shape(td_shape *shape) {
    for (int pass = 0; pass < 4 && td_meet_constraints(shape, pass % 2); pass++) {
    }
    for (int p = 0; p < shape->op->param_count; p++) {
        const td_quantity *param = &shape->op->quantities[p];
        require(shape->value[p][0] >= param->min && shape->value[p][0] <= param->max,
                "repair keeps a parameter in its range", param->name);
    }
    if (!td_shape_check(shape, TD_F32, NULL)) {
        return;
    }
    td_operands operands;
    td_shape_operands(shape, TD_F32, &operands);
    for (int t = 0; t < operands.count; t++) {
        const td_operand *operand = &operands.at[t];
        require(operand->count >= 0, "a count is not negative", operand->name);
        if (operand->rank > 0 && operand->count > 0 && operand->role != TD_TENSOR_OUTPUT) {
            td_value_range range = td_input_range(shape, t, operand->dtype);
            require(range.low <= range.high, "an input has some value to take", operand->name);
        }
    }
}

static void check(const td_signature *signature, const uint8_t *data, size_t size) {
    td_error error = {0};
    td_shape shape;
    td_shape_init(&shape, &signature->op);
    require(td_shape_check(&shape, TD_F32, &error), "the simplest shape is valid", error.text);
    check_shape(&shape);
    for (int q = 0; q < signature->op.quantity_count; q++) {
        const td_quantity *quantity = &signature->quantities[q];
        uint8_t choice = data[(size_t)q % size];
        int64_t value = choice % 4 ? choice : quantity->max;
        td_shape_set(&shape, q, 0,
                     value < quantity->min || value > quantity->max ? quantity->min : value);
        check_shape(&shape);
    }
    td_signature *again = td_signature_new("op", signature->text, &error);
    require(again != NULL, "the kept text parses", error.text);
    require(again->formula_count == signature->formula_count &&
                memcmp(again->simplest, signature->simplest, sizeof again->simplest) == 0,
            "the kept text means the same", signature->text);
    free(again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    td_error error = {0};
    td_signature *signature = td_signature_new("op", text, &error);
    if (signature) {
        check(signature, data, size);
    } else {
        require(strstr(error.text, "column ") && !error.ours, "a refusal has a column", error.text);
    }
    free(signature);
    free(text);
    return 0;
}
