"""A copy of a loaded worker, from which later workers are forked instead of importing again.

The harness's side is fuzz/targets/fork_server.c. The descriptors are those of shared_memory.h.
"""
import fcntl
import os
import signal
import socket
import struct

REQUEST, REPLY, LIVENESS, FORK_SERVER = range(4, 8)
REPLACED = (1, 2, REQUEST, REPLY, LIVENESS)  # each worker gets new pipes for these


def start_fork_server() -> None:
    """Returns once in this process, and once in each worker that the server makes."""
    with socket.socket(fileno=FORK_SERVER) as harness:
        server = os.fork()
        if server:
            os.setpgid(server, server)
            harness.send(struct.pack("i", server))
            return
        try:
            serve(harness)
        except (OSError, EOFError):
            os._exit(0)


def serve(harness: socket.socket) -> None:
    """Forks a worker for each set of pipes that the harness sends. Returns only in a worker."""
    for descriptor in REPLACED:
        os.dup2(0, descriptor)  # lets go of the first worker's pipes, and keeps their numbers
    while True:
        _, pipes, _, _ = socket.recv_fds(harness, 1, 4)
        if not pipes:
            raise EOFError
        worker = fork_orphan()
        if not worker:
            adopt(pipes)
            return
        for pipe in pipes:
            os.close(pipe)
        harness.send(struct.pack("i", worker))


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


def adopt(pipes: list[int]) -> None:
    """Takes the new pipes, and has this process group die with the harness, as serve.c does."""
    for pipe, descriptor in zip([pipes[0], *pipes], REPLACED):  # stdout and stderr share one
        os.dup2(pipe, descriptor, inheritable=descriptor < REQUEST)
    for pipe in pipes:
        os.close(pipe)
    os.setpgid(0, 0)
    fcntl.fcntl(LIVENESS, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(LIVENESS, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(LIVENESS, fcntl.F_SETFL, os.O_ASYNC)
