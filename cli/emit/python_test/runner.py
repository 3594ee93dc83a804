"""A regression test that `tilediff minimise --emit pytest` wrote.

It needs only NumPy and what the module under test imports. Run it with pytest, or as a script to
have the calls in one process for a debugger.

Values are lines of words, and N*WORD repeats a word. `input` lists a tensor's memory: `lead`
elements, then the tensor with its gaps. `want` lists, in row-major order, what each element of an
output may be: a value or LOW:HIGH, and after it any of |nan, |inf (of either sign) and |0.
LOW:HIGH%M=A,B admits only the integers that leave A or B when divided by M.

A far view has runs of elements with huge gaps between them, which `input` cuts short. `runs` holds
each run's offset there, and then its offset under `strides`.
"""
from __future__ import annotations

import ctypes
import dis  # noqa: F401
import faulthandler
import importlib.util  # noqa: F401
import inspect
import linecache  # noqa: F401
import mmap
import os
import re  # noqa: F401
import subprocess
import sys
import types
import unittest
import weakref  # noqa: F401
from collections import Counter  # noqa: F401
from collections.abc import Mapping, Sequence  # noqa: F401
from pathlib import Path
from typing import Any, Callable, NamedTuple  # noqa: F401

import numpy as np

# ---- The case. ----

# The build cuts this file here, for the case and for the text of the modules below.
from tilediff.backward import backward
from tilediff.guard import Guard
from tilediff.importing import import_file
from tilediff.tensors import TYPE_CODES, Memory, StrayWrite, Tensors
CASE: dict[str, Any] = {}


# ---- Guarded memory. ----

GUARD_BYTES, CANARY_BYTES, RUN_MARGIN = 1 << 20, 256, 4096
# Every byte is a value of these types. So an element that holds the poison is unwritten only if it
# holds OTHER_POISON after a second call, which starts with that.
POISON_IS_LEGAL, OTHER_POISON = ("int8", "uint8", "float8_e4m3fn", "float8_e5m2"), 0x25


def round_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit


def words_of(lines: list[str]) -> list[str]:
    """Returns one word for each element, with every N*WORD expanded."""
    runs = (word.rpartition("*") for word in " ".join(lines).split())
    return [word for count, _, word in runs for _ in range(int(count or 1))]


def encode(values: Any, dtype: str) -> Any:
    """Stores values that the type holds exactly. `decode` describes the fp8 types."""
    if dtype == "bfloat16":
        values = values.astype(np.float32).view(np.int32) >> 16
    elif dtype.startswith("float8"):
        scale, shift = (1, 8) if dtype == "float8_e5m2" else (256, 7)
        half = (values / scale).astype(np.float16).view(np.uint16)
        values = half >> 8 & 0x80 | np.where(np.isnan(values), 0x7f, half >> shift & 0x7f)
    return values.astype(TYPE_CODES[dtype])


def decode(bits: Any, dtype: str) -> Any:
    """An e5m2 is the upper half of a float16. An e4m3 is a float16 without the top bit of its
    exponent, times 256."""
    if dtype == "bfloat16":
        bits = (bits.astype(np.uint32) << 16).view(np.float32)
    elif dtype == "float8_e5m2":
        bits = (bits.astype(np.uint16) << 8).view(np.float16)
    elif dtype == "float8_e4m3fn":
        wide = bits.astype(np.uint16)
        half = ((wide & 0x80) << 8 | (wide & 0x7f) << 7).view(np.float16)
        bits = np.where(wide & 0x7f == 0x7f, np.nan, half * 256)
    elif dtype != "bool":
        bits = bits.view(TYPE_CODES[dtype])
    return bits.astype(np.float64)


def offsets_of(tensor: dict[str, Any]) -> Any:
    """Where each element of an output lies in its memory, in an array of the logical shape."""
    offsets = [np.arange(size) % block * inner + np.arange(size) // block * outer
               for size, block, inner, outer in tensor["axes"]]
    return np.asarray(tensor["lead"] + sum(np.ix_(*offsets)))


class Slot:
    """The memory of one tensor, between two inaccessible regions. Successive calls reuse it."""

    def __init__(self, size: int) -> None:
        self.size = round_up(size, mmap.PAGESIZE)
        whole = np.frombuffer(mmap.mmap(-1, self.size + 2 * GUARD_BYTES), np.uint8)
        self.bytes = whole[GUARD_BYTES:-GUARD_BYTES]
        for region in whole[:GUARD_BYTES], whole[-GUARD_BYTES:]:
            if ctypes.CDLL(None).mprotect(ctypes.c_void_p(region.ctypes.data), GUARD_BYTES, 0):
                raise OSError("cannot protect the memory around a tensor")

    def place(self, tensor: dict[str, Any], call: dict[str, Any], guard: str,
              other_poison: bool) -> Memory:
        """Puts the tensor as near to the guarded end as its alignment and over-read allow."""
        self.tensor, dtype = tensor, tensor["dtype"]
        self.unsigned = f"u{np.dtype(TYPE_CODES[dtype]).itemsize}"
        if "input" in tensor:
            values = encode(np.array(words_of(tensor["input"]), np.float64), dtype)
        else:
            poison = OTHER_POISON if other_poison and dtype in POISON_IS_LEGAL else tensor["poison"]
            values = np.full(tensor["span"], poison, self.unsigned)
        unit, lead = max(call["align"], values.itemsize), tensor["lead"] * values.itemsize
        if guard == "end":
            first = (self.size - call["overread"] - values.nbytes + lead) // unit * unit
        else:
            first = round_up(lead, unit) + (unit if guard == "shifted" else 0)
        self.begin, self.end = first - lead, first - lead + values.nbytes
        self.bytes.view(np.uint64)[:] = tensor["canary"]
        self.bytes[self.begin:self.end] = values.view(np.uint8)
        self.original = self.bytes.copy()
        self.moved: list[tuple[Any, Any]] = []  # each run of a far view, here and at its address
        start = self.spread(first, values.itemsize) if "runs" in tensor else self.bytes.ctypes.data
        return Memory(tensor["dtype"], start + first, tensor["shape"],
                      [stride * values.itemsize for stride in tensor["strides"]])

    def spread(self, first: int, size: int) -> int:
        """Copies a far view's runs into address space that is otherwise inaccessible, from 2^32
        elements below it. Returns the address that stands for this slot's."""
        runs = size * np.reshape(self.tensor["runs"], (-1, 2))
        below, length = (size << 32) + GUARD_BYTES, size * self.tensor["run_length"]
        try:
            space = mmap.mmap(-1, below + self.size + int(runs[-1, 1]) + GUARD_BYTES,
                              flags=mmap.MAP_PRIVATE, prot=0)
        except OSError as error:
            raise NotImplementedError(f"no address space for a far view: {error}") from None
        whole = np.frombuffer(space, np.uint8)
        self.space, start = whole, whole.ctypes.data + below
        for index, (stored, offset) in enumerate(runs.tolist()):
            low = first + stored - RUN_MARGIN if index else 0
            high = first + stored + length + RUN_MARGIN if index < len(runs) - 1 else self.size
            address = start + low + offset - stored
            skew = address % mmap.PAGESIZE
            if ctypes.CDLL(None).mprotect(ctypes.c_void_p(address - skew), high - low + skew,
                                          mmap.PROT_READ | mmap.PROT_WRITE):
                raise NotImplementedError("no memory for a far view")
            there = np.asarray(Memory("uint8", address, [high - low], [1]))
            there[:] = self.bytes[low:high]
            self.moved.append((self.bytes[low:high], there))
        return int(start)

    def elements(self) -> Any:
        """A copy of the bits of an output's elements, in row-major order."""
        return self.bytes[self.begin:self.end].view(self.unsigned)[offsets_of(self.tensor).ravel()]

    def check(self, name: str) -> None:
        for here, there in self.moved:
            here[:] = there
        if "want" in self.tensor:
            before = self.original[self.begin:self.end].view(self.unsigned)
            if "input" in self.tensor:  # updated in place: only its gaps must stay as they were
                before[offsets_of(self.tensor).ravel()] = self.elements()
            else:
                before[:] = self.bytes[self.begin:self.end].view(self.unsigned)
        changed = np.flatnonzero(self.bytes != self.original)
        if changed.size and (changed[0] < self.begin or changed[-1] >= self.end):
            sys.exit(f"out-of-bounds: a write outside {name}")
        if changed.size:
            sys.exit(f"input-modified: {name} was changed")


def make_slots(calls: list[dict[str, Any]]) -> dict[str, Slot]:
    sizes: dict[str, int] = {}
    for call in calls:
        slack = call["overread"] + 2 * (call["align"] + 8) + CANARY_BYTES
        for name, tensor in call["tensors"].items():
            sizes[name] = max(sizes.get(name, 0), 8 * (tensor["lead"] + tensor["span"]) + slack)
    return {name: Slot(size) for name, size in sizes.items()}


# ---- Calling the module, and checking what it returns. ----

DECLINED, PASSED = 85, 86  # not 0, which a module's own exit() could give


class Operator:
    """Stands in for tilediff's, to learn which functions are the kernels."""

    kernels: list[tuple[Operator, Any, Any]] = []  # each with its function and its module's globals

    def __init__(self, reference: Any, signature: str, name: str | None) -> None:
        self.reference, self.signature = reference, signature
        self.name = name or str(getattr(reference, "__name__", type(reference).__name__))

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        return self.reference(*arguments, **named)

    def kernel(self, function: Any = None, /, **options: Any) -> Any:
        if function is None:
            return self.kernel
        frame = sys._getframe()
        while frame.f_code.co_name != "<module>" and frame.f_back:
            frame = frame.f_back
        self.kernels.append((self, function, frame.f_globals))
        return function


def import_module() -> types.ModuleType:
    paths = [Path(__file__).resolve().parent / path for path in CASE["module"]]
    path = next((path for path in paths if path.exists()), paths[0])
    os.environ["TILEDIFF_VARIANT"] = CASE["variant"]
    sys.modules["tilediff"] = types.ModuleType("tilediff")
    vars(sys.modules["tilediff"]).update(
        operator=lambda signature, name=None: lambda function: Operator(function, signature, name),
        Operator=Operator, DefinitionError=ValueError, fuzz=None)
    return import_file(str(path), CASE.get("source", ""))


def find_kernel(module: types.ModuleType, call: dict[str, Any]) -> Any:
    """A decorated kernel, else the gradient of one, else the function named after the operator."""
    own = [(op, function) for op, function, home in Operator.kernels if home is vars(module)]
    own.sort(key=lambda each: bool(getattr(each[1], "__name__", "") != CASE["variant"]))
    for op, function in own:
        if op.name.lower() == call["op"].lower():
            return function
    for op, function in own:
        if f"{op.name}_grad".lower() == call["op"].lower():
            def forward(values: dict[str, Any]) -> Any:
                names = match_arguments(function, {**call, "arguments": values, "is_updated": {}})
                return invoke(function, names, values, list(values))
            return lambda **values: backward(forward, op.signature, values, is_kernel=True)
    return getattr(module, call["op"])


def match_arguments(function: Any, call: dict[str, Any]) -> dict[str, str]:
    """The operator's name for each of the function's arguments that it has a value for.

    A signature's names hold in any letter case. Without one, an output such as y=None is not given.
    """
    def fold(name: str) -> str:
        return name.lower() if call["has_signature"] else name

    known = {fold(name): name for name in (*call["arguments"], *call["is_updated"])}
    wanted = inspect.signature(function).parameters.values()
    return {each.name: known[fold(each.name)] for each in wanted
            if fold(each.name) in known and each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
            and (call["has_signature"] or each.name in call["arguments"]
                 or each.default is each.empty)}


def invoke(function: Any, names: dict[str, str], values: dict[str, Any], given: list[str]) -> Any:
    """Calls the function. Its **kwargs, if it has any, gets the rest of the `given` names."""
    kinds = {name: each.kind for name, each in inspect.signature(function).parameters.items()}
    offered = {name: values[ours] for name, ours in names.items()}
    if inspect.Parameter.VAR_KEYWORD in kinds.values():
        offered.update({name: values[name] for name in given if name not in names.values()})
    leading = [offered.pop(name) for name, kind in kinds.items()
               if kind == inspect.Parameter.POSITIONAL_ONLY and name in offered]
    result = function(*leading, **offered)
    return result() if callable(result) else result


def float_mode() -> tuple[int, bool]:
    """Returns the rounding direction, and whether subnormals survive."""
    return ctypes.CDLL(None).fegetround(), bool(sys.float_info.min / 2 * 2)


def accepts(word: str, got: float, dtype: str) -> bool:
    numbers, *others = word.split("|")
    interval, _, residues = numbers.partition("%")
    ends = np.array(interval.split(":"), np.float64).astype("f4" if "float" in dtype else "f8")
    if np.isnan(got):
        return "nan" in (interval, *others)
    if ends[0] <= got <= ends[-1]:
        modulus, _, allowed = residues.partition("=")
        return not residues or str(int(got) % int(modulus)) in allowed.split(",")
    return bool(("inf" in others and np.isinf(got)) or ("0" in others and got == 0))


def check_output(name: str, tensor: dict[str, Any], bits: Any, second_bits: Any) -> None:
    dtype, wrong = tensor["dtype"], []
    poisoned = bits == tensor["poison"] if "poison" in tensor else np.zeros(bits.size, bool)
    if dtype in POISON_IS_LEGAL:
        poisoned &= second_bits == OTHER_POISON
    indices, words = np.ndindex(offsets_of(tensor).shape), words_of(tensor["want"])
    for index, got, unwritten, word in zip(indices, decode(bits, dtype), poisoned, words):
        # A wide integer that equals the poison is a result where a finite interval holds it.
        may_be_result = dtype in ("int32", "int64") and word != "-inf:inf"
        if (unwritten and not may_be_result) or not accepts(word, got, dtype):
            what = "was not written" if unwritten else f"= {got:.10g}"
            wrong.append(f"{name}{list(index)} {what}, want {word}")
    if wrong:
        sys.exit("\n".join([*wrong[:8], f"{len(wrong)} of {bits.size} elements are wrong"]))


def make_call(module: Any, own: Guard, call: dict[str, Any], guard: str, slots: dict[str, Slot],
              other_poison: bool) -> dict[str, Any]:
    """Calls the module, checks the memory, and returns the bits of each output."""
    tensors, function = own.tensors, find_kernel(module, call)
    names = match_arguments(function, call)
    filled = [name for name, is_updated in call["is_updated"].items()
              if is_updated or name in names.values()]
    memories = {name: slots[name].place(tensor, call, guard, other_poison)
                for name, tensor in call["tensors"].items()}
    outputs = {name: memory for name, memory in memories.items() if name in call["is_updated"]}
    values = {**call["arguments"], **dict.fromkeys(filled)}
    own.begin(outputs)
    values.update({name: own.view(name, memory) for name, memory in memories.items()
                   if name not in outputs or name in filled})
    mode = float_mode()
    faulthandler.dump_traceback_later(call["seconds"], exit=True)
    try:
        results = own.run(lambda: tensors.collect(
            invoke(function, names, values, list(call["arguments"])), outputs, filled,
            list(call["is_updated"])))
    except StrayWrite as write:
        sys.exit(f"out-of-bounds: {write}")
    finally:
        faulthandler.cancel_dump_traceback_later()
        for name in memories:
            slots[name].check(name)
    if float_mode() != mode:
        sys.exit("input-modified: the floating-point mode was left changed")
    tensors.store(results, outputs)
    return {name: slots[name].elements() for name in outputs}


def check_call(module: Any, own: Guard, call: dict[str, Any], guard: str,
               slots: dict[str, Slot]) -> None:
    first = second = make_call(module, own, call, guard, slots, False)
    outputs = {name: call["tensors"][name] for name in first}
    if any(tensor["dtype"] in POISON_IS_LEGAL and "poison" in tensor
           and tensor["poison"] in first[name] for name, tensor in outputs.items()):
        second = make_call(module, own, call, guard, slots, True)
    for name, tensor in outputs.items():
        check_output(name, tensor, first[name], second[name])


def main() -> int:
    faulthandler.enable()
    module, slots = import_module(), make_slots(CASE["calls"])
    own = Guard(Tensors(getattr(module, "TENSORS", "numpy")), getattr(module, "DEVICE", None))
    for call in CASE["repeats"] * CASE["calls"]:
        try:
            for guard in ("end", "start") if call["guard"] == "both" else (call["guard"],):
                check_call(module, own, call, guard, slots)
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
    is_child = "--child" in sys.argv  # importing the module replaces sys.argv
    status = main()
    sys.exit(status if is_child else {PASSED: 0, DECLINED: 3}[status])
