"""A worker for a Python module: python tilediff_host.py MODULE VARIANT

The loop, the guards and the signal handlers are those of C plug-ins, in libtilediff_python.so.
This file supplies the entry points.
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

from tilediff_signature import Function, check_settings, find_functions, restrict_profile
from tilediff_template import leave_template
from tilediff_tensors import Memory, Refusal, Tensors

OK, UNSUPPORTED, FAILED = range(3)
TEXT_SIZE = 1 << 16
SUMMARY_SIZE, TRACEBACK_SIZE = 500, 1400  # together they fit a finding's message
HERE = os.path.dirname(os.path.abspath(__file__))
NO_BF16 = 'bf16 needs TENSORS = "torch" in the module, as NumPy has no such type'

Step = CFUNCTYPE(c_int, c_void_p)
Prepare = CFUNCTYPE(c_int, c_void_p, c_void_p)


class EntryPoints(ctypes.Structure):
    _fields_ = [("run", Step), ("prepare", Prepare), ("release", c_void_p), ("describe", Step),
                ("profile", c_char_p)]


Loader = CFUNCTYPE(c_bool, c_char_p, POINTER(EntryPoints), c_void_p)


def open_bridge() -> ctypes.CDLL:
    bridge = ctypes.CDLL(os.path.join(HERE, "libtilediff_python.so"))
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
    """From the source itself: cached bytecode can miss an edit made within the same second."""
    folder, file = os.path.split(path)
    sys.path[:] = [folder] + [entry for entry in sys.path if entry != HERE]
    sys.argv[:] = [path]
    name = os.path.splitext(file)[0]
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
    while frames and frames.tb_frame.f_code.co_filename.startswith(os.path.join(HERE, "tilediff_")):
        frames = frames.tb_next
    report = traceback.TracebackException(type(error), error, frames)
    summary = f"{type(error).__name__}: {report}".strip().splitlines()[0].rstrip(":")[:SUMMARY_SIZE]
    lines = "".join(report.format()).splitlines()
    text = "\n".join(line[:SUMMARY_SIZE // 2] for line in lines if line.strip(" ^~"))
    if len(text) > TRACEBACK_SIZE:
        text = "Traceback (shortened):\n" + text[-TRACEBACK_SIZE:].partition("\n")[2]
    return f"{summary}\n{text}"


def leave(request: SystemExit) -> None:
    """An exception cannot pass through the C loop, so exit() is carried out here."""
    if request.code is None or isinstance(request.code, int):
        os._exit((request.code or 0) & 0xFF)
    print(request.code, file=sys.stderr)
    os._exit(1)


class Host:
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
        self.entry = EntryPoints(run=Step(partial(self.guarded, self.run)),
                                 prepare=Prepare(lambda call, _: self.guarded(self.prepare, call)),
                                 describe=Step(self.describe))

    def serve(self) -> int:
        def load(_source: bytes, entry: Any, _error: int) -> bool:
            entry[0] = self.entry
            return True

        return int(self.bridge.td_python_serve(Loader(load), b"", b""))

    def load(self) -> list[str]:
        """The module's version, profile, tuning and warnings."""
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
            leave_template()
        return [str(getattr(module, "VERSION", "")), profile, str(getattr(module, "TUNING", "")),
                "\n".join(warnings)]

    def describe(self, description: int) -> int:
        try:
            texts, status = self.load(), OK
        except ImportError as error:
            # The harness knows this message by its start, and tries the next interpreter.
            reason = explain(error).splitlines()[0]
            texts, status = ["", "", "", f"with {sys.executable}: {reason}"], FAILED
        except BaseException as error:
            texts, status = ["", "", "", explain(error)], FAILED
        self.bridge.td_python_describe(description, *map(encode, texts))
        return status

    def guarded(self, step: Callable[[int], None], call: int) -> int:
        try:
            step(call)
            return OK
        except SystemExit as request:
            leave(request)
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
        self.op, offered, hints, tensors = json.loads(self.text.value.decode(errors="replace"))
        function = self.functions.get(self.op)
        if not function:
            raise NotImplementedError(f"the module has no function {self.op}")
        if offered["dtype"] == "bf16" and not self.tensors.torch:
            raise NotImplementedError(NO_BF16)
        offered.update(dict.fromkeys(function.inputs), hints=hints)
        self.outputs = {}
        for name, is_output, *place in tensors:
            if is_output:
                self.outputs[name] = Memory(*place)
            elif name in function.taken:
                offered[name] = self.tensors.view(Memory(*place))
        arguments = {name: tuple(offered[name]) if type(offered[name]) is list else offered[name]
                     for name in function.taken}
        self.work = partial(function.code, *map(arguments.pop, function.positional), **arguments)
        self.stored = False

    def run(self, _call: int) -> None:
        """A benchmark keeps its best run, so what only the first one does goes untimed."""
        result = self.work()
        if callable(result):
            self.work = result
            result = result()
        arrays = self.tensors.collect(result, self.outputs)
        if not self.stored:
            self.tensors.store(arrays, self.outputs)
            self.stored = True


if __name__ == "__main__":
    os.environ["TILEDIFF_VARIANT"] = sys.argv[2]
    if "OMP_WAIT_POLICY" not in os.environ:
        # On a busy machine, OpenMP's long default spin makes a small call take seconds.
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    sys.exit(Host(sys.argv[1]).serve())
