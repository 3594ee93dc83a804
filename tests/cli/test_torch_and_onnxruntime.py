"""The adapters, on whichever releases the default interpreter has.

A library's faults differ from CPU to CPU, so a test that expects no finding keeps it to plain code.
"""
import json
import random
import shutil
import subprocess
from pathlib import Path

import plain_torch
import pytest

ROOT = Path(__file__).resolve().parents[2]
FIELD = ROOT / "corpus/field"
ADAPTERS = ROOT / "python/tilediff/adapters"

# Faults of docs/library-faults.md, on every CPU.
TORCH_KNOWN = """op=deform_conv2d fill=nonfinite kind=crash  # an offset that is NaN
op=attention fill=nonfinite kind=nonfinite  # a row of scores that are NaN
"""


def version_of(build_dir, target):
    result = subprocess.run([build_dir / "tilediff", "targets", target], capture_output=True,
                            text=True)
    if f"{target}: available" not in result.stdout:
        assert target == "onnxruntime" and "No module named" in result.stderr, result.stderr
        pytest.skip(result.stdout + result.stderr)
    return result.stdout.partition("version")[2].splitlines()[0].strip()


@pytest.fixture(scope="module")
def torch(build_dir):
    return version_of(build_dir, "torch")


@pytest.fixture(scope="module")
def onnxruntime(build_dir):
    return version_of(build_dir, "onnxruntime")


@pytest.fixture
def adapter(tmp_path, monkeypatch):
    """adapter(name, right, wrong) writes a copy of an adapter, with one piece of text replaced."""
    for name, value in plain_torch.ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    shutil.copy(plain_torch.__file__, tmp_path)
    (tmp_path / "known").write_text(TORCH_KNOWN)

    def write(name, right="", wrong=""):
        text = (ADAPTERS / f"{name}.py").read_text()
        assert right in text
        plain = "import plain_torch\nplain_torch.install()\n" if name == "torch" else ""
        (tmp_path / "adapter.py").write_text(text.replace(right, wrong) + plain)
        return "adapter.py"
    return write


def lacking(version):
    """The operators that a release of PyTorch has no function for."""
    return {"rms_norm", "attention"} & set(version.partition("no kernel for ")[2].split(", "))


def types_of(target, op):
    return {word.removeprefix("dtype=") for line in target["profile"].splitlines()
            for word in line.split() if line.startswith(f"op={op} ") and word.startswith("dtype=")}


def test_the_torch_adapter_agrees_on_every_operator_and_layout(report, torch, adapter):
    result = report(0, "fuzz", "--target", adapter("torch"), "--cases", 1500, "--known", "known")
    assert result["declined"] == 0 and result["cases"] > 1300
    assert len(result["coverage"]) == 10 - ("without torchvision" in torch) - len(lacking(torch))
    for op, covered in result["coverage"].items():
        layouts = [name for name, count in covered["layouts"].items() if count]
        assert len(layouts) == (3 if "2d" in op or "3d" in op else 2)


@pytest.mark.parametrize("op, right, wrong", [
    ("conv2d", "e - b in (0, 1)", "e - b in (-1, 0, 1)"),
    ("conv3d", "tuple(min(pads)", "tuple(max(pads)"),
    ("deform_conv2d", "torch.sigmoid(mask)", "mask"),
    ("ms_deform_attn", "align_corners=False", "align_corners=True"),
    ("reflection_pad3d_grad", "x, last_axis_first(pad_begin, pad_end)",
     "x, last_axis_first(pad_end, pad_begin)"),
    ("matmul", "torch.baddbmm(bias, a, b)", "torch.bmm(a, b)"),
    ("layer_norm", "w, bias, eps)", "w, None, eps)"),
    ("rms_norm", "w.shape, w, eps)", "w.shape, None, eps)"),
    ("attention", "tril(n - m)", "tril()")])
def test_a_fault_in_the_torch_adapter_is_found(report, torch, adapter, op, right, wrong):
    if op in lacking(torch):
        pytest.skip(torch)
    result = report(1, "fuzz", op, "--target", adapter("torch", right, wrong), "--cases", 1500,
                    "--only", "fill=exact", "--fail-fast", "--jobs", 1)
    assert result["findings"][0]["kind"] != "crash"


def test_torch_has_a_kernel_for_all_that_is_offered(tilediff, torch):
    """On the kernels for this CPU, whose faults are not the adapter's."""
    result = tilediff("fuzz", "--target", "torch", "--cases", 300, "--only", "fill=exact")
    assert result.returncode in (0, 1) and "not implemented" not in result.stdout


@pytest.mark.parametrize("raised, offered", [
    ("RuntimeError('grid_sampler_2d_cpu not implemented for Half')", False),
    ("RuntimeError('a fault')", True), ("None", True)])
def test_torch_is_asked_for_its_types(report, torch, adapter, raised, offered):
    stand_in = f"""
def sample(image, grid, real=torch.nn.functional.grid_sample, **options):
    if image.dtype != torch.float32 and {raised}:
        raise {raised}
    return real(image.float(), grid.float(), **options)
torch.nn.functional.grid_sample = sample
torch.Tensor.softmax = lambda self, axis: self
FORK = True"""
    target, = report(0, "targets", adapter("torch", "FORK = True", stand_in))["targets"]
    assert types_of(target, "ms_deform_attn") == ({"f32", "f16", "bf16"} if offered else {"f32"})
    assert ("bf16 ms_deform_attn" in target["version"]) != offered


def test_torch_shows_its_field_faults(report, torch, adapter):
    if not torch.startswith("PyTorch 1.13") or "without torchvision" in torch:
        pytest.skip(f"{torch}; these verdicts are those of 1.13 with torchvision")
    kinds = {"torch1-bf16-accumulator": "precision", "torchvision-nan-offset": "crash"}
    result = report(1, "replay", *(FIELD / f"{name}.json" for name in kinds),
                    "--target", "torch:native", "--assume", "math=f32")
    assert {Path(each["case"]).stem: each["kind"] for each in result["findings"]} == kinds


def test_the_known_file_covers_a_field_fault_of_torch(report, torch):
    if "without torchvision" in torch:
        pytest.skip(torch)
    result = report(0, "replay", FIELD / "torchvision-nan-offset.json", "--target", "torch",
                    "--known", FIELD / "torch.known")
    assert result["known"][0]["status"] == "fails"


def random_params(op, draw):
    names = {"matmul": "batch m k n bias", "softmax": "rows n", "layer_norm": "rows n bias eps",
             "rms_norm": "rows n eps", "attention": "batch heads group m n d causal"}.get(op)
    if names:
        others = {"bias": draw(0, 1), "causal": draw(0, 1), "eps": 2 ** -10}
        return {name: others.get(name, draw(1, 4)) for name in names.split()}
    if op == "ms_deform_attn":
        levels = draw(1, 3)
        return {**{name: draw(1, 3) for name in "batch queries heads head_dim points".split()},
                **{name: [draw(1, 5) for _ in range(levels)]
                   for name in ("level_heights", "level_widths")}}
    groups = draw(1, 2)
    ranges = {"size": (5, 8), "kernel": (1, 3), "stride": (1, 2), "dilation": (1, 2),
              "pad_begin": (0, 2), "pad_end": (0, 2)}
    own = ({"offset_groups": draw(1, groups), "mask": draw(0, 1)} if op == "deform_conv2d"
           else {"accumulate": draw(0, 1)})
    return {"batch": draw(1, 2), "groups": groups, "in_channels": groups * draw(1, 3),
            "out_channels": groups * draw(1, 3), "bias": draw(0, 1), **own,
            **{name: [draw(*ends) for _ in range(int(op[-2]))] for name, ends in ranges.items()}}


@pytest.mark.parametrize("op, right, wrong", [
    ("deform_conv2d", '"" if mask is None else "mask"', '""'),
    ("conv2d", "pads=pad_begin + pad_end", "pads=pad_end + pad_begin"),
    ("conv3d", "bias=None if integer else bias", "bias=None"),
    ("ms_deform_attn", "2 * locations - 1", "2 * locations"),
    ("matmul", '["product", "bias"]', '["product", "product"]'),
    ("softmax", '["x"], "y")', '["x"], "y", axis=0)'),
    ("layer_norm", '["x", *weights]', '["x", "w"]'),
    ("rms_norm", '"RMSNormalization"', '"LayerNormalization"'),
    ("attention", "q=q, k=k, v=v", "q=q, k=v, v=k")])
def test_onnxruntime_agrees_unless_its_adapter_is_wrong(tilediff, onnxruntime, adapter, tmp_path,
                                                        op, right, wrong):
    """The runtime cannot be kept to plain code. Its faults are rare, and an adapter's are not."""
    def failures(target, count):
        files = [f"cases/{i}.json" for i in range(count)]
        result = json.loads(tilediff("replay", *files, "--target", target, "--json").stdout)
        assert result["cases"] >= count / 3
        return result["failed"]

    if f"f32 {op}" in onnxruntime:
        pytest.skip(onnxruntime)
    source = random.Random(1)
    dtypes = ["f32", "f16", "i8"] if op.startswith("conv") else ["f32"]
    (tmp_path / "cases").mkdir()
    for i in range(240):
        case = {"op": op, "dtype": source.choice(dtypes), "data": {"fill": "exact", "seed": i},
                "params": random_params(op, source.randint)}
        (tmp_path / f"cases/{i}.json").write_text(json.dumps(case))
    assert failures("onnxruntime", 240) < 5 <= failures(adapter("onnxruntime", right, wrong), 30)


@pytest.mark.parametrize("lacks, absent", [
    ("ConvInteger", "i8 conv2d, i8 conv3d"), ("DeformConv", "f32 deform_conv2d"),
    ("GridSample", "f32 ms_deform_attn"), ("Attention", "f32 attention, f16 attention")])
def test_onnxruntime_is_asked_for_its_kernels(report, adapter, tmp_path, lacks, absent):
    (tmp_path / "onnxruntime.py").write_text(f"""
from unittest.mock import MagicMock as SessionOptions
__version__ = "0"
def InferenceSession(model, options, providers):
    raise Exception("9 : NOT_IMPLEMENTED" if b"{lacks}" in model else "1 : FAIL")
""")
    target, = report(0, "targets", adapter("onnxruntime"))["targets"]
    assert target["version"] == f"ONNX Runtime 0; no kernel for {absent}"
    assert ("i8" in types_of(target, "conv2d")) == (lacks != "ConvInteger")
    assert bool(types_of(target, "deform_conv2d")) == (lacks != "DeformConv")


def test_an_unknown_variant_is_refused(tilediff, torch, case_file):
    result = tilediff("replay", case_file(), "--target", "torch:fast")
    assert result.returncode == 2 and 'no variant "fast"' in result.stderr
