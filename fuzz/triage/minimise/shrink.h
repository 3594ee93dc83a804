/* One minimisation in progress, and the moves that it tries. */
#ifndef TD_FUZZ_TRIAGE_MINIMISE_SHRINK_H
#define TD_FUZZ_TRIAGE_MINIMISE_SHRINK_H

#include "fuzz/triage/minimise/minimise.h"

enum { TD_SHRINK_MEMORY = 1 << 15 };

typedef struct {
    td_runner *runner;
    td_failure *best;
    const td_guide *guide;
    td_error *error;
    bool broken;   /* the harness failed */
    bool finished; /* broken, out of effort, or known */
    bool fresh;    /* a new worker for every run */
    int focus;     /* the call that moves edit: an entry of `before`, or before_count */
    bool together; /* the other calls follow the edit */
    int seeds;     /* to try on each candidate */
    int64_t effort_limit;
    int64_t accepted;
    uint64_t passed[TD_SHRINK_MEMORY]; /* hashes of cases that did not fail */
} td_shrink;

/* The call in focus, as it stands. */
const td_case *td_shrink_subject(const td_shrink *shrink);

/* Makes `c` a bare copy of the subject, to edit, and returns it. */
td_case *td_shrink_draft(const td_shrink *shrink, td_case *c);

/* Offers an edited draft. It is repaired, given the subject's views and inputs,
 * and kept if it is simpler and fails alike. */
bool td_shrink_offer(td_shrink *shrink, const td_case *edited);

/* Runs a whole candidate as it is, and keeps a copy of it if it fails alike. */
bool td_shrink_test(td_shrink *shrink, const td_case *candidate);

/* Only runs it. */
bool td_shrink_fails(td_shrink *shrink, const td_case *candidate, td_verdict *verdict);

void td_shrink_calls(td_shrink *shrink);
void td_shrink_features(td_shrink *shrink);
void td_shrink_views(td_shrink *shrink);
void td_shrink_extents(td_shrink *shrink);
void td_shrink_pairs(td_shrink *shrink);
void td_shrink_values(td_shrink *shrink);

/* Writes the fill out as `inputs`, so that the values survive a smaller shape. */
void td_shrink_pin_inputs(td_shrink *shrink);

#endif
