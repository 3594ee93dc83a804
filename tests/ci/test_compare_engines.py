"""The baselines pass the correct kernel, and each search finds what lies within its reach."""
import subprocess
from pathlib import Path

MEASURE = Path(__file__).resolve().parents[2] / "ci/measure/run"
PLAIN = ["conv2d_right_border", "deform_top_border", "attn_right_border", "pad_corner_missed"]


def found_by_row(build_dir, cache, rows, cases, faults):
    result = subprocess.run([MEASURE, "compare-engines",
                             "--build", build_dir, "--cache", cache, "--rows", *rows,
                             "--cases", str(cases), "--seconds", "200", "--faults", *faults],
                            capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    cells = [line.strip("| ").split(" | ") for line in result.stdout.splitlines()[2:]]
    return {row[0]: row[3] for row in cells}


def test_rows_are_measured_apart_and_shown_together(build_dir, tmp_path):
    faults = PLAIN + ["conv2d_strides_swapped", "conv2d_bias_index_8"]
    assert found_by_row(build_dir, tmp_path, ["round", "hypothesis"], 40, faults) == {
        "Hypothesis": "5/6", "Five round shapes": "4/6"}
    assert found_by_row(build_dir, tmp_path, ["builtin"], 20000, faults) == {
        "Built-in engine": "6/6", "Hypothesis": "5/6", "Five round shapes": "4/6"}
