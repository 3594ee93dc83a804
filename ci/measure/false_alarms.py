"""Runs campaigns over correct kernels, and prints their findings and weak cases as tables.

The kernels are those of tests/legal: each "way" sums and rounds in one manner that is allowed.
A case is weak if an all-zero output would pass. The exit status is 1 if anything was found.
"""
import argparse
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from common import flag_parser, run_tilediff, table_head, table_row

OPS = ["conv2d", "conv3d", "deform_conv2d", "ms_deform_attn", "reflection_pad3d_grad",
       "matmul", "softmax", "layer_norm", "rms_norm", "attention"]


@dataclass
class Campaign:
    name: str
    target: str
    op: str
    seed: int
    cases: int
    findings: int = 0
    weak: int = 0


def parse_flags() -> argparse.Namespace:
    parser = flag_parser(__doc__)
    add = parser.add_argument
    add("--out", type=Path, default=Path("tilediff-out"), help="where findings go")
    add("--cases", type=int, default=1_000_000, help="over all the legal ways together")
    add("--opt-cases", type=int, default=0, help="further cases on opt")
    add("--ways", nargs="+", help="of tests/legal/legal.c; all by default")
    add("--ops", nargs="+", choices=OPS, default=OPS)
    add("--assume", action="append", default=[], metavar="WORD", help="passed to tilediff")
    add("--seed", type=int, default=1, help="of the first campaign; the others count on")
    add("--jobs", type=int, default=1, help="campaigns that run at once")
    return parser.parse_args()


def list_ways(build: Path, library: Path) -> list[str]:
    """Without a variant, the library refuses to load, and its message lists the ways."""
    result = subprocess.run([build / "tilediff", "fuzz", "--target", library, "--cases", "1"],
                            capture_output=True, text=True)
    _, found, rest = result.stderr.partition("the ways are:")
    if not found:
        raise RuntimeError(result.stderr)
    return rest.splitlines()[0].split()


def plan(flags: argparse.Namespace) -> list[Campaign]:
    library = flags.build / "tests/legal/liblegal.so"
    ways = flags.ways or list_ways(flags.build, library)
    shares = [(way, f"{library}:{way}", flags.cases // len(ways)) for way in ways]
    shares.append(("opt", "opt", flags.opt_cases))
    pairs = [(share, op) for share in shares if share[2] >= len(flags.ops) for op in flags.ops]
    return [Campaign(name, target, op, flags.seed + number, cases // len(flags.ops))
            for number, ((name, target, cases), op) in enumerate(pairs)]


def run(campaign: Campaign, flags: argparse.Namespace) -> None:
    report, _ = run_tilediff(flags.build, [
        "fuzz", campaign.op, "--target", campaign.target, "--cases", campaign.cases,
        "--seed", campaign.seed, "--jobs", 1, "--out", flags.out / campaign.name,
        *(f"--assume={word}" for word in flags.assume)])
    campaign.cases, campaign.weak = report["cases"], report["zeros_pass"]
    campaign.findings = len(report["findings"])
    print(f"{campaign.name} {campaign.op}: {campaign.cases} cases, {campaign.findings} findings, "
          f"{campaign.weak} weak", file=sys.stderr)
    for finding in report["findings"]:
        print(f"{campaign.name}: {finding['kind']}: {finding['message']}\n"
              f"  {finding['words']}\n  {finding['reproduce']}", file=sys.stderr)


def print_row(label: str, campaigns: list[Campaign]) -> None:
    cases = sum(campaign.cases for campaign in campaigns)
    findings = sum(campaign.findings for campaign in campaigns)
    weak = sum(campaign.weak for campaign in campaigns)
    print(table_row(label, f"{cases:,}", findings, f"{weak / max(cases, 1):.2%}"))


def print_table(title: str, campaigns: list[Campaign], key: Callable[[Campaign], str]) -> None:
    print(table_head(title, "Cases", "Findings", "Zeros would pass"))
    for label in dict.fromkeys(map(key, campaigns)):
        print_row(f"`{label}`", [campaign for campaign in campaigns if key(campaign) == label])
    print_row("All", campaigns)


def main() -> int:
    flags = parse_flags()
    campaigns = plan(flags)
    if not campaigns:
        raise RuntimeError("too few cases to give each campaign one")
    with ThreadPoolExecutor(flags.jobs) as pool:
        list(pool.map(lambda campaign: run(campaign, flags), campaigns))
    print_table("Target", campaigns, lambda campaign: campaign.name)
    print()
    print_table("Operator", campaigns, lambda campaign: campaign.op)
    return int(any(campaign.findings for campaign in campaigns))
