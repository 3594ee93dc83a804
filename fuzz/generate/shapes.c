#include "fuzz/generate/shapes.h"

#include "fuzz/generate/cost.h"
#include "fuzz/generate/motifs.h"
#include "fuzz/generate/numbers.h"

enum { MOTIF_PERCENT = 35, BUDGET_PER_HUGE_STEP = 120 };

/* What a case is about. The rarer a plan, the larger its budget, in td_cost's units. */
static const struct {
    int weight, edges;
    bool lean; /* few extents but its edges are long */
    bool huge, layer, sliver, straddle;
    int64_t budget;
} plans[] = {
    {400, .lean = true, .budget = 4000},    {160, .budget = 20000},
    {8, .straddle = true, .budget = 20000}, {260, .edges = 1, .lean = true, .budget = 8000},
    {135, .edges = 1, .budget = 30000},     {26, .edges = 1, .budget = 200000},
    {70, .edges = 2, .budget = 250000},     {13, .edges = 3, .budget = 800000},
    {2, .layer = true, .budget = 2000000},  {12, .sliver = true, .budget = 100000},
    {31, .huge = true, .budget = 50000},    {3, .huge = true, .edges = 1},
};

static bool is_extent(td_role role) {
    return role == TD_ROLE_CHANNELS || role == TD_ROLE_SIZE;
}

/* The percentages of features that are on, and of extents that may be above 3. */
typedef struct {
    int features, extents;
} richness;

static int64_t draw_slot(td_random *random, const td_quantity *quantity, richness rich) {
    if (is_extent(quantity->role)) {
        return td_chance(random, rich.extents) ? td_draw_value(random, quantity->role)
                                               : td_between(random, 1, 3);
    }
    return td_draw_value(random, quantity->role);
}

/* A list is the same on every axis, or drawn apart with some axes left plain. */
static void wish_quantity(td_wishes *wishes, td_random *random, int q, richness rich) {
    const td_quantity *quantity = &wishes->simplest.op->quantities[q];
    bool uniform = td_chance(random, 25);
    int64_t value = draw_slot(random, quantity, rich);
    int width = td_shape_width(&wishes->simplest, q);
    int surely_on = (int)td_below(random, width);
    for (int axis = 0; axis < width; axis++) {
        if (uniform || axis == surely_on) {
            td_wish_for(wishes, (td_slot){q, axis}, value);
        } else if (is_extent(quantity->role) || td_chance(random, 60)) {
            td_wish_for(wishes, (td_slot){q, axis}, draw_slot(random, quantity, rich));
        }
    }
}

static void wish_everything(td_wishes *wishes, td_random *random, richness rich) {
    const td_op *op = wishes->simplest.op;
    for (int q = 0; q < op->quantity_count; q++) {
        td_role role = op->quantities[q].role;
        int percent = rich.features;
        if (q >= op->param_count) {
            percent = is_extent(role) ? 65 : 0;
        } else if (is_extent(role)) {
            percent = 100;
        } else if (role == TD_ROLE_KERNEL || role == TD_ROLE_FLAG) {
            percent = role == TD_ROLE_FLAG ? 25 + rich.features / 2 : 45 + rich.features / 2;
        }
        if (td_chance(random, percent)) {
            wish_quantity(wishes, random, q, rich);
        }
    }
    for (td_wish *wish = wishes->at; wish < wishes->at + wishes->count; wish++) {
        const td_quantity *quantity = &op->quantities[wish->slot.quantity];
        bool derived_extent = quantity->get && quantity->role == TD_ROLE_SIZE;
        wish->slack = derived_extent && td_chance(random, 50) ? td_below(random, 64) : 0;
    }
}

/* Lists weigh a little more than scalars, and the innermost axis most. */
static td_slot draw_subject(const td_shape *shape, td_random *random) {
    static const int role_weights[] = {
        [TD_ROLE_BATCH] = 5,    [TD_ROLE_CHANNELS] = 9, [TD_ROLE_GROUPS] = 5,
        [TD_ROLE_SIZE] = 14,    [TD_ROLE_KERNEL] = 4,   [TD_ROLE_STRIDE] = 2,
        [TD_ROLE_DILATION] = 2, [TD_ROLE_PAD] = 3,      [TD_ROLE_PRODUCT] = 9};
    int weights[TD_MAX_QUANTITIES];
    for (int q = 0; q < shape->op->quantity_count; q++) {
        weights[q] = role_weights[shape->op->quantities[q].role];
    }
    int q = td_weighted(random, weights, shape->op->quantity_count);
    int width = td_shape_width(shape, q);
    return (td_slot){q, td_chance(random, 20) ? width - 1 : (int)td_below(random, width)};
}

/* Edges of one case often share their remainder, which makes joint tails far more likely. */
static void wish_edges(td_wishes *wishes, td_random *random, int count, int64_t most) {
    bool alike = td_chance(random, 30);
    int64_t beside = td_between(random, -1, 1);
    for (int i = 0; i < count; i++) {
        int64_t edge = td_draw_edge(random);
        if (alike || edge > most) {
            edge = (INT64_C(16) << td_below(random, most > 64 ? 3 : 2)) + (alike ? beside : 1);
        }
        td_wish_firmly(wishes, draw_subject(&wishes->simplest, random), edge);
    }
}

/* Small wishes would all snap to the least value that a profile allows: spread them over it. */
static void spread_over_profile(td_wishes *wishes, const td_profile_line *line, td_random *random) {
    for (const td_condition *c = line->conditions; c < line->conditions + line->condition_count;
         c++) {
        for (td_wish *wish = wishes->at; c->range_count > 0 && wish < wishes->at + wishes->count;
             wish++) {
            if (wish->slot.quantity != c->quantity || wish->firm || wish->value < 1 ||
                (c->axis != TD_EVERY_AXIS && c->axis != wish->slot.axis) || td_chance(random, 50)) {
                continue;
            }
            td_range range = c->ranges[td_below(random, c->range_count)];
            if (wish->value < range.low) {
                wish->value =
                    td_min(range.high, td_add(range.low, td_mul(wish->value - 1, range.step)));
            }
        }
    }
}

static void start(td_wishes *wishes, const td_domain *domain, td_random *random, richness rich) {
    int axes =
        td_chance(random, 35 + rich.features / 2) ? (int)td_draw_value(random, TD_ROLE_AXES) : 1;
    td_wishes_init(wishes, domain->line->op, axes);
    wish_everything(wishes, random, rich);
}

static int64_t value_or_one(const td_shape *shape, int quantity, int axis) {
    return quantity < 0 ? 1 : td_shape_get(shape, quantity, axis);
}

/* Whether, along an axis, the first tap that clears the pad in some window lands on the input. */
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
        int64_t start = window * stride - pad;
        int64_t tap = td_ceil_div(td_max(0, -start), dilation);
        if (tap < kernel && start + tap * dilation < size) {
            return true;
        }
    }
    return false;
}

/* A case whose every window lies in padding checks little, so most get a shorter leading pad. */
static void avoid_blindness(const td_domain *domain, td_random *random, td_case *c) {
    int begin = td_param_with_role(c->shape.op, TD_ROLE_PAD);
    if (begin < 0 || td_param_with_role(c->shape.op, TD_ROLE_KERNEL) < 0 || td_chance(random, 10)) {
        return;
    }
    for (int axis = 0; axis < c->shape.axes; axis++) {
        if (!reads_input(&c->shape, axis)) {
            c->shape.value[td_twin_of(c->shape.op, begin)][axis] += c->shape.value[begin][axis];
            c->shape.value[begin][axis] = 0;
            td_fit(domain, c);
        }
    }
}

/* Returns the budget that it needs. */
static int64_t wish_huge(td_wishes *wishes, td_random *random, bool with_edge) {
    enum { LARGE = 2000, VAST = 16384, EDGE_FACTOR = 20 };
    static const int rooms[] = {1, 2, 4, 8}, room_weights[] = {9, 4, 2, 1};
    int64_t value = td_draw_huge(random);
    /* An edge multiplies the cost, so most of the larger values are drawn again. */
    while (with_edge && (value > VAST / 2 + 1 || (value > LARGE && td_chance(random, 60)))) {
        value = td_draw_huge(random);
    }
    td_wish_firmly(wishes, draw_subject(&wishes->simplest, random), value);
    int choice = td_weighted(random, room_weights, value < VAST ? TD_COUNT(rooms) : 2);
    int64_t room = with_edge ? EDGE_FACTOR : rooms[td_max(choice, 0)];
    return value * BUDGET_PER_HUGE_STEP * room;
}

void td_draw_shape(const td_domain *domain, td_random *random, td_case *c) {
    static const int richnesses[] = {15, 35, 35, 55, 55, 80};
    int weights[TD_COUNT(plans)];
    for (int i = 0; i < TD_COUNT(plans); i++) {
        weights[i] = plans[i].weight;
    }
    int plan = td_weighted(random, weights, TD_COUNT(plans));
    int64_t budget = plans[plan].budget;
    td_wishes wishes;
    int percent_on = richnesses[td_below(random, TD_COUNT(richnesses))];
    start(&wishes, domain, random,
          (richness){percent_on, plans[plan].lean ? percent_on / 4 : percent_on});
    for (int percent = MOTIF_PERCENT; td_chance(random, percent); percent /= 2) {
        td_add_motif(&wishes, random);
    }
    if (plans[plan].layer) {
        td_add_layer(&wishes, random);
    }
    if (plans[plan].sliver) {
        td_add_sliver(&wishes, random);
    }
    if (plans[plan].straddle) {
        td_add_straddle(&wishes, random);
    }
    wish_edges(&wishes, random, plans[plan].edges,
               plans[plan].huge        ? 33
               : plans[plan].edges > 2 ? 65
                                       : INT64_MAX);
    if (plans[plan].huge) {
        budget += wish_huge(&wishes, random, plans[plan].edges > 0);
    }
    spread_over_profile(&wishes, domain->line, random);
    budget = td_add(budget, td_mul(4, td_cost(&domain->simplest.shape, domain->simplest.dtype)));
    td_wishes_grant(&wishes, domain, budget, false, random, c);
    if (!plans[plan].straddle) {
        avoid_blindness(domain, random, c);
    }
}

void td_draw_giant_shape(const td_domain *domain, td_random *random, td_case *c) {
    td_wishes wishes;
    start(&wishes, domain, random, (richness){15, 15});
    int64_t extent = (INT64_C(1) << 24) + td_draw_edge(random);
    td_wish_firmly(&wishes, draw_subject(&wishes.simplest, random), extent);
    td_wishes_grant(&wishes, domain, extent * BUDGET_PER_HUGE_STEP, true, random, c);
}
