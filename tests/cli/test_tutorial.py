"""The tutorials work as they are written."""
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return "".join(re.findall(rf"^```{language}\n(.*?)^```$", text, re.M | re.S))


@pytest.fixture
def follow(build_dir, tmp_path):
    """follow(page, **environment) runs a page's commands. It gives the last commit's files."""
    checkout, scratch = tmp_path / "checkout", tmp_path / "scratch"
    checkout.mkdir()
    scratch.mkdir()
    for name, folder in [("build", build_dir), ("core", ROOT / "core"), ("docs", ROOT / "docs")]:
        (checkout / name).symlink_to(folder)
    (tmp_path / "gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    env = {name: value for name, value in os.environ.items()
           if not name.startswith(("GIT_", "PYTEST_"))}
    env.update(TMPDIR=str(scratch), GIT_CONFIG_GLOBAL=str(tmp_path / "gitconfig"))

    def run(page, **environment):
        script = re.sub(r"^(.*?) +# exits with 1$", r"status=0; \1 || status=$?; test $status = 1",
                        blocks(page, "sh"), flags=re.M)
        result = subprocess.run(["bash", "-exc", script], cwd=checkout, env={**env, **environment},
                                encoding="utf-8", stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                                timeout=300)
        assert result.returncode == 0, result.stdout
        assert set(blocks(page, "text").splitlines()) <= set(result.stdout.splitlines()), \
            result.stdout
        [project] = scratch.glob("tmp.*")
        return subprocess.check_output(["git", "show", "--name-only", "--format="], cwd=project,
                                       env=env, text=True).split()
    return run


def test_the_python_tutorial_ends_in_a_committed_regression_test(follow, build_dir, tmp_path):
    programs = tmp_path / "bin"
    programs.mkdir()
    (programs / "tilediff").symlink_to(build_dir / "tilediff")
    (programs / "python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    (programs / "python").chmod(0o755)
    committed = follow("tutorial.md", PATH=f"{programs}:{os.environ['PATH']}",
                       PYTHONPATH=str(build_dir / "python"), TILEDIFF_PYTHON=sys.executable,
                       PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert committed[0] == ".tilediff/.gitignore"
    assert re.fullmatch(r"\.tilediff/test_kernels/log_softmax/log_softmax-wrong-value-\w+\.json",
                        committed[1])
    assert committed[2:] == ["kernels.py", "test_kernels.py"]


def test_the_c_tutorial_ends_in_a_committed_regression_test(follow):
    committed = follow("tutorial-c.md")
    assert committed[0].startswith("corpus/regressions/conv2d-wrong-value-")
    assert committed[1:] == ["mine.c", "test_tail.c"]
