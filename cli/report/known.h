/* What became of each line of a known-failures file. */
#ifndef TD_CLI_REPORT_KNOWN_H
#define TD_CLI_REPORT_KNOWN_H

#include <cjson/cJSON.h>
#include <stdio.h>

#include "fuzz/trial/known.h"

/* Both do nothing unless a file was given. */
void td_print_known(FILE *to, const td_known *known);
void td_json_add_known(cJSON *report, const td_known *known);

#endif
