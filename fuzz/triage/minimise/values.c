/* The minimiser's steps (shrink.h) that turn input values into 0, 1 and other short numbers. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/dtype.h"
#include "core/integer.h"
#include "core/signature/signature.h"
#include "fuzz/triage/minimise/shrink.h"

enum { MAX_REJECTED_PIECES = 64 };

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

/* Applies `simpler` to the whole tensor, then to its halves, quarters and so on, and keeps each
 * change under which the case still fails. */
static void simplify(td_shrink *shrink, int tensor, const td_operand *operand, double *scratch,
                     double (*simpler)(double)) {
    size_t bytes = (size_t)operand->count * sizeof *scratch;
    for (int64_t piece = operand->count;; piece = td_ceil_div(piece, 2)) {
        int rejected = 0;
        for (int64_t first = 0; first < operand->count && rejected < MAX_REJECTED_PIECES;
             first += piece) {
            const double *values = shrink->best->c.inputs[tensor];
            memcpy(scratch, values, bytes);
            for (int64_t i = first; i < td_min(first + piece, operand->count); i++) {
                scratch[i] = simpler_element(&shrink->best->c, tensor, operand, i, simpler);
            }
            if (memcmp((void *)scratch, (const void *)values, bytes) != 0) {
                td_case c = shrink->best->c;
                c.inputs[tensor] = scratch;
                td_error broken;
                rejected += !td_input_values_check(&c.shape, tensor, operand, scratch, &broken) ||
                            !td_shrink_test(shrink, &c);
            }
        }
        if (piece == 1 || rejected == MAX_REJECTED_PIECES || shrink->finished) {
            return;
        }
    }
}

void td_shrink_values(td_shrink *shrink) {
    static double (*const steps[])(double) = {to_zero, to_one, to_integer, to_quarter,
                                              to_power_of_two};
    td_operands operands;
    td_shape_operands(&shrink->best->c.shape, shrink->best->c.dtype, &operands);
    for (int t = 0; t < operands.count; t++) {
        double *scratch = shrink->best->c.inputs[t] && operands.at[t].count > 0
                              ? malloc((size_t)operands.at[t].count * sizeof *scratch)
                              : NULL;
        for (int step = 0; scratch && step < TD_COUNT(steps); step++) {
            simplify(shrink, t, &operands.at[t], scratch, steps[step]);
        }
        free(scratch);
    }
}
