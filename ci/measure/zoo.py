"""What the scripts that measure finding power share: the fault zoo's list, and running tilediff."""
import argparse
import json
import os
import random
import subprocess
import tempfile
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Fault:
    """An entry of tests/zoo/faults.json."""
    name: str
    op: str
    category: str
    hard: bool
    kinds: list[str]
    deterministic: bool
    description: str
    library: str = "libzoo.so"
    axis: str | None = None
    term: str | None = None
    smallest: int | None = None  # elements of the smallest failing case known

    def target(self, folder: Path) -> str:
        """The value of --target, given the folder that holds the zoo's libraries."""
        return f"{folder / self.library}:{self.name}"


@dataclass(frozen=True)
class Outcome:
    """One campaign. `cases` and `seconds` run up to the finding, or to the end if there is none;
    `cpu_seconds` covers the whole process tree, minimising included."""
    fault: str
    seed: int
    found: bool
    kind: str | None
    right_kind: bool
    cases: int
    seconds: float
    cpu_seconds: float
    message: str
    elements: int = 0  # of the minimised case
    minimise_seconds: float = 0
    replays: bool = False  # the saved case fails again, as the same kind


def load_faults(names: Sequence[str] = ()) -> list[Fault]:
    """The faults that have one of these names, operators or classes; all if none is given."""
    entries = json.loads((ROOT / "tests/zoo/faults.json").read_text(encoding="utf-8"))
    faults = [Fault(category=entry.pop("class"), **entry) for entry in entries]
    unknown = set(names).difference(*((f.name, f.op, f.category) for f in faults))
    if unknown:
        raise ValueError(f"no such fault, operator or class: {', '.join(sorted(unknown))}")
    return [f for f in faults if not names or {f.name, f.op, f.category} & set(names)]


def draw_mix(seed: int, size: int, without: Collection[str] = ()) -> list[Fault]:
    """Faults of one operator that give the same result on every run, and none of those kinds."""
    chance = random.Random(seed)
    faults = [f for f in load_faults() if f.deterministic and f.library == "libzoo.so"
              and set(f.kinds).isdisjoint(without)]
    op = chance.choice(sorted({fault.op for fault in faults}))
    return chance.sample([fault for fault in faults if fault.op == op], size)


def target_of_mix(folder: Path, mix: Iterable[Fault]) -> str:
    return f"{folder / 'libzoo.so'}:{'+'.join(fault.name for fault in mix)}"


def run_tilediff(build: Path, arguments: Iterable[object],
                 core: int | None = None) -> tuple[dict[str, Any], float]:
    """Runs a command with --json, on one core if given. Returns its report and its CPU time."""
    pin = [] if core is None else ["taskset", "--cpu-list", str(core)]
    command = [*pin, str(build / "tilediff"), *map(str, arguments), "--json"]
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        with subprocess.Popen(command, stdout=output, stderr=errors) as process:
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode not in (0, 1):
            raise RuntimeError(f"{' '.join(command)} exited with {process.returncode}: "
                               + errors.read().decode(errors="replace"))
        return json.load(output), usage.ru_utime + usage.ru_stime


def kinds_on_replay(build: Path, case: str, target: str) -> list[str]:
    report, _ = run_tilediff(build, ["replay", case, "--target", target])
    return [finding["kind"] for finding in report["findings"]]


def hunt(build: Path, fault: Fault, seed: int, flags: Sequence[str], *,
         library: Path | None = None, core: int | None = None, replay: bool = False) -> Outcome:
    """Fuzzes the fault's operator up to the first finding. `flags` bound the search, and `library`
    is another build of libzoo.so."""
    target = fault.target(build / "tests/zoo")
    if library and fault.library == "libzoo.so":
        target = f"{library}:{fault.name}"
    with tempfile.TemporaryDirectory() as out:
        report, cpu_seconds = run_tilediff(build, [
            "fuzz", fault.op, "--target", target, "--fail-fast", "--seed", seed, "--out", out,
            *flags], core)
        if not report["findings"]:
            return Outcome(fault.name, seed, False, None, False, report["cases"],
                           report["seconds"], cpu_seconds, "")
        finding = report["findings"][0]
        replays = replay and kinds_on_replay(build, finding["case"], target) == [finding["kind"]]
    return Outcome(fault.name, seed, True, finding["kind"], finding["kind"] in fault.kinds,
                   finding["index"] + 1, finding["seconds"], cpu_seconds,
                   f"{finding['words']}: {finding['message']}", finding["elements"],
                   report["seconds"] - finding["seconds"], replays)


def flag_parser(description: str | None) -> argparse.ArgumentParser:
    """A parser that has --build."""
    parser = argparse.ArgumentParser(description=description, allow_abbrev=False)
    parser.add_argument("--build", type=lambda path: Path(path).resolve(), default=ROOT / "build",
                        help="a build with -DTILEDIFF_TESTS=ON")
    return parser
