"""What must be caught above autograd, before PyTorch's dispatcher sees it."""
from __future__ import annotations

import functools
import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from ..rules import NoRule
from .complex_numbers import MOVEMENTS, Complex, parts, polar, view_as_complex
from .tensor import Traced


def set_data(target: Tensor, source: Tensor) -> None:
    """`target.data = source` swaps the storage, and calls no operator."""
    if isinstance(target, Traced):
        source = source if isinstance(source, Traced) else source.clone()
        target.memory = source.memory
    elif isinstance(source, Traced):
        raise NoRule("it sets the .data of a plain tensor, as Module.to does: convert the module "
                     "outside the reference, or pass its weights with torch.func.functional_call")
    target.data = source


def holds_traced(data: Any) -> bool:
    return isinstance(data, (list, tuple)) and any(
        isinstance(each, Traced) or holds_traced(each) for each in data)


def from_list(original: Any, /, data: Any, *args: Any, **kwargs: Any) -> Any:
    """torch.tensor takes plain values from the tensors in a list, and no gradient reaches them."""
    if not holds_traced(data):
        return original(data, *args, **kwargs)
    stacked = torch.stack([each.detach().reshape(()) if isinstance(each, Tensor)
                           else from_list(torch.as_tensor, each) for each in data])
    result = torch.as_tensor(stacked, dtype=kwargs.get("dtype"))
    return result.requires_grad_(kwargs.get("requires_grad", False))


class Product(torch.autograd.Function):  # type: ignore[misc]
    """A product, or a running one. On plain tensors PyTorch divides it by a factor to get that
    factor's gradient, but it shows a tensor subclass another formula, which errs less."""

    @staticmethod
    def forward(context: Any, x: Tensor, dim: int, is_running: bool) -> Tensor:
        context.save_for_backward(x)
        context.dim, context.is_running = dim, is_running
        return x.cumprod(dim) if is_running else x.prod(dim, True)

    @staticmethod
    def backward(context: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        (x,), dim = context.saved_tensors, context.dim

        def weighted(factors: Tensor) -> Tensor:
            if context.is_running:
                return (factors.cumprod(dim) * grad).flip(dim).cumsum(dim).flip(dim)
            return factors.prod(dim, True) * grad

        is_zero = x == 0
        is_first_zero = is_zero & (is_zero.cumsum(dim) == 1)
        dx = torch.where(is_first_zero, weighted(x.masked_fill(is_first_zero, 1)),
                         weighted(x) / x.masked_fill(is_zero, 1))
        # A kernel may as well leave a factor out of its own gradient, so its NaN need not show.
        return torch.where(x.isnan(), torch.empty_like(x), dx), None, None


def cumprod(input: Tensor, dim: int, dtype: Any = None, out: Any = None) -> Tensor:
    if not input.requires_grad:
        return torch.cumprod(input, dim, dtype=dtype, out=out)
    return Product.apply(input.to(dtype or input.dtype), dim, True)


def prod(input: Tensor, dim: int | None = None, keepdim: bool = False, dtype: Any = None) -> Tensor:
    x, axis = (input.flatten(), 0) if dim is None else (input, dim)
    if not x.requires_grad:
        return x.prod(axis, keepdim, dtype=dtype)
    y = Product.apply(x.to(dtype or x.dtype), axis, False)
    return y if keepdim else y.squeeze(axis)


# These have no decomposition, or no gradient of it. Written here, autograd derives their gradients.

def reduced(losses: Tensor, reduction: str, size_average: Any = None, reduce: Any = None) -> Tensor:
    if size_average is not None or reduce is not None:
        reduction = torch.nn._reduction.legacy_get_string(size_average, reduce)
    return losses if reduction == "none" else getattr(losses, reduction)()


def multi_margin_loss(input: Tensor, target: Tensor, p: int, margin: float, weight: Tensor | None,
                      **reduction: Any) -> Tensor:
    target = target.reshape(*input.shape[:-1], 1)
    terms = (margin - input.gather(-1, target) + input).relu() ** p
    terms = terms if weight is None else terms * weight[target]
    return reduced(terms.scatter(-1, target, 0).mean(-1), **reduction)


def multilabel_margin_loss(input: Tensor, target: Tensor, **reduction: Any) -> Tensor:
    """The labels end at the first -1. PyTorch's decomposition counts those after it."""
    is_label, labels = (target >= 0).cumprod(-1), target.clamp(min=0)
    is_other = torch.zeros_like(target).scatter_add(-1, labels, is_label) == 0
    terms = (1 - input.gather(-1, labels)[..., None] + input[..., None, :]).relu()
    terms = torch.where(is_label.bool()[..., None] & is_other[..., None, :], terms, 0)
    return reduced(terms.sum((-2, -1)) / input.shape[-1], **reduction)


def gaussian_nll_loss(input: Tensor, target: Tensor, var: Any, full: bool = False,
                      eps: float = 1e-6, reduction: str = "mean") -> Tensor:
    """PyTorch's branches on a negative variance, to raise an error."""
    var = var if isinstance(var, Tensor) else torch.full_like(input, var)
    var = var.unsqueeze(-1) if var.dim() < input.dim() else var
    var = var.clone()
    with torch.no_grad():
        var.clamp_(min=eps)
    losses = 0.5 * (var.log() + (input - target) ** 2 / var)
    return reduced(losses + 0.5 * math.log(2 * math.pi) if full else losses, reduction)


def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    y = torch.einsum("...oj,...j->...o", torch.einsum("...i,oij->...oj", input1, weight), input2)
    return y if bias is None else y + bias


def embedding_bag(input: Tensor, weight: Tensor, offsets: Tensor | None = None,
                  max_norm: float | None = None, norm_type: float = 2,
                  scale_grad_by_freq: bool = False, mode: str = "mean", sparse: bool = False,
                  per_sample_weights: Tensor | None = None, include_last_offset: bool = False,
                  padding_idx: int | None = None) -> Tensor:
    if max_norm is not None or scale_grad_by_freq:
        raise NoRule("there is no rule for embedding_bag with max_norm or scale_grad_by_freq")
    if offsets is None:
        ends = [bag * input.shape[1] for bag in range(len(input) + 1)]
    else:
        ends = offsets.tolist() + ([] if include_last_offset else [len(input)])
    indices = input.reshape(-1)
    rows = weight[indices.long()]
    rows = rows if per_sample_weights is None else rows * per_sample_weights.reshape(-1, 1)
    bags = []
    for start, end in zip(ends, ends[1:]):
        bag = rows[start:end]
        bag = bag if padding_idx is None else bag[indices[start:end] != padding_idx % len(weight)]
        bags.append(bag.sum(0) if mode == "sum" or not len(bag) else
                    bag.mean(0) if mode == "mean" else bag.max(0).values)
    return torch.stack(bags) if bags else rows[:0]


SUBSTITUTES: dict[Any, Any] = {
    torch._C._TensorBase.data.__set__: set_data, F.gaussian_nll_loss: gaussian_nll_loss,
    F.bilinear: bilinear, F.embedding_bag: embedding_bag, F.multi_margin_loss: multi_margin_loss,
    F.multilabel_margin_loss: multilabel_margin_loss,
    torch.cumprod: cumprod, Tensor.cumprod: cumprod, torch.prod: prod, Tensor.prod: prod,
    torch.complex: Complex, torch.polar: polar, torch.view_as_complex: view_as_complex,
    **{each: functools.partial(from_list, each) for each in (torch.tensor, torch.as_tensor)},
    torch._weight_norm: lambda v, g, dim=0: v * (g / torch.norm_except_dim(v, 2, dim))}


class Substituting(TorchFunctionMode):  # type: ignore[misc]
    """Its presence also keeps the modules of torch.nn off their fused paths for inference."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        if name in MOVEMENTS and args and isinstance(args[0], Tensor) and args[0].is_complex():
            return getattr(Complex(*parts(args[0])), name)(*args[1:], **(kwargs or {}))
        return SUBSTITUTES.get(func, func)(*args, **(kwargs or {}))
