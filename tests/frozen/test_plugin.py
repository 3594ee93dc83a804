"""A plug-in of the first release loads as it was built, and builds against today's header."""
from pathlib import Path

import pytest

PLUGIN = Path(__file__).parent / "plugin"
STRICT = "-Wall", "-Wextra", "-Werror"


@pytest.fixture(scope="module", params=["as built", "rebuilt as C", "rebuilt as C++"])
def plugin(request, compile_plugin):
    text = (PLUGIN / "plugin.c").read_text()
    if request.param == "as built":
        text = text.replace("<tilediff/plugin.h>", f'"{PLUGIN}/tilediff/plugin.h"')
    return compile_plugin(text, *STRICT, language="c++" if "C++" in request.param else "c")


def test_a_campaign_varies_its_hints_and_counts_its_paths(report, plugin):
    result = report(0, "fuzz", "--target", plugin, "--cases", 100)
    paths = result["coverage"]["conv2d"]["paths"]
    assert result["cases"] == 100 and paths["plain"] and paths["hinted"] and not paths["never"]


def test_its_description(tilediff, report, plugin):
    [about] = report(0, "targets", plugin)["targets"]
    assert about["version"] == "frozen 1" and "kernel=1" in about["profile"]
    result = tilediff("targets", f"{plugin}:broken")
    assert result.returncode == 2 and "it cannot be used" in result.stderr


@pytest.mark.parametrize("dtype, inputs, output", [
    ("f32", "2 32 1", "2 32 1"), ("f16", "2 16 1", "2 16 1"), ("bf16", "4 16 1", "4 16 1"),
    ("i8", "0 8 1", "0 32 1")])
def test_what_it_is_handed(report, case_file, plugin, dtype, inputs, output):
    name = case_file(params={"size": [2, 3]}, dtype=dtype, layout="strided", tuning={"answer": 1},
                     views={"x": {"strides": [24, 12, 1, 4], "offset": 5}})
    [result] = report(3, "replay", name, "--target", f"{plugin}:wide", "--threads", 3)["results"]
    assert result["message"].strip().split(" | ") == [
        f"conv2d {dtype} strided wide threads 3 size 2 1 2 3 batch 1 0 absent 0 0 0 0 0",
        f"in x 1 1 2 3 strides 24 12 1 4 type {inputs} place 1 0 0",
        f"in w 1 1 1 1 strides 1 1 1 1 type {inputs} place 1 0 0",
        f"out y 1 1 2 3 strides 6 6 3 1 type {output} place 1 0 0"]


@pytest.mark.parametrize("status, kind", [(0, "unwritten"), (2, "error"), (3, "hazard")])
def test_its_statuses(report, case_file, plugin, status, kind):
    result = report(1, "replay", case_file(tuning={"answer": status}), "--target", plugin)
    assert [finding["kind"] for finding in result["findings"]] == [kind]


def test_a_benchmark(report, case_file, plugin):
    assert report(0, "bench", case_file(), "--target", plugin)["results"][0]["seconds"] > 0
