#include "fuzz/targets/libraries.h"

#include <stdio.h>
#include <string.h>

#include "fuzz/targets/companion.h"

typedef struct {
    const char *name, *file, *title;
    /* Debian's. A runtime's name changes with each release, and these bring the right one. */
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

bool td_is_library_target(const char *name) {
    return library_named(name) != NULL;
}

bool td_library_target_find(const char *name, char path[PATH_MAX], td_error *error) {
    const library *wanted = library_named(name);
    return td_companion_find(wanted->file, path, error) ||
           td_fail(error,
                   "this tilediff was built without %s. Install %s (in a checkout: `ci/setup "
                   "libraries`), then configure its source and build everything again. CMake "
                   "says so if it leaves the library out for its API",
                   wanted->file, wanted->packages);
}

bool td_library_is_absent(const char *path, const char *refusal, td_error *error) {
    const char *slash = strrchr(path, '/');
    const char *end = strstr(refusal, ": cannot open shared object file");
    for (int i = 0; slash && end && i < TD_COUNT(libraries); i++) {
        if (strcmp(slash + 1, libraries[i].file) == 0) {
            td_fail(error,
                    "%s is not installed: %.*s was not found. On Debian, install %s. "
                    "If that brings another version, build tilediff again",
                    libraries[i].title, (int)(end - refusal), refusal, libraries[i].packages);
            return true;
        }
    }
    return false;
}
