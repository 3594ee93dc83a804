"""Finds a module's kernels, which are the functions named after operators, and checks its settings.

Names such as softmax and matmul are also common for helpers. So a function with the name of a
built-in operator that has a signature is a kernel only if it looks like one, or if PROFILE names it
after op=.
"""
from __future__ import annotations

import dis
import inspect
from collections.abc import Iterator
from types import CodeType, ModuleType
from typing import Any, Callable

from .bridge import Coverage, Schema
from .definitions import Kernel, Operator, is_decorated
from .misspellings import OPERATORS, is_among, is_near_miss
from .signature import Function
from .tensors import Refusal

# The module-level variables that decide what is tested, and how.
MODULE_SETTINGS = ("PROFILE", "TENSORS", "TUNING", "FORK")


def check_settings(module: ModuleType) -> list[str]:
    """Refuses a misspelt setting. Gives a warning for VERSION, which is only a label."""
    warnings = []
    for name, value in vars(module).items():
        if name.startswith("_") or not (name.isupper() or isinstance(value, (str, bool))):
            continue
        for setting in (*MODULE_SETTINGS, "VERSION"):
            near = is_near_miss(name.removeprefix("tilediff_"), setting)
            if near and not hasattr(module, setting):
                text = f"'{name}' is not a setting; did you mean '{setting}'?"
                if setting in MODULE_SETTINGS:
                    raise Refusal(f"{text} If not, start its name with an underscore")
                warnings.append(text)
    return warnings


def globals_read(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code)
                if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from globals_read(constant)


def is_used(name: str, *modules: ModuleType | None) -> bool:
    """Whether the source of one of these modules refers to its global of that name."""
    for module in modules:
        try:
            with open(getattr(module, "__file__", None) or "", "rb") as source:
                if name in globals_read(compile(source.read(), "", "exec", dont_inherit=True)):
                    return True
        except (OSError, SyntaxError, ValueError):  # it has no source, as an extension has none
            pass
    return False


def check_takes_inputs(function: Function) -> None:
    op = function.op
    if lacking := [name for name in op.required_inputs if name not in function.taken]:
        raise Refusal(f"{op.name}() does not take {', '.join(lacking)}, of \"{op.signature}\"")


class Discovery:
    """Sorts a module's functions into kernels and helpers."""

    def __init__(self, module: ModuleType, operators: list[Schema],
                 coverage: Callable[[Schema], Coverage], registered: list[Kernel]) -> None:
        """`registered` are the module's decorated kernels, which need no finding."""
        self.module = module
        self.registered = registered
        self.kernels: dict[str, Function] = {}
        self.warnings: list[str] = []
        taken = {name for kernel in registered for name in kernel.operator_names}
        operators = [op for op in operators if op.name not in taken]
        found = [(op, getattr(module, op.name)) for op in operators
                 if self.may_be_kernel(op.name, getattr(module, op.name, None))]
        for op, code in found:
            if not op.signature:
                self.kernels[op.name] = Function(op, code)
        self.has_plain_kernel = bool(self.kernels)

        doubtful: list[Function] = []
        unfit: dict[str, str] = {}
        for op, code in found:
            if not op.signature:
                continue
            lines, by_name = coverage(op)
            if by_name or (lines and not op.is_builtin):
                self.kernels[op.name] = Function(op, code)
                continue
            try:
                function = Function(op, code)
                check_takes_inputs(function)
            except Refusal as reason:
                unfit[op.name] = str(reason)
                if lines and not self.is_used(op.name):
                    self.warnings.append(f"{op.name}() is not tested: {reason}")
                continue
            if not self.seems_a_helper(function):
                self.kernels[op.name] = function
            elif lines:
                doubtful.append(function)
        if self.kernels or registered:
            self.warnings += [f"{each.op.name}() is taken for a helper; to test it, list it after "
                              "op= in PROFILE" for each in doubtful]
        else:
            self.kernels = {function.op.name: function for function in doubtful}

        named = {op.name for op, _ in found}
        self.check_names([op for op in operators if op.name not in named])
        if not self.kernels and not registered:
            defined = [name for name, value in vars(module).items() if isinstance(value, Operator)]
            if defined and not unfit:
                raise Refusal(f"it has no kernel: decorate one with @{defined[0]}.kernel. To use "
                              "only its operators, name it with --define")
            raise Refusal("\n".join(unfit.values()) or "it has no function named after an "
                          f"operator: {', '.join(op.name for op in operators)}")

    def may_be_kernel(self, name: str, code: Any) -> bool:
        # A built-in function, such as torch's conv2d, was imported for the module's own use.
        if not callable(code) or inspect.isbuiltin(code) or is_decorated(code):
            return False
        return not (self.registered and self.is_used(name))

    def is_used(self, name: str) -> bool:
        return is_used(name, self.module, inspect.getmodule(getattr(self.module, name)))

    def seems_a_helper(self, function: Function) -> bool:
        """Whether a function that could be called as a kernel shows two of three signs of a helper:
        arguments of its own, as in softmax(x, axis=-1); a caller in the module; and a kernel beside
        it for an operator without a signature, which may well be built from it."""
        signs = bool(function.never_varied or not function.named) + self.has_plain_kernel
        return signs == 2 or (signs == 1 and self.is_used(function.op.name))

    def check_names(self, absent: list[Schema]) -> None:
        """Looks for a function of the module's own that seems meant for one of these operators."""
        for name, code in vars(self.module).items():
            if (name.startswith("_") or name in self.kernels or not callable(code)
                    or inspect.isclass(code) or is_decorated(code)
                    or getattr(code, "__module__", None) != self.module.__name__):
                continue
            for op in absent:
                if is_near_miss(name, op.name) or is_among(name, OPERATORS.get(op.name, "")):
                    text = (f"{name}() would never be called; did you mean '{op.name}'? "
                            "If not, start its name with an underscore")
                    if not self.registered and (not op.signature or not self.kernels):
                        raise Refusal(text)
                    if not self.is_used(name):
                        self.warnings.append(text)
