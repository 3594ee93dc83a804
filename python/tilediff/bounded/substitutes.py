"""Stand-ins, while a reference runs, for functions that NumPy's protocols do not reach.

numpy.zeros has to give an array that can take bounded values, numpy.asarray and math.exp have to
keep a bound, and so on. Libraries that call these functions still get the originals.
"""
from __future__ import annotations

import builtins
import contextlib
import functools
import importlib
import math
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import composites
from ..rules import REAL
from .array import (Bounded, Handler, Integers, bounded, case, holds_bounded, is_integer,
                    is_library, marked, no_rule, operand)
from .functions import UNDEFINED, floats, full

Handlers = dict[str, Handler]

# For each module's name, the stand-ins by name. Each is given the original first.
STAND_INS: dict[str, Handlers] = {}


def is_traceable(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "biuf" or "float" in dtype.name


def new_array(fill_value: Any = None) -> Handler:
    """For functions that make an array of constants: this one, or else those of the original."""
    def function(original: Handler, *arguments: Any, **options: Any) -> Any:
        x = original(*arguments, **options)
        if not isinstance(x, np.ndarray) or not is_traceable(x.dtype):
            return x
        return full(x.shape, x if fill_value is None else fill_value, x.dtype)
    return function


def filled(original: Handler, shape: Any, fill_value: Any, dtype: Any = None,
           order: str = "C") -> Any:
    value = operand(fill_value)
    if dtype is None:
        dtype = value.dtype if isinstance(value, Bounded) else np.asarray(value).dtype
    return full(shape, value, dtype) if is_traceable(np.dtype(dtype)) else original(shape, value,
                                                                                    dtype)


def arange(original: Handler, *arguments: Any, **options: Any) -> Any:
    x = original(*arguments, **options)
    if x.dtype.kind == "f" and np.array_equal(x, np.rint(x)):
        return marked(x.astype(np.int64)).astype(x.dtype)
    return marked(x)


def conversion(copies: bool, is_contiguous: bool = False) -> Handler:
    def convert(original: Handler, a: Any, dtype: Any = None, *arguments: Any,
                **options: Any) -> Any:
        if isinstance(a, Integers):
            x = original(a, dtype, *arguments, **options)
            return marked(x) if is_integer(x.dtype) else a.astype(x.dtype).reshape(x.shape)
        if not holds_bounded(a):
            return original(a, dtype, *arguments, **options)
        x = bounded(a)
        x = x if dtype is None else x.astype(dtype, copy=False)
        x = x.reshape((1,) * (options.get("ndmin", 0) - x.ndim) + x.shape)
        return x.copy() if options.get("copy", copies) else x.contiguous() if is_contiguous else x
    return convert


def of_list(original: Handler, a: Any, *arguments: Any, **options: Any) -> Any:
    """NumPy does not look for bounded numbers inside a list."""
    return original(operand(a) if holds_bounded(a) else a, *arguments, **options)


def as_strided(original: Handler, x: Any, shape: Any = None, strides: Any = None,
               **options: Any) -> Any:
    if not isinstance(x, Bounded):
        return original(x, shape, strides, **options)
    strides = x.strides if strides is None else strides
    if any(step % x.itemsize for step in strides):
        raise no_rule("as_strided with a stride of part of an element")
    steps = [step // x.itemsize * REAL.itemsize for step in strides]
    return x.moved(original(x.reals, shape, steps, **options))


def vectorized(original: Handler, self: Any, *arguments: Any, **options: Any) -> Any:
    """numpy.vectorize's __call__."""
    if not holds_bounded(arguments):
        return original(self, *arguments, **options)
    if self.signature or self.excluded:
        raise no_rule("numpy.vectorize with signature= or excluded=")
    function = self.pyfunc
    parts = np.broadcast_arrays(*map(bounded, arguments))
    if getattr(function, "__module__", None) == "math" and function.__name__ in STAND_INS["math"]:
        y = STAND_INS["math"][function.__name__](function, *parts)
    else:
        y = bounded([function(*each, **options) for each in zip(*(x.ravel() for x in parts))])
    return y.reshape(parts[0].shape).astype(self.otypes[0] if self.otypes else y.dtype)


def from_math(name: str) -> Handler:
    def function(original: Handler, *arguments: Any) -> Any:
        if not holds_bounded(arguments):
            return original(*arguments)
        if name == "log" and arguments[1:]:
            return np.log(bounded(arguments[0])) / np.log(bounded(arguments[1]))
        rule = {"fabs": "abs", "isnan": "is_nan", "isinf": "is_infinite", "isfinite": "is_finite"}
        operands = [floats(x).reals for x in arguments]
        y = composites.apply(case.rules, rule.get(name, name), *operands)
        return Bounded(y, np.dtype(bool if name.startswith("is") else float))
    return function


def extreme(ufunc: np.ufunc) -> Handler:
    """Python's max and min, which would branch."""
    def function(original: Handler, *arguments: Any, **options: Any) -> Any:
        if options or not arguments:
            return original(*arguments, **options)
        values = arguments if arguments[1:] else list(arguments[0])
        if any(isinstance(each, Bounded) for each in values):
            return functools.reduce(ufunc, values)
        return original(values)
    return function


def normalising(composite: Handler) -> Handler:
    def function(original: Handler, x: Any, axis: Any = None) -> Any:
        if not holds_bounded(x):
            return original(x, axis)
        return floats(x).moved(composite(case.rules, floats(x).reals, axis))
    return function


def logsumexp(original: Handler, a: Any, axis: Any = None, b: Any = None, keepdims: bool = False,
              return_sign: bool = False) -> Any:
    if not holds_bounded((a, b)):
        return original(a, axis, b, keepdims, return_sign)
    if b is not None or return_sign:
        raise no_rule("scipy.special.logsumexp with b= or return_sign=")
    return floats(a).moved(composites.logsumexp(case.rules, floats(a).reals, axis, keepdims))


STAND_INS["numpy"] = {
    **dict.fromkeys(["ones", "eye", "identity", "ones_like", "full_like"], new_array()),
    **dict.fromkeys(["zeros", "zeros_like"], new_array(0)),
    **dict.fromkeys(["empty", "empty_like"], new_array(UNDEFINED)),
    **dict.fromkeys(["sum", "prod", "mean", "max", "min", "argmax", "argmin"], of_list),
    "full": filled, "arange": arange, "array": conversion(True), "asarray": conversion(False),
    "asanyarray": conversion(False), "ascontiguousarray": conversion(False, True)}
STAND_INS["numpy.lib.stride_tricks"] = {"as_strided": as_strided}
STAND_INS["math"] = {name: from_math(name) for name in """exp exp2 expm1 log log2 log10 log1p sqrt
    cbrt pow tanh erf erfc sin cos tan asin acos atan atan2 sinh cosh asinh acosh atanh hypot fabs
    fmod copysign isnan isinf isfinite""".split() if hasattr(math, name)}
STAND_INS["scipy.special"] = {"softmax": normalising(composites.softmax), "logsumexp": logsumexp,
                              "log_softmax": normalising(composites.log_softmax)}


def standing_in(original: Handler, stand_in: Handler) -> Handler:
    @functools.wraps(original)
    def function(*arguments: Any, **options: Any) -> Any:
        caller = sys._getframe(1)
        # A module that the reference imports keeps its arrays for others.
        if is_library(caller) or caller.f_code.co_name == "<module>" or not case.is_running():
            return original(*arguments, **options)
        return stand_in(original, *arguments, **options)
    return function


@functools.cache
def substitutions(has_scipy: bool) -> list[tuple[dict[str, Any], Handlers, Handlers]]:
    """Each module's names, with the originals and what replaces them."""
    places = []
    for module, stand_ins in STAND_INS.items():
        if has_scipy or module != "scipy.special":
            owner = importlib.import_module(module)
            originals = {name: getattr(owner, name) for name in stand_ins}
            places.append((vars(owner), originals, {name: standing_in(originals[name], stand_in)
                                                    for name, stand_in in stand_ins.items()}))
    return places


@functools.cache
def replacements(has_scipy: bool) -> dict[int, Handler]:
    return {id(originals[name]): functions[name]
            for _, originals, functions in substitutions(has_scipy) for name in originals}


VECTORIZE_CALL = np.vectorize.__call__
VECTORIZE_STAND_IN = standing_in(VECTORIZE_CALL, vectorized)
BUILTINS = {"max": functools.partial(extreme(np.maximum), builtins.max),
            "min": functools.partial(extreme(np.minimum), builtins.min)}


@contextlib.contextmanager
def substituted(names: dict[str, Any]) -> Iterator[None]:
    """`names` are the reference's globals, where `from numpy import zeros` puts an original."""
    has_scipy = "scipy" in sys.modules
    attributes, by_id = substitutions(has_scipy), replacements(has_scipy)
    imported = {name: value for name, value in names.items()
                if callable(value) and id(value) in by_id}
    added = BUILTINS.keys() - names.keys()
    try:
        for module, _, functions in attributes:
            module.update(functions)
        setattr(np.vectorize, "__call__", VECTORIZE_STAND_IN)
        names.update({name: by_id[id(value)] for name, value in imported.items()})
        names.update({name: BUILTINS[name] for name in added})
        yield
    finally:
        for module, originals, _ in attributes:
            module.update(originals)
        setattr(np.vectorize, "__call__", VECTORIZE_CALL)
        names.update(imported)
        for name in added:
            names.pop(name, None)
