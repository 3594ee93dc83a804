/* The order in which the minimiser tries its edits, and the checks on its result. A failure's kind
 * is its class, such as `crash` or `timeout` (docs/findings.md). */
#include <stdlib.h>
#include <string.h>

#include "core/integer.h"
#include "fuzz/generate/case_metrics.h"
#include "fuzz/triage/confirm.h"
#include "fuzz/triage/minimise/shrink.h"

enum {
    FEW_SEEDS = 3,   /* draws of data for a candidate, since a small case can pass by luck */
    MANY_SEEDS = 24, /* the same, for a failure that is known to depend on its data */
    MAX_ROUNDS = 3   /* of minimising, which starts again whenever the kind changes */
};

/* Limits on the elements of a case that lists its inputs value by value: in any case, if that has
 * halved it, and while that is being tried. */
enum { FEW_LISTED = 4096, MAX_LISTED = 1 << 17, MAX_LISTED_FOR_NOW = 1 << 24 };

/* In estimated nanoseconds. */
#define MINIMISING_EFFORT INT64_C(8000000000)

static bool is_duplicate(td_findings *findings, const td_failure *failure) {
    return findings && td_findings_have_cause(findings, failure);
}

/* Shrinks one call until no edit helps. Edits of two quantities at once are costly, so they are
 * tried only when the others have stalled. */
static void shrink_call(td_shrink *shrink) {
    td_shrink_cost(shrink);
    for (int64_t accepted = -1; accepted != shrink->accepted && !shrink->finished;) {
        accepted = shrink->accepted;
        td_shrink_features(shrink);
        td_shrink_extents(shrink);
        td_shrink_views(shrink);
        shrink->finished |= is_duplicate(shrink->findings, shrink->best);
        if (accepted == shrink->accepted) {
            td_shrink_pairs(shrink);
        }
        if (accepted == shrink->accepted && shrink->seeds > 1) {
            td_shrink_refill(shrink);
        }
    }
}

/* Removes earlier calls, then shrinks the rest: first all with the same edits, then one by one. */
static void shrink_all_calls(td_shrink *shrink) {
    td_shrink_calls(shrink);
    int earlier = shrink->best->c.before_count;
    if (earlier > TD_LONGEST_EDITED_HISTORY) {
        return;
    }
    shrink->focus = earlier;
    shrink->edit_all_calls = true;
    shrink_call(shrink);
    shrink->edit_all_calls = false;
    for (int call = 0; earlier > 0 && call <= earlier; call++) {
        shrink->focus = call;
        shrink_call(shrink);
    }
    td_shrink_calls(shrink);
    shrink->focus = shrink->best->c.before_count;
}

/* Replaces explicit input values by generated ones (a fill), if those fail too. */
static void drop_inputs(td_shrink *shrink) {
    const td_case *best = &shrink->best->c;
    for (td_fill fill = 0; fill < (td_fill)TD_FILLS && td_case_has_inputs(best); fill++) {
        td_case c = *best;
        memset(c.inputs, 0, sizeof c.inputs);
        c.fill = fill;
        td_shrink_test(shrink, &c);
    }
}

/* Moves to the lowest seed that fails, and returns whether any passed. */
static bool try_seeds(td_shrink *shrink) {
    td_failure *best = shrink->best;
    bool some_passed = false;
    for (int seed = td_shrink_is_costly(shrink) ? 1 : 2 * FEW_SEEDS - 1;
         seed >= 0 && !shrink->finished; seed--) {
        td_case c = best->c;
        c.seed = (uint64_t)seed;
        some_passed |= !td_shrink_test(shrink, &c) && !shrink->finished;
    }
    best->needs_data = some_passed || td_case_has_inputs(&best->c) || best->c.fill != TD_FILL_EXACT;
    return some_passed;
}

static int64_t elements_of(const td_case *c) {
    td_operands operands;
    td_shape_operands(&c->shape, c->dtype, &operands);
    return operands.elements;
}

/* Lists the inputs in the case, so that the values that matter survive as its shape shrinks. A
 * large case goes back to its fill, unless the list makes it much smaller. */
static void shrink_listed(td_shrink *shrink) {
    td_failure *best = shrink->best;
    const td_failure generated = *best;
    bool was_listed = td_case_has_inputs(&best->c);
    int64_t elements = elements_of(&best->c);
    int64_t most = was_listed ? elements : td_max(FEW_LISTED, td_min(elements / 2, MAX_LISTED));
    td_case unlisted;
    if ((!was_listed && elements > MAX_LISTED_FOR_NOW) || shrink->finished) {
        return;
    }
    if (!td_case_copy(&unlisted, &best->c, shrink->error)) {
        shrink->harness_failed = shrink->finished = true;
        return;
    }
    shrink->provisional = true;
    td_shrink_list_inputs(shrink);
    if (elements > FEW_LISTED) {
        td_shrink_halves(shrink);
    }
    if (elements_of(&best->c) > FEW_LISTED && !td_shrink_is_costly(shrink)) {
        td_shrink_isolate(shrink);
        td_shrink_to_front(shrink);
        td_shrink_halves(shrink);
    }
    shrink->provisional = false;
    if (elements_of(&best->c) > most) {
        td_case_free(&best->c);
        *best = generated;
        best->c = unlisted;
        return;
    }
    td_case_free(&unlisted);
    shrink_call(shrink);
    td_shrink_values(shrink);
    /* The values that are left pin the fault down, so dropping the zeros around them seldom turns
     * it into an earlier finding's. */
    shrink->forbidden = (td_traits){0};
    td_shrink_to_front(shrink);
    shrink_call(shrink);
}

/* A costly case is cut down before anything else is tried on it. If a rare value keeps it large,
 * that value is found next. */
static void shrink_costly(td_shrink *shrink) {
    td_shrink_cost(shrink);
    if (td_shrink_is_costly(shrink) && try_seeds(shrink)) {
        shrink_listed(shrink);
        drop_inputs(shrink);
    }
}

static void shrink_data(td_shrink *shrink) {
    try_seeds(shrink);
    shrink->seeds = shrink->best->needs_data ? MANY_SEEDS : FEW_SEEDS;
    int64_t accepted = shrink->accepted;
    shrink_call(shrink);
    if (accepted != shrink->accepted && !shrink->finished) {
        try_seeds(shrink);
    }
    if (shrink->best->needs_data) {
        shrink_listed(shrink);
    }
}

static bool shrink_failure(td_runner *runner, td_failure *failure, td_findings *findings,
                           bool new_workers, td_error *error) {
    td_shrink *shrink = calloc(1, sizeof *shrink);
    if (!shrink) {
        return td_fail_system(error, "cannot minimise");
    }
    int64_t effort =
        td_add_sat(MINIMISING_EFFORT, td_mul_sat(8, td_cost(&failure->c.shape, failure->c.dtype)));
    shrink->runner = runner;
    shrink->best = failure;
    shrink->findings = findings;
    if (findings) {
        shrink->forbidden = td_findings_predictors_lacking(findings, &failure->c);
    }
    shrink->error = error;
    shrink->new_workers = new_workers;
    shrink->seeds = 1;
    shrink->effort_limit =
        td_add_sat(runner->effort, runner->timeouts.slow_start ? 2 * effort : effort);
    drop_inputs(shrink);
    bool repeatable = failure->kind != TD_KIND_HISTORY && failure->kind != TD_KIND_UNSTABLE;
    if (repeatable) {
        shrink_costly(shrink);
    }
    shrink_all_calls(shrink);
    if (repeatable) {
        shrink_data(shrink);
    }
    bool ok = !shrink->harness_failed;
    free(shrink);
    return ok;
}

/* Confirms the minimised case as a replay of it will, and adopts the kind that this gives. Sets
 * *reproduces if the case fails in a new worker process too. A hang must exceed the full timeout
 * (trial/timeout.h) here. */
static bool confirm_again(td_runner *runner, td_failure *failure, bool *reproduces,
                          td_error *error) {
    td_failure again;
    failure->verdict.guard = failure->c.guard;
    failure->verdict.hung_for = 0; /* the minimiser's timeouts were short ones */
    runner->timeouts.hang_seen &= failure->kind != TD_KIND_TIMEOUT;
    bool ok = td_confirm(runner, &failure->c, &failure->verdict, NULL, &again, error);
    *reproduces = again.kind != TD_KIND_UNSTABLE || again.failed > 1;
    if (ok && *reproduces && again.kind != failure->kind) {
        td_case_free(&failure->c);
        *failure = again;
        return true;
    }
    failure->verdict =
        ok && *reproduces && failure->kind == TD_KIND_TIMEOUT ? again.verdict : failure->verdict;
    td_case_free(&again.c);
    return ok;
}

/* Minimising ended on a case that outlasts only the short timeout, so the original case is tried
 * with the full one. If it does not time out, that result replaces the failure. */
static bool recheck_timeout(td_runner *runner, td_failure *failure, td_error *error) {
    td_failure again;
    runner->timeouts.hang_seen = false;
    bool ok = td_confirm(runner, &failure->c, &failure->verdict, NULL, &again, error);
    if (ok && again.kind != TD_KIND_TIMEOUT) {
        td_case_free(&failure->c);
        *failure = again;
    } else {
        td_case_free(&again.c);
    }
    return ok;
}

/* Minimises a copy. It replaces the failure if it reproduces, or if the work is cut short. A
 * half-minimised hang does not, since it may have outlasted only the short timeout. */
static bool shrink_copy(td_runner *runner, td_failure *failure, td_findings *findings,
                        bool *reproduces, td_error *error) {
    td_failure small = *failure;
    if (!td_case_copy(&small.c, &failure->c, error)) {
        return false;
    }
    *reproduces = true;
    bool ok = shrink_failure(runner, &small, findings, false, error) &&
              (is_duplicate(findings, &small) || confirm_again(runner, &small, reproduces, error));
    *reproduces = small.kind != TD_KIND_NONE && (ok ? *reproduces : small.kind != TD_KIND_TIMEOUT);
    td_case_free(*reproduces ? &failure->c : &small.c);
    *failure = *reproduces ? small : *failure;
    return ok;
}

/* A hang can shrink to a case that is only slow. That lengthens the short timeout, so a second try
 * gets past it. If that too ends on a slow case, the kernel is taken to be slow and not hung. */
static bool minimise_timeout(td_runner *runner, td_failure *failure, td_findings *findings,
                             td_error *error) {
    bool slow = false;
    for (int tries = 0; tries < 2; tries++) {
        bool reproduces = false;
        bool ok = shrink_copy(runner, failure, findings, &reproduces, error);
        if (!ok || reproduces) {
            return ok;
        }
        slow = runner->outcome.seconds > TD_SHORT_TIMEOUT / 2;
        if (!recheck_timeout(runner, failure, error)) {
            return false;
        }
        if (failure->kind != TD_KIND_TIMEOUT) {
            return true;
        }
    }
    if (slow && runner->timeouts.given <= 0) {
        failure->kind = TD_KIND_NONE;
        td_verdict_clear(&failure->verdict);
        failure->verdict.declined = true;
        td_append(failure->verdict.message, sizeof failure->verdict.message,
                  "too slow for the timeout, though smaller cases answer; see --timeout");
    }
    return true;
}

static bool minimise_repeatable(td_runner *runner, td_failure *failure, td_findings *findings,
                                td_error *error) {
    if (failure->kind == TD_KIND_TIMEOUT) {
        return minimise_timeout(runner, failure, findings, error);
    }
    bool reproduces = false;
    /* If state left by one candidate made another fail, start again with a new worker for each. */
    return shrink_copy(runner, failure, findings, &reproduces, error) &&
           (reproduces || shrink_failure(runner, failure, findings, true, error));
}

bool td_minimise(td_runner *runner, td_failure *failure, td_findings *findings, td_error *error) {
    td_kind kind = TD_KIND_NONE;
    for (int round = 0; round < MAX_ROUNDS && failure->kind != kind &&
                        failure->kind != TD_KIND_NONE && !td_is_rare(failure);
         round++) {
        kind = failure->kind;
        bool repeatable = kind != TD_KIND_HISTORY && kind != TD_KIND_UNSTABLE;
        if (!(repeatable ? minimise_repeatable(runner, failure, findings, error)
                         : shrink_failure(runner, failure, findings, false, error))) {
            return false;
        }
        if (is_duplicate(findings, failure)) {
            return true;
        }
        if (failure->kind == kind && !td_measure_rate(runner, failure, error)) {
            return false;
        }
    }
    /* The default, `guard=both`, first puts the guard page after each tensor, and so fails in the
     * same way. Once the fault is fixed, it also checks before each tensor. */
    if (failure->c.guard == TD_GUARD_END && failure->kind != TD_KIND_HISTORY) {
        failure->c.guard = TD_GUARD_BOTH;
    }
    return true;
}
