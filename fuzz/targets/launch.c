#include "fuzz/targets/launch.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fuzz/targets/serve.h"

bool td_find_support_file(const char *name, char path[PATH_MAX], td_error *error) {
    static const char *const places[] = {"", "/" TD_SUPPORT_FOLDER};
    char self[PATH_MAX];
    const char *folder = realpath("/proc/self/exe", self) ? dirname(self) : ".";
    for (int i = 0; i < TD_COUNT(places); i++) {
        if (snprintf(path, PATH_MAX, "%s%s/%s", folder, places[i], name) < PATH_MAX &&
            access(path, R_OK) == 0) {
            return true;
        }
    }
    return td_fail(error,
                   "this tilediff was built without %s. Install clang, g++, libclang-rt-dev and "
                   "afl++ (in a checkout: `ci/setup engines`), then configure its source with "
                   "-DTILEDIFF_ENGINES=ON and build everything again",
                   name);
}

/* A target named after a C library. Its adapter is a plug-in, built if the library is present. */
typedef struct {
    const char *name, *file, *title;
    /* Debian's development packages, whose names stay the same from one release to the next. */
    const char *packages;
} library;

static const library libraries[] = {
    {"onednn", "tilediff-onednn.so", "oneDNN", "libdnnl-dev"},
    {"xnnpack", "tilediff-xnnpack.so", "XNNPACK", "libxnnpack-dev and libpthreadpool-dev"}};

static const library *library_named(const char *name) {
    for (int i = 0; i < TD_COUNT(libraries); i++) {
        if (strcmp(name, libraries[i].name) == 0) {
            return &libraries[i];
        }
    }
    return NULL;
}

static bool find_library_plugin(const library *wanted, char path[PATH_MAX], td_error *error) {
    return td_find_support_file(wanted->file, path, error) ||
           td_fail(error,
                   "this tilediff was built without %s. Install %s (in a checkout: `ci/setup "
                   "libraries`), then configure its source and build everything again. CMake "
                   "says so if it leaves the library out for its API",
                   wanted->file, wanted->packages);
}

bool td_library_is_absent(const char *path, const char *dlopen_error, td_error *error) {
    const char *slash = strrchr(path, '/');
    const char *end = strstr(dlopen_error, ": cannot open shared object file");
    for (int i = 0; slash && end && i < TD_COUNT(libraries); i++) {
        if (strcmp(slash + 1, libraries[i].file) == 0) {
            td_fail(error,
                    "%s is not installed: %.*s was not found. On Debian, install %s. "
                    "If that brings another version, build tilediff again",
                    libraries[i].title, (int)(end - dlopen_error), dlopen_error,
                    libraries[i].packages);
            return true;
        }
    }
    return false;
}

typedef struct {
    const char *name, *file, *install_advice;
} python_adapter;

static const python_adapter python_adapters[] = {
    {"torch", "adapters/torch.py",
     "install Debian's python3-torch and python3-torchvision, or conda-forge's pytorch-cpu and "
     "torchvision"},
    {"onnxruntime", "adapters/onnxruntime.py", "install conda-forge's onnxruntime"}};

static const python_adapter *adapter_named(const char *name) {
    for (int i = 0; i < TD_COUNT(python_adapters); i++) {
        if (strcmp(name, python_adapters[i].name) == 0) {
            return &python_adapters[i];
        }
    }
    return NULL;
}

static bool is_python_target(const char *name) {
    const char *dot = strrchr(name, '.');
    return adapter_named(name) || (dot && strcmp(dot, ".py") == 0);
}

/* Adds FOLDER/FILE if it is a program; `length` is that of the folder's name, and may be 0. */
static bool add_interpreter(td_python_launch *launch, const char *folder, size_t length,
                            const char *file) {
    char *path = launch->interpreters[launch->count];
    struct stat status;
    if (snprintf(path, PATH_MAX, "%.*s%s%s", (int)length, folder, length ? "/" : "", file) >=
            PATH_MAX ||
        stat(path, &status) != 0 || !S_ISREG(status.st_mode) || access(path, X_OK) != 0) {
        return false;
    }
    bool repeated = false;
    for (int i = 0; i < launch->count; i++) {
        repeated |= strcmp(path, launch->interpreters[i]) == 0;
    }
    launch->count += !repeated;
    return true;
}

static void add_from_path(td_python_launch *launch, const char *file) {
    const char *folders = getenv("PATH");
    while (folders && *folders) {
        size_t length = strcspn(folders, ":");
        if (length > 0 && add_interpreter(launch, folders, length, file)) {
            return;
        }
        folders += length + (folders[length] == ':');
    }
}

/* Lists the interpreter that --python names. Without that flag, lists the one that pip installed
 * tilediff for, the virtual environment's, the first on PATH, and the system's. */
static bool find_interpreters(td_python_launch *launch, const char *python, td_error *error) {
    if (python) {
        if (strchr(python, '/')) {
            add_interpreter(launch, "", 0, python);
        } else {
            add_from_path(launch, python);
        }
        return launch->count > 0 || td_fail(error, "--python %s: no such program", python);
    }
    const char *own = getenv("TILEDIFF_PYTHON"); /* set by python/tilediff/installation.py */
    if (own) {
        add_interpreter(launch, "", 0, own);
    }
    const char *environment = getenv("VIRTUAL_ENV");
    if (environment && *environment) {
        add_interpreter(launch, environment, strlen(environment), "bin/python");
    }
    add_from_path(launch, "python3");
    add_interpreter(launch, "", 0, "/usr/bin/python3");
    return launch->count > 0 || td_fail(error, "found no python3; name one with --python");
}

/* Finds a file of the Python package. In a wheel, this program lies inside that package. */
static bool find_file(const char *name, char path[PATH_MAX], td_error *error) {
    char self[PATH_MAX], support[PATH_MAX];
    const char *tail = "/native/bin/tilediff";
    int length = realpath("/proc/self/exe", self) ? (int)strlen(self) - (int)strlen(tail) : -1;
    if (length > 0 && strcmp(self + length, tail) == 0 &&
        snprintf(path, PATH_MAX, "%.*s/%s", length, self, name) < PATH_MAX &&
        access(path, R_OK) == 0) {
        return true;
    }
    snprintf(support, sizeof support, "python/tilediff/%s", name);
    return td_find_support_file(support, path, error) ||
           td_fail(error, "%s is missing; build or install tilediff again", support);
}

/* `python` is the value of --python, or NULL. Sets `module` to an absolute path. */
static bool plan_python_launch(td_python_launch *launch, const char *name, const char *python,
                               char module[PATH_MAX], td_error *error) {
    const python_adapter *built_in = adapter_named(name);
    launch->install_advice = built_in ? built_in->install_advice : NULL;
    bool found = built_in ? find_file(built_in->file, module, error)
                          : realpath(name, module) || td_fail(error, "%s", strerror(errno));
    return found && find_file("__main__.py", launch->script, error) &&
           find_interpreters(launch, python, error);
}

/* Splits NAME:VARIANT, unless the colon is part of a file's path. */
static bool split_variant(const char *spec, char name[PATH_MAX], td_worker_command *command) {
    const char *colon = strrchr(spec, ':');
    if (colon && (strchr(colon, '/') || access(spec, F_OK) == 0)) {
        colon = NULL;
    }
    int length = (int)(colon ? (size_t)(colon - spec) : strlen(spec));
    int limit = (int)sizeof command->variant;
    return snprintf(name, PATH_MAX, "%.*s", length, spec) < PATH_MAX &&
           snprintf(command->variant, (size_t)limit, "%s", colon ? colon + 1 : "") < limit;
}

static bool find_source(const char *name, td_worker_command *command, td_error *error) {
    if (td_builtin_target(name)) {
        snprintf(command->source, sizeof command->source, "%s", name);
        return true;
    }
    const library *wanted = library_named(name);
    if (wanted) {
        return find_library_plugin(wanted, command->source, error);
    }
    if (realpath(name, command->source)) {
        return true;
    }
    if (errno == ENOENT && !strpbrk(name, "/.")) {
        return td_fail(error, "no such built-in target or file; `tilediff targets` lists them");
    }
    return td_fail(error, "%s", strerror(errno));
}

void td_use_interpreter(td_worker_command *command, int index) {
    td_python_launch *python = &command->python;
    python->current = index;
    command->program = python->interpreters[index];
    const char *argv[] = {command->program, "-u", python->script, command->source,
                          command->variant, NULL};
    memcpy(command->argv, argv, sizeof argv);
    command->slow_start = true;
}

static bool resolve_python(const char *name, td_worker_command *command,
                           const td_target_options *options, td_error *error) {
    if (options->worker) {
        return td_fail(error, "a Python target runs only under --engine builtin");
    }
    if (!plan_python_launch(&command->python, name, options->python, command->source, error)) {
        return false;
    }
    td_use_interpreter(command, 0);
    return true;
}

bool td_try_next_interpreter(td_worker_command *command, td_error *error) {
    td_python_launch *python = &command->python;
    if (python->count == 0) {
        return false;
    }
    td_append(python->failures.text, sizeof python->failures.text, "%s; ", error->text);
    if (python->current + 1 == python->count) {
        const char *advice = python->install_advice;
        return td_fail(error, "%s%s%sname another interpreter with --python", python->failures.text,
                       advice ? advice : "", advice ? ", or " : "");
    }
    td_use_interpreter(command, python->current + 1);
    return true;
}

/* The worker is this program, unless TILEDIFF_WORKER names another, such as a script that starts a
 * worker in an emulator. */
static const char *default_worker(void) {
    const char *named = getenv("TILEDIFF_WORKER");
    return named && named[0] ? named : "/proc/self/exe";
}

bool td_worker_command_resolve(td_worker_command *command, const td_target_options *options,
                               td_error *error) {
    *command = (td_worker_command){
        .program = options->worker ? options->worker : default_worker(),
        .argv = {"tilediff", TD_WORKER_COMMAND, command->source, command->variant}};
    char name[PATH_MAX];
    if (!split_variant(options->spec, name, command)) {
        return td_fail(error, "the name is too long");
    }
    command->is_built_in = td_builtin_target(name) || library_named(name) || adapter_named(name);
    /* Another program may have a sanitizer, or be built for another CPU. */
    command->checks_heap =
        is_python_target(name) || strcmp(command->program, "/proc/self/exe") == 0;
    if (is_python_target(name)) {
        return resolve_python(name, command, options, error);
    }
    return find_source(name, command, error);
}
