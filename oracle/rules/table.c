/* The table of <tilediff/reference.h>, which applies the rules to arrays. */
#include "oracle/rules/rules.h"

static const td_dtype DTYPES[] = {
    [TD_TYPE_F32] = TD_F32,       [TD_TYPE_F16] = TD_F16,       [TD_TYPE_BF16] = TD_BF16,
    [TD_TYPE_F8E4M3] = TD_F8E4M3, [TD_TYPE_F8E5M2] = TD_F8E5M2, [TD_TYPE_I8] = TD_I8,
    [TD_TYPE_U8] = TD_U8,         [TD_TYPE_I32] = TD_I32,       [TD_TYPE_I64] = TD_I64,
    [TD_TYPE_BOOL] = TD_BOOL};

/* The result of a rule that this release lacks. It fails the reference if it reaches an output. */
static const td_real UNKNOWN = {.error = INFINITY, .flags = TD_REAL_UNSET};

td_type td_public_type(td_dtype dtype) {
    int type = 0;
    while (DTYPES[type] != dtype) {
        type++;
    }
    return (td_type)type;
}

td_dtype td_internal_type(td_type type) {
    return DTYPES[type];
}

static const td_rule_set *set_of(const td_rules *rules) {
    return (const td_rule_set *)rules;
}

static td_real apply_unary(const td_rule_set *set, td_function function, td_real x) {
    if (function >= TD_FN_RINT && function <= TD_FN_SIGN) {
        return td_rule_step(set, function, x);
    }
    switch (function) {
    case TD_FN_NEG:
        return td_real_negated(x);
    case TD_FN_ABS:
        x.value = fabs(x.value);
        x.terms = 1;
        x.flags &= TD_REAL_INHERITED | TD_REAL_COMPUTED;
        return x;
    case TD_FN_BROADCAST:
        x.terms = x.flags & TD_REAL_CHOICE ? x.terms : 1;
        return x;
    case TD_FN_IS_NAN:
    case TD_FN_IS_INFINITE:
        return td_rule_classify(function, x);
    case TD_FN_NOT:
        return td_rule_logic(TD_FN_XOR, x, (td_real){.value = 1});
    default:
        return UNKNOWN;
    }
}

static td_real apply_binary(const td_rule_set *set, td_function function, td_real a, td_real b) {
    switch (function) {
    case TD_FN_POW:
        return td_rule_power(set, a, b);
    case TD_FN_MAXIMUM:
    case TD_FN_MINIMUM:
        return td_rule_largest(set, (td_line){(td_real[]){a, b}, 2, 1},
                               function == TD_FN_MAXIMUM ? 1 : -1);
    case TD_FN_LESS:
    case TD_FN_LESS_EQUAL:
    case TD_FN_EQUAL:
    case TD_FN_NOT_EQUAL:
        return td_rule_compare(set, function, a, b);
    case TD_FN_AND:
    case TD_FN_OR:
    case TD_FN_XOR:
        return td_rule_logic(function, a, b);
    default:
        return UNKNOWN;
    }
}

__attribute__((noinline)) static void apply_others(const td_rule_set *set, td_function function,
                                                   td_real *y, const td_real *a, const td_real *b,
                                                   const td_real *c, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        if (!b) {
            y[i] = apply_unary(set, function, a[i]);
        } else if (!c) {
            y[i] = apply_binary(set, function, a[i], b[i]);
        } else {
            y[i] = UNKNOWN;
        }
    }
}

static void apply(const td_rules *rules, td_function function, td_real *y, const td_real *a,
                  const td_real *b, const td_real *c, int64_t count) {
    if (b && !c && function >= TD_FN_ADD && function <= TD_FN_DIV) {
        td_apply_arithmetic(set_of(rules), function, y, a, b, count);
    } else if (!b && ((function >= TD_FN_EXP && function <= TD_FN_COS) || function == TD_FN_ATAN)) {
        td_apply_function(set_of(rules), function, y, a, count);
    } else if (b && c && function == TD_FN_WHERE) {
        td_apply_where(set_of(rules), y, a, b, c, count);
    } else {
        apply_others(set_of(rules), function, y, a, b, c, count);
    }
}

static void lift(const td_rules *rules, td_lift kind, td_real *y, const double *x, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        y[i] = kind <= TD_LIFT_INTEGER_DATA ? td_rule_constant(set_of(rules), kind, x[i]) : UNKNOWN;
    }
}

static void cast(const td_rules *rules, td_type type, td_real *y, const td_real *x, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        if ((size_t)type >= TD_COUNT(DTYPES)) {
            y[i] = UNKNOWN;
        } else if (td_format_of(DTYPES[type])->is_integer) {
            y[i] = td_rule_to_integer(set_of(rules), x[i], DTYPES[type]);
        } else {
            y[i] = td_rule_round_to(set_of(rules), td_use_as(set_of(rules), x[i], DTYPES[type]),
                                    DTYPES[type]);
        }
    }
}

static td_real reduce_line(const td_rule_set *set, td_reduction reduction, td_line x) {
    switch (reduction) {
    case TD_REDUCE_SUM:
        return td_rule_sum(set, x);
    case TD_REDUCE_MEAN:
        return td_rule_mean(set, x);
    case TD_REDUCE_VARIANCE:
        return td_rule_variance(set, x);
    case TD_REDUCE_PRODUCT:
        return td_rule_product(set, NULL, x);
    case TD_REDUCE_LARGEST:
    case TD_REDUCE_SMALLEST:
        return td_rule_largest(set, x, reduction == TD_REDUCE_LARGEST ? 1 : -1);
    case TD_REDUCE_ARGMAX:
    case TD_REDUCE_ARGMIN:
        return td_rule_argmax(set, x, reduction == TD_REDUCE_ARGMAX ? 1 : -1);
    default:
        return UNKNOWN;
    }
}

static void reduce(const td_rules *rules, td_reduction reduction, td_real *y, const td_matrix *x,
                   int64_t rows, int64_t columns) {
    for (int64_t row = 0; row < rows; row++) {
        td_line line = {x->at + row * x->row_step, columns, x->column_step};
        if (reduction == TD_REDUCE_CUMSUM) {
            td_rule_cumsum(set_of(rules), y + row * columns, line);
        } else if (reduction == TD_REDUCE_CUMPROD) {
            td_rule_product(set_of(rules), y + row * columns, line);
        } else if (reduction >= TD_REDUCE_SORT && reduction <= TD_REDUCE_STABLE_ARGSORT) {
            bool is_sorted = td_rule_sort(set_of(rules), reduction, y + row * columns, line);
            for (int64_t i = 0; !is_sorted && i < columns; i++) {
                y[row * columns + i] = UNKNOWN;
            }
        } else {
            y[row] = reduce_line(set_of(rules), reduction, line);
        }
    }
}

static void multiply(const td_rules *rules, td_real *y, const td_matrix *a, const td_matrix *b,
                     int64_t m, int64_t k, int64_t n) {
    td_rule_matrix_product(set_of(rules), y, a, b, m, k, n);
}

static void accumulate(const td_rules *rules, td_accumulator *sums, const int64_t *index,
                       const td_real *a, const td_real *b, int64_t count) {
    td_rule_accumulate(set_of(rules), sums, index, a, b, count);
}

static void total(const td_rules *rules, td_real *y, const td_accumulator *sums, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        y[i] = td_rule_total(set_of(rules), &sums[i]);
    }
}

void td_rule_set_init(td_rule_set *set, td_dtype dtype, const td_contract *contract) {
    *set = (td_rule_set){.table = {.size = sizeof(td_rules),
                                   .dtype = td_public_type(dtype),
                                   .apply = apply,
                                   .lift = lift,
                                   .cast = cast,
                                   .reduce = reduce,
                                   .multiply = multiply,
                                   .accumulate = accumulate,
                                   .total = total},
                         .arithmetic = td_arithmetic_of(dtype, contract),
                         .contract = *contract,
                         .storage = dtype,
                         .math = contract->storage_math ? dtype : TD_F32};
    set->sum_underflow = contract->flush ? set->arithmetic.eta : 0;
}

void td_lift_input(const td_rule_set *set, td_dtype dtype, bool is_scalar, td_real *y,
                   const double *x, int64_t count) {
    const td_format *format = td_format_of(dtype);
    td_value_stats stats = TD_EMPTY_STATS;
    td_value_stats_add(&stats, &(td_arithmetic){0}, x, count);
    int16_t grid = td_grid_exponent(stats.grid);
    uint16_t flags =
        TD_REAL_DATA | (is_scalar ? 0 : TD_REAL_ARRAY) | (format->is_integer ? 0 : TD_REAL_FLOAT);
    for (int64_t i = 0; i < count; i++) {
        td_put_real(&y[i], (td_real){x[i], 0, td_finite_size(x[i]), 1, grid, flags});
    }
    if (format->is_integer) {
        return;
    }
    bool is_too_wide = set->math != TD_F32 && dtype != set->math;
    for (int64_t i = 0; (set->contract.flush || is_too_wide) && i < count; i++) {
        y[i].error = set->contract.flush && y[i].size < format->tiny ? y[i].size : 0;
        y[i] = is_too_wide ? td_rule_round_to(set, y[i], set->math) : y[i];
    }
}
