/* The counts of a run: how many cases passed, failed and were declined (the target does not support
 * them), the target's warnings, and which types, layouts, classes of fault
 * (generate/fault_classes.h) and code paths (td_mark_path in plugin.h) were exercised. */
#ifndef TD_FUZZ_ENGINES_TALLY_H
#define TD_FUZZ_ENGINES_TALLY_H

#include "fuzz/generate/fault_classes.h"
#include "fuzz/generate/reach.h"
#include "fuzz/trial/runner.h"

enum { TD_MAX_MESSAGES = 256 };

typedef struct {
    char *text;
    int64_t count;
} td_message;

/* Warnings, or reasons for declining, with the commonest first. Zero-initialise. */
typedef struct {
    int count;
    td_message at[TD_MAX_MESSAGES];
    int64_t others; /* messages that came when the list was full */
} td_messages;

/* Counts one message. An empty text is ignored. */
void td_messages_add(td_messages *messages, const char *text);
void td_messages_free(td_messages *messages);

/* Passing cases are counted in bins by their largest error, as a fraction of the error bound. These
 * are the upper edges of the bins. */
enum { TD_RATIO_BINS = 8 };
extern const double td_ratio_edges[TD_RATIO_BINS];

typedef struct {
    int64_t cases, declined, unjudged_cases;
    int64_t dtypes[TD_DTYPES], layouts[TD_LAYOUTS], fills[TD_FILLS], classes[TD_FAULT_CLASSES];
    double error_ratio[TD_DTYPES]; /* the largest error of a passing case, over its bound */
    int64_t ratio_counts[TD_DTYPES][TD_RATIO_BINS];
    td_declared_words path_names; /* the code paths that the target declares */
    int64_t paths[TD_MAX_PATHS];
    td_reach reach; /* of the judged cases */
} td_op_tally;

typedef struct {
    int64_t cases; /* run, and not declined */
    int64_t declined, failed;
    int64_t avoided;     /* skipped: listed in --known, or likely to repeat a hang or crash */
    int64_t passed_over; /* skipped or given up, to ration --time (schedule.h) */
    int64_t zeros_pass;  /* passed, but an output of all zeros would have passed too */
    /* The output elements of passing cases, and those of them whose bound admits any value. */
    int64_t elements, unjudged;
    int64_t unjudged_cases; /* among `cases`; they have no other element, so they test nothing */
    td_messages reasons, warnings; /* `reasons` are those for declining */
    td_op_tally ops[TD_MAX_OPS];
} td_tally;

/* Free the tally after a failure too. */
bool td_tally_init(td_tally *tally, const td_runner *runner, td_error *error);
void td_tally_free(td_tally *tally);

/* Counts the case that the runner has just run. True if it is the first of its operator to exercise
 * some class of fault or code path. */
bool td_tally_add(td_tally *tally, const td_runner *runner, const td_case *c,
                  const td_verdict *verdict);

/* Takes a case out of `failed`, because it is a known failure or triage found no fault. `verdict`
 * is that of its rerun, which may have been declined or have given a warning. */
void td_tally_dismiss(td_tally *tally, const td_case *c, const td_verdict *verdict);

/* Whether "no findings" means something: at least a tenth of the cases were judged. The `others`
 * were declined, or are `unjudged_cases`. */
bool td_is_tested(int64_t judged, int64_t others);

/* Writes the reason why td_is_tested is false, or an empty text if it is true. */
void td_tally_why_untested(const td_tally *tally, char *text, size_t size);

/* The index of a code path among those that the target declares, or -1. */
int td_path_index(const td_declared_words *names, const char *path);

#endif
