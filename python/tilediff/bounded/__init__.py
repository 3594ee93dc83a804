"""NumPy references: arrays of bounded numbers, which NumPy's own functions accept."""
from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..rules import ANYTHING, REAL, NoRule, Reals, Rules
from . import functions, ufuncs  # noqa: F401 (they fill the array's tables)
from .array import Bounded, Integers, case, dtype_named, reals_of
from .substitutes import substituted


def wrap(rules: Rules, reals: Reals, dtype: str) -> Bounded:
    return Bounded(reals, dtype_named(dtype))


def integers(array: Any) -> Integers:
    """An integer or bool input."""
    return np.asarray(array).view(Integers)


@contextlib.contextmanager
def evaluating(rules: Rules, names: dict[str, Any] | None = None) -> Iterator[None]:
    """Surrounds the call of a reference. `names` are its module's globals."""
    case.rules, case.is_doubtful = rules, False
    try:
        with np.errstate(all="ignore"), substituted({} if names is None else names):
            yield
    except ValueError as error:
        # NumPy puts this around a refusal to store a bounded number in a plain array.
        if isinstance(error.__cause__, NoRule):
            raise error.__cause__.with_traceback(error.__traceback__) from None
        raise
    finally:
        del case.rules


def unwrap(rules: Rules, result: Any) -> Reals:
    reals = result.reals if isinstance(result, Bounded) else reals_of(result, rules)
    return np.full(reals.shape, ANYTHING, REAL) if case.is_doubtful else reals
