#include "fuzz/generate/wishes.h"
#include "fuzz/generate/cost.h"

enum { MOST_CUTS = 256, WITHDRAWN = -1 };

void td_wishes_init(td_wishes *wishes, const td_op *op, int axes) {
    td_shape_init(&wishes->simplest, op);
    int length = td_derived_with_role(op, TD_ROLE_AXES);
    if (length >= 0) {
        td_shape_set(&wishes->simplest, length, 0, axes);
    }
    td_slot slots[TD_MAX_SLOTS];
    wishes->count = td_slots(&wishes->simplest, op->quantity_count, slots);
    for (int i = 0; i < wishes->count; i++) {
        wishes->at[i] = (td_wish){.slot = slots[i], .value = WITHDRAWN, .follows = -1};
    }
}

static td_wish *place_of(td_wishes *wishes, td_slot slot) {
    int i = 0;
    while (i < wishes->count - 1 &&
           (wishes->at[i].slot.quantity != slot.quantity || wishes->at[i].slot.axis != slot.axis)) {
        i++;
    }
    return &wishes->at[i];
}

td_wish *td_wish_at(td_wishes *wishes, td_slot slot) {
    td_wish *wish = place_of(wishes, slot);
    return wish->value == WITHDRAWN ? NULL : wish;
}

td_wish *td_wish_for(td_wishes *wishes, td_slot slot, int64_t value) {
    td_wish *wish = place_of(wishes, slot);
    wish->value = value;
    wish->follows = -1;
    return wish;
}

/* Whether setting `later` changes the value of `slot`, found by trying it. */
static bool overrides(const td_shape *simplest, td_slot later, td_slot slot) {
    td_shape probe = *simplest;
    td_shape_set(&probe, later.quantity, later.axis, 2);
    return td_shape_get(&probe, slot.quantity, slot.axis) !=
           td_shape_get(simplest, slot.quantity, slot.axis);
}

td_wish *td_wish_firmly(td_wishes *wishes, td_slot slot, int64_t value) {
    td_wish *wish = td_wish_for(wishes, slot, value);
    wish->firm = true;
    for (td_wish *later = wish + 1; later < wishes->at + wishes->count; later++) {
        if (later->value != WITHDRAWN && later->slot.quantity >= wishes->simplest.op->param_count &&
            overrides(&wishes->simplest, later->slot, slot)) {
            later->value = WITHDRAWN;
        }
    }
    return wish;
}

static void add_slack(td_shape *shape, const td_wish *wish) {
    int stride = td_param_with_role(shape->op, TD_ROLE_STRIDE);
    int size = td_param_with_role(shape->op, TD_ROLE_SIZE);
    if (stride >= 0 && size >= 0) {
        int axis = wish->slot.axis;
        shape->value[size][axis] =
            td_add(shape->value[size][axis], wish->slack % shape->value[stride][axis]);
    }
}

static void grant_all(const td_wishes *wishes, const td_domain *domain, td_case *c) {
    c->shape = wishes->simplest;
    for (const td_wish *wish = wishes->at; wish < wishes->at + wishes->count; wish++) {
        int64_t value = wish->follows < 0 ? wish->value : wishes->at[wish->follows].value;
        if (wish->value == WITHDRAWN || value == WITHDRAWN) {
            continue;
        }
        int64_t min = td_quantity_min(&c->shape.op->quantities[wish->slot.quantity]);
        td_shape_set(&c->shape, wish->slot.quantity, wish->slot.axis, td_max(min, value));
        if (wish->slack > 0) {
            add_slack(&c->shape, wish);
        }
    }
    td_fit(domain, c);
}

/* Large values go first, and a feature is switched off only when little else is left. */
static int cut_weight(const td_wishes *wishes, const td_wish *wish) {
    const td_quantity *quantity = &wishes->simplest.op->quantities[wish->slot.quantity];
    int64_t excess = wish->value - td_quantity_min(quantity);
    if (excess <= 0 || wish->follows >= 0 || quantity->role == TD_ROLE_FLAG) {
        return 0;
    }
    bool cheap = quantity->role == TD_ROLE_STRIDE || quantity->role == TD_ROLE_DILATION ||
                 quantity->fallback == 0;
    if (quantity->fallback != TD_REQUIRED && !quantity->get && wish->value <= 3) {
        return 1;
    }
    return (int)td_min(excess * excess, 64) * (cheap && !quantity->get ? 2 : 8);
}

static bool cut_one(td_wishes *wishes, bool firm, td_random *random) {
    int weights[TD_MAX_SLOTS];
    for (int i = 0; i < wishes->count; i++) {
        weights[i] = wishes->at[i].firm == firm ? cut_weight(wishes, &wishes->at[i]) : 0;
    }
    int chosen = td_weighted(random, weights, wishes->count);
    if (chosen < 0) {
        return false;
    }
    int64_t *value = &wishes->at[chosen].value;
    *value = *value <= 3 ? *value - 1 : td_between(random, 2, td_min(*value / 2, 5));
    return true;
}

/* Blocked layouts pad narrow tensors to hundreds of times their size. */
static int64_t cost_as_stored(const td_case *c) {
    int64_t cost = td_cost(&c->shape, c->dtype);
    if (c->layout == TD_NPU) {
        td_operands operands;
        td_shape_operands(&c->shape, c->dtype, &operands);
        cost = td_add(cost, td_stored_elements(c, &operands));
    }
    return cost;
}

void td_wishes_grant(td_wishes *wishes, const td_domain *domain, int64_t budget, bool spare_firm,
                     td_random *random, td_case *c) {
    grant_all(wishes, domain, c);
    for (int cuts = 0; cuts < MOST_CUTS && cost_as_stored(c) > budget; cuts++) {
        if (!cut_one(wishes, false, random) && (spare_firm || !cut_one(wishes, true, random))) {
            return;
        }
        grant_all(wishes, domain, c);
    }
}
