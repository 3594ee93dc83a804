#include "core/case.h"

#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/integer.h"
#include "core/layout.h"

void td_case_init(td_case *c, const td_op *op) {
    _Static_assert(offsetof(td_case, shape) == 0, "the rest follows the shape");
    td_shape_init(&c->shape, op);
    memset((char *)c + sizeof c->shape, 0, sizeof *c - sizeof c->shape);
}

static void clear_owned_fields(td_case *c) {
    memset(c->inputs, 0, sizeof c->inputs);
    memset(c->expect, 0, sizeof c->expect);
    c->note = NULL;
    c->found = (td_found){0};
    c->before = NULL;
    c->before_count = 0;
}

static void free_one_call(td_case *c) {
    for (int t = 0; t < TD_MAX_TENSORS; t++) {
        free(c->inputs[t]);
        free(c->expect[t]);
    }
    free(c->note);
    free(c->found.target);
    free(c->found.version);
    free(c->found.cpu);
    free(c->found.message);
}

void td_case_free(td_case *c) {
    free_one_call(c);
    for (int i = 0; i < c->before_count; i++) {
        free_one_call(&c->before[i]);
    }
    free(c->before);
    clear_owned_fields(c);
}

void td_case_copy_bare(td_case *to, const td_case *from) {
    *to = *from;
    clear_owned_fields(to);
}

bool td_case_has_inputs(const td_case *c) {
    for (int t = 0; t < TD_MAX_TENSORS; t++) {
        if (c->inputs[t]) {
            return true;
        }
    }
    return false;
}

bool td_case_has_broadcast(const td_case *c) {
    if (c->layout != TD_STRIDED || !c->shape.op->signature) {
        return false;
    }
    td_operands operands;
    td_shape_operands(&c->shape, c->dtype, &operands);
    for (int t = 0; t < operands.count; t++) {
        if (td_view_is_broadcast(&c->views[t], &operands.at[t])) {
            return true;
        }
    }
    return false;
}

bool td_case_has_far_view(const td_case *c) {
    if (c->layout != TD_STRIDED) {
        return false;
    }
    td_operands operands;
    td_shape_operands(&c->shape, c->dtype, &operands);
    for (int t = 0; t < operands.count; t++) {
        td_placement placement;
        if (c->views[t].set && operands.at[t].rank > 0) {
            td_place(c, &operands, t, &placement);
            if (placement.runs > 0) {
                return true;
            }
        }
    }
    return false;
}

/* Copies a block, or returns NULL for NULL. Sets *ok to false if memory runs out. */
static void *duplicate(const void *from, size_t bytes, bool *ok) {
    void *copy = from ? malloc(bytes + !bytes) : NULL;
    *ok = *ok && (copy || !from);
    return copy ? memcpy(copy, from, bytes) : NULL;
}

static char *duplicate_text(const char *text, bool *ok) {
    return duplicate(text, text ? strlen(text) + 1 : 0, ok);
}

static void copy_one_call(td_case *to, const td_case *from, bool *ok) {
    td_operands operands;
    td_case_copy_bare(to, from);
    td_shape_operands(&from->shape, from->dtype, &operands);
    for (int t = 0; t < operands.count; t++) {
        size_t bytes = (size_t)operands.at[t].count * sizeof(double);
        to->inputs[t] = duplicate(from->inputs[t], bytes, ok);
        to->expect[t] = duplicate(from->expect[t], bytes, ok);
    }
    to->note = duplicate_text(from->note, ok);
    to->found.kind = from->found.kind;
    to->found.target = duplicate_text(from->found.target, ok);
    to->found.version = duplicate_text(from->found.version, ok);
    to->found.cpu = duplicate_text(from->found.cpu, ok);
    to->found.message = duplicate_text(from->found.message, ok);
}

bool td_case_copy(td_case *to, const td_case *from, td_error *error) {
    bool ok = true;
    copy_one_call(to, from, &ok);
    if (from->before_count > 0) {
        to->before = calloc((size_t)from->before_count, sizeof *to->before);
        ok = ok && to->before;
    }
    while (ok && to->before_count < from->before_count) {
        copy_one_call(&to->before[to->before_count], &from->before[to->before_count], &ok);
        to->before_count++;
    }
    if (!ok) {
        td_case_free(to);
    }
    return ok || td_fail_system(error, "cannot copy a case");
}

/* The position of a hint (a tuning option for the target), or tuning->count if it is not set. */
static int hint_index(const td_tuning *tuning, const char *name) {
    int index = 0;
    while (index < tuning->count && strcmp(tuning->at[index].name, name) != 0) {
        index++;
    }
    return index;
}

const char *td_tuning_get(const td_tuning *tuning, const char *name) {
    int index = hint_index(tuning, name);
    return index < tuning->count ? tuning->at[index].value : NULL;
}

int32_t td_tuning_threads(const td_tuning *tuning) {
    const char *hint = td_tuning_get(tuning, "threads");
    return hint ? (int32_t)td_min(td_max(strtol(hint, NULL, 10), 1), TD_MAX_THREADS) : 1;
}

bool td_tuning_set(td_tuning *tuning, const char *name, const char *value) {
    int index = hint_index(tuning, name);
    if (!value) {
        tuning->count -= index < tuning->count;
        for (; index < tuning->count; index++) {
            tuning->at[index] = tuning->at[index + 1];
        }
        return true;
    }
    if (index == TD_MAX_HINTS || strlen(name) >= TD_HINT_SIZE || strlen(value) >= TD_HINT_SIZE) {
        return false;
    }
    memmove(tuning->at[index].name, name, strlen(name) + 1);
    memmove(tuning->at[index].value, value, strlen(value) + 1);
    tuning->count += index == tuning->count;
    return true;
}

bool td_tuning_add(td_tuning *tuning, const char *name, const char *value, td_error *error) {
    if (td_tuning_set(tuning, name, value)) {
        return true;
    }
    return hint_index(tuning, name) == TD_MAX_HINTS
               ? td_fail(error, "more hints than the limit of %d", TD_MAX_HINTS)
               : td_fail(error, "a hint's name and value have at most %d bytes", TD_HINT_SIZE - 1);
}

static bool check_views(const td_case *c, const td_operands *operands, td_error *error) {
    for (int t = 0; t < operands->count; t++) {
        const td_operand *operand = &operands->at[t];
        if (!c->views[t].set) {
            continue;
        }
        if (c->layout != TD_STRIDED) {
            return td_fail(error, "views need the layout \"strided\"");
        }
        if (operand->rank == 0 || operand->role == TD_TENSOR_OUTPUT) {
            return td_fail(error, "views: %s is not an input of this case", operand->name);
        }
        if (!td_view_check(&c->views[t], operand, td_may_broadcast(c->shape.op, t), error)) {
            return td_fail_within(error, "views.%s", operand->name);
        }
    }
    return true;
}

int64_t td_stored_elements(const td_case *c, const td_operands *operands) {
    int64_t elements = 0;
    for (int t = 0; t < operands->count; t++) {
        td_placement placement;
        if (operands->at[t].rank > 0) {
            td_place(c, operands, t, &placement);
            elements = td_add_sat(elements, placement.container == t
                                                ? td_add_sat(placement.lead, placement.span)
                                                : 0);
        }
    }
    return elements;
}

static bool check_limit(int64_t amount, int64_t limit, const char *unit, const char *flag,
                        td_error *error) {
    if (amount == INT64_MAX) {
        return td_fail(error, "the case is too large: its count of %s overflows 64 bits", unit);
    }
    return amount <= limit ||
           td_fail(error,
                   "the case is too large: %" PRId64 " %s, above the limit of %" PRId64 " (see %s)",
                   amount, unit, limit, flag);
}

bool td_case_check(const td_case *c, td_limits limits, td_error *error) {
    const td_op *op = c->shape.op;
    if (!(op->dtypes >> c->dtype & 1)) {
        return td_fail(error, "dtype: %s does not take %s", op->name, td_dtypes.names[c->dtype]);
    }
    if (!(op->layouts >> c->layout & 1)) {
        return td_fail(error, "layout: %s does not take %s", op->name, td_layouts.names[c->layout]);
    }
    if (!td_shape_check(&c->shape, c->dtype, error)) {
        return td_fail_within(error, "params");
    }
    td_operands operands;
    td_shape_operands(&c->shape, c->dtype, &operands);
    return check_limit(operands.elements, limits.elements, "elements", "--max-elements", error) &&
           check_views(c, &operands, error) &&
           check_limit(td_stored_elements(c, &operands), limits.elements, "elements",
                       "--max-elements", error) &&
           check_limit(operands.work, limits.work, "multiply-adds", "--max-work", error);
}

static void append_param(const td_shape *shape, int p, char *text, size_t size) {
    const td_quantity *param = &shape->op->quantities[p];
    int width = td_shape_width(shape, p);
    bool uniform = true;
    for (int axis = 1; axis < width; axis++) {
        uniform = uniform && shape->value[p][axis] == shape->value[p][0];
    }
    if (uniform && shape->value[p][0] == param->default_value) {
        return;
    }
    td_append(text, size, " %s=", param->name);
    for (int axis = 0; axis < width; axis++) {
        td_append(text, size, "%s", axis ? "x" : "");
        td_append_value(text, size, param, shape->value[p][axis]);
    }
}

void td_case_text(const td_case *c, char *text, size_t size) {
    snprintf(text, size, "op=%s", c->shape.op->name);
    if (c->dtype != TD_F32) {
        td_append(text, size, " dtype=%s", td_dtypes.names[c->dtype]);
    }
    if (c->layout != TD_CONTIGUOUS) {
        td_append(text, size, " layout=%s", td_layouts.names[c->layout]);
    }
    if (td_case_has_far_view(c)) {
        td_append(text, size, " far_view=1");
    }
    for (int p = 0; p < c->shape.op->param_count; p++) {
        append_param(&c->shape, p, text, size);
    }
    if (c->fill != TD_FILL_EXACT) {
        td_append(text, size, " fill=%s", td_fills.names[c->fill]);
    }
    for (int i = 0; i < c->tuning.count; i++) {
        td_append(text, size, " %s=%s", c->tuning.at[i].name, c->tuning.at[i].value);
    }
}
