#include "fuzz/engines/guided/engine_process.h"

#include <argz.h>
#include <errno.h>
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

#include "fuzz/engines/guided/shared_state.h"
#include "fuzz/targets/launch.h"

enum {
    STOP_MILLISECONDS = 3000, /* how long the engine may take to end before it is killed */
    LOG_TAIL_SIZE = 600,
    EXIT_NOT_FOUND = 127 /* the status with which a shell reports a missing program */
};

/* A list of arguments or environment variables, in the format of argz(3). */
typedef struct {
    char *text;
    size_t size;
    bool out_of_memory;
} string_list;

bool td_engine_files_find(td_engine_files *files, td_engine engine, td_error *error) {
    files->engine = engine;
    if (engine == TD_ENGINE_LIBFUZZER) {
        return td_find_support_file("tilediff-libfuzzer", files->program, error);
    }
    return td_find_support_file("tilediff-afl", files->program, error) &&
           td_find_support_file("tilediff-afl-mutator.so", files->mutator, error);
}

/* Gives the path of this job's file called `name` in the scratch folder. */
static void job_path(const td_engine_process *process, const char *name, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s/%d-%s", process->scratch->root, process->job, name);
}

TD_PRINTF(2) static void add(string_list *list, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *word = NULL;
    if (vasprintf(&word, format, arguments) < 0) {
        word = NULL;
    }
    va_end(arguments);
    list->out_of_memory |= !word || argz_add(&list->text, &list->size, word) != 0;
    free(word);
}

/* Returns an array for exec that points into the list, or NULL if memory ran out. */
static char **as_array(const string_list *list) {
    char **array =
        list->out_of_memory ? NULL : calloc(argz_count(list->text, list->size) + 1, sizeof *array);
    if (array) {
        argz_extract(list->text, list->size, array);
    }
    return array;
}

/* libFuzzer's timeout is off because the harness times each call itself. Its checks of leaks and
 * memory use are off because tilediff reports neither. */
static void add_libfuzzer_options(const td_engine_process *process, unsigned seed,
                                  string_list *argv) {
    const char *root = process->scratch->root;
    add(argv, "%s", process->files->program);
    add(argv, "-seed=%u", seed);
    add(argv, "-max_len=%zu", TD_ENCODED_CALLS * sizeof(td_encoded_call));
    add(argv, "-artifact_prefix=%s/", root);
    static const char *const fixed[] = {
        "-timeout=0", "-detect_leaks=0", "-rss_limit_mb=0", "-verbosity=0", "-print_funcs=0",
        "-reduce_inputs=0",
        /* Pages that go back to the system are soon faulted in again. */
        "-purge_allocator_interval=-1",
        /* Inputs share the time, rather than the count of mutants. */
        "-entropic_scale_per_exec_time=1",
        /* libFuzzer searches its list of rare features for each feature of each run. */
        "-entropic_feature_frequency_threshold=1"};
    for (int i = 0; i < TD_COUNT(fixed); i++) {
        add(argv, "%s", fixed[i]);
    }
    add(argv, "%s/libfuzzer/queue", root);
    add(argv, "%s/seeds", root);
}

/* AFL++ refuses to start unless certain system settings are changed. The switches turn those checks
 * off, and leave all mutation to our library. It sleeps for two seconds if it warns of a switch, as
 * Debian's build does of NO_COLOR. */
static void add_afl_options(const td_engine_process *process, unsigned seed, string_list *argv,
                            string_list *variables) {
    static const char *const switches[] = {"NO_UI",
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
    add(variables, "AFL_CUSTOM_MUTATOR_LIBRARY=%s", process->files->mutator);
    add(argv, "afl-fuzz");
    add(argv, "-i%s/seeds", process->scratch->root);
    add(argv, "-o%s", process->scratch->root);
    add(argv, "-%cafl%d", process->job == 0 ? 'M' : 'S', process->job);
    add(argv, "-s%u", seed);
    add(argv, "-t3600000"); /* an hour, since the harness times each call itself */
    add(argv, "--");
    add(argv, "%s", process->files->program);
}

static void add_environment(const td_engine_process *process, string_list *variables) {
    char path[PATH_MAX];
    add(variables, TD_SHARED_STATE_VARIABLE "=/proc/%d/fd/%d", getpid(), process->shared_file);
    job_path(process, "report", path);
    add(variables,
        "ASAN_OPTIONS=abort_on_error=1:symbolize=0:detect_leaks=0:handle_abort=1:handle_sigill=1:"
        "allocator_may_return_null=1:malloc_context_size=0:quarantine_size_mb=16:log_path='%s'",
        path);
    add(variables, "UBSAN_OPTIONS=abort_on_error=1:symbolize=0:log_path='%s'", path);
    /* A defined operator's reference runs in tilediff itself, which has no sanitizers to slow it.
     */
    const char *worker = getenv("TILEDIFF_WORKER");
    if (!worker || !worker[0]) {
        add(variables, "TILEDIFF_WORKER=%s", realpath("/proc/self/exe", path) ? path : "");
    }
    for (char **variable = environ; *variable; variable++) {
        bool overridden = strncmp(*variable, "AFL_", strlen("AFL_")) == 0 ||
                          strstr(*variable, "SAN_OPTIONS=") ||
                          strstr(*variable, TD_SHARED_STATE_VARIABLE "=");
        if (!overridden) {
            add(variables, "%s", *variable);
        }
    }
}

/* afl-fuzz must get the chance to clean up, or its System V shared memory would be left behind. */
static int stop_signal(const td_engine_process *process) {
    return process->files->engine == TD_ENGINE_AFL ? SIGTERM : SIGKILL;
}

/* Runs between fork and exec. The engine gets its own process group, so that Ctrl-C reaches only
 * tilediff. It inherits the socket of the clean-up process (scratch.h), so that after tilediff is
 * killed the scratch folder is removed only once the engine has ended too. */
static void exec_engine(const td_engine_process *process, pid_t parent, const char *log,
                        char **argv, char **variables) {
    int input = open("/dev/null", O_RDONLY | O_CLOEXEC);
    int output = open(log, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (input >= 0 && output >= 0 && setpgid(0, 0) == 0 &&
        prctl(PR_SET_PDEATHSIG, stop_signal(process)) == 0 && getppid() == parent &&
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0 && dup2(input, STDIN_FILENO) >= 0 &&
        dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0 &&
        fcntl(process->scratch->cleaner_socket, F_SETFD, 0) == 0) {
        execvpe(argv[0], argv, variables);
        _exit(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_FAILURE);
    }
    _exit(EXIT_FAILURE);
}

bool td_engine_process_start(td_engine_process *process, uint64_t seed, td_error *error) {
    string_list argv = {0}, variables = {0};
    unsigned engine_seed =
        (unsigned)(seed % INT32_MAX) + 1; /* with 0, libFuzzer seeds from the clock */
    if (process->files->engine == TD_ENGINE_AFL) {
        add_afl_options(process, engine_seed, &argv, &variables);
    } else {
        add_libfuzzer_options(process, engine_seed, &argv);
    }
    add_environment(process, &variables);
    char log[PATH_MAX];
    job_path(process, "log", log);
    pid_t parent = getpid();
    char **argv_array = as_array(&argv), **variable_array = as_array(&variables);
    pid_t pid = argv_array && variable_array ? fork() : -1;
    if (pid == 0) {
        exec_engine(process, parent, log, argv_array, variable_array);
    }
    bool ok = pid > 0 || td_fail_system(error, "cannot start the engine");
    process->pid = ok ? pid : 0;
    free(argv_array);
    free(variable_array);
    free(argv.text);
    free(variables.text);
    return ok;
}

bool td_engine_process_is_running(td_engine_process *process) {
    if (process->pid > 0 && waitpid(process->pid, &process->status, WNOHANG) != 0) {
        process->pid = 0;
    }
    return process->pid > 0;
}

void td_engine_process_stop(td_engine_process *process) {
    for (int waited = 0; td_engine_process_is_running(process); waited++) {
        if (waited == 0 || waited == STOP_MILLISECONDS) {
            kill(process->pid, waited == 0 ? stop_signal(process) : SIGKILL);
        }
        usleep(1000);
    }
}

static void read_head_or_tail(const char *path, bool from_end, char *text, size_t size) {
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

void td_engine_process_take_report(const td_engine_process *process, int pid, char *text,
                                   size_t size) {
    char path[PATH_MAX];
    job_path(process, "report", path);
    td_append(path, sizeof path, ".%d", pid);
    read_head_or_tail(path, false, text, size);
    unlink(path);
}

bool td_engine_process_fail(const td_engine_process *process, td_error *error) {
    if (process->files->engine == TD_ENGINE_AFL && WIFEXITED(process->status) &&
        WEXITSTATUS(process->status) == EXIT_NOT_FOUND) {
        return td_fail(error, "afl-fuzz is not on the PATH: install afl++");
    }
    char path[PATH_MAX], log_tail[LOG_TAIL_SIZE];
    job_path(process, "log", path);
    read_head_or_tail(path, true, log_tail, sizeof log_tail);
    return td_fail(error, "%s stopped without running a case; it printed:\n%s",
                   td_engines.names[process->files->engine], log_tail);
}
