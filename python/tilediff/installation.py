"""Finds the compiled parts of tilediff: in a wheel, under CMake's prefix, or in a build folder."""
from __future__ import annotations

import os
import signal
import sys
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
# A wheel has CMake's prefix inside the package. Elsewhere, the package is inside the prefix.
IN_WHEEL = PACKAGE / "native/libexec/tilediff/python"
LIBRARY = (IN_WHEEL if IN_WHEEL.is_dir() else PACKAGE.parent) / "libtilediff_python.so"


def find(*names: str) -> Path:
    """The nearest of these files, in the folders above the library."""
    if LIBRARY.is_file():
        for path in (folder / name for folder in LIBRARY.parents for name in names):
            if path.is_file():
                return path
    raise FileNotFoundError(f"the package in {PACKAGE} lacks {names[0]}. Install it with pip, or "
                            "build tilediff and import it from build/python")


def program() -> str:
    return str(find("bin/tilediff", "tilediff"))


def get_include() -> str:
    """The folder to give a C compiler, for <tilediff/plugin.h> and the other headers."""
    return str(find("include/tilediff/plugin.h", "core/include/tilediff/plugin.h").parents[1])


def run_program() -> None:
    """The `tilediff` command that pip installs. The program takes the place of this process."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)  # Python ignores these, and exec would keep that
    os.execve(program(), ["tilediff", *sys.argv[1:]],
              {**os.environ, "TILEDIFF_PYTHON": sys.executable})
