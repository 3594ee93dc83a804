import json
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
GOLDEN = ROOT.parent / "shared/cases/golden"


@pytest.mark.skipif(not GOLDEN.is_dir(), reason="the golden cases are not here")
def test_golden_cases(report):
    result = report(0, "replay", GOLDEN)
    assert result["cases"] + result["declined"] == len(list(GOLDEN.rglob("*.json")))


def test_a_changed_expect_is_a_reference_finding_even_if_declined(report, case_file, faulty):
    fields = {"dtype": "bf16", "inputs": {"x": [3], "w": [5]}}
    report(0, "replay", case_file(expect={"y": [15]}, **fields))
    wrong = case_file(expect={"y": [16]}, **fields)
    for target in ("opt", faulty("NONE")):
        [finding] = report(1, "replay", wrong, "--target", target)["findings"]
        assert (finding["kind"], finding["case"]) == ("reference", wrong)


def test_set_changes_the_case(report, case_file, tail_fault):
    case = case_file(params={"in_channels": 32})
    report(0, "replay", case, "--target", tail_fault)
    result = report(1, "replay", case, "--target", tail_fault, "--set", "in_channels=33")
    assert "--set in_channels=33" in result["findings"][0]["reproduce"]
    report(3, "replay", case, "--target", tail_fault, "--set", "dtype=f16")


def test_a_hint_that_cannot_be_honoured_only_warns(tilediff, case_file):
    result = tilediff("replay", case_file(tuning={"chip": "z80"}))
    assert result.returncode == 0 and "z80" in result.stderr


def test_a_tolerance_replaces_the_bound(report, case_file):
    case = case_file(params={"in_channels": 3000, "out_channels": 16}, data={"fill": "normal"})
    report(0, "replay", case)
    [finding] = report(1, "replay", case, "--tolerance", "ulp:0")["findings"]
    assert finding["kind"] == "precision"


def test_minimise_moves_factors_of_k_together(report, case_file, tail_fault, tmp_path):
    case = case_file(params={"in_channels": 46, "out_channels": 6, "groups": 2, "size": [9, 11],
                             "kernel": [3, 5], "pad_begin": 1, "bias": 1},
                     data={"fill": "normal"}, note="mine")
    report(1, "minimize", case, "--target", tail_fault, "-o", "small.json")
    small = json.loads((tmp_path / "small.json").read_text())
    assert (small["params"]["in_channels"], small["params"]["kernel"]) == (33, [1, 1])
    assert (small["data"]["fill"], small["note"]) == ("exact", "mine")
    assert report(0, "minimise", case)["findings"] == []


def test_bench_times_each_target(report, case_file):
    case = case_file(params={"in_channels": 8, "size": 8})
    results = report(0, "bench", case, "--target", "opt", "--target", "opt:scalar")["results"]
    assert [(r["case"], r["target"]) for r in results] == [(case, "opt"), (case, "opt:scalar")]
    assert all(r["seconds"] > 0 for r in results)


def test_bench_shares_follow_from_the_peaks(report, case_file):
    case = case_file(dtype="f16", params={"in_channels": 8, "out_channels": 2, "size": 4,
                                          "kernel": 1, "bias": 0})
    run = report(0, "bench", case, "--threads", 2)
    [result] = run["results"]
    assert result["bytes"] == 2 * (8 * 16 + 2 * 8 + 2 * 16)
    assert result["share_of_peak"] == pytest.approx(result["gflops"] / run["peak_gflops"] / 2)
    assert result["share_of_copy"] == pytest.approx(
        result["bytes"] / result["seconds"] / 1e9 / run["copy_gbytes"])


def test_another_worker_is_named_in_the_environment(tilediff, case_file, build_dir, tmp_path):
    worker = tmp_path / "worker"
    worker.write_text(f'#!/bin/sh\ntouch started\nexec "{build_dir}/tilediff" "$@"\n')
    worker.chmod(0o755)
    for name, status in ((worker, 0), (tmp_path / "absent", 4)):
        result = tilediff("replay", case_file(), env={**os.environ, "TILEDIFF_WORKER": str(name)})
        assert result.returncode == status
    assert (tmp_path / "started").exists()
    assert str(tmp_path / "absent") in result.stderr


def test_ops_and_targets(report):
    assert len(report(0, "ops")["ops"]) >= 5
    assert report(0, "targets")["targets"][0]["available"]


@pytest.mark.parametrize("command", ["replay", "bench"])
def test_a_wrong_term_is_not_excused_by_a_loose_arithmetic(report, case_file, tail_fault, command):
    case = case_file(params={"in_channels": 5, "size": 5, "kernel": 3}, data={"fill": "normal"})
    [finding] = report(1, command, case, "--target", tail_fault)["findings"]
    assert finding["kind"] == "wrong-value"
    assert "would accept" not in finding["message"]


def test_a_slow_start_hides_no_hang_that_needs_history(report, case_file, faulty):
    cases = [case_file("a.json", {"dilation": 3}), case_file("b.json")]
    result = report(1, "replay", *cases, "--target", faulty("STALE_HANG"), "--timeout", "300ms")
    assert [finding["kind"] for finding in result["findings"]] == ["history"]
