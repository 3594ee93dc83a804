"""Presents a Python module to tilediff as if it were a C plug-in.

The worker's loop, guard pages and signal handlers are the C ones, in libtilediff_python.so. This
file supplies the entry points that the loop calls.
"""
from __future__ import annotations

import ctypes
import os
import sys
import traceback
import types
from ctypes import CFUNCTYPE, POINTER, c_bool, c_char_p, c_int, c_void_p
from functools import partial
from typing import Any, Callable

from .bridge import PACKAGE, Bridge, check_length, encode
from .discovery import Discovery, check_settings
from .fork_server import start_fork_server
from .signature import Function
from .tensors import FOREIGN_TYPES, Memory, Refusal, Tensors

OK, UNSUPPORTED, FAILED = range(3)  # td_status of plugin.h
SUMMARY_SIZE, TRACEBACK_SIZE = 500, 1400  # together they fit a finding's message
FOREIGN_NAMES = {"bf16": "bfloat16", "f8e4m3": "float8_e4m3fn", "f8e5m2": "float8_e5m2"}

Step = CFUNCTYPE(c_int, c_void_p)
Prepare = CFUNCTYPE(c_int, c_void_p, c_void_p)


class EntryPoints(ctypes.Structure):
    _fields_ = [("run", Step), ("prepare", Prepare), ("release", c_void_p), ("describe", Step),
                ("profile", c_char_p)]


Loader = CFUNCTYPE(c_bool, c_char_p, POINTER(EntryPoints), c_void_p)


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
    function: Function
    tensors: Tensors
    work: Callable[[], Any]

    def __init__(self, path: str) -> None:
        self.path = path
        self.bridge = Bridge()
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

        return self.bridge.serve(Loader(load))

    def load(self) -> list[str]:
        """Imports the module, and returns its version, profile, tuning and warnings."""
        module = import_file(self.path)
        profile = getattr(module, "PROFILE", None) or ""
        if not isinstance(profile, str):
            raise Refusal(f"PROFILE is a {type(profile).__name__}, not a string")
        self.bridge.check_profile(profile)
        found = Discovery(module, self.bridge.operators(), partial(self.bridge.coverage, profile))
        self.functions = found.kernels
        warnings = check_settings(module) + found.warnings + [
            f"{op}() has arguments that are never varied: {', '.join(function.never_varied)}"
            for op, function in self.functions.items() if function.never_varied]
        self.tensors = Tensors(getattr(module, "TENSORS", "numpy"))
        profile = "\n".join(line for function in self.functions.values()
                            for line in self.lines_of(function, profile))
        if not profile:
            raise Refusal(f"PROFILE covers none of its functions: {', '.join(self.functions)}")
        check_length(encode(profile))
        if getattr(module, "FORK", False):
            start_fork_server()
        return [str(getattr(module, "VERSION", "")), profile, str(getattr(module, "TUNING", "")),
                "\n".join(warnings)]

    def lines_of(self, function: Function, profile: str) -> list[str]:
        """The profile, narrowed to what one function takes. Checks that its types can be had."""
        lines = self.bridge.coverage(profile, function.op).lines
        words = [word for line in lines for word in line.split() if word.startswith("dtype=")]
        names = [*function.op.types, *(["bf16"] if any("bf" in word for word in words) else [])]
        for name in names if lines else []:
            if name in FOREIGN_NAMES:
                self.tensors.foreign_type(FOREIGN_NAMES[name])
        return [function.restrict(line) for line in lines]

    def describe(self, description: int) -> int:
        try:
            texts, status = self.load(), OK
        except ImportError as error:
            # This status makes the harness try the next interpreter.
            reason = explain(error).splitlines()[0]
            texts, status = ["", "", "", f"with {sys.executable}: {reason}"], UNSUPPORTED
        except BaseException as error:
            texts, status = ["", "", "", explain(error)], FAILED
        self.bridge.describe(description, texts)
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
        self.bridge.reply(call, message)
        return status

    def prepare(self, call: int) -> None:
        request = self.bridge.request(call)
        self.op = request["op"]
        if self.op not in self.functions:
            raise NotImplementedError(f"the module has no function {self.op}")
        function = self.function = self.functions[self.op]
        values = {name: tuple(value) if type(value) is list else value
                  for name, value in request["arguments"].items()}
        tensors = [*function.op.inputs, *function.fills]
        values.update(dict.fromkeys(tensors))
        inputs = {name: Memory(**tensor) for name, tensor in request["inputs"].items()}
        self.outputs = {name: Memory(**tensor) for name, tensor in request["outputs"].items()}
        for name, memory in (*inputs.items(), *self.outputs.items()):
            if memory.dtype in FOREIGN_TYPES:
                try:
                    self.tensors.foreign_type(memory.dtype)
                except ImportError as error:
                    raise NotImplementedError(str(error)) from None
            if name in function.taken and name in tensors:
                values[name] = self.tensors.view(memory)
        self.work = function.bind(values)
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
        arrays = self.tensors.collect(result, self.outputs, self.function.fills,
                                      self.function.op.outputs)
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
