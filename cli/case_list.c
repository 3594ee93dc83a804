#include "cli/case_list.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

/* A folder that is being listed, and those above it: a link may lead back to one. */
typedef struct folder {
    const char *path;
    struct stat status;
    const struct folder *above;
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

/* fts and scandir would hold several times as much for each file. */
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

static bool leads_back(const folder *to) {
    for (const folder *above = to->above; above; above = above->above) {
        if (above->status.st_dev == to->status.st_dev &&
            above->status.st_ino == to->status.st_ino) {
            return true;
        }
    }
    return false;
}

static int by_name(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* A broken link counts as a file, so that reading it fails if it has the suffix. */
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
        folder entry = {.path = path, .above = in};
        if (stat(path, &entry.status) != 0 && errno != ENOENT) {
            ok = fail_path(path, error);
        } else if (S_ISDIR(entry.status.st_mode)) {
            ok = leads_back(&entry) || walk(list, &entry, suffix, error);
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

bool td_case_list_add_others(td_case_list *list, const char *path, const char *suffix,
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
