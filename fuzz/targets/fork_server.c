/* The parent's side of the fork server: a copy of a worker that forks further workers on
 * request (see process.h). The other side is python/tilediff/fork_server.py. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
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

/* The pid of a new server or of a new worker, or 0 if none came. */
static pid_t receive(int socket, int milliseconds) {
    struct pollfd watched = {.fd = socket, .events = POLLIN};
    pid_t pid;
    bool received = TEMP_FAILURE_RETRY(poll(&watched, 1, milliseconds)) == 1 &&
                    recv(socket, &pid, sizeof pid, MSG_DONTWAIT) == sizeof pid;
    return received && pid > 1 ? pid : 0;
}

/* The pid came from a worker, so check that it is a child of ours before killing it. */
static void end_server(pid_t pid) {
    if (pid > 0 && waitpid(pid, NULL, WNOHANG) == 0) {
        kill(pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    }
}

static bool send_files(int socket, const int files[TD_WORKER_FILES]) {
    enum { BYTES = TD_WORKER_FILES * sizeof(int) };
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(BYTES)] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){(char[]){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    *CMSG_FIRSTHDR(&message) = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(BYTES), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), files, BYTES);
    return sendmsg(socket, &message, MSG_NOSIGNAL) == 1;
}

bool td_fork_server_is_running(td_fork_server *server) {
    if (server->open && server->pid == 0) {
        for (pid_t newer; (newer = receive(server->socket, 0)) > 0; server->pid = newer) {
            end_server(server->pid);
        }
    }
    return server->pid > 0;
}

pid_t td_fork_server_spawn(td_fork_server *server, const int files[TD_WORKER_FILES]) {
    static pthread_mutex_t asking = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&asking);
    bool asked = td_fork_server_is_running(server) && send_files(server->socket, files);
    pid_t pid = asked ? receive(server->socket, FORK_MILLISECONDS) : 0;
    if (asked && pid == 0) {
        shutdown(server->socket, SHUT_RDWR); /* a late answer must not pass for the next one */
    }
    pthread_mutex_unlock(&asking);
    return pid;
}

void td_fork_server_close(td_fork_server *server) {
    if (td_fork_server_is_running(server)) {
        end_server(server->pid);
    }
    if (server->open) {
        close(server->socket);
    }
    *server = (td_fork_server){0};
}
