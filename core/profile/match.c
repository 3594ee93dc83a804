/* Decides whether a case is among those that a target supports, and explains why not.
 * core/profile.h defines the terms. */
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/integer.h"
#include "core/profile/word.h"
#include "core/signature/formula.h"

static bool in_range(const td_range *range, int64_t value) {
    return value >= range->low && value <= range->high &&
           (range->step == 1 || (value - range->low) % range->step == 0);
}

int64_t td_expression_value(const td_condition *condition, int node, const td_shape *shape,
                            int axis) {
    const td_expression_node *at = &condition->nodes[node];
    if (at->kind == TD_NUMBER) {
        return at->value;
    }
    if (at->kind == TD_PARAM) {
        int64_t value =
            td_shape_get(shape, (int)at->value, at->axis == TD_EVERY_AXIS ? axis : at->axis);
        return td_max(-TD_FORMULA_MAX, td_min(value, TD_FORMULA_MAX));
    }
    return td_formula_apply((td_formula_kind)at->kind,
                            td_expression_value(condition, at->left, shape, axis),
                            td_expression_value(condition, at->right, shape, axis));
}

/* As in a range of numbers, steps count from the low end, or from 0 if there is none. */
td_range td_relative_range_at(const td_condition *condition, int index, const td_shape *shape,
                              int axis) {
    const td_quantity *quantity = &shape->op->quantities[condition->quantity];
    td_relative_range ends = condition->relative[index];
    int64_t min = td_quantity_min(quantity),
            max = td_min(td_quantity_max(quantity), TD_FORMULA_MAX);
    int64_t step = ends.step < 0 ? 1 : td_expression_value(condition, ends.step, shape, axis);
    if (step < 1) {
        return (td_range){1, 0, 1};
    }
    int64_t low =
        ends.low < 0 ? min / step * step : td_expression_value(condition, ends.low, shape, axis);
    int64_t high = ends.high < 0 ? max : td_expression_value(condition, ends.high, shape, axis);
    return (td_range){low + td_round_up(td_max(min - low, 0), step), td_min(high, max), step};
}

bool td_names_a_missing_axis(const td_condition *condition, const td_shape *shape, int axis) {
    for (int i = 0; i < condition->node_count; i++) {
        const td_expression_node *node = &condition->nodes[i];
        if (node->kind == TD_PARAM && (node->axis == TD_EVERY_AXIS ? axis : node->axis) >=
                                          td_shape_width(shape, (int)node->value)) {
            return true;
        }
    }
    return false;
}

static bool holds_at(const td_condition *condition, const td_shape *shape, int axis) {
    int64_t value = td_shape_get(shape, condition->quantity, axis);
    for (int i = 0; i < condition->range_count; i++) {
        if (in_range(&condition->ranges[i], value)) {
            return true;
        }
    }
    if (td_names_a_missing_axis(condition, shape, axis)) {
        return true;
    }
    for (int i = 0; i < condition->relative_count; i++) {
        td_range range = td_relative_range_at(condition, i, shape, axis);
        if (in_range(&range, value)) {
            return true;
        }
    }
    return false;
}

/* The first axis on which the condition fails, or -1. `axis` is one axis to check, or
 * TD_EVERY_AXIS. */
static int first_failing_axis(const td_condition *condition, const td_shape *shape, int axis) {
    int width = td_shape_width(shape, condition->quantity);
    for (int i = 0; i < width; i++) {
        if ((axis == TD_EVERY_AXIS || axis == i) &&
            (condition->axis == TD_EVERY_AXIS || condition->axis == i) &&
            !holds_at(condition, shape, i)) {
            return i;
        }
    }
    return -1;
}

bool td_condition_holds(const td_condition *condition, const td_shape *shape, int axis) {
    return first_failing_axis(condition, shape, axis) < 0;
}

static bool has_nonfinite_inputs(const td_case *c) {
    td_operands operands;
    operands.count = 0;
    for (int i = 0; i < TD_MAX_TENSORS; i++) {
        if (!c->inputs[i]) {
            continue;
        }
        if (operands.count == 0) {
            td_shape_operands(&c->shape, c->dtype, &operands);
        }
        for (int64_t j = 0; j < operands.at[i].count; j++) {
            if (!isfinite(c->inputs[i][j])) {
                return true;
            }
        }
    }
    return false;
}

static bool takes_values(const td_profile_line *line, const td_case *c) {
    return !line->contract.finite_only ||
           (c->fill != TD_FILL_NONFINITE && !has_nonfinite_inputs(c));
}

static bool takes_far_views(const td_profile_line *line, const td_case *c) {
    return line->far_views == TD_ANY_VIEW || line->far_views >> td_case_has_far_view(c) & 1;
}

/* Numbers match however they are spelt. */
static bool lists_value(const char *list, const char *value) {
    for (size_t length = 0;; list += length + 1) {
        int64_t listed, given;
        length = strcspn(list, ",");
        if ((length == strlen(value) && strncmp(list, value, length) == 0) ||
            (td_word_number(list, length, &listed) &&
             td_word_number(value, strlen(value), &given) && listed == given)) {
            return true;
        }
        if (!list[length]) {
            return false;
        }
    }
}

static bool takes_hints(const td_profile_line *line, const td_case *c) {
    for (int i = 0; i < line->hints.count; i++) {
        const char *name = line->hints.at[i].name, *value = td_tuning_get(&c->tuning, name);
        value = !value && strcmp(name, "threads") == 0 ? "1" : value;
        if (!value || !lists_value(line->hints.at[i].value, value)) {
            return false;
        }
    }
    return true;
}

bool td_profile_line_takes(const td_profile_line *line, const td_case *c) {
    if (line->op != c->shape.op || !(line->dtypes >> c->dtype & 1) ||
        !(line->layouts >> c->layout & 1) || !(line->fills >> c->fill & 1)) {
        return false;
    }
    for (int i = 0; i < line->condition_count; i++) {
        if (first_failing_axis(&line->conditions[i], &c->shape, TD_EVERY_AXIS) >= 0) {
            return false;
        }
    }
    return takes_values(line, c) && takes_hints(line, c) && takes_far_views(line, c) &&
           (line->contract.broadcast || !td_case_has_broadcast(c));
}

const td_profile_line *td_profile_match(const td_profile *profile, const td_case *c) {
    for (int i = 0; i < profile->count; i++) {
        if (td_profile_line_takes(&profile->lines[i], c)) {
            return &profile->lines[i];
        }
    }
    return NULL;
}

/* How many of a line's requirements a case fails, and the first of them as NAME=VALUE. */
typedef struct {
    int count;
    char first[96];
} mismatches;

static void note_mismatch_unless(bool taken, mismatches *found, const char *name,
                                 const char *value) {
    if (!taken && found->count++ == 0) {
        snprintf(found->first, sizeof found->first, "%s=%s", name, value);
    }
}

static void note_value_mismatch(mismatches *found, const td_shape *shape, int quantity, int axis) {
    const td_op *op = shape->op;
    if (found->count++ > 0) {
        return;
    }
    td_append(found->first, sizeof found->first, "%s", op->quantities[quantity].name);
    if (op->quantities[quantity].per_axis && op->axis_letters) {
        td_append(found->first, sizeof found->first, ".%c", op->axis_letters[axis]);
    } else if (op->quantities[quantity].per_axis) {
        td_append(found->first, sizeof found->first, ".%d", axis);
    }
    td_append(found->first, sizeof found->first, "=");
    td_append_value(found->first, sizeof found->first, &op->quantities[quantity],
                    td_shape_get(shape, quantity, axis));
}

static mismatches mismatches_of(const td_profile_line *line, const td_case *c) {
    mismatches found = {0};
    note_mismatch_unless(line->dtypes >> c->dtype & 1, &found, "dtype", td_dtypes.names[c->dtype]);
    note_mismatch_unless(line->layouts >> c->layout & 1, &found, "layout",
                         td_layouts.names[c->layout]);
    note_mismatch_unless(line->fills >> c->fill & 1, &found, "fill", td_fills.names[c->fill]);
    for (int i = 0; i < line->condition_count; i++) {
        int axis = first_failing_axis(&line->conditions[i], &c->shape, TD_EVERY_AXIS);
        if (axis >= 0) {
            note_value_mismatch(&found, &c->shape, line->conditions[i].quantity, axis);
        }
    }
    note_mismatch_unless(line->contract.broadcast || !td_case_has_broadcast(c), &found, "broadcast",
                         "1");
    note_mismatch_unless(takes_far_views(line, c), &found, "far_view",
                         line->far_views == TD_WITH_FAR_VIEW ? "0" : "1");
    if (found.count == 0 && !takes_values(line, c)) {
        found = (mismatches){1, "an input that is not finite"};
    }
    return found;
}

/* Uses the line with the fewest mismatches, which the case was most likely meant for. */
void td_profile_explain(const td_profile *profile, const td_case *c, char *text, size_t size) {
    mismatches fewest = {.count = INT_MAX};
    snprintf(fewest.first, sizeof fewest.first, "op=%s", c->shape.op->name);
    for (int i = 0; i < profile->count; i++) {
        if (profile->lines[i].op != c->shape.op) {
            continue;
        }
        mismatches found = mismatches_of(&profile->lines[i], c);
        if (found.count < fewest.count) {
            fewest = found;
        }
    }
    if (fewest.count == 0) {
        snprintf(text, size, "the case is inside the profile");
    } else {
        snprintf(text, size, "%s is outside the profile", fewest.first);
    }
}
