/* The parent's side of the fork server: a process that has loaded the kernel and forks workers on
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

/* What a server sends: first about itself, and then about each worker. */
typedef struct {
    pid_t pid; /* 0 if nothing came */
    int forks_kernels;
} notice;

static notice receive(int socket, int milliseconds) {
    struct pollfd watched = {.fd = socket, .events = POLLIN};
    notice sent;
    bool received = TEMP_FAILURE_RETRY(poll(&watched, 1, milliseconds)) == 1 &&
                    recv(socket, &sent, sizeof sent, MSG_DONTWAIT) == sizeof sent;
    return received && sent.pid > 1 ? sent : (notice){0};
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
        notice sent = receive(server->socket, 0);
        server->pid = sent.pid;
        server->forks_kernels = sent.forks_kernels;
    }
    return server->pid > 0;
}

pid_t td_fork_server_spawn(td_fork_server *server, const int files[TD_WORKER_FILES]) {
    static pthread_mutex_t asking = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&asking);
    bool asked = td_fork_server_is_running(server) && send_files(server->socket, files);
    pid_t pid = asked ? receive(server->socket, FORK_MILLISECONDS).pid : 0;
    if (asked && pid == 0) {
        shutdown(server->socket, SHUT_RDWR); /* a late answer must not pass for the next one */
    }
    pthread_mutex_unlock(&asking);
    return pid;
}

void td_fork_server_close(td_fork_server *server) {
    /* The pid came from a worker, so check that it is a child of ours before killing it. */
    if (td_fork_server_is_running(server) && waitpid(server->pid, NULL, WNOHANG) == 0) {
        kill(server->pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(server->pid, NULL, 0));
    }
    if (server->open) {
        close(server->socket);
    }
    *server = (td_fork_server){0};
}
