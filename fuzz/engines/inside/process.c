/* A worker that is this very process. Linked in place of fuzz/targets/process.c, it gives an
 * engine the ordinary runner, with its guard pages, poison and canaries. */
#include "fuzz/targets/process.h"

#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "core/clock.h"
#include "fuzz/engines/inside/entry.h"
#include "fuzz/targets/serve.h"

/* Instrumented code is slow, and a call that is cut short costs a process. */
static const double least_seconds = 0.5, slowdown = 2;

static struct {
    td_server *server;
    pid_t timer_owner; /* a timer does not survive a fork */
    timer_t timer;
} worker;

bool td_process_start(td_process *process, const td_worker_command *command, int memory,
                      td_error *error) {
    *process = (td_process){.pid = getpid()};
    td_server_close(worker.server);
    worker.server = td_server_open(td_entry_load, command->source, command->variant,
                                   fcntl(memory, F_DUPFD_CLOEXEC, 0), error);
    return worker.server != NULL;
}

bool td_process_request(td_process *process, td_error *error) {
    process->number++;
    if (worker.timer_owner == process->pid) {
        return true;
    }
    worker.timer_owner = process->pid;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    return timer_create(CLOCK_MONOTONIC, &event, &worker.timer) == 0 ||
           td_fail_system(error, "cannot make a timer");
}

static void end_process_in(double seconds) {
    struct itimerspec when = {.it_value = {(time_t)seconds, (long)(fmod(seconds, 1) * 1e9)}};
    timer_settime(worker.timer, 0, &when, NULL);
}

td_wait td_process_wait(td_process *process, double deadline, const atomic_int *interrupted) {
    (void)interrupted;
    td_inside *inside = &td_the_inside;
    if (process->number == 0) {
        return TD_WAIT_REPLIED;
    }
    if (inside->attended) {
        double seconds = fmax(least_seconds, slowdown * (deadline - td_now()));
        inside->record->deadline = td_now() + seconds;
        end_process_in(seconds);
    }
    td_watch_begin(&inside->watch, &inside->board->comparisons, &inside->runner->expected.shape);
    memset(inside->visits, 0, sizeof inside->visits);
    inside->watching = true;
    td_server_answer(worker.server);
    inside->watching = false;
    end_process_in(0);
    return TD_WAIT_REPLIED;
}

bool td_process_drain(td_process *process) {
    (void)process;
    return true; /* the call has yet to begin, so the reference's time does not count */
}

int td_process_kill(td_process *process) {
    process->pid = 0;
    return 0;
}

void td_process_shut_down(td_process *process) {
    process->pid = 0;
}
