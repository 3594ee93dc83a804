"""An installed tilediff, used as docs/install.md says."""
import json
import os
import re
import shutil
from pathlib import Path

import pytest

ENGINES = ["builtin", "libfuzzer", "afl"]


@pytest.fixture
def program(prefix):
    return prefix / "bin/tilediff"


@pytest.fixture
def examples(prefix):
    return prefix / "share/doc/tilediff/docs/examples"


@pytest.fixture
def build_with_pkg_config(run, prefix, examples):
    def build(compiler, source, package):
        # Only eval undoes pkg-config's escapes of spaces and accents.
        run("bash", "-c", f'eval "{compiler} -O2 -shared -fPIC \\"\\$1\\" -o libmine.so '
            f'$(pkg-config --cflags --libs {package})"', "-", examples / source,
            env={**os.environ, "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")})
        return "./libmine.so"
    return build


def test_the_package_depends_only_on_what_the_program_needs(run, package):
    depends = run("dpkg-deb", "--field", package, "Depends")
    assert {entry.split()[0] for entry in depends.split(",")} == {"libc6", "libcjson1", "libsleef3"}


@pytest.mark.parametrize("engine", ENGINES)
def test_a_campaign_runs_on_opt(run, program, engine):
    assert re.search(r'"cases":\s*[1-9]', run(program, "fuzz", "--engine", engine, "--cases", 100,
                                              "--json"))


@pytest.mark.parametrize("engine, compiler", [("builtin", "cc"),
                                              ("libfuzzer", "clang -fsanitize=fuzzer-no-link")])
def test_a_plugins_fault_is_found(run, program, build_with_pkg_config, engine, compiler):
    plugin = build_with_pkg_config(compiler, "tail_fault.c", "tilediff")
    assert "wrong-value" in run(program, "fuzz", "--target", plugin, "--engine", engine,
                                "--fail-fast", status=1)


def test_a_pipe_kernel_links(run, program, build_with_pkg_config):
    plugin = build_with_pkg_config("cc -DDROP_EVENT", "pipe_kernel.c", "tilediff-pipe")
    assert "hazard" in run(program, "fuzz", "--target", plugin, "--fail-fast", status=1)


def test_a_python_module_runs_through_a_link_to_the_program(run, folder, program, examples):
    (folder / "link").symlink_to(program)
    run("./link", "fuzz", "--target", shutil.copy(examples / "numpy_conv.py", folder),
        "--cases", 100)


def test_the_corpus_replays(run, prefix, program):
    run(program, "replay", prefix / "share/tilediff/corpus/regressions")


@pytest.mark.parametrize("name, library", [("onednn", b"libdnnl.so"),
                                           ("xnnpack", b"libXNNPACK.so")])
def test_an_adapter_names_its_absent_library(run, folder, prefix, program, name, library):
    adapter = prefix / f"libexec/tilediff/tilediff-{name}.so"
    assert json.loads(run(program, "targets", name, "--json"))["targets"][0]["available"]
    (folder / adapter.name).write_bytes(adapter.read_bytes().replace(library, b"LIB" + library[3:]))
    message = run(shutil.copy(program, folder), "fuzz", "--target", name, status=2)
    assert "is not installed" in message
    remedy = re.search(r"install (lib[\w.+-]*\w)", message)[1]
    assert library.decode() in run("dpkg-query", "--listfiles", remedy)


def test_the_man_page_has_every_word_of_the_help(run, prefix, program):
    page = prefix / "share/man/man1/tilediff.1"
    assert run("groff", "-man", "-ww", "-z", "-Tutf8", page) == ""
    shown = run("groff", "-man", "-Tutf8", "-P-cbou", "-rLL=400n", page)
    sections = dict(re.findall(r"^TILEDIFF ([A-Z]+)\n(.*?)^(?=\S)", shown, re.M | re.S))
    assert {"FUZZ", "REPLAY", "TARGETS"} <= sections.keys()
    assert set(re.findall(r"^  ([a-z]+)  ", run(program, "--help"), re.M)) <= {
        name.lower() for name in sections}
    for name, section in sections.items():
        words = run(program, name.lower(), "--help").replace("`", "").split()
        assert {word.rstrip(":") for word in words} - {"Usage"} <= {
            word.rstrip(":") for word in section.split()}


def test_find_package_registers_tests_that_pass_and_can_fail(run, folder, prefix, examples):
    shutil.copytree(examples, folder / "source")
    run("cmake", "-S", "source", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}",
        f"-DENGINES={os.environ.get('TILEDIFF_TEST_ENGINES', 'builtin')}")
    run("cmake", "--build", "build")
    passed = run("ctest", "--test-dir", "build", "--output-on-failure", "-L", "tilediff")
    assert "Skipped" not in passed and "numpy/corpus/last-tile.json" in passed

    source = folder / "source/tail_fault.c"
    source.write_text("#undef FIXED\n" + source.read_text())
    run("cmake", "--build", "build")
    failed = run("ctest", "--test-dir", "build", "-R", "^conv/", status=8)
    assert {"conv/corpus/last-tile.json", "conv/fuzz-builtin"} <= set(
        re.findall(r"- (\S+) \(Failed\)", failed))
    assert list(folder.glob("build/tilediff-out/conv/builtin/conv2d-wrong-value-*.json"))


def test_a_reference_builds_apart_from_its_kernel(run, folder, prefix):
    shutil.copy(Path(__file__).parents[1] / "cli/defined.c", folder)
    (folder / "CMakeLists.txt").write_text("""cmake_minimum_required(VERSION 3.21)
        project(mine C)
        enable_testing()
        find_package(tilediff REQUIRED)
        foreach(half KERNELS REFERENCES)
          add_library(NO_${half} MODULE defined.c)
          target_compile_definitions(NO_${half} PRIVATE NO_${half})
          target_link_libraries(NO_${half} PRIVATE tilediff::plugin)
        endforeach()
        tilediff_add_tests(mine TARGET NO_REFERENCES DEFINE NO_KERNELS CASES 50 FUZZ_FLAGS update)
        """)
    run("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "build")
    run("ctest", "--test-dir", "build", "--output-on-failure", "--no-tests=error")
    assert "op=update" in run("ctest", "--test-dir", "build", "--output-on-failure", status=8,
                              env={**os.environ, "FAULT": "slot"})


@pytest.mark.parametrize("call, complaint", [
    ('mine TARGET opt:scalar CORPUS "cas [é]" CASES 7 FLAGS --json FUZZ_FLAGS --seed 1', None),
    ("mine CORPUS absent", "does not exist"),
    ("mine CORPSU cases", "unknown arguments: CORPSU"),
    ("tilediff::pipe", "must be a MODULE or SHARED library")])
def test_a_project_needs_no_compiler(run, folder, prefix, examples, call, complaint):
    shutil.copytree(examples / "corpus", folder / "cas [é]")
    (folder / "CMakeLists.txt").write_text(f"""cmake_minimum_required(VERSION 3.10)
        project(mine NONE)
        enable_testing()
        find_package(tilediff REQUIRED)
        tilediff_add_tests({call})
        """, encoding="utf-8")
    said = run("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", status=bool(complaint))
    if complaint:
        assert complaint in " ".join(said.split())
    else:
        printed = run("ctest", "--test-dir", "build", "--verbose")
        assert re.findall(r'^(\d): \s"cases":\s*(\d+)', printed, re.M) == [("1", "1"), ("2", "7")]
