/* Adds up the summary files (see report/summary.h) that the shards of one or more campaigns left,
 * and notices shards that are missing or unfinished. */
#ifndef TD_CLI_CORPUS_SHARDS_H
#define TD_CLI_CORPUS_SHARDS_H

#include <cjson/cJSON.h>

#include "cli/corpus/merge.h"

/* Start from a zeroed structure. */
typedef struct {
    int count;
    struct td_shard_run *runs; /* the chosen run of each shard, sorted by campaign and shard */
    cJSON *totals;   /* the sums of their counts and coverage; NULL if there is no summary */
    void *findings;  /* a tsearch tree of every run's findings, by file name */
    bool incomplete; /* a shard is missing, or a campaign judged too few of its cases */
} td_shards;

/* Reads the summary files. A shard counts as missing unless its latest run finished. If its latest
 * runs all finished against one build of the target, the one with the most cases is chosen. Call
 * td_shards_free even after a failure. */
bool td_shards_read(td_shards *shards, char *const *paths, int count, td_error *error);
void td_shards_free(td_shards *shards);

/* Copies each chosen run's summary into the folder, so that the folder can be merged again. */
bool td_shards_copy_summaries(const td_shards *shards, const char *folder, td_error *error);

/* Returns a summary's entry for the finding that was read from `path`, or NULL if there is none. */
const cJSON *td_shards_find_entry(const td_shards *shards, const td_case *finding,
                                  const char *path);

/* Returns the list of runs that saved the finding, or NULL. This is a td_merge's `origins_of`, and
 * its first argument is a td_shards. */
const td_origin *td_shards_origins(const void *shards, const td_case *finding, const char *path);

#endif
