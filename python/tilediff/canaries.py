"""Memory with canaries on both sides, for the arrays that the harness does not place itself.

This file is copied into emitted tests, as tensors.py is.
"""
from __future__ import annotations

import ctypes
import mmap
from typing import Any

import numpy as np

# Bytes on each side. A wrong mask overruns by up to a tile, which may be many rows. In host memory
# a read-only fence follows the canaries, so that a write beyond them stops the process.
HOST_MARGIN, FENCE, DEVICE_MARGIN = 1 << 16, 1 << 22, 1 << 20

# (poison, canary) by an element's size, or by its type where that needs other NaNs. The poisons
# are those of core/dtype.c. The canaries are signalling NaNs, as in oracle/guard.c.
POISON_BYTE, OTHER_POISON_BYTE = 0x5b, 0x25
PATTERNS = {1: (POISON_BYTE, 0x70), 2: (0x7ed5, 0x7d70), 4: (0x7fd1ed1f, 0x7fa5c3f0),
            8: (0x5ad1ed1f5ad1ed1f, 0x7ff5c3f07fa5c3f0), "bfloat16": (0x7fd5, 0x7fb0),
            "float64": (0x7ffa3da3e0000000, 0x7ff5c3f07fa5c3f0)}


def span_of(shape: Any, strides: Any) -> int:
    """The distance from an array's first element to its last, in the unit of the strides."""
    return int(sum((size - 1) * stride for size, stride in zip(shape, strides)))


def is_far(shape: Any, strides: Any) -> bool:
    """Whether an array may be a far view, whose gaps must not be touched. Strides count elements,
    and the limits are those of core/layout.h for the widest type."""
    axes = sorted((stride, size) for size, stride in zip(shape, strides) if size > 1)
    span = span_of(shape, strides)
    if 0 in shape or span < 1 << 27:
        return False
    stride, size = axes[-1]
    return bool(size * stride - span > 1 << 15)


def map_fenced(size: int) -> Any:
    """At least `size` bytes with HOST_MARGIN on each side, between two fences."""
    size = -(-size // HOST_MARGIN) * HOST_MARGIN + 2 * HOST_MARGIN
    whole = np.frombuffer(mmap.mmap(-1, size + 2 * FENCE, flags=mmap.MAP_PRIVATE), np.uint8)
    for fence in whole[:FENCE], whole[-FENCE:]:
        if ctypes.CDLL(None).mprotect(ctypes.c_void_p(fence.ctypes.data), FENCE, mmap.PROT_READ):
            raise MemoryError("cannot protect the memory around an array")
    return whole[FENCE:-FENCE]


class Block:
    """An array's elements between canaries. `bits` is all of it, as NumPy or PyTorch integers."""

    def __init__(self, bits: Any, first: int, count: int, dtype: str, serial: int) -> None:
        self.bits, self.name, self.origin = bits, "an array", ""
        self.size = bits.itemsize if isinstance(bits, np.ndarray) else bits.element_size()
        self.below, self.elements = bits[:first], bits[first:first + count]
        self.above = bits[first + count:]
        self.poison, canary = PATTERNS.get(dtype) or PATTERNS[self.size]
        self.canary = canary + serial % 16  # so that a copy past the ends of two arrays shows
        self.below[:] = self.above[:] = self.canary

    def label(self, name: str) -> str:
        return f"{name} ({self.origin})" if self.origin else name

    def stray_write(self) -> str:
        """Describes the changed canary nearest to the array, if any, and restores them all."""
        if not ((self.above != self.canary).any() or (self.below != self.canary).any()):
            return ""
        above, below = ((side != self.canary).tolist() for side in (self.above, self.below))
        self.below[:] = self.above[:] = self.canary
        where, changed = ("past the end", above) if any(above) else ("before the start",
                                                                     below[::-1])
        count = changed.index(True) + 1
        return (f"write {count} element{'s' * (count > 1)} ({count * self.size} "
                f"byte{'s' * (count * self.size > 1)}) {where}")


class Lease:
    """The base of every view of a host block's elements, which lives as long as any of them."""

    def __init__(self, block: Block) -> None:
        self.bits = block.bits
        self.__array_interface__ = block.elements.__array_interface__
