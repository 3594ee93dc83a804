/* Decides whether a case is among those that a target supports, and explains why not.
 * core/profile.h defines the terms. */
#include <limits.h>
#include <math.h>
#include <stdio.h>

#include "core/profile.h"

static bool in_range(const td_range *range, int64_t value) {
    return value >= range->low && value <= range->high &&
           (range->step == 1 || (value - range->low) % range->step == 0);
}

static bool holds_at(const td_condition *condition, const td_shape *shape, int axis) {
    int64_t value = td_shape_get(shape, condition->quantity, axis);
    for (int i = 0; i < condition->range_count; i++) {
        if (in_range(&condition->ranges[i], value)) {
            return true;
        }
    }
    if (condition->alias < 0) {
        return false;
    }
    int other = condition->alias_axis == TD_EVERY_AXIS ? axis : condition->alias_axis;
    return other >= td_shape_width(shape, condition->alias) ||
           value == td_shape_get(shape, condition->alias, other);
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

static bool takes_reach(const td_profile_line *line, const td_case *c) {
    return line->far_views == TD_ANY_VIEW || line->far_views >> td_case_has_far_view(c) & 1;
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
    return takes_values(line, c) && takes_reach(line, c) &&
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
    note_mismatch_unless(takes_reach(line, c), &found, "far_view",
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
