"""A copy of a loaded worker, from which its successors are forked instead of importing again.

The harness's side is template.c. The descriptors are those of mailbox.h.
"""
import fcntl
import os
import signal
import socket
import struct

REQUEST, REPLY, LIFELINE, TEMPLATE = range(4, 8)
REPLACED = (1, 2, REQUEST, REPLY, LIFELINE)


def leave_template() -> None:
    """Returns once in this process, and once in each worker that the template makes."""
    with socket.socket(fileno=TEMPLATE) as harness:
        template = os.fork()
        if template:
            os.setpgid(template, template)
            harness.send(struct.pack("i", template))
            return
        try:
            serve(harness)
        except (OSError, EOFError):
            os._exit(0)


def serve(harness: socket.socket) -> None:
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
    """As os.fork, but the child has a process group of its own and has passed to the harness."""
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
    """Takes the new pipes, and ties this process group to the harness as serve.c does."""
    for pipe, descriptor in zip([pipes[0], *pipes], REPLACED):
        os.dup2(pipe, descriptor, inheritable=descriptor < REQUEST)
    for pipe in pipes:
        os.close(pipe)
    os.setpgid(0, 0)
    fcntl.fcntl(LIFELINE, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(LIFELINE, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(LIFELINE, fcntl.F_SETFL, os.O_ASYNC)
