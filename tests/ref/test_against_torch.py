"""The references against PyTorch, on seeded random cases with every parameter in use.

PyTorch computes in float64, for which it has plain loops and no CPU's own fast kernels.
"""
import json
import random

import pytest
import torch
import torch.nn.functional as F
from torchvision.ops import deform_conv2d

CASES = 40


def values(*shape, scale=1):
    """Floats that f32 holds exactly."""
    return (scale * torch.randn(shape, dtype=torch.float32)).double()


def flat_pads(params):
    """In the order of F.pad, from the last axis."""
    pairs = list(zip(params["pad_begin"], params["pad_end"]))
    return [pad for pair in reversed(pairs) for pad in pair]


def window(draw, axes, multiple=1):
    """The parameters and inputs that the convolutions share."""
    groups = draw(1, 3)
    p = {"batch": draw(1, 2), "groups": groups, "in_channels": groups * multiple * draw(1, 2),
         "out_channels": groups * draw(1, 3), "bias": draw(0, 1)}
    for name, low, high in [("kernel", 1, 3), ("stride", 1, 3), ("dilation", 1, 2),
                            ("pad_begin", 0, 3), ("pad_end", 0, 3)]:
        p[name] = [draw(low, high) for _ in range(axes)]
    p["size"] = [d * (k - 1) + draw(1, 4) for d, k in zip(p["dilation"], p["kernel"])]
    inputs = {"x": values(p["batch"], p["in_channels"], *p["size"]),
              "w": values(p["out_channels"], p["in_channels"] // groups, *p["kernel"])}
    if p["bias"]:
        inputs["bias"] = values(p["out_channels"])
    return p, inputs


def convolve(p, inputs):
    function = F.conv2d if len(p["size"]) == 2 else F.conv3d
    return function(F.pad(inputs["x"], flat_pads(p)), inputs["w"], inputs.get("bias"),
                    p["stride"], 0, p["dilation"], p["groups"])


def conv(draw, axes):
    p, inputs = window(draw, axes)
    y = convolve(p, inputs)
    p["accumulate"] = draw(0, 1)
    if p["accumulate"]:
        inputs["y0"] = values(*y.shape)
    return p, inputs, {"y": y + inputs.get("y0", 0)}


def deform(draw):
    offset_groups = draw(1, 2)
    p, inputs = window(draw, 2, offset_groups)
    p.update(offset_groups=offset_groups, mask=draw(0, 1))
    out, taps = convolve(p, inputs).shape[2:], offset_groups * p["kernel"][0] * p["kernel"][1]
    inputs["offset"] = values(p["batch"], 2 * taps, *out, scale=2)
    mask = None
    if p["mask"]:
        p["mask_sigmoid"] = draw(0, 1)
        inputs["mask"] = values(p["batch"], taps, *out)
        mask = inputs["mask"].sigmoid() if p["mask_sigmoid"] else inputs["mask"]
    y = deform_conv2d(F.pad(inputs["x"], flat_pads(p)), inputs["offset"], inputs["w"],
                      inputs.get("bias"), p["stride"], 0, p["dilation"], mask)
    return p, inputs, {"y": y}


def deformable_attention(draw):
    batch, queries, heads, dim, points, levels = (draw(1, 3) for _ in range(6))
    heights, widths = ([draw(1, 5) for _ in range(levels)] for _ in range(2))
    p = {"batch": batch, "queries": queries, "heads": heads, "head_dim": dim, "points": points,
         "level_heights": heights, "level_widths": widths, "softmax": draw(0, 1)}
    pixels = [h * w for h, w in zip(heights, widths)]
    value = values(batch, sum(pixels), heads, dim)
    locations = (1.4 * torch.rand(batch, queries, heads, levels, points, 2) - 0.2).double()
    weights = values(batch, queries, heads, levels, points)
    gains = weights.flatten(3).softmax(3).view_as(weights) if p["softmax"] else weights
    y = 0
    for level, image in enumerate(value.split(pixels, 1)):
        image = image.permute(0, 2, 3, 1).reshape(-1, dim, heights[level], widths[level])
        grid = 2 * locations[:, :, :, level].transpose(1, 2).flatten(0, 1) - 1
        samples = F.grid_sample(image, grid, align_corners=False).unflatten(0, (batch, heads))
        y = y + torch.einsum("nhdqp,nqhp->nqhd", samples, gains[:, :, :, level])
    return p, {"value": value, "locations": locations, "weights": weights}, {"y": y}


def pad_grad(draw):
    size = [draw(1, 4) for _ in range(3)]
    p = {"batch": draw(1, 2), "channels": draw(1, 3), "size": size,
         "pad_begin": [draw(0, n - 1) for n in size], "pad_end": [draw(0, n - 1) for n in size]}
    x = values(p["batch"], p["channels"], *size).requires_grad_()
    padded = F.pad(x, flat_pads(p), mode="reflect")
    dy = values(*padded.shape)
    padded.backward(dy)
    return p, {"dy": dy}, {"dx": x.grad}


def matmul(draw):
    p = {"batch": draw(1, 3), "m": draw(1, 11), "k": draw(1, 11), "n": draw(1, 5),
         "bias": draw(0, 1)}
    inputs = {"a": values(p["batch"], p["m"], p["k"]), "b": values(p["batch"], p["k"], p["n"])}
    if p["bias"]:
        inputs["bias"] = values(p["n"])
    return p, inputs, {"y": inputs["a"] @ inputs["b"] + inputs.get("bias", 0)}


def softmax(draw):
    p = {"rows": draw(1, 3), "n": draw(1, 20)}
    x = values(p["rows"], p["n"], scale=draw(1, 50))
    return p, {"x": x}, {"y": x.softmax(1)}


def norm_inputs(draw):
    """Some rows are small enough for eps to matter."""
    p = {"rows": draw(1, 3), "n": draw(2, 20), "eps": 2.0 ** -draw(10, 19)}
    return p, {"x": values(p["rows"], p["n"], scale=2.0 ** -draw(0, 8)), "w": values(p["n"])}


def layer_norm(draw):
    p, inputs = norm_inputs(draw)
    p["bias"] = draw(0, 1)
    if p["bias"]:
        inputs["bias"] = values(p["n"])
    y = F.layer_norm(inputs["x"], [p["n"]], inputs["w"], inputs.get("bias"), p["eps"])
    return p, inputs, {"y": y}


def rms_norm(draw):
    """Older releases of PyTorch lack it, but it is layer_norm over a row and its negative."""
    p, inputs = norm_inputs(draw)
    x, n = inputs["x"], p["n"]
    y = F.layer_norm(torch.cat([x, -x], 1), [2 * n], inputs["w"].repeat(2), None, p["eps"])
    return p, inputs, {"y": y[:, :n]}


def attention(draw):
    batch, heads, group, causal = draw(1, 2), draw(1, 2), draw(1, 3), draw(0, 1)
    m, d = draw(1, 5) if draw(0, 9) else draw(65, 70), draw(1, 5)
    n = draw(1, 5) + causal * (m - 1)
    q, k, v = (values(batch, h, rows, d) for h, rows in [(heads * group, m), *2 * [(heads, n)]])
    mask = torch.ones(m, n, dtype=torch.bool).tril(n - m if causal else n)
    scores = q @ k.repeat_interleave(group, 1).mT / d ** 0.5
    y = scores.masked_fill(~mask, -torch.inf).softmax(3) @ v.repeat_interleave(group, 1)
    p = {"batch": batch, "heads": heads, "group": group, "m": m, "n": n, "d": d, "causal": causal}
    return p, {"q": q, "k": k, "v": v}, {"y": y}


MAKERS = {"conv2d": lambda draw: conv(draw, 2), "conv3d": lambda draw: conv(draw, 3),
          "deform_conv2d": deform, "ms_deform_attn": deformable_attention,
          "reflection_pad3d_grad": pad_grad, "matmul": matmul, "softmax": softmax,
          "layer_norm": layer_norm, "rms_norm": rms_norm, "attention": attention}


def write(path, op, params, inputs, outputs):
    def listed(tensors):
        return {name: tensor.flatten().tolist() for name, tensor in tensors.items()}
    path.write_text(json.dumps({"op": op, "params": params, "inputs": listed(inputs),
                                "expect": listed(outputs)}))


@pytest.mark.parametrize("op", MAKERS)
def test_the_reference_agrees_and_refuses_a_changed_value(op, report, tmp_path):
    torch.manual_seed(1)
    draw = random.Random(1).randint
    (tmp_path / "right").mkdir()
    for number in range(CASES):
        params, inputs, outputs = MAKERS[op](draw)
        write(tmp_path / f"right/{number}.json", op, params, inputs, outputs)
    assert report(0, "replay", "right")["cases"] == CASES

    [(name, output)] = outputs.items()
    changed = output.flatten().clone()
    changed[0] += 0.01
    write(tmp_path / "wrong.json", op, params, inputs, {name: changed})
    [finding] = report(1, "replay", "wrong.json")["findings"]
    assert finding["kind"] == "reference"
