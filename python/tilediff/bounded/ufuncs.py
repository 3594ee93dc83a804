"""NumPy's and SciPy's ufuncs on bounded arrays, with their methods."""
from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from .. import composites, indexing
from ..rules import ANYTHING, REAL, Reals, axes_of
from .array import (UFUNC_METHODS, Bounded, assign, bounded, case, exact, is_constant,
                    is_integer, key_of, no_rule, operand, plain, reals_of, sample, stored,
                    to_integer)

# A ufunc's name, and that of its function in rules.py or composites.py.
RULES = {name: name for name in """
    add exp exp2 expm1 log log2 log1p sqrt tanh erf sin cos rint floor
    ceil trunc sign maximum minimum less less_equal equal not_equal greater greater_equal fmax fmin
    copysign heaviside square reciprocal floor_divide remainder fmod hypot cbrt exp10 log10 tan sinh
    cosh deg2rad rad2deg erfc ndtr logit logaddexp logaddexp2 xlogy xlog1py""".split()} | {
    "subtract": "sub", "multiply": "mul", "divide": "div", "true_divide": "div", "power": "pow",
    "float_power": "pow", "negative": "neg", "absolute": "abs", "fabs": "abs", "expit": "sigmoid",
    "log_expit": "log_sigmoid", "isnan": "is_nan", "isinf": "is_infinite", "isfinite": "is_finite",
    "logical_and": "and", "logical_or": "or", "logical_xor": "xor", "logical_not": "not",
    "arcsin": "asin", "arccos": "acos", "arctan": "atan", "arctan2": "atan2", "arcsinh": "asinh",
    "arccosh": "acosh", "arctanh": "atanh", "radians": "deg2rad", "degrees": "rad2deg",
    "clip": "clamp", "positive": "copy", "conjugate": "copy", "ldexp": "ldexp"}
ON_BOOLS = RULES | {"bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor", "invert": "not",
                    "add": "or", "multiply": "and"}
REDUCTIONS = {"add": "sum", "mul": "product", "maximum": "largest", "minimum": "smallest",
              "or": "largest", "and": "smallest"}


def has_rule(ufunc: np.ufunc) -> bool:
    return ufunc.__name__ in RULES or ufunc is np.matmul


def rule_of(ufunc: np.ufunc, dtype: np.dtype[Any]) -> str | None:
    return (ON_BOOLS if dtype == bool else RULES).get(ufunc.__name__)


def full_name(ufunc: np.ufunc) -> str:
    return f"numpy.{ufunc.__name__}" if hasattr(np, ufunc.__name__) else ufunc.__name__


def by_rule(rule: str, operands: list[Any]) -> Reals:
    if rule == "copy":
        return reals_of(operands[0]).copy()
    if rule == "ldexp":
        rule, operands = "mul", [operands[0], np.ldexp(1.0, np.asarray(operands[1]))]
    return composites.apply(case.rules, rule, *map(reals_of, operands))


def on_integers(ufunc: np.ufunc, operands: list[Any], dtype: np.dtype[Any]) -> Reals:
    """NumPy's own result where the operands are certain, so that bits and wrapping work."""
    values, certain = list(operands), np.array(True)
    for number, x in enumerate(operands):
        if isinstance(x, Bounded):
            integers, known = indexing.integers(x.reals)
            values[number], certain = integers.astype(x.dtype), certain & known
    y = exact(np.asarray(ufunc(*values)))
    if certain.all():
        return y
    rule = rule_of(ufunc, dtype)
    rest = to_integer(by_rule(rule, operands), dtype) if rule else ANYTHING
    if dtype == bool:
        # Made anew, so that a reference may branch on it whether or not it is open.
        truth, is_decided = indexing.integers(rest)
        rest = np.where(is_decided, exact(truth.astype(bool)), to_integer(ANYTHING, dtype))
    return np.where(certain, y, rest)


def kind_of(x: Any) -> str:
    return str(x.dtype.kind) if isinstance(x, Bounded) else np.asarray(x).dtype.kind


def matmul(a: Bounded, b: Bounded) -> Bounded:
    if not a.ndim or not b.ndim:
        raise ValueError("matmul: an operand does not have enough dimensions")
    y = case.rules.matmul(a.reals if a.ndim > 1 else a.reals[None],
                          b.reals if b.ndim > 1 else b.reals[:, None])
    y = y[..., slice(None) if a.ndim > 1 else 0, slice(None) if b.ndim > 1 else 0]
    return typed(y, np.matmul(sample(a), sample(b)).dtype)


def typed(y: Reals, dtype: np.dtype[Any]) -> Bounded:
    """The result of arithmetic, which the rules do on integers without a limit."""
    is_narrow = is_integer(dtype) and dtype != np.int64
    return Bounded(to_integer(y, dtype) if is_narrow else y, dtype)


def result_of(ufunc: np.ufunc, operands: list[Any]) -> Any:
    if ufunc is np.matmul:
        return matmul(*map(bounded, operands))
    if ufunc is np.divmod:
        return result_of(np.floor_divide, operands), result_of(np.remainder, operands)
    if ufunc.__name__ == "vecdot":
        a, b = map(bounded, operands)
        return matmul(a[..., None, :], b[..., None])[..., 0, 0]
    if ufunc.nout == 1 and not ufunc.signature:
        dtype = ufunc(*map(sample, operands)).dtype
        if is_integer(dtype) and all(kind_of(x) in "biu" for x in operands):
            # The rules keep track of which conditions came from floats.
            if dtype != bool or not any(kind_of(x) == "b" for x in operands):
                return Bounded(on_integers(ufunc, operands, dtype), dtype)
        if dtype.kind != "c" and (rule := rule_of(ufunc, dtype)):
            return Bounded(by_rule(rule, operands), dtype)
    if all(is_constant(x) for x in operands if isinstance(x, Bounded)):
        return ufunc(*plain(operands))
    raise no_rule(full_name(ufunc))


def call(ufunc: np.ufunc, *inputs: Any, out: Any = (None,), where: Any = True, dtype: Any = None,
         casting: Any = "same_kind", order: str = "K", subok: bool = True, **others: Any) -> Any:
    if others or out[1:]:
        raise no_rule(f"{full_name(ufunc)} with {', '.join(others) or 'out'}=")
    operands = list(map(operand, inputs))
    if dtype is not None and np.dtype(dtype) != bool:
        operands = [bounded(x).astype(dtype) for x in operands]
    y, target = result_of(ufunc, operands), out[0]
    if target is not None and not np.can_cast(y.dtype, target.dtype, casting):
        if is_integer(target.dtype):
            raise TypeError(f"cannot cast the output of {ufunc.__name__} from {y.dtype} to "
                            f"{target.dtype}")
    if where is not True:
        rest = ANYTHING if target is None else reals_of(target)
        y = Bounded(case.rules.apply("where", bounded(where).reals, reals_of(y), rest), y.dtype)
    return assign(target, y)


def accumulated(ufunc: np.ufunc, array: Any, dtype: Any) -> Bounded:
    """The operand of a reduction, in the type of its result."""
    x = bounded(array)
    dtype = ufunc.reduce(sample(x.ravel()), dtype=dtype).dtype
    return x if dtype == x.dtype else x.astype(dtype)


def reduce(ufunc: np.ufunc, array: Any, axis: Any = 0, dtype: Any = None, out: Any = (None,),
           keepdims: bool = False, initial: Any = None, where: Any = True) -> Any:
    x = accumulated(ufunc, array, dtype)
    x = x.reshape(1) if not x.ndim and axis in (0, -1) else x
    axes, rule = axes_of(axis, x.ndim), rule_of(ufunc, x.dtype)
    neutral = initial if ufunc.identity is None else ufunc.identity
    count = math.prod(x.shape[each] for each in axes)
    if neutral is None and (count == 0 or where is not True):
        raise ValueError(f"{ufunc.__name__} has no identity, so this reduction needs `initial`")
    if where is not True:
        x = x.moved(case.rules.apply("where", bounded(where).reals, x.reals,
                                     stored(neutral, x.dtype)))
    shape = [1 if each in axes else n for each, n in enumerate(x.shape)
             if keepdims or each not in axes]
    if count == 0:
        y = x.moved(np.full(shape, stored(neutral, x.dtype), REAL))
    elif rule in REDUCTIONS:
        y = typed(case.rules.reduce(REDUCTIONS[rule], x.reals, axes, keepdims), x.dtype)
    elif rule == "logaddexp":
        y = x.moved(composites.logsumexp(case.rules, x.reals, axes, keepdims))
    else:
        lines = np.moveaxis(x.reals, axes, range(len(axes))).reshape(count, *shape)
        y = functools.reduce(ufunc, x.moved(lines.copy()))
    if initial is not None:
        y = ufunc(y, x.moved(stored(initial, x.dtype)))
    return assign(out[0], y)


def accumulate(ufunc: np.ufunc, array: Any, axis: int = 0, dtype: Any = None,
               out: Any = (None,)) -> Any:
    x = accumulated(ufunc, array, dtype)
    scan = {"add": "cumsum", "mul": "cumprod"}.get(rule_of(ufunc, x.dtype) or "")
    if scan:
        return assign(out[0], typed(case.rules.reduce(scan, x.reals, axis), x.dtype))
    y = x.swapaxes(0, axis).copy()
    for i in range(1, len(y)):
        y[i] = ufunc(y[i - 1], y[i])
    return assign(out[0], y.swapaxes(0, axis))


def reduceat(ufunc: np.ufunc, array: Any, indices: Any, axis: int = 0, dtype: Any = None,
             out: Any = (None,)) -> Any:
    x = accumulated(ufunc, array, dtype).swapaxes(0, axis)
    starts = np.asarray(indices).tolist()
    y = x[starts]
    for i, (start, end) in enumerate(zip(starts, [*starts[1:], len(x)])):
        y[i] = reduce(ufunc, x[start:max(end, start + 1)], dtype=x.dtype)
    return assign(out[0], y.swapaxes(0, axis))


def outer(ufunc: np.ufunc, a: Any, b: Any, **options: Any) -> Any:
    a, b = bounded(a), bounded(b)
    return call(ufunc, a.reshape(a.shape + (1,) * b.ndim), b, **options)


def at(ufunc: np.ufunc, array: Any, key: Any, *values: Any) -> None:
    if not isinstance(array, Bounded):
        ufunc.at(array, plain(key), *(plain(x, f"{full_name(ufunc)}.at on a plain array",
                                            ": make it with numpy.zeros") for x in values))
    elif ufunc in (np.add, np.subtract) and array.dtype != bool:
        terms = stored(values[0], array.dtype)
        terms = terms if ufunc is np.add else case.rules.apply("neg", terms)
        indexing.add_at(case.rules, array.reals, key_of(key), terms)
    else:
        places = np.arange(array.size).reshape(array.shape)[plain(key)]
        others = [np.broadcast_to(bounded(x), np.shape(places)).ravel() for x in values]
        for place, *each in zip(np.ravel(places), *others):
            index = np.unravel_index(place, array.shape)
            array[index] = ufunc(array[index], *each)


UFUNC_METHODS.update(__call__=call, reduce=reduce, accumulate=accumulate, reduceat=reduceat,
                     outer=outer, at=at, has_rule=has_rule)
