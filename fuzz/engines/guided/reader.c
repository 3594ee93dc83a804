#include "fuzz/engines/guided/reader.h"

#include <stdio.h>
#include <string.h>

#include "core/clock.h"
#include "fuzz/generate/case_metrics.h"

/* In td_cost's units. */
enum { CASE_EFFORT = 100000, RESTART_EFFORT = 150000000, REPORT_SIZE = 16384 };

static const td_record *record_at(const td_reader *reader, int64_t back) {
    return &reader->board->records[(reader->at - back) % TD_RECORDS];
}

/* The tally reads a case's paths from the runner. */
static void restore_paths(td_job *job, const td_case *c, const td_record *record) {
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
static void restore_verdict(const td_record *record, const td_case *c, td_verdict *verdict) {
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

static void verdict_of_report(const char *report, const td_case *c, td_verdict *verdict) {
    const char *summary = strstr(report, "SUMMARY: ");
    summary = summary ? summary + strlen("SUMMARY: ") : "the engine's process ended in this call";
    *verdict =
        (td_verdict){.kind = strstr(summary, "buffer-") ? TD_KIND_OUT_OF_BOUNDS : TD_KIND_CRASH,
                     .call = c->before_count,
                     .guard = c->guard};
    td_append(verdict->message, sizeof verdict->message, "%.*s", (int)strcspn(summary, "\n"),
              summary);
    td_append(verdict->printed, sizeof verdict->printed, "%s", report);
}

static bool open_sanitized(td_reader *reader, td_error *error) {
    if (!reader->sanitized.runner) {
        td_runner_options options = reader->job->runner->options;
        options.target.worker = reader->child.files->program;
        reader->sanitized.campaign = reader->job->campaign;
        reader->sanitized.runner = td_runner_open(&options, error);
    }
    return reader->sanitized.runner != NULL;
}

/* The ordinary worker comes first, since `replay` uses it. What only a sanitizer sees is minimised
 * in the engine's program, and what neither repeats still counts, on the word of the report. */
static bool take_death(td_reader *reader, const td_case *c, int64_t index, td_error *error) {
    const td_record *record = record_at(reader, 0);
    char report[REPORT_SIZE];
    td_child_take_report(&reader->child, record->pid, report, sizeof report);
    bool overdue = !report[0] && td_now() >= record->deadline;
    td_scratch_drop_seed(reader->child.scratch, &record->form);
    td_job *job = reader->job;
    bool known = td_known_find(job->runner->options.known, c, TD_KIND_NONE);
    *(known ? &job->known_effort : &job->restart_effort) +=
        (int64_t)RESTART_EFFORT * (overdue ? 4 : 1);
    td_verdict verdict;
    if (!td_runner_run(job->runner, c, TD_RUN_SHORT_TIMEOUT | TD_RUN_SKIP_PRECISION_CHECK, &verdict,
                       error)) {
        return false;
    }
    if (verdict.kind == TD_KIND_NONE && overdue) {
        verdict =
            (td_verdict){TD_KIND_TIMEOUT,
                         .hung_for = td_timeout_for(&job->runner->timeouts,
                                                    td_cost(&c->shape, c->dtype), false, false),
                         .call = c->before_count, .guard = c->guard,
                         .message = "no answer in the engine's process"};
    } else if (verdict.kind == TD_KIND_NONE && !report[0]) {
        /* The sanitizers report every signal that an instruction can raise. */
        verdict =
            (td_verdict){TD_KIND_CRASH, .killed = true, .call = c->before_count, .guard = c->guard,
                         .message = "the engine's process was killed in this call"};
    } else if (verdict.kind == TD_KIND_NONE) {
        job = &reader->sanitized;
        if (!open_sanitized(reader, error) ||
            !td_runner_run(job->runner, c, TD_RUN_SHORT_TIMEOUT | TD_RUN_SKIP_PRECISION_CHECK,
                           &verdict, error)) {
            return false;
        }
        if (verdict.kind == TD_KIND_NONE || verdict.kind == TD_KIND_TIMEOUT) {
            verdict_of_report(report, c, &verdict);
        }
    }
    job->log = reader->job->log; /* lent to the sanitized job, which only reads it */
    return td_job_judge(job, c, &verdict, index, error);
}

/* Each crash or hang costs the engine a process, so once the ration is spent it steers round. */
static void publish_shunned(td_reader *reader) {
    td_findings *findings = &reader->job->campaign->findings;
    td_shunned *shunned = &reader->board->shunned;
    td_proximity from = td_job_skip_threshold(reader->job);
    int count = 0;
    pthread_mutex_lock(&findings->lock);
    for (int i = 0; from != TD_OUTSIDE && i < findings->count && count < TD_SHUNNED; i++) {
        if (findings->at[i]->symptoms & TD_FATAL_KINDS) {
            shunned->ops[count] = td_op_index(findings->at[i]->failure.c.shape.op);
            shunned->regions[count++] = findings->at[i]->region;
        }
    }
    pthread_mutex_unlock(&findings->lock);
    shunned->from = from;
    shunned->all_known = td_job_avoids_all_known(reader->job);
    shunned->count = count;
}

bool td_reader_take(td_reader *reader, int64_t index, bool counts, td_error *error) {
    enum { PUBLISH_ONE_IN = 256 };
    td_job *job = reader->job;
    const td_record *record = record_at(reader, 0);
    const td_case *c = td_form_decode(&job->campaign->space, &record->form, &reader->decoded);
    bool died = record->state == TD_BEGUN, ok = true;
    if (reader->at > 0 && record_at(reader, 1)->pid != record->pid) {
        td_call_log_clear(&job->log);
    }
    if (record->state == TD_AVOIDED) {
        td_job_note_avoided(job, c);
    } else if (died) {
        ok = take_death(reader, c, index, error);
    } else if (counts) {
        td_verdict verdict;
        restore_verdict(record, c, &verdict);
        restore_paths(job, c, record);
        job->search_effort += CASE_EFFORT + td_cost(&c->shape, c->dtype);
        ok = td_job_judge(job, c, &verdict, index, error);
    }
    if (died || reader->at % PUBLISH_ONE_IN == 0) {
        publish_shunned(reader);
    }
    return ok && (record->state == TD_AVOIDED || td_call_log_add(&job->log, c, error));
}
