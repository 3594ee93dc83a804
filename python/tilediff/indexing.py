"""Reads and writes arrays of REAL at indices that were computed from floats, such as an argmax.

A key is NumPy's, and may hold arrays of REAL where NumPy takes integers. Where correct kernels can
disagree on an index, whatever it may reach is free.
"""
from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .rules import ANYTHING, REAL, Reals, Rules

Key = tuple[Any, ...]


def integers(x: Reals) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """The values, and which of them are certain, as in td_index. The others are given as 0."""
    certain = np.asarray((x["error"] == 0) & np.isfinite(x["value"]))
    return np.where(certain, x["value"], 0).astype(np.int64), certain


def axes_taken(part: Any) -> int:
    if part is None or part is Ellipsis:
        return 0
    is_mask = not isinstance(part, slice) and np.asarray(part).dtype == bool
    return np.ndim(part) if is_mask else 1


def resolved(shape: tuple[int, ...], key: Key) -> tuple[Key, list[int]]:
    """A plain key, and the axes on which it is in doubt. There, a doubtful index is one past the
    axis's end."""
    plain, doubtful, axis = list(key), [], 0
    for number, part in enumerate(key):
        if isinstance(part, np.ndarray) and part.dtype == REAL:
            index, certain = integers(part)
            if not certain.all():
                index = np.where(certain, np.arange(shape[axis])[index], shape[axis])
                doubtful.append(axis)
            plain[number] = index
        axis += len(shape) - sum(map(axes_taken, key)) if part is Ellipsis else axes_taken(part)
    return tuple(plain), doubtful


def extended(x: Reals, axes: list[int]) -> Reals:
    """A copy with one more element, which is free, along each of those axes."""
    y = np.full([n + (axis in axes) for axis, n in enumerate(x.shape)], ANYTHING, REAL)
    y[tuple(map(slice, x.shape))] = x
    return y


def copy_back(x: Reals, y: Reals, key: Key, axes: list[int]) -> None:
    """Undoes `extended` after a write to y[key], and frees what a doubtful index may have hit."""
    inside = tuple(map(slice, x.shape))
    hit = np.zeros(y.shape, bool)
    hit[key] = True
    hit[inside] = False
    for axis in axes:
        hit |= hit.take([-1], axis)
    x[...] = np.where(hit[inside], ANYTHING, y[inside])


def along_axis(shape: tuple[int, ...], index: Any, axis: int) -> Key:
    """The key of take_along_axis on an array of that shape."""
    key = list(np.indices(shape, sparse=True))
    key[axis] = index
    return tuple(key)


def take(x: Reals, key: Key) -> Reals:
    """x[key]"""
    key, doubtful = resolved(x.shape, key)
    y = (extended(x, doubtful) if doubtful else x)[key]
    return y if isinstance(y, np.ndarray) else np.array(y, REAL)


def put(x: Reals, key: Key, value: Reals) -> None:
    """x[key] = value"""
    key, doubtful = resolved(x.shape, key)
    y = extended(x, doubtful) if doubtful else x
    y[key] = value
    if doubtful:
        copy_back(x, y, key, doubtful)


def add_at(rules: Rules, x: Reals, key: Key, value: Reals) -> None:
    """x[key] += value, where an index may repeat and the terms come in any order."""
    key, doubtful = resolved(x.shape, key)
    y = extended(x, doubtful) if doubtful else x
    places = np.arange(y.size).reshape(y.shape)[key]
    targets, index = np.unique(np.ravel(places), return_inverse=True)
    terms = np.concatenate([y.flat[targets], np.broadcast_to(value, np.shape(places)).ravel()])
    y.flat[targets] = rules.scatter_add(
        len(targets), np.concatenate([np.arange(len(targets)), index]), terms)
    if doubtful:
        copy_back(x, y, key, doubtful)
