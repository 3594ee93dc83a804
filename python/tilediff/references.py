"""Runs a Python reference on bounded numbers, and blames it for what goes wrong."""
from __future__ import annotations

import ctypes
import importlib
import math
import os
import traceback
from functools import cached_property
from types import ModuleType
from typing import Any

from .bridge import PACKAGE
from .definitions import Operator, place_of
from .signature import Function
from .tensors import Refusal, Tensors, outputs_by_name

INTEGER_TYPES = {"i8": "int8", "u8": "uint8", "i32": "int32", "i64": "int64", "bool": "bool"}
SHOWN_FRAMES = 3
NOT_USERS = (PACKAGE + os.sep, os.path.dirname(os.__file__) + os.sep, "<")


def is_users(file: str, reference_file: str) -> bool:
    """Whether a file is neither tilediff's nor a library's."""
    return file == reference_file or not (file.startswith(NOT_USERS) or "-packages/" in file)


class Reference:
    """The reference of an operator, or of its gradient."""

    def __init__(self, operator: Operator, function: Function, tensors: Tensors) -> None:
        self.operator = operator
        self.function = function
        self.numpy, self.torch = tensors.numpy, tensors.torch

    @cached_property
    def rules(self) -> ModuleType:
        return importlib.import_module(".rules", __package__)

    @cached_property
    def numbers(self) -> ModuleType:
        """The module with the bounded arrays. A worker that only runs kernels never needs it."""
        if self.torch:
            # The rules do the arithmetic, so threads would only spin.
            self.torch.set_num_threads(1)
        return importlib.import_module(".traced" if self.torch else ".bounded", __package__)

    def view(self, tensor: dict[str, Any], dtype: Any) -> Any:
        size = math.prod(tensor["shape"]) * dtype.itemsize
        memory = (ctypes.c_char * size).from_address(tensor["address"])
        return self.numpy.ndarray(tensor["shape"], dtype, memory)

    def argument(self, rules: Any, tensor: dict[str, Any]) -> Any:
        """A copy of an input, which the reference may change or keep."""
        if tensor["dtype"] not in INTEGER_TYPES:
            reals = self.view(tensor, self.rules.BYTES).copy().view(self.rules.REAL)
            return self.numbers.wrap(rules, reals, tensor["dtype"])
        array = self.view(tensor, self.numpy.dtype("int64")).astype(INTEGER_TYPES[tensor["dtype"]])
        return self.torch.from_numpy(array) if self.torch else self.numbers.integers(array)

    def evaluate(self, table: int, call: dict[str, Any]) -> None:
        """Fills the outputs of a call (python/bridge.h), given the address of the rules."""
        op, numbers, rules = self.function.op, self.numbers, self.rules.Rules(table)
        values = {**call["arguments"], **dict.fromkeys(op.inputs)}
        for name, tensor in call["inputs"].items():
            if name in self.function.taken:
                values[name] = self.argument(rules, tensor)
                if self.torch and name in op.outputs and tensor["dtype"] in ("i8", "u8", "i32"):
                    # The reference may store bounded numbers in it, as in a quantised cache.
                    reals = numbers.unwrap(rules, values[name])
                    values[name] = numbers.wrap(rules, reals, tensor["dtype"])
        names = getattr(self.function.code, "__globals__", self.operator.home)
        with numbers.evaluating(rules) if self.torch else numbers.evaluating(rules, names):
            result = self.function.bind(values)()
        for name, value in outputs_by_name(result, list(call["outputs"]), op.outputs).items():
            if not hasattr(value, "shape") and not isinstance(value, (int, float)):
                kind = "None" if value is None else f"a {type(value).__name__}"
                raise Refusal(f"returned {kind} for {name}, not a tensor")
            reals = numbers.unwrap(rules, value)
            output = self.view(call["outputs"][name], self.rules.BYTES)
            if reals.shape != output.shape:
                raise Refusal(f"returned {name} of shape {reals.shape}, expected {output.shape}")
            output[...] = reals.view(self.rules.BYTES)

    def blame(self, error: BaseException) -> str:
        """The cause, with the innermost lines of the user's own code that led to it."""
        frames = [frame for frame in traceback.extract_tb(error.__traceback__)
                  if is_users(frame.filename, self.operator.home.get("__file__", ""))]
        frames = frames[::-1][:SHOWN_FRAMES]
        places = [place_of(frame.filename, frame.lineno or 0) for frame in frames]
        cause = str(error).strip()[:400]
        if isinstance(error, self.rules.NoRule):
            cause = f"cannot be bounded: {cause}"
        elif not isinstance(error, Refusal):
            cause = f"raised {type(error).__name__}{cause and ': '}{cause}"
        if not self.torch and "torch" in self.operator.home:
            cause += '\nIf it is written in PyTorch, set TENSORS = "torch" in its module'
        lines = [f"\n  {place}: {(frame.line or '')[:100]}" for place, frame in zip(places, frames)]
        place = places[0] if places else self.operator.place
        return f"the reference of {self.function.op.name} ({place}) {cause}{''.join(lines)}"
