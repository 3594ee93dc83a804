/* The reports that --json prints, and helpers for building and reading them. Users' scripts depend
 * on the keys, so a key is never removed or renamed. */
#ifndef TD_CLI_REPORT_JSON_REPORT_H
#define TD_CLI_REPORT_JSON_REPORT_H

#include <cjson/cJSON.h>
#include <stdio.h>

#include "fuzz/engines/campaign.h"

/* Adds a string member. Bytes that are not valid UTF-8 become question marks. */
void td_json_add_text(cJSON *object, const char *key, const char *text);

/* Adds the member "signature", unless the operator is built in. */
void td_json_add_signature(cJSON *object, const td_op *op);

/* Finds or adds an operator's entry in a "coverage" object. `signature` is empty for a built-in
 * one. Further operators of one name get the keys "NAME (2)", "NAME (3)" and so on. */
cJSON *td_json_coverage_entry(cJSON *coverage, const char *name, const char *signature);
cJSON *td_json_coverage_of(cJSON *coverage, const td_op *op);

/* Sets "unjudged_share" from the report's own counts. */
void td_json_add_unjudged_share(cJSON *report);

/* These return the value of an object's member, or "" and 0 if it has no such member. */
const char *td_json_text(const cJSON *object, const char *key);
double td_json_number(const cJSON *object, const char *key);

/* Appends a new object to an array, and returns it. */
cJSON *td_json_append(cJSON *array);

/* Returns an entry for a report's "findings". `path` is the file that holds the case. */
cJSON *td_json_of_failure(const td_failure *failure, const char *path,
                          const td_runner_options *options);

/* Returns such an entry with only what a saved finding's case file records. */
cJSON *td_json_of_saved(const td_case *c, const char *path);

/* Returns the report of a command that runs one case. If the case did not fail, the failure's kind
 * is TD_KIND_NONE. */
cJSON *td_json_of_one_case(const td_failure *failure, const td_verdict *verdict, const char *path,
                           const td_runner_options *options, double seconds);

/* Adds a run's counts, messages and coverage. `untested` is empty, or says why the run does not
 * count as a full test. */
void td_json_add_tally(cJSON *report, const td_tally *tally, const char *untested, double seconds);

cJSON *td_json_of_campaign(const td_campaign *campaign);

/* Adds "known": how each line of the known-failures file fared. Does nothing unless a file was
 * given. */
void td_json_add_known(cJSON *report, const td_known *known);

/* Writes a cJSON value and a newline. The signature is that of a td_printer, for td_file_print. */
bool td_json_write(FILE *to, void *json);

/* Prints the object and frees it. */
bool td_json_print(FILE *to, cJSON *report, td_error *error);

#endif
