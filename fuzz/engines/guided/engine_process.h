/* Starts, polls and stops libFuzzer or AFL++ as the child process of one job (engines/job.h). */
#ifndef TD_FUZZ_ENGINES_GUIDED_ENGINE_PROCESS_H
#define TD_FUZZ_ENGINES_GUIDED_ENGINE_PROCESS_H

#include <sys/types.h>

#include "fuzz/engines/campaign.h"
#include "fuzz/engines/guided/scratch.h"

/* What an engine needs on disk. */
typedef struct {
    td_engine engine;
    char program[PATH_MAX]; /* the instrumented program that calls the target */
    char mutator[PATH_MAX]; /* AFL++ only */
} td_engine_files;

/* Finds the files that are installed with tilediff. If one is missing, the error says how to get
 * it. */
bool td_engine_files_find(td_engine_files *files, td_engine engine, td_error *error);

typedef struct {
    const td_engine_files *files;
    const td_scratch *scratch;
    int shared_file; /* the descriptor of shared_state.h's memory */
    int job;
    pid_t pid;  /* 0 if it is not running */
    int status; /* from waitpid, once it has ended */
} td_engine_process;

/* Starts the engine. It is killed when the calling thread ends. */
bool td_engine_process_start(td_engine_process *process, uint64_t seed, td_error *error);
bool td_engine_process_is_running(td_engine_process *process);
void td_engine_process_stop(td_engine_process *process);

/* Reads and deletes the sanitizer's report on process `pid`. The text is empty if there is none. */
void td_engine_process_take_report(const td_engine_process *process, int pid, char *text,
                                   size_t size);

/* Sets an error that says why the engine ended without running a case, and returns false. */
bool td_engine_process_fail(const td_engine_process *process, td_error *error);

#endif
