#include "fuzz/cli/case_list.h"

#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "core/case_file.h"
#include "fuzz/generate/hints.h"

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

static int by_name(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool visit(td_case_list *list, FTS *walk, FTSENT *entry, td_error *error) {
    bool given = entry->fts_level == FTS_ROOTLEVEL;
    const char *suffix = strrchr(entry->fts_name, '.');
    bool is_case = given || (suffix && strcasecmp(suffix, ".json") == 0);
    if (!given && entry->fts_name[0] == '.') {
        fts_set(walk, entry, FTS_SKIP);
        return true;
    }
    switch (entry->fts_info) {
    case FTS_D:
    case FTS_DP:
    case FTS_DC:
        return true;
    case FTS_DNR:
    case FTS_ERR:
    case FTS_NS:
        return td_fail(error, "%s: %s", entry->fts_path, strerror(entry->fts_errno));
    default:
        return !is_case || append(list, entry->fts_path, error);
    }
}

bool td_case_list_add(td_case_list *list, const char *path, td_error *error) {
    char *roots[] = {(char *)path, NULL};
    FTS *walk = fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    if (!walk) {
        return td_fail(error, "\"%s\": %s", path, strerror(errno));
    }
    bool ok = true;
    for (FTSENT *entry = fts_read(walk); ok && entry; entry = fts_read(walk)) {
        ok = visit(list, walk, entry, error);
    }
    fts_close(walk);
    return ok;
}

void td_case_list_free(td_case_list *list) {
    for (int i = 0; i < list->count; i++) {
        free(list->paths[i]);
    }
    free(list->paths);
    *list = (td_case_list){0};
}

/* With no space, as the files stand. A pipe can be read only once, so it waits for its turn. */
static bool read_each(const td_case_list *list, const td_arguments *arguments,
                      const td_space *space, td_error *error) {
    for (int i = 0; i < list->count; i++) {
        const char *path = list->paths[i];
        struct stat status;
        if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
            continue;
        }
        td_case c;
        if (!(space ? td_load_case(&c, path, arguments, space, error)
                    : td_case_read(&c, path, td_limits_of(arguments), error))) {
            return false;
        }
        td_case_free(&c);
    }
    return true;
}

bool td_case_list_of(td_case_list *list, const td_arguments *arguments, td_error *error) {
    *list = (td_case_list){0};
    if (arguments->operand_count == 0) {
        return td_fail(error, "name a case file, or a folder of them");
    }
    for (int i = 0; i < arguments->operand_count; i++) {
        if (!td_case_list_add(list, arguments->operands[i], error)) {
            return false;
        }
    }
    return read_each(list, arguments, NULL, error);
}

bool td_case_list_try(const td_case_list *list, const td_arguments *arguments,
                      const td_space *space, td_error *error) {
    return arguments->set.count == 0 || read_each(list, arguments, space, error);
}

static bool change_call(td_case *c, const td_arguments *arguments, const td_space *space,
                        td_error *error) {
    for (int i = 0; i < arguments->set.count; i++) {
        char *words = td_take_hints(space->hints, arguments->set.at[i], false, &c->tuning, error);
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
        if (!change_call(i < c->before_count ? &c->before[i] : c, arguments, space, error)) {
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
