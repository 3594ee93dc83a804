/* A summary file is the JSON report of one shard of a campaign. `fuzz` leaves it beside the
 * findings, so that `corpus merge` can add up the shards. */
#ifndef TD_CLI_REPORT_SUMMARY_H
#define TD_CLI_REPORT_SUMMARY_H

#include <cjson/cJSON.h>
#include <limits.h>
#include <stdint.h>

#include "core/error.h"

/* A campaign is named by this many hexadecimal digits. */
enum { TD_CAMPAIGN_DIGITS = 8 };

/* The suffix is not .json, so that no command mistakes a summary for a case file. */
#define TD_SUMMARY_SUFFIX ".summary"

/* Builds the path FOLDER/report-CAMPAIGN[-IofN]SUFFIX, which differs for every campaign and shard.
 */
bool td_report_path(const char *folder, const cJSON *report, const char *suffix,
                    char path[PATH_MAX], td_error *error);

/* Replaces the shard's summary with one that says only that a run has started. If td_summary_write
 * never follows, a merge reports the shard as missing. */
bool td_summary_begin(const char *folder, uint32_t campaign, int shard, int shards,
                      td_error *error);

/* Writes the report as the shard's summary. It adds the time and a hash of the target's file, by
 * which a merge tells runs and builds apart. */
bool td_summary_write(const char *folder, const cJSON *report, td_error *error);

/* Writes a summary that was read from elsewhere into the folder, unchanged. */
bool td_summary_copy(const char *folder, const cJSON *report, td_error *error);

/* Returns the JSON of a summary file, which the caller deletes, or NULL on failure. */
cJSON *td_summary_read(const char *path, td_error *error);

#endif
