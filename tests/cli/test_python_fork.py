"""Workers are forked after a library's import or, with FORK, the module's. They behave as fresh."""
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

MODULE = """
import ctypes, os, time
import numpy
FORK = {fork}
PROFILE = "op=conv2d kernel=1 size=1 stride=1 pad_begin=0 pad_end=0"
calls = []
with open("imports", "a") as log:
    print(os.getpid(), file=log)

def conv2d(x, w):
    calls.append(1)
    with open("workers", "a") as log:
        print(os.getpid(), len(calls), file=log)
    if x.shape[1] >= 3:
        print("last words")
        {fault}
    return numpy.einsum("nihw,oi->nohw", x, w[:, :, 0, 0])
"""


def write_module(folder, fault, fork=True):
    (folder / "mine.py").write_text(MODULE.format(fork=fork, fault=fault))


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def processes_in(folder):
    def works_there(process):
        try:
            return (process / "cwd").readlink() == folder
        except OSError:
            return False
    return [int(process.name) for process in Path("/proc").glob("[0-9]*") if works_there(process)]


def eventually(condition):
    for _ in range(1200):
        if condition():
            return True
        time.sleep(0.05)
    return False


@pytest.mark.parametrize("fault, kind, message", [
    ("ctypes.string_at(8)", "crash", "SIGSEGV"),
    ("exit(7)", "crash", "status 7"),
    ("ctypes.string_at(x.ctypes.data, x.nbytes + 4)", "out-of-bounds", "past the end of x"),
    ("time.sleep(100)", "timeout", "no answer"),
])
def test_forked_workers_give_the_verdict(report, case_file, tmp_path, fault, kind, message):
    write_module(tmp_path, fault)
    case = case_file(params={"in_channels": 4})
    [finding] = report(1, "minimise", case, "--target", "mine.py", "--timeout", "200ms")["findings"]
    assert finding["kind"] == kind and message in finding["message"]
    assert "in_channels=3" in finding["words"] and "last words" in finding["printed"]
    assert len(lines(tmp_path / "imports")) == 1
    first_calls = dict(line.split() for line in reversed(lines(tmp_path / "workers")))
    assert len(first_calls) > 2 and set(first_calls.values()) == {"1"}
    assert processes_in(tmp_path) == []


def test_a_caller_that_ignores_sigchld_changes_no_verdict(report, case_file, tmp_path):
    write_module(tmp_path, "exit(7)")
    [finding] = report(1, "replay", case_file(params={"in_channels": 3}), "--target", "mine.py",
                       preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))["findings"]
    assert "status 7" in finding["message"]


def test_without_the_word_each_worker_imports(report, case_file, tmp_path):
    write_module(tmp_path, "exit(7)", fork=False)
    cases = [case_file("a.json", {"in_channels": 3}), case_file("b.json")]
    report(1, "replay", *cases, "--target", "mine.py")
    assert len(lines(tmp_path / "imports")) > 1


@pytest.mark.parametrize("fork", [True, False])
def test_nothing_outlives_a_killed_harness(build_dir, case_file, tmp_path, fork):
    write_module(tmp_path, 'time.sleep(1000) if os.path.exists("died") else '
                           '(open("died", "w"), exit(7))', fork)
    case = case_file(params={"in_channels": 3})
    harness = subprocess.Popen([build_dir / "tilediff", "replay", case, "--target", "mine.py",
                                "--timeout", "1000s"], cwd=tmp_path, stdout=subprocess.DEVNULL)
    try:
        assert eventually(lambda: len(lines(tmp_path / "workers")) == 2)
    finally:
        os.kill(harness.pid, signal.SIGKILL)
        harness.wait()
    assert eventually(lambda: processes_in(tmp_path) == [])


# The folder's own `triton` stands for a slow library, and logs how it was imported.
LIBRARY = """
import os
SETTING = os.environ.get("SETTING")
with open("loads", "a") as log:
    print(SETTING, file=log)
"""
STALE = """
import os, sys
import numpy
sys.path.append("site-packages")
os.environ["SETTING"] = "early"
{before}
import triton
os.environ["SETTING"] = "late"
PROFILE = "op=conv2d kernel=1 size=1 stride=1 pad_begin=0 pad_end=0"
with open("imports", "a") as log:
    print(triton.SETTING, {draw}, file=log)
plans = []

def conv2d(x, w):
    plans.append(x.shape[1])
    return numpy.einsum("nihw,oi->nohw", x, w[:, :, 0, 0]) + (x.shape[1] > plans[0])
"""


@pytest.fixture
def stale(report, case_file, tmp_path):
    def run(before, draw="0"):
        (tmp_path / "site-packages").mkdir()
        (tmp_path / "site-packages/triton.py").write_text(LIBRARY)
        (tmp_path / "mine.py").write_text(STALE.format(before=before, draw=draw))
        cases = [case_file(f"{n}.json", {"in_channels": n}) for n in (1, 2)]
        [finding] = report(1, "replay", *cases, "--target", "mine.py")["findings"]
        assert finding["kind"] == "history" and processes_in(tmp_path) == []
        return lines(tmp_path / "loads"), lines(tmp_path / "imports")
    return run


def test_a_library_loads_once_and_the_rest_in_each_worker(stale):
    loads, imports = stale("import pathlib, pytest, random, numpy.random; pathlib.Path().resolve()",
                           "random.random(), numpy.random.rand()")
    settings, *draws = zip(*map(str.split, imports))
    assert loads == ["early"] and set(settings) == {"early"}
    assert all(len(set(each)) == len(imports) > 2 for each in draws)


@pytest.mark.parametrize("before, draw, is_constant", [
    ("import tempfile; folder = tempfile.mkdtemp(dir='.')", "folder", False),
    ("pipe = os.pipe(); os.write(pipe[1], b'a')", "os.read(pipe[0], 1)", True),
    ("import threading; t = threading.Timer(999, int); t.daemon = True; t.start()",
     "t.is_alive()", True),
    ("import random; random.seed(1)", "random.random()", True),
    ("numpy.random.seed(1)", "numpy.random.rand()", True),
    ("generator = numpy.random.default_rng()", "generator.random()", False)])
def test_what_a_fork_would_change_is_done_in_each_worker(stale, before, draw, is_constant):
    loads, imports = stale(before, draw)
    assert len(loads) == len(imports) > 2
    assert len(set(imports)) == (1 if is_constant else len(imports))


def test_the_next_interpreter_is_not_forked_from_the_last(tilediff, tmp_path):
    for who, file in ("venv", "python"), ("path", "python3"):
        script = tmp_path / who / "bin" / file
        script.parent.mkdir(parents=True)
        script.write_text(f'#!/bin/sh\nWHO={who} exec {sys.executable} "$@"\n')
        script.chmod(0o755)
    (tmp_path / "mine.py").write_text("import os, numpy\nVERSION = os.environ['WHO']\n"
                                      "if VERSION == 'venv': import no_such_package\n"
                                      "def conv2d(x, w): pass")
    env = {"VIRTUAL_ENV": tmp_path / "venv", "PATH": tmp_path / "path/bin"}
    assert "version  path" in tilediff("targets", "mine.py", env=env).stdout
    assert processes_in(tmp_path) == []
