"""Calls a plug-in through ctypes. The structures are those of tilediff/plugin.h."""
import ctypes
import signal
from ctypes import POINTER, Structure, c_char_p, c_int32, c_int64, c_void_p
from pathlib import Path

from baselines.case import Array, Case

OK, UNSUPPORTED = 0, 1
HANG_CPU_SECONDS, HANG_WALL_SECONDS = 2, 30


class NamedTensor(Structure):
    _fields_ = [("name", c_char_p), ("data", c_void_p), ("device_type", c_int32),
                ("device_id", c_int32), ("ndim", c_int32), ("code", ctypes.c_uint8),
                ("bits", ctypes.c_uint8), ("lanes", ctypes.c_uint16), ("shape", POINTER(c_int64)),
                ("strides", POINTER(c_int64)), ("byte_offset", c_int64), ("is_output", c_int32)]


class NamedParam(Structure):
    _fields_ = [("name", c_char_p), ("values", POINTER(c_int64)), ("count", c_int32),
                ("is_list", c_int32)]


class Call(Structure):
    _fields_ = [("abi_version", c_int32), ("size", c_int32), ("op", c_char_p), ("dtype", c_char_p),
                ("layout", c_char_p), ("variant", c_char_p), ("threads", c_int32),
                ("tensor_count", c_int32), ("param_count", c_int32), ("hint_count", c_int32),
                ("tensors", POINTER(NamedTensor)), ("params", POINTER(NamedParam)),
                ("hints", c_void_p), ("state", c_void_p), ("message", POINTER(ctypes.c_char)),
                ("message_size", ctypes.c_size_t), ("mark_path", c_void_p), ("harness", c_void_p)]


class Description(Structure):
    _fields_ = [("abi_version", c_int32), ("size", c_int32), ("variant", c_char_p),
                ("text_size", ctypes.c_size_t),
                *((text, POINTER(ctypes.c_char))
                  for text in ("version", "profile", "tuning", "paths", "message"))]


def integers(values: list[int]) -> "ctypes.Array[c_int64]":
    return (c_int64 * len(values))(*values)


def named_tensor(name: str, array: Array, is_output: bool) -> NamedTensor:
    code = {"i": 0, "f": 2, "u": 4}[array.dtype.kind]
    return NamedTensor(name.encode(), array.ctypes.data, 1, 0, array.ndim, code,
                       8 * array.itemsize, 1, integers(list(array.shape)),
                       integers([step // array.itemsize for step in array.strides]), 0, is_output)


class Plugin:
    def __init__(self, path: Path, variant: str) -> None:
        self.library, self.variant = ctypes.CDLL(str(path)), variant.encode()
        texts = [ctypes.create_string_buffer(1 << 16) for _ in range(5)]
        description = Description(1, ctypes.sizeof(Description), self.variant, 1 << 16, *texts)
        if (hasattr(self.library, "tilediff_describe")
                and self.library.tilediff_describe(ctypes.byref(description)) != OK):
            raise RuntimeError(texts[-1].value.decode())

    def run(self, case: Case, inputs: dict[str, Array], outputs: dict[str, Array]) -> int:
        """Returns the status. A hang ends the process with a signal."""
        tensors = [named_tensor(name, array, name in outputs)
                   for name, array in {**inputs, **outputs}.items()]
        values = {**{name: [value] for name, value in case.scalars.items()}, **case.lists}
        params = [NamedParam(name.encode(), integers(value), len(value), name in case.lists)
                  for name, value in values.items()]
        call = Call(1, ctypes.sizeof(Call), case.op.encode(), case.dtype.encode(),
                    case.layout.encode(), self.variant, case.threads, len(tensors), len(params), 0,
                    (NamedTensor * len(tensors))(*tensors), (NamedParam * len(params))(*params),
                    None, None, ctypes.create_string_buffer(1024), 1024)
        signal.setitimer(signal.ITIMER_PROF, HANG_CPU_SECONDS)
        signal.alarm(HANG_WALL_SECONDS)
        status: int = self.library.tilediff_run(ctypes.byref(call))
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.alarm(0)
        return status
