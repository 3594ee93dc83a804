#include "cli/case_load.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "core/case_file.h"
#include "fuzz/generate/hints.h"

/* A pipe can be read only once, so it waits for its turn. */
static bool read_each(const td_case_list *list, const td_arguments *arguments,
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
