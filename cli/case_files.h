/* Lists the case files under the paths on a command line, and loads them with the command's limits
 * and flags. */
#ifndef TD_CLI_CASE_FILES_H
#define TD_CLI_CASE_FILES_H

#include "cli/command_line.h"
#include "core/error.h"

/* A growing list of paths. Start from a zeroed structure. */
typedef struct {
    int count, capacity;
    char **paths;
} td_case_list;

/* Adds a file, or all the .json files under a folder in sorted order, skipping hidden names. */
bool td_case_list_add(td_case_list *list, const char *path, td_error *error);

/* Adds the files with this suffix under a folder. Does nothing if the path is not a folder. */
bool td_case_list_add_by_suffix(td_case_list *list, const char *path, const char *suffix,
                                td_error *error);

void td_case_list_free(td_case_list *list);

/* Lists the case files of a command's operands and reads each once, so that a bad file stops the
 * command before a target starts. Free the list even after a failure. */
bool td_list_case_operands(td_case_list *list, const td_arguments *arguments, td_error *error);

/* Checks that --set can be applied to every file, before any of them runs. `space` supplies the
 * hints that the target declares. */
bool td_check_set_flag(const td_case_list *list, const td_arguments *arguments,
                       const td_space *space, td_error *error);

/* Applies --set and --threads to a case and to its earlier calls. `space` is NULL until a target
 * has loaded, and any unknown name in --set is then accepted as a hint. */
bool td_apply_flags(td_case *c, const char *path, const td_arguments *arguments,
                    const td_space *space, td_error *error);

/* Reads a case file and calls td_apply_flags. After a failure there is nothing to free. */
bool td_load_case(td_case *c, const char *path, const td_arguments *arguments,
                  const td_space *space, td_error *error);

#endif
