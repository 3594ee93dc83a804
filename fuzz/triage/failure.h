/* A failure that triage has confirmed: its case, its kind, and what was learnt about it. */
#ifndef TD_FUZZ_TRIAGE_FAILURE_H
#define TD_FUZZ_TRIAGE_FAILURE_H

#include "fuzz/trial/runner.h"

/* If a failure needs more earlier calls than this, minimising removes calls but edits none. */
enum { TD_LONGEST_EDITED_HISTORY = 8 };

enum { TD_DIAGNOSIS_SIZE = 1024 };

/* The lines that a report prints under a failure. A text is empty where nothing was learnt. */
typedef struct {
    char pattern[TD_DIAGNOSIS_SIZE];    /* which elements fail, and what they hold */
    char seen_on[TD_DIAGNOSIS_SIZE];    /* the larger case that showed the pattern, if one did */
    char matters[TD_DIAGNOSIS_SIZE];    /* the changes that make the case pass, one to a line */
    char unaffected[TD_DIAGNOSIS_SIZE]; /* the changes under which it still fails */
} td_diagnosis;

typedef struct {
    td_case c; /* owned */
    /* The verdict's kind; or `history` or `unstable`, and then the verdict's kind is called the
     * symptom. TD_KIND_NONE if the failure proved harmless. */
    td_kind kind;
    td_verdict verdict; /* of the last failing run; if harmless, a pass that may hold a warning */
    int failed, runs;   /* how often an unstable failure came */
    bool needs_data;    /* the same shape passes with other input values */
    td_diagnosis diagnosis;
} td_failure;

/* Whether it is unstable, and comes in under one run of 200. Such a failure cannot be minimised,
 * because a smaller case would pass by chance. */
bool td_is_rare(const td_failure *failure);

/* The verdict's message, after the number of earlier calls or the rate of failure. */
void td_failure_message(const td_failure *failure, char *text, size_t size);

/* Fills in the `found` section of the failure's case. */
bool td_failure_record(td_failure *failure, const td_runner *runner, td_error *error);

#endif
