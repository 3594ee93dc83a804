"""Correct kernels raise no alarm, and the script that says so can fail."""
import subprocess
from pathlib import Path

import pytest

MEASURE = Path(__file__).resolve().parents[2] / "ci/measure/run"


def false_alarms(build_dir, tmp_path, *flags):
    return subprocess.run([MEASURE, "false-alarms",
                           "--build", build_dir, "--out", tmp_path, *flags],
                          capture_output=True, text=True)


def totals(table):
    row = next(line for line in table.splitlines() if line.startswith("| All "))
    return [cell.strip() for cell in row.split("|")[2:-1]]


def test_no_way_raises_an_alarm(build_dir, tmp_path):
    result = false_alarms(build_dir, tmp_path, "--cases", "11000")
    assert result.returncode == 0, result.stdout + result.stderr
    assert totals(result.stdout)[:2] == ["11,000", "0"]


def test_the_bounds_judge_nearly_all_normal_data(build_dir, tmp_path):
    result = false_alarms(build_dir, tmp_path, "--cases", "2000", "--ways", "forward", "--normal")
    assert result.returncode == 0, result.stdout + result.stderr
    weak, unjudged = totals(result.stdout)[2:]
    assert 0 < float(weak.rstrip("%")) < 2 and float(unjudged.rstrip("%")) < 2


def test_a_way_that_hides_its_narrow_operands_is_reported(build_dir, tmp_path):
    result = false_alarms(build_dir, tmp_path, "--cases", "500", "--ways", "tf32",
                          "--ops", "conv2d", "--assume", "operands=f32")
    assert result.returncode == 1, result.stdout + result.stderr
    assert totals(result.stdout)[1] != "0"
    assert "operands=tf32" in result.stderr


@pytest.mark.parametrize("op", ["conv2d", "matmul"])
@pytest.mark.parametrize("way, declared, fill", [
    ("f16", "f32", "normal"), ("f16", "f32", "extreme"), ("f16", "tf32", "extreme"),
    ("tf32", "f32", "normal")])
def test_the_advice_tells_f16_from_tf32(build_dir, report, op, way, declared, fill):
    run = report(1, "fuzz", op, "--target", f"{build_dir}/tests/legal/liblegal.so:{way}",
                 "--assume", f"operands={declared}", "--only", f"dtype=f32 fill={fill}",
                 "--cases", 200, "--fail-fast")
    assert run["findings"][0]["kind"] == "precision"
    assert run["findings"][0]["message"].endswith(f"with operands={way} would accept it")


def test_past_false_alarms_stay_mended(build_dir, tilediff):
    """A regression file named OP-legal-WAY-... is replayed on that way."""
    files = sorted(MEASURE.parents[2].glob("corpus/regressions/*-legal-*.json"))
    assert files
    for file in files:
        target = f"{build_dir}/tests/legal/liblegal.so:{file.name.split('-')[2]}"
        result = tilediff("replay", file, "--target", target)
        assert result.returncode == 0, result.stdout + result.stderr
