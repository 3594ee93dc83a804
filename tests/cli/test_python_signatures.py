"""Python kernels for operators that have a signature, built in or defined by a plug-in."""
import json
import sys

import pytest

AFFINE = "def affine(x, gain, step{}):\n    {}"
PRODUCT = "x * (gain * np.float32(step))"
PICKED = "np.where(keep, x[at], np.float32(0))"
SOFTMAX = """
def softmax(x{}):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)
"""


@pytest.fixture(scope="module")
def operators(compile_plugin):
    return compile_plugin("tests/cli/python_operators.c")


@pytest.fixture
def module(tmp_path, operators):
    def write(text):
        (tmp_path / "mine.py").write_text(f"import numpy as np\n{text}\n")
        return "--target", "mine.py", "--python", sys.executable, "--define", operators
    return write


@pytest.fixture
def fuzz(report, module):
    return lambda status, text: report(status, "fuzz", *module(text), "--cases", 60, "--seed", 1,
                                       "--jobs", 1, "--fail-fast")


@pytest.mark.parametrize("text", [
    AFFINE.format("", f"return {PRODUCT}"),
    AFFINE.format(", y, n", f"assert gain.shape == () and n == len(x); y[:] = {PRODUCT}"),
    AFFINE.format(", shift, negate",
                  f"return (-1) ** negate * {PRODUCT} + (0 if shift is None else shift)"),
    "def exchange(x, cache): old = cache.copy(); cache[:] = x; return old",
    "def exchange(x, cache): old = cache.copy(); cache[:] = x; return cache, old",
    "def exchange(x, cache, old): old[:] = cache; cache[:] = x",
    f"def pick(x, at, keep): return {PICKED}, at",
    f"def pick(x, at, keep): return dict(copy=at, y={PICKED})",
    f"def pick(x, at, keep, y): y[:] = {PICKED}; return at",
    "TENSORS, PROFILE = 'torch', 'dtype=bf16 layout=strided'\n"
    "def pick(x, at, keep): return x[at].masked_fill(~keep, 0), at",
    SOFTMAX.format("")])
def test_a_correct_kernel_passes(fuzz, text):
    result = fuzz(0, text)
    assert result["cases"] > 50 and result["declined"] == 0


@pytest.mark.parametrize("text, kind", [
    (AFFINE.format(", negate", f"return {PRODUCT}"), "wrong-value"),
    (AFFINE.format(", shift", f"return {PRODUCT}"), "wrong-value"),
    ("def affine(x, gain): return x * gain", "wrong-value"),
    (AFFINE.format(", y", f"y[1:] = ({PRODUCT})[1:]"), "unwritten"),
    (AFFINE.format(", y", "np.lib.stride_tricks.as_strided(y, (len(y) + 1,), (4,))[:] = 0"),
     "out-of-bounds"),
    ("def exchange(x, cache): return x, cache.copy()", "wrong-value"),
    (f"def pick(x, at, keep): return {PICKED}", "error"),
    (f"def pick(x, at, keep): return at, {PICKED}", "error")])
def test_a_faulty_kernel_is_found(fuzz, text, kind):
    assert fuzz(1, text)["findings"][0]["kind"] == kind


def test_a_failure_on_a_broadcast_view_is_minimised_and_can_be_known(report, module, tmp_path):
    (tmp_path / "case.json").write_text(json.dumps({
        "op": "softmax", "layout": "strided", "params": {"rows": 2, "n": 1},
        "views": {"x": {"strides": [0, 1], "offset": 0}}}))
    (tmp_path / "known").write_text("op=softmax kind=wrong-value  # broadcast rows\n")
    target = module("PROFILE = 'layout=strided broadcast=1'\n"
                    "def softmax(x): return np.ones_like(x) * (len(x) < 2 or x.strides[0] != 0)")
    assert report(1, "minimise", "case.json", *target, timeout=60)["findings"]
    report(0, "replay", "case.json", *target, "--known", "known")


@pytest.mark.parametrize("text, tested, warning", [
    (SOFTMAX.format("") + "def matmul(a, b): pass", "matmul softmax", ""),
    (SOFTMAX.format("") + "def attention(q, k, v): softmax(q)", "attention softmax", ""),
    ("def softmax(z, axis): pass\ndef conv2d(x, w): softmax(x, 1)", "conv2d", ""),
    ("def softmax(z): pass\ndef conv2d(x, w): pass", "conv2d", "softmax() is not tested"),
    ("from numpy import matmul\ndef conv2d(x, w): matmul(x, w)", "conv2d", ""),
    ("def matmul(a, b): pass\ndef conv2d(x, w): matmul(x, w)", "conv2d", "taken for a helper"),
    (SOFTMAX.format(", axis=-1") + "def attention(q, k, v): softmax(q)", "attention", "a helper"),
    ("PROFILE = 'op=matmul,conv2d'\ndef matmul(a, b): pass\ndef conv2d(x, w): matmul(x, w)",
     "conv2d matmul", ""),
    ("def pick(x, at): pass\ndef conv2d(x, w): pick(x, w)", "conv2d pick", "")])
def test_helpers_are_told_from_kernels(tilediff, module, text, tested, warning):
    result = tilediff("targets", *module(text))
    found = sorted(word[3:] for word in result.stdout.split() if word.startswith("op="))
    assert (result.returncode, found) == (0, tested.split()), result.stderr
    assert warning in result.stderr and bool(warning) == bool(result.stderr)


@pytest.mark.parametrize("text, reason", [
    ("def layer_norm(x, gamma, eps): pass", "did you mean 'w'"),
    ("def matmul(a): pass", "matmul() does not take b"),
    ("def flash_attention(q, k, v): pass", "did you mean 'attention'"),
    ("def pick(x, index): pass\ndef conv2d(x, w): pass", "unknown argument 'index'")])
def test_a_wrong_name_is_refused(tilediff, module, text, reason):
    result = tilediff("fuzz", *module(text))
    assert result.returncode == 2 and reason in result.stderr
