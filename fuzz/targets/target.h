/* A target is a kernel under test. It runs in a child process, the worker, on tensors in shared
 * memory between guard pages. The calling process is the harness. */
#ifndef TD_FUZZ_TARGETS_TARGET_H
#define TD_FUZZ_TARGETS_TARGET_H

#include <stdatomic.h>

#include "core/profile.h"
#include "core/values.h"

enum { TD_MAX_PATHS = 256, TD_MESSAGE_SIZE = 2048 };

typedef struct td_target td_target;
typedef struct td_process_calls td_process_calls;

typedef struct {
    const char *spec;              /* as given to --target */
    const char *python;            /* as given to --python, or NULL */
    const char *worker;            /* another program to load the target in, or NULL */
    double load_timeout;           /* seconds for a worker to load the target; 0 for the default */
    const atomic_int *interrupted; /* or NULL; once it is not 0, every wait for the worker fails */
    const td_process_calls *calls; /* NULL for a worker that is a child process */
} td_target_options;

/* The target's description: the texts of plugin.h's td_description. None is NULL. */
typedef struct {
    const char *version, *profile, *tuning, *paths;
    char warning[TD_MESSAGE_SIZE];
    bool slow_start;  /* starting a worker or its first call can take seconds */
    bool is_built_in; /* opt or a library's adapter */
} td_target_info;

/* Starts a worker, which loads the target. A failure to load is reported as the user's error. A
 * td_target belongs to one thread at a time; several may be open at once. */
td_target *td_target_open(const td_target_options *options, td_error *error);
void td_target_close(td_target *target);
const td_target_info *td_target_get_info(const td_target *target);

/* Makes the next call run in a new process. It does nothing if the worker has not been called
 * yet. */
void td_target_restart_worker(td_target *target);

/* Counts the current worker's calls. It is 0 after td_target_restart_worker, or after a call that
 * ended the worker. */
int64_t td_target_calls(const td_target *target);

/* One call of the kernel. What it points to must stay valid until td_target_finish. */
typedef struct {
    const td_case *c;
    const td_operands *operands;
    const td_values *inputs;
    const td_contract *contract; /* the arithmetic and overreads that it declares */
    td_guard guard;              /* where the guard pages go; never TD_GUARD_BOTH */
    double timeout;              /* seconds for the call; starting a worker does not count */
    double bench_seconds; /* if above 0, repeat the run for this long and at least three times */
    bool other_poison;    /* see td_poison_is_legal */
} td_request;

/* How a call ended. Its pointers stay valid until the next request. */
typedef struct {
    /* Never a kind that concerns the output's values: oracle/oracle.h checks those. */
    td_kind kind;
    bool declined;                   /* the kernel returned TD_UNSUPPORTED */
    bool killed;                     /* by a SIGKILL that tilediff did not send */
    char message[TD_MESSAGE_SIZE];   /* why it failed or declined, or else its warning */
    const char *printed;             /* the end of what the target printed during this call */
    double *outputs[TD_MAX_TENSORS]; /* in row-major order; NULL unless the call returned TD_OK */
    double seconds;                  /* of the run alone; the best one, in a benchmark */
    int path_count;
    const char *paths[TD_MAX_PATHS]; /* the code paths marked in this call, each once */
} td_outcome;

/* A call has two halves, so that the reference can run in between. They return false if the harness
 * failed; a failure of the kernel is reported in the outcome. */
bool td_target_start(td_target *target, const td_request *request, td_error *error);
bool td_target_finish(td_target *target, td_outcome *outcome, td_error *error);

/* The worker's side: main passes it all arguments when argv[1] is TD_WORKER_COMMAND. */
#define TD_WORKER_COMMAND "--worker"
int td_worker_main(int argc, char **argv);

#endif
