/* A job is one of a campaign's parallel searches, with its own runner and so its own worker, the
 * process that calls the kernel. It runs the cases that an engine (the generator, libFuzzer or
 * AFL++) supplies, counts them, and hands those that fail to triage. */
#ifndef TD_FUZZ_ENGINES_JOB_H
#define TD_FUZZ_ENGINES_JOB_H

#include "fuzz/engines/campaign.h"
#include "fuzz/engines/schedule.h"

/* The kinds of failure that end the worker, so that a new one must be started. */
enum { TD_FATAL_KINDS = 1 << TD_KIND_TIMEOUT | 1 << TD_KIND_CRASH | 1 << TD_KIND_OUT_OF_BOUNDS };

typedef struct {
    td_campaign *campaign;
    td_runner *runner;
    td_call_log log; /* the calls made in the current worker process */
    td_schedule schedule;
    bool passed;       /* the latest case was run, and passed */
    bool new_coverage; /* it was the first to exercise some class of fault or code path */
    /* Where the job's effort (estimated nanoseconds; see runner.h) went. Each of the last three has
     * a budget of a third of the first, so that a common fault cannot starve the search for rare
     * ones. */
    int64_t search_effort;
    int64_t restart_effort;   /* on cases that ended the worker, and on starting new ones */
    int64_t duplicate_effort; /* on triage that ended without a new finding */
    int64_t known_effort;     /* on failures that a --known line covers */
} td_job;

/* Starts the job's share of the search, which ends when the campaign's time does. */
void td_job_init(td_job *job, td_campaign *campaign, td_runner *runner);
void td_job_free(td_job *job);

/* Runs a case, unless it is to be avoided or there is no time for it, and passes its verdict to
 * td_job_judge. */
bool td_job_try(td_job *job, const td_case *c, int64_t index, td_error *error);

/* Counts a case that has run, and sends it to triage if it failed. The code paths that it took must
 * be in the runner's outcome. */
bool td_job_judge(td_job *job, const td_case *c, const td_verdict *verdict, int64_t index,
                  td_error *error);

/* Counts a skipped case for the campaign, and for any --known line that selects it. */
void td_job_note_avoided(td_job *job, const td_case *c);

/* Counts a case that the schedule refused, or that was given up (schedule.h). */
void td_job_note_passed_over(td_job *job);

/* How much a case must resemble an earlier failure of TD_FATAL_KINDS to be skipped (see
 * triage/region.h). While restarts are within their budget it is TD_OUTSIDE, which skips nothing.
 */
td_proximity td_job_skip_threshold(const td_job *job);

/* The cases of a --known line without `kind=` are never run. This says whether those of the other
 * lines are avoided too, because their failures are over budget. */
bool td_job_avoids_all_known(const td_job *job);

/* Runs `body` on a thread for each of the campaign's jobs, and waits for all of them. */
typedef bool td_job_body(void *context, td_job *job, int number, td_error *error);
bool td_run_jobs(td_campaign *campaign, td_job_body *body, void *context, td_error *error);

/* The rest is defined in before_search.c. */

/* Finds out whether each line of the known-failures file still fails, by running a bounded number
 * of its cases. A failure of a kind that no line covers becomes a finding. */
bool td_check_known_lines(td_campaign *campaign, td_error *error);

/* Runs the cases of the --corpus folder that the campaign's options and the target allow, and gives
 * those that pass to `on_pass`, which may be NULL. */
typedef bool td_corpus_visitor(void *context, const td_job *job, const td_case *c, td_error *error);
bool td_corpus_run(td_campaign *campaign, td_corpus_visitor *on_pass, void *context,
                   td_error *error);

/* Adds a case to that folder under a name made from its contents, unless that file is there. */
bool td_corpus_keep(const char *folder, const td_case *c, td_error *error);

#endif
