"""tilediff inside another CMake project. Setting TILEDIFF_URL asks for a whole build."""
import json
import os
import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

PARENT = """cmake_minimum_required(VERSION 3.21)
project(parent VERSION 2 LANGUAGES C)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
string(APPEND CMAKE_C_FLAGS " -Ofast -fsanitize=address")
add_compile_options(-ffast-math -Werror)
add_definitions(-ffast-math)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY_DEBUG ${CMAKE_BINARY_DIR}/elsewhere)
set(CMAKE_DEBUG_POSTFIX d)
if(SOURCE)
  add_subdirectory(${SOURCE} tilediff)
  file(GENERATE OUTPUT program CONTENT $<TARGET_FILE:tilediff::tilediff>)
endif()
add_library(mine MODULE mine.c)
"""


def configure(run, folder, build, *options):
    (folder / "CMakeLists.txt").write_text(PARENT)
    (folder / "mine.c").touch()
    run("cmake", "-G", "Ninja", "-B", build, *options)
    commands = json.loads((folder / build / "compile_commands.json").read_text(encoding="utf-8"))
    cache = (folder / build / "CMakeCache.txt").read_text(encoding="utf-8").replace(build, "")
    settings = {line for line in cache.splitlines()
                if re.match(r"(?!tilediff_)[\w-]+:(?!INTERNAL)", line, re.I)}
    return {Path(entry["file"]).name: entry["command"] for entry in commands}, settings


@pytest.mark.parametrize("build_type", ["", "Debug"])
def test_neither_project_changes_the_other(run, folder, build_type):
    option = f"-DCMAKE_BUILD_TYPE={build_type}"
    alone, settings_alone = configure(run, folder, "without", option, "-DSOURCE=")
    commands, settings = configure(run, folder, "joined", option, f"-DSOURCE={ROOT}")
    assert commands.pop("mine.c") == alone["mine.c"]
    assert {line.split(":")[0] for line in settings ^ settings_alone} == {"SOURCE"}
    assert len(commands) > 50
    for command in commands.values():
        assert re.findall(r" -O\w*| -ffast-math| -Werror| -fsanitize", command) == [" -O2"]
    assert (folder / "joined/program").read_text("utf-8") == f"{folder}/joined/tilediff/tilediff"
    run("cmake", "--install", "joined", "--prefix", "installed")
    assert not (folder / "installed").exists()


@pytest.mark.skipif("TILEDIFF_URL" not in os.environ,
                    reason="a whole build; see ci/measure/run package")
def test_fetch_content_gives_a_whole_tilediff(run, folder):
    shutil.copytree(ROOT / "docs/examples", folder / "source")
    with open(folder / "source/CMakeLists.txt", "a") as project:
        project.write("tilediff_add_tests(opt CASES 300 ENGINES ${ENGINES})\n")
    run("cmake", "-S", "source", "-B", "build", f"-DTILEDIFF_URL={os.environ['TILEDIFF_URL']}",
        "-DENGINES=builtin;libfuzzer;afl", f"-DCMAKE_RUNTIME_OUTPUT_DIRECTORY={folder}/bin",
        f"-DCMAKE_LIBRARY_OUTPUT_DIRECTORY={folder}/lib", "-DCMAKE_UNITY_BUILD=ON",
        "-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON")
    run("cmake", "--build", "build", "--parallel", len(os.sched_getaffinity(0)))
    passed = re.findall(r"#\d+: (\S+) \.+ +Passed",
                        run("ctest", "--test-dir", "build", "--output-on-failure"))
    assert {"numpy/fuzz-builtin", "conv/corpus/last-tile.json", "pipe_kernel/fuzz-builtin",
            *(f"{name}/fuzz-{engine}" for name in ("opt", "conv")
              for engine in ("builtin", "libfuzzer", "afl"))} <= set(passed)
