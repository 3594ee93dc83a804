#include "fuzz/trial/failure.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz/trial/history.h"
#include "fuzz/trial/host.h"
#include "fuzz/trial/retry.h"

enum { RATE_EFFORT = 400000000, FEW_RUNS = 24, MANY_RUNS = 400, FRESH_RUNS = 8 };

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

/* A failure that neither a fresh worker nor the earlier calls bring back. */
static bool name_elusive(td_runner *runner, td_failure *failure, td_error *error) {
    bool timed_out = failure->verdict.kind == TD_KIND_TIMEOUT;
    if (timed_out) {
        /* A warm call, since the time of a worker's first one may be all start-up. */
        td_verdict verdict;
        bool cold = td_target_calls(runner->target) == 0;
        for (int call = 0; call <= cold; call++) {
            if (!td_runner_run(runner, &failure->c, 0, &verdict, error)) {
                return false;
            }
        }
        if (verdict.kind == TD_KIND_NONE && runner->outcome.seconds > 0.1) {
            return true; /* slow, not hung */
        }
    }
    failure->kind = TD_KIND_UNSTABLE;
    if (!td_measure_rate(runner, failure, error)) {
        return false;
    }
    if (timed_out && failure->failed < 3) {
        failure->kind = TD_KIND_NONE; /* a busy machine stalls now and then */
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
        failure->kind = again.kind;
        return !td_kind_is_of_values(again.kind) || td_name_values(runner, failure, error);
    }
    return td_find_history(runner, c, seen, past, failure, error) &&
           (failure->kind == TD_KIND_HISTORY || name_elusive(runner, failure, error));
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
