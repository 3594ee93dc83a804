/* The parts that plans build recipes from. */
#include <assert.h>

#include "core/fill/fill.h"
#include "core/integer.h"

uint64_t td_fill_key(const td_fill_case *f, const char *name) {
    uint64_t key = td_hash(0, f->seed);
    for (; *name; name++) {
        key = td_hash(key, (unsigned char)*name);
    }
    return key;
}

int td_fill_choice(const td_fill_case *f, const char *topic, int count) {
    return (int)(td_fill_key(f, topic) % (uint64_t)count);
}

td_recipe td_recipe_of(td_draw draw, int64_t range, double scale) {
    return (td_recipe){.draw = draw, .range = range, .scale = scale};
}

void td_recipe_add_rare(td_recipe *recipe, int64_t one_in, const double *values, int count) {
    assert(count <= TD_MAX_RARE);
    recipe->rare_one_in = one_in;
    recipe->rare_count = count;
    for (int i = 0; i < count; i++) {
        recipe->rare[i] = values[i];
    }
}

td_recipe *td_factor_recipe(const td_fill_case *f, td_recipes recipes) {
    return &recipes[f->factor < 0 ? TD_TENSOR_DATA : f->operands->at[f->factor].role];
}

double td_power_above(double value) {
    double power = 1;
    while (power < value) {
        power *= 2;
    }
    return power;
}
