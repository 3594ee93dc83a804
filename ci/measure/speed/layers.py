"""Times the layers of corpus/models with `tilediff bench`."""
import json
import subprocess
import sys
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from typing import Any

from speed.tools import ROOT, Tools

CONVOLUTIONS = ("conv2d", "conv3d")
COMPUTE_BOUND = (*CONVOLUTIONS, "deform_conv2d")
TYPES = ("f16", "bf16", "i8")


@dataclass(frozen=True)
class Rival:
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
    rivals: list[Rival] = field(default_factory=list)
    type_seconds: dict[str, float] = field(default_factory=dict)
    two_thread_seconds: float = inf

    @property
    def op(self) -> str:
        return self.path.parent.name

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def fastest_rival(self) -> Rival:
        return min(self.rivals, key=lambda rival: rival.ratio)


@dataclass
class Machine:
    """The peaks are the best that any run has seen."""
    cpu: str = ""
    version: str = ""
    flop_rate: float = 0
    copy_rate: float = 0


def find_layers(words: list[str]) -> list[Layer]:
    """Those named by a word or of an operator that is; all, given no word."""
    layers = [Layer(path) for path in sorted(ROOT.glob("corpus/models/*/*.json"))]
    for word in words:
        if not any(word in (layer.op, layer.name) for layer in layers):
            raise RuntimeError(f'corpus/models has no layer or operator "{word}"')
    return [layer for layer in layers if not words or layer.op in words or layer.name in words]


def report_of(run: "subprocess.CompletedProcess[str]") -> Any:
    """A kernel that gives wrong values gets no figure."""
    if run.returncode != 0:
        raise RuntimeError(f"exit status {run.returncode} from {' '.join(run.args)}")
    return json.loads(run.stdout)


@dataclass
class Timer:
    """Each method takes the layers of one operator, so that compared runs lie close in time."""
    tools: Tools
    machine: Machine = field(default_factory=Machine)

    def bench(self, layers: list[Layer], *flags: str, peers: tuple[str, ...] = ()) -> list[Any]:
        """For each layer, opt's result and then each peer's."""
        print(f"bench: {layers[0].op}", *flags, *peers, file=sys.stderr)
        targets = ("opt", *peers)
        command = [str(self.tools.tilediff), "bench", "--json", *flags,
                   *(f"--target={target}" for target in targets),
                   *(str(layer.path) for layer in layers)]
        report = report_of(subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False))
        results = report["results"]
        if len(results) != len(layers) * len(targets):
            raise RuntimeError(f"a target declined a layer in {' '.join(command)}")
        self.machine = Machine(report["cpu"], results[0]["version"],
                               max(self.machine.flop_rate, 1e9 * report["peak_gflops"]),
                               max(self.machine.copy_rate, 1e9 * report["copy_gbytes"]))
        return [results[at:at + len(targets)] for at in range(0, len(results), len(targets))]

    def in_f32(self, layers: list[Layer], *flags: str, peers: tuple[str, ...] = ()) -> None:
        for layer, (opt, *others) in zip(layers, self.bench(layers, *flags, peers=peers)):
            layer.seconds = min(layer.seconds, opt["seconds"])
            layer.flops = 1e9 * opt["gflops"] * opt["seconds"]
            layer.bytes = opt["bytes"]
            layer.rivals += [Rival(peer["version"], peer["seconds"], opt["seconds"])
                             for peer in others]

    def against_peers(self, layers: list[Layer]) -> None:
        if layers[0].op in CONVOLUTIONS:
            self.in_f32(layers, peers=tuple(self.tools.onednn_targets()))
        else:
            for python in self.tools.torch_interpreters():
                self.in_f32(layers, "--python", python, peers=("torch",))

    def in_other_types(self, layers: list[Layer]) -> None:
        for dtype in TYPES:
            if dtype != "i8" or layers[0].op in CONVOLUTIONS:
                for layer, [opt] in zip(layers, self.bench(layers, "--set", f"dtype={dtype}")):
                    layer.type_seconds[dtype] = min(layer.type_seconds.get(dtype, inf),
                                                    opt["seconds"])

    def on_two_threads(self, layers: list[Layer]) -> None:
        for layer, [opt] in zip(layers, self.bench(layers, "--threads", "2")):
            layer.two_thread_seconds = min(layer.two_thread_seconds, opt["seconds"])
