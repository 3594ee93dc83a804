"""What `export` writes."""
import json

import numpy as np
import pytest


def read(folder, name):
    return json.loads((folder / f"{name}.json").read_text())


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def test_the_default_is_100_contiguous_f32_cases_of_the_first_five_operators(report, tmp_path):
    assert report(0, "export", "out")["cases"] == 100
    cases = [read(folder, "case") for folder in tmp_path.glob("out/0*")]
    assert len(cases) == 100
    assert {case["op"] for case in cases} == {op["name"] for op in report(0, "ops")["ops"][:5]}
    assert {(case["dtype"], case["layout"]) for case in cases} == {("f32", "contiguous")}


def test_the_seed_decides_every_byte(report, tmp_path):
    for name, seed in [("a", 1), ("b", 1), ("c", 2)]:
        report(0, "export", name, "--cases", 5, "--seed", seed)
    assert contents(tmp_path / "a") == contents(tmp_path / "b") != contents(tmp_path / "c")


def test_only_reaches_past_the_defaults_but_not_past_assume(report, tmp_path):
    report(0, "export", "out", "conv2d", "--cases", 5, "--only", "dtype=bf16",
           "--only", "accumulate=1")
    for folder in tmp_path.glob("out/0*"):
        assert read(folder, "manifest")["inputs"]["y0"]["dtype"] == "bf16"
    report(3, "export", "none", "--assume", "dtype=f16", "--only", "dtype=bf16")
    assert not (tmp_path / "none").exists()


def test_raw_memory_holds_the_npy_values_at_the_manifests_strides(report, tmp_path):
    report(0, "export", "out", "--cases", 60, "--assume", "dtype=f32,f16,bf16,i8",
           "--assume", "layout=contiguous,channels_last,strided")
    entries = [(folder, entry) for folder in tmp_path.glob("out/0*")
               for entry in read(folder, "manifest")["inputs"].values()]
    assert any(entry["offset"] for _, entry in entries)
    for folder, entry in entries:
        logical = np.load(folder / entry["npy"])
        memory = np.fromfile(folder / entry["bin"], entry["npy_dtype"])
        assert (list(logical.shape), logical.dtype) == (entry["shape"], entry["npy_dtype"])
        assert memory.nbytes == entry["bytes"]
        view = np.lib.stride_tricks.as_strided(
            memory[entry["offset"]:], entry["bin_shape"],
            [stride * memory.itemsize for stride in entry["strides"]])
        assert view.tobytes() == logical.tobytes()


def test_npu_memory_is_blocked_and_padded_with_zeros(report, case_file, tmp_path):
    report(0, "export", "out", case_file(params={"in_channels": 11, "size": [2, 3]}, layout="npu"))
    entry = read(tmp_path / "out/0000", "manifest")["inputs"]["x"]
    blocks = np.fromfile(tmp_path / "out/0000/x.bin", np.float32).reshape(entry["bin_shape"])
    padded = np.pad(np.load(tmp_path / "out/0000/x.npy"), [(0, 0), (0, 5), (0, 0), (0, 0)])
    assert np.array_equal(blocks, padded.reshape(1, 2, 8, 2, 3).transpose(0, 1, 3, 4, 2))


def test_a_packed_mask_is_in_the_file_of_the_tensor_that_holds_it(report, tmp_path):
    report(0, "export", "out", "deform_conv2d", "--cases", 1, "--only", "layout=npu",
           "--only", "mask=1", "--only", "fill=normal")
    folder = tmp_path / "out/0000"
    host = read(folder, "manifest")["inputs"]["mask"]["packed_in"]
    memory = np.fromfile(folder / f"{host}.bin", np.float32)
    assert np.isin(np.load(folder / "mask.npy"), memory).all()


def test_no_expected_value_is_exported(report, case_file, tmp_path):
    name = case_file(inputs={"x": [1234], "w": [2]}, expect={"y": [2468]}, note="gives 2468",
                     found={"kind": "wrong-value", "message": "want 2468"})
    report(0, "export", "out", name)
    files = contents(tmp_path / "out/0000")
    assert sorted(map(str, files)) == ["case.json", "manifest.json", "w.bin", "w.npy", "x.bin",
                                       "x.npy"]
    assert not any(b"2468" in data for data in files.values())
    assert np.load(tmp_path / "out/0000/x.npy").item() == 1234


def test_given_cases_are_exported_unless_assume_excludes_them(report, case_file):
    names = case_file("a.json", dtype="bf16", layout="npu"), case_file("b.json")
    assert report(0, "export", "both", *names)["cases"] == 2
    result = report(0, "export", "one", *names, "--assume", "dtype=f32")
    assert (result["cases"], result["declined"]) == (1, 1)


@pytest.mark.parametrize("unfinished", [False, True])
def test_exports_never_mix(tilediff, report, tmp_path, unfinished):
    report(0, "export", "out", "--cases", 2)
    if unfinished:
        (tmp_path / "out/export.json").unlink()
    before = contents(tmp_path / "out")
    result = tilediff("export", "out", "--cases", 3, "--seed", 1)
    assert result.returncode == 2 and "already holds an export" in result.stderr
    assert contents(tmp_path / "out") == before


@pytest.mark.parametrize("arguments, cause", [
    (["export"], "name the folder"),
    (["export", "conv2d"], "name the folder"),
    (["export", ""], "empty"),
    (["export", "out", "conv2"], "did you mean"),
    (["export", "out", "none.json"], "none.json"),
    (["export", "out", "conv2d", "case.json"], "not both"),
    (["export", "out", "case.json", "--cases", 3], "--cases"),
    (["export", "out", "--set", "dtype=f16"], "--only"),
    (["export", "out", "--assume", "math=fast"], "math"),
    (["export", "case.json"], "cannot make the folder"),
    (["check"], "one folder"),
    (["check", "."], "export.json"),
])
def test_bad_usage(tilediff, case_file, tmp_path, arguments, cause):
    case_file()
    result = tilediff(*arguments)
    assert result.returncode == 2 and cause in result.stderr, result.stderr
    assert not (tmp_path / "out").exists()
