"""What the experiments share: their flags, running commands, building, and Markdown tables."""
import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]


def flag_parser(description: str | None) -> argparse.ArgumentParser:
    """A parser that already has --build, as an absolute path."""
    parser = argparse.ArgumentParser(description=description, allow_abbrev=False)
    parser.add_argument("--build", type=lambda path: Path(path).resolve(), default=ROOT / "build",
                        help="a build with -DTILEDIFF_TESTS=ON")
    return parser


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        yield Path(folder)


def output_of(*command: object) -> str:
    """Runs a command that must succeed. If it fails, the error holds all that it printed."""
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True, errors="replace")
    if result.returncode != 0:
        raise RuntimeError(f"{' '.join(words)} exited with {result.returncode}:\n"
                           f"{result.stdout}{result.stderr}")
    return result.stdout


def cmake_build(folder: Path, targets: Iterable[str], *options: str) -> None:
    """Configures the project in `folder` with these options, and builds the targets."""
    output_of("cmake", "-S", ROOT, "-B", folder, *options)
    output_of("cmake", "--build", folder, "--parallel", len(os.sched_getaffinity(0)),
              "--target", *targets)


def run_tilediff(build: Path, arguments: Iterable[object], cores: Sequence[int] = (), *,
                 must_pass: bool = False) -> tuple[dict[str, Any], float]:
    """Runs a command with --json, and returns its report and the CPU seconds of its processes.

    It is pinned to `cores`, if any are given. Findings are an error only with `must_pass`.
    """
    pin = ["taskset", "--cpu-list", ",".join(map(str, cores))] if cores else []
    command = [*pin, str(build / "tilediff"), *map(str, arguments), "--json"]
    # Only wait4 gives the CPU time of one child among several. Nothing reads a pipe meanwhile, so
    # the output goes to files.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        with subprocess.Popen(command, stdout=output, stderr=errors) as process:
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode not in ((0,) if must_pass else (0, 1)):
            raise RuntimeError(f"{' '.join(command)} exited with {process.returncode}: "
                               + errors.read().decode(errors="replace"))
        return json.load(output), usage.ru_utime + usage.ru_stime


def table_row(*cells: object) -> str:
    return f"| {' | '.join(str(cell).replace('|', '&#124;') for cell in cells)} |"


def table_head(*titles: str, text_columns: int = 1) -> str:
    """The columns after the first `text_columns` hold numbers, and are aligned right."""
    return f"{table_row(*titles)}\n|{'---|' * text_columns}{'--:|' * (len(titles) - text_columns)}"
