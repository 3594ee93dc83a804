"""The commands, flags, words and exit statuses of the first release."""
from pathlib import Path

import pytest

LINES = (Path(__file__).parent / "commands.txt").read_text().splitlines()
WORDS = """
    op=conv2d,conv3d dtype=f32,f16,bf16,i8 dtype=float32,fp32,float,float16,fp16,half,bfloat16,int8
    layout=contiguous,channels_last,strided,npu fill=exact,normal,positive,extreme,nonfinite
    math=f32 math=storage operands=f32 operands=tf32 operands=bf16 coordinates=pixel
    coordinates=normalised coordinates=normalized transform=1 flush=1 finite_only=1 overread=16
    align=64 kernel=1,3,5..7 batch=1.. batch=..16 size=1..:4 in_channels=1,..:8 stride.d=1
    stride.h=stride.w level_heights.1=4 size=1x1..4 pad_end=pad_begin groups=1,in_channels
    accumulate=0,1 wide_output=0,1 mask_sigmoid=0,1 emit_samples=0,1 softmax=false,true
""".split()
WINDOW = {"in_per_group", "out_per_group", "out", "k", "pixels"}
DERIVED = {"conv2d": WINDOW, "conv3d": WINDOW, "deform_conv2d": WINDOW | {"in_per_offset_group"},
           "ms_deform_attn": {"levels", "k", "pixels"},
           "reflection_pad3d_grad": {"padded", "pixels"}}


@pytest.mark.parametrize("line", LINES)
def test_a_command_takes_its_flags(tilediff, line):
    """Flags are read before help is given, so nothing has to run."""
    result = tilediff(*line.split(), "--help")
    assert result.returncode == 0, result.stderr


def test_the_words_of_profiles(report, case_file):
    for word in WORDS:
        assert report(0, "replay", case_file(), "--assume", word)["cases"] == 1, word


def test_the_derived_names(report):
    derived = {op["name"]: {entry["name"] for entry in op["derived"]}
               for op in report(0, "ops")["ops"]}
    assert all(names <= derived[op] for op, names in DERIVED.items())


def test_the_values_of_other_flags(tilediff, report, case_file):
    for rule in "derived", "torch", "ascend", "ulp:4", "rtol:1e-3,atol:1e-5":
        report(0, "replay", case_file(), "--tolerance", rule, "--set", "seed=3",
               "--set", "guard=shifted", "--set", "threads=2")
    for engine in "builtin", "libfuzzer", "afl":
        assert "unknown" not in tilediff("fuzz", "--engine", engine, "--target", "./none").stderr
    for language in "c", "pytest":
        assert "unknown" not in tilediff("minimise", "case.json", "--emit", language).stderr


def test_the_exit_statuses(tilediff, case_file, tail_fault):
    failing = case_file("failing.json", {"in_channels": 33})
    runs = [[case_file()], [failing, "--target", tail_fault], ["none.json"],
            [failing, "--assume", "dtype=f16"], [failing, "--junit", "/dev/full"]]
    assert [tilediff("replay", *arguments).returncode for arguments in runs] == [0, 1, 2, 3, 4]


def test_the_places_that_are_written_by_default(report, case_file, tail_fault, tmp_path):
    report(1, "fuzz", "--target", tail_fault, "--fail-fast")
    report(1, "minimise", case_file(params={"in_channels": 33}), "--target", tail_fault)
    report(0, "corpus", "add", "case.json")
    for pattern in ["tilediff-out/conv2d*.json", "tilediff-out/report.html", "case.min.json",
                    "corpus/regressions/*.json"]:
        assert list(tmp_path.glob(pattern)), pattern
