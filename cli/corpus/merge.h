/* Copies case files into one folder, leaving out duplicates. Only a small record of each file stays
 * in memory, so a corpus of any size can be merged. */
#ifndef TD_CLI_CORPUS_MERGE_H
#define TD_CLI_CORPUS_MERGE_H

#include "cli/corpus/naming.h"
#include "fuzz/triage/minimise/order.h"

/* What a run's summary says about a finding, beyond what the finding's case file holds. */
typedef struct td_origin {
    int group;       /* equal for shards that ran together, against one build of the target */
    int run;         /* differs for each summary */
    int64_t index;   /* of the generated case that first showed the failure */
    bool needs_data; /* the failure depends on the input values, not only on the shape */
    bool seen_once;  /* the failure did not come back when the case ran again */
    const struct td_origin *next; /* an earlier run that saved the same finding, or NULL */
} td_origin;

/* The record of one case file. */
typedef struct td_merge_file {
    const char *source; /* its path */
    td_fingerprint fingerprint;
    const td_origin *origins;
    int64_t sizes[TD_MEASURES];         /* the minimiser's measures of how simple a case is */
    struct td_merge_file *next_variant; /* the next kept file with the same calls */
    td_kind kind;
    int kept;        /* its own index if it is kept, or else the index of the file it duplicates */
    uint32_t number; /* the number in the name of its copy */
    bool is_in_folder; /* it was in the destination folder before the merge */
    bool needed;       /* some group of runs has no other finding with its cause */
    bool copied;
} td_merge_file;

/* The caller sets the first four fields, and zeros the rest. */
typedef struct {
    const char *folder;
    td_limits limits;
    /* Optional. If it is set, findings from one group of runs are also duplicates when they have
     * the same cause, and files with the same calls are both kept when one records a kind of
     * failure or a note that the other lacks. */
    const td_origin *(*origins_of)(const void *context, const td_case *finding, const char *path);
    const void *context;
    int count;
    td_merge_file *files; /* the folder's own files, then findings, then the rest */
} td_merge;

/* Reads every file, and then copies those that are not duplicates into the folder. The first
 * `existing_count` paths are the folder's own files, which are never changed. The result does not
 * depend on the order of the paths. Call td_merge_free even after a failure. */
bool td_merge_run(td_merge *merge, char *const *paths, int count, int existing_count,
                  td_error *error);
void td_merge_free(td_merge *merge);

/* Gives the path, in the folder, of file number `file` or of the file that it duplicates. */
bool td_merge_kept_path(const td_merge *merge, int file, char path[PATH_MAX], td_error *error);

#endif
