"""Reads a function's signature to learn which arguments it takes, and so which cases it can run."""
from __future__ import annotations

import difflib
import inspect
from types import ModuleType
from typing import Any, Callable

from .misspellings import OPERATORS, is_among, is_near_miss, meant_by
from .tensors import Refusal

# What every function may ask for, besides its operator's tensors and parameters.
SETTINGS = ("dtype", "layout", "threads", "hints")

# The module-level variables that decide what is tested, and how.
MODULE_SETTINGS = ("PROFILE", "TENSORS", "TUNING", "FORK")


class Function:
    """A module's function for one operator. `schema` is that operator's part of the schema."""

    def __init__(self, op: str, code: Callable[..., Any], schema: dict[str, Any]) -> None:
        self.op = op
        self.code = code
        self.inputs: list[str] = schema["inputs"]
        self.params: dict[str, tuple[int | None, int, str | None]] = schema["params"]
        offered = list(dict.fromkeys([*self.inputs, *self.params, *SETTINGS]))
        self.named: list[str] = []
        self.positional: list[str] = []
        unknown: list[inspect.Parameter] = []
        takes_all = False
        for name, argument in inspect.signature(code).parameters.items():
            if argument.kind in (argument.VAR_KEYWORD, argument.VAR_POSITIONAL):
                takes_all |= argument.kind == argument.VAR_KEYWORD
            elif name not in offered:
                unknown.append(argument)
            else:
                self.named.append(name)
                if argument.kind == argument.POSITIONAL_ONLY:
                    if unknown:
                        raise Refusal(f"{op}() takes '{name}' by position only, after the "
                                      f"unknown argument '{unknown[0].name}'")
                    self.positional.append(name)
        errors = [text for each in unknown if (text := self.error_for(each, offered))]
        if errors:
            raise Refusal("\n".join(errors))
        self.never_varied = [argument.name for argument in unknown]
        self.taken = offered if takes_all else self.named

    def error_for(self, argument: inspect.Parameter, offered: list[str]) -> str:
        """The error for an unknown argument; empty if it can simply keep its default value."""
        required = argument.default is argument.empty
        meant, how = meant_by(self.op, argument.name, offered)
        if not required and (not meant or set(meant) & set(self.named)):
            return ""
        meant = meant or difflib.get_close_matches(argument.name, offered, 1)
        text = f"{self.op}() has an unknown argument '{argument.name}'"
        text += "; " if required else ", which would never be varied; "
        if not meant:
            return text + f"there are {', '.join(offered)}"
        return text + f"did you mean {' and '.join(map(repr, meant))}?" + (how and f" ({how})")

    def restrict(self, line: str) -> str:
        """Adds to a profile line of this operator the words that the signature implies."""
        words = [word.split("=") for word in line.split()]
        mentioned = {name.partition(".")[0] for name, _ in words}
        for name, (default, opt_in, tensor) in self.params.items():
            if default is None:
                continue
            if (tensor or name) not in self.taken:
                fixed = not tensor and self.fixes(words, name)
                if not fixed and (name in mentioned or not opt_in):
                    line += f" {name}={default}"
            elif opt_in and name not in mentioned and {name, tensor} & set(self.named):
                line += f" {name}=0,1"
        return line

    def fixes(self, words: list[list[str]], param: str) -> bool:
        """Whether the profile determines a parameter, as stride=2 or pad_end=pad_begin does."""
        for name, values in words:
            if name == param and "," not in values and ".." not in values:
                return True
            if values == param and name in self.taken:
                return True
        return False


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


def check_function_names(module: ModuleType, absent: list[str]) -> None:
    """Refuses a function of the module's own that seems meant for an operator that it lacks."""
    for name, code in vars(module).items():
        if (name.startswith("_") or not callable(code) or inspect.isclass(code)
                or getattr(code, "__module__", None) != module.__name__):
            continue
        for op in absent:
            if is_near_miss(name, op) or is_among(name, OPERATORS.get(op, "")):
                raise Refusal(f"{name}() would never be called; did you mean '{op}'? "
                              "If not, start its name with an underscore")


def find_functions(module: ModuleType, schema: dict[str, Any]) -> dict[str, Function]:
    # A built-in function, such as torch's conv2d, is one that the module imported for its own use.
    found = {op: getattr(module, op, None) for op in schema}
    functions = {op: Function(op, code, schema[op]) for op, code in found.items()
                 if callable(code) and not inspect.isbuiltin(code)}
    check_function_names(module, [op for op in schema if op not in functions])
    if not functions:
        raise Refusal(f"it has no function named after an operator: {', '.join(schema)}")
    return functions


def restrict_profile(lines: str, functions: dict[str, Function]) -> str:
    """Narrows a profile to what the functions take. Each line starts with one op=NAME word."""
    kept = [function.restrict(line) for line in lines.splitlines()
            for function in functions.values() if line.split()[0] == f"op={function.op}"]
    if not kept:
        raise Refusal(f"PROFILE covers none of its functions: {', '.join(functions)}")
    return "\n".join(kept)
