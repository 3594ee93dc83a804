/* The rule of oracle/sum.c, for blocks of elements. The values and S are matrix products. A term
 * with a special factor, one that is not finite or that narrowing can overflow, is taken out of
 * them and added by the naive rule. */
#include "oracle/blocked/product.h"
#include "oracle/state.h"

enum { COLUMNS = TD_BLOCK_COLUMNS, DEPTH = TD_PRODUCT_DEPTH, MOST_ROWS = 512 };

/* td_charge_sum for exact operands, in a form that can be vectorised. */
typedef struct {
    double u, underflow, max;
    double exact_up_to; /* the largest S of an exact sum */
} sum_rule;

static sum_rule sum_rule_of(const td_oracle *oracle) {
    const td_arithmetic *a = &oracle->rules.arithmetic;
    double grid = td_smaller(oracle->grid, 0x1p127);
    return (sum_rule){a->u, 2 * a->eta, a->max, grid >= a->least ? grid / a->u : 0};
}

TD_SPECIALISED double bound_of(sum_rule rule, double size, double terms) {
    double bound = size <= rule.exact_up_to ? 0 : terms * (rule.u * size + rule.underflow);
    return size + bound <= rule.max ? bound : INFINITY;
}

/* Some rows of a block, and what their terms have added up to so far. */
typedef struct {
    td_oracle *oracle;
    const td_block *block;
    int64_t first_row, rows;
    bool needs_sizes;
    unsigned value_mode, size_mode;
    double terms[COLUMNS]; /* without padding */
    double *values, *sizes;
    /* Unless every element has the plain bound: what narrowing adds, and the special terms. */
    double *errors;
    td_plain_sum *specials;
    td_factors *factors, *factor_errors; /* of the current run of terms */
    double *weights, *weight_errors;     /* copies for that run, without the special ones */
} block_sums;

static void clear_padding(block_sums *s, const uint64_t *padding, int64_t count) {
    for (int64_t k = 0; k < count; k++) {
        for (uint64_t rest = padding[k]; rest; rest &= rest - 1) {
            int column = __builtin_ctzll(rest);
            s->factors[k][column] = 0;
            s->terms[column]--;
        }
    }
}

static bool is_special(const td_arithmetic *arithmetic, double value) {
    return !(fabs(value) <= td_smaller(arithmetic->narrow_max, 0x1p128));
}

TD_VECTORISED static bool has_special(const td_arithmetic *arithmetic, const double *values,
                                      int64_t count) {
    uint64_t specials = 0;
    for (int64_t i = 0; i < count; i++) {
        specials |= td_bits_of(is_special(arithmetic, values[i]) ? 1 : 0);
    }
    return specials != 0;
}

static void take_special_weights(block_sums *s, int64_t row, const uint64_t *padding,
                                 int64_t count) {
    const td_arithmetic *a = &s->oracle->rules.arithmetic;
    double *weights = s->weights + row * DEPTH;
    for (int64_t k = 0; k < count; k++) {
        if (!is_special(a, weights[k])) {
            continue;
        }
        for (int64_t c = 0; c < s->block->columns; c++) {
            td_plain_sum *sum = &s->specials[row * COLUMNS + c];
            if (padding[k] >> c & 1) {
                sum->also |= TD_ALSO_NAN;
            } else {
                td_add_term(sum, a, weights[k], s->factors[k][c]);
            }
        }
        weights[k] = 0;
    }
}

static void take_special_factors(block_sums *s, td_rows weights, int64_t k) {
    const td_arithmetic *a = &s->oracle->rules.arithmetic;
    for (int64_t c = 0; c < s->block->columns; c++) {
        if (!is_special(a, s->factors[k][c])) {
            continue;
        }
        for (int64_t row = 0; row < s->rows; row++) {
            double weight = weights.at[row * weights.step + k];
            if (!is_special(a, weight)) {
                td_add_term(&s->specials[row * COLUMNS + c], a, weight, s->factors[k][c]);
            }
        }
        s->factors[k][c] = 0;
    }
}

/* Returns the weights that are left. */
static td_rows take_specials(block_sums *s, td_rows weights, const uint64_t *padding,
                             int64_t count) {
    const td_arithmetic *a = &s->oracle->rules.arithmetic;
    for (int64_t row = 0; row < s->rows; row++) {
        memcpy(s->weights + row * DEPTH, weights.at + row * weights.step,
               (size_t)count * sizeof(double));
        if (has_special(a, s->weights + row * DEPTH, count)) {
            take_special_weights(s, row, padding, count);
        }
    }
    for (int64_t k = 0; k < count; k++) {
        if (has_special(a, s->factors[k], s->block->columns)) {
            take_special_factors(s, weights, k);
        }
    }
    return (td_rows){s->weights, DEPTH};
}

/* Adds |w| dx + dw (|x| + dx). It overwrites the factors. */
static void add_narrowing_errors(block_sums *s, int64_t count) {
    const td_arithmetic *a = &s->oracle->rules.arithmetic;
    int64_t columns = s->block->columns;
    for (int64_t k = 0; k < count; k++) {
        for (int64_t c = 0; c < columns; c++) {
            s->factor_errors[k][c] = td_narrowing_error(a, s->factors[k][c]);
            s->factors[k][c] = fabs(s->factors[k][c]) + s->factor_errors[k][c];
        }
    }
    for (int64_t row = 0; row < s->rows; row++) {
        for (int64_t k = row * DEPTH; k < row * DEPTH + count; k++) {
            s->weight_errors[k] = td_narrowing_error(a, s->weights[k]);
        }
    }
    td_add_matrix_product(s->errors, COLUMNS, (td_rows){s->weights, DEPTH},
                          (td_rows){s->factor_errors[0], COLUMNS}, s->rows, count, columns,
                          TD_PRODUCT_MAGNITUDES);
    td_add_matrix_product(s->errors, COLUMNS, (td_rows){s->weight_errors, DEPTH},
                          (td_rows){s->factors[0], COLUMNS}, s->rows, count, columns, 0);
}

static void add_products(block_sums *s) {
    const td_block *block = s->block;
    size_t elements = (size_t)s->rows * COLUMNS;
    memset(s->values, 0, elements * sizeof(double));
    memset(s->sizes, 0, elements * sizeof(double));
    if (s->specials) {
        memset(s->errors, 0, elements * sizeof(double));
        memset(s->specials, 0, elements * sizeof(td_plain_sum));
    }
    for (int c = 0; c < COLUMNS; c++) {
        s->terms[c] = (double)(block->terms + !!block->bias + !!block->start);
    }
    for (int64_t first = 0; first < block->terms; first += DEPTH) {
        int64_t count = td_min(DEPTH, block->terms - first);
        uint64_t padding[DEPTH];
        block->gather(block, first, count, s->factors, padding);
        clear_padding(s, padding, count);
        td_rows weights = {block->weights + s->first_row * block->terms + first, block->terms};
        td_rows factors = {s->factors[0], COLUMNS};
        weights = s->specials ? take_specials(s, weights, padding, count) : weights;
        td_add_matrix_product(s->values, COLUMNS, weights, factors, s->rows, count, block->columns,
                              s->value_mode);
        if (s->needs_sizes) {
            td_add_matrix_product(s->sizes, COLUMNS, weights, factors, s->rows, count,
                                  block->columns, s->size_mode);
        }
        if (s->oracle->has_narrowed_operand) {
            add_narrowing_errors(s, count);
        }
    }
}

TD_VECTORISED static bool has_doubtful_size(const block_sums *s) {
    double doubtful = td_doubtful_size(s->oracle->grid);
    uint64_t found = 0;
    for (int64_t i = 0; i < s->rows * COLUMNS; i++) {
        found |= td_bits_of(s->sizes[i] == doubtful ? 1 : 0);
    }
    return found != 0;
}

TD_VECTORISED static void raise_rounded_sizes(const block_sums *s) {
    double doubtful = td_doubtful_size(s->oracle->grid), *sizes = s->sizes;
    for (int64_t i = 0, count = s->rows * COLUMNS; i < count; i++) {
        sizes[i] = sizes[i] > doubtful ? td_size_at_most(sizes[i]) : sizes[i];
    }
}

static void record_by_naive_rule(const block_sums *s, int64_t row) {
    const td_block *block = s->block;
    const td_arithmetic *a = &s->oracle->rules.arithmetic;
    for (int64_t c = 0, i = row * COLUMNS; c < block->columns; c++, i++) {
        td_element element = {.tensor = block->tensor,
                              .index = block->index[c] + (s->first_row + row) * block->row_step};
        td_plain_sum sum = s->specials[i];
        sum.value += s->values[i];
        sum.size += s->sizes[i];
        sum.narrowing_error += s->errors[i];
        if (block->bias) {
            td_add_term(&sum, a, 1, block->bias[s->first_row + row]);
        }
        if (block->start) {
            td_add_term(&sum, a, 1, block->start[element.index]);
        }
        td_record_sum(s->oracle, &element, &sum, (int64_t)s->terms[c]);
    }
}

TD_SPECIALISED void copy_to_output(const td_block *block, double *output, const double *row) {
    if (block->index[block->columns - 1] - block->index[0] == block->columns - 1) {
        memcpy(output + block->index[0], row, (size_t)block->columns * sizeof *row);
        return;
    }
    for (int64_t c = 0; c < block->columns; c++) {
        output[block->index[c]] = row[c];
    }
}

TD_VECTORISED static void record_row(const block_sums *s, int64_t row) {
    const td_block *block = s->block;
    int64_t columns = block->columns, offset = (s->first_row + row) * block->row_step;
    double *restrict values = s->values + row * COLUMNS, *restrict sizes = s->sizes + row * COLUMNS;
    double bias = block->bias ? block->bias[s->first_row + row] : 0;
    for (int64_t c = 0; block->start && c < columns; c++) {
        values[c] += block->start[offset + block->index[c]];
        sizes[c] += fabs(block->start[offset + block->index[c]]);
    }
    double bounds[COLUMNS];
    if (s->oracle->storage->is_integer) {
        for (int64_t c = 0; c < columns; c++) {
            values[c] += bias;
            bounds[c] = 0;
        }
        td_round_saturating(TD_I32, values, columns);
    } else {
        sum_rule rule = sum_rule_of(s->oracle);
        for (int64_t c = 0; c < columns; c++) {
            values[c] += bias;
            bounds[c] = bound_of(rule, sizes[c] + fabs(bias), s->terms[c]);
        }
    }
    const td_expectation *output = &s->oracle->outputs[block->tensor];
    copy_to_output(block, output->want + offset, values);
    copy_to_output(block, output->bound + offset, bounds);
}

/* Chooses the cheapest products that give the same result. */
static void choose_modes(block_sums *s, bool is_plain) {
    const td_oracle *o = s->oracle;
    if (o->storage->is_integer) {
        s->value_mode = o->storage->bytes == 1 ? TD_PRODUCT_SINGLE : 0;
        return;
    }
    double most =
        (double)s->block->terms * o->data.largest * o->weights.largest + 2 * o->addends.largest;
    bool fits = td_stats_fit_single(&o->data) && td_stats_fit_single(&o->weights);
    s->needs_sizes = !is_plain || bound_of(sum_rule_of(o), most, 1) > 0;
    s->value_mode = td_single_is_exact(&o->data, &o->weights) ? TD_PRODUCT_SINGLE : 0;
    s->size_mode = TD_PRODUCT_MAGNITUDES | (fits ? TD_PRODUCT_SINGLE : 0);
}

static bool reserve(block_sums *s, bool is_plain) {
    enum { SUM_DOUBLES = sizeof(td_plain_sum) / sizeof(double), RUN = DEPTH * COLUMNS };
    int64_t rows = td_min(s->block->rows, MOST_ROWS), elements = rows * COLUMNS;
    td_blocked *blocked = &s->oracle->blocked;
    s->values = td_scratch(blocked, TD_SCRATCH_SUMS, (3 + SUM_DOUBLES) * elements);
    double *run = td_scratch(blocked, TD_SCRATCH_TERMS, 2 * (RUN + rows * DEPTH));
    if (!s->values || !run) {
        return false;
    }
    s->sizes = s->values + elements;
    s->errors = s->sizes + elements;
    s->specials = is_plain ? NULL : (td_plain_sum *)(s->errors + elements);
    s->factors = (td_factors *)run;
    s->factor_errors = s->factors + DEPTH;
    s->weights = run + RUN + RUN;
    s->weight_errors = s->weights + rows * DEPTH;
    return true;
}

bool td_emit_block(td_block_sink *sink, const td_block *block) {
    td_oracle *o = td_oracle_of(sink->naive);
    bool is_plain = o->storage->is_integer || !(o->data.has_nonfinite || o->weights.has_nonfinite ||
                                                o->addends.has_nonfinite ||
                                                o->has_narrowed_operand || o->transform_error > 0);
    block_sums s = {.oracle = o, .block = block};
    if (!reserve(&s, is_plain)) {
        return false;
    }
    choose_modes(&s, is_plain);
    for (; s.first_row < block->rows; s.first_row += s.rows) {
        s.rows = td_min(MOST_ROWS, block->rows - s.first_row);
        add_products(&s);
        if (s.size_mode & TD_PRODUCT_SINGLE && !s.value_mode && has_doubtful_size(&s)) {
            s.size_mode = TD_PRODUCT_MAGNITUDES;
            add_products(&s);
        }
        if (s.size_mode & TD_PRODUCT_SINGLE && !s.value_mode) {
            raise_rounded_sizes(&s);
        }
        for (int64_t row = 0; row < s.rows; row++) {
            (is_plain ? record_row : record_by_naive_rule)(&s, row);
        }
    }
    return true;
}

/* The sums grow in the output's own arrays: S in place of the bound, and the count in `also`. */
bool td_begin_sums(td_block_sink *sink, int tensor, int64_t index, int64_t count, td_sums *sums) {
    const td_oracle *o = td_oracle_of(sink->naive);
    const td_expectation *output = &o->outputs[tensor];
    *sums = (td_sums){output->want + index, output->bound + index, output->also + index};
    memset(sums->values, 0, (size_t)count * sizeof(double));
    memset(sums->sizes, 0, (size_t)count * sizeof(double));
    return !o->has_narrowed_operand && o->transform_error == 0 && !o->storage->is_integer;
}

TD_VECTORISED void td_end_sums(td_block_sink *sink, td_sums sums, int64_t count) {
    sum_rule rule = sum_rule_of(td_oracle_of(sink->naive));
    for (int64_t i = 0; i < count; i++) {
        double bound = bound_of(rule, sums.sizes[i], sums.terms[i]);
        double if_nonfinite = bound < INFINITY ? 0 : INFINITY;
        sums.sizes[i] = fabs(sums.values[i]) < INFINITY ? bound : if_nonfinite;
    }
    memset(sums.terms, 0, (size_t)count);
}
