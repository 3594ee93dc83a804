#include "fuzz/engines/job.h"

#include <math.h>
#include <stdlib.h>

#include "core/clock.h"

/* What each of td_job's budgets starts with, in estimated nanoseconds. */
enum { INITIAL_BUDGET = 600000000 };

/* Of the cases that only resemble an earlier hang or crash (TD_NEAR in triage/region.h), one in
 * this many is still run, to improve the estimate of which cases fail. */
enum { STILL_RUN_ONE_IN = 16 };

void td_job_init(td_job *job, td_campaign *campaign, td_runner *runner) {
    *job = (td_job){.campaign = campaign, .runner = runner};
    job->schedule.ends = td_campaign_ends(campaign);
    job->schedule.keeps_all = campaign->options.cases > 0;
}

void td_job_free(td_job *job) {
    td_call_log_free(&job->log);
    td_schedule_free(&job->schedule);
}

/* The effort since the runner's was `effort`, at the time `began`. Under --time the clock counts
 * too, since a slow target takes far longer than the estimate. */
static int64_t effort_since(const td_job *job, int64_t effort, double began) {
    double elapsed = job->schedule.ends > 0 && !job->schedule.keeps_all ? td_now() - began : 0;
    return (int64_t)fmax((double)(job->runner->effort - effort), 1e9 * elapsed);
}

static bool within_budget(const td_job *job, int64_t spent) {
    return spent < INITIAL_BUDGET + job->search_effort / 3;
}

td_proximity td_job_skip_threshold(const td_job *job) {
    if (within_budget(job, job->restart_effort)) {
        return TD_OUTSIDE;
    }
    bool far_over_budget = !within_budget(job, job->restart_effort / 2);
    return far_over_budget ? TD_NEAR : TD_INSIDE;
}

bool td_job_avoids_all_known(const td_job *job) {
    return !within_budget(job, job->known_effort);
}

/* The first --known line that selects the case; with `all_kinds`, the first such line without
 * `kind=`. While the lines are being tested, it returns NULL. */
static td_known_line *known_line(const td_job *job, const td_case *c, bool all_kinds) {
    const td_known *known = job->campaign->options.runner.known;
    for (int i = 0; known && !job->campaign->checking_known && i < known->count; i++) {
        td_known_line *line = &known->lines[i];
        if ((!all_kinds || td_known_line_covers_all_kinds(line)) && td_known_line_takes(line, c)) {
            return line;
        }
    }
    return NULL;
}

/* A line with `kind=` that has not failed costs nothing, so its cases still run. */
static td_known_line *line_to_avoid(const td_job *job, const td_case *c) {
    const td_known *known = job->campaign->options.runner.known;
    bool is_over_budget = td_job_avoids_all_known(job);
    for (int i = 0; known && !job->campaign->checking_known && i < known->count; i++) {
        td_known_line *line = &known->lines[i];
        if ((td_known_line_covers_all_kinds(line) || (is_over_budget && line->failed > 0)) &&
            td_known_line_takes(line, c)) {
            return line;
        }
    }
    return NULL;
}

static bool is_avoided(td_job *job, const td_case *c, int64_t index) {
    td_proximity threshold = td_job_skip_threshold(job);
    if (threshold == TD_NEAR && index % STILL_RUN_ONE_IN == 0) {
        threshold = TD_INSIDE;
    }
    return line_to_avoid(job, c) ||
           (threshold != TD_OUTSIDE &&
            td_findings_proximity(&job->campaign->findings, c, TD_FATAL_KINDS) >= threshold);
}

void td_job_note_avoided(td_job *job, const td_case *c) {
    td_known_line *line = line_to_avoid(job, c);
    line = line ? line : known_line(job, c, false);
    if (line) {
        line->avoided++;
    }
    pthread_mutex_lock(&job->campaign->lock);
    job->campaign->tally.avoided++;
    pthread_mutex_unlock(&job->campaign->lock);
    job->passed = false;
}

void td_job_note_passed_over(td_job *job) {
    pthread_mutex_lock(&job->campaign->lock);
    job->campaign->tally.passed_over++;
    pthread_mutex_unlock(&job->campaign->lock);
    job->passed = false;
}

/* The case may hang, so a warning names it. */
static void note_given_up(td_job *job, const td_case *c, double seconds) {
    char words[512], warning[TD_MESSAGE_SIZE] = "";
    td_case_text(c, words, sizeof words);
    td_append(warning, sizeof warning,
              "a slow call was given up after %.1f s to keep to --time, and was not judged: %s",
              seconds, words);
    pthread_mutex_lock(&job->campaign->lock);
    td_messages_add(&job->campaign->tally.warnings, warning);
    pthread_mutex_unlock(&job->campaign->lock);
    td_job_note_passed_over(job);
    td_call_log_clear(&job->log);
}

/* Corrects the counts of a failing case from the result of triage, and reports a new finding. */
static void record_triage(td_job *job, const td_case *c, const td_triage_result *result) {
    td_campaign *campaign = job->campaign;
    const td_failure *failure = &result->failure;
    td_known_line *line = result->known_line ? result->known_line : known_line(job, c, false);
    pthread_mutex_lock(&campaign->lock);
    if (result->outcome == TD_TRIAGE_HARMLESS || result->outcome == TD_TRIAGE_KNOWN) {
        bool has_passed = failure->verdict.kind == TD_KIND_NONE;
        td_tally_dismiss(&campaign->tally, c, has_passed ? &failure->verdict : &(td_verdict){0});
    } else if (result->finding) {
        campaign->options.on_finding(campaign->options.context, campaign, result->finding);
    }
    if (line && result->outcome == TD_TRIAGE_KNOWN) {
        line->failed++;
    } else if (line) {
        ++*(result->outcome == TD_TRIAGE_HARMLESS ? &line->passed : &line->mismatched);
    }
    pthread_mutex_unlock(&campaign->lock);
}

static bool triage(td_job *job, const td_case *c, const td_verdict *verdict, int64_t index,
                   td_error *error) {
    td_campaign *campaign = job->campaign;
    td_triage_request request = {.c = c,
                                 .verdict = verdict,
                                 .log = &job->log,
                                 .minimise = true,
                                 .diagnosis_effort = TD_QUICK_DIAGNOSIS,
                                 .findings = &campaign->findings,
                                 .index = index,
                                 .search_ends = td_campaign_ends(campaign),
                                 .seconds = td_now() - campaign->started,
                                 .check_duplicates = within_budget(job, job->duplicate_effort)};
    td_triage_result result;
    int64_t effort = job->runner->effort;
    double began = td_now();
    campaign->jobs_in_triage++;
    bool ok = td_triage(job->runner, &request, &result, error);
    campaign->jobs_in_triage--;
    record_triage(job, c, &result);
    if (result.outcome != TD_TRIAGE_NEW) {
        *(result.known_line ? &job->known_effort : &job->duplicate_effort) +=
            effort_since(job, effort, began);
    }
    td_case_free(&result.failure.c);
    return ok;
}

bool td_job_judge(td_job *job, const td_case *c, const td_verdict *verdict, int64_t index,
                  td_error *error) {
    td_campaign *campaign = job->campaign;
    if (known_line(job, c, true)) {
        td_job_note_avoided(job, c);
        return true;
    }
    job->passed = verdict->kind == TD_KIND_NONE && !verdict->declined;
    td_known_line *line = job->passed ? known_line(job, c, false) : NULL;
    pthread_mutex_lock(&campaign->lock);
    job->new_coverage = td_tally_add(&campaign->tally, job->runner, c, verdict);
    if (line) {
        line->passed++;
    }
    pthread_mutex_unlock(&campaign->lock);
    if (job->passed) {
        td_findings_note_pass(&campaign->findings, c);
    }
    return verdict->kind == TD_KIND_NONE || triage(job, c, verdict, index, error);
}

bool td_job_try(td_job *job, const td_case *c, int64_t index, td_error *error) {
    td_runner *runner = job->runner;
    if (is_avoided(job, c, index)) {
        td_job_note_avoided(job, c);
        return true;
    }
    if (!td_schedule_allows(&job->schedule, c)) {
        td_job_note_passed_over(job);
        return true;
    }
    /* Calls get the full timeout until a hang is a finding or a --known line expects one. */
    bool expects_hangs =
        td_findings_have_symptom(&job->campaign->findings, NULL, TD_KIND_TIMEOUT) ||
        td_known_find(runner->options.known, c, TD_KIND_TIMEOUT);
    bool restarts = td_target_calls(runner->target) == 0 && job->search_effort > 0;
    int64_t effort = runner->effort;
    bool is_warm = td_target_calls(runner->target) > 0, gave_up = false;
    double began = td_now();
    td_verdict verdict;
    unsigned flags = TD_RUN_SKIP_PRECISION_CHECK | (expects_hangs ? TD_RUN_SHORT_TIMEOUT : 0);
    if (!td_runner_run_before(runner, c, flags, job->schedule.ends, &gave_up, &verdict, error)) {
        return false;
    }
    bool is_fatal = verdict.kind != TD_KIND_NONE && td_target_calls(runner->target) == 0;
    *(is_fatal || restarts ? &job->restart_effort : &job->search_effort) +=
        effort_since(job, effort, began);
    if (is_warm && !is_fatal && !verdict.declined) {
        td_schedule_spend(&job->schedule, c, td_now() - began);
    }
    if (gave_up) {
        note_given_up(job, c, td_now() - began);
        return true;
    }
    return td_job_judge(job, c, &verdict, index, error) &&
           td_call_log_follow(&job->log, runner->target, c, error);
}

typedef struct {
    td_job job;
    td_job_body *body;
    void *context;
    int number;
    pthread_t thread;
} job_thread;

/* Ends every job. The first error is kept, unless it was only the interrupt. */
static void abort_campaign(td_campaign *campaign, const td_error *error) {
    pthread_mutex_lock(&campaign->lock);
    if (!campaign->has_error || campaign->error.interrupted) {
        campaign->error = *error;
    }
    campaign->has_error = true;
    pthread_mutex_unlock(&campaign->lock);
}

/* Job 0 uses the campaign's own runner, and each other job opens one. */
static void *run_job(void *context) {
    job_thread *self = context;
    td_campaign *campaign = self->job.campaign;
    td_error error = {0};
    td_job_init(&self->job, campaign,
                self->number == 0 ? campaign->runner
                                  : td_runner_open(&campaign->options.runner, &error));
    if (!self->job.runner || !self->body(self->context, &self->job, self->number, &error)) {
        abort_campaign(campaign, &error);
    }
    if (self->number > 0) {
        td_runner_close(self->job.runner);
    }
    td_job_free(&self->job);
    return NULL;
}

bool td_run_jobs(td_campaign *campaign, td_job_body *body, void *context, td_error *error) {
    int jobs = campaign->options.jobs;
    job_thread *threads = calloc((size_t)jobs, sizeof *threads);
    if (!threads) {
        return td_fail_system(error, "cannot start %d jobs", jobs);
    }
    threads[0] = (job_thread){{.campaign = campaign}, body, context, .number = 0};
    int started = 1;
    for (; started < jobs; started++) {
        job_thread *self = &threads[started];
        *self = (job_thread){{.campaign = campaign}, body, context, .number = started};
        if (pthread_create(&self->thread, NULL, run_job, self) != 0) {
            td_fail_system(error, "cannot start job %d", started + 1);
            abort_campaign(campaign, error);
            break;
        }
    }
    run_job(&threads[0]);
    for (int i = 1; i < started; i++) {
        pthread_join(threads[i].thread, NULL);
    }
    free(threads);
    pthread_mutex_lock(&campaign->lock);
    campaign->seconds = td_now() - campaign->started;
    pthread_mutex_unlock(&campaign->lock);
    *error = campaign->error;
    return !campaign->has_error;
}
