"""Runs campaigns over correct kernels, and prints their findings and weak cases as tables.

The kernels are those of tests/legal: each "way" sums and rounds in one manner that is allowed.
A case is weak if an all-zero output would pass, and an element unjudged if any value would.
The exit status is 1 if anything was found.
"""
import argparse
import itertools
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from common import flag_parser, run_tilediff, table_head, table_row

OPS = ["conv2d", "conv3d", "deform_conv2d", "ms_deform_attn", "reflection_pad3d_grad",
       "matmul", "softmax", "layer_norm", "rms_norm", "attention"]

# A profile cannot say m <= n, so these stand for the cases in which every query sees a key.
SEES_A_KEY = ["causal=0", "causal=1 m=n", "causal=1 m=..32 n=32.."]


@dataclass
class Campaign:
    name: str
    target: str
    op: str
    seed: int
    cases: int
    only: list[str]
    findings: int = 0
    weak: int = 0
    elements: int = 0
    unjudged: int = 0


def parse_flags() -> argparse.Namespace:
    parser = flag_parser(__doc__)
    add = parser.add_argument
    add("--out", type=Path, default=Path("tilediff-out"), help="where findings go")
    add("--cases", type=int, default=1_000_000, help="over all the legal ways together")
    add("--opt-cases", type=int, default=0, help="further cases on opt")
    add("--torch-cases", type=int, default=0, help="further cases on PyTorch")
    add("--normal", action="store_true",
        help="only the normal fill, and no causal attention with a query that sees no key")
    add("--only", action="append", default=[], metavar="WORD", help="passed to tilediff")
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
    shares += [("opt", "opt", flags.opt_cases), ("torch", "torch", flags.torch_cases)]
    only = [*flags.only, "fill=normal"] if flags.normal else flags.only
    campaigns: list[Campaign] = []
    for (name, target, cases), op in itertools.product(shares, flags.ops):
        parts = [[words] for words in SEES_A_KEY] if flags.normal and op == "attention" else [[]]
        count = cases // len(flags.ops) // len(parts)
        for part in parts if count else []:
            seed = flags.seed + len(campaigns)
            campaigns.append(Campaign(name, target, op, seed, count, only + part))
    return campaigns


def run(campaign: Campaign, flags: argparse.Namespace) -> None:
    report, _ = run_tilediff(flags.build, [
        "fuzz", campaign.op, "--target", campaign.target, "--cases", campaign.cases,
        "--seed", campaign.seed, "--jobs", 1, "--out", flags.out / campaign.name,
        *(f"--only={word}" for word in campaign.only),
        *(f"--assume={word}" for word in flags.assume)])
    campaign.cases, campaign.weak = report["cases"], report["zeros_pass"]
    campaign.elements, campaign.unjudged = report["output_elements"], report["unjudged"]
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
    elements = sum(campaign.elements for campaign in campaigns)
    unjudged = sum(campaign.unjudged for campaign in campaigns)
    print(table_row(label, f"{cases:,}", findings, f"{weak / max(cases, 1):.2%}",
                    f"{unjudged / max(elements, 1):.2%}"))


def print_table(title: str, campaigns: list[Campaign], key: Callable[[Campaign], str]) -> None:
    print(table_head(title, "Cases", "Findings", "Zeros would pass", "Unjudged elements"))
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
