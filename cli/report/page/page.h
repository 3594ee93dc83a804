/* The HTML report: one file, with no script and no link to anything outside it. */
#ifndef TD_CLI_REPORT_PAGE_PAGE_H
#define TD_CLI_REPORT_PAGE_PAGE_H

#include <cjson/cJSON.h>

#include "cli/report/spool.h"
#include "fuzz/triage/ledger.h"

/* Writes a page from a JSON report, showing the parts that it has, and sets the report's `report`
 * to the path. The ledger, which may be NULL, has the heat maps of the report's findings. */
bool td_write_page(const char *path, cJSON *report, const td_ledger *ledger, td_error *error);

/* The same, as FOLDER/report.html. */
bool td_write_latest_page(const char *folder, cJSON *report, const td_ledger *ledger,
                          td_error *error);

/* The same for a merge, if it has a finding or a campaign's totals to show. Only the findings that
 * the spool holds in memory are shown. */
bool td_write_merged_page(const char *folder, cJSON *report, const td_spool *findings,
                          td_error *error);

#endif
