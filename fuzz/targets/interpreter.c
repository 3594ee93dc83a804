#include "fuzz/targets/interpreter.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fuzz/targets/companion.h"

typedef struct {
    const char *name, *file, *remedy;
} adapter;

static const adapter adapters[] = {
    {"torch", "python/torch_adapter.py",
     "install Debian's python3-torch and python3-torchvision, or conda-forge's pytorch-cpu and "
     "torchvision"},
    {"onnxruntime", "python/onnxruntime_adapter.py", "install conda-forge's onnxruntime"}};

static const adapter *adapter_named(const char *name) {
    for (int i = 0; i < TD_COUNT(adapters); i++) {
        if (strcmp(name, adapters[i].name) == 0) {
            return &adapters[i];
        }
    }
    return NULL;
}

bool td_python_is_target(const char *name) {
    const char *dot = strrchr(name, '.');
    return adapter_named(name) || (dot && strcmp(dot, ".py") == 0);
}

/* Adds FOLDER/FILE if it is a program; `length` is that of the folder's name, and may be 0. */
static bool offer(td_python_launch *launch, const char *folder, size_t length, const char *file) {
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

static void offer_from_path(td_python_launch *launch, const char *file) {
    const char *folders = getenv("PATH");
    while (folders && *folders) {
        size_t length = strcspn(folders, ":");
        if (length > 0 && offer(launch, folders, length, file)) {
            return;
        }
        folders += length + (folders[length] == ':');
    }
}

static bool find_interpreters(td_python_launch *launch, const char *python, td_error *error) {
    if (python) {
        if (strchr(python, '/')) {
            offer(launch, "", 0, python);
        } else {
            offer_from_path(launch, python);
        }
        return launch->count > 0 || td_fail(error, "--python %s: no such program", python);
    }
    const char *environment = getenv("VIRTUAL_ENV");
    if (environment && *environment) {
        offer(launch, environment, strlen(environment), "bin/python");
    }
    offer_from_path(launch, "python3");
    offer(launch, "", 0, "/usr/bin/python3");
    return launch->count > 0 || td_fail(error, "found no python3; name one with --python");
}

static bool find_file(const char *name, char path[PATH_MAX], td_error *error) {
    return td_companion_find(name, path, error) ||
           td_fail(error, "%s is missing; build or install tilediff again", name);
}

bool td_python_plan(td_python_launch *launch, const char *name, const char *python,
                    char module[PATH_MAX], td_error *error) {
    const adapter *built_in = adapter_named(name);
    launch->remedy = built_in ? built_in->remedy : NULL;
    bool found = built_in ? find_file(built_in->file, module, error)
                          : realpath(name, module) || td_fail(error, "%s", strerror(errno));
    return found && find_file("python/tilediff_host.py", launch->host, error) &&
           find_interpreters(launch, python, error);
}

/* The host's words for a failed import, or the status of a launcher that found no interpreter. */
static bool lacks_something(const char *message) {
    return strncmp(message, "with ", strlen("with ")) == 0 ||
           strstr(message, "exited with status 127 while loading") == message;
}

bool td_python_try_next(td_python_launch *launch, td_error *error) {
    if (!lacks_something(error->text)) {
        return false;
    }
    char *all = launch->refusals.text;
    td_append(all, sizeof launch->refusals.text, "%s; ", error->text);
    if (launch->current + 1 < launch->count) {
        launch->current++;
        return true;
    }
    return td_fail(error, "%s%s%sname another interpreter with --python", all,
                   launch->remedy ? launch->remedy : "", launch->remedy ? ", or " : "");
}
