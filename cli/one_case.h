/* What the commands that take one case file share. */
#ifndef TD_CLI_ONE_CASE_H
#define TD_CLI_ONE_CASE_H

#include "cli/command_line.h"
#include "fuzz/triage/triage.h"

typedef td_exit td_case_action(const td_arguments *arguments, td_runner *runner, td_case *c,
                               td_error *error);

/* Reads the only operand, starts the target, and hands both to the action. */
td_exit td_with_one_case(const char *command, const td_arguments *arguments, td_case_action *action,
                         td_error *error);

/* Prints the failure, or else "Nothing to VERB" and why. */
void td_print_one_case(const char *verb, const td_failure *failure, const td_verdict *verdict,
                       const char *path, const td_runner_options *options);

#endif
