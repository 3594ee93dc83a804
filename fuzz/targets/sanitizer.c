#include "fuzz/targets/sanitizer.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fuzz/targets/companion.h"

enum { NAME_SIZE = 128 };

static bool read_at(int file, uint64_t offset, void *to, size_t size) {
    return pread(file, to, size, (off_t)offset) == (ssize_t)size;
}

static bool read_section(int file, const ElfW(Ehdr) * header, size_t index, ElfW(Shdr) * section) {
    return index < header->e_shnum &&
           read_at(file, header->e_shoff + index * sizeof *section, section, sizeof *section);
}

static bool is_runtime(const char *name) {
    static const char *const stems[] = {"libasan.", "libtsan.", "libclang_rt.asan",
                                        "libclang_rt.tsan"};
    for (int i = 0; i < TD_COUNT(stems); i++) {
        if (strncmp(name, stems[i], strlen(stems[i])) == 0) {
            return true;
        }
    }
    return false;
}

/* A file that is no library is left for dlopen to refuse. */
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

/* Looks through the DT_NEEDED entries. */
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
            memchr(name, 0, NAME_SIZE) && is_runtime(name)) {
            return true;
        }
    }
    return false;
}

/* The engine's program that defines the instrumentation which the library calls, or NULL. */
static const char *find_host(int file) {
    static const struct {
        const char *stem, *host;
    } hosts[] = {{"__afl_", "tilediff-afl"},
                 {"__sanitizer_cov_", "tilediff-libfuzzer"},
                 {"__asan_version_mismatch_check", "tilediff-libfuzzer"}};
    ElfW(Shdr) dynamic, strings;
    char *names = read_dynamic(file, &dynamic, &strings) ? malloc(strings.sh_size) : NULL;
    const char *host = NULL;
    if (names && read_at(file, strings.sh_offset, names, strings.sh_size)) {
        for (int i = 0; !host && i < TD_COUNT(hosts); i++) {
            bool calls = memmem(names, strings.sh_size, hosts[i].stem, strlen(hosts[i].stem));
            host = calls ? hosts[i].host : NULL;
        }
    }
    free(names);
    return host;
}

/* Without the program, loading goes on: the library may bring what it needs. */
static void move_to_host(const char *host, char **argv) {
    char path[PATH_MAX];
    td_error missing;
    if (td_companion_find(host, path, &missing)) {
        execv(path, argv);
    }
}

void td_preload_sanitizer(const char *library, char **argv) {
    if (!strchr(library, '/') || dlsym(RTLD_DEFAULT, "__sanitizer_set_report_path")) {
        return;
    }
    int file = open(library, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) {
        return;
    }
    char name[NAME_SIZE], *list;
    bool needed = find_runtime(file, name);
    const char *host = needed ? NULL : find_host(file);
    close(file);
    if (host) {
        move_to_host(host, argv);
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
