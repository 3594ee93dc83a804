/* Fills the inputs whose values are counted off: integer and boolean tensors, indices, `offsets`
 * and `distinct` values. The constraints of fill.h apply here too. */
#include <math.h>

#include "core/bits.h"
#include "core/fill/fill.h"
#include "core/integer.h"

typedef struct {
    int64_t low, high;
    td_fill fill;
    bool declared;   /* the range is the signature's, as an index's is, and not the type's */
    uint64_t choice; /* a hash for the whole tensor */
} integer_plan;

/* Without a declared range, i32 and i64 leave room for a sum, so that a correct kernel's
 * accumulator does not overflow. */
static integer_plan plan_for(const td_fill_case *f, int tensor) {
    const td_operand *operand = &f->operands->at[tensor];
    const td_signature_tensor *declared = td_declaration_of(f, tensor);
    const td_format *format = td_format_of(operand->dtype);
    integer_plan plan = {.fill = f->fill == TD_FILL_NONFINITE ? TD_FILL_NORMAL : f->fill,
                         .declared = declared->has_range || operand->dtype == TD_BOOL,
                         .choice = td_hash(td_fill_key(f, operand->name), 0)};
    td_value_range range = {format->min, format->max};
    int64_t limit = UINT32_MAX;
    if (declared->has_range) {
        range = td_input_range(f->shape, tensor, operand->dtype);
    } else if (plan.fill != TD_FILL_EXTREME) {
        limit = 1 << 20;
    } else if (operand->dtype == TD_I32) {
        limit = (1 << 30) - 1;
    }
    int64_t room = declared->distinct ? operand->count - 1 : 0;
    plan.high = td_min((int64_t)range.high, td_max(limit, (int64_t)range.low + room));
    plan.low = td_max((int64_t)range.low, td_min(-limit, plan.high - room));
    return plan;
}

static int64_t clamped(const integer_plan *plan, int64_t value) {
    return td_max(plan->low, td_min(value, plan->high));
}

static int64_t between(int64_t low, int64_t high, uint64_t hash) {
    return low + (int64_t)((hash >> 8) % (uint64_t)(high - low + 1));
}

/* From 1 to 8 in magnitude. */
static int64_t small(const integer_plan *plan, uint64_t hash) {
    return between(1, 8, hash) * (plan->low < 0 && (hash & 1) ? -1 : 1);
}

/* Most tensors repeat one end, which gives long runs of it in any layout. */
static int64_t near_an_end(const integer_plan *plan, uint64_t hash) {
    static const unsigned eighths_at_high[] = {1, 4, 7, 4};
    bool high = (hash & 7) < eighths_at_high[plan->choice & 3];
    int64_t inwards = (plan->choice & 3) == 3 ? (int64_t)(hash >> 3 & 1) : 0;
    return clamped(plan, high ? plan->high - inwards : plan->low + inwards);
}

static double draw_integer(double unused, uint64_t hash, const void *context) {
    (void)unused;
    const integer_plan *plan = context;
    if (plan->fill == TD_FILL_EXTREME) {
        return (double)near_an_end(plan, hash);
    }
    if (plan->fill == TD_FILL_POSITIVE) {
        return (double)between(plan->high - (plan->high - clamped(plan, 0)) / 2, plan->high, hash);
    }
    if (!plan->declared && (plan->fill == TD_FILL_EXACT || plan->fill == TD_FILL_SPIKED)) {
        return (double)small(plan, hash);
    }
    if (plan->declared && (hash & 6) == 0) {
        return (double)(hash & 1 ? plan->high : plan->low);
    }
    return (double)between(plan->low, plan->high, hash);
}

static void edit_integer_line(const td_line *line, const void *context) {
    const integer_plan *plan = context;
    td_edges edges = td_edges_of(line);
    int64_t centre = between(plan->low, plan->high, line->hash);
    for (int64_t i = 0; i < line->length; i++) {
        double *value = &line->first[i * line->step];
        uint64_t hash = td_hash(~line->hash, (uint64_t)i);
        if (plan->fill == TD_FILL_SPARSE && !td_is_edge(&edges, i)) {
            *value = (double)clamped(plan, 0);
        } else if (plan->fill == TD_FILL_SPIKED && td_is_edge(&edges, i)) {
            *value = (double)(hash & 1 ? plan->high : plan->low);
        } else if (plan->fill == TD_FILL_SHIFTED) {
            *value = (double)clamped(plan, centre + between(-2, 2, hash));
        } else if (plan->fill == TD_FILL_RAMP) {
            double rise = td_ramp_at(line, i) * (double)(plan->high - plan->low + 1);
            *value = (double)clamped(plan, plan->low + (int64_t)rise);
        }
    }
}

void td_draw_integers(const td_fill_case *f, int tensor, double *values) {
    integer_plan plan = plan_for(f, tensor);
    memset(values, 0, (size_t)f->operands->at[tensor].count * sizeof *values);
    td_edit_elements(f, tensor, draw_integer, &plan, values);
    if (td_fill_has_lines(plan.fill)) {
        td_edit_lines(f, tensor, edit_integer_line, &plan, values);
    }
}

/* ---- Offsets. ---- */

/* A segment's share of the range. Of every four seeds, one has equal segments, one has no empty
 * ones by design, one has a quarter empty, and one has half empty and a few very long. */
static int64_t segment_share(uint64_t key, int64_t segment) {
    uint64_t hash = td_hash(key, (uint64_t)segment);
    switch (key % 4) {
    case 0:
        return 1;
    case 1:
        return between(1, 64, hash);
    case 2:
        return hash & 3 ? between(1, 64, hash) : 0;
    default:
        return hash & 1 ? 0 : between(1, hash & 6 ? 16 : 1024, hash);
    }
}

void td_draw_offsets(const td_fill_case *f, int tensor, double *values) {
    const td_operand *operand = &f->operands->at[tensor];
    td_value_range range = td_input_range(f->shape, tensor, operand->dtype);
    uint64_t key = td_fill_key(f, operand->name);
    int64_t segments = operand->count - 1, total = 0;
    for (int64_t i = 0; i < segments; i++) {
        values[i] = (double)total;
        total += segment_share(key, i);
    }
    double least = td_declaration_of(f, tensor)->distinct; /* the length of any segment */
    double spare = range.high - range.low - least * (double)segments;
    for (int64_t i = 0; i < segments; i++) {
        double passed = floor(spare * values[i] / (double)td_max(total, 1));
        values[i] = td_round(operand->dtype, range.low + least * (double)i + passed);
    }
    values[segments] = range.high;
}

/* ---- Distinct values. ---- */

/* A permutation of 0 to count - 1. Each round permutes the numbers below a power of two, and the
 * rounds are repeated until the result is in range. */
static int64_t permuted(int64_t index, int64_t count, uint64_t key) {
    int bits = 64 - __builtin_clzll((uint64_t)count);
    uint64_t x = (uint64_t)index, mask = (UINT64_C(1) << bits) - 1;
    do {
        for (int round = 0; round < 3; round++) {
            x = (x * 0xd1342543de82ef95U + (key >> 16 * round)) & mask;
            x ^= x >> (bits + 1) / 2;
        }
    } while (x >= (uint64_t)count);
    return (int64_t)x;
}

/* Draws distinct numbers from 0 to choices - 1. `ramp` takes a run of them in order. Otherwise each
 * end is put in for half of all seeds. */
static void draw_distinct_numbers(const td_fill_case *f, const td_operand *operand, int64_t choices,
                                  double *values) {
    uint64_t key = td_fill_key(f, operand->name);
    int64_t start = between(0, choices - operand->count, key);
    bool has_end[2] = {false, false};
    for (int64_t i = 0; i < operand->count; i++) {
        int64_t number = f->fill == TD_FILL_RAMP ? start + i : permuted(i, choices, key);
        has_end[0] |= number == 0;
        has_end[1] |= number == choices - 1;
        values[i] = (double)number;
    }
    for (int end = 0; end < 2 && f->fill != TD_FILL_RAMP; end++) {
        uint64_t hash = td_hash(key, (uint64_t)end);
        if (!has_end[end] && (hash & 1)) {
            values[between(0, operand->count - 1, hash)] = end ? (double)(choices - 1) : 0;
        }
    }
}

/* Distinct floats have no range. They come from the eight binades below 16, with either sign, which
 * is as many values as a signature's constraints let such a tensor hold. */
static void draw_distinct_floats(const td_fill_case *f, const td_operand *operand, double *values) {
    enum { BINADES = 8, LOWEST_EXPONENT = -4 };
    int64_t steps = INT64_C(1) << (td_format_of(operand->dtype)->precision - 1);
    int64_t per_sign = BINADES * steps;
    draw_distinct_numbers(f, operand, 2 * per_sign, values);
    for (int64_t i = 0; i < operand->count; i++) {
        int64_t number = (int64_t)values[i] - per_sign;
        int64_t rank = number < 0 ? -number - 1 : number;
        double size = ldexp(1 + (double)(rank % steps) / (double)steps,
                            LOWEST_EXPONENT + (int)(rank / steps));
        values[i] = number < 0 ? -size : size;
    }
}

void td_draw_distinct(const td_fill_case *f, int tensor, double *values) {
    const td_operand *operand = &f->operands->at[tensor];
    if (!td_format_of(operand->dtype)->is_integer) {
        draw_distinct_floats(f, operand, values);
        return;
    }
    integer_plan plan = plan_for(f, tensor);
    draw_distinct_numbers(f, operand, plan.high - plan.low + 1, values);
    for (int64_t i = 0; i < operand->count; i++) {
        values[i] += (double)plan.low;
    }
}
