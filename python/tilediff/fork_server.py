"""A copy of a worker, from which later workers are forked instead of starting from nothing.

The harness's side is fuzz/targets/fork_server.c. The descriptors are those of shared_memory.h.
"""
import fcntl
import gc
import os
import signal
import socket
import struct
from contextlib import suppress

MEMORY, REQUEST, REPLY, LIVENESS, FORK_SERVER = range(3, 8)
REPLACED = (1, 2, REQUEST, REPLY, LIVENESS, MEMORY)  # each worker gets its own files for these


class ForkServer:
    def __init__(self) -> None:
        self.harness = socket.socket(fileno=FORK_SERVER)
        self.pid = 0

    def start(self) -> bool:
        """Replaces any earlier server by a copy of this process. Returns False here, and True in
        each worker that the server makes. Such a worker starts no server."""
        if self.harness.fileno() < 0:
            return False
        if pid := fork_orphan():
            if self.pid:
                os.kill(self.pid, signal.SIGKILL)  # the harness reaps it
            self.pid = pid
            self.harness.send(struct.pack("i", pid))
            return False
        gc.freeze()  # or each worker's collector would copy and scan all the libraries' objects
        try:
            serve(self.harness)
        except (OSError, EOFError):
            os._exit(0)
        self.close()
        return True

    def close(self) -> None:
        self.harness.close()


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
        harness.send(struct.pack("i", worker))


def fork_orphan() -> int:
    """As os.fork, but by a double fork, so that the harness (a subreaper) adopts the child."""
    source, sink = os.pipe()
    with open(source, "rb", 0) as reader, open(sink, "wb", 0) as writer:
        parent = os.fork()
        if parent:
            writer.close()
            with suppress(ChildProcessError):  # if the module ignores SIGCHLD
                os.waitpid(parent, 0)
            if pid := reader.read(32):
                return int(pid)
            raise OSError("cannot fork")
        with suppress(OSError):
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
