#include "fuzz/triage/history.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST_HISTORY = 4096 };

/* Puts one call in front of those that the case already has. */
static bool prepend(td_case *to, const td_case *earlier, td_guard guard, td_error *error) {
    td_case *grown = realloc(to->before, ((size_t)to->before_count + 1) * sizeof *grown);
    if (!grown) {
        return td_fail_system(error, "cannot hold earlier calls");
    }
    to->before = grown;
    td_case alone;
    td_case copy;
    td_case_copy_bare(&alone, earlier);
    memcpy(alone.inputs, earlier->inputs, sizeof alone.inputs);
    alone.guard = guard;
    if (!td_case_copy(&copy, &alone, error)) {
        return false;
    }
    memmove(grown + 1, grown, (size_t)to->before_count++ * sizeof *grown);
    grown[0] = copy;
    return true;
}

/* The first `calls` calls of a case, of which the case itself is the last. */
static bool prepend_calls(td_case *to, const td_case *c, int calls, td_error *error) {
    for (int i = calls - 1; i >= 0; i--) {
        const td_case *earlier = td_case_call(c, i);
        if (!prepend(to, earlier, earlier->guard, error)) {
            return false;
        }
    }
    return true;
}

/* A failure that comes by chance soon fails one of these rounds. */
static bool test_history(td_runner *runner, td_failure *failure, td_error *error) {
    td_case alone = failure->c;
    alone.before_count = 0;
    int rounds = runner->patience.slow_start ? 2 : 5;
    td_verdict after;
    td_verdict without;
    for (int round = 0; round < rounds; round++) {
        bool second_hang = failure->verdict.hung_for > 0 && failure->failed == 0;
        if (!td_runner_run(runner, &failure->c, TD_RUN_FRESH | (second_hang ? 0 : TD_RUN_HASTY),
                           &after, error)) {
            return false;
        }
        failure->failed += after.hung_for > 0;
        if (after.kind == TD_KIND_NONE || after.call < failure->c.before_count) {
            return true;
        }
        if (!td_runner_run(runner, &alone, TD_RUN_FRESH | TD_RUN_HASTY, &without, error)) {
            return false;
        }
        if (without.kind != TD_KIND_NONE) {
            return true;
        }
    }
    failure->kind = TD_KIND_HISTORY;
    failure->verdict = after;
    return true;
}

static bool search(td_runner *runner, const td_past *past, td_failure *failure, td_error *error) {
    td_case *c = &failure->c;
    int back = 0;
    for (int reach = 0; failure->kind != TD_KIND_HISTORY; reach = reach ? 4 * reach : 1) {
        for (; back < reach && back < past->count && c->before_count < LONGEST_HISTORY; back++) {
            td_case earlier;
            if (!past->fetch(past->context, back + 1, &earlier, error)) {
                return false;
            }
            bool ok = prepend_calls(c, &earlier, earlier.before_count + 1, error);
            td_case_free(&earlier);
            if (!ok) {
                return false;
            }
        }
        if (c->before_count > 0 && !test_history(runner, failure, error)) {
            return false;
        }
        if (back == past->count || c->before_count >= LONGEST_HISTORY) {
            break;
        }
    }
    return true;
}

bool td_find_history(td_runner *runner, const td_case *c, const td_verdict *seen,
                     const td_past *past, td_failure *failure, td_error *error) {
    td_case *own = &failure->c;
    const td_case *failing = td_case_call(c, seen->call);
    bool second_guard = failing->guard == TD_GUARD_BOTH && seen->guard == TD_GUARD_START;
    bool ok = (!second_guard || prepend(own, failing, TD_GUARD_END, error)) &&
              prepend_calls(own, c, seen->call, error) && search(runner, past, failure, error);
    while (failure->kind != TD_KIND_HISTORY && own->before_count > 0) {
        td_case_free(&own->before[--own->before_count]);
    }
    return ok;
}
