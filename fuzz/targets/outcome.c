#include "fuzz/targets/outcome.h"

#include <math.h>
#include <signal.h>
#include <sys/wait.h>
#include <tilediff/plugin.h>

#include "core/integer.h"
#include "fuzz/targets/float_mode.h"

static void take_fault(td_outcome *outcome, const td_memory_fault *fault) {
    outcome->kind = fault->kind;
    snprintf(outcome->message, sizeof outcome->message, "%s", fault->text);
}

static void take_status(td_outcome *outcome, int32_t status, const td_answer *answer) {
    char *text = outcome->message;
    const char *function = answer->in_prepare ? "tilediff_prepare" : "tilediff_run";
    size_t length = strnlen(answer->message, TD_MESSAGE_SIZE - 1);
    memcpy(text, answer->message, length);
    text[length] = '\0';
    if (status == TD_UNSUPPORTED) {
        outcome->declined = true;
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

/* Damage to memory outranks whatever the target says of itself. */
bool td_outcome_of_answer(td_outcome *outcome, const td_answer *answer, const td_guarded *guarded) {
    int32_t status = answer->status;
    double seconds = answer->seconds;
    outcome->seconds = isfinite(seconds) && seconds > 0 ? seconds : 0;
    td_memory_fault fault;
    if (td_guard_inspect(guarded, &fault)) {
        take_fault(outcome, &fault);
    } else if (answer->mode_change) {
        outcome->kind = TD_KIND_INPUT_MODIFIED;
        td_float_mode_words(answer->mode_change, outcome->message, sizeof outcome->message);
    } else {
        take_status(outcome, status, answer);
    }
    return status == TD_OK;
}

static void signal_words(int number, char *text, size_t size) {
    const char *name = sigabbrev_np(number);
    if (name) {
        snprintf(text, size, "killed by SIG%s (%s)", name, sigdescr_np(number));
    } else {
        snprintf(text, size, "killed by signal %d", number);
    }
}

void td_death_words(int wait_status, char *text, size_t size) {
    if (WIFSIGNALED(wait_status)) {
        signal_words(WTERMSIG(wait_status), text, size);
    } else {
        snprintf(text, size, "exited with status %d", WEXITSTATUS(wait_status));
    }
}

/* The line in which a sanitizer sums up its report, if one did. */
static void append_sanitizer_summary(td_outcome *outcome) {
    const char *mark = strstr(outcome->printed, "SUMMARY: ");
    const char *line =
        mark ? mark + strlen("SUMMARY: ") : strstr(outcome->printed, "runtime error: ");
    if (line) {
        td_append(outcome->message, sizeof outcome->message, ": %.*s", (int)strcspn(line, "\n"),
                  line);
    }
}

/* Other addresses change from run to run, and would make one fault look like many. */
static void append_access(td_outcome *outcome, const td_trap *trap, td_access access) {
    static const char *const verbs[] = {"accessing", "reading", "writing"};
    if (trap->stack_overflow) {
        td_append(outcome->message, sizeof outcome->message, ": stack overflow");
    } else {
        td_append(outcome->message, sizeof outcome->message, ", %s %s", verbs[access],
                  trap->address < TD_SLOT_ALIGN ? "through a null pointer"
                                                : "an address far from every tensor");
    }
}

void td_outcome_of_death(td_outcome *outcome, int wait_status, const td_arena *arena,
                         const td_guarded *guarded) {
    const td_answer *answer = &arena->mailbox->answer;
    td_trap trap = answer->trap;
    outcome->kind = TD_KIND_CRASH;
    outcome->killed = WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGKILL;
    if (!WIFEXITED(wait_status) || trap.signal <= 0 ||
        WEXITSTATUS(wait_status) - 128 != trap.signal) {
        td_death_words(wait_status, outcome->message, sizeof outcome->message);
        append_sanitizer_summary(outcome);
        return;
    }
    signal_words(trap.signal, outcome->message, sizeof outcome->message);
    if (!trap.has_address) {
        append_sanitizer_summary(outcome);
        return;
    }
    td_access access = trap.access == TD_ACCESS_READ || trap.access == TD_ACCESS_WRITE
                           ? (td_access)trap.access
                           : TD_ACCESS_UNKNOWN;
    int64_t offset;
    int tensor = td_arena_locate(arena, answer->arena_start, trap.address, &offset);
    if (tensor >= 0 && guarded->needs[tensor] > 0) {
        td_memory_fault fault;
        td_guard_trespass(guarded, tensor, offset, access, &fault);
        take_fault(outcome, &fault);
    } else {
        append_access(outcome, &trap, access);
    }
}

void td_outcome_paths(td_outcome *outcome, const td_answer *answer, char text[TD_PATH_TEXT_SIZE]) {
    size_t length = (size_t)td_min(td_max(answer->path_bytes, 0), TD_PATH_TEXT_SIZE - 1);
    memcpy(text, answer->paths, length);
    text[length] = '\0';
    outcome->path_count = 0;
    for (size_t at = 0; at < length && outcome->path_count < TD_MAX_PATHS;
         at += strlen(text + at) + 1) {
        outcome->paths[outcome->path_count++] = text + at;
    }
}
