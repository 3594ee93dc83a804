"""Measures the figures of docs/speed.md, and rewrites its tables and its chart.

It needs `ci/setup build libraries python torch`, two idle cores, and micromamba or both prefixes.
"""
import argparse
import os
import re
import sys
from pathlib import Path

from bench import report
from bench.timing import Layer, Timer, Tools, find_layers, measure_harness
from common import ROOT

SECTIONS = ("peers", "types", "threads", "harness")
TURNS = 3  # runs of each type and thread count, as the machine may be busy for a whole run


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=SECTIONS,
                        help="measure only these, and leave the others as they stand")
    parser.add_argument("--layers", nargs="+", default=[], metavar="NAME",
                        help="only these layers or operators; the page then goes to --build")
    parser.add_argument("--onednn", type=Path, metavar="PREFIX",
                        help="has conda-forge's onednn; else that is installed in --build")
    parser.add_argument("--torch", type=Path, metavar="PREFIX",
                        help="likewise, for pytorch-cpu and torchvision")
    parser.add_argument("--cases", type=int, default=30000, help="in each campaign (30000)")
    parser.add_argument("--build", type=Path, default=ROOT / "build-bench", metavar="DIR",
                        help="where to build (build-bench)")
    options = parser.parse_args()
    if len(os.sched_getaffinity(0)) < 2 and {"threads", "harness"} & set(options.sections):
        parser.error("the sections threads and harness need two cores")
    return options


def time_layers(timer: Timer, layers: list[Layer], sections: list[str]) -> None:
    for op in sorted({layer.op for layer in layers}):
        of_op = [layer for layer in layers if layer.op == op]
        if "peers" in sections:
            timer.against_peers(of_op)
        for turn in range(TURNS if {"types", "threads"} & set(sections) else 0):
            if turn > 0 or "peers" not in sections:
                timer.in_f32(of_op)
            if "types" in sections:
                timer.in_other_types(of_op)
            if "threads" in sections:
                timer.on_two_threads(of_op)


def measure(tools: Tools, layers: list[Layer], sections: list[str], cases: int) -> dict[str, str]:
    """Gives Markdown, by the name of its place in the page."""
    timer = Timer(tools)
    time_layers(timer, layers, sections)
    blocks = {}
    if "peers" in sections:
        blocks["machine"] = report.machine_table(timer.machine, tools.compiler(), layers)
        blocks["peers"] = report.peer_tables(layers, timer.machine)
    if "types" in sections:
        blocks["types"] = report.type_tables(layers)
    if "threads" in sections:
        blocks["threads"] = report.thread_tables(layers)
    if "harness" in sections:
        harness = measure_harness(tools.build_folder, layers, cases)
        blocks["harness"] = report.harness_table(harness)
    return blocks


def fill_in(page: str, blocks: dict[str, str]) -> str:
    """A block's place lies between <!-- NAME --> and <!-- end -->."""
    def replace(place: re.Match[str]) -> str:
        name = place[1]
        return f"<!-- {name} -->\n\n{blocks[name]}\n\n<!-- end -->" if name in blocks else place[0]

    return re.sub(r"<!-- (\w+) -->.*?<!-- end -->", replace, page, flags=re.DOTALL)


def main() -> int:
    options = parse_arguments()
    tools = Tools(options.build.resolve(), options.onednn, options.torch)
    layers = find_layers(options.layers)
    tools.build()
    blocks = measure(tools, layers, options.sections, options.cases)
    print("\n\n".join(blocks.values()))
    folder = tools.folder if options.layers else ROOT / "docs"
    page = (ROOT / "docs/speed.md").read_text(encoding="utf-8")
    (folder / "speed.md").write_text(fill_in(page, blocks), encoding="utf-8")
    if "peers" in blocks:
        (folder / "speed.svg").write_text(report.chart(layers), encoding="utf-8")
    print(f"bench: wrote {folder / 'speed.md'}", file=sys.stderr)
    return 0
