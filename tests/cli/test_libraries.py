"""The onednn and xnnpack targets, on whichever versions the build found.

A library's faults differ between its kernels, so each is held to one instruction set: it then runs
the same code on every CPU that has the set. oneDNN has a variable for that. XNNPACK has none, so
its adapter is compiled again, with a constructor that hides the later sets.
"""
import json
import os
import platform
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FIELD = ROOT / "corpus/field"
ADAPTERS = ROOT / "fuzz/targets/adapters"

HIDE_LATER_SETS = """
#include <cpuinfo.h>
__attribute__((constructor)) static void hide_later_sets(void) {
    cpuinfo_initialize();
    cpuinfo_isa.avx512f = false;
#ifdef SSE41
    cpuinfo_isa.avx = cpuinfo_isa.avx2 = cpuinfo_isa.f16c = cpuinfo_isa.fma3 = false;
#endif
}
"""


def capped(isa):
    return {**os.environ, "ONEDNN_MAX_CPU_ISA": isa, "OMP_WAIT_POLICY": "passive"}


def xnnpack_api():
    return 2024 if "xnn_reshape_conv" in Path("/usr/include/xnnpack.h").read_text() else 2022


@pytest.fixture
def library(build_dir, report, compile_plugin):
    """library(name, isa) gives a `report` for that target.

    `fault` is a piece of the adapter's text, and what replaces it.
    """
    def choose(name, isa="AVX2", fault=None):
        assert (build_dir / f"tilediff-{name}.so").exists(), "see ci/setup libraries"
        if platform.machine() != "x86_64" or " avx2 " not in Path("/proc/cpuinfo").read_text():
            pytest.skip("the libraries' faults are known on x86-64 with AVX2 only")
        text = (ADAPTERS / f"{name}.c").read_text()
        if fault:
            assert fault[0] in text
            text = text.replace(*fault)
        target = name
        if name == "xnnpack":
            target = compile_plugin(text + HIDE_LATER_SETS, f"-DTD_XNNPACK_API={xnnpack_api()}",
                                    f"-D{isa}", "-lXNNPACK", "-lpthreadpool", "-lcpuinfo")
        elif fault:
            target = compile_plugin(text, ADAPTERS / "onednn_profile.c", f"-I{ROOT}", "-ldnnl")
        return lambda status, *words: report(status, *words, "--target", target, env=capped(isa))
    return choose


@pytest.mark.parametrize("name", ["onednn", "xnnpack"])
def test_an_absent_library_comes_with_advice(build_dir, tmp_path, name):
    alone = shutil.copy(build_dir / "tilediff", tmp_path)
    listed = subprocess.run([alone, "targets"], capture_output=True, text=True)
    named = subprocess.run([alone, "fuzz", "--target", name], capture_output=True, text=True)
    assert (listed.returncode, named.returncode) == (0, 2)
    assert f"{name}: not available" in listed.stdout
    assert "ci/setup libraries" in listed.stdout and "ci/setup libraries" in named.stderr


@pytest.mark.parametrize("name, start", [("onednn", "oneDNN "), ("xnnpack", "XNNPACK ")])
def test_a_present_library_gives_its_version(library, report, name, start):
    library(name)
    target, = report(0, "targets", name)["targets"]
    assert target["available"] and target["version"].startswith(start)


@pytest.mark.parametrize("name, isa, known, layouts", [
    ("onednn", "AVX2", "onednn", {"contiguous", "channels_last", "strided"}),
    ("onednn", "SSE41", "onednn-sse41", {"contiguous", "channels_last", "strided"}),
    ("xnnpack", "AVX2", "xnnpack", {"contiguous", "channels_last"}),
    ("xnnpack", "SSE41", "xnnpack", {"contiguous", "channels_last"})])
def test_a_campaign_finds_only_the_known_faults(library, name, isa, known, layouts):
    result = library(name, isa)(0, "fuzz", "--cases", 600, "--known", FIELD / f"{known}.known",
                                "--only", "op=conv2d,conv3d")
    assert result["cases"] > 200 and result["declined"] == 0
    if (name, isa) == ("xnnpack", "AVX2") and xnnpack_api() == 2024:
        layouts = {"channels_last"}
    for covered in result["coverage"].values():
        assert {layout for layout, count in covered["layouts"].items() if count} == layouts


@pytest.mark.parametrize("name, right, wrong", [
    ("onednn", 'td_param(call, "dilation", i) - 1', 'td_param(call, "dilation", 0) - 1'),
    ("onednn", "convert(c, SRC) && convert(c, Y0)", "convert(c, SRC)"),
    ("xnnpack", "bias ? bias->data : NULL", "NULL"),
    ("xnnpack", 'td_param(call, "dilation", 1)', 'td_param(call, "dilation", 0)')])
def test_a_fault_in_an_adapter_is_found(library, name, right, wrong):
    assert library(name, fault=(right, wrong))(1, "fuzz", "--cases", 600, "--fail-fast",
                                               "--only", "op=conv2d,conv3d",
                                               "--known", FIELD / f"{name}.known")["findings"]


@pytest.mark.parametrize("op, params, right, wrong", [
    ("matmul", {"batch": 2, "m": 3, "k": 4, "n": 5, "bias": 1}, '"b", "bias"', '"b", NULL'),
    ("softmax", {"rows": 3, "n": 5}, "dims[i + added] = tensor->shape[i];",
     "dims[i + added] = tensor->shape[i] - i;"),
    ("layer_norm", {"rows": 3, "n": 5, "bias": 1, "eps": 2 ** -10},
     '(float)td_real_param(call, "eps")', "1e-5f")])
def test_onednn_agrees_unless_its_adapter_is_wrong(library, tmp_path, op, params, right, wrong):
    """A fault of the library's would hardly show in such a plain case."""
    (tmp_path / "case.json").write_text(json.dumps({"op": op, "params": params,
                                                    "data": {"fill": "normal"}}))
    assert library("onednn")(0, "replay", "case.json")["cases"] == 1
    assert library("onednn", fault=(right, wrong))(1, "replay", "case.json")["findings"]


@pytest.mark.parametrize("op", ["conv2d", "conv3d"])
def test_a_campaign_rediscovers_the_halved_weights(library, op):
    finding, = library("onednn")(1, "fuzz", op, "--cases", 200, "--fail-fast")["findings"]
    assert finding["kind"] == "wrong-value" and "dtype=i8" in finding["words"]


@pytest.mark.parametrize("reorder", ["weights", "all"])
@pytest.mark.parametrize("layout", ["contiguous", "channels_last"])
def test_onednn_is_exact_on_even_weights(library, case_file, layout, reorder):
    shape = {"in_channels": 6, "out_channels": 4, "groups": 2, "size": [5, 7], "kernel": [2, 3],
             "dilation": [2, 1], "pad_begin": [1, 0], "pad_end": [0, 2], "bias": 1, "accumulate": 1}
    case = case_file(params=shape, dtype="i8", layout=layout, tuning={"reorder": reorder},
                     inputs={"w": list(range(-72, 72, 2))})
    assert library("onednn")(0, "replay", case)["cases"] == 1


def test_onednn_is_exact_with_its_weights_split(library, report, compile_plugin):
    library("onednn")
    split = compile_plugin("docs/confirm/onednn_even_weights.c", f"-I{ROOT}", "-ldnnl")
    assert report(0, "replay", FIELD / "onednn-i8-halved-weights.json", "--target", split,
                  env=capped("AVX2"))["cases"]


@pytest.mark.parametrize("name, isa, case, kind", [
    ("onednn", "AVX2", "i8-halved-weights", "wrong-value"),
    ("onednn", "AVX2", "i8-rounded-bias", "wrong-value"),
    ("onednn", "AVX2", "i8-rounded-sum", "wrong-value"),
    ("onednn", "AVX2", "i8-rounded-y0", "wrong-value"),
    ("onednn", "AVX2", "i8-strided-overread", "out-of-bounds"),
    ("onednn", "AVX2", "i8-padded-overread", "out-of-bounds"),
    ("onednn", "AVX2", "matmul-bias-stride", "nonfinite"),
    ("onednn", "AVX2", "softmax-nan", "nonfinite"),
    ("onednn", "SSE41", "depthwise-sum", "crash"),
    ("onednn", "SSE41", "unaligned-bias", "crash"),
    ("onednn", "SSE41", "unaligned-sum", "crash"),
    ("xnnpack", "SSE41", "nan", "nonfinite"),
    ("xnnpack", "SSE41", "overread-3x3", "out-of-bounds"),
    ("xnnpack", "SSE41", "overread-5x5", "out-of-bounds")])
def test_a_field_case_shows_its_fault(library, name, isa, case, kind):
    finding, = library(name, isa)(1, "replay", FIELD / f"{name}-{case}.json")["findings"]
    assert finding["kind"] == kind
