#include "fuzz/generate/generate.h"

#include <stdlib.h>
#include <string.h>

#include "fuzz/generate/case_metrics.h"
#include "fuzz/generate/random.h"
#include "fuzz/generate/views.h"

enum {
    CHEAP_COST = 100000,       /* estimated nanoseconds (td_cost) */
    EARLIER_CALLS_PERCENT = 5, /* of cheap cases, those that are preceded by other calls */
    MAX_SIMILAR_CALLS = 3,
    THREADS_PERCENT = 6,  /* cases that set a thread count */
    FAR_VIEW_PERCENT = 5, /* of strided cases, those with offsets past 32 bits */
    GIANT_ONE_IN = 2000,  /* cases large enough to overflow an index */
    SEEDS = 1000000
};

/* Cases are ranked as in a knockout tournament: of each two neighbours one goes on to the next
 * rank, then one of each two of those, and so on. So each block of 2^(r+1) cases has exactly one of
 * rank r, at a random place, which shares the large cases fairly among shards. The budget grows a
 * little over twofold with the rank, so all ranks get about the same work, and the costly ones, of
 * which there are fewest cases, a little more. */
int64_t td_large_budget(uint64_t seed, uint64_t index) {
    enum { FIRST_LARGE_RANK = 2, LAST_RANK = 14, FIRST_BUDGET = 56000 };
    /* A campaign climbs: no case takes over a few percent of the time that went before it. */
    enum { MOST_FOR_EACH_EARLIER_CASE = 6000 };
    int64_t budget = 0;
    for (int rank = 0;
         (td_hash(td_hash(seed, (uint64_t)rank), index >> (rank + 1)) ^ index >> rank) & 1;) {
        if (++rank > LAST_RANK) {
            return 0;
        }
        budget = rank == FIRST_LARGE_RANK ? FIRST_BUDGET : budget * 12 / 5;
    }
    return (uint64_t)budget / MOST_FOR_EACH_EARLIER_CASE <= index ? budget : 0;
}

/* Every operator is equally likely, however many domains (profile lines; see repair.h) it has. */
static const td_domain *draw_domain(const td_space *space, td_random *random) {
    int lines[TD_MAX_OPS] = {0};
    int present[TD_MAX_OPS] = {0};
    for (int i = 0; i < space->count; i++) {
        int op = td_op_index(space->domains[i].line->op);
        lines[op]++;
        present[op] = 1;
    }
    int op = td_random_weighted(random, present, td_op_count());
    int64_t skip = td_random_below(random, lines[op]);
    const td_domain *domain = space->domains;
    while (domain->line->op != td_op_at(op) || skip-- > 0) {
        domain++;
    }
    return domain;
}

/* Draws by weight among the indices whose bit is set in `allowed`. */
static int draw_allowed(td_random *random, unsigned allowed, const int *weights, int count) {
    int masked[TD_FILLS];
    for (int i = 0; i < count; i++) {
        masked[i] = allowed >> i & 1 ? weights[i] : 0;
    }
    return td_random_weighted(random, masked, count);
}

/* Leaves a hint that is already set as it is. */
static void draw_hint(td_tuning *tuning, const char *name, const char *list, td_random *random) {
    char value[TD_HINT_SIZE];
    if (td_tuning_get(tuning, name)) {
        return;
    }
    int count = td_list_item(list, -1, value, sizeof value);
    td_list_item(list, (int)td_random_below(random, count), value, sizeof value);
    td_tuning_set(tuning, name, value);
}

void td_draw_tuning(const td_space *space, td_random *random, td_case *c) {
    static const int set_percents[] = {30, 70, 70, 95};
    const td_declared_words *hints = &space->hints[td_op_index(c->shape.op)];
    /* Tuning hints mostly force small tiles, so that even a small shape has several tiles. On a
     * costly case they mainly add time, so they are set less often. */
    int64_t cost = td_cost(&c->shape, c->dtype);
    int percent = set_percents[td_random_below(random, TD_COUNT(set_percents))];
    percent = cost > 10 * CHEAP_COST ? 20 : cost > CHEAP_COST ? percent / 2 : percent;
    c->tuning.count = 0;
    /* A case holds only so many hints, so those that --only names go in first. */
    for (int i = 0; i < space->pinned.count; i++) {
        draw_hint(&c->tuning, space->pinned.at[i].name, space->pinned.at[i].value, random);
    }
    for (int i = 0; i < hints->count; i++) {
        const char *list = strchr(hints->words[i], '=');
        if (list && td_chance(random, percent)) {
            char name[TD_HINT_SIZE];
            td_copy_text(name, sizeof name, hints->words[i], (size_t)(list - hints->words[i]));
            draw_hint(&c->tuning, name, list + 1, random);
        }
    }
    if (td_chance(random, THREADS_PERCENT)) {
        draw_hint(&c->tuning, "threads", "2,2,3,4", random);
    }
}

static void draw_fill(const td_domain *domain, td_random *random, td_case *c) {
    /* Weights in the order of td_fill, for short sums and for long ones. Long sums get more
     * positive data, which exposes a narrow accumulator, and more sparse data, in which one term
     * stands out from the bound. */
    static const int general[2][TD_FILLS] = {{16, 20, 6, 12, 8, 8, 8, 12, 10},
                                             {10, 10, 12, 6, 4, 26, 12, 10, 10}};
    /* See td_usual_fills. */
    static const int by_roles[2][TD_FILLS] = {{44, 20, 7, 18, 11}, {44, 14, 28, 10, 4}};
    unsigned fills = domain->line->fills;
    bool names_fills = (fills | 1U << TD_FILL_NONFINITE) != (1U << TD_FILLS) - 1;
    bool wants_lines = c->shape.op->signature || (names_fills && fills >> TD_FILL_SPARSE);
    td_operands operands;
    td_shape_operands(&c->shape, c->dtype, &operands);
    c->fill = (td_fill)draw_allowed(
        random, fills, (wants_lines ? general : by_roles)[operands.terms >= 200], TD_FILLS);
    c->seed = (uint64_t)td_random_below(random, SEEDS);
}

static bool fits_in_memory(const td_case *c) {
    bool fits;
    td_cost_as_stored(c, &fits);
    return fits;
}

/* The last draw stands even if it needs too much memory, since the profile may allow no less. */
static void draw_shape(const td_domain *domain, int64_t large_budget, td_random *random,
                       td_case *c) {
    enum { MOST_DRAWS = 8 };
    for (int draws = 0; draws == 0 || (draws < MOST_DRAWS && !fits_in_memory(c)); draws++) {
        if (large_budget > 0) {
            td_draw_large_shape(domain, large_budget, random, c);
        } else {
            td_draw_small_shape(domain, random, c);
        }
    }
}

static void draw_call(const td_space *space, const td_domain *domain, int64_t large_budget,
                      td_random *random, td_case *c) {
    /* Weights in the order of each enum. */
    static const int dtype_weights[TD_DTYPES] = {34, 22, 22, 22};
    static const int layout_weights[TD_LAYOUTS] = {30, 26, 26, 18};
    static const int guard_weights[TD_GUARDS] = {0, 55, 27, 18};
    td_case_init(c, domain->line->op);
    c->dtype = (td_dtype)draw_allowed(random, domain->line->dtypes, dtype_weights, TD_DTYPES);
    c->layout = (td_layout)draw_allowed(random, domain->line->layouts, layout_weights, TD_LAYOUTS);
    c->guard = (td_guard)td_random_weighted(random, guard_weights, TD_GUARDS);
    bool giant = space->giants && td_random_below(random, GIANT_ONE_IN) == 0;
    if (c->shape.op->param_count > 0) {
        if (giant) {
            td_draw_giant_shape(domain, random, c);
        } else {
            draw_shape(domain, large_budget, random, c);
        }
    }
    td_draw_views(c, random);
    if (domain->line->contract.broadcast) {
        td_draw_broadcasts(c, random);
    }
    if (c->layout == TD_STRIDED && domain->line->far_views & TD_WITH_FAR_VIEW &&
        (domain->line->wants_far_views || td_chance(random, FAR_VIEW_PERCENT))) {
        td_draw_far_view(c, random);
    }
    td_error beyond_limits;
    if (!td_case_check(c, space->limits, &beyond_limits)) {
        *c = domain->simplest;
    }
    draw_fill(domain, random, c);
    td_draw_tuning(space, random, c);
}

/* Moves one parameter by a step, on one axis or all; or swaps it with the next value, so that sizes
 * in bytes stay as they were. */
static void change_param(td_shape *shape, int p, td_random *random) {
    const td_quantity *param = &shape->op->quantities[p];
    if (param->role == TD_ROLE_REAL) {
        shape->value[p][0] = td_draw_real(random, param->min, param->max);
        return;
    }
    int width = td_shape_width(shape, p);
    int chosen = (int)td_random_below(random, width);
    int64_t *value = &shape->value[p][chosen];
    int64_t *next = width > 1 ? &shape->value[p][(chosen + 1) % width]
                              : &shape->value[(p + 1) % shape->op->param_count][0];
    if (*value != *next && td_chance(random, 20)) {
        int64_t old = *value;
        *value = *next;
        *next = old;
        return;
    }
    bool every_axis = td_chance(random, 40);
    bool down = param->role == TD_ROLE_FLAG || td_chance(random, 50);
    for (int axis = 0; axis < width; axis++) {
        int64_t *moved = &shape->value[p][axis];
        int64_t step = down && *moved > td_quantity_min(param) ? -1 : 1;
        *moved += every_axis || axis == chosen ? step : 0;
    }
}

/* Prefers a change that leaves the shape valid, since td_repair would change a second parameter. */
static void change_shape(const td_domain *domain, td_case *c, td_random *random) {
    enum { TRIES = 4 };
    const td_shape old = c->shape;
    int p = (int)td_random_below(random, old.op->param_count);
    for (int i = 0; i < TRIES; i++) {
        c->shape = old;
        change_param(&c->shape, p, random);
        if (td_shape_check(&c->shape, c->dtype, NULL) && td_profile_line_takes(domain->line, c)) {
            return;
        }
    }
}

/* Draws a call that differs from `c` in one respect. A kernel's cache with an incomplete key would
 * confuse the two. */
static void draw_similar_call(const td_space *space, const td_domain *domain, td_random *random,
                              const td_case *c, td_case *similar) {
    static const int uniform[] = {1, 1, 1, 1};
    static const int change_weights[] = {14, 76, 5, 5};
    enum { DATA, SHAPE, DTYPE, LAYOUT };
    td_case_copy_bare(similar, c);
    int change = td_random_weighted(random, change_weights, TD_COUNT(change_weights));
    if (change == SHAPE && c->shape.op->param_count > 0) {
        change_shape(domain, similar, random);
    } else if (change == DTYPE) {
        similar->dtype = (td_dtype)draw_allowed(random, domain->line->dtypes, uniform, TD_DTYPES);
    } else if (change == LAYOUT) {
        similar->layout =
            (td_layout)draw_allowed(random, domain->line->layouts, uniform, TD_LAYOUTS);
    }
    td_fit_to_domain(domain, similar);
    td_draw_views(similar, random);
    td_error beyond_limits;
    if (!td_case_check(similar, space->limits, &beyond_limits) ||
        td_cost(&similar->shape, similar->dtype) / 8 > td_cost(&c->shape, c->dtype) ||
        (!fits_in_memory(similar) && fits_in_memory(c))) {
        td_case_copy_bare(similar, c);
    }
    if (td_shape_equal(&similar->shape, &c->shape) || td_chance(random, 50)) {
        similar->seed = (c->seed + 1) % SEEDS;
    }
}

bool td_generate(const td_space *space, uint64_t seed, uint64_t index, td_case *c,
                 td_error *error) {
    td_random random = td_random_for(seed, index);
    const td_domain *domain = draw_domain(space, &random);
    draw_call(space, domain, td_large_budget(seed, index), &random, c);
    bool cheap = td_cost(&c->shape, c->dtype) < CHEAP_COST;
    if (!td_chance(&random, cheap ? EARLIER_CALLS_PERCENT : 1)) {
        return true;
    }
    /* To expose stale state, the case A is called in turn with similar ones: A, B, A, and for a
     * cheap case up to A, B, A, C, A, D, A. */
    int similar_calls = cheap ? (int)td_random_between(&random, 1, MAX_SIMILAR_CALLS) : 1;
    c->before = calloc(2 * (size_t)similar_calls, sizeof *c->before);
    if (!c->before) {
        return td_fail_system(error, "cannot hold a case");
    }
    for (; c->before_count < 2 * similar_calls; c->before_count += 2) {
        td_case_copy_bare(&c->before[c->before_count], c);
        draw_similar_call(space, domain, &random, c, &c->before[c->before_count + 1]);
    }
    return true;
}
