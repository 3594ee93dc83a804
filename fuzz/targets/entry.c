#include "fuzz/targets/entry.h"

#include <dlfcn.h>

#include "fuzz/targets/libraries.h"

const td_entry_points *td_builtin_target(const char *name) {
    static const td_entry_points opt = {.run = tilediff_run,
                                        .prepare = tilediff_prepare,
                                        .release = tilediff_release,
                                        .describe = tilediff_describe};
    return strcmp(name, "opt") == 0 ? &opt : NULL;
}

/* ISO C has no cast from dlsym's result to a function pointer. */
static void find_function(void *library, const char *name, void *function) {
    void *symbol = dlsym(library, name);
    memcpy(function, (const void *)&symbol, sizeof symbol);
}

/* dlerror's text, less the path that the final message already starts with. */
static const char *load_failure(const char *path) {
    const char *text = dlerror();
    size_t length = strlen(path);
    return strncmp(text, path, length) == 0 && text[length] == ':' ? text + length + 2 : text;
}

bool td_entry_load(const char *source, td_entry_points *entry, td_error *error) {
    const td_entry_points *builtin = td_builtin_target(source);
    if (builtin) {
        *entry = *builtin;
        return true;
    }
    void *library = dlopen(source, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        const char *why = load_failure(source);
        if (td_library_is_absent(source, why, error)) {
            return false;
        }
        const char *advice = "";
        if (strstr(why, "symbol: __afl_")) {
            advice = "; what afl-clang-fast compiled needs --engine afl, and tilediff-afl built";
        } else if (strstr(why, "symbol: __san") || strstr(why, "symbol: __asan_")) {
            advice = "; it needs a tilediff that was built with the libFuzzer engine";
        }
        return td_fail(error, "cannot be loaded as a shared library: %s%s", why, advice);
    }
    find_function(library, "tilediff_run", (void *)&entry->run);
    find_function(library, "tilediff_prepare", (void *)&entry->prepare);
    find_function(library, "tilediff_release", (void *)&entry->release);
    find_function(library, "tilediff_describe", (void *)&entry->describe);
    entry->profile = dlsym(library, "tilediff_profile");
    return entry->run || td_fail(error, "does not export tilediff_run; define it after including "
                                        "<tilediff/plugin.h>, and not as static");
}
