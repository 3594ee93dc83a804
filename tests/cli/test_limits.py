"""A case past a limit is refused before its memory is asked for: everything runs under 1 GB."""
import functools
import json
import resource
import shutil
import struct
from pathlib import Path

import pytest

MOST = 2**31 - 1
FILE_BYTES, VALUES = 64 << 20, 1 << 22
CONV = {"in_channels": 1, "out_channels": 1, "size": 1, "kernel": 1}
ATTN = {"queries": 1, "heads": 1, "head_dim": 1, "points": 1, "level_heights": 1, "level_widths": 1}
SMALLEST = {"conv2d": CONV, "conv3d": CONV, "deform_conv2d": CONV, "ms_deform_attn": ATTN,
            "reflection_pad3d_grad": {"channels": 1, "size": 1}}
CONVOLUTIONS = ["conv2d", "conv3d", "deform_conv2d"]


def case(op="conv2d", params=(), **fields):
    return {"op": op, "params": {**SMALLEST[op], **dict(params)}, **fields}


def view(strides, offset=0):
    return case(params={"size": 2000}, layout="strided",
                views={"x": {"strides": strides, "offset": offset}})


HUGE = case(params={"size": 20000})
PAST_A_LIMIT = [
    *[(case(op, {"batch": MOST}), "--max-elements") for op in SMALLEST],
    *[(case(op, dict.fromkeys([*SMALLEST[op], "batch"], MOST)), "overflows") for op in SMALLEST],
    *[(case(op, {"pad_begin": MOST, "pad_end": MOST}), "overflows") for op in CONVOLUTIONS],
    *[(case(op, {"in_channels": 8192, "out_channels": 8192, "batch": 1024}), "--max-work")
      for op in CONVOLUTIONS],
    (case("ms_deform_attn", {"queries": 4096, "points": 4096, "head_dim": 4096}), "--max-work"),
    (case("ms_deform_attn", {"level_heights": [MOST] * 32, "level_widths": MOST}), "overflows"),
    (case("ms_deform_attn", {"level_heights": [1] * 33}), "1 to 32 values"),
    (case("deform_conv2d", {"in_channels": 4096, "size": 64, "kernel": 9, "emit_samples": 1}),
     "--max-elements"),
    (case("conv2d", {"batch": 2**23}, layout="npu"), "--max-elements"),
    (case("conv3d", {"batch": 2**23}, layout="npu"), "--max-elements"),
    (case("deform_conv2d", {"batch": 30_000_000}, layout="npu"), "--max-elements"),
    (case(params={"batch": 2**64}), "outside the range"),
    (view([0, 0, 2**20, 400]), "--max-elements"),
    (view([0, 0, 2**40, 1]), "--max-elements"),
    (view([0, 0, 2000, 1], 2**53 - 1), "--max-elements"),
    (view([0, 0, 2**53 - 1, 1]), "overflows"),
    (view([0, 0, 2**64, 1]), "outside the range"),
    ({**HUGE, "inputs": {"x": [1]}}, "--max-elements"),
    (case(before=[case(), HUGE]), "before[1]: the case is too large"),
    (case(before=[{}] * 10001), "limit of 10000"),
    (case(tuning={f"hint{i}": 1 for i in range(17)}), "limit of 16"),
    (case(tuning={"chip": "x" * 32}), "at most 31 bytes"),
    (case(note=json.loads("[" * 16 + "]" * 16)), "nesting"),
]
# The target does not exist: files are refused before a target, which may be slow, is started.
READERS = [
    *[[command, "in/case.json", "--target", "./slow.py"]
      for command in ["replay", "minimise", "explain", "bench"]],
    ["trace", "in/case.json", "-o", "trace.json", "--target", "./slow.py"],
    ["export", "exported", "in"],
    ["corpus", "add", "in"],
    ["corpus", "merge", "in", "--out", "joined"],
    ["corpus", "stats", "in"],
    ["fuzz", "--corpus", "in", "--cases", 1],
    ["check", "out"],
]


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))


@pytest.fixture
def capped(tilediff):
    return functools.partial(tilediff, preexec_fn=cap_memory)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "in").mkdir()
    yield tmp_path / "in/case.json"
    shutil.rmtree(tmp_path / "in")


def refused(result, *causes):
    assert (result.returncode, result.stdout) == (2, ""), result.stderr
    assert all(cause in result.stderr for cause in causes), result.stderr


@pytest.mark.parametrize("command", READERS, ids=lambda command: " ".join(command[:2]))
def test_every_command_refuses_every_route(capped, path, tmp_path, command):
    assert capped("export", "out", "--cases", 1).returncode == 0
    for fields, cause in PAST_A_LIMIT:
        path.write_text(json.dumps(fields))
        shutil.copy(path, tmp_path / "out/0000")
        refused(capped(*command), "case.json", cause)


@pytest.mark.parametrize("words, cause", [
    ("size=20000", "--max-elements"),
    (f"size={MOST} batch={MOST}", "overflows"),
    ("in_channels=8192 out_channels=8192 batch=1024", "--max-work"),
    ("batch=8388608 layout=npu", "--max-elements"),
    ("size=2^64", "holds no value"),
    ("threads=100000", "threads"),
])
def test_words(capped, case_file, words, cause):
    for command in ["replay"], ["minimise"], ["explain"], ["bench"], ["trace", "-o", "t"], \
                   ["export", "out"]:
        refused(capped(*command, case_file(), "--set", words), cause)
    for flag in "--only", "--assume":
        refused(capped("fuzz", "conv2d", "--cases", 1, flag, words), cause)
        refused(capped("export", "out", "conv2d", flag, words), cause)


@pytest.mark.parametrize("flag, params", [
    ("--max-elements", {"size": 20000}),
    ("--max-work", {"in_channels": 8192, "out_channels": 8192, "batch": 1024}),
])
def test_a_flag_raises_its_limit(capped, case_file, flag, params):
    refused(capped("corpus", "stats", case_file(params=params)), flag)
    assert capped("corpus", "stats", "case.json", flag, "2^40").returncode == 0


@pytest.mark.parametrize("op", CONVOLUTIONS)
def test_vast_steps_over_tiny_tensors_need_no_memory(capped, path, op):
    for params in [{"stride": MOST, "pad_begin": MOST, "pad_end": MOST},
                   {"kernel": 2, "dilation": MOST, "pad_begin": MOST}]:
        path.write_text(json.dumps(case(op, params)))
        result = capped("replay", path)
        assert result.returncode == 0, result.stdout + result.stderr


def test_vast_hints_need_no_memory(capped, path, monkeypatch):
    # The cap is on address space, which each thread's stack and malloc arena reserve but never use.
    def cap_with_small_stacks():
        cap_memory()
        resource.setrlimit(resource.RLIMIT_STACK, (2**21, 2**21))
    monkeypatch.setenv("MALLOC_ARENA_MAX", "1")
    tuning = json.loads(capped("targets", "opt", "--json").stdout)["targets"][0]["tuning"]
    for op in SMALLEST:
        lines = [line for line in tuning.splitlines() if f"op={op} " in line or "op=" not in line]
        words = [word.split("=") for word in " ".join(lines).split()]
        for name in ["threads"] + [name for name, values in words if values[0].isdigit()]:
            path.write_text(json.dumps(case(op, {"batch": 300}, tuning={name: 2**53 - 1})))
            result = capped("replay", path, preexec_fn=cap_with_small_stacks)
            assert result.returncode == 0, (op, name, result.stdout + result.stderr)


def test_a_file_at_the_limits_on_size_and_values(capped, path):
    count = VALUES - 16
    start = json.dumps(case(params={"size": [1, count]}))[:-1] + ', "inputs": {"x": ['
    text = (start + '"-infinity",' * (count - 1) + "0]}}").ljust(FILE_BYTES)
    path.write_text(text)
    assert capped("corpus", "stats", path).returncode == 0
    path.write_text(text + " ")
    refused(capped("corpus", "stats", path), "larger than the limit")
    path.write_text(start + "0," * VALUES + "0]}}")
    refused(capped("corpus", "stats", path), "more values than the limit")


def test_a_long_file_meets_the_limits_before_its_values_are_parsed(capped, path):
    """Otherwise the syntax error among the values would be reported first."""
    values = {"note": 'an open [ and a \\"', "inputs": {"x": [0] * 400_000 + ["slip"]}}
    for fields in {**HUGE, **values}, case(before=[case(), HUGE], **values):
        path.write_text(json.dumps(fields).replace('"slip"', "slip"))
        refused(capped("replay", path), "--max-elements")
    path.write_text(json.dumps(case(params={"size": [1] * 400_000})))
    refused(capped("replay", path), "expected 2 values, found 400000")


def test_an_endless_file(capped):
    refused(capped("replay", "/dev/zero"), "larger than the limit")


def test_an_index_of_endless_keys(capped, tmp_path):
    assert capped("export", "out", "--cases", 1).returncode == 0
    (tmp_path / "out/export.json").write_text(json.dumps(dict.fromkeys(range(300_000), 0)))
    refused(capped("check", "out"), "unknown key")


def test_endless_known_failures(capped, case_file, tmp_path):
    (tmp_path / "known.txt").write_text("batch=2 # why\n" * 70_000)
    refused(capped("replay", case_file(), "--known", "known.txt"), "known.txt", "limit of 2048")


@pytest.mark.parametrize("shape", [f"({2**40},)", f"({2**62}, {2**62}, 4, 1)", f"({10**30},)"])
def test_an_npy_header_is_compared_and_never_believed(capped, case_file, tmp_path, shape):
    assert capped("export", "out", case_file()).returncode == 0
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}\n".encode()
    (tmp_path / "out/0000/y.npy").write_bytes(
        b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + bytes(4))
    result = capped("check", "out")
    assert result.returncode == 1 and "y.npy has shape" in result.stdout


def test_ordinary_work_fits(capped):
    seeds = Path(__file__).resolve().parents[2] / "corpus/seeds"
    for command in ["fuzz", "--cases", 2000, "--jobs", 16], ["replay", seeds]:
        result = capped(*command)
        assert result.returncode == 0, result.stdout + result.stderr
