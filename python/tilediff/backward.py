"""Calls a function of the operator NAME as one of NAME_grad, by PyTorch's autograd.

This file is copied into emitted tests, as tensors.py is.
"""
from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from typing import Any, Callable, NamedTuple

from .tensors import Refusal, outputs_by_name


class Declared(NamedTuple):
    """A tensor of a signature."""
    name: str
    optional: str  # "?" or empty
    extents: str  # with the brackets
    dtype: str  # such as ": f32", or empty

    @property
    def is_float(self) -> bool:
        return self.dtype.strip(": ").lower()[:2] not in ("i8", "u8", "i3", "i6", "bo")

    @property
    def gradient(self) -> str:
        return f"d{self.name}{self.optional}{self.extents}{self.dtype}"


def declared_tensors(signature: str) -> tuple[list[Declared], list[Declared]]:
    """The inputs and the outputs of a valid signature. An output in place is its input."""
    pattern = r"(\w+)\s*(\??)\s*(\[[^]]*\])?(\s*:\s*\w+)?"
    inputs, outputs = ([Declared(*parts) for parts in re.findall(pattern, side)]
                       for side in signature.split("->"))
    by_name = {each.name.lower(): each for each in inputs if each.extents}
    return list(by_name.values()), [by_name.get(each.name.lower(), each) for each in outputs]


def gradients(function: Callable[..., Sequence[Any]], arguments: dict[str, Any],
              inputs: Sequence[str], output_gradients: Sequence[Any]) -> tuple[Any, ...]:
    """The gradient for each of `inputs`, by autograd. The tensors may be bounded or plain."""
    torch: Any = sys.modules["torch"]
    leaves = {name: arguments[name].detach().requires_grad_() for name in inputs}
    with torch.enable_grad():
        outputs = function(**{**arguments, **leaves})
    pairs = [pair for pair in zip(outputs, output_gradients) if pair[0].requires_grad]
    for output, _ in pairs:
        if hasattr(output, "memory") and output.element_size() < 4:
            # A backward pass that reads an output, as softmax's does, gets it as it was stored.
            # For bounded numbers that is a cast. Autograd does not see a change through `data`.
            output.data.copy_(output.data.float().to(output.dtype))
    found: Sequence[Any] = [None] * len(leaves)
    if pairs and leaves:
        outputs, output_gradients = zip(*pairs)
        found = torch.autograd.grad(outputs, list(leaves.values()), output_gradients,
                                    allow_unused=True)
    return tuple(torch.zeros_like(leaf) if gradient is None else gradient.detach()
                 for leaf, gradient in zip(leaves.values(), found))


def backward(function: Callable[[dict[str, Any]], Any], signature: str, values: dict[str, Any],
             is_kernel: bool) -> dict[str, Any]:
    """Gives each dIN. `function` and `signature` are NAME's, and `values` are NAME_grad's."""
    inputs, outputs = declared_tensors(signature)
    sources = [each.name for each in inputs if each.is_float and values[each.name] is not None]
    targets = [each.name for each in outputs if values.get(f"d{each.name}") is not None]
    updated = [each.name for each in outputs if each in inputs]
    # An optional output is asked for when its gradient is given.
    flags = {each.name: int(each.name in targets) for each in outputs
             if each.optional and each not in inputs}
    present = [each.name for each in outputs
               if flags.get(each.name, 1) and values.get(each.name, 1) is not None]

    def forward(**leaves: Any) -> tuple[Any, ...]:
        given = {**values, **flags, **leaves}
        # For NAME_grad these are inputs, which must not change.
        given.update({name: given[name].clone() for name in updated if name in present})
        results = {**given, **outputs_by_name(function(dict(given)), present,
                                              [each.name for each in outputs],
                                              updated if is_kernel else [])}
        for name in targets:
            expected = values[f"d{name}"].shape
            if not isinstance(results[name], sys.modules["torch"].Tensor):
                raise Refusal(f"returned no torch tensor for {name}, which autograd needs")
            if results[name].shape != expected:
                raise Refusal(f"returned {name} of shape {tuple(results[name].shape)}, "
                              f"expected {tuple(expected)}")
        if is_kernel and targets and not any(results[name].requires_grad for name in targets):
            raise Refusal("returned nothing that autograd can differentiate; with grad=True, call "
                          "the kernel through a torch.autograd.Function")
        return tuple(results[name] for name in targets)

    found = dict(zip(sources, gradients(forward, {name: values[name] for name in sources}, sources,
                                        [values[f"d{name}"] for name in targets])))
    for name in updated:
        if is_kernel and name in found:  # its dOUT and dIN share a name, and so their memory
            values[f"d{name}"].copy_(found[name])
    return {f"d{name}": gradient for name, gradient in found.items()}
