"""Convolutions and pooling, with their gradients: windows, and then a product or a reduction.

Along one axis, the windows are a table: entry [o, k] is the input coordinate that tap k of output
o reads, or -1 for padding.
"""
from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ..rules import BYTES, REAL, Reals, Rules
from .movement import add_up
from .tensor import Traced, freed, integers_of, make, primitive, read

Taps = NDArray[Any]


def per_axis(values: Any, rank: int) -> list[int]:
    given: list[int] = [values] if isinstance(values, int) else list(values)
    return given * rank if len(given) == 1 else given


def inside(coordinates: Taps, size: int) -> Taps:
    return np.where((coordinates >= 0) & (coordinates < size), coordinates, -1)


def sliding(size: int, kernel: int, stride: int, padding: int, dilation: int,
            ceil_mode: bool = False) -> Taps:
    """Coordinates that may still lie outside the input."""
    room = size + 2 * padding - dilation * (kernel - 1) - 1
    count = (room + (stride - 1 if ceil_mode else 0)) // stride + 1
    if ceil_mode and (count - 1) * stride >= size + padding:
        count -= 1
    if count < 1:
        raise ValueError(f"a window of {kernel} with dilation {dilation} does not fit in an axis "
                         f"of {size} with padding {padding}")
    return np.arange(count)[:, None] * stride - padding + np.arange(kernel) * dilation


def transposed(count: int, size: int, kernel: int, stride: int, padding: int,
               dilation: int) -> Taps:
    """For each of `count` coordinates, which of `size` sliding windows has it under each tap."""
    if count < 1:
        raise ValueError(f"a transposed convolution's output would have an axis of {count}")
    start = np.arange(count)[:, None] + padding - np.arange(kernel) * dilation
    return inside(np.where(start % stride == 0, start // stride, -1), size)


def adaptive(size: int, count: int) -> Taps:
    starts, ends = np.arange(count) * size // count, -(-np.arange(1, count + 1) * size // count)
    coordinates = starts[:, None] + np.arange((ends - starts).max())
    return np.where(coordinates < ends[:, None], coordinates, -1)


def combined(tables: Sequence[Taps], sizes: Sequence[int]) -> Taps:
    """The table for several axes, flattened into one."""
    flat = np.zeros((1, 1), np.int64)
    for table, size in zip(tables, sizes):
        outer, inner = flat[:, None, :, None], table[None, :, None, :]
        flat = np.where((outer < 0) | (inner < 0), -1, outer * size + inner)
        flat = flat.reshape(flat.shape[0] * flat.shape[1], flat.shape[2] * flat.shape[3])
    return flat


def windows(x: Reals, tables: Sequence[Taps], padding: Reals | None = None) -> Reals:
    """x[..., spatial axes] as [..., output, tap]."""
    leading, sizes = x.shape[:-len(tables)], x.shape[-len(tables):]
    padded = np.zeros((*leading, math.prod(sizes) + 1), BYTES)
    padded[..., :-1] = x.view(BYTES).reshape(*leading, math.prod(sizes))
    if padding is not None:
        padded[..., -1] = padding.view(BYTES)
    return padded.take(combined(tables, sizes), -1).view(REAL)


# ---- Convolutions

def columns(x: Reals, tables: Sequence[Taps], groups: int) -> Reals:
    """x[batch, channel, ...] as [group, channel and tap, batch and output]."""
    patches = windows(x, tables).view(BYTES)
    batch, channels, outputs, taps = patches.shape
    patches = patches.transpose(1, 3, 0, 2)
    return patches.reshape(groups, channels // groups * taps, batch * outputs).view(REAL)


def correlate(rules: Rules, x: Reals, w: Reals, tables: Sequence[Taps], groups: int) -> Reals:
    if x.shape[1] != w.shape[1] * groups or w.shape[0] % groups:
        raise ValueError(f"weights of shape {w.shape} in {groups} groups do not suit an input of "
                         f"shape {x.shape}")
    rows = w.reshape(groups, w.shape[0] // groups, math.prod(w.shape[1:]))
    y = rules.matmul(rows, columns(x, tables, groups))
    return y.reshape(w.shape[0], x.shape[0], *map(len, tables)).swapaxes(0, 1)


class Convolution:
    """A convolution that is not transposed, as three products of two tensors each."""

    def __init__(self, rules: Rules, kernel: Sequence[int], stride: Any, padding: Any,
                 dilation: Any, groups: int) -> None:
        self.rules, self.kernel, self.groups = rules, kernel, groups
        self.axes = list(zip(kernel, *(per_axis(x, len(kernel))
                                       for x in (stride, padding, dilation))))

    def tables(self, x: Reals) -> list[Taps]:
        return [inside(sliding(n, *axis), n) for n, axis in zip(x.shape[2:], self.axes)]

    def output(self, x: Reals, w: Reals) -> Reals:
        return correlate(self.rules, x, w, self.tables(x), self.groups)

    def input(self, y: Reals, w: Reals, sizes: Sequence[int]) -> Reals:
        tables = [transposed(count, n, *axis)
                  for count, n, axis in zip(sizes, y.shape[2:], self.axes)]
        groups, (outputs, inputs) = self.groups, w.shape[:2]
        w = w.reshape(groups, outputs // groups, *w.shape[1:]).swapaxes(1, 2)
        w = w.reshape(groups * inputs, outputs // groups, *self.kernel)
        # Coordinates a stride apart meet the same taps, and only those add to their error. But a
        # kernel may multiply the other taps by zeros, which shows if a weight is not finite.
        is_finite = np.isfinite(w["value"] + w["error"]).all()
        steps = [stride if is_finite else 1 for _, stride, _, _ in self.axes]
        x = np.empty((len(y), len(w), *sizes), REAL)
        for firsts in np.ndindex(*np.minimum(steps, sizes)):
            part: list[Any] = [slice(first, None, step) for first, step in zip(firsts, steps)]
            taps = [np.flatnonzero((first + pad - np.arange(kernel) * dilation) % step == 0)
                    for first, step, (kernel, _, pad, dilation) in zip(firsts, steps, self.axes)]
            chosen: list[Any] = [..., *np.ix_(*taps)]
            x[(..., *part)] = correlate(
                self.rules, y, w[tuple(chosen)],
                [table[rows][:, each] for table, rows, each in zip(tables, part, taps)], groups)
        return x

    def weights(self, x: Reals, y: Reals) -> Reals:
        # A transposed convolution's output padding can leave room for windows that y lacks.
        tables = [table[:n] for table, n in zip(self.tables(x), y.shape[2:])]
        patches = columns(x, tables, self.groups)
        rows = y.swapaxes(0, 1).reshape(self.groups, y.shape[1] // self.groups, patches.shape[2])
        return self.rules.matmul(rows, patches.swapaxes(1, 2)).reshape(
            y.shape[1], x.shape[1] // self.groups, *self.kernel)


@primitive("convolution _convolution")
def convolution(rules: Rules, x: Any, w: Any, bias: Any, stride: Any, padding: Any, dilation: Any,
                is_transposed: bool, output_padding: Any, groups: int, *tuning: Any) -> Traced:
    conv = Convolution(rules, w.shape[2:], stride, padding, dilation, groups)
    if is_transposed:
        sizes = [(n - 1) * s - 2 * p + d * (k - 1) + 1 + extra for n, (k, s, p, d), extra
                 in zip(x.shape[2:], conv.axes, per_axis(output_padding, x.dim() - 2))]
        y = conv.input(read(rules, x), read(rules, w), sizes)
    else:
        y = conv.output(read(rules, x), read(rules, w))
    if bias is not None:
        y = rules.apply("add", y, read(rules, bias).reshape(-1, *[1] * (x.dim() - 2)))
    return make(y, x.dtype)


@primitive("convolution_backward")
def convolution_backward(rules: Rules, grad: Any, x: Any, w: Any, bias_sizes: Any, stride: Any,
                         padding: Any, dilation: Any, is_transposed: bool, output_padding: Any,
                         groups: int, wanted: Sequence[bool]) -> tuple[Traced | None, ...]:
    conv = Convolution(rules, w.shape[2:], stride, padding, dilation, groups)
    dy, inputs, weights = read(rules, grad), read(rules, x), read(rules, w)
    dx = dw = db = None
    if wanted[0] and is_transposed:
        dx = conv.output(dy, weights)[tuple(map(slice, x.shape))]
    elif wanted[0]:
        dx = conv.input(dy, weights, x.shape[2:])
    if wanted[1]:
        dw = conv.weights(dy, inputs) if is_transposed else conv.weights(inputs, dy)
    if wanted[2]:
        db = rules.reduce("sum", dy, (0, *range(2, dy.ndim)))
    return tuple(None if each is None else make(each, x.dtype) for each in (dx, dw, db))


# ---- Pooling

def pooling(x: Any, rank: int, kernel: Any, stride: Any = (), padding: Any = 0, dilation: Any = 1,
            ceil_mode: bool = False) -> list[Taps]:
    settings = (per_axis(each, rank) for each in (kernel, stride or kernel, padding, dilation))
    return [sliding(n, k, s, p, d, ceil_mode) for n, k, s, p, d in zip(x.shape[-rank:], *settings)]


def pooled(x: Any, tables: Sequence[Taps]) -> tuple[int, ...]:
    return (*x.shape[:-len(tables)], *map(len, tables))


def spread(rules: Rules, x: Any, tables: Sequence[Taps], terms: Reals) -> Reals:
    """Adds terms[..., output, tap] to the elements of x that the taps read."""
    flat = combined(tables, x.shape[-len(tables):])
    plane = math.prod(x.shape[-len(tables):])
    firsts = np.arange(math.prod(x.shape[:-len(tables)])).reshape(*x.shape[:-len(tables)], 1, 1)
    return add_up(rules, x.shape, np.where(flat < 0, 0, 1 + firsts * plane + flat), terms)


def average_windows(x: Any, rank: int, kernel: Any, stride: Any = (), padding: Any = 0,
                    ceil_mode: bool = False, count_include_pad: bool = True,
                    divisor_override: int | None = None) -> tuple[list[Taps], Taps]:
    """The tables, and each output's divisor."""
    tables, divisors = [], np.ones(1, np.int64)
    for table, n, pad in zip(pooling(x, rank, kernel, stride, padding, 1, ceil_mode),
                             x.shape[-rank:], per_axis(padding, rank)):
        tables.append(inside(table, n))
        counted = table < n + pad if count_include_pad else tables[-1] >= 0
        divisors = np.outer(divisors, counted.sum(1)).ravel()
    return tables, np.full_like(divisors, divisor_override) if divisor_override else divisors


def adaptive_windows(x: Any, counts: Sequence[int]) -> tuple[list[Taps], Taps]:
    sizes = x.shape[-len(counts):]
    tables = [adaptive(n, count) for n, count in zip(sizes, counts)]
    return tables, (combined(tables, sizes) >= 0).sum(1)


def average(rules: Rules, x: Any, tables: Sequence[Taps], divisors: Taps) -> Traced:
    patches = windows(read(rules, x), tables)
    y = rules.reduce("mean", patches, -1)
    if (divisors != patches.shape[-1]).any():
        y = rules.apply("mul", y, rules.lift("constant", patches.shape[-1] / divisors))
    return make(y.reshape(pooled(x, tables)), x.dtype)


def average_backward(rules: Rules, grad: Any, x: Any, tables: Sequence[Taps],
                     divisors: Taps) -> Traced:
    dy = read(rules, grad).reshape(*x.shape[:-len(tables)], len(divisors))
    return make(spread(rules, x, tables,
                       rules.apply("div", dy, rules.constant(divisors))[..., None]), x.dtype)


def largest(rules: Rules, x: Any, tables: Sequence[Taps]) -> tuple[Traced, Traced]:
    sizes = x.shape[-len(tables):]
    # Padding goes last in each window, so that it loses a tie with a real minus infinity.
    tables = [np.take_along_axis(table, np.argsort(table < 0, 1, kind="stable"), 1)
              for table in map(inside, tables, sizes)]
    patches = windows(read(rules, x), tables, rules.constant(-math.inf))
    taps, is_open = integers_of(make(rules.reduce("argmax", patches, -1), torch.int64))
    flat = combined(tables, sizes)
    indices = freed(rules.constant(flat[np.arange(len(flat)), taps.numpy()]), is_open)
    return (make(rules.reduce("largest", patches, -1).reshape(pooled(x, tables)), x.dtype),
            make(indices.reshape(pooled(x, tables)), torch.int64))


def largest_backward(rules: Rules, grad: Any, x: Any, tables: Sequence[Taps],
                     indices: Any) -> Traced:
    """Each tap gets the gradient if it won. Where the winner is open, it may or may not have."""
    sizes = x.shape[-len(tables):]
    tables = list(map(inside, tables, sizes))
    flat = combined(tables, sizes)
    shape = (*x.shape[:-len(tables)], len(flat), 1)
    has_won = rules.apply("equal", read(rules, indices).reshape(shape), rules.constant(flat))
    terms = rules.apply("where", has_won, read(rules, grad).reshape(shape), rules.constant(0))
    return make(spread(rules, x, tables, terms), x.dtype)


def avg_pool(rank: int, rules: Rules, x: Any, *settings: Any) -> Traced:
    return average(rules, x, *average_windows(x, rank, *settings))


def avg_pool_backward(rank: int, rules: Rules, grad: Any, x: Any, *settings: Any) -> Traced:
    return average_backward(rules, grad, x, *average_windows(x, rank, *settings))


def adaptive_avg_pool(rank: int, rules: Rules, x: Any, counts: Any) -> Traced:
    return average(rules, x, *adaptive_windows(x, per_axis(counts, rank)))


def adaptive_avg_pool_backward(rank: int, rules: Rules, grad: Any, x: Any) -> Traced:
    return average_backward(rules, grad, x, *adaptive_windows(x, grad.shape[-rank:]))


def max_pool(rank: int, rules: Rules, x: Any, *settings: Any) -> tuple[Traced, Traced]:
    return largest(rules, x, pooling(x, rank, *settings))


def max_pool_backward(rank: int, rules: Rules, grad: Any, x: Any, *settings: Any) -> Traced:
    return largest_backward(rules, grad, x, pooling(x, rank, *settings[:-1]), settings[-1])


def adaptive_max_pool(rank: int, rules: Rules, x: Any, counts: Any) -> tuple[Traced, Traced]:
    return largest(rules, x, adaptive_windows(x, per_axis(counts, rank))[0])


def adaptive_max_pool_backward(rank: int, rules: Rules, grad: Any, x: Any, indices: Any) -> Traced:
    return largest_backward(rules, grad, x, adaptive_windows(x, grad.shape[-rank:])[0], indices)


POOLS: dict[str, tuple[Any, Any]] = {
    "avg_pool{}d": (avg_pool, avg_pool_backward),
    "_adaptive_avg_pool{}d": (adaptive_avg_pool, adaptive_avg_pool_backward),
    "max_pool{}d_with_indices": (max_pool, max_pool_backward),
    "adaptive_max_pool{}d": (adaptive_max_pool, adaptive_max_pool_backward)}
for pattern, (forward, backward) in POOLS.items():
    for each in 2, 3:
        primitive(pattern.format(each))(functools.partial(forward, each))
        primitive(pattern.format(each) + "_backward")(functools.partial(backward, each))
