"""Builds tilediff, and finds or installs the libraries that it is timed against."""
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
DEBIAN_PYTHON = "/usr/bin/python3"


@dataclass(frozen=True)
class Tools:
    """Where to build, and the prefixes of conda-forge's peers if they are installed already."""
    folder: Path
    onednn_prefix: Path | None
    torch_prefix: Path | None

    @property
    def tilediff(self) -> Path:
        return self.folder / "main/tilediff"

    def build(self) -> None:
        compile_in(self.tilediff.parent, "all")

    def onednn_targets(self) -> list[str]:
        """conda-forge's oneDNN, and Debian's if it is installed."""
        prefix = self.onednn_prefix or install(self.folder / "onednn", "onednn=*=omp*")
        compile_in(self.folder / "onednn-adapter", "tilediff-onednn",
                   f"-DTILEDIFF_ONEDNN_ROOT={prefix.resolve()}")
        adapters = [self.folder / build / "tilediff-onednn.so"
                    for build in ("onednn-adapter", "main")]
        return [str(adapter) for adapter in adapters if adapter.exists()]

    def torch_interpreters(self) -> list[str]:
        """conda-forge's Python, and Debian's if it has PyTorch and torchvision."""
        prefix = self.torch_prefix or install(self.folder / "torch", "pytorch-cpu", "torchvision")
        probe = ("import importlib.util as u, sys; "
                 "sys.exit(not (u.find_spec('torch') and u.find_spec('torchvision')))")
        has_debian = subprocess.run([DEBIAN_PYTHON, "-c", probe], check=False).returncode == 0
        return [str(prefix / "bin/python"), *[DEBIAN_PYTHON] * has_debian]

    def compiler(self) -> str:
        cache = (self.tilediff.parent / "CMakeCache.txt").read_text()
        program = next(line for line in cache.splitlines() if line.startswith("CMAKE_C_COMPILER:"))
        return subprocess.check_output([program.partition("=")[2], "--version"],
                                       text=True).splitlines()[0]


def compile_in(folder: Path, target: str, *options: str) -> None:
    subprocess.run(["cmake", "-S", str(ROOT), "-B", str(folder), "-DTILEDIFF_ENGINES=OFF",
                    *options], stdout=subprocess.DEVNULL, check=True)
    subprocess.run(["cmake", "--build", str(folder), "--target", target, "--parallel",
                    str(len(os.sched_getaffinity(0)))], stdout=subprocess.DEVNULL, check=True)


def install(prefix: Path, *packages: str) -> Path:
    """Once. The mark tells a whole prefix from one whose installation was cut short."""
    mark = prefix / ".complete"
    if not mark.exists():
        if not shutil.which("micromamba"):
            raise RuntimeError(f"install micromamba, or give --{prefix.name} a prefix that has "
                               f"conda-forge's {' and '.join(packages)}")
        subprocess.run(["micromamba", "create", "--yes", "--quiet", "--prefix", str(prefix),
                        "-c", "conda-forge", *packages], stdout=sys.stderr, check=True)
        mark.touch()
    return prefix
