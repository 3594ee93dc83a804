/* The case files that a command line names. */
#ifndef TD_FUZZ_CLI_CASE_LIST_H
#define TD_FUZZ_CLI_CASE_LIST_H

#include "fuzz/cli/command.h"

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

/* Lists a command's operands and reads each file once, so that a bad one stops the command before a
 * target starts. Free the list after a failure too. */
bool td_case_list_of(td_case_list *list, const td_arguments *arguments, td_error *error);

/* Likewise tries --set on each file before any runs. `space` knows the target's hints. */
bool td_case_list_try(const td_case_list *list, const td_arguments *arguments,
                      const td_space *space, td_error *error);

/* Applies --set and --threads to the case of a file. */
bool td_apply_flags(td_case *c, const char *path, const td_arguments *arguments,
                    const td_space *space, td_error *error);

/* Reads a case and applies them. */
bool td_load_case(td_case *c, const char *path, const td_arguments *arguments,
                  const td_space *space, td_error *error);

#endif
