"""Quick runs of hard-use and scaling, and stand-ins for tilediff that they must catch."""
import subprocess
from pathlib import Path

import pytest

MEASURE = Path(__file__).resolve().parents[2] / "ci/measure"


def run(script, build, *arguments):
    return subprocess.run([MEASURE / "run", script, "--build", build, *map(str, arguments)],
                          capture_output=True, text=True, timeout=500)


@pytest.fixture
def wrapped(build_dir, tmp_path):
    """wrapped(line) is a build whose tilediff runs that line of shell first."""
    def make(line):
        (tmp_path / "tests").symlink_to(build_dir / "tests")
        (tmp_path / "tilediff").write_text(f'#!/bin/sh\n{line}\nexec "{build_dir}/tilediff" "$@"\n')
        (tmp_path / "tilediff").chmod(0o755)
        return tmp_path
    return make


@pytest.mark.parametrize("part", ["kill", "disk", "share"])
def test_nothing_is_lost_or_left_behind(build_dir, part):
    result = run("hard-use", build_dir, "--parts", part, "--kills", 2, "--cases", 60)
    assert result.returncode == 0, result.stdout + result.stderr
    if "disk: skipped" in result.stdout:
        pytest.skip("a tmpfs cannot be mounted")


@pytest.mark.parametrize("line, complaint", [
    ("mkdir -p plug-in-out; echo { >plug-in-out/half.json", "half written"),
    ("mkdir -p plug-in-out; for n in 1 2; do echo {} >plug-in-out/.$n.tmp; done", "pile up"),
    ('mkdir -p "$TMPDIR/scratch"', "scratch folder"),
    ("sleep 60 >/dev/null 2>&1 &", "processes were left"),
])
def test_a_careless_program_is_caught(wrapped, line, complaint):
    patience = 0.5 if "sleep" in line else 30
    result = run("hard-use", wrapped(line), "--parts", "kill", "--only", "plug-in", "--kills", 1,
                 "--cases", 60, "--patience", patience)
    assert result.returncode == 1 and complaint in result.stderr


def test_reports_do_not_grow_with_the_files(build_dir):
    result = run("scaling", build_dir, "--count", 500, "--commands", "replay-findings")
    assert result.returncode == 0, result.stdout + result.stderr
