"""Shards and campaigns, joined by corpus merge."""
import functools
import json
import os
import shlex
import shutil
import resource
import signal
import subprocess
import time
import xml.etree.ElementTree as ElementTree

import pytest

# The half accumulator has several smallest cases, and a later one is simpler than the first.
FAULTS = "conv3d_half_accumulator+conv3d_depth_pad_dropped"

# Drops the last channel from the sum if there are at least FROM, a macro or else a variable of the
# environment. Where STALL names a file, it makes that file and then takes its time.
DROPS_A_TERM = r"""
#include <stdio.h>
#include <stdlib.h>
#include <tilediff/plugin.h>
#include <unistd.h>
#ifndef FROM
#define FROM atoi(getenv("FROM"))
#endif
const char tilediff_profile[] = "op=conv2d kernel=1 stride=1 pad_begin=0 pad_end=0 groups=1 bias=0";
td_status tilediff_run(const td_call *call) {
    const DLTensor *input = td_tensor(call, "x");
    const float *x = input->data, *w = td_tensor(call, "w")->data;
    float *y = td_tensor(call, "y")->data;
    int64_t in = td_param(call, "in_channels", 0), out = td_param(call, "out_channels", 0);
    int64_t pixels = input->shape[2] * input->shape[3];
    if (getenv("STALL")) {
        fclose(fopen(getenv("STALL"), "w"));
        usleep(100000);
    }
    for (int64_t at = 0; at < input->shape[0] * out * pixels; at++) {
        y[at] = 0;
        for (int64_t i = 0; i < in - (in >= FROM); i++)
            y[at] += w[at / pixels % out * in + i] *
                     x[(at / pixels / out * in + i) * pixels + at % pixels];
    }
    return TD_OK;
}
"""
MINE = ["fuzz", "--target", "./libmine.so", "--seed", "1", "--cases", "200"]


@pytest.fixture
def rebuild(compile_plugin, tmp_path):
    return lambda *flags: shutil.copy(compile_plugin(DROPS_A_TERM, *flags), tmp_path / "libmine.so")


@pytest.fixture
def summary(tmp_path):
    def write(name, **fields):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.summary").write_text(json.dumps(
            {"campaign": "0123abcd", "shard": 0, "shards": 1, "cases": 100, **fields}))
    return write


def channels_in(merged):
    return sorted(int(f["words"].split()[1].removeprefix("in_channels="))
                  for f in merged["findings"])


def cases_in(folder):
    return sorted(path.read_text() for path in folder.glob("*.json"))


@pytest.fixture
def campaign(build_dir):
    return ["conv3d", "--target", f"{build_dir}/tests/zoo/libzoo.so:{FAULTS}", "--seed", "1",
            "--cases", "40"]


def test_the_parallel_recipe_matches_one_run(report, campaign, build_dir, tmp_path, request):
    recipe = request.path.parents[2] / "docs/examples/parallel_campaign.sh"
    result = subprocess.run(
        [recipe, "4", "my shards", *campaign], cwd=tmp_path, capture_output=True, text=True,
        env={**os.environ, "PATH": f"{build_dir}:{os.environ['PATH']}", "HOME": str(tmp_path)})
    assert result.returncode == 1 and "runs 4; cases 40," in result.stdout, result.stderr
    whole = report(1, "fuzz", *campaign, "--out", "whole")
    assert len(whole["findings"]) >= 2
    assert cases_in(tmp_path / "my shards/joined") == cases_in(tmp_path / "whole")


def test_of_findings_that_differ_only_in_data_the_earliest_is_kept(report, build_dir, tmp_path):
    campaign = ["fuzz", "ms_deform_attn", "--cases", 130, "--target",
                f"{build_dir}/tests/zoo/libzoo.so:attn_all_points_outside"]
    report(1, *campaign, "--out", "whole")
    for shard in range(4):
        report(1, *campaign, "--shard", f"{shard}/4", "--out", "parts")
    report(0, "corpus", "merge", "parts", "--out", "joined")
    assert len(cases_in(tmp_path / "parts")) > 1
    assert cases_in(tmp_path / "joined") == cases_in(tmp_path / "whole")


def test_a_merged_finding_reproduces_without_its_shard(report, faulty, tmp_path):
    report(1, "fuzz", "--target", faulty("CRASH"), "--fail-fast", "--out", "it's a shard")
    [finding] = report(0, "corpus", "merge", "it's a shard", "--out", "all joined")["findings"]
    shutil.rmtree(tmp_path / "it's a shard")
    [again] = report(1, *shlex.split(finding["reproduce"])[1:])["findings"]
    assert again["case"] == finding["case"]


def test_a_merge_that_lacks_a_finding_is_not_called_clean(report, faulty, tmp_path):
    [finding] = report(1, "fuzz", "--target", faulty("CRASH"), "--fail-fast", "--out",
                       "shard")["findings"]
    (tmp_path / finding["case"]).unlink()
    report(0, "corpus", "merge", "shard", "--out", "all")
    assert "<h1 class=bad>Cases failed" in (tmp_path / "all/report.html").read_text()


def test_a_merge_adds_up_each_shard_once(report, tilediff, tmp_path):
    campaign = ["fuzz", "conv2d", "--cases", 90]
    whole = report(0, *campaign, "--out", "whole")
    pages = {report(0, *campaign, "--shard", f"{i}/3", "--out", "two")["report"] for i in (0, 2)}
    assert len(pages) == 2
    assert report(3, "corpus", "merge", "two", "-o", "all")["campaigns"]["missing"] == ["1/3"]
    assert "Missing shards: 1/3" in (tmp_path / "all/report.html").read_text()
    assert "missing   1/3" in tilediff("corpus", "merge", "two", "-o", "all").stdout
    report(0, "fuzz", "conv2d", "--cases", 9, "--shard", "1/3", "--out", "cut-short")
    report(0, *campaign, "--shard", "1/3", "--out", "last")
    totals = report(0, "corpus", "merge", "cut-short", "last", "two", "-o", "all")["campaigns"]
    assert (totals["runs"], totals["missing"], totals["cases"]) == (3, [], whole["cases"])
    assert totals["coverage"] == whole["coverage"]
    assert "No findings" in (tmp_path / "all/report.html").read_text()


@pytest.mark.parametrize("needs_data, kept", [(False, [10, 30]), (True, [30])])
def test_a_summary_says_what_needs_data_and_what_came_first(report, case_file, summary,
                                                            needs_data, kept):
    for index, channels in enumerate([30, 10]):
        summary(f"a/{index}", shard=index, shards=2, findings=[
            {"case": f"{index}.json", "index": index, "needs_data": needs_data,
             "pattern": "from the summary"}])
        case_file(f"a/{index}.json", {"in_channels": channels}, found={"kind": "wrong-value"})
    merged = report(0, "corpus", "merge", "a", "--out", "all")
    assert channels_in(merged) == kept
    assert merged["findings"][0]["pattern"] == "from the summary"


@pytest.mark.parametrize("runs, kept", [
    ([{"shard": 0}, {"shard": 1}], [33]),
    ([{"shard": 0}, {"shard": 1, "campaign": "ffffffff"}], [33, 45]),
    ([{"shard": 0, "written": 1, "build": "a"}, {"shard": 1, "written": 2, "build": "b"}],
     [33, 45]),
    # A shard that finished and runs again starts another campaign; one that broke off does not.
    ([{"shard": 1, "written": 1}, {"shard": 0, "written": 3}, {"shard": 0, "written": 2}],
     [33, 45]),
    ([{"shard": 1, "written": 1}, {"shard": 0, "written": 3},
      {"shard": 0, "written": 2, "interrupted": True}], [33]),
    # Release 0.1.0 wrote no time.
    ([{"shard": 0, "seconds": 2}, {"shard": 1}, {"shard": 0, "seconds": 1}], [33, 45]),
    ([{"shard": 0}, {"shard": 1}, {"shard": 1, "seconds": 1}], [33, 45]),
    ([{"shard": 0}, {"shard": 1}, {"shard": 0}], [33]),
])
def test_only_shards_that_ran_together_share_causes(tilediff, case_file, summary, runs, kept):
    for i, run in enumerate(runs):
        summary(f"a/{i}", shards=2, findings=[{"case": f"{i}.json", "index": i}], **run)
    for i, channels in enumerate([33, 45]):
        case_file(f"a/{i}.json", {"in_channels": channels}, found={"kind": "wrong-value"})
    assert channels_in(json.loads(tilediff("corpus", "merge", "a", "-o", "all", "--json").stdout)
                       ) == kept


def test_what_one_run_told_apart_stays_apart(report, case_file, summary):
    summary("a/run", findings=[{"case": "33.json"}, {"case": "45.json"}])
    for channels in 33, 45:
        case_file(f"a/{channels}.json", {"in_channels": channels}, found={"kind": "wrong-value"})
    assert channels_in(report(0, "corpus", "merge", "a", "--out", "all")) == [33, 45]


@pytest.mark.parametrize("shards", [1, 2])
@pytest.mark.parametrize("same_file", [False, True])
@pytest.mark.parametrize("outs", ["ab", "aa"])
def test_a_mended_fault_hides_no_later_one(report, rebuild, shards, same_file, outs):
    for first, out, expected in (33, outs[0], [33]), (49, outs[1], [33, 49]):
        rebuild(*[] if same_file else [f"-DFROM={first}"])
        env = {**os.environ, "FROM": str(first)}
        for shard in range(shards):
            report(1, *MINE, "--shard", f"{shard}/{shards}", "--out", out, env=env)
        for _ in range(2):
            assert channels_in(report(0, "corpus", "merge", out, "-o", "joined")) == expected
        report(1, "replay", "joined", "--target", "./libmine.so", env=env)
    assert channels_in(report(0, "corpus", "merge", *outs, "-o", "at-once")) == [33, 49]


def test_shards_of_two_builds_are_two_campaigns(report, rebuild):
    for shard, first in enumerate([33, 49]):
        rebuild(f"-DFROM={first}")
        report(1, *MINE, "--shard", f"{shard}/2", "--out", "parts")
    assert channels_in(report(0, "corpus", "merge", "parts", "-o", "joined")) == [33, 49]


@pytest.mark.parametrize("ending", ["no target", signal.SIGKILL, signal.SIGTERM])
@pytest.mark.parametrize("out", ["clean", "later"])
def test_a_clean_run_does_not_stand_for_a_later_one(report, tilediff, rebuild, build_dir, tmp_path,
                                                    ending, out):
    rebuild("-DFROM=1000000")
    for shard in range(2):
        report(0, *MINE, "--shard", f"{shard}/2", "--out", "clean")
    report(0, "corpus", "merge", "clean", "-o", "joined")
    again = [*MINE, "--shard", "1/2", "--out", out]
    if ending == "no target":
        (tmp_path / "libmine.so").write_text("damaged")
        assert tilediff(*again).returncode in (2, 4)
        rebuild("-DFROM=1000000")
    else:
        with subprocess.Popen([build_dir / "tilediff", *again], cwd=tmp_path,
                              env={**os.environ, "STALL": "running"}) as process:
            while process.poll() is None and not (tmp_path / "running").exists():
                time.sleep(0.01)
            process.send_signal(ending)
    for folders in [out, "clean"], ["clean"], ["joined"]:
        totals = report(3, "corpus", "merge", *folders, "-o", "joined")["campaigns"]
        assert totals["missing"] == ["1/2"] and totals["cases"] < 200
    report(0, *again)
    assert report(0, "corpus", "merge", out, "-o", "joined")["campaigns"]["cases"] == 200


def test_a_shard_that_cannot_write_is_missing(report, tilediff, rebuild):
    rebuild("-DFROM=1000000")
    for shard in range(2):
        report(0, *MINE, "--shard", f"{shard}/2", "--out", "parts")
    report(0, "corpus", "merge", "parts", "-o", "joined")
    full = functools.partial(resource.setrlimit, resource.RLIMIT_FSIZE, (0, 0))
    assert tilediff(*MINE, "--shard", "1/2", "--out", "parts", preexec_fn=full).returncode == 4
    assert report(3, "corpus", "merge", "parts", "-o", "joined")["campaigns"]["missing"] == ["1/2"]


@pytest.mark.parametrize("later, status, cases", [
    ({"error": "the disk is full"}, 3, 7), ({"interrupted": True}, 3, 7), ({}, 0, 100),
    ({"build": "b"}, 0, 7)])
def test_the_longer_run_counts_only_if_the_later_one_is_like_it(report, summary, later, status,
                                                                cases):
    summary("a/long", written=1, build="a")
    summary("a/short", **{"written": 2, "build": "a", "cases": 7, **later})
    totals = report(status, "corpus", "merge", "a", "-o", "all")["campaigns"]
    assert (totals["cases"], totals["missing"]) == (cases, ["0/1"] if status else [])
    if "error" in later:
        assert totals["incomplete"] == [{"summary": "a/short.summary", "reason": later["error"]}]


@pytest.mark.parametrize("judged, declined, status", [(5, 90, 0), (5, 91, 3), (0, 0, 3)])
def test_a_campaign_must_judge_a_tenth_of_its_cases(report, summary, judged, declined, status):
    summary("a/0", shard=0, shards=2, cases=judged, declined=declined)
    summary("a/1", shard=1, shards=2, cases=judged)
    summary("a/other", campaign="ffffffff", cases=10000)
    report(status, "corpus", "merge", "a", "-o", "all")


@pytest.mark.parametrize("second, status", [("", 0), ("conv3d was not tested", 3)])
def test_what_no_shard_tested_is_not_passed(report, summary, second, status):
    summary("a/0", shard=0, shards=2, untested="conv3d was not tested")
    summary("a/1", shard=1, shards=2, untested=second)
    assert bool(report(status, "corpus", "merge", "a", "-o", "all")["campaigns"]["untested"]
                ) == bool(status)


def test_warnings_and_reasons_are_added_up_by_message(report, tilediff, summary):
    def counted(**counts):
        return [{"message": message, "count": count} for message, count in counts.items()]
    summary("a/0", shard=0, shards=2, warnings=counted(slow=1, killed=2))
    summary("a/1", shard=1, shards=2, warnings=counted(killed=3, stalled=4),
            declined_reasons=counted(deep=5))
    for _ in range(2):
        totals = report(0, "corpus", "merge", "a", "-o", "all")["campaigns"]
        assert totals["warnings"] == counted(slow=1, killed=5, stalled=4)
        assert totals["declined_reasons"] == counted(deep=5)
    assert "warning (5): killed" in tilediff("corpus", "merge", "a", "-o", "all").stdout


@pytest.mark.parametrize("text", ["{", "[]", '{"campaign": "../../ab", "shard": 0, "shards": 1}'])
def test_a_damaged_summary_is_named(tilediff, tmp_path, text):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/bad.summary").write_text(text)
    result = tilediff("corpus", "merge", "a", "--out", "all")
    assert result.returncode == 2 and "bad.summary" in result.stderr
    assert not (tmp_path / "all").exists()


def test_long_reports_keep_every_entry_in_order(report, case_file, tmp_path):
    (tmp_path / "many").mkdir()
    (tmp_path / "many/loop").symlink_to(".")
    names = [case_file(f"many/{i:03}.json", data={"seed": i}, expect={"y": [0.3]},
                       found={"kind": "hazard", "message": "x" * i}) for i in range(300)]
    replayed = report(1, "replay", "many", "--junit", "all.xml")
    for key in ("results", "findings"):
        assert [entry["case"] for entry in replayed[key]] == names
    for name, case in zip(names, ElementTree.parse(tmp_path / "all.xml").iter("testcase"),
                          strict=True):
        assert name in case.find("failure").text
    assert len(report(0, "corpus", "merge", "many", "--out", "all")["findings"]) == 300
    assert "300 findings" in (tmp_path / "all/report.html").read_text()
