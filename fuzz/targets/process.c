#include "fuzz/targets/process.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/clock.h"
#include "fuzz/targets/allocator.h"
#include "fuzz/targets/shared_memory.h"

enum { READ_END, WRITE_END };
enum { PIPE_BYTES = 1 << 16, FIRST_POLL_MILLISECONDS = 5, POLL_MILLISECONDS = 50 };

/* The fraction of a worker's stalled time that is added to its deadline. It is below 1, so that the
 * wait ends even if the worker never gets a core. */
static const double stall_fraction = 0.95;
static const double shutdown_seconds = 0.5;

static void close_end(int *fd) {
    if (*fd >= 0) {
        close(*fd);
    }
    *fd = -1;
}

static void close_pipes(td_process *process) {
    for (int end = READ_END; end <= WRITE_END; end++) {
        close_end(&process->request[end]);
        close_end(&process->reply[end]);
        close_end(&process->output[end]);
        close_end(&process->liveness[end]);
    }
}

static bool open_pipes(td_process *process) {
    return pipe2(process->request, O_CLOEXEC) == 0 && pipe2(process->reply, O_CLOEXEC) == 0 &&
           pipe2(process->output, O_CLOEXEC) == 0 && pipe2(process->liveness, O_CLOEXEC) == 0 &&
           fcntl(process->request[WRITE_END], F_SETFL, O_NONBLOCK) == 0 &&
           fcntl(process->reply[READ_END], F_SETFL, O_NONBLOCK) == 0 &&
           fcntl(process->output[READ_END], F_SETFL, O_NONBLOCK) == 0;
}

/* Puts the worker's descriptors at their fixed numbers. Each is first copied to a number above them
 * all, because one may occupy the number that another needs. */
static int plan_descriptors(posix_spawn_file_actions_t *actions, const td_process *process,
                            int memory, int socket) {
    const int sources[TD_FD_COUNT] = {[STDOUT_FILENO] = process->output[WRITE_END],
                                      [STDERR_FILENO] = process->output[WRITE_END],
                                      [TD_FD_MEMORY] = memory,
                                      [TD_FD_REQUEST] = process->request[READ_END],
                                      [TD_FD_REPLY] = process->reply[WRITE_END],
                                      [TD_FD_LIVENESS] = process->liveness[READ_END],
                                      [TD_FD_FORK_SERVER] = socket};
    int above = TD_FD_COUNT, failed = 0;
    for (int fd = STDOUT_FILENO; fd < TD_FD_COUNT; fd++) {
        above = sources[fd] > above ? sources[fd] : above;
    }
    for (int fd = STDOUT_FILENO; fd < TD_FD_COUNT && !failed; fd++) {
        failed = posix_spawn_file_actions_adddup2(actions, sources[fd], above + fd);
    }
    for (int fd = STDOUT_FILENO; fd < TD_FD_COUNT && !failed; fd++) {
        failed = posix_spawn_file_actions_adddup2(actions, above + fd, fd);
        failed = failed ? failed : posix_spawn_file_actions_addclose(actions, above + fd);
    }
    return failed
               ? failed
               : posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
}

/* The worker gets its own process group, so that Ctrl-C does not reach it. On failure, errno tells
 * why. */
static bool spawn(td_process *process, const td_worker_command *command, int memory) {
    int socket = td_fork_server_open(&process->fork_server);
    if (socket < 0) {
        return false;
    }
    if (command->slow_start) {
        prctl(PR_SET_CHILD_SUBREAPER, 1);
    }
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    const char **environment = td_worker_environment(command->checks_heap);
    int failed = environment ? plan_descriptors(&actions, process, memory, socket) : ENOMEM;
    if (!failed) {
        failed = posix_spawnp(&process->pid, command->program, &actions, &attributes,
                              (char *const *)command->argv, (char *const *)environment);
    }
    free((void *)environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    close(socket);
    errno = failed;
    return !failed;
}

static bool fork_from(td_fork_server *server, td_process *process, int memory) {
    const int files[] = {process->output[WRITE_END], process->request[READ_END],
                         process->reply[WRITE_END], process->liveness[READ_END], memory};
    process->pid = server ? td_fork_server_spawn(server, files) : 0;
    return process->pid > 0;
}

bool td_process_start(td_process *process, const td_worker_command *command, int memory,
                      td_error *error) {
    *process = (td_process){.request = {-1, -1},
                            .reply = {-1, -1},
                            .output = {-1, -1},
                            .liveness = {-1, -1},
                            .fork_server = process->fork_server,
                            .shared_server = process->shared_server};
    if (!open_pipes(process) ||
        !(fork_from(process->shared_server, process, memory) ||
          fork_from(&process->fork_server, process, memory) || spawn(process, command, memory))) {
        td_fail_system(error, "cannot start a worker, %s", command->program);
        close_pipes(process);
        process->pid = 0;
        return false;
    }
    /* The request pipe's read end stays open here, so that writing never raises SIGPIPE. */
    close_end(&process->reply[WRITE_END]);
    close_end(&process->output[WRITE_END]);
    close_end(&process->liveness[READ_END]);
    return true;
}

bool td_process_request(td_process *process, td_error *error) {
    process->printed_length = 0;
    process->printed[0] = '\0';
    process->number++;
    return write(process->request[WRITE_END], &process->number, sizeof process->number) > 0 ||
           td_fail_system(error, "cannot reach the worker");
}

/* Appends to the worker's saved output, of which only the last TD_PRINTED_SIZE bytes are kept. */
static void keep_tail(td_process *process, const char *text, size_t length) {
    size_t added = length < TD_PRINTED_SIZE ? length : TD_PRINTED_SIZE;
    size_t room = TD_PRINTED_SIZE - added;
    size_t kept = process->printed_length < room ? process->printed_length : room;
    memmove(process->printed, process->printed + process->printed_length - kept, kept);
    text += length - added;
    for (size_t i = 0; i < added; i++) {
        process->printed[kept + i] = (char)(text[i] ? text[i] : ' ');
    }
    process->printed_length = kept + added;
    process->printed[kept + added] = '\0';
}

/* Reads only once. That empties a pipe, and a worker that prints without end cannot delay a
 * timeout. */
bool td_process_drain(td_process *process) {
    char text[PIPE_BYTES];
    int *fd = &process->output[READ_END];
    ssize_t length = *fd < 0 ? -1 : read(*fd, text, sizeof text);
    if (length > 0) {
        keep_tail(process, text, (size_t)length);
    } else if (length == 0) {
        close_end(fd);
    }
    return length > 0;
}

/* Tells a worker that closed its reply pipe from one that is dying, whose pipe closes a moment
 * before it can be waited for. Only a live worker obeys SIGSTOP. */
static bool is_still_running(const td_process *process) {
    siginfo_t info = {0};
    kill(process->pid, SIGSTOP);
    TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)process->pid, &info, WEXITED | WSTOPPED | WNOWAIT));
    return info.si_code == CLD_STOPPED;
}

static td_wait read_reply(const td_process *process) {
    uint64_t numbers[2];
    ssize_t length = read(process->reply[READ_END], numbers, sizeof numbers);
    if (length == 0) {
        return is_still_running(process) ? TD_WAIT_BAD_REPLY : TD_WAIT_ENDED;
    }
    return length == sizeof *numbers && *numbers == process->number ? TD_WAIT_REPLIED
                                                                    : TD_WAIT_BAD_REPLY;
}

/* The reply pipe may stay open in a child of the worker, so ask about the process itself. It is not
 * reaped here, which keeps its process group's id from being reused. */
static bool has_ended(const td_process *process) {
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)process->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
           info.si_pid != 0;
}

/* How long the worker has been ready to run with no core to run on; 0 if Linux does not say. */
static double run_queue_seconds(const td_process *process) {
    char text[96];
    snprintf(text, sizeof text, "/proc/%d/schedstat", (int)process->pid);
    FILE *file = fopen(text, "re");
    const char *second = file && fgets(text, sizeof text, file) ? strchr(text, ' ') : NULL;
    if (file) {
        fclose(file);
    }
    return second ? 1e-9 * strtod(second, NULL) : 0;
}

static bool is_stopped(const td_process *process) {
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)process->pid, &info, WSTOPPED | WNOHANG | WNOWAIT) == 0 &&
           info.si_pid != 0;
}

/* A stalled machine must not look like a hung kernel, so the deadline moves by the time that the
 * worker waits for a core or is stopped by a signal, and by the time that a poll oversleeps, as it
 * does in a suspended job or a paused virtual machine. Most calls end within the first, short poll,
 * and never read /proc. */
td_wait td_process_wait(td_process *process, double deadline, const atomic_int *interrupted) {
    double queued_before = 0, expected = td_now();
    for (int round = 0;; round++) {
        double now = td_now();
        deadline += fmax(0, now - expected);
        double left = deadline - now;
        if (round == 1) {
            queued_before = run_queue_seconds(process);
        } else if (round > 1 && left <= 0) {
            left += stall_fraction * (run_queue_seconds(process) - queued_before);
        }
        /* The reply pipe is polled first, so that output written before a reply is seen together
         * with it. */
        struct pollfd watched[] = {{.fd = process->reply[READ_END], .events = POLLIN},
                                   {.fd = process->output[READ_END], .events = POLLIN}};
        int milliseconds =
            (int)fmin(fmax(1e3 * left + 1, 0), round ? POLL_MILLISECONDS : FIRST_POLL_MILLISECONDS);
        expected = now + 1e-3 * (milliseconds + FIRST_POLL_MILLISECONDS);
        poll(watched, 2, milliseconds);
        if (watched[1].revents) {
            td_process_drain(process);
        }
        if (watched[0].revents) {
            return read_reply(process);
        }
        if (has_ended(process)) {
            return TD_WAIT_ENDED;
        }
        if (round > 0 && is_stopped(process)) {
            deadline += stall_fraction * 1e-3 * milliseconds;
        }
        if (interrupted && *interrupted) {
            return TD_WAIT_INTERRUPTED;
        }
        if (left <= 0) {
            return TD_WAIT_TIMED_OUT;
        }
    }
}

int td_process_kill(td_process *process) {
    int status = 0;
    if (process->pid > 0) {
        kill(-process->pid, SIGKILL);
        kill(process->pid, SIGKILL); /* it may have left its group */
        TEMP_FAILURE_RETRY(waitpid(process->pid, &status, 0));
        while (waitpid(-process->pid, NULL, 0) > 0) { /* its children, which a subreaper inherits */
        }
        td_process_drain(process);
        close_pipes(process);
        process->pid = 0;
    }
    return status;
}

void td_process_shut_down(td_process *process) {
    if (process->pid > 0) {
        close_end(&process->request[WRITE_END]);
        td_process_wait(process, td_now() + shutdown_seconds, NULL);
        td_process_kill(process);
    }
}

const td_process_calls td_child_process = {td_process_start, td_process_request,
                                           td_process_wait,  td_process_drain,
                                           td_process_kill,  td_process_shut_down};
