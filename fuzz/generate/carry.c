#include "fuzz/generate/carry.h"

#include <stdlib.h>

#include "core/dtype.h"
#include "fuzz/generate/slots.h"

/* The index in `was` of element `index` of `now`; -1 if `was` does not reach that far. */
static int64_t source_of(const td_operand *now, const td_operand *was, int64_t index,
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
        if (!from->inputs[t] || operand->rank == 0) {
            continue;
        }
        to->inputs[t] = malloc((size_t)operand->count * sizeof(double));
        if (!to->inputs[t]) {
            return td_fail_system(error, "cannot hold a case's inputs");
        }
        for (int64_t i = 0; i < operand->count; i++) {
            int64_t source =
                operand->count == was.at[t].count ? i : source_of(operand, &was.at[t], i, from_end);
            to->inputs[t][i] = source < 0 ? 0 : td_round(operand->dtype, from->inputs[t][source]);
        }
    }
    return true;
}

static bool depends_on(const td_shape *shape, int derived, int param) {
    td_shape probe = *shape;
    probe.value[param][0] = shape->value[param][0] > 1 ? 1 : TD_MAX_VALUE;
    return td_shape_get(&probe, derived, 0) != td_shape_get(shape, derived, 0);
}

/* After a change of groups, a count per group can look unchanged although it no longer divides. */
static bool needs_setting(const td_shape *shape, const td_shape *old, td_slot derived, int edited) {
    td_role role = shape->op->quantities[derived.quantity].role;
    if (role == TD_ROLE_CHANNELS && shape->op->quantities[edited].role == TD_ROLE_GROUPS) {
        return depends_on(old, derived.quantity, edited);
    }
    return (role == TD_ROLE_SIZE || role == TD_ROLE_CHANNELS) &&
           td_shape_get(shape, derived.quantity, derived.axis) !=
               td_shape_get(old, derived.quantity, derived.axis);
}

void td_hold_derived(td_shape *shape, const td_shape *old, int edited) {
    const td_op *op = shape->op;
    for (int q = op->param_count; edited < op->param_count && q < op->quantity_count; q++) {
        for (int axis = 0; axis < td_shape_width(shape, q); axis++) {
            int64_t kept = shape->value[edited][axis];
            if (needs_setting(shape, old, (td_slot){q, axis}, edited)) {
                td_shape_set(shape, q, axis, td_shape_get(old, q, axis));
            }
            shape->value[edited][axis] = kept;
        }
    }
}
