#include "fuzz/triage/diagnose/diagnose.h"

#include "core/integer.h"
#include "fuzz/generate/cost.h"
#include "fuzz/triage/diagnose/probe.h"

/* A large case still gets a few runs, and a target that is slow to start one or two starts. */
enum { FEW_RUNS = 12, FEW_RUNS_EFFORT = 2000000000, SLOW_START_EFFORT = 600000000 };

bool td_diagnose(td_runner *runner, td_failure *failure, int64_t effort, td_error *error) {
    failure->diagnosis = (td_diagnosis){0};
    if (failure->kind == TD_KIND_NONE || failure->kind == TD_KIND_REFERENCE) {
        return true;
    }
    int64_t cost = td_cost(&failure->c.shape, failure->c.dtype);
    effort += td_max(cost, td_min(td_mul(FEW_RUNS, cost), FEW_RUNS_EFFORT)) +
              (runner->patience.slow_start ? SLOW_START_EFFORT : 0);
    int64_t end = td_add(runner->effort, effort);
    td_probe probe = {runner, failure, error,
                      .effort_limit = td_max(end - effort / 2, runner->effort + cost)};
    td_kind symptom = failure->verdict.kind;
    bool has_output = td_kind_is_of_values(symptom) || symptom == TD_KIND_UNWRITTEN;
    bool recurs = !has_output || td_diagnose_pattern(&probe, &failure->diagnosis);
    /* Where the case itself passes now and then, a neighbour that passes shows nothing. */
    if (recurs && failure->kind != TD_KIND_UNSTABLE) {
        probe.effort_limit = end;
        probe.cut_short = false;
        td_diagnose_neighbours(&probe, &failure->diagnosis);
    }
    return !probe.broken;
}
