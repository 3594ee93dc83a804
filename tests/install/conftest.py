"""The tests use the build's .deb, unpacked, unless TILEDIFF_PREFIX names an installation."""
import os
import subprocess
from pathlib import Path

import pytest


def run_command(*command, status=0, **options):
    result = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, encoding="utf-8",
                            stderr=subprocess.STDOUT, errors="replace", **options)
    assert result.returncode == status, result.stdout
    return result.stdout


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "mon répertoire"
    path.mkdir()
    return path


@pytest.fixture
def run(folder):
    """run(*command, status=0) returns all that the command printed."""
    return lambda *command, **options: run_command(*command, cwd=folder, **options)


@pytest.fixture(scope="session")
def package(build_dir, tmp_path_factory):
    if "TILEDIFF_PACKAGE" in os.environ:
        return Path(os.environ["TILEDIFF_PACKAGE"])
    folder = tmp_path_factory.mktemp("package")
    run_command("cpack", "-B", folder, cwd=build_dir)
    path, = folder.glob("*.deb")
    return path


@pytest.fixture(scope="session")
def prefix(package, tmp_path_factory):
    if "TILEDIFF_PREFIX" in os.environ:
        return Path(os.environ["TILEDIFF_PREFIX"])
    folder = tmp_path_factory.mktemp("unpacked") / "déjà vu"
    run_command("dpkg-deb", "--extract", package, folder)
    return folder / "usr"
