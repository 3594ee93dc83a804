#include "fuzz/engines/guided/child.h"

#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fuzz/engines/guided/board.h"
#include "fuzz/targets/launch.h"

enum { MOST_WORDS = 1024, STOP_MILLISECONDS = 3000, LAST_WORDS = 600 };

/* Arguments or variables, ending in NULL. */
typedef struct {
    int count;
    bool failed;
    char *at[MOST_WORDS + 1];
} word_list;

static bool find_on_path(const char *name, char path[PATH_MAX]) {
    for (const char *folder = getenv("PATH"); folder && *folder; folder += *folder == ':') {
        int length = (int)strcspn(folder, ":");
        snprintf(path, PATH_MAX, "%.*s/%s", length, folder, name);
        if (access(path, X_OK) == 0) {
            return true;
        }
        folder += length;
    }
    return false;
}

bool td_engine_files_find(td_engine_files *files, td_engine engine, td_error *error) {
    files->engine = engine;
    if (engine == TD_ENGINE_LIBFUZZER) {
        return td_find_support_file("tilediff-libfuzzer", files->program, error);
    }
    return td_find_support_file("tilediff-afl", files->program, error) &&
           td_find_support_file("tilediff-afl-mutator.so", files->mutator, error) &&
           (find_on_path("afl-fuzz", files->afl_fuzz) ||
            td_fail(error, "afl-fuzz is not on the PATH: install afl++"));
}

void td_child_path(const td_child *child, const char *name, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s/%d-%s", child->scratch->root, child->job, name);
}

TD_PRINTF(2) static void add(word_list *list, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    bool added =
        list->count < MOST_WORDS && vasprintf(&list->at[list->count], format, arguments) >= 0;
    va_end(arguments);
    list->count += added;
    list->failed |= !added;
}

static void free_words(word_list *list) {
    for (int i = 0; i < list->count; i++) {
        free(list->at[i]);
    }
}

/* The entry point times its own calls, and leaks are not ours to judge. */
static void plan_libfuzzer(const td_child *child, unsigned seed, word_list *argv) {
    const char *root = child->scratch->root;
    add(argv, "%s", child->files->program);
    add(argv, "-seed=%u", seed);
    add(argv, "-max_len=%zu", TD_FORM_CALLS * sizeof(td_call_form));
    add(argv, "-artifact_prefix=%s/", root);
    static const char *const fixed[] = {"-timeout=0",   "-detect_leaks=0", "-rss_limit_mb=0",
                                        "-verbosity=0", "-print_funcs=0",  "-reduce_inputs=0"};
    for (int i = 0; i < TD_COUNT(fixed); i++) {
        add(argv, "%s", fixed[i]);
    }
    add(argv, "%s/libfuzzer/queue", root);
    add(argv, "%s/seeds", root);
}

/* Switches stand in for each system setting that AFL++ would ask to have changed. */
static void plan_afl(const td_child *child, unsigned seed, word_list *argv, word_list *variables) {
    static const char *const switches[] = {"NO_UI",
                                           "NO_COLOR",
                                           "NO_AFFINITY",
                                           "SKIP_CPUFREQ",
                                           "I_DONT_CARE_ABOUT_MISSING_CRASHES",
                                           "CUSTOM_MUTATOR_ONLY",
                                           "DISABLE_TRIM",
                                           "FAST_CAL",
                                           "AUTORESUME"};
    for (int i = 0; i < TD_COUNT(switches); i++) {
        add(variables, "AFL_%s=1", switches[i]);
    }
    add(variables, "AFL_SYNC_TIME=1");
    add(variables, "AFL_CUSTOM_MUTATOR_LIBRARY=%s", child->files->mutator);
    add(argv, "%s", child->files->afl_fuzz);
    add(argv, "-i%s/seeds", child->scratch->root);
    add(argv, "-o%s", child->scratch->root);
    add(argv, "-%cafl%d", child->job == 0 ? 'M' : 'S', child->job);
    add(argv, "-s%u", seed);
    add(argv, "-t3600000");
    add(argv, "--");
    add(argv, "%s", child->files->program);
}

static void plan_variables(const td_child *child, word_list *variables) {
    char path[PATH_MAX];
    td_child_path(child, "board", path);
    add(variables, TD_BOARD_VARIABLE "=%s", path);
    td_child_path(child, "report", path);
    add(variables,
        "ASAN_OPTIONS=abort_on_error=1:symbolize=0:detect_leaks=0:handle_abort=1:handle_sigill=1:"
        "allocator_may_return_null=1:malloc_context_size=0:quarantine_size_mb=16:log_path='%s'",
        path);
    add(variables, "UBSAN_OPTIONS=abort_on_error=1:symbolize=0:log_path='%s'", path);
    for (char **variable = environ; *variable; variable++) {
        bool ours = strncmp(*variable, "AFL_", strlen("AFL_")) == 0 ||
                    strstr(*variable, "SAN_OPTIONS=") || strstr(*variable, TD_BOARD_VARIABLE "=");
        if (!ours) {
            add(variables, "%s", *variable);
        }
    }
}

/* afl-fuzz has to end in order, or its shared memory would outlive it. */
static int stop_signal(const td_child *child) {
    return child->files->engine == TD_ENGINE_AFL ? SIGTERM : SIGKILL;
}

/* Between fork and exec. A process group of its own keeps Ctrl-C from the engine. It holds the
 * lifeline, so that the folder outlasts it. */
static void become_engine(const td_child *child, pid_t parent, const char *log, char **argv,
                          char **variables) {
    int input = open("/dev/null", O_RDONLY | O_CLOEXEC);
    int output = open(log, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (input >= 0 && output >= 0 && setpgid(0, 0) == 0 &&
        prctl(PR_SET_PDEATHSIG, stop_signal(child)) == 0 && getppid() == parent &&
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0 && dup2(input, STDIN_FILENO) >= 0 &&
        dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0 &&
        fcntl(child->scratch->lifeline, F_SETFD, 0) == 0) {
        execve(argv[0], argv, variables);
    }
    _exit(EXIT_FAILURE);
}

bool td_child_start(td_child *child, uint64_t seed, td_error *error) {
    word_list argv = {0}, variables = {0};
    unsigned nonzero = (unsigned)(seed % INT32_MAX) + 1; /* libFuzzer takes 0 for the clock */
    if (child->files->engine == TD_ENGINE_AFL) {
        plan_afl(child, nonzero, &argv, &variables);
    } else {
        plan_libfuzzer(child, nonzero, &argv);
    }
    plan_variables(child, &variables);
    char log[PATH_MAX];
    td_child_path(child, "log", log);
    pid_t parent = getpid();
    pid_t pid = argv.failed || variables.failed ? -1 : fork();
    if (pid == 0) {
        become_engine(child, parent, log, argv.at, variables.at);
    }
    bool ok = pid > 0 || td_fail_system(error, "cannot start the engine");
    child->pid = ok ? pid : 0;
    free_words(&argv);
    free_words(&variables);
    return ok;
}

bool td_child_is_running(td_child *child) {
    if (child->pid > 0 && waitpid(child->pid, NULL, WNOHANG) != 0) {
        child->pid = 0;
    }
    return child->pid > 0;
}

void td_child_stop(td_child *child) {
    for (int waited = 0; td_child_is_running(child); waited++) {
        if (waited == 0 || waited == STOP_MILLISECONDS) {
            kill(child->pid, waited == 0 ? stop_signal(child) : SIGKILL);
        }
        usleep(1000);
    }
}

static void read_part(const char *path, bool from_end, char *text, size_t size) {
    FILE *file = fopen(path, "re");
    text[0] = '\0';
    if (file) {
        if (from_end) {
            fseek(file, 1 - (long)size, SEEK_END); /* a shorter file is read from its start */
        }
        text[fread(text, 1, size - 1, file)] = '\0';
        fclose(file);
    }
}

void td_child_take_report(const td_child *child, int pid, char *text, size_t size) {
    char path[PATH_MAX];
    td_child_path(child, "report", path);
    td_append(path, sizeof path, ".%d", pid);
    read_part(path, false, text, size);
    unlink(path);
}

bool td_child_fail(const td_child *child, td_error *error) {
    char path[PATH_MAX], words[LAST_WORDS];
    td_child_path(child, "log", path);
    read_part(path, true, words, sizeof words);
    return td_fail(error, "%s stopped without running a case; it printed:\n%s",
                   td_engines.names[child->files->engine], words);
}
