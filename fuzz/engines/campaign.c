#include "fuzz/engines/campaign.h"

#include <string.h>

#include "core/clock.h"
#include "core/integer.h"
#include "fuzz/diagnose/diagnose.h"
#include "fuzz/minimise/minimise.h"

#define WASTE_ALLOWED_AT_FIRST INT64_C(600000000)

enum { AUDIT_ONE_IN = 64, STILL_RUN_ONE_IN = 16 };

static const char *const engine_names[] = {"builtin", "libfuzzer", "afl"};
const td_vocabulary td_engines = {"engine", TD_COUNT(engine_names), engine_names};

static uint64_t hash_words(uint64_t hash, const char *const *words, int count) {
    for (int i = 0; i < count; i++) {
        for (const char *letter = words[i]; letter && *letter; letter++) {
            hash = td_hash(hash, (unsigned char)*letter);
        }
        hash = td_hash(hash, 0);
    }
    return td_hash(hash, (uint64_t)count);
}

uint32_t td_campaign_name(const td_campaign_options *options) {
    const td_runner_options *runner = &options->runner;
    const char *texts[] = {runner->target.spec, runner->target.python, runner->tolerance_text};
    const uint64_t numbers[] = {options->engine, options->seed, (uint64_t)options->shards,
                                options->space.ops, options->space.giants};
    uint64_t hash = hash_words(0, texts, TD_COUNT(texts));
    hash = hash_words(hash, runner->assumed, runner->assumed_count);
    hash = hash_words(hash, options->space.only, options->space.only_count);
    for (int i = 0; i < TD_COUNT(numbers); i++) {
        hash = td_hash(hash, numbers[i]);
    }
    return (uint32_t)hash;
}

bool td_campaign_open(td_campaign *campaign, const td_campaign_options *options, td_error *error) {
    memset(campaign, 0, sizeof *campaign);
    campaign->options = *options;
    campaign->options.runner.interrupted = options->interrupted;
    pthread_mutex_init(&campaign->lock, NULL);
    td_ledger_init(&campaign->ledger, options->out);
    td_runner *runner = campaign->runner = td_runner_open(&campaign->options.runner, error);
    bool ok = runner && td_tally_init(&campaign->tally, runner, error) &&
              td_space_init(&campaign->space, &runner->profile,
                            td_target_about(runner->target)->tuning, &options->space, error);
    campaign->started = td_now();
    return ok;
}

void td_campaign_close(td_campaign *campaign) {
    td_runner_close(campaign->runner);
    td_space_free(&campaign->space);
    td_ledger_free(&campaign->ledger);
    td_tally_free(&campaign->tally);
    pthread_mutex_destroy(&campaign->lock);
}

bool td_campaign_goes_on(td_campaign *campaign) {
    const td_campaign_options *options = &campaign->options;
    pthread_mutex_lock(&campaign->lock);
    campaign->seconds = td_now() - campaign->started;
    campaign->stopped |=
        *options->interrupted || (options->seconds > 0 && campaign->seconds >= options->seconds);
    options->on_progress(options->context, campaign);
    bool goes_on = !campaign->stopped;
    pthread_mutex_unlock(&campaign->lock);
    return goes_on;
}

void td_campaign_break(td_campaign *campaign, const td_error *error) {
    pthread_mutex_lock(&campaign->lock);
    campaign->error = campaign->broken ? campaign->error : *error;
    campaign->stopped = campaign->broken = true;
    pthread_mutex_unlock(&campaign->lock);
}

static bool within_ration(const td_job *job, int64_t spent) {
    return spent < WASTE_ALLOWED_AT_FIRST + job->useful / 3;
}

/* Only failures of values have a map. A minimised case is often one element, so the first one gets
 * a map too. */
static bool map_errors(td_runner *runner, td_finding *finding, const td_case *first,
                       td_error *error) {
    const td_verdict *verdict = &finding->failure.verdict;
    return verdict->comparison.kind == TD_KIND_NONE ||
           (td_heat_take(&finding->heat, runner, &finding->failure.c, verdict->guard, error) &&
            td_heat_take(&finding->first_heat, runner, first, verdict->guard, error));
}

/* A case that an interrupt left half minimised may have the cause of any finding that is alike. */
static bool may_be_half_a_repeat(const td_job *job, const td_sighting *sighting) {
    const td_ledger *ledger = &job->campaign->ledger;
    bool alike = false;
    for (int i = 0; i < ledger->count; i++) {
        alike |= ledger->at[i]->failure.c.shape.op == sighting->c->shape.op &&
                 (ledger->at[i]->symptoms >> sighting->symptom & 1);
    }
    return alike && td_runner_interrupted(job->runner);
}

/* The finding is on disk by now, and the other jobs go on meanwhile. */
static bool diagnose_and_tell(td_job *job, td_finding *finding, td_error *error) {
    td_campaign *campaign = job->campaign;
    td_failure failure = finding->failure;
    bool ok = td_diagnose(job->runner, &failure, TD_QUICK_DIAGNOSIS, error);
    pthread_mutex_lock(&campaign->lock);
    finding->failure.diagnosis = failure.diagnosis;
    campaign->options.on_finding(campaign->options.context, campaign, finding);
    pthread_mutex_unlock(&campaign->lock);
    return ok;
}

static bool file(td_job *job, td_failure *failure, const td_sighting *sighting, bool *is_new,
                 td_error *error) {
    td_campaign *campaign = job->campaign;
    td_finding *added = NULL;
    if (!td_failure_record(failure, job->runner, error)) {
        return false;
    }
    pthread_mutex_lock(&campaign->lock);
    bool has_its_one = campaign->options.fail_fast && campaign->ledger.count > 0;
    bool ok = has_its_one || may_be_half_a_repeat(job, sighting) ||
              td_ledger_file(&campaign->ledger, failure, sighting, &added, error);
    if (added) {
        campaign->stopped |=
            campaign->options.fail_fast || campaign->ledger.count == TD_MAX_FINDINGS;
    }
    pthread_mutex_unlock(&campaign->lock);
    *is_new = added != NULL;
    td_error later; /* a finding that could not be saved is still told, and that error stands */
    bool told = !added || (diagnose_and_tell(job, added, ok ? error : &later) && ok &&
                           map_errors(job->runner, added, sighting->c, error));
    return ok && told;
}

typedef struct {
    td_ledger *ledger;
    const td_case *from;
    const td_failure *end; /* of the first minimising */
} descent;

static bool is_known(void *context, const td_failure *failure) {
    return td_ledger_knows(((const descent *)context)->ledger, failure);
}

static bool would_slide(void *context, const td_case *c) {
    const descent *first = context;
    return td_ledger_would_slide(first->ledger, first->end, first->from, c);
}

/* A common fault that the simplest cases show swallows the others as they shrink. So a failure that
 * began far from it is minimised again, keeping clear of it, and stands alone if it ends far too.
 */
static bool minimise_apart(td_job *job, td_failure *failure, const td_case *from, td_error *error) {
    td_ledger *ledger = &job->campaign->ledger;
    descent first = {ledger, from, failure};
    td_failure apart = *failure;
    if (!td_case_copy(&apart.c, &failure->c, error)) {
        return false;
    }
    bool ok = td_minimise(job->runner, failure, &(td_guide){is_known, NULL, &first}, error);
    if (ok && failure->kind != TD_KIND_NONE && td_ledger_may_have_slid(ledger, failure, from)) {
        ok = td_minimise(job->runner, &apart, &(td_guide){is_known, would_slide, &first}, error);
        if (ok && apart.kind != TD_KIND_NONE &&
            td_ledger_may_have_slid(ledger, failure, &apart.c)) {
            td_failure slid = *failure;
            *failure = apart;
            apart = slid;
        }
    }
    td_case_free(&apart.c);
    return ok;
}

static bool investigate(td_job *job, const td_case *c, const td_verdict *verdict,
                        const td_sighting *sighting, td_error *error) {
    td_runner *runner = job->runner;
    int64_t effort = runner->effort;
    td_failure failure;
    bool is_new = false;
    job->campaign->investigating++;
    bool ok = td_confirm(runner, c, verdict, &job->past, &failure, error) &&
              minimise_apart(job, &failure, sighting->c, error) &&
              (failure.kind == TD_KIND_NONE || file(job, &failure, sighting, &is_new, error));
    if (failure.kind == TD_KIND_NONE) {
        pthread_mutex_lock(&job->campaign->lock);
        job->campaign->tally.failed--;
        pthread_mutex_unlock(&job->campaign->lock);
    }
    job->campaign->investigating--;
    td_case_free(&failure.c);
    td_target_refresh(runner->target);
    job->reminimised += is_new ? 0 : runner->effort - effort;
    return ok;
}

static bool on_failure(td_job *job, const td_case *c, const td_verdict *verdict, int64_t index,
                       td_error *error) {
    td_ledger *ledger = &job->campaign->ledger;
    td_sighting sighting = {td_case_call(c, verdict->call),
                            verdict->kind, index, td_now() - job->campaign->started};
    td_whereabouts where = td_ledger_locate(ledger, sighting.c, 1U << verdict->kind);
    bool audited = where == TD_NEAR || index % AUDIT_ONE_IN == 0;
    if (where == TD_OUTSIDE || (audited && within_ration(job, job->reminimised))) {
        return investigate(job, c, verdict, &sighting, error);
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
