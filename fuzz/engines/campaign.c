#include "fuzz/engines/campaign.h"

#include <string.h>

#include "core/clock.h"
#include "core/integer.h"
#include "fuzz/engines/job.h"
#include "fuzz/generate/generate.h"

static const char *const engine_names[] = {"builtin", "libfuzzer", "afl"};
const td_vocabulary td_engines = {"engine", TD_COUNT(engine_names), engine_names};

static uint64_t hash_strings(uint64_t hash, const char *const *words, int count) {
    for (int i = 0; i < count; i++) {
        hash = td_hash(td_hash_text(hash, words[i] ? words[i] : ""), 0);
    }
    return td_hash(hash, (uint64_t)count);
}

uint32_t td_campaign_hash(const td_campaign_options *options) {
    const td_runner_options *runner = &options->runner;
    const char *texts[] = {runner->target.spec, runner->target.python, runner->tolerance_text};
    const uint64_t numbers[] = {options->engine, options->seed, (uint64_t)options->shards,
                                options->space.giants};
    uint64_t hash = hash_strings(0, texts, TD_COUNT(texts));
    hash = hash_strings(hash, runner->assumed, runner->assumed_count);
    hash = hash_strings(hash, options->space.only, options->space.only_count);
    for (int i = 0; i < TD_COUNT(numbers); i++) {
        hash = td_hash(hash, numbers[i]);
    }
    for (int op = 0; op < td_op_count(); op++) {
        if (td_op_set_has(&options->space.ops, op) || td_op_at(op)->source) {
            hash = td_hash(hash, td_op_hash(td_op_at(op)) +
                                     td_op_set_has(&options->space.ops, op) * TD_MAX_OPS);
        }
    }
    return (uint32_t)hash;
}

bool td_campaign_open(td_campaign *campaign, const td_campaign_options *options, td_error *error) {
    memset(campaign, 0, sizeof *campaign);
    campaign->options = *options;
    campaign->options.runner.target.interrupted = options->interrupted;
    campaign->options.runner.lost = &campaign->lost;
    campaign->checking_known = true;
    pthread_mutex_init(&campaign->lock, NULL);
    td_findings_init(&campaign->findings, options->out, options->fail_fast ? 1 : TD_MAX_FINDINGS);
    td_runner *runner = campaign->runner = td_runner_open(&campaign->options.runner, error);
    bool ok = runner && td_tally_init(&campaign->tally, runner, error) &&
              td_space_init(&campaign->space, &runner->profile,
                            td_target_get_info(runner->target)->tuning, &options->space, error);
    campaign->started = td_now();
    return ok;
}

void td_campaign_close(td_campaign *campaign) {
    td_runner_close(campaign->runner);
    td_space_free(&campaign->space);
    td_findings_free(&campaign->findings);
    td_tally_free(&campaign->tally);
    pthread_mutex_destroy(&campaign->lock);
}

bool td_campaign_is_cut_short(td_campaign *campaign) {
    pthread_mutex_lock(&campaign->lock);
    bool has_error = campaign->has_error;
    pthread_mutex_unlock(&campaign->lock);
    return has_error || *campaign->options.interrupted ||
           campaign->findings.count >= campaign->findings.limit;
}

bool td_campaign_should_continue(td_campaign *campaign) {
    const td_campaign_options *options = &campaign->options;
    pthread_mutex_lock(&campaign->lock);
    campaign->seconds = td_now() - campaign->started;
    bool out_of_time =
        options->seconds > 0 && !campaign->checking_known && campaign->seconds >= options->seconds;
    options->on_progress(options->context, campaign);
    pthread_mutex_unlock(&campaign->lock);
    return !out_of_time && !td_campaign_is_cut_short(campaign);
}

void td_campaign_why_untested(const td_campaign *campaign, char *text, size_t size) {
    const td_tally *tally = &campaign->tally;
    td_tally_why_untested(tally, text, size);
    bool is_tested = !text[0];
    for (int op = 0; op < td_op_count() && is_tested; op++) {
        const td_op_tally *of_op = &tally->ops[op];
        int64_t judged = of_op->cases - of_op->unjudged_cases;
        /* A target may decline an operator that nobody named, but a reference that judges nothing
         * must not pass beside others. It takes ten cases to see a tenth. */
        if (td_op_set_has(&campaign->options.space.ops, op)
                ? !td_is_tested(judged, of_op->declined + of_op->unjudged_cases)
                : of_op->unjudged_cases >= 10 && !td_is_tested(judged, of_op->unjudged_cases)) {
            td_append(text, size, "%s%s was not tested", text[0] ? ", " : "", td_op_at(op)->name);
        }
    }
}

double td_campaign_ends(const td_campaign *campaign) {
    double seconds = campaign->options.seconds;
    return seconds > 0 && !campaign->checking_known ? campaign->started + seconds : 0;
}

bool td_campaign_next(td_campaign *campaign, int64_t *index) {
    const td_campaign_options *options = &campaign->options;
    *index = atomic_fetch_add(&campaign->cases_taken, 1) * options->shards + options->shard;
    return options->cases == 0 || *index < options->cases;
}

/* The built-in engine: each job (a thread) generates the next case from its index and the seed. */
static bool run_generated_cases(void *context, td_job *job, int number, td_error *error) {
    (void)context, (void)number;
    td_campaign *campaign = job->campaign;
    const char *corpus = campaign->options.corpus.folder;
    bool ok = true;
    int64_t index = 0;
    while (ok && td_campaign_should_continue(campaign) && td_campaign_next(campaign, &index)) {
        td_case c;
        ok = td_generate(&campaign->space, campaign->options.seed, (uint64_t)index, &c, error) &&
             td_job_try(job, &c, index, error);
        if (ok && corpus && job->passed && job->new_coverage) {
            ok = td_corpus_keep(corpus, &c, error);
        }
        td_case_free(&c);
    }
    return ok;
}

bool td_campaign_run(td_campaign *campaign, td_error *error) {
    if (campaign->space.count == 0) {
        return true;
    }
    bool ok = td_check_known_lines(campaign, error);
    pthread_mutex_lock(&campaign->lock);
    campaign->started = td_now();
    campaign->checking_known = false;
    pthread_mutex_unlock(&campaign->lock);
    if (ok && campaign->options.engine == TD_ENGINE_BUILTIN) {
        ok = td_corpus_run(campaign, NULL, NULL, error) &&
             td_run_jobs(campaign, run_generated_cases, NULL, error);
    } else if (ok) {
        ok = td_search_guided(campaign, error);
    }
    return ok || error->interrupted;
}
