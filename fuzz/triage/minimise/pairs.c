/* Moves that change several parameters at once, out of minima where no single one can fall. */
#include "core/integer.h"
#include "fuzz/generate/carry.h"
#include "fuzz/generate/slots.h"
#include "fuzz/triage/minimise/shrink.h"

enum { SMALL = 9 };

static int64_t *at(td_case *c, td_slot slot) {
    return &c->shape.value[slot.quantity][slot.axis];
}

static td_role role_of(const td_case *c, td_slot slot) {
    return c->shape.op->quantities[slot.quantity].role;
}

static int64_t min_of(const td_case *c, td_slot slot) {
    return td_quantity_min(&c->shape.op->quantities[slot.quantity]);
}

static bool offer_held_or_not(td_shrink *shrink, const td_case *c, td_slot kept) {
    td_case held = *c;
    td_hold_derived(&held.shape, &td_shrink_subject(shrink)->shape, kept.quantity);
    return td_shrink_offer(shrink, &held) || td_shrink_offer(shrink, c);
}

static void move_axes(td_shrink *shrink) {
    td_case c;
    for (int axis = td_shrink_draft(shrink, &c)->shape.axes - 1; axis >= 0; axis--) {
        td_shrink_draft(shrink, &c);
        if (c.shape.op->axes == 0 && c.shape.axes > 1) {
            for (int later = axis + 1; later < c.shape.axes; later++) {
                td_swap_axes(&c.shape, later - 1, later);
            }
            c.shape.axes--;
            td_shrink_offer(shrink, &c);
        }
    }
    for (int a = 0; a < td_shrink_draft(shrink, &c)->shape.axes; a++) {
        for (int b = c.shape.axes - 1; b > a; b--) {
            td_swap_axes(&td_shrink_draft(shrink, &c)->shape, a, b);
            td_shrink_offer(shrink, &c);
        }
    }
}

/* Parameters that are equal may have to stay so: lower all of them, or just these two. */
static bool lower_equals(td_shrink *shrink, const td_slot *slots, int count, int first,
                         int second) {
    td_case c;
    int64_t value = *at(td_shrink_draft(shrink, &c), slots[first]);
    for (int64_t lower = min_of(&c, slots[first]); lower < value;
         lower += lower < SMALL ? 1 : td_max(1, (value - lower) / 2)) {
        td_shrink_draft(shrink, &c);
        for (int i = 0; i < count; i++) {
            bool moves = second < 0
                             ? *at(&c, slots[i]) == value && role_of(&c, slots[i]) != TD_ROLE_FLAG
                             : i == first || i == second;
            *at(&c, slots[i]) = moves ? td_max(lower, min_of(&c, slots[i])) : *at(&c, slots[i]);
        }
        if (offer_held_or_not(shrink, &c, slots[first])) {
            return true;
        }
    }
    return false;
}

static bool is_factor_of(const td_shape *shape, int product, td_slot slot) {
    td_shape doubled = *shape;
    doubled.value[slot.quantity][slot.axis] =
        td_min(TD_MAX_VALUE, 2 * shape->value[slot.quantity][slot.axis]);
    td_hold_derived(&doubled, shape, slot.quantity);
    return td_shape_get(&doubled, product, 0) > td_shape_get(shape, product, 0);
}

/* Whether kernels commonly fold the two into one loop. Between unrelated parameters a move would
 * only lead from one fault to another. */
static bool share_a_loop(const td_case *c, td_slot from, td_slot to) {
    const td_op *op = c->shape.op;
    td_role role = role_of(c, to);
    if (role != TD_ROLE_CHANNELS && role != TD_ROLE_SIZE && role != TD_ROLE_KERNEL) {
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

/* Keeps a product such as K or the count of pixels, and moves a factor from one part to another. */
static bool move_factor(td_shrink *shrink, td_slot from, td_slot to) {
    td_case c;
    int64_t value = *at(td_shrink_draft(shrink, &c), from);
    if (role_of(&c, from) == TD_ROLE_PAD || !share_a_loop(&c, from, to)) {
        return false;
    }
    const int64_t factors[] = {value, least_factor(value)};
    for (int i = 0; i < 1 + (factors[1] < value); i++) {
        *at(td_shrink_draft(shrink, &c), from) /= factors[i];
        *at(&c, to) = td_min(TD_MAX_VALUE, *at(&c, to) * factors[i]);
        if (offer_held_or_not(shrink, &c, role_of(&c, from) == TD_ROLE_SIZE ? from : to)) {
            return true;
        }
    }
    return false;
}

/* Both a step down; or, along one axis, one to its least with the other taking over. */
static bool trade(td_shrink *shrink, td_slot from, td_slot to) {
    td_case c;
    *at(td_shrink_draft(shrink, &c), from) -= 1;
    *at(&c, to) -= 1;
    if (*at(&c, to) >= min_of(&c, to) && td_shrink_offer(shrink, &c)) {
        return true;
    }
    int64_t given = *at(td_shrink_draft(shrink, &c), from) - min_of(&c, from);
    bool one_window = c.shape.op->quantities[from.quantity].per_axis &&
                      c.shape.op->quantities[to.quantity].per_axis;
    if (!one_window || (from.axis != to.axis && from.quantity != to.quantity)) {
        return false;
    }
    *at(&c, from) -= given;
    *at(&c, to) += given;
    if (td_shrink_offer(shrink, &c)) {
        return true;
    }
    *at(&c, to) += 1 - given;
    return td_shrink_offer(shrink, &c);
}

/* A pad or a dilation that only made an extent long enough gives way to the extent itself. */
static void absorb(td_shrink *shrink, td_slot slot) {
    td_case c;
    const td_op *op = td_shrink_draft(shrink, &c)->shape.op;
    for (int q = op->param_count; q < op->quantity_count; q++) {
        if (op->quantities[q].role == TD_ROLE_PRODUCT) {
            int64_t product = td_shape_get(&td_shrink_draft(shrink, &c)->shape, q, 0);
            *at(&c, slot) = min_of(&c, slot);
            td_hold_derived(&c.shape, &td_shrink_subject(shrink)->shape, slot.quantity);
            td_shape_set(&c.shape, q, 0, product);
            td_shrink_offer(shrink, &c);
        }
    }
}

void td_shrink_pairs(td_shrink *shrink) {
    move_axes(shrink);
    td_case c;
    td_slot slots[TD_MAX_SLOTS];
    td_shrink_draft(shrink, &c);
    int count = td_slots(&c.shape, c.shape.op->param_count, slots);
    for (int i = 0; i < count && !shrink->finished; i++) {
        if (*at(td_shrink_draft(shrink, &c), slots[i]) == min_of(&c, slots[i]) ||
            role_of(&c, slots[i]) == TD_ROLE_FLAG) {
            continue;
        }
        bool moved = lower_equals(shrink, slots, count, i, -1);
        for (int j = count - 1; j >= 0 && !moved; j--) {
            if (j != i && role_of(&c, slots[j]) != TD_ROLE_FLAG) {
                moved = move_factor(shrink, slots[i], slots[j]) ||
                        trade(shrink, slots[i], slots[j]) ||
                        (j > i && *at(&c, slots[j]) == *at(&c, slots[i]) &&
                         lower_equals(shrink, slots, count, i, j));
            }
        }
        if (!moved) {
            absorb(shrink, slots[i]);
        }
    }
}
