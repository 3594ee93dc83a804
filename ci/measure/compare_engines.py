"""Sets the three engines beside two baselines on the zoo's faults, and prints a Markdown table.

Each row's results are kept in --cache, so rows can be measured separately; the table shows every
row that is there. Times are CPU seconds.
"""
import argparse
import json
import math
import multiprocessing
import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")  # before NumPy loads

import zoo  # noqa: E402
from baselines.reference import REFERENCES  # noqa: E402
from baselines.search import Search, in_child  # noqa: E402
from common import ROOT, flag_parser, table_head, table_row  # noqa: E402

Result = dict[str, Any]
ROWS = {"builtin": "Built-in engine", "libfuzzer": "libFuzzer", "afl": "AFL++",
        "hypothesis": "Hypothesis", "round": "Five round shapes"}
INSTRUMENTED = "libzoo_instrumented.so"


def parse_flags() -> argparse.Namespace:
    parser = flag_parser(__doc__)
    add = parser.add_argument
    add("--cache", type=Path, help="a folder for results; BUILD/compare-engines by default")
    add("--rows", nargs="*", choices=list(ROWS), default=list(ROWS), help="rows to measure again")
    add("--resume", action="store_true", help="skip the faults that a row already has")
    add("--faults", nargs="+", default=[], help="names, operators or classes")
    add("--seed", type=int, default=1)
    add("--seconds", type=float, default=10, help="CPU time for each fault")
    add("--wall", type=float, help="an engine's first --time; raise it on a busy machine")
    add("--cases", type=int, help="also ends each search after this many cases")
    add("--jobs", type=int, default=1, help="searches that run at once")
    flags = parser.parse_args()
    flags.cache = (flags.cache or flags.build / "compare-engines").resolve()
    return flags


def calibrated(flags: argparse.Namespace, row: str, op: str) -> Search:
    """A search whose tolerances let the correct kernel pass, on another seed."""
    search = Search(row, flags.build / "tests/zoo/libzoo.so", op, flags.seed, flags.seconds,
                    flags.cases or sys.maxsize)
    result = in_child(replace(search, seed=flags.seed + 1, seconds=flags.seconds / 3).calibrate)
    if result["found"]:
        raise RuntimeError(f"the correct {op} kernel {result['how']}")
    print(f"{row}, {op}: atol {result['atol']} after {result['cases']} cases", file=sys.stderr)
    return replace(search, atol=result["atol"])


def run_baseline(searches: dict[str, Search], fault: zoo.Fault) -> Result:
    return in_child(partial(searches[fault.op].hunt, fault.name))


def instrument_zoo(library: Path) -> None:
    """One build serves both engines. It has no sanitizers, as the other rows have none."""
    subprocess.run(["clang", "-O2", "-shared", "-fPIC", "-ffp-contract=off", "-D_GNU_SOURCE",
                    "-fsanitize=fuzzer-no-link", f"-I{ROOT}", f"-I{ROOT}/core/include",
                    *sorted(ROOT.glob("tests/zoo/*.c")), "-o", library, "-lm"], check=True)


def run_engine(flags: argparse.Namespace, engine: str, fault: zoo.Fault) -> Result:
    """The time includes starting, confirming and minimising, which the baselines are spared."""
    limits = ["--cases", str(flags.cases)] if flags.cases else []
    library = None
    if engine != "builtin":
        limits += ["--engine", engine]
        library = flags.cache / INSTRUMENTED
    wall = flags.wall or flags.seconds
    while True:
        outcome = zoo.hunt(flags.build, fault, flags.seed, [*limits, "--time", f"{wall:.2f}s"],
                           library=library)
        if outcome.found or flags.cases or outcome.cpu_seconds > 0.9 * flags.seconds:
            break
        wall *= 1.1 * flags.seconds / outcome.cpu_seconds  # a busy machine cut the search short
    return {"found": outcome.found and outcome.cpu_seconds <= flags.seconds,
            "cases": outcome.cases, "seconds": outcome.cpu_seconds, "how": outcome.message}


def cached(flags: argparse.Namespace, row: str) -> dict[str, Result]:
    path = flags.cache / f"{row}.json"
    return dict(json.loads(path.read_text(encoding="utf-8")) if path.exists() else {})


def measure(flags: argparse.Namespace, row: str, faults: list[zoo.Fault]) -> None:
    results = cached(flags, row)
    faults = [fault for fault in faults if not (flags.resume and fault.name in results)]
    run: Callable[[zoo.Fault], Result] = partial(run_engine, flags, row)
    with ProcessPoolExecutor(flags.jobs, multiprocessing.get_context("fork")) as pool:
        if row in ("hypothesis", "round"):
            ops = sorted({fault.op for fault in faults})
            searches = pool.map(partial(calibrated, flags, row), ops)
            run = partial(run_baseline, dict(zip(ops, searches)))
        started = {pool.submit(run, fault): fault for fault in faults}
        for finished in as_completed(started):
            fault, result = started[finished], finished.result()
            results[fault.name] = result
            (flags.cache / f"{row}.json").write_text(json.dumps(results, indent=1),
                                                     encoding="utf-8")
            print(f"{row}, {fault.name}: {'found' if result['found'] else 'missed'} after "
                  f"{result['cases'] or '?'} cases, {result['seconds']:.2f} s", file=sys.stderr)


def summary_row(title: str, faults: list[zoo.Fault], results: dict[str, Result]) -> str:
    tried = [fault for fault in faults if fault.name in results]
    cells = [title]
    for group in ([f for f in tried if not f.hard], [f for f in tried if f.hard], tried):
        cells.append(f"{sum(results[fault.name]['found'] for fault in group)}/{len(group)}")
    times = [results[fault.name]["seconds"] for fault in tried if results[fault.name]["found"]]
    with_misses = statistics.median(times + [math.inf] * (len(tried) - len(times)))
    cells.append("missed" if math.isinf(with_misses) else f"{with_misses:.2f}")
    cells += [f"{statistics.median(times):.2f}", f"{max(times):.2f}"] if times else ["", ""]
    return table_row(*cells)


def main() -> int:
    flags = parse_flags()
    # The baselines lack tilediff's pipeline checker, and the operators that have a signature.
    faults = [fault for fault in zoo.load_faults(flags.faults)
              if fault.library == "libzoo.so" and fault.op in REFERENCES]
    flags.cache.mkdir(parents=True, exist_ok=True)
    if {"libfuzzer", "afl"} & set(flags.rows):
        instrument_zoo(flags.cache / INSTRUMENTED)
    for row in flags.rows:
        measure(flags, row, faults)
    print(table_head("Search", "Easy", "Hard", "All", "Median seconds", "Median of those found",
                     "Worst of those found"))
    for row, title in ROWS.items():
        results = cached(flags, row)
        if any(fault.name in results for fault in faults):
            print(summary_row(title, faults, results))
    return 0
