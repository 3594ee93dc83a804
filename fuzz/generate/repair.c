#include "fuzz/generate/repair.h"

#include "core/signature/signature.h"
#include "fuzz/generate/edit.h"
#include "fuzz/generate/random.h"

/* td_repair first meets the operator's rules (core/schema.h) by raising values. If that does not
 * converge, it lowers them. */
enum { RAISING_PASSES = 20, LOWERING_PASSES = 4, SEARCH_TRIES = 20000, NEARBY_VALUES = 4 };

/* Finds the least allowed value from the current one up, or else the greatest allowed. Returns
 * false if the other quantities leave none. */
static bool nearest_allowed(const td_condition *condition, const td_shape *shape, int axis,
                            int64_t *nearest) {
    int64_t value = td_min(td_shape_get(shape, condition->quantity, axis), TD_FORMULA_MAX);
    int64_t above = INT64_MAX;
    int64_t greatest = INT64_MIN;
    for (int i = 0; i < condition->range_count + condition->relative_count; i++) {
        td_range range =
            i < condition->range_count
                ? condition->ranges[i]
                : td_relative_range_at(condition, i - condition->range_count, shape, axis);
        if (range.low > range.high) {
            continue;
        }
        int64_t next = td_add_sat(range.low, td_round_up(td_max(0, value - range.low), range.step));
        if (next <= range.high) {
            above = td_min(above, next);
        }
        greatest = td_max(greatest, range.high - (range.high - range.low) % range.step);
    }
    *nearest = above < INT64_MAX ? above : greatest;
    return greatest > INT64_MIN;
}

static void clamp_params(td_shape *shape) {
    for (int p = 0; p < shape->op->param_count; p++) {
        const td_quantity *param = &shape->op->quantities[p];
        for (int axis = 0; axis < td_shape_width(shape, p); axis++) {
            int64_t *value = &shape->value[p][axis];
            *value = td_max(td_quantity_min(param), td_min(*value, td_quantity_max(param)));
        }
    }
}

/* How far the condition's quantity lies outside the ends of its first relative range: negative
 * below them, and positive above. */
static int64_t excess(const td_condition *condition, const td_shape *shape, int axis) {
    td_relative_range ends = condition->relative[0];
    int64_t value = td_min(td_shape_get(shape, condition->quantity, axis), TD_FORMULA_MAX);
    int64_t low = ends.low < 0 ? value : td_expression_value(condition, ends.low, shape, axis);
    int64_t high = ends.high < 0 ? value : td_expression_value(condition, ends.high, shape, axis);
    return value < low ? value - low : td_max(value - high, 0);
}

/* Moves one parameter in one direction, by the least amount that removes the excess or changes its
 * sign. It doubles the distance, then bisects. Returns false, and changes nothing, if none does. */
static bool move_to_meet(const td_condition *condition, td_shape *shape, int axis,
                         td_shape_field field, int64_t direction) {
    const td_quantity *param = &shape->op->quantities[field.quantity];
    int64_t *value = &shape->value[field.quantity][field.axis], start = *value;
    int64_t room = direction > 0 ? td_quantity_max(param) - start : start - td_quantity_min(param);
    int64_t sign = excess(condition, shape, axis) < 0 ? -1 : 1, too_short = 0, enough = room + 1;
    while (enough - too_short > 1) {
        int64_t distance =
            enough > room ? td_min(2 * too_short + 1, room) : (too_short + enough) / 2;
        *value = start + direction * distance;
        *(sign * excess(condition, shape, axis) > 0 ? &too_short : &enough) = distance;
    }
    *value = enough > room ? start : start + direction * enough;
    return enough <= room;
}

/* Leaves the condition's quantity as it is, and moves a parameter that its expressions name. */
static void move_named_param(const td_condition *condition, td_shape *shape, int axis) {
    if (condition->relative_count == 0 || excess(condition, shape, axis) == 0) {
        return;
    }
    for (int i = 0; i < condition->node_count; i++) {
        const td_expression_node *node = &condition->nodes[i];
        td_shape_field field = {.quantity = (int)node->value,
                                .axis = node->axis == TD_EVERY_AXIS ? axis : node->axis};
        if (node->kind == TD_PARAM && field.quantity < shape->op->param_count &&
            (move_to_meet(condition, shape, axis, field, 1) ||
             move_to_meet(condition, shape, axis, field, -1))) {
            return;
        }
    }
}

/* Each meet_ function returns whether it had to change something. With `keeps_quantity`, this one
 * prefers to change what the condition's expressions name. */
static bool meet_condition(const td_condition *condition, td_shape *shape, bool keeps_quantity) {
    bool changed = false;
    for (int axis = 0; axis < td_shape_width(shape, condition->quantity); axis++) {
        bool applies = condition->axis == TD_EVERY_AXIS || condition->axis == axis;
        if (!applies || td_condition_holds(condition, shape, axis)) {
            continue;
        }
        changed = true;
        int64_t value;
        if (keeps_quantity || !nearest_allowed(condition, shape, axis, &value)) {
            move_named_param(condition, shape, axis);
        }
        if (nearest_allowed(condition, shape, axis, &value)) {
            td_shape_set(shape, condition->quantity, axis, value);
            clamp_params(shape);
        }
    }
    return changed;
}

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
    while (b != 0) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static bool meet_rule(const td_rule *rule, td_shape *shape, td_dtype dtype, bool raising) {
    bool changed = false;
    for (int axis = 0; axis < td_shape_width(shape, rule->subject); axis++) {
        int64_t *subject = &shape->value[rule->subject][axis];
        int64_t *other = &shape->value[rule->other][axis];
        if (td_rule_holds(rule, *subject, *other, dtype)) {
            continue;
        }
        changed = true;
        if (rule->kind == TD_RULE_MULTIPLE && raising) {
            *subject = td_min(td_round_up(*subject, *other), TD_MAX_VALUE);
        } else if (rule->kind == TD_RULE_MULTIPLE) {
            *other = greatest_common_divisor(*subject, *other);
        } else if (rule->kind == TD_RULE_BELOW && raising) {
            *other = td_min(*subject + 1, TD_MAX_VALUE);
        } else if (rule->kind == TD_RULE_BELOW) {
            *subject = *other - 1;
        } else if (rule->kind == TD_RULE_NEEDS && raising) {
            *other = 1;
        } else {
            *subject = 0;
        }
    }
    return changed;
}

static bool meet_derived_minimums(td_shape *shape) {
    bool changed = false;
    for (int q = shape->op->param_count; q < shape->op->quantity_count; q++) {
        for (int axis = 0; axis < td_shape_width(shape, q); axis++) {
            if (td_shape_get(shape, q, axis) < 1) {
                td_shape_set(shape, q, axis, 1);
                clamp_params(shape);
                changed = true;
            }
        }
    }
    return changed;
}

bool td_repair(const td_profile_line *line, td_shape *shape, td_dtype dtype) {
    clamp_params(shape);
    for (int pass = 0; pass < RAISING_PASSES + LOWERING_PASSES; pass++) {
        bool changed = false;
        for (int i = 0; i < line->condition_count; i++) {
            /* In n=..m n=64.., moving n alone would go back and forth. */
            changed |= meet_condition(&line->conditions[i], shape, pass % 3 == 2);
        }
        for (int i = 0; i < shape->op->rule_count; i++) {
            changed |= meet_rule(&shape->op->rules[i], shape, dtype, pass < RAISING_PASSES);
        }
        changed |= shape->op->signature ? td_meet_constraints(shape, pass < RAISING_PASSES)
                                        : meet_derived_minimums(shape);
        if (!changed) {
            return true;
        }
    }
    return false;
}

/* Sets one field to the desired value, or to one just below it, if the shape can stay valid. */
static void adopt_value(const td_profile_line *line, td_shape *shape, td_dtype dtype,
                        td_shape_field field, int64_t desired) {
    int64_t least = td_min(0, td_quantity_min(&shape->op->quantities[field.quantity]));
    for (int64_t value = desired; value > desired - NEARBY_VALUES && value >= least; value--) {
        if (field.axis >= td_shape_width(shape, field.quantity) ||
            td_shape_get(shape, field.quantity, field.axis) == value) {
            return;
        }
        td_shape moved = *shape;
        td_shape_set(&moved, field.quantity, field.axis, value);
        if (td_repair(line, &moved, dtype)) {
            *shape = moved;
            return;
        }
    }
}

void td_fit_to_domain(const td_domain *domain, td_case *c) {
    const td_profile_line *line = domain->line;
    td_shape desired;
    td_copy_params(&desired, &c->shape);
    if (td_repair(line, &c->shape, c->dtype)) {
        return;
    }
    c->shape = domain->simplest.shape;
    if (!td_shape_check(&c->shape, c->dtype, NULL)) {
        c->dtype = domain->simplest.dtype;
    }
    td_shape_field fields[TD_MAX_SHAPE_FIELDS];
    int count = td_shape_fields(&desired, desired.op->param_count, fields);
    for (int i = 0; i < count; i++) {
        adopt_value(line, &c->shape, c->dtype, fields[i],
                    desired.value[fields[i].quantity][fields[i].axis]);
    }
}

/* Changes one to four parameters, to values that the line mentions or to small ones. */
static void perturb(const td_profile_line *line, td_shape *shape, td_random *random) {
    td_shape_field fields[TD_MAX_SHAPE_FIELDS];
    int count = td_shape_fields(shape, shape->op->param_count, fields);
    int changes = (int)td_random_between(random, 1, 4);
    for (int i = 0; i < changes && count > 0; i++) {
        td_shape_field field = fields[td_random_below(random, count)];
        int64_t value = td_random_between(random, 1, INT64_C(2) << td_random_below(random, 8));
        if (line->condition_count > 0 && td_chance(random, 50)) {
            const td_condition *c =
                &line->conditions[td_random_below(random, line->condition_count)];
            value = c->range_count > 0 ? c->ranges[0].low / td_random_between(random, 1, 4) : value;
        }
        bool whole_list = td_chance(random, 50);
        for (int axis = 0; axis < td_shape_width(shape, field.quantity); axis++) {
            if (whole_list || axis == field.axis) {
                shape->value[field.quantity][axis] = value;
            }
        }
    }
}

bool td_domain_init(td_domain *domain, const td_profile_line *line) {
    td_case *c = &domain->simplest;
    td_random random = td_random_for(0, 0);
    domain->line = line;
    for (int attempt = 0; attempt < SEARCH_TRIES; attempt++) {
        td_case_init(c, line->op);
        c->dtype = (td_dtype)(attempt % TD_DTYPES);
        c->layout = (td_layout)__builtin_ctz(line->layouts);
        c->fill = (td_fill)__builtin_ctz(line->fills);
        if (attempt >= TD_DTYPES) {
            perturb(line, &c->shape, &random);
        }
        if ((line->dtypes >> c->dtype & 1) && td_repair(line, &c->shape, c->dtype)) {
            return true;
        }
    }
    return false;
}
