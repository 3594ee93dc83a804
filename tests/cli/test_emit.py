"""minimise --emit c: the test fails while the fault is there, and passes once it is mended."""
import json
import random
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "docs/examples/tail_fault.c"
STRICT = ["-Wall", "-Wextra", "-Wshadow", "-Werror", f"-I{ROOT}/core/include"]
NASTY = '"\\ */ /* </script> ??/ ??= %s \x1b[2J \r\n\u202e é \\'

# The correct example, with EXTRA run after it.
WRAPPED = f"""
#include <fenv.h>
#include <stdlib.h>
#include <unistd.h>
#define FIXED
#define tilediff_run run_correctly
#include "{EXAMPLE}"
#undef tilediff_run
TD_EXPORT td_status tilediff_run(const td_call *call) {{
    float *y = (float *)td_tensor(call, "y")->data;
    td_status status = run_correctly(call);
    (void)y;
    EXTRA;
    return status;
}}
"""


@pytest.fixture
def run_test(tmp_path):
    """run_test(*arguments) builds test.c with these sources and flags, and runs it."""
    def run(*arguments, compiler=("cc", "-std=c11")):
        subprocess.run([*compiler, *STRICT, "test.c", *arguments, "-lm", "-o", "test"],
                       cwd=tmp_path, check=True)
        return subprocess.run(["./test"], cwd=tmp_path, capture_output=True, text=True,
                              errors="replace", timeout=60)
    return run


@pytest.fixture
def emit(report):
    return lambda status, case, target, *flags: report(
        status, "minimise", case, "--target", target, "--emit", "c", "-o", "test.c", *flags)


@pytest.mark.parametrize("compiler", [("cc",), ("clang", "-O2", "-pedantic")])
def test_it_follows_the_fault(emit, run_test, case_file, tail_fault, compiler):
    result = emit(1, case_file(params={"in_channels": 70, "size": 3}), tail_fault)
    assert (result["test"], result["findings"][0]["case"]) == ("test.c", "case.json")
    failed = run_test(EXAMPLE, compiler=compiler)
    assert failed.returncode == 1 and "y[0,0,0,0] = " in failed.stderr
    assert "in_channels=33 " in failed.stderr
    assert run_test(EXAMPLE, "-DFIXED", compiler=compiler).returncode == 0


def test_it_builds_with_a_kernel_in_cxx(emit, run_test, case_file, tail_fault, tmp_path):
    emit(0, case_file(inputs={"x": [3], "w": [5]}), tail_fault)
    (tmp_path / "mine.cpp").write_text("""#include <tilediff/plugin.h>
        td_status tilediff_run(const td_call *call) {
            *static_cast<float *>(td_tensor(call, "y")->data) = 15;
            return TD_OK;
        }""")
    for compiler in ["cc", "c++"]:
        assert run_test("mine.cpp", compiler=[compiler]).returncode == 0


@pytest.mark.parametrize("extra, status, words", [
    ("", 0, ""),
    ("y[1] += 1", 1, "y[0,1,0,0] = "),
    ("y[5] = 0", 1, "access 1 byte(s) past the end of y"),
    ("y[-1] = 0", 1, "write 4 byte(s) before the start of y"),
    ("(void)((volatile float *)y)[-1]", 1, "guard=start"),
    ('*(float *)td_tensor(call, "w")->data += 1', 1, "input-modified: w"),
    ("fesetround(FE_UPWARD)", 1, "floating-point mode"),
    ("abort()", 1, "crash"),
    ("_exit(0)", 1, "exited with status 0"),
    ("pause()", 1, "timeout"),
    ('status = td_reply(call, TD_HAZARD, "race")', 1, "hazard (status 3): race"),
    ("status = TD_UNSUPPORTED", 3, "declines"),
])
def test_a_passing_case_catches_later_faults(emit, run_test, case_file, faulty, tmp_path, extra,
                                             status, words):
    assert emit(0, case_file(params={"out_channels": 5}), faulty("NONE"))["findings"] == []
    (tmp_path / "mine.c").write_text(WRAPPED.replace("EXTRA", extra))
    result = run_test("mine.c", *["-DTEST_SECONDS=0.2"] * (words == "timeout"))
    assert result.returncode == status and words in result.stderr


def test_an_unstable_finding_is_repeated(emit, run_test, case_file, faulty, tmp_path):
    emit(0, case_file(found={"kind": "unstable"}), faulty("NONE"))
    (tmp_path / "mine.c").write_text(WRAPPED.replace("EXTRA", "static int n; *y += ++n == 900"))
    assert run_test("mine.c").returncode == 1


def test_the_call_is_whole_and_text_stays_text(emit, run_test, case_file, faulty, tmp_path):
    hint = '*/ "??/\\'
    case = case_file(note=NASTY, tuning={"threads": "3", "odd": hint},
                     found={"kind": "error", "message": NASTY})
    emit(0, case, f"{faulty('NONE')}:\udcff*\"\n")
    (tmp_path / "mine.c").write_text(WRAPPED.replace("EXTRA", """
        printf("%d|%s|%s|%s\\n", call->threads, td_hint(call, "odd"), call->variant,
               (char *)call->state)""") + """
        td_status tilediff_prepare(const td_call *call, void **state) {
            *state = (void *)call->op;
            return TD_OK;
        }
        void tilediff_release(void *state) { printf("released %s\\n", (char *)state); }""")
    result = run_test("mine.c")
    assert result.returncode == 0
    assert result.stdout.startswith(f'3|{hint}|\ufffd*"\n|conv2d\nreleased conv2d\n')
    assert "\x1b" not in (tmp_path / "test.c").read_text(encoding="utf-8")


@pytest.mark.parametrize("dtype, layout, fill, flags", [
    ("f16", "strided", "nonfinite", []), ("bf16", "channels_last", "extreme", []),
    ("f16", "contiguous", "extreme", ["--assume", "flush=1", "--assume", "align=64"]),
    ("f32", "strided", "normal", ["--tolerance", "torch"]), ("i8", "strided", "extreme", [])])
def test_a_correct_kernel_passes(emit, run_test, case_file, build_dir, dtype, layout, fill, flags):
    library = build_dir / "tests/zoo/libzoo.so"
    views = {}
    if layout == "strided":
        views = {"views": {"x": {"strides": [500, 1, 50, 7], "offset": 3}}}
    emit(0, case_file(params={"in_channels": 3, "out_channels": 4, "size": 6, "kernel": 2},
                      dtype=dtype, layout=layout, data={"fill": fill}, **views), library, *flags)
    result = run_test(library)
    assert result.returncode == 0, result.stderr


def test_what_cannot_be_emitted_is_refused(tilediff, case_file, tail_fault, tmp_path):
    for status, flags, words in [(2, ["--emit", "rust"], "--emit: unknown language"),
                                 (2, ["--emit", "c", "--tolerance", "ascend"], "bounds a mean"),
                                 (3, ["--emit", "c", "--set", "dtype=f16"], "declines")]:
        result = tilediff("minimise", case_file(), "--target", tail_fault, *flags)
        assert result.returncode == status and words in result.stdout + result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["case.json"]


def test_a_sample_of_the_zoo(build_dir):
    """One fault of each kind that needs more than a comparison of values."""
    faults = [fault for fault in json.loads((ROOT / "tests/zoo/faults.json").read_text())
              if not fault.get("large")]
    choose = random.Random(1).choice
    names = [choose([fault["name"] for fault in faults if fault["kinds"] == [kind]])
             for kind in ["history", "precision", "nonfinite", "unwritten", "hazard"]]
    result = subprocess.run([ROOT / "ci/measure/run", "zoo-emit",
                             "--build", build_dir, "--faults", *names],
                            capture_output=True, text=True)
    assert result.returncode == 0 and "5 of 5 tests" in result.stdout, result
