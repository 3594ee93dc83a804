"""The commands, on the operators of defined.c and on the built-in ones that have a signature."""
import functools
import html
import json
import os
import shlex
import shutil
import subprocess
import sys
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
NEAR_TIE = [0, 7.0000005, -3, 7.000001]
# An operator's parameters and further keys of a case. Of `copy`, some inputs equal the poison.
CASES = {
    "scale": ("scale", {"rows": 2, "n": 3, "bias": 1, "factor": 1.7}, {}),
    "empty": ("scale", {"rows": 0, "n": 3, "factor": 1.7}, {}),
    "update": ("update", {"tokens": 2, "size": 5},
               {"inputs": {"x": [50, 60], "slots": [4, 2]}, "layout": "strided",
                "views": {"cache": {"strides": [3], "offset": 2}}}),
    "argmax": ("argmax", {"n": 4}, {"inputs": {"x": NEAR_TIE}}),
    "copy": ("copy", {"n": 3}, {"inputs": {
        "a": [448, -2**-9, 1.125], "b": [57344, 2**-16, -1.25], "c": [-128, 91, 127],
        "d": [0, 91, 255], "e": [-2**31, 0x5ad1ed1f, 2**31 - 1], "f": [-2**40, 1, 2**40],
        "g": [1, 0, 1]}}),
    "tail": ("tail", {"n": 4}, {"data": {"fill": "normal"}}),
}
FAULTS = {"scale": ["factor", "bias"], "empty": ["empty"], "update": ["slot"], "argmax": [],
          "copy": list("abcdefg"), "tail": ["tail"]}
BUILT_IN = {
    "matmul": {"batch": 2, "m": 3, "k": 5, "n": 4, "bias": 1},
    "softmax": {"rows": 2, "n": 9},
    "layer_norm": {"rows": 2, "n": 9, "eps": 1e-4},
    "rms_norm": {"rows": 2, "n": 9, "eps": 1e-4},
    "attention": {"batch": 1, "heads": 2, "group": 2, "m": 5, "n": 3, "d": 4, "causal": 1},
}


def having(**variables):
    return {"env": {**os.environ, **variables}}


@pytest.fixture(scope="module")
def library(compile_plugin):
    return functools.cache(lambda *flags: compile_plugin("tests/cli/defined.c", *flags))


@pytest.fixture
def define(library, tmp_path):
    """The flag for the references alone, in a file whose name needs quoting."""
    shutil.copy(library("-DNO_KERNELS"), tmp_path / "my <ref>'s.so")
    return "--define", "./my <ref>'s.so"


@pytest.fixture
def both(library, define):
    return "--target", library("-DNO_REFERENCES"), *define


@pytest.fixture
def case(report, define, tmp_path):
    """case(name) writes one of CASES, and returns its path."""
    signatures = {op["name"]: op.get("signature") for op in report(0, "ops", *define)["ops"]}

    def write(name, **changes):
        op, params, fields = CASES[name]
        (tmp_path / f"{name}.json").write_text(json.dumps(
            {"op": op, "signature": signatures[op], "params": {**params, **changes}, **fields}))
        return f"{name}.json"
    return write


@pytest.fixture
def built_in(tmp_path):
    """A folder with a case of each built-in operator that has a signature."""
    (tmp_path / "cases").mkdir()
    for op, params in BUILT_IN.items():
        (tmp_path / f"cases/{op}.json").write_text(json.dumps(
            {"op": op, "params": params, "dtype": "bf16", "data": {"fill": "normal"}}))
    return "cases"


@pytest.fixture
def c_test(tmp_path):
    """c_test(kernel) builds test.c, and returns a function that runs it with some variables."""
    def build(kernel, compiler=("cc", "-std=c11")):
        subprocess.run([*compiler, "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/core/include",
                        "test.c", "-x", "none", kernel, "-lm", "-o", "test"],
                       cwd=tmp_path, check=True)
        return lambda **variables: subprocess.run(["./test"], cwd=tmp_path, capture_output=True,
                                                  text=True, timeout=60, **having(**variables))
    return build


@pytest.mark.parametrize("name", CASES)
def test_a_c_test_gives_the_verdicts_of_replay(report, both, case, c_test, name):
    report(0, "minimise", case(name), *both, "--emit", "c", "-o", "test.c")
    run = c_test(both[1], ("c++", "-x", "c++") if name == "tail" else ("cc", "-std=c11"))
    result = run()
    assert result.returncode == 0, result.stderr
    assert name != "copy" or result.stdout.startswith("7e7b 8101 39bd ")
    for fault in FAULTS[name]:
        [finding] = report(1, "replay", case(name), *both, **having(FAULT=fault))["findings"]
        result = run(FAULT=fault)
        assert result.returncode == 1
        assert ("was not written" in result.stderr) == (finding["kind"] == "unwritten")
    for index in range(5 * (name == "argmax")):
        status = int(index not in (1, 3))
        report(status, "replay", case(name), *both, **having(INDEX=str(index)))
        assert run(INDEX=str(index)).returncode == status


def test_a_finding_is_minimised_into_a_c_test(report, both, case, c_test):
    [finding] = report(1, "minimise", case("scale", rows=9, n=20), *both, "--emit", "c",
                       "-o", "test.c", **having(FAULT="bias"))["findings"]
    assert finding["elements"] == 5 and "bias" in finding["matters"]
    run = c_test(both[1])
    assert (run(FAULT="bias").returncode, run().returncode) == (1, 0)


@pytest.mark.parametrize("op", ["layer_norm", "attention"])
def test_a_c_test_of_a_built_in_operator(report, built_in, build_dir, c_test, op):
    legal = build_dir / "tests/legal/liblegal.so"
    report(0, "minimise", f"cases/{op}.json", "--target", f"{legal}:forward", "--emit", "c",
           "-o", "test.c")
    result = c_test(legal)()
    assert result.returncode == 0, result.stderr


MODULE = """
import os
import numpy as np
PROFILE = "layout=contiguous,strided"
FAULT = os.environ.get("FAULT")

def scale(x, gain, bias, factor):
    y = x.astype(float) * (1 if FAULT == "factor" else factor)
    y = y if bias is None or FAULT == "bias" else y + bias
    return y.astype("f4"), gain + np.float32(FAULT == "empty")

def update(x, slots, cache):
    cache[slots[::-1] if FAULT == "slot" else slots] = x

def copy(a, b, c, d, e, f, g, a2, b2, c2):
    assert (a.tobytes().hex(), b.tobytes().hex()) == ("7e8139", "7b01bd")
    a2[:], b2[:], c2[::2] = a, b, c[::2]
    if FAULT != "c":
        c2[1] = c[1]
    return d, e, f, g

def argmax(x):
    return np.int64(os.environ.get("INDEX", 3))
"""


@pytest.mark.parametrize("name, right, wrong", [
    ("scale", {}, {"FAULT": "factor"}), ("empty", {}, {"FAULT": "empty"}),
    ("update", {}, {"FAULT": "slot"}), ("argmax", {"INDEX": "1"}, {"INDEX": "2"}),
    ("copy", {}, {"FAULT": "c"})])
def test_a_python_test_follows_the_fault(report, define, case, tmp_path, name, right, wrong):
    (tmp_path / "mine.py").write_text(MODULE)
    (tmp_path / "ml_dtypes.py").write_text("float8_e4m3fn = float8_e5m2 = 'u1'")  # shows the bits
    report(0, "minimise", case(name), "--target", "mine.py", "--python", sys.executable, *define,
           "--emit", "pytest", "-o", "test_it.py")
    for status, variables in enumerate([right, wrong]):
        result = subprocess.run([sys.executable, "test_it.py"], cwd=tmp_path, capture_output=True,
                                text=True, **having(**variables))
        assert (result.returncode == 1) == status == (", want " in result.stderr), result.stderr


def device(folder, suffix, spoil=False):
    """Adds the outputs of one exported case, as .npy or as .bin files."""
    manifest = json.loads((folder / "manifest.json").read_text())
    params = json.loads((folder / "case.json").read_text())["params"]
    given = {name: np.load(folder / entry["npy"]) for name, entry in manifest["inputs"].items()}
    if manifest["op"] == "scale":
        made = {"y": given["x"].astype(float) * np.float32(params["factor"]) + given.get("bias", 0),
                "first": given["gain"]}
    elif manifest["op"] == "update":
        made = {"cache": given["cache"]}
        made["cache"][given["slots"]] = given["x"]
    elif manifest["op"] == "argmax":
        made = {"index": np.array(1)}
    elif manifest["op"] == "copy":
        made = {name + "2": array for name, array in given.items()}
    else:
        made = {"class": np.r_[12345, given["int"][1:]]}
    for name, entry in manifest["outputs"].items():
        array = np.asarray(made[name] == 0 if spoil else made[name]).astype(entry["npy_dtype"])
        assert list(array.shape) == entry["shape"]
        if suffix == "npy":
            np.save(folder / entry["npy"], array)
        else:
            memory = np.zeros(entry["bytes"] // array.itemsize, array.dtype)
            np.lib.stride_tricks.as_strided(
                memory[entry["offset"]:], array.shape,
                [step * array.itemsize for step in entry["strides"]])[...] = array
            memory.tofile(folder / entry["bin"])


@pytest.mark.parametrize("suffix", ["npy", "bin"])
def test_export_needs_no_definition_and_check_does(tilediff, report, define, case, tmp_path,
                                                   suffix):
    assert "with --define" in tilediff("export", "out", *map(case, CASES)).stdout
    folders = sorted(tmp_path.glob("out/0*"))
    for folder in folders:
        device(folder, suffix)
    refused = tilediff("check", "out")
    assert refused.returncode == 2 and "--define" in refused.stderr
    assert report(0, "check", "out", *define)["cases"] == len(CASES)
    for folder in folders:
        device(folder, suffix, spoil=True)
    findings = report(1, "check", "out", *define)["findings"]
    assert len(findings) == len(CASES)
    assert report(1, *shlex.split(findings[2]["reproduce"])[1:])["findings"] == [findings[2]]


def test_generated_cases_come_back_from_a_device(tilediff, define, tmp_path):
    printed = tilediff("export", "out", "scale", "update", "copy", "--cases", 30, *define).stdout
    for folder in tmp_path.glob("out/0*"):
        with np.errstate(all="ignore"):
            device(folder, "npy")
    result = tilediff(*shlex.split(printed.splitlines()[-1])[1:])
    assert result.returncode == 0 and "30 cases" in result.stdout, result.stdout


def test_check_names_the_mistake(report, define, case, tmp_path):
    report(0, "export", "out", case("scale", rows=5, n=9))
    np.save(tmp_path / "out/0000/bias.npy", np.zeros(9, "f4"))
    device(tmp_path / "out/0000", "npy")
    [finding] = report(1, "check", "out", *define)["findings"]
    assert "got = want" in finding["pattern"] and "bias" in finding["pattern"]


def test_check_tells_an_unwritten_byte_from_a_result(report, define, case, tmp_path):
    report(0, "export", "out", case("copy"))
    device(tmp_path / "out/0000", "bin")
    for last, kind in [(91, "unwritten"), (7, "wrong-value")]:
        (tmp_path / "out/0000/d2.bin").write_bytes(bytes([0, 91, last]))
        assert report(1, "check", "out", *define)["findings"][0]["kind"] == kind


@pytest.mark.parametrize("command", ["replay", "explain", "minimise", "bench"])
def test_the_printed_command_reproduces(tilediff, report, both, case, command):
    fault = having(FAULT="slot")
    [finding] = report(1, command, case("update"), *both, **fault)["findings"]
    assert finding["signature"].endswith("-> cache") and "cache[" in finding["message"]
    assert tilediff(*shlex.split(finding["reproduce"])[1:], **fault).returncode == 1
    refused = tilediff(command, case("update"), *both[:2])
    assert refused.returncode == 2 and "update" in refused.stderr


def test_bench_names_the_target_that_has_the_definition(tilediff, report, library, case):
    targets = "--target", library(), "--target", library("-DNO_REFERENCES")
    results = report(0, "bench", case("update"), *targets[:2])["results"]
    assert [result["bytes"] for result in results] == [4 * (2 + 2 + 5)]
    fault = having(FAULT="empty")
    findings = report(1, "bench", case("empty"), *targets, **fault)["findings"]
    assert ["--define" in finding["reproduce"] for finding in findings] == [False, True]
    assert tilediff(*shlex.split(findings[1]["reproduce"])[1:], **fault).returncode == 1


def test_shards_merge_without_the_definition(tilediff, report, both, tmp_path):
    fault = having(FAULT="slot")
    runs = [report(1, "fuzz", "update", "tail", *both, "--cases", 40, "--shard", f"{shard}/2",
                   "--jobs", 1, "--out", f"shard{shard}", **fault) for shard in range(2)]
    merged = report(0, "corpus", "merge", "shard0", "shard1", "--out", "all")
    [finding], coverage = merged["findings"], merged["campaigns"]["coverage"]
    assert tilediff(*shlex.split(finding["reproduce"])[1:], **fault).returncode == 1
    assert coverage["tail"]["cases"] == sum(run["coverage"]["tail"]["cases"] for run in runs)
    for page in (tmp_path / each["report"] for each in (merged, runs[0])):
        assert "<ref>" not in page.read_text() and "-> c" not in page.read_text()
        assert {finding["signature"], coverage["tail"]["signature"]} <= set(
            html.unescape(page.read_text()).replace("</pre>", "").splitlines())
    assert report(0, "corpus", "add", finding["case"])["results"][0]["result"] == "added"
    stats = report(0, "corpus", "stats")["coverage"]["update"]
    assert (stats["cases"], stats["signature"]) == (1, finding["signature"])


def test_operators_of_one_name_are_counted_apart(report, built_in, tmp_path):
    (tmp_path / "cases/mine.json").write_text(json.dumps(
        {"op": "softmax", "signature": "x[n] -> y[n]", "params": {"n": 2}}))
    coverage = report(0, "corpus", "stats", built_in)["coverage"]
    assert [coverage[key]["cases"] for key in ("softmax", "softmax (2)")] == [1, 1]


def test_junit_holds_the_signature(report, both, case, tmp_path):
    [finding] = report(1, "replay", case("tail"), *both, "--junit", "out.xml",
                       **having(FAULT="tail"))["findings"]
    text = ElementTree.parse(tmp_path / "out.xml").find(".//failure").text
    assert finding["signature"] in text and finding["reproduce"] in text


@pytest.mark.parametrize("command", [("minimise", "-o"), ("minimise", "--emit", "c", "-o"),
                                     ("replay", "--junit"), ("trace", "-o")])
def test_a_definition_is_never_overwritten(tilediff, both, case, tmp_path, command):
    before = (tmp_path / both[3]).read_bytes()
    result = tilediff(*command, both[3], case("scale"), *both, **having(FAULT="bias"))
    assert result.returncode == 2 and "is an input" in result.stderr
    assert (tmp_path / both[3]).read_bytes() == before


def test_ops_and_targets_list_definitions(tilediff, report, library, both):
    ops = {op["name"]: op for op in report(0, "ops", "--target", library())["ops"]}
    assert ops["tail"]["defined_by"] == str(library()) and "defined_by" not in ops["softmax"]
    assert "int[n] -> class[n]" in tilediff("ops", "tail", *both[2:]).stdout
    for flags in [library()], both:
        assert "op=scale" in report(0, "targets", *flags)["targets"][0]["profile"]


def test_the_built_in_operators_trace_and_export(report, built_in, tmp_path):
    for op in BUILT_IN:
        assert report(0, "trace", f"cases/{op}.json", "-o", "trace.json")["steps"] > 0
    report(0, "export", "out", built_in)
    for folder in tmp_path.glob("out/0*"):
        entry = json.loads((folder / "manifest.json").read_text())["outputs"]["y"]
        (folder / entry["bin"]).write_bytes(bytes(entry["bytes"]))
    assert {finding["op"] for finding in report(1, "check", "out")["findings"]} == set(BUILT_IN)


def test_unjudged_elements_are_counted(report, both, case, tmp_path):
    result = report(0, "replay", case("tail"), *both)
    assert [result[key] for key in ("output_elements", "unjudged", "unjudged_share")] == [4, 1, .25]
    assert report(3, "replay", case("tail", n=1), *both)["unjudged_cases"] == 1
    for shard in range(2):
        report(0, "fuzz", "tail", *both, "--only", "n=4", "--only", "fill=normal", "--cases", 10,
               "--shard", f"{shard}/2", "--out", "shards")
    merged = report(0, "corpus", "merge", "shards", "--out", "all")
    assert (merged["campaigns"]["unjudged"], merged["campaigns"]["unjudged_share"]) == (10, .25)
    assert "<b>25%</b> of elements unjudged" in (tmp_path / merged["report"]).read_text()
