/* Whether a case is valid, and within the limits. */
#include <inttypes.h>

#include "core/case.h"
#include "core/integer.h"
#include "core/layout.h"

static bool check_views(const td_case *c, const td_operands *operands, td_error *error) {
    for (int t = 0; t < operands->count; t++) {
        const td_operand *operand = &operands->at[t];
        if (!c->views[t].set) {
            continue;
        }
        if (c->layout != TD_STRIDED) {
            return td_fail(error, "views need the layout \"strided\"");
        }
        if (operand->rank == 0 || operand->role == TD_TENSOR_OUTPUT) {
            return td_fail(error, "views: %s is not an input of this case", operand->name);
        }
        if (!td_view_check(&c->views[t], operand, error)) {
            return td_fail_within(error, "views.%s", operand->name);
        }
    }
    return true;
}

int64_t td_stored_elements(const td_case *c, const td_operands *operands) {
    int64_t elements = 0;
    for (int t = 0; t < operands->count; t++) {
        td_placement placement;
        if (operands->at[t].rank > 0) {
            td_place(c, operands, t, &placement);
            elements =
                td_add(elements, placement.host == t ? td_add(placement.lead, placement.span) : 0);
        }
    }
    return elements;
}

static bool check_limit(int64_t amount, int64_t limit, const char *unit, const char *flag,
                        td_error *error) {
    if (amount == INT64_MAX) {
        return td_fail(error, "the case is too large: its count of %s overflows 64 bits", unit);
    }
    return amount <= limit ||
           td_fail(error,
                   "the case is too large: %" PRId64 " %s, above the limit of %" PRId64 " (see %s)",
                   amount, unit, limit, flag);
}

bool td_case_check(const td_case *c, td_limits limits, td_error *error) {
    const td_op *op = c->shape.op;
    if (!(op->dtypes >> c->dtype & 1)) {
        return td_fail(error, "dtype: %s does not take %s", op->name, td_dtypes.names[c->dtype]);
    }
    if (!(op->layouts >> c->layout & 1)) {
        return td_fail(error, "layout: %s does not take %s", op->name, td_layouts.names[c->layout]);
    }
    if (!td_shape_check(&c->shape, c->dtype, error)) {
        return td_fail_within(error, "params");
    }
    td_operands operands;
    td_shape_operands(&c->shape, c->dtype, &operands);
    return check_limit(operands.elements, limits.elements, "elements", "--max-elements", error) &&
           check_views(c, &operands, error) &&
           check_limit(td_stored_elements(c, &operands), limits.elements, "elements",
                       "--max-elements", error) &&
           check_limit(operands.work, limits.work, "multiply-adds", "--max-work", error);
}
