/* Reads a command's case files, under its limits and with its flags. */
#ifndef TD_CLI_CASE_LOAD_H
#define TD_CLI_CASE_LOAD_H

#include "cli/case_list.h"
#include "cli/command.h"

/* Lists a command's operands and reads each file once, so that a bad one stops the command before a
 * target starts. Free the list after a failure too. */
bool td_case_list_of(td_case_list *list, const td_arguments *arguments, td_error *error);

/* Likewise tries --set on each file before any runs. `space` knows the target's hints. */
bool td_case_list_try(const td_case_list *list, const td_arguments *arguments,
                      const td_space *space, td_error *error);

/* Applies --set and --threads to the case of a file. With no `space`, before a target has loaded,
 * any unknown name passes for a hint. */
bool td_apply_flags(td_case *c, const char *path, const td_arguments *arguments,
                    const td_space *space, td_error *error);

/* Reads a case and applies them. */
bool td_load_case(td_case *c, const char *path, const td_arguments *arguments,
                  const td_space *space, td_error *error);

#endif
