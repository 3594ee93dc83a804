"""Measures how soon a campaign finds each fault of the zoo, and prints a Markdown table.

Exits with 1 if a fault is missed, or found as the wrong kind.
"""
import argparse
import dataclasses
import json
import math
import os
import queue
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import zoo
from common import flag_parser, table_head, table_row


def parse_arguments() -> argparse.Namespace:
    parser = flag_parser(__doc__)
    parser.add_argument("--engine", help="passed to tilediff fuzz")
    parser.add_argument("--library", type=Path, help="another build of libzoo.so")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    parser.add_argument("--faults", nargs="+", default=[],
                        help="names, operators or classes; or a tier, large or small")
    parser.add_argument("--time", help="each campaign's limit; 10s, or 30s for a large fault")
    parser.add_argument("--cases", help="a limit in cases, instead of --time")
    parser.add_argument("--jobs", type=int, default=1, help="campaigns at once, a core each")
    parser.add_argument("--slow", type=float, default=2, help="list finds above these seconds")
    parser.add_argument("--minimised", action="store_true",
                        help="also replay the minimised cases, and compare their sizes")
    parser.add_argument("--json", type=Path, help="also write every campaign to this file")
    return parser.parse_args()


def measure(options: argparse.Namespace, faults: list[zoo.Fault]) -> list[zoo.Outcome]:
    library = options.library and options.library.resolve()
    cores: queue.SimpleQueue[int] = queue.SimpleQueue()
    for number in sorted(os.sched_getaffinity(0)):
        cores.put(number)

    def run(fault: zoo.Fault, seed: int) -> zoo.Outcome:
        time = options.time or ("30s" if fault.large else "10s")
        flags = ["--cases", options.cases] if options.cases else ["--time", time]
        if options.engine:
            flags += ["--engine", options.engine]
        core = cores.get()
        try:
            outcome = zoo.hunt(options.build, fault, seed, flags, library=library,
                               cores=[core], replay=options.minimised)
        finally:
            cores.put(core)
        print(describe(outcome), file=sys.stderr)
        return outcome

    with ThreadPoolExecutor(options.jobs) as pool:
        runs = [pool.submit(run, fault, seed) for fault in faults for seed in options.seeds]
        return [finished.result() for finished in runs]


def describe(outcome: zoo.Outcome) -> str:
    verdict = outcome.kind or "missed"
    if outcome.found and not outcome.right_kind:
        verdict += " (the wrong kind)"
    return (f"{outcome.fault}, seed {outcome.seed}: {verdict} after {outcome.cases:,} cases, "
            f"{outcome.seconds:.2f} s ({outcome.cpu_seconds:.2f} s of CPU in all)")


def median_and_worst(values: list[float], form: str) -> list[str]:
    return ["missed" if math.isinf(value) else format(value, form)
            for value in (statistics.median(values), max(values))]


def row(title: str, faults: list[zoo.Fault], outcomes: list[zoo.Outcome]) -> str:
    """A miss counts as taking for ever."""
    names = {fault.name for fault in faults}
    runs = [outcome for outcome in outcomes if outcome.fault in names]
    cells = [title, str(len(faults)), f"{sum(run.found for run in runs)}/{len(runs)}",
             str(sum(run.right_kind for run in runs)),
             *median_and_worst([run.cases if run.found else math.inf for run in runs], ",.0f"),
             *median_and_worst([run.seconds if run.found else math.inf for run in runs], ".3f"),
             *median_and_worst([run.cpu_seconds for run in runs], ".2f")]
    return table_row(*cells)


def print_table(faults: list[zoo.Fault], outcomes: list[zoo.Outcome]) -> None:
    groups: dict[str, list[zoo.Fault]] = {}
    small = [fault for fault in faults if not fault.large]
    large = [fault for fault in faults if fault.large]
    for fault in small:
        groups.setdefault(f"`{fault.category}`", []).append(fault)
    groups.update({"Hard": [fault for fault in small if fault.hard], "All small": small})
    for fault in large:
        groups.setdefault(f"Large, `{fault.op}`", []).append(fault)
    groups["All large"] = large
    print(table_head("Class", "Faults", "Found", "Right kind", "Cases, median", "Worst",
                     "Seconds, median", "Worst", "CPU seconds, median", "Worst"))
    for title, members in groups.items():
        if members:
            print(row(title, members, outcomes))


def print_minimised(faults: list[zoo.Fault], outcomes: list[zoo.Outcome]) -> None:
    """The smallest known case is the least of this run's and the one that faults.json records."""
    runs = [outcome for outcome in outcomes if outcome.found]
    smallest = {fault.name: fault.smallest or math.inf for fault in faults}
    for run in runs:
        smallest[run.fault] = min(smallest[run.fault], run.elements)
    large = [run for run in runs if run.elements > 2 * smallest[run.fault]]
    seconds = median_and_worst([run.minimise_seconds for run in runs], ".3f")
    print()
    print(table_head("Minimised", "Within twice the smallest known", "Fail again, as the same kind",
                     "Seconds, median", "Worst", text_columns=0))
    print(table_row(len(runs), len(runs) - len(large), sum(run.replays for run in runs), *seconds))
    print()
    for run in runs:
        if run in large or not run.replays:
            print(f"- {run.fault}, seed {run.seed}: {run.elements} elements against "
                  f"{smallest[run.fault]}{'' if run.replays else ', and does not replay'}")


def main() -> int:
    options = parse_arguments()
    faults = zoo.load_faults(options.faults, large=True)
    outcomes = measure(options, faults)
    if options.json:
        options.json.write_text(json.dumps([dataclasses.asdict(o) for o in outcomes], indent=1))
    print_table(faults, outcomes)
    if options.minimised:
        print_minimised(faults, outcomes)
    print(f"\nLoad average: {os.getloadavg()[0]:.1f}\n")
    for outcome in outcomes:
        if not outcome.right_kind or outcome.seconds > options.slow:
            print("-", describe(outcome))
    return 0 if all(outcome.right_kind for outcome in outcomes) else 1
