"""The C++ and pipeline examples, built by the commands in their own first comments."""
import re
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "docs/examples"


@pytest.fixture
def build_example(build_dir, tmp_path):
    def build(name, *flags, edit=lambda text: text):
        text = (EXAMPLES / name).read_text()
        (tmp_path / name).write_text(edit(text))
        command = re.search(r"    (c(c|\+\+) .*) -o ", text.replace("\\\n *", ""))[1]
        words = [word.replace("docs/examples", str(tmp_path)) if not word.startswith("build/")
                 else build_dir / word.removeprefix("build/") for word in shlex.split(command)]
        subprocess.run([*words, "-Wall", "-Wextra", "-Werror", *flags, "-o", tmp_path / "lib.so"],
                       cwd=ROOT, check=True)
        return tmp_path / "lib.so"
    return build


def test_the_cpp_plugin_passes_in_three_layouts(report, build_example):
    result = report(0, "fuzz", "--target", build_example("pad_grad.cpp"), "--cases", 1000)
    layouts = result["coverage"]["reflection_pad3d_grad"]["layouts"]
    assert result["cases"] == 1000 and sum(count > 0 for count in layouts.values()) == 3


def test_an_exception_in_the_cpp_plugin_is_an_error(report, build_example):
    plugin = build_example("pad_grad.cpp", "-O0", edit=lambda text: text.replace(
        "from[0][at[2]]", "from[0].at(at[2] + 1)"))
    [finding] = report(1, "fuzz", "--target", plugin, "--cases", 50, "--fail-fast")["findings"]
    assert finding["kind"] == "error" and "vector" in finding["message"]


def test_the_pipeline_kernel_has_no_hazard(report, build_example):
    result = report(0, "fuzz", "--target", build_example("pipe_kernel.c"), "--cases", 500)
    assert result["cases"] == 500


def test_the_dropped_event_gives_the_race_that_the_manual_shows(report, build_example):
    plugin = build_example("pipe_kernel.c", "-DDROP_EVENT")
    [finding] = report(1, "fuzz", "--target", plugin, "--cases", 50, "--fail-fast")["findings"]
    assert finding["kind"] == "hazard"
    assert finding["message"] in (ROOT / "docs/pipeline.md").read_text()


def test_the_mixed_kernel_has_no_hazard(report, build_example):
    result = report(0, "fuzz", "--target", build_example("pipe_mixed.c"), "--cases", 500)
    assert result["cases"] == 500


def test_the_dropped_signal_gives_a_race_between_cores(report, build_example):
    plugin = build_example("pipe_mixed.c", "-DDROP_SIGNAL")
    [finding] = report(1, "fuzz", "--target", plugin, "--cases", 500, "--fail-fast")["findings"]
    assert finding["kind"] == "hazard"
    assert re.search(r'race on .* "workspace" .*vector core', finding["message"])


def test_the_readme_lists_every_example():
    listed = set(re.findall(r"^\| \[(.+?)\]", (EXAMPLES / "README.md").read_text(), re.M))
    assert listed >= {path.name for path in EXAMPLES.iterdir() if path.is_file()} - {"README.md"}
