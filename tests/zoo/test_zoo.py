"""The zoo's correct kernels raise no alarm, and its faults are found as the right kind."""
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "ci/measure"))
import zoo  # noqa: E402

FAULTS = zoo.load_faults(["small"])
LARGE = zoo.load_faults(["large"])
CHEAP_LARGE = zoo.load_faults(["conv2d_corner_tile", "conv2d_halo_corner"])


def test_the_list_matches_the_sources():
    sources = "".join(path.read_text() for path in (ROOT / "tests/zoo").glob("*.c"))
    planted = set(re.findall(r"HAS\((\w+)\)", sources))
    assert sorted(planted) == sorted(f.name for f in FAULTS + LARGE if f.library == "libzoo.so")
    assert 2 * sum(fault.hard for fault in FAULTS) >= len(FAULTS)


@pytest.mark.parametrize("library, cases", [("libzoo.so", 1000), ("libzoo_pipe.so", 300)])
def test_correct_kernels_raise_no_alarm(build_dir, tmp_path, library, cases):
    report, _ = zoo.run_tilediff(build_dir, [
        "fuzz", "--target", build_dir / "tests/zoo" / library, "--cases", cases, "--seed", 1,
        "--out", tmp_path])
    assert (report["cases"], report["declined"], report["findings"]) == (cases, 0, [])


@pytest.mark.parametrize("fault", FAULTS + CHEAP_LARGE, ids=lambda fault: fault.name)
def test_fault_is_found_as_the_right_kind(build_dir, fault):
    outcome = zoo.hunt(build_dir, fault, 1, ["--cases", "20000"])
    assert outcome.kind in fault.kinds, outcome


@pytest.mark.parametrize("fault", LARGE, ids=lambda fault: fault.name)
def test_a_large_example_fails_with_its_fault_and_only_with_it(build_dir, tmp_path, fault):
    case = tmp_path / "case.json"
    case.write_text(json.dumps({"op": fault.op, **fault.example}))
    folder = build_dir / "tests/zoo"
    assert zoo.kinds_on_replay(build_dir, case, fault.target(folder)) == fault.kinds[:1]
    zoo.run_tilediff(build_dir, ["replay", case, "--target", folder / "libzoo.so"], must_pass=True)


def test_a_wrong_term_behind_a_softmax_is_not_called_precision(build_dir, tmp_path):
    case = tmp_path / "case.json"
    params = {"queries": 1, "heads": 1, "head_dim": 1, "points": 1025, "level_heights": [1],
              "level_widths": [1], "softmax": 1}
    case.write_text(json.dumps({"format": 1, "op": "ms_deform_attn", "params": params,
                                "data": {"fill": "exact", "seed": 2}}))
    target = f"{build_dir}/tests/zoo/libzoo.so:attn_weight_buffer_1024"
    [finding] = zoo.run_tilediff(build_dir, ["replay", case, "--target", target])[0]["findings"]
    assert finding["kind"] == "wrong-value"
    # The retry without the softmax named it, but the report is of the file's own case.
    assert "softmax=1" in finding["words"] and "also fails on exact data" in finding["message"]


def test_faults_can_be_joined(build_dir, tmp_path):
    target = build_dir / "tests/zoo/libzoo.so:pad_overlap+attn_softmax_in_place"
    report, _ = zoo.run_tilediff(build_dir, [
        "fuzz", "--target", target, "--cases", 500, "--seed", 1, "--out", tmp_path])
    assert {(finding["op"], finding["kind"]) for finding in report["findings"]} == {
        ("reflection_pad3d_grad", "wrong-value"), ("ms_deform_attn", "input-modified")}


def test_an_unknown_fault_is_refused(tilediff, build_dir):
    result = tilediff("fuzz", "--target", build_dir / "tests/zoo/libzoo.so:pad", "--cases", 1)
    assert result.returncode == 2 and "not in the zoo" in result.stderr


def test_zoo_times_tells_a_find_from_a_miss(build_dir, tmp_path):
    result = subprocess.run(
        [ROOT / "ci/measure/run", "zoo-times",
         "--build", build_dir, "--seeds", "1", "--cases", "20", "--json",
         tmp_path / "runs.json", "--faults", "conv2d_block_overread", "conv2d_pixel_index_16"],
        capture_output=True, text=True)
    assert result.returncode == 1 and "| All small | 2 | 1/2 | 1 |" in result.stdout, result
    runs = json.loads((tmp_path / "runs.json").read_text())
    assert {run["fault"]: run["kind"] for run in runs} == {
        "conv2d_block_overread": "out-of-bounds", "conv2d_pixel_index_16": None}


def test_a_common_fault_neither_hides_four_others_nor_repeats(build_dir):
    result = subprocess.run(
        [ROOT / "ci/measure/run", "zoo-mixes",
         "--build", build_dir, "--cases", "8000", "--faults",
         "conv3d_depth_pad_dropped", "conv3d_pad_over_vector", "conv3d_channel_tail_start",
         "conv3d_half_accumulator", "conv3d_sign_trick"], capture_output=True, text=True)
    assert result.returncode == 0 and "| 5/5 |" in result.stdout, result


@pytest.mark.parametrize("script", ["zoo-times", "zoo-mixes", "zoo-emit"])
def test_a_script_names_an_unknown_fault(script):
    result = subprocess.run([ROOT / "ci/measure/run", script, "--faults", "x"],
                            capture_output=True, text=True)
    assert result.returncode == 2
    assert result.stderr == f"{script}: no such fault, operator or class: x\n"
