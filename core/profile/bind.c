/* Turns a NAME=VALUES word, such as stride.w=1,2 or size=9x7, into conditions on one operator's
 * quantities (its parameters and derived values). docs/profiles.md gives the syntax. */
#include <ctype.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/integer.h"
#include "core/profile/word.h"
#include "core/signature/signature.h"

typedef struct {
    const char *at;
    size_t length;
} span;

static span between(const char *start, const char *end) {
    return (span){start, (size_t)(end - start)};
}

/* Reads the axis after the dot in a name: a letter, as in stride.w, or a number. */
static td_bind_result read_axis(const td_op *op, const td_quantity *quantity, const char *suffix,
                                int *axis, td_error *error) {
    const char *letter =
        op->axis_letters && strlen(suffix) == 1 ? strchr(op->axis_letters, *suffix) : NULL;
    int64_t index = letter ? letter - op->axis_letters : 0;
    bool numbered =
        isdigit((unsigned char)*suffix) && td_word_number(suffix, strlen(suffix), &index);
    if (!quantity->per_axis) {
        td_fail(error, "%s has no axes", quantity->name);
    } else if ((letter || numbered) && index < (op->axes ? op->axes : TD_MAX_AXES)) {
        *axis = (int)index;
        return TD_BOUND;
    } else if (op->axis_letters) {
        td_fail(error, "the axes of %s are", op->name);
        for (const char *c = op->axis_letters; *c; c++) {
            td_append(error->text, sizeof error->text, "%s .%c", c > op->axis_letters ? "," : "",
                      *c);
        }
    } else {
        td_fail(error, "the axes of %s are .0 to .%d", op->name, TD_MAX_AXES - 1);
    }
    return TD_NOT_APPLICABLE;
}

static td_bind_result read_name(const td_op *op, const char *name, int *quantity, int *axis,
                                td_error *error) {
    const char *dot = strchr(name, '.');
    *quantity = td_word_quantity(op, name);
    *axis = TD_EVERY_AXIS;
    if (*quantity < 0) {
        td_op_set only = {{0}};
        td_op_set_add(&only, td_op_index(op));
        td_fail_unknown_name(error, name, only, false);
        return TD_NOT_APPLICABLE;
    }
    return dot ? read_axis(op, &op->quantities[*quantity], dot + 1, axis, error) : TD_BOUND;
}

static bool read_real(span text, int64_t *ordinal) {
    char digits[TD_NAME_SIZE], *end = NULL;
    snprintf(digits, sizeof digits, "%.*s", (int)text.length, text.at);
    double value = strtod(digits, &end);
    bool read = (size_t)(end - digits) == text.length && fabs(value) <= FLT_MAX;
    *ordinal = read ? td_real_ordinal(value) : 0;
    return read;
}

/* An empty text leaves the value as it is. */
static bool read_value(const td_quantity *quantity, span text, int64_t *value) {
    if (text.length == 0) {
        return true;
    }
    if (quantity->role == TD_ROLE_REAL) {
        return read_real(text, value);
    }
    bool negative = *text.at == '-' && td_quantity_min(quantity) < 0;
    bool read = td_word_number(text.at + negative, text.length - negative, value);
    *value = negative ? -td_min(*value, INT64_C(1) << 32) : *value;
    return read;
}

/* Reads N or LO..HI:STEP. Steps count from LO, or from 0 if that is missing, so that ..:8 means the
 * multiples of 8. A real range has no step. */
static bool read_range(const td_quantity *quantity, span item, td_range *range) {
    const char *end = item.at + item.length, *dots = memmem(item.at, item.length, "..", 2);
    *range = (td_range){0, INT64_MAX, 1};
    if (!dots) {
        bool read = item.length > 0 && read_value(quantity, item, &range->low);
        range->high = range->low;
        return read;
    }
    const char *colon =
        quantity->role == TD_ROLE_REAL ? NULL : memchr(dots, ':', (size_t)(end - dots));
    if (!read_value(quantity, between(item.at, dots), &range->low) ||
        !read_value(quantity, between(dots + 2, colon ? colon : end), &range->high) ||
        (colon && !read_value(quantity, between(colon + 1, end), &range->step))) {
        return false;
    }
    if (dots == item.at && td_quantity_min(quantity) < 0 && range->step > 0) {
        range->low = td_quantity_min(quantity) / range->step * range->step;
    }
    return true;
}

/* Reads a range and adds it, with both ends moved to values that the quantity can take. */
static td_bind_result add_range(td_condition *condition, const td_quantity *quantity, span item,
                                td_error *error) {
    td_range range;
    int64_t min = td_quantity_min(quantity), max = td_quantity_max(quantity);
    int shown = (int)td_min((int64_t)item.length, TD_NAME_SIZE);
    if (!read_range(quantity, item, &range)) {
        td_fail(error, "expected %s or a name, found \"%.*s\"",
                quantity->role == TD_ROLE_REAL ? "a number, LO..HI" : "a whole number, LO..HI:STEP",
                shown, item.at);
        return TD_MALFORMED;
    }
    if (range.step < 1 || range.step > TD_MAX_VALUE) {
        td_fail(error, "a step runs from 1 to %d", TD_MAX_VALUE);
        return TD_MALFORMED;
    }
    if (range.low < min) {
        range.low += td_round_up(min - range.low, range.step);
    }
    range.high = td_min(range.high, max);
    if (range.low > range.high) {
        td_fail(error, "\"%.*s\" holds no value of %s, which runs from ", shown, item.at,
                quantity->name);
        td_append_value(error->text, sizeof error->text, quantity, min);
        td_append(error->text, sizeof error->text, " to ");
        td_append_value(error->text, sizeof error->text, quantity, max);
        return TD_PARTLY_BOUND;
    }
    if (condition->range_count == TD_MAX_RANGES) {
        td_fail(error, "more values than the limit of %d", TD_MAX_RANGES);
        return TD_MALFORMED;
    }
    range.high -= (range.high - range.low) % range.step;
    condition->ranges[condition->range_count++] = range;
    return TD_BOUND;
}

/* ---- Values that depend on other quantities, as in pad_end=pad_begin+1 or n=..2*m. ---- */

typedef struct {
    td_condition *condition;
    const td_op *op;
    td_signature *scratch; /* holds the parsed formulas and their names */
    td_error *error;
} expression_reader;

static td_bind_result bind_name(const expression_reader *r, const char *name,
                                td_expression_node *node) {
    int quantity = -1, axis = TD_EVERY_AXIS;
    td_bind_result result = read_name(r->op, name, &quantity, &axis, r->error);
    if (result != TD_BOUND) {
        return result;
    }
    const td_quantity *named = &r->op->quantities[quantity];
    const td_quantity *subject = &r->op->quantities[r->condition->quantity];
    if (named->per_axis && axis == TD_EVERY_AXIS && !subject->per_axis) {
        td_fail(r->error, "%s is a list: name one of its axes", name);
        return TD_MALFORMED;
    }
    if ((named->role == TD_ROLE_REAL) != (subject->role == TD_ROLE_REAL)) {
        td_fail(r->error, "only one of %s and %s is a real parameter", subject->name, name);
        return TD_MALFORMED;
    }
    node->value = quantity;
    node->axis = (int8_t)(named->per_axis ? axis : 0);
    return TD_BOUND;
}

/* Adds the nodes of a formula to the condition, and gives the index of the last. */
static td_bind_result add_nodes(const expression_reader *r, const td_formula *formula,
                                int8_t *index) {
    td_expression_node node = {.value = formula->value, .kind = (int8_t)formula->kind};
    td_bind_result result = TD_BOUND;
    if (formula->kind == TD_PARAM) {
        result = bind_name(r, r->scratch->params[formula->value].name, &node);
    } else if (formula->kind != TD_NUMBER) {
        result = add_nodes(r, formula->left, &node.left);
        result = result == TD_BOUND ? add_nodes(r, formula->right, &node.right) : result;
    }
    if (result != TD_BOUND) {
        return result;
    }
    if (r->condition->node_count == TD_MAX_NODES) {
        td_fail(r->error, "more operands and operators than the limit of %d", TD_MAX_NODES);
        return TD_MALFORMED;
    }
    *index = (int8_t)r->condition->node_count;
    r->condition->nodes[r->condition->node_count++] = node;
    return TD_BOUND;
}

/* An empty text gives the node -1. A number alone may be spelt as anywhere else, such as 2^10. */
static td_bind_result read_expression(const expression_reader *r, span text, int8_t *node) {
    const td_quantity *subject = &r->op->quantities[r->condition->quantity];
    td_formula number = {.kind = TD_NUMBER};
    char copy[TD_MAX_SIGNATURE + 1];
    *node = -1;
    if (text.length == 0) {
        return TD_BOUND;
    }
    if (read_value(subject, text, &number.value)) {
        number.value = td_min(number.value, TD_FORMULA_MAX);
        return add_nodes(r, &number, node);
    }
    if (text.length >= sizeof copy) {
        td_fail(r->error, "an expression has at most %d characters", TD_MAX_SIGNATURE);
        return TD_MALFORMED;
    }
    snprintf(copy, sizeof copy, "%.*s", (int)text.length, text.at);
    const td_formula *formula = td_parse_expression(r->scratch, copy, r->error);
    if (!formula) {
        td_fail_within(r->error, "in \"%.*s\"", TD_NAME_SIZE, copy);
        return TD_MALFORMED;
    }
    if (subject->role == TD_ROLE_REAL && formula->kind != TD_PARAM) {
        td_fail(r->error, "%s is a real parameter, but an expression takes only integers",
                subject->name);
        return TD_MALFORMED;
    }
    return add_nodes(r, formula, node);
}

/* Reads VALUE or LO..HI:STEP. */
static td_bind_result read_relative_range(const expression_reader *r, span item,
                                          td_relative_range *range) {
    const char *end = item.at + item.length, *dots = memmem(item.at, item.length, "..", 2);
    td_bind_result result = read_expression(r, between(item.at, dots ? dots : end), &range->low);
    range->high = range->low;
    range->step = -1;
    if (!dots || result != TD_BOUND) {
        return result;
    }
    bool is_real = r->op->quantities[r->condition->quantity].role == TD_ROLE_REAL;
    const char *colon = is_real ? NULL : memchr(dots, ':', (size_t)(end - dots));
    result = read_expression(r, between(dots + 2, colon ? colon : end), &range->high);
    if (!colon || result != TD_BOUND) {
        return result;
    }
    result = read_expression(r, between(colon + 1, end), &range->step);
    const td_expression_node *step = range->step < 0 ? NULL : &r->condition->nodes[range->step];
    if (step && step->kind == TD_NUMBER && (step->value < 1 || step->value > TD_MAX_VALUE)) {
        td_fail(r->error, "a step runs from 1 to %d", TD_MAX_VALUE);
        return TD_MALFORMED;
    }
    return result;
}

static td_bind_result add_relative_range(td_condition *condition, const td_op *op, span item,
                                         td_error *error) {
    if (condition->relative_count == TD_MAX_RANGES) {
        td_fail(error, "more values than the limit of %d", TD_MAX_RANGES);
        return TD_MALFORMED;
    }
    expression_reader reader = {condition, op, calloc(1, sizeof(td_signature)), error};
    if (!reader.scratch) {
        td_fail_system(error, "cannot hold an expression");
        return TD_MALFORMED;
    }
    td_bind_result result =
        read_relative_range(&reader, item, &condition->relative[condition->relative_count++]);
    free(reader.scratch);
    return result;
}

/* Whether a name occurs in an item that is not all numbers, as 1e3 and true are. */
static bool is_relative(const td_quantity *quantity, span item) {
    td_range range;
    for (size_t i = 0; i < item.length; i++) {
        if (isalpha((unsigned char)item.at[i]) || item.at[i] == '_') {
            return !read_range(quantity, item, &range);
        }
    }
    return false;
}

/* ---- Whole words. ---- */

static td_bind_result read_list(td_condition *condition, const td_op *op, span list,
                                td_error *error) {
    td_bind_result whole = TD_BOUND;
    for (const char *at = list.at, *end = at + list.length;;) {
        const char *comma = memchr(at, ',', (size_t)(end - at));
        span item = between(at, comma ? comma : end);
        const td_quantity *quantity = &op->quantities[condition->quantity];
        td_bind_result result = is_relative(quantity, item)
                                    ? add_relative_range(condition, op, item, error)
                                    : add_range(condition, quantity, item, error);
        if (!td_has_conditions(result)) {
            return result;
        }
        whole = result == TD_BOUND ? whole : result;
        if (!comma) {
            return condition->range_count + condition->relative_count > 0 ? whole : TD_MALFORMED;
        }
        at = comma + 1;
    }
}

/* An x after a letter or an operator belongs to a name, such as softmax. A signature's quantities
 * have no axes, and may have any name. */
const char *td_end_of_axis_values(const td_op *op, const char *start) {
    const char *at = start;
    while (*at &&
           !(*at == 'x' && at > start && !op->signature && strchr("0123456789.:)", at[-1]))) {
        at++;
    }
    return at;
}

static int count_parts(const td_op *op, const char *values) {
    int count = 1;
    for (const char *end = td_end_of_axis_values(op, values); *end;
         end = td_end_of_axis_values(op, end + 1)) {
        count++;
    }
    return count;
}

static td_condition *add_condition(td_binding *binding, int quantity, int axis) {
    td_condition *condition = &binding->at[binding->count++];
    *condition = (td_condition){.quantity = quantity, .axis = axis};
    return condition;
}

/* If the operator has no fixed number of axes, size=9x7 also requires that there are two. */
static void require_axis_count(td_binding *binding, const td_op *op, int count) {
    for (int i = 0; i < op->quantity_count; i++) {
        if (op->quantities[i].role != TD_ROLE_AXES) {
            continue;
        }
        td_condition *condition = add_condition(binding, i, TD_EVERY_AXIS);
        condition->ranges[condition->range_count++] = (td_range){count, count, 1};
        return;
    }
}

td_bind_result td_word_bind(const td_word *word, const td_op *op, td_binding *binding,
                            td_error *error) {
    int quantity = -1, axis = TD_EVERY_AXIS, parts = count_parts(op, word->values);
    binding->count = 0;
    td_bind_result result = read_name(op, word->name, &quantity, &axis, error);
    if (result != TD_BOUND) {
        return result;
    }
    if (parts > 1 && (axis != TD_EVERY_AXIS || !op->quantities[quantity].per_axis)) {
        td_fail(error, "%s has one value, not one for each axis", word->name);
        return TD_MALFORMED;
    }
    if (parts > 1 && (op->axes ? parts != op->axes : parts > TD_MAX_AXES)) {
        td_fail(error, "%s has %s%d axes, not %d", op->name, op->axes ? "" : "at most ",
                op->axes ? op->axes : TD_MAX_AXES, parts);
        return TD_WRONG_AXIS_COUNT;
    }
    if (parts > 1 && op->axes == 0) {
        require_axis_count(binding, op, parts);
    }
    const char *at = word->values;
    for (int part = 0; part < parts && td_has_conditions(result); part++) {
        const char *end = td_end_of_axis_values(op, at);
        td_bind_result read = read_list(add_condition(binding, quantity, parts > 1 ? part : axis),
                                        op, between(at, end), error);
        result = read == TD_BOUND ? result : read;
        at = end + 1;
    }
    return result;
}
