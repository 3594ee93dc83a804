/* A campaign is one run of `tilediff fuzz`. An engine supplies cases. Each job, a thread, runs them
 * on a worker process of its own, and hands those that fail to triage, which confirms, minimises
 * and diagnoses them. Several machines can split a campaign, each running one shard (an equal
 * share) of its cases. */
#ifndef TD_FUZZ_ENGINES_CAMPAIGN_H
#define TD_FUZZ_ENGINES_CAMPAIGN_H

#include <stdatomic.h>

#include "fuzz/engines/tally.h"
#include "fuzz/triage/triage.h"

typedef struct td_campaign td_campaign;

typedef enum { TD_ENGINE_BUILTIN, TD_ENGINE_LIBFUZZER, TD_ENGINE_AFL } td_engine;
extern const td_vocabulary td_engines;

typedef struct {
    td_engine engine;
    td_runner_options runner;
    td_space_options space; /* which cases may be generated */
    uint64_t seed;
    int64_t cases;  /* of all shards together; 0 for no limit */
    double seconds; /* of searching; 0 for no limit */
    int jobs, shard, shards;
    bool fail_fast;
    const char *out; /* the folder for findings */
    struct {
        const char *folder; /* or NULL */
        int count;
        char **paths; /* of the cases that it holds at the start */
    } corpus;
    const atomic_int *interrupted; /* set by a signal handler; ends the search */
    /* For showing progress and new findings. Any job calls them, with the campaign locked. */
    void (*on_progress)(void *context, const td_campaign *campaign);
    void (*on_finding)(void *context, const td_campaign *campaign, const td_finding *finding);
    void *context;
} td_campaign_options;

struct td_campaign {
    td_campaign_options options;
    td_runner *runner; /* the first job's */
    td_space space;
    td_findings findings;
    td_one_off_counts lost;   /* hangs and kills that did not recur, over all jobs */
    atomic_llong cases_taken; /* the cases of this shard that jobs have taken */
    atomic_int jobs_in_triage;
    pthread_mutex_t lock; /* guards the members below */
    td_tally tally;
    double started, seconds; /* td_now() at the start, and the time since */
    bool checking_known;     /* the --known lines are being tested; --time does not apply */
    bool has_error;          /* a job has ended with `error`, so all must end */
    td_error error;
};

/* A hash of the options that choose and judge the cases. It names the campaign's report, and is
 * the same for all its shards and for a longer run. */
uint32_t td_campaign_hash(const td_campaign_options *options);

/* Loads the target. Close the campaign after a failure too. */
bool td_campaign_open(td_campaign *campaign, const td_campaign_options *options, td_error *error);
void td_campaign_close(td_campaign *campaign);

/* Tests the lines of the known-failures file, then searches until the campaign's limits or a signal
 * end it. A signal is no error. */
bool td_campaign_run(td_campaign *campaign, td_error *error);

/* Whether the search should go on. It also reports progress. */
bool td_campaign_should_continue(td_campaign *campaign);

/* If too little was tested for "no findings" to be trusted, says why; else leaves the text empty.
 */
void td_campaign_why_untested(const td_campaign *campaign, char *text, size_t size);

/* The rest is for the engines. */

/* Whether an error, a signal or the limit on findings has ended the search. */
bool td_campaign_is_cut_short(td_campaign *campaign);

/* When --time ends the search, on td_now's clock; 0 if it does not apply. */
double td_campaign_ends(const td_campaign *campaign);

/* Takes the number of this shard's next case. False if --cases allows no more. */
bool td_campaign_next(td_campaign *campaign, int64_t *index);

/* Searches with libFuzzer or AFL++. */
bool td_search_guided(td_campaign *campaign, td_error *error);

#endif
