/* What a signature requires of a case: constraints between its parameters, and the values that its
 * inputs may hold. */
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/dtype.h"
#include "core/integer.h"
#include "core/signature/signature.h"

typedef struct {
    td_signature *signature;
    bool is_full;
} builder;

static const td_formula *number(builder *b, int64_t value) {
    return td_make_formula(b->signature, TD_NUMBER, value, NULL, NULL);
}

static const td_formula *whole_number(builder *b, double value) {
    return number(b, (int64_t)fmax(-TD_FORMULA_MAX, fmin(value, TD_FORMULA_MAX)));
}

static const td_formula *minus(builder *b, const td_formula *left, const td_formula *right) {
    return td_make_formula(b->signature, TD_MINUS, 0, left, right);
}

/* Adds a constraint, unless the parameters' own ranges or an earlier constraint ensure it. */
TD_PRINTF(3) static void require(builder *b, td_constraint constraint, const char *format, ...) {
    td_signature *signature = b->signature;
    b->is_full |= !constraint.slack || signature->constraint_count == TD_MAX_CONSTRAINTS;
    if (b->is_full ||
        td_formula_bounds(constraint.slack, signature->quantities).low >= constraint.least) {
        return;
    }
    for (int i = 0; i < signature->constraint_count; i++) {
        const td_constraint *old = &signature->constraints[i];
        if (old->slack == constraint.slack && old->least >= constraint.least && !old->if_nonempty &&
            old->zero_with == constraint.zero_with &&
            (old->tensor < 0 || signature->tensors[old->tensor].flag < 0)) {
            return;
        }
    }
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(constraint.text, sizeof constraint.text, format, arguments);
    va_end(arguments);
    signature->constraints[signature->constraint_count++] = constraint;
}

static void require_param_range(builder *b, int index) {
    const td_signature_param *param = &b->signature->params[index];
    const td_formula *low = param->low.formula, *high = param->high.formula;
    if (param->is_real || !param->has_range) {
        return;
    }
    const td_formula *self = td_make_formula(b->signature, TD_PARAM, index, NULL, NULL);
    require(b, (td_constraint){minus(b, self, low), .tensor = -1}, "%s must be at least %s",
            param->name, low->text);
    if (high) {
        require(b, (td_constraint){minus(b, high, self), .tensor = -1}, "%s must be at most %s",
                param->name, high->text);
    }
}

uint32_t td_factor_params(const td_formula *extent) {
    if (extent->kind == TD_TIMES) {
        return td_factor_params(extent->left) | td_factor_params(extent->right);
    }
    return extent->kind == TD_PARAM ? extent->params : 0;
}

static const td_formula *element_count(builder *b, const td_signature_tensor *tensor) {
    const td_formula *count = tensor->rank ? tensor->extents[0] : number(b, 1);
    for (int axis = 1; axis < tensor->rank; axis++) {
        count = td_make_formula(b->signature, TD_TIMES, 0, count, tensor->extents[axis]);
    }
    return count;
}

static void require_room_for_values(builder *b, int t) {
    const td_signature_tensor *tensor = &b->signature->tensors[t];
    const td_format *format = td_format_of(tensor->has_type ? tensor->dtype : TD_BF16);
    const td_formula *low = tensor->low.formula, *high = tensor->high.formula;
    const char *name = tensor->name;
    if (tensor->has_range && (low || high) && isfinite(tensor->high.real)) {
        const td_formula *from = low ? low : whole_number(b, ceil(tensor->low.real));
        const td_formula *to = high ? high : whole_number(b, floor(tensor->high.real));
        require(b, (td_constraint){minus(b, to, from), .tensor = t, .if_nonempty = true},
                "the range of %s is empty", name);
    }
    if (!format->is_integer) {
        /* Distinct floats are drawn from eight binades. */
        int64_t most = INT64_C(8) << format->precision;
        if (tensor->distinct) {
            require(
                b,
                (td_constraint){minus(b, number(b, most), element_count(b, tensor)), .tensor = t},
                "%s holds at most %" PRId64 " distinct values", name, most);
        }
        return;
    }
    const td_formula *min = number(b, (int64_t)format->min), *max = number(b, (int64_t)format->max);
    low = low ? low : min;
    high = high ? high : max;
    const td_formula *slacks[] = {minus(b, low, min), minus(b, max, high), minus(b, max, low)};
    for (int i = 0; i < TD_COUNT(slacks); i++) {
        require(b, (td_constraint){slacks[i], .tensor = t, .if_nonempty = true},
                "the range of %s must fit %s", name, format->name);
    }
    const td_formula *width = minus(b, high, low);
    if (tensor->distinct) {
        require(b,
                (td_constraint){minus(b, width, element_count(b, tensor)), -1, .tensor = t,
                                .if_nonempty = true},
                "the range of %s has too few values for them to be distinct", name);
    }
    if (tensor->offsets) {
        /* width * (count - 2) is negative only if one offset would have to be both ends. */
        const td_formula *inner = minus(b, element_count(b, tensor), number(b, 2));
        require(b,
                (td_constraint){td_make_formula(b->signature, TD_TIMES, 0, width, inner),
                                .tensor = t, .if_nonempty = true},
                "%s needs two offsets or more, to start and end its range", name);
    }
}

bool td_derive_constraints(td_signature *signature, td_error *error) {
    builder b = {signature, false};
    for (int i = 0, written = signature->formula_count; i < written; i++) {
        const td_formula *formula = &signature->formulas[i];
        if (formula->kind == TD_QUOTIENT) {
            require(&b, (td_constraint){formula->right, 1, .tensor = -1},
                    "the divisor %s must be positive", formula->right->text);
        }
    }
    uint32_t counts = 0; /* the parameters that count elements, and may be 0 */
    for (int p = 0; p < signature->param_count; p++) {
        require_param_range(&b, p);
        const td_quantity *param = &signature->quantities[p];
        counts |= (uint32_t)(param->min <= 0 && param->counts_elements) << p;
    }
    for (int t = 0; t < signature->tensor_count; t++) {
        const td_signature_tensor *tensor = &signature->tensors[t];
        for (int axis = 0; axis < tensor->rank; axis++) {
            const td_formula *extent = tensor->extents[axis];
            require(&b, (td_constraint){extent, 1, t, .zero_with = extent->params & counts},
                    "the extent %s of %s must be at least 1", extent->text, tensor->name);
        }
    }
    for (int t = 0; t < signature->tensor_count; t++) {
        if (signature->tensors[t].has_range || signature->tensors[t].distinct) {
            require_room_for_values(&b, t);
        }
    }
    return !b.is_full || td_fail(error, "column 1: it has too many formulas and ranges");
}

static bool is_empty(const td_signature_tensor *tensor, const td_shape *shape) {
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (td_formula_value(tensor->extents[axis], shape) <= 0) {
            return true;
        }
    }
    return false;
}

static bool holds(const td_constraint *constraint, const td_shape *shape) {
    int64_t slack = td_formula_value(constraint->slack, shape);
    if (slack >= constraint->least) {
        return true;
    }
    for (uint32_t rest = constraint->zero_with; rest && slack == 0; rest &= rest - 1) {
        if (shape->value[__builtin_ctz(rest)][0] == 0) {
            return true;
        }
    }
    if (constraint->tensor < 0) {
        return false;
    }
    const td_signature_tensor *tensor = &shape->op->signature->tensors[constraint->tensor];
    return (tensor->flag >= 0 && !shape->value[tensor->flag][0]) ||
           (constraint->if_nonempty && is_empty(tensor, shape));
}

bool td_constraints_hold(const td_shape *shape, td_error *error) {
    const td_signature *signature = shape->op->signature;
    for (int i = 0; signature && i < signature->constraint_count; i++) {
        const td_constraint *constraint = &signature->constraints[i];
        if (holds(constraint, shape)) {
            continue;
        }
        if (!error) {
            return false;
        }
        td_fail(error, "%s", constraint->text);
        for (uint32_t rest = constraint->slack->params; rest; rest &= rest - 1) {
            int p = __builtin_ctz(rest);
            td_append(error->text, sizeof error->text, "%s%s=%" PRId64,
                      rest == constraint->slack->params ? ", but here " : " ",
                      signature->params[p].name, shape->value[p][0]);
        }
        return false;
    }
    return true;
}

static bool meet_by_moving(const td_constraint *constraint, td_shape *shape, bool upwards) {
    for (uint32_t rest = constraint->slack->params; rest; rest &= rest - 1) {
        if (td_formula_reach(constraint->slack, shape, __builtin_ctz(rest), upwards,
                             constraint->least)) {
            return true;
        }
    }
    return false;
}

/* Where no single parameter can meet a constraint, as when a product of two is too large, this
 * halves the largest. */
static void halve_largest(const td_constraint *constraint, td_shape *shape) {
    int64_t *largest = NULL, min = 0;
    for (uint32_t rest = constraint->slack->params; rest; rest &= rest - 1) {
        int p = __builtin_ctz(rest);
        if (!largest || shape->value[p][0] > *largest) {
            largest = &shape->value[p][0];
            min = shape->op->quantities[p].min;
        }
    }
    if (largest && *largest > 1) {
        *largest = td_max(min, *largest / 2);
    }
}

bool td_meet_constraints(td_shape *shape, bool raising) {
    const td_signature *signature = shape->op->signature;
    bool broken = false;
    for (int i = 0; signature && i < signature->constraint_count; i++) {
        const td_constraint *constraint = &signature->constraints[i];
        if (holds(constraint, shape)) {
            continue;
        }
        broken = true;
        if (!meet_by_moving(constraint, shape, raising) &&
            !meet_by_moving(constraint, shape, !raising)) {
            halve_largest(constraint, shape);
        }
    }
    return broken;
}

static double end_value(const td_range_end *end, const td_shape *shape, td_dtype dtype) {
    const td_format *format = td_format_of(dtype);
    double value = end->formula ? (double)td_formula_value(end->formula, shape) : end->real;
    return td_round(dtype, fmax(format->min, fmin(value, format->max)));
}

td_value_range td_input_range(const td_shape *shape, int tensor, td_dtype dtype) {
    const td_signature_tensor *declared = &shape->op->signature->tensors[tensor];
    const td_format *format = td_format_of(dtype);
    if (declared->has_range) {
        return (td_value_range){end_value(&declared->low, shape, dtype),
                                end_value(&declared->high, shape, dtype)};
    }
    return format->is_integer ? (td_value_range){format->min, format->max}
                              : (td_value_range){-INFINITY, INFINITY};
}

static int compare_values(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static bool check_distinct(const double *values, int64_t count, td_error *error) {
    double *sorted = malloc((size_t)count * sizeof *sorted);
    if (!sorted) {
        return td_fail_system(error, "cannot hold the values");
    }
    memcpy(sorted, values, (size_t)count * sizeof *sorted);
    qsort(sorted, (size_t)count, sizeof *sorted, compare_values);
    bool distinct = true;
    for (int64_t i = 1; distinct && i < count; i++) {
        distinct = sorted[i] != sorted[i - 1] ||
                   td_fail(error, "the values must be distinct, but %.17g repeats", sorted[i]);
    }
    free(sorted);
    return distinct;
}

bool td_input_values_check(const td_shape *shape, int tensor, const td_operand *operand,
                           const double *values, td_error *error) {
    if (!shape->op->signature || operand->count == 0) {
        return true;
    }
    const td_signature_tensor *declared = &shape->op->signature->tensors[tensor];
    td_value_range range = td_input_range(shape, tensor, operand->dtype);
    for (int64_t i = 0; declared->has_range && i < operand->count; i++) {
        if (!(values[i] >= range.low && values[i] <= range.high)) {
            return td_fail(error, "element %" PRId64 " is %.10g, outside the range %.10g to %.10g",
                           i, values[i], range.low, range.high);
        }
        if (declared->offsets && i > 0 && values[i] < values[i - 1]) {
            return td_fail(error, "offsets never fall, but element %" PRId64 " does", i);
        }
    }
    if (declared->offsets && (values[0] != range.low || values[operand->count - 1] != range.high)) {
        return td_fail(error, "the offsets must start at %.0f and end at %.0f", range.low,
                       range.high);
    }
    return !declared->distinct || check_distinct(values, operand->count, error);
}
