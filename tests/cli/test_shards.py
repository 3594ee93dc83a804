"""Shards and campaigns, joined by corpus merge."""
import json
import os
import shlex
import shutil
import subprocess
import xml.etree.ElementTree as ElementTree

import pytest

# The half accumulator has several smallest cases, and a later one is simpler than the first.
FAULTS = "conv3d_half_accumulator+conv3d_depth_pad_dropped"


def cases_in(folder):
    return sorted(path.read_text() for path in folder.glob("*.json"))


@pytest.fixture
def campaign(build_dir):
    return ["conv3d", "--target", f"{build_dir}/tests/zoo/libzoo.so:{FAULTS}", "--seed", "1",
            "--cases", "40"]


@pytest.mark.skipif(not shutil.which("parallel"), reason="GNU parallel is not installed")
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
    assert report(0, "corpus", "merge", "two", "-o", "all")["campaigns"]["missing"] == ["1/3"]
    assert "Missing shards: 1/3" in (tmp_path / "all/report.html").read_text()
    assert "missing   1/3" in tilediff("corpus", "merge", "two", "-o", "all").stdout
    report(0, "fuzz", "conv2d", "--cases", 9, "--shard", "1/3", "--out", "cut-short")
    report(0, *campaign, "--shard", "1/3", "--out", "last")
    totals = report(0, "corpus", "merge", "cut-short", "last", "two", "-o", "all")["campaigns"]
    assert (totals["runs"], totals["missing"], totals["cases"]) == (3, [], whole["cases"])
    assert totals["coverage"] == whole["coverage"]
    assert "No findings" in (tmp_path / "all/report.html").read_text()


@pytest.mark.parametrize("needs_data, kept", [(False, [10, 30]), (True, [30])])
def test_a_summary_says_what_needs_data_and_what_came_first(report, case_file, tmp_path,
                                                            needs_data, kept):
    (tmp_path / "a").mkdir()
    entries = []
    for index, channels in enumerate([30, 10]):
        case_file(f"a/{index}.json", {"in_channels": channels}, found={"kind": "wrong-value"})
        entries.append({"kind": "wrong-value", "index": index, "needs_data": needs_data,
                        "words": f"op=conv2d in_channels={channels} out_channels=1 size=1x1 "
                                 "kernel=1x1", "pattern": "from the summary"})
    (tmp_path / "a/any.summary").write_text(json.dumps(
        {"campaign": "0123abcd", "shard": 0, "shards": 1, "cases": 2, "findings": entries}))
    findings = report(0, "corpus", "merge", "a", "--out", "all")["findings"]
    assert sorted(f["words"].split()[1] for f in findings) == [f"in_channels={n}" for n in kept]
    assert findings[0]["pattern"] == "from the summary"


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
