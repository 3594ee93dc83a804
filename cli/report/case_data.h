/* What a case holds beyond its words (td_case_text), for a report. Each text has a line break in
 * place of a long line, and is empty if there is nothing to show. */
#ifndef TD_CLI_REPORT_CASE_DATA_H
#define TD_CLI_REPORT_CASE_DATA_H

#include "core/case.h"

/* The inputs that are not contiguous, one to a line: "bias[2] has stride 2". */
void td_views_text(const td_case *c, char *text, size_t size);

/* The values of a tiny case, or those that a larger one lists: "x = [1.5, 0]; w = [1]". */
void td_inputs_text(const td_case *c, char *text, size_t size);

#endif
