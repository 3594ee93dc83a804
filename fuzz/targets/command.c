#include "fuzz/targets/command.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "fuzz/targets/entry.h"
#include "fuzz/targets/libraries.h"

/* NAME:VARIANT, unless the colon belongs to a path. */
static bool split_variant(const char *spec, char name[PATH_MAX], td_worker_command *command) {
    const char *colon = strrchr(spec, ':');
    if (colon && (strchr(colon, '/') || access(spec, F_OK) == 0)) {
        colon = NULL;
    }
    int length = (int)(colon ? (size_t)(colon - spec) : strlen(spec));
    int room = (int)sizeof command->variant;
    return snprintf(name, PATH_MAX, "%.*s", length, spec) < PATH_MAX &&
           snprintf(command->variant, (size_t)room, "%s", colon ? colon + 1 : "") < room;
}

static bool find_source(const char *name, td_worker_command *command, td_error *error) {
    if (td_builtin_target(name)) {
        snprintf(command->source, sizeof command->source, "%s", name);
        return true;
    }
    if (td_is_library_target(name)) {
        return td_library_target_find(name, command->source, error);
    }
    if (realpath(name, command->source)) {
        return true;
    }
    if (errno == ENOENT && !strpbrk(name, "/.")) {
        return td_fail(error, "no such built-in target or file; `tilediff targets` lists them");
    }
    return td_fail(error, "%s", strerror(errno));
}

static void use_interpreter(td_worker_command *command) {
    td_python_launch *python = &command->python;
    command->program = python->interpreters[python->current];
    const char *argv[] = {command->program, "-u", python->host, command->source,
                          command->variant, NULL};
    memcpy(command->argv, argv, sizeof argv);
    command->slow_start = true;
}

static bool resolve_python(const char *name, td_worker_command *command,
                           const td_target_options *options, td_error *error) {
    if (options->worker) {
        return td_fail(error, "a Python target runs only under --engine builtin");
    }
    if (!td_python_plan(&command->python, name, options->python, command->source, error)) {
        return false;
    }
    use_interpreter(command);
    return true;
}

bool td_worker_command_retry(td_worker_command *command, td_error *error) {
    if (command->python.count == 0 || !td_python_try_next(&command->python, error)) {
        return false;
    }
    use_interpreter(command);
    return true;
}

/* The environment may name another, such as a script that starts a worker in an emulator. */
static const char *usual_worker(void) {
    const char *named = getenv("TILEDIFF_WORKER");
    return named && named[0] ? named : "/proc/self/exe";
}

bool td_worker_command_resolve(td_worker_command *command, const td_target_options *options,
                               td_error *error) {
    *command = (td_worker_command){
        .program = options->worker ? options->worker : usual_worker(),
        .argv = {"tilediff", TD_WORKER_COMMAND, command->source, command->variant}};
    char name[PATH_MAX];
    if (!split_variant(options->spec, name, command)) {
        return td_fail(error, "the name is too long");
    }
    if (td_python_is_target(name)) {
        return resolve_python(name, command, options, error);
    }
    return find_source(name, command, error);
}
