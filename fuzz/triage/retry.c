/* Running a case with wrong values again, in variants that show the cause more clearly. */
#include "fuzz/triage/confirm.h"

#include "fuzz/generate/case_metrics.h"

/* A case below CHEAP_COST estimated nanoseconds is tried with EXACT_SEEDS seeds of exact data:
 * small integers, whose sums need no rounding. */
enum { EXACT_SEEDS = 4, CHEAP_COST = 100000 };

/* Replaces the failure by a variant of its case if that fails with the kind `wanted`, unless that
 * would make it a known failure (trial/known.h). */
static bool try_variant(td_runner *runner, const td_case *variant, td_kind wanted,
                        td_failure *failure, td_error *error) {
    td_verdict verdict;
    if ((failure->kind == wanted && failure->c.fill == variant->fill) ||
        td_runner_is_late(runner)) {
        return true;
    }
    const td_known *known = runner->options.known;
    if (td_known_find(known, variant, wanted) && !td_known_find(known, &failure->c, wanted)) {
        return true;
    }
    unsigned flags = td_kind_is_numeric(wanted) ? 0 : TD_RUN_SKIP_PRECISION_CHECK;
    if (!td_runner_run(runner, variant, flags | TD_RUN_SHORT_TIMEOUT, &verdict, error)) {
        return false;
    }
    if (verdict.kind != wanted) {
        return true;
    }
    td_case copy;
    if (!td_case_copy(&copy, variant, error)) {
        return false;
    }
    td_case_free(&failure->c);
    failure->c = copy;
    failure->verdict = verdict;
    failure->kind = wanted;
    return true;
}

/* A case that fails on exact data has a wrong term, not merely too narrow an accumulator. */
static bool retry_on_exact_data(td_runner *runner, td_failure *failure, td_error *error) {
    const td_dtype types[] = {TD_F32, failure->c.dtype};
    /* With one seed the wrong term may be too small to see, as after a softmax, so a cheap case
     * gets several. */
    int seeds = td_cost(&failure->c.shape, failure->c.dtype) < CHEAP_COST ? EXACT_SEEDS : 1;
    for (int i = 0; i < seeds * TD_COUNT(types); i++) {
        td_case exact;
        td_case_copy_bare(&exact, &failure->c);
        exact.fill = TD_FILL_EXACT;
        exact.dtype = types[i % TD_COUNT(types)];
        exact.seed = i < TD_COUNT(types) ? exact.seed : (uint64_t)(i / TD_COUNT(types));
        if (td_shape_check(&exact.shape, exact.dtype, NULL) &&
            !try_variant(runner, &exact, TD_KIND_WRONG_VALUE, failure, error)) {
            return false;
        }
    }
    return true;
}

static bool has_logits(const td_case *c) {
    td_operands operands;
    td_shape_operands(&c->shape, c->dtype, &operands);
    for (int t = 0; t < operands.count; t++) {
        if (operands.at[t].rank > 0 && operands.at[t].role == TD_TENSOR_LOGIT) {
            return true;
        }
    }
    return false;
}

/* No data is exact once it has passed through a sigmoid or softmax. So each flag of the operator is
 * turned off in turn, to find a case without one. */
static bool retry_without_logits(td_runner *runner, td_failure *failure, td_error *error) {
    const td_op *op = failure->c.shape.op;
    for (int p = 0; p < op->param_count; p++) {
        if (failure->kind != TD_KIND_PRECISION || op->quantities[p].role != TD_ROLE_FLAG ||
            !has_logits(&failure->c)) {
            continue;
        }
        td_case exact;
        td_case_copy_bare(&exact, &failure->c);
        exact.fill = TD_FILL_EXACT;
        exact.shape.value[p][0] = 0;
        if (td_shape_check(&exact.shape, exact.dtype, NULL) && !has_logits(&exact) &&
            !try_variant(runner, &exact, TD_KIND_WRONG_VALUE, failure, error)) {
            return false;
        }
    }
    return true;
}

/* With 16-bit arithmetic the bounds accept almost any small error; in f32 they do not. */
static bool retry_in_f32(td_runner *runner, td_failure *failure, td_error *error) {
    td_case wide = failure->c;
    wide.dtype = TD_F32;
    return failure->kind != TD_KIND_PRECISION || failure->c.dtype == TD_F32 ||
           !td_shape_check(&wide.shape, wide.dtype, NULL) ||
           try_variant(runner, &wide, TD_KIND_WRONG_VALUE, failure, error);
}

/* A signature does not say which data would be exact, and its reference may have none. But a wrong
 * term that passes for rounding on some data is too large for that on others, so each ordinary fill
 * gets a few seeds. */
static bool retry_on_other_data(td_runner *runner, td_failure *failure, td_error *error) {
    enum { SEEDS = 8, EFFORT = 50000000 };
    int64_t limit = runner->effort + EFFORT;
    for (int i = 0; i < SEEDS * TD_FILLS && failure->c.shape.op->signature &&
                    failure->kind == TD_KIND_PRECISION && runner->effort < limit;
         i++) {
        td_case other;
        td_case_copy_bare(&other, &failure->c);
        other.fill = (td_fill)(i % TD_FILLS);
        other.seed = EXACT_SEEDS + (uint64_t)i / TD_FILLS;
        bool may_overflow = other.fill == TD_FILL_POSITIVE || other.fill == TD_FILL_EXTREME ||
                            other.fill == TD_FILL_NONFINITE;
        if (!may_overflow && !try_variant(runner, &other, TD_KIND_WRONG_VALUE, failure, error)) {
            return false;
        }
    }
    return true;
}

/* Near overflow a narrow type's bound admits any value, so no profile word can explain a failure.
 * If the case fails on ordinary data too, and there only by rounding, that names the cause. */
static bool retry_away_from_overflow(td_runner *runner, td_failure *failure, td_error *error) {
    enum { SEEDS = 4 };
    for (int seed = 0; seed < SEEDS && failure->c.shape.op->signature &&
                       failure->kind != TD_KIND_PRECISION && failure->c.dtype != TD_F32 &&
                       (failure->c.fill == TD_FILL_EXTREME || failure->c.fill == TD_FILL_POSITIVE);
         seed++) {
        td_case ordinary;
        td_case_copy_bare(&ordinary, &failure->c);
        ordinary.fill = TD_FILL_NORMAL;
        ordinary.seed = (uint64_t)seed;
        if (!try_variant(runner, &ordinary, TD_KIND_PRECISION, failure, error)) {
            return false;
        }
    }
    return true;
}

bool td_retry_wrong_values(td_runner *runner, td_failure *failure, td_error *error) {
    for (td_guard guard = TD_GUARD_END; guard <= TD_GUARD_START; guard++) {
        td_case other = failure->c;
        other.guard = guard;
        if (guard != failure->c.guard &&
            !try_variant(runner, &other, TD_KIND_OUT_OF_BOUNDS, failure, error)) {
            return false;
        }
    }
    return !td_kind_is_numeric(failure->kind) ||
           (retry_on_exact_data(runner, failure, error) &&
            retry_away_from_overflow(runner, failure, error) &&
            retry_in_f32(runner, failure, error) && retry_without_logits(runner, failure, error) &&
            retry_on_other_data(runner, failure, error));
}
