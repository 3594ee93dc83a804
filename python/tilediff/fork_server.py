"""A copy of a loaded worker, from which later workers are forked instead of importing again.

The harness's side is fuzz/targets/fork_server.c. The descriptors are those of shared_memory.h.
"""
import fcntl
import os
import signal
import socket
import struct
import time

MEMORY, REQUEST, REPLY, LIVENESS, FORK_SERVER = range(3, 8)
REPLACED = (1, 2, REQUEST, REPLY, LIVENESS, MEMORY)  # each worker gets its own files for these


def has_other_threads() -> bool:
    """A thread that has just been joined stays listed for a moment."""
    for _ in range(20):
        if len(os.listdir("/proc/self/task")) == 1:
            return False
        time.sleep(0.002)
    return True


def start_fork_server(for_kernels: bool) -> bool:
    """Returns False in this process, and True in each worker that the server makes.

    A module that sets FORK vouches that it can be forked. Any other gets a server only for its
    references, and only if the fork loses no thread, such as those of OpenMP or a GPU's driver.
    OpenBLAS ends its own in a handler, so they are counted after the fork.
    """
    with socket.socket(fileno=FORK_SERVER) as harness:
        server = os.fork()
        if server:
            os.setpgid(server, server)
            if for_kernels or not has_other_threads():
                harness.send(struct.pack("ii", server, for_kernels))
            else:
                os.kill(server, signal.SIGKILL)
                os.waitpid(server, 0)
            return False
        try:
            serve(harness)
        except (OSError, EOFError):
            os._exit(0)
        return True


def serve(harness: socket.socket) -> None:
    """Forks a worker for each set of files that the harness sends. Returns only in a worker."""
    for descriptor in REPLACED:
        os.dup2(0, descriptor)  # lets go of the first worker's files, and keeps their numbers
    while True:
        _, files, _, _ = socket.recv_fds(harness, 1, len(REPLACED) - 1)
        if not files:
            raise EOFError
        worker = fork_orphan()
        if not worker:
            adopt(files)
            return
        for file in files:
            os.close(file)
        harness.send(struct.pack("ii", worker, 0))


def fork_orphan() -> int:
    """As os.fork, but by a double fork, so that the harness (a subreaper) adopts the child."""
    source, sink = os.pipe()
    with open(source, "rb", 0) as reader, open(sink, "wb", 0) as writer:
        parent = os.fork()
        if parent:
            writer.close()
            if os.waitpid(parent, 0)[1]:
                raise EOFError
            return int(reader.read(32))
        orphan = os.fork()
        if not orphan:
            return 0
        os.setpgid(orphan, orphan)
        writer.write(b"%d" % orphan)
        os._exit(0)


def adopt(files: list[int]) -> None:
    """Takes the new files, and has this process group die with the harness, as serve.c does."""
    for file, descriptor in zip([files[0], *files], REPLACED):  # stdout and stderr share one
        os.dup2(file, descriptor, inheritable=descriptor < REQUEST)
    for file in files:
        os.close(file)
    os.setpgid(0, 0)
    fcntl.fcntl(LIVENESS, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(LIVENESS, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(LIVENESS, fcntl.F_SETFL, os.O_ASYNC)
