/* Operators that a user's file defines (tilediff/reference.h). Their references run in workers of
 * their own, so that a faulty reference cannot damage the harness, nor a faulty kernel the
 * reference. */
#ifndef TD_FUZZ_TARGETS_DEFINITIONS_H
#define TD_FUZZ_TARGETS_DEFINITIONS_H

#include <pthread.h>

#include "fuzz/targets/serve.h"
#include "fuzz/targets/shared_memory.h"
#include "oracle/oracle.h"

/* A file that defines operators. A thread takes an idle worker or starts one, so there are as many
 * as have been busy at once. */
struct td_op_source {
    td_target_options file;
    bool is_target;
    pthread_mutex_t lock;
    struct reference_worker *idle;
};

/* ---- The harness's side */

typedef struct {
    const char *const *files; /* the values of --define */
    int file_count;
    const char *const *targets; /* the values of --target, which may define operators too */
    int target_count;
    const char *python;            /* the value of --python, or NULL */
    const atomic_int *interrupted; /* or NULL */
} td_definition_files;

/* Adds the files' operators to the registry. Call it before any case file is read, any target is
 * opened or any thread starts. Where a target defines an operator that an earlier file has, with
 * the same signature, the earlier reference is used. */
bool td_load_definitions(const td_definition_files *files, td_error *error);

/* Ends every process that loading or evaluating has left idle. Call it when the command ends. */
void td_stop_definition_workers(void);

typedef struct {
    double timeout;                /* the value of --timeout, or 0. It can only raise the limit. */
    const atomic_int *interrupted; /* or NULL */
    double give_up_at; /* on td_now's clock, or 0. Reaching it counts as an interrupt. */
} td_reference_options;

/* Does the work of td_evaluate for a defined operator, in a worker. Any thread may call it. If the
 * reference crashes, hangs or makes a mistake, the message blames it. */
bool td_evaluate_in_worker(const td_problem *problem, const td_contract *contract,
                           const td_reference_options *options, td_expectation outputs[],
                           td_error *error);

/* ---- The worker's side */

/* Adds the harness's defined operators to this process's registry. */
bool td_learn_operators(const td_operator_list *list, td_error *error);

/* Lists the operators that a loaded file defines, in the file's order. */
bool td_list_definitions(const td_entry_points *entry, td_operator_list *list, td_error *error);

/* Runs the reference that the control block requests, and writes the answer. */
void td_answer_with_reference(const td_entry_points *entry, const td_shared_memory *shm,
                              const td_operands *operands);

#endif
