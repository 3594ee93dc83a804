#include "core/profile/line.h"

#include "core/integer.h"

void td_line_init(td_profile_line *line, const td_op *op) {
    *line = (td_profile_line){
        .op = op, .dtypes = op->dtypes, .layouts = op->layouts, .fills = (1U << TD_FILLS) - 1};
}

bool td_line_is_alive(const td_profile_line *line) {
    return line->dtypes && line->layouts && line->fills;
}

static bool names_a_set(const td_word *word) {
    return word->kind == TD_WORD_DTYPE || word->kind == TD_WORD_LAYOUT ||
           word->kind == TD_WORD_FILL;
}

static unsigned *set_of(td_profile_line *line, const td_word *word) {
    return word->kind == TD_WORD_DTYPE    ? &line->dtypes
           : word->kind == TD_WORD_LAYOUT ? &line->layouts
                                          : &line->fills;
}

static bool add(td_profile_line *line, const td_condition *condition, td_error *error) {
    if (line->condition_count == TD_MAX_CONDITIONS) {
        return td_fail(error, "more conditions on a line than the limit of %d", TD_MAX_CONDITIONS);
    }
    line->conditions[line->condition_count++] = *condition;
    return true;
}

static bool add_all(td_profile_line *line, const td_binding *binding, td_error *error) {
    for (int i = 0; i < binding->count; i++) {
        if (!add(line, &binding->at[i], error)) {
            return false;
        }
    }
    return true;
}

bool td_line_require(td_profile_line *line, const td_word *word, bool selects, td_error *error) {
    if (names_a_set(word)) {
        *set_of(line, word) &= word->members;
        return true;
    }
    if (word->kind == TD_WORD_CONTRACT) {
        return td_contract_apply(&line->contract, word, error);
    }
    td_binding binding;
    if (word->kind == TD_WORD_QUANTITY &&
        td_word_bind(word, line->op, &binding, error) == TD_BOUND) {
        return add_all(line, &binding, error);
    }
    if (word->kind == TD_WORD_OP ? !(word->members >> td_op_index(line->op) & 1) : selects) {
        line->dtypes = 0;
    }
    return true;
}

/* Splits each condition on all axes of a quantity into one for each axis. */
static bool split_axes(td_profile_line *line, int quantity, td_error *error) {
    for (int i = 0; i < line->condition_count; i++) {
        td_condition copy = line->conditions[i];
        if (copy.quantity != quantity || copy.axis != TD_EVERY_AXIS) {
            continue;
        }
        line->conditions[i].axis = 0;
        for (copy.axis = 1; copy.axis < (line->op->axes ? line->op->axes : TD_MAX_AXES);
             copy.axis++) {
            if (!add(line, &copy, error)) {
                return false;
            }
        }
    }
    return true;
}

static void forget(td_profile_line *line, int quantity, int axis) {
    int kept = 0;
    for (int i = 0; i < line->condition_count; i++) {
        const td_condition *condition = &line->conditions[i];
        if (condition->quantity != quantity || (axis != TD_EVERY_AXIS && condition->axis != axis)) {
            line->conditions[kept++] = *condition;
        }
    }
    line->condition_count = kept;
}

static bool assume_quantity(td_profile_line *line, const td_word *word, td_error *error) {
    td_binding binding;
    if (td_word_bind(word, line->op, &binding, error) != TD_BOUND) {
        return true;
    }
    for (int i = 0; i < binding.count; i++) {
        int axis = binding.count > 1 ? TD_EVERY_AXIS : binding.at[i].axis;
        if (axis != TD_EVERY_AXIS && !split_axes(line, binding.at[i].quantity, error)) {
            return false;
        }
        forget(line, binding.at[i].quantity, axis);
    }
    return add_all(line, &binding, error);
}

bool td_line_assume(td_profile_line *line, const td_word *word, td_error *error) {
    if (word->kind == TD_WORD_QUANTITY) {
        return assume_quantity(line, word, error);
    }
    if (word->kind == TD_WORD_CONTRACT) {
        return td_contract_apply(&line->contract, word, error);
    }
    unsigned members = word->members & (word->kind == TD_WORD_DTYPE    ? line->op->dtypes
                                        : word->kind == TD_WORD_LAYOUT ? line->op->layouts
                                                                       : ~0U);
    if (names_a_set(word) && members) {
        *set_of(line, word) = members;
    }
    return true;
}

static bool names(const td_profile_line *line, int quantity) {
    for (int i = 0; i < line->condition_count; i++) {
        if (line->conditions[i].quantity == quantity) {
            return true;
        }
    }
    return false;
}

bool td_line_pin_defaults(td_profile_line *line, td_error *error) {
    for (int i = 0; i < line->op->quantity_count; i++) {
        const td_quantity *quantity = &line->op->quantities[i];
        td_condition pin = {.quantity = i,
                            .axis = TD_EVERY_AXIS,
                            .alias = -1,
                            .range_count = 1,
                            .ranges = {{quantity->fallback, quantity->fallback, 1}}};
        if (quantity->opt_in && !names(line, i) && !add(line, &pin, error)) {
            return false;
        }
    }
    return true;
}

/* Walks the members of `a` from where `b` starts. Their remainders repeat within b's step. */
static bool may_meet(const td_range *a, const td_range *b) {
    enum { PATIENCE = 1024 };
    int64_t value = td_add(a->low, td_round_up(td_max(b->low - a->low, 0), a->step));
    for (int tried = 0; tried < b->step && value <= td_min(a->high, b->high); tried++) {
        if (tried == PATIENCE || (value - b->low) % b->step == 0) {
            return true;
        }
        value = td_add(value, a->step);
    }
    return false;
}

static bool exclude_each_other(const td_condition *a, const td_condition *b, const td_op *op) {
    bool same_axis = a->axis == b->axis || a->axis == TD_EVERY_AXIS || b->axis == TD_EVERY_AXIS;
    bool always_there = td_max(a->axis, b->axis) < td_max(op->axes, 1);
    if (a->quantity != b->quantity || !same_axis || !always_there || a->alias >= 0 ||
        b->alias >= 0) {
        return false;
    }
    for (int i = 0; i < a->range_count; i++) {
        for (int j = 0; j < b->range_count; j++) {
            if (may_meet(&a->ranges[i], &b->ranges[j])) {
                return false;
            }
        }
    }
    return true;
}

bool td_line_is_contradictory(const td_profile_line *line) {
    for (int i = 0; i < line->condition_count; i++) {
        for (int j = 0; j < i; j++) {
            if (exclude_each_other(&line->conditions[i], &line->conditions[j], line->op)) {
                return true;
            }
        }
    }
    return false;
}
