"""Slow targets: what is passed over, what counts as a hang, and what a kill or a limit leaves."""
import json
import shlex
import subprocess
import time

import pytest

# The example's kernel is wrong on a sum of 33 terms.
PLUGIN = """
#include <unistd.h>
#define tilediff_run example_run
#include "%s/../../docs/examples/tail_fault.c"
#undef tilediff_run

td_status tilediff_run(const td_call *call) {
    int64_t in = td_param(call, "in_channels", 0), out = td_param(call, "out_channels", 0);
    %s
    return example_run(call);
}
"""
WRONG = {"in_channels": 33, "out_channels": 9, "size": 5, "batch": 3}


@pytest.fixture
def target(compile_plugin, request):
    return lambda code: ("--target", compile_plugin(PLUGIN % (request.path.parent, code)))


def test_a_timed_search_passes_over_long_cases(report, target, tmp_path):
    slow = [*target("usleep(5000 * out);"), "--only", "in_channels=..32", "--only", "kernel=1"]
    result = report(0, "fuzz", "--time", "1s", *slow)
    assert result["passed_over"] > 0 and result["cases"] > 0
    assert "passed over" in (tmp_path / "tilediff-out/report.html").read_text()
    counted = report(0, "fuzz", "--cases", 5, *slow, "--only", "out_channels=..8")
    assert (counted["cases"], counted["passed_over"]) == (5, 0)


def test_a_call_that_outlasts_the_time_is_given_up(report, target):
    slow = target("static int calls; usleep(++calls < 8 ? 200000 : 1000000000);")
    result = report(0, "fuzz", "--time", "2s", "--cases", 1000, "--only", "in_channels=1", "--only",
                    "out_channels=1", "--only", "size=1", "--only", "batch=1", *slow)
    assert result["passed_over"] > 0 and "given up" in result["warnings"][0]["message"]


def test_a_case_beyond_all_times_seen_is_no_hang(report, target, case_file):
    result = report(3, "replay", case_file(params={"out_channels": 100000}),
                    *target("usleep(20000 * out);"))
    assert "too slow" in result["results"][0]["message"]


def test_a_hang_is_named_with_the_full_timeout(report, target, case_file):
    result = report(1, "replay", case_file(params={"out_channels": 64}), "--timeout", "300ms",
                    *target("if (out > 40) pause();"))
    assert "no answer within 0.3" in result["findings"][0]["message"]


def test_minimising_that_is_cut_short_says_how_to_go_on(tilediff, report, target, case_file):
    flags = case_file(params=WRONG), *target("")
    [cut] = report(1, "minimise", *flags, "--minimise-time", "0.001ms", "-o", "a.json")["findings"]
    text = tilediff("minimise", *flags, "--minimise-time", "0.001ms", "-o", "b.json").stdout
    command = shlex.split(text.split("minimising did not finish; to go on:")[1])
    [whole] = report(1, *command[1:])["findings"]
    assert cut["cut_short"] and not whole["cut_short"] and whole["elements"] < cut["elements"]


def test_half_minimised_failures_are_one_finding(report, target, tmp_path):
    result = report(1, "fuzz", "--cases", 300, "--minimise-time", "0.001ms", *target(""))
    [finding] = result["findings"]
    assert result["failed"] > 3 and finding["cut_short"]
    assert list(tmp_path.glob("tilediff-out/*.json")) == [tmp_path / finding["case"]]


def test_a_kill_keeps_the_failure_as_far_as_it_was_minimised(build_dir, report, target, tmp_path):
    flags = "--only", "in_channels=33", "--only", "out_channels=50..", *target("usleep(20000);")
    sizes = []
    with subprocess.Popen([build_dir / "tilediff", "fuzz", "--cases", "1e6", *flags],
                          cwd=tmp_path) as process:
        while process.poll() is None and min(sizes, default=50) >= 50:
            sizes += [json.loads(path.read_text())["params"]["out_channels"]
                      for path in tmp_path.glob("tilediff-out/*.draft.json")]
            time.sleep(0.002)
        process.kill()
    assert sizes[0] >= 50 and len(list(tmp_path.glob("tilediff-out/*.json"))) == 1
    report(1, "replay", "tilediff-out", *target(""))
