"""A test case, and its random normal data."""
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Shapes = dict[str, tuple[int, ...]]


@dataclass
class Case:
    op: str
    scalars: dict[str, int]
    lists: dict[str, list[int]] = field(default_factory=dict)
    dtype: str = "f32"
    layout: str = "contiguous"
    threads: int = 1
    seed: int = 0

    def type_of(self, tensor: str) -> str:
        if self.dtype == "i8" and tensor in ("bias", "y0", "y"):
            return "i32"
        return "f32" if self.scalars.get("wide_output") and tensor in ("y0", "y") else self.dtype

    def out(self) -> list[int]:
        names = ("size", "pad_begin", "pad_end", "kernel", "dilation", "stride")
        return [(size + begin + end - dilation * (kernel - 1) - 1) // stride + 1
                for size, begin, end, kernel, dilation, stride
                in zip(*(self.lists[name] for name in names))]


def encode(values: Array, dtype: str) -> Array:
    """NumPy has no bf16, so its bits are held in uint16."""
    if dtype == "bf16":
        bits = values.astype(np.float32).view(np.uint32)
        rounded: Array = (bits + 0x7fff + (bits >> 16 & 1)) >> 16
        return rounded.astype(np.uint16)
    return values.astype({"f32": "f4", "f16": "f2", "i8": "i1", "i32": "i4"}[dtype])


def decode(stored: Array) -> Array:
    if stored.dtype == np.uint16:
        stored = (stored.astype(np.uint32) << 16).view(np.float32)
    return stored.astype(np.float64)


def input_shapes(case: Case) -> Shapes:
    p, lists = case.scalars, case.lists
    if case.op == "reflection_pad3d_grad":
        padded = [size + begin + end for size, begin, end
                  in zip(lists["size"], lists["pad_begin"], lists["pad_end"])]
        return {"dy": (p["batch"], p["channels"], *padded)}
    if case.op == "ms_deform_attn":
        heights, widths = lists["level_heights"], lists["level_widths"]
        points = (p["batch"], p["queries"], p["heads"], len(heights), p["points"])
        return {"value": (p["batch"], int(np.dot(heights, widths)), p["heads"], p["head_dim"]),
                "locations": (*points, 2), "weights": points}
    shapes = {"x": (p["batch"], p["in_channels"], *lists["size"]),
              "w": (p["out_channels"], p["in_channels"] // p["groups"], *lists["kernel"])}
    if p["bias"]:
        shapes["bias"] = (p["out_channels"],)
    if p.get("accumulate"):
        shapes["y0"] = (p["batch"], p["out_channels"], *case.out())
    if case.op == "deform_conv2d":
        taps = p["offset_groups"] * int(np.prod(lists["kernel"]))
        shapes["offset"] = (p["batch"], 2 * taps, *case.out())
        if p["mask"]:
            shapes["mask"] = (p["batch"], taps, *case.out())
    return shapes


def make_inputs(case: Case) -> dict[str, Array]:
    """Integers span the whole of i8, and about one location in five lies outside its image."""
    random = np.random.default_rng(case.seed)
    inputs = {}
    for name, shape in input_shapes(case).items():
        values: Array = (random.integers(-128, 128, shape) if case.dtype == "i8"
                         else random.standard_normal(shape))
        if name == "locations":
            values = 0.5 + 0.3 * values
        inputs[name] = encode(values, case.type_of(name))
    return inputs
