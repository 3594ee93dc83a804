/* Any bytes are refused with a message, or give a case that prints and parses back equal. */
#include "core/case_file.h"

#include <math.h>
#include <string.h>

#include "tests/core/fuzzers/require.h"

static bool same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool same_values(const double *a, const double *b, int64_t count) {
    for (int64_t i = 0; a && b && i < count; i++) {
        if (isnan(a[i]) ? !isnan(b[i]) : a[i] != b[i] || !signbit(a[i]) != !signbit(b[i])) {
            return false;
        }
    }
    return !a == !b;
}

static bool same_view(const td_view *a, const td_view *b, int rank) {
    return a->set == b->set && a->offset == b->offset &&
           memcmp(a->strides, b->strides, (size_t)rank * sizeof *a->strides) == 0;
}

static bool same_tensors(const td_case *a, const td_case *b) {
    td_operands operands;
    td_shape_operands(&a->shape, a->dtype, &operands);
    for (int i = 0; i < operands.count; i++) {
        if (!same_values(a->inputs[i], b->inputs[i], operands.at[i].count) ||
            !same_values(a->expect[i], b->expect[i], operands.at[i].count) ||
            !same_view(&a->views[i], &b->views[i], operands.at[i].rank)) {
            return false;
        }
    }
    return true;
}

static bool same_tuning(const td_tuning *a, const td_tuning *b) {
    for (int i = 0; i < a->count; i++) {
        if (!same_text(a->at[i].value, td_tuning_get(b, a->at[i].name))) {
            return false;
        }
    }
    return a->count == b->count;
}

static bool same_found(const td_found *a, const td_found *b) {
    return a->kind == b->kind && same_text(a->target, b->target) &&
           same_text(a->version, b->version) && same_text(a->cpu, b->cpu) &&
           same_text(a->message, b->message);
}

/* Field by field, since a printer that drops one would still print the same text twice. */
static bool same_call(const td_case *a, const td_case *b) {
    return td_shape_equal(&a->shape, &b->shape) && a->dtype == b->dtype && a->layout == b->layout &&
           a->fill == b->fill && a->seed == b->seed && a->guard == b->guard &&
           same_text(a->note, b->note) && same_tuning(&a->tuning, &b->tuning) &&
           same_found(&a->found, &b->found) && same_tensors(a, b) &&
           a->before_count == b->before_count;
}

static void check_round_trip(const td_case *c) {
    td_error error = {0};
    td_case again;
    char *text = td_case_print(c, &error);
    require(text != NULL, "a case prints", error.text);
    require(td_case_parse(&again, text, strlen(text), TD_DEFAULT_LIMITS, &error),
            "a printed case parses", error.text);
    require(same_call(c, &again), "a case reads back equal", text);
    for (int i = 0; i < c->before_count; i++) {
        require(same_call(&c->before[i], &again.before[i]), "`before` reads back equal", text);
    }
    td_case_free(&again);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    td_error error = {0};
    td_case c, copy;
    if (!td_case_parse(&c, (const char *)data, size, TD_DEFAULT_LIMITS, &error)) {
        require(error.text[0] && !error.ours, "a refusal blames the input, in words", error.text);
        return 0;
    }
    char words[256];
    td_case_text(&c, words, sizeof words);
    require(td_case_copy(&copy, &c, &error), "a case copies", error.text);
    td_case_free(&c);
    check_round_trip(&copy);
    td_case_free(&copy);
    return 0;
}
