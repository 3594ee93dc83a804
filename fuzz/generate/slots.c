#include "fuzz/generate/slots.h"

#include <stdio.h>

int td_slots(const td_shape *shape, int quantities, td_slot slots[TD_MAX_SLOTS]) {
    int count = 0;
    for (int q = 0; q < quantities; q++) {
        for (int axis = 0; axis < td_shape_width(shape, q) && count < TD_MAX_SLOTS; axis++) {
            slots[count++] = (td_slot){q, axis};
        }
    }
    return count;
}

void td_slot_name(const td_shape *shape, td_slot slot, char *text, size_t size) {
    const td_quantity *quantity = &shape->op->quantities[slot.quantity];
    snprintf(text, size, "%s", quantity->name);
    if (quantity->per_axis && shape->op->axis_marks) {
        td_append(text, size, ".%c", shape->op->axis_marks[slot.axis]);
    } else if (quantity->per_axis) {
        td_append(text, size, ".%d", slot.axis);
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

int td_twin_of(const td_op *op, int quantity) {
    int end = quantity < op->param_count ? op->param_count : op->quantity_count;
    bool has_twin = quantity >= 0 && quantity + 1 < end &&
                    op->quantities[quantity + 1].role == op->quantities[quantity].role;
    return quantity + has_twin;
}
