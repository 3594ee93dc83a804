/* Which targets are Python modules, and which interpreter runs them. */
#ifndef TD_FUZZ_TARGETS_INTERPRETER_H
#define TD_FUZZ_TARGETS_INTERPRETER_H

#include <limits.h>

#include "core/error.h"

enum { TD_MAX_INTERPRETERS = 3 };

typedef struct {
    char host[PATH_MAX];
    char interpreters[TD_MAX_INTERPRETERS][PATH_MAX]; /* in the order of trying */
    int count, current;
    const char *remedy; /* how to get what a built-in adapter imports, else NULL */
    td_error refusals;  /* why the interpreters before the current one would not do */
} td_python_launch;

/* A path that ends in .py, or the name of an adapter that is written in Python. */
bool td_python_is_target(const char *name);

/* `python` is --python, or NULL. Sets `module` to an absolute path. */
bool td_python_plan(td_python_launch *launch, const char *name, const char *python,
                    char module[PATH_MAX], td_error *error);

/* After the current interpreter failed to load the module: moves on to the next, if that may help.
 * Otherwise it completes the message. */
bool td_python_try_next(td_python_launch *launch, td_error *error);

#endif
