/* Generates a case's inputs, and chooses the distributions of the fills `exact`, `normal` and
 * `positive`. core/fill/fill.h explains the terms. */
#include <assert.h>
#include <string.h>

#include "core/fill/fill.h"
#include "core/integer.h"
#include "core/layout.h"
#include "core/values.h"

uint64_t td_fill_key(const td_fill_case *f, const char *name) {
    return td_hash_text(td_hash(0, f->seed), name);
}

int td_fill_choice(const td_fill_case *f, const char *topic, int count) {
    return (int)(td_fill_key(f, topic) % (uint64_t)count);
}

td_distribution td_distribution_of(td_draw draw, int64_t range, double scale) {
    return (td_distribution){.draw = draw, .range = range, .scale = scale};
}

void td_add_rare_values(td_distribution *distribution, int64_t one_in, const double *values,
                        int count) {
    assert(count <= TD_MAX_RARE);
    distribution->rare_one_in = one_in;
    distribution->rare_count = count;
    for (int i = 0; i < count; i++) {
        distribution->rare[i] = values[i];
    }
}

td_distribution *td_factor_distribution(const td_fill_case *f, td_distributions by_role) {
    return &by_role[f->factor < 0 ? TD_TENSOR_DATA : f->operands->at[f->factor].role];
}

double td_ceil_power_of_two(double value) {
    double power = 1;
    while (power < value) {
        power *= 2;
    }
    return power;
}

/* The exact fill uses numbers so small that no order of addition rounds their sums. Values are
 * integers up to MAX_VALUE in magnitude, and gains (masks, attention weights) and logits are
 * multiples of 1/2 up to MAX_HALVES / 2. Sampling uses quarter pixels if a term may be as large as
 * QUARTER_PIXEL_TERM. */
enum { MAX_VALUE = 8, MAX_HALVES = 4, MIN_TERM_SUM = 8, QUARTER_PIXEL_TERM = 16 };

typedef struct {
    int64_t addend;  /* the largest magnitude of an addend */
    double term_sum; /* the most that the terms' magnitudes may add up to */
} sum_budget;

/* Sums of multiples of q are exact up to 2^precision * q. Interpolation multiplies q by the
 * positions' grid once for each axis, and may take differences of pixels, which can be twice as
 * large as the pixels. Gains are multiples of 1/2. */
static sum_budget budget_of(const td_fill_case *f, int precision, double position_grid) {
    double limit = (double)(INT64_C(1) << precision) * position_grid * position_grid;
    if (f->role_counts[TD_TENSOR_GAIN]) {
        limit /= 2;
    }
    int64_t addend = td_max(1, td_min(MAX_VALUE, (int64_t)(limit / 16)));
    double term_sum = limit - (double)(addend * f->role_counts[TD_TENSOR_ADDEND]);
    return (sum_budget){addend, f->role_counts[TD_TENSOR_COORDINATE] ? term_sum / 2 : term_sum};
}

/* Puts sampling positions on quarter pixels if the type has bits to spare, and otherwise on half
 * pixels. If even those leave less than MIN_TERM_SUM, the sums are made exact in f32 instead of in
 * the case's type. */
static sum_budget choose_spacing(const td_fill_case *f, double *spacing) {
    int precision = td_format_of(TD_I32)->precision;
    if (!f->format->is_integer) {
        precision = f->format->precision;
    }
    if (!f->role_counts[TD_TENSOR_COORDINATE]) {
        return budget_of(f, precision, 1);
    }

    *spacing = 0.25;
    sum_budget chosen = budget_of(f, precision, td_position_grid(f, *spacing));
    if (chosen.term_sum >= (double)f->terms * QUARTER_PIXEL_TERM) {
        return chosen;
    }
    *spacing = 0.5;
    double grid = td_position_grid(f, *spacing);
    chosen = budget_of(f, precision, grid);
    return chosen.term_sum >= MIN_TERM_SUM ? chosen
                                           : budget_of(f, td_format_of(TD_F32)->precision, grid);
}

static double largest_term(const td_distributions by_role) {
    return (double)(by_role[TD_TENSOR_DATA].range * by_role[TD_TENSOR_WEIGHT].range *
                    by_role[TD_TENSOR_GAIN].range) /
           2;
}

/* Widens the ranges of the data, the weights and the gains in turn, as long as the largest possible
 * sum stays exact. */
static void widen_ranges(const td_fill_case *f, td_distributions by_role, double term_sum) {
    static const td_tensor_role growing_roles[] = {TD_TENSOR_DATA, TD_TENSOR_WEIGHT,
                                                   TD_TENSOR_GAIN};
    for (int round = 1; round < MAX_VALUE; round++) {
        for (int i = 0; i < TD_COUNT(growing_roles); i++) {
            td_distribution *distribution = &by_role[growing_roles[i]];
            int64_t max_range = growing_roles[i] == TD_TENSOR_GAIN ? MAX_HALVES : MAX_VALUE;
            if (!f->role_counts[growing_roles[i]] || distribution->range == max_range) {
                continue;
            }
            distribution->range++;
            if (largest_term(by_role) * (double)f->terms > term_sum) {
                distribution->range--;
            }
        }
    }
}

void td_plan_exact(const td_fill_case *f, td_distributions by_role) {
    by_role[TD_TENSOR_COORDINATE] = td_distribution_of(TD_DRAW_POSITION, 0, 1);
    sum_budget chosen = choose_spacing(f, &by_role[TD_TENSOR_COORDINATE].spacing);
    by_role[TD_TENSOR_DATA] = td_distribution_of(TD_DRAW_INTEGER, 1, 1);
    by_role[TD_TENSOR_WEIGHT] = td_distribution_of(TD_DRAW_INTEGER, 1, 1);
    by_role[TD_TENSOR_ADDEND] = td_distribution_of(TD_DRAW_INTEGER, chosen.addend, 1);
    by_role[TD_TENSOR_GAIN] = td_distribution_of(TD_DRAW_INTEGER, 2, 0.5);
    by_role[TD_TENSOR_LOGIT] = td_distribution_of(TD_DRAW_INTEGER, MAX_HALVES, 0.5);
    widen_ranges(f, by_role, chosen.term_sum);
    /* If even terms of magnitude 1 are too many, set some factors to zero. With logits no sum is
     * exact anyway, and zeros would only hide terms. */
    if ((double)f->terms > chosen.term_sum && !f->role_counts[TD_TENSOR_LOGIT]) {
        td_factor_distribution(f, by_role)->keep = (int64_t)chosen.term_sum;
    }
}

/* The power of two, at most 1, that scales a sum of this size to 4096 or less, well inside f16. */
static double scale_for_f16(double size) {
    return 1 / td_ceil_power_of_two(size / 4096);
}

static td_distribution integers_from(int64_t first, int64_t count) {
    td_distribution distribution = td_distribution_of(TD_DRAW_UNIFORM, count, 1);
    distribution.shift = (double)first;
    return distribution;
}

static void set_all(td_distributions by_role, td_distribution distribution) {
    for (int role = 0; role < TD_TENSOR_OUTPUT; role++) {
        by_role[role] = distribution;
    }
    by_role[TD_TENSOR_COORDINATE] = td_distribution_of(TD_DRAW_POSITION, 0, 1);
}

/* The normal fill: roughly normal values that use the whole significand. */
void td_plan_normal(const td_fill_case *f, td_distributions by_role) {
    if (f->format->is_integer) {
        set_all(by_role, integers_from(INT8_MIN, 256));
        by_role[TD_TENSOR_ADDEND] = integers_from(-(1 << 20), 1 << 21);
        return;
    }
    set_all(by_role, td_distribution_of(TD_DRAW_NORMAL, 0, 1));
    by_role[TD_TENSOR_LOGIT].scale = 2;
    if (f->factor >= 0) {
        td_factor_distribution(f, by_role)->scale = scale_for_f16((double)f->terms);
    }
}

/* Either that term is about as large as all the others together, or so large that a 16-bit
 * accumulator loses each of them. */
double td_dominant_term_ratio(const td_fill_case *f) {
    if (td_fill_choice(f, "ratio", 2)) {
        return td_ceil_power_of_two((double)td_min(td_max(f->terms, 4), 4096));
    }
    return (double)(2 << td_min(f->format->precision, td_format_of(TD_F16)->precision));
}

/* The positive fill: all terms have the same sign and one is dominant, so that the rounding errors
 * of a narrow accumulator add up. */
void td_plan_positive(const td_fill_case *f, td_distributions by_role) {
    /* Large values make a narrow integer accumulator overflow. */
    if (f->format->is_integer) {
        set_all(by_role, integers_from(64, 64));
        by_role[TD_TENSOR_ADDEND] = integers_from(1, 1 << 20);
        return;
    }
    set_all(by_role, td_distribution_of(TD_DRAW_FRACTION, 0, 1));
    by_role[TD_TENSOR_LOGIT].scale = 2;
    td_distribution *factor = td_factor_distribution(f, by_role);
    double ratio = td_dominant_term_ratio(f);
    if (f->factor >= 0) {
        factor->scale = scale_for_f16(ratio + (double)f->terms);
        factor->boost = ratio;
        return;
    }
    /* No tensor has a row for each sum, so place the large terms at random. Such sums are short, or
     * are weighted means. The three fractions are arbitrary, with full significands. */
    factor->scale = scale_for_f16(ratio * 4);
    double large = ratio * factor->scale;
    td_add_rare_values(factor, 8, (double[]){large * 0.53, large * 0.71, large * 0.97}, 3);
}

/* Whether the tensor's innermost axes hold exactly `terms` elements. */
static bool has_row_per_sum(const td_operand *operand, int64_t terms) {
    int64_t row = 1;
    for (int axis = operand->rank - 1; axis >= 0 && row < terms; axis--) {
        row *= operand->dims[axis];
    }
    return row == terms;
}

static td_fill_case describe_case(const td_case *c, const td_operands *operands) {
    td_fill_case f = {.shape = &c->shape,
                      .operands = operands,
                      .dtype = c->dtype,
                      .format = td_format_of(c->dtype),
                      .fill = c->fill,
                      .seed = c->seed,
                      .terms = operands->terms,
                      .factor = -1};
    for (int i = 0; i < operands->count; i++) {
        f.role_counts[operands->at[i].role] += operands->at[i].rank > 0;
    }
    td_tensor_role multiplier = f.role_counts[TD_TENSOR_WEIGHT] ? TD_TENSOR_WEIGHT : TD_TENSOR_GAIN;
    for (int i = 0; i < operands->count; i++) {
        const td_operand *operand = &operands->at[i];
        if (operand->rank > 0 && operand->role == multiplier && has_row_per_sum(operand, f.terms)) {
            f.factor = i;
        }
    }
    if (c->shape.op->signature && f.fill == TD_FILL_NONFINITE && !td_has_free_floats(&f)) {
        f.fill = TD_FILL_EXTREME;
    }
    return f;
}

const td_signature_tensor *td_declaration_of(const td_fill_case *f, int tensor) {
    static const td_signature_tensor nothing;
    return f->shape->op->signature ? &f->shape->op->signature->tensors[tensor] : &nothing;
}

/* Without a signature, the patterns along lines apply to the data, and the rest is `normal`. */
static void draw_input(const td_fill_case *f, int tensor, const td_distributions by_role,
                       double *values) {
    const td_operand *operand = &f->operands->at[tensor];
    const td_signature_tensor *declared = td_declaration_of(f, tensor);
    if (!f->shape->op->signature &&
        !(td_fill_has_lines(f->fill) && operand->role == TD_TENSOR_DATA)) {
        td_draw_tensor(f, tensor, &by_role[operand->role], values);
    } else if (declared->offsets) {
        td_draw_offsets(f, tensor, values);
    } else if (declared->distinct) {
        td_draw_distinct(f, tensor, values);
    } else if (td_format_of(operand->dtype)->is_integer) {
        td_draw_integers(f, tensor, values);
    } else {
        td_draw_floats(f, tensor, values);
    }
}

bool td_values_fill(td_values *values, const td_case *c, const td_operands *operands,
                    td_error *error) {
    static void (*const plans[TD_FILL_SPARSE])(const td_fill_case *, td_distributions) = {
        [TD_FILL_EXACT] = td_plan_exact,         [TD_FILL_NORMAL] = td_plan_normal,
        [TD_FILL_POSITIVE] = td_plan_positive,   [TD_FILL_EXTREME] = td_plan_extreme,
        [TD_FILL_NONFINITE] = td_plan_nonfinite,
    };
    td_fill_case f = describe_case(c, operands);
    f.threads = values->threads;
    td_distributions by_role;
    if (!c->shape.op->signature) {
        plans[td_fill_has_lines(c->fill) ? TD_FILL_NORMAL : c->fill](&f, by_role);
    }
    for (int i = 0; i < operands->count; i++) {
        const td_operand *operand = &operands->at[i];
        if (operand->rank == 0 || operand->role == TD_TENSOR_OUTPUT) {
            continue;
        }
        if (!td_values_reserve(values, i, operand->count, error)) {
            return false;
        }
        if (c->inputs[i]) {
            memcpy(values->at[i], c->inputs[i], (size_t)operand->count * sizeof(double));
        } else if (operand->count > 0) {
            draw_input(&f, i, by_role, values->at[i]);
        }
        if (c->layout == TD_STRIDED) {
            td_broadcast_values(&c->views[i], operand, values->at[i]);
        }
    }
    return true;
}
