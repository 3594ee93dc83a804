"""Compares merged shards with one unsharded campaign, on mixes of the zoo's faults.

Findings are the same if their files are. Exits with 1 if the shards miss a fault that the unsharded
run finds.
"""
from pathlib import Path

import zoo
from common import flag_parser, run_tilediff, scratch_folder, table_head, table_row


def compare(build: Path, seed: int, mix: list[zoo.Fault], cases: int, shards: int) -> bool:
    """Prints the mix's row, and returns whether the shards found each fault that one run did."""
    folder = build / "tests/zoo"
    campaign = ["fuzz", mix[0].op, "--target", zoo.target_of_mix(folder, mix), "--seed", seed,
                "--cases", cases]
    with scratch_folder() as scratch:
        whole, parts, joined = (scratch / name for name in ("whole", "parts", "joined"))
        run_tilediff(build, [*campaign, "--out", whole])
        for shard in range(shards):
            run_tilediff(build, [*campaign, "--shard", f"{shard}/{shards}", "--out", parts])
        run_tilediff(build, ["corpus", "merge", parts, "--out", joined])
        one, many = ({path.read_bytes() for path in out.glob("*.json")} for out in (whole, joined))
        missed = [fault.name for fault in mix if one - many
                  and zoo.kinds_on_replay(build, whole, fault.target(folder))
                  and not (many and zoo.kinds_on_replay(build, joined, fault.target(folder)))]
    print(table_row(seed, ", ".join(fault.name for fault in mix), len(one & many), len(one - many),
                    len(many - one), ", ".join(missed)), flush=True)
    return not missed


def main() -> int:
    parser = flag_parser(__doc__)
    parser.add_argument("--mixes", type=int, default=20, help="how many to draw")
    parser.add_argument("--size", type=int, default=3, help="faults in each")
    parser.add_argument("--cases", type=int, default=2000, help="the length of each campaign")
    parser.add_argument("--shards", type=int, default=4)
    arguments = parser.parse_args()
    print(table_head("Seed", "Faults", "Same findings", "Only unsharded", "Only sharded",
                     "Faults missed", text_columns=2))
    results = [compare(arguments.build, seed,
                       zoo.draw_mix(seed, arguments.size, without={"history", "unstable"}),
                       arguments.cases, arguments.shards) for seed in range(arguments.mixes)]
    return 0 if all(results) else 1
