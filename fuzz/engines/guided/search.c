/* A coverage-guided campaign. Each job (engines/job.h) runs libFuzzer or AFL++ as a child process,
 * reads the record of each case from shared memory, and sends failures to triage/triage.h.
 *
 * An engine reruns and mutates every input that it keeps, so large ones would stall it. The job
 * therefore runs the generator's large cases itself, for half of the time. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/integer.h"
#include "fuzz/engines/guided/engine_process.h"
#include "fuzz/engines/guided/shared_state.h"
#include "fuzz/engines/job.h"
#include "fuzz/generate/case_metrics.h"
#include "fuzz/generate/generate.h"

/* The estimated nanoseconds of a case's overhead and of restarting the engine. */
enum { CASE_EFFORT = 100000, RESTART_EFFORT = 150000000 };
enum { LARGE_COST = 600000 }; /* the engines seldom keep a case of this td_cost (mutate.c) */
enum { INSTRUMENTED_SLOWDOWN = 50 };
enum { REPORT_SIZE = 16384, IDLE_MICROSECONDS = 4000, EXPORT_SECONDS = 30 };

/* One job's engine process, and how far its records have been read. */
typedef struct {
    td_job *job;
    td_job sanitized; /* reruns cases in the engine's instrumented program; opened on demand */
    td_job large;     /* runs the large cases, on the runner of `job` */
    uint64_t next_generated; /* the index from which it looks for the next one */
    double large_due;        /* when that may begin, on the clock of td_now */
    int small_in_a_row;      /* how many of the latest draws gave no large case */
    td_engine_process process;
    td_shared_state *shared;
    int64_t at; /* the number of the record being read */
    td_decoded_case decoded;
} engine_monitor;

/* Returns the record `back` places before the one being read. */
static const td_case_record *record_at(const engine_monitor *monitor, int64_t back) {
    return &monitor->shared->records[(monitor->at - back) % TD_RING_SIZE];
}

/* Copies the code paths of a record into the runner's outcome, where td_job_judge expects them. */
static void restore_paths(td_job *job, const td_case *c, const td_case_record *record) {
    const td_declared_words *names = &job->campaign->tally.ops[td_op_index(c->shape.op)].path_names;
    td_outcome *outcome = &job->runner->outcome;
    outcome->path_count = 0;
    for (int i = 0; i < names->count; i++) {
        if (record->paths[i / 64] >> i % 64 & 1) {
            outcome->paths[outcome->path_count++] = names->words[i];
        }
    }
}

/* The target can write to the record, so nothing in it is trusted. */
static void restore_verdict(const td_case_record *record, const td_case *c, td_verdict *verdict) {
    *verdict = (td_verdict){.comparison = record->comparison};
    if (record->state == TD_PASSED) {
        td_append(verdict->message, sizeof verdict->message, "%.255s", record->warning);
        return;
    }
    const td_verdict *seen = &record->verdict;
    verdict->kind = (td_kind)((unsigned)seen->kind % TD_KINDS);
    verdict->declined = verdict->kind == TD_KIND_NONE;
    verdict->guard = (td_guard)((unsigned)seen->guard % TD_GUARDS);
    verdict->call = (int)td_max(0, td_min(seen->call, c->before_count));
    memcpy(verdict->message, seen->message, sizeof verdict->message - 1);
    memcpy(verdict->printed, seen->printed, sizeof verdict->printed - 1);
}

static void verdict_from_sanitizer(const char *report, const td_case *c, td_verdict *verdict) {
    const char *summary = strstr(report, "SUMMARY: ");
    summary = summary ? summary + strlen("SUMMARY: ") : "the engine's process ended in this call";
    *verdict =
        (td_verdict){.kind = strstr(summary, "buffer-") ? TD_KIND_OUT_OF_BOUNDS : TD_KIND_CRASH,
                     .call = c->before_count,
                     .guard = c->guard};
    td_append(verdict->message, sizeof verdict->message, "%.*s", (int)strcspn(summary, "\n"),
              summary);
    td_verdict_keep_printed(verdict, report);
}

static bool open_sanitized(engine_monitor *monitor, td_error *error) {
    if (!monitor->sanitized.runner) {
        td_runner_options options = monitor->job->runner->options;
        options.target.worker = monitor->process.files->program;
        monitor->sanitized.campaign = monitor->job->campaign;
        monitor->sanitized.runner = td_runner_open(&options, error);
    }
    return monitor->sanitized.runner != NULL;
}

/* Judges a case during which the engine's process died. It is rerun in the ordinary worker first,
 * since `replay` uses that. A fault that only a sanitizer sees is rerun and minimised in the
 * instrumented program. If neither run fails, the sanitizer's report alone makes the finding. */
static bool judge_fatal_case(engine_monitor *monitor, const td_case *c, int64_t index,
                             td_error *error) {
    const td_case_record *record = record_at(monitor, 0);
    char report[REPORT_SIZE];
    td_engine_process_take_report(&monitor->process, record->pid, report, sizeof report);
    bool timed_out = !report[0] && td_now() >= record->deadline;
    td_scratch_drop_seed(monitor->process.scratch, &record->encoded);
    td_job *job = monitor->job;
    bool known = td_known_find(job->runner->options.known, c, TD_KIND_NONE);
    *(known ? &job->known_effort : &job->restart_effort) +=
        (int64_t)RESTART_EFFORT * (timed_out ? 4 : 1);
    td_verdict verdict;
    double limit = td_timeout_for(&job->runner->timeouts, td_size_of(c), false, false);
    bool gave_up = false;
    if (!td_runner_run_before(job->runner, c, TD_RUN_SHORT_TIMEOUT | TD_RUN_SKIP_PRECISION_CHECK,
                              job->schedule.ends, &gave_up, &verdict, error)) {
        return false;
    }
    if (gave_up && timed_out) {
        td_job_note_passed_over(job);
        return true;
    }
    /* Reading through a far view's gaps ends the process too, and is no fault (far_view.h). */
    if (verdict.declined && td_case_has_far_view(c)) {
        return td_job_judge(job, c, &verdict, index, error);
    }
    if (verdict.kind == TD_KIND_NONE && timed_out) {
        /* Instrumented code is slower, so the engine may have run out of time on a slow case. */
        if (verdict.declined || job->runner->outcome.seconds * INSTRUMENTED_SLOWDOWN > limit) {
            return td_job_judge(job, c, &verdict, index, error);
        }
        verdict = (td_verdict){TD_KIND_TIMEOUT, .hung_for = limit, .call = c->before_count,
                               .guard = c->guard, .message = "no answer in the engine's process"};
    } else if (verdict.kind == TD_KIND_NONE && !report[0]) {
        /* A crash would have left a sanitizer's report, so the kill came from outside. */
        verdict =
            (td_verdict){TD_KIND_CRASH, .killed = true, .call = c->before_count, .guard = c->guard,
                         .message = "the engine's process was killed in this call"};
    } else if (verdict.kind == TD_KIND_NONE) {
        job = &monitor->sanitized;
        if (!open_sanitized(monitor, error) ||
            !td_runner_run(job->runner, c, TD_RUN_SHORT_TIMEOUT | TD_RUN_SKIP_PRECISION_CHECK,
                           &verdict, error)) {
            return false;
        }
        if (verdict.kind == TD_KIND_NONE || verdict.kind == TD_KIND_TIMEOUT) {
            verdict_from_sanitizer(report, c, &verdict);
        }
    }
    job->log = monitor->job->log; /* the sanitized job borrows the log, and only reads it */
    return td_job_judge(job, c, &verdict, index, error);
}

/* Tells the engine which cases to avoid. Each crash or hang costs it a new process, so once
 * restarts are over budget it avoids cases that resemble those failures (triage/region.h). */
static void publish_avoided(engine_monitor *monitor) {
    td_findings *findings = &monitor->job->campaign->findings;
    td_avoided_regions *avoided = &monitor->shared->avoided;
    td_proximity threshold = td_job_skip_threshold(monitor->job);
    int count = 0;
    pthread_mutex_lock(&findings->lock);
    for (int i = 0; threshold != TD_OUTSIDE && i < findings->count && count < TD_MAX_AVOIDED; i++) {
        if (findings->at[i]->symptoms & TD_FATAL_KINDS) {
            avoided->ops[count] = td_op_index(findings->at[i]->failure.c.shape.op);
            avoided->regions[count++] = findings->at[i]->region;
        }
    }
    pthread_mutex_unlock(&findings->lock);
    avoided->threshold = threshold;
    avoided->all_known = td_job_avoids_all_known(monitor->job);
    avoided->count = count;
}

/* Handles the current record, which is complete or whose process has died. If `is_counted` is
 * false, the case is a repeat: it is not counted, but is still logged as an earlier call. */
static bool read_record(engine_monitor *monitor, int64_t index, bool is_counted, td_error *error) {
    enum { PUBLISH_ONE_IN = 256 };
    td_job *job = monitor->job;
    const td_case_record *record = record_at(monitor, 0);
    const td_case *c = td_decode_case(&job->campaign->space, &record->encoded, &monitor->decoded);
    bool died = record->state == TD_BEGUN, ok = true;
    if (monitor->at > 0 && record_at(monitor, 1)->pid != record->pid) {
        td_call_log_clear(&job->log);
    }
    if (record->state == TD_AVOIDED) {
        td_job_note_avoided(job, c);
    } else if (record->state == TD_PASSED_OVER) {
        td_job_note_passed_over(job);
    } else if (died) {
        ok = judge_fatal_case(monitor, c, index, error);
    } else if (is_counted) {
        td_verdict verdict;
        restore_verdict(record, c, &verdict);
        restore_paths(job, c, record);
        job->search_effort += CASE_EFFORT + td_cost(&c->shape, c->dtype);
        ok = td_job_judge(job, c, &verdict, index, error);
    }
    if (died || monitor->at % PUBLISH_ONE_IN == 0) {
        publish_avoided(monitor);
    }
    return ok && (record->state == TD_AVOIDED || record->state == TD_PASSED_OVER ||
                  td_call_log_add(&job->log, c, error));
}

typedef struct {
    td_engine_files files;
    td_scratch scratch;
} guided_search;

static bool add_seed(void *context, const td_job *job, const td_case *c, td_error *error) {
    const guided_search *search = context;
    td_encoded_case encoded;
    td_encode_case(&job->campaign->space, c, &encoded);
    return td_scratch_add_seed(&search->scratch, &encoded, error);
}

static bool export_corpus(const td_campaign *campaign, const td_scratch *scratch, td_error *error) {
    const char *folder = campaign->options.corpus.folder;
    return !folder || td_scratch_export(scratch, &campaign->space, folder, error);
}

/* A record can be read once it is complete, or once its process is known to have died: either a
 * later record has begun, or the engine has ended. */
static bool has_record(engine_monitor *monitor) {
    const td_shared_state *shared = monitor->shared;
    int64_t begun = shared->begun;
    return begun > monitor->at + 1 ||
           (begun > monitor->at && (monitor->process.pid == 0 ||
                                    shared->records[monitor->at % TD_RING_SIZE].state != TD_BEGUN));
}

/* A passing case is not counted twice. An engine runs its seeds, which were counted with the
 * corpus, and a mutation may change nothing. */
static bool is_repeat(const engine_monitor *monitor) {
    const td_case_record *record = &monitor->shared->records[monitor->at % TD_RING_SIZE];
    const td_case_record *last =
        &monitor->shared->records[(monitor->at + TD_RING_SIZE - 1) % TD_RING_SIZE];
    return record->state == TD_PASSED &&
           ((last->state == TD_PASSED &&
             td_encoded_case_equals(&last->encoded, record->encoded.calls, record->encoded.size)) ||
            (monitor->job->campaign->options.corpus.count > 0 &&
             td_scratch_is_seed(monitor->process.scratch, &record->encoded)));
}

/* Numbers the jobs of all shards. */
static uint64_t job_number(const engine_monitor *monitor) {
    const td_campaign_options *options = &monitor->job->campaign->options;
    return (uint64_t)monitor->process.job * (uint64_t)options->shards + (uint64_t)options->shard;
}

static bool restart(engine_monitor *monitor, td_error *error) {
    uint64_t seed = td_hash(td_hash(monitor->job->campaign->options.seed, job_number(monitor)),
                            (uint64_t)monitor->at);
    /* The comparisons are keyed by code addresses, which differ in a new process. */
    memset(&monitor->shared->comparisons, 0, sizeof monitor->shared->comparisons);
    return td_engine_process_start(&monitor->process, seed, error);
}

/* Runs the job's next large case. Where the space has only small ones, it leaves those to the
 * engine. It then waits as long as a large one would have taken, and longer as the draws keep
 * failing. */
static bool run_large_case(engine_monitor *monitor, td_error *error) {
    enum { PATIENCE = 16 };
    td_campaign *campaign = monitor->job->campaign;
    uint64_t seed = td_hash(campaign->options.seed, job_number(monitor));
    int64_t budget = 0, index = 0;
    while (budget < LARGE_COST) {
        budget = td_large_budget(seed, ++monitor->next_generated);
    }
    double started = td_now();
    int findings = campaign->findings.count;
    td_case c;
    bool ok = td_generate(&campaign->space, seed, monitor->next_generated, &c, error);
    bool is_large = ok && td_cost(&c.shape, c.dtype) >= LARGE_COST / 2;
    if (is_large && td_campaign_next(campaign, &index)) {
        ok = td_job_try(&monitor->large, &c, index, error);
    }
    td_case_free(&c);
    bool was_triaged = campaign->findings.count > findings;
    monitor->small_in_a_row = is_large ? 0 : monitor->small_in_a_row + 1;
    int64_t wait = budget * (1 + monitor->small_in_a_row / PATIENCE);
    monitor->large_due += 2 * (is_large && !was_triaged ? td_now() - started : 1e-9 * (double)wait);
    monitor->large_due += was_triaged ? td_now() - started : 0;
    return ok;
}

static bool monitor_engine(engine_monitor *monitor, td_error *error) {
    td_campaign *campaign = monitor->job->campaign;
    int64_t started_at = -1, index = 0;
    double exported = td_now();
    bool ok = true;
    /* When the time is up, the cases that the engine has begun are still judged: one may hang. */
    for (int64_t last = INT64_MAX; ok;) {
        if (!td_campaign_should_continue(campaign)) {
            last = td_min(last, monitor->shared->begun);
            if (monitor->at >= last || td_campaign_is_cut_short(campaign)) {
                break;
            }
        }
        /* Until the engine has run a case, it may yet fail to start. */
        monitor->large_due = monitor->at == 0 ? td_now() : monitor->large_due;
        bool is_large_due = monitor->at > 0 && last == INT64_MAX && td_now() >= monitor->large_due;
        if (has_record(monitor)) {
            bool is_counted = !is_repeat(monitor);
            if (is_counted && !td_campaign_next(campaign, &index)) {
                break;
            }
            ok = read_record(monitor, index, is_counted, error);
            monitor->shared->read = ++monitor->at;
        } else if (monitor->process.pid == 0) {
            ok = started_at == monitor->at ? td_engine_process_fail(&monitor->process, error)
                                           : restart(monitor, error);
            started_at = monitor->at;
        } else if (monitor->process.job == 0 && td_now() - exported > EXPORT_SECONDS) {
            ok = export_corpus(campaign, monitor->process.scratch, error);
            exported = td_now();
        } else if (td_engine_process_is_running(&monitor->process) && !is_large_due) {
            usleep(IDLE_MICROSECONDS);
        }
        ok = ok && (!is_large_due || run_large_case(monitor, error));
    }
    return ok;
}

static bool run_job(void *context, td_job *job, int number, td_error *error) {
    guided_search *search = context;
    engine_monitor monitor = {
        .job = job,
        .process = {.files = &search->files, .scratch = &search->scratch, .job = number}};
    td_job_init(&monitor.large, job->campaign, job->runner);
    monitor.shared = td_shared_state_create(&monitor.process.shared_file, error);
    if (monitor.shared) {
        monitor.shared->ends = job->schedule.ends;
    }
    bool ok = monitor.shared &&
              td_settings_write(&monitor.shared->settings, job->runner,
                                &job->campaign->options.space, error) &&
              monitor_engine(&monitor, error);
    td_engine_process_stop(&monitor.process);
    td_runner_close(monitor.sanitized.runner);
    td_job_free(&monitor.large);
    td_shared_state_close(monitor.shared);
    if (monitor.process.shared_file >= 0) {
        close(monitor.process.shared_file);
    }
    return ok;
}

/* Loads the target in the engine's program as a worker, which reports a failure more clearly than
 * the engine would. */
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
