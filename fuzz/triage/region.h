/* Where one cause lives, learnt from its failures and from the cases that pass. It lets a campaign
 * recognise a known failure without minimising it again. */
#ifndef TD_FUZZ_TRIAGE_REGION_H
#define TD_FUZZ_TRIAGE_REGION_H

#include "fuzz/triage/hallmark.h"

enum { TD_CLAUSES = 12, TD_RECENT_PASSES = 512 };

/* The latest passing cases of one operator. */
typedef struct {
    int64_t seen;
    td_traits at[TD_RECENT_PASSES];
} td_passes;

/* The cases that have all these traits, and how they fared. */
typedef struct {
    td_traits traits;
    int64_t failed, passed;
} td_clause;

/* Zero-initialise. */
typedef struct {
    int64_t failures;
    td_hallmark hallmark; /* where it exists, it counts instead of the clauses */
    td_clause hull;       /* holds every failure, and maybe much else */
    int clause_count;
    td_clause clauses[TD_CLAUSES]; /* each holds little but failures */
} td_region;

typedef enum { TD_OUTSIDE, TD_NEAR, TD_INSIDE } td_whereabouts;

td_whereabouts td_region_locate(const td_region *region, const td_traits *traits);

/* Adds a failure of this cause. False if no clause could stretch to it, so that it began its own.
 */
bool td_region_add_failure(td_region *region, const td_traits *traits, const td_passes *passes);

/* The one clause that holds most of the failures, once there are enough to tell; else NULL. */
const td_clause *td_region_core(const td_region *region);

/* Whether a clause would still hold little but failures if it took in these traits. */
bool td_clause_could_hold(const td_clause *clause, const td_traits *traits,
                          const td_passes *passes);

void td_region_add_pass(td_region *region, const td_traits *traits);

#endif
