/* `tilediff replay`: runs case files on a target, and reports each one that fails or that the
 * target declines (does not support). */
#include "cli/case_files.h"
#include "cli/report/json_report.h"
#include "cli/report/results.h"
#include "cli/report/text_report.h"
#include "core/clock.h"

/* Later findings get no diagnosis, so that a corpus with many failures still replays quickly. For
 * the same reason, --minimise-time has a short default here. */
enum { MAX_DIAGNOSED = 5, DIAGNOSIS_SECONDS = 3 };

typedef struct {
    const td_arguments *arguments;
    td_runner *runner;
    td_case_list list;
    int current;
    td_call_log log;
    td_tally tally;
    td_known known;
    double case_started;
    td_kind kind; /* of the current case's failure */
    td_results results;
    int declined_findings; /* saved failures that the target claims to support, but declined */
    char untested[64];
} session;

static bool report_failure(session *self, const td_failure *failure, td_error *error) {
    return td_results_add_finding(&self->results, failure, self->list.paths[self->current],
                                  &self->runner->options, error);
}

/* Counts the case on each matching line of the --known file. Returns the line that expects it to
 * fail, or NULL. */
static const td_known_line *count_known(session *self, const td_case *c) {
    for (int i = 0; i < self->known.count; i++) {
        if (td_known_line_takes(&self->known.lines[i], c)) {
            td_known_line_count(&self->known.lines[i], self->kind);
        }
    }
    const td_known_line *line = td_known_find(&self->known, c, self->kind);
    if (line && !self->arguments->json) {
        fputs(self->kind == TD_KIND_NONE ? "passes, though known to fail: " : "known: ", stdout);
        td_print_plain(stdout, self->list.paths[self->current], "");
        printf(" (line %d)\n", line->number);
    }
    return line;
}

static bool report_result(session *self, const td_case *c, const td_verdict *verdict,
                          td_error *error) {
    const td_known_line *line = verdict->declined ? NULL : count_known(self, c);
    td_result result = {.path = self->list.paths[self->current],
                        .op = c->shape.op,
                        .verdict = verdict,
                        .excused = self->kind != TD_KIND_NONE,
                        .known = line ? line->reason : NULL,
                        .seconds = td_now() - self->case_started};
    if (verdict->kind == TD_KIND_NONE && !verdict->declined && verdict->message[0]) {
        td_warn(result.path, verdict->message);
    }
    return td_results_add(&self->results, &result, error);
}

/* Reruns a failure and reports it. If the target is not at fault, `verdict` becomes the rerun's. */
static bool triage(session *self, const td_case *c, td_verdict *verdict, td_error *error) {
    td_triage_request request = {
        c, verdict, .log = c->before_count > 0 ? NULL : &self->log, /* it ran in a fresh process */
        .diagnosis_effort = self->results.findings < MAX_DIAGNOSED ? TD_QUICK_DIAGNOSIS : 0};
    td_triage_result result;
    bool ok = td_triage(self->runner, &request, &result, error);
    self->kind = result.failure.kind;
    if (result.outcome == TD_TRIAGE_NEW) {
        ok = report_failure(self, &result.failure, error) && ok;
    } else if (result.outcome == TD_TRIAGE_KNOWN) {
        self->tally.failed--;
    } else if (ok) {
        *verdict = result.failure.verdict;
        td_tally_dismiss(&self->tally, c, verdict);
    }
    td_case_free(&result.failure.c);
    return ok;
}

static bool replay_one(session *self, const td_case *c, td_error *error) {
    /* Outputs stored under `expect` in the case file are checked against the reference too. */
    td_failure expect_failure = {.c = *c, .kind = TD_KIND_REFERENCE};
    td_verdict verdict;
    self->case_started = td_now();
    self->kind = TD_KIND_NONE;
    if (!td_judge_expect(&self->runner->expected, c, &expect_failure.verdict, error) ||
        !td_replay(self->runner, c, &verdict, error)) {
        return false;
    }
    td_tally_add(&self->tally, self->runner, c, &verdict);
    bool expect_differs = expect_failure.verdict.kind != TD_KIND_NONE;
    self->tally.failed += expect_differs && verdict.kind == TD_KIND_NONE;
    bool ok = (!expect_differs || report_failure(self, &expect_failure, error)) &&
              (verdict.kind == TD_KIND_NONE || triage(self, c, &verdict, error)) &&
              report_result(self, c, &verdict, error);
    self->declined_findings += verdict.declined && c->found.kind != TD_KIND_NONE &&
                               td_profile_match(&self->runner->profile, c);
    return ok && td_call_log_follow(&self->log, self->runner->target, c, error);
}

static bool replay_all(session *self, td_error *error) {
    for (self->current = 0; self->current < self->list.count; self->current++) {
        td_case c;
        if (!td_load_case(&c, self->list.paths[self->current], self->arguments,
                          &self->runner->space, error)) {
            return false;
        }
        bool ok = replay_one(self, &c, error);
        td_case_free(&c);
        if (!ok) {
            return td_fail_within(error, "%s", self->list.paths[self->current]);
        }
    }
    return true;
}

static bool summarise(session *self, double seconds, td_error *error) {
    int declined = self->declined_findings;
    if (declined > 0) {
        snprintf(self->untested, sizeof self->untested, "%d stored finding%s not tested", declined,
                 declined == 1 ? " was" : "s were");
    } else if (self->tally.cases == self->tally.unjudged_cases) {
        td_tally_why_untested(&self->tally, self->untested, sizeof self->untested);
    }
    cJSON *totals = cJSON_CreateObject();
    td_json_add_text(totals, "target", self->runner->options.target.spec);
    td_json_add_tally(totals, &self->tally, self->untested, seconds);
    td_json_add_known(totals, &self->known);
    if (!self->arguments->json) {
        td_messages_free(&self->tally.reasons); /* each was shown with its file */
        td_messages_free(&self->tally.warnings);
        td_print_totals(stdout, &self->tally, self->results.findings, self->untested, seconds);
        td_print_known(stdout, &self->known);
    }
    return td_results_write(&self->results, totals, error);
}

static td_exit run(const td_arguments *arguments, td_error *error) {
    double started = td_now();
    td_runner_options options;
    session self = {.arguments = arguments,
                    .results = td_results_new(stdout, arguments->json, arguments->junit)};
    if (td_single_target_options(arguments, &options, error) &&
        td_known_read(&self.known, arguments->known, error) &&
        td_list_case_operands(&self.list, arguments, error)) {
        options.known = &self.known;
        options.minimise_seconds =
            options.minimise_seconds > 0 ? options.minimise_seconds : DIAGNOSIS_SECONDS;
        self.runner = td_runner_open(&options, error);
        td_warn_of_target(self.runner);
    }
    bool ok = self.runner && td_tally_init(&self.tally, self.runner, error) &&
              td_check_set_flag(&self.list, arguments, &self.runner->space, error) &&
              replay_all(&self, error) && summarise(&self, td_now() - started, error);
    td_results_free(&self.results);
    td_case_list_free(&self.list);
    td_known_free(&self.known);
    td_call_log_free(&self.log);
    td_tally_free(&self.tally);
    td_runner_close(self.runner);
    return ok ? td_exit_of_run(!*self.untested, self.results.findings) : td_exit_of_error(error);
}

const td_command td_replay_cases_command = {
    "replay",
    "PATH... [FLAG...]",
    "Run case files, or folders of them",
    TD_TARGET_FLAGS "set threads junit known minimise-time ",
    "  tilediff replay corpus/regressions\n"
    "  tilediff replay corpus/models/conv2d --target ./libmine.so --set fill=normal\n",
    run};
