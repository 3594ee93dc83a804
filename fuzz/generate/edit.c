#include "fuzz/generate/edit.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/dtype.h"
#include "core/signature/signature.h"

int td_shape_fields(const td_shape *shape, int quantities,
                    td_shape_field fields[TD_MAX_SHAPE_FIELDS]) {
    int count = 0;
    for (int q = 0; q < quantities; q++) {
        for (int axis = 0; axis < td_shape_width(shape, q) && count < TD_MAX_SHAPE_FIELDS; axis++) {
            fields[count++] = (td_shape_field){q, axis};
        }
    }
    return count;
}

void td_shape_field_name(const td_shape *shape, td_shape_field field, char *text, size_t size) {
    const td_quantity *quantity = &shape->op->quantities[field.quantity];
    snprintf(text, size, "%s", quantity->name);
    if (quantity->per_axis && shape->op->axis_letters) {
        td_append(text, size, ".%c", shape->op->axis_letters[field.axis]);
    } else if (quantity->per_axis) {
        td_append(text, size, ".%d", field.axis);
    }
}

void td_swap_axes(td_shape *shape, int a, int b) {
    for (int p = 0; p < shape->op->param_count; p++) {
        if (shape->op->quantities[p].per_axis) {
            int64_t value = shape->value[p][a];
            shape->value[p][a] = shape->value[p][b];
            shape->value[p][b] = value;
        }
    }
}

static int with_role(const td_op *op, int first, int end, td_role role) {
    for (int q = first; q < end; q++) {
        if (op->quantities[q].role == role) {
            return q;
        }
    }
    return -1;
}

int td_param_with_role(const td_op *op, td_role role) {
    return with_role(op, 0, op->param_count, role);
}

int td_derived_with_role(const td_op *op, td_role role) {
    return with_role(op, op->param_count, op->quantity_count, role);
}

int td_paired_quantity(const td_op *op, int quantity) {
    int end = quantity < op->param_count ? op->param_count : op->quantity_count;
    bool has_pair = quantity >= 0 && quantity + 1 < end &&
                    op->quantities[quantity + 1].role == op->quantities[quantity].role;
    return quantity + has_pair;
}

/* Maps a flat index in the resized tensor `now` to one in the original `was`; -1 if outside it. */
static int64_t source_index(const td_operand *now, const td_operand *was, int64_t index,
                            bool from_end) {
    int64_t source = 0;
    int64_t stride = 1;
    for (int axis = now->rank - 1; axis >= 0; axis--) {
        int64_t position =
            index % now->dims[axis] + (from_end ? was->dims[axis] - now->dims[axis] : 0);
        if (position < 0 || position >= was->dims[axis]) {
            return -1;
        }
        source += position * stride;
        stride *= was->dims[axis];
        index /= now->dims[axis];
    }
    return source;
}

/* Brings cropped values into what the signature declares for the new shape. False if that is not
 * enough, as when distinct values have become equal. */
static bool meet_declaration(const td_shape *shape, int tensor, const td_operand *operand,
                             double *values) {
    const td_signature *signature = shape->op->signature;
    if (signature && signature->tensors[tensor].has_range) {
        bool offsets = signature->tensors[tensor].offsets;
        td_value_range range = td_input_range(shape, tensor, operand->dtype);
        for (int64_t i = 0; i < operand->count; i++) {
            values[i] = fmin(fmax(values[i], offsets && i ? values[i - 1] : range.low), range.high);
        }
        if (offsets) {
            values[0] = range.low;
            values[operand->count - 1] = range.high;
        }
    }
    td_error broken;
    return td_input_values_check(shape, tensor, operand, values, &broken);
}

bool td_crop_inputs(td_case *to, const td_case *from, bool from_end, td_error *error) {
    if (!td_case_has_inputs(from)) {
        return true;
    }
    td_operands now;
    td_operands was;
    td_shape_operands(&to->shape, to->dtype, &now);
    td_shape_operands(&from->shape, from->dtype, &was);
    for (int t = 0; t < now.count; t++) {
        const td_operand *operand = &now.at[t];
        if (!from->inputs[t] || operand->count == 0) {
            continue;
        }
        to->inputs[t] = malloc((size_t)operand->count * sizeof(double));
        if (!to->inputs[t]) {
            return td_fail_system(error, "cannot hold a case's inputs");
        }
        for (int64_t i = 0; i < operand->count; i++) {
            int64_t source = operand->count == was.at[t].count
                                 ? i
                                 : source_index(operand, &was.at[t], i, from_end);
            to->inputs[t][i] = source < 0 ? 0 : td_round(operand->dtype, from->inputs[t][source]);
        }
        if (!meet_declaration(&to->shape, t, operand, to->inputs[t])) {
            free(to->inputs[t]);
            to->inputs[t] = NULL;
        }
    }
    return true;
}

/* Whether a derived quantity depends on a parameter, found by changing the parameter. */
static bool depends_on(const td_shape *shape, int derived, int param) {
    td_shape trial = *shape;
    trial.value[param][0] = shape->value[param][0] > 1 ? 1 : TD_MAX_VALUE;
    return td_shape_get(&trial, derived, 0) != td_shape_get(shape, derived, 0);
}

/* Whether a derived value must be restored. After a change of groups, the channels per group can
 * look unchanged although the division is no longer exact, so they are always set. */
static bool needs_restoring(const td_shape *shape, const td_shape *old, td_shape_field derived,
                            int edited) {
    td_role role = shape->op->quantities[derived.quantity].role;
    if (role == TD_ROLE_CHANNELS && shape->op->quantities[edited].role == TD_ROLE_GROUPS) {
        return depends_on(old, derived.quantity, edited);
    }
    /* A signature's extents are restored only after a change of a stride, a pad or the like. */
    bool is_kept = role == TD_ROLE_EXTENT ? shape->op->quantities[edited].role == TD_ROLE_VALUE
                                          : role == TD_ROLE_SIZE || role == TD_ROLE_CHANNELS;
    return is_kept && td_shape_get(shape, derived.quantity, derived.axis) !=
                          td_shape_get(old, derived.quantity, derived.axis);
}

void td_restore_derived(td_shape *shape, const td_shape *old, int edited) {
    const td_op *op = shape->op;
    for (int q = op->param_count; edited < op->param_count && q < op->quantity_count; q++) {
        for (int axis = 0; axis < td_shape_width(shape, q); axis++) {
            int64_t kept = shape->value[edited][axis];
            if (needs_restoring(shape, old, (td_shape_field){q, axis}, edited)) {
                td_shape_set(shape, q, axis, td_shape_get(old, q, axis));
            }
            shape->value[edited][axis] = kept;
        }
    }
}
