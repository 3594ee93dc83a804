"""Differential testing of tensor kernels, against a reference in NumPy or PyTorch.

docs/python-references.md shows how. The rest of the package is the worker that runs Python kernels
and references, and adapters for libraries.
"""
from .definitions import DefinitionError, Operator, operator

__all__ = ["DefinitionError", "Operator", "operator"]
