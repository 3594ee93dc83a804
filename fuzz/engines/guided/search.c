/* A campaign in which each job runs libFuzzer or AFL++, and follows what it does. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/integer.h"
#include "fuzz/engines/guided/reader.h"
#include "fuzz/engines/job.h"

enum { IDLE_MICROSECONDS = 4000, EXPORT_SECONDS = 30 };

typedef struct {
    td_engine_files files;
    td_scratch scratch;
} guided_search;

static bool add_seed(void *context, const td_job *job, const td_case *c, td_error *error) {
    const guided_search *search = context;
    td_form form;
    td_form_encode(&job->campaign->space, c, &form);
    return td_scratch_add_seed(&search->scratch, &form, error);
}

static bool export_corpus(const td_campaign *campaign, const td_scratch *scratch, td_error *error) {
    const char *folder = campaign->options.corpus.folder;
    return !folder || td_scratch_export(scratch, &campaign->space, folder, error);
}

/* A record that was only begun belongs to a dead process once another follows or the engine ends.
 */
static bool has_record(td_reader *reader) {
    const td_board *board = reader->board;
    int64_t begun = board->begun;
    return begun > reader->at + 1 ||
           (begun > reader->at &&
            (reader->child.pid == 0 || board->records[reader->at % TD_RECORDS].state != TD_BEGUN));
}

/* Engines run their seeds, which the corpus has counted, and AFL++ repeats each new input. */
static bool is_repeat(const td_reader *reader) {
    const td_record *record = &reader->board->records[reader->at % TD_RECORDS];
    const td_record *last = &reader->board->records[(reader->at + TD_RECORDS - 1) % TD_RECORDS];
    return record->state == TD_PASSED &&
           ((last->state == TD_PASSED &&
             td_form_hash(&record->form) == td_form_hash(&last->form)) ||
            (reader->job->campaign->options.corpus.count > 0 &&
             td_scratch_is_seed(reader->child.scratch, &record->form)));
}

static bool restart(td_reader *reader, td_error *error) {
    const td_campaign_options *options = &reader->job->campaign->options;
    uint64_t seed = td_hash(td_hash(options->seed, (uint64_t)options->shard),
                            (uint64_t)(reader->at * options->jobs + reader->child.job));
    /* Its sites are addresses, which a new process moves. */
    memset(&reader->board->comparisons, 0, sizeof reader->board->comparisons);
    return td_child_start(&reader->child, seed, error);
}

static bool follow(td_reader *reader, td_error *error) {
    td_campaign *campaign = reader->job->campaign;
    int64_t started_at = -1, index = 0;
    double exported = td_now();
    bool ok = true;
    /* When the time is up, the cases that the engine has begun are still judged: one may hang. */
    for (int64_t last = INT64_MAX; ok;) {
        if (!td_campaign_goes_on(campaign)) {
            last = td_min(last, reader->board->begun);
            if (reader->at >= last || td_campaign_is_cut_short(campaign)) {
                break;
            }
        }
        if (has_record(reader)) {
            bool counts = !is_repeat(reader);
            if (counts && !td_campaign_next(campaign, &index)) {
                break;
            }
            ok = td_reader_take(reader, index, counts, error);
            reader->board->read = ++reader->at;
        } else if (reader->child.pid == 0) {
            ok = started_at == reader->at ? td_child_fail(&reader->child, error)
                                          : restart(reader, error);
            started_at = reader->at;
        } else if (reader->child.job == 0 && td_now() - exported > EXPORT_SECONDS) {
            ok = export_corpus(campaign, reader->child.scratch, error);
            exported = td_now();
        } else if (td_child_is_running(&reader->child)) {
            usleep(IDLE_MICROSECONDS);
        }
    }
    return ok;
}

static bool run_job(void *context, td_job *job, int number, td_error *error) {
    guided_search *search = context;
    td_reader reader = {.job = job, .child = {&search->files, &search->scratch, number, 0}};
    char path[PATH_MAX];
    td_child_path(&reader.child, "board", path);
    reader.board = td_board_open(path, error);
    bool ok = reader.board &&
              td_settings_write(&reader.board->settings, job->runner, &job->campaign->options.space,
                                error) &&
              follow(&reader, error);
    td_child_stop(&reader.child);
    td_runner_close(reader.sanitized.runner);
    td_board_close(reader.board);
    return ok;
}

/* An engine that cannot load the target would say so less clearly than its worker does. */
static bool check_loading(const td_campaign *campaign, const guided_search *search,
                          td_error *error) {
    td_target_options options = campaign->options.runner.target;
    options.worker = search->files.program;
    td_target *target = td_target_open(&options, error);
    td_target_close(target);
    return target || td_fail_within(error, "--engine %s", td_engines.names[search->files.engine]);
}

bool td_search_guided(td_campaign *campaign, td_error *error) {
    guided_search search = {0};
    bool ok = td_engine_files_find(&search.files, campaign->options.engine, error) &&
              check_loading(campaign, &search, error) && td_scratch_make(&search.scratch, error) &&
              td_corpus_run(campaign, add_seed, &search, error) &&
              (td_run_jobs(campaign, run_job, &search, error) || error->interrupted) &&
              export_corpus(campaign, &search.scratch, error);
    td_scratch_remove(&search.scratch);
    return ok;
}
