/* The state of one minimisation, and the edits that it tries. Each edit makes a candidate from the
 * best failing case so far, and the candidate takes its place if it is simpler and fails with the
 * same kind. */
#ifndef TD_FUZZ_TRIAGE_MINIMISE_SHRINK_H
#define TD_FUZZ_TRIAGE_MINIMISE_SHRINK_H

#include "fuzz/triage/minimise/minimise.h"

enum { TD_REJECTED_CACHE_SIZE = 1 << 15 };

typedef struct {
    td_runner *runner;
    td_failure *best;      /* the simplest failure so far */
    td_findings *findings; /* the campaign's, or NULL */
    td_traits forbidden;   /* properties of earlier findings (region.h) to avoid */
    td_error *error;
    bool harness_failed;  /* or was interrupted */
    bool finished;        /* harness_failed, over effort_limit, or found to be a duplicate */
    bool new_workers;     /* every run gets a new worker process */
    bool any_kind;        /* a candidate may fail with another kind, which the best then takes */
    bool provisional;     /* the best may list too many values to be saved */
    int focus;            /* the call being edited, as an index for td_case_call */
    bool edit_all_calls;  /* each edit is applied to the other calls too */
    int seeds;            /* how many seeds to try on each candidate */
    int64_t effort_limit; /* on runner->effort (trial/runner.h) */
    int64_t accepted;     /* candidates that became the best */
    uint64_t rejected[TD_REJECTED_CACHE_SIZE]; /* hashes of candidates */
} td_shrink;

/* The call of the best case that is being edited. */
const td_case *td_shrink_current_call(const td_shrink *shrink);

/* Makes `c` a copy of that call, without its inputs, for an edit to change. Returns `c`. */
td_case *td_shrink_copy_call(const td_shrink *shrink, td_case *c);

/* Makes a candidate from an edited copy: adjusts it until the target supports it, and keeps the old
 * strides and input values where they fit. True if the candidate became the best. */
bool td_shrink_try_edit(td_shrink *shrink, const td_case *edited);

/* Runs a complete candidate as it is. True if it fails with the same kind, and so became the best.
 */
bool td_shrink_test(td_shrink *shrink, const td_case *candidate);

/* The same, but a cheap candidate gets several seeds, since a small case can pass by chance. */
bool td_shrink_test_seeds(td_shrink *shrink, td_case *candidate);

/* Whether the call being edited takes so long that each run of its size has to count. */
bool td_shrink_is_costly(const td_shrink *shrink);

/* The edits. Each tries all that it can, on the call being edited. */
void td_shrink_calls(td_shrink *shrink);    /* removes earlier calls */
void td_shrink_cost(td_shrink *shrink);     /* cuts a costly call down roughly, in few runs */
void td_shrink_features(td_shrink *shrink); /* plainer hints, fill, layout, type and guard */
void td_shrink_views(td_shrink *shrink);    /* plainer strides and offsets */
void td_shrink_extents(td_shrink *shrink);  /* lowers one quantity */
void td_shrink_pairs(td_shrink *shrink);    /* changes two quantities at once */
void td_shrink_refill(td_shrink *shrink);   /* lowers one extent, with another fill */

/* Stores the generated input values as the case's `inputs`, so that a smaller shape keeps them. */
void td_shrink_list_inputs(td_shrink *shrink);

/* The edits of a case that lists its inputs. */
void td_shrink_halves(td_shrink *shrink);   /* keeps the half of each axis that fails */
void td_shrink_isolate(td_shrink *shrink);  /* zeroes all but a few values, if those are enough */
void td_shrink_values(td_shrink *shrink);   /* zeroes and rounds as many values as it can */
void td_shrink_to_front(td_shrink *shrink); /* moves the values that are left to index 0 on */

#endif
