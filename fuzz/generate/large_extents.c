#include "fuzz/generate/large_extents.h"

#include "core/signature/signature.h"
#include "fuzz/generate/case_metrics.h"
#include "fuzz/generate/reach.h"

/* ---- Which fields kernels tile. ---- */

/* Weights of a signature's parameters, by the axes that they lie on. */
enum { SUMMED_AXIS = 36, LAST_AXIS = 28, LAST_BUT_ONE_AXIS = 22, OUTER_AXIS = 6 };

static int tiling_weight(const td_signature *signature, uint32_t params) {
    uint32_t last = 0, last_but_one = 0, kept = 0;
    for (int t = 0; t < signature->tensor_count; t++) {
        const td_signature_tensor *tensor = &signature->tensors[t];
        for (int axis = 0; axis < tensor->rank; axis++) {
            uint32_t in_axis = tensor->extents[axis]->params;
            last |= axis == tensor->rank - 1 ? in_axis : 0;
            last_but_one |= axis == tensor->rank - 2 ? in_axis : 0;
            kept |= tensor->is_output ? in_axis : 0;
        }
    }
    return params & ~kept          ? SUMMED_AXIS
           : params & last         ? LAST_AXIS
           : params & last_but_one ? LAST_BUT_ONE_AXIS
                                   : OUTER_AXIS;
}

static int enlarging_weight(const td_op *op, int q) {
    static const int role_weights[TD_ROLES] = {
        [TD_ROLE_BATCH] = 6,   [TD_ROLE_CHANNELS] = 10, [TD_ROLE_GROUPS] = 5,   [TD_ROLE_SIZE] = 15,
        [TD_ROLE_KERNEL] = 4,  [TD_ROLE_STRIDE] = 2,    [TD_ROLE_DILATION] = 2, [TD_ROLE_PAD] = 3,
        [TD_ROLE_PRODUCT] = 6, [TD_ROLE_VALUE] = 2};
    const td_quantity *quantity = &op->quantities[q];
    if (quantity->role == TD_ROLE_EXTENT) {
        return tiling_weight(op->signature,
                             quantity->formula ? quantity->formula->params : UINT32_C(1) << q);
    }
    return quantity->formula ? 2 : role_weights[quantity->role];
}

/* Gives each field of the request a weight, or 0 if its range ends below `value`. The axes of a
 * list share its quantity's weight, with a little more for the innermost. */
static void enlarging_weights(const td_shape_request *request, int64_t value, int *weights) {
    const td_op *op = request->simplest.op;
    for (int i = 0; i < request->count; i++) {
        td_shape_field field = request->at[i].field;
        int width = td_shape_width(&request->simplest, field.quantity);
        int percent = 80 / width + (field.axis == width - 1 ? 20 : 0);
        weights[i] = td_quantity_max(&op->quantities[field.quantity]) < value
                         ? 0
                         : percent * enlarging_weight(op, field.quantity);
    }
}

/* Gives every extent (reach.h) the same weight, so that even the least likely pairs come up. An
 * output size stands in for its input size, which a stride would divide. */
static void even_weights(const td_shape_request *request, int *weights) {
    const td_op *op = request->simplest.op;
    td_extents extents = td_extents_of(op);
    int output_size = td_derived_with_role(op, TD_ROLE_SIZE);
    memset(weights, 0, (size_t)request->count * sizeof *weights);
    for (const td_shape_field *extent = extents.at; extent < extents.at + extents.count; extent++) {
        bool is_size = op->quantities[extent->quantity].role == TD_ROLE_SIZE && output_size >= 0;
        for (int i = 0; i < request->count; i++) {
            td_shape_field field = request->at[i].field;
            weights[i] += field.quantity == (is_size ? output_size : extent->quantity) &&
                          field.axis == extent->axis;
        }
    }
}

void td_enlarge_a_field(td_shape_request *request, td_random *random, int64_t value) {
    int weights[TD_MAX_SHAPE_FIELDS];
    enlarging_weights(request, value, weights);
    int i = td_random_weighted(random, weights, request->count);
    if (i >= 0) {
        td_shape_request_set_essential(request, request->at[i].field, value);
    }
}

/* ---- Growing them. ---- */

/* A grown field starts near 2^FIRST_EXPONENT. One that cannot reach LEAST_LARGE is not chosen. */
enum { MAX_GROWN = 16, FIRST_EXPONENT = 1, LAST_EXPONENT = 23, LEAST_LARGE = 17 };

/* Where a value lies beside a power of two: at eighths/8 of it, plus `tail`. */
typedef struct {
    int eighths;
    int64_t tail;
} tile_position;

/* Fields double in turn, so that their exponents stay in proportion to their shares. */
typedef struct {
    int index; /* in the request */
    int share, exponent;
    tile_position position;
    bool is_done;
} grown_field;

typedef struct {
    td_shape_request *wanted; /* what was requested before */
    td_shape_request request; /* at first only the essential part of that */
    const td_domain *domain;
    td_case *c;
    int count;
    grown_field at[MAX_GROWN];
} growth;

static void start_growth(growth *g, td_shape_request *wanted, const td_domain *domain, td_case *c) {
    g->wanted = wanted;
    g->request = *wanted;
    g->domain = domain;
    g->c = c;
    g->count = 0;
    for (int i = 0; i < wanted->count; i++) {
        if (!wanted->at[i].essential) {
            g->request.at[i].value = TD_NOT_REQUESTED;
        }
    }
}

/* Builds the requested shape. A shape that needs too much memory has no finite cost. */
static int64_t build(growth *g) {
    bool fits;
    td_shape_request_build(&g->request, g->domain, g->c);
    int64_t cost = td_cost_as_stored(g->c, &fits);
    return fits ? cost : INT64_MAX;
}

static int64_t built_value(const growth *g, td_shape_field field) {
    return field.axis < td_shape_width(&g->c->shape, field.quantity)
               ? td_shape_get(&g->c->shape, field.quantity, field.axis)
               : 0;
}

/* Mostly just past a power of two: that is the cheapest value beyond a threshold, and has a tail in
 * every tile size. The others are one short of a tile, whole tiles, and tails of any length. */
static int64_t draw_tail(td_random *random) {
    static const int weights[] = {7, 25, 38, 15, 15};
    const int64_t tails[] = {-1, 0, 1, td_random_between(random, 2, 7),
                             td_random_between(random, 8, 127)};
    return tails[td_random_weighted(random, weights, TD_COUNT(tails))];
}

/* Eighths other than 8 give an odd number of tiles. They also take a value without a tail past the
 * power of two. */
static tile_position draw_position(td_random *random, int64_t tail) {
    static const int eighths[] = {9, 10, 10, 11, 12, 12, 12, 12, 12, 13, 14, 15};
    return (tile_position){td_chance(random, tail > 0 ? 80 : 55)
                               ? 8
                               : eighths[td_random_below(random, TD_COUNT(eighths))],
                           tail};
}

static int64_t value_of(const grown_field *field) {
    int64_t power = INT64_C(1) << field->exponent;
    return power * field->position.eighths / 8 + field->position.tail % (power / 2);
}

/* Adds a field to those that grow, unless the domain keeps it small. */
static bool add_field(growth *g, int index, int share, tile_position position) {
    td_field_request *item = &g->request.at[index];
    const td_shape_request before = g->request;
    td_shape_request_set_essential(&g->request, item->field, LEAST_LARGE);
    build(g);
    if (g->count == MAX_GROWN || built_value(g, item->field) < LEAST_LARGE) {
        g->request = before;
        return false;
    }
    grown_field *field = &g->at[g->count++];
    *field = (grown_field){index, share, FIRST_EXPONENT, position, false};
    item->value = value_of(field);
    return true;
}

static grown_field *next_to_double(growth *g) {
    grown_field *next = NULL;
    for (grown_field *field = g->at; field < g->at + g->count; field++) {
        if (!field->is_done &&
            (!next || (field->exponent + 1) * next->share < (next->exponent + 1) * field->share)) {
            next = field;
        }
    }
    return next;
}

static void double_fields(growth *g, int64_t budget) {
    for (int i = 0; i < g->count; i++) {
        g->at[i].is_done = g->at[i].exponent == LAST_EXPONENT;
    }
    for (grown_field *field; (field = next_to_double(g));) {
        td_field_request *item = &g->request.at[field->index];
        int64_t old = item->value;
        field->exponent++;
        item->value = value_of(field);
        bool fits = build(g) <= budget;
        /* The top of a range is kept, and ends the growth. */
        field->is_done =
            !fits || field->exponent == LAST_EXPONENT || built_value(g, item->field) < item->value;
        item->value = fits ? item->value : old;
        field->exponent -= !fits;
    }
    build(g);
}

/* Takes up the requests for other parameters in a random order, with values up to `largest`, and
 * halves each until it fits. One that adds little is always taken, such as a pad, or a short sum
 * under a large output. */
static void add_what_fits(growth *g, int64_t budget, int64_t largest, td_random *random) {
    enum { LITTLE = 12 };
    int waiting[TD_MAX_SHAPE_FIELDS], count = 0;
    for (int i = 0; i < g->request.count; i++) {
        if (g->request.at[i].field.quantity < g->c->shape.op->param_count &&
            !g->request.at[i].essential && g->request.at[i].value < g->wanted->at[i].value) {
            waiting[count++] = i;
        }
    }
    int64_t cost = build(g);
    while (count > 0) {
        int64_t drawn = td_random_below(random, count);
        td_field_request *item = &g->request.at[waiting[drawn]];
        int64_t old = item->value;
        item->value = td_min(g->wanted->at[waiting[drawn]].value, largest);
        waiting[drawn] = waiting[--count];
        int64_t most = td_max(budget, td_add_sat(cost, cost / LITTLE)), with_item;
        while ((with_item = build(g)) > most && item->value > td_max(old, 1)) {
            item->value = (item->value + 1) / 2;
        }
        item->value = with_item > most ? old : item->value;
        cost = with_item > most ? cost : with_item;
    }
}

/* The grown fields get `percent` of the budget, and the other requests what is left. */
static void finish_growth(growth *g, int64_t budget, int percent, td_random *random) {
    /* A pattern can be too costly by itself, as a patch of 32 x 32 x 32 is. */
    if (build(g) > budget) {
        td_shape_request_resolve(&g->request, g->domain, budget, false, random, g->c);
        return;
    }
    double_fields(g, budget / 100 * percent);
    /* A second batch, group or tap shows most of what more of them would, so those come first. */
    add_what_fits(g, budget, 2, random);
    add_what_fits(g, budget, INT64_MAX, random);
    double_fields(g, budget); /* those may have left some, or a stride may have cut the cost */
}

/* A stride or the like may cost nothing however large it is, so it is drawn and not grown. */
static bool is_setting(td_role role) {
    return role == TD_ROLE_STRIDE || role == TD_ROLE_DILATION || role == TD_ROLE_VALUE;
}

void td_grow_fields(td_shape_request *request, const td_domain *domain, int count, int64_t budget,
                    bool leaves_room, td_random *random, td_case *c) {
    enum { PAIR_COST = 1000000 }; /* of two extents that are just over a tile of 128 */
    const td_op *op = c->shape.op;
    growth g;
    start_growth(&g, request, domain, c);
    int weights[TD_MAX_SHAPE_FIELDS];
    enlarging_weights(request, LEAST_LARGE, weights);
    /* Costly cases are few, so they keep closer to the fields that kernels tile most. */
    bool is_costly = budget >= TD_LAYER_COST;
    for (int i = 0; is_costly && count > 1 && i < request->count; i++) {
        weights[i] = weights[i] * weights[i] / 100;
    }
    bool is_even = count > 1 && budget > PAIR_COST && td_chance(random, is_costly ? 15 : 45);
    if (is_even) {
        even_weights(request, weights);
    }
    bool same_size = is_even || td_chance(random, 25), same_tail = td_chance(random, 50);
    int64_t tail = draw_tail(random);
    for (int chosen;
         g.count < count && (chosen = td_random_weighted(random, weights, request->count)) >= 0;) {
        weights[chosen] = 0;
        td_shape_field field = request->at[chosen].field;
        td_role role = op->quantities[field.quantity].role;
        tile_position position = draw_position(random, same_tail ? tail : draw_tail(random));
        if (is_setting(role)) {
            int exponent = (int)td_random_between(random, 5, td_chance(random, 75) ? 9 : 16);
            td_shape_request_set(
                request, field,
                value_of(&(grown_field){.exponent = exponent, .position = position}));
            continue;
        }
        int share = same_size ? 1 : (int)td_random_between(random, 8, 19);
        if (!add_field(&g, chosen, share, position)) {
            continue;
        }
        for (int i = 0; i < request->count; i++) {
            /* A long row makes a large image likelier. */
            bool is_image_axis = !is_even && role == TD_ROLE_SIZE &&
                                 op->quantities[request->at[i].field.quantity].role == role;
            weights[i] *= td_shape_request_conflict(request, chosen, i) ? 0 : 1 + is_image_axis;
        }
    }
    finish_growth(&g, budget, leaves_room && !is_even ? 25 >> td_random_below(random, 2) : 100,
                  random);
}

/* Whether a layer's window has fixed this field, as a depthwise one does the channels. */
static bool is_fixed(const td_shape_request *request, int index) {
    for (int i = index; i < request->count; i++) {
        if (request->at[i].essential &&
            (i == index || td_shape_request_conflict(request, index, i))) {
            return true;
        }
    }
    return false;
}

/* Channels and other inner extents are whole tiles, or in some layers have a tail. The image
 * is square, and its side is often 7 times a power of two. The batch, heads and the like are a few
 * in some layers, and else what fits. */
void td_grow_layer(td_shape_request *request, const td_domain *domain, int64_t budget,
                   td_random *random, td_case *c) {
    enum { INNER_SHARE = 20, OUTER_SHARE = 7 };
    const td_op *op = c->shape.op;
    growth g;
    start_growth(&g, request, domain, c);
    bool is_round = td_chance(random, 70), same_inner = td_chance(random, op->signature ? 40 : 60);
    bool grows_outer = td_chance(random, op->signature ? 40 : 25);
    int64_t tail = is_round ? 0 : draw_tail(random);
    tile_position side = {is_round && td_chance(random, 60) ? 7 : 8, tail};
    /* Mostly the middle of a network, and sometimes its start, with few channels on a large image.
     */
    int side_share = (int)(td_chance(random, 22) ? td_random_between(random, 23, 36)
                                                 : td_random_between(random, 5, 12) +
                                                       td_random_between(random, 5, 10));
    int stride = td_param_with_role(op, TD_ROLE_STRIDE);
    const td_field_request *strided =
        stride < 0 ? NULL : td_shape_request_get(request, (td_shape_field){stride, 0});
    side_share += strided && strided->value > 1 ? 6 : 0; /* the output's side is what counts */
    for (int i = 0; i < request->count && request->at[i].field.quantity < op->param_count; i++) {
        td_shape_field field = request->at[i].field;
        td_role role = op->quantities[field.quantity].role;
        bool is_depthwise = role == TD_ROLE_GROUPS && request->at[i].essential &&
                            !op->quantities[field.quantity].usual;
        bool is_outer =
            role == TD_ROLE_BATCH || role == TD_ROLE_GROUPS ||
            (role == TD_ROLE_EXTENT && enlarging_weight(op, field.quantity) == OUTER_AXIS);
        if (role == TD_ROLE_SIZE) {
            bool is_depth = op->axes > 2 && field.axis < op->axes - 2;
            add_field(&g, i, is_depth ? side_share * 3 / 4 : side_share, side);
        } else if (is_outer && !is_depthwise) {
            if (grows_outer && !is_fixed(request, i) && td_chance(random, 70)) {
                add_field(&g, i, OUTER_SHARE, (tile_position){td_chance(random, 70) ? 8 : 12, 0});
            }
        } else if (is_depthwise || (td_is_extent(role) && !is_fixed(request, i))) {
            /* The rows of a matrix count tokens, which may be any number. */
            bool is_ragged = role == TD_ROLE_EXTENT &&
                             enlarging_weight(op, field.quantity) == LAST_BUT_ONE_AXIS &&
                             td_chance(random, 50);
            add_field(&g, i, same_inner ? INNER_SHARE : (int)td_random_between(random, 12, 28),
                      is_ragged  ? draw_position(random, draw_tail(random))
                      : is_round ? (tile_position){td_chance(random, 70) ? 8 : 12, 0}
                                 : draw_position(random, tail));
        }
    }
    /* The side of a square image grows in steps of four, so a layer may run over its budget. */
    finish_growth(&g, budget / 5 * 8, 100, random);
}
