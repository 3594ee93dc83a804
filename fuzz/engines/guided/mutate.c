#include "fuzz/engines/guided/mutate.h"

#include <string.h>

#include "fuzz/generate/case_metrics.h"
#include "fuzz/generate/generate.h"
#include "fuzz/generate/random.h"
#include "fuzz/generate/views.h"

enum {
    CHEAP_COST = 50000,
    COMPARED_ALLOWANCE = 16,
    FRESH_ALLOWANCE = 4,
    TRIES = 6,
    FRESH_PERCENT = 20
};
enum { SEEDS = 1000000 };

typedef struct {
    const td_space *space;
    const td_comparisons *comparisons;
    td_random *random;
    const td_case *other; /* or NULL */
    bool compared;        /* a comparison asked for this case */
} mutation;

typedef void move(mutation *m, td_case *c);

static td_shape_field draw_slot(td_random *random, const td_shape *shape, int quantities) {
    td_shape_field slots[TD_MAX_SHAPE_FIELDS];
    return slots[td_random_below(random, td_shape_fields(shape, quantities, slots))];
}

static void set_slot(td_shape *shape, td_shape_field slot, int64_t value) {
    const td_quantity *quantity = &shape->op->quantities[slot.quantity];
    td_shape_set(shape, slot.quantity, slot.axis,
                 td_max(td_quantity_min(quantity), td_min(value, td_quantity_max(quantity))));
}

static void to_tile_edge(mutation *m, td_case *c) {
    td_shape_field slot = draw_slot(m->random, &c->shape, c->shape.op->quantity_count);
    td_role role = c->shape.op->quantities[slot.quantity].role;
    bool tiled = role == TD_ROLE_CHANNELS || role == TD_ROLE_SIZE || role == TD_ROLE_PRODUCT;
    if (td_chance(m->random, 4)) {
        set_slot(&c->shape, slot, td_draw_huge(m->random));
    } else {
        set_slot(&c->shape, slot,
                 tiled ? td_draw_tile_edge(m->random) : td_draw_value(m->random, role));
    }
}

static void to_any_value(mutation *m, td_case *c) {
    set_slot(&c->shape, draw_slot(m->random, &c->shape, c->shape.op->param_count),
             td_random_below(m->random, INT64_C(8) << td_random_below(m->random, 5)));
}

static void nudge(mutation *m, td_case *c) {
    td_shape_field slot = draw_slot(m->random, &c->shape, c->shape.op->quantity_count);
    int64_t value = td_shape_get(&c->shape, slot.quantity, slot.axis);
    set_slot(&c->shape, slot, value + (td_chance(m->random, 50) ? 1 : -1));
}

static void simplify(mutation *m, td_case *c) {
    td_shape_field slot = draw_slot(m->random, &c->shape, c->shape.op->param_count);
    set_slot(&c->shape, slot, c->shape.op->quantities[slot.quantity].default_value);
}

/* Another divisor of the same channels. */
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

/* The output keeps its extent. */
static void move_pad(mutation *m, td_case *c) {
    const td_op *op = c->shape.op;
    int first = td_param_with_role(op, TD_ROLE_PAD);
    if (td_paired_quantity(op, first) == first) {
        nudge(m, c);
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

static void splice(mutation *m, td_case *c) {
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
    c->fill = (td_fill)td_random_below(m->random, TD_FILLS);
    c->seed = (uint64_t)td_random_below(m->random, SEEDS);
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

static move *draw_move(td_random *random) {
    static move *const moves[] = {to_tile_edge,  to_any_value, nudge,       simplify,
                                  split_groups,  move_pad,     splice,      follow_comparison,
                                  change_format, change_data,  change_hints};
    static const int weights[TD_COUNT(moves)] = {14, 14, 8, 10, 4, 4, 10, 18, 6, 8, 6};
    return moves[td_random_weighted(random, weights, TD_COUNT(moves))];
}

/* The moves need a valid shape, which a trip through the form restores. */
static void make_move(mutation *m, td_form *form, td_decoded *decoded) {
    td_case *c = decoded->calls;
    td_view_form views[TD_MAX_TENSORS];
    bool redraw_views = c->layout != TD_STRIDED || td_chance(m->random, 20);
    td_form_encode(m->space, c, form);
    memcpy(views, form->calls[0].views, sizeof views);
    draw_move(m->random)(m, c);
    memset(c->views, 0, sizeof c->views);
    td_form_encode(m->space, c, form);
    memcpy(form->calls[0].views, views, sizeof views);
    td_form_decode(m->space, form, decoded);
    if (redraw_views) {
        td_draw_views(c, m->random);
    }
}

/* A case that costs n times its allowance is kept once in n times. */
static bool is_worth_it(td_random *random, const td_case *c, int64_t allowance) {
    return td_random_below(random, td_cost(&c->shape, c->dtype) + 1) < allowance * CHEAP_COST;
}

static bool try_fresh(mutation *m, td_form *form) {
    td_case c;
    td_error out_of_memory;
    bool ok = td_generate(m->space, m->random->key, m->random->counter++, &c, &out_of_memory);
    if (ok) {
        td_form_encode(m->space, &c, form);
        ok = is_worth_it(m->random, &c, FRESH_ALLOWANCE);
    }
    td_case_free(&c);
    return ok;
}

static bool try_moves(mutation *m, const td_form *from, td_form *to) {
    td_decoded decoded;
    td_case *c = td_form_decode(m->space, from, &decoded);
    if (c->before_count > 0 && td_chance(m->random, 70)) {
        c->before_count = 0;
    }
    m->compared = false;
    do {
        make_move(m, to, &decoded);
    } while (td_chance(m->random, 35));
    td_form_encode(m->space, c, to);
    return is_worth_it(m->random, c, m->compared ? COMPARED_ALLOWANCE : 1);
}

void td_mutate(const td_space *space, const td_comparisons *comparisons, td_random *random,
               td_form *form, const td_form *other) {
    td_decoded mate;
    mutation m = {space, comparisons, random, other ? td_form_decode(space, other, &mate) : NULL,
                  false};
    bool fresh = form->size < sizeof(td_call_form) || td_chance(random, FRESH_PERCENT);
    for (int attempt = 0; !fresh && attempt < TRIES; attempt++) {
        td_form changed;
        if (try_moves(&m, form, &changed)) {
            td_form_set(form, changed.calls, changed.size);
            return;
        }
    }
    for (int attempt = 0; attempt < TRIES; attempt++) {
        if (try_fresh(&m, form)) {
            return;
        }
    }
}
