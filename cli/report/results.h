/* Collects the result of each case of `replay` or `check`, and reports them as text, as JSON or as
 * JUnit XML. */
#ifndef TD_CLI_REPORT_RESULTS_H
#define TD_CLI_REPORT_RESULTS_H

#include "cli/report/spool.h"
#include "fuzz/triage/triage.h"

typedef struct {
    FILE *to;
    bool json;         /* if false, findings are printed as text at once */
    const char *junit; /* the path of the JUnit file, or NULL */
    int findings, passed, failed;
    int earlier_findings; /* how many of `findings` belong to earlier cases */
    td_spool finding_entries, case_entries;
} td_results;

/* The outcome of one case file. */
typedef struct {
    const char *path;
    const td_op *op;
    const td_verdict *verdict;
    bool excused;      /* it failed, and a line of the known-failures file expects that */
    const char *known; /* the reason on the known-failures line that matches it, or NULL */
    double seconds;
} td_result;

td_results td_results_new(FILE *to, bool json, const char *junit);
void td_results_free(td_results *results);

/* For each case, add its findings first, if it has any, and then its result. */
bool td_results_add_finding(td_results *results, const td_failure *failure, const char *path,
                            const td_runner_options *options, td_error *error);
bool td_results_add(td_results *results, const td_result *result, td_error *error);

/* Writes the JSON and JUnit reports that were asked for. `totals` holds the JSON report's other
 * members, and is deleted. */
bool td_results_write(td_results *results, cJSON *totals, td_error *error);

#endif
