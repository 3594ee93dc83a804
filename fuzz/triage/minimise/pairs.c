/* The minimiser's steps (shrink.h) that change several parameters at once. They escape local
 * minima, where lowering any single parameter makes the case pass. */
#include "core/integer.h"
#include "fuzz/generate/edit.h"
#include "fuzz/triage/minimise/order.h"
#include "fuzz/triage/minimise/shrink.h"

enum { EVERY_VALUE_UP_TO = 9 };

static int64_t *value_at(td_case *c, td_shape_field field) {
    return &c->shape.value[field.quantity][field.axis];
}

static td_role role_of(const td_case *c, td_shape_field field) {
    return c->shape.op->quantities[field.quantity].role;
}

static int64_t min_of(const td_case *c, td_shape_field field) {
    return td_plainest_value(&c->shape.op->quantities[field.quantity]);
}

/* Whether the field is an integer whose size means something. */
static bool is_amount(const td_case *c, td_shape_field field) {
    return role_of(c, field) != TD_ROLE_FLAG && role_of(c, field) != TD_ROLE_REAL;
}

/* Tries a case with its output extents and channels per group restored, and then as it is. */
static bool try_with_and_without_restoring(td_shrink *shrink, const td_case *c,
                                           td_shape_field kept) {
    td_case restored = *c;
    td_restore_derived(&restored.shape, &td_shrink_current_call(shrink)->shape, kept.quantity);
    return td_shrink_try_edit(shrink, &restored) || td_shrink_try_edit(shrink, c);
}

/* Drops each axis, if the operator's lists vary in length, and then tries exchanging each pair of
 * axes. */
static void drop_or_swap_axes(td_shrink *shrink) {
    td_case c;
    for (int axis = td_shrink_copy_call(shrink, &c)->shape.axes - 1; axis >= 0; axis--) {
        td_shrink_copy_call(shrink, &c);
        if (c.shape.op->axes == 0 && c.shape.axes > 1) {
            for (int later = axis + 1; later < c.shape.axes; later++) {
                td_swap_axes(&c.shape, later - 1, later);
            }
            c.shape.axes--;
            td_shrink_try_edit(shrink, &c);
        }
    }
    for (int a = 0; a < td_shrink_copy_call(shrink, &c)->shape.axes; a++) {
        for (int b = c.shape.axes - 1; b > a; b--) {
            td_swap_axes(&td_shrink_copy_call(shrink, &c)->shape, a, b);
            td_shrink_try_edit(shrink, &c);
        }
    }
}

/* A fault may need two parameters to be equal. This lowers `first` together with `second`, or, if
 * that is -1, with every field of the same value. */
static bool lower_equal_fields(td_shrink *shrink, const td_shape_field *fields, int count,
                               int first, int second) {
    td_case c;
    int64_t value = *value_at(td_shrink_copy_call(shrink, &c), fields[first]);
    for (int64_t lower = min_of(&c, fields[first]); lower < value;
         lower += lower < EVERY_VALUE_UP_TO ? 1 : td_max(1, (value - lower) / 2)) {
        td_shrink_copy_call(shrink, &c);
        for (int i = 0; i < count; i++) {
            bool moves = second < 0 ? *value_at(&c, fields[i]) == value && is_amount(&c, fields[i])
                                    : i == first || i == second;
            *value_at(&c, fields[i]) =
                moves ? td_max(lower, min_of(&c, fields[i])) : *value_at(&c, fields[i]);
        }
        if (try_with_and_without_restoring(shrink, &c, fields[first])) {
            return true;
        }
    }
    return false;
}

static bool is_factor_of(const td_shape *shape, int product, td_shape_field field) {
    td_shape doubled = *shape;
    doubled.value[field.quantity][field.axis] =
        td_min(TD_MAX_VALUE, 2 * shape->value[field.quantity][field.axis]);
    td_restore_derived(&doubled, shape, field.quantity);
    return td_shape_get(&doubled, product, 0) > td_shape_get(shape, product, 0);
}

/* Whether kernels commonly fold the two into one loop. Moving a factor between unrelated parameters
 * could only expose a different fault. */
static bool share_a_loop(const td_case *c, td_shape_field from, td_shape_field to) {
    const td_op *op = c->shape.op;
    td_role role = role_of(c, to);
    if (role != TD_ROLE_CHANNELS && role != TD_ROLE_SIZE && role != TD_ROLE_KERNEL &&
        role != TD_ROLE_EXTENT) {
        return false;
    }
    for (int q = op->param_count; q < op->quantity_count; q++) {
        if (op->quantities[q].role == TD_ROLE_PRODUCT && is_factor_of(&c->shape, q, from) &&
            is_factor_of(&c->shape, q, to)) {
            return true;
        }
    }
    return from.quantity == to.quantity ||
           (role_of(c, from) == TD_ROLE_BATCH && role != TD_ROLE_KERNEL);
}

static int64_t least_factor(int64_t value) {
    for (int64_t factor = 2; factor * factor <= value; factor++) {
        if (value % factor == 0) {
            return factor;
        }
    }
    return value;
}

/* Keeps a product such as a GEMM's K or the count of pixels, and moves a factor between two of its
 * parameters. */
static bool move_factor(td_shrink *shrink, td_shape_field from, td_shape_field to) {
    td_case c;
    int64_t value = *value_at(td_shrink_copy_call(shrink, &c), from);
    if (value <= 0 || role_of(&c, from) == TD_ROLE_PAD || !share_a_loop(&c, from, to)) {
        return false;
    }
    const int64_t factors[] = {value, least_factor(value)};
    for (int i = 0; i < 1 + (factors[1] < value); i++) {
        *value_at(td_shrink_copy_call(shrink, &c), from) /= factors[i];
        *value_at(&c, to) = td_min(TD_MAX_VALUE, *value_at(&c, to) * factors[i]);
        if (try_with_and_without_restoring(shrink, &c,
                                           role_of(&c, from) == TD_ROLE_SIZE ? from : to)) {
            return true;
        }
    }
    return false;
}

/* Lowers both fields by one. Failing that, sets `from` to its minimum and raises `to` by as much,
 * by one, or by both, if they are per-axis values of the same axis or the same parameter. */
static bool shift_between(td_shrink *shrink, td_shape_field from, td_shape_field to) {
    td_case c;
    *value_at(td_shrink_copy_call(shrink, &c), from) -= 1;
    *value_at(&c, to) -= 1;
    if (*value_at(&c, to) >= min_of(&c, to) && td_shrink_try_edit(shrink, &c)) {
        return true;
    }
    int64_t amount = *value_at(td_shrink_copy_call(shrink, &c), from) - min_of(&c, from);
    bool both_per_axis = c.shape.op->quantities[from.quantity].per_axis &&
                         c.shape.op->quantities[to.quantity].per_axis;
    if (!both_per_axis || (from.axis != to.axis && from.quantity != to.quantity)) {
        return false;
    }
    *value_at(&c, from) -= amount;
    const int64_t old = *value_at(&c, to), raises[] = {amount, 1, amount + 1};
    for (int i = 0; i < TD_COUNT(raises); i++) {
        *value_at(&c, to) = old + raises[i];
        if (td_shrink_try_edit(shrink, &c)) {
            return true;
        }
    }
    return false;
}

/* A pad or a dilation may matter only because it makes a product, such as the number of output
 * pixels, large enough. This sets it to its minimum and enlarges an extent to keep the product. */
static void minimise_keeping_product(td_shrink *shrink, td_shape_field field) {
    td_case c;
    const td_op *op = td_shrink_copy_call(shrink, &c)->shape.op;
    for (int q = op->param_count; q < op->quantity_count; q++) {
        if (op->quantities[q].role == TD_ROLE_PRODUCT) {
            int64_t product = td_shape_get(&td_shrink_copy_call(shrink, &c)->shape, q, 0);
            *value_at(&c, field) = min_of(&c, field);
            td_restore_derived(&c.shape, &td_shrink_current_call(shrink)->shape, field.quantity);
            td_shape_set(&c.shape, q, 0, product);
            td_shrink_try_edit(shrink, &c);
        }
    }
}

void td_shrink_pairs(td_shrink *shrink) {
    drop_or_swap_axes(shrink);
    td_case c;
    td_shape_field fields[TD_MAX_SHAPE_FIELDS];
    td_shrink_copy_call(shrink, &c);
    int count = td_shape_fields(&c.shape, c.shape.op->param_count, fields);
    for (int i = 0; i < count && !shrink->finished; i++) {
        if (*value_at(td_shrink_copy_call(shrink, &c), fields[i]) <= min_of(&c, fields[i]) ||
            !is_amount(&c, fields[i])) {
            continue;
        }
        int equal = 0;
        for (int j = 0; j < count; j++) {
            equal += *value_at(&c, fields[j]) == *value_at(&c, fields[i]);
        }
        /* Alone, a field only gets more values than td_shrink_extents gave it. */
        bool moved = (equal > 1 || !td_shrink_is_costly(shrink)) &&
                     lower_equal_fields(shrink, fields, count, i, -1);
        for (int j = count - 1; j >= 0 && !moved; j--) {
            if (j != i && is_amount(&c, fields[j])) {
                moved = move_factor(shrink, fields[i], fields[j]) ||
                        shift_between(shrink, fields[i], fields[j]) ||
                        (j > i && *value_at(&c, fields[j]) == *value_at(&c, fields[i]) &&
                         lower_equal_fields(shrink, fields, count, i, j));
            }
        }
        if (!moved) {
            minimise_keeping_product(shrink, fields[i]);
        }
    }
}
