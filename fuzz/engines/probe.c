#include "fuzz/engines/probe.h"

#include "core/clock.h"
#include "fuzz/engines/job.h"
#include "fuzz/generate/generate.h"

/* For each line; the effort is in td_cost's units. */
enum { MOST_CASES = 1000, MOST_MISMATCHES = 4, EFFORT = 500000000 };

typedef struct {
    td_job job;
    td_known_line *line;
    td_space space; /* the campaign's, narrowed to the line */
    int64_t index;
} probe;

static bool fetch_earlier(void *context, int back, td_case *c, td_error *error) {
    const probe *self = context;
    return td_generate(&self->space, self->job.campaign->options.seed,
                       (uint64_t)(self->index - back), c, error);
}

static bool take_failure(probe *self, const td_case *c, const td_verdict *verdict,
                         td_error *error) {
    td_runner *runner = self->job.runner;
    td_failure named;
    bool ok = td_confirm(runner, c, verdict, &self->job.past, &named, error);
    /* Chance can pass for a steady failure, and the other way round. */
    if (ok && named.kind != TD_KIND_NONE && !(self->line->kinds >> named.kind & 1)) {
        ok = td_measure_rate(runner, &named, error);
    }
    if (ok) {
        td_known_line_count(self->line, named.kind);
    }
    if (ok && named.kind != TD_KIND_NONE && !td_known_find(runner->options.known, c, named.kind)) {
        ok = td_job_judge(&self->job, c, verdict, self->index, error);
    }
    td_case_free(&named.c);
    td_target_refresh(runner->target);
    return ok;
}

static bool try_case(probe *self, const td_case *c, td_error *error) {
    td_verdict verdict;
    if (!td_runner_run(self->job.runner, c, TD_RUN_UNNAMED, &verdict, error)) {
        return false;
    }
    if (verdict.kind != TD_KIND_NONE) {
        return take_failure(self, c, &verdict, error);
    }
    self->line->passed += !verdict.declined;
    return true;
}

static bool run_cases(probe *self, td_error *error) {
    td_campaign *campaign = self->job.campaign;
    td_runner *runner = self->job.runner;
    int64_t limit = runner->effort + EFFORT;
    bool ok = true;
    for (; ok && self->index < MOST_CASES && self->line->failed == 0 &&
           self->line->mismatched < MOST_MISMATCHES && runner->effort < limit &&
           td_campaign_goes_on(campaign);
         self->index++) {
        td_case c;
        ok = fetch_earlier(self, 0, &c, error) &&
             (!td_known_line_takes(self->line, &c) || try_case(self, &c, error));
        td_case_free(&c);
        self->job.past.count = td_target_calls(runner->target) == 0 ? 0 : self->job.past.count + 1;
    }
    td_target_refresh(runner->target);
    return ok;
}

static bool probe_line(td_campaign *campaign, td_known_line *line, td_error *error) {
    td_runner *runner = campaign->runner;
    probe self = {.job = {campaign, runner, .past = {0, fetch_earlier, &self}, .probing = true},
                  .line = line};
    td_profile narrowed;
    bool ok = td_profile_copy(&narrowed, &runner->profile, error) &&
              td_profile_narrow(&narrowed, line->words, error) &&
              td_space_init(&self.space, &narrowed, td_target_about(runner->target)->tuning,
                            &campaign->options.space, error);
    /* A line whose smallest case is beyond the limits stays untested. */
    ok =
        ok ? self.space.count == 0 || run_cases(&self, error) : !error->ours && !error->interrupted;
    td_space_free(&self.space);
    td_profile_free(&narrowed);
    return ok;
}

bool td_probe_known(td_campaign *campaign, td_error *error) {
    const td_known *known = campaign->options.runner.known;
    for (int i = 0; known && i < known->count; i++) {
        if (!probe_line(campaign, &known->lines[i], error)) {
            return td_fail_within(error, "%s:%d", known->path, known->lines[i].number);
        }
    }
    pthread_mutex_lock(&campaign->lock);
    campaign->started = td_now();
    campaign->probing = false;
    pthread_mutex_unlock(&campaign->lock);
    return true;
}
