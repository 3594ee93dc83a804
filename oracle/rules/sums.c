/* The rules for sums, products along a line, and matrix products. Each holds for any order. */
#include <stdlib.h>

#include "oracle/dot.h"
#include "oracle/rules/rules.h"

/* An accumulator holds the sums of its terms' v, e and m, their number, their finest grid and all
 * their flags. The charge waits for td_rule_total. */
static void include(td_accumulator *sum, td_real term, unsigned flags) {
    td_real *s = &sum->partial;
    s->value += term.value;
    s->error += term.error;
    s->size += term.size;
    s->grid = (int16_t)(s->terms == 0 ? term.grid : td_min(s->grid, term.grid));
    bool all_exponentials = term.flags & TD_REAL_EXP && (s->terms == 0 || s->flags & TD_REAL_EXP);
    s->flags = (s->flags & ~TD_REAL_EXP) | (all_exponentials ? TD_REAL_EXP : 0);
    s->terms += s->terms < UINT32_MAX;
    s->flags |= (term.flags & (TD_REAL_INHERITED | TD_REAL_DECAYS)) | flags;
}

void td_rule_add_term(const td_rule_set *set, td_accumulator *sum, td_real term) {
    term = td_use(set, term, term.flags | sum->partial.flags);
    include(sum, term, td_real_is_nan(term) ? TD_REAL_NAN_TERM : 0);
}

/* An operand as a matrix unit may hold it. */
static td_real use_in_product(const td_rule_set *set, td_real x, unsigned flags) {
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

void td_rule_add_product(const td_rule_set *set, td_accumulator *sum, td_real a, td_real b) {
    unsigned flags = a.flags | b.flags;
    a = use_in_product(set, a, flags);
    b = use_in_product(set, b, flags);
    td_real term = td_raw_product(a, b);
    flags = TD_REAL_PRODUCTS;
    if (!isfinite(term.value)) {
        flags |= td_product_is_nan(a, b) ? TD_REAL_NAN_TERM : 0;
        term.error = td_product_is_doubtful(a, b) ? INFINITY : term.error;
    }
    include(sum, term, flags);
}

td_real td_rule_total(const td_rule_set *set, const td_accumulator *sum) {
    td_real y = td_charge_sum(set, sum->partial);
    if (!(sum->partial.flags & TD_REAL_PRODUCTS)) {
        y.flags = (y.flags & ~TD_REAL_DATA) | TD_REAL_SUMMED | (sum->partial.flags & TD_REAL_EXP);
    }
    return y;
}

static td_accumulator accumulate_line(const td_rule_set *set, td_line x) {
    td_accumulator sum = {0};
    for (int64_t i = 0; i < x.count; i++) {
        td_rule_add_term(set, &sum, x.at[i * x.step]);
    }
    return sum;
}

td_real td_rule_sum(const td_rule_set *set, td_line x) {
    td_accumulator sum = accumulate_line(set, x);
    return td_rule_total(set, &sum);
}

void td_rule_cumsum(const td_rule_set *set, td_real *y, td_line x) {
    td_accumulator sum = {0};
    for (int64_t i = 0; i < x.count; i++) {
        td_rule_add_term(set, &sum, x.at[i * x.step]);
        y[i] = td_charge_sum(set, sum.partial);
    }
}

static td_real average(const td_rule_set *set, td_real sum, int64_t count) {
    sum.flags &= ~TD_REAL_COMPUTED; /* it stays in its accumulator */
    td_real mean = td_rule_divide(set, sum, td_rule_constant(set, TD_LIFT_CONSTANT, (double)count));
    /* A running mean divides at every term, and each quotient can underflow. */
    mean.error += mean.size > 0 ? (double)count * set->arithmetic.eta : 0;
    return mean;
}

td_real td_rule_mean(const td_rule_set *set, td_line x) {
    td_accumulator sum = accumulate_line(set, x);
    /* A running mean rounds at every term, even where the sum is exact. Its k-th rounding reaches
     * the result times k / n, so all of them stay within the charge of an inexact sum. */
    sum.partial.grid = TD_NO_GRID;
    return average(set, td_rule_total(set, &sum), x.count);
}

td_real td_rule_variance(const td_rule_set *set, td_line x) {
    td_real shift = td_real_negated(td_rule_mean(set, x));
    shift.terms = 1;
    td_accumulator sum = {0};
    for (int64_t i = 0; i < x.count; i++) {
        td_real deviation = td_rule_add(set, x.at[i * x.step], shift);
        td_rule_add_term(set, &sum, td_rule_multiply(set, deviation, deviation));
    }
    return average(set, td_rule_total(set, &sum), x.count);
}

td_real td_rule_product(const td_rule_set *set, td_real *partials, td_line x) {
    td_real running = td_rule_constant(set, TD_LIFT_CONSTANT, 1), y = running;
    /* In another order, a kernel's partial product can be as large as that of all the factors above
     * 1, and those can also follow an underflow. */
    double growth = 1, finest = 1; /* no partial product has a finer grid */
    for (int64_t i = 0; i < x.count; i++) {
        td_real factor = x.at[i * x.step];
        /* It stays in its accumulator, and `growth` is known here exactly. */
        running.flags &= ~(TD_REAL_COMPUTED | TD_REAL_GROWTH);
        running = td_rule_multiply(set, running, factor);
        running.terms = 1;
        growth *= td_larger(1, factor.size + factor.error);
        finest = ldexp(finest, (int)td_min(factor.grid, 0));
        y = running;
        if (!td_real_is_nan(y) && !(growth <= set->arithmetic.max)) {
            y = td_real_freed(y);
        } else if (y.error > 0 || (y.size > 0 && finest < set->arithmetic.least)) {
            y.error += (double)i * set->arithmetic.eta * growth;
        }
        if (partials) {
            partials[i] = y;
        }
    }
    return y;
}

/* ---- Matrix products */

enum { LANES = 4, PADDING = 2 * LANES, ROWS_AT_ONCE = 8 };

/* A row of the left operand or a column of the right one, as flat arrays that zeros pad to whole
 * vectors. An element that is NaN, infinite or free is special: it is listed, and packed as 0. */
typedef struct {
    td_line source;
    double *values, *errors, *sizes;
    int64_t *specials, special_count;
    int16_t grid;
    uint16_t flags;
    bool has_nan;
    bool is_plain; /* every packed element has e = 0 and m = |v| */
} packed_line;

static int64_t padded(int64_t count) {
    return (count + PADDING - 1) / PADDING * PADDING;
}

/* NOLINTBEGIN(clang-analyzer-core.NullDereference): it cannot count allocate_lines' lines */
static void pack(const td_rule_set *set, packed_line *line, td_line x, unsigned flags) {
    int64_t grid = TD_COARSEST_GRID, special_count = 0;
    unsigned all_flags = 0;
    bool has_nan = false, is_plain = true;
    for (int64_t i = 0; i < x.count; i++) {
        td_real element = use_in_product(set, x.at[i * x.step], flags);
        if (!(fabs(element.value) + element.error < INFINITY)) {
            line->specials[special_count++] = i;
            has_nan |= td_real_is_nan(element);
            element.value = element.error = element.size = 0;
        }
        line->values[i] = element.value;
        line->errors[i] = element.error;
        line->sizes[i] = element.size;
        grid = td_min(grid, element.grid);
        all_flags |= element.flags;
        is_plain &= element.error == 0 && element.size == fabs(element.value);
    }
    for (int64_t i = x.count; i < padded(x.count); i++) {
        line->values[i] = line->errors[i] = line->sizes[i] = 0;
    }
    line->source = x;
    line->special_count = special_count;
    line->grid = (int16_t)grid;
    line->flags = all_flags & (TD_REAL_INHERITED | TD_REAL_DECAYS);
    line->has_nan = has_nan;
    line->is_plain = is_plain;
}
/* NOLINTEND(clang-analyzer-core.NullDereference) */

/* What td_rule_add_product would gather from the packed elements of two lines. */
TD_SPECIALISED td_real packed_dot(const packed_line *a, const packed_line *b, int64_t count) {
    td_real y = {.terms = (uint32_t)count,
                 .grid = td_product_grid(a->grid, b->grid),
                 .flags = a->flags | b->flags | TD_REAL_PRODUCTS};
    if (a->is_plain && b->is_plain) {
        td_dot_result dot = td_dot_and_size(a->values, b->values, b->values, padded(count));
        y.value = dot.value;
        y.size = dot.size;
        return y;
    }
    td_quad value = {0}, error = {0}, size = {0};
    for (int64_t i = 0; i < count; i += LANES) {
        td_quad va = td_quad_at(a->values + i), vb = td_quad_at(b->values + i);
        td_quad ea = td_quad_at(a->errors + i), eb = td_quad_at(b->errors + i);
        value += va * vb;
        error += ea * (td_quad_abs(vb) + eb) + td_quad_abs(va) * eb;
        size += td_quad_at(a->sizes + i) * td_quad_at(b->sizes + i);
    }
    y.value = td_quad_sum(value);
    y.error = td_quad_sum(error);
    y.size = td_quad_sum(size);
    return y;
}

/* Adds the terms that have a special factor, until the result is certainly NaN or free. A term with
 * two such factors comes twice, which changes nothing. */
static td_real with_specials(const td_rule_set *set, td_real partial, const packed_line *a,
                             const packed_line *b) {
    td_accumulator sum = {partial};
    for (int64_t s = 0; s < a->special_count + b->special_count; s++) {
        int64_t i = s < a->special_count ? a->specials[s] : b->specials[s - a->special_count];
        td_rule_add_product(set, &sum, a->source.at[i * a->source.step],
                            b->source.at[i * b->source.step]);
        bool is_free = !(sum.partial.error < INFINITY) && !a->has_nan && !b->has_nan;
        if (is_free || sum.partial.flags & TD_REAL_NAN_TERM) {
            break;
        }
    }
    sum.partial.terms = partial.terms;
    return sum.partial;
}

static td_line row_of(const td_matrix *x, int64_t row, int64_t count) {
    return (td_line){x->at + row * x->row_step, count, x->column_step};
}

static td_line column_of(const td_matrix *x, int64_t column, int64_t count) {
    return (td_line){x->at + column * x->column_step, count, x->row_step};
}

static td_real dot_by_terms(const td_rule_set *set, td_line a, td_line b) {
    td_accumulator sum = {0};
    for (int64_t i = 0; i < a.count; i++) {
        td_rule_add_product(set, &sum, a.at[i * a.step], b.at[i * b.step]);
    }
    return td_charge_sum(set, sum.partial);
}

/* Returns NULL if there is no memory. */
static packed_line *allocate_lines(int64_t count, int64_t length) {
    int64_t room = padded(length);
    int64_t bytes = td_mul_sat(count, (int64_t)(sizeof(packed_line) + 4 * sizeof(double) * room));
    packed_line *lines = bytes < INT64_MAX ? malloc((size_t)bytes) : NULL;
    for (int64_t i = 0; lines && i < count; i++) {
        /* Arrays of one kind lie together, so that those in use fill the cache alone. */
        double *at = (double *)(lines + count) + room * i;
        lines[i] = (packed_line){.values = at,
                                 .errors = at + count * room,
                                 .sizes = at + 2 * count * room,
                                 .specials = (int64_t *)(at + 3 * count * room)};
    }
    return lines;
}

static unsigned float_flag(const td_matrix *x, int64_t rows, int64_t columns) {
    for (int64_t i = 0; i < rows; i++) {
        for (int64_t j = 0; j < columns; j++) {
            if (x->at[i * x->row_step + j * x->column_step].flags & TD_REAL_FLOAT) {
                return TD_REAL_FLOAT;
            }
        }
    }
    return 0;
}

TD_VECTORISED void td_rule_matrix_product(const td_rule_set *set, td_real *y, const td_matrix *a,
                                          const td_matrix *b, int64_t m, int64_t k, int64_t n) {
    int64_t block = td_min(m, ROWS_AT_ONCE);
    /* Packing pays only if a line is used twice. */
    packed_line *columns = m * n > 1 ? allocate_lines(n + block, k) : NULL;
    if (!columns) {
        for (int64_t i = 0; i < m * n; i++) {
            y[i] = dot_by_terms(set, row_of(a, i / n, k), column_of(b, i % n, k));
        }
        return;
    }
    packed_line *rows = columns + n;
    unsigned flags = float_flag(a, m, k) | float_flag(b, k, n);
    for (int64_t j = 0; j < n; j++) {
        pack(set, &columns[j], column_of(b, j, k), flags);
    }
    for (int64_t first = 0; first < m; first += block) {
        int64_t count = td_min(block, m - first);
        for (int64_t i = 0; i < count; i++) {
            pack(set, &rows[i], row_of(a, first + i, k), flags);
        }
        for (int64_t j = 0; j < n; j++) {
            for (int64_t i = 0; i < count; i++) {
                td_real partial = packed_dot(&rows[i], &columns[j], k);
                if (rows[i].special_count + columns[j].special_count > 0) {
                    partial = with_specials(set, partial, &rows[i], &columns[j]);
                }
                y[(first + i) * n + j] = td_charge_sum(set, partial);
            }
        }
    }
    free(columns);
}
