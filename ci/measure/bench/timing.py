"""Builds tilediff and its peers, and times the layers of corpus/models and the harness itself."""
import contextlib
import os
import re
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from typing import Any

from common import ROOT, cmake_build, output_of, run_tilediff, scratch_folder

DEBIAN_PYTHON = "/usr/bin/python3"
CONVOLUTIONS = ("conv2d", "conv3d")
PRODUCTS = (*CONVOLUTIONS, "deform_conv2d", "matmul", "attention")
# The libraries that each group of operators is compared with.
PEERS = {CONVOLUTIONS: ("oneDNN",), ("deform_conv2d",): ("torchvision",),
         ("ms_deform_attn",): ("PyTorch",), ("reflection_pad3d_grad",): ("PyTorch",),
         ("matmul",): ("oneDNN", "PyTorch"), ("attention",): ("PyTorch",),
         ("softmax", "layer_norm", "rms_norm"): ("PyTorch",)}
RIDGE = 8  # operations for each byte; a product with fewer waits for memory
TYPES = ("f16", "bf16", "i8")


@dataclass(frozen=True)
class Tools:
    """Where to build, and the prefixes of conda-forge's peers if they are installed already."""
    folder: Path
    onednn_prefix: Path | None
    torch_prefix: Path | None

    @property
    def build_folder(self) -> Path:
        return self.folder / "main"

    def build(self) -> None:
        cmake_build(self.build_folder, ["all"], "-DTILEDIFF_ENGINES=OFF")

    def onednn_targets(self) -> list[str]:
        """conda-forge's oneDNN, and Debian's if it is installed."""
        prefix = self.onednn_prefix or install(self.folder / "onednn", "onednn=*=omp*")
        cmake_build(self.folder / "onednn-adapter", ["tilediff-onednn"], "-DTILEDIFF_ENGINES=OFF",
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
        cache = (self.build_folder / "CMakeCache.txt").read_text()
        program = next(line for line in cache.splitlines() if line.startswith("CMAKE_C_COMPILER:"))
        return output_of(program.partition("=")[2], "--version").splitlines()[0]


def install(prefix: Path, *packages: str) -> Path:
    """Installs conda-forge's packages, unless a marker file shows that this was completed."""
    mark = prefix / ".complete"
    if not mark.exists():
        if not shutil.which("micromamba"):
            raise RuntimeError(f"install micromamba, or give --{prefix.name} a prefix that has "
                               f"conda-forge's {' and '.join(packages)}")
        subprocess.run(["micromamba", "create", "--yes", "--quiet", "--prefix", str(prefix),
                        "-c", "conda-forge", *packages], stdout=sys.stderr, check=True)
        mark.touch()
    return prefix


@dataclass(frozen=True)
class PeerTime:
    """A peer's time, and opt's in the same run of `tilediff bench`."""
    version: str
    seconds: float
    opt_seconds: float

    @property
    def ratio(self) -> float:
        return self.seconds / self.opt_seconds


@dataclass
class Layer:
    path: Path
    seconds: float = inf  # opt's best, in f32 on one thread
    flops: float = 0
    bytes: float = 0
    peer_times: list[PeerTime] = field(default_factory=list)
    type_seconds: dict[str, float] = field(default_factory=dict)
    two_thread_seconds: float = inf

    @property
    def op(self) -> str:
        return self.path.parent.name

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def compute_bound(self) -> bool:
        return self.op in PRODUCTS and self.flops >= RIDGE * self.bytes

    @property
    def fastest_peer(self) -> PeerTime:
        return min(self.peer_times, key=lambda peer: peer.ratio)


@dataclass
class Machine:
    """The CPU, opt's version, and the highest peak rates that any run has measured."""
    cpu: str = ""
    version: str = ""
    flop_rate: float = 0
    copy_rate: float = 0


def find_layers(words: list[str]) -> list[Layer]:
    """The layers whose name or operator is among `words`, or all layers if there are no words."""
    layers = [Layer(path) for path in sorted(ROOT.glob("corpus/models/*/*.json"))]
    for word in words:
        if not any(word in (layer.op, layer.name) for layer in layers):
            raise RuntimeError(f'corpus/models has no layer or operator "{word}"')
    return [layer for layer in layers if not words or layer.op in words or layer.name in words]


@dataclass
class Timer:
    """Runs `tilediff bench`, and records the times in the layers.

    Each method takes the layers of one operator, so that compared runs lie close in time.
    """
    tools: Tools
    machine: Machine = field(default_factory=Machine)

    def bench(self, layers: list[Layer], *flags: str, peers: tuple[str, ...] = ()) -> list[Any]:
        """For each layer, opt's result and then that of each peer that takes it."""
        print(f"bench: {layers[0].op}", *flags, *peers, file=sys.stderr)
        targets = ("opt", *peers)
        report, _ = run_tilediff(self.tools.build_folder, [
            "bench", *flags, *(f"--target={target}" for target in targets),
            *(layer.path for layer in layers)], must_pass=True)
        results = report["results"]
        by_layer = [[result for result in results if result["case"] == str(layer.path)]
                    for layer in layers]
        if not all(of_layer and of_layer[0]["target"] == "opt" for of_layer in by_layer):
            raise RuntimeError(f"opt declined a layer of {layers[0].op}")
        self.machine = Machine(report["cpu"], results[0]["version"],
                               max(self.machine.flop_rate, 1e9 * report["peak_gflops"]),
                               max(self.machine.copy_rate, 1e9 * report["copy_gbytes"]))
        return by_layer

    def in_f32(self, layers: list[Layer], *flags: str, peers: tuple[str, ...] = ()) -> None:
        for layer, (opt, *others) in zip(layers, self.bench(layers, *flags, peers=peers)):
            layer.seconds = min(layer.seconds, opt["seconds"])
            # An operator's work is its largest loop nest, and attention has two of that size.
            layer.flops = 1e9 * opt["gflops"] * opt["seconds"] * (1 + (layer.op == "attention"))
            layer.bytes = opt["bytes"]
            layer.peer_times += [PeerTime(peer["version"], peer["seconds"], opt["seconds"])
                                 for peer in others]

    def against_peers(self, layers: list[Layer]) -> None:
        libraries = next(peers for ops, peers in PEERS.items() if layers[0].op in ops)
        if "oneDNN" in libraries:
            self.in_f32(layers, peers=tuple(self.tools.onednn_targets()))
        if {"PyTorch", "torchvision"} & set(libraries):
            for python in self.tools.torch_interpreters():
                self.in_f32(layers, "--python", python, peers=("torch",))
        for layer in layers:
            if not layer.peer_times:
                raise RuntimeError(f"every peer declined {layer.name}")

    def in_other_types(self, layers: list[Layer]) -> None:
        for dtype in TYPES:
            if dtype != "i8" or layers[0].op in CONVOLUTIONS:
                for layer, [opt] in zip(layers, self.bench(layers, "--set", f"dtype={dtype}")):
                    layer.type_seconds[dtype] = min(layer.type_seconds.get(dtype, inf),
                                                    opt["seconds"])

    def on_two_threads(self, layers: list[Layer]) -> None:
        for layer, [opt] in zip(layers, self.bench(layers, "--threads", "2")):
            layer.two_thread_seconds = min(layer.two_thread_seconds, opt["seconds"])


@dataclass(frozen=True)
class Harness:
    """The speed of tilediff itself: campaigns in cases a second, and a replay of the layers."""
    one_core_rate: float
    one_job_rate: float
    two_job_rate: float
    layers: int
    replay_seconds: float
    replay_bytes: int


def campaign_rate(build: Path, cases: int, cores: int, jobs: int) -> float:
    with scratch_folder() as out:
        report, _ = run_tilediff(build, ["fuzz", "--out", out, "--cases", cases, "--jobs", jobs],
                                 sorted(os.sched_getaffinity(0))[:cores], must_pass=True)
    return float(report["cases"] / report["seconds"])


def peak_memories(parent: int) -> dict[int, int]:
    """The high-water marks of a process and its children, by process id."""
    peaks = {}
    for path in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):  # it has just ended
            fields = dict(re.findall(r"^(Pid|PPid|VmHWM):\s+(\d+)",
                                     path.read_text(errors="replace"), re.MULTILINE))
            if "VmHWM" in fields and str(parent) in (fields["Pid"], fields["PPid"]):
                peaks[int(fields["Pid"])] = 1024 * int(fields["VmHWM"])
    return peaks


def replay(build: Path, layers: list[Layer]) -> tuple[float, int]:
    """Seconds, and the sum of the processes' peaks, in which shared pages count twice."""
    command = [str(build / "tilediff"), "replay", *(str(layer.path) for layer in layers)]
    peaks: dict[int, int] = {}
    began = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peaks.update(peak_memories(process.pid))
            time.sleep(0.05)
    if process.returncode != 0:
        raise RuntimeError(f"exit status {process.returncode} from {' '.join(command)}")
    return time.monotonic() - began, sum(peaks.values())


def measure_harness(build: Path, layers: list[Layer], cases: int) -> Harness:
    return Harness(campaign_rate(build, cases, cores=1, jobs=1),
                   campaign_rate(build, cases, cores=2, jobs=1),
                   campaign_rate(build, cases, cores=2, jobs=2),
                   len(layers), *replay(build, layers))
