#include "fuzz/triage/minimise/order.h"

#include <stdlib.h>
#include <string.h>

#include "core/integer.h"
#include "fuzz/generate/edit.h"

/* The keys of the order, most significant first. */
enum {
    CALLS,
    FEATURES,       /* non-default options + tuning hints + axes + empty axes */
    ELEMENTS,       /* in all tensors */
    EXTENTS_IN_USE, /* required parameters away from their plainest value */
    CHOICES,        /* the sum of the enum values of type, layout, fill and guard */
    PARAM_SUM       /* of their distances from it */
};

int64_t td_plainest_value(const td_quantity *quantity) {
    return quantity->has_range && !td_is_derived(quantity) ? td_quantity_simplest(quantity)
                                                           : td_quantity_min(quantity);
}

/* A real number is as far from plain as it is long to write. */
static int64_t distance_from_plainest(const td_quantity *param, int64_t value) {
    int64_t distance = llabs(value - td_plainest_value(param));
    if (param->role != TD_ROLE_REAL || distance == 0) {
        return distance;
    }
    char text[32] = "";
    td_append_value(text, sizeof text, param, value);
    return (int64_t)strlen(text);
}

static void measure_call(const td_case *c, int64_t measures[TD_MEASURES]) {
    td_operands operands;
    td_shape_field fields[TD_MAX_SHAPE_FIELDS];
    td_shape_operands(&c->shape, c->dtype, &operands);
    measures[CALLS]++;
    /* Without a signature, exact data rule out rounding, which is worth a larger shape. */
    bool is_inexact = c->fill != TD_FILL_EXACT && !c->shape.op->signature;
    measures[FEATURES] += (c->dtype != TD_F32) + (c->layout != TD_CONTIGUOUS) + is_inexact +
                          c->tuning.count + c->shape.axes;
    measures[ELEMENTS] = td_add_sat(measures[ELEMENTS], operands.elements);
    measures[CHOICES] += c->dtype + c->layout + c->fill + c->guard;
    int count = td_shape_fields(&c->shape, c->shape.op->param_count, fields);
    for (int i = 0; i < count; i++) {
        const td_quantity *param = &c->shape.op->quantities[fields[i].quantity];
        int64_t value = c->shape.value[fields[i].quantity][fields[i].axis];
        int64_t distance = distance_from_plainest(param, value);
        bool is_feature =
            param->default_value != TD_REQUIRED || (param->role == TD_ROLE_EXTENT && value == 0);
        measures[is_feature ? FEATURES : EXTENTS_IN_USE] += distance != 0;
        measures[PARAM_SUM] += distance;
    }
}

void td_measure_case(const td_case *c, int64_t measures[TD_MEASURES]) {
    memset(measures, 0, TD_MEASURES * sizeof *measures);
    for (int i = 0; i < c->before_count; i++) {
        measure_call(&c->before[i], measures);
    }
    measure_call(c, measures);
}

bool td_is_simpler(const td_case *a, const td_case *b) {
    int64_t of_a[TD_MEASURES];
    int64_t of_b[TD_MEASURES];
    td_measure_case(a, of_a);
    td_measure_case(b, of_b);
    for (int i = 0; i < TD_MEASURES; i++) {
        if (of_a[i] != of_b[i]) {
            return of_a[i] < of_b[i];
        }
    }
    /* In a tie, prefer the case whose large values are in later parameters and inner axes. */
    td_shape_field fields[TD_MAX_SHAPE_FIELDS];
    int count = a->shape.axes == b->shape.axes
                    ? td_shape_fields(&a->shape, a->shape.op->param_count, fields)
                    : 0;
    for (int i = 0; i < count; i++) {
        int64_t in_a = a->shape.value[fields[i].quantity][fields[i].axis];
        int64_t in_b = b->shape.value[fields[i].quantity][fields[i].axis];
        if (in_a != in_b) {
            return in_a < in_b;
        }
    }
    return false;
}
