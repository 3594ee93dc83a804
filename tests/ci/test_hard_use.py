"""Quick runs of hard-use, and stand-ins for tilediff that it must catch."""
import pytest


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
def test_nothing_is_lost_or_left_behind(measure, build_dir, part):
    result = measure("hard-use", build_dir, "--parts", part, "--kills", 2, "--cases", 60)
    assert result.returncode == 0, result.stdout + result.stderr
    if "disk: skipped" in result.stdout:
        pytest.skip("a tmpfs cannot be mounted")


@pytest.mark.parametrize("line, complaint", [
    ("mkdir -p plug-in-out; echo { >plug-in-out/half.json", "half written"),
    ("mkdir -p plug-in-out; for n in 1 2; do echo {} >plug-in-out/.$n.tmp; done", "pile up"),
    ('mkdir -p "$TMPDIR/scratch"', "scratch folder"),
    ("sleep 60 >/dev/null 2>&1 &", "processes were left"),
])
def test_a_careless_program_is_caught(measure, wrapped, line, complaint):
    patience = 0.5 if "sleep" in line else 30
    result = measure("hard-use", wrapped(line), "--parts", "kill", "--only", "plug-in",
                     "--kills", 1, "--cases", 60, "--patience", patience)
    assert result.returncode == 1 and complaint in result.stderr
