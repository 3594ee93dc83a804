/* An operator's reach (fuzz/generate/reach.h) as JSON, and as text. The text and the page are made
 * from the JSON, which is all that `corpus merge` has. */
#ifndef TD_CLI_REPORT_REACH_REPORT_H
#define TD_CLI_REPORT_REACH_REPORT_H

#include <cjson/cJSON.h>
#include <stdio.h>

#include "fuzz/generate/reach.h"

/* The caller deletes the result. Without a `space`, it does not say which pairs are allowed. */
cJSON *td_json_of_reach(const td_op *op, const td_reach *reach, const td_space *space);

typedef struct {
    double size;
    enum { TD_PAIR_REACHED, TD_PAIR_NEEDS_TIME, TD_PAIR_RULED_OUT, TD_PAIR_STATES } state;
} td_pair_reach;

/* Lists the members of `extents` in the JSON, and returns their number. */
int td_reach_extents(const cJSON *reach, const cJSON *extents[TD_MAX_EXTENTS]);

/* `first` precedes `second` in that list. */
td_pair_reach td_reach_pair(const cJSON *reach, const cJSON *first, const cJSON *second);

/* Writes the largest case and the farthest offset in words. */
void td_print_largest(FILE *to, const cJSON *reach);

/* Prints the summary's lines `largest` and `reach`, and `too small` if some pair needs time. */
void td_print_reach(FILE *to, const cJSON *reach);

#endif
