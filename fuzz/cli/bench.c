#include <math.h>
#include <string.h>

#include "fuzz/cli/case_list.h"
#include "fuzz/report/json.h"
#include "fuzz/report/text.h"
#include "fuzz/trial/replay.h"
#include "opt/peak.h"

/* Targets take turns, so that a noisy spell on the machine hits them alike. */
enum { ROUNDS = 3 };
#define SECONDS_PER_ROUND 0.1

typedef struct {
    td_runner *runner;
    double seconds; /* on the current case; 0 if it has no time */
    double log_shares, log_ratios;
    int shares, ratios;
} contender;

typedef struct {
    const td_arguments *arguments;
    contender at[TD_MAX_REPEATS];
    int count;
    double peak;
    cJSON *report, *results, *findings;
} contest;

/* Wrong values get the name that `replay` gives them, where a plain call shows them too. */
static bool report_failure(contest *self, td_runner *runner, const td_case *c,
                           const td_verdict *seen, const char *path, td_error *error) {
    td_failure named = {0};
    bool ok = !td_kind_is_of_values(seen->kind) ||
              td_confirm(runner, c, seen, &(td_past){0}, &named, error);
    if (ok) {
        td_failure shown = td_kind_is_of_values(named.kind)
                               ? td_as_in_file(&named, c, seen)
                               : (td_failure){.c = *c, .kind = seen->kind, .verdict = *seen};
        td_json_add_failure(self->findings, &shown, path, &runner->options);
        td_print_failure(self->arguments->json ? stderr : stdout, &shown, path, &runner->options);
    }
    td_case_free(&named.c);
    return ok;
}

static bool time_once(contest *self, contender *who, const td_case *c, const char *path,
                      bool *timed, td_error *error) {
    td_verdict verdict;
    if (!td_runner_bench(who->runner, c, SECONDS_PER_ROUND, &verdict, error)) {
        return false;
    }
    *timed = verdict.kind == TD_KIND_NONE && !verdict.declined;
    double seconds = who->runner->outcome.seconds;
    who->seconds = !*timed ? 0 : who->seconds > 0 ? fmin(who->seconds, seconds) : seconds;
    verdict.call = c->before_count;
    return verdict.kind == TD_KIND_NONE ||
           report_failure(self, who->runner, c, &verdict, path, error);
}

static void record(contest *self, contender *who, const char *path, double flops) {
    const char *target = who->runner->options.target.spec;
    double share = who->seconds > 0 ? flops / who->seconds / self->peak : 0;
    double ratio = who->seconds > 0 ? self->at[0].seconds / who->seconds : 0;
    if (who->seconds > 0) {
        cJSON *result = td_json_append(self->results);
        td_json_add_text(result, "case", path);
        td_json_add_text(result, "target", target);
        cJSON_AddNumberToObject(result, "seconds", who->seconds);
        cJSON_AddNumberToObject(result, "gflops", flops / who->seconds / 1e9);
        cJSON_AddNumberToObject(result, "share_of_peak", share);
        who->log_shares += log(share);
        who->shares++;
        who->log_ratios += ratio > 0 ? log(ratio) : 0;
        who->ratios += ratio > 0;
    }
    if (self->arguments->json) {
        return;
    }
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    printf("%-28s %-14s", who == self->at ? name : "", target);
    if (who->seconds > 0) {
        printf(" %10.3f %9.1f %7.0f%%", 1e3 * who->seconds, flops / who->seconds / 1e9,
               100 * share);
        printf(self->count > 1 && ratio > 0 ? " %8.2fx\n" : "\n", ratio);
    } else {
        puts("   declined or failed");
    }
    fflush(stdout);
}

static bool bench_case(contest *self, const td_case *c, const char *path, td_error *error) {
    bool timed[TD_MAX_REPEATS];
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < self->count; i++) {
            self->at[i].seconds = round == 0 ? 0 : self->at[i].seconds;
            if ((round == 0 || timed[i]) &&
                !time_once(self, &self->at[i], c, path, &timed[i], error)) {
                return false;
            }
        }
    }
    td_operands operands;
    td_shape_operands(&c->shape, c->dtype, &operands);
    for (int i = 0; i < self->count; i++) {
        record(self, &self->at[i], path, 2 * (double)operands.work);
    }
    return true;
}

static void print_means(const contest *self) {
    for (const contender *who = self->at; who < self->at + self->count; who++) {
        if (who->shares > 0) {
            printf("%-28s %-14s %28.0f%%", who == self->at ? "geometric mean" : "",
                   who->runner->options.target.spec, 100 * exp(who->log_shares / who->shares));
            printf(self->count > 1 && who->ratios ? " %8.2fx\n" : "\n",
                   exp(who->log_ratios / who->ratios));
        }
    }
}

static bool bench_all(contest *self, const td_case_list *list, td_error *error) {
    self->peak = td_opt_fma_peak();
    cJSON_AddNumberToObject(self->report, "peak_gflops", self->peak / 1e9);
    if (!self->arguments->json) {
        printf("One core's FMA peak in f32: %.1f GFLOP/s\n\n%-28s %-14s %10s %9s %8s%s\n",
               self->peak / 1e9, "case", "target", "ms", "GFLOP/s", "of peak",
               self->count > 1 ? "     speed" : "");
    }
    for (int i = 0; i < list->count; i++) {
        td_case c;
        if (!td_load_case(&c, list->paths[i], self->arguments, &self->at[0].runner->space, error)) {
            return false;
        }
        bool ok = bench_case(self, &c, list->paths[i], error);
        td_case_free(&c);
        if (!ok) {
            return false;
        }
    }
    if (!self->arguments->json) {
        print_means(self);
    }
    return true;
}

static bool open_targets(contest *self, td_error *error) {
    do {
        td_runner_options options;
        td_runner *runner = td_runner_options_of(self->arguments, self->count, &options, error)
                                ? td_runner_open(&options, error)
                                : NULL;
        if (!runner) {
            return false;
        }
        runner->peer = self->at[0].runner;
        self->at[self->count++].runner = runner;
    } while (self->count < self->arguments->targets.count);
    return true;
}

static td_exit run(const td_arguments *arguments, td_error *error) {
    contest self = {.arguments = arguments, .report = cJSON_CreateObject()};
    self.results = cJSON_AddArrayToObject(self.report, "results");
    self.findings = cJSON_AddArrayToObject(self.report, "findings");
    td_case_list list = {0};
    bool ok = open_targets(&self, error) &&
              td_case_list_of(&list, arguments, &self.at[0].runner->space, error) &&
              bench_all(&self, &list, error);
    td_exit status =
        td_exit_of_run(cJSON_GetArraySize(self.results), cJSON_GetArraySize(self.findings));
    if (ok && arguments->json) {
        ok = td_json_print(stdout, self.report, error);
    } else {
        cJSON_Delete(self.report);
    }
    for (int i = 0; i < self.count; i++) {
        td_runner_close(self.at[i].runner);
    }
    td_case_list_free(&list);
    return ok ? status : td_exit_of_error(error);
}

const td_command td_bench_command = {
    "bench",
    "PATH... [FLAG...]",
    "Time one or more targets on case files, and check their results",
    TD_TARGET_FLAGS "set threads ",
    "  tilediff bench corpus/models/conv2d\n"
    "  tilediff bench corpus/models/conv2d --target opt --target opt:scalar --set dtype=f16\n",
    run};
