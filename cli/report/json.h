/* Reports for programs. Keys are only ever added. */
#ifndef TD_CLI_REPORT_JSON_H
#define TD_CLI_REPORT_JSON_H

#include <cjson/cJSON.h>
#include <stdio.h>

#include "fuzz/engines/campaign.h"

/* Adds a string that may hold any bytes. */
void td_json_add_text(cJSON *object, const char *key, const char *text);

/* A member of an object: "" or 0 if there is none. */
const char *td_json_text(const cJSON *object, const char *key);
double td_json_number(const cJSON *object, const char *key);

/* Appends a new object to an array, and returns it. */
cJSON *td_json_append(cJSON *array);

/* An entry of `findings`. */
cJSON *td_json_of_failure(const td_failure *failure, const char *path,
                          const td_runner_options *options);

/* The same, from what a finding's file holds. */
cJSON *td_json_of_saved(const td_case *c, const char *path);

/* The report of a command that takes one case; the failure's kind is none if it did not fail. */
cJSON *td_json_of_one_case(const td_failure *failure, const td_verdict *verdict, const char *path,
                           const td_runner_options *options, double seconds);

/* Adds cases, declined, seconds, coverage and the like. `gap` is as for td_print_totals. */
void td_json_add_tally(cJSON *report, const td_tally *tally, const char *gap, double seconds);

cJSON *td_json_of_campaign(const td_campaign *campaign);

/* Prints the object and frees it. */
bool td_json_print(FILE *to, cJSON *report, td_error *error);

#endif
