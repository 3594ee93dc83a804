"""Case files of format 1 open whole, and give the same bytes to a kernel."""
import hashlib
import json
from pathlib import Path

import pytest

HERE = Path(__file__).parent
SAMPLES = sorted(HERE.glob("cases/*.json"))
CHECKSUMS = dict(line.split()[::-1] for line in (HERE / "checksums.txt").read_text().splitlines())
each_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def checksum(folder):
    """Of each input's values and memory, and of where every tensor lies in its memory."""
    manifest, digest = read(folder / "manifest.json"), hashlib.sha256()
    for name, entry in sorted({**manifest["inputs"], **manifest["outputs"]}.items()):
        keys = "dtype", "shape", "bin_shape", "strides", "offset", "packed_in"
        digest.update(json.dumps([name, *map(entry.get, keys)]).encode())
        for file in sorted(folder.glob(f"{name}.*")):
            data = file.read_bytes()
            if file.suffix == ".npy":  # the first release gave int8 a byte order
                data = data.replace(b"{'descr': '|i1'", b"{'descr': '<i1'", 1)
            digest.update(data)
    return digest.hexdigest()[:32]


@each_sample
def test_it_is_written_back_without_loss(report, assert_kept, tmp_path, sample):
    [result] = report(0, "corpus", "add", sample, "--corpus", "copy")["results"]
    stored, copy = read(sample), read(tmp_path / result["case"])
    if "format" not in stored:  # written by hand, with defaults and one number for every axis
        stored = read(HERE / "in_full" / sample.name)
    assert_kept(stored, copy)


def test_a_case_of_a_defined_operator_is_written_back_without_loss(report, assert_kept, tmp_path):
    [result] = report(0, "corpus", "add", HERE / "defined_case.json", "--corpus", "copy")["results"]
    assert_kept(read(HERE / "defined_case.json"), read(tmp_path / result["case"]))


@each_sample
def test_its_data_never_changes(report, tmp_path, sample):
    report(0, "export", "out", sample)
    actual = checksum(tmp_path / "out/0000")
    assert sample.name in CHECKSUMS, f"new for checksums.txt: {actual} {sample.name}"
    assert actual == CHECKSUMS[sample.name]


def test_they_all_run_and_agree_with_their_expected_outputs(tilediff, report):
    """opt may lack a kernel for an operator that came after the first five."""
    result = tilediff("replay", HERE / "cases", "--json")
    assert (result.returncode, result.stderr) == (0, "")
    later = {op["name"] for op in report(0, "ops")["ops"][5:]}
    results = json.loads(result.stdout)["results"]
    assert len(results) == len(CHECKSUMS)
    assert all(each["result"] == "passed" or each["op"] in later for each in results)


def test_every_operator_type_layout_and_fill_has_a_sample(report):
    coverage = report(0, "corpus", "stats", HERE / "cases")["coverage"]
    assert all(counts["cases"] > 0 for counts in coverage.values())
    offered = report(0, "fuzz", "conv2d", "softmax", "--cases", 20)["coverage"]
    for facet in "dtypes", "layouts", "fills":
        sampled = {name for counts in coverage.values() for name in counts[facet]}
        assert sampled == {*offered["conv2d"][facet], *offered["softmax"][facet]}


def test_the_folders_of_a_stored_campaign_are_joined(report):
    result = report(0, "corpus", "merge", HERE / "campaign", "--out", "joined")
    [finding] = result["findings"]
    assert finding["kind"] == "wrong-value" and "last of 33 terms" in finding["pattern"]
    stored = [read(path) for path in HERE.glob("campaign/*/*.summary")]
    totals = result["campaigns"]
    assert (totals["runs"], totals["missing"]) == (2, [])
    assert totals["cases"] == sum(summary["cases"] for summary in stored)
