"""Starts a fork server each time that the module under test has imported a large library.

A worker from that server resumes the import there. So the library was loaded with the environment
and sys.path that the module gave it, and the rest of the module runs anew in each worker. The lines
before that point run only once, so checkpoints end when the module does something that each worker
must do for itself.
"""
from __future__ import annotations

import os
import pickle
import random
import signal
import sys
import time
import types
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from typing import Any

from .fork_server import ForkServer
from .importing import ImportHook
from .references import is_users

LIBRARIES = {"numpy", "scipy", "ml_dtypes", "numba", "torch", "torchvision", "triton", "jax",
             "cupy", "tensorflow", "onnxruntime"}

# Python's audit events that reach outside the process, less those that a fork carries over.
EFFECTS = ("open", "os.", "subprocess.", "socket.", "mmap.", "sqlite3.", "ctypes.dlopen")
INHERITED = {"os.putenv", "os.unsetenv", "os.chdir", "os.listdir", "os.scandir"}


def open_files() -> set[str]:
    """A fork would share them. A GPU's driver keeps some open."""
    files = set()
    for descriptor in os.listdir("/proc/self/fd"):
        with suppress(FileNotFoundError):  # that of the listing itself
            files.add(os.readlink(f"/proc/self/fd/{descriptor}"))
    return files - {"/dev/null", "/dev/urandom"}


def has_other_threads() -> bool:
    """OpenBLAS ends its threads before any fork, so only those that remain after one count."""
    if len(os.listdir("/proc/self/task")) == 1:
        return False
    if not (child := os.fork()):
        os._exit(0)
    os.waitpid(child, 0)
    # A thread that has just been joined stays listed for a moment.
    for _ in range(20):
        if len(os.listdir("/proc/self/task")) == 1:
            return False
        time.sleep(0.002)
    return True


def generator_states() -> dict[str, object]:
    states: dict[str, object] = {"random": random.getstate()}
    if numpy_random := sys.modules.get("numpy.random"):
        states["numpy.random"] = pickle.dumps(numpy_random.get_state(legacy=False))
    return states


class Checkpoints(ImportHook):
    """An import hook, which acts within a `with` block."""

    def __init__(self, server: ForkServer, path: str) -> None:
        self.server, self.path = server, path
        self.files, self.states = open_files(), generator_states()
        self.is_on = self.is_in_library = False

    def __enter__(self) -> None:
        self.is_on = True
        sys.meta_path.insert(0, self)
        sys.addaudithook(self.audit)

    def __exit__(self, *_: object) -> None:
        self.is_on = False
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not self]

    def audit(self, event: str, _arguments: Any) -> None:
        """Ends the checkpoints at an effect of the user's own modules, other than importing."""
        if self.is_on and not self.is_in_library and event.startswith(EFFECTS):
            frame: Any = sys._getframe().f_back
            while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
                code, frame = frame.f_code, frame.f_back
                if code.co_name == "<module>" and is_users(code.co_filename, self.path):
                    self.is_on = event in INHERITED
                    return

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if not self.is_on or self.is_in_library or name.partition(".")[0] not in LIBRARIES:
            return None
        spec = self.find_with_others(name)
        if spec and type(spec.loader) is SourceFileLoader:  # others serve several modules
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_fork(module: Any) -> None:
                was_in_library, self.is_in_library = self.is_in_library, True
                try:
                    execute(module)
                    # Deeper modules are many, and small beside their packages.
                    if self.is_on and not was_in_library and name.count(".") < 2:
                        self.checkpoint()
                finally:
                    self.is_in_library = was_in_library

            loader.exec_module = execute_and_fork
        return spec

    def has_used_randomness(self) -> bool:
        """A fork cannot tell a seeded generator, which it must keep, from one to seed anew."""
        states = generator_states()
        self.states = {**states, **self.states}
        modules = [vars(module) for module in list(sys.modules.values())
                   if type(module) in [types.ModuleType]  # reading a lazy one would import it
                   and is_users(vars(module).get("__file__") or "<", self.path)]
        return states != self.states or any(
            str(type(value).__module__).startswith(("random", "numpy.random"))
            for names in modules for value in names.values())

    def checkpoint(self) -> None:
        if (open_files() - self.files or signal.getsignal(signal.SIGCHLD) != signal.SIG_DFL
                or self.has_used_randomness() or has_other_threads()):
            self.is_on = False
        elif self.server.start():
            self.is_on = False
            if numpy_random := sys.modules.get("numpy.random"):
                numpy_random.seed()  # as Python does for its own generator after a fork
