/* Reports for people. */
#ifndef TD_CLI_REPORT_TEXT_H
#define TD_CLI_REPORT_TEXT_H

#include <cjson/cJSON.h>
#include <stdio.h>

#include "fuzz/engines/campaign.h"

/* Writes text from outside so that it cannot steer a terminal. Later lines get the indent. */
void td_print_plain(FILE *to, const char *text, const char *indent);

/* `path` is the file that holds the failure's case. */
void td_print_failure(FILE *to, const td_failure *failure, const char *path,
                      const td_runner_options *options);

/* What was and was not exercised, by operator. */
bool td_print_coverage(FILE *to, const td_campaign *campaign, td_error *error);

/* One line of counts, then what was declined or warned of. `gap` is empty, or says why the run is
 * no full test. */
void td_print_totals(FILE *to, const td_tally *tally, int findings, const char *gap,
                     double seconds);

/* Names the HTML page of a JSON report in a summary for people, if one was written. */
void td_print_page_path(FILE *to, const cJSON *report);

/* The command that runs a case file again, quoted for a shell. With no target, it is the one
 * that checks the file's folder. */
void td_replay_command(const char *path, const td_runner_options *options, char *text, size_t size);

/* Such a command for the file `from`, made to name `to` instead. Any other is left as it is. */
void td_redirect_replay(const char *command, const char *from, const char *to, char *text,
                        size_t size);

#endif
