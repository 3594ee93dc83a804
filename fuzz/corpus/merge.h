/* Joins case files into one folder. Only a small record of each file is held, never its case. */
#ifndef TD_FUZZ_CORPUS_MERGE_H
#define TD_FUZZ_CORPUS_MERGE_H

#include "fuzz/corpus/entry.h"
#include "fuzz/minimise/order.h"

/* What a finding's campaign knew of it, and its file does not say. */
typedef struct {
    int64_t rank; /* lower if its campaign met it earlier; INT64_MAX if that is unknown */
    bool needs_data, seen_once;
} td_origin;

typedef struct {
    const char *source;
    td_fingerprint fingerprint;
    int64_t rank; /* as in its origin */
    int64_t measures[TD_MEASURES];
    td_kind kind;
    int kept;        /* its own index, or that of a member that displaced it */
    uint32_t number; /* in the name of its copy */
    bool resident;   /* it lies in the folder already */
    bool copied;
} td_member;

/* The caller sets the first four fields, and zeros the rest. */
typedef struct {
    const char *folder;
    td_limits limits;
    /* If it is set, findings with one cause count as duplicates too. */
    td_origin (*origin_of)(const void *context, const td_case *finding);
    const void *context;
    int count;
    td_member *members; /* residents, findings, then the rest; each earliest or simplest first */
} td_merge;

/* Reads every file, then writes those that are no duplicates. The first `residents` paths are the
 * folder's own files, which stay as they are. The order of the paths makes no difference. Free the
 * merge after a failure too. */
bool td_merge_files(td_merge *merge, char *const *paths, int count, int residents, td_error *error);
void td_merge_free(td_merge *merge);

/* The file in the folder that stands for a member. */
bool td_merge_home(const td_merge *merge, int member, char path[PATH_MAX], td_error *error);

#endif
