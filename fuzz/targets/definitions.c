#include "fuzz/targets/definitions.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "core/clock.h"
#include "core/file.h"
#include "core/integer.h"
#include "fuzz/targets/connection.h"
#include "fuzz/targets/imported.h"
#include "oracle/evaluate.h"

typedef struct reference_worker {
    td_connection connection;
    struct reference_worker *next;
} reference_worker;

static void close_worker(reference_worker *worker) {
    td_connection_close(&worker->connection);
    free(worker);
}

static reference_worker *start_worker(const td_target_options *file, bool runs_references,
                                      td_error *error) {
    reference_worker *worker = malloc(sizeof *worker);
    if (!worker) {
        td_fail_system(error, "cannot start a worker");
    } else if (!td_connection_open(&worker->connection, file, runs_references, error)) {
        close_worker(worker);
        worker = NULL;
    }
    return worker;
}

static reference_worker *take_worker(td_op_source *source, const atomic_int *interrupted,
                                     td_error *error) {
    pthread_mutex_lock(&source->lock);
    reference_worker *worker = source->idle;
    source->idle = worker ? worker->next : NULL;
    pthread_mutex_unlock(&source->lock);
    td_target_options file = source->file;
    file.interrupted = interrupted;
    return worker ? worker : start_worker(&file, true, error);
}

static void return_worker(td_op_source *source, reference_worker *worker) {
    pthread_mutex_lock(&source->lock);
    worker->next = source->idle;
    source->idle = worker;
    pthread_mutex_unlock(&source->lock);
}

static void stop_workers(td_op_source *source) {
    while (source->idle) {
        reference_worker *worker = source->idle;
        source->idle = worker->next;
        close_worker(worker);
    }
}

void td_stop_definition_workers(void) {
    for (int i = 0; i < td_op_count(); i++) {
        if (td_op_at(i)->source) {
            stop_workers(td_op_at(i)->source);
        }
    }
    td_close_imports();
}

static const td_op *defined_with_name(const char *name) {
    for (int i = 0; i < td_op_count(); i++) {
        if (td_op_at(i)->source && strcasecmp(td_op_at(i)->name, name) == 0) {
            return td_op_at(i);
        }
    }
    return NULL;
}

/* Sets *used if the registry now points to the source. */
static bool define(td_op_source *source, td_listed_operator listed, bool *used, td_error *error) {
    listed.name[sizeof listed.name - 1] = listed.signature[sizeof listed.signature - 1] = '\0';
    const td_op *op = td_op_with_signature(listed.name, listed.signature, error);
    const td_op *earlier = op ? defined_with_name(op->name) : NULL;
    if (!earlier) {
        *used |= op != NULL;
        return op && td_op_define(listed.name, listed.signature, source, error);
    }
    if (earlier->source == source) {
        return td_fail(error, "it defines %s twice", op->name);
    }
    if (earlier != op) {
        return td_fail(error, "its %s has the signature \"%.350s\", but that of %s has \"%.350s\"",
                       op->name, op->signature->text, earlier->source->file.spec,
                       earlier->signature->text);
    }
    return source->is_target ||
           td_fail(error, "%s is defined by %s too", op->name, earlier->source->file.spec);
}

static bool define_listed(td_op_source *source, const td_operator_list *list, bool *used,
                          td_error *error) {
    int count = (int)td_min(list->count, TD_MAX_OPS);
    for (int i = 0; i < count; i++) {
        if (!define(source, list->at[i], used, error)) {
            return false;
        }
    }
    return count > 0 || source->is_target ||
           td_fail(error, "it defines no operator; docs/adding-an-operator.md shows how to");
}

/* Only importing a Python target tells whether it defines anything. So its first worker is started
 * for its kernel, and is kept until the target is opened. */
static bool read_definitions(td_op_source *source, bool is_python, bool *used, td_error *error) {
    bool runs_references = !(is_python && source->is_target);
    reference_worker *worker = start_worker(&source->file, runs_references, error);
    if (!worker) {
        return false;
    }
    td_connection *connection = &worker->connection;
    bool ok = define_listed(source, &connection->shm.control->operators, used, error) &&
              (!is_python || td_keep_import(connection, error));
    if (runs_references) {
        return_worker(source, worker);
    } else {
        close_worker(worker);
    }
    return ok;
}

/* A module with a function for a built-in operator, and no trace of the decorators, is left to load
 * with the target. A mistake on the command line is then refused before a slow import. */
static bool module_may_define(const char *path) {
    size_t length;
    td_error unreadable;
    char *source = td_file_read(path, 1 << 20, &length, &unreadable);
    bool is_undecorated = source && !strstr(source, "tilediff") && !strstr(source, ".kernel");
    bool is_plain = false;
    for (int i = 0; is_undecorated && i < td_op_count() && td_op_is_built_in(td_op_at(i)); i++) {
        char heading[128];
        snprintf(heading, sizeof heading, "def %s(", td_op_at(i)->name);
        is_plain |= strstr(source, heading) != NULL;
    }
    free(source);
    return !is_plain;
}

static bool load(const td_target_options *file, bool is_target, td_error *error) {
    td_worker_command command;
    td_error not_found;
    bool found = td_worker_command_resolve(&command, file, &not_found);
    bool is_python = found && command.python.count > 0;
    /* A target that cannot be found is reported when it is opened. */
    if (is_target && (!found || command.is_built_in ||
                      !(is_python ? module_may_define : td_library_may_define)(command.source))) {
        return true;
    }
    td_op_source *source = malloc(sizeof *source);
    if (!source) {
        return td_fail_system(error, "cannot hold a definition");
    }
    *source = (td_op_source){.file = *file, .is_target = is_target};
    pthread_mutex_init(&source->lock, NULL);
    bool used = false, loaded = read_definitions(source, is_python, &used, error);
    if (!used) {
        stop_workers(source);
        free(source);
    }
    return loaded || td_fail_within(error, "%s %s", is_target ? "target" : "--define", file->spec);
}

bool td_load_definitions(const td_definition_files *files, td_error *error) {
    for (int i = 0; i < files->file_count; i++) {
        td_target_options file = {
            .spec = files->files[i], .python = files->python, .interrupted = files->interrupted};
        if (!load(&file, false, error)) {
            return false;
        }
    }
    for (int i = 0; i < files->target_count; i++) {
        td_target_options file = {
            .spec = files->targets[i], .python = files->python, .interrupted = files->interrupted};
        if (!load(&file, true, error)) {
            return false;
        }
    }
    return true;
}

static bool is_output(const td_operand *operand) {
    return operand->role == TD_TENSOR_OUTPUT;
}

static int64_t slot_bytes(const td_operand *operand) {
    if (operand->rank == 0) {
        return 0;
    }
    return is_output(operand) ? td_expectation_bytes(operand->count)
                              : td_mul_sat(operand->count, sizeof(double));
}

static bool send_problem(td_connection *connection, const td_problem *problem,
                         const td_contract *contract, td_error *error) {
    const td_operands *operands = problem->operands;
    int64_t needs[TD_MAX_TENSORS] = {0};
    for (int t = 0; t < operands->count; t++) {
        needs[t] = slot_bytes(&operands->at[t]);
    }
    bool shrunk;
    if (!td_connection_revive(connection, error) ||
        !td_shm_reserve(&connection->shm, needs, &shrunk, error)) {
        return false;
    }
    for (int t = 0; t < operands->count; t++) {
        if (needs[t] > 0 && !is_output(&operands->at[t])) {
            memcpy(connection->shm.slots[t].memory, problem->inputs->at[t], (size_t)needs[t]);
        }
    }
    td_connection_write_request(connection,
                                &(td_case){.shape = *problem->shape, .dtype = problem->dtype});
    connection->shm.control->request.contract = *contract;
    return td_process_request(&connection->process, error);
}

static void receive_outputs(const td_shared_memory *shm, const td_operands *operands,
                            td_expectation outputs[]) {
    for (int t = 0; t < operands->count; t++) {
        size_t count = (size_t)operands->at[t].count;
        if (is_output(&operands->at[t]) && operands->at[t].rank > 0 && count > 0) {
            td_expectation sent = td_expectation_at(shm->slots[t].memory, operands->at[t].count);
            memcpy(outputs[t].want, sent.want, count * sizeof *sent.want);
            memcpy(outputs[t].bound, sent.bound, count * sizeof *sent.bound);
            memcpy(outputs[t].residues, sent.residues, count * sizeof *sent.residues);
            memcpy(outputs[t].also, sent.also, count * sizeof *sent.also);
        }
    }
}

/* A rule takes tens of nanoseconds, and the work is only an estimate. */
static double time_limit(const td_connection *connection, const td_operands *operands,
                         const td_reference_options *options) {
    double base = connection->command.slow_start ? 20 : 5;
    double for_size = 1e-5 * ((double)operands->work + (double)operands->elements);
    return fmax(base, options->timeout) + for_size;
}

/* Writes "NAME", or "NAME (FILE:LINE)" if the worker gave the place. */
static void name_reference(const td_connection *connection, const td_op *op, char *text,
                           size_t size) {
    const td_operator_list *list = &connection->shm.control->operators;
    snprintf(text, size, "%s", op->name);
    for (int i = 0; i < td_min(list->count, TD_MAX_OPS); i++) {
        const td_listed_operator *listed = &list->at[i];
        if (strncasecmp(listed->name, op->name, sizeof listed->name) == 0 && listed->place[0]) {
            td_append(text, size, " (%.*s)", (int)sizeof listed->place, listed->place);
        }
    }
}

static bool blame_reference(td_connection *connection, const td_op *op, td_wait wait, double limit,
                            td_error *error) {
    int status = td_process_kill(&connection->process);
    const td_fatal_signal *crash = &connection->shm.control->answer.crash;
    char how[128], name[384];
    name_reference(connection, op, name, sizeof name);
    if (wait == TD_WAIT_INTERRUPTED) {
        return td_fail_interrupted(error);
    }
    if (wait == TD_WAIT_TIMED_OUT) {
        td_fail(error,
                "the reference of %s hangs: no answer within %.3g s (if it is only slow, "
                "raise --timeout)",
                name, limit);
    } else {
        if (td_was_caught(status, crash)) {
            td_describe_signal(crash->signal, how, sizeof how);
        } else {
            td_describe_exit(status, how, sizeof how);
        }
        td_fail(error, "the reference of %s crashed: %s", name, how);
    }
    td_append_printed(connection, error);
    return false;
}

static bool evaluate(td_connection *connection, const td_problem *problem,
                     const td_contract *contract, const td_reference_options *options,
                     td_expectation outputs[], td_error *error) {
    connection->interrupted = options->interrupted;
    if (!send_problem(connection, problem, contract, error)) {
        return false;
    }
    double limit = time_limit(connection, problem->operands, options);
    double deadline = td_now() + limit;
    bool gives_up = options->give_up_at > 0 && options->give_up_at < deadline;
    td_wait wait = td_process_wait(&connection->process, gives_up ? options->give_up_at : deadline,
                                   options->interrupted);
    wait = gives_up && wait == TD_WAIT_TIMED_OUT ? TD_WAIT_INTERRUPTED : wait;
    const td_answer *answer = &connection->shm.control->answer;
    if (wait != TD_WAIT_REPLIED) {
        return blame_reference(connection, problem->shape->op, wait, limit, error);
    }
    if (answer->map_errno) {
        errno = answer->map_errno;
        return td_fail_system(error, "the worker cannot map the tensors");
    }
    if (answer->status != TD_OK) {
        return td_fail(error, "%.*s", TD_MESSAGE_SIZE - 1, answer->message);
    }
    receive_outputs(&connection->shm, problem->operands, outputs);
    return true;
}

bool td_evaluate_in_worker(const td_problem *problem, const td_contract *contract,
                           const td_reference_options *options, td_expectation outputs[],
                           td_error *error) {
    td_op_source *source = problem->shape->op->source;
    if (!source) {
        return td_op_check_defined(problem->shape->op, error);
    }
    reference_worker *worker = take_worker(source, options->interrupted, error);
    bool ok = worker && evaluate(&worker->connection, problem, contract, options, outputs, error);
    if (worker) {
        return_worker(source, worker);
    }
    return ok || td_fail_within(error, "%s", source->file.spec);
}
