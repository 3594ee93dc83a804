/* Fills a float input of an operator with a signature. Nothing is known of what the tensor does in
 * the operator, so all such tensors are drawn alike, and then brought into their declared range.
 * The constraints of fill.h apply here too. */
#include <math.h>

#include "core/bits.h"
#include "core/fill/fill.h"
#include "core/integer.h"

/* A kernel may regroup products, and so overflow where its reference does not. */
static const double largest_magnitude = 0x1p31;

static const td_format *format_of(const td_fill_case *f, int tensor) {
    return td_format_of(f->operands->at[tensor].dtype);
}

/* Whether the tensor is a float input that may hold any value. */
static bool is_free(const td_fill_case *f, int tensor) {
    const td_operand *operand = &f->operands->at[tensor];
    const td_signature_tensor *declared = td_declaration_of(f, tensor);
    return operand->role != TD_TENSOR_OUTPUT && operand->count > 0 &&
           !format_of(f, tensor)->is_integer && !declared->has_range && !declared->distinct;
}

bool td_has_free_floats(const td_fill_case *f) {
    bool any = false;
    for (int t = 0; t < f->operands->count; t++) {
        any |= is_free(f, t);
    }
    return any;
}

/* Whether this is the one tensor that gets unusual values: the first for half of all seeds, and
 * otherwise the one with the lowest hash, which stays so when minimising removes others. */
static bool is_singled_out(const td_fill_case *f, int tensor) {
    bool first = td_fill_choice(f, "first tensor", 2);
    uint64_t key = td_fill_key(f, "singled out");
    for (int t = 0; t < f->operands->count; t++) {
        bool wins = first ? t < tensor : td_hash(key, (uint64_t)t) < td_hash(key, (uint64_t)tensor);
        if (wins && is_free(f, t)) {
            return false;
        }
    }
    return is_free(f, tensor);
}

/* Integers so small that a sum of `terms` products of two is exact, if +-1 allows that. Some seeds
 * keep them smaller still, since large logits leave a softmax with one term. */
static td_distribution small_integers(const td_fill_case *f) {
    static const int64_t limits[] = {2, 3, 8, 8};
    int64_t range = limits[td_fill_choice(f, "range", TD_COUNT(limits))];
    while (range > 1 && td_mul_sat(range * range, f->terms) > INT64_C(1) << f->format->precision) {
        range--;
    }
    return td_distribution_of(TD_DRAW_INTEGER, range, 1);
}

static td_distribution normal(double scale) {
    return td_distribution_of(TD_DRAW_NORMAL, 0, scale);
}

static td_distribution with_rare(td_distribution distribution, int64_t one_in, const double *values,
                                 int count, double limit) {
    td_add_rare_values(&distribution, one_in, values, count);
    distribution.rare_signed = true;
    for (int i = 0; i < count; i++) {
        distribution.rare[i] = td_smaller(distribution.rare[i], limit);
    }
    return distribution;
}

/* ---- Edits of a line. ---- */

/* A large term causes the most rounding error when it comes first. */
static void boost_one(const td_line *line, const void *context) {
    int64_t index = line->hash & 1 ? 0 : td_fill_below(line->hash, line->length);
    line->first[index * line->step] *= *(const double *)context;
}

/* Gives half the lines one value throughout: ties, and a variance of 0. */
static void level(const td_line *line, const void *context) {
    (void)context;
    for (int64_t i = 1; (line->hash & 1) && i < line->length; i++) {
        line->first[i * line->step] = line->first[0];
    }
}

/* Starts or ends half the lines with a run of -infinity, as an added mask does. */
static void mask(const td_line *line, const void *context) {
    (void)context;
    int64_t run = line->hash & 1 ? td_fill_below(line->hash, line->length) : 0;
    for (int64_t i = 0; i < run; i++) {
        line->first[(line->hash & 2 ? i : line->length - 1 - i) * line->step] = -HUGE_VAL;
    }
}

/* ---- The fills. ---- */

static void draw_positive(const td_fill_case *f, int tensor, double *values) {
    td_distribution distribution = td_distribution_of(TD_DRAW_FRACTION, 0, 1);
    td_draw_tensor(f, tensor, &distribution, values);
    /* Half the seeds have no dominant term, which would be all that a softmax sees. */
    if (td_fill_choice(f, "dominant", 2) && is_singled_out(f, tensor)) {
        double ratio = td_dominant_term_ratio(f);
        td_edit_lines(f, tensor, boost_one, &ratio, values);
    }
}

typedef enum {
    SUBNORMAL,
    UNDERFLOWING_PRODUCTS,
    SMALL,
    LARGEST,
    LARGE_PRODUCTS,
    WIDE_INTEGERS,
    ZEROS_AND_ONES,
    LARGE_LOGITS,
    LEVEL_LINES,
    REGIMES
} regime;

static td_distribution extreme_distribution(const td_fill_case *f, int tensor, regime chosen) {
    /* exp overflows f16 past 11.1 and f32 past 88.7, and underflows f32 past -103.9. */
    static const double logits[] = {12, 18, 40, 87, 89, 105, 200, 1000, 60000};
    const td_format *format = format_of(f, tensor);
    double limit = td_smaller(format->max, largest_magnitude);
    int64_t all_bits = INT64_C(1) << format->precision;
    double half_unit = 1 / (double)all_bits;
    bool singled_out = is_singled_out(f, tensor);
    switch (chosen) {
    case SUBNORMAL:
        return singled_out ? td_subnormals(format) : small_integers(f);
    case UNDERFLOWING_PRODUCTS:
        return normal(sqrt(format->tiny));
    case SMALL:
        return normal(singled_out ? 0x1p-9 : 1);
    case LARGEST:
        return singled_out
                   ? with_rare(normal(limit / 32), 8, (double[]){limit, limit, limit / 2}, 3, limit)
                   : normal(0.25 / td_ceil_power_of_two((double)f->terms));
    case LARGE_PRODUCTS:
        return normal(td_ceil_power_of_two(sqrt(limit)) / 2);
    case WIDE_INTEGERS:
        /* Their sums are just exact in f32, and need rounding in a 16-bit output. */
        return singled_out
                   ? td_distribution_of(TD_DRAW_INTEGER,
                                        td_max(2, td_min(all_bits, (1 << 22) / f->terms)), 1)
                   : td_distribution_of(TD_DRAW_ODD, 2, 1);
    case ZEROS_AND_ONES:
        return with_rare(small_integers(f), 3,
                         (double[]){0, 0, 0, 1, 1 - half_unit, 1 + 2 * half_unit}, 6, limit);
    case LARGE_LOGITS:
        return singled_out ? with_rare(normal(2), 3, logits, TD_COUNT(logits), limit) : normal(1);
    default:
        return normal(1);
    }
}

static void draw_extreme(const td_fill_case *f, int tensor, double *values) {
    regime chosen = (regime)td_fill_choice(f, "regime", REGIMES);
    td_distribution distribution = extreme_distribution(f, tensor, chosen);
    td_draw_tensor(f, tensor, &distribution, values);
    if (chosen == LEVEL_LINES && is_singled_out(f, tensor)) {
        td_edit_lines(f, tensor, level, NULL, values);
    }
}

static void draw_nonfinite(const td_fill_case *f, int tensor, double *values) {
    td_distribution distribution = small_integers(f);
    bool singled_out = is_singled_out(f, tensor);
    bool masked = singled_out && td_fill_choice(f, "masked", 4) == 0;
    if (singled_out) {
        /* About one sum in eight gets such a value. */
        double spoilers[] = {-HUGE_VAL, HUGE_VAL, (double)NAN, (double)NAN};
        td_add_rare_values(&distribution, td_mul_sat(8, f->terms), spoilers,
                           masked ? 1 : TD_COUNT(spoilers));
        distribution.rare_at_least_once = true;
    } else if (td_fill_choice(f, "zeros", 3) == 0) {
        td_add_rare_values(&distribution, 3, (double[]){0}, 1);
    }
    td_draw_tensor(f, tensor, &distribution, values);
    if (masked && isinf(td_round(f->operands->at[tensor].dtype, HUGE_VAL))) {
        td_edit_lines(f, tensor, mask, NULL, values);
    }
}

static void draw_without_range(const td_fill_case *f, int tensor, double *values) {
    const td_operand *operand = &f->operands->at[tensor];
    if (f->fill == TD_FILL_NONFINITE) {
        draw_nonfinite(f, tensor, values);
        return;
    }
    if (f->fill == TD_FILL_POSITIVE) {
        draw_positive(f, tensor, values);
    } else if (f->fill == TD_FILL_EXTREME) {
        draw_extreme(f, tensor, values);
    } else {
        td_distribution distribution = f->fill == TD_FILL_EXACT ? small_integers(f) : normal(1);
        td_draw_tensor(f, tensor, &distribution, values);
    }
    if (td_fill_has_lines(f->fill)) {
        td_edit_lines(f, tensor, td_edit_normal_line, &f->fill, values);
    }
    td_round_saturating(operand->dtype, values, operand->count);
}

/* ---- Declared ranges. ---- */

typedef struct {
    td_dtype dtype;
    double low, high;
    bool has_high;      /* if not, `high` is only the limit of all fills */
    bool redraw;        /* spread all values over the range, even those that lie in it */
    int64_t end_one_in; /* how seldom a value that lies in the range moves to an end; 0 for never */
    double grid;        /* new values are multiples of this, unless it is 0 */
} range_plan;

/* A range of several binades is drawn evenly over its bit patterns, which is about log-uniform. */
static double spread_over(const range_plan *plan, uint64_t hash) {
    double fraction = (double)(hash >> 32) * 0x1p-32;
    if (plan->grid == 0 && plan->low > 0 && plan->high > 16 * plan->low) {
        uint64_t low = td_bits_of(plan->low), width = td_bits_of(plan->high) - low;
        return td_from_bits(low + (width >> 32) * (hash >> 32));
    }
    double value = plan->low + fraction * (plan->high - plan->low);
    return plan->grid > 0 ? ceil(value / plan->grid) * plan->grid : value;
}

static double bring_into_range(double value, uint64_t hash, const void *context) {
    const range_plan *plan = context;
    value = value < plan->low || value > plan->high ? -value : value;
    bool keep = !plan->redraw && value >= plan->low && value <= plan->high;
    int64_t end_one_in = keep ? plan->end_one_in : 4;
    if (end_one_in && td_fill_below(hash << 32, end_one_in) == 0) {
        return (hash & 1) && plan->has_high ? plan->high : plan->low;
    }
    value = keep ? value : td_round(plan->dtype, spread_over(plan, hash));
    return td_larger(plan->low, td_smaller(value, plan->high));
}

/* The part of an input's declared range that the fills use. */
static td_value_range usable_range(const td_fill_case *f, int tensor) {
    td_value_range range = td_input_range(f->shape, tensor, f->operands->at[tensor].dtype);
    double high = td_larger(range.low, td_smaller(range.high, largest_magnitude));
    return (td_value_range){td_smaller(high, td_larger(range.low, -largest_magnitude)), high};
}

void td_draw_floats(const td_fill_case *f, int tensor, double *values) {
    draw_without_range(f, tensor, values);
    if (!td_declaration_of(f, tensor)->has_range) {
        return;
    }
    const td_operand *operand = &f->operands->at[tensor];
    td_value_range range = usable_range(f, tensor);
    /* Of every four seeds, two leave the fill's own values as they are wherever they fit. */
    uint64_t choice = td_hash(td_fill_key(f, operand->name), 0) % 4;
    range_plan plan = {.dtype = operand->dtype, .low = range.low, .high = range.high};
    plan.has_high = range.high < td_smaller(format_of(f, tensor)->max, largest_magnitude);
    if (!td_fill_has_lines(f->fill)) {
        plan.redraw = plan.has_high && choice == 0;
        plan.end_one_in = f->fill == TD_FILL_EXTREME ? 2 : choice == 1 ? 8 : 0;
    }
    if (f->fill == TD_FILL_EXACT && plan.has_high) {
        plan.grid = td_binade(range.high - range.low) / 8;
    }
    td_edit_elements(f, tensor, bring_into_range, &plan, values);
}
