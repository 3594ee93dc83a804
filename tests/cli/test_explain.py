"""The diagnosis, as explain, fuzz, replay and minimise show it."""
import json
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PARTS = ("pattern", "seen_on", "matters", "unaffected")


def diagnosis(finding):
    return {part: finding[part] for part in PARTS}


def test_a_tail_fault_is_reported_with_the_range_that_fails(report, case_file, tail_fault):
    case = case_file(params={"in_channels": 37})
    [finding] = report(1, "explain", case, "--target", tail_fault)["findings"]
    assert finding["pattern"].splitlines() == [
        "the last 5 of 37 terms are replaced by terms 5 to 9", "all elements"]
    assert "passes at in_channels=32 and 64; fails at 33 to 63" in finding["matters"]
    assert "out_channels" in finding["unaffected"] and "in_channels" not in finding["unaffected"]


def test_what_it_states_holds_on_replay(report, case_file, tail_fault):
    case = case_file(params={"in_channels": 4, "size": 3, "kernel": 3})
    [finding] = report(1, "explain", case, "--target", tail_fault)["findings"]
    assert "passes at in_channels=3 (k=27) and 32 (k=288); fails at 4 to 31" in finding["matters"]
    for channels, status in [(3, 0), (4, 1), (17, 1), (31, 1), (32, 0)]:
        report(status, "replay", case, "--target", tail_fault, "--set", f"in_channels={channels}")


def test_set_changes_the_case_to_explain(report, case_file, tail_fault):
    [finding] = report(1, "explain", case_file(), "--target", tail_fault,
                       "--set", "in_channels=33")["findings"]
    assert finding["reproduce"].endswith("--set in_channels=33")


def test_c1_controls_reach_no_terminal(tilediff, case_file, tail_fault):
    case = case_file("a\x9b2J.json", params={"in_channels": 33})
    assert "a\\u009b2J.json" in tilediff("explain", case, "--target", tail_fault).stdout


def test_neighbours_stay_inside_the_profile(report, case_file, tail_fault):
    case = case_file(params={"in_channels": 40})
    [finding] = report(1, "explain", case, "--target", tail_fault,
                       "--assume", "in_channels=8..:8", "--assume", "batch=1")["findings"]
    assert "in_channels=32 and 64; fails at 40 to 56 in steps of 8" in finding["matters"]
    assert "batch" not in finding["unaffected"] + finding["seen_on"]


def test_every_command_gives_the_same_diagnosis(report, tail_fault):
    target = ["--target", tail_fault]
    [found] = report(1, "fuzz", *target, "--fail-fast", "--cases", 5000)["findings"]
    assert all(diagnosis(found).values())
    for command in ["explain", "replay", "minimise"]:
        [finding] = report(1, command, found["case"], *target)["findings"]
        assert diagnosis(finding) == diagnosis(found)


def test_the_readme_shows_a_real_finding(tilediff, tmp_path, tail_fault):
    (tmp_path / "build").mkdir()
    (tmp_path / "build/libtail_fault.so").symlink_to(tail_fault)
    command = "fuzz --target build/libtail_fault.so --fail-fast --seed 0 --out build/quickstart"
    assert command in (ROOT / "ci/quickstart").read_text()
    finding = tilediff(*command.split()).stdout.split("\n\n")[0]
    assert f"```\n{finding}\n```" in (ROOT / "README.md").read_text(encoding="utf-8")


def test_the_text_ends_with_a_command_that_fails(tilediff, case_file, tail_fault):
    case = case_file("it's \"$(x)\" <b>.json", params={"in_channels": 33})
    result = tilediff("explain", case, "--target", tail_fault)
    lines = result.stdout.strip().splitlines()
    assert result.returncode == 1 and len(lines) <= 10
    label, program, *arguments = shlex.split(lines[-1])
    assert (label, program) == ("reproduce", "tilediff")
    assert tilediff(*arguments).returncode == 1


def test_a_folder_of_failures_gets_a_few_diagnoses(report, case_file, tail_fault):
    cases = [case_file(f"{k}.json", params={"in_channels": k}) for k in range(33, 41)]
    findings = report(1, "replay", *cases, "--target", tail_fault)["findings"]
    assert [bool(finding["matters"]) for finding in findings] == [True] * 5 + [False] * 3


@pytest.mark.parametrize("fault", ["CRASH", "OVERREAD", "REFUSE", "HANG"])
def test_a_failure_without_output_has_neighbours(report, case_file, faulty, fault):
    case = case_file(params={"out_channels": 5})
    timeout = ["--timeout", "200ms"] if fault == "HANG" else []
    [finding] = report(1, "explain", case, "--target", faulty(fault), *timeout)["findings"]
    assert finding["pattern"] == ""
    assert finding["matters"].startswith("passes at out_channels=4 and 6")


def test_an_unstable_failure_gets_no_claim_about_what_matters(report, case_file, faulty):
    case = case_file(params={"out_channels": 5}, found={"kind": "unstable"})
    [finding] = report(1, "explain", case, "--target", faulty("FLAKY"))["findings"]
    assert (finding["kind"], finding["matters"], finding["unaffected"]) == ("unstable", "", "")


def test_nothing_to_explain(tilediff, case_file, tail_fault):
    target = ["--target", tail_fault]
    passing = tilediff("explain", case_file(), *target)
    assert passing.returncode == 0 and "the case passes" in passing.stdout
    declined = tilediff("explain", case_file(dtype="i8"), *target, "--json")
    assert declined.returncode == 3 and json.loads(declined.stdout)["findings"] == []
    assert tilediff("explain", *target).returncode == 2
