/* From what --target names to the command that starts its worker. */
#ifndef TD_FUZZ_TARGETS_COMMAND_H
#define TD_FUZZ_TARGETS_COMMAND_H

#include <limits.h>

#include "fuzz/targets/interpreter.h"
#include "fuzz/targets/target.h"

/* It points into itself, so it cannot be copied. */
typedef struct {
    const char *program;
    const char *argv[8];
    bool slow_start;
    char source[PATH_MAX]; /* a built-in target's name, or an absolute path */
    char variant[256];
    td_python_launch python; /* its count is 0 for other targets */
} td_worker_command;

bool td_worker_command_resolve(td_worker_command *command, const td_target_options *options,
                               td_error *error);

/* After a first worker failed with `error`: whether the command now holds another way to try. */
bool td_worker_command_retry(td_worker_command *command, td_error *error);

#endif
