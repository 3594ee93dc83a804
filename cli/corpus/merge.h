/* Joins case files into one folder. Only a small record of each file is held, never its case. */
#ifndef TD_CLI_CORPUS_MERGE_H
#define TD_CLI_CORPUS_MERGE_H

#include "cli/corpus/entry.h"
#include "fuzz/triage/minimise/order.h"

/* What a run that saved a finding knew of it, and its file does not say. */
typedef struct td_origin {
    int campaign; /* equal for shards that ran together, against one build of the target */
    int run;
    int64_t index; /* of the case that first showed it */
    bool needs_data, seen_once;
    const struct td_origin *next; /* in an earlier run that saved the same finding */
} td_origin;

typedef struct td_member {
    const char *source;
    td_fingerprint fingerprint;
    const td_origin *origins;
    int64_t measures[TD_MEASURES];
    struct td_member *twin; /* the next one that runs the same calls, and is kept too */
    td_kind kind;
    int kept;        /* its own index, or that of a member that displaced it */
    uint32_t number; /* in the name of its copy */
    bool resident;   /* it lies in the folder already */
    bool needed;     /* some campaign has no other finding with its cause */
    bool copied;
} td_member;

/* The caller sets the first four fields, and zeros the rest. */
typedef struct {
    const char *folder;
    td_limits limits;
    /* If it is set, the findings of one campaign's shards count as duplicates if they have one
     * cause, and identical cases stay apart if one has a kind or a note that the other lacks. */
    const td_origin *(*origins_of)(const void *context, const td_case *finding, const char *path);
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
