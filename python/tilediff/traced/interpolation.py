"""Linear interpolation and its gradient, as sums of weighted taps.

PyTorch's decomposition is a + (b - a) * t, which is exact where a = b. Its kernels are not.
"""
from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .tensor import composite

NAMES = "upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d"


def taps(inputs: int, outputs: int, align_corners: bool, scale: float | None) -> tuple[Tensor, ...]:
    """Along one axis, each tap's input, output and weight, and whether every kernel reads it."""
    span, steps = (inputs - 1, max(outputs - 1, 1)) if align_corners else (
        (1, scale) if scale and inputs != outputs else (inputs, outputs))
    shift = 0 if align_corners else 0.5
    rows = []
    for output in range(outputs):
        exact = max(span * (output + shift) / steps - shift, 0)
        # Rounding can carry a position across an integer, which gives a neighbour a tiny weight.
        # This only lists such neighbours; their weights are bounded as any others.
        slack = (exact + 1) * 2.0**-16
        rows += [(tap, output, abs(exact - tap) < 1 - slack) for tap in range(
            max(math.ceil(exact - 1 - slack), 0), math.floor(exact + 1 + slack) + 1)]
    source, target, is_read = map(torch.tensor, zip(*rows))
    position = (torch.tensor(float(span)) / steps * (target + shift) - shift).clamp(min=0)
    weight = (1 - (position - source).abs()).clamp(min=0)
    return source.clamp(max=inputs - 1), target, weight, is_read


def factors_of(scales: Sequence[Any]) -> list[Any]:
    """One for each axis at least. PyTorch 1.13 passes them as one list."""
    return [*(scales[0] if scales and isinstance(scales[0], list) else scales), None, None, None]


def resample(x: Tensor, shape: Sequence[int], align_corners: bool, scales: Sequence[Any],
             is_backward: bool) -> Tensor:
    terms, places = x, []
    for axis, scale in zip(range(2, x.dim()), factors_of(scales)):
        if is_backward:
            target, source, weight, is_read = taps(shape[axis], x.shape[axis], align_corners, scale)
        else:
            source, target, weight, is_read = taps(x.shape[axis], shape[axis], align_corners, scale)
        line = (-1, *[1] * (x.dim() - 1 - axis))
        terms = terms.index_select(axis, source)
        # A kernel may skip a tap of weight 0, so a NaN or an infinity there need not show.
        terms = torch.where(is_read.view(line) | terms.isfinite(), terms * weight.view(line),
                            torch.empty_like(terms))
        places.append(target.view(line))
    sums = torch.ops.aten.index_put(terms.new_zeros(shape), [None, None, *places], terms, True)
    return sums.to(x.dtype)


@composite(" ".join(NAMES))
def interpolate(x: Tensor, size: Any, align_corners: bool, *scales: Any) -> Tensor:
    size = size or [int(n * factor) for n, factor in zip(x.shape[2:], factors_of(scales))]
    return resample(x, [*x.shape[:2], *size], align_corners, scales, False)


@composite(" ".join(f"{name}_backward" for name in NAMES))
def interpolate_backward(grad: Tensor, size: Any, shape: Sequence[int], align_corners: bool,
                         *scales: Any) -> Tensor:
    return resample(grad, shape, align_corners, scales, True)
