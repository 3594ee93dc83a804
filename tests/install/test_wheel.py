"""A wheel, installed by pip. It is packed from the build, unless TILEDIFF_WHEEL names one."""
import base64
import csv
import hashlib
import importlib.util
import os
import re
import shutil
import signal
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy
import pytest

ROOT = Path(__file__).resolve().parents[2]


def run_command(*command):
    subprocess.run(command, check=True)


@pytest.fixture(scope="module")
def backend():
    spec = importlib.util.spec_from_file_location("backend", ROOT / "cmake/wheel_backend.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture(scope="module")
def wheel(backend, build_dir, tmp_path_factory):
    if "TILEDIFF_WHEEL" in os.environ:
        return Path(os.environ["TILEDIFF_WHEEL"])
    folder = tmp_path_factory.mktemp("wheel")
    run_command("cmake", "--install", build_dir, "--prefix", folder / "prefix")
    for pattern in ("tilediff-*", "libtilediff*"):  # the engines and adapters
        for path in (folder / "prefix/libexec/tilediff").glob(pattern):
            path.unlink()
    return folder / backend.pack(folder / "prefix", folder)


@pytest.fixture(scope="module")
def environment(request, tmp_path_factory):
    """A virtual environment with NumPy and tilediff, unless TILEDIFF_VENV names one."""
    if "TILEDIFF_VENV" in os.environ:
        return Path(os.environ["TILEDIFF_VENV"])
    folder = tmp_path_factory.mktemp("venv") / "déjà vu"
    run_command(sys.executable, "-m", "venv", "--without-pip", folder)
    [site] = folder.glob("lib/*/site-packages")
    for part in Path(numpy.__file__).parents[1].glob("numpy*"):
        (site / part.name).symlink_to(part)
    run_command(sys.executable, "-m", "pip", "--python", folder / "bin/python", "install",
                "--no-index", "--no-compile", request.getfixturevalue("wheel"))
    return folder


@pytest.fixture
def command(environment):
    return environment / "bin/tilediff"


def test_the_installed_command_uses_its_own_interpreter(run, folder, environment, command):
    text = (ROOT / "docs/examples/numpy_conv.py").read_text()
    (folder / "mine.py").write_text(f"{text}\nimport sys\nopen('seen', 'w').write(sys.prefix)\n")
    assert "20 cases" in run(command, "fuzz", "--target", "mine.py", "--cases", 20)
    assert (folder / "seen").read_text() == str(environment)
    run(command, "fuzz", "--target", "mine.py", "--cases", 1, "--python", sys.executable)
    assert (folder / "seen").read_text() == sys.prefix


def test_the_installed_package_finds_a_fault_and_keeps_it(run, folder, environment):
    (folder / "mine.py").write_text("""
import tilediff
FORK = True

@tilediff.operator("x[n] -> y[]")
def total(x):
    return x.sum()

@total.kernel
def mine(x):
    return x[:8].sum()

if __name__ == "__main__":
    tilediff.fuzz(mine, cases=20)
""")
    assert "AssertionError: wrong-value" in run(environment / "bin/python", "mine.py", status=1)
    assert list(folder.glob(".tilediff/mine/total/*.json"))


def test_the_installed_kernels_run_through_python_m(run, environment):
    assert "20 cases" in run(environment / "bin/python", "-m", "tilediff", "fuzz", "softmax",
                             "--cases", 20)


def test_a_c_plugin_builds_with_the_installed_headers(run, environment, command):
    include = run(environment / "bin/python", "-c",
                  "import tilediff; print(tilediff.get_include(), end='')")
    assert Path(include).is_relative_to(environment)
    run("cc", "-O1", "-shared", "-fPIC", "-I", include, ROOT / "docs/examples/tail_fault.c",
        "-o", "libmine.so")
    assert "wrong-value" in run(command, "fuzz", "--target", "./libmine.so", "--fail-fast",
                                "--seed", 0, status=1)


def test_the_installed_command_ends_quietly_at_a_closed_pipe(command):
    read_end, write_end = os.pipe()
    os.close(read_end)
    result = subprocess.run([command, "ops"], stdout=write_end, stderr=subprocess.PIPE)
    os.close(write_end)
    assert (result.returncode, result.stderr) == (-signal.SIGPIPE, b"")


def test_the_wheel_records_its_files_and_their_licences(wheel):
    with zipfile.ZipFile(wheel) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    info = "-".join(wheel.name.split("-")[:2]) + ".dist-info"
    assert {name.partition("/")[0] for name in files} == {"tilediff", info}
    rows = list(csv.reader(files[f"{info}/RECORD"].decode().splitlines()))
    assert [row[0] for row in rows] == list(files)
    for name, digest, size in rows[:-1]:
        assert base64.urlsafe_b64decode(digest[7:] + "=") == hashlib.sha256(files[name]).digest()
        assert int(size) == len(files[name])
    assert re.findall(rb"^Requires-Dist: (.*)", files[f"{info}/METADATA"], re.M) == [b"numpy"]
    assert re.findall(r"/(lib\w+)\.so\.", "\n".join(files)) == ["libcjson", "libsleef"]
    assert b"Dave Gamble" in files[f"{info}/licenses/libcjson.txt"]
    assert b"Boost Software License" in files[f"{info}/licenses/libsleef.txt"]


def test_the_tag_promises_no_more_than_the_files_keep(backend, wheel, tmp_path, monkeypatch):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path, [name for name in archive.namelist()
                                      if re.search(r"/bin/|\.so", name)])
    native = tmp_path / "tilediff/native"
    minor = int(re.search(r"-manylinux_2_(\d+)_", wheel.name)[1])
    needed = {int(each) for file in filter(Path.is_file, native.rglob("*"))
              for each in re.findall(rb"GLIBC_2\.(\d+)", file.read_bytes())}
    assert max(needed) <= minor <= int(os.confstr("CS_GNU_LIBC_VERSION").split(".")[1])

    monkeypatch.setattr(backend, "LICENCES", {})
    (native / "bin/tilediff").chmod(0o755)
    assert not backend.bundle_libraries(native, tmp_path)
    assert backend.platform_tag(native, False).startswith("linux_")
    monkeypatch.setenv("CFLAGS", "-O3 -march=native")
    assert backend.platform_tag(native, True).startswith("linux_")


def test_pip_says_what_to_install_without_a_compiler(run):
    output = run(sys.executable, "-m", "pip", "wheel", "--no-index", "--no-deps", ROOT, status=1,
                 env={**os.environ, "CC": "absent-compiler"})
    assert "cannot be built without absent-compiler" in output and "apt-get install gcc" in output


def test_a_missing_library_is_named(backend, tmp_path, monkeypatch, capfd):
    toolchain = tmp_path / "empty-root.cmake"
    toolchain.write_text(f'set(CMAKE_FIND_ROOT_PATH "{tmp_path}")\n'
                         "set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)\n")
    monkeypatch.setenv("CMAKE_TOOLCHAIN_FILE", str(toolchain))
    with pytest.raises(SystemExit, match="apt-get install .*libcjson-dev libsleef-dev"):
        backend.build_wheel(str(tmp_path))
    assert "needs cJSON and SLEEF" in capfd.readouterr().err


@pytest.mark.skipif(not (ROOT / ".git").exists() or not shutil.which("git"), reason="no checkout")
def test_a_source_archive_holds_the_build(backend, tmp_path):
    with tarfile.open(tmp_path / backend.build_sdist(str(tmp_path))) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    assert {"PKG-INFO", "pyproject.toml", "cmake/wheel_backend.py", "cli/main.c"} <= names
