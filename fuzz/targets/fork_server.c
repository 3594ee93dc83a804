/* The parent's side of the fork server: a process that has loaded the kernel and forks workers on
 * request (see process.h). The other side is python/tilediff/fork_server.py. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fuzz/targets/process.h"

enum { FORK_MILLISECONDS = 30000 };

int td_fork_server_open(td_fork_server *server) {
    td_fork_server_close(server);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        return -1;
    }
    *server = (td_fork_server){.open = true, .socket = ends[0]};
    return ends[1];
}

static pid_t receive_pid(int socket, int milliseconds) {
    struct pollfd watched = {.fd = socket, .events = POLLIN};
    pid_t pid;
    bool received = TEMP_FAILURE_RETRY(poll(&watched, 1, milliseconds)) == 1 &&
                    recv(socket, &pid, sizeof pid, MSG_DONTWAIT) == sizeof pid;
    return received && pid > 1 ? pid : 0;
}

static bool send_pipes(int socket, const int pipes[TD_WORKER_PIPES]) {
    enum { BYTES = TD_WORKER_PIPES * sizeof(int) };
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(BYTES)] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){(char[]){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    *CMSG_FIRSTHDR(&message) = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(BYTES), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), pipes, BYTES);
    return sendmsg(socket, &message, MSG_NOSIGNAL) == 1;
}

static bool is_running(td_fork_server *server) {
    if (server->open && server->pid == 0) {
        server->pid = receive_pid(server->socket, 0);
    }
    return server->pid > 0;
}

pid_t td_fork_server_spawn(td_fork_server *server, const int pipes[TD_WORKER_PIPES]) {
    bool asked = is_running(server) && send_pipes(server->socket, pipes);
    return asked ? receive_pid(server->socket, FORK_MILLISECONDS) : 0;
}

void td_fork_server_close(td_fork_server *server) {
    /* The pid came from a worker, so check that it is a child of ours before killing it. */
    if (is_running(server) && waitpid(server->pid, NULL, WNOHANG) == 0) {
        kill(server->pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(server->pid, NULL, 0));
    }
    if (server->open) {
        close(server->socket);
    }
    *server = (td_fork_server){0};
}
