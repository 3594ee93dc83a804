#include "core/schema.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/integer.h"
#include "core/signature/signature.h"

void td_operands_add(td_operands *operands, const char *name, td_tensor_role role, td_dtype dtype,
                     int rank, const int64_t *dims, const char *const *axis_names) {
    td_operand *operand = &operands->at[operands->count++];
    *operand = (td_operand){
        .name = name, .role = role, .dtype = dtype, .rank = rank, .axis_names = axis_names};
    for (int axis = 0; axis < rank; axis++) {
        operand->dims[axis] = dims[axis];
    }
}

void td_append_element(char *text, size_t size, const td_operand *operand, int64_t index) {
    td_append(text, size, "%s", operand->name);
    if (operand->is_scalar) {
        return;
    }
    int64_t step = operand->count;
    for (int axis = 0; axis < operand->rank; axis++) {
        step /= operand->dims[axis];
        td_append(text, size, "%c%" PRId64, axis ? ',' : '[', index / step % operand->dims[axis]);
    }
    td_append(text, size, "]");
}

int td_quantity_index(const td_op *op, const char *name) {
    for (int q = 0; q < op->quantity_count; q++) {
        if (strcasecmp(op->quantities[q].name, name) == 0) {
            return q;
        }
    }
    return -1;
}

int td_operand_index(const td_operands *operands, const char *name) {
    for (int t = 0; t < operands->count; t++) {
        if (strcasecmp(operands->at[t].name, name) == 0) {
            return t;
        }
    }
    return -1;
}

int td_output_index(const td_operands *operands, const char *name) {
    for (int t = 0; t < operands->count; t++) {
        if (operands->at[t].role == TD_TENSOR_OUTPUT &&
            strcasecmp(operands->at[t].name, name) == 0) {
            return t;
        }
    }
    return -1;
}

bool td_is_updated(const td_operands *operands, int input) {
    for (int t = input + 1; t < operands->count; t++) {
        if (operands->at[t].in_place && operands->at[t].source == input) {
            return true;
        }
    }
    return false;
}

int64_t td_real_ordinal(double value) {
    float magnitude = fabsf((float)value);
    int32_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    return value < 0 ? -bits : bits;
}

double td_real_of_ordinal(int64_t ordinal) {
    int32_t bits = (int32_t)llabs(ordinal);
    float magnitude;
    memcpy(&magnitude, &bits, sizeof magnitude);
    return ordinal < 0 ? -magnitude : magnitude;
}

/* A real number gets the fewest digits that read back as the same f32. */
void td_append_value(char *text, size_t size, const td_quantity *quantity, int64_t value) {
    char digits[32];
    snprintf(digits, sizeof digits, "%" PRId64, value);
    for (int count = 1; quantity->role == TD_ROLE_REAL && count <= FLT_DECIMAL_DIG; count++) {
        snprintf(digits, sizeof digits, "%.*g", count, td_real_of_ordinal(value));
        if (td_real_ordinal(strtod(digits, NULL)) == value) {
            break;
        }
    }
    td_append(text, size, "%s", digits);
}

int64_t td_quantity_simplest(const td_quantity *param) {
    if (param->default_value != TD_REQUIRED) {
        return param->default_value;
    }
    int64_t plainest =
        param->role == TD_ROLE_REAL ? td_real_ordinal(1) : param->role != TD_ROLE_VALUE;
    return td_max(td_quantity_min(param), td_min(plainest, td_quantity_max(param)));
}

int64_t td_derived_value(const td_shape *shape, int quantity, int axis) {
    const td_quantity *q = &shape->op->quantities[quantity];
    return q->formula ? td_formula_value(q->formula, shape) : q->get(shape, axis);
}

/* Solves for each parameter in turn, from its simplest value, and keeps the solution that comes
 * closest. Among equals, it keeps the first that counts elements. */
static void solve(const td_formula *formula, td_shape *shape, int64_t value) {
    int best = -1;
    int64_t best_value = 0, best_score = INT64_MAX;
    for (uint32_t rest = formula->params; rest; rest &= rest - 1) {
        int p = __builtin_ctz(rest);
        const td_quantity *param = &shape->op->quantities[p];
        int64_t old = shape->value[p][0];
        shape->value[p][0] = td_quantity_simplest(param);
        if (td_formula_reach(formula, shape, p, true, value)) {
            int64_t score =
                2 * (td_formula_value(formula, shape) - value) + !param->counts_elements;
            if (score < best_score) {
                best = p;
                best_value = shape->value[p][0];
                best_score = score;
            }
        }
        shape->value[p][0] = old;
    }
    if (best >= 0) {
        shape->value[best][0] = best_value;
    }
}

void td_shape_set(td_shape *shape, int quantity, int axis, int64_t value) {
    const td_quantity *q = &shape->op->quantities[quantity];
    if (q->formula) {
        solve(q->formula, shape, td_min(value, TD_FORMULA_MAX));
    } else if (q->set) {
        q->set(shape, axis, value);
    } else {
        shape->value[quantity][axis] = value;
    }
}

void td_shape_init(td_shape *shape, const td_op *op) {
    memset(shape, 0, sizeof *shape);
    shape->op = op;
    shape->axes = op->axes ? op->axes : 1;
    for (int p = 0; p < op->param_count; p++) {
        int64_t simplest =
            op->signature ? op->signature->simplest[p] : td_quantity_simplest(&op->quantities[p]);
        for (int axis = 0; axis < td_shape_width(shape, p); axis++) {
            shape->value[p][axis] = simplest;
        }
    }
}

int64_t td_shape_named(const td_shape *shape, const char *name, int axis) {
    int quantity = td_quantity_index(shape->op, name);
    return quantity < 0 ? 0 : td_shape_get(shape, quantity, axis);
}

bool td_shape_equal(const td_shape *a, const td_shape *b) {
    if (a->op != b->op || a->axes != b->axes) {
        return false;
    }
    for (int p = 0; p < a->op->param_count; p++) {
        if (memcmp(a->value[p], b->value[p], (size_t)td_shape_width(a, p) * sizeof(int64_t)) != 0) {
            return false;
        }
    }
    return true;
}

static bool check_range(const td_shape *shape, int index, td_error *error) {
    const td_quantity *q = &shape->op->quantities[index];
    int64_t min = td_quantity_min(q);
    int64_t max = td_quantity_max(q);
    for (int axis = 0; axis < td_shape_width(shape, index); axis++) {
        int64_t value = td_shape_get(shape, index, axis);
        if (value >= min && value <= max) {
            continue;
        }
        if (error && q->get) {
            td_fail(error,
                    "%s would be %" PRId64 " on axis %d, but no tensor may be empty: it is %s",
                    q->name, value, axis, q->help);
        } else if (error) {
            char texts[3][32] = {""};
            td_append_value(texts[0], sizeof texts[0], q, value);
            td_append_value(texts[1], sizeof texts[1], q, min);
            td_append_value(texts[2], sizeof texts[2], q, max);
            td_fail(error, "%s is %s, but must be from %s to %s", q->name, texts[0], texts[1],
                    texts[2]);
        }
        return false;
    }
    return true;
}

bool td_rule_holds(const td_rule *rule, int64_t subject, int64_t other, td_dtype dtype) {
    switch (rule->kind) {
    case TD_RULE_MULTIPLE:
        return subject % other == 0;
    case TD_RULE_BELOW:
        return subject < other;
    case TD_RULE_NEEDS:
        return !subject || other;
    default:
        return !subject || dtype == TD_F16 || dtype == TD_BF16;
    }
}

static bool check_rule(const td_shape *shape, const td_rule *rule, td_dtype dtype,
                       td_error *error) {
    for (int axis = 0; axis < td_shape_width(shape, rule->subject); axis++) {
        int64_t subject = shape->value[rule->subject][axis];
        int64_t other = shape->value[rule->other][axis];
        if (td_rule_holds(rule, subject, other, dtype)) {
            continue;
        }
        if (!error) {
            return false;
        }
        const char *name = shape->op->quantities[rule->subject].name;
        const char *other_name = shape->op->quantities[rule->other].name;
        if (rule->kind == TD_RULE_NEEDS || rule->kind == TD_RULE_16_BIT) {
            return td_fail(error, "%s needs %s", name,
                           rule->kind == TD_RULE_NEEDS ? other_name : "dtype f16 or bf16");
        }
        return td_fail(error, "%s (%" PRId64 ") must be %s %s (%" PRId64 ")", name, subject,
                       rule->kind == TD_RULE_BELOW ? "below" : "a multiple of", other_name, other);
    }
    return true;
}

bool td_shape_check(const td_shape *shape, td_dtype dtype, td_error *error) {
    const td_op *op = shape->op;
    bool valid = true;
    for (int p = 0; valid && p < op->param_count; p++) {
        valid = check_range(shape, p, error);
    }
    if (op->signature) {
        return valid && td_constraints_hold(shape, error);
    }
    for (int r = 0; valid && r < op->rule_count; r++) {
        valid = check_rule(shape, &op->rules[r], dtype, error);
    }
    for (int q = op->param_count; valid && q < op->quantity_count; q++) {
        valid = op->quantities[q].role == TD_ROLE_PRODUCT || check_range(shape, q, error);
    }
    return valid;
}

void td_shape_operands(const td_shape *shape, td_dtype dtype, td_operands *operands) {
    operands->count = 0;
    operands->terms = operands->elements = operands->work = operands->products = 0;
    shape->op->describe(shape, dtype, operands);
    for (int t = 0; t < operands->count; t++) {
        td_operand *operand = &operands->at[t];
        operand->count = operand->rank > 0;
        for (int axis = 0; axis < operand->rank; axis++) {
            operand->count = td_mul_sat(operand->count, operand->dims[axis]);
        }
        operands->elements = td_add_sat(operands->elements, operand->count);
        if (operand->role == TD_TENSOR_OUTPUT && operands->work == 0) {
            operands->work = td_mul_sat(operand->count, operands->terms);
        }
    }
}
