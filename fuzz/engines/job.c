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
    bool excusable = td_known_find(job->campaign->options.runner.known, c, verdict->kind);
    td_whereabouts where =
        excusable ? TD_OUTSIDE : td_ledger_locate(ledger, sighting.c, 1U << verdict->kind);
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

bool td_job_avoids_all_known(const td_job *job) {
    return !within_ration(job, job->excused);
}

/* The first line that takes the case; if `whole`, one that excuses every kind. */
static td_known_line *known_line(const td_job *job, const td_case *c, bool whole) {
    const td_known *known = job->campaign->options.runner.known;
    for (int i = 0; known && !job->probing && i < known->count; i++) {
        td_known_line *line = &known->lines[i];
        if ((!whole || td_known_line_excuses_all(line)) && td_known_line_takes(line, c)) {
            return line;
        }
    }
    return NULL;
}

/* Until a hang is a finding, or a known line expects one, every call gets the full timeout. */
static bool may_expect_hangs(td_job *job, const td_case *c) {
    td_ledger *ledger = &job->campaign->ledger;
    unsigned symptoms = 0;
    pthread_mutex_lock(&ledger->lock);
    for (int i = 0; i < ledger->count; i++) {
        symptoms |= ledger->at[i]->symptoms;
    }
    pthread_mutex_unlock(&ledger->lock);
    return (symptoms >> TD_KIND_TIMEOUT & 1) ||
           td_known_find(job->campaign->options.runner.known, c, TD_KIND_TIMEOUT);
}

void td_job_note_avoided(td_job *job, const td_case *c) {
    td_known_line *line = known_line(job, c, false);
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
    if (known_line(job, c, true)) {
        td_job_note_avoided(job, c);
        return true;
    }
    pthread_mutex_lock(&campaign->lock);
    job->novel = td_tally_add(&campaign->tally, job->runner, c, verdict);
    td_known_line *line = known_line(job, c, false);
    if (line && !verdict->declined) {
        ++*(verdict->kind == TD_KIND_NONE ? &line->passed : &line->mismatched);
    }
    pthread_mutex_unlock(&campaign->lock);
    job->ran = true;
    job->passed = verdict->kind == TD_KIND_NONE && !verdict->declined;
    if (job->passed) {
        td_ledger_note_pass(&campaign->ledger, c);
    }
    return verdict->kind == TD_KIND_NONE || on_failure(job, c, verdict, index, error);
}

void td_job_dismiss(td_job *job, const td_case *c, const td_failure *failure,
                    td_known_line *excuse) {
    td_known_line *line = known_line(job, c, false);
    pthread_mutex_lock(&job->campaign->lock);
    td_tally_dismiss(&job->campaign->tally, c,
                     failure->verdict.kind == TD_KIND_NONE ? &failure->verdict : &(td_verdict){0});
    if (line) {
        line->mismatched--;
        td_known_line_count(excuse ? excuse : line, failure->kind);
    }
    pthread_mutex_unlock(&job->campaign->lock);
}

bool td_job_try(td_job *job, const td_case *c, int64_t index, td_error *error) {
    td_runner *runner = job->runner;
    if (known_line(job, c, !td_job_avoids_all_known(job)) || steers_round(job, c, index)) {
        td_job_note_avoided(job, c);
        return true;
    }
    td_verdict verdict;
    int64_t effort = runner->effort;
    unsigned flags = TD_RUN_UNNAMED | (may_expect_hangs(job, c) ? TD_RUN_HASTY : 0);
    if (!td_runner_run(runner, c, flags, &verdict, error)) {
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
