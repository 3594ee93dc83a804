#include "fuzz/targets/target.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <tilediff/plugin.h>

#include "core/clock.h"
#include "core/integer.h"
#include "fuzz/targets/allocator.h"
#include "fuzz/targets/connection.h"
#include "fuzz/targets/cpu_state.h"
#include "fuzz/targets/far_view.h"
#include "fuzz/targets/sanitizer.h"

static void describe_mode_change(int change, char *text, size_t size) {
    static const char *const parts[] = {"rounding direction", "flushing of subnormals (FTZ/DAZ)",
                                        "exception masks or precision"};
    const char *separator = ": ";
    snprintf(text, size, "the floating-point mode was left changed");
    for (int bit = 0; bit < TD_COUNT(parts); bit++) {
        if (change & 1 << bit) {
            td_append(text, size, "%s%s", separator, parts[bit]);
            separator = ", ";
        }
    }
}

static void set_memory_fault(td_outcome *outcome, const td_memory_fault *fault) {
    outcome->kind = fault->kind;
    snprintf(outcome->message, sizeof outcome->message, "%s", fault->text);
}

static void set_status(td_outcome *outcome, int32_t status, const td_answer *answer) {
    char *text = outcome->message;
    const char *function = answer->in_prepare ? "tilediff_prepare" : "tilediff_run";
    size_t length = strnlen(answer->message, TD_MESSAGE_SIZE - 1);
    memcpy(text, answer->message, length);
    text[length] = '\0';
    if (status == TD_UNSUPPORTED) {
        outcome->declined = true;
        if (length == 0) {
            td_append(text, TD_MESSAGE_SIZE, "%s returned TD_UNSUPPORTED", function);
        }
    } else if (status == TD_FAILED && answer->stray_write) {
        outcome->kind = TD_KIND_OUT_OF_BOUNDS;
    } else if (status == TD_FAILED || status == TD_HAZARD) {
        outcome->kind = status == TD_FAILED ? TD_KIND_ERROR : TD_KIND_HAZARD;
        if (length == 0) {
            td_append(text, TD_MESSAGE_SIZE, "%s returned %s without a message", function,
                      status == TD_FAILED ? "TD_FAILED" : "TD_HAZARD");
        }
    } else if (status != TD_OK) {
        outcome->kind = TD_KIND_ERROR;
        td_append(text, TD_MESSAGE_SIZE, "%s%s returned %d, which is no td_status",
                  length ? "; " : "", function, status);
    }
}

/* Sets the outcome from the worker's reply, none of which is trusted. Damage to memory takes
 * precedence over the status that the kernel returned. Returns whether that status was TD_OK. */
static bool read_answer(td_outcome *outcome, const td_answer *answer, const td_guarded *guarded) {
    int32_t status = answer->status;
    double seconds = answer->seconds;
    outcome->seconds = isfinite(seconds) && seconds > 0 ? seconds : 0;
    td_memory_fault fault;
    if (td_guard_inspect(guarded, &fault)) {
        set_memory_fault(outcome, &fault);
    } else if (answer->mode_change) {
        outcome->kind = TD_KIND_INPUT_MODIFIED;
        describe_mode_change(answer->mode_change, outcome->message, sizeof outcome->message);
    } else {
        set_status(outcome, status, answer);
    }
    return status == TD_OK;
}

/* Describes an invalid access outside the guard regions. The address is left out, because it
 * changes from run to run and would make one fault look like many. */
static void append_access(td_outcome *outcome, const td_fatal_signal *crash, td_access access) {
    static const char *const verbs[] = {"accessing", "reading", "writing"};
    if (crash->stack_overflow) {
        td_append(outcome->message, sizeof outcome->message, ": stack overflow");
    } else {
        td_append(outcome->message, sizeof outcome->message, ", %s %s", verbs[access],
                  crash->address < TD_SLOT_ALIGN ? "through a null pointer"
                                                 : "an address far from every tensor");
    }
}

/* Sets the outcome if `address` is in the fence of an array that the kernel allocated. */
static bool explain_fence(td_outcome *outcome, const td_answer *answer, uint64_t address) {
    int64_t count = td_min(answer->own_array_count, TD_MAX_OWN_ARRAYS);
    for (int64_t i = 0; i < count; i++) {
        td_own_array array = answer->own_arrays[i];
        if (array.low <= address && address < array.high) {
            outcome->kind = TD_KIND_OUT_OF_BOUNDS;
            snprintf(outcome->message, sizeof outcome->message, "write far %s of %.*s",
                     address < array.first ? "before the start" : "past the end",
                     (int)sizeof array.name, array.name);
            return true;
        }
    }
    return false;
}

static void explain_access(td_outcome *outcome, const td_fatal_signal *crash,
                           const td_shared_memory *shm, const td_guarded *guarded) {
    const td_answer *answer = &shm->control->answer;
    td_access access = crash->access == TD_ACCESS_READ || crash->access == TD_ACCESS_WRITE
                           ? (td_access)crash->access
                           : TD_ACCESS_UNKNOWN;
    int64_t offset;
    int tensor = td_shm_find_guard(shm, answer->slots_address, crash->address, &offset);
    if (tensor >= 0 && guarded->needs[tensor] > 0) {
        td_memory_fault fault;
        td_guard_describe_access(guarded, tensor, offset, access, &fault);
        set_memory_fault(outcome, &fault);
    } else if (!td_far_explain_access(outcome, answer, guarded, crash->address, access) &&
               !explain_fence(outcome, answer, crash->address)) {
        append_access(outcome, crash, access);
    }
}

/* Sets the outcome of a call during which the worker ended. `outcome->printed` must be set
 * already. */
static void explain_exit(td_outcome *outcome, int wait_status, const td_shared_memory *shm,
                         const td_guarded *guarded) {
    td_fatal_signal crash = shm->control->answer.crash;
    char *text = outcome->message, last_line[TD_LAST_LINE_SIZE];
    outcome->kind = TD_KIND_CRASH;
    outcome->killed = WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGKILL;
    if (td_was_caught(wait_status, &crash)) {
        td_describe_signal(crash.signal, text, TD_MESSAGE_SIZE);
    } else {
        td_describe_exit(wait_status, text, TD_MESSAGE_SIZE);
        crash.signal = crash.has_address = 0;
    }
    const char *report = crash.has_address ? NULL : td_sanitizer_report(outcome->printed);
    if (report) {
        td_append(text, TD_MESSAGE_SIZE, ": ");
        td_sanitizer_summarise(report, text, TD_MESSAGE_SIZE);
        return;
    }
    td_last_line(outcome->printed, last_line);
    if (crash.in_allocator || (crash.signal == SIGABRT && td_is_allocator_complaint(last_line))) {
        td_append(text, TD_MESSAGE_SIZE,
                  ": " TD_HEAP_DAMAGE ", as when a kernel overruns its own buffer or frees it "
                  "twice (build it with -fsanitize=address to see where)");
    } else if (crash.has_address) {
        explain_access(outcome, &crash, shm, guarded);
    } else if (last_line[0] && (crash.signal == SIGABRT || (!crash.signal && crash.site[0]))) {
        td_append(text, TD_MESSAGE_SIZE, ": %s", last_line);
    }
    if (crash.site[0] && !outcome->declined) {
        td_append(text, TD_MESSAGE_SIZE, TD_SITE_MARK "%.*s", TD_SITE_SIZE - 1, crash.site);
    }
}

/* Copies the marked code paths into `text`, and points the outcome at them. */
static void read_paths(td_outcome *outcome, const td_answer *answer, char text[TD_PATH_TEXT_SIZE]) {
    size_t length = (size_t)td_min(td_max(answer->path_bytes, 0), TD_PATH_TEXT_SIZE - 1);
    memcpy(text, answer->paths, length);
    text[length] = '\0';
    outcome->path_count = 0;
    for (size_t at = 0; at < length && outcome->path_count < TD_MAX_PATHS;
         at += strlen(text + at) + 1) {
        outcome->paths[outcome->path_count++] = text + at;
    }
}

/* A benchmark may overrun its time by this many timeouts: one for prepare, three for its minimum
 * number of runs, and one for release. */
enum { BENCH_STEPS = 5 };

struct td_target {
    char *spec;
    td_connection worker;
    td_target_info info;
    int64_t calls;
    td_guarded guarded;
    td_values outputs;
    double began, timeout, bench_seconds; /* of the call in flight */
    char paths[TD_PATH_TEXT_SIZE];
};

static bool read_description(td_target *target, td_error *error) {
    const td_control_block *control = target->worker.shm.control;
    td_target_info *info = &target->info;
    *info = (td_target_info){.version = strndup(control->version, TD_TEXT_SIZE),
                             .profile = strndup(control->profile, TD_TEXT_SIZE),
                             .tuning = strndup(control->tuning, TD_TEXT_SIZE),
                             .paths = strndup(control->paths, TD_TEXT_SIZE),
                             .slow_start = target->worker.command.slow_start,
                             .is_built_in = target->worker.command.is_built_in};
    memcpy(info->warning, control->warning, TD_MESSAGE_SIZE - 1);
    return (info->version && info->profile && info->tuning && info->paths) ||
           td_fail_system(error, "cannot keep its description");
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
    if (!td_connection_open(&target->worker, options, false, error) ||
        !read_description(target, error)) {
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
    td_connection_close(&target->worker);
    td_guard_free(&target->guarded);
    td_values_free(&target->outputs);
    free((void *)target->info.version);
    free((void *)target->info.profile);
    free((void *)target->info.tuning);
    free((void *)target->info.paths);
    free(target->spec);
    free(target);
}

const td_target_info *td_target_get_info(const td_target *target) {
    return &target->info;
}

void td_target_restart_worker(td_target *target) {
    if (target->calls > 0) {
        target->worker.calls->shut_down(&target->worker.process);
        target->calls = 0;
    }
}

int64_t td_target_calls(const td_target *target) {
    return target->calls;
}

static bool place_tensors(td_target *target, const td_request *request, td_error *error) {
    bool shrunk;
    if (!td_guard_plan(&target->guarded, request->c, request->operands, request->contract, error) ||
        !td_shm_reserve(&target->worker.shm, target->guarded.needs, &shrunk, error)) {
        return false;
    }
    if (shrunk) {
        td_values_free(&target->outputs);
    }
    target->guarded.other_poison = request->other_poison;
    td_guard_prepare(&target->guarded, target->worker.shm.slots, request->guard, request->inputs);
    return true;
}

static void write_request(td_target *target, const td_request *request) {
    td_shared_request *shared = &target->worker.shm.control->request;
    td_connection_write_request(&target->worker, request->c);
    memcpy(shared->placements, target->guarded.placements,
           (size_t)request->operands->count * sizeof *shared->placements);
    for (int t = 0; t < TD_MAX_TENSORS; t++) {
        shared->first[t] = target->guarded.needs[t] > 0 ? target->guarded.extents[t].first : 0;
    }
    shared->bench_seconds = request->bench_seconds;
}

bool td_target_start(td_target *target, const td_request *request, td_error *error) {
    if (!td_connection_revive(&target->worker, error)) {
        return td_fail_within(error, "target %s", target->spec);
    }
    if (!place_tensors(target, request, error)) {
        return false;
    }
    write_request(target, request);
    target->timeout = request->timeout;
    target->bench_seconds = request->bench_seconds;
    target->calls++;
    target->began = td_now();
    return target->worker.calls->request(&target->worker.process, error);
}

/* A benchmark's timeout starts again with each run, up to a limit that the worker cannot move. */
static td_wait await_answer(td_target *target) {
    td_process *process = &target->worker.process;
    double now = td_now();
    /* The worker's output was not read while the reference ran, so a full pipe may have blocked the
     * kernel. In that case its timeout starts again. */
    if (now - target->began > target->timeout / 16 && target->worker.calls->drain(process)) {
        target->began = now;
    }
    /* The machine may have stalled while the reference ran, which td_process_wait could not allow
     * for. So always wait for at least a quarter of the timeout. */
    double deadline = fmax(target->began + target->timeout, now + target->timeout / 4);
    double limit = target->began + target->bench_seconds + BENCH_STEPS * target->timeout;
    for (;;) {
        td_wait wait = target->worker.calls->wait(process, deadline, target->worker.interrupted);
        if (wait != TD_WAIT_TIMED_OUT || target->bench_seconds <= 0) {
            return wait;
        }
        deadline = fmin(target->worker.shm.control->answer.step_began + target->timeout, limit);
        if (deadline <= td_now()) {
            return wait;
        }
    }
}

static bool read_outputs(td_target *target, td_outcome *outcome, td_error *error) {
    const td_operands *operands = target->guarded.operands;
    for (int t = 0, slot = 0; t < operands->count; t++) {
        if (operands->at[t].rank > 0 && operands->at[t].role == TD_TENSOR_OUTPUT) {
            if (!td_values_reserve(&target->outputs, slot, operands->at[t].count, error)) {
                return false;
            }
            outcome->outputs[t] = target->outputs.at[slot++];
            td_guard_read(&target->guarded, t, outcome->outputs[t]);
        }
    }
    return true;
}

static void end_failed_worker(td_target *target, td_wait wait, td_outcome *outcome) {
    int status = target->worker.calls->kill(&target->worker.process);
    target->calls = 0;
    if (wait == TD_WAIT_ENDED) {
        explain_exit(outcome, status, &target->worker.shm, &target->guarded);
    } else if (wait == TD_WAIT_TIMED_OUT) {
        outcome->kind = TD_KIND_TIMEOUT;
        snprintf(outcome->message, TD_MESSAGE_SIZE, "no answer within %g s", target->timeout);
    } else {
        outcome->kind = TD_KIND_CRASH;
        snprintf(outcome->message, TD_MESSAGE_SIZE, "damaged its worker's link to the harness");
    }
}

bool td_target_finish(td_target *target, td_outcome *outcome, td_error *error) {
    const td_answer *answer = &target->worker.shm.control->answer;
    td_wait wait = await_answer(target);
    *outcome = (td_outcome){.printed = target->worker.process.printed};
    read_paths(outcome, answer, target->paths);
    if (wait != TD_WAIT_REPLIED) {
        end_failed_worker(target, wait, outcome);
        return wait != TD_WAIT_INTERRUPTED || td_fail_interrupted(error);
    }
    if (answer->map_errno) {
        errno = answer->map_errno;
        return td_fail_system(error, "the worker cannot map the tensors");
    }
    return !read_answer(outcome, answer, &target->guarded) || read_outputs(target, outcome, error);
}
