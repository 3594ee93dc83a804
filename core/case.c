#include "core/case.h"

#include <stdlib.h>
#include <string.h>

void td_case_init(td_case *c, const td_op *op) {
    memset(c, 0, sizeof *c);
    td_shape_init(&c->shape, op);
}

static void disown(td_case *c) {
    memset(c->inputs, 0, sizeof c->inputs);
    memset(c->expect, 0, sizeof c->expect);
    c->note = NULL;
    c->found = (td_found){0};
    c->before = NULL;
    c->before_count = 0;
}

static void free_own_fields(td_case *c) {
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
    free_own_fields(c);
    for (int i = 0; i < c->before_count; i++) {
        free_own_fields(&c->before[i]);
    }
    free(c->before);
    disown(c);
}

void td_case_copy_bare(td_case *to, const td_case *from) {
    *to = *from;
    disown(to);
}

bool td_case_has_inputs(const td_case *c) {
    for (int t = 0; t < TD_MAX_TENSORS; t++) {
        if (c->inputs[t]) {
            return true;
        }
    }
    return false;
}

/* NULL gives NULL. A failure clears *ok. */
static void *duplicate(const void *from, size_t bytes, bool *ok) {
    void *copy = from && bytes ? malloc(bytes) : NULL;
    *ok = *ok && (copy || !from);
    return copy ? memcpy(copy, from, bytes) : NULL;
}

static char *duplicate_text(const char *text, bool *ok) {
    return duplicate(text, text ? strlen(text) + 1 : 0, ok);
}

static void copy_own_fields(td_case *to, const td_case *from, bool *ok) {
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
    copy_own_fields(to, from, &ok);
    if (from->before_count > 0) {
        to->before = calloc((size_t)from->before_count, sizeof *to->before);
        ok = ok && to->before;
    }
    while (ok && to->before_count < from->before_count) {
        copy_own_fields(&to->before[to->before_count], &from->before[to->before_count], &ok);
        to->before_count++;
    }
    if (!ok) {
        td_case_free(to);
    }
    return ok || td_fail_system(error, "cannot copy a case");
}
