#include "fuzz/targets/companion.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

bool td_companion_find(const char *name, char path[PATH_MAX], td_error *error) {
    static const char *const places[] = {"", "/" TD_COMPANIONS};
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
