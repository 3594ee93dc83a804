/* What became of each case of a replay or a check, kept for --json and --junit. */
#ifndef TD_CLI_REPORT_RESULTS_H
#define TD_CLI_REPORT_RESULTS_H

#include "cli/report/spool.h"
#include "fuzz/triage/failure.h"

typedef struct {
    FILE *to;
    bool json;         /* else findings are printed as they come */
    const char *junit; /* a path, or NULL */
    int findings, passed, failed;
    int findings_before; /* the current case */
    td_spool of_findings, of_cases;
} td_results;

typedef struct {
    const char *path;
    const td_op *op;
    const td_verdict *verdict;
    bool excused;      /* it failed, as a known line says */
    const char *known; /* that line's reason, or NULL */
    double seconds;
} td_result;

td_results td_results_for(FILE *to, bool json, const char *junit);
void td_results_free(td_results *results);

/* A case's findings come before its result. */
bool td_results_add_finding(td_results *results, const td_failure *failure, const char *path,
                            const td_runner_options *options, td_error *error);
bool td_results_add(td_results *results, const td_result *result, td_error *error);

/* Writes the reports that were asked for. `totals` has their other members, and is freed. */
bool td_results_write(td_results *results, cJSON *totals, td_error *error);

#endif
