"""Complex numbers as two real tensors, for rotary embeddings written as a complex product."""
from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ..rules import NoRule

MOVEMENTS = set("""__getitem__ clone contiguous expand flatten index_select narrow permute repeat
    reshape squeeze transpose unflatten unsqueeze view""".split())


class Complex:
    """It lives above autograd, which so derives its gradients from those of the parts."""

    def __init__(self, real: Tensor, imag: Tensor) -> None:
        self.real, self.imag = torch.broadcast_tensors(real, imag)

    def __mul__(self, other: Any) -> Complex:
        if not is_complex(other):
            return Complex(self.real * other, self.imag * other)
        real, imag = parts(other)
        return Complex(self.real * real - self.imag * imag, self.real * imag + self.imag * real)

    __rmul__ = __mul__

    def conj(self) -> Complex:
        return Complex(self.real, -self.imag)

    def to(self, device: Any = "cpu", *args: Any, **kwargs: Any) -> Complex:
        if args or kwargs or not isinstance(device, (str, torch.device)):
            raise NoRule("there is no rule for a cast of complex numbers")
        return self

    def refuse(self, *_: Any) -> Any:
        raise NoRule("complex numbers can only be moved and multiplied, and not in place")

    __add__ = __radd__ = __sub__ = __rsub__ = __truediv__ = __imul__ = __setitem__ = refuse

    def __getattr__(self, name: str) -> Any:
        if name in ("shape", "ndim", "size", "dim", "device"):
            return getattr(self.real, name)
        if name == "dtype":
            return torch.promote_types(self.real.dtype, torch.complex64)
        if name[0] != "_" and hasattr(Tensor, name):
            raise NoRule(f"there is no rule for {name} on complex numbers")
        raise AttributeError(name)

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.__name__ == "view_as_real":
            return torch.stack(parts(args[0]), -1)
        if func.__name__ in ("mul", "__mul__") and not kwargs:
            a, b = args
            return a * b if isinstance(a, Complex) else b * a
        raise NoRule(f"there is no rule for {func.__name__} on complex numbers")


def movement(name: str) -> Any:
    return lambda self, *args, **kwargs: Complex(
        *(getattr(part, name)(*args, **kwargs) for part in parts(self)))


for each in MOVEMENTS:
    setattr(Complex, each, movement(each))


def is_complex(x: Any) -> bool:
    return isinstance(x, (Complex, complex)) or (isinstance(x, Tensor) and x.is_complex())


def parts(z: Any) -> tuple[Any, ...]:
    """`z` may be a plain table, made outside the reference."""
    return tuple(torch.view_as_real(z).unbind(-1)) if isinstance(z, Tensor) else (z.real, z.imag)


def view_as_complex(input: Tensor) -> Complex:
    return Complex(*input.unbind(-1))


def polar(abs: Tensor, angle: Tensor) -> Complex:
    return Complex(abs * angle.cos(), abs * angle.sin())
