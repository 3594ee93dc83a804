"""The calls into libtilediff_python.so (python/bridge.h), with Python's types on this side."""
from __future__ import annotations

import ctypes
import json
import os
from ctypes import CFUNCTYPE, c_bool, c_char_p, c_int, c_size_t, c_void_p
from typing import Any, Callable, NamedTuple, Optional

from .installation import LIBRARY
from .tensors import Refusal

PACKAGE = os.path.dirname(os.path.realpath(__file__))
TEXT_SIZE = 1 << 16

Loader = CFUNCTYPE(c_bool, c_char_p, c_void_p, c_void_p)
Step = CFUNCTYPE(c_int, c_void_p)
Prepare = CFUNCTYPE(c_int, c_void_p, c_void_p)
Evaluate = CFUNCTYPE(c_bool, c_void_p, c_char_p, c_void_p)


class Param(NamedTuple):
    default: Optional[int]  # None if it always varies, as an extent does
    opt_in: bool  # it stays at its default unless a profile names it
    tensor: Optional[str]  # the tensor that this flag adds


class Schema(NamedTuple):
    """An operator's tensors and parameters."""
    name: str
    signature: str  # empty for the built-in operators whose schema is written in C
    is_builtin: bool
    inputs: list[str]
    outputs: list[str]  # one that is also an input is updated in place
    types: list[str]  # of the tensors of a plain f32 case
    params: dict[str, Param]

    @property
    def required_inputs(self) -> list[str]:
        optional = {param.tensor for param in self.params.values()}
        return [name for name in self.inputs if name not in optional]


class Coverage(NamedTuple):
    """What a profile says about one operator."""
    lines: list[str]  # each starts with op=NAME
    by_name: bool  # whether an op= word lists it


def read_schema(fields: dict[str, Any]) -> Schema:
    params = {name: Param(*each) for name, each in fields.pop("params").items()}
    return Schema(**fields, params=params)


def encode(text: str) -> bytes:
    return text.replace("\0", " ").encode(errors="backslashreplace")


def check_length(profile: bytes) -> None:
    if len(profile) >= TEXT_SIZE - 1:
        raise Refusal(f"its profile is longer than {TEXT_SIZE - 2} bytes")


class Bridge:
    def __init__(self) -> None:
        library = ctypes.CDLL(str(LIBRARY))
        text = [c_char_p, c_size_t]
        for name, arguments, result in [
                ("enter", [c_void_p, Step, Prepare, Step], None),
                ("define", [c_void_p, c_char_p, c_char_p, c_char_p, Evaluate], c_bool),
                ("lacks_dependency", [c_void_p], None),
                ("fail", [c_void_p, c_char_p], None),
                ("schema", [c_char_p, c_char_p, *text], c_bool),
                ("describe", [c_void_p, c_char_p, c_char_p, c_char_p, c_char_p], None),
                ("reply", [c_void_p, c_char_p], None),
                ("note_array", [c_void_p, c_void_p, c_void_p, c_void_p, c_char_p], None),
                ("stray_write", [c_void_p], None),
                ("call", [c_void_p, *text], None),
                ("operator", [c_int, *text], c_bool),
                ("check_profile", [c_char_p, *text], c_bool),
                ("profile_lines", [c_char_p, c_char_p, *text], c_bool)]:
            function = getattr(library, f"td_python_{name}")
            function.argtypes, function.restype = arguments, result
        self.library = library
        self.text = ctypes.create_string_buffer(TEXT_SIZE)
        self.kept: list[Any] = []  # what the library points to

    def serve(self, load: Callable[[int, int], bool]) -> int:
        """Runs the worker. It first calls `load` with the addresses of its entry points and of an
        error."""
        loader = Loader(lambda _source, entry, error: load(entry, error))
        return int(self.library.td_python_serve(loader, b"", b""))

    def enter(self, entry: int, run: Callable[[int], int], prepare: Callable[[int], int],
              describe: Callable[[int], int]) -> None:
        self.kept.append((Step(run), Prepare(lambda call, _state: prepare(call)), Step(describe)))
        self.library.td_python_enter(entry, *self.kept[-1])

    def define(self, entry: int, op: Schema, place: str,
               evaluate: Callable[[int, bytes, int], bool]) -> None:
        self.kept.append((encode(op.name), encode(op.signature), encode(place), Evaluate(evaluate)))
        if not self.library.td_python_define(entry, *self.kept[-1]):
            raise MemoryError

    def lacks_dependency(self, entry: int) -> None:
        self.library.td_python_lacks_dependency(entry)

    def fail(self, error: int, message: str) -> None:
        self.library.td_python_fail(error, encode(message))

    def describe(self, description: int, texts: list[str]) -> None:
        """`texts` are the version, profile, tuning and message."""
        self.library.td_python_describe(description, *map(encode, texts))

    def reply(self, call: int, message: str) -> None:
        self.library.td_python_reply(call, encode(message))

    def note_array(self, call: int, low: int, first: int, high: int, name: str) -> None:
        self.library.td_python_note_array(call, low, first, high, encode(name))

    def stray_write(self, call: int) -> None:
        self.library.td_python_stray_write(call)

    def request(self, call: int) -> Any:
        self.library.td_python_call(call, self.text, TEXT_SIZE)
        return json.loads(self.text.value.decode(errors="replace"))

    def operators(self) -> list[Schema]:
        """Those that are built in or defined, at this moment."""
        found, index = [], 0
        while self.library.td_python_operator(index, self.text, TEXT_SIZE):
            index += 1
            if fields := json.loads(self.text.value):
                found.append(read_schema(fields))
        return found

    def schema(self, name: str, signature: str) -> Schema:
        if not self.library.td_python_schema(encode(name), encode(signature), self.text, TEXT_SIZE):
            raise Refusal(self.text.value.decode(errors="replace"))
        return read_schema(json.loads(self.text.value))

    def check_profile(self, profile: str) -> None:
        if not self.library.td_python_check_profile(encode(profile), self.text, TEXT_SIZE):
            raise Refusal(self.text.value.decode(errors="replace"))

    def coverage(self, profile: str, op: Schema) -> Coverage:
        by_name = self.library.td_python_profile_lines(encode(profile), encode(op.name), self.text,
                                                       TEXT_SIZE)
        check_length(self.text.value)
        return Coverage(self.text.value.decode().splitlines(), by_name)
