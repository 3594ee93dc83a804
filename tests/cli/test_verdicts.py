"""A run that ends with status 0 has tested the target, and has dropped no failure."""
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

ENGINES = ["builtin", "libfuzzer", "afl"]
DEEP = {"in_channels": 40, "out_channels": 2, "size": 2}


@pytest.fixture(scope="module")
def target(compile_plugin):
    library = compile_plugin("tests/cli/verdicts.c")
    return lambda variant: ("--target", f"{library}:{variant}")


@pytest.fixture
def start(build_dir, tmp_path):
    """Starts the program, and returns once the target has made the named file."""
    def run(awaited, *arguments):
        process = subprocess.Popen([build_dir / "tilediff", *map(str, arguments)], cwd=tmp_path,
                                   stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        while not list(tmp_path.glob(awaited)) and process.poll() is None:
            time.sleep(0.005)
        return process
    return run


def kinds(result):
    return [finding["kind"] for finding in result["findings"]]


@pytest.mark.parametrize("variant, words", [
    ("deadlock", "with timeout"), ("hangs_late", "with timeout"), ("killed", "SIGKILL")])
def test_a_rare_hang_or_kill_is_a_finding_that_replays(report, target, variant, words):
    flags = *target(variant), "--timeout", "300ms"
    result = report(1, "fuzz", "--cases", 60000, "--fail-fast", *flags)
    assert kinds(result) == ["unstable"] and words in result["findings"][0]["message"]
    assert kinds(report(1, "replay", "tilediff-out", *flags)) == ["unstable"]
    report(0, "replay", "tilediff-out", *target("mended"))


def test_one_hang_is_a_warning(report, target, tmp_path):
    result = report(0, "fuzz", "--cases", 50, "--timeout", "300ms", *target("hangs_once"))
    [warning] = result["warnings"]
    assert warning["count"] == 1 and "no answer" in warning["message"] and result["failed"] == 0
    assert "no answer" in (tmp_path / "tilediff-out/report.html").read_text()


@pytest.mark.parametrize("engine", ENGINES)
def test_one_kill_is_a_warning(report, target, tmp_path, engine):
    result = report(0, "fuzz", "--cases", 200, "--engine", engine, *target("killed_once"),
                    env={**os.environ, "MARK": str(tmp_path / "once")})
    assert "SIGKILL" in result["warnings"][0]["message"]


def test_a_hang_does_not_shrink_into_a_slow_case(report, target, case_file):
    result = report(1, "minimise", case_file(params=DEEP), *target("hangs_past_slow"))
    assert kinds(result) == ["timeout"] and "in_channels=33 " in result["findings"][0]["words"]


def test_a_signal_to_the_whole_job_is_no_finding(start, target):
    process = start("napping", "fuzz", "--cases", "1e6", *target("naps"))
    for worker in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split():
        os.kill(int(worker), signal.SIGTERM)
    process.terminate()
    assert "interrupted" in process.communicate(timeout=60)[0] and process.returncode == 143


def test_a_second_hang_is_a_finding(report, target):
    result = report(1, "fuzz", "--cases", 300, "--timeout", "300ms", *target("hangs_twice"))
    assert kinds(result) == ["unstable"]


@pytest.mark.parametrize("whole_job", [True, False])
def test_stalls_are_no_finding(start, target, tmp_path, whole_job):
    process = start("napping", "fuzz", "--cases", 200, "--timeout", "400ms", "--json",
                    *target("naps"))
    for _ in range(2):
        workers = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        stalled = [*map(int, workers), *[process.pid] * whole_job]
        for number in signal.SIGSTOP, signal.SIGCONT:
            for pid in stalled[::-1]:
                subprocess.run(["kill", f"-{number:d}", str(pid)], capture_output=True)
            time.sleep(0.7 if number == signal.SIGSTOP else 0.05)
    text = process.communicate()[0]
    result = json.loads(text[text.index("{"):])
    assert process.returncode == 0 and result["warnings"] == []


@pytest.mark.parametrize("engine", ENGINES)
def test_a_hang_that_outlasts_the_time_is_judged(tilediff, target, tmp_path, engine):
    for seconds in 1, 4, 16, 64:  # until the engine has had the time to start
        result = tilediff("fuzz", "--engine", engine, "--only", "in_channels=33..", "--time",
                          f"{seconds}s", "--timeout", "1s", "--fail-fast", *target("hangs_deep"))
        if (tmp_path / "hanging").exists():
            break
    assert result.returncode == 1 and result.stdout.startswith("timeout")


def test_no_warning_displaces_another(tilediff, report, target, tmp_path):
    result = report(0, "fuzz", "--cases", 400, *target("warns"))
    assert sum(warning["count"] for warning in result["warnings"]) == 400
    assert any("a rare warning" in warning["message"] for warning in result["warnings"])
    page = (tmp_path / "tilediff-out/report.html").read_text()
    assert "a rare warning" in page and "<b>was" not in page
    assert "a rare warning" in tilediff("fuzz", "--cases", 400, *target("warns")).stdout


@pytest.mark.parametrize("engine", ENGINES)
def test_a_line_with_a_kind_is_still_searched(report, target, tmp_path, engine):
    (tmp_path / "known").write_text("op=conv2d in_channels=33.. kind=crash  # aborts")
    result = report(1, "fuzz", "--cases", 30000, "--fail-fast", "--known", "known",
                    "--engine", engine, *target("two_kinds"))
    assert kinds(result) == ["wrong-value"] and result["known"][0]["status"] == "fails"


def test_a_target_that_gives_up_is_not_tested(tilediff, report, target, tmp_path):
    result = report(3, "fuzz", "--cases", 300, *target("gives_up"))
    assert result["cases"] > 0 and "under a tenth" in result["untested"]
    assert result["declined_reasons"] == [
        {"message": "no workspace left", "count": result["declined"]}]
    assert "No findings" not in (tmp_path / "tilediff-out/report.html").read_text()
    text = tilediff("fuzz", "--cases", 300, *target("gives_up")).stdout
    assert "no workspace left" in text and "no findings" not in text


def test_a_named_operator_must_be_tested(report, target):
    result = report(3, "fuzz", "conv2d", "conv3d", "--cases", 100, *target("mended"))
    assert result["untested"] == "conv3d was not tested"
    report(0, "fuzz", "--cases", 100, *target("mended"))


def test_replay_names_what_is_declined(tilediff, target, case_file):
    found = {"kind": "wrong-value"}
    for name, status in [(case_file("plain.json", DEEP), 0),
                         (case_file("finding.json", DEEP, found=found), 3),
                         (case_file("outside.json", {"stride": 2}, found=found), 0)]:
        result = tilediff("replay", case_file(), name, *target("declines_deep"))
        reason = "stride" if name == "outside.json" else "too deep"
        assert result.returncode == status and f"declined: {name}: {reason}" in result.stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_ends_a_call_that_hangs(start, target, number):
    process = start("hanging", "fuzz", "--cases", "1e6", "--timeout", "1h", *target("hangs_deep"))
    process.send_signal(number)
    text = process.communicate(timeout=60)[0]
    assert process.returncode == 128 + number
    assert "interrupted" in text and "no findings" not in text


def test_an_interrupt_keeps_the_failure_under_way(start, target, tmp_path):
    process = start("crawling", "fuzz", "--cases", "1e6", *target("crawls_when_wrong"))
    process.terminate()
    text = process.communicate(timeout=60)[0]
    assert process.returncode == 1 and "1 finding; interrupted" in text
    assert len(list(tmp_path.glob("tilediff-out/*.json"))) == 1


SLOW_AFTER_A_HANG = """#include <stdio.h>
    #include <tilediff/plugin.h>
    #include <unistd.h>
    td_status tilediff_run(const td_call *call) {
        if (td_param(call, "in_channels", 0) >= 40) {
            fclose(fopen("hung", "w"));
            pause();
        } else if (access("hung", F_OK) == 0) {
            char name[] = "slow1";
            while (access(name, F_OK) == 0 && name[4] < '9') {
                name[4]++;
            }
            fclose(fopen(name, "w"));
            sleep(1);
        }
        return TD_UNSUPPORTED;
    }"""


def test_an_interrupt_saves_a_hang_and_not_a_slow_case(start, compile_plugin, tmp_path):
    # By the fifth slow call, the minimiser has taken a slow case for a hang.
    process = start("slow5", "fuzz", "conv2d", "--cases", "1e6", "--jobs", 1,
                    "--target", compile_plugin(SLOW_AFTER_A_HANG))
    process.terminate()
    process.communicate(timeout=60)
    [saved] = tmp_path.glob("tilediff-out/conv2d-*.json")
    assert json.loads(saved.read_text())["params"]["in_channels"] >= 40


def test_an_interrupt_ends_a_slow_load(start, tmp_path):
    (tmp_path / "slow.py").write_text("import time\nopen('loading', 'w')\ntime.sleep(3600)")
    process = start("loading", "fuzz", "--target", "slow.py")
    process.terminate()
    assert "interrupted" in process.communicate(timeout=60)[0] and process.returncode == 143


def test_a_timed_campaign_draws_a_fresh_seed(build_dir, target, tmp_path):
    def seed(*flags):
        text = subprocess.run([build_dir / "tilediff", "fuzz", *target("mended"), *flags],
                              cwd=tmp_path, capture_output=True, text=True).stdout
        return int(text.split("seed: ")[1].split()[0])
    assert len({seed("--time", "1ms") for _ in range(3)}) == 3
    assert seed("--time", "1ms", "--seed", "0") == seed("--cases", "1") == 0
    assert seed("--time", "1ms", "--shard", "0/1") == 0


@pytest.mark.parametrize("arguments, words", [
    (["fuzz", "--only", "dtype=f33"], "f33"), (["fuzz", "--only", "kernel=wide"], "kernel"),
    (["replay", "case.json", "--set", "stride=0"], "stride"),
    (["explain", "case.json", "--set", "fill=nomal"], "normal"),
    (["bench", "case.json", "--set", "in_channels=1,2"], "one value")])
def test_a_bad_word_is_refused_before_the_target_loads(tilediff, case_file, tmp_path, arguments,
                                                       words):
    case_file()
    (tmp_path / "slow.py").write_text("open('loaded', 'w')\ndef conv2d(x, w): pass")
    result = tilediff(*arguments, "--target", "slow.py")
    assert result.returncode == 2 and words in result.stderr
    assert not os.path.exists(tmp_path / "loaded")
