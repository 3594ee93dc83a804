"""--known: fuzz avoids the listed cases, replay expects them to fail; both report stale lines."""
import json
from pathlib import Path

import pytest

FIVES = "out_channels=5..:8"  # where the faults of faulty.c lie


@pytest.fixture
def known(tmp_path):
    def write(*lines):
        (tmp_path / "known.txt").write_text("\n".join(lines))
        return "--known", "known.txt"
    return write


@pytest.mark.parametrize("engine", ["builtin", "libfuzzer", "afl"])
def test_fuzz_avoids_the_cases_of_a_line(report, faulty, known, engine):
    flags = known("# a comment", "", f"op=conv2d {FIVES} # aborts\r",
                  "out_channels=2 # mended", "op=conv3d # not offered")
    result = report(0, "fuzz", "--target", faulty("CRASH"), "--cases", 600, "--engine", engine,
                    *flags)
    assert [(line["line"], line["reason"], line["status"]) for line in result["known"]] == [
        (3, "aborts", "fails"), (4, "mended", "stale"), (5, "not offered", "untested")]
    assert result["known"][0]["avoided"] > 0 and result["failed"] == 0
    assert result["avoided"] == sum(line["avoided"] for line in result["known"])
    assert engine != "builtin" or result["cases"] + result["avoided"] == 600


@pytest.mark.parametrize("engine", ["builtin", "libfuzzer", "afl"])
def test_fuzz_expects_the_kinds_that_a_line_names(report, faulty, known, engine):
    result = report(0, "fuzz", "--target", faulty("CRASH"), "--cases", 600, "--engine", engine,
                    *known(f"op=conv2d kind=error,crash {FIVES} # aborts"))
    assert result["known"][0]["failed"] > 1 and result["failed"] == 0


def test_the_cases_of_a_line_that_never_fails_are_still_searched(report, faulty, known):
    """The first line's crashes use up the budget for known failures."""
    result = report(0, "fuzz", "--target", faulty("CRASH"), "--cases", 3000,
                    "--only", "out_channels=2,5",
                    *known(f"op=conv2d kind=crash {FIVES} # aborts",
                           "out_channels=2 kind=crash # in another release"))
    aborts, absent = result["known"]
    assert aborts["avoided"] > 0 and absent["avoided"] == 0 and absent["status"] == "stale"


@pytest.mark.parametrize("engine", ["builtin", "libfuzzer"])
def test_a_line_names_a_hint(report, compile_plugin, known, case_file, engine):
    target = "--target", compile_plugin(f"""
#define FIXED
#define tilediff_run run_correctly
#include "{Path(__file__).resolve().parents[2]}/docs/examples/tail_fault.c"
#undef tilediff_run
TD_EXPORT td_status tilediff_describe(const td_description *about) {{
    snprintf(about->tuning, about->text_size, "tile=4,8,16");
    return TD_OK;
}}
TD_EXPORT td_status tilediff_run(const td_call *call) {{
    const char *tile = td_hint(call, "tile");
    return tile && *tile == '8' && td_param(call, "batch", 0) > td_param(call, "in_channels", 0)
               ? TD_FAILED : run_correctly(call);
}}""")
    fuzz = "fuzz", *target, "--cases", 600, "--engine", engine
    result = report(0, *fuzz, *known("tile=8 batch=in_channels+1.. # fails", "tile=4 # mended"))
    assert [line["status"] for line in result["known"]] == ["fails", "stale"]
    report(1, *fuzz, "--fail-fast", *known("tile=4,16 # other tiles"))
    replay = "replay", case_file(params={"batch": 2}, tuning={"tile": 8}), *target
    report(0, *replay, *known("tile=8.0 threads=1 # one thread"))
    report(1, *replay, *known("tile=8 threads=2 # two"))


def test_lines_are_tried_past_the_time_limit(tilediff, faulty, known):
    flags = known(*(f"out_channels={n} # mended" for n in (1, 2, 3)))
    fuzz = "fuzz", "--target", faulty("CRASH"), "--only", "out_channels=..4", "--json", *flags
    whole, hurried = (json.loads(tilediff(*fuzz, *limit).stdout)["known"]
                      for limit in (["--cases", 1], ["--time", "1ms"]))
    assert [line["passed"] for line in hurried] == [line["passed"] for line in whole]
    assert all(line["status"] == "stale" for line in hurried)


def test_a_file_without_lines_hides_nothing(report, tail_fault, known):
    for lines in [[], ["# nothing", " "]]:
        assert report(1, "fuzz", "--target", tail_fault, "--fail-fast",
                      *known(*lines))["known"] == []


def test_minimising_stays_out_of_a_line(report, faulty, known):
    result = report(1, "fuzz", "--target", faulty("SKIP"), "--fail-fast",
                    *known("out_channels=..20 # too narrow a line"))
    assert " out_channels=21 " in result["findings"][0]["words"]


def test_classifying_a_failure_stays_out_of_a_line(report, build_dir, known):
    result = report(1, "fuzz", "reflection_pad3d_grad", "--fail-fast", "--target",
                    build_dir / "tests/zoo/libzoo.so:pad_overlap", *known("dtype=f32 # wrong"))
    assert "f16 " in result["findings"][0]["words"]


def test_another_kind_is_a_finding(report, faulty, known, case_file):
    flags = "--target", faulty("CRASH"), *known(f"{FIVES} kind=precision # a narrow sum")
    for command in [["fuzz", "--cases", 50], ["replay", case_file(params={"out_channels": 5})]]:
        result = report(1, *command, *flags)
        assert [finding["kind"] for finding in result["findings"]] == ["crash"]
        assert result["known"][0]["status"] == "stale"


def test_replay_expects_failures_and_names_passes(tilediff, report, tail_fault, known, case_file):
    cases = [case_file(f"{n}.json", {"in_channels": n}) for n in (33, 2, 3)]
    flags = "--target", tail_fault, *known("in_channels=33 # tail", "in_channels=2 # old \x1b")
    result = report(0, "replay", *cases, *flags)
    assert [(each["result"], each.get("known")) for each in result["results"]] == [
        ("known", "tail"), ("passed", "old \x1b"), ("passed", None)]
    assert [line["status"] for line in result["known"]] == ["fails", "stale"]
    text = tilediff("replay", *cases, *flags).stdout
    assert "known to fail: 2.json" in text and "known.txt:2: no failure in 1 case;" in text
    assert "\x1b" not in text
    report(1, "replay", case_file(params={"in_channels": 34}), *flags)


@pytest.mark.parametrize("line, words", [
    ("op=conv2d", "the line gives no reason"), ("op=conv2d #  ", "the line gives no reason"),
    ("kind=crash # all", "a kind alone"), ("op=conv2d kind=crush # x", "unknown kind"),
    ("in_chanels=3 # x", "in_channels"), ("chipp=host # x", '"chip"'),
    ("op=conv2d \0 # x", None)])
def test_a_bad_line_is_refused(tilediff, known, case_file, line, words):
    for command in [["fuzz", "--cases", 1], ["replay", case_file()]]:
        result = tilediff(*command, *known("op=conv3d # fine", line))
        assert result.returncode == 2 and "filter line" not in result.stderr
        assert ("known.txt:2: " in result.stderr and words in result.stderr if words
                else "zero byte" in result.stderr)
