"""fuzz --engine libfuzzer|afl, and --corpus."""
import functools
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
COMPILERS = {
    "libfuzzer": ["clang", "-fsanitize=fuzzer-no-link"],
    "afl": ["env", "AFL_LLVM_CMPLOG=1", "AFL_QUIET=1", "afl-clang-fast"],
    "asan": ["clang", "-fsanitize=address,fuzzer-no-link"],
    "plain": ["cc"],
}
EXACT_VALUES = {
    "steps": lambda p: (p["in_channels"], p["out_channels"], p["size"][0], p["pad_end"][1]) ==
    (23, 41, 19, 6),
    "merged": lambda p: (p["in_channels"], p["batch"], p["size"][1], p["stride"][0]) ==
    (37, 11, 53, 13),
}


@pytest.fixture(params=["libfuzzer", "afl"])
def engine(request):
    return request.param


@pytest.fixture(scope="module")
def hidden(tmp_path_factory):
    """hidden(compiler) is the path of the plug-in, built as docs/campaigns.md says."""
    @functools.cache
    def build(compiler):
        library = tmp_path_factory.mktemp("hidden") / "libhidden.so"
        subprocess.run([*COMPILERS[compiler], "-O2", "-shared", "-fPIC", f"-I{ROOT}/core/include",
                        ROOT / "tests/cli/hidden.c", "-o", library], check=True)
        return library
    return build


def findings(folder):
    return [json.loads(path.read_text()) for path in sorted(folder.glob("tilediff-out/*.json"))]


def kinds(folder):
    return sorted(case["found"]["kind"] for case in findings(folder))


@pytest.mark.parametrize("fault", EXACT_VALUES)
def test_exact_values_are_found_and_replay(report, hidden, engine, fault, tmp_path):
    target = f"{hidden(engine)}:{fault}"
    report(1, "fuzz", "--engine", engine, "--target", target, "--cases", 50000, "--fail-fast")
    [case] = findings(tmp_path)
    assert case["found"]["kind"] == "wrong-value" and EXACT_VALUES[fault](case["params"])
    report(1, "replay", "tilediff-out", "--target", target)


@pytest.mark.parametrize("fault", EXACT_VALUES)
def test_exact_values_escape_the_builtin_engine(report, hidden, fault):
    report(0, "fuzz", "--target", f"{hidden('plain')}:{fault}", "--cases", 5000)


@pytest.mark.parametrize("fault, kind", [
    ("overread", "out-of-bounds"), ("modify", "input-modified"), ("unwritten", "unwritten"),
    ("always", "crash"), ("hang", "timeout")])
def test_each_kind_shows_in_a_plain_plugin(report, hidden, engine, fault, kind, tmp_path):
    report(1, "fuzz", "--engine", engine, "--target", f"{hidden('plain')}:{fault}",
           "--cases", 2000, "--fail-fast", "--timeout", "0.2s")
    assert kinds(tmp_path) == [kind]


def test_a_sanitizer_report_becomes_a_finding(report, hidden, engine, tmp_path, monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "symbolize=0")  # else most of the time goes to naming frames
    report(1, "fuzz", "--engine", engine, "--target", f"{hidden('asan')}:scratch",
           "--cases", 2000, "--fail-fast")
    [case] = findings(tmp_path)
    assert "heap-buffer-overflow" in case["found"]["message"] and case["params"]["batch"] == 2


def test_the_search_goes_on_after_crashes(report, hidden, engine, tmp_path):
    report(1, "fuzz", "--engine", engine, "--target", f"{hidden(engine)}:two", "--cases", 1500)
    assert set(kinds(tmp_path)) == {"crash", "wrong-value"}


def check_corpus(report, engine, folder):
    flags = ["fuzz", "conv2d", "--engine", engine, "--only", "dtype=bf16", "--corpus", folder]
    assert report(0, *flags, "--cases", 200, "--jobs", 2)["cases"] == 200
    cases = [json.loads(path.read_text()) for path in folder.iterdir()]
    assert len(cases) > 3 and {(c["op"], c["dtype"]) for c in cases} == {("conv2d", "bf16")}
    assert report(0, *flags, "--cases", 20, "--seed", 1)["cases"] == len(cases) + 20


def test_a_corpus_resumes_a_guided_campaign(report, engine, tmp_path):
    check_corpus(report, engine, tmp_path / "corpus")


def test_a_corpus_resumes_a_builtin_campaign(report, tmp_path):
    check_corpus(report, "builtin", tmp_path / "corpus")


def test_an_operator_that_the_target_defines(report, compile_plugin, engine, tmp_path):
    source = "docs/examples/quantised_matmul.c"
    flags = ["fuzz", "--engine", engine, "--jobs", 2, "--corpus", "corpus", "--target"]
    assert report(0, *flags, compile_plugin(source), "--cases", 200)["cases"] == 200
    kept = len(list(tmp_path.glob("corpus/*.json")))
    assert kept > 3
    assert report(0, *flags, compile_plugin(source), "--cases", 20)["cases"] == kept + 20
    report(1, *flags, compile_plugin(source, "-DFAULTY"), "--cases", 3000, "--fail-fast")
    assert kinds(tmp_path) == ["wrong-value"]


def test_a_reference_that_crashes_is_blamed(tilediff, compile_plugin, engine, tmp_path):
    (tmp_path / "softmax.c").write_text("""#include <stdlib.h>
        #include <tilediff/reference.h>
        TD_OPERATOR(softmax, "x[rows, n] -> y[rows, n]") { abort(); }\n""")
    result = tilediff("fuzz", "softmax", "--engine", engine, "--cases", 200,
                      "--define", compile_plugin(tmp_path / "softmax.c"))
    assert result.returncode == 2 and "the reference of softmax crashed" in result.stderr


def test_a_missing_engine_says_how_to_get_it(build_dir, engine, tmp_path):
    shutil.copy(build_dir / "tilediff", tmp_path)
    result = subprocess.run(["./tilediff", "fuzz", "--engine", engine], cwd=tmp_path,
                            capture_output=True, text=True)
    assert result.returncode == 2 and "ci/setup engines" in result.stderr


def test_the_engine_judges_by_the_tolerance_given(report, engine, tmp_path):
    flags = ["fuzz", "conv2d", "--engine", engine, "--only", "dtype=f32", "--only", "fill=normal"]
    report(1, *flags, "--tolerance", "ulp:0", "--cases", 500, "--fail-fast")
    assert kinds(tmp_path) == ["precision"]


@pytest.fixture
def alone(build_dir, tmp_path):
    """alone(*arguments, **variables) runs tilediff-libfuzzer by itself."""
    program = build_dir / "tilediff-libfuzzer"
    return lambda *arguments, **variables: subprocess.run(
        [program, "-seed=1", "-print_funcs=0", *arguments], cwd=tmp_path, capture_output=True,
        text=True, env={**os.environ, "ASAN_OPTIONS": "symbolize=0", **variables})


def test_standalone_the_program_fuzzes_opt(alone):
    result = alone("-runs=200")
    assert result.returncode == 0 and "NEW" in result.stderr and not result.stdout


def test_standalone_an_input_that_passes_gives_its_case_once(alone, report, tmp_path):
    (tmp_path / "mended").write_bytes(bytes(2))
    (tmp_path / "case.json").write_text(alone("mended").stdout)
    assert report(0, "replay", "case.json")["cases"] == 1


@pytest.mark.parametrize("body, message", [
    ("return x + 2;", "tilediff: wrong-value"), ("return *(volatile float *)16;", "SEGV")])
def test_standalone_a_failure_leads_back_to_its_case(alone, report, body, message, tmp_path):
    """The fault is planted in the exp that opt's portable kernels take from SLEEF."""
    subprocess.run(["cc", "-w", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "exp.so"],
                   input=f"float Sleef_expf_u10(float x) {{ {body} }}", text=True, check=True)
    broken = {"LD_PRELOAD": str(tmp_path / "exp.so")}
    search = alone("-runs=20000", **broken)
    assert search.returncode != 0 and message in search.stderr
    [saved] = tmp_path.glob("crash-*")
    again = alone(saved, **broken)
    assert again.returncode != 0
    assert json.loads(again.stdout)["tuning"]["isa"] in ("scalar", "generic16")
    (tmp_path / "case.json").write_text(again.stdout)
    report(0, "replay", "case.json")


def processes_with(text):
    def has_it(path):
        try:
            return text in path.read_bytes()
        except OSError:
            return False
    return [path for path in Path("/proc").glob("[0-9]*/environ") if has_it(path)]


def wait_until(condition):
    for _ in range(1200):
        if condition():
            return True
        time.sleep(0.05)
    return False


def test_the_engine_dies_with_the_campaign(build_dir, engine, tmp_path):
    mark = f"log_path='{tmp_path}".encode()
    campaign = subprocess.Popen([build_dir / "tilediff", "fuzz", "--engine", engine], cwd=tmp_path,
                                env={**os.environ, "TMPDIR": str(tmp_path)})
    started = wait_until(lambda: len(processes_with(mark)) == (3 if engine == "afl" else 1))
    campaign.send_signal(signal.SIGKILL)
    campaign.wait()
    assert started and wait_until(lambda: not processes_with(mark))
    assert wait_until(lambda: not list(tmp_path.glob("tilediff-" + "?" * 16)))


def test_a_missing_afl_fuzz_says_how_to_get_it(build_dir, tmp_path):
    result = subprocess.run([build_dir / "tilediff", "fuzz", "--engine", "afl"], cwd=tmp_path,
                            env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert result.returncode == 2 and "afl-fuzz is not on the PATH" in result.stderr


def test_a_large_environment_runs_and_leaves_no_scratch_folder(build_dir, engine, tmp_path):
    (tmp_path / "tmp").mkdir()
    variables = {f"FILLER_{i}": "1" for i in range(2000)}
    subprocess.run([build_dir / "tilediff", "fuzz", "--engine", engine, "--cases", "20"],
                   check=True, cwd=tmp_path,
                   env={**os.environ, **variables, "TMPDIR": str(tmp_path / "tmp")})
    assert not list((tmp_path / "tmp").iterdir())
