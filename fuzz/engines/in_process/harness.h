/* The fuzzing harness: the code that libFuzzer and AFL++ call, in their own process, with each
 * input. Under `tilediff fuzz` it reports to a job (engines/job.h) through shared memory. Started
 * by hand, it fuzzes the built-in kernels and aborts on a failure. */
#ifndef TD_FUZZ_ENGINES_IN_PROCESS_HARNESS_H
#define TD_FUZZ_ENGINES_IN_PROCESS_HARNESS_H

#include "fuzz/engines/guided/shared_state.h"
#include "fuzz/engines/schedule.h"
#include "fuzz/engines/tally.h"

enum { TD_VISIT_COUNTERS = 1 << 15 };

typedef struct {
    td_shared_state *shared;
    bool in_campaign; /* started by `tilediff fuzz`, not by hand */
    bool replaying;   /* started by hand on input files, whose cases it prints */
    uint64_t shown;   /* the hash of the last one printed, as libFuzzer may run it twice */
    td_space space;
    td_known_line known[2]; /* each text of td_settings.known, as one filter */
    td_runner *runner;      /* opened by the first case, since AFL++ forks before that */
    td_tally tally;         /* used only for the names of the target's code paths */
    td_schedule schedule;
    td_case_record *record; /* of the case that is running */
    td_trace trace;
    bool tracing;
    uint8_t visits[TD_VISIT_COUNTERS];     /* how often this call reached each comparison */
    uint32_t fruitless[TD_VISIT_COUNTERS]; /* keys of comparisons that test no shape field */
} td_harness;

/* This is global because the engines' callbacks and the compiler's hooks take no context. */
extern td_harness td_the_harness;
extern const td_process_calls td_local_worker;

/* Loads the target, and exits on failure. Given --worker, it only answers calls (targets/serve.h)
 * and never returns. */
void td_harness_start(int argc, char **argv);

/* Decodes one input, runs the case and records the verdict. Returns the seconds that the case took,
 * or 0 if it was not run. */
double td_harness_run(const uint8_t *bytes, size_t size);

/* Extra coverage counters, in features.c. libFuzzer reads and clears them by itself. */
enum { TD_FEATURES = 1 << 15 };
extern uint8_t td_features[TD_FEATURES];

/* Each of these sets the counters that its arguments hash to. */
void td_features_mark(uint64_t feature);
void td_features_mark_case(const td_case *c);
void td_features_mark_path(const td_case *c, int path);

#endif
