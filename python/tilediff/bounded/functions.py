"""NumPy's array functions on bounded arrays. Each has the arguments of its namesake."""
from __future__ import annotations

import functools
import math
import string
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import composites, indexing
from ..rules import ANYTHING, BYTES, REAL, axes_of
from . import ufuncs
from .array import (FUNCTIONS, Bounded, Handler, bounded, case, common_type, is_integer, no_rule,
                    operand, plain, reals_of, sample, stored)

UNDEFINED = Bounded(ANYTHING, np.dtype(float))  # what numpy.empty holds


def implements(*names: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        FUNCTIONS.update(dict.fromkeys(names, handler))
        return handler
    return register


def floats(a: Any, dtype: Any = None) -> Bounded:
    x = bounded(a)
    if dtype is None and is_integer(x.dtype):
        dtype = float
    return x if dtype is None or dtype == x.dtype else x.astype(dtype)


def line(a: Any, axis: int | None) -> tuple[Bounded, int]:
    """Without an axis, a function works on the flattened array."""
    return (bounded(a).ravel(), 0) if axis is None else (bounded(a), axis)


def count_of(x: Bounded, axis: Any) -> int:
    return math.prod(x.shape[each] for each in axes_of(axis, x.ndim))


# ---- Data movement, which NumPy does itself

def moving(function: Handler) -> Handler:
    def handler(a: Any, *arguments: Any, **options: Any) -> Any:
        x = bounded(a)
        y = function(x.reals, *plain(arguments), **{key: plain(v) for key, v in options.items()})
        return type(y)(map(x.moved, y)) if isinstance(y, (list, tuple)) else x.moved(y)
    return handler


def joining(function: Handler) -> Handler:
    def handler(arrays: Any, *arguments: Any, dtype: Any = None, **options: Any) -> Bounded:
        parts = list(map(bounded, arrays))
        dtype = np.result_type(*{x.dtype for x in parts}) if dtype is None else np.dtype(dtype)
        return Bounded(function([stored(x, dtype).view(BYTES) for x in parts], *arguments,
                                **options).view(REAL), dtype)
    return handler


def moving_each(function: Handler) -> Handler:
    def handler(*arrays: Any, **options: Any) -> Any:
        parts = list(map(bounded, arrays))
        y = function(*(x.reals for x in parts), **options)
        if isinstance(y, np.ndarray):
            return parts[0].moved(y)
        return type(y)(x.moved(reals) for x, reals in zip(parts, y))
    return handler


for wrapper, names in [
        (moving, """reshape ravel transpose matrix_transpose swapaxes moveaxis rollaxis squeeze
         expand_dims flip fliplr flipud rot90 roll tile repeat broadcast_to copy diagonal diag
         diagflat triu tril split array_split hsplit vsplit dsplit unstack delete resize"""),
        (joining, "concatenate stack vstack hstack dstack column_stack"),
        (moving_each, "atleast_1d atleast_2d atleast_3d broadcast_arrays meshgrid")]:
    FUNCTIONS.update({name: wrapper(getattr(np, name)) for name in names.split()
                      if hasattr(np, name)})

FUNCTIONS.update({
    "sliding_window_view": moving(np.lib.stride_tricks.sliding_window_view),
    "shape": lambda a: a.shape,
    "ndim": lambda a: a.ndim,
    "size": lambda a, axis=None: np.size(a.reals, axis),
    "real": lambda a: a,
    "iscomplexobj": lambda a: False,
    "isrealobj": lambda a: True,
    "result_type": lambda *arguments: common_type(*arguments),
    "astype": lambda a, dtype, copy=True: bounded(a).astype(dtype, copy=copy),
    "block": lambda arrays: block(arrays),
    "append": lambda a, values, axis=None: FUNCTIONS["concatenate"]([a, values], axis),
})


def block(arrays: Any) -> Bounded:
    def leaves(x: Any) -> list[Bounded]:
        return [y for each in x for y in leaves(each)] if isinstance(x, list) else [bounded(x)]

    def nested(x: Any) -> Any:
        return list(map(nested, x)) if isinstance(x, list) else stored(x, dtype)
    dtype = np.result_type(*{x.dtype for x in leaves(arrays)})
    return Bounded(np.block(nested(arrays)), dtype)


def full(shape: Any, fill_value: Any, dtype: Any) -> Bounded:
    y = Bounded(np.empty(shape, REAL), np.dtype(dtype))
    y.reals.view(BYTES)[...] = stored(fill_value, y.dtype).view(BYTES)
    return y


@implements("full_like")
def full_like(a: Any, fill_value: Any, dtype: Any = None, order: str = "K", subok: bool = True,
              shape: Any = None, device: Any = None) -> Bounded:
    x: Any = a if isinstance(a, np.ndarray) else bounded(a)
    shape = x.shape if shape is None else shape
    return full(shape, fill_value, x.dtype if dtype is None else dtype)


def filled_like(value: Any) -> Handler:
    return lambda a, *arguments, **options: full_like(a, value, *arguments, **options)


FUNCTIONS.update(zeros_like=filled_like(0), empty_like=filled_like(UNDEFINED),
                 ones_like=filled_like(1))


@implements("pad")
def pad(array: Any, pad_width: Any, mode: Any = "constant", constant_values: Any = 0,
        reflect_type: str = "even") -> Bounded:
    """Pads an array of indices, and gathers."""
    if mode not in ("constant", "edge", "reflect", "symmetric", "wrap") or reflect_type != "even":
        raise no_rule(f"numpy.pad with mode={mode!r} and reflect_type={reflect_type!r}")
    x = bounded(array)
    fills = stored(constant_values, x.dtype)
    places = np.arange(x.size + fills.size)
    options: Any = {"constant_values": places[x.size:].reshape(fills.shape)}
    index = np.pad(places[:x.size].reshape(x.shape), pad_width, mode,
                   **options if mode == "constant" else {})
    pool = np.concatenate([x.reals.view(BYTES).ravel(), fills.view(BYTES).ravel()])
    return x.moved(pool.take(index).view(REAL))


# ---- Selection

@implements("where")
def where(condition: Any, *branches: Any) -> Any:
    if not branches:
        return nonzero(condition)
    a, b = map(operand, branches)
    return Bounded(case.rules.apply("where", bounded(condition).reals, reals_of(a), reals_of(b)),
                   np.where(True, sample(a), sample(b)).dtype)


@implements("nonzero")
def nonzero(a: Any) -> Any:
    return np.nonzero(plain(bounded(a).astype(bool)))


@implements("select")
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist))):
        default = where(condition, choice, default)
    return default


@implements("clip")
def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    x = bounded(a)
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    y: Any = x.copy() if low is None else np.maximum(x, low)
    y = y if high is None else np.minimum(y, high)
    return Bounded(y.reals, np.clip(sample(x), sample(low), sample(high)).dtype)


@implements("nan_to_num")
def nan_to_num(x: Bounded, copy: bool = True, nan: float = 0.0, posinf: Any = None,
               neginf: Any = None) -> Any:
    if is_integer(x.dtype):
        return x.copy() if copy else x
    high, low = np.nan_to_num(np.array([np.inf, -np.inf], x.dtype), posinf=posinf, neginf=neginf)
    # Unlike `where`, the selection of a maximum does not read the least value as a mask.
    y = where(np.isnan(x), x.dtype.type(nan), where(np.isinf(x), np.maximum(np.minimum(
        np.sign(x) * np.inf, high), low), x))
    if not copy:
        x[...] = y
    return y


@implements("round", "round_", "around")
def around(a: Any, decimals: int = 0) -> Any:
    x = bounded(a)
    if is_integer(x.dtype) and decimals >= 0:
        return x.copy()
    return np.rint(x * 10.0 ** decimals) / 10.0 ** decimals if decimals else np.rint(x)


@implements("take")
def take(a: Any, indices: Any, axis: int | None = None, mode: str = "raise") -> Bounded:
    x, axis = line(a, axis)
    n = x.shape[axis]
    indices = operand(indices)
    if mode != "raise":
        indices = indices % n if mode == "wrap" else np.clip(indices, 0, n - 1)
    return x[(*[slice(None)] * (axis % x.ndim), indices)].copy()


@implements("take_along_axis")
def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Bounded:
    x, axis = line(arr, axis)
    if indices.ndim != x.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    return x[indexing.along_axis(x.shape, indices, axis)]


@implements("put_along_axis")
def put_along_axis(arr: Any, indices: Any, values: Any, axis: int | None) -> None:
    x, axis = (arr.flat, 0) if axis is None else (arr, axis)
    x[indexing.along_axis(x.shape, indices, axis)] = values


@implements("copyto")
def copyto(dst: Any, src: Any, casting: str = "same_kind", where: Any = True) -> None:
    dst[...] = src if where is True else FUNCTIONS["where"](where, src, dst)


@implements("fill_diagonal")
def fill_diagonal(a: Any, val: Any) -> None:
    a[(np.arange(min(a.shape)),) * a.ndim] = val


@implements("apply_along_axis")
def apply_along_axis(func1d: Handler, axis: int, arr: Any, *arguments: Any, **options: Any) -> Any:
    x = FUNCTIONS["moveaxis"](arr, axis, -1)
    y = FUNCTIONS["stack"]([func1d(x[i], *arguments, **options) for i in np.ndindex(x.shape[:-1])])
    added = range(y.ndim - 1)
    return np.moveaxis(y.reshape(x.shape[:-1] + y.shape[1:]), [x.ndim - 1 + i for i in added],
                       [axis % x.ndim + i for i in added])


# ---- Reductions

def summing(ufunc: np.ufunc) -> Handler:
    return lambda a, axis=None, dtype=None, out=None, keepdims=False, **options: ufuncs.reduce(
        ufunc, a, axis, dtype, (out,), keepdims, **options)


def selecting(ufunc: np.ufunc) -> Handler:
    return lambda a, axis=None, out=None, keepdims=False, **options: ufuncs.reduce(
        ufunc, a, axis, None, (out,), keepdims, **options)


def scanning(ufunc: np.ufunc) -> Handler:
    return lambda a, axis=None, dtype=None: ufuncs.accumulate(ufunc, *line(a, axis), dtype)


def locating(reduction: str) -> Handler:
    def handler(a: Any, axis: int | None = None, *, keepdims: bool = False) -> Bounded:
        return Bounded(case.rules.reduce(reduction, bounded(a).reals, axis, keepdims),
                       np.dtype(np.intp))
    return handler


def without_nan(name: str, neutral: float) -> Handler:
    return lambda a, *arguments, **options: FUNCTIONS[name](
        where(np.isnan(a), a.dtype.type(neutral), a), *arguments, **options)


FUNCTIONS.update(
    sum=summing(np.add), prod=summing(np.multiply), max=selecting(np.maximum),
    amax=selecting(np.maximum), min=selecting(np.minimum), amin=selecting(np.minimum),
    any=selecting(np.logical_or), all=selecting(np.logical_and), nanmax=selecting(np.fmax),
    nanmin=selecting(np.fmin), cumsum=scanning(np.add), cumprod=scanning(np.multiply),
    argmax=locating("argmax"), argmin=locating("argmin"), nansum=without_nan("sum", 0),
    nanprod=without_nan("prod", 1), nancumsum=without_nan("cumsum", 0),
    ptp=lambda a, axis=None, keepdims=False: (a.max(axis, keepdims=keepdims)
                                              - a.min(axis, keepdims=keepdims)),
    count_nonzero=lambda a, axis=None, keepdims=False: (a != 0).sum(axis, keepdims=keepdims),
    nanmean=lambda a, axis=None, **options: mean(a, axis, where=~np.isnan(a), **options),
    std=lambda *arguments, **options: np.sqrt(var(*arguments, **options)),
    trace=lambda a, offset=0, axis1=0, axis2=1: a.diagonal(offset, axis1, axis2).sum(-1),
    flatnonzero=lambda a: nonzero(a.ravel())[0],
    argwhere=lambda a: np.transpose(nonzero(a)))


@implements("mean")
def mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False,
         where: Any = True) -> Bounded:
    x = floats(a, dtype)
    if where is True:
        return x.moved(case.rules.reduce("mean", x.reals, axis, keepdims))
    count = np.broadcast_to(bounded(where), x.shape).sum(axis, keepdims=keepdims)
    return x.moved((x.sum(axis, keepdims=keepdims, where=where) / count).reals)


@implements("var")
def var(a: Any, axis: Any = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False,
        correction: float = 0) -> Bounded:
    x = floats(a, dtype)
    return x.moved(composites.variance(case.rules, x.reals, axis, ddof or correction, keepdims))


@implements("average")
def average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    if weights is None:
        return mean(a, axis, keepdims=keepdims)
    x, w = bounded(a), bounded(weights)
    if w.shape != x.shape:
        w = w.reshape([-1 if each == axis % x.ndim else 1 for each in range(x.ndim)])
    return (x * w).sum(axis, keepdims=keepdims) / w.sum(axis, keepdims=keepdims)


@implements("linalg.vector_norm")
def vector_norm(x: Any, *, axis: Any = None, keepdims: bool = False, ord: float = 2) -> Bounded:
    y = floats(x)
    return y.moved(composites.norm(case.rules, y.reals, ord, axis, keepdims))


@implements("linalg.norm")
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = floats(x)
    axes = axes_of(axis, x.ndim)
    if ord in (None, "fro") or len(axes) == 1:
        return vector_norm(x, axis=axis, keepdims=keepdims, ord=2 if ord in (None, "fro") else ord)
    if len(axes) != 2 or ord not in (1, -1, math.inf, -math.inf):
        raise no_rule(f"numpy.linalg.norm of a matrix with ord={ord!r}")
    sums = abs(x).sum(axes[abs(ord) != 1], keepdims=True)
    return (sums.max if ord > 0 else sums.min)(axes, keepdims=keepdims)


@implements("diff")
def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    x = bounded(a)
    edge = [1 if each == axis % x.ndim else extent for each, extent in enumerate(x.shape)]
    parts = [bounded(part) for part in (prepend, x, append) if part is not None]
    x = FUNCTIONS["concatenate"](
        [part if part.ndim else np.broadcast_to(part, edge) for part in parts], axis)
    x = x.swapaxes(0, axis)
    for _ in range(n):
        x = x[1:] != x[:-1] if x.dtype == bool else x[1:] - x[:-1]
    return x.swapaxes(0, axis)


@implements("bincount")
def bincount(x: Any, weights: Any = None, minlength: int = 0) -> Bounded:
    index = plain(operand(x))
    y = full(len(np.bincount(index, minlength=minlength)), 0, np.intp if weights is None else float)
    ufuncs.at(np.add, y, index, 1 if weights is None else weights)
    return y


# ---- Order

@implements("sort")
def sort(a: Any, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Bounded:
    x, axis = line(a, axis)
    return x.moved(composites.sort(case.rules, x.reals, axis))


@implements("argsort")
def argsort(a: Any, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Bounded:
    x, axis = line(a, axis)
    is_stable = bool(stable) or kind in ("stable", "mergesort")
    return Bounded(composites.argsort(case.rules, x.reals, axis, stable=is_stable),
                   np.dtype(np.intp))


# A sorted line is partitioned about every place.
FUNCTIONS.update(partition=lambda a, kth, axis=-1: sort(a, axis),
                 argpartition=lambda a, kth, axis=-1: argsort(a, axis))


@implements("median")
def median(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    x = floats(a)
    axes, n = axes_of(axis, x.ndim), count_of(x, axis)
    ordered = x.moved(case.rules.reduce("sort", x.reals, axes))
    lines = FUNCTIONS["moveaxis"](ordered, axes, range(-len(axes), 0))
    lines = lines.reshape(*lines.shape[:x.ndim - len(axes)], n)
    y = lines[..., n // 2] if n % 2 else mean(lines[..., n // 2 - 1:n // 2 + 1], -1)
    return np.expand_dims(y, axes) if keepdims else y


@implements("searchsorted")
def searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    values = bounded(v)[..., None]
    return (bounded(a) < values if side == "left" else bounded(a) <= values).sum(-1)


# ---- Products

@implements("einsum")
def einsum(subscripts: Any, *operands: Any, dtype: Any = None, optimize: Any = False) -> Bounded:
    if not isinstance(subscripts, str):
        raise no_rule("numpy.einsum with lists for subscripts")
    parts = [bounded(x) if dtype is None else bounded(x).astype(dtype) for x in operands]
    given, arrow, kept = subscripts.replace(" ", "").partition("->")
    if len(parts) == 1 and arrow and set(given) == set(kept):
        # Without a sum NumPy gives a view, through which a reference may write.
        return parts[0].moved(np.einsum(subscripts, parts[0].reals))
    return ufuncs.typed(composites.einsum(case.rules, subscripts, *(x.reals for x in parts)),
                        common_type(*parts))


@implements("tensordot", "linalg.tensordot")
def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = bounded(a), bounded(b)
    pair = (list(range(-axes, 0)), list(range(axes))) if isinstance(axes, int) else axes
    left, right = string.ascii_lowercase[:a.ndim], list(string.ascii_uppercase[:b.ndim])
    of_a, of_b = axes_of(pair[0], a.ndim), axes_of(pair[1], b.ndim)
    if [a.shape[i] for i in of_a] != [b.shape[j] for j in of_b]:
        raise ValueError(f"shapes {a.shape} and {b.shape} are not aligned")
    for i, j in zip(of_a, of_b):
        right[j] = left[i]
    both = left + "".join(right)
    result = "".join(c for c in both if both.count(c) == 1)
    return einsum(f"{left},{''.join(right)}->{result}", a, b)


@implements("dot")
def dot(a: Any, b: Any) -> Any:
    a, b = bounded(a), bounded(b)
    if not a.ndim or not b.ndim:
        return Bounded((a * b).reals, np.dot(sample(a), sample(b)).dtype)
    return ufuncs.matmul(a, b) if b.ndim <= 2 else tensordot(a, b, (-1, -2))


FUNCTIONS.update({
    "vdot": lambda a, b: dot(bounded(a).ravel(), bounded(b).ravel()),
    "inner": lambda a, b: tensordot(a, b, (-1, -1)),
    "outer": lambda a, b: ufuncs.outer(np.multiply, bounded(a).ravel(), bounded(b).ravel()),
    "linalg.matmul": np.matmul,
    "linalg.multi_dot": lambda arrays: functools.reduce(dot, arrays),
    "polyval": lambda p, x: functools.reduce(lambda y, c: y * x + c, p, full_like(x, 0)),
})


@implements("kron")
def kron(a: Any, b: Any) -> Any:
    a, b = bounded(a), bounded(b)
    rank = max(a.ndim, b.ndim)
    pairs = list(zip((1,) * (rank - a.ndim) + a.shape, (1,) * (rank - b.ndim) + b.shape))
    y = (a.reshape([n for m, _ in pairs for n in (m, 1)])
         * b.reshape([m for _, n in pairs for m in (1, n)]))
    return y.reshape([m * n for m, n in pairs])


@implements("convolve")
def convolve(a: Any, v: Any, mode: str = "full") -> Bounded:
    short, long = sorted((bounded(a), bounded(v)), key=len)
    k = len(short)
    widths = {"full": (k - 1, k - 1), "same": (k // 2, (k - 1) // 2), "valid": (0, 0)}[mode]
    windows = composites.windows(composites.pad(long.reals, [widths]), [k], [1], [1])
    return ufuncs.matmul(long.moved(windows), short[::-1])


@implements("correlate")
def correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    if len(a) < len(v):
        return convolve(v, bounded(a)[::-1], mode)[::-1]
    return convolve(a, bounded(v)[::-1], mode)
