"""Prints how many small conv2d cases each engine runs in a second, as a Markdown table.

The targets are two instrumented plug-ins and opt. CPU time is that of all the campaign's processes.
It comes from perf (linux-perf), since wait4 misses those of AFL++.
"""
import argparse
import json
import statistics
from pathlib import Path

from common import ROOT, flag_parser, output_of, scratch_folder, table_head, table_row

ENGINES = ["builtin", "libfuzzer", "afl"]
PLUGINS = {"tail_fault": "docs/examples/tail_fault.c", "zoo": "tests/zoo/*.c"}
SMALL_SHAPES = ("batch=..2 in_channels=..16 out_channels=..16 size=..12 kernel=..3 stride=..2 "
                "dilation=..2 pad_begin=..2 pad_end=..2")


def parse_flags() -> argparse.Namespace:
    parser = flag_parser(__doc__)
    add = parser.add_argument
    add("--beside", type=Path, help="another version's build, which also runs on opt")
    add("--targets", nargs="+", choices=[*PLUGINS, "opt"], default=[*PLUGINS, "opt"])
    add("--engines", nargs="+", choices=ENGINES, default=ENGINES)
    add("--time", default="10s", help="of each campaign")
    add("--seeds", type=int, default=3, help="campaigns for each figure, which is their median")
    return parser.parse_args()


def instrument(name: str, folder: Path) -> Path:
    """Builds a plug-in without its faults."""
    library = folder / f"lib{name}.so"
    output_of("clang", "-O2", "-shared", "-fPIC", "-ffp-contract=off", "-D_GNU_SOURCE", "-DFIXED",
              "-fsanitize=fuzzer-no-link", f"-I{ROOT}", f"-I{ROOT}/core/include",
              *sorted(ROOT.glob(PLUGINS[name])), "-o", library, "-lm")
    return library


def rates(build: Path, folder: Path, *arguments: object) -> tuple[float, float]:
    """One campaign's cases for each second on the clock, and for each CPU second."""
    counts = folder / "perf.csv"
    report = json.loads(output_of(
        "perf", "stat", "-x,", "-e", "task-clock", "-o", counts, build / "tilediff", "fuzz",
        "conv2d", "--only", SMALL_SHAPES, "--out", folder, "--json", *arguments))
    [line] = [line for line in counts.read_text(encoding="utf-8").splitlines()
              if "task-clock" in line]
    value, unit = line.split(",")[:2]
    cpu_seconds = float(value) * (1e-3 if unit == "msec" else 1e-9)
    return report["cases"] / report["seconds"], report["cases"] / cpu_seconds


def measure(flags: argparse.Namespace, name: str, folder: Path) -> None:
    """Prints a target's rows. They take turns, so that a change of load touches them alike."""
    target = name if name == "opt" else instrument(name, folder)
    builds = [flags.build, flags.beside] if flags.beside and name == "opt" else [flags.build]
    rows: dict[tuple[str, Path], list[tuple[float, float]]] = {
        (engine, build): [] for engine in flags.engines for build in builds}
    for seed in range(1, flags.seeds + 1):
        for (engine, build), runs in rows.items():
            runs.append(rates(build, folder, "--engine", engine, "--target", target,
                              "--time", flags.time, "--seed", seed))
    for (engine, build), runs in rows.items():
        print(table_row(name, engine if build == flags.build else f"{engine} of {build}",
                        *(f"{statistics.median(column):,.0f}" for column in zip(*runs))),
              flush=True)


def main() -> int:
    flags = parse_flags()
    print(table_head("Target", "Engine", "Cases a second", "Cases a CPU second", text_columns=2))
    with scratch_folder() as folder:
        for name in flags.targets:
            measure(flags, name, folder)
    return 0
