"""The operator NAME_grad: its signature, and its two sides, which autograd derives from NAME's."""
from __future__ import annotations

import re
from functools import partial
from typing import Any, Callable

from .backward import Declared, backward, declared_tensors
from .bridge import Schema
from .signature import Function
from .tensors import Refusal


def float_tensors(op: Schema) -> list[list[Declared]]:
    """The inputs and the outputs that have gradients."""
    return [[each for each in side if each.is_float] for side in declared_tensors(op.signature)]


def gradient_signature(op: Schema) -> str:
    """The inputs and a dOUT for each float output, to a dIN for each float input."""
    inputs, outputs = float_tensors(op)
    if not inputs or not outputs:
        raise Refusal(f"grad=True needs a float input and a float output, which {op.name} lacks")
    names = {name.lower() for name in (*op.inputs, *op.outputs, *op.params)}
    for name in (*(each.name for each in inputs), *op.outputs):
        if f"d{name}".lower() in names:
            raise Refusal(f"grad=True keeps the name d{name} for the gradient of {name}, but the "
                          f"signature of {op.name} uses it")
    given = [op.signature.split("->")[0].strip(), *(each.gradient for each in outputs)]
    # A parameter may occur only in the extents of an integer output.
    words = set(re.findall(r"\w+", " ".join(given).lower()))
    given += [f"{name} in 1.." for name, param in op.params.items()
              if name.lower() not in words and not param.tensor]
    return f"{', '.join(given)} -> {', '.join(each.gradient for each in inputs)}"


class Gradient(Function):
    """A function of NAME, as one of NAME_grad."""

    def __init__(self, op: Schema, forward: Function) -> None:
        if filled := [name for name in forward.fills if name not in forward.op.inputs]:
            raise Refusal(f"with grad=True, {forward.name}() must return {filled[0]}, not take it")
        self.op, self.forward, self.name = op, forward, forward.name
        outputs = [each.name for each in float_tensors(forward.op)[1]]
        self.code, self.named = forward.code, forward.named
        self.taken = {*forward.taken, *forward.op.required_inputs, *(f"d{y}" for y in outputs)}
        self.never_varied = []
        self.fills = [f"d{name}" for name in forward.fills if name in outputs]

    def bind(self, values: dict[str, Any]) -> Callable[[], Any]:
        forward = self.forward
        return partial(backward, lambda given: forward.bind(given)(), forward.op.signature, values,
                       is_kernel=not forward.is_reference)
