/* `corpus stats`: what a set of case files covers, and what it lacks. */
#ifndef TD_CLI_CORPUS_STATS_H
#define TD_CLI_CORPUS_STATS_H

#include <cjson/cJSON.h>
#include <stdio.h>

#include "cli/case_files.h"

/* Reads the case files, and adds "cases" and "coverage" to the report. For each operator, the
 * coverage counts the cases by type, layout, fill, shape class and kind of failure, and lists as
 * "missing" the values that the operator allows but no case has. */
bool td_stats_add(cJSON *report, const td_case_list *files, td_limits limits, td_error *error);

/* Prints, as text, what td_stats_add put into the report. */
void td_stats_print(FILE *to, const cJSON *report);

#endif
