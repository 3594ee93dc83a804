/* The fills with full significands: normal and positive. */
#include "core/fill/fill.h"
#include "core/integer.h"

/* The power of two, at most 1, that keeps a sum of this size well inside f16. */
static double damping(double size) {
    return 1 / td_power_above(size / 4096);
}

static td_recipe integers_from(int64_t first, int64_t count) {
    td_recipe recipe = td_recipe_of(TD_DRAW_UNIFORM, count, 1);
    recipe.shift = (double)first;
    return recipe;
}

static void set_all(td_recipes recipes, td_recipe recipe) {
    for (int role = 0; role < TD_TENSOR_OUTPUT; role++) {
        recipes[role] = recipe;
    }
    recipes[TD_TENSOR_COORDINATE] = td_recipe_of(TD_DRAW_POSITION, 0, 1);
}

void td_plan_normal(const td_fill_case *f, td_recipes recipes) {
    if (f->format->is_integer) {
        set_all(recipes, integers_from(INT8_MIN, 256));
        recipes[TD_TENSOR_ADDEND] = integers_from(-(1 << 20), 1 << 21);
        return;
    }
    set_all(recipes, td_recipe_of(TD_DRAW_BELL, 0, 1));
    recipes[TD_TENSOR_LOGIT].scale = 2;
    if (f->factor >= 0) {
        td_factor_recipe(f, recipes)->scale = damping((double)f->terms);
    }
}

/* The large term either swallows each small one in a 16-bit accumulator, or is about as large as
 * all of them together. */
static double large_to_small(const td_fill_case *f) {
    if (td_fill_choice(f, "ratio", 2)) {
        return td_power_above((double)td_min(td_max(f->terms, 4), 4096));
    }
    return (double)(2 << td_min(f->format->precision, td_format_of(TD_F16)->precision));
}

void td_plan_positive(const td_fill_case *f, td_recipes recipes) {
    if (f->format->is_integer) { /* a narrow integer overflows; it swallows nothing */
        set_all(recipes, integers_from(64, 64));
        recipes[TD_TENSOR_ADDEND] = integers_from(1, 1 << 20);
        return;
    }
    set_all(recipes, td_recipe_of(TD_DRAW_FRACTION, 0, 1));
    recipes[TD_TENSOR_LOGIT].scale = 2;
    td_recipe *factor = td_factor_recipe(f, recipes);
    double ratio = large_to_small(f);
    if (f->factor >= 0) {
        factor->scale = damping(ratio + (double)f->terms);
        factor->boost = ratio;
        return;
    }
    /* Without a row for each sum, the large terms lie at random. Such sums are short, or means. */
    factor->scale = damping(ratio * 4);
    double large = ratio * factor->scale;
    td_recipe_add_rare(factor, 8, (double[]){large * 0.53, large * 0.71, large * 0.97}, 3);
}
