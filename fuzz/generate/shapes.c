/* Draws the shape of a case. Most shapes have a few optional features (stride, padding, groups and
 * so on) switched on, a few extents near a multiple of a tile size, and everything else tiny, so
 * that they run fast. */
#include "core/signature/signature.h"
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
    bool any_edges;  /* three tile edges may all be large */
    bool past_split; /* see request_past_split */
    int past_tiles;  /* see request_past_tiles */
} shape_strategy;

static const shape_strategy role_strategies[] = {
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

/* A signature has few features, so more of its cases have several tiles, or one long axis. */
static const shape_strategy signature_strategies[] = {
    {260, .mostly_tiny = true, .budget = 6000},
    {160, .budget = 40000},
    {200, .tile_edges = 1, .mostly_tiny = true, .budget = 16000},
    {140, .tile_edges = 1, .budget = 100000},
    {120, .tile_edges = 2, .mostly_tiny = true, .budget = 400000},
    {20, .tile_edges = 2, .budget = 3000000},
    {14, .tile_edges = 3, .budget = 3000000},
    {1, .tile_edges = 3, .budget = 40000000, .any_edges = true},
    {150, .huge = true, .mostly_tiny = true, .budget = 50000},
    {8, .huge = true, .tile_edges = 1},
    {170, .past_split = true, .mostly_tiny = true},
    {30, .past_tiles = 2, .mostly_tiny = true},
    {36, .past_tiles = 3, .mostly_tiny = true},
};

static const shape_strategy *draw_strategy(const td_op *op, td_random *random) {
    const shape_strategy *strategies = op->signature ? signature_strategies : role_strategies;
    int count = op->signature ? TD_COUNT(signature_strategies) : TD_COUNT(role_strategies);
    int weights[TD_COUNT(role_strategies) + TD_COUNT(signature_strategies)];
    for (int i = 0; i < count; i++) {
        weights[i] = strategies[i].weight;
    }
    return &strategies[td_random_weighted(random, weights, count)];
}

/* The percentages of features that are on, and of extents that may be above 3. */
typedef struct {
    int features, extents;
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
        } else if (role == TD_ROLE_VALUE || (role == TD_ROLE_FLAG && op->signature)) {
            percent = role == TD_ROLE_FLAG ? 50 : 45 + chance.features / 2;
        } else if (td_is_extent(role)) {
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

/* How much kernels tile each parameter of a signature, as a weight. Most tiled are those that a
 * tensor has in its last axis, and those that no output has, since they are summed over. */
static void tiling_weights(const td_signature *signature, int weights[TD_MAX_PARAMS]) {
    uint32_t last = 0, last_but_one = 0, kept = 0;
    for (int t = 0; t < signature->tensor_count; t++) {
        const td_signature_tensor *tensor = &signature->tensors[t];
        for (int axis = 0; axis < tensor->rank; axis++) {
            uint32_t params = tensor->extents[axis]->params;
            last |= axis == tensor->rank - 1 ? params : 0;
            last_but_one |= axis == tensor->rank - 2 ? params : 0;
            kept |= tensor->is_output ? params : 0;
        }
    }
    for (int p = 0; p < signature->param_count; p++) {
        weights[p] = !(kept >> p & 1) ? 60 : last >> p & 1 ? 30 : last_but_one >> p & 1 ? 20 : 5;
    }
}

static int enlarging_weight(const td_op *op, int q, const int *tiling, int64_t value) {
    static const int role_weights[TD_ROLES] = {
        [TD_ROLE_BATCH] = 5,    [TD_ROLE_CHANNELS] = 9, [TD_ROLE_GROUPS] = 5,
        [TD_ROLE_SIZE] = 14,    [TD_ROLE_KERNEL] = 4,   [TD_ROLE_STRIDE] = 2,
        [TD_ROLE_DILATION] = 2, [TD_ROLE_PAD] = 3,      [TD_ROLE_PRODUCT] = 9};
    const td_quantity *quantity = &op->quantities[q];
    if (!op->signature) {
        return role_weights[quantity->role];
    }
    if (quantity->max < value) {
        return 0;
    }
    if (quantity->role != TD_ROLE_EXTENT) {
        return quantity->role == TD_ROLE_PRODUCT || quantity->role == TD_ROLE_VALUE ? 3 : 0;
    }
    int weight = 0;
    for (uint32_t rest = quantity->formula ? quantity->formula->params : UINT32_C(1) << q; rest;
         rest &= rest - 1) {
        weight = (int)td_max(weight, tiling[__builtin_ctz(rest)]);
    }
    return weight;
}

/* Requests a large value for some field whose range admits it. Sizes and channels are the
 * likeliest, and the innermost axis is favoured. */
static void enlarge_a_field(td_shape_request *request, td_random *random, int64_t value) {
    const td_op *op = request->simplest.op;
    int tiling[TD_MAX_PARAMS];
    if (op->signature) {
        tiling_weights(op->signature, tiling);
    }
    int weights[TD_MAX_QUANTITIES];
    for (int q = 0; q < op->quantity_count; q++) {
        weights[q] = enlarging_weight(op, q, tiling, value);
    }
    int q = td_random_weighted(random, weights, op->quantity_count);
    if (q >= 0) {
        int width = td_shape_width(&request->simplest, q);
        int axis = td_chance(random, 20) ? width - 1 : (int)td_random_below(random, width);
        td_shape_request_set_essential(request, (td_shape_field){q, axis}, value);
    }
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
        enlarge_a_field(request, random, edge);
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
    enlarge_a_field(request, random, value);
    /* The factor is how much the other fields may multiply the cost of the huge one. */
    int choice = td_random_weighted(random, factor_weights,
                                    value < VERY_LARGE_VALUE ? TD_COUNT(factors) : 2);
    int64_t factor = with_edge ? EDGE_FACTOR : factors[td_max(choice, 0)];
    return value * BUDGET_PER_UNIT * factor;
}

/* Makes one field one longer than a length at which kernels split a row. That shows a lost last
 * element, and also the faults of any longer row. Returns a budget that keeps the others tiny. */
static int64_t request_past_split(td_shape_request *request, td_random *random) {
    /* Weights of 512, 1024, ..., 8192. */
    static const int weights[] = {1, 3, 2, 5, 1};
    int64_t value = (INT64_C(512) << td_random_weighted(random, weights, TD_COUNT(weights))) + 1;
    enlarge_a_field(request, random, value);
    return value * BUDGET_PER_UNIT;
}

/* Makes `count` different extents, mostly inner ones, longer than a large tile, as in a layer of a
 * real model. One of three is a usual width instead, such as a head size for which kernels have a
 * path of their own. Returns a budget that keeps the other fields tiny. */
static int64_t request_past_tiles(td_shape_request *request, td_random *random, int count) {
    static const int64_t of_two[] = {65, 65, 129, 129, 129, 129, 257, 257},
                         of_three[] = {17, 33, 33, 65, 65, 65, 129, 129},
                         widths[] = {16, 32, 64, 64, 65, 80, 96, 128};
    const td_op *op = request->simplest.op;
    int tiling[TD_MAX_PARAMS];
    tiling_weights(op->signature, tiling);
    int64_t budget = BUDGET_PER_UNIT;
    for (int i = 0; i < count; i++) {
        const int64_t *values = count == 2 ? of_two : i == 0 ? widths : of_three;
        int64_t value = values[td_random_below(random, TD_COUNT(widths))];
        int weights[TD_MAX_PARAMS];
        for (int p = 0; p < op->param_count; p++) {
            const td_quantity *param = &op->quantities[p];
            weights[p] =
                param->role == TD_ROLE_EXTENT && param->max >= value ? tiling[p] * tiling[p] : 0;
        }
        int p = td_random_weighted(random, weights, op->param_count);
        if (p >= 0) {
            td_shape_request_set_essential(request, (td_shape_field){p, 0}, value);
            tiling[p] = 0;
            budget *= i == 2 ? value / 4 : value; /* a term costs less than an element */
        }
    }
    return budget;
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

void td_draw_shape(const td_domain *domain, td_random *random, td_case *c) {
    static const int feature_percents[] = {15, 35, 35, 55, 55, 80};
    if (domain->line->op->param_count == 0) {
        return;
    }
    const shape_strategy *strategy = draw_strategy(domain->line->op, random);
    int64_t factor = fixed_cost_factor(domain);
    int64_t budget = strategy->budget * td_max(1, factor / 4);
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
    int64_t largest_edge = strategy->huge                                     ? 33
                           : strategy->tile_edges > 2 && !strategy->any_edges ? 65
                                                                              : INT64_MAX;
    request_tile_edges(&request, random, strategy->tile_edges, largest_edge);
    if (strategy->huge) {
        budget += factor * request_huge(&request, random, strategy->tile_edges > 0);
    }
    if (strategy->past_split) {
        budget += factor * request_past_split(&request, random);
    }
    if (strategy->past_tiles) {
        budget += factor * request_past_tiles(&request, random, strategy->past_tiles);
    }
    spread_over_profile(&request, domain->line, random);
    /* A profile may allow only large cases, so the budget also covers a few times its simplest
     * one. */
    budget =
        td_add_sat(budget, td_mul_sat(4, td_cost(&domain->simplest.shape, domain->simplest.dtype)));
    td_shape_request_resolve(&request, domain, budget, false, random, c);
    if (c->shape.op->signature) {
        draw_within_ranges(domain, budget, random, c);
    } else if (!strategy->padding_only) {
        avoid_padding_only(domain, random, c);
    }
}

void td_draw_giant_shape(const td_domain *domain, td_random *random, td_case *c) {
    td_shape_request request;
    start_request(&request, domain, random, (shape_chances){15, 15});
    int64_t extent = (INT64_C(1) << 24) + td_draw_tile_edge(random);
    enlarge_a_field(&request, random, extent);
    td_shape_request_resolve(&request, domain, extent * BUDGET_PER_UNIT, true, random, c);
}
