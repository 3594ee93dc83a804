"""The decorators `operator` and `OPERATOR.kernel`, and what they record about a module."""
from __future__ import annotations

import functools
import os
import re
import sys
from types import ModuleType
from typing import Any, Callable, NamedTuple, Optional, TypeVar, overload

from .bridge import Bridge, Schema
from .gradient import gradient_signature
from .signature import Function
from .tensors import Refusal

Code = TypeVar("Code", bound=Callable[..., Any])

__tracebackhide__ = True  # pytest then shows a mistake at the user's line


class DefinitionError(Refusal, ValueError):
    """A mistake in the use of a decorator, such as a bad signature."""

    __module__ = "tilediff"


class Site(NamedTuple):
    """Where a decorator was used."""
    place: str  # FILE:LINE
    home: dict[str, Any]  # the globals of the module whose top level was running

    @classmethod
    def of_caller(cls) -> Site:
        frame = sys._getframe(2)
        place = place_of(frame.f_code.co_filename, frame.f_lineno)
        top = frame
        while top.f_code.co_name != "<module>" and top.f_back:
            top = top.f_back
        return cls(place, top.f_globals)


def place_of(file: str, line: int) -> str:
    return f"{os.path.basename(file)}:{line}"


def name_of(code: Callable[..., Any]) -> str:
    return str(getattr(code, "__name__", type(code).__name__))


def parse(name: str, signature: str, place: str) -> Schema:
    try:
        return Bridge().schema(name, signature)
    except Refusal as error:
        text = str(error)
    if column := re.search(r'": column (\d+): ', text):
        at = int(column[1]) - 1
        start = max(0, at - 60)
        shown = re.sub(r"\s", " ", signature[start:start + 90])
        text += f"\n    {shown}\n    {' ' * (at - start)}^"
    raise DefinitionError(f"{place}: {text}")


class Kernel(NamedTuple):
    """One use of OPERATOR.kernel."""
    operator: Operator
    function: Callable[..., Any]
    profile: Optional[str]
    grad: bool
    place: str
    home: dict[str, Any]

    @property
    def name(self) -> str:
        return name_of(self.function)

    @property
    def operator_names(self) -> list[str]:
        return [self.operator.name] + [f"{self.operator.name}_grad"] * self.grad

    @property
    def file(self) -> Optional[str]:
        """The file of the module that registers it; None in an interactive session."""
        file = self.home.get("__file__")
        return os.path.abspath(file) if file else None

    @property
    def variant(self) -> str:
        """The NAME of `--target FILE:NAME`, if that is needed to choose this kernel."""
        rivals = [each for each in KERNELS
                  if each.home is self.home and each.operator is self.operator]
        return self.name if len(rivals) > 1 else ""


class Operator:
    """A signature with its reference. Calling it calls the reference."""

    def __init__(self, function: Callable[..., Any], signature: str, name: str, site: Site) -> None:
        functools.update_wrapper(self, function, updated=())
        self.name = name
        self.signature = signature
        self.place, self.home = site
        self.gradient: Optional[Schema] = None  # that of NAME_grad, once a kernel asks for it
        schema = parse(name, signature, self.place)
        try:
            self.reference = Function(schema, function, name_of(function), is_reference=True)
        except Refusal as error:
            raise DefinitionError(f"{self.place}: {error}") from None

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        return self.reference.code(*arguments, **named)

    def __repr__(self) -> str:
        return f"<tilediff operator {self.name}: {self.signature}>"

    @overload
    def kernel(self, function: Code, /, *, profile: str | None = None,
               grad: bool = False) -> Code: ...

    @overload
    def kernel(self, /, *, profile: str | None = None,
               grad: bool = False) -> Callable[[Code], Code]: ...

    def kernel(self, function: Any = None, /, *, profile: str | None = None,
               grad: bool = False) -> Any:
        """Registers the module's kernel for this operator, and returns it unchanged.

        `profile` replaces the module's PROFILE. `grad` also tests the operator NAME_grad, by
        PyTorch's autograd on both sides.
        """
        site = Site.of_caller()
        if not (function is None or callable(function)) or not isinstance(profile or "", str):
            raise DefinitionError(f'{site.place}: write @{self.name}.kernel or '
                                  f'@{self.name}.kernel(profile="...", grad=True)')
        if grad and not self.gradient:
            try:
                signature = gradient_signature(self.reference.op)
            except Refusal as error:
                raise DefinitionError(f"{site.place}: {error}") from None
            self.gradient = parse(f"{self.name}_grad", signature, site.place)

        def register(code: Code) -> Code:
            KERNELS.append(Kernel(self, code, profile, bool(grad), *site))
            return code

        return register if function is None else register(function)


# Every use of the decorators in this process.
OPERATORS: list[Operator] = []
KERNELS: list[Kernel] = []


def operator(signature: str, name: str | None = None) -> Callable[[Callable[..., Any]], Operator]:
    """Decorates a reference, and gives an operator with this signature.

    The operator is named after the function, unless `name` is given.
    """
    site = Site.of_caller()
    if not isinstance(signature, str):
        raise DefinitionError(f"{site.place}: an operator needs a signature, as in "
                              '@tilediff.operator("x[rows, n] -> y[rows, n]")')

    def define(function: Callable[..., Any]) -> Operator:
        OPERATORS.append(Operator(function, signature, name or name_of(function), site))
        return OPERATORS[-1]

    return define


def registrations(function: Callable[..., Any]) -> list[Kernel]:
    """Each use of OPERATOR.kernel on this function."""
    return [kernel for kernel in KERNELS if kernel.function is function]


def is_decorated(code: Any) -> bool:
    return (isinstance(code, Operator) or bool(registrations(code))
            or any(each.reference.code is code for each in OPERATORS))


def kernels_of(module: ModuleType, variant: str) -> list[Kernel]:
    """The kernels that a module registers, one for each operator; `variant` chooses by name."""
    rivals: dict[Operator, list[Kernel]] = {}
    for kernel in KERNELS:
        if kernel.home is vars(module):
            rivals.setdefault(kernel.operator, []).append(kernel)
    chosen = []
    for op, kernels in rivals.items():
        named = [kernel for kernel in kernels if kernel.name == variant]
        if len(kernels) > 1 and len(named) != 1:
            if not named and any(k.name == variant for each in rivals.values() for k in each):
                continue
            listed = ", ".join(f"{kernel.name} ({kernel.place})" for kernel in kernels)
            raise Refusal(f"it has {len(kernels)} kernels for {op.name}: {listed}. Choose one by "
                          f"its name, as in --target {os.path.basename(module.__file__ or '')}:"
                          f"{kernels[0].name}")
        chosen += named or kernels
    return chosen


def operators_of(module: ModuleType) -> list[Operator]:
    """The operators that a module defines, imports by name, or has a kernel for."""
    home = vars(module)
    used = [*home.values(), *(kernel.operator for kernel in KERNELS if kernel.home is home)]
    return [op for op in OPERATORS if op.home is home or any(op is each for each in used)]
