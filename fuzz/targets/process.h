/* A worker process, as the harness sees it: starting it, waiting for it, and ending it. */
#ifndef TD_FUZZ_TARGETS_PROCESS_H
#define TD_FUZZ_TARGETS_PROCESS_H

#include <stdatomic.h>
#include <sys/types.h>

#include "fuzz/targets/command.h"
#include "fuzz/targets/template.h"

enum { TD_PRINTED_SIZE = 6144 };

typedef struct {
    pid_t pid; /* 0 if there is no worker */
    /* Both ends of each pipe, or -1. */
    int request[2], reply[2], output[2], lifeline[2];
    uint64_t number; /* of the request that awaits its reply */
    size_t printed_length;
    char printed[TD_PRINTED_SIZE + 1]; /* the end of its output since that request */
    td_template source;                /* outlives the workers; its owner closes it */
} td_process;

typedef enum {
    TD_WAIT_REPLIED,
    TD_WAIT_ENDED,
    TD_WAIT_GARBLED, /* it closed the reply pipe, or sent something else down it */
    TD_WAIT_LATE,
    TD_WAIT_INTERRUPTED
} td_wait;

/* The worker's first reply says that it has loaded the target. */
bool td_process_start(td_process *process, const td_worker_command *command, int memory,
                      td_error *error);

bool td_process_request(td_process *process, td_error *error);

/* Collects output until the reply, the deadline by td_now, or `interrupted`, which may be NULL. */
td_wait td_process_wait(td_process *process, double deadline, const atomic_int *interrupted);

/* Collects the output that is waiting; false if there was none. */
bool td_process_drain(td_process *process);

/* Kills the worker's process group and returns the worker's wait status. */
int td_process_kill(td_process *process);

/* Lets an idle worker exit in order first, so that it can write out coverage or a log. */
void td_process_retire(td_process *process);

#endif
