"""The five operators in float64 NumPy."""
import numpy as np

from baselines.case import Array, Case

Tensors = dict[str, Array]


def apply_filters(case: Case, inputs: Tensors, patches: Array) -> Array:
    """`patches` is (batch, in_channels, taps..., out...)."""
    batch, groups = case.scalars["batch"], case.scalars["groups"]
    w = inputs["w"].reshape(groups, -1, inputs["w"][0].size)
    y: Array = (w @ patches.reshape(batch, groups, w.shape[2], -1)).reshape(batch, -1, *case.out())
    if "bias" in inputs:
        y += inputs["bias"].reshape(-1, *[1] * (y.ndim - 2))
    if "y0" in inputs:
        y += inputs["y0"]
    return y


def conv(case: Case, inputs: Tensors) -> Tensors:
    lists = case.lists
    x = np.pad(inputs["x"], [(0, 0), (0, 0), *zip(lists["pad_begin"], lists["pad_end"])])
    steps = [step * times for name in ("dilation", "stride")
             for step, times in zip(x.strides[2:], lists[name])]
    patches = np.lib.stride_tricks.as_strided(x, (*x.shape[:2], *lists["kernel"], *case.out()),
                                              (*x.strides[:2], *steps))
    return {"y": apply_filters(case, inputs, patches)}


def sample(images: Array, rows: Array, columns: Array) -> Array:
    """Images (n, height, width, channels) at points (n, count) give (n, count, channels)."""
    count, height, width, channels = images.shape
    total = np.zeros((*rows.shape, channels))
    for row in (np.floor(rows), np.floor(rows) + 1):
        for column in (np.floor(columns), np.floor(columns) + 1):
            inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
            weight = (1 - abs(rows - row)) * (1 - abs(columns - column)) * inside
            total += weight[..., None] * images[np.arange(count)[:, None],
                                                (row * inside).astype(int),
                                                (column * inside).astype(int)]
    return total


def deform_conv2d(case: Case, inputs: Tensors) -> Tensors:
    p, lists, out = case.scalars, case.lists, case.out()
    parts, window = p["batch"] * p["offset_groups"], (*lists["kernel"], *out)
    index = np.indices(window)
    offset = inputs["offset"].reshape(parts, *lists["kernel"], 2, *out)
    rows, columns = ((index[axis] * lists["dilation"][axis] - lists["pad_begin"][axis]
                      + index[2 + axis] * lists["stride"][axis]
                      + offset[:, :, :, axis]).reshape(parts, -1) for axis in (0, 1))
    images = inputs["x"].reshape(parts, -1, *lists["size"]).transpose(0, 2, 3, 1)
    samples = sample(images, rows, columns)
    if p["mask"]:
        mask = inputs["mask"].reshape(parts, -1, 1)
        samples *= 1 / (1 + np.exp(-mask)) if p["mask_sigmoid"] else mask
    samples = samples.transpose(0, 2, 1).reshape(p["batch"], p["in_channels"], *window)
    outputs = {"y": apply_filters(case, inputs, samples)}
    if p["emit_samples"]:
        outputs["samples"] = samples.transpose(0, 1, 4, 2, 5, 3).reshape(
            p["batch"], p["in_channels"], out[0] * window[0], out[1] * window[1])
    return outputs


def ms_deform_attn(case: Case, inputs: Tensors) -> Tensors:
    weights = inputs["weights"].transpose(0, 2, 1, 3, 4)
    batch, heads, queries, _, points = weights.shape
    if case.scalars["softmax"]:
        weights = np.exp(weights) / np.exp(weights).sum((3, 4), keepdims=True)
    y, start = np.zeros((batch, heads, queries, case.scalars["head_dim"])), 0
    for level, (height, width) in enumerate(zip(case.lists["level_heights"],
                                                case.lists["level_widths"])):
        images = inputs["value"][:, start:start + height * width].transpose(0, 2, 1, 3)
        at = inputs["locations"][:, :, :, level].swapaxes(1, 2).reshape(batch * heads, -1, 2)
        samples = sample(images.reshape(batch * heads, height, width, -1),
                         at[..., 1] * height - 0.5, at[..., 0] * width - 0.5)
        samples = samples.reshape(batch, heads, queries, points, -1)
        y += (samples * weights[:, :, :, level, :, None]).sum(3)
        start += height * width
    return {"y": y.swapaxes(1, 2).reshape(batch, queries, -1)}


def reflection_pad3d_grad(case: Case, inputs: Tensors) -> Tensors:
    dx = inputs["dy"]
    for axis, size in enumerate(case.lists["size"]):
        pads = (case.lists["pad_begin"][axis], case.lists["pad_end"][axis])
        falls_on = np.eye(size)[np.pad(np.arange(size), pads, "reflect")]
        dx = np.moveaxis(np.moveaxis(dx, 2 + axis, -1) @ falls_on, -1, 2 + axis)
    return {"dx": dx}


REFERENCES = {"conv2d": conv, "conv3d": conv, "deform_conv2d": deform_conv2d,
              "ms_deform_attn": ms_deform_attn, "reflection_pad3d_grad": reflection_pad3d_grad}
