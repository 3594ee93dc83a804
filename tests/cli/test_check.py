"""Round trips through `export`, a device and `check`."""
import io
import shlex
import shutil
import subprocess
import sys
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import numpy as np
import pytest

DEVICE = (Path(__file__).resolve().parents[2] / "docs/examples/offline_device.py").read_text()
X = np.arange(-11, 13).reshape(1, 2, 3, 4)
Y = (2 * X).astype(np.float32)
BF16_BITS = (Y.view(np.uint32) >> 16).astype(np.uint16)


@pytest.fixture
def device(tmp_path):
    return lambda script: subprocess.run([sys.executable, "-c", script, tmp_path / "out"],
                                         check=True)


@pytest.fixture
def doubling(report, case_file, tmp_path):
    """doubling(*flags, **fields) exports a case whose output is Y, and gives its folder."""
    def export(*flags, **fields):
        params = {"in_channels": 2, "out_channels": 2, "groups": 2, "size": [3, 4]}
        inputs = {"x": X.ravel().tolist(), "w": [2, 2]}
        report(0, "export", "out", case_file(params=params, inputs=inputs, **fields), *flags)
        return tmp_path / "out/0000"
    return export


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def test_a_correct_script_passes(report, device):
    report(0, "export", "out", "conv2d", "conv3d", "reflection_pad3d_grad", "ms_deform_attn",
           "--cases", 200, "--assume", "dtype=f32,f16,bf16,i8",
           "--assume", "layout=contiguous,channels_last,strided,npu",
           "--assume", "accumulate=0,1", "--assume", "wide_output=0,1")
    device(DEVICE)
    result = report(0, "check", "out")
    assert set(result["coverage"]) == {"conv2d", "conv3d", "reflection_pad3d_grad"}
    assert result["cases"] > 100 and result["cases"] + result["declined"] == 200


@pytest.mark.parametrize("right, wrong, op, pattern", [
    ('if "bias" in tensors', "if False", "conv2d", "without the bias"),
    ('"reflect"', '"symmetric"', "reflection_pad3d_grad", "only"),
])
def test_a_wrong_script_is_caught(report, device, tmp_path, right, wrong, op, pattern):
    report(0, "export", "out", op, "--cases", 40)
    device(DEVICE.replace(right, wrong))
    findings = report(1, "check", "out", "--junit", "junit.xml")["findings"]
    finding = next(found for found in findings if pattern in found["pattern"])
    assert (finding["kind"], finding["op"]) == ("wrong-value", op)
    assert (tmp_path / finding["case"]).is_file()
    assert ElementTree.parse(tmp_path / "junit.xml").getroot().get("failures") == str(len(findings))
    assert report(1, *shlex.split(finding["reproduce"])[1:])["findings"] == [finding]


@pytest.mark.parametrize("dtype, file", [
    ("f32", npy(Y, (2, 0))),
    ("f32", npy(Y, (3, 0))),
    ("f32", npy(np.asfortranarray(Y))),
    ("f32", npy(np.asfortranarray(Y.astype(">f8")))),
    ("f16", npy(Y.astype(">f2"))),
    ("f16", npy(Y)),
    ("bf16", npy(BF16_BITS.astype(">u2"))),
    ("bf16", npy(BF16_BITS.view(np.int16))),
    ("bf16", npy(BF16_BITS.view("V2"))),
    ("bf16", npy(Y)),
    ("i8", npy(Y.astype(">i4"))),
    ("i8", npy(Y.astype(np.int64))),
], ids=lambda value: value if isinstance(value, str) else "")
def test_every_way_that_numpy_saves_an_output(report, doubling, dtype, file):
    (doubling(dtype=dtype) / "y.npy").write_bytes(file)
    assert report(0, "check", "out")["cases"] == 1


@pytest.mark.parametrize("layout, memory", [
    ("contiguous", Y),
    ("channels_last", Y.transpose(0, 2, 3, 1)),
    ("npu", np.pad(Y.transpose(0, 2, 3, 1), [(0, 0)] * 3 + [(0, 14)], constant_values=np.nan)),
])
def test_raw_outputs_lie_in_the_cases_layout(report, doubling, layout, memory):
    folder = doubling(layout=layout)
    memory.tofile(folder / "y.bin")
    report(0, "check", "out")
    memory.T.tofile(folder / "y.bin")
    report(1, "check", "out")


@pytest.mark.parametrize("dtype, name, file, cause", [
    ("f32", "y.npy", npy(Y.reshape(1, 2, 4, 3)), "has shape (1, 2, 4, 3)"),
    ("f32", "y.npy", npy(Y[0]), "has shape (2, 3, 4)"),
    ("f32", "y.npy", npy(Y.astype(np.float16)), "holds float16"),
    ("f32", "y.npy", npy(Y.astype(np.int32)), "holds int32"),
    ("f32", "y.npy", npy(Y.astype(np.complex64)), "type c8"),
    ("f32", "y.npy", npy(Y.astype(object)), "Python objects"),
    ("f32", "y.npy", npy(Y.view([("a", "f4")])), "named fields"),
    ("f32", "y.npy", npy(Y.astype(float) + 1e-9), "at (0, 0, 0, 0) does not fit f32"),
    ("bf16", "y.npy", npy(Y + np.float32(2**-10)), "does not fit bf16"),
    ("i8", "y.npy", npy(X * 2 + 2**32), "does not fit i32"),
    ("f32", "y.npy", npy(Y)[:-1], "95 bytes"),
    ("f32", "y.npy", npy(Y)[:40], "ends within its header"),
    ("f32", "y.npy", npy(Y).replace(b"shape", b"shope"), "malformed"),
    ("f32", "y.npy", npy(Y).replace(b"Y\x01", b"Y\x04"), "version 4"),
    ("f32", "y.npy", Y.tobytes(), "signature"),
    ("f32", "y.npy", b"PK\x03\x04", "zip"),
    ("f32", "y.npy", b"", "is empty"),
    ("f32", "y.bin", Y.tobytes() * 2, "has 192 bytes"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_misshapen_output_is_named(report, doubling, dtype, name, file, cause):
    (doubling(dtype=dtype) / name).write_bytes(file)
    [finding] = report(1, "check", "out")["findings"]
    assert finding["kind"] == "error"
    assert all(part in finding["message"] for part in [f"out/0000/{name}", cause, "(1, 2, 3, 4)"])


def test_a_missing_output_is_named(tilediff, doubling):
    doubling()
    result = tilediff("check", "out")
    assert result.returncode == 1
    assert ("unwritten: out/0000/y.npy is missing; expected f32 of shape (1, 2, 3, 4) in y.npy, "
            "or 96 bytes in y.bin") in result.stdout


def test_every_output_of_a_case_is_needed(report):
    report(0, "export", "out", "deform_conv2d", "--cases", 1, "--only", "emit_samples=1")
    assert report(1, "check", "out")["findings"][0]["message"].count("is missing") == 2


def test_two_files_of_one_output_must_agree(report, doubling):
    folder = doubling()
    np.save(folder / "y.npy", Y)
    Y.tofile(folder / "y.bin")
    report(0, "check", "out")
    (Y + 1).tofile(folder / "y.bin")
    assert "different values" in report(1, "check", "out")["findings"][0]["message"]


def test_poison_shows_unwritten_elements(report, doubling):
    y = Y.copy()
    y.view(np.uint32)[..., -1] = 0x7fd1ed1f
    y.tofile(doubling() / "y.bin")
    [finding] = report(1, "check", "out")["findings"]
    assert finding["kind"] == "unwritten" and "column" in finding["pattern"]


def test_declining_tests_nothing_and_hides_no_output(report, doubling):
    folder = doubling()
    (folder / "declined.txt").write_text("no groups\n")
    assert "no groups" in report(3, "check", "out")["results"][0]["message"]
    np.save(folder / "y.npy", -Y)
    report(1, "check", "out")


def test_check_remembers_assume_and_can_override_it(report, device):
    report(0, "export", "out", "conv2d", "--cases", 10, "--only", "fill=normal",
           "--assume", "operands=bf16", "--assume", "dtype=f32")
    device(DEVICE.replace("    return array.astype(", "    array.view(np.uint32)[...] &= 0xffffe000"
                          "\n    return array.astype("))
    report(0, "check", "out")
    report(0, "check", "out/0003")
    for flags in [["--assume", "operands=f32"], ["--tolerance", "ulp:1"]]:
        assert {found["kind"] for found in report(1, "check", "out", *flags)["findings"]} == {
            "precision"}
    assert report(3, "check", "out", "--assume", "dtype=f16")["declined"] == 10
    assert report(0, "check", "out", "--assume", "dtype=f16,f32")["cases"] == 10


def test_a_lost_folder_is_bad_input(tilediff, doubling):
    shutil.rmtree(doubling())
    result = tilediff("check", "out")
    assert result.returncode == 2 and "out/0000/case.json" in result.stderr


@pytest.mark.parametrize("text, cause", [
    ("[]", "object"),
    ('{"format": 2, "cases": 1, "assume": []}', "format"),
    ('{"format": 1, "assume": []}', "cases"),
    ('{"format": 1, "cases": 1, "assume": [1]}', "assume"),
])
def test_a_damaged_index(tilediff, doubling, text, cause):
    (doubling().parent / "export.json").write_text(text)
    result = tilediff("check", "out")
    assert result.returncode == 2 and "export.json" in result.stderr and cause in result.stderr
