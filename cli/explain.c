#include "cli/one_case.h"
#include "cli/report/json.h"
#include "core/clock.h"
#include "fuzz/triage/diagnose/diagnose.h"
#include "fuzz/triage/replay.h"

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
    td_failure named = {0};
    td_failure shown = {0};
    bool ok = td_replay(runner, c, &verdict, error);
    if (ok && verdict.kind != TD_KIND_NONE) {
        ok = td_name_replayed(runner, c, &verdict, &(td_past){0}, &named, error);
        shown = td_as_in_file(&named, c, &verdict);
        verdict = named.kind == TD_KIND_NONE ? named.verdict : verdict;
    }
    ok = ok && td_diagnose(runner, &shown, TD_THOROUGH_DIAGNOSIS, error) &&
         report(arguments, runner, &shown, &verdict, td_now() - started, error);
    td_case_free(&named.c);
    return ok ? td_exit_of_run(!verdict.declined, shown.kind != TD_KIND_NONE)
              : td_exit_of_error(error);
}

static td_exit run(const td_arguments *arguments, td_error *error) {
    return td_with_one_case("explain", arguments, explain, error);
}

const td_command td_explain_command = {
    "explain",
    "CASE [FLAG...]",
    "Say what is wrong in a failing case, and which parameters matter",
    TD_TARGET_FLAGS "set threads ",
    "  tilediff explain finding.json --target ./libmine.so\n",
    run};
