"""Reads a kernel's arguments, to learn what it is to be given, and so which cases it can run."""
from __future__ import annotations

import difflib
import inspect
from collections.abc import Mapping
from functools import partial
from typing import Any, Callable

from .bridge import Schema
from .misspellings import meant_by
from .tensors import Refusal

# What every function may ask for, besides its operator's tensors and parameters.
SETTINGS = ("dtype", "layout", "threads", "hints")


def arguments_of(code: Callable[..., Any], name: str) -> Mapping[str, inspect.Parameter]:
    try:
        # A torch.nn.Module passes any arguments on to its forward().
        return inspect.signature(getattr(code, "forward", code)).parameters
    except (TypeError, ValueError):
        raise Refusal(f"the arguments of {name}() cannot be read") from None


class Function:
    """A function, with its arguments matched to the names of one operator."""

    def __init__(self, op: Schema, code: Callable[..., Any], name: str = "",
                 is_reference: bool = False) -> None:
        self.op = op
        self.code = code
        self.is_reference = is_reference
        self.name = name or op.name  # for messages
        # A reference defines the result, so it may depend on the type but not on the layout.
        given = list(dict.fromkeys([*op.inputs, *op.params,
                                    *(["dtype"] if is_reference else SETTINGS)]))
        self.outputs = [] if is_reference else op.outputs
        offered = list(dict.fromkeys([*given, *self.outputs]))
        self.arguments: dict[str, str] = {}  # the operator's name for each of the function's
        self.positional: list[str] = []
        unknown: list[inspect.Parameter] = []
        takes_all = False
        for name, argument in arguments_of(code, self.name).items():
            if argument.kind in (argument.VAR_KEYWORD, argument.VAR_POSITIONAL):
                takes_all |= argument.kind == argument.VAR_KEYWORD
            elif ours := self.name_for(argument, offered):
                self.arguments[name] = ours
                if argument.kind == argument.POSITIONAL_ONLY:
                    if unknown:
                        raise Refusal(f"{self.name}() takes '{name}' by position only, after the "
                                      f"unknown argument '{unknown[0].name}'")
                    self.positional.append(name)
            else:
                unknown.append(argument)
        self.named = set(self.arguments.values())
        errors = [text for each in unknown if (text := self.error_for(each, given))]
        if errors:
            raise Refusal("\n".join(errors))
        self.never_varied = [argument.name for argument in unknown]
        if takes_all:
            # **kwargs gets no output to fill. An optional output shares its name with its flag.
            self.arguments.update({name: name for name in given if name not in self.named})
        self.taken = set(self.arguments.values())
        self.fills = [name for name in self.outputs if name in self.named or name in op.inputs]

    def name_for(self, argument: inspect.Parameter, offered: list[str]) -> str | None:
        """The operator's name that an argument stands for, if any.

        A signature's names hold in any letter case. For an operator without one, an argument such
        as y=None keeps its default.
        """
        if self.op.signature:
            return next((name for name in offered if name.lower() == argument.name.lower()), None)
        if argument.name in self.op.outputs and argument.default is not argument.empty:
            return None
        return argument.name if argument.name in offered else None

    def error_for(self, argument: inspect.Parameter, offered: list[str]) -> str:
        """The error for an unknown argument; empty if it can simply keep its default value."""
        required = argument.default is argument.empty
        meant, how = meant_by(self.op.name, argument.name,
                              [*offered, *self.outputs] if required else offered)
        if not required and (not meant or set(meant) & self.named):
            return ""
        meant = meant or difflib.get_close_matches(argument.name, offered, 1)
        text = f"{self.name}() has an unknown argument '{argument.name}'"
        text += "; " if required else ", which would never be varied; "
        if not meant:
            return text + f"there are {', '.join(offered)}"
        return text + f"did you mean {' and '.join(map(repr, meant))}?" + (how and f" ({how})")

    def bind(self, values: dict[str, Any]) -> Callable[[], Any]:
        """The call of the function with these values, which go by the operator's names."""
        arguments = {name: values[ours] for name, ours in self.arguments.items()}
        return partial(self.code, *map(arguments.pop, self.positional), **arguments)

    def restrict(self, line: str) -> str:
        """Adds to a profile line of this operator the words that the arguments imply."""
        words = [word.split("=") for word in line.split()]
        mentioned = {name.partition(".")[0] for name, _ in words}
        for name, (default, opt_in, tensor) in self.op.params.items():
            if default is None:
                continue
            if (tensor or name) not in self.taken:
                # A function can return an optional output without naming it.
                is_input = tensor in self.op.inputs
                fixed = not is_input and self.fixes(words, name.lower())
                if not fixed and (name in mentioned or not opt_in):
                    line += f" {name}={default}"
            elif opt_in and name not in mentioned and {name, tensor} & self.named:
                line += f" {name}=0,1"
        return line

    def fixes(self, words: list[list[str]], param: str) -> bool:
        """Whether the profile determines a parameter, as stride=2 or pad_end=pad_begin does."""
        for name, values in words:
            if name == param and "," not in values and ".." not in values:
                return True
            if values == param and name in map(str.lower, self.taken):
                return True
        return False
