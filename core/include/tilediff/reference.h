/* Defines an operator: a signature and a reference. SPDX-License-Identifier: Apache-2.0
 *
 * A reference is naive code, in C or C++, over numbers that carry their own error bound. Like a
 * plug-in, it links to nothing of tilediff's, and one file may hold both:
 *
 *     #include <tilediff/reference.h>
 *
 *     TD_OPERATOR(row_softmax, "x[rows, n] -> y[rows, n]") {
 *         int64_t rows = td_parameter("rows"), n = td_parameter("n");
 *         const td_real *x = td_input("x");
 *         td_real *y = td_output("y");
 *         for (int64_t row = 0; row < rows; row++, x += n, y += n) {
 *             td_real top = td_largest(x, n);
 *             for (int64_t i = 0; i < n; i++) {
 *                 y[i] = td_exp(td_sub(x[i], top));
 *             }
 *             td_real sum = td_sum(y, n);
 *             for (int64_t i = 0; i < n; i++) {
 *                 y[i] = td_div(y[i], sum);
 *             }
 *         }
 *     }
 *
 * Tensors are flat and row-major. A reference may loop and branch on parameters and on integer
 * inputs; to choose by a td_real, use td_where. These functions work only inside a reference, on
 * the thread that runs it. docs/bounds.md gives each one's bound.
 *
 * A definition built today loads in every later release: td_rules and the enumerations grow only at
 * their end, and the other structures never change.
 */
#ifndef TILEDIFF_REFERENCE_H
#define TILEDIFF_REFERENCE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A value, and how far from it a correct kernel can be. It is plain data of 32 bytes, so moving one
 * is a copy, and all zero bytes are an exact 0. Only the rules should read or set the fields. As a
 * NumPy type it is "f8, f8, f8, u4, i2, u2". */
typedef struct td_real {
    double value;
    double error;   /* the bound; infinite if any result passes */
    double size;    /* the value if nothing had cancelled */
    uint32_t terms; /* of the sum that made it */
    int16_t grid;   /* if `error` is 0, the value is a multiple of 2^grid */
    uint16_t flags; /* how it was made; see oracle/rules/rules.h */
} td_real;

/* A sum whose terms arrive one by one. All zero bytes are an empty one. */
typedef struct {
    td_real partial;
} td_accumulator;

/* Element (i, j) is at[i * row_step + j * column_step]. */
typedef struct {
    const td_real *at;
    int64_t row_step, column_step;
} td_matrix;

typedef enum {
    TD_TYPE_F32,
    TD_TYPE_F16,
    TD_TYPE_BF16,
    TD_TYPE_F8E4M3,
    TD_TYPE_F8E5M2,
    TD_TYPE_I8,
    TD_TYPE_U8,
    TD_TYPE_I32,
    TD_TYPE_I64,
    TD_TYPE_BOOL
} td_type;

/* ---- The table through which tilediff supplies the rules. A reference uses the functions after
 * it; a binding to another language calls the table, on whole arrays. */

typedef enum {
    TD_FN_NEG,
    TD_FN_ABS,
    TD_FN_EXP,
    TD_FN_EXP2,
    TD_FN_EXPM1,
    TD_FN_LOG,
    TD_FN_LOG2,
    TD_FN_LOG1P,
    TD_FN_SQRT,
    TD_FN_RSQRT,
    TD_FN_TANH,
    TD_FN_ERF,
    TD_FN_SIGMOID,
    TD_FN_SIN,
    TD_FN_COS,
    TD_FN_RINT,
    TD_FN_ROUND_AWAY,
    TD_FN_FLOOR,
    TD_FN_CEIL,
    TD_FN_TRUNC,
    TD_FN_SIGN,
    TD_FN_IS_NAN,
    TD_FN_IS_INFINITE,
    TD_FN_NOT,
    TD_FN_BROADCAST,
    TD_FN_ADD,
    TD_FN_SUB,
    TD_FN_MUL,
    TD_FN_DIV,
    TD_FN_POW,
    TD_FN_MAXIMUM,
    TD_FN_MINIMUM,
    TD_FN_LESS,
    TD_FN_LESS_EQUAL,
    TD_FN_EQUAL,
    TD_FN_NOT_EQUAL,
    TD_FN_AND,
    TD_FN_OR,
    TD_FN_XOR,
    TD_FN_WHERE,
    TD_FN_ATAN
} td_function;

typedef enum {
    TD_REDUCE_SUM,
    TD_REDUCE_MEAN,
    TD_REDUCE_VARIANCE,
    TD_REDUCE_PRODUCT,
    TD_REDUCE_LARGEST,
    TD_REDUCE_SMALLEST,
    TD_REDUCE_ARGMAX,
    TD_REDUCE_ARGMIN,
    TD_REDUCE_CUMSUM, /* this and those after it give one result for each element */
    TD_REDUCE_CUMPROD,
    TD_REDUCE_SORT,
    TD_REDUCE_ARGSORT,
    TD_REDUCE_STABLE_ARGSORT
} td_reduction;

/* The last is for integers that were computed from integer inputs. */
typedef enum { TD_LIFT_CONSTANT, TD_LIFT_TABLE, TD_LIFT_INTEGER, TD_LIFT_INTEGER_DATA } td_lift;
typedef enum { TD_GET_INPUT, TD_GET_INTEGERS, TD_GET_AS_REALS, TD_GET_OUTPUT } td_accessor;

typedef struct td_rules td_rules;
struct td_rules {
    uint32_t size; /* of this structure, in the caller's release */
    td_type dtype; /* the case's. Its contract lies behind the table, and the rules apply it. */

    /* y[i] = function(a[i], b[i], c[i]). Operands that the function lacks are NULL; y may be one of
     * the others. */
    void (*apply)(const td_rules *rules, td_function function, td_real *y, const td_real *a,
                  const td_real *b, const td_real *c, int64_t count);
    void (*lift)(const td_rules *rules, td_lift kind, td_real *y, const double *x, int64_t count);
    void (*cast)(const td_rules *rules, td_type type, td_real *y, const td_real *x, int64_t count);
    /* Reduces each row of x. */
    void (*reduce)(const td_rules *rules, td_reduction reduction, td_real *y, const td_matrix *x,
                   int64_t rows, int64_t columns);
    /* y[m, n] = a[m, k] b[k, n] */
    void (*multiply)(const td_rules *rules, td_real *y, const td_matrix *a, const td_matrix *b,
                     int64_t m, int64_t k, int64_t n);
    /* sums[index[i]] += a[i] * b[i]. A NULL index is all 0, and a NULL b is all 1. */
    void (*accumulate)(const td_rules *rules, td_accumulator *sums, const int64_t *index,
                       const td_real *a, const td_real *b, int64_t count);
    void (*total)(const td_rules *rules, td_real *y, const td_accumulator *sums, int64_t count);

    /* On a mistake these do not return: they leave the reference by longjmp. */
    void *(*tensor)(const td_rules *rules, td_accessor accessor, const char *name);
    td_type (*type_of)(const td_rules *rules, const char *name);
    int64_t (*parameter)(const td_rules *rules, const char *name);
    double (*real_parameter)(const td_rules *rules, const char *name);
    void *(*allocate)(const td_rules *rules, int64_t count, size_t size);
    void (*give_up)(const td_rules *rules, const char *reason);
};

typedef struct td_operator {
    const char *name;
    const char *signature;
    const char *help; /* may be NULL */
    void (*reference)(void);
    const struct td_operator *next;
} td_operator;

/* Both are weak, so that all the files of one library share them, and protected, so that no other
 * library does. tilediff reads the list of the library's operators, and sets the rules while one of
 * their references runs. */
#define TD_SHARED __attribute__((weak, visibility("protected")))
TD_SHARED const td_operator *tilediff_operators;
TD_SHARED __thread const td_rules *tilediff_rules;

/* Defines an operator. Its reference follows, in braces. */
#define TD_OPERATOR(name, signature)                                                               \
    static void td_reference_of_##name(void);                                                      \
    static void td_start_##name(void) {                                                            \
        if (tilediff_rules->size < sizeof(td_rules)) {                                             \
            td_give_up("it was built for a later release of tilediff");                            \
        }                                                                                          \
        td_reference_of_##name();                                                                  \
    }                                                                                              \
    __attribute__((constructor)) static void td_register_##name(void) {                            \
        static td_operator entry = {#name, signature, NULL, td_start_##name, NULL};                \
        entry.next = tilediff_operators;                                                           \
        tilediff_operators = &entry;                                                               \
    }                                                                                              \
    static void td_reference_of_##name(void)

/* ---- The case. An optional tensor that the case lacks is NULL. */

static inline int64_t td_parameter(const char *name) {
    return tilediff_rules->parameter(tilediff_rules, name);
}

/* A float input. */
static inline const td_real *td_input(const char *name) {
    return (const td_real *)tilediff_rules->tensor(tilediff_rules, TD_GET_INPUT, name);
}

/* An integer or bool input, to index, loop or branch on. */
static inline const int64_t *td_integer_input(const char *name) {
    return (const int64_t *)tilediff_rules->tensor(tilediff_rules, TD_GET_INTEGERS, name);
}

/* An input of any type, to compute with. Sums and products of integers stay exact up to 2^53. */
static inline const td_real *td_input_as_reals(const char *name) {
    return (const td_real *)tilediff_rules->tensor(tilediff_rules, TD_GET_AS_REALS, name);
}

/* An output of any type. Set every element; only one that is updated in place starts with a value.
 * Its rounding to the output's type needs no cast. */
static inline td_real *td_output(const char *name) {
    return (td_real *)tilediff_rules->tensor(tilediff_rules, TD_GET_OUTPUT, name);
}

static inline td_type td_type_of(const char *tensor) {
    return tilediff_rules->type_of(tilediff_rules, tensor);
}

/* Zeroed memory that lasts until the reference returns. */
static inline void *td_allocate(int64_t count, size_t size) {
    return tilediff_rules->allocate(tilediff_rules, count, size);
}

static inline td_real *td_zeros(int64_t count) {
    return (td_real *)td_allocate(count, sizeof(td_real));
}

/* Ends the reference, and the command, with an error. */
static inline void td_give_up(const char *reason) {
    tilediff_rules->give_up(tilediff_rules, reason);
}

/* ---- Constants */

static inline td_real td_lifted(td_lift kind, double x) {
    td_real y;
    tilediff_rules->lift(tilediff_rules, kind, &y, &x, 1);
    return y;
}

/* A constant that a kernel holds, rounded at most once. */
static inline td_real td_constant(double x) {
    return td_lifted(TD_LIFT_CONSTANT, x);
}

/* An element of a constant array, which a kernel may compute for itself. */
static inline td_real td_table_entry(double x) {
    return td_lifted(TD_LIFT_TABLE, x);
}

static inline td_real td_integer(int64_t x) {
    return td_lifted(TD_LIFT_INTEGER, (double)x);
}

static inline td_real td_real_parameter(const char *name) {
    return td_constant(tilediff_rules->real_parameter(tilediff_rules, name));
}

/* A result that the operator leaves undefined: any value passes. */
static inline td_real td_anything(void) {
    td_real y = {0, __builtin_inf(), 0, 0, 0, 0};
    return y;
}

/* ---- Element by element */

#define TD_UNARY(name, function)                                                                   \
    static inline td_real name(td_real x) {                                                        \
        td_real y;                                                                                 \
        tilediff_rules->apply(tilediff_rules, function, &y, &x, NULL, NULL, 1);                    \
        return y;                                                                                  \
    }
#define TD_BINARY(name, function)                                                                  \
    static inline td_real name(td_real a, td_real b) {                                             \
        td_real y;                                                                                 \
        tilediff_rules->apply(tilediff_rules, function, &y, &a, &b, NULL, 1);                      \
        return y;                                                                                  \
    }

TD_BINARY(td_add, TD_FN_ADD)
TD_BINARY(td_sub, TD_FN_SUB)
TD_BINARY(td_mul, TD_FN_MUL)
TD_BINARY(td_div, TD_FN_DIV)
TD_BINARY(td_pow, TD_FN_POW)
TD_BINARY(td_maximum, TD_FN_MAXIMUM)
TD_BINARY(td_minimum, TD_FN_MINIMUM)
TD_UNARY(td_neg, TD_FN_NEG)
TD_UNARY(td_abs, TD_FN_ABS)
TD_UNARY(td_sign, TD_FN_SIGN)
TD_UNARY(td_exp, TD_FN_EXP)
TD_UNARY(td_exp2, TD_FN_EXP2)
TD_UNARY(td_expm1, TD_FN_EXPM1)
TD_UNARY(td_log, TD_FN_LOG)
TD_UNARY(td_log2, TD_FN_LOG2)
TD_UNARY(td_log1p, TD_FN_LOG1P)
TD_UNARY(td_sqrt, TD_FN_SQRT)
TD_UNARY(td_rsqrt, TD_FN_RSQRT)
TD_UNARY(td_tanh, TD_FN_TANH)
TD_UNARY(td_erf, TD_FN_ERF)
TD_UNARY(td_sigmoid, TD_FN_SIGMOID)
TD_UNARY(td_sin, TD_FN_SIN)
TD_UNARY(td_cos, TD_FN_COS)
TD_UNARY(td_atan, TD_FN_ATAN)
TD_UNARY(td_rint, TD_FN_RINT)             /* to nearest, ties to even */
TD_UNARY(td_round_away, TD_FN_ROUND_AWAY) /* to nearest, ties away from zero */
TD_UNARY(td_floor, TD_FN_FLOOR)
TD_UNARY(td_ceil, TD_FN_CEIL)
TD_UNARY(td_trunc, TD_FN_TRUNC)

/* Optional, and only tightens the bound: says that many elements share this sum, so that none of
 * them can be the start of its accumulator. */
TD_UNARY(td_broadcast, TD_FN_BROADCAST)

/* A condition is 0 or 1, or open where a correct kernel may decide either way. */
TD_BINARY(td_less, TD_FN_LESS)
TD_BINARY(td_less_equal, TD_FN_LESS_EQUAL)
TD_BINARY(td_equal, TD_FN_EQUAL)
TD_BINARY(td_not_equal, TD_FN_NOT_EQUAL)
TD_BINARY(td_and, TD_FN_AND)
TD_BINARY(td_or, TD_FN_OR)
TD_BINARY(td_xor, TD_FN_XOR)
TD_UNARY(td_not, TD_FN_NOT)
TD_UNARY(td_is_nan, TD_FN_IS_NAN)
TD_UNARY(td_is_infinite, TD_FN_IS_INFINITE)

#undef TD_UNARY
#undef TD_BINARY

static inline td_real td_greater(td_real a, td_real b) {
    return td_less(b, a);
}

static inline td_real td_greater_equal(td_real a, td_real b) {
    return td_less_equal(b, a);
}

static inline td_real td_where(td_real condition, td_real if_true, td_real if_false) {
    td_real y;
    tilediff_rules->apply(tilediff_rules, TD_FN_WHERE, &y, &condition, &if_true, &if_false, 1);
    return y;
}

static inline td_real td_clamp(td_real x, double low, double high) {
    return td_minimum(td_maximum(x, td_constant(low)), td_constant(high));
}

/* To a float type: a rounding that a kernel may make or skip. To an integer type: truncation. Any
 * result passes outside the type's range. */
static inline td_real td_cast(td_real x, td_type type) {
    td_real y;
    tilediff_rules->cast(tilediff_rules, type, &y, &x, 1);
    return y;
}

/* Rounds to the nearest integer, ties to even, and saturates at `low` and `high`. */
static inline td_real td_quantise(td_real x, int64_t low, int64_t high) {
    return td_cast(td_clamp(td_rint(x), (double)low, (double)high), TD_TYPE_I64);
}

/* ---- Along an axis */

static inline td_matrix td_matrix_at(const td_real *at, int64_t row_step, int64_t column_step) {
    td_matrix matrix = {at, row_step, column_step};
    return matrix;
}

/* Any reduction to one value, of x[0], x[step], ... */
static inline td_real td_reduce(td_reduction reduction, const td_real *x, int64_t count,
                                int64_t step) {
    td_real y;
    td_matrix line = td_matrix_at(x, 0, step);
    if (reduction >= TD_REDUCE_CUMSUM) {
        td_give_up("td_reduce gives one value: use td_cumsum, td_cumprod, td_sort or td_argsort");
    }
    tilediff_rules->reduce(tilediff_rules, reduction, &y, &line, 1, count);
    return y;
}

#define TD_REDUCTION(name, reduction)                                                              \
    static inline td_real name(const td_real *x, int64_t count) {                                  \
        return td_reduce(reduction, x, count, 1);                                                  \
    }

TD_REDUCTION(td_sum, TD_REDUCE_SUM)
TD_REDUCTION(td_mean, TD_REDUCE_MEAN)
TD_REDUCTION(td_variance, TD_REDUCE_VARIANCE) /* over count, not count - 1 */
TD_REDUCTION(td_product, TD_REDUCE_PRODUCT)
TD_REDUCTION(td_largest, TD_REDUCE_LARGEST)
TD_REDUCTION(td_smallest, TD_REDUCE_SMALLEST)
/* As an output, every index that a correct kernel can choose passes. Exact ties go to the first. */
TD_REDUCTION(td_argmax, TD_REDUCE_ARGMAX)
TD_REDUCTION(td_argmin, TD_REDUCE_ARGMIN)

#undef TD_REDUCTION

/* The value of a computed index, or -1 if correct kernels can disagree on it. */
static inline int64_t td_index(td_real x) {
    return x.error == 0 && x.value >= 0 && x.value <= INT32_MAX ? (int64_t)x.value : -1;
}

/* x[index], for a computed index. */
static inline td_real td_take(const td_real *x, int64_t count, td_real index) {
    int64_t i = td_index(index);
    return i >= 0 && i < count ? x[i] : td_anything();
}

/* y[i] = x[0] + x[step] + ... + x[i * step] */
static inline void td_cumsum(td_real *y, const td_real *x, int64_t count, int64_t step) {
    td_matrix line = td_matrix_at(x, 0, step);
    tilediff_rules->reduce(tilediff_rules, TD_REDUCE_CUMSUM, y, &line, 1, count);
}

static inline void td_cumprod(td_real *y, const td_real *x, int64_t count, int64_t step) {
    td_matrix line = td_matrix_at(x, 0, step);
    tilediff_rules->reduce(tilediff_rules, TD_REDUCE_CUMPROD, y, &line, 1, count);
}

/* In rising order. y must not overlap x. */
static inline void td_sort(td_real *y, const td_real *x, int64_t count, int64_t step) {
    td_matrix line = td_matrix_at(x, 0, step);
    tilediff_rules->reduce(tilediff_rules, TD_REDUCE_SORT, y, &line, 1, count);
}

/* The indices in that order, each like an argmax. Unless it is stable, ties pass in any order. */
static inline void td_argsort(td_real *y, const td_real *x, int64_t count, int64_t step,
                              int is_stable) {
    td_matrix line = td_matrix_at(x, 0, step);
    tilediff_rules->reduce(tilediff_rules, is_stable ? TD_REDUCE_STABLE_ARGSORT : TD_REDUCE_ARGSORT,
                           y, &line, 1, count);
}

/* ---- Sums of products. Prefer these to td_add and td_mul in a loop: they are quicker, and they
 * admit operands that a kernel rounds for its matrix unit. */

/* y[m, n] = a[m, k] b[k, n]. y must not overlap a or b. */
static inline void td_matrix_product(td_real *y, td_matrix a, td_matrix b, int64_t m, int64_t k,
                                     int64_t n) {
    tilediff_rules->multiply(tilediff_rules, y, &a, &b, m, k, n);
}

static inline td_real td_dot(const td_real *a, int64_t a_step, const td_real *b, int64_t b_step,
                             int64_t count) {
    td_real y;
    td_matrix_product(&y, td_matrix_at(a, 0, a_step), td_matrix_at(b, b_step, 0), 1, count, 1);
    return y;
}

static inline void td_accumulate(td_accumulator *sum, td_real term) {
    tilediff_rules->accumulate(tilediff_rules, sum, NULL, &term, NULL, 1);
}

static inline void td_accumulate_product(td_accumulator *sum, td_real a, td_real b) {
    tilediff_rules->accumulate(tilediff_rules, sum, NULL, &a, &b, 1);
}

/* sums[index[i]] += x[i] */
static inline void td_scatter_add(td_accumulator *sums, const int64_t *index, const td_real *x,
                                  int64_t count) {
    tilediff_rules->accumulate(tilediff_rules, sums, index, x, NULL, count);
}

/* The sum of the terms so far, added in any order. */
static inline td_real td_total(const td_accumulator *sum) {
    td_real y;
    tilediff_rules->total(tilediff_rules, &y, sum, 1);
    return y;
}

#ifdef __cplusplus
}

#define TD_INFIX(symbol, function)                                                                 \
    static inline td_real operator symbol(td_real a, td_real b) {                                  \
        return function(a, b);                                                                     \
    }                                                                                              \
    static inline td_real operator symbol(td_real a, double b) {                                   \
        return function(a, td_constant(b));                                                        \
    }                                                                                              \
    static inline td_real operator symbol(double a, td_real b) {                                   \
        return function(td_constant(a), b);                                                        \
    }
#define TD_ARITHMETIC(symbol, assignment, function)                                                \
    TD_INFIX(symbol, function)                                                                     \
    template <typename T> static inline td_real &operator assignment(td_real &a, T b) {            \
        return a = a symbol b;                                                                     \
    }

TD_ARITHMETIC(+, +=, td_add)
TD_ARITHMETIC(-, -=, td_sub)
TD_ARITHMETIC(*, *=, td_mul)
TD_ARITHMETIC(/, /=, td_div)
TD_INFIX(<, td_less)
TD_INFIX(<=, td_less_equal)
TD_INFIX(>, td_greater)
TD_INFIX(>=, td_greater_equal)
TD_INFIX(==, td_equal)
TD_INFIX(!=, td_not_equal)

#undef TD_INFIX
#undef TD_ARITHMETIC

static inline td_real operator-(td_real x) {
    return td_neg(x);
}
#endif

#endif
