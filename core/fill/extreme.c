/* Chooses the input distributions for the fills `extreme` and `nonfinite`; fill.h explains the
 * terms. If every tensor were extreme at once, no output would have a useful error bound. So the
 * seed picks one regime, such as subnormal data, and the other tensors hold small integers. The
 * strings passed to td_fill_choice are only hashed. */
#include <math.h>

#include "core/fill/fill.h"
#include "core/integer.h"

typedef void regime(const td_fill_case *f, td_distributions by_role);

/* The distributions of the fill `exact`, but with no weight or gain set to zero. */
static void plan_small_integers(const td_fill_case *f, td_distributions by_role) {
    td_plan_exact(f, by_role);
    td_factor_distribution(f, by_role)->keep = 0;
}

static void add_signed_rare(td_distribution *distribution, int64_t one_in, const double *values,
                            int count) {
    td_add_rare_values(distribution, one_in, values, count);
    distribution->rare_signed = true;
}

/* A sum of n terms with random signs is about sqrt(n) times one term. */
static double random_sum_growth(const td_fill_case *f) {
    return td_ceil_power_of_two(sqrt((double)f->terms));
}

td_distribution td_subnormals(const td_format *format) {
    td_distribution distribution = td_distribution_of(
        TD_DRAW_INTEGER, (INT64_C(1) << (format->precision - 1)) - 1, format->least);
    double edges[] = {format->least, format->tiny - format->least, format->tiny, 3 * format->tiny};
    add_signed_rare(&distribution, 8, edges, TD_COUNT(edges));
    return distribution;
}

static void subnormal_data(const td_fill_case *f, td_distributions by_role) {
    by_role[TD_TENSOR_DATA] = by_role[TD_TENSOR_ADDEND] = td_subnormals(f->format);
    by_role[TD_TENSOR_WEIGHT] = td_distribution_of(TD_DRAW_ODD, 2, 1);
}

/* Large data lifts the products out of the subnormals. */
static void subnormal_factors(const td_fill_case *f, td_distributions by_role) {
    by_role[TD_TENSOR_DATA] = td_distribution_of(TD_DRAW_NORMAL, 0, 0x1p10);
    by_role[TD_TENSOR_ADDEND] = td_distribution_of(TD_DRAW_NORMAL, 0, 0x1p10 * f->format->tiny);
    *td_factor_distribution(f, by_role) = td_subnormals(f->format);
}

/* Normal operands, with results on both sides of the least normal number. */
static void underflowing_sums(const td_fill_case *f, td_distributions by_role) {
    double root = sqrt(f->format->tiny);
    by_role[TD_TENSOR_ADDEND] = td_distribution_of(TD_DRAW_NORMAL, 0, f->format->tiny);
    by_role[TD_TENSOR_DATA] =
        td_distribution_of(TD_DRAW_NORMAL, 0, f->factor < 0 ? root * root : root);
    if (f->factor >= 0) {
        *td_factor_distribution(f, by_role) =
            td_distribution_of(TD_DRAW_NORMAL, 0, root / random_sum_growth(f));
    }
}

/* Data up to the type's limit, with factors so small that sums stay finite. A sampling kernel may
 * add pixels before it weights them, so there their sum is kept 16 times below f32's limit. */
static void largest_data(const td_fill_case *f, td_distributions by_role) {
    double terms = td_ceil_power_of_two((double)f->terms), limit = f->format->max;
    if (f->role_counts[TD_TENSOR_COORDINATE] && limit > 0x1p124 / terms) {
        limit = 0x1p124 / terms;
    }
    by_role[TD_TENSOR_DATA] = by_role[TD_TENSOR_ADDEND] =
        td_distribution_of(TD_DRAW_NORMAL, 0, limit / 32);
    add_signed_rare(&by_role[TD_TENSOR_DATA], 8, (double[]){limit, limit, limit / 2}, 3);
    if (f->factor >= 0) {
        *td_factor_distribution(f, by_role) = td_distribution_of(TD_DRAW_NORMAL, 0, 0.25 / terms);
    }
}

/* As largest_data, but the factors are large and the data small. */
static void largest_factors(const td_fill_case *f, td_distributions by_role) {
    largest_data(f, by_role);
    td_distribution *factor = td_factor_distribution(f, by_role), large = by_role[TD_TENSOR_DATA];
    by_role[TD_TENSOR_DATA] = *factor;
    *factor = large;
}

/* In f16, the sums lie on both sides of overflow. f32 and bf16 overflow where the kernel's f32
 * arithmetic does, and any result passes there, so their sums stay well below it. */
static void large_sums(const td_fill_case *f, td_distributions by_role) {
    double size = f->format->max < 0x1p100 ? 0x1p15 : 0x1p100;
    double data = f->factor >= 0 ? td_ceil_power_of_two(sqrt(size)) : size;
    by_role[TD_TENSOR_ADDEND] = td_distribution_of(TD_DRAW_NORMAL, 0, size / 2);
    by_role[TD_TENSOR_DATA] = td_distribution_of(TD_DRAW_NORMAL, 0, data);
    if (f->factor >= 0) {
        *td_factor_distribution(f, by_role) =
            td_distribution_of(TD_DRAW_NORMAL, 0, 2 * size / data / random_sum_growth(f));
    }
}

/* Integers whose sums are just exact in f32: weights take 2 of its 24 bits, and interpolation 7
 * more. A 16-bit output lacks one or two bits for the sums, so many are rounding ties. With f32
 * tensors, the operands fit no narrower type. */
static void wide_integers(const td_fill_case *f, td_distributions by_role) {
    int64_t all_bits = INT64_C(1) << f->format->precision;
    int64_t range = td_min(all_bits, 4 * all_bits / (int64_t)random_sum_growth(f));
    int64_t exact_in_f32 = (f->role_counts[TD_TENSOR_COORDINATE] ? 1 << 15 : 1 << 22) / f->terms;
    range = td_max(2, td_min(range, exact_in_f32));
    by_role[TD_TENSOR_DATA] = by_role[TD_TENSOR_ADDEND] =
        td_distribution_of(TD_DRAW_INTEGER, range, 1);
    by_role[TD_TENSOR_WEIGHT] = td_distribution_of(TD_DRAW_ODD, 2, 1);
}

/* Values that a kernel may treat as special cases: both zeros, one, and the neighbours of one. */
static void zeros_and_ones(const td_fill_case *f, td_distributions by_role) {
    double half_unit = 1 / (double)(INT64_C(1) << f->format->precision);
    double values[] = {0, 0, 0, 1, 1 - half_unit, 1 + 2 * half_unit};
    for (int role = 0; role < TD_TENSOR_OUTPUT; role++) {
        add_signed_rare(&by_role[role], 3, values, TD_COUNT(values));
    }
}

/* exp overflows f16 past 11.1 and f32 past 88.7, and underflows f32 past -103.9. */
static void large_logits(const td_fill_case *f, td_distribution *logits) {
    if (td_fill_choice(f, "logits", 2)) {
        double values[] = {12, 18, 40, 87, 89, 105, 200, 1000, 60000, f->format->max};
        add_signed_rare(logits, 3, values, TD_COUNT(values));
    } else if (td_fill_choice(f, "shift", 2)) {
        logits->shift = 110;
    } else {
        /* Without a factor tensor the logits feed a softmax, which ignores a shift. A sigmoid
         * would go to zero, so it gets a small one. */
        logits->shift = f->factor < 0 ? -110 : -6;
    }
}

/* A coordinate at the type's limit makes any result pass, so only about 1 sum in 8 gets one. */
static void border_coordinates(const td_fill_case *f, td_distribution *coordinates) {
    coordinates->draw = TD_DRAW_BORDER;
    add_signed_rare(coordinates, 16 * (f->terms + 1), &f->format->max, 1);
}

/* Values at the limits of i8. Most sets repeat one limit, which gives long runs of it along every
 * axis, in any layout. */
static td_distribution integer_limits(const td_fill_case *f, const char *topic) {
    static const double value_sets[][8] = {
        {-128, -128, -128, -128, -128, -128, -128, 127},
        {-128, -128, -128, -128, 127, 127, 127, 127},
        {127, 127, 127, 127, 127, 127, -127, -128},
        {-128, -128, -127, 127, 126, 0, 1, -1},
        {-128, -128, -128, -128, -128, -128, -128, -127},
    };
    td_distribution distribution = td_distribution_of(TD_DRAW_INTEGER, 1, 1);
    td_add_rare_values(&distribution, 1, value_sets[td_fill_choice(f, topic, TD_COUNT(value_sets))],
                       8);
    return distribution;
}

static void extreme_integers(const td_fill_case *f, td_distributions by_role) {
    by_role[TD_TENSOR_DATA] = integer_limits(f, "data limits");
    by_role[TD_TENSOR_WEIGHT] = td_fill_choice(f, "odd weights", 4)
                                    ? integer_limits(f, "weight limits")
                                    : td_distribution_of(TD_DRAW_ODD, 4, 1);
    /* The addends lie around 2^31, so those above it wrap to the most negative values. */
    td_distribution *addends = &by_role[TD_TENSOR_ADDEND];
    *addends = td_distribution_of(TD_DRAW_INTEGER, 1 << 14, 1);
    addends->shift = 0x1p31;
    double values[] = {INT32_MAX, INT32_MIN, 0x1p24 + 1, -0x1p30 - 1, 32768, -1};
    td_add_rare_values(addends, 3, values, TD_COUNT(values));
}

void td_plan_extreme(const td_fill_case *f, td_distributions by_role) {
    static regime *const regimes[] = {subnormal_data, subnormal_factors, underflowing_sums,
                                      largest_data,   largest_factors,   large_sums,
                                      wide_integers,  zeros_and_ones};
    plan_small_integers(f, by_role);
    if (f->format->is_integer) {
        extreme_integers(f, by_role);
        return;
    }
    /* With logits and coordinates, 3 of 8 seeds get large logits and 3 get borders, with one in
     * common. With coordinates alone, 4 of 8 get borders. The other seeds get one of the
     * regimes. */
    int focus = td_fill_choice(f, "focus", 8);
    bool logits = f->role_counts[TD_TENSOR_LOGIT] && focus >= 2 && focus < 5;
    bool borders =
        f->role_counts[TD_TENSOR_COORDINATE] && focus < (f->role_counts[TD_TENSOR_LOGIT] ? 3 : 4);
    if (logits) {
        large_logits(f, &by_role[TD_TENSOR_LOGIT]);
    }
    if (borders) {
        border_coordinates(f, &by_role[TD_TENSOR_COORDINATE]);
    }
    if (!logits && !borders) {
        regimes[td_fill_choice(f, "regime", TD_COUNT(regimes))](f, by_role);
    }
}

/* The role of the tensor that is sure to get a NaN or an infinity: the data for half of all seeds,
 * and otherwise any role that the case has. */
static int main_nonfinite_role(const td_fill_case *f) {
    if (td_fill_choice(f, "spoil data", 2)) {
        return TD_TENSOR_DATA;
    }
    /* Take the role with the lowest hash, so that the choice stays when minimising removes other
     * tensors. */
    int chosen = TD_TENSOR_DATA;
    uint64_t key = td_fill_key(f, "victim");
    for (int role = 0; role < TD_TENSOR_OUTPUT; role++) {
        if (f->role_counts[role] && td_hash(key, (uint64_t)role) < td_hash(key, (uint64_t)chosen)) {
            chosen = role;
        }
    }
    return chosen;
}

void td_plan_nonfinite(const td_fill_case *f, td_distributions by_role) {
    if (f->format->is_integer) {
        td_plan_extreme(f, by_role);
        return;
    }
    plan_small_integers(f, by_role);
    int main_role = main_nonfinite_role(f),
        second_role = td_fill_choice(f, "second victim", 3 * TD_TENSOR_OUTPUT);
    double values[] = {(double)NAN, (double)NAN, HUGE_VAL, -HUGE_VAL};
    /* Zeros in the opposite operand (weights or data) expose a kernel that skips them, since zero
     * times infinity is NaN. */
    bool with_zeros = td_fill_choice(f, "zeros", 3) == 0;
    for (int role = 0; role < TD_TENSOR_OUTPUT; role++) {
        /* About one sum in eight gets such a value. A sample reads several elements, so sampling
         * operators get fewer. */
        int64_t reads = role == TD_TENSOR_ADDEND ? 1 : f->terms;
        if (f->role_counts[TD_TENSOR_COORDINATE]) {
            reads *= 2;
        }
        if (role == main_role || role == second_role) {
            td_add_rare_values(&by_role[role], 8 * reads, values, TD_COUNT(values));
        } else if (with_zeros && role == TD_TENSOR_DATA + TD_TENSOR_WEIGHT - main_role) {
            td_add_rare_values(&by_role[role], 3, (double[]){0}, 1);
        }
    }
    by_role[main_role].rare_at_least_once = true;
}
