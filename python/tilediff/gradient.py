"""The operator NAME_grad: its signature, and its two sides, which autograd derives from NAME's."""
from __future__ import annotations

import importlib
import re
from functools import partial
from typing import Any, Callable, NamedTuple

from .bridge import Schema
from .signature import Function, outputs_by_name
from .tensors import Refusal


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


def tensors_in(text: str) -> dict[str, Declared]:
    """The tensors with extents on one side of a valid signature, by their names in lower case."""
    return {name.lower(): Declared(name, *rest)
            for name, *rest in re.findall(r"(\w+) ?(\??) ?(\[.*?\])( ?: ?\w+)?", text)}


def float_tensors(op: Schema) -> tuple[list[Declared], list[Declared]]:
    """The inputs and the outputs that have gradients."""
    inputs, outputs = map(tensors_in, op.signature.split("->"))
    declared = {**outputs, **inputs}  # an output in place has its input's extents and type
    return ([each for each in inputs.values() if each.is_float],
            [each for name in op.outputs if (each := declared[name.lower()]).is_float])


def gradient_signature(op: Schema) -> str:
    """The inputs and a dOUT for each float output, to a dIN for each float input."""
    inputs, outputs = float_tensors(op)
    if not inputs or not outputs:
        raise Refusal(f"grad=True needs a float input and a float output, which {op.name} lacks")
    names = {name.lower() for name in (*op.inputs, *op.outputs, *op.params)}
    for each in (*inputs, *outputs):
        if f"d{each.name}".lower() in names:
            raise Refusal(f"grad=True names the gradient of {each.name} d{each.name}, but the "
                          f"signature of {op.name} has that name already")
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
        self.inputs, self.differentiated = ([each.name for each in side]
                                            for side in float_tensors(forward.op))
        self.named = forward.named
        self.taken = {*forward.taken, *forward.op.required_inputs,
                      *(f"d{name}" for name in self.differentiated)}
        self.never_varied = []
        # The gradient of a tensor that is updated in place is itself updated in place.
        self.fills = [f"d{name}" for name in forward.fills if name in self.differentiated]

    def bind(self, values: dict[str, Any]) -> Callable[[], Any]:
        return partial(self.differentiate, values)

    def differentiate(self, values: dict[str, Any]) -> dict[str, Any]:
        op = self.forward.op
        inputs = [name for name in self.inputs if values[name] is not None]
        outputs = [name for name in self.differentiated if values[f"d{name}"] is not None]
        # An optional output is asked for when its gradient is given.
        flags = {name: int(param.tensor in outputs) for name, param in op.params.items()
                 if name not in values}
        present = [name for name in op.outputs if flags.get(name, 1)
                   and values.get(name, 1) is not None]

        def forward(**tensors: Any) -> tuple[Any, ...]:
            # Autograd lets no function change a leaf.
            updated = {name: tensors[name].clone() for name in inputs if name in op.outputs}
            result = self.forward.bind({**values, **flags, **tensors, **updated})()
            returned = {**updated, **outputs_by_name(result, present, op.outputs, self.forward.fills)}
            return tuple(returned[name] for name in outputs)

        found = importlib.import_module(".traced", __package__).gradients(
            forward, {name: values[name] for name in inputs}, inputs,
            [values[f"d{name}"] for name in outputs])
        gradients = {f"d{name}": gradient for name, gradient in zip(inputs, found)}
        for name in self.fills:
            if name in gradients:
                values[name].copy_(gradients[name])
        return gradients
