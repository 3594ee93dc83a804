"""Imports the module under test, in the same way in every process.

This file is copied into emitted tests, as tensors.py is.
"""
from __future__ import annotations

import importlib.util
import os
import sys
import types
from typing import Any


class ImportHook:
    """A finder that only wraps what the other finders give."""

    is_searching = False

    def find_with_others(self, name: str) -> Any:
        """The search asks this hook again, and it then finds nothing."""
        if self.is_searching:
            return None
        self.is_searching = True
        try:
            return importlib.util.find_spec(name)
        finally:
            self.is_searching = False


class TorchSeeder(ImportHook):
    """An import hook. Layers such as nn.Linear draw their weights at random, and the processes of a
    reference and a kernel must get the same ones. PyTorch cannot be imported ahead of the module,
    which may first have to set its environment variables."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        spec = self.find_with_others(name) if name == "torch" else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_seed(module: Any) -> None:
                execute(module)
                if hasattr(module, "default_generator"):
                    module.default_generator.manual_seed(0)

            spec.loader.exec_module = execute_and_seed
        return spec


def enter_package(folder: str) -> str:
    """Makes the package in a folder importable, for relative imports. Gives its name, or ""."""
    names: list[str] = []
    while os.path.isfile(os.path.join(folder, "__init__.py")) and os.path.basename(folder):
        folder, name = os.path.split(folder)
        names.insert(0, name)
    if names:
        sys.path.append(folder)
    return ".".join(names)


def import_file(path: str, source: str = "", is_adapter: bool = False) -> types.ModuleType:
    """Runs the source itself, since cached bytecode can miss an edit made within a second."""
    folder, file = os.path.split(path)
    name = os.path.splitext(file)[0]
    if is_adapter:
        name = f"tilediff.adapters.{name}"  # it has its library's name, which it must not shadow
    module = types.ModuleType(f"{name}_under_test" if name in sys.modules else name)
    module.__file__ = path
    if not is_adapter:
        sys.path.insert(0, folder)
        module.__package__ = enter_package(folder)
    sys.argv[:] = [path]
    sys.modules[module.__name__] = module
    sys.meta_path.insert(0, TorchSeeder())
    if source:
        code = compile(source, path, "exec", dont_inherit=True)
    else:
        with open(path, "rb") as text:
            code = compile(text.read(), path, "exec", dont_inherit=True)
    exec(code, vars(module))
    return module
