"""A crash is blamed on the guilty case, and gives one finding for each place where it happens."""
import os
import re

import pytest

SOURCE = "tests/fuzz/triage/crashes.c"
SMALL = "--assume", "in_channels=1..16 out_channels=1..16 batch=1..4 size=1..4"


@pytest.fixture(scope="module")
def plugin(compile_plugin):
    return compile_plugin(SOURCE, "-O2")


def fuzz(report, target, out="out"):
    return report(1, "fuzz", "--target", target, "--cases", 200, "--out", out, *SMALL)["findings"]


@pytest.fixture
def checked(build_dir):
    if re.search(r"TILEDIFF_SANITIZE:STRING=\w", (build_dir / "CMakeCache.txt").read_text()):
        pytest.skip("the worker has a sanitizer's allocator")


@pytest.fixture
def seven(tmp_path):
    (tmp_path / "seven.json").write_text(
        '{"op": "conv2d", "params": {"in_channels": 7, "out_channels": 1, "size": 1, "kernel": 1}}')
    return "seven.json"


@pytest.mark.parametrize("faults, messages", [
    ("rows", [r"null pointer; at pack_rows \(\w+\.so\+0x\w+\), called from tilediff_run"]),
    ("generated", [r"; at generated code, called from run_generated \("]),
    ("exit", [r"status 3; at tilediff_run \([^,]*$"]),
    ("rows+weights", ["at pack_rows", "at pack_weights"]),
    ("assert", ["in == 5.*; at tilediff_run", "in == 6.*; at tilediff_run"])])
def test_one_finding_for_each_site(report, plugin, faults, messages):
    found = sorted(finding["message"] for finding in fuzz(report, f"{plugin}:{faults}"))
    assert len(found) == len(messages) and all(map(re.search, messages, found)), found


def test_an_overrun_of_scratch_is_blamed_on_its_own_case(report, plugin, checked):
    [finding] = fuzz(report, f"{plugin}:scratch")
    assert " in_channels=7 " in finding["words"] and "-fsanitize=address" in finding["message"]


def test_a_rebuilt_kernel_keeps_its_findings_file(report, plugin, compile_plugin, tmp_path):
    [first] = fuzz(report, f"{plugin}:weights")
    [second] = fuzz(report, f"{compile_plugin(SOURCE, '-O0')}:weights")
    assert first["message"] != second["message"] and first["case"] == second["case"]


def test_a_python_worker_checks_its_heap_but_its_children_do_not(report, tmp_path, seven, checked):
    (tmp_path / "overrun.py").write_text("""
import ctypes, os
PROFILE = "op=conv2d"
def conv2d(x, w, **_):
    assert "LD_PRELOAD" not in os.environ
    libc = ctypes.CDLL(None)
    libc.malloc.restype = ctypes.c_void_p
    for block in [libc.malloc(17) for _ in range(4)]:
        ctypes.memset(block, 0, 20)  # within the block's padding
        libc.free(ctypes.c_void_p(block))
    return (x * w).sum(1, keepdims=True)
""")
    [finding] = report(1, "replay", seven, "--target", "overrun.py")["findings"]
    assert "heap damaged" in finding["message"] and "; at " not in finding["message"]
    report(0, "replay", seven, "--target", "overrun.py", env={**os.environ, "MALLOC_CHECK_": "0"})


def test_a_sanitizers_report_is_cut_to_its_headline_and_stacks(tilediff, compile_plugin, seven,
                                                               checked):
    library = compile_plugin(SOURCE, "-g", "-fsanitize=address")
    text = tilediff("replay", seven, "--target", f"{library}:scratch").stdout
    assert re.search(r"printed +==\d+==ERROR: AddressSanitizer: heap-buffer-overflow", text), text
    assert "#0 " in text and "allocated by" in text and "redzone" not in text
    assert re.search(r"; at tilediff_run \(crashes\.c:\d+\)\n", text)
