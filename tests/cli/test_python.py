"""Python modules as targets: what they are handed, their verdicts, and their emitted tests."""
import os
import re
import subprocess
import sys
from pathlib import Path

import plain_torch
import pytest

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "docs/examples"
PYTHON = ("--python", sys.executable)
NASTY = '"""\'\'\' \\ " \nraise SystemExit(86)\n\r\x1b[2J \u202e é \U0001f600 {x} %s \\'

# A pointwise convolution that does something else from 3 input channels on.
POINTWISE = """\
import ctypes, os, sys, time
import numpy as np
PROFILE = "kernel=1 in_channels=..6 size=..4"
def conv2d(x, w):
    y = np.einsum("nchw,oc->nohw", x, w[:, :, 0, 0])
    if x.shape[1] >= 3:
        {}
    return y
"""
FAULTS = {
    "raises": ("raise ValueError('no tile fits')", "error", "ValueError: no tile fits"),
    "interrupts": ("raise KeyboardInterrupt", "error", "KeyboardInterrupt"),
    "exits": ("sys.exit(0)", "crash", "exited with status 0"),
    "segfaults": ("ctypes.string_at(8)", "crash", "SIGSEGV"),
    "hangs": ("time.sleep(1000)", "timeout", "no answer"),
    "shape": ("y = y[0]", "error", "y of shape (1, 1, 1), expected (1, 1, 1, 1)"),
    "type": ("y = y.astype(float)", "error", "y of type float64, expected float32"),
    "none": ("return", "error", "returned None for y"),
    "list": ("y = y.tolist()", "error", "returned a list for y"),
    "missing": ("return {'out': y}", "error", "returned no y"),
    "value": ("y += 1", "wrong-value", "y[0,0,0,0]"),
    "writes": ("w[0, 0] = 12345", "input-modified", "w[0,0,0,0] changed"),
    "reads": ("ctypes.string_at(x.ctypes.data, x.nbytes + 4)", "out-of-bounds", "end of x"),
    "rounds": ("ctypes.CDLL(None).fesetround(0xc00)", "input-modified", "floating-point mode"),
}


@pytest.fixture(autouse=True)
def baseline_kernels(monkeypatch):
    for name, value in plain_torch.ENVIRONMENT.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def module(tmp_path):
    def write(text, name="mine.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return ("--target", name, *PYTHON)
    return write


@pytest.fixture
def run_test(tmp_path):
    def run(name="case_test.py"):
        return subprocess.run([sys.executable, "-m", "pytest", "-q", name], cwd=tmp_path,
                              env={**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
                              capture_output=True, text=True, timeout=100)
    return run


@pytest.mark.parametrize("name", FAULTS)
def test_a_verdict_and_its_emitted_test(report, module, case_file, run_test, name):
    line, kind, words = FAULTS[name]
    target = module(POINTWISE.format(line))
    [finding] = report(1, "minimise", case_file(params={"in_channels": 3}), *target,
                       "--timeout", "0.3", "--emit", "pytest")["findings"]
    assert finding["kind"] == kind and words in finding["message"]
    assert "1 failed" in run_test().stdout


@pytest.mark.parametrize("name", ["raises", "exits", "segfaults", "hangs"])
def test_the_campaign_goes_on(report, module, name):
    line, kind, _ = FAULTS[name]
    target = module(POINTWISE.format(line).replace(">= 3", "== 5 and x.size == 5"))
    result = report(1, "fuzz", *target, "--cases", 200, "--seed", 1, "--jobs", 1,
                    "--timeout", "0.3", "--only", "size=1", "--only", "batch=1")
    assert [finding["kind"] for finding in result["findings"]] == [kind]
    assert result["cases"] > 150


def test_a_traceback_and_prints_are_shown(tilediff, module, case_file):
    target = module(POINTWISE.format("print('tile 7'); 1 / 0"))
    shown = tilediff("replay", case_file(params={"in_channels": 3}), *target).stdout
    assert 'mine.py", line 7, in conv2d' in shown and "ZeroDivisionError" in shown
    assert re.search(r"tile 7$", shown, re.MULTILINE) and "host.py" not in shown


def test_prints_stay_out_of_the_json(report, module):
    assert report(0, "fuzz", *module(POINTWISE.format("print('{')")), "--cases", 50)["cases"] == 50


def test_it_can_decline(report, module, case_file):
    target = module(POINTWISE.format("raise NotImplementedError('too wide')"))
    assert report(3, "replay", case_file(params={"in_channels": 3}), *target)["declined"] == 1


def test_a_slow_first_call_is_no_hang(report, module, case_file):
    slow = POINTWISE.format("pass").replace("    y =", "    time.sleep(DELAYS.pop())\n    y =")
    report(0, "replay", case_file(), *module(slow + "DELAYS = [0] * 9 + [1]"), "--timeout", "0.2")


@pytest.mark.parametrize("text, reason", [
    ("import no_such_package", "No module named 'no_such_package'"),
    ("def conv2d(:", "SyntaxError"),
    ("\n\n1 / 0", 'mine.py", line 3'),
    ("raise SystemExit(0)", "SystemExit"),
    ("import ctypes; ctypes.string_at(8)", "SIGSEGV"),
    ("def convolve(x): pass", "no function named after an operator"),
    ("def conv2d(x, w, strides): pass", "did you mean 'stride'"),
    ("def conv2d(x, w, bias=None, stride=1, padding=0): pass",
     "'padding', which would never be varied; did you mean 'pad_begin' and 'pad_end'?"),
    ("def conv3d(x, w, pads=None, **rest): pass", "pads is pad_begin + pad_end"),
    ("def conv2d(input, weight): pass", "'weight'; did you mean 'w'"),
    ("def conv2d(x, w, feature_group_count=1): pass", "did you mean 'groups'"),
    ("def conv2d(x, w, dialation=1): pass", "did you mean 'dilation'"),
    ("def conv2d(x, w, bais=None): pass", "did you mean 'bias'"),
    ("def conv2d(x, w, tile=8, stride=1, /): pass", "'stride' by position only"),
    ("def deform_conv2d(x, deform_groups=1): pass", "did you mean 'offset_groups'"),
    ("def ms_deform_attn(value, spatial_shapes=None): pass", "'level_heights' and 'level_widths'"),
    ("def reflection_pad3d_grad(dy, padding=0): pass", "pad_begin[::-1]"),
    ("def conv2d(x): pass\ndef conv_3d(x): pass", "conv_3d() would never be called"),
    ("def conv2d(x): pass\ndef reflection_pad3d_backward(dy): pass", "'reflection_pad3d_grad'?"),
    ("PROFILES = 'dtype=f16'\ndef conv2d(x): pass", "did you mean 'PROFILE'"),
    ("tuning = 'tile=1,2'\ndef conv2d(x): pass", "did you mean 'TUNING'"),
    ("PROFILE = 'op=conv3d'\ndef conv2d(x): pass", "covers none of its functions"),
    ("PROFILE = '\\nkernl=3'\ndef conv2d(x): pass", "profile line 2"),
    ("PROFILE = 'dtype=bf16'\ndef conv2d(x): pass", 'TENSORS = "torch"'),
    ("TENSORS = 'jax'\ndef conv2d(x): pass", "TENSORS is 'jax'"),
])
def test_a_module_that_cannot_load(tilediff, module, text, reason):
    result = tilediff("fuzz", *module(text))
    assert result.returncode == 2 and reason in result.stderr


@pytest.mark.parametrize("text, profile", [
    ("def conv2d(x, w, bias, stride, pad_begin, pad_end)", "op=conv2d groups=1 dilation=1"),
    ("def conv3d(**everything)", "op=conv3d"),
    ("def conv2d(x, y0, **rest)", "op=conv2d accumulate=0,1"),
    ("def ms_deform_attn(value, softmax, out=None)", "op=ms_deform_attn softmax=0,1"),
    ("PROFILE = 'softmax=0,1'\ndef ms_deform_attn(value)",
     "op=ms_deform_attn softmax=0,1 softmax=0"),
    ("PROFILE = 'pad_end=pad_begin stride=2'\ndef conv2d(x, groups, dilation, pad_begin)",
     "op=conv2d pad_end=pad_begin stride=2 bias=0"),
    ("PROFILE = 'dtype=i8; kernel=3 heads=2 # all'\ndef ms_deform_attn(value)",
     "op=ms_deform_attn heads=2"),
])
def test_the_signature_gives_the_profile(report, module, text, profile):
    assert report(0, "targets", *module(text + ": pass"))["targets"][0]["profile"] == profile


def test_names_of_its_own_are_accepted(report, module):
    report(0, "targets", *module("""\
from cProfile import Profile
from numpy import convolve as convolve3d
class Conv3d: pass
def _conv3d(): pass
def conv1d(): pass
def deform_conv3d(): pass
def profile(): pass
def conv2d(x, w, stride, strides=None, GROUP_M=8, patch=2, out=None): pass
"""))


@pytest.mark.parametrize("command", ["fuzz --cases 20 --jobs 2", "replay case.json", "targets",
                                     "minimise case.json", "bench case.json"])
def test_arguments_that_never_vary_are_listed_once(tilediff, module, case_file, command):
    case_file()
    text = POINTWISE.format("pass").replace("(x, w)", "(x, w, tile=8, out=None)")
    result = tilediff(*command.split(), *module(text + "VERSON = '1'"))
    assert result.returncode == 0 and "did you mean 'VERSION'" in result.stderr
    assert result.stderr.count("conv2d() has arguments that are never varied: tile, out") == 1


def test_what_a_function_is_handed(report, module, case_file):
    module("SCALE = 1", "a folder é/sibling.py")
    target = module("""\
from os import environ
from sibling import SCALE
PROFILE = "layout=strided"
def conv2d(x, w, /, **rest):
    assert x.strides[1] == 20 and not x.flags.owndata and environ["TILEDIFF_VARIANT"] == "fast"
    assert (rest["bias"], rest["y0"], rest["stride"], rest["groups"]) == (None, None, (1, 1), 1)
    assert (rest["threads"], rest["dtype"], rest["hints"]) == (2, "f32", {"threads": "2"})
    return {"y": SCALE * (x * w).sum(1, keepdims=True)}
""", "a folder é/json.py")
    case = case_file(params={"in_channels": 2}, layout="strided", tuning={"threads": 2},
                     views={"x": {"strides": [10, 5, 1, 1], "offset": 1}})
    report(0, "replay", case, "--target", target[1] + ":fast", *PYTHON)


@pytest.mark.parametrize("name", ["definitions", "host", "signature", "tensors", "adapters"])
def test_the_package_shadows_no_module_of_the_user(report, module, tmp_path, monkeypatch, name):
    (tmp_path / "library").mkdir()
    (tmp_path / f"library/{name}.py").write_text("OWNER = 'the user'\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "library"))
    report(0, "targets", *module(f"import {name}\nassert {name}.OWNER\ndef conv2d(x, w): pass\n"))


def test_bench_leaves_out_what_precedes_a_returned_function(report, module, case_file, tmp_path):
    target = module("def conv2d(x, w):\n    open('packs', 'a').write('.')\n"
                    "    return lambda: (open('runs', 'a').write('.'), x * w)[1]")
    report(0, "bench", case_file(), *target)
    assert 3 * len((tmp_path / "packs").read_text()) <= len((tmp_path / "runs").read_text())


def test_the_first_interpreter_that_has_the_imports_is_taken(tilediff, module, tmp_path):
    for name, flag in ("bare", "-S"), ("full", ""):
        (tmp_path / name / "bin").mkdir(parents=True)
        for file in "python", "python3":
            (tmp_path / name / "bin" / file).write_text(
                f'#!/bin/sh\nWHO={name} exec {sys.executable} {flag} "$@"\n')
            (tmp_path / name / "bin" / file).chmod(0o755)
    module("import os\nVERSION = os.environ['WHO']\ndef conv2d(x): pass")
    for venv, path in ("bare", "full"), ("full", "bare"):
        env = {"VIRTUAL_ENV": tmp_path / venv, "PATH": tmp_path / path / "bin"}
        assert "version  full" in tilediff("targets", "mine.py", env=env).stdout
    for python, reason in ("bare/bin/python", "named 'numpy'"), ("nil", "no such program"):
        result = tilediff("targets", "mine.py", "--python", python)
        assert result.returncode == 2 and reason in result.stderr


def test_an_emitted_test_follows_the_fault_and_the_folder(report, module, case_file, run_test,
                                                          tmp_path):
    target = module(POINTWISE.format(f"raise OSError({NASTY!r})"), 'src "é"/mine.py')
    (tmp_path / "tests").mkdir()
    report(1, "minimise", case_file(params={"in_channels": 5}, note=NASTY), *target,
           "--emit", "pytest", "-o", "tests/test_it.py")
    text = (tmp_path / "tests/test_it.py").read_text(encoding="ascii")
    names = {"__name__": "test_it"}
    exec(text, names)
    assert names["CASE"]["note"] == NASTY and "import tilediff" not in text
    assert "1 failed" in run_test("tests").stdout
    (tmp_path / "moved").mkdir()
    module(POINTWISE.format("pass"), target[1])
    for folder in "tests", 'src "é"':
        (tmp_path / folder).rename(tmp_path / "moved" / folder)
    assert "1 passed" in run_test("moved/tests").stdout
    module(POINTWISE.format("raise NotImplementedError"), "moved/" + target[1])
    assert "1 skipped" in run_test("moved/tests").stdout


@pytest.mark.parametrize("example, fields", [
    ("numpy_conv.py", {"layout": "channels_last", "data": {"fill": "nonfinite"}}),
    ("numpy_conv.py", {"layout": "strided", "data": {"fill": "normal"}, "guard": "shifted",
                       "views": {"x": {"strides": [99, 30, 7, 2], "offset": 3}}}),
    ("torch_conv.py", {"dtype": "bf16", "data": {"fill": "normal"}}),
])
def test_an_emitted_test_passes_a_correct_module(report, case_file, run_test, example, fields):
    case = case_file(params={"in_channels": 3, "out_channels": 2, "size": 3, "kernel": 2,
                             "bias": 1}, **fields)
    report(0, "minimise", case, "--target", EXAMPLES / example, *PYTHON, "--emit", "pytest")
    result = run_test()
    assert "1 passed" in result.stdout, result.stdout


def test_pytest_is_refused_for_a_c_target(tilediff, case_file):
    result = tilediff("minimise", case_file(), "--emit", "pytest")
    assert result.returncode == 2 and "use --emit c" in result.stderr


@pytest.mark.parametrize("name", ["numpy_conv.py",
                                  "torch_conv.py"])
def test_the_examples_pass(report, name):
    result = report(0, "fuzz", "--target", EXAMPLES / name, *PYTHON, "--cases", 200, "--seed", 1,
                    "--jobs", 1)
    assert (result["cases"], result["declined"]) == (200, 0)


def test_the_readme_example_passes(report, module):
    [text] = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    result = report(0, "fuzz", *module(text), "--cases", 100, "--seed", 1, "--jobs", 1)
    assert result["cases"] == 100
