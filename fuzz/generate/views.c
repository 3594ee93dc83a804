#include "fuzz/generate/views.h"

#include <string.h>

#include "core/dtype.h"
#include "core/layout.h"

td_view_recipe td_view_recipe_plain(int rank) {
    td_view_recipe recipe = {0};
    for (int i = 0; i < rank; i++) {
        recipe.order[i] = rank - 1 - i;
        recipe.step[i] = 1;
    }
    return recipe;
}

static void swap_order(td_view_recipe *recipe, int i, int j) {
    int axis = recipe->order[i];
    recipe->order[i] = recipe->order[j];
    recipe->order[j] = axis;
}

/* Whether axis `a` is the inner of the two. An axis of one element can have the same stride as the
 * next one out. */
static bool is_inner_axis(const td_view *view, const td_operand *operand, int a, int b) {
    return view->strides[a] < view->strides[b] ||
           (view->strides[a] == view->strides[b] && operand->dims[a] < operand->dims[b]);
}

/* The outermost axis along which the address changes, or -1. */
static int outermost_axis(const td_view_recipe *recipe, const td_operand *operand) {
    for (int i = operand->rank - 1; i >= 0; i--) {
        int axis = recipe->order[i];
        if (operand->dims[axis] > 1 && recipe->step[axis] > 0) {
            return axis;
        }
    }
    return -1;
}

td_view_recipe td_view_recipe_of(const td_view *view, const td_operand *operand) {
    td_view_recipe recipe = td_view_recipe_plain(operand->rank);
    for (int i = 1; i < operand->rank; i++) {
        for (int j = i; j > 0 && is_inner_axis(view, operand, recipe.order[j], recipe.order[j - 1]);
             j--) {
            swap_order(&recipe, j, j - 1);
        }
    }
    int outermost = outermost_axis(&recipe, operand);
    int64_t span = 1, far_gap = TD_FAR_GAP_BYTES / td_format_of(operand->dtype)->bytes;
    for (int i = 0; i < operand->rank; i++) {
        int axis = recipe.order[i];
        if (view->set && view->strides[axis] == 0 && operand->dims[axis] > 1) {
            recipe.step[axis] = 0;
            continue;
        }
        int64_t stride = td_max(view->strides[axis], span);
        int64_t reach = td_mul_sat(stride, td_max(operand->dims[axis] - 1, 0));
        if (axis == outermost && reach > TD_FAR_SPAN && stride - span >= far_gap) {
            recipe.reach = reach;
        } else {
            recipe.step[axis] = stride / span;
            recipe.gap[axis] = stride % span;
        }
        span = td_mul_sat(stride, td_max(operand->dims[axis], 1));
    }
    recipe.offset = view->offset;
    return recipe;
}

td_view td_view_from(const td_view_recipe *recipe, const td_operand *operand) {
    td_view view = {.set = true, .offset = recipe->offset};
    int far_axis = recipe->reach > 0 ? outermost_axis(recipe, operand) : -1;
    int64_t span = 1;
    for (int i = 0; i < operand->rank; i++) {
        int axis = recipe->order[i];
        if (recipe->step[axis] > 0) {
            view.strides[axis] =
                td_add_sat(td_mul_sat(recipe->step[axis], span), recipe->gap[axis]);
            if (axis == far_axis) {
                int64_t stride = td_ceil_div(recipe->reach, operand->dims[axis] - 1);
                view.strides[axis] = td_max(view.strides[axis], stride);
            }
            span = td_mul_sat(view.strides[axis], td_max(operand->dims[axis], 1));
        }
    }
    return view;
}

/* Reorders the axes: to channels-last, or at random. */
static void permute(td_view_recipe *recipe, int rank, td_random *random) {
    if (td_chance(random, 35)) {
        for (int i = rank - 2; i > 0; i--) {
            swap_order(recipe, i, i - 1); /* axis 1 innermost */
        }
        return;
    }
    for (int i = td_chance(random, 50) ? rank - 1 : 1; i > 0 && i < rank; i--) {
        swap_order(recipe, i, (int)td_random_below(random, i == 1 && rank == 2 ? 1 : i + 1));
    }
}

static td_view_recipe draw_recipe(int rank, td_random *random) {
    td_view_recipe recipe = td_view_recipe_plain(rank);
    if (td_chance(random, 50)) {
        permute(&recipe, rank, random);
    }
    if (td_chance(random, 40)) {
        int level = td_chance(random, 50) ? 0 : (int)td_random_below(random, rank);
        recipe.step[recipe.order[level]] = td_chance(random, 75) ? 2 : 3;
    }
    if (td_chance(random, 40)) {
        int axis = (int)td_random_below(random, rank);
        recipe.gap[axis] = td_random_between(random, 1, axis == recipe.order[0] ? 1 : 7);
    }
    recipe.offset = td_chance(random, 45) ? td_random_between(random, 1, 9) : 0;
    return recipe;
}

static bool takes_view(const td_case *c, const td_operand *operand) {
    return c->layout == TD_STRIDED && operand->rank > 0 && operand->role != TD_TENSOR_OUTPUT;
}

void td_draw_views(td_case *c, td_random *random) {
    memset(c->views, 0, sizeof c->views);
    if (c->layout != TD_STRIDED) {
        return;
    }
    td_operands operands;
    td_shape_operands(&c->shape, c->dtype, &operands);
    for (int t = 0; t < operands.count; t++) {
        if (takes_view(c, &operands.at[t])) {
            int rank = operands.at[t].rank;
            td_view_recipe recipe =
                td_chance(random, 80) ? draw_recipe(rank, random) : td_view_recipe_plain(rank);
            c->views[t] = td_view_from(&recipe, &operands.at[t]);
        }
    }
}

void td_draw_broadcasts(td_case *c, td_random *random) {
    if (c->layout != TD_STRIDED || !c->shape.op->signature) {
        return;
    }
    td_operands operands;
    td_shape_operands(&c->shape, c->dtype, &operands);
    for (int t = 0; t < operands.count; t++) {
        const td_operand *operand = &operands.at[t];
        if (!takes_view(c, operand) || !td_may_broadcast(c->shape.op, t) || td_chance(random, 70)) {
            continue;
        }
        td_view_recipe recipe = td_view_recipe_of(&c->views[t], operand);
        do {
            /* Outer axes are likelier, as in real models. Constant rows also test little. */
            int64_t axis = td_random_below(
                random, operand->rank - (operand->rank > 1 && td_chance(random, 80)));
            recipe.step[axis] = operand->dims[axis] > 1 ? 0 : recipe.step[axis];
        } while (td_chance(random, 30));
        c->views[t] = td_view_from(&recipe, operand);
    }
}

/* The offset of the last of `size` indices. It passes 2^31 or 2^32, in elements or sometimes in
 * bytes, by up to as much again, so that an earlier index such as a tile's first can pass it too.
 * Along an axis of three or more, the stride itself then mostly fits 32 bits, and only its product
 * with an index does not. */
static int64_t draw_reach(td_dtype dtype, int64_t size, td_random *random) {
    enum { SHORT_AXIS = 8 };
    int64_t point = INT64_C(1) << (td_chance(random, 70) ? 31 : 32);
    point /= td_chance(random, 16) ? td_format_of(dtype)->bytes : 1;
    int64_t reach = point + td_random_below(random, point);
    return size <= SHORT_AXIS && td_chance(random, 15) ? reach * (size - 1) : reach;
}

void td_draw_far_view(td_case *c, td_random *random) {
    enum { LONGEST_AXIS = 520 }; /* each index costs a mapping and a few pages */
    td_operands operands;
    td_shape_operands(&c->shape, c->dtype, &operands);
    int tensor = -1, axis = -1, candidates = 0;
    for (int t = 0; t < operands.count; t++) {
        const td_operand *operand = &operands.at[t];
        for (int a = 0; takes_view(c, operand) && operand->count > 0 && a < operand->rank; a++) {
            if (operand->dims[a] > 1 && operand->dims[a] <= LONGEST_AXIS &&
                c->views[t].strides[a] > 0 && td_random_below(random, ++candidates) == 0) {
                tensor = t;
                axis = a;
            }
        }
    }
    if (tensor < 0) {
        return;
    }
    const td_operand *operand = &operands.at[tensor];
    td_view_recipe recipe = td_view_recipe_of(&c->views[tensor], operand);
    for (int i = 0; i + 1 < operand->rank; i++) {
        if (recipe.order[i] == axis) {
            swap_order(&recipe, i, i + 1);
        }
    }
    recipe.reach = draw_reach(operand->dtype, operand->dims[axis], random);
    c->views[tensor] = td_view_from(&recipe, operand);
}

void td_rebuild_views(td_case *to, const td_case *from) {
    if (to->layout != TD_STRIDED || from->layout != TD_STRIDED) {
        memset(to->views, 0, sizeof to->views);
        return;
    }
    td_operands now;
    td_operands was;
    td_shape_operands(&to->shape, to->dtype, &now);
    td_shape_operands(&from->shape, from->dtype, &was);
    for (int t = 0; t < now.count; t++) {
        to->views[t] = (td_view){0};
        if (from->views[t].set && takes_view(to, &now.at[t])) {
            td_view_recipe recipe = td_view_recipe_of(&from->views[t], &was.at[t]);
            to->views[t] = td_view_from(&recipe, &now.at[t]);
        }
    }
}
