/* The rules by which each operation of a reference carries an error bound forward. docs/bounds.md
 * derives them, and defines v (value), e (error), m (size), d (the inherited error) and the charge.
 *
 * A td_real is finite, NaN, infinite or free. NaN and infinity have e = m = 0. A free element has
 * an infinite e; its v is still what the reference computed, but no rule relies on it. */
#ifndef TD_ORACLE_RULES_RULES_H
#define TD_ORACLE_RULES_RULES_H

#include <tilediff/reference.h>

#include "core/integer.h"
#include "oracle/arithmetic.h"

/* td_real.flags. With none set, an element is an integer constant. */
enum {
    /* A result inherits these from any operand. */
    TD_REAL_FLOAT = 1 << 0,  /* it is computed in floating point, not in integers */
    TD_REAL_ARRAY = 1 << 1,  /* it depends on more than scalars */
    TD_REAL_DATA = 1 << 2,   /* it depends on an input other than through a sum */
    TD_REAL_SUMMED = 1 << 3, /* it depends on a sum */
    TD_REAL_UNSET = 1 << 4,  /* it depends on an output element that had no value yet */
    TD_REAL_MASK = 1 << 5,   /* it depends on a finite constant that was read as minus infinity */
    TD_REAL_INHERITED = (1 << 6) - 1,

    TD_REAL_COMPUTED = 1 << 6, /* a kernel may still round it to the tensors' type */
    TD_REAL_DECAYS = 1 << 7,   /* a multiple of an exponential, which a kernel may rescale */

    /* The steps of a / (1 + exp z). */
    TD_REAL_EXP = 1 << 8, /* an exponential, or a sum of them */
    TD_REAL_ONE_PLUS_EXP = 1 << 9,
    TD_REAL_HUGE = 1 << 10, /* free, but certainly above 1 / u */

    /* An argmax that several indices can win. It is free, except as an output: there `terms` holds
     * twice the distance to the farthest of them, and `size` their residues as in td_expectation.
     */
    TD_REAL_CHOICE = 1 << 11,

    /* In a product or quotient, a number g from 1 to 15: its factors above 1 multiply to at most
     * 16^(g - 1). */
    TD_REAL_GROWTH_STEP = 1 << 12,
    TD_REAL_GROWTH = 15 * TD_REAL_GROWTH_STEP,

    /* In an accumulator, those bits hold these instead. */
    TD_REAL_PRODUCTS = 1 << 12,
    TD_REAL_NAN_TERM = 1 << 13,
    TD_REAL_ON_GRID = 1 << 14 /* its error only moves terms to other multiples of the grid */
};

/* The limits of td_real.grid. Zero has the coarsest grid. */
enum { TD_NO_GRID = -1000, TD_COARSEST_GRID = 127 };

/* The rules under one contract. */
typedef struct {
    td_rules table; /* must come first: the table's functions cast it to its rule set */
    td_arithmetic arithmetic;
    td_contract contract;
    td_dtype storage, math; /* the tensors' type, and the type that a kernel computes in */
    double sum_underflow;   /* of one addition: 0 unless subnormals are flushed */
} td_rule_set;

/* Sets everything but the table's functions that read the case. */
void td_rule_set_init(td_rule_set *set, td_dtype dtype, const td_contract *contract);

td_type td_public_type(td_dtype dtype);
td_dtype td_internal_type(td_type type);

/* The elements of an input tensor. They share the grid of the whole tensor. */
void td_lift_input(const td_rule_set *set, td_dtype dtype, bool is_scalar, td_real *y,
                   const double *x, int64_t count);

/* ---- elementwise.c */

td_real td_rule_constant(const td_rule_set *set, td_lift kind, double value);
td_real td_rule_round_to(const td_rule_set *set, td_real x, td_dtype dtype);
void td_round_in_place(const td_rule_set *set, td_real *x, td_dtype dtype);
td_real td_rule_add(const td_rule_set *set, td_real a, td_real b);
td_real td_rule_multiply(const td_rule_set *set, td_real a, td_real b);
td_real td_rule_divide(const td_rule_set *set, td_real a, td_real b);
/* For the functions from TD_FN_EXP to TD_FN_COS, and TD_FN_ATAN. */
td_real td_rule_function(const td_rule_set *set, td_function function, td_real x);
td_real td_rule_power(const td_rule_set *set, td_real base, td_real exponent);

/* y[i] = function(a[i], b[i]) for the four operations of arithmetic, or function(a[i]) for those of
 * td_rule_function. These are much faster than a loop over the rules above. */
void td_apply_arithmetic(const td_rule_set *set, td_function function, td_real *y, const td_real *a,
                         const td_real *b, int64_t count);
void td_apply_function(const td_rule_set *set, td_function function, td_real *y, const td_real *x,
                       int64_t count);

/* ---- selections.c */

/* For the functions from TD_FN_RINT to TD_FN_SIGN. */
td_real td_rule_step(const td_rule_set *set, td_function function, td_real x);
td_real td_rule_to_integer(const td_rule_set *set, td_real x, td_dtype dtype);
td_real td_rule_compare(const td_rule_set *set, td_function function, td_real a, td_real b);
td_real td_rule_classify(td_function function, td_real x);
td_real td_rule_logic(td_function function, td_real a, td_real b);
/* Reads a constant at or below the least value of the tensors' type as minus infinity. */
td_real td_rule_read_mask(const td_rule_set *set, td_real x);
td_real td_rule_where(const td_rule_set *set, td_real condition, td_real a, td_real b);
void td_apply_where(const td_rule_set *set, td_real *y, const td_real *conditions, const td_real *a,
                    const td_real *b, int64_t count);

/* `count` elements, `step` apart. */
typedef struct {
    const td_real *at;
    int64_t count, step;
} td_line;

/* A sign of -1 selects the smallest. */
td_real td_rule_largest(const td_rule_set *set, td_line x, double sign);
td_real td_rule_argmax(const td_rule_set *set, td_line x, double sign);
/* For the reductions from TD_REDUCE_SORT on. Returns false if there is no memory. */
bool td_rule_sort(const td_rule_set *set, td_reduction reduction, td_real *y, td_line x);

/* ---- sums.c */

void td_rule_add_term(const td_rule_set *set, td_accumulator *sum, td_real term);
void td_rule_add_product(const td_rule_set *set, td_accumulator *sum, td_real a, td_real b);
/* As td_rules.accumulate. */
void td_rule_accumulate(const td_rule_set *set, td_accumulator *sums, const int64_t *index,
                        const td_real *a, const td_real *b, int64_t count);
/* The terms of a dot product, before their charge. */
td_real td_gather_products(const td_rule_set *set, td_line a, td_line b);
td_real td_rule_total(const td_rule_set *set, const td_accumulator *sum);
td_real td_rule_sum(const td_rule_set *set, td_line x);
td_real td_rule_mean(const td_rule_set *set, td_line x);
td_real td_rule_variance(const td_rule_set *set, td_line x);
void td_rule_cumsum(const td_rule_set *set, td_real *y, td_line x);
/* Also writes each partial product to `partials`, unless that is NULL. */
td_real td_rule_product(const td_rule_set *set, td_real *partials, td_line x);

/* ---- matrix_product.c */

void td_rule_matrix_product(const td_rule_set *set, td_real *y, const td_matrix *a,
                            const td_matrix *b, int64_t m, int64_t k, int64_t n);

/* ---- What all rules share */

/* Writes a td_real as two vectors. Its reader copies it as two, and would wait a dozen cycles for
 * each if they had been written field by field. */
TD_SPECIALISED void td_put_real(td_real *to, td_real x) {
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    typedef double half __attribute__((vector_size(16), aligned(8), may_alias));
    uint64_t rest = x.terms | (uint64_t)(uint16_t)x.grid << 32 | (uint64_t)x.flags << 48;
    ((half *)to)[0] = (half){x.value, x.error};
    ((half *)to)[1] = (half){x.size, td_from_bits(rest)};
#else
    *to = x;
#endif
}

/* Reads field by field, which keeps the copy in registers. */
TD_SPECIALISED td_real td_get_real(const td_real *x) {
    return (td_real){x->value, x->error, x->size, x->terms, x->grid, x->flags};
}

static inline bool td_real_is_free(td_real x) {
    return x.error == INFINITY;
}

static inline bool td_real_is_nan(td_real x) {
    return isnan(x.value) && x.error == 0;
}

static inline bool td_real_is_infinite(td_real x) {
    return isinf(x.value) && x.error == 0;
}

/* True for NaN and infinity too. */
static inline bool td_real_is_nonzero(td_real x) {
    return !td_real_is_free(x) && !(fabs(x.value) <= x.error);
}

/* |v|, or 0 if v is not finite. */
static inline double td_finite_size(double value) {
    return fabs(value) < INFINITY ? fabs(value) : 0;
}

static inline td_real td_real_negated(td_real x) {
    x.value = -x.value;
    x.flags &= TD_REAL_INHERITED | TD_REAL_COMPUTED | TD_REAL_DECAYS | TD_REAL_GROWTH;
    return x;
}

static inline td_real td_real_freed(td_real x) {
    x.error = INFINITY;
    x.size = 0;
    return x;
}

static inline uint16_t td_inherited(td_real a, td_real b) {
    return (a.flags | b.flags) & TD_REAL_INHERITED;
}

static inline int16_t td_clamp_grid(int64_t grid) {
    return (int16_t)td_max(TD_NO_GRID, td_min(grid, TD_COARSEST_GRID));
}

static inline int16_t td_product_grid(int a, int b) {
    return td_clamp_grid(td_min(a, b) == TD_NO_GRID ? TD_NO_GRID : a + b);
}

/* The exponent of a grid as td_grid gives it. */
static inline int16_t td_grid_exponent(double grid) {
    return td_clamp_grid((int64_t)(td_bits_of(grid) >> 52) - 1023);
}

/* Whether a sum or product needs no rounding. x.error is the error that it inherits. */
static inline bool td_real_is_exact(const td_rule_set *set, td_real x) {
    if (!(x.flags & TD_REAL_FLOAT)) {
        return x.size + x.error <= 0x1p53;
    }
    double grid = td_from_bits((uint64_t)(x.grid + 1023) << 52);
    return (x.error == 0 || x.flags & TD_REAL_ON_GRID) &&
           td_sum_is_exact(&set->arithmetic, x.size + x.error, grid);
}

/* Adds an operation's own charge to the error that it inherits, and classifies the result. `nan`
 * says that NaN is certain, and `infinite` that an infinite v is. */
static inline td_real td_settle(const td_rule_set *set, td_real x, double charge, bool nan,
                                bool infinite) {
    x.error += charge;
    if (nan || (infinite && isinf(x.value))) {
        x.value = nan ? NAN : x.value;
        x.error = x.size = 0;
        return x;
    }
    double max = x.flags & TD_REAL_FLOAT ? set->arithmetic.max : 0x1p63;
    return isfinite(x.value) && x.size + x.error <= max ? x : td_real_freed(x);
}

/* The rule for every sum: charges an accumulator's contents for adding them in any order. */
TD_SPECIALISED td_real td_charge_sum(const td_rule_set *set, td_real y) {
    const td_arithmetic *a = &set->arithmetic;
    /* An online softmax may rescale its sums at every term. */
    double roundings = (double)y.terms * (y.flags & TD_REAL_DECAYS ? 2 : 1);
    double underflow = y.flags & TD_REAL_PRODUCTS ? 2 * a->eta : set->sum_underflow;
    double size = y.size + y.error;
    double charge = td_real_is_exact(set, y) ? 0 : roundings * (a->u * size + underflow);
    bool nan = y.flags & TD_REAL_NAN_TERM;
    y.flags = (y.flags & TD_REAL_INHERITED) | TD_REAL_COMPUTED;
    return td_settle(set, y, charge, nan, size <= a->max);
}

/* td_rule_round_to on a copy, so that `x` stays in registers on the paths that do not call it. */
TD_SPECIALISED td_real td_rounded_to(const td_rule_set *set, td_real x, td_dtype dtype) {
    td_real copy;
    td_put_real(&copy, x);
    td_round_in_place(set, &copy, dtype);
    return td_get_real(&copy);
}

/* An operand of a floating-point operation, as a kernel may hold it. The casts of `store` are
 * charged here, on use, so that an output is not charged for its rounding twice. */
static inline td_real td_use_as_float(const td_rule_set *set, td_real x, bool in_matrix_product) {
    if (!(x.flags & TD_REAL_FLOAT)) {
        uint16_t computed = x.flags & TD_REAL_COMPUTED;
        bool is_small = (x.size + x.error) * set->arithmetic.u <= 1;
        x = is_small ? x : td_rounded_to(set, x, set->math);
        x.flags |= TD_REAL_FLOAT | computed;
    }
    if (!(x.flags & TD_REAL_COMPUTED) || set->storage == set->math) {
        return x;
    }
    bool is_statistic = (x.flags & (TD_REAL_SUMMED | TD_REAL_DATA)) == TD_REAL_SUMMED;
    bool is_stored = in_matrix_product || set->contract.store == TD_STORE_ALL ||
                     (is_statistic && set->contract.store == TD_STORE_STATISTICS);
    return is_stored ? td_rounded_to(set, x, set->storage) : x;
}

/* An operand of an operation whose operands' flags add up to `flags`. */
static inline td_real td_use(const td_rule_set *set, td_real x, unsigned flags) {
    return flags & TD_REAL_FLOAT ? td_use_as_float(set, x, false) : x;
}

/* A value on its way to another float type than T, which a kernel may first store in T. */
static inline td_real td_use_as(const td_rule_set *set, td_real x, td_dtype dtype) {
    return dtype == set->storage ? x : td_use(set, x, x.flags);
}

/* An operand as a matrix unit may hold it. */
static inline td_real td_use_in_product(const td_rule_set *set, td_real x, unsigned flags) {
    if (!(flags & TD_REAL_FLOAT)) {
        return x;
    }
    const td_arithmetic *a = &set->arithmetic;
    x = td_use_as_float(set, x, true);
    if (a->narrowing_relative == 0 || !isfinite(x.value)) {
        return x;
    }
    double reach = fabs(x.value) + x.error;
    x.error += x.error == 0 ? td_narrowing_error(a, x.value)
                            : a->narrowing_relative * reach + a->narrowing_absolute;
    return reach <= a->narrow_max ? x : td_real_freed(x);
}

/* A product before its own charge. */
static inline td_real td_raw_product(td_real a, td_real b) {
    return (td_real){
        a.value * b.value,
        td_product_error(td_finite_size(a.value), a.error, td_finite_size(b.value), b.error),
        a.size * b.size,
        1,
        td_product_grid(a.grid, b.grid),
        td_inherited(a, b) | TD_REAL_COMPUTED | ((a.flags | b.flags) & TD_REAL_DECAYS)};
}

/* A kernel may skip a term whose other factor it holds as zero, so that one need not give NaN. */
static inline bool td_product_is_nan(td_real a, td_real b) {
    return (td_real_is_nan(a) && td_real_is_nonzero(b)) ||
           (td_real_is_nan(b) && td_real_is_nonzero(a));
}

static inline bool td_product_is_doubtful(td_real a, td_real b) {
    return (!isfinite(a.value) && !td_real_is_nonzero(b)) ||
           (!isfinite(b.value) && !td_real_is_nonzero(a));
}

#endif
