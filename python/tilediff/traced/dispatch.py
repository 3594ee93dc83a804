"""Decides how each ATen operator that a reference calls is computed."""
from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
import torch._refs  # noqa: F401 (it registers decompositions)
from torch._decomp import decomposition_table
from torch.utils._mode_utils import no_dispatch
from torch.utils._python_dispatch import TorchDispatchMode

from ..rules import ANYTHING, BYTES, REAL, NoRule, Rules
from .tensor import (COMPOSITES, PRIMITIVES, Memory, Traced, attach, convert, make, read, reals_of,
                     values_of)

# These change only a tensor's shape, strides and offset, so PyTorch runs them as they are.
VIEWS = set("""alias as_strided as_strided_ detach detach_ diagonal expand permute select slice
    split split_with_sizes squeeze squeeze_ t t_ transpose transpose_ unbind unfold unsafe_split
    unsafe_split_with_sizes unsqueeze unsqueeze_ view view_as_real _reshape_alias
    _unsafe_view""".split())
# These read no values. Their results are traced even if they hold integers, since the reference
# may go on to store bounded numbers in them.
BUFFERS = set("""empty empty_like empty_permuted empty_strided full full_like new_empty
    new_empty_strided new_full new_ones new_zeros ones ones_like zeros zeros_like
    _efficientzerotensor scalar_tensor""".split())
# On integers, these give results whose shape or order depends on every value.
NEED_VALUES = {"nonzero", "bincount", "_unique2", "unique_consecutive", "repeat_interleave",
               "searchsorted"}
TABLES = {"arange", "eye", "linspace", "logspace", "hann_window", "hamming_window"}


class Missing(NoRule):
    """An operator has neither a rule nor a decomposition."""


def tensors_in(arguments: Any) -> Iterator[torch.Tensor]:
    for argument in arguments:
        if isinstance(argument, torch.Tensor):
            yield argument
        elif isinstance(argument, (list, tuple)):
            yield from tensors_in(argument)


def as_plain(argument: Any, use: str) -> Any:
    if isinstance(argument, Traced):
        return torch.from_numpy(values_of(argument, use))
    if isinstance(argument, (list, tuple)):
        return [as_plain(each, use) for each in argument]
    return argument


def is_integer(x: torch.Tensor) -> bool:
    return not (x.dtype.is_floating_point or x.dtype.is_complex)


def is_known_integer(x: torch.Tensor) -> bool:
    if not isinstance(x, Traced):
        return is_integer(x)
    return is_integer(x) and not x.memory.depends_on_floats and not reals_of(x)["error"].any()


def name_of(func: Any) -> str:
    return str(func._schema.name).partition("::")[2]


def outputs_of(func: Any) -> list[str]:
    """The names of its out= arguments."""
    return [each.name for each in func._schema.arguments
            if each.kwarg_only and each.alias_info and each.alias_info.is_write]


@functools.cache
def method_for(func: Any) -> Callable[..., Any]:
    namespace, name = func._schema.name.split("::")
    if namespace == "prims":
        return Tracing.prim
    if namespace != "aten":
        return Tracing.compute
    if name in VIEWS:
        return Tracing.view
    if name in BUFFERS:
        return Tracing.buffer
    if name in TABLES and not func._schema.is_mutable:
        return Tracing.table
    if torch._C._dispatch_has_kernel_for_dispatch_key(func.name(), "CompositeImplicitAutograd"):
        return Tracing.implicit
    special = {"copy_": Tracing.copy, "_to_copy": Tracing.cast, "lift_fresh": Tracing.literal,
               "_local_scalar_dense": Tracing.item}
    if name in special:
        return special[name]
    is_update = func._schema.is_mutable and (name.endswith("_") or outputs_of(func))
    return Tracing.update if is_update else Tracing.compute


class Tracing(TorchDispatchMode):  # type: ignore[misc]
    """While this is active, every float that PyTorch computes is a bounded number."""

    def __init__(self, rules: Rules) -> None:
        super().__init__()
        self.rules = rules
        self.decomposing: list[Any] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # skipping would import the compiler, which takes seconds

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return method_for(func)(self, func, args, kwargs or {})

    def view(self, func: Any, args: Any, kwargs: Any) -> Any:
        x = args[0]
        if not isinstance(x, Traced):
            return func(*args, **kwargs)
        with no_dispatch():
            result = func(*args, **kwargs)
            if result is x:
                return x
            if not isinstance(result, torch.Tensor):
                return [attach(each, x.memory) for each in result]
            if result.dtype != x.dtype:
                raise NoRule(f"there is no rule for viewing the bits of {x.dtype} as "
                             f"{result.dtype}")
            return attach(result, x.memory)

    def buffer(self, func: Any, args: Any, kwargs: Any) -> Traced:
        name = name_of(func)
        if kwargs.get("out") is not None:
            raise Missing(f"there is no rule for {name} with out=")
        with no_dispatch():
            layout = func(*args, **{**kwargs, "device": "cpu"})
            if layout.dtype.is_complex:
                raise NoRule("there is no rule for complex numbers")
            extent = 1 + sum((n - 1) * step for n, step in zip(layout.shape, layout.stride()))
            reals = np.empty(max(extent, 0), REAL)
            if "empty" in name:
                reals[...] = ANYTHING
            else:
                value = 0 if "zero" in name else 1 if "ones" in name else args[-1]
                value = float(value) if layout.dtype.is_floating_point else int(value)
                element = self.rules.constant([value] if layout.dim() else value)
                if layout.dtype.is_floating_point:
                    element = self.narrowed(element, torch.float32, layout.dtype)
                reals[...] = element
            return attach(layout, Memory(reals))

    def table(self, func: Any, args: Any, kwargs: Any) -> Any:
        result = func(*args, **{**kwargs, "device": "cpu"})
        if not result.dtype.is_floating_point:
            return result
        exact = func(*args, **{**kwargs, "device": "cpu", "dtype": torch.float64})
        return make(self.narrowed(read(self.rules, exact), torch.float32, result.dtype),
                    result.dtype)

    def literal(self, func: Any, args: Any, kwargs: Any) -> Any:
        """What torch.tensor makes."""
        x = args[0]
        return make(read(self.rules, x), x.dtype) if x.dtype.is_floating_point else x

    def item(self, func: Any, args: Any, kwargs: Any) -> Any:
        x = args[0]
        return x.item() if isinstance(x, Traced) else func(x)

    def narrowed(self, reals: Any, source: torch.dtype, target: torch.dtype) -> Any:
        # A decomposition widens 16-bit operands and narrows its result. That is not the
        # reference's own cast: the profile's `store` says whether a kernel rounds there.
        if self.decomposing and source.is_floating_point and target.is_floating_point:
            return reals
        return convert(self.rules, reals, source, target)

    def cast(self, func: Any, args: Any, kwargs: Any) -> Any:
        x = args[0]
        dtype = kwargs.get("dtype") or x.dtype
        if is_known_integer(x) and not dtype.is_floating_point:
            return func(as_plain(x, "a cast"), **kwargs)
        with no_dispatch():
            result = make(self.narrowed(read(self.rules, x), x.dtype, dtype).copy(), dtype)
        result.memory.depends_on_floats = isinstance(x, Traced) and x.memory.depends_on_floats
        return result

    def copy(self, func: Any, args: Any, kwargs: Any) -> Any:
        target, source = args[:2]
        if not isinstance(target, Traced):
            if not (is_known_integer(target) and is_known_integer(source)):
                raise NoRule("it stores bounded numbers in a plain tensor, such as a module's "
                             "buffer: make the tensor inside the reference, with torch.zeros")
            return target.copy_(as_plain(source, "a copy"))
        with no_dispatch():
            reals = read(self.rules, source)
        if isinstance(source, torch.Tensor):
            reals = self.narrowed(reals, source.dtype, target.dtype)
        reals_of(target).view(BYTES)[...] = reals.view(BYTES)
        if isinstance(source, Traced) and source.memory.depends_on_floats:
            target.memory.depends_on_floats = True
        return target

    def update(self, func: Any, args: Any, kwargs: Any) -> Any:
        """An operator in place or with out=, as its plain form and a copy."""
        name, operands = name_of(func), list(tensors_in([*args, *kwargs.values()]))
        if all(is_known_integer(x) and not isinstance(x, Traced) for x in operands):
            return self.compute(func, args, kwargs)
        self.refuse_random(func)
        outputs = outputs_of(func)
        targets = [kwargs[output] for output in outputs] or [args[0]]
        if not outputs:
            name = "__" + name[3:] if name.startswith("__i") else name.removesuffix("_")
        if name.startswith(("resize", "set")) or not hasattr(torch.ops.aten, name):
            raise Missing(f"there is no rule for {func.overloadpacket}")
        with self:
            results = getattr(torch.ops.aten, name)(
                *args, **{key: value for key, value in kwargs.items() if key not in outputs})
        for target, result in zip(targets, tensors_in([results])):
            if target.shape != result.shape:
                raise NoRule(f"{func.overloadpacket} would resize the tensor that it writes to")
            self.copy(func, (target, result), {})
        return targets[0] if len(targets) == 1 else tuple(targets)

    def compute(self, func: Any, args: Any, kwargs: Any) -> Any:
        name, operands = name_of(func), list(tensors_in([*args, *kwargs.values()]))
        if name not in COMPOSITES:
            self.refuse_random(func)
        # The reference may store bounded numbers in a clone, as in a quantised cache.
        is_buffer = name == "clone" and args[0].dtype != torch.int64
        is_plain = is_integer if name in NEED_VALUES else is_known_integer
        if not is_buffer and all(map(is_plain, operands)):
            result = func(*as_plain(args, name),
                          **{key: as_plain(value, name) for key, value in kwargs.items()})
            if all(map(is_known_integer, tensors_in([result]))):
                return result
        is_aten = func._schema.name.startswith("aten::")
        if is_aten and name in PRIMITIVES:
            with no_dispatch():
                result = PRIMITIVES[name](self.rules, *args, **kwargs)
            if any(isinstance(x, Traced) and x.memory.depends_on_floats for x in operands):
                for each in tensors_in([result]):
                    each.memory.depends_on_floats = True
            return result
        function = COMPOSITES.get(name) if is_aten else None
        return self.decompose(func, function or decomposition_table.get(func), args, kwargs)

    def implicit(self, func: Any, args: Any, kwargs: Any) -> Any:
        """An operator that PyTorch defines by others. Autograd usually expands these first."""
        with self:
            return func.decompose(*args, **kwargs)

    def prim(self, func: Any, args: Any, kwargs: Any) -> Any:
        """Decompositions end in prims, which are defined by ATen operators again."""
        function = getattr(func, "impl_aten", None) or func.prim_impl
        return self.decompose(func, None if func in self.decomposing else function, args, kwargs)

    def decompose(self, func: Any, function: Any, args: Any, kwargs: Any) -> Any:
        self.decomposing.append(func)
        try:
            with self:
                result = function(*args, **kwargs) if function else NotImplemented
        except Missing:
            result = NotImplemented  # name what the reference called, not a part of it
        finally:
            self.decomposing.pop()
        if result is NotImplemented:
            raise Missing(f"there is no rule for {func.overloadpacket}")
        return result

    @staticmethod
    def refuse_random(func: Any) -> None:
        if torch.Tag.nondeterministic_seeded in func.tags:
            raise NoRule(f"{func.overloadpacket} is random: pass its result as an input, or put "
                         "the module in eval mode")
