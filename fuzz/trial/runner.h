/* A runner takes one case to a verdict: it fills the inputs, calls the target (the kernel under
 * test; see targets/target.h) under a timeout, runs the reference meanwhile, and compares the
 * outputs.
 *
 * It also adds up its effort: an estimate of the time that it has spent, in td_cost's units of
 * about a nanosecond. Minimising and diagnosing are bounded by effort and not by the clock, so that
 * they give the same result on every machine. A deadline cuts them short on a slow target. */
#ifndef TD_FUZZ_TRIAL_RUNNER_H
#define TD_FUZZ_TRIAL_RUNNER_H

#include <stdatomic.h>

#include "fuzz/generate/space.h"
#include "fuzz/targets/target.h"
#include "fuzz/trial/known.h"
#include "fuzz/trial/timeout.h"
#include "fuzz/trial/verdict.h"

/* Counts of the calls that hung or were killed, although their case then passed. A busy machine may
 * cause one of each; a second is blamed on the target. */
typedef struct {
    atomic_int hangs, kills;
} td_one_off_counts;

typedef struct {
    td_target_options target;
    const char *const *assumed; /* the values of --assume */
    int assumed_count;
    td_tolerance tolerance;
    const char *tolerance_text; /* the value of --tolerance, or NULL */
    const char *const *set;     /* the values of --set, which a report repeats in its command */
    int set_count;
    const char *const *defined; /* the values of --define, likewise */
    int defined_count;
    double timeout;          /* the value of --timeout; 0 scales it with the case */
    double minimise_seconds; /* the value of --minimise-time, or 0 */
    td_limits limits;
    int threads;             /* the most that work on one large case; 0 means 1 */
    td_one_off_counts *lost; /* shared by a campaign's jobs; with NULL the runner counts its own */
    const td_known *known;   /* the known-failures file, or NULL */
} td_runner_options;

typedef struct td_runner {
    td_runner_options options;
    td_target *target;
    td_profile profile; /* the cases that the target supports, with --assume applied */
    td_space space;     /* for generating those cases */
    td_timeouts timeouts;
    td_one_off_counts lost;
    int64_t effort;
    double deadline;         /* on td_now's clock, for optional runs; 0 for none */
    bool missed_deadline;    /* some run was left out because of it */
    struct td_draft *draft;  /* or NULL; see triage/draft.h */
    struct td_runner *peer;  /* or NULL; a benchmark reuses that runner's expected outputs */
    td_expected expected;    /* of the last call */
    td_outcome outcome;      /* of the last call */
    td_values first_outputs; /* of a call that was repeated with another poison */
} td_runner;

/* Flags for td_runner_run. */
enum {
    TD_RUN_NEW_WORKER = 1,          /* start a new worker process first */
    TD_RUN_SHORT_TIMEOUT = 2,       /* see timeout.h; only once some call has timed out */
    TD_RUN_SKIP_PRECISION_CHECK = 4 /* leave out td_check_precision, which is costly */
};

/* Loads the target. NULL on failure. */
td_runner *td_runner_open(const td_runner_options *options, td_error *error);

/* A runner with this profile and no target, for td_runner_judge. */
td_runner *td_runner_open_detached(const td_runner_options *options, const char *profile,
                                   td_error *error);
void td_runner_close(td_runner *runner);

/* Runs the cases in `before`, then the case itself, and stops at the first failure. False means
 * that the harness failed, or with error->interrupted that a signal arrived. */
bool td_runner_run(td_runner *runner, const td_case *c, unsigned flags, td_verdict *verdict,
                   td_error *error);

/* The same for a search that ends at `ends` on td_now's clock, or never if that is 0. A call is
 * stopped once it has used its share of the time left. If it seems to hang, it is repeated with the
 * full timeout. Otherwise *gave_up is set, and the verdict is a pass that must not be counted. */
bool td_runner_run_before(td_runner *runner, const td_case *c, unsigned flags, double ends,
                          bool *gave_up, td_verdict *verdict, td_error *error);

/* Times one call, and waits `extra` seconds longer than the short timeout. *seconds is infinite if
 * the call did not return. */
bool td_runner_time_call(td_runner *runner, const td_case *c, double extra, double *seconds,
                         td_error *error);

/* Runs a case up to td_repeat_limit times, until it fails. Sets *runs to the number of runs. */
bool td_run_until_failure(td_runner *runner, const td_case *c, int *runs, td_verdict *verdict,
                          td_error *error);
int td_repeat_limit(const td_case *c);

/* Runs a stored case: in a new worker if it has earlier calls, and repeatedly if it records an
 * intermittent failure. */
bool td_replay(td_runner *runner, const td_case *c, td_verdict *verdict, td_error *error);

/* The most runs that td_replay gives a case. */
int td_replay_runs(const td_case *c);

/* Judges runner->outcome, which the caller has set, as the outcome of calling a target on `c`. */
bool td_runner_judge(td_runner *runner, const td_case *c, td_verdict *verdict, td_error *error);

/* Times the target on a case, then judges the output. Sets runner->outcome.seconds. */
bool td_runner_bench(td_runner *runner, const td_case *c, double seconds, td_verdict *verdict,
                     td_error *error);

/* Whether a signal has asked the program to stop. */
bool td_runner_interrupted(const td_runner *runner);

/* Whether the deadline has passed. Ask only before a run that is then left out, since this sets
 * missed_deadline. */
bool td_runner_is_late(td_runner *runner);

/* Estimates the effort of one run that fails in this way, including any restart of the worker. */
int64_t td_runner_effort_of(const td_runner *runner, const td_case *c, td_kind symptom);

/* The model and architecture of the CPU that runs the targets. */
void td_cpu_name(char *text, size_t size);

#endif
