#include "fuzz/targets/crash_site.h"

#include <string.h>

#include "core/error.h"
#include "core/integer.h"

#define CALLED_FROM ", called from "

static bool starts_with_any(const char *text, const char *const *prefixes, int count) {
    for (int i = 0; i < count; i++) {
        if (strncmp(text, prefixes[i], strlen(prefixes[i])) == 0) {
            return true;
        }
    }
    return false;
}

bool td_is_runtime(const char *module) {
    static const char *const names[] = {
        "libc.so",    "libc-2.",  "libc_malloc_debug.", "libm.so",   "libmvec.so",
        "libpthread", "ld-linux", "linux-vdso",         "libgcc_s.", "libstdc++.",
        "libc++",     "libasan.", "libubsan.",          "libtsan.",  "libclang_rt."};
    return starts_with_any(module, names, TD_COUNT(names));
}

bool td_is_interpreter(const char *module) {
    static const char *const names[] = {"python", "libpython",   "_ctypes",
                                        "libffi", "_multiarray", "libtriton"};
    return starts_with_any(module, names, TD_COUNT(names));
}

void td_site_append_frame(char site[TD_SITE_SIZE], const char *function, size_t length,
                          const char *place) {
    enum { LONGEST_NAME = 160 };
    td_append(site, TD_SITE_SIZE, "%s%.*s%s%.128s%s", site[0] ? CALLED_FROM : "",
              (int)td_min((int64_t)length, LONGEST_NAME), function, length ? " (" : "", place,
              length ? ")" : "");
}

size_t td_length_without_site(const char *message) {
    const char *last = message + strlen(message);
    for (const char *at = message; (at = strstr(at, TD_SITE_MARK)); at++) {
        last = at;
    }
    return (size_t)(last - message);
}

/* Leaves out the words that have a digit, such as sizes and addresses. */
static uint64_t hash_words(const char *text, const char *end) {
    uint64_t hash = 1;
    for (size_t length = 0; text < end; text += length + 1) {
        length = strcspn(text, " ;");
        hash = strcspn(text, "0123456789") < length ? hash : td_hash_chars(hash, text, length);
    }
    return hash;
}

/* The length of the first frame's function or, if that has no name, of its file. */
static size_t function_length(const char *frames) {
    size_t word = strcspn(frames, " ");
    return frames[word] && frames[word + 1] == '(' ? word : strcspn(frames, " +:");
}

td_site td_site_of(const char *message) {
    const char *end = message + td_length_without_site(message);
    if (!*end) {
        return (td_site){0};
    }
    const char *frames = end + strlen(TD_SITE_MARK);
    td_site site = {.frames = td_hash_chars(1, frames, strlen(frames))};
    const char *side = strstr(message, " past the end of ");
    side = side ? side : strstr(message, " before the start of ");
    if (strstr(message, TD_HEAP_DAMAGE)) {
        /* The site is only where the damage was noticed. */
    } else if (strstr(message, "SIGABRT") || strstr(message, "exited with") == message) {
        /* The code chose to stop, or a sanitizer did. A compiler may join two calls of abort, but
         * what was printed first still differs. */
        bool chose = !strstr(message, "Sanitizer") && !strstr(message, "runtime error");
        const char *caller = strstr(frames, CALLED_FROM);
        size_t innermost = caller ? (size_t)(caller - frames) : strlen(frames);
        site.origin = td_hash_chars(1 + chose, frames, chose ? innermost : function_length(frames));
        site.detail = chose ? hash_words(message, end) : 0;
    } else if (side) {
        /* One wrong index may leave several tensors, and one helper may read them all. */
        site.detail = hash_words(side, end);
    } else {
        site.origin = td_hash_chars(1, frames, function_length(frames));
    }
    return site;
}

bool td_same_site(const td_site *a, const td_site *b) {
    return a->frames && a->frames == b->frames &&
           (!a->detail || !b->detail || a->detail == b->detail);
}

bool td_distinct_sites(const td_site *a, const td_site *b) {
    return a->origin && b->origin && a->origin != b->origin;
}
