"""Gives random one-token mutants of opt/ to a campaign each, and prints how many are caught.

Results are kept in the --work folder, and a later run with the same folder resumes from them.
Survivors take their labels from ci/measure/mutant-survivors.json; those without one are listed.
Exits with 1 if fewer than 95% are caught, where an unlabelled survivor counts as a miss.
"""
import argparse
import json
import os
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import mutation
from common import ROOT, flag_parser, scratch_folder, table_head, table_row
from mutation import Mutant

Result = dict[str, Any]

MIN_CAUGHT = 0.95
LABELS = {  # A miss changes a valid case's result, or leaves an array's bounds.
    "miss": "a real miss",
    "checker": "weakens the hazard checker or a declaration",
    "equivalent": "equivalent",
    "speed": "changes only tiles, speed or spare room",
    "text": "changes only a path's name or a message",
    "unreached": "in code that no valid case of a campaign runs",
}


def parse_arguments() -> argparse.Namespace:
    parser = flag_parser(__doc__)
    parser.add_argument("--work", type=Path, help="BUILD/mutants by default")
    parser.add_argument("--count", type=int, default=300, help="mutants that build")
    parser.add_argument("--seed", type=int, default=1, help="of the mutants and the campaigns")
    parser.add_argument("--files", default="", help="only paths under opt/ that start so")
    parser.add_argument("--time", default="10s", help="the limit of each campaign")
    parser.add_argument("--cases", type=int, nargs="+",
                        help="limits in cases, instead of --time; survivors go on to the next")
    parser.add_argument("--trust-labels", action="store_true",
                        help="stop at the first limit where a label says that nothing is missed")
    parser.add_argument("--jobs", type=int, default=1, help="mutants at once")
    parser.add_argument("--memory", type=int, default=4096, help="MiB for each process")
    parser.add_argument("--again", metavar="TEXT", nargs="+", default=[],
                        help="forget the results of mutants whose keys contain this")
    parser.add_argument("--labels", type=Path,
                        default=ROOT / "ci/measure/mutant-survivors.json")
    options = parser.parse_args()
    options.work = (options.work or options.build / "mutants").resolve()
    return options


class Experiment:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        options.work.mkdir(parents=True, exist_ok=True)
        self.builder = mutation.Builder(options.work)
        self.file = options.work / f"results-{options.seed}.json"
        saved = json.loads(self.file.read_text()) if self.file.exists() else {}
        self.results: dict[str, Result] = {
            key: result for key, result in saved.items()
            if not any(text in key for text in options.again)}
        self.limits = [f"--cases {n}" for n in options.cases or []] or [f"--time {options.time}"]
        self.lock = threading.Lock()

    def campaign(self, library: Path, operators: list[str], limit: str) -> Result:
        with scratch_folder(self.options.work) as out:
            run = subprocess.run(
                ["prlimit", f"--as={self.options.memory << 20}", "--core=0",
                 self.options.build / "tilediff", "fuzz", *operators, "--target", library,
                 *limit.split(), "--seed", str(self.options.seed), "--jobs", "1", "--fail-fast",
                 "--timeout", "1s", "--json", "--out", out],
                capture_output=True, text=True, errors="replace")
        if run.returncode == 0:
            return {"cases": json.loads(run.stdout)["cases"]}
        if run.returncode == 1:
            finding = json.loads(run.stdout)["findings"][0]
            return {"caught": finding["kind"], "cases": finding["index"] + 1,
                    "message": finding["message"]}
        if run.returncode in (2, 3):  # it does not load, or declines every case
            return {"caught": "unusable", "cases": 1, "message": run.stderr.strip()}
        raise RuntimeError(f"tilediff ended with status {run.returncode}: {run.stderr}")

    def attempt(self, mutant: Mutant, limit: str) -> Result:
        quick = limit != self.limits[-1]
        units = self.builder.affected(Path("opt", mutant.file), quick)
        name = mutation.digest(mutant.key, units, self.builder.objects)
        library = self.options.work / f"{name}.so"
        if not library.exists():
            with scratch_folder(self.options.work) as scratch:
                if reason := self.builder.build(mutant, scratch, quick):
                    return {"redrawn": reason}
                (scratch / "mutant.so").rename(library)
        result = self.campaign(library, mutant.operators, limit)
        if "caught" in result:
            library.unlink()
        return result

    def test(self, mutant: Mutant, limit: str) -> None:
        known = self.results.get(mutant.key, {})
        if "redrawn" in known or "caught" in known or limit in known.get("survived", []):
            return
        try:
            result = self.attempt(mutant, limit)
        except RuntimeError as error:
            raise RuntimeError(f"{mutant.key}: {error}") from error
        verdict = result.get("redrawn") or result.get("caught")
        if not verdict:
            result["survived"] = [*known.get("survived", []), limit]
        with self.lock:
            print(f"{verdict or 'survived'}: line {mutant.line} of {mutant.key}", file=sys.stderr)
            self.results[mutant.key] = result
            self.file.with_suffix(".partial").write_text(json.dumps(self.results, indent=1))
            self.file.with_suffix(".partial").rename(self.file)

    def check_original(self, mutants: list[Mutant]) -> None:
        """A catch counts only if opt itself passes the same cases."""
        most_cases: Counter[tuple[str, ...]] = Counter()
        for mutant in mutants:
            if "caught" in (result := self.results[mutant.key]):
                most_cases |= Counter({tuple(mutant.operators): result["cases"]})
        for operators, cases in most_cases.items():
            result = self.campaign(self.builder.original, list(operators), f"--cases {cases}")
            if "caught" in result:
                raise RuntimeError(f"opt fails without any mutation: {result['message']}")

    def run(self, pool: ThreadPoolExecutor, trusted: set[str]) -> list[Mutant]:
        """Tests --count mutants that build. Returns all that were drawn, built or not."""
        options = self.options
        list(pool.map(self.builder.compile_original, self.builder.units))
        self.builder.link_original()
        candidates = [mutant for mutant in mutation.draw(self.builder.tree, options.seed)
                      if mutant.file.startswith(options.files)]
        drawn: list[Mutant] = []
        while missing := options.count - sum("redrawn" not in self.results[m.key] for m in drawn):
            batch = candidates[len(drawn):len(drawn) + missing]
            if not batch:
                raise RuntimeError(f"opt/{options.files}* has fewer than {options.count} mutants")
            list(pool.map(self.test, batch, [self.limits[0]] * len(batch)))
            drawn += batch
        untrusted = [mutant for mutant in drawn if mutant.key not in trusted]
        for limit in self.limits[1:]:
            list(pool.map(self.test, untrusted, [limit] * len(untrusted)))
        self.check_original(drawn)
        return drawn


def report(results: dict[str, Result], labels: dict[str, list[str]]) -> bool:
    """Prints the table, and returns whether enough of the mutants were caught."""
    kinds = Counter(result["caught"] for result in results.values() if "caught" in result)
    redrawn = Counter(result["redrawn"] for result in results.values() if "redrawn" in result)
    survivors = [key for key, result in results.items() if "survived" in result]
    by_label = Counter(labels[key][0] if key in labels else "unlabelled" for key in survivors)
    print(table_head("Mutants", "Count"))
    for kind, count in kinds.most_common():
        print(table_row(f"Caught: `{kind}`", count))
    for label, meaning in {**LABELS, "unlabelled": "not labelled"}.items():
        if by_label[label]:
            print(table_row(f"Survived: {meaning}", by_label[label]))
    print(table_row("All", kinds.total() + len(survivors)), end="\n\n")
    changing = kinds.total() + by_label["miss"] + by_label["unlabelled"]
    if changing:
        print(f"Caught {kinds.total()} of {changing} that change behaviour or have no label: "
              f"{kinds.total() / changing:.1%}.")
        strict = changing + by_label["checker"] + by_label["unreached"]
        print(f"With those in the checker or out of reach as misses, of {strict}: "
              f"{kinds.total() / strict:.1%}.")
    for reason, count in redrawn.items():
        print(f"Redrawn, {reason}: {count}.")
    for key in survivors:
        if labels.get(key, ["miss"])[0] == "miss":
            print(f"- {'Missed' if key in labels else 'Not labelled'}: {key}")
    return kinds.total() >= MIN_CAUGHT * changing


def main() -> int:
    options = parse_arguments()
    pool = ThreadPoolExecutor(options.jobs)
    try:
        labels = json.loads(options.labels.read_text())
        if unknown := {label for label, _ in labels.values()} - set(LABELS):
            raise ValueError(f"{options.labels} has unknown labels: {', '.join(sorted(unknown))}")
        if not (options.build / "tilediff").exists():
            raise ValueError(f"{options.build} holds no tilediff; build it, or give --build")
        experiment = Experiment(options)
        drawn = experiment.run(pool, {key for key, (label, _) in labels.items()
                                      if options.trust_labels and label != "miss"})
    finally:
        pool.shutdown(cancel_futures=True)
    met = report({mutant.key: experiment.results[mutant.key] for mutant in drawn}, labels)
    print(f"This run took {sum(os.times()[:4]):.0f} s of CPU.", file=sys.stderr)
    return 0 if met else 1
