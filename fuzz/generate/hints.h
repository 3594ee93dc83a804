/* A hint is a tuning choice that a target offers, such as chip=host,tiny. This reads the hints and
 * code paths that a target declares, and the NAME=VALUE settings ("words") of --set and --only that
 * name hints. */
#ifndef TD_FUZZ_GENERATE_HINTS_H
#define TD_FUZZ_GENERATE_HINTS_H

#include "core/case.h"
#include "core/schema.h"

/* The words that a target's description declares for one operator: its hints, or its code paths. */
typedef struct {
    char *text; /* holds the words */
    int count;
    const char **words;
} td_declared_words;

/* Takes the words of each line that has no op=... word, or one that names the operator. */
bool td_declared_words_parse(td_declared_words *declared, const char *text, const td_op *op,
                             td_error *error);
void td_declared_words_free(td_declared_words *declared);

/* Copies item `index` of a comma-separated list, and returns how many items the list has. */
int td_list_item(const char *list, int index, char *item, size_t size);
bool td_list_has(const char *list, const char *name);

/* Copies as much of `length` bytes as fits, and ends it with a NUL. It is far cheaper than
 * snprintf. */
void td_copy_text(char *to, size_t size, const char *from, size_t length);

/* Moves the words of `text` that name hints into `tuning`; with `allow_lists`, a hint may have
 * several values. Returns the remaining words, which the caller frees, or NULL if a name is
 * unknown. `declared` has each operator's hints. Before the target has loaded it is NULL, and any
 * name that tilediff does not know is taken for a hint. */
char *td_take_hints(const td_declared_words *declared, const char *text, bool allow_lists,
                    td_tuning *tuning, td_error *error);

/* Checks that each declared hint would be read back unchanged from a case file, which requires
 * lower case and a limited length. */
bool td_check_hint_spelling(const td_declared_words *declared, td_error *error);

#endif
