/* Keeps a command from overwriting its own inputs, a case file, or another program's HTML. */
#ifndef TD_CLI_OVERWRITE_CHECK_H
#define TD_CLI_OVERWRITE_CHECK_H

#include "cli/command_line.h"

/* Fails if one of the command's output files cannot or must not be written. It runs before the
 * command, so that no work is wasted. */
bool td_check_outputs(const td_command *command, const td_arguments *arguments, td_error *error);

/* Whether writing to the path would replace a case file, even one with a syntax error. */
bool td_would_replace_case(const char *path);

#endif
