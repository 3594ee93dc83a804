/* Compares a kernel's outputs with the expected values, by the rule of docs/oracle.md. */
#include <inttypes.h>
#include <math.h>

#include "oracle/state.h"

typedef struct {
    const td_expectation *expected;
    const td_tolerance *tolerance;
    td_dtype dtype;
    const td_format *format;
    int64_t count;
    bool flush;
} output_check;

/* Elements are screened in runs of this many, with vectors. */
enum { RUN = 128 };

/* The kinds of failure that a value can show, the most serious first. */
enum { UNWRITTEN, WRONG_VALUE, NONFINITE, SEVERITIES };
static const td_kind KINDS[SEVERITIES] = {TD_KIND_UNWRITTEN, TD_KIND_WRONG_VALUE,
                                          TD_KIND_NONFINITE};

/* The failures of one output: for each kind, their number and the worst one's index and error. */
typedef struct {
    struct {
        int64_t count, worst;
        double ratio, error;
    } by_kind[SEVERITIES];
    double largest_ratio;
    int64_t unjudged;
} failure_counts;

static output_check output_check_of(const td_oracle *oracle, const td_tolerance *tolerance,
                                    int tensor) {
    const td_operand *operand = &oracle->problem.operands->at[tensor];
    return (output_check){&oracle->outputs[tensor], tolerance,
                          operand->dtype,           td_format_of(operand->dtype),
                          operand->count,           oracle->rules.contract.flush};
}

/* The other tolerances are for floats. */
static bool is_derived(const output_check *check) {
    return check->tolerance->rule == TD_DERIVED || check->format->is_integer;
}

static td_accepted accepted_integers(const output_check *check, int64_t i) {
    double want = check->expected->want[i], bound = check->expected->bound[i];
    bool is_choice = check->expected->also[i] & TD_ONLY_RESIDUES;
    return (td_accepted){.low =
                             td_larger(nearbyint(want - bound), is_choice ? 0 : check->format->min),
                         .high = td_smaller(nearbyint(want + bound), check->format->max),
                         .residues = is_choice ? check->expected->residues[i] : 0};
}

static bool accepts_integer(const output_check *check, int64_t i, double got) {
    if (isinf(check->expected->bound[i])) {
        return !td_is_poison(check->dtype, got);
    }
    td_accepted accepted = accepted_integers(check, i);
    return accepted.low <= got && got <= accepted.high &&
           (!accepted.residues || accepted.residues >> (int64_t)got % TD_RESIDUES & 1);
}

static bool is_unjudged(const output_check *check, int64_t i) {
    double want = check->expected->want[i], bound = check->expected->bound[i];
    if (bound == 0 || isinf(bound)) {
        return isinf(bound);
    }
    if (!check->format->is_integer) {
        return bound - fabs(want) >= check->format->max;
    }
    td_accepted accepted = accepted_integers(check, i);
    return accepted.low == check->format->min && accepted.high == check->format->max &&
           !accepted.residues;
}

static int64_t count_unjudged(const output_check *check, int64_t first, int64_t count) {
    int64_t unjudged = 0;
    for (int64_t i = first; i < first + count; i++) {
        unjudged += is_unjudged(check, i);
    }
    return unjudged;
}

/* The allowed error of element i, before the output's own rounding. */
static double allowed_error(const output_check *check, int64_t i) {
    if (is_derived(check)) {
        return check->expected->bound[i];
    }
    return td_tolerance_radius(check->tolerance, check->dtype,
                               td_round(check->dtype, check->expected->want[i]));
}

static bool accepts(const output_check *check, int64_t i, double got) {
    double want = check->expected->want[i], bound = check->expected->bound[i];
    if (check->format->is_integer) {
        return accepts_integer(check, i, got);
    }
    if (isnan(got)) {
        return !td_is_poison(check->dtype, got) &&
               (isinf(bound) || isnan(want) || check->expected->also[i] & TD_ALSO_NAN);
    }
    if (isinf(bound) || (isinf(got) && check->expected->also[i] & TD_ALSO_INFINITY)) {
        return true;
    }
    if (!is_derived(check)) {
        want = td_round(check->dtype, want);
        return got == want || fabs(got - want) <= allowed_error(check, i);
    }
    if (got == 0 && check->flush && fabs(want) - bound < check->format->tiny) {
        return true;
    }
    return td_round(check->dtype, want - bound) <= got &&
           got <= td_round(check->dtype, want + bound);
}

bool td_oracle_accepts(const td_oracle *oracle, const td_tolerance *tolerance, int tensor,
                       int64_t index, double got) {
    output_check check = output_check_of(oracle, tolerance, tensor);
    return accepts(&check, index, got);
}

bool td_oracle_is_unjudged(const td_oracle *oracle, int tensor, int64_t index) {
    output_check check = output_check_of(oracle, NULL, tensor);
    return is_unjudged(&check, index);
}

td_accepted td_oracle_accepted(const td_oracle *oracle, const td_tolerance *tolerance, int tensor,
                               int64_t index) {
    output_check check = output_check_of(oracle, tolerance, tensor);
    double want = check.expected->want[index];
    if (check.format->is_integer) {
        return accepted_integers(&check, index);
    }
    if (isinf(check.expected->bound[index])) {
        return (td_accepted){.low = -INFINITY, .high = INFINITY, .nan = true};
    }
    double radius = allowed_error(&check, index), rounded = td_round(check.dtype, want);
    return (td_accepted){
        .low = is_derived(&check) ? td_round(check.dtype, want - radius) : rounded - radius,
        .high = is_derived(&check) ? td_round(check.dtype, want + radius) : rounded + radius,
        .nan = accepts(&check, index, NAN),
        .infinity = check.expected->also[index] & TD_ALSO_INFINITY,
        .zero = accepts(&check, index, 0)};
}

/* The error divided by the allowed error; 0 if either is not finite. */
static double ratio_of(const output_check *check, int64_t i, double got) {
    double want = check->expected->want[i], allowed = allowed_error(check, i);
    if (!is_derived(check)) {
        want = td_round(check->dtype, want);
    } else {
        allowed += check->format->is_integer ? 0.5 : td_ulp(check->format, want) / 2;
    }
    double error = fabs(got - want);
    return error > 0 && isfinite(error) && isfinite(check->expected->bound[i]) ? error / allowed
                                                                               : 0;
}

double td_oracle_error_ratio(const td_oracle *oracle, const td_tolerance *tolerance, int tensor,
                             int64_t index, double got) {
    output_check check = output_check_of(oracle, tolerance, tensor);
    return ratio_of(&check, index, got);
}

static void count_failure(failure_counts *t, int severity, int64_t i, double ratio, double error) {
    bool worse = ratio > t->by_kind[severity].ratio ||
                 (ratio == t->by_kind[severity].ratio && error > t->by_kind[severity].error);
    if (t->by_kind[severity].count++ == 0 || worse) {
        t->by_kind[severity].worst = i;
        t->by_kind[severity].ratio = ratio;
        t->by_kind[severity].error = error;
    }
}

static void check_element(const output_check *check, int64_t i, double got, failure_counts *t) {
    double ratio = ratio_of(check, i, got), want = check->expected->want[i];
    if (accepts(check, i, got)) {
        ratio = td_smaller(ratio, 1);
    } else if (td_is_poison(check->dtype, got)) {
        count_failure(t, UNWRITTEN, i, 0, 0);
        return;
    } else {
        bool finite =
            isfinite(got) && (check->format->is_integer || isfinite(td_round(check->dtype, want)));
        count_failure(t, finite ? WRONG_VALUE : NONFINITE, i, ratio, fabs(got - want));
    }
    t->largest_ratio = td_larger(ratio, t->largest_ratio);
}

/* Most elements pass a cheap test that needs no rounding: every number within half the distance to
 * the nearer neighbour of `got` rounds to `got`. The factor just below 1 selects the closer spacing
 * below when `got` is a power of two. */
TD_SPECIALISED double cheap_limit(double bound, double u, double got) {
    return bound + u * td_binade(got * (1 - 0x1p-40));
}

/* What a run of elements needs beyond the vectorised screen. */
enum { NEEDS_CHECK = 1, NEEDS_COUNT = 2 };

/* An element needs no check if it is equal, or its error is below that fraction of its cheap limit.
 */
TD_VECTORISED static unsigned screen(const output_check *check, const double *got, int64_t first,
                                     int64_t count, double u, double fraction) {
    const double *want = check->expected->want, *bound = check->expected->bound;
    /* No element with a smaller bound is unjudged. */
    double least = check->format->is_integer ? 0x1p-1022 : check->format->max;
    uint64_t errors = 0, large_bounds = 0;
    for (int64_t i = first; i < first + count; i++) {
        double error = fabs(got[i] - want[i]);
        errors |= td_bits_of(error < fraction * cheap_limit(bound[i], u, got[i]) ? 0 : error);
        large_bounds |= td_bits_of(bound[i] < least ? 0 : bound[i]);
    }
    return (errors ? NEEDS_CHECK : 0) | (large_bounds ? NEEDS_COUNT : 0);
}

static void check_against_bound(const output_check *check, const double *got, failure_counts *t) {
    const double *want = check->expected->want, *bound = check->expected->bound;
    bool is_integer = check->format->is_integer;
    double u = is_integer ? 0 : td_roundoff(check->format);
    for (int64_t first = 0; first < check->count; first += RUN) {
        int64_t count = td_min(RUN, check->count - first);
        unsigned needs =
            screen(check, got, first, count, u, is_integer ? 0 : td_smaller(t->largest_ratio, 1));
        t->unjudged += needs & NEEDS_COUNT ? count_unjudged(check, first, count) : 0;
        for (int64_t i = first; needs & NEEDS_CHECK && i < first + count; i++) {
            double error = fabs(got[i] - want[i]), allowed = cheap_limit(bound[i], u, got[i]);
            if (error == 0) {
                continue;
            }
            if (is_integer || !(error < allowed)) {
                check_element(check, i, got[i], t);
            } else if (error > t->largest_ratio * allowed) {
                t->largest_ratio =
                    td_larger(td_smaller(ratio_of(check, i, got[i]), 1), t->largest_ratio);
            }
        }
    }
}

static void check_against_rule(const output_check *check, const double *got, failure_counts *t) {
    double limit = td_tolerance_mean_fraction(check->tolerance), total = 0;
    t->unjudged = count_unjudged(check, 0, check->count);
    for (int64_t i = 0; i < check->count; i++) {
        check_element(check, i, got[i], t);
        total += isfinite(limit) ? ratio_of(check, i, got[i]) : 0;
    }
    if (total < limit * (double)check->count || t->by_kind[WRONG_VALUE].count > 0) {
        return;
    }
    /* Every element is within its tolerance, but the mean error is too high. Report the elements
     * that are above the limit for the mean. */
    for (int64_t i = 0; i < check->count; i++) {
        if (ratio_of(check, i, got[i]) >= limit) {
            count_failure(t, WRONG_VALUE, i, ratio_of(check, i, got[i]), 0);
        }
    }
}

static bool accepts_zeros(const output_check *check) {
    for (int64_t i = 0; i < check->count; i++) {
        if (check->expected->want[i] != 0 && !accepts(check, i, 0)) {
            return false;
        }
    }
    return true;
}

void td_oracle_compare(const td_oracle *oracle, const td_tolerance *tolerance,
                       double *const got[TD_MAX_TENSORS], td_comparison *comparison) {
    *comparison = (td_comparison){.zeros_pass = true};
    int most_serious = SEVERITIES;
    for (int tensor = 0; tensor < oracle->problem.operands->count; tensor++) {
        if (!got[tensor] || !td_is_output(&oracle->problem.operands->at[tensor])) {
            continue;
        }
        output_check check = output_check_of(oracle, tolerance, tensor);
        failure_counts t = {0};
        (is_derived(&check) ? check_against_bound : check_against_rule)(&check, got[tensor], &t);
        comparison->error_ratio = td_larger(comparison->error_ratio, t.largest_ratio);
        comparison->zeros_pass = comparison->zeros_pass && accepts_zeros(&check);
        comparison->elements += check.count;
        comparison->unjudged += t.unjudged;
        for (int severity = 0; severity < most_serious; severity++) {
            if (t.by_kind[severity].count == 0) {
                continue;
            }
            int64_t i = t.by_kind[severity].worst;
            most_serious = severity;
            comparison->kind = KINDS[severity];
            comparison->tensor = tensor;
            comparison->index = i;
            comparison->got = got[tensor][i];
            comparison->want = check.expected->want[i];
            comparison->bound = allowed_error(&check, i);
            comparison->failed = t.by_kind[UNWRITTEN].count + t.by_kind[WRONG_VALUE].count +
                                 t.by_kind[NONFINITE].count;
        }
    }
    comparison->zeros_pass &= comparison->elements > 0;
}

/* Prints enough digits to tell any two values of the type apart. */
static void append_value(char *text, size_t size, td_dtype dtype, double value) {
    if (isnan(value)) {
        td_append(text, size, "nan"); /* printf could write "-nan" */
    } else {
        td_append(text, size, "%.*g",
                  td_format_of(dtype)->is_integer ? 17
                  : dtype == TD_F32               ? 9
                                                  : 6,
                  value);
    }
}

void td_comparison_text(const td_comparison *comparison, const td_operands *operands, char *text,
                        size_t size) {
    text[0] = '\0';
    if (comparison->kind == TD_KIND_NONE) {
        td_append(text, size, "every element passes");
        return;
    }
    const td_operand *operand = &operands->at[comparison->tensor];
    td_append_element(text, size, operand, comparison->index);
    bool written = comparison->kind != TD_KIND_UNWRITTEN;
    td_append(text, size, written ? " = " : " was not written");
    if (written) {
        append_value(text, size, operand->dtype, comparison->got);
    }
    td_append(text, size, ", want ");
    append_value(text, size, operand->dtype, comparison->want);
    if (isfinite(comparison->want)) {
        td_append(text, size, " ± %.3g", comparison->bound);
    }
    td_append(text, size, "; %" PRId64 " of %" PRId64 " elements fail", comparison->failed,
              operand->count);
}
