"""tilediff.fuzz: runs the program on one kernel, from a test."""
from __future__ import annotations

import hashlib
import os
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Callable, NamedTuple

from .bridge import Bridge
from .definitions import Kernel, Operator, name_of, registrations
from .installation import program

STORE = Path(".tilediff")
PASSED, FINDINGS, BAD_INPUT, UNTESTED = range(4)  # the program's exit statuses
INSIDE = "TILEDIFF_IN_FUZZ"  # set for the program, and so for its workers


class Subject(NamedTuple):
    """A kernel, as the command line names it."""
    file: Path
    variant: str
    operators: list[str]  # an operator, then that of its gradient

    @property
    def target(self) -> str:
        return os.path.relpath(self.file) + (self.variant and f":{self.variant}")

    @property
    def folder(self) -> Path:
        """It follows the module's path, so that committed cases serve in any checkout."""
        if self.file.is_relative_to(Path.cwd()):
            module = self.file.relative_to(Path.cwd()).with_suffix("")
        else:
            digest = hashlib.sha256(os.fsencode(os.path.relpath(self.file))).hexdigest()
            module = Path(f"{self.file.stem}-{digest[:8]}")
        return STORE / module / self.operators[0]


def source_file(name: str, file: str | None) -> Path:
    if not file or not file.endswith(".py") or not os.path.isfile(file):
        raise ValueError(f"a worker process must import {name}(), so define and register it at "
                         "the top level of a .py file, not in a test, a notebook or a prompt")
    return Path(file).resolve()


def registered_subject(kernel: Kernel) -> Subject:
    # What a test registers is put down to the main program, which no import would repeat.
    file = kernel.file
    if kernel.home.get("__name__") == "__main__" and (
            "<locals>" in getattr(kernel.function, "__qualname__", "")
            or kernel.place.rpartition(":")[0] != os.path.basename(file or "")):
        file = None
    return Subject(source_file(kernel.name, file), kernel.variant, kernel.operator_names)


def subjects_of(function: Callable[..., Any]) -> list[Subject]:
    name = name_of(function)
    if isinstance(function, Operator):
        raise TypeError(f"{name} is an operator; pass the function under @{name}.kernel")
    if kernels := registrations(function):
        return [registered_subject(kernel) for kernel in kernels]
    if not any(op.is_builtin and op.name == name for op in Bridge().operators()):
        raise TypeError(f"{name} is no kernel: put @OPERATOR.kernel above its other decorators, or "
                        "name it after a built-in operator")
    module = sys.modules.get(function.__module__)
    file = getattr(module, "__file__", None) if getattr(module, name, None) is function else None
    return [Subject(source_file(name, file), "", [name])]


def run(subject: Subject, *arguments: str) -> subprocess.CompletedProcess[str]:
    # pytest adds to sys.path, and the worker must import what the test could.
    path = os.pathsep.join(map(os.path.abspath, sys.path))
    return subprocess.run(
        [program(), *arguments, f"--target={subject.target}", f"--python={sys.executable}"],
        env={**os.environ, "PYTHONPATH": path, INSIDE: "1"}, stdin=subprocess.DEVNULL,
        capture_output=True, encoding="utf-8", errors="backslashreplace")


def failure_of(result: subprocess.CompletedProcess[str], advice: str = "") -> Exception:
    """Only findings are an AssertionError, so that a test that expects one hides nothing else."""
    if result.returncode == FINDINGS:
        print(result.stderr, end="", file=sys.stderr)
        return AssertionError(f"{result.stdout}{advice}".rstrip())
    return RuntimeError(f"tilediff {result.args[1]} ended with status {result.returncode}:\n"
                        f"{result.stderr}{result.stdout}{advice}".rstrip())


def replay_kept(subject: Subject) -> Exception | None:
    if not any(subject.folder.rglob("*.json")):
        return None
    result = run(subject, "replay", str(subject.folder))
    # A narrower profile may rule out every kept case. A kernel that declines one within its
    # profile has the same status, with another message.
    if result.returncode == PASSED or (result.returncode == UNTESTED
                                       and "nothing was tested" in result.stdout):
        return None
    return failure_of(result, f"This was a replay of the cases kept in {subject.folder}, before "
                              "any search. Delete a file there to forget its case.")


def search(subject: Subject, flags: list[str]) -> Exception | None:
    STORE.mkdir(exist_ok=True)
    with suppress(FileExistsError), open(STORE / ".gitignore", "x", encoding="utf-8") as ignored:
        ignored.write("# Commit the cases, but not the reports.\n*.html\n*.summary\n")
    result = run(subject, "fuzz", *subject.operators, f"--out={subject.folder}", *flags)
    if result.returncode != PASSED:
        return failure_of(result)
    print(result.stderr, end="", file=sys.stderr)
    print(result.stdout, end="")
    return None


def fuzz(kernel: Callable[..., Any], cases: int | None = None, time: float | str | None = None,
         seed: int | None = None, only: str | Iterable[str] | None = None,
         minimise_time: float | str | None = None) -> None:
    """Searches for failures of one kernel, and raises AssertionError with the findings.

    Failing cases are kept in .tilediff, and replayed first the next time. The arguments are the
    flags of `tilediff fuzz`: a time is in seconds or a text such as "2m", and `only` holds profile
    words, as in "dtype=f16 n=..64". A run that tests too little, or cannot run, is a RuntimeError.
    """
    __tracebackhide__ = True  # pytest then shows the test's line, and not this function
    if INSIDE in os.environ:
        raise RuntimeError("tilediff.fuzz() ran while a worker imported its module. Call it in a "
                           'test, or under `if __name__ == "__main__":`')
    limits: dict[str, object] = {"cases": cases, "seed": seed}
    for name, span in ("time", time), ("minimise-time", minimise_time):
        limits[name] = span if span is None or isinstance(span, str) else f"{float(span):f}s"
    flags = [f"--{name}={value}" for name, value in limits.items() if value is not None]
    if isinstance(only, dict):
        raise TypeError('`only` holds words, as in only="dtype=f16 n=..64"')
    for words in [only] if isinstance(only, str) else only or []:
        flags += [f"--only={word}" for word in words.split()]
    for subject in subjects_of(kernel):
        if failure := replay_kept(subject) or search(subject, flags):
            raise failure
