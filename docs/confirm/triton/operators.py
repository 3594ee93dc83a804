"""The operators of the cases in this folder, which docs/library-faults.md describes.

Import them into a module, and give each a kernel: `group_norm.kernel(grad=True)(mine)`.
"""
import torch
import torch.nn.functional as F
from torch import Tensor

import tilediff

TENSORS = "torch"


@tilediff.operator("x[rows, g * c, n], w[g * c], b[g * c] -> y[rows, g * c, n]")
def group_norm(x: Tensor, w: Tensor, b: Tensor, g: int) -> Tensor:
    return torch.group_norm(x.float(), g, w.float(), b.float()).to(x.dtype)


@tilediff.operator("x[rows, k, n], w[n], b[n] -> y[rows, k, n]")
def layer_norm_3d(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return F.layer_norm(x, w.shape, w, b)


@tilediff.operator("x[rows, n, k] -> y[rows, k]: i64")
def argmax(x: Tensor) -> Tensor:
    return x.argmax(1)


@tilediff.operator("x[rows, n], t[rows]: i64 in 0..n-1 -> y[]")
def cross_entropy(x: Tensor, t: Tensor) -> Tensor:
    return F.cross_entropy(x.float(), t).to(x.dtype)


@tilediff.operator("p[rows, n] in 0.0..1.0, q[rows, n] in 0.0..1.0 -> y[]: f32")
def total_variation(p: Tensor, q: Tensor) -> Tensor:
    return (p - q.detach()).float().abs().sum() / (2 * len(p))
