/* A known-failures file: profile lines that select cases, each with the reason why they fail. */
#ifndef TD_FUZZ_TRIAL_KNOWN_H
#define TD_FUZZ_TRIAL_KNOWN_H

#include <stdatomic.h>

#include "core/profile.h"

typedef struct {
    int number;
    const char *words, *reason; /* the words leave `kind` out */
    unsigned kinds;             /* a bit for each that the line excuses */
    td_profile filter;
    atomic_llong avoided;               /* cases that a search left out */
    int64_t passed, failed, mismatched; /* of those run; the last failed with another kind */
} td_known_line;

/* Zero-initialised, it has no lines. */
typedef struct {
    const char *path;
    char *text;
    int count;
    td_known_line *lines;
} td_known;

/* A NULL path gives no lines. Free the result after a failure too. */
bool td_known_read(td_known *known, const char *path, td_error *error);
void td_known_free(td_known *known);

/* Whether the line selects the case or one of its earlier calls. */
bool td_known_line_takes(const td_known_line *line, const td_case *c);

/* The first line that takes the case and excuses this kind, or any kind for TD_KIND_NONE. NULL if
 * there is none, or if `known` is NULL. */
td_known_line *td_known_find(const td_known *known, const td_case *c, td_kind kind);

/* Whether the line has no `kind=`. */
bool td_known_line_excuses_all(const td_known_line *line);

/* Counts a case that ran, as passing for TD_KIND_NONE. */
void td_known_line_count(td_known_line *line, td_kind kind);

/* Some of its cases ran, and none failed in the way that it says. */
bool td_known_line_is_stale(const td_known_line *line);

#endif
