/* Keeps a command from writing over what it reads, or over a case file. */
#ifndef TD_CLI_OUTPUTS_H
#define TD_CLI_OUTPUTS_H

#include "cli/command.h"

/* Refuses an output that could not be written, or must not be. It runs before the command does. */
bool td_check_outputs(const td_command *command, const td_arguments *arguments, td_error *error);

/* Whether writing to the path would replace a case file, even a misspelt one. */
bool td_would_replace_case(const char *path);

#endif
