"""Operators that a Python module defines, through every command."""
import json
import os
import subprocess
import sys

import numpy as np
import pytest

PYTHON = "--python", sys.executable
SHORT = "--cases", 60, "--jobs", 1, "--fail-fast"
AFFINE = '''
@tilediff.operator("x[n], shift?[n], gain[], negate in 0..1, step in 0.5..2.0 -> y[n]")
def affine(x, shift, gain, negate, step):
    y = x * (gain * step)
    y = -y if negate else y
    return y if shift is None else y + shift
'''
KERNEL = '''
@affine.kernel
def mine(x, shift, gain, negate, step):
    y = affine(x, shift, gain, negate, np.float32(step))
    if os.path.exists("faulty"):
        y[4:] += 1
    return y
'''
C_KERNEL = """#include <tilediff/plugin.h>
    const char tilediff_profile[] = "op=twice n=..50";
    td_status tilediff_run(const td_call *call) {
        const float *x = td_tensor(call, "x")->data;
        float *y = td_tensor(call, "y")->data;
        for (int64_t i = 0; i < td_param(call, "n", 0); i++) {
            y[i] = x[i] * (i < LIMIT ? 2 : 3);
        }
        return TD_OK;
    }\n"""
TWICE = '@tilediff.operator("x[n] -> y[n]")\ndef twice(x):\n    {}\n'
TWICE_KERNEL = "@twice.kernel\ndef mine(x): return 2 * x\n"
COUNTED = "open('imports', 'a').write('.')\n"


@pytest.fixture
def module(tmp_path):
    """The text starts on the file's line 3."""
    def write(text, name="mine.py"):
        (tmp_path / name).write_text(f"import os, numpy as np, tilediff\nPROFILE = ''\n{text}")
        return "--target", name, *PYTHON
    return write


@pytest.fixture
def run_script(tmp_path):
    return lambda *words, **options: subprocess.run(
        [sys.executable, *words], cwd=tmp_path, capture_output=True, text=True, **options)


def test_a_fault_is_followed_from_a_campaign_to_a_test(report, tilediff, module, run_script,
                                                       tmp_path):
    target = module(AFFINE + KERNEL)
    assert report(0, "fuzz", *target, *SHORT)["cases"] == 60
    (tmp_path / "faulty").touch()
    [finding] = report(1, "fuzz", *target, *SHORT)["findings"]
    case = finding["case"]
    assert finding["kind"] == "wrong-value" and "n=5" in finding["words"]
    assert "y[4]" in tilediff("explain", case, *target).stdout
    report(1, "minimise", case, *target, "--emit", "pytest", "-o", "test_it.py")
    assert "y[4]" in run_script("test_it.py").stderr
    (tmp_path / "faulty").unlink()
    assert run_script("test_it.py").returncode == 0
    report(0, "replay", case, *target)
    report(0, "bench", case, *target)
    assert "step in 0.5..2.0" in tilediff("ops", "affine", *target).stdout


@pytest.mark.parametrize("signature, reference, kernel", [
    ("x[n], cache[n], n in 0.. -> cache, old[n]", "(x, cache): return x, cache",
     "(x, cache): old = cache.copy(); cache[:] = x; return old"),
    ("x[N], at[m]: i64 in 0..N-1, keep[m]: bool -> y[m], copy[m]: i64",
     "(x, at, keep): return dict(copy=at, y=np.where(keep, x[at], 0))",
     "(x, at, keep, y): y[:] = np.where(keep, x[at], 0); return at"),
    ("x[n] -> y[n], top?[]", "(x, top, dtype): x *= 2; return (x, x.max()) if top else x",
     "(x, top): return 2 * x if top is None else top.fill(2 * x.max()) or 2 * x")])
def test_each_kind_of_argument_and_result(report, module, signature, reference, kernel):
    target = module(f'@tilediff.operator("{signature}", name="f")\ndef reference{reference}\n'
                    f'@reference.kernel(profile="layout=contiguous,strided")\ndef mine{kernel}\n')
    assert report(0, "fuzz", "f", *target, *SHORT)["cases"] == 60


@pytest.mark.parametrize("body, cause, line", [
    ("return x * (1 / 0)", "raised ZeroDivisionError", 5),
    ("raise NotImplementedError", "raised NotImplementedError", 5),
    ("exit(0)", "raised SystemExit", 5),
    ("return np.linalg.svd(x)", "svd", 5),
    ("return x if x[0] > 0 else -x", "where", 5),
    ("return x[1:]", "returned y of shape", 3),
    ("return x, x", "returned a tuple of 2", 3),
    ("pass", "returned None for y", 3),
    ("import ctypes; ctypes.string_at(8)", "crashed: killed by SIGSEGV", 3),
    ("os._exit(0)", "crashed: exited with status 0", 3)])
def test_a_failing_reference_is_blamed(tilediff, module, body, cause, line):
    result = tilediff("fuzz", *module(TWICE.format(body) + TWICE_KERNEL), *SHORT)
    assert result.returncode == 2 and cause in result.stderr and "case: op=twice" in result.stderr
    assert f"the reference of twice (mine.py:{line})" in result.stderr


@pytest.mark.parametrize("text, reason", [
    ('@tilediff.operator("x[n] -> y[n")\ndef f(x): pass', "column 12"),
    ("@tilediff.operator\ndef f(x): pass", "needs a signature"),
    ('@tilediff.operator("x[n] -> y[n]")\ndef f(z): pass', "unknown argument 'z'"),
    ('@tilediff.operator("x[n] -> y[n]")\ndef f(x, y): pass', "unknown argument 'y'"),
    ('tilediff.operator("x[n], dx[n] -> y[n]", "f")(lambda x: x).kernel(grad=True)', "name dx"),
    ('tilediff.operator("x[n] -> y[n]: i8", "f")(lambda x: x).kernel(grad=True)', "float output")])
def test_a_bad_definition_is_refused_by_any_import(tilediff, module, run_script, build_dir, text,
                                                   reason):
    result = tilediff("targets", *module(text))
    assert result.returncode == 2 and reason in result.stderr and "mine.py:3:" in result.stderr
    assert "Traceback" not in result.stderr
    plain = run_script("mine.py", env={**os.environ, "PYTHONPATH": str(build_dir / "python")})
    assert "tilediff.DefinitionError: mine.py:3:" in plain.stderr and reason in plain.stderr


@pytest.mark.parametrize("text, reason", [
    ("", "decorate one with @twice.kernel"),
    ("@twice.kernel\ndef mine(z): pass", "mine.py:6: mine() has an unknown argument 'z'"),
    ("@twice.kernel(profile='op=matmul')\ndef mine(x): pass", "mine() admits no case"),
    ("@twice.kernel(grad=True)\ndef mine(x): pass", 'needs TENSORS = "torch"'),
    (TWICE.format("pass") + TWICE_KERNEL, "defines twice twice")])
def test_a_bad_kernel_is_refused(tilediff, module, text, reason):
    result = tilediff("targets", *module(TWICE.format("return 2 * x") + text))
    assert result.returncode == 2 and reason in result.stderr


def test_a_reference_that_judges_nothing_does_not_pass_beside_another(report, module):
    unset = TWICE.format("return np.empty_like(x)") + TWICE_KERNEL
    result = report(3, "fuzz", *module(AFFINE + KERNEL + unset.replace("mine", "other")), *SHORT)
    assert result["untested"] == "twice was not tested"


def test_an_operator_may_be_named_as_a_type_is_elsewhere(report, module):
    text = (TWICE.format("return x + x") + TWICE_KERNEL).replace("twice", "half")
    assert report(0, "fuzz", "half", *module(text), *SHORT)["cases"] == 60


def test_a_variant_chooses_among_kernels(tilediff, report, module):
    target = module(TWICE.format("return 2 * x") + TWICE_KERNEL
                    + "@twice.kernel\ndef other(x): return 3 * x")
    assert "mine.py:mine" in tilediff("fuzz", *target).stderr
    report(0, "fuzz", "--target", "mine.py:mine", *PYTHON, *SHORT)
    report(1, "fuzz", "--target", "mine.py:other", *PYTHON, *SHORT)


def test_decorated_and_named_kernels_share_a_module(tilediff, module):
    result = tilediff("targets", *module(
        TWICE.format("pass") + "def conv3d(x, padding): pass\ndef conv2d(x, w): pass\n"
        "@twice.kernel(profile='n=3')\ndef softmax(x): conv3d(x, 1)"))
    found = [word for word in result.stdout.split() if word.startswith(("op=", "n="))]
    assert (found, result.stderr) == (["op=conv2d", "op=twice", "n=3"], "")


def test_a_profile_keeps_the_values_that_an_operator_can_take(tilediff, module):
    result = tilediff("targets", *module(
        "PROFILE = 'n=0,2'\n" + TWICE.format("pass") + TWICE_KERNEL +
        'tilediff.operator("x[n], n in 0.. -> y[n]", "empty")(lambda x: x).kernel(mine)'))
    assert "op=twice n=2\n" in result.stdout and "op=empty n=0,2\n" in result.stdout


@pytest.mark.parametrize("text, flags, imports", [
    ("def softmax(x): raise NotImplementedError  # no @tilediff.operator", ["--jobs", 1], 1),
    (TWICE.format("return 2 * x") + TWICE_KERNEL, ["--jobs", 1], 2),
    (TWICE.format("return 2 * x") + TWICE_KERNEL + "FORK = True", ["--jobs", 3], 1)])
def test_a_module_is_imported_no_more_than_needed(tilediff, module, tmp_path, text, flags, imports):
    result = tilediff("fuzz", *module(COUNTED + text), "--cases", 30, "--only", "n=..9", *flags)
    assert result.returncode == (3 if "softmax" in text else 0), result.stderr
    assert len((tmp_path / "imports").read_text()) == imports


def test_a_shard_that_cannot_import_is_missing(report, tilediff, module):
    flags = "--cases", 4, "--shard", "0/1", "--out", "shard"
    report(0, "fuzz", *module("def matmul(a, b): return a @ b"), *flags,
           "--only", "fill=normal")
    assert tilediff("corpus", "merge", "shard", "--out", "before").returncode == 0
    assert tilediff("fuzz", *module("1 / 0"), *flags, "--only", "fill=normal").returncode == 2
    assert "missing" in tilediff("corpus", "merge", "shard", "--out", "after").stdout


def test_a_kernel_cannot_reach_its_reference(report, module):
    target = module("FORK, gain = True, [2]\n" + TWICE.format("return gain[0] * x") +
                    "@twice.kernel\ndef mine(x): gain[0] = 3; return gain[0] * x")
    report(1, "fuzz", *target, *SHORT)


def test_the_worker_ignores_an_installed_copy(report, module, tmp_path, monkeypatch):
    (tmp_path / "site/tilediff").mkdir(parents=True)
    (tmp_path / "site/tilediff/__init__.py").write_text("")
    (tmp_path / "site/sitecustomize.py").write_text("import tilediff")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    module(TWICE.format("return 2 * x"), "ops.py")
    (tmp_path / "mine.py").write_text("from ops import twice\n" + TWICE_KERNEL)
    report(0, "fuzz", "--target", "mine.py", *PYTHON, *SHORT)


@pytest.fixture
def define(module):
    module(TWICE.format("return 2 * x"), "ops.py")
    return "--define", "ops.py", *PYTHON


@pytest.mark.parametrize("engine", ["builtin", "libfuzzer", "afl"])
def test_a_c_kernel_meets_a_python_reference(report, define, compile_plugin, build_dir, tmp_path,
                                             engine):
    if engine != "builtin" and not (build_dir / f"tilediff-{engine}").exists():
        pytest.skip("built without the engines")
    faulty = compile_plugin(C_KERNEL, "-DLIMIT=6")
    [finding] = report(1, "fuzz", "--target", faulty, *define, "--engine", engine, "--cases", 2000,
                       "--jobs", 1, "--fail-fast")["findings"]
    assert "n=7" in finding["words"]
    if engine == "builtin":
        report(1, "minimise", finding["case"], "--target", faulty, *define, "--emit", "c",
               "-o", "test.c")
        assert "twice" in (tmp_path / "test.c").read_text()
        report(0, "replay", finding["case"], "--target", compile_plugin(C_KERNEL, "-DLIMIT=99"),
               *define)


def test_export_and_check(report, define, tmp_path):
    report(0, "export", "out", "twice", *define, "--cases", 3, "--only", "n=2..9",
           "--only", "fill=normal")
    for gain, status in (2, 0), (3, 1):
        for x in (tmp_path / "out").rglob("x.npy"):
            np.save(x.with_name("y.npy"), gain * np.load(x))
        report(status, "check", "out", *define)


TORCH = '''
import torch
TENSORS, PROFILE = "torch", "rows=..4 n=..9"
layer = torch.nn.Linear(3, 2)  # without a seed

class Scale(torch.autograd.Function):
    @staticmethod
    def forward(context, x, w):
        context.save_for_backward(x, w)
        return x * w

    @staticmethod
    def backward(context, dy):
        x, w = context.saved_tensors
        return dy * w, (dy * x)[:2 if os.path.exists("faulty") else None].sum(0)

@tilediff.operator("x[rows, n], w[n], bias?[n] -> y[rows, n], first[k]: i64, aux?[n]")
def scale(x, w, bias, k, aux):
    return x * w + (0 if bias is None else bias), torch.arange(k), 3 * w if aux else None

@scale.kernel(grad=True)
def mine(x, w, bias, k, **others):
    y = Scale.apply(x, w)
    return y if bias is None else y + bias, torch.arange(k), 3 * w

@tilediff.operator("x[n], total[n] -> total")
def add_to(x, total):
    return total + 2 * x

@add_to.kernel(grad=True)
def add_in_place(x, total):
    total += 2 * x

linear = tilediff.operator("input[rows, 3] -> y[rows, 2]", name="linear")(layer)
linear.kernel(layer)
'''


def test_pytorch_references_and_gradients(report, module, run_script, tmp_path):
    target = module(TORCH)
    assert report(0, "fuzz", *target, "--cases", 200, "--jobs", 2)["cases"] == 200
    (tmp_path / "faulty").touch()
    target = module(TORCH + "FORK = True")
    [finding] = report(1, "fuzz", *target, *SHORT)["findings"]
    case = json.loads((tmp_path / finding["case"]).read_text())
    assert case["signature"] == ("x[rows, n], w[n], bias?[n], dy[rows, n], daux?[n], k in 1.. -> "
                                 "dx[rows, n], dw[n], dbias?[n]")
    assert case["op"] == "scale_grad" and case["params"]["rows"] == 3
    report(1, "minimise", finding["case"], *target, "--emit", "pytest", "-o", "test_it.py")
    assert "dw[0]" in run_script("test_it.py").stderr
    (tmp_path / "faulty").unlink()
    assert run_script("test_it.py").returncode == 0


def test_opt_meets_a_pytorch_reference(report, module):
    module('import torch\nTENSORS = "torch"\n@tilediff.operator("x[rows, n] -> y[rows, n]")\n'
           "def softmax(x): return torch.softmax(x, -1)", "ops.py")
    assert report(0, "fuzz", "softmax", "--define", "ops.py", *PYTHON, *SHORT,
                  "--max-elements", 4096)["cases"] == 60
