/* Starts, waits for and ends a worker, the child process in which the harness (the main tilediff
 * process) has the kernel called. */
#ifndef TD_FUZZ_TARGETS_PROCESS_H
#define TD_FUZZ_TARGETS_PROCESS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

#include "fuzz/targets/launch.h"

/* A new worker's ends of its output, request, reply and liveness pipes, and its shared memory (see
 * shared_memory.h). */
enum { TD_WORKER_FILES = 5 };

/* A worker that is slow to load may fork a copy of itself while it loads. That copy is a fork
 * server: later workers are forked from it, and load only the rest. A zeroed structure is a closed
 * one. */
typedef struct {
    bool open;
    int socket;
    pid_t pid; /* 0 until a server has sent its pid */
} td_fork_server;

/* Ends any running server, and returns the socket to pass to the next worker, or -1 with errno
 * set. */
int td_fork_server_open(td_fork_server *server);

/* Call it only after the worker has loaded or ended: until then it may replace its server. */
bool td_fork_server_is_running(td_fork_server *server);

/* Asks for a new worker in a process group of its own, and returns its pid, or 0 if there is no
 * server. The worker is orphaned so that the caller becomes its parent; the caller must be a
 * subreaper from before the first worker starts. Any thread may call it. */
pid_t td_fork_server_spawn(td_fork_server *server, const int files[TD_WORKER_FILES]);

/* Ends the server. It also ends by itself when the harness dies, because its socket then closes. */
void td_fork_server_close(td_fork_server *server);

/* How much of a call's stdout and stderr is kept: enough for a sanitizer's report on C++. */
enum { TD_PRINTED_SIZE = 1 << 15 };

typedef struct {
    pid_t pid; /* 0 if there is no worker */
    /* Both ends of each pipe, or -1. */
    int request[2], reply[2], output[2], liveness[2];
    uint64_t number; /* of the request that awaits its reply */
    size_t printed_length;
    char printed[TD_PRINTED_SIZE + 1]; /* the end of its output since that request */
    td_fork_server fork_server;        /* outlives the workers; its owner closes it */
    td_fork_server *shared_server;     /* or NULL; another connection's, which is asked first */
} td_process;

typedef enum {
    TD_WAIT_REPLIED,
    TD_WAIT_ENDED,
    TD_WAIT_BAD_REPLY, /* it closed the reply pipe, or sent something else down it */
    TD_WAIT_TIMED_OUT,
    TD_WAIT_INTERRUPTED
} td_wait;

/* Starts a worker on the shared memory `memory`. Its first reply says that loading has ended. */
bool td_process_start(td_process *process, const td_worker_command *command, int memory,
                      td_error *error);

/* Tells the worker to make the call that the shared memory describes. */
bool td_process_request(td_process *process, td_error *error);

/* Collects output until the worker replies, td_now() reaches the deadline, or *interrupted is set.
 * `interrupted` may be NULL. */
td_wait td_process_wait(td_process *process, double deadline, const atomic_int *interrupted);

/* Collects the output that is waiting; false if there was none. */
bool td_process_drain(td_process *process);

/* Kills the worker's process group and returns the worker's wait status. */
int td_process_kill(td_process *process);

/* Ends an idle worker, after giving it a moment to exit normally and write out coverage or a
 * log. */
void td_process_shut_down(td_process *process);

/* The functions above. A guided engine has others, which call the kernel in its own process. */
struct td_process_calls {
    bool (*start)(td_process *process, const td_worker_command *command, int memory,
                  td_error *error);
    bool (*request)(td_process *process, td_error *error);
    td_wait (*wait)(td_process *process, double deadline, const atomic_int *interrupted);
    bool (*drain)(td_process *process);
    int (*kill)(td_process *process);
    void (*shut_down)(td_process *process);
};

extern const td_process_calls td_child_process;

#endif
