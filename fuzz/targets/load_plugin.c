/* Loads a built-in target or a C plug-in into a worker, the process that calls the kernel. If the
 * plug-in needs a sanitizer's or a fuzzing engine's runtime, the worker first executes itself again
 * with that runtime. */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fuzz/targets/allocator.h"
#include "fuzz/targets/launch.h"
#include "fuzz/targets/serve.h"
#include "fuzz/targets/target.h"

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

/* Returns dlerror's text without the leading path, which the final message already has. */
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
    const td_operator *const *operators =
        (const td_operator *const *)dlsym(library, "tilediff_operators");
    entry->operators = operators ? *operators : NULL;
    entry->rules = (const td_rules **)dlsym(library, "tilediff_rules");
    return true;
}

enum { NAME_SIZE = 128 };

static bool read_at(int file, uint64_t offset, void *to, size_t size) {
    return pread(file, to, size, (off_t)offset) == (ssize_t)size;
}

static bool read_section(int file, const ElfW(Ehdr) * header, size_t index, ElfW(Shdr) * section) {
    return index < header->e_shnum &&
           read_at(file, header->e_shoff + index * sizeof *section, section, sizeof *section);
}

static bool is_sanitizer_runtime(const char *name) {
    static const char *const prefixes[] = {"libasan.", "libtsan.", "libclang_rt.asan",
                                           "libclang_rt.tsan"};
    for (int i = 0; i < TD_COUNT(prefixes); i++) {
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0) {
            return true;
        }
    }
    return false;
}

/* Reads the headers of an ELF file's dynamic section and of its string table. Any other file gives
 * false, and dlopen will report it. */
static bool read_dynamic(int file, ElfW(Shdr) * dynamic, ElfW(Shdr) * strings) {
    ElfW(Ehdr) header;
    if (!read_at(file, 0, &header, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
        return false;
    }
    for (size_t index = 0; read_section(file, &header, index, dynamic); index++) {
        if (dynamic->sh_type == SHT_DYNAMIC) {
            return read_section(file, &header, dynamic->sh_link, strings);
        }
    }
    return false;
}

/* Finds the name of a sanitizer's runtime among the libraries that the file needs (DT_NEEDED). */
static bool find_runtime(int file, char name[NAME_SIZE]) {
    ElfW(Shdr) dynamic, strings;
    if (!read_dynamic(file, &dynamic, &strings)) {
        return false;
    }
    ElfW(Dyn) entry;
    for (uint64_t at = dynamic.sh_offset;
         read_at(file, at, &entry, sizeof entry) && entry.d_tag != DT_NULL; at += sizeof entry) {
        if (entry.d_tag == DT_NEEDED &&
            read_at(file, strings.sh_offset + entry.d_un.d_val, name, NAME_SIZE) &&
            memchr(name, 0, NAME_SIZE) && is_sanitizer_runtime(name)) {
            return true;
        }
    }
    return false;
}

/* Whether this text occurs in the names of the symbols that the library has or needs. */
static bool has_symbol(int file, const char *text) {
    ElfW(Shdr) dynamic, strings;
    char *names = read_dynamic(file, &dynamic, &strings) ? malloc(strings.sh_size) : NULL;
    bool found = names && read_at(file, strings.sh_offset, names, strings.sh_size) &&
                 memmem(names, strings.sh_size, text, strlen(text));
    free(names);
    return found;
}

static int open_library(const char *path) {
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

bool td_library_may_define(const char *path) {
    int file = open_library(path);
    if (file < 0) {
        return false;
    }
    bool found = has_symbol(file, "tilediff_operators");
    close(file);
    return found;
}

/* If the library is instrumented for libFuzzer or AFL++, names our program that has that runtime.
 * Otherwise returns NULL. */
static const char *find_engine_program(int file) {
    if (has_symbol(file, "__afl_")) {
        return "tilediff-afl";
    }
    return has_symbol(file, "__sanitizer_cov_") || has_symbol(file, "__asan_version_mismatch_check")
               ? "tilediff-libfuzzer"
               : NULL;
}

/* Returns if the program is missing. Loading then goes on, since the plug-in may define the
 * instrumentation's functions itself. */
static void exec_engine_program(const char *program, char **argv) {
    char path[PATH_MAX];
    td_error missing;
    if (td_find_support_file(program, path, &missing)) {
        execv(path, argv);
    }
}

/* The runtimes of AddressSanitizer and ThreadSanitizer must be in a process from its start. If the
 * library links to one, this executes the program again with it preloaded. If the library is
 * instrumented for an engine, this executes that engine's program. Otherwise it returns. */
static void exec_with_runtime(const char *library, char **argv) {
    if (!strchr(library, '/') || dlsym(RTLD_DEFAULT, "__sanitizer_set_report_path")) {
        return;
    }
    int file = open_library(library);
    if (file < 0) {
        return;
    }
    char name[NAME_SIZE], *list;
    bool needed = find_runtime(file, name);
    const char *program = needed ? NULL : find_engine_program(file);
    close(file);
    if (program) {
        exec_engine_program(program, argv);
    }
    const char *preloaded = getenv("LD_PRELOAD");
    preloaded = preloaded ? preloaded : "";
    if (needed && !strstr(preloaded, name) && asprintf(&list, "%s %s", name, preloaded) > 0) {
        setenv("TSAN_OPTIONS", "halt_on_error=1", 0); /* or a race would only be printed */
        setenv("LD_PRELOAD", list, 1);
        free(list);
        execv("/proc/self/exe", argv);
    }
}

/* A kernel that frees its scratch would otherwise take the same page faults in every call. These
 * are the limits that glibc reaches by itself once a program has freed a large block. */
static void keep_freed_memory(void) {
#ifdef M_TRIM_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
#endif
}

int td_worker_main(int argc, char **argv) {
    if (argc != 4) {
        return 2;
    }
    td_forget_checking_allocator();
    exec_with_runtime(argv[2], argv);
    keep_freed_memory();
    return td_serve(td_entry_load, argv[2], argv[3]);
}
