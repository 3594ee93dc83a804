/* A replay's results as JUnit XML. */
#ifndef TD_CLI_REPORT_JUNIT_H
#define TD_CLI_REPORT_JUNIT_H

#include "cli/report/spool.h"

/* The parts of the replay's JSON report, so that the two cannot disagree. */
typedef struct {
    const cJSON *totals;
    td_spool *findings, *results;
    int passed, failed;
} td_junit;

bool td_junit_write(td_junit *report, const char *path, td_error *error);

#endif
