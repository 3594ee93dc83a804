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
import tempfile
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import mutation
from mutation import Mutant

Result = dict[str, Any]

GOAL = 0.95
LABELS = {  # A miss changes a valid case's result, or leaves an array's bounds.
    "miss": "a real miss",
    "checker": "weakens the hazard checker or a declaration",
    "equivalent": "equivalent",
    "speed": "changes only tiles, speed or spare room",
    "text": "changes only a path's name or a message",
    "unreached": "in code that no valid case of a campaign runs",
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=mutation.ROOT / "build")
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
                        default=mutation.ROOT / "ci/measure/mutant-survivors.json")
    options = parser.parse_args()
    options.work = (options.work or options.build / "mutants").resolve()
    return options


class Experiment:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        options.work.mkdir(parents=True, exist_ok=True)
        self.shop = mutation.Workshop(options.work)
        self.file = options.work / f"results-{options.seed}.json"
        saved = json.loads(self.file.read_text()) if self.file.exists() else {}
        self.results: dict[str, Result] = {
            key: result for key, result in saved.items()
            if not any(text in key for text in options.again)}
        self.limits = [f"--cases {n}" for n in options.cases or []] or [f"--time {options.time}"]
        self.lock = threading.Lock()

    def campaign(self, library: Path, operators: list[str], limit: str) -> Result:
        with tempfile.TemporaryDirectory(dir=self.options.work) as out:
            run = subprocess.run(
                ["prlimit", f"--as={self.options.memory << 20}", "--core=0",
                 self.options.build.resolve() / "tilediff", "fuzz", *operators, "--target", library,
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
        units = self.shop.affected(Path("opt", mutant.file), quick)
        library = self.options.work / f"{mutation.digest(mutant.key, units, self.shop.objects)}.so"
        if not library.exists():
            with tempfile.TemporaryDirectory(dir=self.options.work) as scratch:
                if reason := self.shop.build(mutant, Path(scratch), quick):
                    return {"redrawn": reason}
                Path(scratch, "mutant.so").rename(library)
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
        reach: Counter[tuple[str, ...]] = Counter()
        for mutant in mutants:
            if "caught" in (result := self.results[mutant.key]):
                reach |= Counter({tuple(mutant.operators): result["cases"]})
        for operators, cases in reach.items():
            result = self.campaign(self.shop.original, list(operators), f"--cases {cases}")
            if "caught" in result:
                raise RuntimeError(f"opt fails without any mutation: {result['message']}")

    def run(self, pool: ThreadPoolExecutor, trusted: set[str]) -> list[Mutant]:
        """Returns all that were drawn, with those that did not build."""
        options = self.options
        list(pool.map(self.shop.compile_original, self.shop.units))
        self.shop.link_original()
        deck = [mutant for mutant in mutation.draw(self.shop.tree, options.seed)
                if mutant.file.startswith(options.files)]
        drawn: list[Mutant] = []
        while lacking := options.count - sum("redrawn" not in self.results[m.key] for m in drawn):
            batch = deck[len(drawn):len(drawn) + lacking]
            if not batch:
                raise RuntimeError(f"opt/{options.files}* has fewer than {options.count} mutants")
            list(pool.map(self.test, batch, [self.limits[0]] * len(batch)))
            drawn += batch
        doubted = [mutant for mutant in drawn if mutant.key not in trusted]
        for limit in self.limits[1:]:
            list(pool.map(self.test, doubted, [limit] * len(doubted)))
        self.check_original(drawn)
        return drawn


def report(results: dict[str, Result], labels: dict[str, list[str]]) -> bool:
    """Prints the table, and returns whether the goal is met."""
    kinds = Counter(result["caught"] for result in results.values() if "caught" in result)
    redrawn = Counter(result["redrawn"] for result in results.values() if "redrawn" in result)
    survivors = [key for key, result in results.items() if "survived" in result]
    fates = Counter(labels[key][0] if key in labels else "unlabelled" for key in survivors)
    print("| Mutants | Count |\n|---|--:|")
    for kind, count in kinds.most_common():
        print(f"| Caught: `{kind}` | {count} |")
    for label, meaning in {**LABELS, "unlabelled": "not labelled"}.items():
        if fates[label]:
            print(f"| Survived: {meaning} | {fates[label]} |")
    print(f"| All | {kinds.total() + len(survivors)} |\n")
    changing = kinds.total() + fates["miss"] + fates["unlabelled"]
    if changing:
        print(f"Caught {kinds.total()} of {changing} that change behaviour or have no label: "
              f"{kinds.total() / changing:.1%}.")
        strict = changing + fates["checker"] + fates["unreached"]
        print(f"With those in the checker or out of reach as misses, of {strict}: "
              f"{kinds.total() / strict:.1%}.")
    for reason, count in redrawn.items():
        print(f"Redrawn, {reason}: {count}.")
    for key in survivors:
        if labels.get(key, ["miss"])[0] == "miss":
            print(f"- {'Missed' if key in labels else 'Not labelled'}: {key}")
    return kinds.total() >= GOAL * changing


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
    except (OSError, ValueError, RuntimeError) as error:
        print(f"mutants: {error}", file=sys.stderr)
        return 2
    finally:
        pool.shutdown(cancel_futures=True)
    met = report({mutant.key: experiment.results[mutant.key] for mutant in drawn}, labels)
    print(f"This run took {sum(os.times()[:4]):.0f} s of CPU.", file=sys.stderr)
    return 0 if met else 1
