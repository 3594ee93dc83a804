"""Operators in terms of simpler ones, where PyTorch has no decomposition that suits a bound."""
from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from ..rules import NoRule
from .tensor import Traced, composite

aten = torch.ops.aten

# ---- Elementwise

composite("relu")(lambda x: x.clamp(min=0))
composite("clamp_max")(lambda x, limit: x.clamp(max=limit))
composite("hardtanh")(lambda x, low=-1, high=1: x.clamp(low, high))
composite("rsub")(lambda a, b, alpha=1: aten.sub(b, a, alpha=alpha))
composite("floor_divide")(lambda a, b: torch.div(a, b, rounding_mode="floor"))
composite("hardshrink_backward softshrink_backward")(
    lambda grad, x, threshold: grad.masked_fill(x.abs() <= threshold, 0))
composite("zero")(torch.zeros_like)


@composite("rrelu_with_noise")
def rrelu(x: Tensor, noise: Tensor, low: float = 1 / 8, high: float = 1 / 3, training: bool = False,
          generator: Any = None) -> Tensor:
    if training:
        raise NoRule("rrelu is random in training: put the module in eval mode")
    return aten.leaky_relu(x, (low + high) / 2)


@composite("fill")
def fill(x: Tensor, value: Any) -> Tensor:
    if isinstance(value, Tensor):
        return torch.empty_like(x).copy_(value)
    return torch.full_like(x, value)


@composite("copy")
def copy(x: Tensor, source: Tensor, non_blocking: bool = False) -> Tensor:
    return torch.empty_like(x).copy_(source)


@composite("elu_backward")
def elu_backward(grad: Tensor, alpha: float, scale: float, input_scale: float, is_result: bool,
                 x: Tensor) -> Tensor:
    """PyTorch 1.13's decomposition is wrong after an update in place."""
    below = x + alpha * scale if is_result else alpha * scale * (x * input_scale).exp()
    return grad * torch.where(x <= 0, input_scale * below, scale)


composite("is_same_size")(lambda a, b: a.shape == b.shape)

# ---- Products. PyTorch decomposes the first two into sums, whose operands no matrix unit rounds.

composite("mv")(lambda a, x: a.mm(x[:, None])[:, 0])
composite("_int_mm")(lambda a, b: a.int().mm(b.int()))
composite("dot vdot")(lambda a, b: a[None].mm(b[:, None])[0, 0].clone())


@composite("addmm baddbmm addmv")
def add_product(start: Tensor, a: Tensor, b: Tensor, beta: Any = 1, alpha: Any = 1) -> Tensor:
    product = a @ b if alpha == 1 else alpha * (a @ b)
    return product if beta == 0 else product.add(start, alpha=beta)


# ---- Indexing

def along(dim: int, x: Tensor, index: Tensor) -> tuple[Tensor, list[Tensor | None]]:
    """The first two arguments of aten.index. A single value counts as a vector."""
    x = torch.atleast_1d(x)
    return x, [*[None] * (dim % x.dim()), index.long().reshape(-1)]


@composite("index_select")
def index_select(x: Tensor, dim: int, index: Tensor) -> Tensor:
    y = aten.index(*along(dim, x, index))
    return y if x.dim() else y.view(())


@composite("index_copy")
def index_copy(x: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    return aten.index_put(*along(dim, x, index), source).view(x.shape)


@composite("index_add")
def index_add(x: Tensor, dim: int, index: Tensor, source: Tensor, alpha: Any = 1) -> Tensor:
    terms = source if alpha == 1 else alpha * source
    return aten.index_put(*along(dim, x, index), terms, True).view(x.shape)


composite("embedding")(lambda table, index, *for_gradients: table.index_select(
    0, index.reshape(-1)).view(*index.shape, table.shape[1]))


@composite("scatter_reduce")
def scatter_reduce(x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str,
                   include_self: bool = True) -> Tensor:
    if reduce != "sum":
        raise NoRule(f"there is no rule for aten.scatter_reduce with reduce={reduce!r}")
    return (x if include_self else x.scatter(dim, index, 0)).scatter_add(dim, index, source)


@composite("topk")
def topk(x: Tensor, k: int, dim: int = -1, largest: bool = True,
         is_sorted: bool = True) -> tuple[Tensor, ...]:
    if not is_sorted:
        raise NoRule("topk with sorted=False may give its results in any order")
    return tuple(each.narrow(dim, 0, k).clone() if x.dim() else each
                 for each in x.sort(dim, largest))


# ---- Statistics

@composite("var_mean")
def var_mean(x: Tensor, dim: Any = None, *, correction: Any = None,
             keepdim: bool = False) -> tuple[Tensor, Tensor]:
    return (aten.var.correction(x, dim, correction=correction, keepdim=keepdim),
            aten.mean.dim(x, dim or [], keepdim))


@composite("native_batch_norm")
def batch_norm(x: Tensor, weight: Tensor | None, bias: Tensor | None, running_mean: Any,
               running_var: Any, training: bool, momentum: float,
               eps: float) -> tuple[Tensor, Tensor, Tensor]:
    """A module's running statistics stay as they are, so that every case sees the same module."""
    mean, variance = running_mean, running_var
    if training:
        variance, mean = var_mean(x, [0, *range(2, x.dim())], correction=0)
        count = x.numel() // x.shape[1]
        if isinstance(running_mean, Traced):
            running_mean.copy_(momentum * mean + (1 - momentum) * running_mean)
        if isinstance(running_var, Traced):
            running_var.copy_(momentum * variance * count / (count - 1) +
                              (1 - momentum) * running_var)
    shape, rstd = (-1, *[1] * (x.dim() - 2)), (variance + eps).rsqrt()
    y = (x - mean.view(shape)) * rstd.view(shape)
    y = y if weight is None else y * weight.view(shape)
    y = y if bias is None else y + bias.view(shape)
    saved = (mean, rstd) if training else (rstd.new_empty(0), rstd.new_empty(0))
    return y.to(x.dtype), *saved


# ---- Negative log likelihood. PyTorch 1.13's decompositions use the ignored index.

NO_REDUCTION, MEAN = 0, 1


def labels(x: Tensor, target: Tensor, ignore_index: int) -> tuple[int, Tensor, Tensor]:
    """The axis of the classes, a valid class for each target, and which targets are ignored."""
    is_ignored = target == ignore_index
    return min(1, x.dim() - 1), target.masked_fill(is_ignored, 0).long(), is_ignored


@composite("nll_loss_forward nll_loss2d_forward")
def nll_loss(x: Tensor, target: Tensor, weight: Tensor | None, reduction: int,
             ignore_index: int) -> tuple[Tensor, Tensor]:
    axis, classes, is_ignored = labels(x, target, ignore_index)
    weights = (x.new_ones(x.shape[axis]) if weight is None else weight)[classes]
    losses = -x.gather(axis, classes.unsqueeze(axis)).squeeze(axis)
    losses = (losses if weight is None else losses * weights).masked_fill(is_ignored, 0)
    total = weights.masked_fill(is_ignored, 0).sum()
    if reduction == NO_REDUCTION:
        return losses, total
    return losses.sum() / total if reduction == MEAN else losses.sum(), total


@composite("nll_loss_backward nll_loss2d_backward")
def nll_loss_backward(grad: Tensor, x: Tensor, target: Tensor, weight: Tensor | None,
                      reduction: int, ignore_index: int, total: Tensor) -> Tensor:
    axis, classes, is_ignored = labels(x, target, ignore_index)
    grad = grad / total if reduction == MEAN else grad
    grad = torch.where(is_ignored, 0, -grad if weight is None else -grad * weight[classes])
    return torch.zeros_like(x).scatter(axis, classes.unsqueeze(axis), grad.unsqueeze(axis))


# ---- The CPU's fused attention

def per_query_head(x: Tensor, query: Tensor) -> Tensor:
    return x.repeat_interleave(query.shape[-3] // x.shape[-3], -3)


def attention_scores(query: Tensor, key: Tensor, dropout: float, is_causal: bool,
                     mask: Tensor | None, scale: float) -> Tensor:
    if dropout:
        raise NoRule("scaled_dot_product_attention with dropout is random")
    scores = query @ per_query_head(key, query).mT * scale
    if is_causal:
        rows, columns = map(torch.arange, scores.shape[-2:])
        scores = scores.masked_fill(columns > rows[:, None], -math.inf)
    return scores if mask is None else scores + mask


@composite("_scaled_dot_product_flash_attention_for_cpu")
def attention(query: Tensor, key: Tensor, value: Tensor, dropout: float = 0,
              is_causal: bool = False, *, attn_mask: Tensor | None = None,
              scale: float | None = None) -> tuple[Tensor, Tensor]:
    scale = query.shape[-1] ** -0.5 if scale is None else scale
    scores = attention_scores(query, key, dropout, is_causal, attn_mask, scale)
    # The second result serves only the gradient, which computes the weights again.
    return (scores.softmax(-1).to(value.dtype) @ per_query_head(value, query),
            torch.empty(scores.shape[:-1]))


@composite("_scaled_dot_product_flash_attention_for_cpu_backward")
def attention_backward(grad: Tensor, query: Tensor, key: Tensor, value: Tensor, output: Tensor,
                       logsumexp: Tensor, dropout: float, is_causal: bool, *,
                       attn_mask: Tensor | None = None,
                       scale: float | None = None) -> tuple[Tensor, Tensor, Tensor]:
    scale = query.shape[-1] ** -0.5 if scale is None else scale
    scores = attention_scores(query, key, dropout, is_causal, attn_mask, scale)
    # As flash attention does: weights from the logsumexp, and row sums from the stored output.
    weights = (scores - scores.logsumexp(-1, keepdim=True)).exp().to(value.dtype)
    row_sums = (grad[..., None, :] @ output[..., None])[..., 0]
    dscores = weights * (grad @ per_query_head(value, query).mT - row_sums)
    dkey, dvalue = (each.unflatten(-3, (key.shape[-3], -1)).sum(-3)
                    for each in (dscores.mT @ query * scale, weights.mT @ grad))
    return dscores @ per_query_head(key, query) * scale, dkey, dvalue
