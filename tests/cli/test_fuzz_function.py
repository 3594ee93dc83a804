"""tilediff.fuzz, called from a user's tests."""
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

TWICE = """\
import tilediff, numpy
FORK = True  # a finding takes many new workers
{top}

@tilediff.operator("x[n] -> y[n]")
def twice(x):
    return {reference}

@twice.kernel
def mine(x):
    y = x + x
    {fault}
    return y

def test_mine():
    tilediff.fuzz(mine, {arguments})
"""
TAIL = "y[8:] = x[8:]"


def module(reference="x + x", fault="", arguments="cases=20", top=""):
    return TWICE.format(**locals())


@pytest.fixture
def python(build_dir, tmp_path):
    """python(*arguments, **files) writes the modules, and runs the interpreter beside them."""
    def run(*arguments, **files):
        for name, text in files.items():
            (tmp_path / f"{name}.py").write_text(text)
        return subprocess.run([sys.executable, "-B", *arguments], cwd=tmp_path, encoding="utf-8",
                              env={**os.environ, "PYTHONPATH": str(build_dir / "python"),
                                   "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""},
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=300)
    return run


@pytest.fixture
def outcome(python):
    """outcome(text) runs test_mine() of that module, and gives its exception or "passed"."""
    def run(text):
        result = python("-c", "import mine\ntry: mine.test_mine(); print('=> passed')\n"
                        "except Exception as e: print(f'=> {type(e).__name__}: {e}')", mine=text)
        return result.stdout.partition("=> ")[2].strip() or result.stdout
    return run


def test_pytest_shows_the_finding_and_then_fails_on_the_kept_case(python, tilediff, tmp_path):
    first = python("-m", "pytest", "mine.py", mine=module(fault=TAIL))
    assert first.returncode == 1 and "campaign.py" not in first.stdout
    shown = [line[1:].strip() for line in first.stdout.splitlines() if line.startswith("E ")]
    assert shown[0].startswith("AssertionError: wrong-value: y[8]")
    assert "case      op=twice n=9" in shown[1]
    assert any(line.startswith("matters   passes at n=8") for line in shown)
    [command] = [shlex.split(line)[2:] for line in shown if line.startswith("reproduce")]
    assert tilediff(*command).returncode == 1
    [kept] = tmp_path.glob(".tilediff/mine/twice/*.json")

    # This search cannot reach the fault.
    narrow = "cases=20, only='n=..8'"
    second = python("-m", "pytest", "mine.py", mine=module(fault=TAIL, arguments=narrow))
    assert second.returncode == 1 and "wrong-value: y[8]" in second.stdout
    assert "kept in .tilediff/mine/twice" in second.stdout and "seed:" not in second.stdout

    assert python("-m", "pytest", "mine.py", mine=module()).returncode == 0
    assert kept.exists()


def test_a_kept_case_that_cannot_run_is_not_passed_over(outcome):
    assert outcome(module(fault=TAIL)).startswith("AssertionError")
    declining = outcome(module(fault="if len(x) == 9: raise NotImplementedError"))
    assert declining.startswith("RuntimeError") and "1 stored finding was not tested" in declining
    changed = outcome(module().replace("x[n] -> y[n]", "x[m] -> y[m]"))
    assert changed.startswith("RuntimeError") and "Delete a file there" in changed
    assert outcome(module(fault=TAIL, top="PROFILE = 'n=..8'")) == "passed"


def test_the_arguments_reach_the_campaign(outcome, tmp_path):
    text = module(fault=TAIL, arguments="cases=30, time=99.5, seed=7, only=['n=..8 dtype=f32']")
    assert outcome(text) == "passed"
    [summary] = [json.loads(path.read_text()) for path in tmp_path.glob(".tilediff/*/*/*.summary")]
    assert (summary["cases"], summary["seed"]) == (30, 7)


@pytest.mark.parametrize("text, start, part", [
    (module(fault="raise NotImplementedError"), "RuntimeError", "nothing was tested"),
    (module(arguments="cases=9, only='dtype=f16'"), "RuntimeError", "status 3"),
    (module(reference="x + z"), "RuntimeError", "mine.py:7) raised NameError"),
    (module(arguments="cases=0"), "RuntimeError", "--cases"),
    (module(arguments="time=0"), "RuntimeError", "--time"),
    (module(arguments="minimise_time=0"), "RuntimeError", "--minimise-time"),
    (module(arguments="only={'n': 1}"), "TypeError", "holds words"),
    (module().replace("fuzz(mine", "fuzz(twice"), "TypeError", "under @twice.kernel"),
    (module().replace("@twice.kernel", ""), "TypeError", "mine is no kernel"),
    (module() + "test_mine()", "Traceback", "while a worker imported its module"),
])
def test_a_run_that_tests_nothing_never_passes(outcome, text, start, part):
    result = outcome(text)
    assert result.startswith(start) and part in result


def test_a_kernel_that_no_import_registers_is_refused(python):
    text = module() + """
def test_inner():
    @twice.kernel
    def inner(x):
        return x
    tilediff.fuzz(inner, cases=9)
"""
    result = python("-m", "pytest", "mine.py", "-k", "inner", mine=text)
    assert result.returncode == 1 and "ValueError: a worker process must import" in result.stdout


def test_only_the_given_kernel_is_tested(outcome):
    others = """
@twice.kernel
def rival(x):
    return x

def matmul(a, b):
    raise ValueError
"""
    assert outcome(module() + others) == "passed"
    assert "wrong-value" in outcome(module().replace("fuzz(mine", "fuzz(rival") + others)


def test_a_kernel_may_be_named_after_a_built_in_operator(outcome):
    assert outcome("import tilediff\nFORK = True\ndef softmax(x): return x\n"
                   "def test_mine(): tilediff.fuzz(softmax, cases=5)").startswith("AssertionError")


def test_the_worker_imports_what_pytest_could(python, tmp_path):
    for folder in ("suite", "lib"):
        (tmp_path / folder).mkdir()
    (tmp_path / "pytest.ini").write_text("[pytest]\npythonpath = lib\n")
    result = python("-m", "pytest", **{
        "lib/far": "", "suite/__init__": "", "suite/near": "",
        "suite/test_mine": module(top="import far\nfrom . import near")})
    assert result.returncode == 0, result.stdout
    assert (tmp_path / ".tilediff/suite/test_mine/twice").is_dir()


def test_parallel_runs_share_the_folder(python, tmp_path):
    (tmp_path / "mine.py").write_text(module(fault=TAIL))
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda _: python("-c", "import mine; mine.test_mine()"), range(4))
    assert all("AssertionError: wrong-value: y[8]" in result.stdout for result in results)
    assert len(list(tmp_path.glob(".tilediff/mine/twice/*.json"))) == 1
