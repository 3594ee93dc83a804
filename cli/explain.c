/* `tilediff explain`: diagnoses one failing case, without shrinking it. */
#include "cli/one_case.h"
#include "cli/report/json_report.h"
#include "core/clock.h"

static bool report(const td_arguments *arguments, const td_runner *runner,
                   const td_failure *failure, const td_verdict *verdict, double seconds,
                   td_error *error) {
    const char *path = arguments->operands[0];
    if (arguments->json) {
        return td_json_print(
            stdout, td_json_of_one_case(failure, verdict, path, &runner->options, seconds), error);
    }
    td_print_one_case("explain", failure, verdict, path, &runner->options);
    return true;
}

static td_exit explain(const td_arguments *arguments, td_runner *runner, td_case *c,
                       td_error *error) {
    double started = td_now();
    td_verdict verdict;
    td_triage_result result = {0};
    const td_failure *failure = &result.failure;
    bool ok = td_replay(runner, c, &verdict, error);
    if (ok && verdict.kind != TD_KIND_NONE) {
        td_triage_request request = {c, &verdict, .diagnosis_effort = TD_THOROUGH_DIAGNOSIS};
        ok = td_triage(runner, &request, &result, error);
        verdict = failure->verdict;
    }
    ok = ok && report(arguments, runner, failure, &verdict, td_now() - started, error);
    td_case_free(&result.failure.c);
    return ok ? td_exit_of_run(!verdict.declined, failure->kind != TD_KIND_NONE)
              : td_exit_of_error(error);
}

static td_exit run(const td_arguments *arguments, td_error *error) {
    return td_with_one_case("explain", arguments, explain, error);
}

const td_command td_explain_command = {
    "explain",
    "CASE [FLAG...]",
    "Say what is wrong in a failing case, and which parameters matter",
    TD_TARGET_FLAGS "minimise-time set threads ",
    "  tilediff explain finding.json --target ./libmine.so\n",
    run};
