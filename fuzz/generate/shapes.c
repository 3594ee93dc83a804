/* Draws the shape of a case. Most shapes have a few optional features (stride, padding, groups and
 * so on) switched on, a few extents near a multiple of a tile size, and everything else tiny, so
 * that they run fast. */
#include "fuzz/generate/case_metrics.h"
#include "fuzz/generate/generate.h"
#include "fuzz/generate/random.h"
#include "fuzz/generate/shape_request.h"

/* PATTERN_PERCENT of shapes get a special-case pattern, and each further pattern is half as likely.
 * An extent from td_draw_huge gets a cost budget of BUDGET_PER_UNIT times its value. Costs are
 * estimated nanoseconds (td_cost). */
enum { PATTERN_PERCENT = 35, BUDGET_PER_UNIT = 120 };

/* Each case follows one of these strategies. The rarer a strategy, the larger its cost budget. */
typedef struct {
    int weight;       /* relative frequency */
    int tile_edges;   /* how many numbers are set near a multiple of a tile size */
    bool mostly_tiny; /* the other extents are seldom above 3 */
    bool huge;        /* one number comes from td_draw_huge */
    bool layer, layer_rows, padding_only; /* the td_apply_ functions of shape_request.h */
    int64_t budget;
} shape_strategy;

static const shape_strategy strategies[] = {
    {400, .mostly_tiny = true, .budget = 4000},
    {160, .budget = 20000},
    {8, .padding_only = true, .budget = 20000},
    {260, .tile_edges = 1, .mostly_tiny = true, .budget = 8000},
    {135, .tile_edges = 1, .budget = 30000},
    {26, .tile_edges = 1, .budget = 200000},
    {70, .tile_edges = 2, .budget = 250000},
    {13, .tile_edges = 3, .budget = 800000},
    {2, .layer = true, .budget = 2000000},
    {12, .layer_rows = true, .budget = 100000},
    {31, .huge = true, .budget = 50000},
    {3, .huge = true, .tile_edges = 1},
};

static bool is_extent(td_role role) {
    return role == TD_ROLE_CHANNELS || role == TD_ROLE_SIZE || role == TD_ROLE_EXTENT;
}

/* The percentages of features that are on, and of extents that may be above 3. */
typedef struct {
    int features, extents;
} shape_chances;

static int64_t draw_field(td_random *random, const td_quantity *quantity, shape_chances chance) {
    if (is_extent(quantity->role)) {
        return td_chance(random, chance.extents) ? td_draw_value(random, quantity->role)
                                                 : td_random_between(random, 1, 3);
    }
    return td_draw_value(random, quantity->role);
}

/* Requests one value for every axis, or separate values with some axes left at their default. */
static void request_quantity(td_shape_request *request, td_random *random, int q,
                             shape_chances chance) {
    const td_quantity *quantity = &request->simplest.op->quantities[q];
    bool uniform = td_chance(random, 25);
    int64_t value = draw_field(random, quantity, chance);
    int width = td_shape_width(&request->simplest, q);
    int always_set_axis = (int)td_random_below(random, width);
    for (int axis = 0; axis < width; axis++) {
        if (uniform || axis == always_set_axis) {
            td_shape_request_set(request, (td_shape_field){q, axis}, value);
        } else if (is_extent(quantity->role) || td_chance(random, 60)) {
            td_shape_request_set(request, (td_shape_field){q, axis},
                                 draw_field(random, quantity, chance));
        }
    }
}

/* Requests every extent, and each optional feature and derived extent with some probability. */
static void request_all(td_shape_request *request, td_random *random, shape_chances chance) {
    const td_op *op = request->simplest.op;
    for (int q = 0; q < op->quantity_count; q++) {
        td_role role = op->quantities[q].role;
        int percent = chance.features;
        if (q >= op->param_count) {
            percent = is_extent(role) ? 65 : 0;
        } else if (is_extent(role)) {
            percent = 100;
        } else if (role == TD_ROLE_KERNEL || role == TD_ROLE_FLAG) {
            percent = role == TD_ROLE_FLAG ? 25 + chance.features / 2 : 45 + chance.features / 2;
        }
        if (td_chance(random, percent)) {
            request_quantity(request, random, q, chance);
        }
    }
    for (td_field_request *item = request->at; item < request->at + request->count; item++) {
        const td_quantity *quantity = &op->quantities[item->field.quantity];
        bool derived_extent = quantity->get && quantity->role == TD_ROLE_SIZE;
        item->extra_input =
            derived_extent && td_chance(random, 50) ? td_random_below(random, 64) : 0;
    }
}

/* Picks a field to make large. Sizes and channels are the likeliest, and the innermost axis is
 * favoured. */
static td_shape_field draw_field_to_enlarge(const td_shape *shape, td_random *random) {
    static const int role_weights[TD_ROLES] = {
        [TD_ROLE_BATCH] = 5,   [TD_ROLE_CHANNELS] = 9, [TD_ROLE_GROUPS] = 5,   [TD_ROLE_SIZE] = 14,
        [TD_ROLE_KERNEL] = 4,  [TD_ROLE_STRIDE] = 2,   [TD_ROLE_DILATION] = 2, [TD_ROLE_PAD] = 3,
        [TD_ROLE_PRODUCT] = 9, [TD_ROLE_EXTENT] = 14};
    int weights[TD_MAX_QUANTITIES];
    for (int q = 0; q < shape->op->quantity_count; q++) {
        weights[q] = role_weights[shape->op->quantities[q].role];
    }
    int q = td_random_weighted(random, weights, shape->op->quantity_count);
    int width = td_shape_width(shape, q);
    return (td_shape_field){q, td_chance(random, 20) ? width - 1
                                                     : (int)td_random_below(random, width)};
}

/* Sets `count` fields near multiples of a tile size, up to `most`. They often get the same
 * remainder, so that tails on several axes occur together. */
static void request_tile_edges(td_shape_request *request, td_random *random, int count,
                               int64_t most) {
    bool same_remainder = td_chance(random, 30);
    int64_t shared_offset = td_random_between(random, -1, 1);
    for (int i = 0; i < count; i++) {
        int64_t edge = td_draw_tile_edge(random);
        if (same_remainder || edge > most) {
            edge = (INT64_C(16) << td_random_below(random, most > 64 ? 3 : 2)) +
                   (same_remainder ? shared_offset : 1);
        }
        td_shape_request_set_essential(request, draw_field_to_enlarge(&request->simplest, random),
                                       edge);
    }
}

/* td_repair would raise every small request to the least value that the profile allows. This
 * spreads them over the allowed values instead. */
static void spread_over_profile(td_shape_request *request, const td_profile_line *line,
                                td_random *random) {
    for (const td_condition *c = line->conditions; c < line->conditions + line->condition_count;
         c++) {
        for (td_field_request *item = request->at;
             c->range_count > 0 && item < request->at + request->count; item++) {
            if (item->field.quantity != c->quantity || item->essential || item->value < 1 ||
                (c->axis != TD_EVERY_AXIS && c->axis != item->field.axis) ||
                td_chance(random, 50)) {
                continue;
            }
            td_range range = c->ranges[td_random_below(random, c->range_count)];
            if (item->value < range.low) {
                item->value = td_min(
                    range.high, td_add_sat(range.low, td_mul_sat(item->value - 1, range.step)));
            }
        }
    }
}

static void start_request(td_shape_request *request, const td_domain *domain, td_random *random,
                          shape_chances chance) {
    int axes =
        td_chance(random, 35 + chance.features / 2) ? (int)td_draw_value(random, TD_ROLE_AXES) : 1;
    td_shape_request_init(request, domain->line->op, axes);
    request_all(request, random, chance);
}

static int64_t value_or_one(const td_shape *shape, int quantity, int axis) {
    return quantity < 0 ? 1 : td_shape_get(shape, quantity, axis);
}

/* Whether, along an axis, some window has a tap that reads the input and not padding. */
static bool reads_input(const td_shape *shape, int axis) {
    enum { WINDOWS_TRIED = 64 };
    const td_op *op = shape->op;
    int64_t size = value_or_one(shape, td_param_with_role(op, TD_ROLE_SIZE), axis);
    int64_t kernel = value_or_one(shape, td_param_with_role(op, TD_ROLE_KERNEL), axis);
    int64_t stride = value_or_one(shape, td_param_with_role(op, TD_ROLE_STRIDE), axis);
    int64_t dilation = value_or_one(shape, td_param_with_role(op, TD_ROLE_DILATION), axis);
    int64_t pad = shape->value[td_param_with_role(op, TD_ROLE_PAD)][axis];
    int64_t windows = value_or_one(shape, td_derived_with_role(op, TD_ROLE_SIZE), axis);
    int64_t last = td_min(windows - 1, td_ceil_div(pad, stride));
    for (int64_t window = last; window >= 0 && window > last - WINDOWS_TRIED; window--) {
        int64_t first = window * stride - pad;
        int64_t tap = td_ceil_div(td_max(0, -first), dilation);
        if (tap < kernel && first + tap * dilation < size) {
            return true;
        }
    }
    return false;
}

/* A case whose windows all lie in the padding checks little. So in most such cases, the leading pad
 * is moved to the end of the axis. */
static void avoid_padding_only(const td_domain *domain, td_random *random, td_case *c) {
    int begin = td_param_with_role(c->shape.op, TD_ROLE_PAD);
    if (begin < 0 || td_param_with_role(c->shape.op, TD_ROLE_KERNEL) < 0 || td_chance(random, 10)) {
        return;
    }
    for (int axis = 0; axis < c->shape.axes; axis++) {
        if (!reads_input(&c->shape, axis)) {
            c->shape.value[td_paired_quantity(c->shape.op, begin)][axis] +=
                c->shape.value[begin][axis];
            c->shape.value[begin][axis] = 0;
            td_fit_to_domain(domain, c);
        }
    }
}

/* Requests a huge value for one field, and returns the extra budget that it needs. */
static int64_t request_huge(td_shape_request *request, td_random *random, bool with_edge) {
    enum { LARGE_VALUE = 2000, VERY_LARGE_VALUE = 16384, EDGE_FACTOR = 20 };
    static const int factors[] = {1, 2, 4, 8}, factor_weights[] = {9, 4, 2, 1};
    int64_t value = td_draw_huge(random);
    /* A second large field multiplies the cost, so most of the larger values are drawn again. */
    while (with_edge &&
           (value > VERY_LARGE_VALUE / 2 + 1 || (value > LARGE_VALUE && td_chance(random, 60)))) {
        value = td_draw_huge(random);
    }
    td_shape_request_set_essential(request, draw_field_to_enlarge(&request->simplest, random),
                                   value);
    /* The factor is how much the other fields may multiply the cost of the huge one. */
    int choice = td_random_weighted(random, factor_weights,
                                    value < VERY_LARGE_VALUE ? TD_COUNT(factors) : 2);
    int64_t factor = with_edge ? EDGE_FACTOR : factors[td_max(choice, 0)];
    return value * BUDGET_PER_UNIT * factor;
}

void td_draw_shape(const td_domain *domain, td_random *random, td_case *c) {
    static const int feature_percents[] = {15, 35, 35, 55, 55, 80};
    int weights[TD_COUNT(strategies)];
    for (int i = 0; i < TD_COUNT(strategies); i++) {
        weights[i] = strategies[i].weight;
    }
    const shape_strategy *strategy =
        &strategies[td_random_weighted(random, weights, TD_COUNT(strategies))];
    int64_t budget = strategy->budget;
    td_shape_request request;
    int percent_on = feature_percents[td_random_below(random, TD_COUNT(feature_percents))];
    start_request(&request, domain, random,
                  (shape_chances){percent_on, strategy->mostly_tiny ? percent_on / 4 : percent_on});
    for (int percent = PATTERN_PERCENT; td_chance(random, percent); percent /= 2) {
        td_apply_random_pattern(&request, random);
    }
    if (strategy->layer) {
        td_apply_network_layer(&request, random);
    }
    if (strategy->layer_rows) {
        td_apply_layer_rows(&request, random);
    }
    if (strategy->padding_only) {
        td_apply_padding_only(&request, random);
    }
    /* Large extents multiply each other's cost, so these are capped when others are large. */
    int64_t largest_edge = strategy->huge ? 33 : strategy->tile_edges > 2 ? 65 : INT64_MAX;
    request_tile_edges(&request, random, strategy->tile_edges, largest_edge);
    if (strategy->huge) {
        budget += request_huge(&request, random, strategy->tile_edges > 0);
    }
    spread_over_profile(&request, domain->line, random);
    /* A profile may allow only large cases, so the budget also covers a few times its simplest
     * one. */
    budget =
        td_add_sat(budget, td_mul_sat(4, td_cost(&domain->simplest.shape, domain->simplest.dtype)));
    td_shape_request_resolve(&request, domain, budget, false, random, c);
    if (!strategy->padding_only) {
        avoid_padding_only(domain, random, c);
    }
}

void td_draw_giant_shape(const td_domain *domain, td_random *random, td_case *c) {
    td_shape_request request;
    start_request(&request, domain, random, (shape_chances){15, 15});
    int64_t extent = (INT64_C(1) << 24) + td_draw_tile_edge(random);
    td_shape_request_set_essential(&request, draw_field_to_enlarge(&request.simplest, random),
                                   extent);
    td_shape_request_resolve(&request, domain, extent * BUDGET_PER_UNIT, true, random, c);
}
