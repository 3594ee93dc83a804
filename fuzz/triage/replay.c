#include "fuzz/triage/replay.h"

int td_replay_runs(const td_case *c) {
    return c->found.kind == TD_KIND_UNSTABLE ? td_repeat_limit(c) : 1;
}

bool td_replay(td_runner *runner, const td_case *c, td_verdict *verdict, td_error *error) {
    int runs = 0;
    return c->found.kind == TD_KIND_UNSTABLE
               ? td_run_until_failure(runner, c, &runs, verdict, error)
               : td_runner_run(runner, c, c->before_count > 0 ? TD_RUN_FRESH : 0, verdict, error);
}

bool td_name_replayed(td_runner *runner, const td_case *c, const td_verdict *seen,
                      const td_past *past, td_failure *failure, td_error *error) {
    if (!td_confirm(runner, c, seen, c->before_count > 0 ? &(td_past){0} : past, failure, error)) {
        return false;
    }
    bool steady = failure->kind != TD_KIND_NONE && failure->kind != TD_KIND_UNSTABLE;
    return !steady || td_measure_rate(runner, failure, error);
}

static bool has_same_data(const td_case *a, const td_case *b) {
    return a->fill == b->fill && a->seed == b->seed && a->dtype == b->dtype &&
           td_shape_equal(&a->shape, &b->shape) && td_case_has_inputs(a) == td_case_has_inputs(b);
}

td_failure td_as_in_file(const td_failure *named, const td_case *c, const td_verdict *seen) {
    td_failure shown = *named;
    if (named->kind == TD_KIND_NONE || has_same_data(&named->c, td_case_call(c, seen->call))) {
        return shown;
    }
    shown.c = *c;
    shown.verdict = *seen;
    if (!td_kind_is_of_values(seen->kind)) {
        return shown;
    }
    if (seen->kind == TD_KIND_PRECISION) {
        shown.verdict.message[seen->excuse_at] = '\0'; /* the retry refuted the excuse */
    }
    bool exact = named->c.fill == TD_FILL_EXACT && !td_case_has_inputs(&named->c);
    td_append(shown.verdict.message, sizeof shown.verdict.message, "; it also fails %s",
              exact ? "on exact data" : "in f32");
    return shown;
}
