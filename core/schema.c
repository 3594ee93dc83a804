#include "core/schema.h"

#include <inttypes.h>
#include <string.h>

#include "core/integer.h"

int td_op_index(const td_op *op) {
    int index = 0;
    while (index < td_op_count() - 1 && td_op_at(index) != op) {
        index++;
    }
    return index;
}

const td_op *td_op_named(const char *name, td_error *error) {
    const char *names[TD_MAX_OPS];
    for (int i = 0; i < td_op_count(); i++) {
        names[i] = td_op_at(i)->name;
    }
    int index = td_lookup(&(td_vocabulary){"operator", td_op_count(), names}, name, error);
    return index < 0 ? NULL : td_op_at(index);
}

void td_operands_add(td_operands *operands, const char *name, td_tensor_role role, td_dtype dtype,
                     int rank, const int64_t *dims, const char *const *axis_names) {
    td_operand *operand = &operands->at[operands->count++];
    operand->name = name;
    operand->role = role;
    operand->dtype = dtype;
    operand->rank = rank;
    operand->axis_names = axis_names;
    for (int axis = 0; axis < TD_MAX_RANK; axis++) {
        operand->dims[axis] = axis < rank ? dims[axis] : 0;
    }
}

void td_append_element(char *text, size_t size, const td_operand *operand, int64_t index) {
    td_append(text, size, "%s", operand->name);
    int64_t step = operand->count;
    for (int axis = 0; axis < operand->rank; axis++) {
        step /= operand->dims[axis];
        td_append(text, size, "%c%" PRId64, axis ? ',' : '[', index / step % operand->dims[axis]);
    }
    td_append(text, size, "]");
}

int td_quantity_index(const td_op *op, const char *name) {
    for (int q = 0; q < op->quantity_count; q++) {
        if (op->quantities[q].name[0] == name[0] && strcmp(op->quantities[q].name, name) == 0) {
            return q;
        }
    }
    return -1;
}

int td_operand_index(const td_operands *operands, const char *name) {
    for (int t = 0; t < operands->count; t++) {
        if (strcmp(operands->at[t].name, name) == 0) {
            return t;
        }
    }
    return -1;
}

void td_shape_init(td_shape *shape, const td_op *op) {
    memset(shape, 0, sizeof *shape);
    shape->op = op;
    shape->axes = op->axes ? op->axes : 1;
    for (int p = 0; p < op->param_count; p++) {
        int64_t default_value = op->quantities[p].default_value;
        for (int axis = 0; axis < td_shape_width(shape, p); axis++) {
            shape->value[p][axis] = default_value == TD_REQUIRED ? 1 : default_value;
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
            td_fail(error, "%s is %" PRId64 ", but must be from %" PRId64 " to %" PRId64, q->name,
                    value, min, max);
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
    for (int r = 0; valid && r < op->rule_count; r++) {
        valid = check_rule(shape, &op->rules[r], dtype, error);
    }
    for (int q = op->param_count; valid && q < op->quantity_count; q++) {
        valid = op->quantities[q].role == TD_ROLE_PRODUCT || check_range(shape, q, error);
    }
    return valid;
}

void td_shape_operands(const td_shape *shape, td_dtype dtype, td_operands *operands) {
    memset(operands, 0, sizeof *operands);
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
