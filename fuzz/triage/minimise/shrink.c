/* Turning an edit into a valid candidate, and trying it. */
#include "fuzz/triage/minimise/shrink.h"

#include <stdlib.h>
#include <string.h>

#include "core/integer.h"
#include "fuzz/generate/case_metrics.h"
#include "fuzz/generate/edit.h"
#include "fuzz/triage/draft.h"
#include "fuzz/triage/huge_strides.h"
#include "fuzz/triage/minimise/order.h"

enum {
    MAX_REPEATS = 200,     /* runs of a candidate for an intermittent failure */
    SEED_EFFORT = 2000000, /* estimated nanoseconds for all seeds of one candidate */
    COSTLY = 10000000,     /* estimated nanoseconds for one run */
    COST_SLACK = 50000     /* a candidate may cost four times its original, plus four times this */
};

const td_case *td_shrink_current_call(const td_shrink *shrink) {
    return td_case_call(&shrink->best->c, shrink->focus);
}

td_case *td_shrink_copy_call(const td_shrink *shrink, td_case *c) {
    td_case_copy_bare(c, td_shrink_current_call(shrink));
    return c;
}

bool td_shrink_is_costly(const td_shrink *shrink) {
    const td_case *call = td_shrink_current_call(shrink);
    return td_cost(&call->shape, call->dtype) > COSTLY;
}

/* Whether the case fails, in its last call. */
static bool run(td_shrink *shrink, const td_case *c, td_verdict *verdict) {
    bool new_worker = shrink->new_workers || shrink->best->kind == TD_KIND_HISTORY;
    bool kind_matters = td_kind_is_numeric(shrink->best->kind) || shrink->any_kind;
    unsigned flags = TD_RUN_SHORT_TIMEOUT | (new_worker ? TD_RUN_NEW_WORKER : 0) |
                     (kind_matters ? 0 : TD_RUN_SKIP_PRECISION_CHECK);
    shrink->harness_failed |= !td_runner_run(shrink->runner, c, flags, verdict, shrink->error);
    shrink->finished |= shrink->harness_failed || shrink->runner->effort > shrink->effort_limit ||
                        td_runner_is_late(shrink->runner);
    return !shrink->harness_failed && verdict->kind != TD_KIND_NONE &&
           verdict->call == c->before_count;
}

/* A crash in another function is another fault, unless the candidate chooses other code outright.
 */
static bool crashed_elsewhere(const td_failure *best, const td_case *candidate,
                              const td_verdict *verdict) {
    td_site before = td_verdict_site(&best->verdict), now = td_verdict_site(verdict);
    return candidate->dtype == best->c.dtype && candidate->layout == best->c.layout &&
           candidate->tuning.count == best->c.tuning.count && td_distinct_sites(&before, &now);
}

/* One wrong term among many can pass for rounding, until the listed values around it are gone. */
static bool is_accepted_kind(const td_shrink *shrink, const td_case *candidate, td_kind kind) {
    td_kind was = shrink->best->kind;
    bool is_unmasked =
        was == TD_KIND_PRECISION && kind == TD_KIND_WRONG_VALUE && td_case_has_inputs(candidate);
    return kind == was || ((is_unmasked || shrink->any_kind) && kind != TD_KIND_TIMEOUT &&
                           !td_known_find(shrink->runner->options.known, candidate, kind));
}

static bool fails_same_way(td_shrink *shrink, const td_case *candidate, td_verdict *verdict) {
    const td_failure *best = shrink->best;
    if (best->kind == TD_KIND_HISTORY) {
        td_case alone = *candidate;
        td_verdict without;
        alone.before_count = 0;
        return run(shrink, candidate, verdict) && !run(shrink, &alone, &without);
    }
    if (best->kind != TD_KIND_UNSTABLE) {
        /* Each output of a signature may have its own faults; see td_same_cause. */
        bool keeps_output = best->c.shape.op->signature && td_kind_is_numeric(best->kind);
        return run(shrink, candidate, verdict) &&
               is_accepted_kind(shrink, candidate, verdict->kind) &&
               !crashed_elsewhere(best, candidate, verdict) &&
               (!keeps_output || shrink->any_kind ||
                verdict->comparison.tensor == best->verdict.comparison.tensor);
    }
    /* An intermittent failure must occur twice, within six times its mean interval. Accepting one
     * occurrence would drift towards cases that fail ever more rarely. */
    int64_t repeats = td_min(MAX_REPEATS, 6 * best->runs / best->failed);
    int failed = 0;
    td_verdict latest;
    for (int i = 0; i < repeats && failed < 2 && !shrink->finished; i++) {
        if (run(shrink, candidate, &latest)) {
            *verdict = latest;
            failed++;
        }
    }
    return failed == 2;
}

static bool is_forbidden(const td_shrink *shrink, const td_case *candidate) {
    td_traits traits;
    td_traits_of(candidate, &traits);
    return td_traits_overlap(&traits, &shrink->forbidden);
}

bool td_shrink_test(td_shrink *shrink, const td_case *candidate) {
    if (shrink->finished) {
        return false;
    }
    uint64_t hash = td_case_hash(candidate);
    uint64_t *remembered = &shrink->rejected[hash % TD_REJECTED_CACHE_SIZE];
    td_verdict verdict;
    if (*remembered == hash ||
        td_known_find(shrink->runner->options.known, candidate, shrink->best->kind) ||
        is_forbidden(shrink, candidate) || !fails_same_way(shrink, candidate, &verdict)) {
        *remembered = hash;
        return false;
    }
    td_case copy;
    if (!td_case_copy(&copy, candidate, shrink->error)) {
        shrink->harness_failed = shrink->finished = true;
        return false;
    }
    td_case_free(&shrink->best->c);
    shrink->best->c = copy;
    if (shrink->best->kind == shrink->best->verdict.kind) {
        shrink->best->kind = verdict.kind;
    }
    shrink->best->verdict = verdict;
    shrink->accepted++;
    if (!shrink->provisional) {
        td_draft_update(shrink->runner, shrink->best);
    }
    return true;
}

/* Repairs an edited copy of `old` so that the target supports it, under the same line of its
 * profile (core/profile.h) if possible. False if that fails or makes the case much larger. */
static bool make_valid(const td_shrink *shrink, td_case *c, const td_case *old) {
    const td_space *space = &shrink->runner->space;
    const td_domain *own = td_space_domain(space, old);
    const td_shape requested = c->shape;
    for (int i = -1; i < space->count; i++) {
        const td_domain *domain = i < 0 ? own : &space->domains[i];
        if (!domain || (i >= 0 && domain == own) || domain->line->op != c->shape.op) {
            continue;
        }
        c->shape = requested;
        if (td_repair(domain->line, &c->shape, c->dtype) &&
            td_profile_line_takes(domain->line, c)) {
            td_error beyond_limits;
            td_carry_views(c, old);
            return td_cost(&c->shape, c->dtype) / 4 <=
                       td_cost(&old->shape, old->dtype) + COST_SLACK &&
                   td_case_check(c, space->limits, &beyond_limits);
        }
    }
    return false;
}

/* Applies the edit that turned `old` into `edited` to another call, keeping the differences between
 * the two calls. */
static void repeat_edit(td_case *other, const td_case *old, const td_case *edited) {
    other->dtype = other->dtype == old->dtype ? edited->dtype : other->dtype;
    other->layout = other->layout == old->layout ? edited->layout : other->layout;
    other->fill = other->fill == old->fill ? edited->fill : other->fill;
    other->guard = other->guard == old->guard ? edited->guard : other->guard;
    other->tuning = edited->tuning;
    other->shape.axes =
        other->shape.axes == old->shape.axes ? edited->shape.axes : other->shape.axes;
    td_shape_field fields[TD_MAX_SHAPE_FIELDS];
    int count = td_shape_fields(&edited->shape, edited->shape.op->param_count, fields);
    for (int i = 0; i < count; i++) {
        int q = fields[i].quantity;
        int axis = fields[i].axis;
        other->shape.value[q][axis] += edited->shape.value[q][axis] - old->shape.value[q][axis];
    }
}

/* Fills `calls` with the edited calls, without their inputs. The last one is the candidate, and its
 * `before` points at the others. */
static bool build_calls(const td_shrink *shrink, const td_case *edited, td_case *calls) {
    const td_case *best = &shrink->best->c;
    const td_case *current = td_shrink_current_call(shrink);
    for (int i = 0; i <= best->before_count; i++) {
        const td_case *old = td_case_call(best, i);
        td_case_copy_bare(&calls[i], i == shrink->focus ? edited : old);
        if (i != shrink->focus && shrink->edit_all_calls && old->shape.op == current->shape.op) {
            repeat_edit(&calls[i], current, edited);
        }
        if (!make_valid(shrink, &calls[i], old)) {
            return false;
        }
    }
    calls[best->before_count].before = best->before_count ? calls : NULL;
    calls[best->before_count].before_count = best->before_count;
    return true;
}

/* Tests the candidate with the best case's listed inputs, cut down from their start or their end.
 */
static bool test_cropped(td_shrink *shrink, td_case *calls, int count, bool from_end) {
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        ok = td_crop_inputs(&calls[i], td_case_call(&shrink->best->c, i), from_end, shrink->error);
    }
    shrink->harness_failed |= !ok;
    shrink->finished |= !ok;
    bool kept = td_shrink_test(shrink, &calls[count - 1]);
    for (int i = 0; i < count; i++) {
        for (int t = 0; t < TD_MAX_TENSORS; t++) {
            free(calls[i].inputs[t]);
            calls[i].inputs[t] = NULL;
        }
    }
    return kept;
}

bool td_shrink_test_seeds(td_shrink *shrink, td_case *candidate) {
    bool kept = td_shrink_test(shrink, candidate);
    if (kept || candidate->before_count > 0 || td_case_has_inputs(candidate)) {
        return kept;
    }
    int64_t seeds =
        td_min(shrink->seeds, SEED_EFFORT / td_cost(&candidate->shape, candidate->dtype));
    for (int64_t seed = 1; !kept && seed < seeds; seed++) {
        candidate->seed = (uint64_t)seed;
        kept = td_shrink_test(shrink, candidate);
    }
    return kept;
}

static bool test_data(td_shrink *shrink, td_case *calls, int count) {
    if (count == 1 && !td_case_has_inputs(&shrink->best->c)) {
        return td_shrink_test_seeds(shrink, calls);
    }
    return test_cropped(shrink, calls, count, false) ||
           (td_case_has_inputs(&shrink->best->c) && test_cropped(shrink, calls, count, true));
}

bool td_shrink_try_edit(td_shrink *shrink, const td_case *edited) {
    int count = shrink->best->c.before_count + 1;
    td_case *calls = shrink->finished ? NULL : malloc((size_t)count * sizeof *calls);
    if (!calls) {
        shrink->harness_failed |=
            !shrink->finished && !td_fail_system(shrink->error, "cannot minimise");
        shrink->finished = true;
        return false;
    }
    bool kept = build_calls(shrink, edited, calls) &&
                td_is_simpler(&calls[count - 1], &shrink->best->c) &&
                test_data(shrink, calls, count);
    free(calls);
    return kept;
}
