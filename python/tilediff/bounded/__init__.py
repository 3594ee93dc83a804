"""NumPy references: arrays of bounded numbers, which NumPy's functions accept."""
from __future__ import annotations

import contextlib
from typing import Any

import numpy as np

from ..rules import NoRule, Reals, Rules

UFUNCS = {"add": "add", "subtract": "sub", "multiply": "mul", "divide": "div", "negative": "neg",
          "exp": "exp", "sqrt": "sqrt", "maximum": "maximum", "tanh": "tanh", "power": "pow"}


class Bounded(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, rules: Rules, reals: Reals) -> None:
        self.rules, self.reals, self.shape = rules, reals, reals.shape

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if ufunc.__name__ not in UFUNCS or method != "__call__" or options:
            raise NoRule(f"numpy.{ufunc.__name__} has no rule for its error")
        operands = [unwrap(self.rules, x) for x in inputs]
        return Bounded(self.rules, self.rules.apply(UFUNCS[ufunc.__name__], *operands))

    def __bool__(self) -> bool:
        raise NoRule("it branches on a float value: use numpy.where")

    def sum(self, axis: Any = None, keepdims: bool = False) -> Bounded:
        return Bounded(self.rules, self.rules.reduce("sum", self.reals, axis, keepdims))

    def max(self, axis: Any = None, keepdims: bool = False) -> Bounded:
        return Bounded(self.rules, self.rules.reduce("largest", self.reals, axis, keepdims))


def wrap(rules: Rules, reals: Reals, dtype: str) -> Bounded:
    return Bounded(rules, reals)


def evaluating(rules: Rules) -> contextlib.AbstractContextManager[None]:
    return contextlib.nullcontext()


def unwrap(rules: Rules, result: Any) -> Reals:
    return result.reals if isinstance(result, Bounded) else rules.constant(result)
