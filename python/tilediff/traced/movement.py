"""Operators that copy elements, and those that add up copies.

PyTorch runs each on a tensor of positions in place of the values. Its result then says where every
element comes from, and position 0 stands for a zero that it filled in.
"""
from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ..rules import BYTES, REAL, NoRule, Reals, Rules
from .tensor import Traced, convert, freed, integers_of, make, primitive, read, values_of

aten = torch.ops.aten
Positions = NDArray[Any]


def numbered(shape: Sequence[int], first: int = 1) -> torch.Tensor:
    # In double, since some of these operators take only floats.
    return torch.arange(first, first + math.prod(shape), dtype=torch.float64).view(shape)


def as_positions(result: torch.Tensor) -> Positions:
    positions: Positions = result.numpy().astype(np.int64)
    return positions


def take(sources: Sequence[Reals], positions: Positions) -> Reals:
    pool = np.concatenate([np.zeros(1, BYTES), *(x.view(BYTES).ravel() for x in sources)])
    taken: Reals = pool.take(positions.ravel()).reshape(positions.shape)
    return taken.view(REAL)


def move(function: Callable[..., torch.Tensor], sources: Sequence[Reals]) -> Reals:
    firsts = np.cumsum([1, *(x.size for x in sources)]).tolist()
    result = function(*(numbered(x.shape, first) for x, first in zip(sources, firsts)))
    return take(sources, as_positions(result))


def add_up(rules: Rules, shape: Sequence[int], positions: Positions, terms: Reals,
           start: Reals | None = None) -> Reals:
    """Adds each term to the element at its position."""
    terms = np.broadcast_to(terms, positions.shape)
    if start is not None:
        positions = np.concatenate([np.arange(1, start.size + 1), positions.ravel()])
        terms = np.concatenate([start.ravel(), terms.ravel()])
    return rules.scatter_add(math.prod(shape) + 1, positions, terms)[1:].reshape(shape)


# ---- Copies

def rearrange(name: str, rules: Rules, x: Any, *args: Any, **kwargs: Any) -> Traced:
    return make(move(lambda at: getattr(aten, name)(at, *args, **kwargs), [read(rules, x)]),
                x.dtype)


def embed(name: str, rules: Rules, x: Any, part: Any, *args: Any, **kwargs: Any) -> Traced:
    return make(move(lambda *at: getattr(aten, name)(*at, *args, **kwargs),
                     [read(rules, x), read(rules, part)]), x.dtype)


PADS = [f"{kind}_pad{rank}d" for kind in ("reflection", "replication") for rank in (1, 2, 3)]
UPSAMPLINGS = [f"{kind}{rank}d" for kind in ("upsample_nearest", "_upsample_nearest_exact")
               for rank in (1, 2, 3)]
for each in PADS + UPSAMPLINGS + """flip roll repeat tril triu diag diag_embed im2col pixel_shuffle
        pixel_unshuffle channel_shuffle select_backward slice_backward diagonal_backward""".split():
    primitive(each)(functools.partial(rearrange, each))
for each in "slice_scatter select_scatter diagonal_scatter".split():
    primitive(each)(functools.partial(embed, each))


@primitive("clone lift_fresh_copy")
def clone(rules: Rules, x: Any, memory_format: Any = None) -> Traced:
    return make(read(rules, x).copy(), x.dtype)


@primitive("cat")
def cat(rules: Rules, tensors: Sequence[Any], dim: int = 0) -> Traced:
    dtype = functools.reduce(torch.promote_types, (x.dtype for x in tensors))
    return make(move(lambda *at: torch.cat(at, dim), [read(rules, x) for x in tensors]), dtype)


@primitive("constant_pad_nd")
def constant_pad(rules: Rules, x: Any, pad: Sequence[int], value: Any = 0) -> Traced:
    return make(move(lambda _, at: aten.constant_pad_nd(at, pad, 1),
                     [rules.constant([value]), read(rules, x)]), x.dtype)


# ---- Indexing. An index may be computed, as by argmax. Where correct kernels can differ on it,
# every element that it could affect is free.

def is_mask(index: Any) -> bool:
    return index is not None and index.dtype in (torch.bool, torch.uint8)


def known(mask: Any) -> Any:
    """A mask that decides a shape."""
    if isinstance(mask, Traced):
        return torch.from_numpy(values_of(mask, "indexing by a mask"))
    return mask


def sources_of(shape: Sequence[int], indices: Sequence[Any]) -> tuple[Positions, Any]:
    """The positions that x[indices] reads, and which of those are open."""
    first, second = [], []
    for index in indices:
        index = known(index) if is_mask(index) else index
        plain, is_open = integers_of(index)
        first.append(plain)
        # An open index picks the first element in one run and the last in the other.
        second.append(plain.long() - torch.from_numpy(is_open).long() if is_open.any() else plain)
    positions = as_positions(aten.index(numbered(shape), first))
    if all(a is b for a, b in zip(first, second)):
        return positions, np.False_
    return positions, positions != as_positions(aten.index(numbered(shape), second))


@primitive("index _unsafe_index")
def index(rules: Rules, x: Any, indices: Sequence[Any]) -> Traced:
    positions, is_open = sources_of(x.shape, indices)
    return make(freed(take([read(rules, x)], positions), is_open), x.dtype)


@primitive("masked_select")
def masked_select(rules: Rules, x: Any, mask: Any) -> Traced:
    return make(move(lambda at: at.masked_select(known(mask)), [read(rules, x)]), x.dtype)


@primitive("gather")
def gather(rules: Rules, x: Any, dim: int, index: Any, sparse_grad: bool = False) -> Traced:
    plain, is_open = integers_of(index)
    return make(freed(move(lambda at: at.gather(dim, plain), [read(rules, x)]), is_open), x.dtype)


def store(rules: Rules, x: Any, positions: Positions, values: Reals, accumulate: bool) -> Reals:
    if accumulate:
        return add_up(rules, x.shape, positions, values, read(rules, x))
    reals = read(rules, x).copy()
    reals.reshape(-1)[positions - 1] = values
    return reals


@primitive("index_put _unsafe_index_put _index_put_impl")
def index_put(rules: Rules, x: Any, indices: Sequence[Any], values: Any, accumulate: bool = False,
              unsafe: bool = False) -> Traced:
    new = convert(rules, read(rules, values), values.dtype, x.dtype)
    if len(indices) == 1 and is_mask(indices[0]) and new.size == 1 and not accumulate:
        mask = read(rules, indices[0])
        mask = mask.reshape(mask.shape + (1,) * (x.dim() - mask.ndim))
        return make(rules.apply("where", mask, new.reshape(()), read(rules, x)), x.dtype)
    positions, is_open = sources_of(x.shape, indices)
    return make(freed(store(rules, x, positions, new, accumulate), is_open.any()), x.dtype)


@primitive("masked_scatter")
def masked_scatter(rules: Rules, x: Any, mask: Any, source: Any) -> Traced:
    return make(move(lambda at, new: at.masked_scatter(known(mask), new),
                     [read(rules, x), read(rules, source)]), x.dtype)


@primitive("scatter")
def scatter(rules: Rules, x: Any, dim: int, index: Any, source: Any,
            reduce: str | None = None) -> Traced:
    if reduce not in (None, "add"):
        raise NoRule(f"there is no rule for aten.scatter with reduce={reduce!r}")
    plain, is_open = integers_of(index)
    values = read(rules, source)
    values = values[tuple(map(slice, index.shape))] if values.ndim else values
    reals = store(rules, x, as_positions(numbered(x.shape).gather(dim, plain)), values,
                  reduce == "add")
    if is_open.any():
        lines = is_open.any(dim, keepdims=True)
        room = [(0, 0 if axis == dim % x.dim() else n - lines.shape[axis])
                for axis, n in enumerate(x.shape)]
        reals = freed(reals, np.pad(lines, room))
    return make(reals, x.dtype)


primitive("scatter_add")(functools.partial(scatter, reduce="add"))


# ---- The gradient of a copy adds up the gradients of its copies.

def gather_back(rules: Rules, name: str, grad: Any, shape: Sequence[int], *args: Any) -> Traced:
    positions = as_positions(getattr(aten, name)(numbered(shape), *args))
    return make(add_up(rules, shape, positions, read(rules, grad)), grad.dtype)


def pad_backward(name: str, rules: Rules, grad: Any, x: Any, padding: Any) -> Traced:
    return gather_back(rules, name, grad, x.shape, padding)


def upsample_backward(name: str, rules: Rules, grad: Any, output_size: Any, input_size: Any,
                      *scales: Any) -> Traced:
    return gather_back(rules, name, grad, input_size, output_size, *scales)


for each in PADS:
    primitive(each + "_backward")(functools.partial(pad_backward, each))
for each in UPSAMPLINGS:
    primitive(each + "_backward")(functools.partial(upsample_backward, each))


@primitive("unfold_backward")
def unfold_backward(rules: Rules, grad: Any, shape: Sequence[int], *args: Any) -> Traced:
    return gather_back(rules, "unfold", grad, shape, *args)


@primitive("col2im")
def col2im(rules: Rules, columns: Any, size: Any, kernel: Any, *args: Any) -> Traced:
    shape = [*columns.shape[:-2], columns.shape[-2] // math.prod(kernel), *size]
    return gather_back(rules, "im2col", columns, shape, kernel, *args)
