/* Integer formulas over an operator's parameters, such as the extent (n - kernel) // stride + 1. */
#ifndef TD_CORE_SIGNATURE_FORMULA_H
#define TD_CORE_SIGNATURE_FORMULA_H

#include "core/schema.h"

typedef enum { TD_NUMBER, TD_PARAM, TD_PLUS, TD_MINUS, TD_TIMES, TD_QUOTIENT } td_formula_kind;

enum { TD_FORMULA_TEXT_SIZE = 96 };

/* Within one signature, equal formulas are the same object. */
struct td_formula {
    td_formula_kind kind;
    int64_t value; /* a number, or a parameter's index */
    const td_formula *left, *right;
    uint32_t params;                 /* a bit for each parameter that it mentions */
    char text[TD_FORMULA_TEXT_SIZE]; /* without blanks; a longer one is cut off */
};
_Static_assert(TD_MAX_PARAMS <= 32, "td_formula.params has a bit for each parameter");

/* Results saturate at plus or minus this, so that a sum of two cannot overflow. */
#define TD_FORMULA_MAX (INT64_C(1) << 61)

/* A quotient is rounded down, as in Python. It is 0 if the divisor is not positive. */
int64_t td_formula_apply(td_formula_kind kind, int64_t a, int64_t b);
int64_t td_formula_value(const td_formula *formula, const td_shape *shape);

typedef struct {
    int64_t low, high;
} td_interval;

/* Bounds a formula over all values that the parameters' own `min` and `max` allow. */
td_interval td_formula_bounds(const td_formula *formula, const td_quantity *params);

/* Moves one parameter up, or down, by the least amount that brings the formula to `least` or more.
 * It assumes that the formula is monotone in that parameter. Returns false, and changes nothing, if
 * the parameter's range has no such value. */
bool td_formula_reach(const td_formula *formula, td_shape *shape, int param, bool upwards,
                      int64_t least);

#endif
