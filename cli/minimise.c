/* `tilediff minimise`: shrinks one failing case, and writes it as a case file or as a test. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/emit/emit.h"
#include "cli/one_case.h"
#include "cli/overwrite_check.h"
#include "cli/report/json_report.h"
#include "cli/report/text_report.h"
#include "core/case_file.h"
#include "core/clock.h"

/* case.json gives case.min.json. */
static void output_path(const td_arguments *arguments, const char *suffix, char *path,
                        size_t size) {
    const char *input = arguments->operands[0];
    size_t length = strlen(input);
    length -= length > 5 && strcasecmp(input + length - 5, ".json") == 0 ? 5 : 0;
    if (arguments->output) {
        snprintf(path, size, "%s", arguments->output);
    } else {
        snprintf(path, size, "%.*s%s", (int)length, input, suffix);
    }
}

/* Replaces an existing file only if -o names it and it is not a case file. */
static bool save(const td_arguments *arguments, const td_emitter *emitter, const td_runner *runner,
                 const td_case *c, const char *path, td_error *error) {
    bool replaces = arguments->output && !td_would_replace_case(path);
    td_file_writer *write_file = replaces ? td_file_write : td_file_create;
    bool saved = false;
    if (emitter) {
        saved = td_emit(emitter, runner, c, path, write_file, error);
    } else if (replaces || !td_file_would_replace(path)) {
        saved = td_case_write(c, path, error);
    } else {
        char *text = td_case_print(c, error);
        saved = text && write_file(path, text, strlen(text), error);
        free(text);
    }
    if (!saved && !replaces && !error->ours && td_file_would_replace(path)) {
        td_append(error->text, sizeof error->text, "; remove it, or name another file with -o");
    }
    return saved;
}

static bool report(const td_arguments *arguments, const td_runner *runner,
                   const td_failure *failure, const td_verdict *verdict, const char *path,
                   double seconds, td_error *error) {
    /* With --emit no case file is written, so the report names the one that was given. */
    const char *case_path = arguments->emit ? arguments->operands[0] : path;
    bool emitted = arguments->emit && !verdict->declined;
    if (arguments->json) {
        cJSON *object = td_json_of_one_case(failure, verdict, case_path, &runner->options, seconds);
        if (emitted) {
            td_json_add_text(object, "test", path);
        }
        return td_json_print(stdout, object, error);
    }
    td_print_one_case("minimise", failure, verdict, case_path, &runner->options);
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
    td_triage_result result = {0};
    td_failure *failure = &result.failure;
    const td_emitter *emitter =
        arguments->emit ? td_emitter_for(arguments->emit, &runner->options, error) : NULL;
    if (arguments->emit && !emitter) {
        return td_exit_of_error(error);
    }
    if (!emitter) {
        runner->options.set_count = 0; /* the saved case includes the --set changes */
    }
    output_path(arguments, emitter ? emitter->suffix : ".min.json", path, sizeof path);
    bool ok = td_replay(runner, c, &verdict, error);
    if (ok && verdict.kind != TD_KIND_NONE) {
        td_triage_request request = {c, &verdict, .minimise = true,
                                     .diagnosis_effort = TD_QUICK_DIAGNOSIS};
        ok = td_triage(runner, &request, &result, error);
        verdict = failure->verdict;
    }
    if (ok && failure->kind != TD_KIND_NONE) {
        char *note = failure->c.note; /* swapped, so that the smaller case keeps the user's note */
        failure->c.note = c->note;
        c->note = note;
        ok = save(arguments, emitter, runner, &failure->c, path, error);
    } else if (ok && emitter && !verdict.declined) {
        ok = save(arguments, emitter, runner, c, path, error);
    }
    ok = ok && report(arguments, runner, failure, &verdict, path, td_now() - started, error);
    td_case_free(&failure->c);
    return ok ? td_exit_of_run(!verdict.declined, failure->kind != TD_KIND_NONE)
              : td_exit_of_error(error);
}

static td_exit run(const td_arguments *arguments, td_error *error) {
    return td_with_one_case("minimise", arguments, minimise, error);
}

const td_command td_minimise_command = {
    "minimise",
    "CASE [FLAG...]",
    "Make a failing case as small and plain as it can be",
    TD_TARGET_FLAGS "output set emit minimise-time ",
    "  tilediff minimise big.json --target ./libmine.so -o small.json\n"
    "  tilediff minimise big.json --target ./libmine.so --emit c -o test.c\n"
    "  tilediff minimise big.json --target mine.py --emit pytest -o test_mine.py\n",
    run};
