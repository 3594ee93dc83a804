"""Runs each command on N cases or files and on ten times as many, and checks how its cost grows.

It measures the CPU time for each case, of tilediff and its workers, and the memory that each
further case takes in the largest of those processes. Exits with 1 if the time for each doubles, or
the memory passes its allowance. Needs a build with -DTILEDIFF_TESTS=ON, and GNU time.
"""
import json
import random
import resource
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from common import flag_parser, scratch_folder, table_head, table_row

# A campaign's peak is that of its largest case, so that is capped to show what else grows.
CAMPAIGN = "--seed 1 --max-elements 2^12 --cases {n} --out {new}"
COMMANDS = {
    "fuzz": f"fuzz {CAMPAIGN}",
    "fuzz-findings": f"fuzz conv2d --target {{faulty}} {CAMPAIGN}",
    "fuzz-corpus": "fuzz --corpus {plain} --cases 1 --out {new}",
    "replay": "replay {plain}",
    "replay-reports": "replay {plain} --json --junit {new}",
    "replay-findings": "replay {failing} --json --junit {new}",
    "stats": "corpus stats {plain}",
    "add": "corpus add {plain} --corpus {new} --json",
    "merge": "corpus merge {plain} --out {new}",
    "merge-findings": "corpus merge {findings} --out {new} --json",
    "export": "export {exported} {plain}",
    "check": "check {exported} --json --junit {new}",  # every output is missing
}
STATUSES = {"fuzz-findings": 1, "replay-findings": 1, "check": 1}  # the others exit with 0

# Bytes for each further case or file. A merge holds each finding's entry in its summary.
ALLOWANCE = 256
ALLOWANCES = {"add": 512, "merge": 512, "merge-findings": 2048}
SHARD_FINDINGS = 100


def plain(index: int) -> dict[str, object]:
    return {"op": "conv2d", "data": {"seed": index},
            "params": {"in_channels": 1 + index % 9, "out_channels": 1, "size": 2, "kernel": 1}}


def failing(index: int) -> dict[str, object]:
    """Its expected output is wrong, so a replay reports it."""
    return {**plain(index), "expect": {"y": [0.3] * 4}}


def finding(index: int) -> dict[str, object]:
    """Each shard finds the same causes, in cases of its own."""
    wording = "".join(random.Random(index % SHARD_FINDINGS).choices("abcdefghijklmnop", k=12))
    return {**plain(index), "found": {"kind": "hazard", "message": wording}}


def write_corpus(folder: Path, count: int, make: Callable[[int], dict[str, object]]) -> None:
    folder.mkdir()
    names = [f"conv2d-{index:016x}.json" for index in range(count)]
    for index, name in enumerate(names):
        (folder / name).write_text(json.dumps(make(index)), encoding="utf-8")
    starts = range(0, count if make is finding else 0, SHARD_FINDINGS)
    for shard, start in enumerate(starts):
        summary = {"campaign": "0123abcd", "shard": shard, "shards": len(starts), "cases": 1,
                   "findings": [{"case": name} for name in names[start:start + SHARD_FINDINGS]]}
        (folder / f"{shard}.summary").write_text(json.dumps(summary), encoding="utf-8")


def children_seconds() -> float:
    """The CPU time of all ended children. GNU time gives only hundredths, which is too coarse."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(build: Path, name: str, count: int, folder: Path) -> tuple[float, int]:
    """Runs a command, and returns its CPU seconds and its peak memory in bytes.

    GNU time measures the peak, because a direct child of Python would inherit Python's peak.
    """
    folder.mkdir(exist_ok=True)
    for key, make in (("plain", plain), ("failing", failing), ("findings", finding)):
        if f"{{{key}}}" in COMMANDS[name] and not (folder / key).exists():
            write_corpus(folder / key, count, make)
    if name == "check" and not (folder / "exported").exists():
        measure(build, "export", count, folder)
    words = {key: key for key in ("plain", "failing", "findings", "exported")}
    words.update(n=str(count), new="exported" if name == "export" else f"{name}.out",
                 faulty=f"{build}/tests/zoo/libzoo.so:conv2d_k_tail")
    if (folder / words["new"]).is_dir():
        shutil.rmtree(folder / words["new"])
    before = children_seconds()
    result = subprocess.run(
        ["/usr/bin/time", "--quiet", "--format=%M", build / "tilediff",
         *(word.format(**words) for word in COMMANDS[name].split())],
        cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=False)
    if result.returncode != STATUSES.get(name, 0):
        sys.exit(f"scaling: {name} exited with {result.returncode}: {result.stderr}")
    return children_seconds() - before, 1024 * int(result.stderr.split()[-1])


def scales_linearly(build: Path, name: str, count: int, repeats: int, scratch: Path) -> bool:
    """Prints the command's row. Other work only adds to a run's cost, so the least counts."""
    sizes = (count, 10 * count)
    turns = [[measure(build, name, size, scratch / str(size)) for size in sizes]
             for _ in range(repeats)]
    few, many = (min(turn[i][0] for turn in turns) / sizes[i] for i in range(2))
    low, high = (min(turn[i][1] for turn in turns) for i in range(2))
    further = (high - low) / (sizes[1] - sizes[0])
    faults = ["time"] * (many > 2 * few) + ["memory"] * (further > ALLOWANCES.get(name, ALLOWANCE))
    print(table_row(name, f"{1e6 * few:.0f}, {1e6 * many:.0f}",
                    f"{low / 2**20:.1f}, {high / 2**20:.1f}", f"{further:.0f}", ", ".join(faults)),
          flush=True)
    return not faults


def main() -> int:
    parser = flag_parser(__doc__)
    parser.add_argument("--count", type=int, default=1000, help="N")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    options = parser.parse_args()
    print(table_head("Command", "Microseconds for each", "Peak, MB", "Bytes for each further one",
                     "Grows"))
    with scratch_folder() as scratch:
        passed = [scales_linearly(options.build, name, options.count, options.repeats, scratch)
                  for name in options.commands]
    return 0 if all(passed) else 1
