/* The case files under the paths that a command line names. */
#ifndef TD_CLI_CASE_LIST_H
#define TD_CLI_CASE_LIST_H

#include "core/error.h"

/* Zero-initialise. */
typedef struct {
    int count, capacity;
    char **paths;
} td_case_list;

/* Adds a file, or the .json files under a folder in sorted order. Hidden ones are passed over. */
bool td_case_list_add(td_case_list *list, const char *path, td_error *error);

/* The same for the files with another suffix, if the path is a folder. */
bool td_case_list_add_others(td_case_list *list, const char *path, const char *suffix,
                             td_error *error);

void td_case_list_free(td_case_list *list);

#endif
