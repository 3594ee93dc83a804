"""Differential testing of tensor kernels, against a reference in NumPy or PyTorch.

docs/python-references.md shows how. The rest of the package is the worker that runs Python kernels
and references, and adapters for libraries.
"""
from .campaign import fuzz
from .definitions import DefinitionError, Operator, operator
from .installation import get_include

__all__ = ["DefinitionError", "Operator", "fuzz", "get_include", "operator"]
