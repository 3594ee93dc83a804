import json
import signal
import subprocess

import pytest


def saved(tmp_path, finding):
    return json.loads((tmp_path / finding["case"]).read_text())


def test_opt_is_clean_and_every_path_runs(report):
    result = report(0, "fuzz", "conv2d", "--cases", 3000)
    assert (result["cases"], result["declined"], result["findings"]) == (3000, 0, [])
    for table in ("dtypes", "layouts", "fills", "classes", "paths"):
        assert all(result["coverage"]["conv2d"][table].values()), table


@pytest.mark.parametrize("seed", range(3))
def test_tail_fault_is_one_finding_with_the_smallest_k(report, tail_fault, tmp_path, seed):
    result = report(1, "fuzz", "--target", tail_fault, "--cases", 1500, "--seed", seed)
    [finding] = result["findings"]
    assert finding["words"] == "op=conv2d in_channels=33 out_channels=1 size=1x1 kernel=1x1"
    assert saved(tmp_path, finding)["found"]["kind"] == "wrong-value"
    again = report(1, "replay", finding["case"], "--target", tail_fault)
    assert again["findings"][0]["kind"] == "wrong-value"
    report(0, "replay", finding["case"])


@pytest.mark.parametrize("fault, kind", [
    ("CRASH", "crash"), ("HANG", "timeout"), ("OVERREAD", "out-of-bounds"), ("SKIP", "unwritten"),
    ("SCRIBBLE", "input-modified"), ("REFUSE", "error"), ("FLAKY", "unstable")])
def test_each_fault_gets_its_kind_and_the_campaign_goes_on(report, faulty, tmp_path, fault, kind):
    target = ["--target", faulty(fault), "--timeout", "500ms"]
    cases = 4000 if kind == "unstable" else 400  # so that chance cannot hide the fault
    result = report(1, "fuzz", *target, "--cases", cases)
    assert result["cases"] + result["avoided"] == cases and result["cases"] > 300
    assert [finding["kind"] for finding in result["findings"]] == [kind]
    finding = result["findings"][0]
    if kind != "unstable":
        assert saved(tmp_path, finding)["params"]["out_channels"] == 5
    assert report(1, "replay", finding["case"], *target)["findings"][0]["kind"] == kind


def test_stale_state_is_cut_down_to_one_earlier_call(report, faulty, tmp_path):
    [finding] = report(1, "fuzz", "--target", faulty("STALE"), "--cases", 500)["findings"]
    case = saved(tmp_path, finding)
    assert finding["kind"] == "history"
    assert [earlier["params"]["dilation"] for earlier in case["before"]] == [[1, 3]]
    again = report(1, "replay", finding["case"], "--target", faulty("STALE"))
    assert again["findings"][0]["kind"] == "history"


def test_a_fault_after_many_calls_is_one_finding(report, faulty):
    result = report(1, "fuzz", "--target", faulty("WEARS_OUT"), "--cases", 100)
    assert [finding["kind"] for finding in result["findings"]] == ["history"]


def test_two_causes_are_two_findings(report, faulty):
    result = report(1, "fuzz", "--target", faulty("TWO"), "--cases", 2000)
    assert sorted(finding["kind"] for finding in result["findings"]) == ["crash", "wrong-value"]


def test_a_fault_that_depends_on_data_is_one_finding(report, faulty):
    result = report(1, "fuzz", "--target", faulty("NARROW"), "--cases", 1000, "--only",
                    "fill=exact")
    assert result["failed"] > 10 and len(result["findings"]) == 1


def test_a_slow_first_call_is_no_hang(report, faulty):
    report(0, "fuzz", "--target", faulty("SLOW_START"), "--cases", 50, "--timeout", "200ms")


def test_a_pause_within_the_timeout_is_no_finding(report, faulty):
    report(0, "fuzz", "--target", faulty("PAUSE"), "--cases", 200)


def test_declined_cases_are_counted_apart(report, faulty):
    result = report(0, "fuzz", "--target", faulty("DECLINE"), "--cases", 300)
    assert result["declined"] > 0 and result["cases"] + result["declined"] == 300
    report(3, "fuzz", "--target", faulty("DECLINE"), "--cases", 20, "--only", "out_channels=5")
    report(3, "fuzz", "conv3d", "--target", faulty("NONE"), "--cases", 20)


def test_jobs_and_shards_only_decide_who_runs_a_case(report):
    def dtypes(*flags):
        result = report(0, "fuzz", "conv2d", "--cases", 300, "--seed", 5, *flags)
        return result["coverage"]["conv2d"]["dtypes"]
    whole = dtypes()
    shards = [dtypes("--shard", f"{i}/3") for i in range(3)]
    assert dtypes("--jobs", 2) == whole
    assert {name: sum(shard[name] for shard in shards) for name in whole} == whole


def test_only_and_assume(report, tail_fault):
    result = report(0, "fuzz", "conv2d", "--cases", 200, "--only", "dtype=bf16", "--only",
                    "chip=tiny")["coverage"]["conv2d"]
    assert result["dtypes"]["bf16"] == result["paths"]["chip_tiny"] == 200
    assert report(0, "fuzz", "--target", tail_fault, "--cases", 300, "--assume",
                  "in_per_group=32..:32")["cases"] == 300


def test_fail_fast_stops_and_messages_cannot_steer_the_terminal(tilediff, faulty):
    result = tilediff("fuzz", "--target", faulty("REFUSE"), "--fail-fast", "--time", "10m")
    assert result.returncode == 1
    assert 'no "room"\\x1b[2J' in result.stdout and "\x1b" not in result.stdout


def test_an_interrupt_ends_with_the_summary(build_dir, tail_fault, tmp_path):
    with subprocess.Popen([build_dir / "tilediff", "fuzz", "--target", tail_fault, "--time", "1h"],
                          cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline().startswith("wrong-value")
        process.send_signal(signal.SIGINT)
        assert "1 finding" in process.stdout.read()
    assert process.returncode == 1
    assert len(list((tmp_path / "tilediff-out").glob("*.json"))) == 1


def test_a_fault_in_the_smallest_case_hides_no_other(report, faulty, tmp_path):
    findings = report(1, "fuzz", "--target", faulty("FIVE"), "--cases", 3000,
                      "--seed", 1)["findings"]
    shapes = [json.loads((tmp_path / f["case"]).read_text())["params"] for f in findings]
    causes = [(p["out_channels"] % 2 == 1, p["in_channels"] > 16, p["pad_end"][1] > 0,
               p["batch"] > 3, p["groups"] > 1 and p["bias"] == 1) for p in shapes]
    assert {cause.index(True) for cause in causes} == set(range(5)) and len(causes) <= 7
