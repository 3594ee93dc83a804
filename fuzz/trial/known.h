/* The file given to --known. Each line selects cases with conditions such as `op=conv2d k=33..`
 * (see docs/profiles.md), may limit itself to some kinds of failure with `kind=`, and gives its
 * reason after a #. A failure that a line covers is expected, and is not reported as new. */
#ifndef TD_FUZZ_TRIAL_KNOWN_H
#define TD_FUZZ_TRIAL_KNOWN_H

#include <stdatomic.h>

#include "core/profile.h"
#include "fuzz/generate/hints.h"

typedef struct {
    int number;             /* in the file, from 1 */
    const char *words;      /* the text before the #, without `kind=` */
    const char *reason;     /* the text after it */
    unsigned kinds;         /* a bit for each kind of failure that the line covers */
    td_profile filter;      /* the words, parsed */
    atomic_llong avoided;   /* its cases that a search did not run */
    int64_t passed;         /* its cases that ran and passed */
    _Atomic int64_t failed; /* its cases that failed as it says */
    int64_t mismatched;     /* its cases that failed with another kind */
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

/* The file is read before the target has loaded, so any unknown name is taken for a hint. This
 * refuses those that the target does not declare for any operator. `known` may be NULL. */
bool td_known_check_hints(const td_known *known, const td_declared_words *declared,
                          td_error *error);

/* Whether the line selects the case or one of its earlier calls. */
bool td_known_line_takes(const td_known_line *line, const td_case *c);

/* The first line that selects the case and covers this kind, or any kind for TD_KIND_NONE. NULL if
 * there is none, or if `known` is NULL. */
td_known_line *td_known_find(const td_known *known, const td_case *c, td_kind kind);

/* Whether the line has no `kind=`. */
bool td_known_line_covers_all_kinds(const td_known_line *line);

/* Counts a case that ran and ended with this kind; TD_KIND_NONE is a pass. */
void td_known_line_count(td_known_line *line, td_kind kind);

/* Whether some of the line's cases ran, and none failed in the way that it says. */
bool td_known_line_is_stale(const td_known_line *line);

#endif
