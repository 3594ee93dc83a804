/* Applies --set NAME=VALUE to a case. word.h defines the parsed form. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/dtype.h"
#include "core/integer.h"
#include "core/layout.h"
#include "core/profile/word.h"
#include "core/signature/signature.h"

static bool is_single(const td_condition *condition) {
    if (condition->relative_count > 0) {
        return condition->range_count + condition->relative_count == 1 &&
               condition->relative[0].low == condition->relative[0].high &&
               condition->relative[0].low >= 0;
    }
    return condition->range_count == 1 && condition->ranges[0].low == condition->ranges[0].high;
}

static bool assign(td_shape *shape, const td_condition *condition, td_error *error) {
    const td_quantity *quantity = &shape->op->quantities[condition->quantity];
    for (int axis = 0; axis < td_shape_width(shape, condition->quantity); axis++) {
        if ((condition->axis != TD_EVERY_AXIS && condition->axis != axis) ||
            td_names_a_missing_axis(condition, shape, axis)) {
            continue;
        }
        int64_t value =
            condition->range_count > 0
                ? condition->ranges[0].low
                : td_expression_value(condition, condition->relative[0].low, shape, axis);
        if (value < td_quantity_min(quantity) ||
            value > td_min(td_quantity_max(quantity), TD_MAX_VALUE)) {
            td_fail(error, "%s cannot be ", quantity->name);
            td_append_value(error->text, sizeof error->text, quantity, value);
            return false;
        }
        td_shape_set(shape, condition->quantity, axis, value);
    }
    return true;
}

static bool set_quantity(td_shape *shape, const td_word *word, td_error *error) {
    if (!td_word_check(word, td_every_op(), error)) {
        return false;
    }
    td_binding binding;
    td_bind_result result = td_word_bind(word, shape->op, &binding, error);
    if (result != TD_BOUND) {
        return result == TD_NOT_APPLICABLE;
    }
    const td_quantity *quantity = &shape->op->quantities[td_word_quantity(shape->op, word->name)];
    if (quantity->get && !quantity->set) {
        return td_fail(error, "%s follows from other parameters; set those", quantity->name);
    }
    for (int i = 0; i < binding.count; i++) {
        if (!is_single(&binding.at[i])) {
            return td_fail(error, "expected one value%s",
                           quantity->per_axis ? ", or one for each axis as in 9x7" : "");
        }
    }
    for (int i = 0; i < binding.count; i++) {
        if (!assign(shape, &binding.at[i], error)) {
            return false;
        }
    }
    return true;
}

static bool set_seed(td_case *c, const td_word *word, td_error *error) {
    int64_t seed = 0;
    if (!td_word_number(word->values, strlen(word->values), &seed) || seed > TD_MAX_SEED) {
        return td_fail(error, "expected one number below 2^53");
    }
    c->seed = (uint64_t)seed;
    return true;
}

/* The tensors of a case, or none if its shape is invalid, as it may be between two words. */
static td_operands operands_of(const td_case *c) {
    td_operands operands = {0};
    if (td_shape_check(&c->shape, c->dtype, NULL)) {
        td_shape_operands(&c->shape, c->dtype, &operands);
    }
    return operands;
}

/* Gives each far view the strides that it is stored with. */
static void shorten_far_views(td_case *c) {
    td_operands operands = operands_of(c);
    for (int t = 0; t < operands.count; t++) {
        td_placement placement = {0};
        if (c->views[t].set) {
            td_place(c, &operands, t, &placement);
        }
        for (int axis = 0; placement.runs > 0 && axis < placement.rank; axis++) {
            c->views[t].strides[axis] = placement.map[axis].inner;
        }
    }
}

static bool set_word(td_case *c, const td_word *word, td_error *error) {
    if (word->members & (word->members - 1)) {
        return td_fail(error, "expected one value");
    }
    int member = word->members ? __builtin_ctz(word->members) : 0;
    switch (word->kind) {
    case TD_WORD_OP:
        return td_op_set_has(&word->ops, td_op_index(c->shape.op)) ||
               td_fail(error, "a case keeps its operator");
    case TD_WORD_CONTRACT:
        return td_fail(error, "%s describes a target, not a case; use --assume", word->name);
    case TD_WORD_QUANTITY:
        return set_quantity(&c->shape, word, error);
    case TD_WORD_SEED:
        return set_seed(c, word, error);
    case TD_WORD_FAR_VIEW:
        if (member) {
            return td_fail(error, "write a far view's strides in the case file");
        }
        shorten_far_views(c);
        break;
    case TD_WORD_DTYPE:
        c->dtype = (td_dtype)member;
        break;
    case TD_WORD_LAYOUT:
        c->layout = (td_layout)member;
        break;
    case TD_WORD_FILL:
        c->fill = (td_fill)member;
        break;
    case TD_WORD_GUARD:
        c->guard = (td_guard)member;
        break;
    }
    return true;
}

static bool same_dims(const td_operand *a, const td_operand *b) {
    return a->rank > 0 && a->rank == b->rank &&
           memcmp(a->dims, b->dims, (size_t)a->rank * sizeof a->dims[0]) == 0;
}

/* Converts values to the operand's type: floats are rounded, and integers must fit. */
static bool convert(double *values, const td_operand *operand) {
    bool is_integer = td_format_of(operand->dtype)->is_integer;
    for (int64_t i = 0; i < operand->count; i++) {
        if (is_integer &&
            (!isfinite(values[i]) || td_round(operand->dtype, values[i]) != values[i])) {
            return false;
        }
        values[i] = td_round(operand->dtype, values[i]);
    }
    return true;
}

static void drop(double **values) {
    free(*values);
    *values = NULL;
}

/* Drops the views, inputs and expected outputs that the change from `old` has made invalid. */
static void drop_stale(td_case *c, const td_case *old) {
    td_operands before = operands_of(old), after = operands_of(c);
    bool same_outputs = td_shape_equal(&old->shape, &c->shape) && old->dtype == c->dtype &&
                        (old->layout == c->layout || !td_case_has_broadcast(old));
    td_error invalid;
    bool same_fill = old->fill == c->fill && old->seed == c->seed;
    for (int i = 0; i < TD_MAX_TENSORS; i++) {
        const td_operand *operand = &after.at[i];
        bool fits = i < before.count && i < after.count && same_dims(&before.at[i], operand);
        if (!fits || c->layout != TD_STRIDED) {
            c->views[i] = (td_view){0};
        }
        if (c->inputs[i] &&
            (!fits || !convert(c->inputs[i], operand) ||
             !td_input_values_check(&c->shape, i, operand, c->inputs[i], &invalid))) {
            drop(&c->inputs[i]);
        }
        if (fits && operand->role != TD_TENSOR_OUTPUT && !c->inputs[i] && !same_fill) {
            same_outputs = false;
        }
    }
    for (int i = 0; !same_outputs && i < TD_MAX_TENSORS; i++) {
        drop(&c->expect[i]);
    }
}

bool td_case_apply_word(td_case *c, const char *word, td_error *error) {
    td_words words;
    const td_case old = *c;
    bool applied = td_words_split(&words, word, NULL, error) &&
                   (words.count > 0 || td_fail(error, "expected NAME=VALUE, found nothing"));
    for (int i = 0; applied && i < words.count; i++) {
        applied = set_word(c, &words.at[i], error) || td_fail_in_word(error, &words.at[i], NULL);
    }
    td_words_free(&words);
    if (applied) {
        drop_stale(c, &old);
    } else {
        *c = old;
    }
    return applied;
}
