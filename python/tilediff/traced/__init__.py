"""PyTorch references: tensors of bounded numbers, below autograd in PyTorch's dispatcher.

tensor.py has the tensor, and dispatch.py decides how each ATen operator is computed. The other
files hold the operators that PyTorch cannot decompose into simpler ones.
"""
from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.utils._mode_utils import no_dispatch

from ..rules import Reals, Rules
from . import arithmetic, composites, movement, windows  # noqa: F401 (they register operators)
from .dispatch import Tracing
from .tensor import DTYPES, Traced, make, read

__all__ = ["evaluating", "gradients", "unwrap", "wrap"]


def wrap(rules: Rules, reals: Reals, dtype: str) -> Traced:
    with no_dispatch():
        tensor = make(reals.copy(), DTYPES[dtype])
    tensor.memory.depends_on_floats = True
    return tensor


@contextlib.contextmanager
def evaluating(rules: Rules) -> Iterator[None]:
    with Tracing(rules):
        yield


def unwrap(rules: Rules, result: Any) -> Reals:
    with no_dispatch():
        return read(rules, result).copy()


def gradients(function: Callable[..., Sequence[Any]], arguments: dict[str, Any],
              inputs: Sequence[str], output_gradients: Sequence[Any]) -> tuple[Any, ...]:
    """The gradient for each of `inputs`, by autograd. The tensors may be bounded or plain."""
    leaves = {name: arguments[name].detach().requires_grad_() for name in inputs}
    with torch.enable_grad():
        outputs = function(**{**arguments, **leaves})
    pairs = [pair for pair in zip(outputs, output_gradients) if pair[0].requires_grad]
    found = [None] * len(leaves)
    if pairs and leaves:
        outputs, output_gradients = zip(*pairs)
        found = torch.autograd.grad(outputs, list(leaves.values()), output_gradients,
                                    allow_unused=True)
    return tuple(torch.zeros_like(leaf) if gradient is None else gradient.detach()
                 for leaf, gradient in zip(leaves.values(), found))
