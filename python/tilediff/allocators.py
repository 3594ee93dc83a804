"""Intercepts a kernel's calls of torch.empty, numpy.zeros and their relatives.

The functions are not replaced, because Numba, TorchScript and torch.compile know them by identity.
Instead each name becomes a descriptor, which gives a wrapper only to code that spells the name out.
This file is copied into emitted tests, as tensors.py is.
"""
from __future__ import annotations

import dis
import sys
import types
from typing import Any, Callable

FILLS = ("empty", "zeros", "ones", "full")
ALLOCATORS = (*FILLS, *(f"{fill}_like" for fill in FILLS), "empty_strided")
NEW_METHODS = (*(f"new_{fill}" for fill in FILLS), "new_empty_strided")
LIBRARIES = {"numpy", "scipy", "torch", "triton", "numba", "tilediff"}
LOOKUPS = ("LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM")

# Takes the new array, the function's name and the caller's frame. Returns the array to use.
Adopt = Callable[[Any, str, types.FrameType], Any]


def is_library(namespace: dict[str, Any]) -> bool:
    """Code outside any module counts too, since torch.compile looks names up with eval."""
    return "__name__" not in namespace or str(namespace["__name__"]).split(".")[0] in LIBRARIES


class Allocators:
    """While `adopt` is set, it gets each array that code outside LIBRARIES allocates."""

    def __init__(self) -> None:
        self.adopt: Adopt | None = None
        self.hooked: set[str] = set()

    def install(self) -> None:
        """Hooks the libraries that have been imported since the last call."""
        for name in {"numpy", "torch"} - self.hooked:
            if library := sys.modules.get(name):
                self.hooked.add(name)
                self.hook(library)

    def hook(self, library: types.ModuleType) -> None:
        names = [name for name in ALLOCATORS if name in vars(library)]
        library.__class__ = type("module", (type(library),),
                                 {name: ModuleHook(self, name) for name in names})
        if tensor := vars(library).get("Tensor"):
            for name in NEW_METHODS:
                setattr(tensor, name, MethodHook(self, name, getattr(tensor, name)))
        if library.__name__ == "numpy" and "numba" in sys.modules:
            return  # it reads a function's globals when it compiles, and needs the originals there
        # After `from torch import empty`, a module has its own name for the function.
        imported = {id(vars(library)[name]): name for name in names}
        for module in list(sys.modules.values()):
            # Reading the names of a lazy module, which is a subclass, would import it.
            if type(module) in [types.ModuleType] and not is_library(vars(module)):
                vars(module).update({alias: self.wrap(value, imported[id(value)])
                                     for alias, value in vars(module).items()
                                     if id(value) in imported})

    def wrap(self, original: Any, name: str) -> Any:
        def allocate(*arguments: Any, **options: Any) -> Any:
            made = original(*arguments, **options)
            if not self.adopt or options.get("out") is not None or options.get("pin_memory"):
                return made
            torch = sys.modules.get("torch")
            is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", bool)
            if torch and (is_compiling() or torch.jit.is_tracing()):
                return made
            return self.adopt(made, name, sys._getframe(1))

        return allocate

    def offer(self, original: Any, name: str) -> Any:
        """What the code that is looking up a hooked name gets."""
        if not self.adopt:
            return original
        caller = sys._getframe(2)
        instruction = dis.opname[caller.f_code.co_code[caller.f_lasti]]
        # A library that is first imported during a call may be building tables of functions.
        is_kernel = (instruction in LOOKUPS and caller.f_code.co_name != "<module>"
                     and not is_library(caller.f_globals))
        return self.wrap(original, name) if is_kernel else original


class ModuleHook:
    def __init__(self, allocators: Allocators, name: str) -> None:
        self.allocators, self.name = allocators, name

    def __get__(self, module: Any, _owner: Any = None) -> Any:
        return self.allocators.offer(vars(module)[self.name], self.name) if module else self

    def __set__(self, module: Any, value: Any) -> None:
        vars(module)[self.name] = value


class MethodHook:
    def __init__(self, allocators: Allocators, name: str, method: Any) -> None:
        self.allocators, self.name, self.method = allocators, name, method

    def __get__(self, tensor: Any, owner: Any = None) -> Any:
        return self.allocators.offer(self.method.__get__(tensor, owner), self.name)
