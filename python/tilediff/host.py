"""Presents a Python module to tilediff as if it were a C plug-in.

The worker's loop, guard pages and signal handlers are the C ones, in libtilediff_python.so. This
file supplies the entry points that the loop calls.
"""
from __future__ import annotations

import ctypes
import json
import os
import sys
import traceback
import types
from ctypes import CFUNCTYPE, POINTER, c_bool, c_char_p, c_int, c_size_t, c_void_p
from functools import partial
from typing import Any, Callable

from .fork_server import start_fork_server
from .signature import Function, check_settings, find_functions, restrict_profile
from .tensors import Memory, Refusal, Tensors

OK, UNSUPPORTED, FAILED = range(3)  # td_status of plugin.h
TEXT_SIZE = 1 << 16
SUMMARY_SIZE, TRACEBACK_SIZE = 500, 1400  # together they fit a finding's message
PACKAGE = os.path.dirname(os.path.realpath(__file__))
NO_BF16 = 'bf16 needs TENSORS = "torch" in the module, as NumPy has no such type'

Step = CFUNCTYPE(c_int, c_void_p)
Prepare = CFUNCTYPE(c_int, c_void_p, c_void_p)


class EntryPoints(ctypes.Structure):
    _fields_ = [("run", Step), ("prepare", Prepare), ("release", c_void_p), ("describe", Step),
                ("profile", c_char_p)]


Loader = CFUNCTYPE(c_bool, c_char_p, POINTER(EntryPoints), c_void_p)


def open_bridge() -> ctypes.CDLL:
    bridge = ctypes.CDLL(os.path.join(os.path.dirname(PACKAGE), "libtilediff_python.so"))
    bridge.td_python_describe.argtypes = [c_void_p, c_char_p, c_char_p, c_char_p, c_char_p]
    bridge.td_python_reply.argtypes = [c_void_p, c_char_p]
    bridge.td_python_call.argtypes = [c_void_p, c_char_p, c_size_t]
    bridge.td_python_schema.argtypes = [c_char_p, c_size_t]
    bridge.td_python_profile.argtypes = [c_char_p, c_char_p, c_size_t]
    bridge.td_python_profile.restype = c_bool
    return bridge


def encode(text: str) -> bytes:
    return text.replace("\0", " ").encode(errors="backslashreplace")


def import_file(path: str) -> types.ModuleType:
    """Runs the source itself, since cached bytecode can miss an edit made within a second."""
    folder, file = os.path.split(path)
    name = os.path.splitext(file)[0]
    if os.path.realpath(folder) == os.path.join(PACKAGE, "adapters"):
        # An adapter has the name of its library, so it must stay off the import path.
        name = f"tilediff.adapters.{name}"
    else:
        sys.path.insert(0, folder)
    sys.argv[:] = [path]
    module = types.ModuleType(f"{name}_under_test" if name in sys.modules else name)
    module.__file__ = path
    sys.modules[module.__name__] = module
    with open(path, "rb") as source:
        exec(compile(source.read(), path, "exec", dont_inherit=True), module.__dict__)
    return module


def explain(error: BaseException) -> str:
    """The exception in a line, then the end of its traceback without this worker's frames."""
    if isinstance(error, Refusal):
        return str(error)
    frames = error.__traceback__
    while frames and os.path.dirname(frames.tb_frame.f_code.co_filename) == PACKAGE:
        frames = frames.tb_next
    report = traceback.TracebackException(type(error), error, frames)
    summary = f"{type(error).__name__}: {report}".strip().splitlines()[0].rstrip(":")[:SUMMARY_SIZE]
    lines = "".join(report.format()).splitlines()
    text = "\n".join(line[:SUMMARY_SIZE // 2] for line in lines if line.strip(" ^~"))
    if len(text) > TRACEBACK_SIZE:
        text = "Traceback (shortened):\n" + text[-TRACEBACK_SIZE:].partition("\n")[2]
    return f"{summary}\n{text}"


def exit_now(request: SystemExit) -> None:
    """An exception cannot pass through the C loop, so exit() is carried out here."""
    if request.code is None or isinstance(request.code, int):
        os._exit((request.code or 0) & 0xFF)
    print(request.code, file=sys.stderr)
    os._exit(1)


class Host:
    """The entry points for one module, and the state of the call in progress."""

    functions: dict[str, Function]
    tensors: Tensors
    work: Callable[[], Any]

    def __init__(self, path: str) -> None:
        self.path = path
        self.bridge = open_bridge()
        self.text = ctypes.create_string_buffer(TEXT_SIZE)
        self.outputs: dict[str, Memory] = {}
        self.op = ""
        self.stored = False
        self.entry = EntryPoints(run=Step(partial(self.status_of, self.run)),
                                 prepare=Prepare(
                                     lambda call, _: self.status_of(self.prepare, call)),
                                 describe=Step(self.describe))

    def serve(self) -> int:
        def load(_source: bytes, entry: Any, _error: int) -> bool:
            entry[0] = self.entry
            return True

        return int(self.bridge.td_python_serve(Loader(load), b"", b""))

    def load(self) -> list[str]:
        """Imports the module, and returns its version, profile, tuning and warnings."""
        module = import_file(self.path)
        self.bridge.td_python_schema(self.text, TEXT_SIZE)
        self.functions = find_functions(module, json.loads(self.text.value))
        warnings = check_settings(module) + [
            f"{op}() has arguments that are never varied: {', '.join(function.never_varied)}"
            for op, function in self.functions.items() if function.never_varied]
        self.tensors = Tensors(getattr(module, "TENSORS", "numpy"))
        profile = getattr(module, "PROFILE", None) or ""
        if not isinstance(profile, str):
            raise Refusal(f"PROFILE is a {type(profile).__name__}, not a string")
        if not self.bridge.td_python_profile(encode(profile), self.text, TEXT_SIZE):
            raise Refusal(self.text.value.decode(errors="replace"))
        profile = restrict_profile(self.text.value.decode(), self.functions)
        if len(profile) >= TEXT_SIZE - 1 or len(self.text.value) >= TEXT_SIZE - 1:
            raise Refusal(f"its profile is longer than {TEXT_SIZE - 2} bytes")
        if not self.tensors.torch and any(word.startswith("dtype=") and "bf" in word
                                          for word in profile.split()):
            raise Refusal(NO_BF16)
        if getattr(module, "FORK", False):
            start_fork_server()
        return [str(getattr(module, "VERSION", "")), profile, str(getattr(module, "TUNING", "")),
                "\n".join(warnings)]

    def describe(self, description: int) -> int:
        try:
            texts, status = self.load(), OK
        except ImportError as error:
            # This status makes the harness try the next interpreter.
            reason = explain(error).splitlines()[0]
            texts, status = ["", "", "", f"with {sys.executable}: {reason}"], UNSUPPORTED
        except BaseException as error:
            texts, status = ["", "", "", explain(error)], FAILED
        self.bridge.td_python_describe(description, *map(encode, texts))
        return status

    def status_of(self, step: Callable[[int], None], call: int) -> int:
        """Runs a step of a call, and turns an exception into a status with a message."""
        try:
            step(call)
            return OK
        except SystemExit as request:
            exit_now(request)
            raise
        except NotImplementedError as error:
            status, message = UNSUPPORTED, str(error)
        except Refusal as error:
            status, message = FAILED, f"{self.op}() {error}"
        except BaseException as error:
            status, message = FAILED, explain(error)
        self.bridge.td_python_reply(call, encode(message))
        return status

    def prepare(self, call: int) -> None:
        self.bridge.td_python_call(call, self.text, TEXT_SIZE)
        request = json.loads(self.text.value.decode(errors="replace"))
        self.op, offered = request["op"], request["arguments"]
        function = self.functions.get(self.op)
        if not function:
            raise NotImplementedError(f"the module has no function {self.op}")
        if offered["dtype"] == "bf16" and not self.tensors.torch:
            raise NotImplementedError(NO_BF16)
        offered.update(dict.fromkeys(function.inputs))
        for name, tensor in request["inputs"].items():
            if name in function.taken:
                offered[name] = self.tensors.view(Memory(**tensor))
        self.outputs = {name: Memory(**tensor) for name, tensor in request["outputs"].items()}
        arguments = {name: tuple(offered[name]) if type(offered[name]) is list else offered[name]
                     for name in function.taken}
        self.work = partial(function.code, *map(arguments.pop, function.positional), **arguments)
        self.stored = False

    def run(self, _call: int) -> None:
        """Calls the function. If it returns a callable, that does the work in this and later runs.

        A benchmark reports its fastest run, so setting up and storing results, which only the first
        run does, are not timed.
        """
        result = self.work()
        if callable(result):
            self.work = result
            result = result()
        arrays = self.tensors.collect(result, self.outputs)
        if not self.stored:
            self.tensors.store(arrays, self.outputs)
            self.stored = True


def main(path: str, variant: str) -> int:
    """Serves the module at `path` until the harness is done, and returns the exit status."""
    os.environ["TILEDIFF_VARIANT"] = variant
    if "OMP_WAIT_POLICY" not in os.environ:
        # On a busy machine, OpenMP's long default spin makes a small call take seconds.
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    return Host(path).serve()
