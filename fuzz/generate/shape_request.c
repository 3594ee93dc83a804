#include "fuzz/generate/shape_request.h"

#include "core/signature/formula.h"
#include "fuzz/generate/case_metrics.h"

enum { MAX_REDUCTIONS = 256 };

void td_shape_request_init(td_shape_request *request, const td_op *op, int axes) {
    td_shape_init(&request->simplest, op);
    int length = td_derived_with_role(op, TD_ROLE_AXES);
    if (length >= 0) {
        td_shape_set(&request->simplest, length, 0, axes);
    }
    td_shape_field fields[TD_MAX_SHAPE_FIELDS];
    request->count = td_shape_fields(&request->simplest, op->quantity_count, fields);
    for (int i = 0; i < request->count; i++) {
        request->at[i] =
            (td_field_request){.field = fields[i], .value = TD_NOT_REQUESTED, .same_as = -1};
    }
}

static td_field_request *find_item(td_shape_request *request, td_shape_field field) {
    int i = 0;
    while (i < request->count - 1 && (request->at[i].field.quantity != field.quantity ||
                                      request->at[i].field.axis != field.axis)) {
        i++;
    }
    return &request->at[i];
}

td_field_request *td_shape_request_get(td_shape_request *request, td_shape_field field) {
    td_field_request *item = find_item(request, field);
    return item->value == TD_NOT_REQUESTED ? NULL : item;
}

td_field_request *td_shape_request_set(td_shape_request *request, td_shape_field field,
                                       int64_t value) {
    td_field_request *item = find_item(request, field);
    item->value = value;
    item->same_as = -1;
    return item;
}

static uint32_t params_of(const td_op *op, int quantity) {
    const td_formula *formula = op->quantities[quantity].formula;
    return formula ? formula->params : UINT32_C(1) << quantity;
}

/* Whether setting `later` may change the value of `field`. Without formulas, that is found by
 * trying it. */
static bool overrides(const td_shape *simplest, td_shape_field later, td_shape_field field) {
    if (simplest->op->signature) {
        return params_of(simplest->op, later.quantity) & params_of(simplest->op, field.quantity);
    }
    td_shape trial;
    td_copy_params(&trial, simplest);
    td_shape_set(&trial, later.quantity, later.axis, 2);
    return td_shape_get(&trial, field.quantity, field.axis) !=
           td_shape_get(simplest, field.quantity, field.axis);
}

bool td_shape_request_conflict(const td_shape_request *request, int a, int b) {
    td_shape_field earlier = request->at[td_min(a, b)].field,
                   later = request->at[td_max(a, b)].field;
    return later.quantity >= request->simplest.op->param_count &&
           overrides(&request->simplest, later, earlier);
}

td_field_request *td_shape_request_set_essential(td_shape_request *request, td_shape_field field,
                                                 int64_t value) {
    td_field_request *item = td_shape_request_set(request, field, value);
    item->essential = true;
    for (td_field_request *later = item + 1; later < request->at + request->count; later++) {
        if (later->value != TD_NOT_REQUESTED &&
            later->field.quantity >= request->simplest.op->param_count &&
            overrides(&request->simplest, later->field, field)) {
            later->value = TD_NOT_REQUESTED;
        }
    }
    return item;
}

static void add_extra_input(td_shape *shape, const td_field_request *item) {
    int stride = td_param_with_role(shape->op, TD_ROLE_STRIDE);
    int size = td_param_with_role(shape->op, TD_ROLE_SIZE);
    if (stride >= 0 && size >= 0) {
        int axis = item->field.axis;
        shape->value[size][axis] =
            td_add_sat(shape->value[size][axis], item->extra_input % shape->value[stride][axis]);
    }
}

void td_shape_request_build(const td_shape_request *request, const td_domain *domain, td_case *c) {
    td_copy_params(&c->shape, &request->simplest);
    for (const td_field_request *item = request->at; item < request->at + request->count; item++) {
        int64_t value = item->same_as < 0 ? item->value : request->at[item->same_as].value;
        if (item->value == TD_NOT_REQUESTED || value == TD_NOT_REQUESTED) {
            continue;
        }
        int64_t min = td_quantity_min(&c->shape.op->quantities[item->field.quantity]);
        td_shape_set(&c->shape, item->field.quantity, item->field.axis, td_max(min, value));
        if (item->extra_input > 0) {
            add_extra_input(&c->shape, item);
        }
    }
    td_fit_to_domain(domain, c);
}

/* How likely a value is to be reduced next. The weight grows with the square of the value, up to a
 * cap. A small optional parameter gets the least weight, so it stays in use. Strides, dilations and
 * pads add little cost, so they get a quarter of an extent's weight. */
static int reduction_weight(const td_shape_request *request, const td_field_request *item) {
    const td_quantity *quantity = &request->simplest.op->quantities[item->field.quantity];
    int64_t least = quantity->has_range ? td_max(quantity->min, 1) : td_quantity_min(quantity);
    if (item->value <= least || item->same_as >= 0 || quantity->role == TD_ROLE_FLAG) {
        return 0;
    }
    int64_t excess = td_min(item->value - least, 8);
    bool cheap = quantity->role == TD_ROLE_STRIDE || quantity->role == TD_ROLE_DILATION ||
                 quantity->role == TD_ROLE_VALUE || quantity->default_value == 0;
    if (quantity->default_value != TD_REQUIRED && !quantity->get && item->value <= 3) {
        return 1;
    }
    return (int)(excess * excess) * (cheap && !quantity->get ? 2 : 8);
}

static bool reduce_one(td_shape_request *request, bool essential, td_random *random) {
    int weights[TD_MAX_SHAPE_FIELDS];
    for (int i = 0; i < request->count; i++) {
        weights[i] =
            request->at[i].essential == essential ? reduction_weight(request, &request->at[i]) : 0;
    }
    int chosen = td_random_weighted(random, weights, request->count);
    if (chosen < 0) {
        return false;
    }
    int64_t *value = &request->at[chosen].value;
    *value = *value <= 3 ? *value - 1 : td_random_between(random, 2, td_min(*value / 2, 5));
    return true;
}

void td_shape_request_resolve(td_shape_request *request, const td_domain *domain, int64_t budget,
                              bool keep_essential, td_random *random, td_case *c) {
    td_shape_request_build(request, domain, c);
    bool fits;
    for (int reductions = 0; reductions < MAX_REDUCTIONS && td_cost_as_stored(c, &fits) > budget;
         reductions++) {
        if (!reduce_one(request, false, random) &&
            (keep_essential || !reduce_one(request, true, random))) {
            return;
        }
        td_shape_request_build(request, domain, c);
    }
}
