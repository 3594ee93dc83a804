#include "fuzz/triage/diagnose/probe.h"

#include "core/integer.h"
#include "fuzz/generate/carry.h"
#include "fuzz/generate/cost.h"
#include "fuzz/generate/views.h"

enum { LUCKY_SEEDS = 2, PARTICULAR_SEEDS = 24, SEED_EFFORT = 2000000 };

td_result td_probe_run(td_probe *probe, const td_case *c) {
    td_runner *runner = probe->runner;
    const td_failure *failure = probe->failure;
    if (probe->broken || td_runner_interrupted(runner) ||
        td_add(runner->effort, td_cost(&c->shape, c->dtype)) > probe->effort_limit) {
        probe->cut_short = true;
        return TD_UNTRIED;
    }
    td_case whole = *c;
    whole.before = failure->c.before;
    whole.before_count = failure->c.before_count;
    unsigned flags = TD_RUN_HASTY | TD_RUN_UNNAMED | (whole.before_count > 0 ? TD_RUN_FRESH : 0);
    const td_verdict *verdict = &probe->verdict;
    probe->broken = !td_runner_run(runner, &whole, flags, &probe->verdict, probe->error);
    if (probe->broken || verdict->declined || verdict->call != whole.before_count ||
        (verdict->kind == TD_KIND_TIMEOUT && failure->verdict.kind != TD_KIND_TIMEOUT)) {
        return TD_UNTRIED;
    }
    return verdict->kind == TD_KIND_NONE ? TD_PASSES : TD_FAILS;
}

static bool is_allowed(const td_probe *probe, td_case *c) {
    td_error invalid;
    if (!td_shape_check(&c->shape, c->dtype, NULL) ||
        !td_profile_match(&probe->runner->profile, c)) {
        return false;
    }
    td_carry_views(c, &probe->failure->c);
    return td_case_check(c, probe->runner->space.limits, &invalid);
}

static td_result run_with_inputs(td_probe *probe, const td_case *bare) {
    td_case c = *bare;
    probe->broken |= !td_crop_inputs(&c, &probe->failure->c, false, probe->error);
    td_result result = td_probe_run(probe, &c);
    td_case_free(&c);
    return result;
}

td_result td_probe_try(td_probe *probe, const td_case *edited) {
    const td_case *failing = &probe->failure->c;
    td_case c = *edited;
    if (!is_allowed(probe, &c)) {
        return TD_UNTRIED;
    }
    bool particular = probe->failure->needs_data || td_case_has_inputs(failing) ||
                      failing->fill != TD_FILL_EXACT || c.shape.op->ruler;
    int64_t seeds = td_min(particular && !failing->before_count ? PARTICULAR_SEEDS : LUCKY_SEEDS,
                           SEED_EFFORT / td_cost(&c.shape, c.dtype));
    td_result result =
        c.fill == failing->fill ? run_with_inputs(probe, &c) : td_probe_run(probe, &c);
    for (int64_t i = 1; i <= seeds && result == TD_PASSES; i++) {
        c.seed = failing->seed ^ (uint64_t)i;
        result = td_probe_run(probe, &c);
    }
    return result;
}

bool td_probe_move(const td_probe *probe, td_case *c, td_slot slot, int64_t value, bool hold) {
    const td_profile_line *line = td_profile_match(&probe->runner->profile, c);
    td_case moved = *c;
    td_shape_set(&moved.shape, slot.quantity, slot.axis, value);
    if (hold || !is_allowed(probe, &moved)) {
        td_hold_derived(&moved.shape, &c->shape, slot.quantity);
        if (!is_allowed(probe, &moved) &&
            !(line && td_repair(line, &moved.shape, moved.dtype) && is_allowed(probe, &moved))) {
            return false;
        }
    }
    if (td_shape_get(&moved.shape, slot.quantity, slot.axis) != value) {
        return false;
    }
    *c = moved;
    return true;
}
