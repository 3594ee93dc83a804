#include "fuzz/targets/connection.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <tilediff/plugin.h>

#include "core/clock.h"
#include "core/signature/signature.h"
#include "fuzz/targets/imported.h"

static const double quick_load_seconds = 10, slow_load_seconds = 120;

/* The exit status of a launcher script, such as pyenv's, that finds no interpreter. */
enum { EXIT_COMMAND_NOT_FOUND = 127 };

void td_describe_signal(int number, char *text, size_t size) {
    const char *name = sigabbrev_np(number);
    if (name) {
        snprintf(text, size, "killed by SIG%s (%s)", name, sigdescr_np(number));
    } else {
        snprintf(text, size, "killed by signal %d", number);
    }
}

void td_describe_exit(int wait_status, char *text, size_t size) {
    if (WIFSIGNALED(wait_status)) {
        td_describe_signal(WTERMSIG(wait_status), text, size);
    } else {
        snprintf(text, size, "exited with status %d", WEXITSTATUS(wait_status));
    }
}

/* The handler exits with 128 + the signal's number (cpu_state.h), unless reading the stack ends
 * it. */
bool td_was_caught(int wait_status, const td_fatal_signal *crash) {
    return crash->signal > 0 &&
           (WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) - 128 == crash->signal
                                   : WTERMSIG(wait_status) != SIGKILL);
}

static void clear_answer(td_answer *answer) {
    memset(answer, 0, offsetof(td_answer, message) + 1);
}

void td_last_line(const char *text, char line[TD_LAST_LINE_SIZE]) {
    size_t length = strlen(text);
    while (length > 0 && text[length - 1] == '\n') {
        length--;
    }
    const char *newline = memrchr(text, '\n', length), *start = newline ? newline + 1 : text;
    snprintf(line, TD_LAST_LINE_SIZE, "%.*s", (int)(text + length - start), start);
}

void td_append_printed(td_connection *connection, td_error *error) {
    char line[TD_LAST_LINE_SIZE];
    td_last_line(connection->process.printed, line);
    if (line[0]) {
        td_append(error->text, sizeof error->text, "; it printed: %s", line);
    }
}

static bool fail_loading(td_connection *connection, td_wait wait, td_error *error) {
    const td_answer *answer = &connection->shm.control->answer;
    int status = connection->calls->kill(&connection->process);
    td_fork_server_close(&connection->process.fork_server); /* another interpreter may be next */
    connection->lacks_dependency =
        wait == TD_WAIT_REPLIED
            ? answer->status == TD_UNSUPPORTED
            : WIFEXITED(status) && WEXITSTATUS(status) == EXIT_COMMAND_NOT_FOUND;
    if (wait == TD_WAIT_REPLIED) {
        return td_fail(error, "%.*s", TD_MESSAGE_SIZE - 1, answer->message);
    }
    if (wait == TD_WAIT_INTERRUPTED) {
        return td_fail_interrupted(error);
    }
    if (wait == TD_WAIT_TIMED_OUT) {
        td_fail(error, "still loading after %g s", connection->load_timeout);
    } else {
        char how_it_ended[128];
        td_describe_exit(status, how_it_ended, sizeof how_it_ended);
        td_fail(error, "%s while loading", how_it_ended);
    }
    td_append_printed(connection, error);
    return false;
}

static void list_defined_operators(td_operator_list *list) {
    list->count = 0;
    for (int i = 0; i < td_op_count(); i++) {
        const td_op *op = td_op_at(i);
        if (op->source) {
            td_listed_operator *listed = &list->at[list->count++];
            snprintf(listed->name, sizeof listed->name, "%s", op->name);
            snprintf(listed->signature, sizeof listed->signature, "%s", op->signature->text);
        }
    }
}

bool td_connection_revive(td_connection *connection, td_error *error) {
    if (connection->process.pid != 0) {
        return true;
    }
    td_control_block *control = connection->shm.control;
    control->magic = TD_CONTROL_MAGIC;
    control->runs_references = connection->runs_references;
    list_defined_operators(&control->operators);
    clear_answer(&control->answer);
    if (!connection->calls->start(&connection->process, &connection->command, connection->shm.file,
                                  error)) {
        return false;
    }
    td_wait wait = connection->calls->wait(
        &connection->process, td_now() + connection->load_timeout, connection->interrupted);
    return (wait == TD_WAIT_REPLIED && control->answer.status == TD_OK) ||
           fail_loading(connection, wait, error);
}

bool td_connection_open(td_connection *connection, const td_target_options *options,
                        bool runs_references, td_error *error) {
    *connection = (td_connection){.calls = options->calls ? options->calls : &td_child_process,
                                  .interrupted = options->interrupted,
                                  .shm = {.file = -1},
                                  .runs_references = runs_references};
    td_worker_command *command = &connection->command;
    if (!td_worker_command_resolve(command, options, error)) {
        return false;
    }
    td_reuse_import(connection);
    if (!connection->shm.control && !td_shm_create(&connection->shm, error)) {
        return false;
    }
    double default_timeout = command->slow_start ? slow_load_seconds : quick_load_seconds;
    connection->load_timeout = options->load_timeout > 0 ? options->load_timeout : default_timeout;
    while (!td_connection_revive(connection, error)) {
        if (error->interrupted || !connection->lacks_dependency ||
            !td_try_next_interpreter(command, error)) {
            return false;
        }
    }
    return true;
}

void td_connection_close(td_connection *connection) {
    connection->calls->shut_down(&connection->process);
    td_fork_server_close(&connection->process.fork_server);
    td_shm_close(&connection->shm);
}

void td_connection_write_request(td_connection *connection, const td_case *c) {
    td_shared_request *request = &connection->shm.control->request;
    request->op = td_op_hash(c->shape.op);
    td_case_copy_bare(&request->c, c);
    for (int t = 0; t < TD_MAX_TENSORS; t++) {
        request->slot_sizes[t] = connection->shm.slots[t].size;
    }
    clear_answer(&connection->shm.control->answer);
}
