/* The exact fill: small numbers whose sums no order of addition can round. */
#include "core/fill/fill.h"
#include "core/integer.h"

enum { LARGEST = 8, LARGEST_HALVES = 4, FEWEST_TERMS = 8, ROOM_FOR_QUARTERS = 16 };

typedef struct {
    int64_t addend; /* the largest */
    double room;    /* for the sum of the terms' sizes */
} budget;

/* Sums on a grid q are exact up to 2^precision * q. Interpolation puts the positions' grid into q
 * once for each axis, and may take differences of pixels, which are twice their size. */
static budget budget_of(const td_fill_case *f, int precision, double position_grid) {
    double limit = (double)(INT64_C(1) << precision) * position_grid * position_grid;
    if (f->roles[TD_TENSOR_GAIN]) {
        limit /= 2;
    }
    int64_t addend = td_max(1, td_min(LARGEST, (int64_t)(limit / 16)));
    double room = limit - (double)(addend * f->roles[TD_TENSOR_ADDEND]);
    return (budget){addend, f->roles[TD_TENSOR_COORDINATE] ? room / 2 : room};
}

/* Quarters where bits are plenty, else halves. Where even those leave the type no room, sums are
 * exact in f32 instead. */
static budget choose_spacing(const td_fill_case *f, double *spacing) {
    int precision = td_format_of(TD_I32)->precision;
    if (!f->format->is_integer) {
        precision = f->format->precision;
    }
    if (!f->roles[TD_TENSOR_COORDINATE]) {
        return budget_of(f, precision, 1);
    }

    *spacing = 0.25;
    budget chosen = budget_of(f, precision, td_position_grid(f, *spacing));
    if (chosen.room >= (double)f->terms * ROOM_FOR_QUARTERS) {
        return chosen;
    }
    *spacing = 0.5;
    double grid = td_position_grid(f, *spacing);
    chosen = budget_of(f, precision, grid);
    return chosen.room >= FEWEST_TERMS ? chosen
                                       : budget_of(f, td_format_of(TD_F32)->precision, grid);
}

static double largest_term(const td_recipes recipes) {
    return (double)(recipes[TD_TENSOR_DATA].range * recipes[TD_TENSOR_WEIGHT].range *
                    recipes[TD_TENSOR_GAIN].range) /
           2;
}

/* The ranges grow in turn, while the largest sum fits. */
static void widen_ranges(const td_fill_case *f, td_recipes recipes, double room) {
    static const td_tensor_role turns[] = {TD_TENSOR_DATA, TD_TENSOR_WEIGHT, TD_TENSOR_GAIN};
    for (int round = 1; round < LARGEST; round++) {
        for (int i = 0; i < TD_COUNT(turns); i++) {
            td_recipe *recipe = &recipes[turns[i]];
            int64_t most = turns[i] == TD_TENSOR_GAIN ? LARGEST_HALVES : LARGEST;
            if (!f->roles[turns[i]] || recipe->range == most) {
                continue;
            }
            recipe->range++;
            if (largest_term(recipes) * (double)f->terms > room) {
                recipe->range--;
            }
        }
    }
}

void td_plan_exact(const td_fill_case *f, td_recipes recipes) {
    recipes[TD_TENSOR_COORDINATE] = td_recipe_of(TD_DRAW_POSITION, 0, 1);
    budget chosen = choose_spacing(f, &recipes[TD_TENSOR_COORDINATE].spacing);
    recipes[TD_TENSOR_DATA] = td_recipe_of(TD_DRAW_INTEGER, 1, 1);
    recipes[TD_TENSOR_WEIGHT] = td_recipe_of(TD_DRAW_INTEGER, 1, 1);
    recipes[TD_TENSOR_ADDEND] = td_recipe_of(TD_DRAW_INTEGER, chosen.addend, 1);
    recipes[TD_TENSOR_GAIN] = td_recipe_of(TD_DRAW_INTEGER, 2, 0.5);
    recipes[TD_TENSOR_LOGIT] = td_recipe_of(TD_DRAW_INTEGER, LARGEST_HALVES, 0.5);
    widen_ranges(f, recipes, chosen.room);
    /* Behind an exponential nothing is exact, so zeros would only hide terms. */
    if ((double)f->terms > chosen.room && !f->roles[TD_TENSOR_LOGIT]) {
        td_factor_recipe(f, recipes)->keep = (int64_t)chosen.room;
    }
}
