/* Turns the value of --target into the command line that starts its worker, the process that calls
 * the kernel: this program for a built-in target or a C plug-in, and a Python interpreter for a
 * Python module. */
#ifndef TD_FUZZ_TARGETS_LAUNCH_H
#define TD_FUZZ_TARGETS_LAUNCH_H

#include <limits.h>

#include "core/error.h"
#include "fuzz/targets/target.h"

/* Finds a file that is built and installed with this program, such as a library's adapter or a
 * fuzzing engine. It looks beside the executable, then in the installed folder. The error advises
 * how to build the engines, so callers that seek another file replace it. */
bool td_find_support_file(const char *name, char path[PATH_MAX], td_error *error);

enum { TD_MAX_INTERPRETERS = 4 };

/* How to start a Python worker. Several interpreters may be tried until one can load the module. */
typedef struct {
    char script[PATH_MAX];                            /* the worker's main program */
    char interpreters[TD_MAX_INTERPRETERS][PATH_MAX]; /* in the order of trying */
    int count, current;
    const char *install_advice; /* how to get what a built-in adapter imports, else NULL */
    td_error failures;          /* why the earlier interpreters could not load the module */
} td_python_launch;

/* A worker's command line. `argv` points into the structure, so it must not be copied. */
typedef struct {
    const char *program;
    const char *argv[8];
    bool slow_start;         /* loading may take many seconds, as importing PyTorch does */
    bool checks_heap;        /* it is to run under the allocator of allocator.h */
    bool is_built_in;        /* opt or a library's adapter */
    char source[PATH_MAX];   /* a built-in target's name, or an absolute path */
    char variant[256];       /* the text after the colon of NAME:VARIANT */
    td_python_launch python; /* its count is 0 for other targets */
} td_worker_command;

/* Builds the command for the target that `options` names. It fails if there is no such target. */
bool td_worker_command_resolve(td_worker_command *command, const td_target_options *options,
                               td_error *error);

/* Makes the command start the interpreter at this index of `python.interpreters`. */
void td_use_interpreter(td_worker_command *command, int index);

/* Call this when the current interpreter cannot import what the module needs; `error` says why.
 * Moves the command to the next interpreter. If none is left, returns false with every
 * interpreter's failure in `error`. */
bool td_try_next_interpreter(td_worker_command *command, td_error *error);

/* Whether `path` is the adapter of oneDNN or XNNPACK, and dlopen failed because that library is not
 * installed. If so, `error` says what to install. */
bool td_library_is_absent(const char *path, const char *dlopen_error, td_error *error);

#endif
