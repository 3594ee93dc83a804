/* A worker (targets/process.h) that calls the target in this process, where the engine sees its
 * coverage. trial/runner.h and its memory checks work unchanged. */
#include "fuzz/targets/process.h"

#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "core/clock.h"
#include "fuzz/engines/in_process/harness.h"
#include "fuzz/targets/serve.h"

/* Timeouts are longer here, because instrumented code is slow and a timeout kills the process. */
static const double min_timeout_seconds = 0.5, timeout_factor = 2;

static struct {
    td_server *server;
    pid_t timer_owner; /* a timer does not survive a fork */
    timer_t timer;
} worker;

static bool local_start(td_process *process, const td_worker_command *command, int memory,
                        td_error *error) {
    *process = (td_process){.pid = getpid()};
    td_server_close(worker.server);
    worker.server = td_server_open(td_entry_load, command->source, command->variant,
                                   fcntl(memory, F_DUPFD_CLOEXEC, 0), error);
    return worker.server != NULL;
}

static bool local_request(td_process *process, td_error *error) {
    process->number++;
    if (worker.timer_owner == process->pid) {
        return true;
    }
    worker.timer_owner = process->pid;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    return timer_create(CLOCK_MONOTONIC, &event, &worker.timer) == 0 ||
           td_fail_system(error, "cannot make a timer");
}

static void set_kill_timer(double seconds) {
    struct itimerspec when = {.it_value = {(time_t)seconds, (long)(fmod(seconds, 1) * 1e9)}};
    timer_settime(worker.timer, 0, &when, NULL);
}

static td_wait local_wait(td_process *process, double deadline, const atomic_int *interrupted) {
    (void)interrupted;
    td_harness *harness = &td_the_harness;
    if (process->number == 0) {
        return TD_WAIT_REPLIED;
    }
    if (harness->in_campaign) {
        double seconds = fmax(min_timeout_seconds, timeout_factor * (deadline - td_now()));
        harness->record->deadline = td_now() + seconds;
        set_kill_timer(seconds);
    }
    td_trace_begin(&harness->trace, &harness->shared->comparisons,
                   &harness->runner->expected.shape);
    memset(harness->visits, 0, sizeof harness->visits);
    harness->tracing = true;
    td_server_answer(worker.server);
    harness->tracing = false;
    set_kill_timer(0);
    return TD_WAIT_REPLIED;
}

static bool local_drain(td_process *process) {
    (void)process;
    return true; /* the call runs later, in local_wait */
}

static int local_kill(td_process *process) {
    process->pid = 0;
    return 0;
}

static void local_shut_down(td_process *process) {
    process->pid = 0;
}

const td_process_calls td_local_worker = {local_start, local_request, local_wait,
                                          local_drain, local_kill,    local_shut_down};
