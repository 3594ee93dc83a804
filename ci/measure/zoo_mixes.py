"""Plants several faults of the zoo in one plug-in, and counts the faults found and the findings.

A finding belongs to each fault on which its case fails alone. Exits with 1 if a fault is missed, or
a mix gives more than two findings beyond its faults.
"""
from pathlib import Path

import zoo
from common import flag_parser, run_tilediff, scratch_folder, table_head, table_row

MAX_DUPLICATES = 2


def run_mix(build: Path, mix: list[zoo.Fault], flags: list[str]) -> bool:
    """Prints the mix's row, and returns whether each fault was found, with few duplicates."""
    folder = build / "tests/zoo"
    target = zoo.target_of_mix(folder, mix)
    with scratch_folder() as out:
        report, cpu_seconds = run_tilediff(
            build, ["fuzz", mix[0].op, "--target", target, "--out", out, *flags])
        findings = report["findings"]
        counts = {fault.name: len(zoo.kinds_on_replay(build, out, fault.target(folder)))
                  for fault in mix} if findings else {}
    found = sum(count > 0 for count in counts.values())
    shares = ", ".join(f"`{name}` {count}" for name, count in counts.items())
    print(table_row(shares, f"{report['failed'] / report['cases']:.0%}", f"{found}/{len(mix)}",
                    len(findings), f"{cpu_seconds:.1f}"), flush=True)
    return found == len(mix) and len(findings) <= len(mix) + MAX_DUPLICATES


def main() -> int:
    parser = flag_parser(__doc__)
    parser.add_argument("--mixes", type=int, default=8, help="how many to draw")
    parser.add_argument("--size", type=int, default=5, help="faults in each")
    parser.add_argument("--ops", nargs="+", default=zoo.MIXED_OPS, help="whose faults to draw")
    parser.add_argument("--faults", nargs="+", help="one given mix instead")
    parser.add_argument("--cases", default="10000", help="the length of each campaign")
    arguments = parser.parse_args()
    mixes = ([zoo.load_faults(arguments.faults)] if arguments.faults else
             [zoo.draw_mix(seed, arguments.size, ops=arguments.ops)
              for seed in range(arguments.mixes)])
    print(table_head("Faults, with the findings that fail on each", "Cases failing", "Found",
                     "Findings", "CPU s"))
    results = [run_mix(arguments.build, mix, ["--cases", arguments.cases]) for mix in mixes]
    return 0 if all(results) else 1
