#include "core/signature/formula.h"

#include "core/integer.h"

static int64_t saturated(int64_t value) {
    return td_max(-TD_FORMULA_MAX, td_min(value, TD_FORMULA_MAX));
}

int64_t td_formula_apply(td_formula_kind kind, int64_t a, int64_t b) {
    int64_t product;
    switch (kind) {
    case TD_PLUS:
        return saturated(a + b);
    case TD_MINUS:
        return saturated(a - b);
    case TD_TIMES:
        if (__builtin_mul_overflow(a, b, &product)) {
            return (a < 0) == (b < 0) ? TD_FORMULA_MAX : -TD_FORMULA_MAX;
        }
        return saturated(product);
    default:
        return b < 1 ? 0 : a / b - (a % b < 0);
    }
}

int64_t td_formula_value(const td_formula *formula, const td_shape *shape) {
    if (formula->kind == TD_NUMBER) {
        return formula->value;
    }
    if (formula->kind == TD_PARAM) {
        return shape->value[formula->value][0];
    }
    return td_formula_apply(formula->kind, td_formula_value(formula->left, shape),
                            td_formula_value(formula->right, shape));
}

/* Each operation is monotone in each operand, so its extremes lie at the corners. */
td_interval td_formula_bounds(const td_formula *formula, const td_quantity *params) {
    if (formula->kind == TD_NUMBER) {
        return (td_interval){formula->value, formula->value};
    }
    if (formula->kind == TD_PARAM) {
        return (td_interval){params[formula->value].min, params[formula->value].max};
    }
    td_interval a = td_formula_bounds(formula->left, params);
    td_interval b = td_formula_bounds(formula->right, params);
    if (formula->kind == TD_QUOTIENT) {
        b = (td_interval){td_max(b.low, 1), td_max(b.high, 1)};
    }
    td_interval bounds = {TD_FORMULA_MAX, -TD_FORMULA_MAX};
    for (int corner = 0; corner < 4; corner++) {
        int64_t value = td_formula_apply(formula->kind, corner & 1 ? a.high : a.low,
                                         corner & 2 ? b.high : b.low);
        bounds = (td_interval){td_min(bounds.low, value), td_max(bounds.high, value)};
    }
    return bounds;
}

/* Doubles the distance until the formula is large enough, then bisects. */
bool td_formula_reach(const td_formula *formula, td_shape *shape, int param, bool upwards,
                      int64_t least) {
    const td_quantity *quantity = &shape->op->quantities[param];
    int64_t *value = &shape->value[param][0];
    int64_t start = *value, sign = upwards ? 1 : -1;
    int64_t room = upwards ? quantity->max - start : start - quantity->min;
    int64_t too_short = -1, enough = 0;
    while (td_formula_value(formula, shape) < least) {
        if (enough >= room) {
            *value = start;
            return false;
        }
        too_short = enough;
        enough = td_min(2 * enough + 1, room);
        *value = start + sign * enough;
    }
    while (enough - too_short > 1) {
        int64_t middle = too_short + (enough - too_short) / 2;
        *value = start + sign * middle;
        *(td_formula_value(formula, shape) < least ? &too_short : &enough) = middle;
    }
    *value = start + sign * enough;
    return true;
}
