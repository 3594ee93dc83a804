/* Targets that are named after a C library. Each is a plug-in, built if the library is present. */
#ifndef TD_FUZZ_TARGETS_LIBRARIES_H
#define TD_FUZZ_TARGETS_LIBRARIES_H

#include <limits.h>

#include "core/error.h"

bool td_is_library_target(const char *name);

/* The path of its plug-in. The message says how to get one that is missing. */
bool td_library_target_find(const char *name, char path[PATH_MAX], td_error *error);

/* Whether dlopen refused that plug-in for want of its library. If so, the message says what to
 * install. */
bool td_library_is_absent(const char *path, const char *refusal, td_error *error);

#endif
