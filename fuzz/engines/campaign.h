/* A search for failures, whichever engine supplies the cases. */
#ifndef TD_FUZZ_ENGINES_CAMPAIGN_H
#define TD_FUZZ_ENGINES_CAMPAIGN_H

#include <stdatomic.h>

#include "fuzz/engines/tally.h"
#include "fuzz/triage/ledger.h"

typedef struct td_campaign td_campaign;

typedef enum { TD_ENGINE_BUILTIN, TD_ENGINE_LIBFUZZER, TD_ENGINE_AFL } td_engine;
extern const td_vocabulary td_engines;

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
    td_lost_calls lost;
    atomic_llong dealt;       /* this shard's cases so far */
    atomic_int investigating; /* jobs that are confirming or minimising a failure */
    pthread_mutex_t lock;     /* of all that follows */
    td_tally tally;
    double started, seconds;
    bool probing; /* known failures, which --time does not bound */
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

/* Whether something other than its time or its count of cases has ended the search. */
bool td_campaign_is_cut_short(td_campaign *campaign);

/* Says what keeps the campaign from counting as a test, or leaves the text empty. */
void td_campaign_gap(const td_campaign *campaign, char *text, size_t size);

/* Stops every job because the harness failed, or was interrupted. */
void td_campaign_break(td_campaign *campaign, const td_error *error);

/* The index of this shard's next case; false if --cases allows no more. */
bool td_campaign_next(td_campaign *campaign, int64_t *index);

/* The built-in engine, and those that coverage guides. */
bool td_search_blindly(td_campaign *campaign, td_error *error);
bool td_search_guided(td_campaign *campaign, td_error *error);

#endif
