"""The baselines pass the correct kernel, and each search finds what lies within its reach."""

PLAIN = ["conv2d_right_border", "deform_top_border", "attn_right_border", "pad_corner_missed"]


def found_by_row(measure, build_dir, cache, rows, cases, faults):
    result = measure("compare-engines", build_dir, "--cache", cache, "--rows", *rows,
                     "--cases", cases, "--seconds", 200, "--faults", *faults)
    assert result.returncode == 0, result.stderr
    cells = [line.strip("| ").split(" | ") for line in result.stdout.splitlines()[2:]]
    return {row[0]: row[3] for row in cells}


def test_rows_are_measured_apart_and_shown_together(measure, build_dir, tmp_path):
    faults = PLAIN + ["conv2d_strides_swapped", "conv2d_bias_index_8"]
    assert found_by_row(measure, build_dir, tmp_path, ["round", "hypothesis"], 40, faults) == {
        "Hypothesis": "5/6", "Five round shapes": "4/6"}
    assert found_by_row(measure, build_dir, tmp_path, ["builtin"], 20000, faults) == {
        "Built-in engine": "6/6", "Hypothesis": "5/6", "Five round shapes": "4/6"}
