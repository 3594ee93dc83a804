#include "fuzz/engines/guided/encoding.h"

#include <stdlib.h>
#include <string.h>

#include "core/layout.h"
#include "fuzz/generate/case_metrics.h"
#include "fuzz/generate/views.h"

enum { RAW_NUMBER_LIMIT = 1 << 22, SMALL_RANGE = 32 };
enum { MAX_THREADS = 8, MAX_HALVINGS = 256 };
_Static_assert(MAX_THREADS <= 9, "decode_tuning writes one digit");

void td_encoded_case_set(td_encoded_case *encoded, const void *bytes, size_t size) {
    encoded->size = size < sizeof encoded->calls ? size : sizeof encoded->calls;
    if (size > 0) {
        memcpy(encoded->calls, bytes, encoded->size);
    }
}

static size_t clamped_size(const td_encoded_case *encoded) {
    return encoded->size < sizeof encoded->calls ? encoded->size : sizeof encoded->calls;
}

bool td_encoded_case_equals(const td_encoded_case *encoded, const void *bytes, size_t size) {
    return clamped_size(encoded) == size && memcmp(encoded->calls, bytes, size) == 0;
}

uint64_t td_encoded_case_hash(const td_encoded_case *encoded) {
    uint64_t hash = encoded->size;
    for (size_t at = 0; at + sizeof hash <= clamped_size(encoded); at += sizeof hash) {
        uint64_t word;
        memcpy(&word, (const char *)encoded->calls + at, sizeof word);
        hash = td_hash(hash, word);
    }
    return hash;
}

/* Random bytes would make nearly every number huge, so a huge one is reduced into a small range. */
static int64_t decode_number(uint32_t raw) {
    return raw < RAW_NUMBER_LIMIT ? raw : raw % SMALL_RANGE;
}

static uint32_t encode_number(int64_t value) {
    return (uint32_t)td_max(0, td_min(value, RAW_NUMBER_LIMIT - 1));
}

/* Whether a parameter may be negative or huge in a small case, so that it is stored as it is. */
static bool is_stored_whole(const td_op *op, int param) {
    return op->quantities[param].role == TD_ROLE_REAL ||
           op->quantities[param].role == TD_ROLE_VALUE;
}

/* Returns the first member of the bit set `allowed` from `requested` onwards, wrapping at `count`.
 */
static int nearest_allowed(unsigned allowed, int requested, int count) {
    while (!(allowed >> requested % count & 1)) {
        requested++;
    }
    return requested % count;
}

/* Splits NAME=LIST, and returns the list or NULL. */
static const char *split_hint(const char *word, char name[TD_HINT_SIZE]) {
    const char *end = strchrnul(word, '=');
    td_copy_text(name, TD_HINT_SIZE, word, (size_t)(end - word));
    return *end ? end + 1 : NULL;
}

static void set_item(td_tuning *tuning, const char *name, const char *list, int index) {
    char value[TD_HINT_SIZE];
    td_list_item(list, index % td_list_item(list, -1, value, sizeof value), value, sizeof value);
    td_tuning_set(tuning, name, value);
}

static int item_index(const char *list, const char *value) {
    size_t length = value ? strlen(value) : 0;
    for (int i = 0; list && value; i++) {
        const char *end = strchrnul(list, ',');
        if ((size_t)(end - list) == length && memcmp(list, value, length) == 0) {
            return i;
        }
        list = *end ? end + 1 : NULL;
    }
    return -1;
}

static void decode_tuning(const td_space *space, const td_encoded_call *encoded, td_case *c) {
    const td_declared_words *hints = &space->hints[td_op_index(c->shape.op)];
    char text[TD_HINT_SIZE];
    /* Those that --only names go in first, as in td_draw_tuning. */
    for (int i = 0; i < space->pinned.count; i++) {
        set_item(&c->tuning, space->pinned.at[i].name, space->pinned.at[i].value,
                 encoded->pinned[i]);
    }
    for (int i = 0; i < hints->count && i < TD_ENCODED_HINTS; i++) {
        const char *list = encoded->hints[i] ? split_hint(hints->words[i], text) : NULL;
        if (list && !td_tuning_get(&c->tuning, text)) {
            set_item(&c->tuning, text, list, encoded->hints[i] - 1);
        }
    }
    if (encoded->threads > 0 && encoded->threads <= MAX_THREADS &&
        !td_tuning_get(&c->tuning, "threads")) {
        td_tuning_set(&c->tuning, "threads", (char[]){(char)('0' + encoded->threads), '\0'});
    }
}

static void encode_tuning(const td_space *space, const td_case *c, td_encoded_call *encoded) {
    const td_declared_words *hints = &space->hints[td_op_index(c->shape.op)];
    for (int i = 0; i < hints->count && i < TD_ENCODED_HINTS; i++) {
        char name[TD_HINT_SIZE];
        const char *list = split_hint(hints->words[i], name);
        encoded->hints[i] = (uint8_t)(item_index(list, td_tuning_get(&c->tuning, name)) + 1);
    }
    const char *threads = td_tuning_get(&c->tuning, "threads");
    encoded->threads = threads ? (uint8_t)strtol(threads, NULL, 10) : 0;
    for (int i = 0; i < space->pinned.count; i++) {
        const char *value = td_tuning_get(&c->tuning, space->pinned.at[i].name);
        encoded->pinned[i] = (uint8_t)td_max(0, item_index(space->pinned.at[i].value, value));
    }
}

static td_view decode_view(const td_encoded_view *encoded, const td_operand *operand,
                           bool may_broadcast, bool may_be_far) {
    td_view_recipe recipe = {.offset = decode_number(encoded->offset)};
    uint64_t reach = (uint64_t)encoded->reach_high << 32 | encoded->reach_low;
    if (may_be_far && reach > TD_FAR_SPAN && reach < TD_MAX_FAR_SPAN) {
        recipe.reach = (int64_t)reach;
    }
    unsigned left = (1U << operand->rank) - 1;
    for (int i = 0; i < operand->rank; i++) {
        recipe.order[i] = nearest_allowed(left, encoded->order[i], operand->rank);
        left &= ~(1U << recipe.order[i]);
        recipe.step[i] = td_max(may_broadcast ? 0 : 1, encoded->step[i]);
        recipe.gap[i] = decode_number(encoded->gap[i]);
    }
    return td_view_from(&recipe, operand);
}

static void decode_views(const td_profile_line *line, const td_encoded_call *encoded, td_case *c) {
    td_operands operands;
    td_shape_operands(&c->shape, c->dtype, &operands);
    for (int t = 0; t < operands.count; t++) {
        const td_operand *operand = &operands.at[t];
        if (encoded->views[t].set && operand->rank > 0 && operand->role != TD_TENSOR_OUTPUT) {
            c->views[t] = decode_view(&encoded->views[t], operand,
                                      line->contract.broadcast && td_may_broadcast(line->op, t),
                                      line->far_views & TD_WITH_FAR_VIEW);
        }
    }
}

static void encode_views(const td_case *c, td_encoded_call *encoded) {
    td_operands operands;
    td_shape_operands(&c->shape, c->dtype, &operands);
    for (int t = 0; t < operands.count; t++) {
        if (!c->views[t].set) {
            continue;
        }
        td_view_recipe recipe = td_view_recipe_of(&c->views[t], &operands.at[t]);
        td_encoded_view *view = &encoded->views[t];
        *view = (td_encoded_view){.set = 1,
                                  .offset = encode_number(recipe.offset),
                                  .reach_high = (uint32_t)(recipe.reach >> 32),
                                  .reach_low = (uint32_t)recipe.reach};
        for (int i = 0; i < operands.at[t].rank; i++) {
            view->order[i] = (uint8_t)recipe.order[i];
            view->step[i] = (uint16_t)recipe.step[i];
            view->gap[i] = encode_number(recipe.gap[i]);
        }
    }
}

static bool is_within_limits(const td_space *space, const td_case *c) {
    td_limits limits = {td_min(space->limits.elements, TD_MAX_DECODED_ELEMENTS),
                        space->limits.work};
    td_error why;
    return td_case_check(c, limits, &why) && td_cost(&c->shape, c->dtype) <= TD_MAX_DECODED_COST;
}

/* Halves the largest parameter. Returns false once there is nothing left to halve. */
static bool halve_largest(td_shape *requested) {
    td_shape_field fields[TD_MAX_SHAPE_FIELDS];
    int64_t none = 0, *largest = &none;
    for (int i = td_shape_fields(requested, requested->op->param_count, fields) - 1; i >= 0; i--) {
        int64_t *value = &requested->value[fields[i].quantity][fields[i].axis];
        bool is_real = requested->op->quantities[fields[i].quantity].role == TD_ROLE_REAL;
        largest = *value > *largest && !is_real ? value : largest;
    }
    *largest /= 2;
    return *largest > 0;
}

/* Fits the stored parameters to the domain (generate/repair.h), and halves the largest until the
 * case is small enough. If that fails, it takes the domain's simplest shape. */
static void decode_shape(const td_space *space, const td_domain *domain,
                         const td_encoded_call *encoded, td_case *c) {
    td_shape requested = c->shape;
    requested.axes =
        requested.op->axes ? requested.op->axes : 1 + encoded->axes_minus_one % TD_MAX_AXES;
    td_shape_field fields[TD_MAX_SHAPE_FIELDS];
    for (int i = td_shape_fields(&requested, requested.op->param_count, fields) - 1; i >= 0; i--) {
        requested.value[fields[i].quantity][fields[i].axis] =
            is_stored_whole(requested.op, fields[i].quantity) ? (int32_t)encoded->values[i]
                                                              : decode_number(encoded->values[i]);
    }
    int halvings = 0;
    do {
        c->shape = requested;
        td_fit_to_domain(domain, c);
        if (is_within_limits(space, c) && td_profile_line_takes(domain->line, c)) {
            return;
        }
    } while (++halvings < MAX_HALVINGS && halve_largest(&requested));
    c->shape = domain->simplest.shape;
    if (!is_within_limits(space, c)) {
        c->dtype = domain->simplest.dtype;
        c->layout = domain->simplest.layout;
    }
}

static void decode_call(const td_space *space, const td_encoded_call *encoded, td_case *c) {
    const td_domain *domain = &space->domains[encoded->domain % space->count];
    const td_profile_line *line = domain->line;
    td_case_init(c, line->op);
    c->dtype = (td_dtype)nearest_allowed(line->dtypes, encoded->dtype, TD_DTYPES);
    c->layout = (td_layout)nearest_allowed(line->layouts, encoded->layout, TD_LAYOUTS);
    c->fill = (td_fill)nearest_allowed(line->fills, encoded->fill, TD_FILLS);
    c->guard = (td_guard)(encoded->guard % TD_GUARDS);
    c->seed = encoded->seed % (UINT64_C(1) << 53); /* a JSON number holds 53 bits exactly */
    decode_shape(space, domain, encoded, c);
    if (c->layout == TD_STRIDED) {
        decode_views(line, encoded, c);
        if (!is_within_limits(space, c)) {
            memset(c->views, 0, sizeof c->views);
        }
    }
    decode_tuning(space, encoded, c);
}

td_case *td_decode_case(const td_space *space, const td_encoded_case *encoded,
                        td_decoded_case *decoded) {
    size_t size = clamped_size(encoded);
    int count = (int)td_max(1, td_ceil_div((int64_t)size, sizeof(td_encoded_call)));
    for (int i = 0; i < count; i++, size -= sizeof(td_encoded_call)) {
        td_encoded_call call = {0};
        memcpy(&call, &encoded->calls[i], size < sizeof call ? size : sizeof call);
        decode_call(space, &call, &decoded->calls[i]);
    }
    decoded->calls[0].before = count > 1 ? &decoded->calls[1] : NULL;
    decoded->calls[0].before_count = count - 1;
    return decoded->calls;
}

/* Returns the domain that holds the case, or else the one of its operator that best matches its
 * type and layout. */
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

static void encode_call(const td_space *space, const td_case *c, td_encoded_call *encoded) {
    *encoded = (td_encoded_call){.domain = (uint16_t)closest_domain(space, c),
                                 .dtype = (uint8_t)c->dtype,
                                 .layout = (uint8_t)c->layout,
                                 .fill = (uint8_t)c->fill,
                                 .guard = (uint8_t)c->guard,
                                 .axes_minus_one = (uint8_t)(c->shape.axes - 1),
                                 .seed = c->seed};
    td_shape_field fields[TD_MAX_SHAPE_FIELDS];
    for (int i = td_shape_fields(&c->shape, c->shape.op->param_count, fields) - 1; i >= 0; i--) {
        int64_t value = c->shape.value[fields[i].quantity][fields[i].axis];
        encoded->values[i] = is_stored_whole(c->shape.op, fields[i].quantity)
                                 ? (uint32_t)value
                                 : encode_number(value);
    }
    encode_tuning(space, c, encoded);
    if (c->layout == TD_STRIDED && td_shape_check(&c->shape, c->dtype, NULL)) {
        encode_views(c, encoded);
    }
}

void td_encode_case(const td_space *space, const td_case *c, td_encoded_case *encoded) {
    int count = (int)td_min(c->before_count + 1, TD_ENCODED_CALLS);
    for (int i = 0; i < count; i++) {
        encode_call(space, i == 0 ? c : &c->before[i - 1], &encoded->calls[i]);
    }
    /* Views are most of a call's bytes, which the engines copy, hash and store. */
    const td_encoded_call *last = &encoded->calls[count - 1];
    int views = TD_MAX_TENSORS;
    while (views > 0 && !last->views[views - 1].set) {
        views--;
    }
    encoded->size = (size_t)((const char *)(last->views + views) - (const char *)encoded->calls);
}
