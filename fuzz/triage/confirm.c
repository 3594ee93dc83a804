#include "fuzz/triage/confirm.h"

#include <math.h>
#include <string.h>

/* A failure is steady if it recurs in all STEADY_RUNS runs in one worker process, or in all
 * STEADY_NEW_WORKER_RUNS runs in a new one each. Otherwise its rate is measured over RATE_RUNS
 * runs. Each series stops after RATE_EFFORT estimated nanoseconds. */
enum { STEADY_RUNS = 24, STEADY_NEW_WORKER_RUNS = 8, RATE_RUNS = 400, RATE_EFFORT = 400000000 };

static bool count_failures(td_runner *runner, td_failure *failure, int runs, unsigned flags,
                           td_error *error) {
    int64_t limit = runner->effort + RATE_EFFORT;
    failure->failed = failure->runs = 0;
    while (failure->runs < runs &&
           (failure->runs < 2 || (runner->effort < limit && !td_runner_is_late(runner)))) {
        td_verdict verdict;
        if (!td_runner_run(runner, &failure->c, flags | TD_RUN_SHORT_TIMEOUT, &verdict, error)) {
            return false;
        }
        failure->runs++;
        if (verdict.kind != TD_KIND_NONE) {
            failure->failed++;
            failure->verdict = failure->kind == TD_KIND_UNSTABLE ? verdict : failure->verdict;
        }
    }
    return true;
}

bool td_measure_rate(td_runner *runner, td_failure *failure, td_error *error) {
    if (failure->kind != TD_KIND_UNSTABLE) {
        /* Runs in one worker are cheap, so they come first. If some pass, that may be due to state
         * that the kernel keeps, and only runs in new workers can tell that from chance. */
        for (int new_worker = failure->kind == TD_KIND_HISTORY; new_worker < 2; new_worker++) {
            if (!count_failures(runner, failure, new_worker ? STEADY_NEW_WORKER_RUNS : STEADY_RUNS,
                                new_worker ? TD_RUN_NEW_WORKER : 0, error)) {
                return false;
            }
            if (failure->failed == failure->runs) {
                return true;
            }
        }
    }
    failure->kind = TD_KIND_UNSTABLE;
    bool ok = count_failures(runner, failure, RATE_RUNS, 0, error);
    if (failure->failed == 0 || failure->failed == failure->runs) {
        /* These runs all ended alike, so count the earlier one that ended the other way. */
        failure->runs++;
        failure->failed += failure->failed == 0;
    }
    return ok;
}

static void dismiss(td_failure *failure, const char *warning) {
    failure->kind = TD_KIND_NONE;
    td_verdict_clear(&failure->verdict);
    td_append(failure->verdict.message, sizeof failure->verdict.message, "%s", warning);
}

/* Repeats `c` until the failure recurs. If it does, the failure becomes `unstable`, with `c` as its
 * case. A case other than the failure's own must not fail at once, since that would be another
 * fault. */
static bool reproduce_on(td_runner *runner, const td_case *c, td_failure *failure,
                         td_error *error) {
    td_verdict verdict;
    td_case copy;
    if (!td_run_until_failure(runner, c, &failure->runs, &verdict, error)) {
        return false;
    }
    bool same_fault =
        c == &failure->c || (failure->runs > 1 && verdict.kind == failure->verdict.kind);
    if (verdict.kind == TD_KIND_NONE || !same_fault) {
        return true;
    }
    if (!td_case_copy(&copy, c, error)) {
        return false;
    }
    td_case_free(&failure->c);
    *failure = (td_failure){copy, TD_KIND_UNSTABLE, verdict, .failed = 1, .runs = failure->runs};
    return true;
}

/* For a call that hung or was killed, although its case passes now. One such call may be caused by
 * a busy machine, and is a warning. A second is blamed on the target, whether it comes in repeats
 * of the case, elsewhere in this run, or in the run that stored the case. */
static bool confirm_hang_or_kill(td_runner *runner, bool stored, td_failure *failure,
                                 td_error *error) {
    bool killed = failure->verdict.killed;
    atomic_int *count = killed ? &runner->options.lost->kills : &runner->options.lost->hangs;
    bool is_second = ++*count > 1 || stored || failure->failed > 0;
    /* The profile's smallest case is the best reproducer of a fault that can occur in any call. */
    const td_domain *domain = td_space_domain(&runner->space, &failure->c);
    const td_known *known = runner->options.known;
    bool try_smallest = domain && !td_known_find(known, &domain->simplest, TD_KIND_NONE) &&
                        !td_known_find(known, &failure->c, TD_KIND_NONE);
    if ((try_smallest && !reproduce_on(runner, &domain->simplest, failure, error)) ||
        (failure->kind == TD_KIND_NONE && !reproduce_on(runner, &failure->c, failure, error))) {
        return false;
    }
    if (failure->kind == TD_KIND_UNSTABLE) {
        ++*count;
    } else if (is_second) {
        failure->kind = TD_KIND_UNSTABLE;
        failure->failed = 1;
        failure->runs++;
    } else if (killed) {
        dismiss(failure, "a user, a scheduler or a lack of memory killed a worker (SIGKILL); its "
                         "case then passed. A second kill is a finding");
    } else {
        runner->timeouts.hang_seen = false;
        dismiss(failure, "a call gave no answer, as when the machine stalls; its case then passed. "
                         "A second such call is a finding");
    }
    return true;
}

/* For a timeout that did not recur. The case is run with the full timeout to see how long it takes:
 * twice if the worker is new, since a first call may be all start-up. */
static bool confirm_timeout(td_runner *runner, bool stored, td_failure *failure, td_error *error) {
    td_verdict verdict = {0};
    int runs = td_target_calls(runner->target) == 0 ? 2 : 1;
    for (; runs > 0 && verdict.kind == TD_KIND_NONE; runs--) {
        if (!td_runner_run(runner, &failure->c, 0, &verdict, error)) {
            return false;
        }
    }
    if (verdict.kind != TD_KIND_NONE) {
        failure->kind = TD_KIND_UNSTABLE;
        failure->verdict = verdict;
        return td_measure_rate(runner, failure, error);
    }
    double waited = failure->verdict.hung_for;
    if (waited == 0) {
        failure->verdict = verdict; /* only the short timeout (trial/timeout.h) expired */
        return true;
    }
    if (runner->timeouts.given <= 0 && waited <= TD_SLOW_FACTOR * runner->outcome.seconds) {
        dismiss(failure, "a slow case outlasted the timeout once, which is now longer");
        return true;
    }
    return confirm_hang_or_kill(runner, stored, failure, error);
}

/* For a case that passed in a new worker: the failure needs earlier calls, or comes by chance. */
static bool confirm_after_pass(td_runner *runner, const td_case *c, const td_verdict *seen,
                               const td_call_log *log, td_failure *failure, td_error *error) {
    /* Replaying the calls before a SIGKILL could exhaust the machine's memory again and again, and
     * a target that hangs by chance would hang during the replay. */
    bool hangs_by_chance = seen->kind == TD_KIND_TIMEOUT && runner->options.lost->hangs > 1;
    if (!td_find_history(runner, c, seen, seen->killed || hangs_by_chance ? NULL : log, failure,
                         error)) {
        return false;
    }
    if (failure->kind == TD_KIND_HISTORY) {
        return true;
    }
    bool stored = c->found.kind == TD_KIND_UNSTABLE;
    if (seen->kind == TD_KIND_TIMEOUT) {
        return confirm_timeout(runner, stored, failure, error);
    }
    if (seen->killed) {
        return confirm_hang_or_kill(runner, stored, failure, error);
    }
    failure->kind = TD_KIND_UNSTABLE;
    return td_measure_rate(runner, failure, error);
}

bool td_confirm(td_runner *runner, const td_case *c, const td_verdict *seen, const td_call_log *log,
                td_failure *failure, td_error *error) {
    td_case alone = *td_case_call(c, seen->call);
    alone.before = NULL;
    alone.before_count = 0;
    alone.guard = seen->guard;
    memset(alone.expect, 0, sizeof alone.expect);
    *failure = (td_failure){.verdict = *seen};
    td_verdict again;
    if (!td_case_copy(&failure->c, &alone, error) ||
        !td_runner_run(runner, &alone, TD_RUN_NEW_WORKER | TD_RUN_SHORT_TIMEOUT, &again, error)) {
        return false;
    }
    /* The short timeout must not turn a failure of another kind into a hang. */
    if (again.kind == TD_KIND_NONE || (again.kind == TD_KIND_TIMEOUT && seen->kind != again.kind)) {
        return confirm_after_pass(runner, c, seen, log, failure, error);
    }
    failure->kind = again.kind;
    failure->verdict = again;
    failure->verdict.hung_for = fmax(seen->hung_for, again.hung_for);
    return !td_kind_is_numeric(again.kind) || td_retry_wrong_values(runner, failure, error);
}
