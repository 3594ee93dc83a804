/* `tilediff bench`: times targets on case files, against the CPU's peak FMA and copy rates, and
 * checks their outputs. */
#include <math.h>
#include <string.h>

#include "cli/case_files.h"
#include "cli/report/json_report.h"
#include "cli/report/text_report.h"
#include "core/dtype.h"
#include "opt/simd/peak.h"

/* Targets take turns, so that a burst of other load slows them all equally. */
enum { ROUNDS = 3 };
#define SECONDS_PER_ROUND 0.1

/* What one call must do. Each tensor's bytes count once. */
typedef struct {
    double flops, bytes, threads;
} workload;

typedef struct {
    double log_sum;
    int count;
} geometric_mean;

typedef struct {
    td_runner *runner;
    double seconds; /* on the current case; 0 if it has no time */
    geometric_mean share_of_peak, share_of_copy, speedup;
} timed_target;

typedef struct {
    const td_arguments *arguments;
    timed_target at[TD_MAX_REPEATS];
    int count;
    double fma_peak, copy_peak; /* of one core: FLOP/s, and bytes a second */
    cJSON *report, *results, *findings;
} session;

/* td_triage reruns a numeric failure to classify it, and a SIGKILL to see whether the target caused
 * it. Other failures are reported as seen, since they may need the benchmark's repeated calls. */
static bool report_failure(session *self, td_runner *runner, const td_case *c,
                           const td_verdict *seen, const char *path, td_error *error) {
    td_triage_result result = {.outcome = TD_TRIAGE_NEW};
    bool ok = !(td_kind_is_numeric(seen->kind) || seen->killed) ||
              td_triage(runner, &(td_triage_request){.c = c, .verdict = seen}, &result, error);
    if (ok && result.outcome == TD_TRIAGE_HARMLESS) {
        td_warn(path, result.failure.verdict.message);
    } else if (ok) {
        td_failure failure = td_kind_is_numeric(result.failure.kind)
                                 ? result.failure
                                 : (td_failure){.c = *c, .kind = seen->kind, .verdict = *seen};
        cJSON_AddItemToArray(self->findings, td_json_of_failure(&failure, path, &runner->options));
        td_print_failure(self->arguments->json ? stderr : stdout, &failure, path, &runner->options);
    }
    td_case_free(&result.failure.c);
    return ok;
}

static bool time_once(session *self, timed_target *target, const td_case *c, const char *path,
                      bool first, bool *timed, td_error *error) {
    td_verdict verdict;
    if (!td_runner_bench(target->runner, c, SECONDS_PER_ROUND, &verdict, error)) {
        return false;
    }
    *timed = verdict.kind == TD_KIND_NONE && !verdict.declined;
    double seconds = target->runner->outcome.seconds;
    target->seconds = !*timed ? 0 : target->seconds > 0 ? fmin(target->seconds, seconds) : seconds;
    if (verdict.kind == TD_KIND_NONE && verdict.message[0] && (first || verdict.declined)) {
        td_warn(path, verdict.message);
    }
    verdict.call = c->before_count;
    return verdict.kind == TD_KIND_NONE ||
           report_failure(self, target->runner, c, &verdict, path, error);
}

static workload workload_of(const td_case *c) {
    td_operands operands;
    td_shape_operands(&c->shape, c->dtype, &operands);
    workload load = {.flops = 2 * (double)operands.work, .threads = td_tuning_threads(&c->tuning)};
    for (const td_operand *tensor = operands.at; tensor < operands.at + operands.count; tensor++) {
        if (tensor->rank > 0 && !tensor->in_place) {
            load.bytes += (double)tensor->count * td_format_of(tensor->dtype)->bytes;
        }
    }
    return load;
}

static void add_to_mean(geometric_mean *mean, double value) {
    if (value > 0) {
        mean->log_sum += log(value);
        mean->count++;
    }
}

static double value_of_mean(geometric_mean mean) {
    return mean.count > 0 ? exp(mean.log_sum / mean.count) : 0;
}

static void print_shares(const session *self, double share_of_peak, double share_of_copy,
                         double speedup) {
    printf(" %7.0f%% %7.0f%%", 100 * share_of_peak, 100 * share_of_copy);
    printf(self->count > 1 && speedup > 0 ? " %8.2fx\n" : "\n", speedup);
}

/* Cores share the memory bandwidth, so only the FMA peak grows with threads. */
static void record(session *self, timed_target *target, const char *path, workload load) {
    double flop_rate = load.flops / target->seconds, byte_rate = load.bytes / target->seconds;
    double share_of_peak = flop_rate / (self->fma_peak * load.threads);
    double share_of_copy = self->copy_peak > 0 ? byte_rate / self->copy_peak : 0;
    double speedup = self->at[0].seconds / target->seconds;
    add_to_mean(&target->share_of_peak, share_of_peak);
    add_to_mean(&target->share_of_copy, share_of_copy);
    add_to_mean(&target->speedup, speedup);

    cJSON *result = td_json_append(self->results);
    td_json_add_text(result, "case", path);
    td_json_add_text(result, "target", target->runner->options.target.spec);
    td_json_add_text(result, "version", td_target_get_info(target->runner->target)->version);
    cJSON_AddNumberToObject(result, "threads", load.threads);
    cJSON_AddNumberToObject(result, "seconds", target->seconds);
    cJSON_AddNumberToObject(result, "gflops", flop_rate / 1e9);
    cJSON_AddNumberToObject(result, "share_of_peak", share_of_peak);
    cJSON_AddNumberToObject(result, "bytes", load.bytes);
    cJSON_AddNumberToObject(result, "share_of_copy", share_of_copy);
    if (!self->arguments->json) {
        printf(" %10.3f %9.1f %7.1f", 1e3 * target->seconds, flop_rate / 1e9, byte_rate / 1e9);
        print_shares(self, share_of_peak, share_of_copy, speedup);
    }
}

static void report_case(session *self, const td_case *c, const char *path) {
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    for (timed_target *target = self->at; target < self->at + self->count; target++) {
        if (!self->arguments->json) {
            printf("%-28s %-14s%s", target == self->at ? name : "",
                   target->runner->options.target.spec,
                   target->seconds > 0 ? "" : "   declined or failed\n");
        }
        if (target->seconds > 0) {
            record(self, target, path, workload_of(c));
        }
    }
    fflush(stdout);
}

static bool bench_case(session *self, const td_case *c, const char *path, td_error *error) {
    bool timed[TD_MAX_REPEATS];
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < self->count; i++) {
            self->at[i].seconds = round == 0 ? 0 : self->at[i].seconds;
            if ((round == 0 || timed[i]) &&
                !time_once(self, &self->at[i], c, path, round == 0, &timed[i], error)) {
                return false;
            }
        }
    }
    report_case(self, c, path);
    return true;
}

static void print_means(const session *self) {
    for (const timed_target *target = self->at; target < self->at + self->count; target++) {
        if (target->share_of_peak.count > 0) {
            printf("%-28s %-14s %28s", target == self->at ? "geometric mean" : "",
                   target->runner->options.target.spec, "");
            print_shares(self, value_of_mean(target->share_of_peak),
                         value_of_mean(target->share_of_copy), value_of_mean(target->speedup));
        }
    }
}

static void measure_machine(session *self) {
    char cpu[256];
    td_cpu_name(cpu, sizeof cpu);
    self->fma_peak = td_opt_fma_peak();
    self->copy_peak = td_opt_copy_peak();
    td_json_add_text(self->report, "cpu", cpu);
    cJSON_AddNumberToObject(self->report, "peak_gflops", self->fma_peak / 1e9);
    cJSON_AddNumberToObject(self->report, "copy_gbytes", self->copy_peak / 1e9);
    if (!self->arguments->json) {
        printf("One core's peaks: %.1f GFLOP/s of FMA in f32, %.1f GB/s read and written by a "
               "copy\n\n%-28s %-14s %10s %9s %7s %8s %8s%s\n",
               self->fma_peak / 1e9, self->copy_peak / 1e9, "case", "target", "ms", "GFLOP/s",
               "GB/s", "of FMA", "of copy", self->count > 1 ? "     speed" : "");
    }
}

static bool bench_all(session *self, const td_case_list *list, td_error *error) {
    measure_machine(self);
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

static bool open_targets(session *self, td_error *error) {
    do {
        td_runner_options options;
        td_runner *runner = td_runner_options_of(self->arguments, self->count, &options, error)
                                ? td_runner_open(&options, error)
                                : NULL;
        if (!runner) {
            return false;
        }
        td_warn_of_target(runner);
        runner->peer = self->at[0].runner;
        self->at[self->count++].runner = runner;
    } while (self->count < self->arguments->targets.count);
    return true;
}

static td_exit run(const td_arguments *arguments, td_error *error) {
    session self = {.arguments = arguments, .report = cJSON_CreateObject()};
    self.results = cJSON_AddArrayToObject(self.report, "results");
    self.findings = cJSON_AddArrayToObject(self.report, "findings");
    td_case_list list = {0};
    bool ok = td_list_case_operands(&list, arguments, error) && open_targets(&self, error) &&
              td_check_set_flag(&list, arguments, &self.at[0].runner->space, error) &&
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
