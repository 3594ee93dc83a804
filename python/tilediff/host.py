"""Presents a Python module to tilediff as if it were a C plug-in.

The worker's loop, guard pages and signal handlers are the C ones, in libtilediff_python.so. This
file supplies the entry points that the loop calls.
"""
from __future__ import annotations

import ctypes
import importlib
import json
import os
import sys
import traceback
import types
from functools import partial
from typing import Any, Callable

from .bridge import PACKAGE, Bridge, Schema, check_length, encode
from .checkpoints import Checkpoints
from .definitions import Kernel, Operator, kernels_of, operators_of
from .discovery import Discovery, check_settings
from .fork_server import ForkServer
from .gradient import Gradient
from .importing import import_file
from .installation import LIBRARY
from .references import Reference, is_users
from .signature import Function
from .tensors import FOREIGN_TYPES, Memory, Refusal, StrayWrite, Tensors

OK, UNSUPPORTED, FAILED = range(3)  # td_status of plugin.h
SUMMARY_SIZE, TRACEBACK_SIZE = 500, 1400  # together they fit a finding's message
FOREIGN_NAMES = {"bf16": "bfloat16", "f8e4m3": "float8_e4m3fn", "f8e5m2": "float8_e5m2"}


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

    module: types.ModuleType
    functions: dict[str, Function]
    function: Function
    tensors: Tensors
    work: Callable[[], Any]

    def __init__(self, path: str, variant: str) -> None:
        self.path = path
        self.variant = variant
        self.bridge = Bridge()
        self.outputs: dict[str, Memory] = {}
        self.stored = False

    def failure(self, error: BaseException) -> tuple[str, int]:
        """The message and status for a module that cannot be used."""
        if isinstance(error, ImportError):
            # This status makes the harness try the next interpreter.
            return f"with {sys.executable}: {explain(error).splitlines()[0]}", UNSUPPORTED
        return explain(error), FAILED

    def load(self, entry: int, failure: int) -> bool:
        """Imports the module, and gives the worker its entry points and its operators."""
        self.bridge.enter(entry, partial(self.status_of, self.run),
                          partial(self.status_of, self.prepare), self.describe)
        server = ForkServer()
        try:
            is_adapter = os.path.samefile(os.path.dirname(self.path), f"{PACKAGE}/adapters")
            with Checkpoints(server, self.path):
                self.module = import_file(self.path, is_adapter=is_adapter)
                library = getattr(self.module, "TENSORS", "numpy")
                if library == "torch":
                    importlib.import_module("torch")  # the module need not have
            self.tensors = Tensors(library)
            for operator in operators_of(self.module):
                self.define(entry, operator)
            if getattr(self.module, "FORK", False):
                server.start()
            return True
        except BaseException as error:
            message, status = self.failure(error)
            if status == UNSUPPORTED:
                self.bridge.lacks_dependency(entry)
            self.bridge.fail(failure, message)
            return False
        finally:
            server.close()

    def define(self, entry: int, operator: Operator) -> None:
        library = operator.home.get("TENSORS", getattr(self.module, "TENSORS", "numpy"))
        tensors = Tensors(library)
        functions = [operator.reference]
        if operator.gradient:
            if not tensors.torch:
                raise Refusal(f'grad=True needs TENSORS = "torch", for {operator.name}')
            functions.append(Gradient(operator.gradient, operator.reference))
        for function in functions:
            reference = Reference(operator, function, tensors)
            self.bridge.define(entry, function.op, operator.place,
                               partial(self.evaluate, reference))

    def evaluate(self, reference: Reference, rules: int, call: bytes, failure: int) -> bool:
        try:
            reference.evaluate(rules, json.loads(call))
            return True
        except BaseException as error:
            self.bridge.fail(failure, reference.blame(error))
            return False

    def find_kernels(self) -> list[str]:
        """Returns the module's version, profile, tuning and warnings."""
        module = self.module
        profile = getattr(module, "PROFILE", None) or ""
        if not isinstance(profile, str):
            raise Refusal(f"PROFILE is a {type(profile).__name__}, not a string")
        self.bridge.check_profile(profile)
        operators, kernels = self.bridge.operators(), kernels_of(module, self.variant)
        found = Discovery(module, operators, partial(self.bridge.coverage, profile), kernels)
        self.functions = found.kernels
        lines = {name: self.bridge.coverage(profile, function.op).lines
                 for name, function in self.functions.items()}
        for kernel in kernels:
            lines.update(self.add_kernel(kernel, profile, operators))
        warnings = check_settings(module) + found.warnings + [
            f"{function.name}() has arguments that are never varied: "
            f"{', '.join(function.never_varied)}"
            for function in self.functions.values() if function.never_varied] + [
            f"{kernel.name}() is not tested, as PROFILE admits no case of {kernel.operator.name}"
            for kernel in kernels if not any(lines[name] for name in kernel.operator_names)]
        profile = "\n".join(line for name, function in self.functions.items()
                            for line in self.narrow(lines[name], function))
        if not profile:
            raise Refusal(f"PROFILE covers none of its functions: {', '.join(self.functions)}")
        check_length(encode(profile))
        from .guard import Guard  # it needs NumPy, which this interpreter might have lacked
        self.guard = Guard(self.tensors, getattr(module, "DEVICE", None))
        return [str(getattr(module, "VERSION", "")), profile, str(getattr(module, "TUNING", "")),
                "\n".join(warnings)]

    def add_kernel(self, kernel: Kernel, profile: str,
                   operators: list[Schema]) -> dict[str, list[str]]:
        """Adds a decorated kernel to the functions, and gives its operators' profile lines."""
        schemas = {op.name.lower(): op for op in operators}
        op, *gradient = [schemas[name.lower()] for name in kernel.operator_names]
        try:
            function = self.functions[op.name] = Function(op, kernel.function, kernel.name)
            if kernel.profile is not None:
                profile = kernel.profile
                self.bridge.check_profile(profile)
            lines = {op.name: self.bridge.coverage(profile, op).lines}
            for grad in gradient:
                self.functions[grad.name] = Gradient(grad, function)
                # The gradient takes the lines that name it, or else those of its operator.
                own = self.bridge.coverage(profile, grad)
                shared = "\n".join(line.replace(op.name, grad.name, 1) for line in lines[op.name])
                lines[grad.name] = (own.lines if own.by_name or not shared
                                    else self.bridge.coverage(shared, grad).lines)
            if kernel.profile is not None and not any(lines.values()):
                raise Refusal(f"the profile of {kernel.name}() admits no case of {op.name}")
            return lines
        except Refusal as error:
            raise Refusal(f"{kernel.place}: {error}") from None

    def narrow(self, lines: list[str], function: Function) -> list[str]:
        """A profile, narrowed to what one function takes. Checks that its types can be had."""
        words = [word for line in lines for word in line.split() if word.startswith("dtype=")]
        names = [*function.op.types, *(["bf16"] if any("bf" in word for word in words) else [])]
        for name in names if lines else []:
            if name in FOREIGN_NAMES:
                self.tensors.foreign_type(FOREIGN_NAMES[name])
        return [function.restrict(line) for line in lines]

    def describe(self, description: int) -> int:
        try:
            texts, status = self.find_kernels(), OK
        except BaseException as error:
            message, status = self.failure(error)
            texts = ["", "", "", message]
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
        except StrayWrite as error:
            self.bridge.stray_write(call)
            status, message = FAILED, str(error)
        except Refusal as error:
            status, message = FAILED, f"{self.function.name}() {error}"
        except BaseException as error:
            status, message = FAILED, explain(error)
        self.bridge.reply(call, message)
        return status

    def prepare(self, call: int) -> None:
        request = self.bridge.request(call)
        if request["op"] not in self.functions:
            raise NotImplementedError(f"the module has no function {request['op']}")
        function = self.function = self.functions[request["op"]]
        values = {name: tuple(value) if type(value) is list else value
                  for name, value in request["arguments"].items()}
        tensors = [*function.op.inputs, *function.fills]
        values.update(dict.fromkeys(tensors))
        inputs = {name: Memory(**tensor) for name, tensor in request["inputs"].items()}
        self.outputs = {name: Memory(**tensor) for name, tensor in request["outputs"].items()}
        self.guard.begin(self.outputs, partial(self.bridge.note_array, call))
        for name, memory in (*inputs.items(), *self.outputs.items()):
            if memory.dtype in FOREIGN_TYPES:
                try:
                    self.tensors.foreign_type(memory.dtype)
                except ImportError as error:
                    raise NotImplementedError(str(error)) from None
            if name in function.taken and name in tensors:
                values[name] = self.guard.view(name, memory)
        self.work = function.bind(values)
        self.stored = False

    def compute(self) -> dict[str, Any]:
        """Calls the function. If it returns a callable, that does the work from then on."""
        result = self.work()
        if callable(result):
            self.work = result
            result = result()
        return self.tensors.collect(result, self.outputs, self.function.fills,
                                    self.function.op.outputs)

    def run(self, _call: int) -> None:
        """A benchmark reports its fastest run, so setting up, guarding and storing results, which
        only the first run does, are not timed."""
        if self.stored:
            self.compute()
            self.guard.synchronise()
        else:
            self.tensors.store(self.guard.run(self.compute), self.outputs)
            self.stored = True


def has_users_native_code() -> bool:
    """Such code may write out coverage or a log when the process exits."""
    installed = ("/usr/lib", "/lib", sys.base_prefix + os.sep, os.path.realpath(LIBRARY), "[")
    with open("/proc/self/maps", errors="replace") as maps:
        mappings = [line.rstrip().split(maxsplit=5) for line in maps]
    return any("x" in fields[1] and is_users(file, "") and not file.startswith(installed)
               for fields in mappings for file in fields[5:])


def main(path: str, variant: str) -> int:
    """Serves the module at `path` until the harness is done, and returns the exit status."""
    os.environ["TILEDIFF_VARIANT"] = variant
    if "OMP_WAIT_POLICY" not in os.environ:
        # On a busy machine, OpenMP's long default spin makes a small call take seconds.
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    host, first_worker = Host(path, variant), os.getpid()
    status = host.bridge.serve(host.load)
    if os.getpid() != first_worker and "torch" in sys.modules and not has_users_native_code():
        # PyTorch's C++ destructors take many times as long as forking a worker. This runs after
        # Python's own clean-up and before them.
        libc = ctypes.CDLL(None)
        libc.on_exit(libc._exit, None)
    return status
