#include "fuzz/triage/diagnose/rerun.h"

#include "core/integer.h"
#include "fuzz/generate/case_metrics.h"
#include "fuzz/generate/edit.h"
#include "fuzz/triage/huge_strides.h"

/* A variation that passes is tried with more seeds: many if the failure depends on the data, but
 * for at most SEED_EFFORT estimated nanoseconds. */
enum { FEW_SEEDS = 2, MANY_SEEDS = 24, SEED_EFFORT = 2000000 };

td_rerun_result td_rerun_exact(td_rerun *rerun, const td_case *c) {
    td_runner *runner = rerun->runner;
    const td_failure *failure = rerun->failure;
    if (rerun->harness_failed || td_runner_interrupted(runner) ||
        td_add_sat(runner->effort, td_cost(&c->shape, c->dtype)) > rerun->effort_limit ||
        td_runner_is_late(runner)) {
        rerun->out_of_budget = true;
        return TD_UNTRIED;
    }
    td_case whole = *c;
    whole.before = failure->c.before;
    whole.before_count = failure->c.before_count;
    unsigned flags = TD_RUN_SHORT_TIMEOUT | TD_RUN_SKIP_PRECISION_CHECK |
                     (whole.before_count > 0 ? TD_RUN_NEW_WORKER : 0);
    const td_verdict *verdict = &rerun->verdict;
    rerun->harness_failed = !td_runner_run(runner, &whole, flags, &rerun->verdict, rerun->error);
    if (rerun->harness_failed || verdict->declined || verdict->call != whole.before_count ||
        (verdict->kind == TD_KIND_TIMEOUT && failure->verdict.kind != TD_KIND_TIMEOUT)) {
        return TD_UNTRIED;
    }
    if (verdict->kind != TD_KIND_NONE) {
        return TD_FAILS;
    }
    bool judged = verdict->comparison.unjudged < verdict->comparison.elements;
    return judged || !td_kind_is_numeric(failure->verdict.kind) ? TD_PASSES : TD_UNTRIED;
}

static bool is_allowed(const td_rerun *rerun, td_case *c) {
    td_error invalid;
    if (!td_shape_check(&c->shape, c->dtype, NULL) ||
        !td_profile_match(&rerun->runner->profile, c)) {
        return false;
    }
    td_carry_views(c, &rerun->failure->c);
    return td_case_check(c, rerun->runner->space.limits, &invalid);
}

static td_rerun_result run_with_inputs(td_rerun *rerun, const td_case *without_inputs) {
    td_case c = *without_inputs;
    rerun->harness_failed |= !td_crop_inputs(&c, &rerun->failure->c, false, rerun->error);
    td_rerun_result result = td_rerun_exact(rerun, &c);
    td_case_free(&c);
    return result;
}

td_rerun_result td_rerun_variation(td_rerun *rerun, const td_case *edited) {
    td_case c = *edited;
    return is_allowed(rerun, &c) ? td_rerun_with_seeds(rerun, &c) : TD_UNTRIED;
}

td_rerun_result td_rerun_with_seeds(td_rerun *rerun, const td_case *valid) {
    const td_case *failing = &rerun->failure->c;
    td_case c = *valid;
    bool depends_on_data = rerun->failure->needs_data || td_case_has_inputs(failing) ||
                           failing->fill != TD_FILL_EXACT || c.shape.op->coordinate_map;
    int64_t seeds = td_min(depends_on_data && !failing->before_count ? MANY_SEEDS : FEW_SEEDS,
                           SEED_EFFORT / td_cost(&c.shape, c.dtype));
    if (seeds == 0 && c.guard == TD_GUARD_BOTH && failing->guard == TD_GUARD_BOTH) {
        c.guard = rerun->failure->verdict.guard; /* one run of a costly case, and not two */
    }
    td_rerun_result result =
        c.fill == failing->fill ? run_with_inputs(rerun, &c) : td_rerun_exact(rerun, &c);
    for (int64_t i = 1; i <= seeds && result == TD_PASSES; i++) {
        c.seed = failing->seed ^ (uint64_t)i;
        result = td_rerun_exact(rerun, &c);
    }
    return result;
}

bool td_rerun_set_field(const td_rerun *rerun, td_case *c, td_shape_field field, int64_t value,
                        bool keep_derived) {
    const td_profile_line *line = td_profile_match(&rerun->runner->profile, c);
    td_case moved = *c;
    td_shape_set(&moved.shape, field.quantity, field.axis, value);
    if (keep_derived || !is_allowed(rerun, &moved)) {
        td_restore_derived(&moved.shape, &c->shape, field.quantity);
        if (!is_allowed(rerun, &moved) &&
            !(line && td_repair(line, &moved.shape, moved.dtype) && is_allowed(rerun, &moved))) {
            return false;
        }
    }
    if (td_shape_get(&moved.shape, field.quantity, field.axis) != value) {
        return false;
    }
    *c = moved;
    return true;
}
