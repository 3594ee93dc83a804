/* A search for failures, whichever engine supplies the cases. */
#ifndef TD_FUZZ_ENGINES_CAMPAIGN_H
#define TD_FUZZ_ENGINES_CAMPAIGN_H

#include <stdatomic.h>

#include "fuzz/engines/tally.h"
#include "fuzz/findings/ledger.h"

typedef struct td_campaign td_campaign;

typedef enum { TD_ENGINE_BUILTIN, TD_ENGINE_LIBFUZZER, TD_ENGINE_AFL } td_engine;
extern const td_vocabulary td_engines;

/* The kinds of failure that cost a process. */
enum { TD_COSTLY_KINDS = 1 << TD_KIND_TIMEOUT | 1 << TD_KIND_CRASH | 1 << TD_KIND_OUT_OF_BOUNDS };

typedef struct {
    td_engine engine;
    td_runner_options runner;
    td_space_options space;
    uint64_t seed;
    int64_t cases;  /* of all shards together; 0 for no limit */
    double seconds; /* of searching; 0 for no limit */
    int jobs, shard, shards;
    bool fail_fast;
    const char *out;
    struct {
        const char *folder; /* or NULL */
        int count;
        char **paths; /* of the cases that it holds at the start */
    } corpus;
    const atomic_int *interrupted; /* ends the search once it is not 0 */
    /* Called from any job, with the campaign locked. */
    void (*on_progress)(void *context, const td_campaign *campaign);
    void (*on_finding)(void *context, const td_campaign *campaign, const td_finding *finding);
    void *context;
} td_campaign_options;

struct td_campaign {
    td_campaign_options options;
    td_runner *runner; /* the first job's */
    td_space space;
    td_ledger ledger;
    atomic_llong dealt;       /* this shard's cases so far */
    atomic_int investigating; /* jobs that are confirming or minimising a failure */
    pthread_mutex_t lock;     /* of all that follows */
    td_tally tally;
    double started, seconds;
    bool stopped, broken;
    td_error error;
};

/* A hash of the options that choose and judge the cases. A campaign's shards share it, and so does
 * a longer run. */
uint32_t td_campaign_name(const td_campaign_options *options);

/* Loads the target. Close the campaign after a failure too. */
bool td_campaign_open(td_campaign *campaign, const td_campaign_options *options, td_error *error);
void td_campaign_close(td_campaign *campaign);

/* Whether the search should go on. It also reports progress. */
bool td_campaign_goes_on(td_campaign *campaign);

/* Stops every job because the harness failed. */
void td_campaign_break(td_campaign *campaign, const td_error *error);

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
    bool probing; /* it judges cases that the known-failures file covers, too */
} td_job;

/* Runs and counts one case; confirms, minimises and files it if it fails. */
bool td_job_try(td_job *job, const td_case *c, int64_t index, td_error *error);

/* The same for a case that an engine has run, whose paths are in the runner's outcome. */
bool td_job_judge(td_job *job, const td_case *c, const td_verdict *verdict, int64_t index,
                  td_error *error);

/* Counts a case that was steered round, on its line if the known-failures file covers it. */
void td_job_note_avoided(td_job *job, const td_case *c);

/* How close to a costly finding the search should steer round it; TD_OUTSIDE for not at all. */
td_whereabouts td_job_shuns(const td_job *job);

/* Runs `body` once for each job, and waits for all. */
typedef bool td_job_body(void *context, td_job *job, int number, td_error *error);
bool td_campaign_run_jobs(td_campaign *campaign, td_job_body *body, void *context, td_error *error);

/* The index of this shard's next case; false if --cases allows no more. */
bool td_campaign_next(td_campaign *campaign, int64_t *index);

/* The built-in engine, and those that coverage guides. */
bool td_search_blindly(td_campaign *campaign, td_error *error);
bool td_search_guided(td_campaign *campaign, td_error *error);

#endif
