"""Elementwise operators, reductions and matrix products: each is one or two of the rules."""
from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
import torch

from .. import composites
from ..rules import NoRule, Reals, Rules
from .tensor import (NAMES, PRIMITIVES, Traced, axes, convert, freed, integers_of, make, primitive,
                     read)


def promoted(a: Any, b: Any) -> torch.dtype:
    return a.dtype if a is b else torch.result_type(a, b)


def as_float(dtype: torch.dtype) -> torch.dtype:
    return dtype if dtype.is_floating_point else torch.get_default_dtype()


def operand(rules: Rules, x: Any) -> Reals:
    reals = read(rules, x)
    is_expanded = any(step == 0 and n > 1 for n, step in zip(reals.shape, reals.strides))
    return rules.apply("broadcast", reals) if is_expanded else reals


def finish(rules: Rules, reals: Reals, dtype: torch.dtype) -> Traced:
    """Integers may have left their type's range."""
    return make(reals if dtype.is_floating_point else rules.cast(reals, NAMES[dtype]), dtype)


# ---- Elementwise

def keeping_type(function: str, rules: Rules, x: Any) -> Traced:
    return finish(rules, rules.apply(function, read(rules, x)), x.dtype)


def giving_float(function: str, rules: Rules, *operands: Any) -> Traced:
    return make(composites.apply(rules, function, *(read(rules, x) for x in operands)),
                as_float(promoted(operands[0], operands[-1])))


def giving_bool(function: str, rules: Rules, *operands: Any) -> Traced:
    return make(rules.apply(function, *(read(rules, x) for x in operands)), torch.bool)


def binary(function: str, rules: Rules, a: Any, b: Any, alpha: Any = 1) -> Traced:
    right = operand(rules, b)
    if alpha != 1:
        right = rules.apply("mul", right, rules.constant(alpha))
    return finish(rules, rules.apply(function, operand(rules, a), right), promoted(a, b))


def compare(function: str, is_swapped: bool, rules: Rules, a: Any, b: Any) -> Traced:
    left, right = read(rules, a), read(rules, b)
    if a is b and function != "less":  # a test for NaN, as in torch.isfinite
        is_nan = rules.apply("is_nan", left)
        return make(is_nan if function == "not_equal" else rules.apply("not", is_nan), torch.bool)
    if not isinstance(b, torch.Tensor) and a.dtype in (torch.float16, torch.bfloat16):
        # PyTorch rounds the number to the tensor's type.
        fits = abs(b) <= torch.finfo(a.dtype).max
        right = convert(rules, right, torch.float32, a.dtype) if fits else right
    holds = rules.apply(function, *((right, left) if is_swapped else (left, right)))
    if function == "equal" and holds["error"].any():
        holds = with_winners(rules, holds, *((left, right) if left.size > right.size
                                             else (right, left)))
    return make(holds, torch.bool)


def with_winners(rules: Rules, is_equal: Reals, x: Reals, top: Reals) -> Reals:
    """If `top` is x's own maximum or minimum, the element that certainly wins equals it, whatever
    its error. The gradient of amax counts those."""
    top = top.reshape((1,) * (is_equal.ndim - top.ndim) + top.shape)
    axis = tuple(each for each, n in enumerate(top.shape) if n == 1)
    if x.shape != is_equal.shape or not axis:
        return is_equal
    for extreme, position in ("largest", "argmax"), ("smallest", "argmin"):
        if rules.reduce(extreme, x, axis, True).tobytes() == top.tobytes():
            line = [n if each in axis else 1 for each, n in enumerate(x.shape)]
            has_won = rules.apply("equal", rules.reduce(position, x, axis, True),
                                  rules.constant(np.arange(math.prod(line)).reshape(line)))
            return rules.apply("or", is_equal, has_won)
    return is_equal


def on_integers(name: str, rules: Rules, *operands: Any, **options: Any) -> Traced:
    """Exact where correct kernels agree on the operands, and free elsewhere."""
    plain, is_open = zip(*(integers_of(x) for x in operands))
    if len(plain) == 2 and isinstance(plain[1], torch.Tensor):  # it may be a divisor
        plain = plain[0], plain[1].masked_fill(torch.from_numpy(is_open[1]), 1)
    result = getattr(torch.ops.aten, name)(*plain, **options)
    return make(freed(read(rules, result), functools.reduce(np.logical_or, is_open)), result.dtype)


def bitwise(name: str, function: str, rules: Rules, *operands: Any) -> Traced:
    if promoted(operands[0], operands[-1]) == torch.bool:
        return giving_bool(function, rules, *operands)
    return on_integers(name, rules, *operands)


def modulo(name: str, rules: Rules, a: Any, b: Any) -> Traced:
    if not promoted(a, b).is_floating_point:
        return on_integers(name, rules, a, b)
    return giving_float(name, rules, a, b)


def register(names: str, function: Any, *arguments: Any) -> None:
    primitive(names)(functools.partial(function, *arguments))


for each in "neg abs floor ceil trunc sign".split():
    register(each, keeping_type, each)
for each in """exp exp2 expm1 log log2 log10 log1p sqrt rsqrt reciprocal erf erfc sigmoid sin cos
        tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh hypot copysign logaddexp
        logaddexp2 xlogy""".split():
    register(each, giving_float, each)
for each in "add sub mul pow maximum minimum".split():
    register(each, binary, each)
for each in "and or xor not".split():
    register(f"logical_{each}", giving_bool, each)
    register(f"bitwise_{each}", bitwise, f"bitwise_{each}", each)
for each in "__lshift__ __rshift__ bitwise_left_shift bitwise_right_shift".split():
    register(each, on_integers, each)
register("sgn", keeping_type, "sign")
register("fmax", binary, "maximum")  # a maximum over NaN is free
register("fmin", binary, "minimum")
register("isnan", giving_bool, "is_nan")
register("isinf", giving_bool, "is_infinite")
register("lt", compare, "less", False)
register("le", compare, "less_equal", False)
register("gt", compare, "less", True)
register("ge", compare, "less_equal", True)
register("eq", compare, "equal", False)
register("ne", compare, "not_equal", False)
register("remainder", modulo, "remainder")
register("fmod", modulo, "fmod")


@primitive("div")
def div(rules: Rules, a: Any, b: Any, rounding_mode: str | None = None) -> Traced:
    dtype = promoted(a, b)
    if rounding_mode and not dtype.is_floating_point:
        return on_integers("div", rules, a, b, rounding_mode=rounding_mode)
    quotient = rules.apply("div", operand(rules, a), operand(rules, b))
    return make(rules.apply(rounding_mode, quotient) if rounding_mode else quotient,
                as_float(dtype))


@primitive("round")
def round_(rules: Rules, x: Any, decimals: int = 0) -> Traced:
    if decimals == 0:
        return keeping_type("rint", rules, x)
    scale = rules.constant(10.0 ** decimals)
    rounded = rules.apply("rint", rules.apply("mul", read(rules, x), scale))
    return make(rules.apply("div", rounded, scale), x.dtype)


@primitive("where")
def where(rules: Rules, condition: Any, a: Any, b: Any) -> Traced:
    return make(rules.apply("where", *(read(rules, x) for x in (condition, a, b))), promoted(a, b))


@primitive("masked_fill")
def masked_fill(rules: Rules, x: Any, mask: Any, value: Any) -> Traced:
    return make(rules.apply("where", *(read(rules, each) for each in (mask, value, x))), x.dtype)


@primitive("clamp clamp_min")
def clamp(rules: Rules, x: Any, min: Any = None, max: Any = None) -> Traced:
    reals, dtype = read(rules, x), x.dtype
    for function, limit in ("maximum", min), ("minimum", max):
        if limit is not None:
            reals = rules.apply(function, reals, read(rules, limit))
            dtype = torch.promote_types(dtype, promoted(x, limit))
    return make(reals, dtype)


# ---- Along axes

def reduction(name: str, rules: Rules, x: Any, dim: Any = None, keepdim: bool = False,
              dtype: torch.dtype | None = None) -> Traced:
    if dtype is None:
        is_counted = name not in ("largest", "smallest") and not x.dtype.is_floating_point
        dtype = torch.int64 if is_counted else x.dtype
    reals = convert(rules, read(rules, x), x.dtype, dtype)
    return finish(rules, rules.reduce(name, reals, axes(x, dim), keepdim), dtype)


def position(name: str, rules: Rules, x: Any, dim: Any = None, keepdim: bool = False) -> Traced:
    return make(rules.reduce(name, read(rules, x), axes(x, dim), keepdim), torch.int64)


def extreme(name: str, rules: Rules, x: Any, dim: Any = None, keepdim: bool = False) -> Any:
    values = PRIMITIVES["a" + name](rules, x, dim, keepdim)
    return values if dim is None else (values, position("arg" + name, rules, x, dim, keepdim))


def quantifier(name: str, rules: Rules, x: Any, dim: Any = None, keepdim: bool = False) -> Traced:
    # Their count, unlike a maximum, has a value on an empty line.
    holds = rules.cast(read(rules, x), "bool")
    cases = holds if name == "any" else rules.apply("not", holds)
    exists = rules.cast(rules.reduce("sum", cases, axes(x, dim), keepdim), "bool")
    return make(exists if name == "any" else rules.apply("not", exists), torch.bool)


for each in "sum mean cumsum cumprod".split():
    register(each, reduction, each)
register("prod", reduction, "product")
register("amax", reduction, "largest")
register("amin", reduction, "smallest")
for each in "max", "min":
    register(each, extreme, each)
    register("arg" + each, position, "arg" + each)
for each in "any", "all":
    register(each, quantifier, each)


@primitive("var")
def var(rules: Rules, x: Any, dim: Any = None, *, correction: Any = None,
        keepdim: bool = False) -> Traced:
    correction = 1 if correction is None else correction
    return make(composites.variance(rules, read(rules, x), axes(x, dim), correction, keepdim),
                x.dtype)


def along_line(function: Any, rules: Rules, x: Any, dim: int, half_to_float: Any = False) -> Traced:
    return make(function(rules, read(rules, x), axes(x, dim)), x.dtype)


# A row of minus infinities is free, so the safe form's zeros pass.
register("_softmax _safe_softmax", along_line, composites.softmax)
register("_log_softmax", along_line, composites.log_softmax)


@primitive("logsumexp")
def logsumexp(rules: Rules, x: Any, dim: Any, keepdim: bool = False) -> Traced:
    return make(composites.logsumexp(rules, read(rules, x), axes(x, dim), keepdim),
                as_float(x.dtype))


@primitive("logcumsumexp")
def logcumsumexp(rules: Rules, x: Any, dim: int) -> Traced:
    reals = np.atleast_1d(read(rules, x))
    return make(composites.scan(rules, "logaddexp", reals, dim).reshape(x.shape), x.dtype)


@primitive("linalg_vector_norm norm")
def norm(rules: Rules, x: Any, order: Any = 2, dim: Any = None, keepdim: bool = False,
         dtype: torch.dtype | None = None) -> Traced:
    order = 2 if order is None else order
    return make(composites.norm(rules, read(rules, x), order, axes(x, dim), keepdim),
                dtype or x.dtype)


@primitive("sort")
def sort(rules: Rules, x: Any, dim: int = -1, descending: bool = False,
         stable: bool | None = False) -> tuple[Traced, Traced]:
    reals = np.atleast_1d(read(rules, x))
    order = composites.argsort(rules, reals, dim, descending, bool(stable))
    return (make(composites.sort(rules, reals, dim, descending).reshape(x.shape), x.dtype),
            make(order.reshape(x.shape), torch.int64))


@primitive("mm bmm")
def matrix_product(rules: Rules, a: Any, b: Any) -> Traced:
    if a.dtype != b.dtype:
        raise NoRule(f"a matrix product needs operands of one type, not {a.dtype} and {b.dtype}")
    return finish(rules, rules.matmul(read(rules, a), read(rules, b)), a.dtype)
