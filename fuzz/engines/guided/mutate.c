#include "fuzz/engines/guided/mutate.h"

#include <string.h>

#include "fuzz/generate/case_metrics.h"
#include "fuzz/generate/generate.h"
#include "fuzz/generate/random.h"
#include "fuzz/generate/views.h"

/* Costly cases slow the search, so accept_by_cost rejects most. Costs are estimated nanoseconds. */
enum {
    CHEAP_COST = 50000,      /* the td_cost up to which any mutant is accepted */
    COMPARED_ALLOWANCE = 16, /* multiplies that for a mutant that satisfies a comparison */
    NEW_CASE_ALLOWANCE = 4   /* multiplies it for a newly generated case */
};
enum { TRIES = 6, NEW_CASE_PERCENT = 20, FAR_VIEW_PERCENT = 5, DATA_SEEDS = 1000000 };

typedef struct {
    const td_space *space;
    const td_comparisons *comparisons;
    td_random *random;
    const td_case *other; /* the second parent of a crossover, or NULL */
    bool compared;        /* a value was taken from a traced comparison */
} mutation;

typedef void mutator(mutation *m, td_case *c);

static td_shape_field draw_field(td_random *random, const td_shape *shape, int quantities) {
    td_shape_field fields[TD_MAX_SHAPE_FIELDS];
    return fields[td_random_below(random, td_shape_fields(shape, quantities, fields))];
}

static void set_field(td_shape *shape, td_shape_field field, int64_t value) {
    const td_quantity *quantity = &shape->op->quantities[field.quantity];
    td_shape_set(shape, field.quantity, field.axis,
                 td_max(td_quantity_min(quantity), td_min(value, td_quantity_max(quantity))));
}

/* Each mutator changes the case in one way. td_chance takes a percentage. */
static void to_tile_edge(mutation *m, td_case *c) {
    td_shape_field field = draw_field(m->random, &c->shape, c->shape.op->quantity_count);
    const td_quantity *quantity = &c->shape.op->quantities[field.quantity];
    td_role role = quantity->role;
    bool tiled = td_is_extent(role) || role == TD_ROLE_PRODUCT;
    if (role == TD_ROLE_REAL) {
        set_field(&c->shape, field, td_draw_real(m->random, quantity->min, quantity->max));
    } else if (role == TD_ROLE_VALUE && quantity->max < TD_MAX_VALUE) {
        set_field(&c->shape, field, td_draw_in_range(m->random, quantity->min, quantity->max));
    } else if (td_chance(m->random, 4)) {
        set_field(&c->shape, field,
                  (INT64_C(256) << td_random_below(m->random, 9)) +
                      td_random_between(m->random, -1, 2));
    } else {
        set_field(&c->shape, field,
                  tiled ? td_draw_tile_edge(m->random) : td_draw_value(m->random, role));
    }
}

static void to_any_value(mutation *m, td_case *c) {
    set_field(&c->shape, draw_field(m->random, &c->shape, c->shape.op->param_count),
              td_random_below(m->random, INT64_C(8) << td_random_below(m->random, 5)));
}

static void step_by_one(mutation *m, td_case *c) {
    td_shape_field field = draw_field(m->random, &c->shape, c->shape.op->quantity_count);
    int64_t value = td_shape_get(&c->shape, field.quantity, field.axis);
    set_field(&c->shape, field, value + (td_chance(m->random, 50) ? 1 : -1));
}

static void to_default(mutation *m, td_case *c) {
    td_shape_field field = draw_field(m->random, &c->shape, c->shape.op->param_count);
    set_field(&c->shape, field, c->shape.op->quantities[field.quantity].default_value);
}

/* Sets the number of groups to another divisor of the channels. */
static void split_groups(mutation *m, td_case *c) {
    const td_op *op = c->shape.op;
    const td_rule *rule =
        op->rule_count ? &op->rules[td_random_below(m->random, op->rule_count)] : NULL;
    if (!rule || rule->kind != TD_RULE_MULTIPLE) {
        to_tile_edge(m, c);
        return;
    }
    int64_t channels = c->shape.value[rule->subject][0];
    int64_t groups = td_random_between(m->random, 1, channels);
    while (channels % groups != 0) {
        groups--;
    }
    c->shape.value[rule->other][0] = td_chance(m->random, 50) ? groups : channels / groups;
}

/* Moves padding between the two ends of an axis, which keeps the output's extent. */
static void shift_padding(mutation *m, td_case *c) {
    const td_op *op = c->shape.op;
    int first = td_param_with_role(op, TD_ROLE_PAD);
    if (td_paired_quantity(op, first) == first) {
        step_by_one(m, c);
        return;
    }
    int64_t axis = td_random_below(m->random, c->shape.axes);
    int64_t *begin = &c->shape.value[first][axis], *end = &c->shape.value[first + 1][axis];
    int64_t total = td_max(*begin + *end, 1);
    *begin = td_chance(m->random, 50) ? *end : td_random_between(m->random, 0, total);
    *end = total - *begin;
}

static void follow_comparison(mutation *m, td_case *c) {
    if (td_comparisons_apply(m->comparisons, m->random, &c->shape)) {
        m->compared = true;
    } else {
        to_any_value(m, c);
    }
}

static void cross_over(mutation *m, td_case *c) {
    const td_case *other = m->other;
    if (!other) {
        to_tile_edge(m, c);
        return;
    }
    c->dtype = td_chance(m->random, 30) ? other->dtype : c->dtype;
    c->layout = td_chance(m->random, 30) ? other->layout : c->layout;
    c->tuning = td_chance(m->random, 50) ? other->tuning : c->tuning;
    const td_op *op = c->shape.op;
    for (int p = 0; other->shape.op == op && p < op->param_count; p++) {
        for (int axis = 0; axis < td_min(td_shape_width(&c->shape, p), other->shape.axes); axis++) {
            if (td_chance(m->random, 40)) {
                c->shape.value[p][axis] = other->shape.value[p][axis];
            }
        }
    }
}

static void change_format(mutation *m, td_case *c) {
    if (td_chance(m->random, 50)) {
        c->dtype = (td_dtype)td_random_below(m->random, TD_DTYPES);
    } else {
        c->layout = (td_layout)td_random_below(m->random, TD_LAYOUTS);
    }
}

static void change_data(mutation *m, td_case *c) {
    c->fill = (td_fill)td_random_below(m->random, td_usual_fills(c->shape.op));
    c->seed = (uint64_t)td_random_below(m->random, DATA_SEEDS);
    c->guard = (td_guard)td_random_between(m->random, TD_GUARD_END, TD_GUARD_SHIFTED);
}

static void change_hints(mutation *m, td_case *c) {
    td_tuning old = c->tuning;
    td_draw_tuning(m->space, m->random, c);
    for (int i = 0; i < old.count; i++) {
        if (td_chance(m->random, 70)) {
            td_tuning_set(&c->tuning, old.at[i].name, old.at[i].value);
        }
    }
}

static mutator *draw_mutator(td_random *random) {
    static mutator *const mutators[] = {
        to_tile_edge, to_any_value,      step_by_one,   to_default,  split_groups, shift_padding,
        cross_over,   follow_comparison, change_format, change_data, change_hints};
    /* Relative frequencies, in the order above. */
    static const int weights[TD_COUNT(mutators)] = {14, 14, 8, 10, 4, 4, 10, 18, 6, 8, 6};
    return mutators[td_random_weighted(random, weights, TD_COUNT(mutators))];
}

/* Applies one random mutation. It may leave the shape invalid, so the case is then encoded and
 * decoded, which repairs it. The views are carried over as their encoding, which suits any shape.
 */
static void mutate_once(mutation *m, td_encoded_case *encoded, td_decoded_case *decoded) {
    td_case *c = decoded->calls;
    td_encoded_view views[TD_MAX_TENSORS];
    bool redraw_views = c->layout != TD_STRIDED || td_chance(m->random, 20);
    td_encode_case(m->space, c, encoded);
    memcpy(views, encoded->calls[0].views, sizeof views);
    (c->shape.op->param_count > 0 ? draw_mutator(m->random) : change_data)(m, c);
    memset(c->views, 0, sizeof c->views);
    td_encode_case(m->space, c, encoded);
    memcpy(encoded->calls[0].views, views, sizeof views);
    /* Without its views, the encoding was cut short of them. */
    encoded->size = encoded->size < sizeof *encoded->calls ? sizeof *encoded->calls : encoded->size;
    td_decode_case(m->space, encoded, decoded);
    if (redraw_views) {
        td_draw_views(c, m->random);
        /* Decoding undoes the broadcasts and far views that the profile does not take. */
        td_draw_broadcasts(c, m->random);
        if (c->layout == TD_STRIDED && td_chance(m->random, FAR_VIEW_PERCENT)) {
            td_draw_far_view(c, m->random);
        }
    }
}

/* A case that costs n times `allowance * CHEAP_COST` is accepted with probability 1/n. */
static bool accept_by_cost(td_random *random, const td_case *c, int64_t allowance) {
    return td_random_below(random, td_cost(&c->shape, c->dtype) + 1) < allowance * CHEAP_COST;
}

static bool try_new_case(mutation *m, td_encoded_case *encoded) {
    td_case c;
    td_error out_of_memory;
    bool ok = td_generate(m->space, m->random->key, (uint64_t)td_random_below(m->random, INT32_MAX),
                          &c, &out_of_memory);
    if (ok) {
        td_encode_case(m->space, &c, encoded);
        ok = accept_by_cost(m->random, &c, NEW_CASE_ALLOWANCE);
    }
    td_case_free(&c);
    return ok;
}

static bool try_mutant(mutation *m, const td_encoded_case *from, td_encoded_case *to) {
    td_decoded_case decoded;
    td_case *c = td_decode_case(m->space, from, &decoded);
    if (c->before_count > 0 && td_chance(m->random, 70)) {
        c->before_count = 0;
    }
    m->compared = false;
    do {
        mutate_once(m, to, &decoded);
    } while (td_chance(m->random, 35));
    td_encode_case(m->space, c, to);
    return accept_by_cost(m->random, c, m->compared ? COMPARED_ALLOWANCE : 1);
}

void td_mutate(const td_space *space, const td_comparisons *comparisons, td_random *random,
               td_encoded_case *encoded, const td_encoded_case *other) {
    td_decoded_case decoded_other;
    mutation m = {space, comparisons, random,
                  other ? td_decode_case(space, other, &decoded_other) : NULL, false};
    bool generate = encoded->size < TD_MIN_ENCODED_SIZE || td_chance(random, NEW_CASE_PERCENT);
    for (int attempt = 0; !generate && attempt < TRIES; attempt++) {
        td_encoded_case changed;
        if (try_mutant(&m, encoded, &changed)) {
            td_encoded_case_set(encoded, changed.calls, changed.size);
            return;
        }
    }
    for (int attempt = 0; attempt < TRIES; attempt++) {
        if (try_new_case(&m, encoded)) {
            return;
        }
    }
}
