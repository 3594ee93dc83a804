/* A job decides which cases to run and which failures to look into. */
#ifndef TD_FUZZ_ENGINES_JOB_H
#define TD_FUZZ_ENGINES_JOB_H

#include "fuzz/engines/campaign.h"

/* The kinds of failure that cost a process. */
enum { TD_COSTLY_KINDS = 1 << TD_KIND_TIMEOUT | 1 << TD_KIND_CRASH | 1 << TD_KIND_OUT_OF_BOUNDS };

/* One worker's share of the search. Effort `wasted` on workers lost to known findings, and effort
 * on failures `reminimised` into known ones, are each kept to a share of the `useful`, so that a
 * common fault cannot starve the search for rare ones. */
typedef struct {
    td_campaign *campaign;
    td_runner *runner;
    td_past past; /* the engine sets `fetch` and `context`; the job keeps `count` */
    bool ran;     /* the latest case joined the past */
    bool passed;  /* it was run, and passed */
    bool novel;   /* it was the first to meet a class or a path */
    int64_t useful, wasted, reminimised;
    int64_t excused; /* effort on failures that a known line excuses, which is rationed alike */
    bool probing;    /* it judges cases that the known-failures file covers, too */
} td_job;

/* Runs and counts one case; confirms, minimises and files it if it fails. */
bool td_job_try(td_job *job, const td_case *c, int64_t index, td_error *error);

/* The same for a case that an engine has run, whose paths are in the runner's outcome. */
bool td_job_judge(td_job *job, const td_case *c, const td_verdict *verdict, int64_t index,
                  td_error *error);

/* Recounts a failing case that proved harmless, or that the known line `excuse` excuses. */
void td_job_dismiss(td_job *job, const td_case *c, const td_failure *failure,
                    td_known_line *excuse);

/* Counts a case that was steered round, on its line if the known-failures file covers it. */
void td_job_note_avoided(td_job *job, const td_case *c);

/* Whether the search keeps out of the known lines that name kinds too, for now. */
bool td_job_avoids_all_known(const td_job *job);

/* How close to a costly finding the search should steer round it; TD_OUTSIDE for not at all. */
td_whereabouts td_job_shuns(const td_job *job);

/* Runs `body` once for each job, and waits for all. */
typedef bool td_job_body(void *context, td_job *job, int number, td_error *error);
bool td_campaign_run_jobs(td_campaign *campaign, td_job_body *body, void *context, td_error *error);

#endif
