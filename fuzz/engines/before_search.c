/* What a campaign (campaign.h) runs before its search: cases for each line of the known-failures
 * file (trial/known.h), and the stored cases of --corpus. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/case_file.h"
#include "core/clock.h"
#include "fuzz/engines/job.h"
#include "fuzz/generate/case_metrics.h"
#include "fuzz/generate/generate.h"

/* The limits on testing one --known line. Effort is in estimated nanoseconds. The seconds apply
 * only under --time. */
enum { MOST_CASES = 1000, MOST_MISMATCHES = 4, LINE_EFFORT = 500000000, LINE_SECONDS = 10 };

/* Runs the case and counts it for `line`. A failure that no line covers becomes a finding. */
static bool try_known_case(td_job *job, td_known_line *line, const td_case *c, int64_t index,
                           td_error *error) {
    td_verdict verdict;
    bool is_warm = td_target_calls(job->runner->target) > 0;
    double began = td_now();
    if (!td_runner_run(job->runner, c, TD_RUN_SKIP_PRECISION_CHECK, &verdict, error)) {
        return false;
    }
    if (verdict.kind == TD_KIND_NONE) {
        line->passed += !verdict.declined;
        if (is_warm && !verdict.declined) {
            td_schedule_spend(&job->schedule, c, td_now() - began);
        }
        return true;
    }
    td_triage_result result;
    bool ok =
        td_triage(job->runner, &(td_triage_request){c, &verdict, .log = &job->log}, &result, error);
    if (ok) {
        td_known_line_count(line, result.failure.kind);
    }
    td_case_free(&result.failure.c);
    return ok && (result.outcome != TD_TRIAGE_NEW || td_job_judge(job, c, &verdict, index, error));
}

/* Runs cases of `space` until one fails with a kind that the line covers. */
static bool run_known_cases(td_campaign *campaign, td_known_line *line, const td_space *space,
                            td_error *error) {
    td_runner *runner = campaign->runner;
    td_job job;
    td_job_init(&job, campaign, runner);
    double ends = td_now() + LINE_SECONDS;
    job.schedule =
        (td_schedule){.ends = campaign->options.seconds > 0 ? ends : 0, .keeps_all = true};
    int64_t limit = runner->effort + LINE_EFFORT;
    bool ok = true;
    for (int64_t index = 0;
         ok && index < MOST_CASES && line->failed == 0 && line->mismatched < MOST_MISMATCHES &&
         runner->effort < limit && (job.schedule.ends == 0 || td_now() < ends) &&
         td_campaign_should_continue(campaign);
         index++) {
        td_case c;
        ok = td_generate(space, campaign->options.seed, (uint64_t)index, &c, error);
        if (ok && td_known_line_takes(line, &c) && td_schedule_allows(&job.schedule, &c)) {
            ok = try_known_case(&job, line, &c, index, error) &&
                 td_call_log_follow(&job.log, runner->target, &c, error);
        }
        td_case_free(&c);
    }
    td_job_free(&job);
    td_target_restart_worker(runner->target);
    return ok;
}

static bool check_known_line(td_campaign *campaign, td_known_line *line, td_error *error) {
    td_runner *runner = campaign->runner;
    td_space_options options = campaign->options.space;
    const char **only = calloc((size_t)options.only_count + 1, sizeof *only);
    if (!only) {
        return td_fail_system(error, "cannot hold the words");
    }
    /* The line goes first, so that where both name a hint, the values of --only are drawn. */
    only[0] = line->words;
    for (int i = 0; i < options.only_count; i++) {
        only[i + 1] = options.only[i];
    }
    options.only = only;
    options.only_count++;
    td_space space = {0};
    bool ok = td_space_init(&space, &runner->profile, td_target_get_info(runner->target)->tuning,
                            &options, error);
    /* A line whose smallest case is beyond the limits is no error: it stays untested. */
    ok = ok ? space.count == 0 || run_known_cases(campaign, line, &space, error) : !error->ours;
    td_space_free(&space);
    free((void *)only);
    return ok;
}

bool td_check_known_lines(td_campaign *campaign, td_error *error) {
    const td_known *known = campaign->options.runner.known;
    for (int i = 0; known && i < known->count; i++) {
        if (!check_known_line(campaign, &known->lines[i], error)) {
            return td_fail_within(error, "%s:%d", known->path, known->lines[i].number);
        }
    }
    return true;
}

/* Whether the case sets each tuning hint that --only names to one of the values that it lists. */
static bool has_pinned_hints(const td_space *space, const td_case *c) {
    for (int i = 0; i < space->pinned.count; i++) {
        char list[TD_HINT_SIZE + 2], item[TD_HINT_SIZE + 2];
        const char *value = td_tuning_get(&c->tuning, space->pinned.at[i].name);
        snprintf(list, sizeof list, ",%s,", space->pinned.at[i].value);
        snprintf(item, sizeof item, ",%s,", value ? value : "");
        if (!strstr(list, item)) {
            return false;
        }
    }
    return true;
}

bool td_corpus_run(td_campaign *campaign, td_corpus_visitor *on_pass, void *context,
                   td_error *error) {
    const td_space *space = &campaign->space;
    td_job job;
    td_job_init(&job, campaign, campaign->runner);
    job.schedule.keeps_all = true;
    bool ok = true;
    for (int i = 0;
         ok && i < campaign->options.corpus.count && td_campaign_should_continue(campaign); i++) {
        td_case c;
        ok = td_case_read(&c, campaign->options.corpus.paths[i], space->limits, error);
        if (ok && td_space_domain(space, &c) && has_pinned_hints(space, &c)) {
            ok = td_job_try(&job, &c, i, error) &&
                 (!job.passed || !on_pass || on_pass(context, &job, &c, error));
        }
        td_case_free(&c);
    }
    td_job_free(&job);
    td_target_restart_worker(campaign->runner->target);
    return ok;
}

bool td_corpus_keep(const char *folder, const td_case *c, td_error *error) {
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s-%016" PRIx64 ".json", folder, c->shape.op->name,
                 td_case_hash(c)) >= (int)sizeof path) {
        return td_fail(error, "--corpus: the path is too long");
    }
    return access(path, F_OK) == 0 || td_case_write(c, path, error);
}
