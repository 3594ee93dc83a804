/* The harness's connection to a worker, the child process that loads a user's file: its command
 * line, its shared memory and the process itself. A worker calls either a kernel (target.h) or
 * references (definitions.h). */
#ifndef TD_FUZZ_TARGETS_CONNECTION_H
#define TD_FUZZ_TARGETS_CONNECTION_H

#include "fuzz/targets/process.h"
#include "fuzz/targets/shared_memory.h"

/* It must not be copied. */
typedef struct {
    td_worker_command command;
    const td_process_calls *calls;
    double load_timeout;
    const atomic_int *interrupted;
    td_shared_memory shm;
    td_process process;
    bool runs_references;
    bool lacks_dependency; /* loading failed for a missing Python package or interpreter */
} td_connection;

/* Starts the first worker, and waits for it to load. Close the connection after a failure too. */
bool td_connection_open(td_connection *connection, const td_target_options *options,
                        bool runs_references, td_error *error);
void td_connection_close(td_connection *connection);

/* Starts another worker if the last has ended. */
bool td_connection_revive(td_connection *connection, td_error *error);

/* Writes the parts of a request that every kind has, and clears the last answer. */
void td_connection_write_request(td_connection *connection, const td_case *c);

/* Say how a worker ended, as in "killed by SIGSEGV (Segmentation fault)". */
void td_describe_signal(int number, char *text, size_t size);
void td_describe_exit(int wait_status, char *text, size_t size);

/* Whether the worker's own handler ended it, for the signal in `crash`. */
bool td_was_caught(int wait_status, const td_fatal_signal *crash);

enum { TD_LAST_LINE_SIZE = 401 };

/* Copies the start of the last line that is not empty. */
void td_last_line(const char *text, char line[TD_LAST_LINE_SIZE]);

/* Appends the last line that the worker printed, if any, to the error's message. */
void td_append_printed(td_connection *connection, td_error *error);

#endif
