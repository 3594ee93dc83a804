"""The baselines' test cases: their shapes, their random normal data, and its layout in memory."""
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st
from numpy.typing import NDArray

Array = NDArray[Any]
Shapes = dict[str, tuple[int, ...]]
Pick = Callable[[int, int], int]  # draws an integer between two bounds, both included
MOST_WORK = 3_000_000  # multiply-adds, so that examples stay quick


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
        """A convolution's output size along each spatial axis."""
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


def types_of(op: str) -> list[str]:
    return ["f32", "f16", "bf16"] + (["i8"] if op in ("conv2d", "conv3d") else [])


def layouts_of(op: str) -> list[str]:
    return ["contiguous", "strided"] + ([] if op == "ms_deform_attn" else ["channels_last"])


def round_window(op: str, batch: int, channels: int, filters: int, groups: int, size: int,
                 kernel: int, stride: int) -> Case:
    axes = 3 if op == "conv3d" else 2
    own = ({"offset_groups": groups, "mask": int(kernel > 1), "mask_sigmoid": 0, "emit_samples": 0}
           if op == "deform_conv2d" else {"accumulate": 0, "wide_output": 0})
    lists = {"size": size // (axes - 1), "kernel": kernel, "stride": stride, "dilation": 1,
             "pad_begin": kernel // 2, "pad_end": kernel // 2}
    return Case(op, {"batch": batch, "in_channels": channels, "out_channels": filters,
                     "groups": groups, "bias": int(stride == 1), **own},
                {name: [value] * axes for name, value in lists.items()})


def round_shapes(op: str) -> list[Case]:
    """Five shapes of the kind that hand-written tests use: mostly powers of two."""
    if op == "reflection_pad3d_grad":
        return [Case(op, {"batch": batch, "channels": channels},
                     {"size": [size] * 3, "pad_begin": [pad] * 3, "pad_end": [pad] * 3})
                for batch, channels, size, pad in
                [(1, 1, 4, 1), (2, 4, 8, 1), (1, 16, 16, 2), (2, 2, 32, 4), (1, 1, 64, 1)]]
    if op == "ms_deform_attn":
        return [Case(op, {"batch": batch, "queries": queries, "heads": heads, "head_dim": head_dim,
                          "points": points, "softmax": 0},
                     {"level_heights": levels, "level_widths": levels})
                for batch, queries, heads, head_dim, points, levels in
                [(1, 2, 2, 2, 2, [4, 2]), (1, 16, 4, 16, 4, [8]), (2, 64, 8, 32, 4, [16, 8]),
                 (1, 128, 8, 32, 4, [32, 16, 8, 4]), (4, 32, 4, 64, 8, [16, 8])]]
    return [round_window(op, *row) for row in
            [(1, 16, 16, 1, 16, 3, 1), (2, 32, 64, 1, 16, 1, 1), (1, 16, 32, 1, 32, 3, 2),
             (2, 32, 32, 4, 16, 3, 1), (1, 64, 64, 1, 8, 3, 1)]]


def round_cases(op: str) -> list[Case]:
    return [replace(case, dtype=dtype) for case in round_shapes(op) for dtype in types_of(op)]


def draw_window(op: str, dtype: str, pick: Pick) -> Case:
    axes, largest, widest = (3, 12, 3) if op == "conv3d" else (2, 36, 7)
    groups, per_group = pick(1, 4), pick(1, 40)
    p = {"batch": pick(1, 3), "groups": groups, "in_channels": groups * per_group,
         "out_channels": groups * pick(1, 40), "bias": pick(0, 1)}
    spans = {"kernel": (1, widest), "stride": (1, 3), "dilation": (1, 3), "pad_begin": (0, 3),
             "pad_end": (0, 3)}
    lists = {name: [pick(*span) for _ in range(axes)] for name, span in spans.items()}
    lists["size"] = [pick(max(1, dilation * (kernel - 1) + 1 - begin - end), largest)
                     for kernel, _, dilation, begin, end in zip(*lists.values())]
    if op == "deform_conv2d":
        divisors = [n for n in range(1, 9) if p["in_channels"] % n == 0]
        p.update(offset_groups=divisors[pick(0, len(divisors) - 1)], mask=pick(0, 1),
                 emit_samples=pick(0, 1))
        p["mask_sigmoid"] = pick(0, p["mask"])
    else:
        p.update(accumulate=pick(0, 1), wide_output=pick(0, int("16" in dtype)))
    case = Case(op, p, lists)
    assume(math.prod([p["batch"], p["out_channels"], per_group, *lists["kernel"], *case.out()])
           <= MOST_WORK)
    return case


def draw_attention(op: str, pick: Pick) -> Case:
    levels = pick(1, 4)
    return Case(op, {"batch": pick(1, 3), "queries": pick(1, 70), "heads": pick(1, 8),
                     "head_dim": pick(1, 70), "points": pick(1, 8), "softmax": pick(0, 1)},
                {name: [pick(1, 20) for _ in range(levels)]
                 for name in ("level_heights", "level_widths")})


def draw_padding(op: str, pick: Pick) -> Case:
    size = [pick(1, largest) for largest in (12, 36, 70)]
    pads = {name: [pick(0, extent - 1) for extent in size] for name in ("pad_begin", "pad_end")}
    return Case(op, {"batch": pick(1, 3), "channels": pick(1, 8)}, {"size": size, **pads})


@st.composite
def drawn_cases(draw: st.DrawFn, op: str) -> Case:
    def pick(low: int, high: int) -> int:
        return draw(st.integers(low, high))

    dtype = draw(st.sampled_from(types_of(op)))
    case = (draw_window(op, dtype, pick) if "conv" in op
            else draw_attention(op, pick) if op == "ms_deform_attn" else draw_padding(op, pick))
    return replace(case, dtype=dtype, layout=draw(st.sampled_from(layouts_of(op))),
                   threads=pick(1, 4), seed=pick(0, 2**32 - 1))
