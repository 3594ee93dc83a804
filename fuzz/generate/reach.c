#include "fuzz/generate/reach.h"

#include <stdio.h>

#include "core/integer.h"
#include "core/layout.h"

static bool is_split_into_groups(const td_op *op, int param) {
    for (int i = 0; i < op->rule_count; i++) {
        if (op->rules[i].kind == TD_RULE_MULTIPLE && op->rules[i].subject == param) {
            return true;
        }
    }
    return false;
}

static bool is_tiled(const td_op *op, int q) {
    td_role role = op->quantities[q].role;
    if (q >= op->param_count) {
        return role == TD_ROLE_CHANNELS;
    }
    return (td_is_extent(role) || role == TD_ROLE_BATCH || role == TD_ROLE_GROUPS) &&
           !is_split_into_groups(op, q);
}

td_extents td_extents_of(const td_op *op) {
    td_extents extents = {0};
    for (int q = 0; q < op->quantity_count; q++) {
        int axes = op->quantities[q].per_axis && op->axes ? op->axes : 1;
        for (int axis = 0; is_tiled(op, q) && axis < axes && extents.count < TD_MAX_EXTENTS;
             axis++) {
            extents.at[extents.count++] = (td_shape_field){q, axis};
        }
    }
    return extents;
}

void td_extent_name(const td_op *op, td_shape_field extent, char *text, size_t size) {
    if (op->axes) {
        td_shape_field_name(&(td_shape){.op = op}, extent, text, size);
    } else {
        snprintf(text, size, "%s", op->quantities[extent.quantity].name);
    }
}

/* The derived size that goes with a spatial extent, such as a convolution's output; or -1. */
static int derived_size(const td_op *op, td_shape_field extent) {
    bool is_spatial = op->quantities[extent.quantity].role == TD_ROLE_SIZE;
    return is_spatial ? td_derived_with_role(op, TD_ROLE_SIZE) : -1;
}

/* `entry` selects within lists whose length varies. A large image that a stride reduces to a few
 * outputs fills no tile, so a size counts only as far as the derived one is as large. */
static int64_t size_of(const td_shape *shape, td_shape_field extent, int entry) {
    int axis = shape->op->quantities[extent.quantity].per_axis ? extent.axis + entry : 0;
    int64_t size = td_shape_get(shape, extent.quantity, axis);
    int derived = derived_size(shape->op, extent);
    return derived < 0 ? size : td_min(size, td_shape_get(shape, derived, axis));
}

static int pair_index(int i, int j) {
    return j * (j + 1) / 2 + i;
}

int64_t td_reach_of_pair(const td_reach *reach, int i, int j) {
    return reach->pairs[pair_index(i, j)];
}

int64_t td_farthest_offset(const td_case *c, const td_operands *operands) {
    int64_t farthest = 0;
    for (int t = 0; t < operands->count; t++) {
        if (operands->at[t].rank > 0) {
            td_placement placement;
            td_place(c, operands, t, &placement);
            farthest = td_max(farthest, placement.span - 1 + placement.skipped);
        }
    }
    return farthest;
}

static bool has_output(const td_operands *operands) {
    for (const td_operand *at = operands->at; at < operands->at + operands->count; at++) {
        if (at->role == TD_TENSOR_OUTPUT && at->rank > 0 && at->count > 0) {
            return true;
        }
    }
    return false;
}

void td_reach_add(td_reach *reach, const td_case *c) {
    const td_shape *shape = &c->shape;
    td_operands operands;
    td_shape_operands(shape, c->dtype, &operands);
    if (!has_output(&operands)) {
        return;
    }
    reach->work = td_max(reach->work, operands.work);
    reach->elements = td_max(reach->elements, operands.elements);
    reach->offset = td_max(reach->offset, td_farthest_offset(c, &operands));
    td_extents extents = td_extents_of(shape->op);
    for (int entry = 0; entry < (shape->op->axes ? 1 : shape->axes); entry++) {
        int64_t sizes[TD_MAX_EXTENTS];
        for (int j = 0; j < extents.count; j++) {
            sizes[j] = size_of(shape, extents.at[j], entry);
            for (int i = 0; i <= j; i++) {
                int32_t *pair = &reach->pairs[pair_index(i, j)];
                *pair = (int32_t)td_max(*pair, td_min(sizes[i], sizes[j]));
            }
        }
    }
}

/* ---- Which pairs a space allows. ---- */

static void set_size(td_shape *shape, td_shape_field extent, int64_t size) {
    td_shape old = *shape;
    td_shape_set(shape, extent.quantity, extent.axis, size);
    if (shape->op->quantities[extent.quantity].role == TD_ROLE_GROUPS) {
        td_restore_derived(shape, &old, extent.quantity);
    }
    int derived = derived_size(shape->op, extent);
    if (derived >= 0 && size_of(shape, extent, 0) < size) {
        td_shape_set(shape, derived, extent.axis, size);
    }
}

/* Repairs the case, and says whether both extents still exceed a tile. */
static bool keeps_pair(const td_domain *domain, td_case *c, const td_shape_field pair[2]) {
    return td_repair(domain->line, &c->shape, c->dtype) &&
           size_of(&c->shape, pair[0], 0) > TD_REACH_TILE &&
           size_of(&c->shape, pair[1], 0) > TD_REACH_TILE;
}

static bool grows_alone(const td_domain *domain, const td_shape_field pair[2], td_case *c) {
    *c = domain->simplest;
    set_size(&c->shape, pair[0], TD_REACH_TILE + 1);
    set_size(&c->shape, pair[1], TD_REACH_TILE + 1);
    return keeps_pair(domain, c, pair);
}

/* A condition such as m=n lets an extent grow only with others. So all grow, and then each that the
 * pair does not need shrinks again. */
static bool grows_with_others(const td_domain *domain, const td_shape_field pair[2], td_case *c) {
    td_extents extents = td_extents_of(domain->line->op);
    *c = domain->simplest;
    for (int i = 0; i < extents.count; i++) {
        set_size(&c->shape, extents.at[i], INT64_C(2) * TD_REACH_TILE);
    }
    if (!keeps_pair(domain, c, pair)) {
        return false;
    }
    for (int i = 0; i < extents.count; i++) {
        td_shape large = c->shape;
        set_size(&c->shape, extents.at[i], 1);
        if (!keeps_pair(domain, c, pair)) {
            c->shape = large;
        }
    }
    return true;
}

bool td_space_allows_pair(const td_space *space, const td_op *op, td_shape_field a,
                          td_shape_field b) {
    const td_shape_field pair[] = {a, b};
    td_case c;
    td_error why;
    for (const td_domain *domain = space->domains; domain < space->domains + space->count;
         domain++) {
        if (domain->line->op == op &&
            ((grows_alone(domain, pair, &c) && td_case_check(&c, space->limits, &why)) ||
             (grows_with_others(domain, pair, &c) && td_case_check(&c, space->limits, &why)))) {
            return true;
        }
    }
    return false;
}
