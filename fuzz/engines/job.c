#include "fuzz/engines/job.h"

#include "core/clock.h"
#include "fuzz/engines/investigate.h"

#define WASTE_ALLOWED_AT_FIRST INT64_C(600000000)

enum { AUDIT_ONE_IN = 64, STILL_RUN_ONE_IN = 16 };

static bool within_ration(const td_job *job, int64_t spent) {
    return spent < WASTE_ALLOWED_AT_FIRST + job->useful / 3;
}

static bool on_failure(td_job *job, const td_case *c, const td_verdict *verdict, int64_t index,
                       td_error *error) {
    td_ledger *ledger = &job->campaign->ledger;
    td_sighting sighting = {td_case_call(c, verdict->call), verdict->kind, index,
                            td_now() - job->campaign->started};
    td_whereabouts where = td_ledger_locate(ledger, sighting.c, 1U << verdict->kind);
    bool audited = where == TD_NEAR || index % AUDIT_ONE_IN == 0;
    if (where == TD_OUTSIDE || (audited && within_ration(job, job->reminimised))) {
        return td_investigate(job, c, verdict, &sighting, error);
    }
    td_ledger_note_repeat(ledger, &sighting);
    return true;
}

td_whereabouts td_job_shuns(const td_job *job) {
    bool desperate = !within_ration(job, job->wasted / 2);
    return desperate ? TD_NEAR : within_ration(job, job->wasted) ? TD_OUTSIDE : TD_INSIDE;
}

/* Each hang or crash costs a worker, so once the ration is spent the search steers round them. */
static bool steers_round(td_job *job, const td_case *c, int64_t index) {
    td_whereabouts from = td_job_shuns(job);
    return from != TD_OUTSIDE && td_ledger_locate(&job->campaign->ledger, c, TD_COSTLY_KINDS) >=
                                     (index % STILL_RUN_ONE_IN == 0 ? TD_INSIDE : from);
}

static td_known_line *known_line(const td_job *job, const td_case *c) {
    return job->probing ? NULL
                        : td_known_find(job->campaign->options.runner.known, c, TD_KIND_NONE);
}

void td_job_note_avoided(td_job *job, const td_case *c) {
    td_known_line *line = known_line(job, c);
    if (line) {
        line->avoided++;
    }
    pthread_mutex_lock(&job->campaign->lock);
    job->campaign->tally.avoided++;
    pthread_mutex_unlock(&job->campaign->lock);
    job->ran = job->passed = false;
}

bool td_job_judge(td_job *job, const td_case *c, const td_verdict *verdict, int64_t index,
                  td_error *error) {
    td_campaign *campaign = job->campaign;
    if (known_line(job, c)) {
        td_job_note_avoided(job, c);
        return true;
    }
    pthread_mutex_lock(&campaign->lock);
    job->novel = td_tally_add(&campaign->tally, job->runner, c, verdict);
    pthread_mutex_unlock(&campaign->lock);
    job->ran = true;
    job->passed = verdict->kind == TD_KIND_NONE && !verdict->declined;
    if (job->passed) {
        td_ledger_note_pass(&campaign->ledger, c);
    }
    return verdict->kind == TD_KIND_NONE || on_failure(job, c, verdict, index, error);
}

bool td_job_try(td_job *job, const td_case *c, int64_t index, td_error *error) {
    td_runner *runner = job->runner;
    if (known_line(job, c) || steers_round(job, c, index)) {
        td_job_note_avoided(job, c);
        return true;
    }
    td_verdict verdict;
    int64_t effort = runner->effort;
    if (!td_runner_run(runner, c, TD_RUN_HASTY | TD_RUN_UNNAMED, &verdict, error)) {
        return false;
    }
    bool lost_worker = verdict.kind != TD_KIND_NONE && td_target_calls(runner->target) == 0;
    bool restarted = job->past.count == 0 && job->useful > 0;
    *(lost_worker || restarted ? &job->wasted : &job->useful) += runner->effort - effort;
    if (!td_job_judge(job, c, &verdict, index, error)) {
        return false;
    }
    job->past.count = td_target_calls(runner->target) == 0 ? 0 : job->past.count + 1;
    return true;
}
