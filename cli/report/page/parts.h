/* What the files of the HTML report share. */
#ifndef TD_CLI_REPORT_PAGE_PARTS_H
#define TD_CLI_REPORT_PAGE_PARTS_H

#include <cjson/cJSON.h>
#include <stdio.h>

#include "fuzz/triage/heat.h"

/* style.css, as the build embeds it. */
extern const unsigned char td_page_style[];

/* Writes any bytes as text. */
void td_html_text(FILE *to, const char *text);

void td_page_heat(FILE *to, const char *title, const td_heat *heat);
void td_page_heat_legend(FILE *to);

/* Both take the report's `coverage`. */
void td_page_errors(FILE *to, const cJSON *coverage);
void td_page_coverage(FILE *to, const cJSON *coverage);

#endif
