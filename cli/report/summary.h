/* A campaign's JSON report, left beside its findings so that `corpus merge` can join its shards. */
#ifndef TD_CLI_REPORT_SUMMARY_H
#define TD_CLI_REPORT_SUMMARY_H

#include <cjson/cJSON.h>

#include "cli/corpus/merge.h"

/* Not .json, so that nothing takes a summary for a case. */
#define TD_SUMMARY_SUFFIX ".summary"

/* FOLDER/report-CAMPAIGN[-IofN]SUFFIX: a name that no other campaign or shard has. */
bool td_report_path(const char *folder, const cJSON *report, const char *suffix,
                    char path[PATH_MAX], td_error *error);

/* Replaces the shard's summary by one that says that a run has started. If
 * td_summary_write never follows, a merge names the shard as missing. */
bool td_summary_begin(const char *folder, uint32_t campaign, int shard, int shards,
                      td_error *error);

/* Adds the time, and a hash of the target's file, by which a merge tells runs apart. */
bool td_summary_write(const char *folder, const cJSON *report, td_error *error);

/* Zero-initialise. */
typedef struct {
    int count;
    struct td_shard_run *runs; /* the one that counts for each shard of each campaign, sorted */
    cJSON *totals;   /* their counts and coverage, added up; NULL if there is no summary */
    void *findings;  /* a search tree of the findings of every run */
    bool incomplete; /* a shard is missing, or a campaign judged too few of its cases */
} td_summaries;

/* A shard is missing unless its latest run finished. Of finished runs against one build of the
 * target, the longer counts. Free the summaries after a failure too. */
bool td_summaries_read(td_summaries *summaries, char *const *paths, int count, td_error *error);
void td_summaries_free(td_summaries *summaries);

/* So that the folder can be merged again. */
bool td_summaries_copy(const td_summaries *summaries, const char *folder, td_error *error);

/* The entry in a summary of the finding that was read from `path`, or NULL. */
const cJSON *td_summaries_find(const td_summaries *summaries, const td_case *finding,
                               const char *path);

/* For td_merge. */
const td_origin *td_summaries_origins(const void *summaries, const td_case *finding,
                                      const char *path);

#endif
