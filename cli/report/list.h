/* A labelled list for people, wrapped to the width of the other reports. */
#ifndef TD_CLI_REPORT_LIST_H
#define TD_CLI_REPORT_LIST_H

#include <stdio.h>

#include "core/error.h"

/* A list without items prints nothing. */
typedef struct {
    FILE *to;
    const char *label;
    int column; /* 0 before the first item */
} td_list;

TD_PRINTF(2) void td_list_add(td_list *list, const char *format, ...);
void td_list_end(const td_list *list);

#endif
