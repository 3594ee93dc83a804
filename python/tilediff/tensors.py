"""Gives a Python kernel its inputs as NumPy or PyTorch tensors, and checks and stores its results.

The build copies everything below the imports into the pytest files that `minimise --emit` writes.
So each import here must also be in cli/emit/python_test/runner.py.
"""
from __future__ import annotations

import importlib
import sys
from collections.abc import Mapping, Sequence
from typing import Any

# A float type that NumPy lacks is stored as an integer of its size. PyTorch and ml_dtypes have
# these types under the same names.
FOREIGN_TYPES = {"bfloat16": "=i2", "float8_e4m3fn": "|u1", "float8_e5m2": "|u1"}
TYPE_CODES = {"float32": "=f4", "float16": "=f2", "int8": "|i1", "uint8": "|u1", "int32": "=i4",
              "int64": "=i8", "bool": "|b1", **FOREIGN_TYPES}


class Refusal(Exception):
    """A mistake in the module under test, which is reported without a traceback."""


class StrayWrite(Exception):
    """A write outside memory that guard.py watches."""


class Memory:
    """A tensor in shared memory, which NumPy can view."""

    def __init__(self, dtype: str, address: int, shape: list[int], strides: list[int]) -> None:
        self.dtype = dtype
        self.shape = tuple(shape)
        self.__array_interface__ = {"version": 3, "typestr": TYPE_CODES[dtype], "shape": self.shape,
                                    "data": (address, False), "strides": tuple(strides)}


def outputs_by_name(result: Any, present: Sequence[str], declared: Sequence[str],
                    filled: Sequence[str] = ()) -> dict[str, Any]:
    """Names what a function returned: one output, a tuple in the signature's order, or a dict.

    `declared` lists the operator's outputs, with those that this case lacks. Those in `filled` need
    not be returned, and are left out.
    """
    needed = [name for name in present if name not in filled]
    if not needed:
        return {}
    if isinstance(result, tuple):
        for names in needed, present, [name for name in declared if name not in filled], declared:
            if names and len(names) == len(result):
                break
        else:
            raise Refusal(f"returned a tuple of {len(result)}, expected {', '.join(needed)}")
        result = dict(zip(names, result))
    elif not isinstance(result, Mapping):
        result = {needed[0]: result}
    result = {str(name).lower(): value for name, value in result.items()}
    if lacking := [name for name in needed if name.lower() not in result]:
        raise Refusal(f"returned no {lacking[0]}; this case needs a tuple or a dict of "
                      f"{', '.join(needed)}")
    return {name: result[name.lower()] for name in needed}


class Tensors:
    """Converts to and from the library that the module names in its TENSORS setting."""

    def __init__(self, library: object) -> None:
        if library not in ("numpy", "torch"):
            raise Refusal(f'TENSORS is {library!r}; it can be "numpy" or "torch"')
        self.numpy = importlib.import_module("numpy")
        self.torch = importlib.import_module("torch") if library == "torch" else None
        self.names = {self.numpy.dtype(name): name for name in TYPE_CODES
                      if name not in FOREIGN_TYPES}

    def foreign_type(self, name: str) -> Any:
        """The library's type for one of FOREIGN_TYPES. Raises ImportError if there is none."""
        try:
            return getattr(self.torch or importlib.import_module("ml_dtypes"), name)
        except (ImportError, AttributeError):
            raise ImportError(
                f"PyTorch {self.torch.__version__} has no {name}" if self.torch else
                f'{name} needs the package ml_dtypes, or TENSORS = "torch" in the module') from None

    def view(self, memory: Memory) -> Any:
        array = self.numpy.asarray(memory)
        if self.torch:
            array = self.torch.from_numpy(array)
        if memory.dtype in FOREIGN_TYPES:
            return array.view(self.foreign_type(memory.dtype))
        return array

    def fetch(self, name: str, value: Any) -> tuple[Any, str]:
        """A result from any device as a NumPy array, with the name of its type."""
        numpy = self.numpy
        if not isinstance(value, numpy.ndarray):
            torch = sys.modules.get("torch")
            if torch and isinstance(value, torch.Tensor):
                tensor = value.detach().cpu()
                dtype = str(tensor.dtype).removeprefix("torch.")
                if dtype in FOREIGN_TYPES:
                    bits = torch.int16 if tensor.element_size() == 2 else torch.uint8
                    return tensor.view(bits).numpy(), dtype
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
        return array.view(FOREIGN_TYPES[dtype]) if dtype in FOREIGN_TYPES else array, dtype

    def collect(self, result: Any, outputs: dict[str, Memory], filled: Sequence[str] = (),
                declared: Sequence[str] = ()) -> dict[str, Any]:
        """Checks what a function returned, and gives the outputs that are still to be stored.

        The function had the memory of the outputs in `filled`. That memory is what gets judged, so
        whatever it returns for them is ignored. `declared` lists the operator's outputs in order,
        with those that this case lacks.
        """
        arrays = {}
        for name, value in outputs_by_name(result, list(outputs), declared, filled).items():
            memory = outputs[name]
            array, dtype = self.fetch(name, value)
            if dtype != memory.dtype:
                raise Refusal(f"returned {name} of type {dtype}, expected {memory.dtype}")
            if array.shape != memory.shape:
                raise Refusal(f"returned {name} of shape {array.shape}, expected {memory.shape}")
            arrays[name] = array
        return arrays

    def store(self, arrays: dict[str, Any], outputs: dict[str, Memory]) -> None:
        for name, array in arrays.items():
            self.numpy.asarray(outputs[name])[...] = array
