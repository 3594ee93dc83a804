/* A case's hints to its target. */
#ifndef TD_CORE_TUNING_H
#define TD_CORE_TUNING_H

#include <stdint.h>

#include "core/error.h"

enum { TD_MAX_HINTS = 16, TD_HINT_SIZE = 32, TD_MAX_THREADS = 256 };

/* Hints are opaque here: a target names its own. The harness reads only `threads`. */
typedef struct {
    int count;
    struct {
        char name[TD_HINT_SIZE], value[TD_HINT_SIZE];
    } at[TD_MAX_HINTS];
} td_tuning;

/* NULL if the hint is not set. */
const char *td_tuning_get(const td_tuning *tuning, const char *name);

/* The hint `threads`, from 1 to TD_MAX_THREADS. */
int32_t td_tuning_threads(const td_tuning *tuning);

/* A NULL value removes the hint. False if there is no room for it. */
bool td_tuning_set(td_tuning *tuning, const char *name, const char *value);

/* The same for a hint from a user, with a message that names the limit. */
bool td_tuning_add(td_tuning *tuning, const char *name, const char *value, td_error *error);

#endif
