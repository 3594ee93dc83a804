/* Calls a target on a case, with the patience and the guards that it needs, and has it judged. */
#ifndef TD_FUZZ_TRIAL_RUNNER_H
#define TD_FUZZ_TRIAL_RUNNER_H

#include <stdatomic.h>

#include "fuzz/generate/space.h"
#include "fuzz/targets/target.h"
#include "fuzz/trial/known.h"
#include "fuzz/trial/patience.h"
#include "fuzz/trial/verdict.h"

/* Hangs and kills that did not recur. One of each may be the machine's doing. */
typedef struct {
    atomic_int hangs, kills;
} td_lost_calls;

typedef struct {
    td_target_options target;
    const char *const *assumed;
    int assumed_count;
    td_tolerance tolerance;
    const char *tolerance_text; /* as given, or NULL */
    const char *const *set;     /* words that changed the stored cases, to repeat in a report */
    int set_count;
    double timeout; /* 0 scales it with the case */
    td_limits limits;
    td_lost_calls *lost;   /* shared by a campaign's jobs; NULL gives the runner its own count */
    const td_known *known; /* or NULL; no failure is named or minimised into one of its lines */
} td_runner_options;

/* After a run, the last two members describe its last call. */
typedef struct td_runner {
    td_runner_options options;
    td_target *target;
    td_profile profile;
    td_space space; /* the whole profile */
    td_patience patience;
    td_lost_calls lost;
    int64_t effort;         /* spent so far, in td_cost's units */
    struct td_runner *peer; /* or NULL; a benchmark borrows its solution, where that fits */
    td_solution solution;
    td_outcome outcome;
} td_runner;

enum {
    TD_RUN_FRESH = 1,  /* in a new worker */
    TD_RUN_HASTY = 2,  /* with a short timeout, once a call has outlasted the full one */
    TD_RUN_UNNAMED = 4 /* without telling `precision` from `wrong-value` and `nonfinite` */
};

td_runner *td_runner_open(const td_runner_options *options, td_error *error);

/* Without a target, for td_runner_judge. Its options name no target either. */
td_runner *td_runner_open_detached(const td_runner_options *options, const char *profile,
                                   td_error *error);
void td_runner_close(td_runner *runner);

/* Runs the cases in `before`, then the case, up to the first failure. After a signal it fails,
 * with error->interrupted. */
bool td_runner_run(td_runner *runner, const td_case *c, unsigned flags, td_verdict *verdict,
                   td_error *error);

/* Judges runner->outcome, which the caller has set, as that of a call of the case. */
bool td_runner_judge(td_runner *runner, const td_case *c, td_verdict *verdict, td_error *error);

/* Times the target on a case, then judges the output. Sets runner->outcome.seconds. */
bool td_runner_bench(td_runner *runner, const td_case *c, double seconds, td_verdict *verdict,
                     td_error *error);

bool td_runner_interrupted(const td_runner *runner);

/* About the effort of running a case that ends in this symptom, a lost worker included. */
int64_t td_runner_effort_of(const td_runner *runner, const td_case *c, td_kind symptom);

#endif
