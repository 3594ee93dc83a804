/* Moves that lower one quantity. */
#include "core/integer.h"
#include "fuzz/generate/carry.h"
#include "fuzz/generate/slots.h"
#include "fuzz/triage/minimise/shrink.h"

enum { EVERY_VALUE_UP_TO = 17, ALL_AXES = -1 };

static int64_t current(const td_shrink *shrink, td_slot slot) {
    const td_shape *shape = &td_shrink_subject(shrink)->shape;
    int axis = slot.axis == ALL_AXES ? 0 : slot.axis;
    return axis < td_shape_width(shape, slot.quantity) ? td_shape_get(shape, slot.quantity, axis)
                                                       : 0;
}

/* With the output extents and the channels per group held, and then with them left to change. */
static bool offer_value(td_shrink *shrink, td_slot slot, int64_t value) {
    const td_case *subject = td_shrink_subject(shrink);
    td_case loose;
    td_case_copy_bare(&loose, subject);
    for (int axis = 0; axis < td_shape_width(&loose.shape, slot.quantity); axis++) {
        if (slot.axis == ALL_AXES || slot.axis == axis) {
            td_shape_set(&loose.shape, slot.quantity, axis, value);
        }
    }
    if (slot.quantity < loose.shape.op->param_count) {
        td_case held = loose;
        td_hold_derived(&held.shape, &subject->shape, slot.quantity);
        if (!td_shape_equal(&held.shape, &loose.shape) && td_shrink_offer(shrink, &held)) {
            return true;
        }
    }
    return td_shrink_offer(shrink, &loose);
}

/* Tail faults are periodic, so climb through the small values and the edges of each power of two,
 * also with the present remainder. Returns the last value that passed. */
static int64_t climb(td_shrink *shrink, td_slot slot, int64_t min) {
    int64_t value = current(shrink, slot);
    int64_t passed = min - 1;
    for (int64_t small = min; small < value && small <= EVERY_VALUE_UP_TO; passed = small++) {
        if (offer_value(shrink, slot, small)) {
            return small;
        }
    }
    for (int64_t power = 16; power < value; power *= 2) {
        const int64_t rungs[] = {power, power + 1, power + value % power, power + power / 2,
                                 2 * power - 1};
        for (int i = 0; i < TD_COUNT(rungs); i++) {
            if (rungs[i] < value && offer_value(shrink, slot, rungs[i])) {
                return td_min(passed, rungs[i]);
            }
            passed = i == 0 ? rungs[i] : passed;
        }
    }
    return passed;
}

static void lower(td_shrink *shrink, td_slot slot) {
    int64_t min = td_quantity_min(&td_shrink_subject(shrink)->shape.op->quantities[slot.quantity]);
    int64_t passed = climb(shrink, slot, min);
    /* Bisect by whole blocks, which keep the remainder, and then by ones. */
    for (int64_t block = 64; block > 0 && !shrink->finished; block /= 2) {
        int64_t low = passed;
        while (current(shrink, slot) - low > block) {
            int64_t value = current(shrink, slot);
            int64_t middle = value - td_max(1, (value - low) / block / 2) * block;
            low = offer_value(shrink, slot, middle) && current(shrink, slot) < value ? low : middle;
        }
    }
}

/* The costliest first, which makes every later run cheap. */
static int largest_left(const td_shrink *shrink, const td_slot *slots, int count) {
    int largest = 0;
    for (int i = 1; i < count; i++) {
        largest = current(shrink, slots[i]) > current(shrink, slots[largest]) ? i : largest;
    }
    return largest;
}

static bool is_lowered(const td_op *op, int quantity) {
    return op->quantities[quantity].role != TD_ROLE_PRODUCT;
}

void td_shrink_extents(td_shrink *shrink) {
    const td_op *op = td_shrink_subject(shrink)->shape.op;
    for (int q = op->quantity_count - 1; q >= 0; q--) {
        if (is_lowered(op, q)) {
            offer_value(shrink, (td_slot){q, ALL_AXES}, td_quantity_min(&op->quantities[q]));
        }
    }
    td_slot slots[TD_MAX_SLOTS];
    int count = td_slots(&td_shrink_subject(shrink)->shape, op->quantity_count, slots);
    while (count > 0 && !shrink->finished) {
        int next = largest_left(shrink, slots, count);
        if (is_lowered(op, slots[next].quantity)) {
            lower(shrink, slots[next]);
        }
        slots[next] = slots[--count];
    }
}
