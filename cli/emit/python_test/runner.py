"""A regression test that `tilediff minimise --emit pytest` wrote.

It needs only NumPy and what the module under test imports. Run it with pytest, or as a script to
have the calls in one process for a debugger.

Values are lines of words, and N*WORD repeats a word. An input lists its memory: `lead` elements,
then the tensor with its gaps. An output lists, in row-major order, what each element may be: a
value or LOW:HIGH, and after it any of |nan, |inf (of either sign) and |0.
"""
from __future__ import annotations

import ctypes
import faulthandler
import importlib  # noqa: F401
import inspect
import mmap
import os
import subprocess
import sys
import types
import unittest
from collections.abc import Mapping, Sequence  # noqa: F401
from pathlib import Path
from typing import Any

import numpy as np

# ---- The case. ----

# The build cuts this file here, for the case and for the text of tilediff/tensors.py.
from tilediff.tensors import TYPE_CODES, Memory, Tensors
CASE: dict[str, Any] = {}


# ---- Guarded memory. ----

GUARD_BYTES, CANARY_BYTES = 1 << 20, 256


def round_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit


def words_of(lines: list[str]) -> list[str]:
    """Returns one word for each element, with every N*WORD expanded."""
    runs = (word.rpartition("*") for word in " ".join(lines).split())
    return [word for count, _, word in runs for _ in range(int(count or 1))]


class Slot:
    """The memory of one input, between two inaccessible regions. Successive calls reuse it."""

    def __init__(self, size: int) -> None:
        self.size = round_up(size, mmap.PAGESIZE)
        whole = np.frombuffer(mmap.mmap(-1, self.size + 2 * GUARD_BYTES), np.uint8)
        self.bytes = whole[GUARD_BYTES:-GUARD_BYTES]
        for region in whole[:GUARD_BYTES], whole[-GUARD_BYTES:]:
            if ctypes.CDLL(None).mprotect(ctypes.c_void_p(region.ctypes.data), GUARD_BYTES, 0):
                raise OSError("cannot protect the memory around a tensor")

    def place(self, tensor: dict[str, Any], call: dict[str, Any], guard: str) -> Memory:
        """Puts the tensor as near to the guarded end as its alignment and over-read allow."""
        values: Any = np.array(words_of(tensor["values"]), np.float64)
        if tensor["dtype"] == "bfloat16":
            values = values.astype(np.float32).view(np.int32) >> 16
        values = values.astype(TYPE_CODES[tensor["dtype"]])
        unit, lead = max(call["align"], values.itemsize), tensor["lead"] * values.itemsize
        if guard == "end":
            first = (self.size - call["overread"] - values.nbytes + lead) // unit * unit
        else:
            first = round_up(lead, unit) + (unit if guard == "shifted" else 0)
        self.begin, self.end = first - lead, first - lead + values.nbytes
        self.bytes.view(np.uint64)[:] = tensor["canary"]
        self.bytes[self.begin:self.end] = values.view(np.uint8)
        self.original = self.bytes.copy()
        return Memory(tensor["dtype"], self.bytes.ctypes.data + first, tensor["shape"],
                      [stride * values.itemsize for stride in tensor["strides"]])

    def check(self, name: str) -> None:
        changed = np.flatnonzero(self.bytes != self.original)
        if changed.size and (changed[0] < self.begin or changed[-1] >= self.end):
            sys.exit(f"out-of-bounds: a write outside {name}")
        if changed.size:
            sys.exit(f"input-modified: {name} was changed")


def make_slots(calls: list[dict[str, Any]]) -> dict[str, Slot]:
    sizes: dict[str, int] = {}
    for call in calls:
        slack = call["overread"] + 2 * (call["align"] + 8) + CANARY_BYTES
        for name, tensor in call["inputs"].items():
            sizes[name] = max(sizes.get(name, 0), 4 * len(words_of(tensor["values"])) + slack)
    return {name: Slot(size) for name, size in sizes.items()}


# ---- Calling the module, and checking what it returns. ----

DECLINED, PASSED = 85, 86  # not 0, which a module's own exit() could give


def import_module() -> types.ModuleType:
    paths = [Path(__file__).resolve().parent / path for path in CASE["module"]]
    path = next((path for path in paths if path.exists()), paths[0])
    sys.path.insert(0, str(path.parent))
    module = types.ModuleType(path.stem + "_under_test" if path.stem in sys.modules else path.stem)
    module.__file__ = str(path)
    os.environ["TILEDIFF_VARIANT"] = CASE["variant"]
    sys.modules[module.__name__] = module
    source = CASE.get("source") or path.read_bytes()
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module


def invoke(function: Any, offered: dict[str, Any]) -> Any:
    """Calls the function with those of the offered arguments that its signature names."""
    wanted = inspect.signature(function).parameters
    kinds = {name: argument.kind for name, argument in wanted.items()}
    if inspect.Parameter.VAR_KEYWORD not in kinds.values():
        offered = {name: value for name, value in offered.items() if name in wanted}
    leading = [offered.pop(name) for name, kind in kinds.items()
               if kind == inspect.Parameter.POSITIONAL_ONLY and name in offered]
    result = function(*leading, **offered)
    return result() if callable(result) else result


def float_mode() -> tuple[int, bool]:
    """Returns the rounding direction, and whether subnormals survive."""
    return ctypes.CDLL(None).fegetround(), bool(sys.float_info.min / 2 * 2)


def accepts(word: str, got: float, dtype: str) -> bool:
    interval, *others = word.split("|")
    ends = np.array(interval.split(":"), np.float64).astype("f8" if dtype == "int32" else "f4")
    if np.isnan(got):
        return "nan" in (interval, *others)
    return bool(ends[0] <= got <= ends[-1] or ("inf" in others and np.isinf(got))
                or ("0" in others and got == 0))


def check_output(name: str, tensor: dict[str, Any], array: Any) -> None:
    if tensor["dtype"] == "bfloat16":
        array = (array.astype(np.int32) << 16).view(np.float32)
    if "axes" in tensor:  # a blocked layout
        offsets = [np.arange(size) % block * inner + np.arange(size) // block * outer
                   for size, block, inner, outer in tensor["axes"]]
        array = array.ravel()[sum(np.ix_(*offsets))]
    wrong = [f"{name}{list(index)} = {got:.10g}, want {word}" for (index, got), word
             in zip(np.ndenumerate(array.astype(np.float64)), words_of(tensor["values"]))
             if not accepts(word, got, tensor["dtype"])]
    if wrong:
        sys.exit("\n".join([*wrong[:8], f"{len(wrong)} of {array.size} elements are wrong"]))


def check_call(module: Any, call: dict[str, Any], guard: str, slots: dict[str, Slot]) -> None:
    tensors = Tensors(getattr(module, "TENSORS", "numpy"))
    inputs = {name: tensors.view(slots[name].place(tensor, call, guard))
              for name, tensor in call["inputs"].items()}
    mode = float_mode()
    faulthandler.dump_traceback_later(call["seconds"], exit=True)
    try:
        result = invoke(getattr(module, call["op"]), {**call["arguments"], **inputs})
    finally:
        faulthandler.cancel_dump_traceback_later()
        for name in inputs:
            slots[name].check(name)
    if float_mode() != mode:
        sys.exit("input-modified: the floating-point mode was left changed")
    outputs = {name: Memory(tensor["dtype"], 0, tensor["shape"], [])
               for name, tensor in call["outputs"].items()}
    for name, array in tensors.collect(result, outputs).items():
        check_output(name, call["outputs"][name], array)


def main() -> int:
    faulthandler.enable()
    module, slots = import_module(), make_slots(CASE["calls"])
    for call in CASE["repeats"] * CASE["calls"]:
        try:
            for guard in ("end", "start") if call["guard"] == "both" else (call["guard"],):
                check_call(module, call, guard, slots)
        except NotImplementedError as reason:
            print(f"The module declines {call['summary']}: {reason}")
            if call is CASE["calls"][-1]:
                return DECLINED
    return PASSED


def test_case() -> None:
    """The calls run in a process of their own, so that a crash fails only this test."""
    child = subprocess.run([sys.executable, "-u", __file__, "--child"], stdout=subprocess.PIPE,
                           stderr=subprocess.STDOUT, text=True, errors="backslashreplace")
    if child.returncode == DECLINED:
        raise unittest.SkipTest(child.stdout)
    if child.returncode != PASSED:
        raise AssertionError(f"{CASE['calls'][-1]['summary']} ended with status "
                             f"{child.returncode}:\n{child.stdout}")


if __name__ == "__main__":
    status = main()
    sys.exit(status if "--child" in sys.argv else {PASSED: 0, DECLINED: 3}[status])
