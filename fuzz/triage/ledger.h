/* A campaign's distinct findings, each on disk from the moment it is known. Jobs share one. */
#ifndef TD_FUZZ_TRIAGE_LEDGER_H
#define TD_FUZZ_TRIAGE_LEDGER_H

#include <limits.h>
#include <pthread.h>

#include "fuzz/triage/cause.h"
#include "fuzz/triage/heat.h"
#include "fuzz/triage/region.h"

enum { TD_MAX_FINDINGS = 256 };

typedef struct {
    td_failure failure;
    td_cause cause;
    char path[PATH_MAX];
    bool saved;     /* false if that file could not be written */
    int64_t index;  /* of the case that first showed it */
    double seconds; /* into the campaign, when that case failed */
    td_heat heat,
        first_heat;    /* of the minimised case and of that one; set by the job that filed it */
    unsigned symptoms; /* a bit for each kind that its cases showed before they were named */
    td_region region;
} td_finding;

/* Findings are only ever added. Only their diagnosis and their last two members change. */
typedef struct {
    pthread_mutex_t lock;
    const char *folder;
    int count;
    td_finding *at[TD_MAX_FINDINGS];
    td_passes *passes[TD_MAX_OPS]; /* from an operator's first finding on */
} td_ledger;

/* A failing case as the search met it. */
typedef struct {
    const td_case *c;
    td_kind symptom;
    int64_t index;
    double seconds;
} td_sighting;

/* Of a recorded finding's file. It comes from the case, so campaigns that share a folder never
 * replace one another's. */
void td_finding_name(const td_case *c, char name[NAME_MAX]);

void td_ledger_init(td_ledger *ledger, const char *folder);
void td_ledger_free(td_ledger *ledger);

/* How close a case lies to a finding that has shown one of these symptoms. */
td_whereabouts td_ledger_locate(td_ledger *ledger, const td_case *c, unsigned symptoms);

void td_ledger_note_pass(td_ledger *ledger, const td_case *c);

/* Counts a failure that lies inside or near a finding's region. */
void td_ledger_note_repeat(td_ledger *ledger, const td_sighting *sighting);

bool td_ledger_knows(td_ledger *ledger, const td_failure *failure);

/* Whether the failure is a known one, although the case `from` that it was minimised from lies far
 * from that finding's core. Then minimising may have slid from another cause into it. */
bool td_ledger_may_have_slid(td_ledger *ledger, const td_failure *failure, const td_case *from);

/* Whether `c` lies in the core of the finding that `from` slid into, or has a hallmark that `from`
 * lacks. Other cores stay open, since one of them may be the true cause. */
bool td_ledger_would_slide(td_ledger *ledger, const td_failure *slid, const td_case *from,
                           const td_case *c);

/* Files a minimised, recorded failure under its cause. If that is new, takes the failure's case,
 * writes it out and sets *added, which it also does when it fails to write it. */
bool td_ledger_file(td_ledger *ledger, td_failure *failure, const td_sighting *sighting,
                    td_finding **added, td_error *error);

#endif
