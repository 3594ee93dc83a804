/* `tilediff trace`: saves the timeline of a kernel that uses tilediff/pipe.h. The pipeline
 * simulator, in the target's process, writes the trace to a memory file, which an environment
 * variable names, and this command copies it to the output. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/one_case.h"
#include "cli/report/json_report.h"
#include "cli/report/text_report.h"
#include "core/clock.h"
#include "core/file.h"
#include "core/text.h"
#include "opt/pipe/trace.h"

enum { MAX_TRACE_BYTES = 1 << 28 };

typedef struct {
    bool written;
    double steps, omitted;
} trace_counts;

/* Saves the trace only if it is complete: if it has its last member, "otherData". */
static bool save_trace(const char *output, trace_counts *saved, td_error *error) {
    static const char key[] = "\n\"otherData\":";
    size_t length = 0;
    char *text = td_file_read(getenv(TDP_TRACE_VARIABLE), MAX_TRACE_BYTES, &length, error);
    if (!text) {
        return false;
    }
    const char *end = strstr(text, key);
    cJSON *counts = end ? cJSON_Parse(end + strlen(key)) : NULL;
    *saved =
        (trace_counts){counts != NULL, cJSON_GetNumberValue(cJSON_GetObjectItem(counts, "steps")),
                       cJSON_GetNumberValue(cJSON_GetObjectItem(counts, "omitted"))};
    td_utf8_repair(text);
    bool ok = !saved->written || td_file_write(output, text, length, error);
    cJSON_Delete(counts);
    free(text);
    return ok;
}

static bool print_json(cJSON *report, const char *output, const trace_counts *saved,
                       td_error *error) {
    if (saved->written) {
        td_json_add_text(report, "trace", output);
        cJSON_AddNumberToObject(report, "steps", saved->steps);
        cJSON_AddNumberToObject(report, "omitted", saved->omitted);
    }
    return td_json_print(stdout, report, error);
}

static void print_text(const td_arguments *arguments, const td_runner *runner,
                       const td_failure *failure, const trace_counts *saved) {
    if (failure->kind != TD_KIND_NONE) {
        td_print_failure(stdout, failure, arguments->operands[0], &runner->options);
    }
    if (saved->written) {
        td_print_plain(stdout, arguments->output, "");
        printf(": %.0f steps", saved->steps);
        if (saved->omitted > 0) {
            printf(", of which it holds the last %d", TDP_TRACE_STEPS);
        }
        puts("; open it in Perfetto");
    } else if (failure->verdict.declined) {
        fputs("No trace: the target declines the case: ", stdout);
        td_print_plain(stdout, failure->verdict.message, "  ");
        fputc('\n', stdout);
    } else {
        puts("No trace: the target did not finish a checked run of tilediff/pipe.h");
    }
}

static td_exit trace(const td_arguments *arguments, td_runner *runner, td_case *c,
                     td_error *error) {
    double started = td_now();
    td_verdict verdict;
    trace_counts saved;
    if (!td_tuning_add(&c->tuning, "executor", "checked", error) ||
        !td_runner_run(runner, c, 0, &verdict, error) ||
        !save_trace(arguments->output, &saved, error)) {
        return td_exit_of_error(error);
    }
    td_failure failure = {.c = *c, .kind = verdict.kind, .verdict = verdict};
    if (!saved.written && failure.kind == TD_KIND_NONE && !verdict.declined) {
        td_fail(error, "%s wrote no trace: only a checked run of a tilediff/pipe.h kernel does",
                runner->options.target.spec);
        return TD_EXIT_BAD_INPUT;
    }
    if (!arguments->json) {
        print_text(arguments, runner, &failure, &saved);
    } else if (!print_json(td_json_of_one_case(&failure, &verdict, arguments->operands[0],
                                               &runner->options, td_now() - started),
                           arguments->output, &saved, error)) {
        return td_exit_of_error(error);
    }
    return td_exit_of_run(!verdict.declined, failure.kind != TD_KIND_NONE);
}

static td_exit run(const td_arguments *arguments, td_error *error) {
    if (!arguments->output) {
        td_fail(error, "trace takes one case file, and -o FILE");
        return TD_EXIT_BAD_INPUT;
    }
    char path[64];
    int memory_file = memfd_create("tilediff-trace", MFD_CLOEXEC);
    snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)getpid(), memory_file);
    if (memory_file < 0 || setenv(TDP_TRACE_VARIABLE, path, 1) != 0) {
        td_fail_system(error, "cannot make room for a trace");
        return TD_EXIT_BROKEN;
    }
    td_exit status = td_with_one_case("trace", arguments, trace, error);
    close(memory_file);
    return status;
}

const td_command td_trace_command = {
    "trace",
    "CASE -o FILE [FLAG...]",
    "Write a checked run's pipes and events as a Chrome trace, for Perfetto",
    TD_TARGET_FLAGS "output set ",
    "  tilediff trace case.json -o trace.json --set chip=tiny\n"
    "  tilediff trace case.json -o trace.json --set chip=a2 --set cores=2\n",
    run};
