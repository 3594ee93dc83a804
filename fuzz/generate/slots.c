#include "fuzz/generate/slots.h"

#include <stdio.h>
#include <string.h>

#include "core/integer.h"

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

int64_t td_cost(const td_shape *shape, td_dtype dtype) {
    enum { PER_TERM = 2, PER_SAMPLED_TERM = 16, PER_ELEMENT = 16, PER_OUTPUT = 48 };
    td_operands operands;
    td_shape_operands(shape, dtype, &operands);
    int64_t cost = td_mul(operands.work, shape->op->ruler ? PER_SAMPLED_TERM : PER_TERM);
    for (int t = 0; t < operands.count; t++) {
        bool output = operands.at[t].role == TD_TENSOR_OUTPUT;
        cost = td_add(cost, td_mul(operands.at[t].count, output ? PER_OUTPUT : PER_ELEMENT));
    }
    return cost;
}

static uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t count) {
    for (size_t at = 0; at < count; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + at,
               count - at < sizeof word ? count - at : sizeof word);
        hash = td_hash(hash, word);
    }
    return td_hash(hash, count);
}

static uint64_t hash_call(uint64_t hash, const td_case *c) {
    const uint64_t choices[] = {
        (uint64_t)td_op_index(c->shape.op), c->dtype, c->layout, c->fill, c->seed, c->guard};
    hash = hash_bytes(hash, choices, sizeof choices);
    for (int p = 0; p < c->shape.op->param_count; p++) {
        hash = hash_bytes(hash, c->shape.value[p],
                          (size_t)td_shape_width(&c->shape, p) * sizeof(int64_t));
    }
    for (int i = 0; i < c->tuning.count; i++) {
        hash = hash_bytes(hash, c->tuning.at[i].name, strlen(c->tuning.at[i].name));
        hash = hash_bytes(hash, c->tuning.at[i].value, strlen(c->tuning.at[i].value));
    }
    td_operands operands;
    td_shape_operands(&c->shape, c->dtype, &operands);
    for (int t = 0; t < operands.count; t++) {
        const td_view *view = &c->views[t];
        hash = hash_bytes(hash, view->strides,
                          view->set ? (size_t)operands.at[t].rank * sizeof(int64_t) : 0);
        hash = td_hash(hash, view->set ? (uint64_t)view->offset : 0);
        hash = hash_bytes(hash, c->inputs[t],
                          c->inputs[t] ? (size_t)operands.at[t].count * sizeof(double) : 0);
    }
    return hash;
}

uint64_t td_case_hash(const td_case *c) {
    uint64_t hash = 0;
    for (int i = 0; i < c->before_count; i++) {
        hash = hash_call(hash, &c->before[i]);
    }
    return hash_call(hash, c);
}
