"""Fixtures for every pytest file under tests/."""
import itertools
import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def build_dir():
    return Path(os.environ.get("TILEDIFF_BUILD", ROOT / "build")).resolve()


@pytest.fixture
def tilediff(build_dir, tmp_path):
    """tilediff(*arguments, **options) runs the program in the test's tmp_path.

    The options go to subprocess.run. The output is captured, as text. A campaign that would draw
    a fresh seed gets seed 0.
    """
    def run(*arguments, **options):
        flags = {str(argument).split("=")[0] for argument in arguments}
        if arguments[:1] == ("fuzz",) and not flags & {"--seed", "--cases", "--shard"}:
            arguments = ("fuzz", "--seed", 0, *arguments[1:])
        defaults = {"cwd": tmp_path, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
                    "encoding": "utf-8", "errors": "backslashreplace", "timeout": 300}
        return subprocess.run([build_dir / "tilediff", *map(str, arguments)],
                              **{**defaults, **options})
    return run


@pytest.fixture(scope="session")
def compile_plugin(tmp_path_factory):
    """compile_plugin(source, *flags) builds a C file, or C text, and returns the library's path.

    A relative path starts at the repository's root.
    """
    folder = tmp_path_factory.mktemp("plugins")
    numbers = itertools.count()

    def build(source, *flags, language="c"):
        library = folder / f"libplugin{next(numbers)}.so"
        if isinstance(source, str) and ("\n" in source or not source.endswith((".c", ".cpp"))):
            library.with_suffix(".c").write_text(source, encoding="utf-8")
            source = library.with_suffix(".c")
        result = subprocess.run(["cc", "-shared", "-fPIC", "-O1", f"-I{ROOT / 'core/include'}",
                                 "-x", language, ROOT / source, "-x", "none", "-o", library,
                                 *map(str, flags), "-lm"],
                                capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return library
    return build


@pytest.fixture
def report(tilediff):
    """report(status, *arguments) runs with --json, checks the exit status and gives the object."""
    def run(status, *arguments, **options):
        result = tilediff(*arguments, "--json", **options)
        assert result.returncode == status, result.stdout + result.stderr
        return json.loads(result.stdout)
    return run


@pytest.fixture(scope="session")
def measure():
    """measure(name, build, *flags) runs an experiment of ci/measure, and captures its output."""
    def run(name, build, *flags):
        return subprocess.run([ROOT / "ci/measure/run", name, "--build", build, *map(str, flags)],
                              capture_output=True, text=True, timeout=500)
    return run


@pytest.fixture(scope="session")
def tail_fault(compile_plugin):
    return compile_plugin("docs/examples/tail_fault.c")


@pytest.fixture
def case_file(tmp_path):
    """case_file(**fields) writes a conv2d case; `params` adds to a smallest shape."""
    def write(name="case.json", params=None, **fields):
        shape = {"in_channels": 1, "out_channels": 1, "size": 1, "kernel": 1, **(params or {})}
        (tmp_path / name).write_text(json.dumps({"op": "conv2d", "params": shape, **fields}))
        return name
    return write
