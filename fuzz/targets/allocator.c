#include "fuzz/targets/allocator.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/error.h"
#include "fuzz/targets/crash_site.h"

/* Since glibc 2.34 the checks are in a library of their own, which lies beside libc. */
static bool has_debug_library(void) {
    Dl_info libc;
    char path[PATH_MAX];
    return dladdr(gnu_get_libc_version(), &libc) &&
           snprintf(path, sizeof path, "%.*s" TD_CHECKING_ALLOCATOR,
                    (int)(basename(libc.dli_fname) - libc.dli_fname),
                    libc.dli_fname) < (int)sizeof path &&
           access(path, R_OK) == 0;
}

static bool is_set(const char *name) {
    const char *value = getenv(name);
    return value && value[0];
}

const char **td_worker_environment(bool checking) {
    size_t count = 0;
    while (environ[count]) {
        count++;
    }
    const char **variables = (const char **)calloc(count + 3, sizeof *variables);
    if (!variables) {
        return NULL;
    }
    checking = checking && !is_set("LD_PRELOAD") && !is_set("MALLOC_CHECK_") &&
               !dlsym(RTLD_DEFAULT, "__sanitizer_set_report_path");
    const char **end = variables;
    for (char **at = environ; *at; at++) {
        if (!checking || (strcmp(*at, "LD_PRELOAD=") != 0 && strcmp(*at, "MALLOC_CHECK_=") != 0)) {
            *end++ = *at;
        }
    }
    end[0] = checking ? "MALLOC_CHECK_=3" : NULL;
    end[1] = checking && has_debug_library() ? "LD_PRELOAD=" TD_CHECKING_ALLOCATOR : NULL;
    return variables;
}

void td_forget_checking_allocator(void) {
    const char *preloaded = getenv("LD_PRELOAD");
    if (preloaded && strcmp(preloaded, TD_CHECKING_ALLOCATOR) == 0) {
        unsetenv("LD_PRELOAD");
        unsetenv("MALLOC_CHECK_");
    }
}

bool td_is_allocator_complaint(const char *line) {
    static const char *const phrases[] = {
        "free(): ",           "alloc(): ",      "malloc: top chunk",  "munmap_chunk(): ",
        "malloc_consolidate", "corrupted size", "corrupted double-l", "double free or corruption",
        "sysmalloc"};
    for (int i = 0; i < TD_COUNT(phrases); i++) {
        if (strstr(line, phrases[i])) {
            return true;
        }
    }
    return false;
}
