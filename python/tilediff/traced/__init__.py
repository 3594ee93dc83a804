"""PyTorch references: tensors of bounded numbers, below autograd in PyTorch's dispatcher.

tensor.py has the tensor, and dispatch.py decides how each ATen operator is computed. The other
files hold the operators that PyTorch cannot decompose into simpler ones.
"""
from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils._mode_utils import no_dispatch

from ..backward import gradients
from ..rules import Reals, Rules
from . import arithmetic, composites, interpolation, movement, windows  # noqa: F401 (they register)
from .dispatch import Tracing
from .functions import Substituting
from .tensor import DTYPES, Traced, case, freed, make, read

__all__ = ["evaluating", "gradients", "unwrap", "wrap"]


def wrap(rules: Rules, reals: Reals, dtype: str) -> Traced:
    with no_dispatch():
        tensor = make(reals.copy(), DTYPES[dtype])
    tensor.memory.depends_on_floats = tensor.dtype.is_floating_point
    return tensor


@contextlib.contextmanager
def evaluating(rules: Rules) -> Iterator[None]:
    case.is_doubtful = False
    # Compiled code would read the tensors' storage, so it must run as it is written.
    stance = getattr(sys.modules.get("torch._dynamo"), "set_stance", contextlib.nullcontext)
    with stance("force_eager"), torch.jit.optimized_execution(False):
        with Substituting(), Tracing(rules):
            yield


def unwrap(rules: Rules, result: Any) -> Reals:
    with no_dispatch():
        reals = read(rules, result)
    return freed(reals, case.is_doubtful).copy()
