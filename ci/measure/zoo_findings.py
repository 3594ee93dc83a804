"""Runs a whole campaign on each fault of the zoo, and counts the faults that give one finding.

Lists the findings of every other campaign. Exits with 1 if under 95% give exactly one.
"""
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import zoo
from common import flag_parser, run_tilediff, scratch_folder

LEAST_SHARE = 0.95


def findings_of(build: Path, fault: zoo.Fault, flags: list[str]) -> list[dict[str, Any]]:
    with scratch_folder() as out:
        report, _ = run_tilediff(build, [
            "fuzz", fault.op, "--target", fault.target(build / "tests/zoo"), "--out", out, *flags])
    return list(report["findings"])


def main() -> int:
    parser = flag_parser(__doc__)
    parser.add_argument("--seeds", nargs="+", default=["1"])
    parser.add_argument("--faults", nargs="+", default=[], help="names, operators or classes")
    parser.add_argument("--time", default="20s", help="the length of each campaign")
    parser.add_argument("--cases", help="a length in cases, instead of --time")
    parser.add_argument("--jobs", type=int, default=1, help="campaigns at once")
    options = parser.parse_args()
    length = ["--cases", options.cases] if options.cases else ["--time", options.time]
    runs = [(fault, seed) for fault in zoo.load_faults(options.faults, large=True)
            for seed in options.seeds]
    counts = []
    with ThreadPoolExecutor(options.jobs) as pool:
        results = pool.map(
            lambda run: findings_of(options.build, run[0], [*length, "--seed", run[1]]), runs)
        for (fault, seed), findings in zip(runs, results):
            counts.append(len(findings))
            if len(findings) != 1:
                print(f"{fault.name}, seed {seed}: {len(findings)} findings",
                      *(f"    {found['kind']}: {found['words']}" for found in findings),
                      sep="\n", flush=True)
    print(f"Of {len(counts)} campaigns, {counts.count(1)} gave one finding, {counts.count(0)} none "
          f"and {sum(count > 1 for count in counts)} several.")
    return 0 if counts.count(1) >= LEAST_SHARE * len(counts) else 1
