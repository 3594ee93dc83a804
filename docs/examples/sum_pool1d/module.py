"""sum_pool1d in NumPy, for docs/adding-an-operator.md."""
from typing import Any

import numpy as np

Array = Any

PROFILE = "dtype=f32,f16 layout=contiguous,strided"


def sum_pool1d(x: Array, kernel: tuple[int], stride: tuple[int], pad: tuple[int]) -> Array:
    padded = np.pad(x, [(0, 0), (0, 0), (pad[0], pad[0])], "constant")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (1, 1, kernel[0]))[..., 0, 0, :]
    return windows[:, :, ::stride[0]].sum(axis=-1, dtype=np.float32).astype(x.dtype)
