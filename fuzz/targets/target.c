#include "fuzz/targets/target.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <tilediff/plugin.h>

#include "core/clock.h"
#include "fuzz/targets/outcome.h"
#include "fuzz/targets/process.h"

static const double quick_load_seconds = 10, slow_load_seconds = 120;

/* Beyond its time, a benchmark has room for prepare, three runs or an overhanging one, release. */
enum { BENCH_STEPS = 5 };

struct td_target {
    char *spec;
    td_worker_command command;
    double load_timeout;
    const atomic_int *interrupted;
    td_target_info info;
    td_arena arena;
    td_process process;
    int64_t calls;
    td_guarded guarded;
    td_values outputs;
    double began, timeout, bench_seconds; /* of the call in flight */
    char paths[TD_PATH_TEXT_SIZE];
};

static void clear_answer(td_answer *answer) {
    memset(answer, 0, offsetof(td_answer, message) + 1);
}

static const char *last_line(char *text) {
    size_t length = strlen(text);
    while (length > 0 && text[length - 1] == '\n') {
        text[--length] = '\0';
    }
    const char *newline = strrchr(text, '\n');
    return newline ? newline + 1 : text;
}

static bool fail_loading(td_target *target, td_wait wait, td_error *error) {
    int status = td_process_kill(&target->process);
    if (wait == TD_WAIT_REPLIED) {
        return td_fail(error, "%.*s", TD_MESSAGE_SIZE - 1, target->arena.mailbox->answer.message);
    }
    if (wait == TD_WAIT_INTERRUPTED) {
        return td_fail_interrupted(error);
    }
    if (wait == TD_WAIT_LATE) {
        td_fail(error, "still loading after %g s", target->load_timeout);
    } else {
        char death[128];
        td_death_words(status, death, sizeof death);
        td_fail(error, "%s while loading", death);
    }
    const char *printed = last_line(target->process.printed);
    if (*printed) {
        td_append(error->text, sizeof error->text, "; it printed: %s", printed);
    }
    return false;
}

static bool start_worker(td_target *target, td_error *error) {
    td_mailbox *mailbox = target->arena.mailbox;
    mailbox->magic = TD_MAILBOX_MAGIC;
    clear_answer(&mailbox->answer);
    if (!td_process_start(&target->process, &target->command, target->arena.file, error)) {
        return false;
    }
    td_wait wait =
        td_process_wait(&target->process, td_now() + target->load_timeout, target->interrupted);
    return (wait == TD_WAIT_REPLIED && mailbox->answer.status == TD_OK) ||
           fail_loading(target, wait, error);
}

static bool read_description(td_target *target, td_error *error) {
    const td_mailbox *mailbox = target->arena.mailbox;
    td_target_info *info = &target->info;
    *info = (td_target_info){.version = strndup(mailbox->version, TD_TEXT_SIZE),
                             .profile = strndup(mailbox->profile, TD_TEXT_SIZE),
                             .tuning = strndup(mailbox->tuning, TD_TEXT_SIZE),
                             .paths = strndup(mailbox->paths, TD_TEXT_SIZE),
                             .slow_start = target->command.slow_start};
    memcpy(info->warning, mailbox->warning, TD_MESSAGE_SIZE - 1);
    return (info->version && info->profile && info->tuning && info->paths) ||
           td_fail_system(error, "cannot keep its description");
}

static bool set_up(td_target *target, const td_target_options *options, td_error *error) {
    if (!td_worker_command_resolve(&target->command, options, error)) {
        return false;
    }
    double usual = target->command.slow_start ? slow_load_seconds : quick_load_seconds;
    target->load_timeout = options->load_timeout > 0 ? options->load_timeout : usual;
    if (!td_arena_create(&target->arena, error)) {
        return false;
    }
    while (!start_worker(target, error)) {
        if (error->interrupted || !td_worker_command_retry(&target->command, error)) {
            return false;
        }
    }
    return read_description(target, error);
}

td_target *td_target_open(const td_target_options *options, td_error *error) {
    td_target *target = calloc(1, sizeof *target);
    char *spec = strdup(options->spec);
    if (!target || !spec) {
        td_fail_system(error, "cannot open a target");
        free(target);
        free(spec);
        return NULL;
    }
    target->spec = spec;
    target->interrupted = options->interrupted;
    target->arena.file = -1;
    if (!set_up(target, options, error)) {
        td_fail_within(error, "target %s", spec);
        td_target_close(target);
        return NULL;
    }
    return target;
}

void td_target_close(td_target *target) {
    if (!target) {
        return;
    }
    td_process_retire(&target->process);
    td_template_close(&target->process.source);
    td_arena_close(&target->arena);
    td_guard_free(&target->guarded);
    td_values_free(&target->outputs);
    free((void *)target->info.version);
    free((void *)target->info.profile);
    free((void *)target->info.tuning);
    free((void *)target->info.paths);
    free(target->spec);
    free(target);
}

const td_target_info *td_target_about(const td_target *target) {
    return &target->info;
}

void td_target_refresh(td_target *target) {
    if (target->calls > 0) {
        td_process_retire(&target->process);
        target->calls = 0;
    }
}

int64_t td_target_calls(const td_target *target) {
    return target->calls;
}

static bool lay_out(td_target *target, const td_request *request, td_error *error) {
    bool shrunk;
    if (!td_guard_plan(&target->guarded, request->c, request->operands, request->contract, error) ||
        !td_arena_fit(&target->arena, target->guarded.needs, &shrunk, error)) {
        return false;
    }
    if (shrunk) {
        td_values_free(&target->outputs);
    }
    td_guard_arm(&target->guarded, target->arena.slots, request->guard, request->inputs);
    return true;
}

static void write_order(const td_target *target, const td_request *request) {
    td_order *order = &target->arena.mailbox->order;
    order->op = td_op_index(request->c->shape.op);
    td_case_copy_bare(&order->c, request->c);
    memcpy(order->placements, target->guarded.placements,
           (size_t)request->operands->count * sizeof *order->placements);
    for (int t = 0; t < TD_MAX_TENSORS; t++) {
        order->slot_sizes[t] = target->arena.slots[t].size;
        order->first[t] = target->guarded.needs[t] > 0 ? target->guarded.extents[t].first : 0;
    }
    order->bench_seconds = request->bench_seconds;
}

bool td_target_start(td_target *target, const td_request *request, td_error *error) {
    if (target->process.pid == 0 && !start_worker(target, error)) {
        return td_fail_within(error, "target %s", target->spec);
    }
    if (!lay_out(target, request, error)) {
        return false;
    }
    write_order(target, request);
    clear_answer(&target->arena.mailbox->answer);
    target->timeout = request->timeout;
    target->bench_seconds = request->bench_seconds;
    target->calls++;
    target->began = td_now();
    return td_process_request(&target->process, error);
}

/* A benchmark's timeout starts again with each run, up to a limit that the worker cannot move. */
static td_wait await_answer(td_target *target) {
    td_process *process = &target->process;
    double now = td_now();
    /* While the reference ran, nobody read the output: a full pipe may have held the target up. */
    if (now - target->began > target->timeout / 16 && td_process_drain(process)) {
        target->began = now;
    }
    /* The machine may have stalled while the reference ran, so some of the wait is always watched.
     */
    double deadline = fmax(target->began + target->timeout, now + target->timeout / 4);
    double limit = target->began + target->bench_seconds + BENCH_STEPS * target->timeout;
    for (;;) {
        td_wait wait = td_process_wait(process, deadline, target->interrupted);
        if (wait != TD_WAIT_LATE || target->bench_seconds <= 0) {
            return wait;
        }
        deadline = fmin(target->arena.mailbox->answer.step_began + target->timeout, limit);
        if (deadline <= td_now()) {
            return wait;
        }
    }
}

static bool read_outputs(td_target *target, td_outcome *outcome, td_error *error) {
    const td_operands *operands = target->guarded.operands;
    for (int t = 0; t < operands->count; t++) {
        if (operands->at[t].rank > 0 && operands->at[t].role == TD_TENSOR_OUTPUT) {
            if (!td_values_reserve(&target->outputs, t, operands->at[t].count, error)) {
                return false;
            }
            outcome->outputs[t] = target->outputs.at[t];
            td_guard_read(&target->guarded, t, outcome->outputs[t]);
        }
    }
    return true;
}

static void lose_worker(td_target *target, td_wait wait, td_outcome *outcome) {
    int status = td_process_kill(&target->process);
    target->calls = 0;
    if (wait == TD_WAIT_ENDED) {
        td_outcome_of_death(outcome, status, &target->arena, &target->guarded);
    } else if (wait == TD_WAIT_LATE) {
        outcome->kind = TD_KIND_TIMEOUT;
        snprintf(outcome->message, TD_MESSAGE_SIZE, "no answer within %g s", target->timeout);
    } else {
        outcome->kind = TD_KIND_CRASH;
        snprintf(outcome->message, TD_MESSAGE_SIZE, "damaged its worker's link to the harness");
    }
}

bool td_target_finish(td_target *target, td_outcome *outcome, td_error *error) {
    const td_answer *answer = &target->arena.mailbox->answer;
    td_wait wait = await_answer(target);
    *outcome = (td_outcome){.printed = target->process.printed};
    td_outcome_paths(outcome, answer, target->paths);
    if (wait != TD_WAIT_REPLIED) {
        lose_worker(target, wait, outcome);
        return wait != TD_WAIT_INTERRUPTED || td_fail_interrupted(error);
    }
    if (answer->map_errno) {
        errno = answer->map_errno;
        return td_fail_system(error, "the worker cannot map the tensors");
    }
    return !td_outcome_of_answer(outcome, answer, &target->guarded) ||
           read_outputs(target, outcome, error);
}
