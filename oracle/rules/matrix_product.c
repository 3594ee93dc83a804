/* The rule for a matrix product. It gives what td_rule_add_product would gather for each element,
 * but packs v, e and m into arrays of doubles, a block at a time, and multiplies those. */
#include <stdlib.h>

#include "oracle/blocked/product.h"
#include "oracle/rules/rules.h"

/* Sizes are added in f32 only if a block has at least SINGLE_LINES rows and columns. */
enum { MOST_ROWS = 256, MOST_COLUMNS = 128, SINGLE_LINES = 32 };

/* A row of the left operand or a column of the right one. An element that is NaN, infinite or free
 * is special: it is listed, and packed as 0. */
typedef struct {
    td_line source;
    int64_t *specials, special_count;
    int16_t grid;
    uint16_t flags;
    bool has_nan;
} packed_line;

/* Some lines of one operand. Element k of line i is packed at i * line_step + k * step. */
typedef struct {
    packed_line *lines;
    int64_t count, line_step, step;
    double *values, *errors, *sizes;
    bool is_plain; /* every element has e = 0 and m = |v|, and only the values are packed */
    bool has_errors, fits_single;
} packed_block;

typedef struct {
    const td_rule_set *set;
    unsigned flags; /* TD_REAL_FLOAT if any element of either operand has it */
    int64_t depth;
    packed_block rows, columns;
    double *values, *errors, *sizes; /* of the block's results */
    bool sizes_are_single;
} product;

/* Packs elements that td_use_in_product would not change. Returns false if some is not plain. */
TD_SPECIALISED bool pack_plain_element(packed_block *block, packed_line *line, int64_t at,
                                       const td_real *x) {
    block->values[at] = x->value;
    line->grid = (int16_t)td_min(line->grid, x->grid);
    line->flags |= x->flags ^ TD_REAL_FLOAT;
    return (x->error == 0) & (x->size == fabs(x->value));
}

TD_SPECIALISED void pack_element(const product *p, packed_block *block, packed_line *line,
                                 int64_t k, int64_t at, const td_real *x) {
    td_real element = td_use_in_product(p->set, td_get_real(x), p->flags);
    if (!(fabs(element.value) + element.error < INFINITY)) {
        line->specials[line->special_count++] = k;
        line->has_nan |= td_real_is_nan(element);
        element.value = element.error = element.size = 0;
    }
    block->values[at] = element.value;
    block->errors[at] = element.error;
    block->sizes[at] = element.size;
    block->has_errors |= element.error > 0;
    line->grid = (int16_t)td_min(line->grid, element.grid);
    line->flags |= element.flags;
}

/* Visits the elements in the order in which they lie in memory. */
TD_SPECIALISED bool pack_elements(const product *p, packed_block *block, td_line first,
                                  int64_t line_step, bool plainly) {
    packed_block b = *block;
    for (int64_t i = 0; i < b.count; i++) {
        b.lines[i] = (packed_line){.source = {first.at + i * line_step, first.count, first.step},
                                   .specials = b.lines[i].specials,
                                   .grid = TD_COARSEST_GRID};
    }
    bool is_plain = true, by_line = b.count == 1 || llabs(first.step) <= llabs(line_step);
    for (int64_t i = 0; by_line && is_plain && i < b.count; i++) {
        packed_line line = b.lines[i];
        for (int64_t k = 0; k < first.count; k++) {
            const td_real *x = &line.source.at[k * first.step];
            if (plainly) {
                is_plain &= pack_plain_element(&b, &line, i * b.line_step + k * b.step, x);
            } else {
                pack_element(p, &b, &line, k, i * b.line_step + k * b.step, x);
            }
        }
        b.lines[i] = line;
    }
    for (int64_t k = 0; !by_line && is_plain && k < first.count; k++) {
        for (int64_t i = 0; i < b.count; i++) {
            const td_real *x = &first.at[i * line_step + k * first.step];
            td_prefetch((uintptr_t)x + 2 * sizeof *x * (uintptr_t)first.step);
            if (plainly) {
                is_plain &= pack_plain_element(&b, &b.lines[i], i * b.line_step + k * b.step, x);
            } else {
                pack_element(p, &b, &b.lines[i], k, i * b.line_step + k * b.step, x);
            }
        }
    }
    block->has_errors = b.has_errors;
    return is_plain;
}

/* Inputs, the usual operands, need only their values. */
TD_FLATTENED static bool pack_plainly(const product *p, packed_block *block, td_line first,
                                      int64_t line_step) {
    if (p->set->arithmetic.narrowing_relative > 0 ||
        !pack_elements(p, block, first, line_step, true)) {
        return false;
    }
    for (packed_line *line = block->lines; line < block->lines + block->count; line++) {
        /* So far TD_REAL_FLOAT says that some element lacks it. */
        if (line->flags & (p->flags ? TD_REAL_FLOAT | TD_REAL_COMPUTED : 0)) {
            return false;
        }
        line->flags = (uint16_t)((line->flags & ~TD_REAL_FLOAT) | p->flags);
    }
    return true;
}

TD_FLATTENED static void pack(const product *p, packed_block *block, td_line first,
                              int64_t line_step, bool wants_single) {
    block->has_errors = false;
    block->is_plain = pack_plainly(p, block, first, line_step);
    if (!block->is_plain) {
        pack_elements(p, block, first, line_step, false);
    }
    block->fits_single =
        wants_single && td_values_fit_single(block->is_plain ? block->values : block->sizes,
                                             block->count * p->depth);
}

static void multiply_arrays(const product *p, double *y, const double *a, const double *b,
                            unsigned mode) {
    td_add_matrix_product(y, p->columns.count, (td_rows){a, p->depth},
                          (td_rows){b, p->columns.count}, p->rows.count, p->depth, p->columns.count,
                          mode);
}

static const double *sizes_of(const packed_block *block) {
    return block->is_plain ? block->values : block->sizes;
}

static void multiply_blocks(product *p) {
    const packed_block *a = &p->rows, *b = &p->columns;
    size_t bytes = (size_t)(a->count * b->count) * sizeof(double);
    memset(p->values, 0, bytes);
    memset(p->errors, 0, bytes);
    memset(p->sizes, 0, bytes);
    multiply_arrays(p, p->values, a->values, b->values, 0);
    p->sizes_are_single = a->fits_single && b->fits_single;
    multiply_arrays(p, p->sizes, sizes_of(a), sizes_of(b),
                    TD_PRODUCT_MAGNITUDES | (p->sizes_are_single ? TD_PRODUCT_SINGLE : 0));
    if (a->has_errors) {
        multiply_arrays(p, p->errors, a->errors, b->values, TD_PRODUCT_MAGNITUDES);
    }
    if (b->has_errors) {
        multiply_arrays(p, p->errors, a->values, b->errors, TD_PRODUCT_MAGNITUDES);
    }
    if (a->has_errors && b->has_errors) {
        multiply_arrays(p, p->errors, a->errors, b->errors, 0);
    }
}

/* A size that was added in f32 is added again in double, if it may decide whether the sum is exact.
 */
TD_SPECIALISED double size_at(const product *p, int64_t i, int64_t j, int grid) {
    double size = p->sizes[i * p->columns.count + j];
    double doubtful = td_doubtful_size(td_from_bits((uint64_t)(grid + 1023) << 52));
    if (!p->sizes_are_single) {
        return size;
    }
    if (fabs(size - doubtful) > 0x1p-15 * size) {
        bool is_exact = size < doubtful && !p->rows.has_errors && !p->columns.has_errors;
        return is_exact ? size : td_size_at_most(size);
    }
    const double *a = sizes_of(&p->rows) + i * p->depth, *b = sizes_of(&p->columns) + j;
    size = 0;
    for (int64_t k = 0; k < p->depth; k++) {
        size += fabs(a[k] * b[k * p->columns.count]);
    }
    return size;
}

/* Adds the terms that have a special factor, until the result is certainly NaN or free. A term with
 * two such factors comes twice, which changes nothing. */
__attribute__((noinline)) static td_real with_specials(const td_rule_set *set, td_real partial,
                                                       const packed_line *a, const packed_line *b) {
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

TD_FLATTENED static void charge_block(const product *p, td_real *y, int64_t y_step) {
    for (int64_t i = 0; i < p->rows.count; i++) {
        for (int64_t j = 0; j < p->columns.count; j++) {
            const packed_line *a = &p->rows.lines[i], *b = &p->columns.lines[j];
            int16_t grid = td_product_grid(a->grid, b->grid);
            double value = p->values[i * p->columns.count + j];
            td_real sum = {value,
                           p->errors[i * p->columns.count + j],
                           td_larger(size_at(p, i, j, grid), fabs(value)),
                           (uint32_t)p->depth,
                           grid,
                           ((a->flags | b->flags) & (TD_REAL_INHERITED | TD_REAL_DECAYS)) |
                               TD_REAL_PRODUCTS};
            if (a->special_count + b->special_count > 0) {
                td_real with_all = with_specials(p->set, td_get_real(&sum), a, b);
                sum = td_get_real(&with_all);
            }
            td_put_real(&y[i * y_step + j], td_charge_sum(p->set, sum));
        }
    }
}

static td_line row_of(const td_matrix *x, int64_t row, int64_t count) {
    return (td_line){x->at + row * x->row_step, count, x->column_step};
}

static td_line column_of(const td_matrix *x, int64_t column, int64_t count) {
    return (td_line){x->at + column * x->column_step, count, x->row_step};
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

static void lay_out(packed_block *block, int64_t count, int64_t depth, packed_line *lines,
                    double *arrays) {
    *block = (packed_block){.lines = lines,
                            .values = arrays,
                            .errors = arrays + count * depth,
                            .sizes = arrays + 2 * count * depth};
    for (int64_t i = 0; i < count; i++) {
        lines[i].specials = (int64_t *)(arrays + (3 * count + i) * depth);
    }
}

/* Returns the memory to free, or NULL if there is none. */
static void *allocate(product *p, int64_t rows, int64_t columns) {
    int64_t doubles = td_add_sat(td_mul_sat(4 * (rows + columns), p->depth), 3 * rows * columns);
    int64_t bytes = td_add_sat(td_mul_sat(doubles, sizeof(double)),
                               (rows + columns) * (int64_t)sizeof(packed_line));
    packed_line *lines = bytes < INT64_MAX ? malloc((size_t)bytes) : NULL;
    if (lines) {
        p->values = (double *)(lines + rows + columns);
        p->errors = p->values + rows * columns;
        p->sizes = p->errors + rows * columns;
        double *arrays = p->sizes + rows * columns;
        lay_out(&p->rows, rows, p->depth, lines, arrays);
        lay_out(&p->columns, columns, p->depth, lines + rows, arrays + 4 * rows * p->depth);
    }
    return lines;
}

void td_rule_matrix_product(const td_rule_set *set, td_real *y, const td_matrix *a,
                            const td_matrix *b, int64_t m, int64_t k, int64_t n) {
    product p = {.set = set, .depth = k};
    /* Packing pays only if a line is used twice. */
    void *memory =
        m * n > 1 && k > 0 ? allocate(&p, td_min(m, MOST_ROWS), td_min(n, MOST_COLUMNS)) : NULL;
    if (!memory) {
        for (int64_t i = 0; i < m * n; i++) {
            y[i] = td_charge_sum(
                set, td_gather_products(set, row_of(a, i / n, k), column_of(b, i % n, k)));
        }
        return;
    }
    p.flags = float_flag(a, m, k) | float_flag(b, k, n);
    bool wants_single = p.flags && td_min(m, n) >= SINGLE_LINES;
    for (int64_t i = 0; i < m; i += MOST_ROWS) {
        p.rows.count = td_min(MOST_ROWS, m - i);
        p.rows.line_step = k;
        p.rows.step = 1;
        pack(&p, &p.rows, row_of(a, i, k), a->row_step, wants_single);
        for (int64_t j = 0; j < n; j += MOST_COLUMNS) {
            if (i == 0 || n > MOST_COLUMNS) {
                p.columns.count = p.columns.step = td_min(MOST_COLUMNS, n - j);
                p.columns.line_step = 1;
                pack(&p, &p.columns, column_of(b, j, k), b->column_step, wants_single);
            }
            multiply_blocks(&p);
            charge_block(&p, y + i * n + j, n);
        }
    }
    free(memory);
}
