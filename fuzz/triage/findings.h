/* The findings of a campaign (a run of `fuzz`): one report for each distinct fault (cause.h), saved
 * to a file as soon as it is known. Each has a region (region.h), an estimate of which cases fail
 * for that cause. Threads share the findings, so every function here takes the lock. */
#ifndef TD_FUZZ_TRIAGE_FINDINGS_H
#define TD_FUZZ_TRIAGE_FINDINGS_H

#include <limits.h>
#include <pthread.h>

#include "fuzz/triage/cause.h"
#include "fuzz/triage/heat_map.h"
#include "fuzz/triage/region.h"

enum { TD_MAX_FINDINGS = 256 };

/* A failing case as the search found it, before it was confirmed or minimised. */
typedef struct {
    const td_case *c;
    td_kind symptom; /* the kind of its first verdict */
    int64_t index;   /* the case's number in the campaign */
    double seconds;  /* since the campaign began */
    td_site site;
} td_raw_failure;

typedef struct {
    td_failure failure; /* minimised */
    td_cause cause;
    char path[PATH_MAX];
    bool saved;             /* false if that file could not be written */
    int64_t index;          /* of the first failure with this cause */
    double seconds;         /* likewise */
    td_heat_map heat;       /* which output elements of the minimised case are wrong */
    td_heat_map first_heat; /* of the first failing case, which has more elements to show */
    unsigned symptoms;      /* a bit for each td_kind that this fault has shown as */
    td_region region;
} td_finding;

/* Findings are only ever added. Read `at` without the lock only once every job has ended. */
typedef struct {
    pthread_mutex_t lock;
    const char *folder;
    int limit; /* once there are this many, further causes are dropped */
    atomic_int count;
    td_finding *at[TD_MAX_FINDINGS];
} td_findings;

void td_findings_init(td_findings *findings, const char *folder, int limit);
void td_findings_free(td_findings *findings);

/* The name of a finding's file. It is made from the case, so campaigns that share a folder never
 * replace one another's files. */
void td_finding_name(const td_case *c, char name[NAME_MAX]);

/* How well the case matches the region of any finding that has shown one of `symptoms`, which has
 * a bit for each td_kind. */
td_proximity td_findings_proximity(td_findings *findings, const td_case *c, unsigned symptoms);

/* Whether some finding of this operator has shown the symptom. A NULL `op` means any operator. */
bool td_findings_have_symptom(td_findings *findings, const td_op *op, td_kind symptom);

/* Updates the findings' regions with a case that passed. */
void td_findings_note_pass(td_findings *findings, const td_case *c);

/* The rest is for triage itself. */

/* Counts a failure as a duplicate without minimising it, and returns true, if it has the site of a
 * finding or lies inside its region. A failure that is only near the region, is larger than a large
 * finding or crashed elsewhere may have another cause. It counts only if there is no time to
 * `check`. */
bool td_findings_take_duplicate(td_findings *findings, const td_raw_failure *raw, bool check);

/* Whether some finding has the cause of this failure, as far as it has been minimised. */
bool td_findings_have_cause(td_findings *findings, const td_failure *failure);

/* The findings' predictors (see region.h) that the case does not have. Minimising avoids
 * them, so that a new fault does not shrink into an old one. */
td_traits td_findings_predictors_lacking(td_findings *findings, const td_case *c);

/* Records a minimised failure under its cause, or under a finding that it resembles if minimising
 * was cut short. If it is new, saves a copy of the failure and sets *added, even if the file cannot
 * be written. */
bool td_findings_record(td_findings *findings, const td_failure *failure, const td_raw_failure *raw,
                        td_finding **added, td_error *error);

#endif
