/* The command line: the flags, their parsing and help, and what the commands share. */
#ifndef TD_CLI_COMMAND_LINE_H
#define TD_CLI_COMMAND_LINE_H

#include <stdio.h>

#include "fuzz/trial/runner.h"

/* The program's exit status. */
typedef enum {
    TD_EXIT_PASSED,
    TD_EXIT_FINDINGS,
    TD_EXIT_BAD_INPUT,
    TD_EXIT_NOTHING_TESTED,
    TD_EXIT_BROKEN,      /* tilediff itself failed */
    TD_EXIT_SIGNAL = 128 /* plus the signal's number */
} td_exit;

enum { TD_MAX_REPEATS = 64 };

/* The values of a flag that may be given several times. */
typedef struct {
    int count;
    const char *at[TD_MAX_REPEATS];
} td_repeated;

typedef struct {
    int64_t index, count;
} td_shard;

/* A parsed command line. A member is 0 or NULL if its flag was not given. */
typedef struct {
    char **operands; /* the arguments that are not flags */
    int operand_count;
    td_repeated targets, defined, assumed, only, set;
    const char *python, *tolerance, *out, *output, *engine, *corpus;
    const char *emit, *junit, *known;
    double seconds, minimise_seconds, timeout;
    int64_t cases, seed, jobs, threads, max_elements, max_work;
    td_shard shard;
    bool seed_given, fail_fast, json, giants, help;
} td_arguments;

typedef struct {
    const char *name, *synopsis, *summary;
    const char *flags; /* the flags that it takes, with a space on both sides of each name */
    const char *examples;
    /* Sets the error if it returns TD_EXIT_BAD_INPUT or TD_EXIT_BROKEN. */
    td_exit (*run)(const td_arguments *arguments, td_error *error);
} td_command;

extern const td_command td_fuzz_command, td_replay_cases_command, td_minimise_command,
    td_explain_command, td_trace_command, td_bench_command, td_corpus_command, td_ops_command,
    td_targets_command, td_export_command, td_check_command;

/* The flags of every command that runs a target. */
#define TD_TARGET_FLAGS " target define python assume tolerance timeout max-elements max-work json "

/* Parses the words from argv[1] on; argv[0] is the command's name. The operands are moved to the
 * front of argv, which must outlive `arguments`. */
bool td_parse_arguments(const td_command *command, int argc, char **argv, td_arguments *arguments,
                        td_error *error);
void td_print_command_help(FILE *to, const td_command *command);

td_exit td_exit_of_error(const td_error *error);
/* `tested` says whether enough cases were judged for a run without findings to count as a pass. */
td_exit td_exit_of_run(bool tested, int findings);

/* Prints "tilediff: warning: SUBJECT: TEXT" on standard error. */
void td_warn(const char *subject, const char *text);

/* Prints the warning that a target gave when it was opened, if any. `runner` may be NULL. */
void td_warn_of_target(const td_runner *runner);

/* Sets *ops to the operators that the operands name, and fails on any other operand. */
bool td_ops_of(const td_arguments *arguments, td_op_set *ops, td_error *error);

/* Rewrites a built-in target's name in lower case without spaces. Fails on a word that is not a
 * built-in target, an existing file or a path. */
bool td_normalise_target(char *spec, td_error *error);

/* Loads the operators that --define and --target define. `interrupted` may be NULL. */
bool td_load_operators(const td_arguments *arguments, const atomic_int *interrupted,
                       td_error *error);

td_limits td_limits_of(const td_arguments *arguments);

/* Fills in the options for the --target flag number `index`. Without that flag, the target is
 * `opt`. */
bool td_runner_options_of(const td_arguments *arguments, int index, td_runner_options *options,
                          td_error *error);

/* Fills in the options for a command that takes one target, and fails if several were given. */
bool td_single_target_options(const td_arguments *arguments, td_runner_options *options,
                              td_error *error);

#endif
