/* The programs and libraries that are built and installed with this one. */
#ifndef TD_FUZZ_TARGETS_COMPANION_H
#define TD_FUZZ_TARGETS_COMPANION_H

#include <limits.h>

#include "core/error.h"

/* Looks beside the executable, then where it is installed. The message says how to get it. */
bool td_companion_find(const char *name, char path[PATH_MAX], td_error *error);

#endif
