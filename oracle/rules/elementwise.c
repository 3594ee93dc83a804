/* The rules for constants, casts to float types, arithmetic and elementary functions. */
#include "oracle/rules/rules.h"

/* The errors, in u, of a division and of an element of a constant array. */
enum { DIVISION = 5, TABLE_ENTRY = 32 };

td_real td_rule_constant(const td_rule_set *set, td_lift kind, double value) {
    const td_arithmetic *a = &set->arithmetic;
    double size = td_finite_size(value);
    td_real y = {value, 0, size, 1, td_grid_exponent(td_grid(size)), 0};
    y.flags = kind == TD_LIFT_INTEGER_DATA ? TD_REAL_DATA | TD_REAL_ARRAY : 0;
    /* A whole number is exact among integers, and td_use_as_float charges its conversion. */
    if (kind != TD_LIFT_TABLE && value == trunc(value) && fabs(value) <= 0x1p53) {
        return y;
    }
    if (kind == TD_LIFT_INTEGER || kind == TD_LIFT_INTEGER_DATA) {
        return td_real_freed(y);
    }
    y.flags = TD_REAL_FLOAT;
    bool fits = !isfinite(value) || td_round(set->math, value) == value;
    if (!fits || (size > 0 && size < a->least)) {
        y.error = (kind == TD_LIFT_TABLE ? TABLE_ENTRY : 1) * a->u * size + a->eta;
    }
    if (kind == TD_LIFT_TABLE) {
        y.flags |= TD_REAL_ARRAY;
        return td_rule_read_mask(set, y);
    }
    return y;
}

td_real td_rule_round_to(const td_rule_set *set, td_real x, td_dtype dtype) {
    const td_format *format = td_format_of(dtype);
    x.flags = (x.flags | TD_REAL_FLOAT) & ~TD_REAL_CHOICE;
    if (dtype == set->storage || format->bytes == 1) {
        x.flags &= ~TD_REAL_COMPUTED;
    }
    if (x.error == 0 && !isfinite(x.value)) {
        /* Conversions to fp8 differ on infinity: some saturate. */
        return isinf(x.value) && format->bytes == 1 ? td_real_freed(x) : x;
    }
    double reach = fabs(x.value) + x.error;
    /* The margin lets a value that was clamped to the type's range through. */
    if (!(reach <= format->max * (1 + 0x1p-40))) {
        return td_real_freed(x);
    }
    if (set->contract.flush && reach > 0 && fabs(x.value) - x.error < format->tiny) {
        x.error += td_smaller(reach, format->tiny);
    }
    if (x.error > 0 || td_round(dtype, x.value) != x.value) {
        x.error += td_roundoff(format) * td_larger(reach, format->tiny);
    }
    return x;
}

__attribute__((noinline)) TD_FLATTENED void td_round_in_place(const td_rule_set *set, td_real *x,
                                                              td_dtype dtype) {
    td_put_real(x, td_rule_round_to(set, td_get_real(x), dtype));
}

static uint16_t one_plus_exp(td_real one, td_real power) {
    bool is_one = one.value == 1 && one.error == 0 && !(one.flags & TD_REAL_DATA);
    return is_one && power.flags & TD_REAL_EXP && power.terms == 1
               ? TD_REAL_ONE_PLUS_EXP | (power.flags & TD_REAL_HUGE)
               : 0;
}

td_real td_rule_add(const td_rule_set *set, td_real a, td_real b) {
    uint16_t flags = td_inherited(a, b) | TD_REAL_COMPUTED;
    if ((a.flags | b.flags) & TD_REAL_EXP) {
        flags |= one_plus_exp(a, b) | one_plus_exp(b, a);
    }
    a = td_use(set, a, flags);
    b = td_use(set, b, flags);
    td_real y = {a.value + b.value,
                 a.error + b.error,
                 a.size + b.size,
                 (uint32_t)td_min((int64_t)a.terms + b.terms, UINT32_MAX),
                 (int16_t)td_min(a.grid, b.grid),
                 flags};
    /* Either operand may be the start of the other's accumulator, and then meets all of its
     * roundings. */
    double rounded = a.terms * b.size + b.terms * a.size + td_larger(a.terms, b.terms) * y.error;
    double charge = td_real_is_exact(set, y) ? 0 : set->arithmetic.u * rounded + set->sum_underflow;
    /* A kernel may select its mask, where the reference adds it. */
    bool is_masked = a.value == -INFINITY || b.value == -INFINITY;
    return td_settle(set, y, charge, (td_real_is_nan(a) || td_real_is_nan(b)) && !is_masked,
                     y.error < INFINITY);
}

/* An upper bound on the product of those factors of x that are above 1. */
static double growth_of(td_real x) {
    int steps = (x.flags & TD_REAL_GROWTH) / TD_REAL_GROWTH_STEP;
    return td_larger(x.size + x.error, (double)(INT64_C(1) << 4 * td_max(steps - 1, 0)));
}

/* A kernel may group three or more factors otherwise. If a partial product then underflows, the
 * remaining factors enlarge its error by up to `growth`. */
TD_SPECIALISED td_real allow_regrouping(const td_rule_set *set, td_real y, unsigned operand_flags,
                                        double growth) {
    const td_arithmetic *a = &set->arithmetic;
    growth = td_smaller(growth, 0x1p56); /* the most that TD_REAL_GROWTH holds */
    if (operand_flags & TD_REAL_GROWTH && y.size < a->tiny * growth && y.size > 0) {
        y.error += td_smaller(y.size + y.error, a->eta * growth);
    }
    int64_t bits = (int64_t)((td_bits_of(td_larger(growth, 1)) - 1) >> 52) - 1022; /* ceil(log2) */
    y.flags |= (uint16_t)((1 + (bits + 3) / 4) * TD_REAL_GROWTH_STEP);
    return y;
}

td_real td_rule_multiply(const td_rule_set *set, td_real a, td_real b) {
    unsigned flags = a.flags | b.flags;
    a = td_use(set, a, flags);
    b = td_use(set, b, flags);
    td_real y = td_raw_product(a, b);
    /* Multiplied out, a sum times a factor is still a sum of that many terms. */
    y.terms = (uint32_t)td_max(1, td_max(a.terms, b.terms));
    const td_arithmetic *arithmetic = &set->arithmetic;
    double charge =
        td_real_is_exact(set, y) ? 0 : arithmetic->u * (y.size + y.error) + 2 * arithmetic->eta;
    y = td_settle(set, y, charge, td_product_is_nan(a, b),
                  !td_product_is_doubtful(a, b) && y.error < INFINITY);
    return allow_regrouping(set, y, flags, growth_of(a) * growth_of(b));
}

/* ---- Functions */

static double reciprocal_root(double x) {
    return 1 / sqrt(x);
}

static double logistic(double x) {
    return 1 / (1 + exp(-x));
}

/* A kernel may move the argument by `argument` * u * m. Its result then errs by
 * u * (`relative` * |v| + `absolute`), and by the floor if it underflows. */
static const struct {
    double (*f)(double);
    double argument, relative, absolute;
    enum { NO_FLOOR, ETA, TINY } floor;
} FUNCTIONS[] = {
    [TD_FN_EXP] = {exp, 4, 8, 0, TINY},         [TD_FN_EXP2] = {exp2, 4, 8, 0, TINY},
    [TD_FN_EXPM1] = {expm1, 4, 9, 8, ETA},      [TD_FN_LOG] = {log, 0, 8, 8, ETA},
    [TD_FN_LOG2] = {log2, 0, 8, 12, ETA},       [TD_FN_LOG1P] = {log1p, 0, 8, 9, ETA},
    [TD_FN_SQRT] = {sqrt, 0, 8, 0, NO_FLOOR},   [TD_FN_RSQRT] = {reciprocal_root, 0, 8, 0, ETA},
    [TD_FN_TANH] = {tanh, 4, 0, 16, ETA},       [TD_FN_ERF] = {erf, 4, 0, 16, ETA},
    [TD_FN_SIGMOID] = {logistic, 4, 0, 8, ETA}, [TD_FN_SIN] = {sin, 4, 0, 8, ETA},
    [TD_FN_COS] = {cos, 4, 0, 8, ETA},          [TD_FN_ATAN] = {atan, 4, 0, 16, ETA},
};

/* The most that f changes within `delta` of x, where it is `value`. NaN outside its domain. */
static double change_of(td_function function, double x, double value, double delta) {
    if (delta == 0 || function == TD_FN_SIN || function == TD_FN_COS) {
        return delta;
    }
    if (function == TD_FN_EXP && delta < 0x1p-10) {
        /* At least expm1(delta), without two more calls of the commonest function. */
        return value * delta * (1 + delta * (0.5 + delta / 4));
    }
    double above = fabs(FUNCTIONS[function].f(x + delta) - value);
    double below = fabs(FUNCTIONS[function].f(x - delta) - value);
    return isnan(above) ? above : td_larger(above, below);
}

td_real td_rule_function(const td_rule_set *set, td_function function, td_real x) {
    const td_arithmetic *a = &set->arithmetic;
    x = td_use_as_float(set, x, false);
    double value = FUNCTIONS[function].f(x.value);
    double delta = x.error + FUNCTIONS[function].argument * a->u * x.size;
    td_real y = {value,
                 td_real_is_free(x) ? INFINITY : change_of(function, x.value, value, delta),
                 td_finite_size(value),
                 1,
                 TD_NO_GRID,
                 td_inherited(x, x) | TD_REAL_COMPUTED};
    const double floors[] = {[NO_FLOOR] = 0, [ETA] = a->eta, [TINY] = a->tiny};
    double roundings =
        FUNCTIONS[function].relative * (y.size + y.error) + FUNCTIONS[function].absolute;
    y = td_settle(set, y, a->u * roundings + floors[FUNCTIONS[function].floor], td_real_is_nan(x),
                  td_real_is_infinite(x));
    if (function == TD_FN_EXP || function == TD_FN_EXP2) {
        y.flags |= TD_REAL_EXP | TD_REAL_DECAYS;
        if (td_real_is_free(y) && FUNCTIONS[function].f(x.value - delta) * a->u >= 1) {
            y.flags |= TD_REAL_HUGE;
        }
    }
    return y;
}

/* a / b, where b = 1 + exp z. Libraries compute a sigmoid with an absolute error, and without
 * overflow. So this is a * sigmoid(-z), or sigmoid(z) if a is that same exponential. */
__attribute__((noinline)) static td_real divide_logistic(const td_rule_set *set, td_real a,
                                                         td_real b) {
    const td_arithmetic *arithmetic = &set->arithmetic;
    bool is_same =
        a.flags & TD_REAL_EXP && isfinite(a.value) && a.value + 1 == b.value && a.error <= b.error;
    td_real sigmoid = {.value = (is_same ? a.value : 1) / b.value,
                       .terms = 1,
                       .grid = TD_NO_GRID,
                       .flags = td_inherited(b, b) | TD_REAL_COMPUTED};
    sigmoid.size = td_finite_size(sigmoid.value);
    if (b.flags & TD_REAL_HUGE) {
        sigmoid.error = arithmetic->u;
    } else if (td_real_is_free(b)) {
        sigmoid.error = INFINITY;
    } else {
        sigmoid.error = b.error / (b.value * td_larger(b.value - b.error, 1));
    }
    double charge = FUNCTIONS[TD_FN_SIGMOID].absolute * arithmetic->u + arithmetic->eta;
    sigmoid = td_settle(set, sigmoid, charge, td_real_is_nan(b), false);
    return is_same ? sigmoid : td_rule_multiply(set, a, sigmoid);
}

/* A lower bound on a kernel's |b|. An exponential errs by a factor, so it is at least v^2 / (v + e)
 * however large e is, and by Cauchy-Schwarz so is a sum of them. Half of that leaves room for
 * roundings to f32, though not for narrower ones. */
static double least_divisor(const td_rule_set *set, td_real b) {
    double least = td_larger(fabs(b.value) - b.error, 0);
    if (!(b.flags & TD_REAL_EXP) || least > b.error || set->math != TD_F32 ||
        set->contract.store != TD_STORE_OPERANDS || set->contract.operands != TD_OPERANDS_FULL) {
        return least;
    }
    double underflow = b.terms * td_format_of(set->storage)->tiny;
    return td_larger(b.value * b.value / (2 * (b.value + b.error)) - underflow, least);
}

td_real td_rule_divide(const td_rule_set *set, td_real a, td_real b) {
    if (b.flags & TD_REAL_ONE_PLUS_EXP) {
        td_real y = divide_logistic(set, td_get_real(&a), td_get_real(&b));
        return td_get_real(&y);
    }
    const td_arithmetic *arithmetic = &set->arithmetic;
    a = td_use_as_float(set, a, false);
    b = td_use_as_float(set, b, false);
    double value = a.value / b.value, least = least_divisor(set, b);
    td_real y = {
        value,          (a.error + td_finite_size(value) * b.error) / least,
        a.size / least, (uint32_t)td_max(1, a.terms),
        TD_NO_GRID,     td_inherited(a, b) | TD_REAL_COMPUTED | (a.flags & TD_REAL_DECAYS)};
    double floor = a.flags & TD_REAL_DECAYS ? arithmetic->tiny : arithmetic->eta;
    /* A kernel may multiply by the reciprocal, which can overflow or underflow. */
    if (least * arithmetic->max < 1) {
        floor = INFINITY;
    } else if (y.size > 0 && (fabs(b.value) + b.error) * arithmetic->tiny > 1) {
        floor += (a.size + a.error) * arithmetic->eta;
    }
    y = td_settle(set, y, DIVISION * arithmetic->u * (y.size + y.error) + floor,
                  td_real_is_nan(a) || td_real_is_nan(b),
                  td_real_is_infinite(a) && td_real_is_nonzero(b));
    return allow_regrouping(set, y, a.flags | b.flags,
                            growth_of(a) * td_larger(growth_of(b) / least, 1));
}

/* Each operation has a function of its own, whose operands then fit in registers. */
#define DEFINE_LOOP(name, result)                                                                  \
    __attribute__((noinline)) TD_FLATTENED static void name(                                       \
        const td_rule_set *set, td_real *y, const td_real *a, const td_real *b, int64_t count) {   \
        for (int64_t i = 0; i < count; i++) {                                                      \
            td_real left = td_get_real(&a[i]), right = td_get_real(&b[i]);                         \
            td_put_real(&y[i], result);                                                            \
        }                                                                                          \
    }

DEFINE_LOOP(add_all, td_rule_add(set, left, right))
DEFINE_LOOP(subtract_all, td_rule_add(set, left, td_real_negated(right)))
DEFINE_LOOP(multiply_all, td_rule_multiply(set, left, right))
DEFINE_LOOP(divide_all, td_rule_divide(set, left, right))

void td_apply_arithmetic(const td_rule_set *set, td_function function, td_real *y, const td_real *a,
                         const td_real *b, int64_t count) {
    switch (function) {
    case TD_FN_ADD:
        add_all(set, y, a, b, count);
        break;
    case TD_FN_SUB:
        subtract_all(set, y, a, b, count);
        break;
    case TD_FN_MUL:
        multiply_all(set, y, a, b, count);
        break;
    default:
        divide_all(set, y, a, b, count);
    }
}

TD_FLATTENED void td_apply_function(const td_rule_set *set, td_function function, td_real *y,
                                    const td_real *x, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        td_put_real(&y[i], td_rule_function(set, function, td_get_real(&x[i])));
    }
}

/* The value of a kernel's register, which no `store` rounds. */
static td_real held(td_real x) {
    x.flags &= ~TD_REAL_COMPUTED;
    return x;
}

/* A kernel may compute exp(exponent * log |base|). */
static td_real general_power(const td_rule_set *set, td_real base, td_real exponent) {
    base = held(td_use_as_float(set, base, false));
    exponent = held(td_use_as_float(set, exponent, false));
    bool is_whole = exponent.error == 0 && exponent.value == trunc(exponent.value);
    td_real y = {pow(base.value, exponent.value),
                 0,
                 0,
                 1,
                 TD_NO_GRID,
                 td_inherited(base, exponent) | TD_REAL_COMPUTED};
    if (base.value == 0 && base.error == 0 && exponent.value > exponent.error) {
        return y;
    }
    base.value = is_whole ? fabs(base.value) : base.value;
    td_real logarithm = held(td_rule_function(set, TD_FN_LOG, base));
    td_real power =
        td_rule_function(set, TD_FN_EXP, held(td_rule_multiply(set, exponent, logarithm)));
    y.error = power.error;
    y.size = power.size;
    /* pow(1, NaN) is 1, but by way of the logarithm it is NaN. */
    return isnan(power.value) && !isnan(y.value) ? td_real_freed(y) : y;
}

td_real td_rule_power(const td_rule_set *set, td_real base, td_real exponent) {
    enum { MOST_FACTORS = 16 };
    double k = exponent.value;
    if (exponent.error != 0 || exponent.flags & (TD_REAL_ARRAY | TD_REAL_DATA | TD_REAL_UNSET)) {
        return general_power(set, base, exponent);
    }
    if (fabs(k) == 0.5) {
        return td_rule_function(set, k > 0 ? TD_FN_SQRT : TD_FN_RSQRT, base);
    }
    if (k != trunc(k) || fabs(k) > MOST_FACTORS) {
        return general_power(set, base, exponent);
    }
    td_real one = td_rule_constant(set, TD_LIFT_CONSTANT, 1), y = k == 0 ? one : base;
    for (int factors = 1; factors < (int)fabs(k); factors++) {
        y = td_rule_multiply(set, y, base);
    }
    return k < 0 ? td_rule_divide(set, one, y) : y;
}
