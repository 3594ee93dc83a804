/* Holding a kernel's outputs against the wanted values and their bounds. */
#include "oracle/state.h"

/* One output under one rule. */
typedef struct {
    const td_expectation *expected;
    const td_tolerance *tolerance;
    td_dtype dtype;
    const td_format *format;
    int64_t count;
    bool flush;
} judge;

/* The kinds that values can show, gravest first. */
enum { UNWRITTEN, WRONG_VALUE, NONFINITE, RANKS };
static const td_kind KINDS[RANKS] = {TD_KIND_UNWRITTEN, TD_KIND_WRONG_VALUE, TD_KIND_NONFINITE};

typedef struct {
    struct {
        int64_t count, worst;
        double share, error;
    } ranks[RANKS];
    double largest_share;
} tally;

static judge judge_of(const td_oracle *oracle, const td_tolerance *tolerance, int tensor) {
    const td_operand *operand = &oracle->problem.operands->at[tensor];
    return (judge){&oracle->outputs[tensor],     tolerance,      operand->dtype,
                   td_format_of(operand->dtype), operand->count, oracle->contract.flush};
}

static bool is_derived(const judge *j) {
    return j->tolerance->rule == TD_DERIVED;
}

static double radius_of(const judge *j, int64_t i) {
    if (is_derived(j)) {
        return j->expected->bound[i];
    }
    return td_tolerance_radius(j->tolerance, j->dtype, td_round(j->dtype, j->expected->want[i]));
}

static bool accepts(const judge *j, int64_t i, double got) {
    double want = j->expected->want[i], bound = j->expected->bound[i];
    if (j->format->is_integer) {
        return got == want;
    }
    if (isnan(got)) {
        return !td_is_poison(j->dtype, got) &&
               (isinf(bound) || isnan(want) || j->expected->also[i] & TD_ALSO_NAN);
    }
    if (isinf(bound) || (isinf(got) && j->expected->also[i] & TD_ALSO_INFINITY)) {
        return true;
    }
    if (!is_derived(j)) {
        want = td_round(j->dtype, want);
        return got == want || fabs(got - want) <= radius_of(j, i);
    }
    if (got == 0 && j->flush && fabs(want) - bound < j->format->tiny) {
        return true;
    }
    return td_round(j->dtype, want - bound) <= got && got <= td_round(j->dtype, want + bound);
}

bool td_oracle_accepts(const td_oracle *oracle, const td_tolerance *tolerance, int tensor,
                       int64_t index, double got) {
    judge j = judge_of(oracle, tolerance, tensor);
    return accepts(&j, index, got);
}

td_accepted td_oracle_accepted(const td_oracle *oracle, const td_tolerance *tolerance, int tensor,
                               int64_t index) {
    judge j = judge_of(oracle, tolerance, tensor);
    double want = j.expected->want[index];
    if (j.format->is_integer) {
        return (td_accepted){.low = want, .high = want};
    }
    if (isinf(j.expected->bound[index])) {
        return (td_accepted){.low = -INFINITY, .high = INFINITY, .nan = true};
    }
    double radius = radius_of(&j, index), rounded = td_round(j.dtype, want);
    return (td_accepted){
        .low = is_derived(&j) ? td_round(j.dtype, want - radius) : rounded - radius,
        .high = is_derived(&j) ? td_round(j.dtype, want + radius) : rounded + radius,
        .nan = accepts(&j, index, NAN),
        .infinity = j.expected->also[index] & TD_ALSO_INFINITY,
        .zero = accepts(&j, index, 0)};
}

/* The error over what is allowed; 0 where the two cannot be compared. */
static double share_of(const judge *j, int64_t i, double got) {
    double want = j->expected->want[i], allowed = radius_of(j, i);
    if (!is_derived(j)) {
        want = td_round(j->dtype, want);
    } else {
        allowed += j->format->is_integer ? 0.5 : td_ulp(j->format, want) / 2;
    }
    double error = fabs(got - want);
    return error > 0 && isfinite(error) && isfinite(j->expected->bound[i]) ? error / allowed : 0;
}

double td_oracle_share(const td_oracle *oracle, const td_tolerance *tolerance, int tensor,
                       int64_t index, double got) {
    judge j = judge_of(oracle, tolerance, tensor);
    return share_of(&j, index, got);
}

static void count_failure(tally *t, int rank, int64_t i, double share, double error) {
    bool worse = share > t->ranks[rank].share ||
                 (share == t->ranks[rank].share && error > t->ranks[rank].error);
    if (t->ranks[rank].count++ == 0 || worse) {
        t->ranks[rank].worst = i;
        t->ranks[rank].share = share;
        t->ranks[rank].error = error;
    }
}

static void judge_carefully(const judge *j, int64_t i, double got, tally *t) {
    double share = share_of(j, i, got), want = j->expected->want[i];
    if (accepts(j, i, got)) {
        share = td_smaller(share, 1);
    } else if (td_is_poison(j->dtype, got)) {
        count_failure(t, UNWRITTEN, i, 0, 0);
        return;
    } else {
        bool finite = isfinite(got) && isfinite(td_round(j->dtype, want));
        count_failure(t, finite ? WRONG_VALUE : NONFINITE, i, share, fabs(got - want));
    }
    t->largest_share = td_larger(share, t->largest_share);
}

/* Most elements pass without any rounding: a value of the type is the nearest one to everything
 * within half of its smaller gap. */
static void judge_by_bound(const judge *j, const double *got, tally *t) {
    const double *want = j->expected->want, *bound = j->expected->bound;
    double u = j->format->is_integer ? 0 : td_roundoff(j->format);
    for (int64_t i = 0; i < j->count; i++) {
        double error = fabs(got[i] - want[i]);
        if (error == 0) {
            continue;
        }
        double allowed = bound[i] + u * td_binade(got[i] * (1 - 0x1p-40));
        if (!(error < allowed)) {
            judge_carefully(j, i, got[i], t);
        } else if (error > t->largest_share * allowed) {
            t->largest_share = td_larger(td_smaller(share_of(j, i, got[i]), 1), t->largest_share);
        }
    }
}

static void judge_by_rule(const judge *j, const double *got, tally *t) {
    double limit = td_tolerance_mean_share(j->tolerance), total = 0;
    for (int64_t i = 0; i < j->count; i++) {
        judge_carefully(j, i, got[i], t);
        total += isfinite(limit) ? share_of(j, i, got[i]) : 0;
    }
    if (total < limit * (double)j->count || t->ranks[WRONG_VALUE].count > 0) {
        return;
    }
    /* Only the mean is too high: blame the elements that raise it. */
    for (int64_t i = 0; i < j->count; i++) {
        if (share_of(j, i, got[i]) >= limit) {
            count_failure(t, WRONG_VALUE, i, share_of(j, i, got[i]), 0);
        }
    }
}

static bool accepts_zeros(const judge *j) {
    for (int64_t i = 0; i < j->count; i++) {
        if (j->expected->want[i] != 0 && !accepts(j, i, 0)) {
            return false;
        }
    }
    return true;
}

void td_oracle_compare(const td_oracle *oracle, const td_tolerance *tolerance,
                       double *const got[TD_MAX_TENSORS], td_comparison *comparison) {
    *comparison = (td_comparison){.zeros_pass = true};
    int gravest = RANKS;
    for (int tensor = 0; tensor < oracle->problem.operands->count; tensor++) {
        if (!got[tensor] || !td_is_output(&oracle->problem.operands->at[tensor])) {
            continue;
        }
        judge j = judge_of(oracle, tolerance, tensor);
        tally t = {0};
        (is_derived(&j) ? judge_by_bound : judge_by_rule)(&j, got[tensor], &t);
        comparison->error_share = td_larger(comparison->error_share, t.largest_share);
        comparison->zeros_pass = comparison->zeros_pass && accepts_zeros(&j);
        for (int rank = 0; rank < gravest; rank++) {
            if (t.ranks[rank].count == 0) {
                continue;
            }
            int64_t i = t.ranks[rank].worst;
            gravest = rank;
            comparison->kind = KINDS[rank];
            comparison->tensor = tensor;
            comparison->index = i;
            comparison->got = got[tensor][i];
            comparison->want = j.expected->want[i];
            comparison->bound = radius_of(&j, i);
            comparison->failed =
                t.ranks[UNWRITTEN].count + t.ranks[WRONG_VALUE].count + t.ranks[NONFINITE].count;
        }
    }
}
