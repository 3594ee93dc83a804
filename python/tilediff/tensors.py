"""Gives a Python kernel its inputs as NumPy or PyTorch tensors, and checks and stores its results.

The build copies everything below the imports into the pytest files that `minimise --emit` writes.
So each import here must also be in cli/emit/python_test/runner.py.
"""
from __future__ import annotations

import importlib
import sys
from collections.abc import Mapping
from typing import Any

# NumPy has no bfloat16, so its bits are stored as int16.
TYPE_CODES = {"float32": "=f4", "float16": "=f2", "bfloat16": "=i2", "int8": "|i1", "int32": "=i4"}


class Refusal(Exception):
    """A mistake in the module under test, which is reported without a traceback."""


class Memory:
    """A tensor in shared memory, which NumPy can view."""

    def __init__(self, dtype: str, address: int, shape: list[int], strides: list[int]) -> None:
        self.dtype = dtype
        self.shape = tuple(shape)
        self.__array_interface__ = {"version": 3, "typestr": TYPE_CODES[dtype], "shape": self.shape,
                                    "data": (address, False), "strides": tuple(strides)}


class Tensors:
    """Converts to and from the library that the module names in its TENSORS setting."""

    def __init__(self, library: object) -> None:
        if library not in ("numpy", "torch"):
            raise Refusal(f'TENSORS is {library!r}; it can be "numpy" or "torch"')
        self.numpy = importlib.import_module("numpy")
        self.torch = importlib.import_module("torch") if library == "torch" else None
        self.names = {self.numpy.dtype(name): name for name in TYPE_CODES if name != "bfloat16"}

    def view(self, memory: Memory) -> Any:
        array = self.numpy.asarray(memory)
        if not self.torch:
            return array
        tensor = self.torch.from_numpy(array)
        return tensor.view(self.torch.bfloat16) if memory.dtype == "bfloat16" else tensor

    def fetch(self, name: str, value: Any) -> tuple[Any, str]:
        """A result from any device as a NumPy array, with the name of its type."""
        numpy = self.numpy
        if not isinstance(value, numpy.ndarray):
            torch = sys.modules.get("torch")
            if torch and isinstance(value, torch.Tensor):
                tensor = value.detach().cpu()
                if tensor.dtype == torch.bfloat16:
                    return tensor.view(torch.int16).numpy(), "bfloat16"
                value = tensor.numpy()
            elif hasattr(value, "__cuda_array_interface__") and hasattr(value, "get"):
                value = value.get()  # CuPy
            elif hasattr(value, "copy_to_host"):
                value = value.copy_to_host()  # Numba
            elif not hasattr(value, "__array__"):
                kind = "None" if value is None else f"a {type(value).__name__}"
                raise Refusal(f"returned {kind} for {name}, not a tensor")
        array = numpy.asarray(value)
        dtype = self.names.get(array.dtype) or str(array.dtype)
        return array.view(numpy.int16) if dtype == "bfloat16" else array, dtype

    def collect(self, result: Any, outputs: dict[str, Memory]) -> dict[str, Any]:
        """Checks what a function returned. A lone tensor is the first output."""
        if not isinstance(result, Mapping):
            result = {next(iter(outputs)): result}
        arrays = {}
        for name, memory in outputs.items():
            if name not in result:
                raise Refusal(f"returned no {name}; this case needs a dict of {', '.join(outputs)}")
            array, dtype = self.fetch(name, result[name])
            if dtype != memory.dtype:
                raise Refusal(f"returned {name} of type {dtype}, expected {memory.dtype}")
            if array.shape != memory.shape:
                raise Refusal(f"returned {name} of shape {array.shape}, expected {memory.shape}")
            arrays[name] = array
        return arrays

    def store(self, arrays: dict[str, Any], outputs: dict[str, Memory]) -> None:
        for name, array in arrays.items():
            self.numpy.asarray(outputs[name])[...] = array
