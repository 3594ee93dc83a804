/* The entry point: prints help or runs one command, and turns its result into an exit status. */
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "cli/command_line.h"
#include "cli/overwrite_check.h"
#include "cli/report/text_report.h"

static const td_command *const commands[] = {
    &td_fuzz_command,  &td_replay_cases_command, &td_minimise_command, &td_explain_command,
    &td_trace_command, &td_bench_command,        &td_corpus_command,   &td_export_command,
    &td_check_command, &td_ops_command,          &td_targets_command};

static void print_help(FILE *to) {
    fputs(
        "tilediff checks tensor kernels against naive references, on fuzzed cases, within derived\n"
        "error bounds.\n\nUsage: tilediff COMMAND [FLAG...]\n\nCommands:\n",
        to);
    for (int i = 0; i < TD_COUNT(commands); i++) {
        fprintf(to, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    }
    fputs("\n`tilediff COMMAND --help` lists a command's flags, with examples.\n"
          "Exit status: 0 all passed; 1 findings; 2 bad usage or input; 3 too little was tested;\n"
          "4 the harness itself failed.\n",
          to);
}

static const td_command *command_named(const char *name, td_error *error) {
    static const char *const top_level_flags[] = {"--help", "--version"};
    const char *names[TD_COUNT(commands)];
    for (int i = 0; i < TD_COUNT(commands); i++) {
        names[i] = commands[i]->name;
    }
    if (name[0] == '-') {
        td_fail_unknown(error, &(td_vocabulary){"flag", TD_COUNT(top_level_flags), top_level_flags},
                        name);
        td_append(error->text, sizeof error->text, " (other flags follow their command)");
        return NULL;
    }
    int index = td_lookup(&(td_vocabulary){"command", TD_COUNT(commands), names}, name, error);
    return index < 0 ? NULL : commands[index];
}

static bool is_help(const char *word) {
    static const char *const spellings[] = {"help", "--help", "-h"};
    return td_find_name(&(td_vocabulary){"command", TD_COUNT(spellings), spellings}, word) >= 0;
}

static td_exit run(int argc, char **argv, td_error *error) {
    bool asks_help = is_help(argv[0]);
    if (strcmp(argv[0], "--version") == 0) {
        puts("tilediff " TD_VERSION);
        return TD_EXIT_PASSED;
    }
    if (asks_help && (argc == 1 || is_help(argv[1]))) {
        print_help(stdout);
        return TD_EXIT_PASSED;
    }
    const td_command *command = command_named(argv[asks_help], error);
    td_arguments arguments = {.help = true};
    if (!command || (!asks_help && !td_parse_arguments(command, argc, argv, &arguments, error))) {
        return TD_EXIT_BAD_INPUT;
    }
    if (arguments.help) {
        td_print_command_help(stdout, command);
        return TD_EXIT_PASSED;
    }
    if (command == &td_bench_command) {
        setenv("MALLOC_CHECK_", "0", 0); /* time kernels with the ordinary allocator */
    }
    /* `fuzz` loads them itself, as it has to record a run that fails to start. */
    bool ready = td_check_outputs(command, &arguments, error) &&
                 (command == &td_fuzz_command || td_load_operators(&arguments, NULL, error));
    td_exit status = ready ? command->run(&arguments, error) : td_exit_of_error(error);
    td_stop_definition_workers();
    return status;
}

/* glibc reserves 64 MiB of address space for each thread's heap, and `ulimit -v` counts that as
 * used. Under such a limit, the threads share two heaps. */
static void limit_malloc_arenas(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
        mallopt(M_ARENA_MAX, 2);
    }
}

int main(int argc, char **argv) {
    if (argc < 2) {
        print_help(stderr);
        return TD_EXIT_BAD_INPUT;
    }
    if (strcmp(argv[1], TD_WORKER_COMMAND) == 0) {
        return td_worker_main(argc, argv);
    }
    signal(SIGXFSZ, SIG_IGN); /* exceeding `ulimit -f` then fails with a message */
    /* The parent process may have left SIGCHLD ignored. A dead worker would then be reaped at once:
     * its exit status would be lost, and its pid could be reused before we kill it. */
    signal(SIGCHLD, SIG_DFL);
    limit_malloc_arenas();
    td_error error = {0};
    td_exit status = run(argc - 1, argv + 1, &error);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        td_fail_system(&error, "cannot write to standard output");
        status = TD_EXIT_BROKEN;
    }
    if (status == TD_EXIT_BAD_INPUT || status == TD_EXIT_BROKEN) {
        fputs("tilediff: ", stderr);
        td_print_plain(stderr, error.text, "  ");
        fputc('\n', stderr);
    }
    return (int)status;
}
