"""The arrays that a Python kernel allocates, and tensors on DEVICE."""
import json
import os
import re
import subprocess
import sys

import pytest

PAST = r"write 1 element \(4 bytes\) past the end of "
POKE = """\
import ctypes
import numpy as np
def address(a):
    return a.ctypes.data if isinstance(a, np.ndarray) else a.data_ptr()
def poke(a, offset):
    ctypes.memset(address(a) + offset, 0, 4)
"""
# Runs each snippet, which should copy x to y, under one guard, and prints what became of it.
SNIPPETS = POKE + """\
from tilediff.guard import Guard
from tilediff.tensors import Memory, StrayWrite, Tensors
DEVICE, TENSORS, kept = None, "numpy", []
{settings}
def mine(x, way):
{ways}
    return {{"y": guard.tensors.fetch("y", y)[0]}}
guard = Guard(Tensors(TENSORS), DEVICE)
for way in range({count}):
    x = np.arange(1, 7, dtype="f4").reshape(2, 3)
    guard.begin({{}})
    given = guard.view("x", Memory("float32", address(x), x.shape, x.strides))
    try:
        y = guard.run(lambda: mine(given, way))["y"]
        print("right" if (x == y).all() else "holds %x" % y.view("u4")[1, 2])
    except StrayWrite as write:
        print(write)
"""
POISON = "holds 7fd1ed1f"


def overruns(*makers):
    return [(f"y = {maker}; poke(y, 24)", PAST + r"y \(\w+ at mine.py:\d+\)") for maker in makers]


def right(*snippets):
    return [(snippet, "right") for snippet in snippets]


@pytest.fixture
def check(build_dir, tmp_path):
    def run(settings, rows):
        ways = "\n".join(f"    if way == {way}:\n        {row[0]}" for way, row in enumerate(rows))
        text = SNIPPETS.format(settings=settings, ways=ways, count=len(rows))
        (tmp_path / "mine.py").write_text(text)
        result = subprocess.run([sys.executable, tmp_path / "mine.py"], capture_output=True,
                                text=True, env={**os.environ, "PYTHONPATH": build_dir / "python"})
        assert result.returncode == 0, result.stdout + result.stderr
        for (snippet, pattern), line in zip(rows, result.stdout.splitlines(), strict=True):
            assert re.search(pattern, line), (snippet, line)
    return run


def test_numpy(check):
    check("from numpy import empty_like as fresh", [
        *overruns("np.empty((2, 3), 'f4')", "np.zeros((2, 3), 'f4', order='F')", "np.empty_like(x)",
                  "np.zeros_like(x)", "np.full((2, 3), 7, 'f4')", "fresh(x)"),
        ("y = x; poke(np.zeros(5), -8)", r"\(8 bytes\) before the start of an array"),
        ("y = x; poke(np.zeros(50000, 'f4'), 200000)", PAST),
        ("poke(np.empty_like(x), 24); raise KeyError", PAST),
        ("y = np.empty_like(x); ctypes.memmove(address(y), address(np.zeros_like(x)), 28)", PAST),
        ("y = x; kept.append(np.zeros(4, 'f4'))", "right"),
        ("y = x; poke(kept[0], 16)", PAST + "an array"),
        ("y = np.empty_like(x); y[0] = x[0]", POISON),
        ("y = np.empty((2, 3)); y[0] = x[0]; y = y.astype('f4')", POISON),
        *right("y = np.zeros_like(x); y += x * np.ones(3, 'f4'); assert not kept[0].any()",
               "y = np.empty_like(x.T).T; y[:] = x; assert y.flags.c_contiguous",
               "y = x; np.empty(2, object); np.zeros(2, 'i4,f4'); np.empty(0); np.ones(())",
               "y = x; kept.extend([np.zeros(1) for _ in range(70000)])",
               "y = x; assert getattr(np, 'empty') is vars(np)['empty'], 'as compilers do'",
               "y = x; exec('assert np.empty is vars(np)[\\'empty\\'], \\'as an import does\\'')",
               "y = np.empty(1, 'f4'); getattr(y, 'resize')((2, 3), refcheck=False); y[:] = x")])


def test_a_file_that_resizes_its_workspace(check):
    check("", right("y = x; kept.append(np.zeros(4))", "y = x; kept[0].resize(9, refcheck=False)"))


@pytest.mark.parametrize("device", [None, "cpu"])
def test_torch(check, device):
    settings = f"""\
import torch
from torch import empty
TENSORS, DEVICE = "torch", {device!r}
def scripted(x):
    return torch.zeros_like(x) + x.new_zeros(3) + x
class Overruns(torch.autograd.Function):
    forward = staticmethod(lambda _, x: x.clone())
    backward = staticmethod(lambda _, dy: (poke(torch.empty_like(dy), 24), dy)[1])
"""
    around_inputs = [
        ("y = x.clone(); poke(x, 24)", PAST + "x$"),
        ("y = x.clone(); poke(x, -4)", "before the start of x$"),
        ("y = x.clone(); ctypes.memmove(address(y), address(x) + 4, 24)", "holds 7fa5c3f")]
    check(settings, [
        *overruns("torch.empty(2, 3)", "torch.zeros(2, 3)", "torch.empty_like(x)", "empty(2, 3)",
                  "torch.zeros_like(x)", "x.new_empty(2, 3)", "x.new_zeros((2, 3))"),
        ("y = x.clone().requires_grad_(); Overruns.apply(y).backward(x)", PAST),
        ("y = torch.empty_like(x); y[0] = x[0]", POISON),
        *(around_inputs if device else []),
        *right("y = torch.ones(2, 3, requires_grad=True); (y * x).sum().backward(); y = y.grad",
               "y = torch.zeros(7); y[1:] = x.flatten(); y = y.as_strided((2, 3), (3, 1), 1)",
               "y = torch.jit.script(scripted)(x) + torch.jit.trace(scripted, x * 2)(x) - x",
               "y = torch.compile(scripted, backend='eager')(x) if torch.__version__ > '2' else x",
               "y = torch.empty(0); torch.mul(x, 1, out=y); torch.empty(2, device='meta')",
               "y = torch.empty(1); torch.mul(x, 1, out=y)")])


@pytest.mark.parametrize("dtype, fault, kind, message", [
    ("f32", "poke(y, 12)", "out-of-bounds", PAST + r"y \(empty_like at mine.py:13\)"),
    ("f32", "poke(y, 1 << 20)", "out-of-bounds", r"far past the end of an array \(empty_like at"),
    *[(dtype, "", "unwritten", r"y\[2\]") for dtype in ("f32", "f16", "i8", "i64", "bool")]])
def test_verdicts(report, tmp_path, dtype, fault, kind, message):
    (tmp_path / "mine.py").write_text(POKE + f"""\
import tilediff
@tilediff.operator("x[3]: {dtype} -> y[3]: {dtype}")
def copy(x):
    return x
@copy.kernel
def mine(x):
    y = np.empty_like(x)
    y[:2] = x[:2]
    {fault}
    return y
""")
    (tmp_path / "case.json").write_text(json.dumps({"op": "copy", "params": {}}))
    [finding] = report(1, "replay", "case.json", "--target", "mine.py", "--python",
                       sys.executable)["findings"]
    assert finding["kind"] == kind and re.search(message, finding["message"]), finding


def test_outputs_on_a_device_are_copied_back(report, tmp_path):
    text = """\
import tilediff
TENSORS, DEVICE, FORK = "torch", "cpu", True
PROFILE = "n=0..9 layout=contiguous,strided"
@tilediff.operator("x[n], total[n], n in 0.. -> y[n], total")
def step(x, total):
    return x, total + x
@step.kernel
def mine(x, total, y):
    y[:8] = x[:8]
    total += x
"""
    (tmp_path / "mine.py").write_text(text)
    [finding] = report(1, "fuzz", "--target", "mine.py", "--python", sys.executable, "--cases", 60
                       )["findings"]
    assert finding["kind"] == "unwritten" and "n=9" in finding["words"]


def test_a_device_that_cannot_be_used(tilediff, tmp_path):
    (tmp_path / "mine.py").write_text("TENSORS, DEVICE = 'torch', 'gpu'\ndef conv2d(x, w): pass")
    result = tilediff("targets", "mine.py", "--python", sys.executable)
    assert result.returncode == 2 and "DEVICE is 'gpu', which PyTorch cannot use" in result.stderr


def test_an_emitted_test_sees_the_write(tilediff, case_file, tmp_path):
    text = ("import ctypes, numpy as np\nPROFILE = 'kernel=1'\ndef conv2d(x, w):\n"
            "    y = np.empty((1, 1, 1, 1), 'f4')\n    ctypes.memset(y.ctypes.data, 0, {})\n"
            "    y[:] = x * w\n    return y\n")
    (tmp_path / "mine.py").write_text(text.format(8))
    tilediff("minimise", case_file(), "--target", "mine.py", "--python", sys.executable,
             "--emit", "pytest", "-o", "emitted.py")
    for size, status in (8, 1), (4, 0):
        (tmp_path / "mine.py").write_text(text.format(size))
        result = subprocess.run([sys.executable, "emitted.py"], cwd=tmp_path, text=True,
                                capture_output=True, env={**os.environ, "PYTHONPATH": ""})
        assert result.returncode == status, result.stderr
        assert bool(re.search(PAST + "y", result.stderr)) == bool(status)
