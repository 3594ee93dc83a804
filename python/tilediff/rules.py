"""The C rules for error bounds (td_rules in <tilediff/reference.h>), on NumPy arrays of REAL.

Moving a REAL is a copy, so NumPy does all data movement. composites.py builds on these rules.
"""
from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from ctypes import c_int, c_int64, c_void_p
from typing import Any, Union

import numpy as np
from numpy import asarray, empty  # the originals: while a reference runs, np has slower stand-ins
from numpy.typing import NDArray

from .installation import LIBRARY

Reals = NDArray[Any]  # of REAL
Axes = Union[int, Sequence[int], None]

# All zero bytes are an exact 0.
REAL = np.dtype([("value", "f8"), ("error", "f8"), ("size", "f8"), ("terms", "u4"), ("grid", "i2"),
                 ("flags", "u2")])
BYTES = np.dtype((np.void, REAL.itemsize))  # NumPy copies these faster than structures
ANYTHING = np.array((0, math.inf, 0, 0, 0, 0), REAL)  # td_anything: any result passes
ANYTHING.flags.writeable = False


def numbered(names: str) -> dict[str, int]:
    return {name: number for number, name in enumerate(names.split())}


# The header's enumerations, in their order.
TYPES = numbered("f32 f16 bf16 f8e4m3 f8e5m2 i8 u8 i32 i64 bool")
FUNCTIONS = numbered("""neg abs exp exp2 expm1 log log2 log1p sqrt rsqrt tanh erf sigmoid sin cos
    rint round_away floor ceil trunc sign is_nan is_infinite not broadcast add sub mul div pow
    maximum minimum less less_equal equal not_equal and or xor where atan""")
REDUCTIONS = numbered("""sum mean variance product largest smallest argmax argmin cumsum cumprod
    sort argsort stable_argsort""")
LIFTS = numbered("constant table integer integer_data")


class NoRule(Exception):
    """A reference did something whose error cannot be bounded."""


class Matrix(ctypes.Structure):
    _fields_ = [("at", c_void_p), ("row_step", c_int64), ("column_step", c_int64)]


def entry(*arguments: Any) -> Any:
    # PYFUNCTYPE keeps the interpreter's lock, which is quicker for short calls.
    return ctypes.PYFUNCTYPE(None, c_void_p, *arguments)


MATRIX = ctypes.POINTER(Matrix)


class Table(ctypes.Structure):
    """The start of td_rules. The entries after these leave by longjmp, so Python lacks them."""
    _fields_ = [("size", ctypes.c_uint32), ("dtype", c_int),
                ("apply", entry(c_int, c_void_p, c_void_p, c_void_p, c_void_p, c_int64)),
                ("lift", entry(c_int, c_void_p, c_void_p, c_int64)),
                ("cast", entry(c_int, c_void_p, c_void_p, c_int64)),
                ("reduce", entry(c_int, c_void_p, MATRIX, c_int64, c_int64)),
                ("multiply", entry(c_void_p, MATRIX, MATRIX, c_int64, c_int64, c_int64)),
                ("accumulate", entry(c_void_p, c_void_p, c_void_p, c_void_p, c_int64)),
                ("total", entry(c_void_p, c_void_p, c_int64))]


def checked(x: Reals) -> Reals:
    """C would read past the end of an array of another type."""
    if x.dtype != REAL:
        raise TypeError(f"the rules take arrays of REAL, not of {x.dtype}")
    return asarray(x)


def depends_on_input(x: Reals) -> bool:
    return bool((x["flags"] & 0b1100).any())  # TD_REAL_DATA and TD_REAL_SUMMED


def dense(x: Reals, shape: tuple[int, ...]) -> Reals:
    """x broadcast to a shape, in row-major order. It is a copy only if it has to be."""
    x = checked(x)
    if x.shape == shape and x.flags.c_contiguous:
        return x
    copy = empty(shape, REAL)
    copy.view(BYTES)[...] = x.view(BYTES)
    return copy


def matrix(x: Reals) -> Matrix:
    """The last two axes of x."""
    return Matrix(x.ctypes.data, x.strides[-2] // REAL.itemsize, x.strides[-1] // REAL.itemsize)


def axes_of(axis: Axes, rank: int) -> tuple[int, ...]:
    if axis is None:
        return tuple(range(rank))
    axes = tuple(axis) if isinstance(axis, (tuple, list)) else (axis,)
    for each in axes:
        if not -rank <= each < rank:
            raise IndexError(f"axis {each} is out of bounds for an array of dimension {rank}")
    return tuple(int(each) % rank for each in axes)


class Rules:
    """The rules under one contract. Every method returns a new array."""

    def __init__(self, address: int) -> None:
        self.address = address
        self.table = Table.from_address(address)
        self.library: Any = None  # these two are set if it stands alone
        self.memory: Any = None

    @classmethod
    def standalone(cls, dtype: str = "f32", words: str = "") -> Rules:
        """Rules outside any case, for tensors of a float type and a profile's words."""
        library = ctypes.CDLL(str(LIBRARY))
        library.td_python_rules_init.restype = ctypes.c_bool
        memory = ctypes.create_string_buffer(
            ctypes.c_size_t.in_dll(library, "td_python_rules_size").value)
        if not library.td_python_rules_init(memory, TYPES[dtype], words.encode()):
            raise ValueError(f"{words!r} is not a valid profile")
        rules = cls(ctypes.addressof(memory))
        rules.library, rules.memory = library, memory
        return rules

    def input(self, values: Any, dtype: str = "f32") -> Reals:
        """An input tensor, for rules that stand alone."""
        x = np.array(values, np.float64, order="C")
        y = empty(x.shape, REAL)
        self.library.td_python_rules_input(self.memory, TYPES[dtype], y.ctypes, x.ctypes,
                                           c_int64(x.size))
        return y

    def lift(self, kind: str, values: Any) -> Reals:
        x = asarray(values, np.float64, order="C")
        y = empty(x.shape, REAL)
        self.table.lift(self.address, LIFTS[kind], y.ctypes.data, x.ctypes.data, x.size)
        return y

    def constant(self, values: Any) -> Reals:
        """A plain number or array: integers, one constant, or a table of them."""
        x = asarray(values)
        if x.dtype.kind in "cOSU":
            raise NoRule(f"there is no rule for values of type {x.dtype}")
        return self.lift("integer" if x.dtype.kind in "biu" else "table" if x.ndim else "constant",
                         x)

    def apply(self, function: str, *operands: Reals) -> Reals:
        """One of FUNCTIONS, element by element. The operands broadcast."""
        shape = operands[0].shape
        for x in operands:
            if x.shape != shape and x.shape:
                shape = np.broadcast(*operands).shape
                break
        y = empty(shape, REAL)
        apply, count = self.table.apply, y.size
        # A sum that many elements share cannot start the accumulator of any of them.
        full = [dense(self.apply("broadcast", x) if x.size < count else x, shape) for x in operands]
        a, b, c = [x.ctypes.data for x in full] + [None] * (3 - len(full))
        apply(self.address, FUNCTIONS[function], y.ctypes.data, a, b, c, count)
        return y

    def cast(self, x: Reals, dtype: str) -> Reals:
        """To a float type, a rounding that a kernel may skip. To an integer type, truncation."""
        x = dense(x, x.shape)
        y = empty(x.shape, REAL)
        self.table.cast(self.address, TYPES[dtype], y.ctypes.data, x.ctypes.data, x.size)
        return y

    def reduce(self, reduction: str, x: Reals, axis: Axes = None, keepdims: bool = False) -> Reals:
        """One of REDUCTIONS. Several axes count as one. From cumsum on, they keep x's shape."""
        axes = axes_of(axis, x.ndim)
        kept = [each for each in range(x.ndim) if each not in axes]
        order = [*kept, *axes]
        moved = checked(x).transpose(order)
        rows, columns = math.prod(moved.shape[:len(kept)]), math.prod(moved.shape[len(kept):])
        lines = moved.view(BYTES).reshape(rows, columns)
        is_scan = REDUCTIONS[reduction] >= REDUCTIONS["cumsum"]
        y = empty(moved.shape if is_scan else moved.shape[:len(kept)], REAL)
        self.table.reduce(self.address, REDUCTIONS[reduction], y.ctypes.data, matrix(lines), rows,
                          columns)
        if is_scan:
            return y.transpose([order.index(each) for each in range(x.ndim)])
        if keepdims:
            return y.reshape([1 if each in axes else n for each, n in enumerate(x.shape)])
        return y

    def matmul(self, a: Reals, b: Reals) -> Reals:
        """a[..., m, k] times b[..., k, n]. The leading axes broadcast."""
        (m, k), (inner, n) = checked(a).shape[-2:], checked(b).shape[-2:]
        if k != inner:
            raise ValueError(f"shapes {a.shape} and {b.shape} do not make a matrix product")
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2]) if a.ndim + b.ndim > 4 else ()
        if batch:
            a, b = np.broadcast_to(a, (*batch, m, k)), np.broadcast_to(b, (*batch, k, n))
        y = empty((*batch, m, n), REAL)
        offsets = [(0, 0)]
        for extent, step_a, step_b in zip(batch, a.strides, b.strides):
            offsets = [(i + j * step_a, h + j * step_b) for i, h in offsets for j in range(extent)]
        left, right, multiply = matrix(a), matrix(b), self.table.multiply
        start_a, start_b, start_y = a.ctypes.data, b.ctypes.data, y.ctypes.data
        for number, (i, h) in enumerate(offsets if y.size else []):
            left.at, right.at = start_a + i, start_b + h
            multiply(self.address, start_y + number * m * n * REAL.itemsize, left, right, m, k, n)
        return y

    def scatter_add(self, count: int, index: Any, a: Reals, b: Reals | None = None) -> Reals:
        """`count` sums. Sum index[i] has the term a[i], or a[i] * b[i]. The three broadcast."""
        shape = np.broadcast_shapes(np.shape(index), a.shape, () if b is None else b.shape)
        index = np.array(np.broadcast_to(index, shape), np.int64, order="C")
        if index.size and not 0 <= index.min() <= index.max() < count:
            raise IndexError(f"an index is out of bounds for {count} sums")
        a, b = dense(a, shape), None if b is None else dense(b, shape)
        sums, y = np.zeros(count, REAL), empty(count, REAL)
        self.table.accumulate(self.address, sums.ctypes.data, index.ctypes.data, a.ctypes.data,
                              None if b is None else b.ctypes.data, index.size)
        self.table.total(self.address, y.ctypes.data, sums.ctypes.data, count)
        return y
