#include <string.h>

#include "core/case_file.h"
#include "core/clock.h"
#include "fuzz/cli/case_list.h"
#include "fuzz/diagnose/diagnose.h"
#include "fuzz/emit/emit.h"
#include "fuzz/minimise/minimise.h"
#include "fuzz/report/json.h"
#include "fuzz/report/text.h"
#include "fuzz/trial/replay.h"

/* case.json gives case.min.json: the original is never replaced unless -o names it. */
static void output_path(const td_arguments *arguments, const char *suffix, char *path,
                        size_t size) {
    const char *input = arguments->operands[0];
    size_t length = strlen(input);
    length -= length > 5 && strcmp(input + length - 5, ".json") == 0 ? 5 : 0;
    if (arguments->output) {
        snprintf(path, size, "%s", arguments->output);
    } else {
        snprintf(path, size, "%.*s%s", (int)length, input, suffix);
    }
}

static bool report(const td_arguments *arguments, const td_runner *runner,
                   const td_failure *failure, const td_verdict *verdict, const char *path,
                   double seconds, td_error *error) {
    /* Beside a test, no case file is written: the one that was given reproduces the failure. */
    const char *case_path = arguments->emit ? arguments->operands[0] : path;
    bool emitted = arguments->emit && !verdict->declined;
    if (arguments->json) {
        cJSON *object = td_json_of_one_case(failure, verdict, case_path, &runner->options, seconds);
        if (emitted) {
            td_json_add_text(object, "test", path);
        }
        return td_json_print(stdout, object, error);
    }
    if (failure->kind != TD_KIND_NONE) {
        td_print_failure(stdout, failure, case_path, &runner->options);
    } else {
        fputs(verdict->declined ? "Nothing to minimise: the target declines the case: "
                                : "Nothing to minimise: the case passes",
              stdout);
        td_print_plain(stdout, verdict->declined ? verdict->message : "", "  ");
        fputc('\n', stdout);
    }
    if (emitted) {
        fputs("Wrote the test ", stdout);
        td_print_plain(stdout, path, "  ");
        fputc('\n', stdout);
    }
    return true;
}

static td_exit minimise(const td_arguments *arguments, td_runner *runner, td_case *c,
                        td_error *error) {
    double started = td_now();
    char path[PATH_MAX];
    td_verdict verdict;
    td_failure failure = {0};
    const td_emitter *emitter =
        arguments->emit ? td_emitter_for(arguments->emit, &runner->options, error) : NULL;
    if (arguments->emit && !emitter) {
        return td_exit_of_error(error);
    }
    output_path(arguments, emitter ? emitter->suffix : ".min.json", path, sizeof path);
    bool ok = td_replay(runner, c, &verdict, error);
    if (ok && verdict.kind != TD_KIND_NONE) {
        ok = td_confirm(runner, c, &verdict, &(td_past){0}, &failure, error) &&
             td_minimise(runner, &failure, &(td_guide){0}, error);
    }
    if (ok && failure.kind != TD_KIND_NONE) {
        char *note = failure.c.note;
        failure.c.note = c->note;
        c->note = note;
        ok = td_failure_record(&failure, runner, error) &&
             (emitter || td_case_write(&failure.c, path, error));
    }
    if (ok && emitter && !verdict.declined) {
        ok = td_emit(emitter, runner, failure.kind != TD_KIND_NONE ? &failure.c : c, path, error);
    }
    ok = ok && td_diagnose(runner, &failure, TD_QUICK_DIAGNOSIS, error) &&
         report(arguments, runner, &failure, &verdict, path, td_now() - started, error);
    td_case_free(&failure.c);
    return ok ? td_exit_of_run(!verdict.declined, failure.kind != TD_KIND_NONE)
              : td_exit_of_error(error);
}

static td_exit run(const td_arguments *arguments, td_error *error) {
    td_runner_options options;
    td_case c;
    if (arguments->operand_count != 1) {
        td_fail(error, "minimise takes one case file");
        return TD_EXIT_BAD_INPUT;
    }
    td_runner *runner =
        td_sole_runner_options(arguments, &options, error) ? td_runner_open(&options, error) : NULL;
    bool loaded =
        runner && td_load_case(&c, arguments->operands[0], arguments, &runner->space, error);
    if (loaded && !arguments->emit) {
        runner->options.set_count = 0; /* the file that is written has them applied */
    }
    td_exit status = loaded ? minimise(arguments, runner, &c, error) : td_exit_of_error(error);
    if (loaded) {
        td_case_free(&c);
    }
    td_runner_close(runner);
    return status;
}

const td_command td_minimise_command = {
    "minimise",
    "CASE [FLAG...]",
    "Make a failing case as small and plain as it can be",
    TD_TARGET_FLAGS "output set emit ",
    "  tilediff minimise big.json --target ./libmine.so -o small.json\n"
    "  tilediff minimise big.json --target ./libmine.so --emit c -o test.c\n"
    "  tilediff minimise big.json --target mine.py --emit pytest -o test_mine.py\n",
    run};
