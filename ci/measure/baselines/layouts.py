"""Logical arrays, laid out as docs/data.md describes."""
import numpy as np

from baselines.case import Array, Case


def permuted(array: Array, order: list[int]) -> Array:
    """The same array, with its axes stored in the given order."""
    return array.transpose(order).copy().transpose(np.argsort(order))


def strided(array: Array, random: np.random.Generator) -> Array:
    """A permuted view, with one axis stepped or sliced from a longer one."""
    axis, step, skip = (int(random.integers(*span)) for span in ((0, array.ndim), (1, 3), (0, 3)))
    shape = list(array.shape)
    shape[axis] = shape[axis] * step + skip
    whole = permuted(np.zeros(shape, array.dtype), list(random.permutation(array.ndim)))
    view: Array = whole[(slice(None),) * axis + (slice(skip, None, step),)]
    view[...] = array
    return view


def lay_out(case: Case, tensors: dict[str, Array], are_inputs: bool) -> dict[str, Array]:
    random = np.random.default_rng(case.seed)
    placed = {}
    for name, array in tensors.items():
        if case.layout == "channels_last" and array.ndim in (4, 5):
            placed[name] = permuted(array, [0, *range(2, array.ndim), 1])
        elif case.layout == "strided" and are_inputs:
            placed[name] = strided(array, random)
        else:
            placed[name] = array.copy()
    return placed
