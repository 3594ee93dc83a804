/* The HTML report. It is a single file, with no script and no link to anything outside it. */
#ifndef TD_CLI_REPORT_HTML_REPORT_H
#define TD_CLI_REPORT_HTML_REPORT_H

#include <cjson/cJSON.h>

#include "cli/report/spool.h"
#include "fuzz/triage/triage.h"

/* Writes a page that shows whichever parts the JSON report has, and records the page's path in the
 * report under "report". `of_campaign` supplies the findings' heat maps, and may be NULL. */
bool td_write_page(const char *path, cJSON *report, const td_findings *of_campaign,
                   td_error *error);

/* Writes the page as FOLDER/report.html. */
bool td_write_folder_page(const char *folder, cJSON *report, const td_findings *of_campaign,
                          td_error *error);

/* Writes FOLDER/report.html for `corpus merge`, unless there are neither findings nor campaign
 * totals. The page shows the findings that the spool holds in memory, and counts the rest. */
bool td_write_merged_page(const char *folder, cJSON *report, const td_spool *findings,
                          td_error *error);

#endif
