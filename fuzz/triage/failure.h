/* A failure that triage (triage.h) has confirmed: its case, its kind, and its diagnosis. */
#ifndef TD_FUZZ_TRIAGE_FAILURE_H
#define TD_FUZZ_TRIAGE_FAILURE_H

#include "fuzz/trial/runner.h"

/* If a failure needs more earlier calls than this, minimising only removes calls and does not
 * shrink them, because every attempt has to run them all. */
enum { TD_LONGEST_EDITED_HISTORY = 8 };

enum { TD_DIAGNOSIS_SIZE = 1024 };

/* The lines that a report prints under a failure. A text is empty where nothing was learnt. */
typedef struct {
    char pattern[TD_DIAGNOSIS_SIZE];    /* which elements fail, and what they hold */
    char seen_on[TD_DIAGNOSIS_SIZE];    /* the larger case that showed the pattern, if one did */
    char matters[TD_DIAGNOSIS_SIZE];    /* the changes that make the case pass, one to a line */
    char unaffected[TD_DIAGNOSIS_SIZE]; /* the changes under which it still fails */
} td_diagnosis;

/* The first step of triage that --minimise-time cut short. */
typedef enum { TD_CUT_NOTHING, TD_CUT_MINIMISING, TD_CUT_DIAGNOSIS } td_cut_short;

typedef struct {
    td_case c; /* owned */
    /* Usually the verdict's kind. If it is `history` (needs earlier calls) or `unstable`
     * (intermittent), the verdict's kind, such as `crash`, is called the symptom. TD_KIND_NONE if
     * the target proved not to be at fault, as when a hang was only a slow call. */
    td_kind kind;
    td_verdict verdict; /* of the last failing run; for TD_KIND_NONE, a pass or a warning */
    int failed, runs;   /* an unstable case failed in `failed` of its `runs` runs */
    bool needs_data;    /* the same shape passes with other input values */
    td_diagnosis diagnosis;
    td_cut_short cut_short;
} td_failure;

/* Whether it is unstable, and fails in fewer than one run in 200. Such a failure cannot be
 * minimised, because a smaller case would pass by chance. */
bool td_is_rare(const td_failure *failure);

/* Writes the verdict's message, prefixed with any number of earlier calls or rate of failure. */
void td_failure_message(const td_failure *failure, char *text, size_t size);

/* Stores the kind, message, target and CPU in failure->c.found, for the case file. */
bool td_failure_record(td_failure *failure, const td_runner *runner, td_error *error);

#endif
