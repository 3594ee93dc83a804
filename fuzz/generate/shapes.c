/* Draws the shape of a case. Every shape has a few optional features (stride, padding, groups and
 * so on) switched on. A small one has a few extents near a multiple of a tile size, and everything
 * else tiny. A large one fills its cost budget; see large_extents.h. */
#include "core/signature/signature.h"
#include "fuzz/generate/case_metrics.h"
#include "fuzz/generate/generate.h"
#include "fuzz/generate/large_extents.h"

/* This many shapes get a special-case pattern, and each further pattern is half as likely. */
enum { PATTERN_PERCENT = 35 };

/* The budget for each index along the one long axis of an otherwise tiny shape. */
enum { COST_OF_EACH = 160 };

/* Each small shape follows one of these strategies. */
typedef struct {
    int weight;                    /* relative frequency */
    int tile_edges;                /* how many numbers are set near a multiple of a tile size */
    bool mostly_tiny;              /* the other extents are seldom above 3 */
    bool layer_rows, padding_only; /* the td_apply_ functions of shape_request.h */
    bool long_axis;                /* see request_long_axis */
    int64_t budget;                /* in td_cost's estimated nanoseconds */
} shape_strategy;

static const shape_strategy *draw_strategy(td_random *random) {
    static const shape_strategy strategies[] = {
        {360, .mostly_tiny = true, .budget = 4000},
        {160, .budget = 20000},
        {10, .padding_only = true, .budget = 20000},
        {260, .tile_edges = 1, .mostly_tiny = true, .budget = 8000},
        {150, .tile_edges = 1, .budget = 30000},
        {70, .tile_edges = 2, .budget = 120000},
        {105, .long_axis = true, .mostly_tiny = true},
        {16, .layer_rows = true, .budget = 100000},
    };
    int weights[TD_COUNT(strategies)];
    for (int i = 0; i < TD_COUNT(strategies); i++) {
        weights[i] = strategies[i].weight;
    }
    return &strategies[td_random_weighted(random, weights, TD_COUNT(strategies))];
}

/* The percentages of features that are on, of extents that may be above 3, and of quantities that
 * take their usual value in a real network, if they have one. */
typedef struct {
    int features, extents, usual;
} shape_chances;

static int64_t draw_field(td_random *random, const td_quantity *quantity, shape_chances chance) {
    enum { EMPTY_PERCENT = 4 };
    if (!td_is_extent(quantity->role)) {
        return td_draw_value(random, quantity->role);
    }
    int64_t value = td_chance(random, chance.extents) ? td_draw_value(random, quantity->role)
                                                      : td_random_between(random, 1, 3);
    if (!quantity->has_range || quantity->formula) {
        return value;
    }
    /* Over one element, a softmax or a norm is a constant, which tests little. */
    if (value == 1 && td_chance(random, 50)) {
        value = td_random_between(random, 2, 4);
    }
    if (quantity->min == 0 && td_chance(random, EMPTY_PERCENT)) {
        return 0;
    }
    value += value < quantity->min ? quantity->min - 1 : 0;
    bool is_bounded = quantity->max < TD_MAX_VALUE;
    return value > quantity->max || (is_bounded && td_chance(random, 15))
               ? td_draw_in_range(random, td_max(quantity->min, 1), td_max(quantity->max, 1))
               : value;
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
        } else if (td_is_extent(quantity->role) || td_chance(random, 60)) {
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
            percent = !td_is_extent(role) ? 0 : op->signature ? 30 : 65;
        } else if (role == TD_ROLE_REAL) {
            continue; /* see draw_within_ranges */
        } else if (role == TD_ROLE_FLAG) {
            percent = 60;
        } else if (td_is_extent(role)) {
            percent = 100;
        } else if (role == TD_ROLE_KERNEL || role == TD_ROLE_VALUE) {
            percent = 45 + chance.features / 2;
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

/* Sets `count` fields near multiples of a tile size. They often get the same remainder, so that
 * tails on several axes occur together. */
static void request_tile_edges(td_shape_request *request, td_random *random, int count) {
    bool same_remainder = td_chance(random, 30);
    int64_t shared_offset = td_random_between(random, -1, 1);
    for (int i = 0; i < count; i++) {
        td_enlarge_a_field(request, random,
                           same_remainder
                               ? (INT64_C(16) << td_random_below(random, 3)) + shared_offset
                               : td_draw_tile_edge(random));
    }
}

/* Makes one field one longer than a power of two from 512 to 65,536, where kernels split a row or
 * an index overflows. That shows a lost last element, and the faults of any longer row. Each power
 * gets a similar share of the time. Returns a budget that keeps the other fields tiny. */
static int64_t request_long_axis(td_shape_request *request, td_random *random) {
    int64_t power = 512;
    while (power < 65536 && td_chance(random, 60)) {
        power *= 2;
    }
    td_enlarge_a_field(request, random, power + 1);
    return power * COST_OF_EACH;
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
    const td_op *op = domain->line->op;
    int length = td_derived_with_role(op, TD_ROLE_AXES);
    int64_t axes = length >= 0 && td_chance(random, chance.usual) ? op->quantities[length].usual
                   : td_chance(random, 35 + chance.features / 2)
                       ? td_draw_value(random, TD_ROLE_AXES)
                       : 1;
    td_shape_request_init(request, op, (int)td_max(axes, 1));
    request_all(request, random, chance);
    for (int p = 0; p < op->param_count; p++) {
        if (op->quantities[p].usual > 0 && td_chance(random, chance.usual)) {
            td_shape_request_set_essential(request, (td_shape_field){p, 0},
                                           op->quantities[p].usual);
        }
    }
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

/* The values that a parameter's declared range admits beside the other parameters of the shape. */
static td_interval declared_range(const td_shape *shape, int p) {
    const td_signature_param *param = &shape->op->signature->params[p];
    td_interval range = {shape->op->quantities[p].min, shape->op->quantities[p].max};
    if (!param->is_real && param->low.formula) {
        range.low = td_max(range.low, td_formula_value(param->low.formula, shape));
    }
    if (!param->is_real && param->high.formula) {
        range.high = td_min(range.high, td_formula_value(param->high.formula, shape));
    }
    return range;
}

/* Narrows a range to one of those that the profile lists for the parameter, if it lists any. */
static td_interval within_profile(td_interval range, const td_profile_line *line, int p,
                                  td_random *random) {
    for (int i = 0; i < line->condition_count; i++) {
        const td_condition *condition = &line->conditions[i];
        if (condition->quantity == p && condition->range_count > 0) {
            td_range listed = condition->ranges[td_random_below(random, condition->range_count)];
            range = (td_interval){td_max(range.low, listed.low), td_min(range.high, listed.high)};
        }
    }
    return range;
}

/* Once the extents are known, draws each real parameter, and some integer ones again from their
 * whole range, which may depend on the extents. A value stays if the case is still valid and within
 * its budget. */
static void draw_within_ranges(const td_domain *domain, int64_t budget, td_random *random,
                               td_case *c) {
    const td_op *op = c->shape.op;
    budget = td_max(budget, td_cost(&c->shape, c->dtype));
    for (int p = 0; p < op->param_count; p++) {
        td_role role = op->quantities[p].role;
        if (role != TD_ROLE_REAL && (role != TD_ROLE_VALUE || td_chance(random, 50))) {
            continue;
        }
        td_interval range = within_profile(declared_range(&c->shape, p), domain->line, p, random);
        if (role == TD_ROLE_VALUE && range.high == TD_MAX_VALUE) {
            /* A range without an end is no promise that a kernel takes 2^31. */
            range.high = td_min(td_max(range.low, 0) + td_draw_tile_edge(random), range.high);
        }
        if (range.low > range.high) {
            continue;
        }
        td_shape shape = c->shape;
        shape.value[p][0] =
            (role == TD_ROLE_REAL ? td_draw_real : td_draw_in_range)(random, range.low, range.high);
        if (td_repair(domain->line, &shape, c->dtype) && td_cost(&shape, c->dtype) <= budget) {
            c->shape = shape;
        }
    }
}

/* How many times costlier than a few elements the smallest case is. Where a signature or a profile
 * fixes an extent, such as a head size of 64, the other extents need that much more budget. */
static int64_t fixed_cost_factor(const td_domain *domain) {
    enum { FEW_ELEMENTS = 200, MAX_FACTOR = 64 };
    if (!domain->line->op->signature) {
        return 1;
    }
    int64_t cost = td_cost(&domain->simplest.shape, domain->simplest.dtype);
    return td_max(1, td_min(cost / FEW_ELEMENTS, MAX_FACTOR));
}

static void request_patterns(td_shape_request *request, td_random *random) {
    for (int percent = PATTERN_PERCENT; td_chance(random, percent); percent /= 2) {
        td_apply_random_pattern(request, random);
    }
}

/* A profile may allow only large cases, so a budget also covers a few times its simplest one. */
static int64_t above_simplest(const td_domain *domain, int64_t budget) {
    return td_add_sat(budget,
                      td_mul_sat(4, td_cost(&domain->simplest.shape, domain->simplest.dtype)));
}

static void finish_shape(const td_domain *domain, int64_t budget, td_random *random, td_case *c) {
    if (c->shape.op->signature) {
        draw_within_ranges(domain, budget, random, c);
    } else {
        avoid_padding_only(domain, random, c);
    }
}

void td_draw_small_shape(const td_domain *domain, td_random *random, td_case *c) {
    const shape_strategy *strategy = draw_strategy(random);
    bool has_signature = domain->line->op->signature;
    int64_t budget =
        above_simplest(domain, strategy->budget * td_max(1, fixed_cost_factor(domain) / 4));
    td_shape_request request;
    static const int percents[] = {15, 35, 35, 55, 55, 80};
    int percent_on = percents[td_random_below(random, TD_COUNT(percents))];
    start_request(
        &request, domain, random,
        (shape_chances){percent_on, strategy->mostly_tiny ? percent_on / 4 : percent_on, 0});
    request_patterns(&request, random);
    if (strategy->layer_rows) {
        td_apply_layer_rows(&request, random);
    }
    if (strategy->padding_only) {
        td_apply_padding_only(&request, random);
    }
    request_tile_edges(&request, random, strategy->tile_edges);
    if (strategy->long_axis) {
        budget += fixed_cost_factor(domain) * request_long_axis(&request, random);
    }
    spread_over_profile(&request, domain->line, random);
    td_shape_request_resolve(&request, domain, budget, false, random, c);
    if (has_signature || !strategy->padding_only) {
        finish_shape(domain, budget, random, c);
    }
}

void td_draw_large_shape(const td_domain *domain, int64_t budget, td_random *random, td_case *c) {
    /* Weights of a layer, and of one to four large fields. A layer's cost is more than one field
     * needs. */
    static const int weights[2][5] = {{12, 17, 41, 25, 5}, {36, 3, 30, 25, 6}};
    int count = td_random_weighted(random, weights[budget >= TD_LAYER_COST], TD_COUNT(*weights));
    /* A fault needs a fast path, with no feature on, or needs some features and ignores the rest.
     * The few large cases serve both best by having hardly any, or nearly all. */
    static const int percents[] = {5, 20, 60, 90, 90};
    int percent_on = count == 0 ? 10 : percents[td_random_below(random, TD_COUNT(percents))];
    budget = above_simplest(domain, budget);
    td_shape_request request;
    start_request(&request, domain, random,
                  (shape_chances){percent_on, percent_on, count == 0 ? 80 : 0});
    spread_over_profile(&request, domain->line, random);
    if (count == 0) {
        td_apply_layer_window(&request, random);
        td_grow_layer(&request, domain, budget, random, c);
    } else {
        request_patterns(&request, random);
        bool leaves_room = td_chance(random, percent_on * 2 / 3);
        td_grow_fields(&request, domain, count, budget, leaves_room, random, c);
    }
    finish_shape(domain, budget, random, c);
}

void td_draw_giant_shape(const td_domain *domain, td_random *random, td_case *c) {
    td_shape_request request;
    start_request(&request, domain, random, (shape_chances){15, 15, 0});
    int64_t extent = (INT64_C(1) << 24) + td_draw_tile_edge(random);
    td_enlarge_a_field(&request, random, extent);
    td_shape_request_resolve(&request, domain, extent * COST_OF_EACH, true, random, c);
}
