"""Views with offsets past 32 bits, whose gaps are only address space."""
import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
STRIDE = 2**30 + 12345
MODULE = """
import numpy as np
import tilediff
TENSORS, PROFILE = "{library}", "layout=strided"
{setting}
@tilediff.operator("a[rows, n], b[rows, n] -> y[rows, n]")
def add(a, b):
    return a + b
@add.kernel
def mine(a, b):
    {body}
"""
WRAPS = ("return a + np.stack([np.lib.stride_tricks.as_strided(b, (2, b.shape[1]), "
         "(4 * ((i * b.strides[0] // 4 + 2**31) % 2**32 - 2**31), 4))[1] for i in range(len(b))])")


@pytest.fixture(scope="module")
def plugin(compile_plugin):
    return compile_plugin("tests/cli/far.c")


@pytest.fixture
def far_case(tmp_path):
    def write(op="add", **fields):
        case = {"op": op, "params": {"rows": 3, "n": 5}, "layout": "strided",
                "views": {"b": {"strides": [STRIDE, 1], "offset": 2}}, **fields}
        (tmp_path / "far.json").write_text(json.dumps(case))
        return "far.json"
    return write


def planted(**variables):
    return {"env": {**os.environ, **variables}}


@pytest.mark.parametrize("fault, reach", [("product", 2**31), ("stride", 2**31),
                                          ("unsigned", 2**32), ("bytes", 2**29)])
def test_a_default_campaign_finds_a_narrow_offset(report, plugin, tmp_path, fault, reach):
    run = report(1, "fuzz", "add", "--target", plugin, "--cases", 3000, "--fail-fast",
                 "--out", "out", **planted(FAULT=fault))
    # An unsigned offset of 2^32 wraps around to the first element, which gives a wrong value.
    assert fault == "unsigned" or "wraps around at 32 bits" in run["findings"][0]["message"]
    case = json.loads(next((tmp_path / "out").glob("add*.json")).read_text())
    rows, stride = case["params"]["rows"], case["views"]["b"]["strides"][0]
    assert rows == (3 if fault == "product" else 2) and reach <= (rows - 1) * stride < 2 * reach


def test_a_correct_kernel_passes_and_a_profile_can_leave_far_views_out(report, plugin):
    assert report(0, "fuzz", "--target", plugin, "--cases", 2000)["declined"] == 0
    report(0, "fuzz", "--target", plugin, "--cases", 2000, "--assume", "far_view=0",
           **planted(FAULT="bytes"))


def test_words(report, tilediff, plugin, far_case, tmp_path):
    replay, faulty = ["replay", far_case(), "--target", plugin], planted(FAULT="product")
    assert "far_view=1" in tilediff(*replay, **faulty).stdout
    report(0, *replay, "--set", "far_view=0", **faulty)
    assert "far_view=1 is outside" in tilediff(*replay, "--assume", "far_view=0").stdout
    for value, status in (1, 0), (0, 1):
        (tmp_path / "known").write_text(f"far_view={value} # int32 offsets")
        report(status, *replay, "--known", "known", **faulty)
    assert tilediff(*replay, "--assume", "far_view=1").returncode == 2
    report(1, "fuzz", "--target", plugin, "--only", "far_view=1", "--cases", 20, "--fail-fast",
           **faulty)


@pytest.mark.parametrize("op", ["add", "add_to"])
@pytest.mark.parametrize("at, message", [
    (5, f"a gap in b, at offset {STRIDE + 5} from"), (-1, f"at offset {STRIDE - 1} from"),
    (10**6, "write far inside a gap of b"), (STRIDE + 5, "write 1 element (4 bytes) past the end"),
    (-STRIDE - 9, "write 9 elements (36 bytes) before the start")])
def test_a_stray_write_is_found(report, plugin, far_case, op, at, message):
    run = report(1, "replay", far_case(op), "--target", plugin, **planted(WRITE_AT=str(at)))
    assert message in run["findings"][0]["message"]


def test_what_cannot_be_judged_is_declined(tilediff, plugin, far_case):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
    for options, reason in (({"preexec_fn": limit}, "refuses the address space"),
                            (planted(FAULT="span"), "reads through the gaps of b")):
        result = tilediff("replay", far_case(), "--target", plugin, **options)
        assert result.returncode == 3 and reason in result.stdout
        assert tilediff("fuzz", "--target", plugin, "--cases", 300, **options).returncode == 0


def test_an_error_names_the_word_that_leaves_far_views_out(report, plugin, far_case):
    run = report(1, "replay", far_case(), "--target", plugin, **planted(FAULT="workspace"))
    assert "put far_view=0 in its profile" in run["findings"][0]["message"]


@pytest.mark.parametrize("fault, status", [("span", 0), ("product", 1)])
def test_in_an_engines_process(report, plugin, fault, status):
    run = report(status, "fuzz", "add", "--target", plugin, "--engine", "libfuzzer", "--fail-fast",
                 "--cases", 30000 if status else 5000, **planted(FAULT=fault))
    assert status or run["declined"] > 0


@pytest.mark.parametrize("op", ["add", "add_to"])
def test_an_emitted_c_test(report, plugin, far_case, tmp_path, op):
    report(1, "minimise", far_case(op), "--target", plugin, "--emit", "c", "-o", "test.c",
           **planted(FAULT="product"))
    subprocess.run(["cc", "-Wall", "-Wextra", "-Werror", "-DNO_REFERENCES", "test.c", "-o", "test",
                    f"-I{ROOT}/core/include", ROOT / "tests/cli/far.c", "-lm"],
                   cwd=tmp_path, check=True)
    for variables, text in (({}, "PASS"), ({"FAULT": "product"}, "out-of-bounds"),
                            ({"WRITE_AT": "9"}, "input-modified")):
        result = subprocess.run([tmp_path / "test"], capture_output=True, text=True,
                                **planted(**variables))
        assert text in result.stdout + result.stderr


def test_a_python_kernel_and_its_emitted_test(report, far_case, tmp_path):
    def write(body):
        (tmp_path / "mine.py").write_text(MODULE.format(library="numpy", setting="", body=body))

    def run_test():
        return subprocess.run([sys.executable, "-B", tmp_path / "far_test.py"],
                              capture_output=True).returncode
    write(WRAPS)
    report(1, "minimise", far_case(), "--target", "mine.py", "--python", sys.executable,
           "--emit", "pytest", "-o", "far_test.py")
    assert run_test() != 0
    write("return a + b")
    assert run_test() == 0


def test_torch_touches_no_gap(report, far_case, tmp_path):
    body = "return b.new_empty_strided(b.shape, b.stride()).copy_(b).add_(a)"
    (tmp_path / "mine.py").write_text(
        MODULE.format(library="torch", setting='DEVICE = "cpu"', body=body))
    run = report(0, "replay", far_case(), "--target", "mine.py", "--python", sys.executable)
    assert run["declined"] == 0 and resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss < 2**21


def test_export_leaves_holes_and_draws_no_far_view(report, plugin, far_case, tmp_path):
    report(0, "export", "out", far_case("add_to"), "--define", plugin)
    folder = tmp_path / "out/0000"
    assert (folder / "b.bin").stat().st_blocks < 1000
    (folder / "b.bin").rename(folder / "b.out.bin")
    memory = np.memmap(folder / "b.out.bin", np.float32)
    b = np.lib.stride_tricks.as_strided(memory[2:], (3, 5), (4 * STRIDE, 4))
    assert (b == np.load(folder / "b.npy")).all() and np.isnan(memory[STRIDE + 1])
    report(1, "check", "out", "--define", plugin)
    b += np.load(folder / "a.npy")
    memory.flush()
    report(0, "check", "out", "--define", plugin)
    report(0, "export", "drawn", "--define", plugin, "--only", "layout=strided rows=2..4 n=1..4")
    assert max(path.stat().st_size for path in tmp_path.glob("drawn/*/*.bin")) < 10**6
