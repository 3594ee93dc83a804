/* The HTML report: one file, with no script and no link to anything outside it. */
#ifndef TD_FUZZ_REPORT_PAGE_PAGE_H
#define TD_FUZZ_REPORT_PAGE_PAGE_H

#include <cjson/cJSON.h>

#include "fuzz/findings/ledger.h"

/* Writes FOLDER/report.html from a JSON report, showing the parts that it has, and adds the path to
 * it as `report`. The ledger, which may be NULL, has the heat maps of the report's findings. */
bool td_write_page(const char *folder, cJSON *report, const td_ledger *ledger, td_error *error);

#endif
