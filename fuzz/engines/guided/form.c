#include "fuzz/engines/guided/form.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz/generate/case_metrics.h"
#include "fuzz/generate/views.h"

enum { PLAIN_BELOW = 1 << 22, SMALL = 32, AFFORDABLE_ELEMENTS = 1 << 22, MOST_THREADS = 8 };
enum { MOST_CUTS = 256 };

void td_form_set(td_form *form, const void *bytes, size_t size) {
    form->size = size < sizeof form->calls ? size : sizeof form->calls;
    if (size > 0) {
        memcpy(form->calls, bytes, form->size);
    }
}

static size_t form_size(const td_form *form) {
    return form->size < sizeof form->calls ? form->size : sizeof form->calls;
}

uint64_t td_form_hash(const td_form *form) {
    uint64_t hash = form->size;
    for (size_t at = 0; at + sizeof hash <= form_size(form); at += sizeof hash) {
        uint64_t word;
        memcpy(&word, (const char *)form->calls + at, sizeof word);
        hash = td_hash(hash, word);
    }
    return hash;
}

/* Random bytes would make nearly every number huge. */
static int64_t number(uint32_t raw) {
    return raw < PLAIN_BELOW ? raw : raw % SMALL;
}

static uint32_t raw_number(int64_t value) {
    return (uint32_t)td_max(0, td_min(value, PLAIN_BELOW - 1));
}

/* The wished-for member of a set, or the next one round. */
static int member(unsigned allowed, int wish, int count) {
    while (!(allowed >> wish % count & 1)) {
        wish++;
    }
    return wish % count;
}

/* Splits NAME=LIST, and returns the list or NULL. */
static const char *split_hint(const char *word, char name[TD_HINT_SIZE]) {
    const char *equals = strchr(word, '=');
    snprintf(name, TD_HINT_SIZE, "%.*s", (int)strcspn(word, "="), word);
    return equals ? equals + 1 : NULL;
}

static void set_item(td_tuning *tuning, const char *name, const char *list, int index) {
    char value[TD_HINT_SIZE];
    td_list_item(list, index % td_list_item(list, -1, value, sizeof value), value, sizeof value);
    td_tuning_set(tuning, name, value);
}

/* -1 if the list lacks the value. */
static int item_index(const char *list, const char *value) {
    char item[TD_HINT_SIZE];
    int count = list && value ? td_list_item(list, -1, item, sizeof item) : 0;
    for (int i = 0; i < count; i++) {
        td_list_item(list, i, item, sizeof item);
        if (strcmp(item, value) == 0) {
            return i;
        }
    }
    return -1;
}

static void decode_tuning(const td_space *space, const td_call_form *form, td_case *c) {
    const td_declared_words *menu = &space->hints[td_op_index(c->shape.op)];
    char text[TD_HINT_SIZE];
    for (int i = 0; i < menu->count && i < TD_FORM_HINTS; i++) {
        const char *list = form->hints[i] ? split_hint(menu->words[i], text) : NULL;
        if (list) {
            set_item(&c->tuning, text, list, form->hints[i] - 1);
        }
    }
    if (form->threads > 0 && form->threads <= MOST_THREADS) {
        snprintf(text, sizeof text, "%d", form->threads);
        td_tuning_set(&c->tuning, "threads", text);
    }
    for (int i = 0; i < space->pinned.count; i++) {
        set_item(&c->tuning, space->pinned.at[i].name, space->pinned.at[i].value, form->pinned[i]);
    }
}

static void encode_tuning(const td_space *space, const td_case *c, td_call_form *form) {
    const td_declared_words *menu = &space->hints[td_op_index(c->shape.op)];
    for (int i = 0; i < menu->count && i < TD_FORM_HINTS; i++) {
        char name[TD_HINT_SIZE];
        const char *list = split_hint(menu->words[i], name);
        form->hints[i] = (uint8_t)(item_index(list, td_tuning_get(&c->tuning, name)) + 1);
    }
    const char *threads = td_tuning_get(&c->tuning, "threads");
    form->threads = threads ? (uint8_t)strtol(threads, NULL, 10) : 0;
    for (int i = 0; i < space->pinned.count; i++) {
        const char *value = td_tuning_get(&c->tuning, space->pinned.at[i].name);
        form->pinned[i] = (uint8_t)td_max(0, item_index(space->pinned.at[i].value, value));
    }
}

static td_view decode_view(const td_view_form *form, const td_operand *operand) {
    td_view_recipe recipe = {.offset = number(form->offset)};
    unsigned left = (1U << operand->rank) - 1;
    for (int i = 0; i < operand->rank; i++) {
        recipe.order[i] = member(left, form->order[i], operand->rank);
        left &= ~(1U << recipe.order[i]);
        recipe.step[i] = td_max(1, form->step[i]);
        recipe.gap[i] = number(form->gap[i]);
    }
    return td_view_from(&recipe, operand);
}

static void decode_views(const td_call_form *form, td_case *c) {
    td_operands operands;
    td_shape_operands(&c->shape, c->dtype, &operands);
    for (int t = 0; t < operands.count; t++) {
        const td_operand *operand = &operands.at[t];
        if (form->views[t].set && operand->rank > 0 && operand->role != TD_TENSOR_OUTPUT) {
            c->views[t] = decode_view(&form->views[t], operand);
        }
    }
}

static void encode_views(const td_case *c, td_call_form *form) {
    td_operands operands;
    td_shape_operands(&c->shape, c->dtype, &operands);
    for (int t = 0; t < operands.count; t++) {
        if (!c->views[t].set) {
            continue;
        }
        td_view_recipe recipe = td_view_recipe_of(&c->views[t], &operands.at[t]);
        td_view_form *view = &form->views[t];
        *view = (td_view_form){.set = 1, .offset = raw_number(recipe.offset)};
        for (int i = 0; i < operands.at[t].rank; i++) {
            view->order[i] = (uint8_t)recipe.order[i];
            view->step[i] = (uint16_t)recipe.step[i];
            view->gap[i] = raw_number(recipe.gap[i]);
        }
    }
}

static bool is_affordable(const td_space *space, const td_case *c) {
    td_limits limits = {td_min(space->limits.elements, AFFORDABLE_ELEMENTS), space->limits.work};
    td_error why;
    return td_case_check(c, limits, &why) && td_cost(&c->shape, c->dtype) <= TD_AFFORDABLE_COST;
}

/* False once there is nothing left to halve. */
static bool halve_largest(td_shape *wish) {
    td_shape_field slots[TD_MAX_SHAPE_FIELDS];
    int64_t *largest = &wish->value[0][0];
    for (int i = td_shape_fields(wish, wish->op->param_count, slots) - 1; i >= 0; i--) {
        int64_t *value = &wish->value[slots[i].quantity][slots[i].axis];
        largest = *value > *largest ? value : largest;
    }
    *largest /= 2;
    return *largest > 0;
}

static void decode_shape(const td_space *space, const td_domain *domain, const td_call_form *form,
                         td_case *c) {
    td_shape wish = c->shape;
    wish.axes = wish.op->axes ? wish.op->axes : 1 + form->more_axes % TD_MAX_AXES;
    td_shape_field slots[TD_MAX_SHAPE_FIELDS];
    for (int i = td_shape_fields(&wish, wish.op->param_count, slots) - 1; i >= 0; i--) {
        wish.value[slots[i].quantity][slots[i].axis] = number(form->values[i]);
    }
    int cuts = 0;
    do {
        c->shape = wish;
        td_fit_to_domain(domain, c);
        if (is_affordable(space, c) && td_profile_line_takes(domain->line, c)) {
            return;
        }
    } while (++cuts < MOST_CUTS && halve_largest(&wish));
    c->shape = domain->simplest.shape;
    if (!is_affordable(space, c)) {
        c->dtype = domain->simplest.dtype;
        c->layout = domain->simplest.layout;
    }
}

static void decode_call(const td_space *space, const td_call_form *form, td_case *c) {
    const td_domain *domain = &space->domains[form->domain % space->count];
    const td_profile_line *line = domain->line;
    td_case_init(c, line->op);
    c->dtype = (td_dtype)member(line->dtypes, form->dtype, TD_DTYPES);
    c->layout = (td_layout)member(line->layouts, form->layout, TD_LAYOUTS);
    c->fill = (td_fill)member(line->fills, form->fill, TD_FILLS);
    c->guard = (td_guard)(form->guard % TD_GUARDS);
    c->seed = form->seed % (UINT64_C(1) << 53);
    decode_shape(space, domain, form, c);
    if (c->layout == TD_STRIDED) {
        decode_views(form, c);
        if (!is_affordable(space, c)) {
            memset(c->views, 0, sizeof c->views);
        }
    }
    decode_tuning(space, form, c);
}

td_case *td_form_decode(const td_space *space, const td_form *form, td_decoded *decoded) {
    size_t size = form_size(form);
    int count = (int)td_max(1, (int64_t)(size / sizeof(td_call_form)));
    for (int i = 0; i < count; i++) {
        td_call_form call = {0};
        memcpy(&call, &form->calls[i], size < sizeof call ? size : sizeof call);
        decode_call(space, &call, &decoded->calls[i]);
    }
    decoded->calls[0].before = count > 1 ? &decoded->calls[1] : NULL;
    decoded->calls[0].before_count = count - 1;
    return decoded->calls;
}

static int closest_domain(const td_space *space, const td_case *c) {
    const td_domain *exact =
        td_shape_check(&c->shape, c->dtype, NULL) ? td_space_domain(space, c) : NULL;
    if (exact) {
        return (int)(exact - space->domains);
    }
    int best = 0;
    unsigned best_score = 0;
    for (int i = 0; i < space->count; i++) {
        const td_profile_line *line = space->domains[i].line;
        unsigned score = 1 + (line->dtypes >> c->dtype & 1) + (line->layouts >> c->layout & 1);
        if (line->op == c->shape.op && score > best_score) {
            best = i;
            best_score = score;
        }
    }
    return best;
}

static void encode_call(const td_space *space, const td_case *c, td_call_form *form) {
    *form = (td_call_form){.domain = (uint16_t)closest_domain(space, c),
                           .dtype = (uint8_t)c->dtype,
                           .layout = (uint8_t)c->layout,
                           .fill = (uint8_t)c->fill,
                           .guard = (uint8_t)c->guard,
                           .more_axes = (uint8_t)(c->shape.axes - 1),
                           .seed = c->seed};
    td_shape_field slots[TD_MAX_SHAPE_FIELDS];
    for (int i = td_shape_fields(&c->shape, c->shape.op->param_count, slots) - 1; i >= 0; i--) {
        form->values[i] = raw_number(c->shape.value[slots[i].quantity][slots[i].axis]);
    }
    encode_tuning(space, c, form);
    if (c->layout == TD_STRIDED && td_shape_check(&c->shape, c->dtype, NULL)) {
        encode_views(c, form);
    }
}

void td_form_encode(const td_space *space, const td_case *c, td_form *form) {
    int count = (int)td_min(c->before_count + 1, TD_FORM_CALLS);
    for (int i = 0; i < count; i++) {
        encode_call(space, i == 0 ? c : &c->before[i - 1], &form->calls[i]);
    }
    form->size = (size_t)count * sizeof(td_call_form);
}
