"""A Python target of the first release. The variant `torch` takes PyTorch's tensors."""
import json
import os

import numpy as np

VARIANT = os.environ["TILEDIFF_VARIANT"]
if VARIANT == "torch":
    TENSORS = "torch"
    PROFILE = "op=reflection_pad3d_grad dtype=bf16"
else:
    TENSORS = "numpy"
    PROFILE = """
        op=conv2d in_channels=1 out_channels=1 kernel=1 stride=1 pad_end=pad_begin  # a comment
        op=deform_conv2d dtype=f16 layout=strided; op=conv3d,reflection_pad3d_grad
    """
    FORK = True
VERSION = "frozen 1"
TUNING = "tile=16,32"


class Foreign:
    """As another library's array."""

    def __init__(self, array):
        self.array = array

    def __array__(self):
        return self.array


def conv2d(x, w, bias, y0, pad_begin, own_default=None):
    """Left out: groups and dilation, which stay 1, and pad_end, which the profile settles."""
    padded = np.pad(x, [(0, 0), (0, 0), *[(pad, pad) for pad in pad_begin]])
    addends = [addend for addend in (bias, y0) if addend is not None]
    return lambda: {"y": Foreign(sum(addends, padded * w))}


def conv3d(x, hints):
    print("what it printed")
    if hints["answer"] == "raise":
        raise ValueError("what it raised")
    return x.astype(np.float64)


def deform_conv2d(*, emit_samples, **arguments):
    """Declines, with all that it was handed as its reason."""
    def shown(value):
        if isinstance(value, np.ndarray):
            return [value.dtype.name, value.shape, value.strides]
        return repr(value)
    arguments.update(emit_samples=emit_samples, variant=VARIANT)
    raise NotImplementedError(json.dumps({name: shown(value) for name, value in arguments.items()}))


def reflection_pad3d_grad(dy, /):
    return dy.clone() if VARIANT == "torch" else np.asfortranarray(dy)
