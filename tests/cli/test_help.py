"""Every command has help, and every example in it runs."""
import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def commands(tilediff):
    listed = tilediff("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listed.splitlines()]


@pytest.fixture
def workplace(tmp_path, case_file, tail_fault, compile_plugin):
    """The files that examples name. A small case stands in for each folder of the corpus."""
    shutil.copy(tail_fault, tmp_path / "libmine.so")
    shutil.copy(compile_plugin("tests/cli/defined.c", "-DNO_KERNELS"), tmp_path / "libreference.so")
    shutil.copy(ROOT / "docs/examples/numpy_conv.py", tmp_path / "mine.py")
    for folder in "corpus/regressions", "corpus/models/conv2d", "corpus/seeds":
        assert (ROOT / folder).is_dir()
        (tmp_path / folder).mkdir(parents=True)
        case_file(f"{folder}/case.json")
    for name in "big.json", "case.json", "finding.json", "shard-0/a.json", "shard-1/a.json":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        case_file(name, {"in_channels": 33})


def test_every_way_to_ask(tilediff, commands):
    assert tilediff("help").stdout == tilediff("-h").stdout == tilediff("help", "help").stdout
    assert re.fullmatch(r"tilediff \d+\.\d+\.\d+\n", tilediff("--version").stdout)
    for command in commands:
        text = tilediff("help", command).stdout
        assert text.startswith(f"Usage: tilediff {command} ")
        assert text == tilediff(command, "--help").stdout == tilediff(command, "-h").stdout


def test_the_examples_run(tilediff, commands, workplace, tmp_path):
    for command in commands:
        examples = tilediff("help", command).stdout.split("\nExamples:\n")[1].splitlines()
        assert examples, command
        for example in examples:
            shorter = {"fuzz": ["--cases", 50], "targets": ["--python", "false"]}.get(command, [])
            if command == "export":
                shutil.rmtree(tmp_path / "out", ignore_errors=True)
            result = tilediff(*shlex.split(example)[1:], *shorter)
            assert result.returncode in (0, 1), f"{example}\n{result.stdout}{result.stderr}"
