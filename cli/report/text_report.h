/* Reports as text, for a terminal or a log: findings, totals, coverage and known failures. */
#ifndef TD_CLI_REPORT_TEXT_REPORT_H
#define TD_CLI_REPORT_TEXT_REPORT_H

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdio.h>

#include "core/error.h"
#include "fuzz/engines/campaign.h"
#include "fuzz/trial/known.h"

/* The values are the ANSI codes of the colours. */
typedef enum { TD_RED = 31, TD_GREEN = 32, TD_YELLOW = 33 } td_colour;

/* Whether the stream is a terminal that obeys escape sequences. */
bool td_is_terminal(FILE *stream);

/* Uses colour only on a terminal, and never if the variable NO_COLOR is set and not empty. */
void td_print_coloured(FILE *to, td_colour colour, const char *text);

/* Prints text from a user or a target with its control characters escaped, so that a terminal shows
 * them and does not obey them. Each line after the first starts with `indent`. */
void td_print_plain(FILE *to, const char *text, const char *indent);

/* Prints a finding: its kind, case, diagnosis and the command that reproduces it. `path` is the
 * file that holds the case. */
void td_print_failure(FILE *to, const td_failure *failure, const char *path,
                      const td_runner_options *options);

/* Prints, for each operator, what the campaign did and did not exercise. */
bool td_print_coverage(FILE *to, const td_campaign *campaign, td_error *error);

/* Prints one line of counts, then the reasons for declined cases and the warnings. `untested` is
 * empty, or says why the run does not count as a full test. */
void td_print_totals(FILE *to, const td_tally *tally, int findings, const char *untested,
                     double seconds);

/* Prints where the HTML page is, if the JSON report says that one was written. */
void td_print_page_path(FILE *to, const cJSON *report);

/* Writes the shell command that runs a case file again with these options. If they name no target,
 * the case is from an export, and the command is `tilediff check` on its folder. */
void td_replay_command(const td_op *op, const char *path, const td_runner_options *options,
                       char *text, size_t size);

/* Writes the shell command that judges a folder that was exported with these options. */
void td_check_command_line(const char *folder, const td_runner_options *options, char *text,
                           size_t size);

/* Rewrites a replay command for the file `from` so that it names the file `to`. Any other command
 * is copied unchanged. */
void td_redirect_replay(const char *command, const char *from, const char *to, char *text,
                        size_t size);

/* Prints a member of a JSON report, which is an object of counts or an array of names, as a wrapped
 * list under its key. An empty one prints nothing. */
void td_print_json_list(FILE *to, const cJSON *items);

/* Says how each line of the known-failures file fared. Does nothing unless a file was given. */
void td_print_known(FILE *to, const td_known *known);

#endif
