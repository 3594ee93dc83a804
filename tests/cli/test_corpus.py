"""tilediff corpus add, merge and stats."""
import itertools
import json

import pytest


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()
            if path.suffix == ".json"}


@pytest.fixture
def finding(case_file, tmp_path):
    """finding("a/1.json", 33) writes a finding with that many input channels."""
    def write(name, channels, kind="wrong-value", message="", params=None, **fields):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        return case_file(name, {"in_channels": channels, **(params or {})},
                         found={"kind": kind, "message": message}, **fields)
    return write


@pytest.fixture
def merged(report, tmp_path):
    """merged(*folders) merges them as one campaign, in which each finding had a shard to itself."""
    def merge(*folders, out="all"):
        paths = sorted(path for folder in folders for path in (tmp_path / folder).glob("*.json"))
        for shard, path in enumerate(paths):
            path.with_suffix(".summary").write_text(json.dumps(
                {"campaign": "0123abcd", "shard": shard, "shards": len(paths), "cases": 1,
                 "findings": [{"case": path.name}]}))
        return report(0, "corpus", "merge", *folders, "-o", out)
    return merge


def test_add_names_a_case_for_what_it_is(report, finding, tmp_path):
    [result] = report(0, "corpus", "add", finding("a.json", 33, dtype="f16"))["results"]
    assert result["case"].startswith("corpus/regressions/conv2d-wrong-value-f16-in_channels33-")
    assert json.loads((tmp_path / result["case"]).read_text())["found"]["kind"] == "wrong-value"
    assert report(0, "replay", "corpus")["cases"] == 1


def test_add_knows_a_case_under_any_name_and_spelling(report, case_file, tmp_path):
    (tmp_path / "kept").mkdir()
    case_file("kept/mine.json", dtype="f16", tuning={"chip": "a2", "cores": 2}, note="mine")
    before = contents(tmp_path / "kept")
    case = case_file(dtype="FLOAT16", tuning={"cores": "2", "chip": "a2"})
    assert report(0, "corpus", "add", case, "--corpus", "kept")["results"] == [
        {"source": case, "result": "present", "case": "kept/mine.json"}]
    assert contents(tmp_path / "kept") == before


def test_add_keeps_every_different_case_and_overwrites_none(report, finding, tmp_path):
    [first] = report(0, "corpus", "add", finding("a.json", 33))["results"]
    edited = (tmp_path / finding("b.json", 34)).read_text()
    (tmp_path / first["case"]).write_text(edited)
    report(0, "corpus", "add", "a.json", finding("c.json", 33, data={"seed": 1}))
    assert (tmp_path / first["case"]).read_text() == edited
    assert len(contents(tmp_path / "corpus/regressions")) == 3


def test_a_hint_cannot_steer_the_name(report, case_file, tmp_path):
    report(0, "corpus", "add", case_file(tuning={"a": "../../é $(x)"}), "--corpus", "kept")
    [name] = contents(tmp_path / "kept")
    assert name.removesuffix(".json").replace("-", "").replace("_", "").isalnum()


def test_merge_keeps_the_simplest_of_each_cause_in_any_order(merged, finding, case_file, tmp_path):
    # 45 is like both 33 and 60, which are unlike each other.
    finding("a/1.json", 45)
    finding("b/3.json", 33, message="from b")
    finding("c/4.json", 33, message="from c")
    finding("c/5.json", 60)
    finding("a/2.json", 33, "crash")
    case_file("a/plain.json")
    case_file("b/plain.json", note="again")
    results = []
    for order in itertools.permutations("abc"):
        out = "".join(order)
        joined = merged(*order, out=out)
        assert sorted((f["kind"], f["words"].split()[1]) for f in joined["findings"]) == [
            ("crash", "in_channels=33"), ("wrong-value", "in_channels=33"),
            ("wrong-value", "in_channels=60")]
        assert (joined["read"], joined["added"], joined["cases"]) == (7, 4, 4)
        results.append(contents(tmp_path / out))
    assert all(result == results[0] for result in results)
    assert merged("a", "b", "c", out="abc")["added"] == 0


def test_findings_of_no_known_campaign_are_all_kept(report, finding):
    report(0, "corpus", "merge", finding("a/1.json", 33), "--out", "all")
    again = report(0, "corpus", "merge", "a", finding("b/1.json", 45), finding("b/2.json", 46),
                   "--out", "all")
    assert (again["added"], len(again["findings"])) == (2, 3)


def test_a_merge_loses_no_note(merged, finding, case_file, tmp_path):
    finding("a/1.json", 33)
    merged("a")
    finding("a/2.json", 33, note="the same case")
    finding("a/3.json", 33, note="a second opinion")
    finding("a/4.json", 45, note="the same cause")
    finding("a/5.json", 46)
    case_file("a/6.json")
    case_file("a/7.json", note="no finding")
    assert [merged("a")["added"] for _ in range(2)] == [4, 0]
    assert sorted(json.loads(text).get("note", "") for text in contents(tmp_path / "all").values()
                  ) == ["", "a second opinion", "no finding", "the same case", "the same cause"]


def test_an_offset_that_wraps_is_one_cause_on_any_axis(merged, finding):
    finding("a/1.json", 32769 // 7 + 1, params={"size": [1, 7]})
    finding("a/2.json", 3, params={"size": [105, 105]}, layout="channels_last")
    finding("a/3.json", 8, params={"size": [1, 32769]})  # eight times as far
    finding("a/4.json", 1, params={"out_channels": 32769})  # another tensor
    assert len(merged("a")["findings"]) == 3


def test_merge_reads_causes_from_what_a_file_holds(merged, finding):
    finding("a/1.json", 1, "hazard", "read of L1 at 32")
    finding("a/2.json", 90, "hazard", "read of L1 at 4096")
    finding("a/3.json", 2, "hazard", "write of UB at 32")
    finding("a/4.json", 3, "precision", data={"fill": "positive"})
    finding("a/5.json", 900, "precision", data={"fill": "positive"})
    history = [{"op": "conv2d", "params": {"in_channels": 1, "out_channels": 1, "size": 1,
                                           "kernel": 1}}] * 9
    for channels, symptom in [(4, "crash"), (70, "crash"), (5, "unwritten")]:
        finding(f"a/h{channels}.json", channels, "history", f"after 9 calls gives {symptom}: x",
                before=history)
    kinds = [f["kind"] for f in merged("a")["findings"]]
    assert sorted(kinds) == ["hazard", "hazard", "history", "history", "precision"]


@pytest.mark.parametrize("channels, kinds", [(1, ["precision", "wrong-value"]),
                                             (12, ["wrong-value"])])
def test_precision_below_a_wrong_value_is_another_cause(merged, finding, channels, kinds):
    finding("a/1.json", 7)
    finding("a/2.json", channels, "precision", data={"fill": "normal"})
    assert sorted(f["kind"] for f in merged("a")["findings"]) == kinds


def test_merged_shards_match_one_campaign(report, tilediff, tail_fault):
    campaign = ["fuzz", "--target", tail_fault, "--cases", 400]
    whole = report(1, *campaign, "--out", "whole")["findings"]
    for shard in range(2):
        report(1, *campaign, "--shard", f"{shard}/2", "--out", shard)
    merged = report(0, "corpus", "merge", 0, 1, "--out", "joined")["findings"]
    assert sorted(f["words"] for f in merged) == sorted(f["words"] for f in whole)
    assert merged[0]["case"] in tilediff("corpus", "merge", 0, "--out", "joined").stdout
    report(1, "replay", "joined", "--target", tail_fault)


def test_stats_counts_and_says_what_is_missing(report, tilediff, finding, case_file):
    finding("corpus/a.json", 33, dtype="bf16")
    case_file("corpus/b.json", layout="npu")
    coverage = report(0, "corpus", "stats")["coverage"]
    assert coverage["conv2d"]["dtypes"] == {"f32": 1, "bf16": 1}
    assert coverage["conv2d"]["kinds"] == {"wrong-value": 1}
    assert {"f16", "i8", "strided", "normal"} < set(coverage["conv2d"]["missing"])
    assert "npu" not in coverage["conv2d"]["missing"]
    assert "i8" not in coverage["ms_deform_attn"]["missing"]
    text = tilediff("corpus", "stats", "corpus/a.json").stdout
    assert "conv2d: 1 case\n  dtypes    bf16 1\n" in text and "conv3d: 0 cases" in text


@pytest.mark.parametrize("arguments, message", [
    ([], "add, merge or stats"),
    (["merg"], 'did you mean "merge"'),
    (["add"], "name a case file"),
    (["merge", "case.json"], "--out"),
    (["merge", "case.json", "absent", "--out", "new"], "absent"),
    (["merge", "case.json", "bad.json", "--out", "new"], "bad.json"),
    (["merge", "case.json", "--out", "case.json"], "case.json"),
    (["merge", "case.json", "--out", "new", "-o", "other"], "only one"),
    (["stats", "--out", "new"], "--out"),
])
def test_bad_input_writes_nothing(tilediff, case_file, tmp_path, arguments, message):
    case_file()
    (tmp_path / "bad.json").write_text("{")
    result = tilediff("corpus", *arguments)
    assert result.returncode == 2 and message in result.stderr
    assert not (tmp_path / "new").exists()
