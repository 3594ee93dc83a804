/* What a campaign or a replay exercised. */
#ifndef TD_FUZZ_ENGINES_TALLY_H
#define TD_FUZZ_ENGINES_TALLY_H

#include "fuzz/engines/messages.h"
#include "fuzz/generate/classes.h"
#include "fuzz/trial/runner.h"

/* The upper edges of the bins that count passing cases by their error over bound. */
enum { TD_SHARE_BINS = 8 };
extern const double td_share_edges[TD_SHARE_BINS];

typedef struct {
    int64_t cases, declined;
    int64_t dtypes[TD_DTYPES], layouts[TD_LAYOUTS], fills[TD_FILLS], classes[TD_CLASSES];
    double error_share[TD_DTYPES]; /* the largest of a passing case */
    int64_t share_counts[TD_DTYPES][TD_SHARE_BINS];
    td_menu path_names; /* as the target lists them */
    int64_t paths[TD_MAX_PATHS];
} td_op_tally;

typedef struct {
    int64_t cases; /* run and judged */
    int64_t declined, failed;
    int64_t avoided;               /* not run, as they lie where a known finding hangs or crashes */
    int64_t zeros_pass;            /* an all-zero output would have passed */
    td_messages reasons, warnings; /* the former for declining */
    td_op_tally ops[TD_MAX_OPS];
} td_tally;

/* Free the tally after a failure too. */
bool td_tally_init(td_tally *tally, const td_runner *runner, td_error *error);
void td_tally_free(td_tally *tally);

/* Counts the case that the runner has just run. True if it is the first of its operator to meet
 * some class or path. */
bool td_tally_add(td_tally *tally, const td_runner *runner, const td_case *c,
                  const td_verdict *verdict);

/* Recounts a failing case that proved harmless, by its later verdict. */
void td_tally_dismiss(td_tally *tally, const td_case *c, const td_verdict *verdict);

/* Whether enough was judged for "no findings" to mean something: a tenth of the cases. */
bool td_is_tested(int64_t judged, int64_t declined);

/* Says so if too little was judged; else leaves the text empty. */
void td_tally_gap(const td_tally *tally, char *text, size_t size);

/* -1 if the target does not list the path. */
int td_path_index(const td_menu *names, const char *path);

#endif
