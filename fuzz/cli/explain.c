#include "core/clock.h"
#include "fuzz/cli/case_list.h"
#include "fuzz/diagnose/diagnose.h"
#include "fuzz/report/json.h"
#include "fuzz/report/text.h"
#include "fuzz/trial/replay.h"

static bool report(const td_arguments *arguments, const td_runner *runner,
                   const td_failure *failure, const td_verdict *verdict, double seconds,
                   td_error *error) {
    const char *path = arguments->operands[0];
    if (arguments->json) {
        return td_json_print(
            stdout, td_json_of_one_case(failure, verdict, path, &runner->options, seconds), error);
    }
    if (failure->kind != TD_KIND_NONE) {
        td_print_failure(stdout, failure, path, &runner->options);
    } else {
        fputs(verdict->declined ? "Nothing to explain: the target declines the case: "
                                : "Nothing to explain: the case passes",
              stdout);
        td_print_plain(stdout, verdict->declined ? verdict->message : "", "  ");
        fputc('\n', stdout);
    }
    return true;
}

static td_exit explain(const td_arguments *arguments, td_runner *runner, const td_case *c,
                       td_error *error) {
    double started = td_now();
    td_verdict verdict;
    td_failure named = {0};
    td_failure shown = {0};
    bool ok = td_replay(runner, c, &verdict, error);
    if (ok && verdict.kind != TD_KIND_NONE) {
        ok = td_name_replayed(runner, c, &verdict, &(td_past){0}, &named, error);
        shown = td_as_in_file(&named, c, &verdict);
    }
    ok = ok && td_diagnose(runner, &shown, TD_THOROUGH_DIAGNOSIS, error) &&
         report(arguments, runner, &shown, &verdict, td_now() - started, error);
    td_case_free(&named.c);
    return ok ? td_exit_of_run(!verdict.declined, shown.kind != TD_KIND_NONE)
              : td_exit_of_error(error);
}

static td_exit run(const td_arguments *arguments, td_error *error) {
    td_runner_options options;
    td_case c;
    if (arguments->operand_count != 1) {
        td_fail(error, "explain takes one case file");
        return TD_EXIT_BAD_INPUT;
    }
    td_runner *runner =
        td_sole_runner_options(arguments, &options, error) ? td_runner_open(&options, error) : NULL;
    bool loaded =
        runner && td_load_case(&c, arguments->operands[0], arguments, &runner->space, error);
    td_exit status = loaded ? explain(arguments, runner, &c, error) : td_exit_of_error(error);
    if (loaded) {
        td_case_free(&c);
    }
    td_runner_close(runner);
    return status;
}

const td_command td_explain_command = {
    "explain",
    "CASE [FLAG...]",
    "Say what is wrong in a failing case, and which parameters matter",
    TD_TARGET_FLAGS "set threads ",
    "  tilediff explain tilediff-out/conv2d-wrong-value-d159fb99.json --target ./libmine.so\n",
    run};
