"""The array of bounded numbers: its type, indexing, methods, and what may leave it."""
from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import numpy as np

from .. import indexing
from ..rules import ANYTHING, REAL, NoRule, Reals, Rules, dense, depends_on_input

Handler = Callable[..., Any]
FUNCTIONS: dict[str, Handler] = {}  # by name, as in "sum" and "linalg.norm"; see functions.py
UFUNC_METHODS: dict[str, Handler] = {}  # "__call__", "reduce" and so on; see ufuncs.py

TYPE_NAMES = {"float32": "f32", "float16": "f16", "bfloat16": "bf16", "float8_e4m3fn": "f8e4m3",
              "float8_e5m2": "f8e5m2", "int8": "i8", "uint8": "u8", "int32": "i32", "int64": "i64",
              "bool": "bool"}
LIBRARIES = ("numpy", "scipy", "ml_dtypes", "torch", "tilediff")


class Case:
    """The evaluation in progress. Arrays do not hold its rules, because a reference may cache an
    array for longer than they last."""
    rules: Rules
    # The reference took, as a plain integer, one on which correct kernels can disagree. Nothing
    # shows what depends on that, so every output is free.
    is_doubtful = False

    def __getattr__(self, name: str) -> Any:
        raise NoRule("an array from a reference is used outside it: do not share a cache with it")

    def is_running(self) -> bool:
        return "rules" in vars(self)


case = Case()


def dtype_named(name: str) -> np.dtype[Any]:
    full = next(full for full, short in TYPE_NAMES.items() if short == name)
    if name in ("f32", "f16"):
        return np.dtype(full)
    try:
        return np.dtype(getattr(np, full, None) or getattr(importlib.import_module("ml_dtypes"),
                                                           full))
    except ImportError:
        raise NoRule(f'{full} needs the package ml_dtypes, or TENSORS = "torch"') from None


def is_integer(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "biu"


def is_library(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__", "").partition(".")[0] in LIBRARIES


def no_rule(name: str) -> NoRule:
    return NoRule(f"{name} has no rule for its error")


def library_function() -> str | None:
    """The library's Python function that the reference is in, if it is in one."""
    frame: FrameType | None = sys._getframe()
    name = None
    while frame and is_library(frame):
        module = frame.f_globals["__name__"].split(".")
        if module[0] != "tilediff":
            public = [part for part in module[:2] if part[0] != "_" and part not in ("core", "lib")]
            name = ".".join([*public, frame.f_code.co_name])
        frame = frame.f_back
    return name


# ---- Operands: a Bounded, a plain array or a number

def holds_bounded(x: Any) -> bool:
    return isinstance(x, Bounded) or (isinstance(x, (list, tuple)) and any(map(holds_bounded, x)))


def operand(x: Any) -> Any:
    """Makes a sequence an array. A Python number stays one, as promotion treats it apart."""
    if isinstance(x, (Bounded, np.ndarray, np.generic, int, float)):
        return x
    return FUNCTIONS["stack"](x) if holds_bounded(x) else np.asarray(x)


def reals_of(x: Any, rules: Rules | None = None) -> Reals:
    if isinstance(x, Bounded):
        return x.reals
    rules = rules or case.rules
    if isinstance(x, Integers) and x.dtype.kind in "iu":
        return rules.lift("integer_data", x)
    return rules.constant(float(x) if isinstance(x, int) else x)


def bounded(x: Any) -> Bounded:
    x = operand(x)
    return x if isinstance(x, Bounded) else Bounded(reals_of(x), np.asarray(x).dtype)


@functools.cache
def ones(dtype: np.dtype[Any], has_axis: bool) -> Any:
    x = np.array([1] if has_axis else 1, dtype)
    x.flags.writeable = False
    return x


def sample(x: Any) -> Any:
    """A small plain stand-in for an operand, on which NumPy works out a result's type."""
    x = operand(x) if isinstance(x, (list, tuple)) else x
    if not isinstance(x, Bounded) and not (isinstance(x, np.ndarray) and x.ndim):
        return x
    return ones(x.dtype, x.ndim > 0)


def common_type(*operands: Any) -> np.dtype[Any]:
    return np.result_type(*map(sample, operands))


def exact(values: Any) -> Reals:
    """Plain integers that were computed from the inputs."""
    return case.rules.lift("integer" if values.dtype == bool else "integer_data", values)


def to_integer(x: Reals, dtype: np.dtype[Any]) -> Reals:
    """Truncates. A result that can leave the type's range is free."""
    if dtype.name in TYPE_NAMES:
        return case.rules.cast(x, TYPE_NAMES[dtype.name])
    y, limits = case.rules.cast(x, "i64"), np.iinfo(dtype)
    fits = (limits.min <= y["value"] - y["error"]) & (y["value"] + y["error"] <= limits.max)
    return np.where(fits | np.isinf(y["error"]), y, ANYTHING)


def cast(x: Bounded, dtype: np.dtype[Any]) -> Reals:
    """What astype gives. It may share x's memory."""
    if dtype.kind in "iu" and x.dtype.kind in "iu" and not np.can_cast(x.dtype, dtype):
        values, certain = indexing.integers(x.reals)  # these wrap around, as NumPy defines
        return np.where(certain, exact(values.astype(dtype)), to_integer(x.reals, dtype))
    if is_integer(dtype):
        return to_integer(x.reals, dtype)
    if dtype.kind == "f" and dtype.itemsize >= 4:
        # Every operation is already charged for rounding to f32.
        return case.rules.cast(x.reals, "f32") if is_integer(x.dtype) else x.reals
    if dtype.name not in TYPE_NAMES:
        raise no_rule(f"a cast to {dtype}")
    return case.rules.cast(x.reals, TYPE_NAMES[dtype.name])


def stored(value: Any, dtype: np.dtype[Any]) -> Reals:
    """A value as an array of that type holds it."""
    value = operand(value)
    if not isinstance(value, (Bounded, Integers)):
        if is_integer(dtype):
            return exact(np.asarray(value).astype(dtype))
        # As a table, so that a very negative number is read as a mask.
        value = Bounded(case.rules.lift("table", value), np.dtype(float))
    x = bounded(value)
    return x.reals if x.dtype == dtype else cast(x, dtype)


def is_constant(x: Bounded) -> bool:
    return not depends_on_input(x.reals) and not x.reals["error"].any()


def plain(x: Any, what: str = "a conversion to a plain array", advice: str = "") -> Any:
    """The values of integers or of exact constants, neither of which has a bound to lose."""
    if isinstance(x, (list, tuple)):
        return type(x)(plain(each, what, advice) for each in x) if holds_bounded(x) else x
    if not isinstance(x, Bounded):
        return x
    values = x.reals["value"]
    if is_integer(x.dtype):
        case.is_doubtful |= not indexing.integers(x.reals)[1].all()
        return np.asarray(np.rint(np.nan_to_num(values, posinf=0, neginf=0))).astype(x.dtype)
    if not is_constant(x):
        raise NoRule(f"{library_function() or what} would lose the error bound of a float{advice}")
    return values.astype(x.dtype)


def with_ints(key: Any) -> Any:
    """A scalar index gives a view, through which a reference may write, so it has to be plain."""
    if isinstance(key, tuple):
        return tuple(map(with_ints, key))
    is_scalar = isinstance(key, Bounded) and not key.ndim and key.dtype.kind in "iu"
    return int(key) if is_scalar else key


def key_of(key: Any) -> indexing.Key:
    """A key for indexing.py. A mask decides a shape, so it has to be plain."""
    def converted(part: Any) -> Any:
        if not holds_bounded(part):
            return part
        part = operand(part)
        if not is_integer(part.dtype):
            raise IndexError("arrays used as indices must be of integer (or boolean) type")
        return plain(part) if part.dtype == bool else part.reals
    return tuple(map(converted, key if isinstance(key, tuple) else (key,)))


def name_of(function: Any) -> str:
    """Its key in FUNCTIONS."""
    package, name = [*function.__module__.split("."), ""][1], str(function.__name__)
    return f"{package}.{name}" if package in ("linalg", "fft") else name


def assign(out: Any, result: Any) -> Any:
    """Handles `out=`, and so the operators in place."""
    if out is None:
        return result
    if isinstance(out, Bounded):
        out.reals[...] = stored(result, out.dtype)
    else:
        out[...] = result
    return out


def method(name: str) -> Handler:
    return lambda self, *arguments, out=None, **options: assign(
        out, FUNCTIONS[name](self, *arguments, **options))


def in_place(ufunc: Any) -> Handler:
    """NumPy's scalars are immutable, so `total += x` must not change another name's value."""
    return lambda self, other: ufunc(self, other, out=self) if self.ndim else ufunc(self, other)


class Bounded(np.lib.mixins.NDArrayOperatorsMixin):
    """An array of REAL that behaves as one of `dtype`. With no axes, it stands for a scalar."""

    def __init__(self, reals: Reals, dtype: np.dtype[Any]) -> None:
        self.reals, self.dtype = reals, dtype

    def moved(self, reals: Any) -> Bounded:
        return Bounded(reals if isinstance(reals, np.ndarray) else np.array(reals), self.dtype)

    def __repr__(self) -> str:
        return f"Bounded({self.reals['value']}, error={self.reals['error']}, dtype={self.dtype})"

    def __format__(self, specification: str) -> str:
        return format(self.reals["value"], specification) if specification else repr(self)

    # ---- NumPy's protocols

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        return UFUNC_METHODS[method](ufunc, *inputs, **options)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        name = name_of(function)
        if name in FUNCTIONS:
            options = dict(options)
            return assign(options.pop("out", None), FUNCTIONS[name](*arguments, **options))
        if name in ("put", "place", "putmask") or "out" in options:  # they would write to a copy
            raise no_rule(f"numpy.{name}")
        try:
            arguments = plain(arguments)
            options = {key: plain(value) for key, value in options.items()}
        except NoRule:
            raise no_rule(f"numpy.{name}") from None
        return function(*arguments, **options)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.asarray(plain(self, advice=ARRAY_ADVICE), dtype)

    # ---- Conversions

    def __bool__(self) -> bool:
        if self.dtype.kind not in "iu" and depends_on_input(self.reals):
            raise NoRule("a branch on a float value has no bound: use numpy.where")
        return bool(plain(self.astype(bool)))

    def __float__(self) -> float:
        return float(plain(self, "float(), or a function that takes a Python float,",
                           ARRAY_ADVICE).item())

    def __int__(self) -> int:
        return int(bool(self) if self.dtype == bool else plain(self.astype(np.int64)).item())

    def __index__(self) -> int:
        if self.ndim or self.dtype.kind not in "iu":
            raise TypeError("only integer scalar arrays can be converted to a scalar index")
        return int(self)

    def __floor__(self) -> int:
        return int(np.floor(self))

    def __ceil__(self) -> int:
        return int(np.ceil(self))

    def __trunc__(self) -> int:
        return int(self)

    def __round__(self, digits: int | None = None) -> Any:
        return int(self.round()) if digits is None else self.round(digits)

    def item(self, *index: Any) -> Any:
        """A float stays bounded."""
        one = self.reshape(()) if not index else self[index] if index[1:] else self.ravel()[index]
        return int(one) if self.dtype.kind in "iu" else one.copy()

    def tolist(self) -> Any:
        return [each.tolist() for each in self] if self.ndim else self.item()

    def astype(self, dtype: Any, order: str = "K", casting: str = "unsafe", subok: bool = True,
               copy: bool = True) -> Bounded:
        dtype = np.dtype(dtype)
        reals = cast(self, dtype)
        is_shared = reals is self.reals and (copy or dtype != self.dtype)
        return Bounded(reals.copy() if is_shared else reals, dtype)

    def view(self, dtype: Any = None) -> Bounded:
        if dtype is None or np.dtype(dtype) == self.dtype:
            return self.moved(self.reals.view())
        if not is_integer(self.dtype) or not is_integer(np.dtype(dtype)):
            raise no_rule(f"a view of {self.dtype} as {np.dtype(dtype)}")
        view = bounded(plain(self).view(dtype).view(Integers))
        view.reals.flags.writeable = False  # it is a copy, so a write would be lost
        return view

    # ---- Shape and indexing

    @property
    def shape(self) -> tuple[int, ...]:
        return self.reals.shape

    @property
    def ndim(self) -> int:
        return self.reals.ndim

    size = property(lambda self: self.reals.size)
    flags = property(lambda self: self.reals.flags)
    itemsize = property(lambda self: self.dtype.itemsize)
    nbytes = property(lambda self: self.size * self.itemsize)
    strides = property(
        lambda self: tuple(step // REAL.itemsize * self.itemsize for step in self.reals.strides))
    real = property(lambda self: self)
    T = property(lambda self: self.moved(self.reals.T))
    mT = property(lambda self: self.swapaxes(-1, -2))

    @property
    def flat(self) -> Bounded:
        line = self.reals.reshape(-1)
        line.flags.writeable &= self.reals.flags.c_contiguous  # a write to a copy would be lost
        return self.moved(line)

    def __len__(self) -> int:
        return len(self.reals)

    def __iter__(self) -> Iterator[Bounded]:
        return map(self.moved, self.reals)

    def __getitem__(self, key: Any) -> Bounded:
        if holds_bounded(key):
            return self.moved(indexing.take(self.reals, key_of(with_ints(key))))
        return self.moved(self.reals[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        reals = stored(value, self.dtype)
        is_mask = isinstance(key, (Bounded, np.ndarray)) and key.dtype == bool
        if is_mask and key.shape == self.shape[:key.ndim] and reals.ndim <= self.ndim - key.ndim:
            mask = reals_of(key).reshape(key.shape + (1,) * (self.ndim - key.ndim))
            self.reals[...] = case.rules.apply("where", mask, reals, self.reals)
        elif holds_bounded(key):
            indexing.put(self.reals, key_of(key), reals)
        else:
            self.reals[key] = reals

    def reshape(self, *shape: Any, order: Any = "C") -> Bounded:
        return self.moved(self.reals.reshape(*shape, order=order))

    def transpose(self, *axes: Any) -> Bounded:
        return self.moved(self.reals.transpose(*axes))

    def flatten(self, order: Any = "C") -> Bounded:
        return self.moved(self.reals.flatten(order))

    def copy(self, order: Any = "C") -> Bounded:
        return self.moved(self.reals.copy(order))

    __copy__ = copy

    def contiguous(self) -> Bounded:
        return self.moved(dense(self.reals, self.shape))

    def fill(self, value: Any) -> None:
        self[...] = value

    def sort(self, *arguments: Any, **options: Any) -> None:
        self[...] = FUNCTIONS["sort"](self, *arguments, **options)

    def conj(self) -> Bounded:
        return self.copy()

    def __getattr__(self, name: str) -> Any:
        if name[0] != "_" and hasattr(np.ndarray, name):
            raise no_rule(f"ndarray.{name}")
        raise AttributeError(f"'numpy.ndarray' object has no attribute {name!r}")

    __iadd__, __isub__, __imul__, __itruediv__, __ifloordiv__, __imod__, __ipow__ = map(in_place, (
        np.add, np.subtract, np.multiply, np.divide, np.floor_divide, np.remainder, np.power))
    __iand__, __ior__, __ixor__, __ilshift__, __irshift__ = map(in_place, (
        np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.left_shift, np.right_shift))


ARRAY_ADVICE = (". Cast with astype, compute with NumPy's functions, and store into an array that "
                "the reference itself makes with numpy.zeros or numpy.empty")

for each in """all any argmax argmin argpartition argsort clip cumprod cumsum diagonal dot max mean
        min nonzero prod ravel repeat round searchsorted squeeze std sum swapaxes take trace
        var""".split():
    setattr(Bounded, each, method(each))


def ordinary(x: Any) -> Any:
    if isinstance(x, (list, tuple)):
        return type(x)(map(ordinary, x))
    return x.view(np.ndarray) if isinstance(x, Integers) else x


def is_float(x: Any) -> bool:
    return isinstance(x, (np.ndarray, np.generic)) and x.dtype.kind in "fV"


def marked(x: Any) -> Any:
    if type(x) in (list, tuple):
        return type(x)(map(marked, x))
    return x.view(Integers) if isinstance(x, np.ndarray) and is_integer(x.dtype) else x


class Integers(np.ndarray):  # type: ignore[type-arg]
    """An ordinary array of integers or bools, except that floats made from it are bounded. A kernel
    that turns positions into angles rounds on the way, and the bound has to cover that."""

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        out = options.get("out", ())
        if holds_bounded((inputs, out, options.get("where"))):
            return UFUNC_METHODS[method](ufunc, *inputs, **options)
        result = getattr(ufunc, method)(
            *ordinary(inputs), **{key: ordinary(value) for key, value in options.items()})
        if out:
            return out if out[1:] else out[0]
        if is_float(result) and case.is_running() and UFUNC_METHODS["has_rule"](ufunc):
            return UFUNC_METHODS[method](ufunc, *inputs, **options)
        return marked(result)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if Bounded in types:
            return NotImplemented
        result = function(*ordinary(arguments),
                          **{key: ordinary(value) for key, value in options.items()})
        name = name_of(function)
        if is_float(result) and case.is_running() and name in FUNCTIONS and "out" not in options:
            return FUNCTIONS[name](*arguments, **options)
        return marked(result)

    def astype(self, dtype: Any, *arguments: Any, **options: Any) -> Any:
        if is_integer(np.dtype(dtype)) or not case.is_running():
            return marked(ordinary(self).astype(dtype, *arguments, **options))
        return bounded(self).astype(dtype)

    def view(self, *arguments: Any, **options: Any) -> Any:
        view = super().view(*arguments, **options)
        return view if is_integer(view.dtype) else np.ndarray.view(view, np.ndarray)

    def __getitem__(self, key: Any) -> Any:
        key = with_ints(key)
        return bounded(self)[key] if holds_bounded(key) else super().__getitem__(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        if holds_bounded(value):
            value = plain(bounded(value).astype(self.dtype))
        ordinary(self)[plain(key)] = value


def as_function(function: Handler) -> Handler:
    return lambda self, *arguments, **options: function(self, *arguments, **options)


for each in "dot", "mean", "std", "var":
    setattr(Integers, each, as_function(getattr(np, each)))
