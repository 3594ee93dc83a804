/* The extreme and nonfinite fills. Everything extreme at once would leave no output with a useful
 * bound, so the seed picks one regime and the other tensors stay tame. */
#include <math.h>

#include "core/fill/fill.h"
#include "core/integer.h"

typedef void regime(const td_fill_case *f, td_recipes recipes);

/* Exact data without its zeros. */
static void tame(const td_fill_case *f, td_recipes recipes) {
    td_plan_exact(f, recipes);
    td_factor_recipe(f, recipes)->keep = 0;
}

static void add_signed_rare(td_recipe *recipe, int64_t one_in, const double *values, int count) {
    td_recipe_add_rare(recipe, one_in, values, count);
    recipe->rare_signed = true;
}

/* About the growth of a sum with random signs. */
static double root_of_terms(const td_fill_case *f) {
    return td_power_above(sqrt((double)f->terms));
}

static td_recipe subnormals(const td_format *format) {
    td_recipe recipe =
        td_recipe_of(TD_DRAW_INTEGER, (INT64_C(1) << (format->precision - 1)) - 1, format->least);
    double edges[] = {format->least, format->tiny - format->least, format->tiny, 3 * format->tiny};
    add_signed_rare(&recipe, 8, edges, TD_COUNT(edges));
    return recipe;
}

static void subnormal_data(const td_fill_case *f, td_recipes recipes) {
    recipes[TD_TENSOR_DATA] = recipes[TD_TENSOR_ADDEND] = subnormals(f->format);
    recipes[TD_TENSOR_WEIGHT] = td_recipe_of(TD_DRAW_ODD, 2, 1);
}

/* Large data lifts the products out of the subnormals. */
static void subnormal_factors(const td_fill_case *f, td_recipes recipes) {
    recipes[TD_TENSOR_DATA] = td_recipe_of(TD_DRAW_BELL, 0, 0x1p10);
    recipes[TD_TENSOR_ADDEND] = td_recipe_of(TD_DRAW_BELL, 0, 0x1p10 * f->format->tiny);
    *td_factor_recipe(f, recipes) = subnormals(f->format);
}

/* Normal operands, with results on both sides of the least normal number. */
static void underflowing_sums(const td_fill_case *f, td_recipes recipes) {
    double root = sqrt(f->format->tiny);
    recipes[TD_TENSOR_ADDEND] = td_recipe_of(TD_DRAW_BELL, 0, f->format->tiny);
    recipes[TD_TENSOR_DATA] = td_recipe_of(TD_DRAW_BELL, 0, f->factor < 0 ? root * root : root);
    if (f->factor >= 0) {
        *td_factor_recipe(f, recipes) = td_recipe_of(TD_DRAW_BELL, 0, root / root_of_terms(f));
    }
}

/* Data up to the type's limit, with factors so small that sums stay finite. Interpolation may add
 * pixels before it weighs them, so there the limit leaves room in f32. */
static void largest_data(const td_fill_case *f, td_recipes recipes) {
    double terms = td_power_above((double)f->terms), top = f->format->max;
    if (f->roles[TD_TENSOR_COORDINATE] && top > 0x1p124 / terms) {
        top = 0x1p124 / terms;
    }
    recipes[TD_TENSOR_DATA] = recipes[TD_TENSOR_ADDEND] = td_recipe_of(TD_DRAW_BELL, 0, top / 32);
    add_signed_rare(&recipes[TD_TENSOR_DATA], 8, (double[]){top, top, top / 2}, 3);
    if (f->factor >= 0) {
        *td_factor_recipe(f, recipes) = td_recipe_of(TD_DRAW_BELL, 0, 0.25 / terms);
    }
}

/* The same, with the tensors' parts exchanged. */
static void largest_factors(const td_fill_case *f, td_recipes recipes) {
    largest_data(f, recipes);
    td_recipe *factor = td_factor_recipe(f, recipes), large = recipes[TD_TENSOR_DATA];
    recipes[TD_TENSOR_DATA] = *factor;
    *factor = large;
}

/* In f16, sums on both sides of overflow. The other types share their limit with the arithmetic,
 * where any result passes, so their sums lie well below it. */
static void large_sums(const td_fill_case *f, td_recipes recipes) {
    double size = f->format->max < 0x1p100 ? 0x1p15 : 0x1p100;
    double data = f->factor >= 0 ? td_power_above(sqrt(size)) : size;
    recipes[TD_TENSOR_ADDEND] = td_recipe_of(TD_DRAW_BELL, 0, size / 2);
    recipes[TD_TENSOR_DATA] = td_recipe_of(TD_DRAW_BELL, 0, data);
    if (f->factor >= 0) {
        *td_factor_recipe(f, recipes) =
            td_recipe_of(TD_DRAW_BELL, 0, 2 * size / data / root_of_terms(f));
    }
}

/* Long integers whose sums are still exact in f32. In a 16-bit type the sums are a bit or two too
 * long, so many are ties; in f32 the operands are too long for any narrower type. */
static void long_integers(const td_fill_case *f, td_recipes recipes) {
    int64_t all_bits = INT64_C(1) << f->format->precision;
    int64_t range = td_min(all_bits, 4 * all_bits / (int64_t)root_of_terms(f));
    int64_t exact_in_f32 = (f->roles[TD_TENSOR_COORDINATE] ? 1 << 15 : 1 << 22) / f->terms;
    range = td_max(2, td_min(range, exact_in_f32));
    recipes[TD_TENSOR_DATA] = recipes[TD_TENSOR_ADDEND] = td_recipe_of(TD_DRAW_INTEGER, range, 1);
    recipes[TD_TENSOR_WEIGHT] = td_recipe_of(TD_DRAW_ODD, 2, 1);
}

/* Values that invite short cuts: both zeros, one, and its neighbours. */
static void zeros_and_ones(const td_fill_case *f, td_recipes recipes) {
    double half_unit = 1 / (double)(INT64_C(1) << f->format->precision);
    double values[] = {0, 0, 0, 1, 1 - half_unit, 1 + 2 * half_unit};
    for (int role = 0; role < TD_TENSOR_OUTPUT; role++) {
        add_signed_rare(&recipes[role], 3, values, TD_COUNT(values));
    }
}

/* exp overflows f16 past 11.1 and f32 past 88.7, and underflows f32 past -103.9. */
static void large_logits(const td_fill_case *f, td_recipe *logits) {
    if (td_fill_choice(f, "logits", 2)) {
        double values[] = {12, 18, 40, 87, 89, 105, 200, 1000, 60000, f->format->max};
        add_signed_rare(logits, 3, values, TD_COUNT(values));
    } else if (td_fill_choice(f, "shift", 2)) {
        logits->shift = 110;
    } else { /* logits that are a sum's only factors are normalised: no shift turns them to zero */
        logits->shift = f->factor < 0 ? -110 : -6;
    }
}

/* The type's largest coordinate lets any result pass, so few sums get one. */
static void border_coordinates(const td_fill_case *f, td_recipe *coordinates) {
    coordinates->draw = TD_DRAW_BORDER;
    add_signed_rare(coordinates, 16 * (f->terms + 1), &f->format->max, 1);
}

/* Drawing mostly one limit makes runs of it along every axis, whatever the layout. */
static td_recipe integer_limits(const td_fill_case *f, const char *topic) {
    static const double palettes[][8] = {
        {-128, -128, -128, -128, -128, -128, -128, 127},
        {-128, -128, -128, -128, 127, 127, 127, 127},
        {127, 127, 127, 127, 127, 127, -127, -128},
        {-128, -128, -127, 127, 126, 0, 1, -1},
        {-128, -128, -128, -128, -128, -128, -128, -127},
    };
    td_recipe recipe = td_recipe_of(TD_DRAW_INTEGER, 1, 1);
    td_recipe_add_rare(&recipe, 1, palettes[td_fill_choice(f, topic, TD_COUNT(palettes))], 8);
    return recipe;
}

static void extreme_integers(const td_fill_case *f, td_recipes recipes) {
    recipes[TD_TENSOR_DATA] = integer_limits(f, "data limits");
    recipes[TD_TENSOR_WEIGHT] = td_fill_choice(f, "odd weights", 4)
                                    ? integer_limits(f, "weight limits")
                                    : td_recipe_of(TD_DRAW_ODD, 4, 1);
    /* Those past 2^31 wrap round to the lower limit. */
    td_recipe *addends = &recipes[TD_TENSOR_ADDEND];
    *addends = td_recipe_of(TD_DRAW_INTEGER, 1 << 14, 1);
    addends->shift = 0x1p31;
    double values[] = {INT32_MAX, INT32_MIN, 0x1p24 + 1, -0x1p30 - 1, 32768, -1};
    td_recipe_add_rare(addends, 3, values, TD_COUNT(values));
}

void td_plan_extreme(const td_fill_case *f, td_recipes recipes) {
    static regime *const regimes[] = {subnormal_data, subnormal_factors, underflowing_sums,
                                      largest_data,   largest_factors,   large_sums,
                                      long_integers,  zeros_and_ones};
    tame(f, recipes);
    if (f->format->is_integer) {
        extreme_integers(f, recipes);
        return;
    }
    int focus = td_fill_choice(f, "focus", 8);
    bool logits = f->roles[TD_TENSOR_LOGIT] && focus >= 2 && focus < 5;
    bool borders = f->roles[TD_TENSOR_COORDINATE] && focus < (f->roles[TD_TENSOR_LOGIT] ? 3 : 4);
    if (logits) {
        large_logits(f, &recipes[TD_TENSOR_LOGIT]);
    }
    if (borders) {
        border_coordinates(f, &recipes[TD_TENSOR_COORDINATE]);
    }
    if (!logits && !borders) {
        regimes[td_fill_choice(f, "regime", TD_COUNT(regimes))](f, recipes);
    }
}

/* The data in half of all seeds, else any role that the case has. */
static int chief_victim(const td_fill_case *f) {
    if (td_fill_choice(f, "spoil data", 2)) {
        return TD_TENSOR_DATA;
    }
    /* The role with the lowest ticket stays the victim when other tensors go. */
    int victim = TD_TENSOR_DATA;
    uint64_t key = td_fill_key(f, "victim");
    for (int role = 0; role < TD_TENSOR_OUTPUT; role++) {
        if (f->roles[role] && td_hash(key, (uint64_t)role) < td_hash(key, (uint64_t)victim)) {
            victim = role;
        }
    }
    return victim;
}

void td_plan_nonfinite(const td_fill_case *f, td_recipes recipes) {
    if (f->format->is_integer) {
        td_plan_extreme(f, recipes);
        return;
    }
    tame(f, recipes);
    int chief = chief_victim(f), second = td_fill_choice(f, "second victim", 3 * TD_TENSOR_OUTPUT);
    double values[] = {(double)NAN, (double)NAN, HUGE_VAL, -HUGE_VAL};
    /* Zeros in the other factor show a kernel that skips them: zero times infinity is NaN. */
    bool with_zeros = td_fill_choice(f, "zeros", 3) == 0;
    for (int role = 0; role < TD_TENSOR_OUTPUT; role++) {
        /* About one sum in eight meets one; a sample reads four pixels and two coordinates. */
        int64_t reads = role == TD_TENSOR_ADDEND ? 1 : f->terms;
        if (f->roles[TD_TENSOR_COORDINATE]) {
            reads *= 2;
        }
        if (role == chief || role == second) {
            td_recipe_add_rare(&recipes[role], 8 * reads, values, TD_COUNT(values));
        } else if (with_zeros && role == TD_TENSOR_DATA + TD_TENSOR_WEIGHT - chief) {
            td_recipe_add_rare(&recipes[role], 3, (double[]){0}, 1);
        }
    }
    recipes[chief].rare_at_least_once = true;
}
