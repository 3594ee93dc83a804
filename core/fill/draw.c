/* From a recipe to a tensor's values. */
#include "core/bits.h"
#include "core/fill/fill.h"
#include "core/integer.h"

/* An element's hash is td_hash(key, sum of index * weight): one mixing step, whatever the rank,
 * and no trace of the shape. The weights are the fractions of the roots of the first primes. */
static const uint64_t axis_weights[TD_MAX_RANK] = {0x6a09e667f3bcc909U, 0xbb67ae8584caa73bU,
                                                   0x3c6ef372fe94f82bU, 0xa54ff53a5f1d36f1U,
                                                   0x510e527fade682d1U, 0x9b05688c2b3e6c1fU};

/* A place in a tensor. Short inner axes count as one row, whose sums are listed. */
typedef struct {
    const td_operand *operand;
    int outer_axes;
    int64_t index[TD_MAX_RANK], column, columns;
    uint64_t key, row_sum;
    uint64_t step; /* from column to column, in a row too long to list */
    uint64_t listed[TD_FILL_BATCH];
} cursor;

static void start_cursor(cursor *at, const td_operand *operand, uint64_t key) {
    memset(at, 0, offsetof(cursor, listed) + sizeof at->listed[0]);
    at->operand = operand;
    at->key = key;
    at->columns = 1;
    int axis = operand->rank - 1;
    for (; axis >= 0 && at->columns * operand->dims[axis] <= TD_FILL_BATCH; axis--) {
        for (int64_t i = at->columns; i < at->columns * operand->dims[axis]; i++) {
            at->listed[i] = at->listed[i - at->columns] + axis_weights[axis];
        }
        at->columns *= operand->dims[axis];
    }
    if (axis >= 0 && at->columns == 1) {
        at->columns = operand->dims[axis];
        at->step = axis_weights[axis--];
    }
    at->outer_axes = axis + 1;
}

static void next_row(cursor *at) {
    at->column = 0;
    for (int axis = at->outer_axes - 1; axis >= 0; axis--) {
        at->row_sum += axis_weights[axis];
        if (++at->index[axis] < at->operand->dims[axis]) {
            return;
        }
        at->row_sum -= (uint64_t)at->index[axis] * axis_weights[axis];
        at->index[axis] = 0;
    }
}

TD_VECTORISED static void next_hashes(cursor *at, uint64_t *restrict hashes, int64_t count) {
    for (int64_t done = 0; done < count;) {
        int64_t first = at->column, length = td_min(at->columns - first, count - done);
        uint64_t row_sum = at->row_sum, step = at->step, sum = row_sum + (uint64_t)first * step;
        if (step) {
            for (int64_t i = 0; i < length; i++, sum += step) {
                hashes[done + i] = sum;
            }
        } else {
            for (int64_t i = 0; i < length; i++) {
                hashes[done + i] = row_sum + at->listed[first + i];
            }
        }
        done += length;
        at->column += length;
        if (at->column == at->columns) {
            next_row(at);
        }
    }
    for (int64_t i = 0; i < count; i++) {
        hashes[i] = td_hash(at->key, hashes[i]);
    }
}

/* From the high half of a hash. */
static inline int64_t below(uint64_t hash, int64_t range) {
    return (int64_t)((hash >> 32) * (uint64_t)range >> 32);
}

/* Three uniform numbers of 32 bits. They overlap, but not in their leading bits. */
static inline double bell(uint64_t hash) {
    uint64_t sum = (hash >> 32) + (hash >> 16 & UINT32_MAX) + (hash & UINT32_MAX);
    return (td_from_integer(sum) - 0x3p31) * 0x1p-31;
}

TD_VECTORISED static void draw_numbers(const td_recipe *recipe, const uint64_t *hashes,
                                       double *restrict values, int64_t count) {
    int64_t range = recipe->range;
    double scale = recipe->scale, shift = recipe->shift;
    if (recipe->draw == TD_DRAW_BELL) {
        for (int64_t i = 0; i < count; i++) {
            values[i] = shift + scale * bell(hashes[i]);
        }
    } else if (recipe->draw == TD_DRAW_FRACTION) {
        for (int64_t i = 0; i < count; i++) {
            values[i] = shift + scale * (0.5 + td_from_integer(hashes[i] >> 32) * 0x1p-33);
        }
    } else if (recipe->draw == TD_DRAW_UNIFORM) {
        for (int64_t i = 0; i < count; i++) {
            values[i] = shift + scale * td_from_integer((uint64_t)below(hashes[i], range));
        }
    } else {
        double step = recipe->draw == TD_DRAW_ODD ? 2 : 1;
        for (int64_t i = 0; i < count; i++) {
            double size = 1 + step * td_from_integer((uint64_t)below(hashes[i], range));
            uint64_t sign = hashes[i] >> 1 << 63;
            values[i] = shift + scale * td_from_bits(sign | td_bits_of(size));
        }
    }
}

/* Small integers and halves are values of every type already. */
static bool needs_rounding(const td_recipe *recipe) {
    bool is_small = recipe->range <= 8 && (recipe->scale == 1 || recipe->scale == 0.5);
    return recipe->draw != TD_DRAW_INTEGER || !is_small || recipe->shift != 0;
}

/* Elements with the lowest tickets turn rare, so they stay rare when the tensor shrinks. */
typedef struct {
    double values[2 * TD_MAX_RARE];
    int64_t count;
    uint64_t threshold, lowest_ticket;
    double *lowest;
} lottery;

static void start_lottery(lottery *l, const td_recipe *recipe, td_dtype dtype) {
    *l = (lottery){.lowest_ticket = UINT64_MAX};
    for (int i = 0; i < recipe->rare_count; i++) {
        l->values[l->count++] = td_round(dtype, recipe->rare[i]);
        if (recipe->rare_signed) {
            l->values[l->count++] = td_round(dtype, -recipe->rare[i]);
        }
    }
    l->threshold = UINT64_MAX / (uint64_t)td_max(1, recipe->rare_one_in);
}

static inline uint64_t ticket_of(uint64_t hash) {
    return hash * 0xd1342543de82ef95U;
}

static inline double rare_value(const lottery *l, uint64_t ticket) {
    return l->values[below(ticket << 32, l->count)];
}

static void place_rare(lottery *restrict l, const uint64_t *hashes, double *values, int64_t count) {
    /* Winners are listed first, since no branch predictor can guess them. */
    uint64_t limit = l->threshold > l->lowest_ticket ? l->threshold : l->lowest_ticket;
    int64_t listed[TD_FILL_BATCH], length = 0;
    for (int64_t i = 0; i < count; i++) {
        listed[length] = i;
        length += ticket_of(hashes[i]) <= limit;
    }
    for (const int64_t *i = listed; i < listed + length; i++) {
        uint64_t ticket = ticket_of(hashes[*i]);
        if (ticket <= l->threshold) {
            values[*i] = rare_value(l, ticket);
        }
        if (ticket <= l->lowest_ticket) {
            l->lowest_ticket = ticket;
            l->lowest = &values[*i];
        }
    }
}

/* Both ends stay whole, since tails live there. Between them, one element stays in each of a
 * series of equal stretches, so that no long tile is empty. */
static void thin_row(double *row, int64_t length, int64_t keep, uint64_t key) {
    int64_t end = td_max(1, keep / 8), stretches = keep - 2 * end, middle = length - 2 * end;
    for (int64_t i = 0, from = end; i < stretches; i++) {
        int64_t to = end + middle * (i + 1) / stretches;
        int64_t chosen = from + below(td_hash(key, (uint64_t)i), to - from);
        double kept = row[chosen];
        memset(row + from, 0, (size_t)(to - from) * sizeof *row);
        row[chosen] = kept;
        from = to;
    }
}

static void shape_rows(const td_recipe *recipe, double *values, int64_t rows, int64_t length,
                       uint64_t key) {
    for (int64_t i = 0; i < rows; i++) {
        uint64_t hash = td_hash(~key, (uint64_t)i);
        double *row = values + i * length;
        if (recipe->keep) {
            thin_row(row, length, recipe->keep, hash);
        } else { /* a large term does most harm when it comes first */
            row[hash & 1 ? 0 : below(hash, length)] *= recipe->boost;
        }
    }
}

void td_follow_recipe(const td_fill_case *f, int tensor, const td_recipe *recipe, double *values) {
    const td_operand *operand = &f->operands->at[tensor];
    cursor at;
    start_cursor(&at, operand, td_fill_key(f, operand->name));
    lottery rare;
    start_lottery(&rare, recipe, operand->dtype);
    int64_t index[TD_MAX_RANK] = {0};
    uint64_t hashes[TD_FILL_BATCH];
    for (int64_t done = 0; done < operand->count; done += TD_FILL_BATCH) {
        int64_t count = td_min(TD_FILL_BATCH, operand->count - done);
        next_hashes(&at, hashes, count);
        if (operand->role == TD_TENSOR_COORDINATE) {
            td_draw_coordinates(f, recipe, operand, index, hashes, values + done, count);
        } else {
            draw_numbers(recipe, hashes, values + done, count);
        }
        if (needs_rounding(recipe)) {
            td_round_saturating(operand->dtype, values + done, count);
        }
        if (recipe->rare_one_in) {
            place_rare(&rare, hashes, values + done, count);
        }
    }
    if (recipe->rare_at_least_once && rare.lowest) {
        *rare.lowest = rare_value(&rare, rare.lowest_ticket);
    }
    if (tensor == f->factor && (recipe->keep || recipe->boost != 0)) {
        shape_rows(recipe, values, operand->count / f->terms, f->terms, at.key);
    }
}
