/* The minimiser's steps (shrink.h) that turn input values into 0, 1 and other short numbers, and
 * move those that matter to the front. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/dtype.h"
#include "core/integer.h"
#include "core/signature/signature.h"
#include "fuzz/triage/minimise/shrink.h"

/* Splitting a tensor ends once this many pieces of one size have proved to matter. */
enum { MANY_PIECES = 64, FEW_PIECES = 8 };

void td_shrink_list_inputs(td_shrink *shrink) {
    td_case c = shrink->best->c;
    td_operands operands;
    td_values values = {0};
    td_shape_operands(&c.shape, c.dtype, &operands);
    if (td_values_fill(&values, &c, &operands, shrink->error)) {
        for (int t = 0; t < operands.count; t++) {
            bool input = operands.at[t].count > 0 && operands.at[t].role != TD_TENSOR_OUTPUT;
            c.inputs[t] = input ? values.at[t] : NULL;
        }
        td_shrink_test(shrink, &c);
    } else {
        shrink->harness_failed = shrink->finished = true;
    }
    td_values_free(&values);
}

static double to_zero(double value) {
    (void)value;
    return 0;
}

static double to_one(double value) {
    return value != 0;
}

static double to_integer(double value) {
    return isfinite(value) && fabs(value) < 1e6 ? round(value) : value;
}

static double to_quarter(double value) {
    return to_integer(4 * value) / 4;
}

static double to_power_of_two(double value) {
    return isfinite(value) && fabs(value) > 8 ? copysign(ldexp(1, ilogb(value)), value) : value;
}

/* A step's value for element `index`, within what the signature declares. Distinct values cannot
 * all be 0, so they count up from it. */
static double simpler_element(const td_case *c, int tensor, const td_operand *operand,
                              int64_t index, double (*simpler)(double)) {
    const td_signature *signature = c->shape.op->signature;
    double value = simpler(c->inputs[tensor][index]);
    if (signature && !isnan(value)) {
        td_value_range range = td_input_range(&c->shape, tensor, operand->dtype);
        if (simpler == to_zero) {
            value = fmax(0, range.low) + (signature->tensors[tensor].distinct ? (double)index : 0);
            value = fmin(value, range.high);
        }
        value = value < range.low || value > range.high ? c->inputs[tensor][index] : value;
    }
    return td_round(operand->dtype, value);
}

/* Tests the best case with other values in one input. */
static bool try_values(td_shrink *shrink, int tensor, const td_operand *operand, double *values) {
    td_case c = shrink->best->c;
    td_error broken;
    c.inputs[tensor] = values;
    return td_input_values_check(&c.shape, tensor, operand, values, &broken) &&
           td_shrink_test(shrink, &c);
}

static bool differ(const double *a, const double *b, int64_t count) {
    return memcmp((const void *)a, (const void *)b, (size_t)count * sizeof *a) != 0;
}

/* A copy of a listed input that is not empty. NULL for any other tensor, or without memory. */
static double *copy_input(const td_shrink *shrink, int tensor, const td_operand *operand) {
    const double *values = shrink->best->c.inputs[tensor];
    size_t bytes = (size_t)operand->count * sizeof *values;
    double *copy = values && bytes > 0 && !shrink->finished ? malloc(bytes) : NULL;
    return copy ? memcpy(copy, values, bytes) : NULL;
}

/* Applies `simpler` to the whole tensor, then to its halves, quarters and so on, and keeps each
 * change under which the case still fails. */
static void simplify(td_shrink *shrink, int tensor, const td_operand *operand,
                     double (*simpler)(double), int most_rejected) {
    const td_case *best = &shrink->best->c;
    double *values = copy_input(shrink, tensor, operand);
    for (int64_t piece = operand->count; values; piece = td_ceil_div(piece, 2)) {
        int rejected = 0;
        for (int64_t first = 0; first < operand->count && rejected < most_rejected;
             first += piece) {
            int64_t count = td_min(piece, operand->count - first);
            for (int64_t i = first; i < first + count; i++) {
                values[i] = simpler_element(best, tensor, operand, i, simpler);
            }
            if (differ(values + first, best->inputs[tensor] + first, count) &&
                !try_values(shrink, tensor, operand, values)) {
                memcpy(values + first, best->inputs[tensor] + first,
                       (size_t)count * sizeof *values);
                rejected++;
            }
        }
        if (piece == 1 || rejected == most_rejected || shrink->finished) {
            break;
        }
    }
    free(values);
}

void td_shrink_isolate(td_shrink *shrink) {
    td_operands operands;
    td_shape_operands(&shrink->best->c.shape, shrink->best->c.dtype, &operands);
    for (int t = 0; t < operands.count; t++) {
        simplify(shrink, t, &operands.at[t], to_zero, FEW_PIECES);
    }
}

void td_shrink_values(td_shrink *shrink) {
    static double (*const steps[])(double) = {to_zero, to_one, to_integer, to_quarter,
                                              to_power_of_two};
    td_operands operands;
    td_shape_operands(&shrink->best->c.shape, shrink->best->c.dtype, &operands);
    for (int t = 0; t < operands.count; t++) {
        for (int step = 0; step < TD_COUNT(steps); step++) {
            simplify(shrink, t, &operands.at[t], steps[step], MANY_PIECES);
        }
    }
}

/* Along one axis, moves the slices that hold some value other than `blank` to the front, in their
 * order. */
static void pack_axis(const td_operand *operand, int axis, double blank, double *values) {
    int64_t inner = 1, extent = operand->dims[axis], kept = 0;
    for (int a = axis + 1; a < operand->rank; a++) {
        inner *= operand->dims[a];
    }
    int64_t length = operand->count / extent;
    for (int64_t at = 0; at < extent; at++) {
        bool used = false;
        for (int64_t i = 0; i < length && !used; i++) {
            used = values[(i / inner * extent + at) * inner + i % inner] != blank;
        }
        for (int64_t i = 0; used && kept < at && i < length; i++) {
            double *line = values + i / inner * extent * inner + i % inner;
            line[kept * inner] = line[at * inner];
            line[at * inner] = blank;
        }
        kept += used;
    }
}

/* Packs one input, or with -1 all of them, along one axis, or with -1 along all. */
static bool try_packing(td_shrink *shrink, const td_operands *operands, int tensor, int axis) {
    td_case c = shrink->best->c;
    double *packed[TD_MAX_TENSORS] = {0};
    bool moved = false;
    for (int t = 0; t < operands->count; t++) {
        const td_operand *operand = &operands->at[t];
        packed[t] = tensor < 0 || t == tensor ? copy_input(shrink, t, operand) : NULL;
        for (int a = 0; packed[t] && a < operand->rank; a++) {
            if (axis < 0 || a == axis) {
                pack_axis(operand, a, simpler_element(&c, t, operand, 0, to_zero), packed[t]);
            }
        }
        td_error broken;
        if (packed[t] && differ(packed[t], c.inputs[t], operand->count) &&
            td_input_values_check(&c.shape, t, operand, packed[t], &broken)) {
            c.inputs[t] = packed[t];
            moved = true;
        }
    }
    bool kept = moved && td_shrink_test(shrink, &c);
    for (int t = 0; t < operands->count; t++) {
        free(packed[t]);
    }
    return kept;
}

/* A value and the weight that multiplies it have to move together, so all inputs are tried at once.
 * A fault that also needs a place along one axis leaves the others free. */
void td_shrink_to_front(td_shrink *shrink) {
    td_operands operands;
    td_shape_operands(&shrink->best->c.shape, shrink->best->c.dtype, &operands);
    if (try_packing(shrink, &operands, -1, -1)) {
        return;
    }
    for (int t = 0; t < operands.count; t++) {
        for (int axis = 0; axis < operands.at[t].rank; axis++) {
            try_packing(shrink, &operands, t, axis);
        }
    }
}
