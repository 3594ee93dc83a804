/* Finding the earlier calls that a failure needs, as when a kernel caches a plan under an
 * incomplete key. */
#include "fuzz/triage/confirm.h"

#include <stdlib.h>
#include <string.h>

/* Puts a copy of one call in front of the earlier calls of `to`. */
static bool prepend(td_case *to, const td_case *call, td_guard guard, td_error *error) {
    td_case *grown = realloc(to->before, ((size_t)to->before_count + 1) * sizeof *grown);
    if (!grown) {
        return td_fail_system(error, "cannot hold earlier calls");
    }
    to->before = grown;
    td_case copy;
    if (!td_copy_call(&copy, call, error)) {
        return false;
    }
    copy.guard = guard;
    memmove(grown + 1, grown, (size_t)to->before_count++ * sizeof *grown);
    grown[0] = copy;
    return true;
}

/* Sets the kind to `history` (needs earlier calls) if the case repeatedly fails after those calls
 * and passes without them. A random failure soon breaks that pattern. */
static bool test_history(td_runner *runner, td_failure *failure, td_error *error) {
    td_case alone = failure->c;
    alone.before_count = 0;
    int rounds = runner->timeouts.slow_start ? 2 : 5;
    td_verdict after;
    td_verdict without;
    for (int round = 0; round < rounds; round++) {
        /* Only the full timeout (trial/timeout.h) can show that a target which hung once hangs a
         * second time. */
        bool hung_once = failure->verdict.hung_for > 0 && failure->failed == 0;
        unsigned flags = TD_RUN_NEW_WORKER | (hung_once ? 0 : TD_RUN_SHORT_TIMEOUT);
        if (!td_runner_run(runner, &failure->c, flags, &after, error)) {
            return false;
        }
        failure->failed += after.hung_for > 0;
        if (after.kind == TD_KIND_NONE || after.call < failure->c.before_count) {
            return true;
        }
        if (!td_runner_run(runner, &alone, TD_RUN_NEW_WORKER | TD_RUN_SHORT_TIMEOUT, &without,
                           error)) {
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

/* Tests the case's own earlier calls, then adds the last 1, 4, 16 and so on of the calls that the
 * worker process had made. */
static bool search_log(td_runner *runner, const td_call_log *log, td_failure *failure,
                       td_error *error) {
    td_case *c = &failure->c;
    int logged = log ? log->count : 0;
    int added = 0;
    for (int wanted = 0;; wanted = wanted ? 4 * wanted : 1) {
        while (added < wanted && added < logged) {
            td_case call = td_call_log_at(log, ++added);
            if (!prepend(c, &call, call.guard, error)) {
                return false;
            }
        }
        if (c->before_count > 0 && !test_history(runner, failure, error)) {
            return false;
        }
        if (failure->kind == TD_KIND_HISTORY || added == logged || td_runner_is_late(runner)) {
            return true;
        }
    }
}

bool td_find_history(td_runner *runner, const td_case *c, const td_verdict *seen,
                     const td_call_log *log, td_failure *failure, td_error *error) {
    td_case *found = &failure->c;
    const td_case *failing = td_case_call(c, seen->call);
    /* `guard=both` makes two calls, with the guard page after and then before each tensor, so the
     * first is an earlier call of the second. */
    bool second_call = failing->guard == TD_GUARD_BOTH && seen->guard == TD_GUARD_START;
    bool ok = !second_call || prepend(found, failing, TD_GUARD_END, error);
    for (int i = seen->call - 1; ok && i >= 0; i--) {
        ok = prepend(found, &c->before[i], c->before[i].guard, error);
    }
    ok = ok && search_log(runner, log, failure, error);
    while (failure->kind != TD_KIND_HISTORY && found->before_count > 0) {
        td_case_free(&found->before[--found->before_count]);
    }
    return ok;
}
