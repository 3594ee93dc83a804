/* From a case to its inputs: the plan of its fill, then the recipes. */
#include "core/fill/fill.h"

#include <string.h>

#include "core/values.h"

static bool has_row_per_sum(const td_operand *operand, int64_t terms) {
    int64_t row = 1;
    for (int axis = operand->rank - 1; axis >= 0 && row < terms; axis--) {
        row *= operand->dims[axis];
    }
    return row == terms;
}

static td_fill_case survey(const td_case *c, const td_operands *operands) {
    td_fill_case f = {.shape = &c->shape,
                      .operands = operands,
                      .dtype = c->dtype,
                      .format = td_format_of(c->dtype),
                      .seed = c->seed,
                      .terms = operands->terms,
                      .factor = -1};
    for (int i = 0; i < operands->count; i++) {
        f.roles[operands->at[i].role] += operands->at[i].rank > 0;
    }
    td_tensor_role multiplier = f.roles[TD_TENSOR_WEIGHT] ? TD_TENSOR_WEIGHT : TD_TENSOR_GAIN;
    for (int i = 0; i < operands->count; i++) {
        const td_operand *operand = &operands->at[i];
        if (operand->rank > 0 && operand->role == multiplier && has_row_per_sum(operand, f.terms)) {
            f.factor = i;
        }
    }
    return f;
}

bool td_values_fill(td_values *values, const td_case *c, const td_operands *operands,
                    td_error *error) {
    static void (*const plans[TD_FILLS])(const td_fill_case *, td_recipes) = {
        [TD_FILL_EXACT] = td_plan_exact,         [TD_FILL_NORMAL] = td_plan_normal,
        [TD_FILL_POSITIVE] = td_plan_positive,   [TD_FILL_EXTREME] = td_plan_extreme,
        [TD_FILL_NONFINITE] = td_plan_nonfinite,
    };
    td_fill_case f = survey(c, operands);
    td_recipes recipes;
    plans[c->fill](&f, recipes);
    for (int i = 0; i < operands->count; i++) {
        const td_operand *operand = &operands->at[i];
        if (operand->rank == 0 || operand->role == TD_TENSOR_OUTPUT) {
            continue;
        }
        if (!td_values_reserve(values, i, operand->count, error)) {
            return false;
        }
        if (c->inputs[i]) {
            memcpy(values->at[i], c->inputs[i], (size_t)operand->count * sizeof(double));
        } else {
            td_follow_recipe(&f, i, &recipes[operand->role], values->at[i]);
        }
    }
    return true;
}
