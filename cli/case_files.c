#include "cli/case_files.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "core/case_file.h"
#include "fuzz/generate/hints.h"

/* The chain of parents reveals a symbolic link that forms a cycle. */
typedef struct folder {
    const char *path;
    struct stat status;
    const struct folder *parent;
} folder;

static bool append(td_case_list *list, const char *path, td_error *error) {
    if (list->count == list->capacity) {
        int capacity = 2 * list->capacity + 16;
        char **grown = realloc(list->paths, (size_t)capacity * sizeof *grown);
        if (!grown) {
            return td_fail_system(error, "cannot list the cases");
        }
        list->paths = grown;
        list->capacity = capacity;
    }
    list->paths[list->count] = strdup(path);
    return list->paths[list->count++] || td_fail_system(error, "cannot list the cases");
}

static bool fail_path(const char *path, td_error *error) {
    return td_fail(error, "%s: %s", path[0] ? path : "\"\"", strerror(errno));
}

static bool ends_in(const char *name, const char *suffix) {
    const char *dot = strrchr(name, '.');
    return dot && strcasecmp(dot, suffix) == 0;
}

/* Lists a folder's entries that may be subfolders or have the suffix. fts and scandir would use
 * several times as much memory for each file. */
static bool read_names(td_case_list *names, const char *path, const char *suffix, td_error *error) {
    DIR *stream = opendir(path);
    if (!stream) {
        return fail_path(path, error);
    }
    bool ok = true;
    for (const struct dirent *entry; ok && (errno = 0, entry = readdir(stream));) {
        bool wanted = entry->d_type != DT_REG || ends_in(entry->d_name, suffix);
        ok = entry->d_name[0] == '.' || !wanted || append(names, entry->d_name, error);
    }
    ok = ok && (errno == 0 || fail_path(path, error));
    closedir(stream);
    return ok;
}

static bool is_cycle(const folder *to) {
    for (const folder *parent = to->parent; parent; parent = parent->parent) {
        if (parent->status.st_dev == to->status.st_dev &&
            parent->status.st_ino == to->status.st_ino) {
            return true;
        }
    }
    return false;
}

static int by_name(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Adds the files with the suffix, recursively. A broken link is listed like a file, so that reading
 * it reports the error. */
static bool walk(td_case_list *list, const folder *in, const char *suffix, td_error *error) {
    const char *slash = in->path[strlen(in->path) - 1] == '/' ? "" : "/";
    td_case_list names = {0};
    bool ok = read_names(&names, in->path, suffix, error);
    if (names.count > 1 && ok) {
        qsort(names.paths, (size_t)names.count, sizeof *names.paths, by_name);
    }
    for (int i = 0; ok && i < names.count; i++) {
        char path[PATH_MAX + NAME_MAX + 1];
        snprintf(path, sizeof path, "%s%s%s", in->path, slash, names.paths[i]);
        free(names.paths[i]);
        names.paths[i] = NULL;
        folder entry = {.path = path, .parent = in};
        if (stat(path, &entry.status) != 0 && errno != ENOENT) {
            ok = fail_path(path, error);
        } else if (S_ISDIR(entry.status.st_mode)) {
            ok = is_cycle(&entry) || walk(list, &entry, suffix, error);
        } else {
            ok = !ends_in(path, suffix) || append(list, path, error);
        }
    }
    td_case_list_free(&names);
    return ok;
}

bool td_case_list_add(td_case_list *list, const char *path, td_error *error) {
    folder root = {.path = path};
    if (stat(path, &root.status) != 0) {
        return fail_path(path, error);
    }
    return S_ISDIR(root.status.st_mode) ? walk(list, &root, ".json", error)
                                        : append(list, path, error);
}

bool td_case_list_add_by_suffix(td_case_list *list, const char *path, const char *suffix,
                                td_error *error) {
    folder root = {.path = path};
    return stat(path, &root.status) != 0 || !S_ISDIR(root.status.st_mode) ||
           walk(list, &root, suffix, error);
}

void td_case_list_free(td_case_list *list) {
    for (int i = 0; i < list->count; i++) {
        free(list->paths[i]);
    }
    free(list->paths);
    *list = (td_case_list){0};
}

/* Loads each file and discards it. Pipes are skipped, because they can be read only once. */
static bool check_each(const td_case_list *list, const td_arguments *arguments,
                       const td_space *space, td_error *error) {
    for (int i = 0; i < list->count; i++) {
        const char *path = list->paths[i];
        struct stat status;
        if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
            continue;
        }
        td_case c;
        if (!td_load_case(&c, path, arguments, space, error)) {
            return false;
        }
        td_case_free(&c);
    }
    return true;
}

bool td_list_case_operands(td_case_list *list, const td_arguments *arguments, td_error *error) {
    *list = (td_case_list){0};
    if (arguments->operand_count == 0) {
        return td_fail(error, "name a case file, or a folder of them");
    }
    for (int i = 0; i < arguments->operand_count; i++) {
        if (!td_case_list_add(list, arguments->operands[i], error)) {
            return false;
        }
    }
    return check_each(list, arguments, NULL, error);
}

bool td_check_set_flag(const td_case_list *list, const td_arguments *arguments,
                       const td_space *space, td_error *error) {
    return arguments->set.count == 0 || check_each(list, arguments, space, error);
}

static bool apply_flags_to_call(td_case *c, const td_arguments *arguments, const td_space *space,
                                td_error *error) {
    for (int i = 0; i < arguments->set.count; i++) {
        char *words = td_take_hints(space ? space->hints : NULL, arguments->set.at[i], false,
                                    &c->tuning, error);
        bool ok = words && (!*words || td_case_apply_word(c, words, error));
        free(words);
        if (!ok) {
            return false;
        }
    }
    char count[TD_HINT_SIZE];
    snprintf(count, sizeof count, "%d", (int)arguments->threads);
    return (!arguments->threads || td_tuning_add(&c->tuning, "threads", count, error)) &&
           td_case_check(c, td_limits_of(arguments), error);
}

bool td_apply_flags(td_case *c, const char *path, const td_arguments *arguments,
                    const td_space *space, td_error *error) {
    for (int i = 0; i <= c->before_count; i++) {
        if (!apply_flags_to_call(i < c->before_count ? &c->before[i] : c, arguments, space,
                                 error)) {
            return td_fail_within(error, "%s: with --set", path);
        }
    }
    return true;
}

bool td_load_case(td_case *c, const char *path, const td_arguments *arguments,
                  const td_space *space, td_error *error) {
    bool ok = td_case_read(c, path, td_limits_of(arguments), error) &&
              td_apply_flags(c, path, arguments, space, error);
    if (!ok) {
        td_case_free(c);
    }
    return ok;
}
