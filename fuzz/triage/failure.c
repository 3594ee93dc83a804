#include "fuzz/triage/failure.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/clock.h"
#include "core/integer.h"
#include "fuzz/generate/cost.h"
#include "fuzz/triage/history.h"
#include "fuzz/triage/retry.h"
#include "fuzz/trial/host.h"

enum { RATE_EFFORT = 400000000, FEW_RUNS = 24, MANY_RUNS = 400, FRESH_RUNS = 8 };

/* Repeats of one case: at a rate of one in 2,000, the most miss it once in 20,000 tries. */
enum { LEAST_REPEATS = 2000, MOST_REPEATS = 20000, REPEAT_SECONDS = 5 };
enum { REPEAT_EFFORT = 1000000000, NEW_WORKER_EFFORT = 2000000 };

static bool count_failures(td_runner *runner, td_failure *failure, int runs, unsigned flags,
                           td_error *error) {
    int64_t limit = runner->effort + RATE_EFFORT;
    failure->failed = failure->runs = 0;
    while (failure->runs < runs && (failure->runs < 2 || runner->effort < limit)) {
        td_verdict verdict;
        if (!td_runner_run(runner, &failure->c, flags | TD_RUN_HASTY, &verdict, error)) {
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
        /* Warm runs are cheap, but only fresh ones can tell chance from state. */
        for (int fresh = failure->kind == TD_KIND_HISTORY; fresh < 2; fresh++) {
            if (!count_failures(runner, failure, fresh ? FRESH_RUNS : FEW_RUNS,
                                fresh ? TD_RUN_FRESH : 0, error)) {
                return false;
            }
            if (failure->failed == failure->runs) {
                return true;
            }
        }
    }
    failure->kind = TD_KIND_UNSTABLE;
    bool ok = count_failures(runner, failure, MANY_RUNS, 0, error);
    if (failure->failed == 0 || failure->failed == failure->runs) {
        failure->runs++; /* the run that showed it to be unstable */
        failure->failed += failure->failed == 0;
    }
    return ok;
}

bool td_run_until_failure(td_runner *runner, const td_case *c, int *runs, td_verdict *verdict,
                          td_error *error) {
    int most = td_repeat_limit(c);
    double deadline = td_now() + REPEAT_SECONDS;
    *runs = 0;
    do {
        if (!td_runner_run(runner, c, c->before_count > 0 ? TD_RUN_FRESH : 0, verdict, error)) {
            return false;
        }
    } while (++*runs < most && verdict->kind == TD_KIND_NONE && !verdict->declined &&
             (*runs < LEAST_REPEATS || td_now() < deadline));
    return true;
}

int td_repeat_limit(const td_case *c) {
    int64_t cost = td_cost(&c->shape, c->dtype) + (c->before_count > 0 ? NEW_WORKER_EFFORT : 0);
    return (int)td_min(MOST_REPEATS, 1 + REPEAT_EFFORT / td_max(cost, 1));
}

/* Repeats a case, and makes it the failure's if it fails. */
static bool provoke(td_runner *runner, const td_case *c, td_failure *failure, td_error *error) {
    td_verdict verdict;
    td_case copy;
    int runs = 0;
    if (!td_run_until_failure(runner, c, &runs, &verdict, error)) {
        return false;
    }
    failure->runs = runs;
    if (verdict.kind == TD_KIND_NONE) {
        return true;
    }
    if (!td_case_copy(&copy, c, error)) {
        return false;
    }
    td_case_free(&failure->c);
    *failure = (td_failure){copy, TD_KIND_UNSTABLE, verdict, .failed = 1, .runs = runs};
    return true;
}

static void dismiss(td_failure *failure, const char *warning) {
    failure->kind = TD_KIND_NONE;
    td_verdict_clear(&failure->verdict);
    td_append(failure->verdict.message, sizeof failure->verdict.message, "%s", warning);
}

/* One hang or SIGKILL that does not recur may be the machine's doing. A second is the target's,
 * whether it comes in repeats of the case or anywhere else in the run. The profile's smallest case
 * is repeated first, since it makes the best reproducer of a fault that any call can meet. */
static bool name_lost_call(td_runner *runner, bool stored, td_failure *failure, td_error *error) {
    bool killed = failure->verdict.killed;
    atomic_int *count = killed ? &runner->options.lost->kills : &runner->options.lost->hangs;
    bool again = ++*count > 1 || stored || failure->failed > 0;
    const td_domain *domain = td_space_domain(&runner->space, &failure->c);
    failure->kind = TD_KIND_NONE;
    if (domain && !td_known_find(runner->options.known, &domain->simplest, TD_KIND_NONE) &&
        !td_known_find(runner->options.known, &failure->c, TD_KIND_NONE)) {
        td_failure simplest = {0};
        bool ok = provoke(runner, &domain->simplest, &simplest, error);
        if (ok && simplest.runs > 1 && simplest.verdict.kind == failure->verdict.kind) {
            td_case_free(&failure->c);
            *failure = simplest;
            ++*count;
            return true;
        }
        td_case_free(&simplest.c);
        if (!ok) {
            return false;
        }
    }
    if (!provoke(runner, &failure->c, failure, error)) {
        return false;
    }
    *count += failure->kind != TD_KIND_NONE;
    if (failure->kind == TD_KIND_NONE && again) {
        failure->kind = TD_KIND_UNSTABLE;
        failure->failed = 1;
        failure->runs++;
    } else if (failure->kind == TD_KIND_NONE) {
        runner->patience.hang_seen &= killed;
        dismiss(failure, killed ? "a user, a scheduler or a lack of memory killed a worker "
                                  "(SIGKILL); its case then passed. A second kill is a finding"
                                : "a call gave no answer, as when the machine stalls; its case "
                                  "then passed. A second such call is a finding");
    }
    return true;
}

/* A timeout after which the case answered. It is tried with the full timeout, and in a warm worker,
 * since the time of a worker's first call may be all start-up. */
static bool name_timeout(td_runner *runner, bool stored, td_failure *failure, td_error *error) {
    td_verdict verdict = {0};
    bool cold = td_target_calls(runner->target) == 0;
    for (int call = 0; call <= cold && verdict.kind == TD_KIND_NONE; call++) {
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
    if (waited > 0 &&
        (runner->patience.given > 0 || waited > TD_SLOW_FACTOR * runner->outcome.seconds)) {
        return name_lost_call(runner, stored, failure, error);
    }
    if (waited > 0) {
        dismiss(failure, "a slow case outlasted the timeout once, which is now longer");
    } else {
        failure->verdict = verdict; /* the timeout was a short one */
    }
    return true;
}

bool td_confirm(td_runner *runner, const td_case *c, const td_verdict *seen, const td_past *past,
                td_failure *failure, td_error *error) {
    td_case alone = *td_case_call(c, seen->call);
    alone.before = NULL;
    alone.before_count = 0;
    alone.guard = seen->guard;
    memset(alone.expect, 0, sizeof alone.expect);
    *failure = (td_failure){.verdict = *seen};
    td_verdict again;
    if (!td_case_copy(&failure->c, &alone, error) ||
        !td_runner_run(runner, &alone, TD_RUN_FRESH | TD_RUN_HASTY, &again, error)) {
        return false;
    }
    if (again.kind != TD_KIND_NONE &&
        (again.kind != TD_KIND_TIMEOUT || seen->kind == TD_KIND_TIMEOUT)) {
        failure->verdict = again;
        failure->verdict.hung_for = fmax(seen->hung_for, again.hung_for);
        failure->kind = again.kind;
        return !td_kind_is_of_values(again.kind) || td_name_values(runner, failure, error);
    }
    /* Replaying the past of a SIGKILL could exhaust the machine's memory again and again, and a
     * target that hangs by chance would hang on the way. */
    bool hangs_by_chance = seen->kind == TD_KIND_TIMEOUT && runner->options.lost->hangs > 1;
    if (!td_find_history(runner, c, seen, seen->killed || hangs_by_chance ? &(td_past){0} : past,
                         failure, error)) {
        return false;
    }
    bool stored = c->found.kind == TD_KIND_UNSTABLE;
    if (failure->kind == TD_KIND_HISTORY) {
        return true;
    }
    if (seen->kind == TD_KIND_TIMEOUT) {
        return name_timeout(runner, stored, failure, error);
    }
    if (seen->killed) {
        return name_lost_call(runner, stored, failure, error);
    }
    failure->kind = TD_KIND_UNSTABLE;
    return td_measure_rate(runner, failure, error);
}

bool td_is_rare(const td_failure *failure) {
    return failure->kind == TD_KIND_UNSTABLE && failure->runs > TD_RARE_ONE_IN * failure->failed;
}

void td_failure_words(const td_failure *failure, char *text, size_t size) {
    const char *symptom = td_kinds.names[failure->verdict.kind];
    int earlier = failure->c.before_count;
    text[0] = '\0';
    if (failure->kind == TD_KIND_HISTORY) {
        td_append(text, size, "passes alone, but after %d earlier call%s gives %s: ", earlier,
                  earlier == 1 ? "" : "s", symptom);
    } else if (failure->kind == TD_KIND_UNSTABLE) {
        td_append(text, size, "%d of %d runs fail, with %s: ", failure->failed, failure->runs,
                  symptom);
    }
    td_append(text, size, "%s", failure->verdict.message);
}

bool td_failure_record(td_failure *failure, const td_runner *runner, td_error *error) {
    char message[2 * TD_MESSAGE_SIZE];
    char cpu[128];
    td_failure_words(failure, message, sizeof message);
    td_cpu_name(cpu, sizeof cpu);
    td_found *found = &failure->c.found;
    const char *texts[] = {runner->options.target.spec, td_target_about(runner->target)->version,
                           cpu, message};
    char **fields[] = {&found->target, &found->version, &found->cpu, &found->message};
    found->kind = failure->kind;
    for (int i = 0; i < TD_COUNT(fields); i++) {
        free(*fields[i]);
        *fields[i] = strdup(texts[i]);
        if (!*fields[i]) {
            return td_fail_system(error, "cannot record a finding");
        }
    }
    return true;
}
