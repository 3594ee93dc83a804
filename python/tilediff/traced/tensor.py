"""A tensor of bounded numbers, and the tables of operators on it."""
from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from ..rules import ANYTHING, BYTES, REAL, NoRule, Reals, Rules, dense

DTYPES = {name: getattr(torch, spelling) for name, spelling in {
    "f32": "float32", "f16": "float16", "bf16": "bfloat16", "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2", "i8": "int8", "u8": "uint8", "i32": "int32", "i64": "int64",
    "bool": "bool"}.items() if hasattr(torch, spelling)}
NAMES = {dtype: name for name, dtype in DTYPES.items()}

Function = TypeVar("Function", bound=Callable[..., Any])

# By ATen's name. A primitive takes the rules and the operator's arguments, and works on arrays. A
# composite takes the arguments alone, and calls other operators.
PRIMITIVES: dict[str, Callable[..., Any]] = {}
COMPOSITES: dict[str, Callable[..., Any]] = {}


def registrar(table: dict[str, Callable[..., Any]], names: str) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        table.update(dict.fromkeys(names.split(), function))
        return function
    return register


def primitive(names: str) -> Callable[[Function], Function]:
    return registrar(PRIMITIVES, names)


def composite(names: str) -> Callable[[Function], Function]:
    return registrar(COMPOSITES, names)


@dataclass
class Case:
    # The reference's course depended on an integer on which correct kernels can differ.
    is_doubtful: bool = False


case = Case()


@dataclass
class Memory:
    """What a tensor shares with its views: one REAL for each element of their storage."""
    reals: Reals
    depends_on_floats: bool = False  # on a float input, so the reference may not branch on it


class Traced(torch.Tensor):  # type: ignore[misc]
    """PyTorch keeps its shape, strides and type. Its values are in `memory`, not in its storage."""

    memory: Memory
    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        raise NoRule("a tensor that a reference made is used outside that reference, or on "
                     "another thread")

    def __repr__(self) -> str:
        values = np.array2string(reals_of(self)["value"], separator=", ", prefix="bounded(")
        return f"bounded({values}, dtype={self.dtype})"

    def __format__(self, specification: str) -> str:
        return format(reals_of(self)["value"][()], specification) if specification else repr(self)

    # PyTorch calls these with dispatch turned off when it makes a tensor from a list. Its own would
    # then read the storage.

    def item(self) -> Any:
        if self.dtype == torch.bool and self.memory.depends_on_floats:
            raise NoRule("it branches on a float value: use torch.where")
        return values_of(self, "a branch or item()").item()

    def __bool__(self) -> bool:
        return bool(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __index__(self) -> int:
        if self.dtype.is_floating_point or self.numel() != 1:
            raise TypeError("only an integer tensor of one element can be an index")
        return int(self)

    def apply_(self, function: Any) -> Any:
        raise NoRule("apply_() would drop the bounds of a tensor")

    def __deepcopy__(self, memo: Any) -> Any:
        return self.clone()

    def tolist(self) -> Any:
        return values_of(self, "tolist()").tolist()

    def numpy(self, *, force: bool = False) -> Any:
        if self.dtype.is_floating_point:
            raise NoRule("numpy() would drop the bounds of a float tensor: stay in PyTorch")
        return values_of(self, "numpy()")

    def data_ptr(self) -> int:
        raise NoRule("it takes a tensor's address, but compiled code cannot run on bounded numbers")

    def __dlpack__(self, **options: Any) -> Any:
        raise NoRule("it hands a tensor to another library, which would drop its bounds")


def attach(layout: torch.Tensor, memory: Memory) -> Traced:
    tensor: Traced = torch.Tensor._make_subclass(Traced, layout)
    tensor.memory = memory
    return tensor


def make(reals: Reals, dtype: torch.dtype) -> Traced:
    """A new tensor, which takes the array over."""
    if dtype.is_complex:
        raise NoRule("there is no rule for complex numbers")
    return attach(torch.empty(reals.shape, dtype=dtype), Memory(dense(reals, reals.shape).ravel()))


def reals_of(x: Traced) -> Reals:
    """A view of x's elements. Writing to it updates x."""
    if x.numel() == 0:
        return np.empty(x.shape, REAL)
    return np.ndarray(x.shape, REAL, x.memory.reals, x.storage_offset() * REAL.itemsize,
                      [step * REAL.itemsize for step in x.stride()])


def read(rules: Rules, x: Any) -> Reals:
    """The elements of any operand. Plain tensors and numbers are constants."""
    if isinstance(x, Traced):
        return reals_of(x)
    if not isinstance(x, torch.Tensor):
        return rules.constant(x)
    x = x.detach().cpu()
    if x.dtype.is_floating_point:
        return rules.constant(x.double().numpy())
    is_data = x.dtype != torch.bool and not x.dtype.is_complex
    return rules.lift("integer_data", x.numpy()) if is_data else rules.constant(x.numpy())


def values_of(x: Traced, use: str) -> NDArray[Any]:
    """Plain values, where the reference needs them to go on."""
    reals, is_float = reals_of(x), x.dtype.is_floating_point
    if is_float and x.memory.depends_on_floats:
        raise NoRule(f"{use} needs the value of a float, on which correct kernels can differ: use "
                     "torch.where")
    if not x.memory.depends_on_floats and np.isinf(reals["error"]).any():
        raise NoRule(f"{use} needs a value that is unset")
    if is_float:
        return reals["value"].copy()  # constants, such as torch.tensor(d).sqrt()
    case.is_doubtful |= bool(reals["error"].any())
    values = np.rint(np.nan_to_num(reals["value"], posinf=0, neginf=0))
    return np.asarray(values).astype(str(x.dtype).removeprefix("torch."))


def integers_of(x: Any) -> tuple[torch.Tensor, NDArray[Any]]:
    """Integers as a plain tensor, and where correct kernels can differ on them. Those are 0."""
    if not isinstance(x, Traced):
        return x, np.zeros(np.shape(x), bool)
    reals = reals_of(x)
    is_open = np.asarray(reals["error"] != 0)
    return torch.from_numpy(np.where(is_open, 0, reals["value"])).to(x.dtype), is_open


def freed(reals: Reals, where: Any) -> Reals:
    """Any value passes at these places."""
    if not np.any(where):
        return reals
    return np.where(where, ANYTHING.view(BYTES), reals.view(BYTES)).view(REAL)


def convert(rules: Rules, reals: Reals, source: torch.dtype, target: torch.dtype) -> Reals:
    """A cast. One that loses nothing costs nothing."""
    is_widening = source.is_floating_point and target == torch.float32 and source != torch.float64
    if target in (source, torch.float64) or is_widening:
        return reals
    if target not in NAMES:
        raise NoRule(f"there is no rule for a cast to {target}")
    return rules.cast(reals, NAMES[target])


def axes(x: torch.Tensor, dim: Any) -> tuple[int, ...]:
    """ATen's `dim` of a reduction, where none means all."""
    dims = [dim] if isinstance(dim, int) else dim
    return tuple(dims) if dims and x.dim() else tuple(range(x.dim()))
