"""Reads the list of the faults planted in tests/zoo, and runs campaigns on them."""
import json
import random
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from common import ROOT, run_tilediff, scratch_folder

MIXED_OPS = ("conv2d", "conv3d", "deform_conv2d", "ms_deform_attn", "reflection_pad3d_grad")


@dataclass(frozen=True)
class Fault:
    """An entry of tests/zoo/faults.json."""
    name: str
    op: str
    category: str
    hard: bool
    kinds: list[str]  # the kinds of finding that describe it rightly
    deterministic: bool
    description: str
    library: str = "libzoo.so"
    axis: str | None = None
    term: str | None = None
    smallest: int | None = None  # elements of the smallest failing case known
    large: bool = False  # needs several large quantities at once, or a real layer's size
    # A failing case, without its `op`. Each large fault has one.
    example: dict[str, Any] = field(default_factory=dict, compare=False)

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


def load_faults(names: Sequence[str] = (), *, large: bool = False) -> list[Fault]:
    """The faults that have one of these names, operators or classes; all if none is given.

    Large faults take seconds to find, so they come only with `large`, by their own names, or by
    the name "large". The name "small" gives all the others.
    """
    entries = json.loads((ROOT / "tests/zoo/faults.json").read_text(encoding="utf-8"))
    faults = [Fault(category=entry.pop("class"), **entry) for entry in entries]

    def names_of(fault: Fault) -> set[str]:
        shared = {fault.op, fault.category} if large or not fault.large else set()
        return {fault.name, "large" if fault.large else "small", *shared}

    unknown = set(names).difference(*map(names_of, faults))
    if unknown:
        raise ValueError(f"no such fault, operator or class: {', '.join(sorted(unknown))}")
    if not names:
        return [fault for fault in faults if large or not fault.large]
    return [fault for fault in faults if names_of(fault) & set(names)]


def draw_mix(seed: int, size: int, without: Collection[str] = (),
             ops: Collection[str] = MIXED_OPS) -> list[Fault]:
    """Draws deterministic faults of one of `ops`, but none that shows as a kind in `without`."""
    chance = random.Random(seed)
    faults = [f for f in load_faults() if f.deterministic and f.library == "libzoo.so"
              and f.op in ops and set(f.kinds).isdisjoint(without)]
    op = chance.choice(sorted({fault.op for fault in faults}))
    return chance.sample([fault for fault in faults if fault.op == op], size)


def target_of_mix(folder: Path, mix: Iterable[Fault]) -> str:
    return f"{folder / 'libzoo.so'}:{'+'.join(fault.name for fault in mix)}"


def kinds_on_replay(build: Path, case: Path | str, target: str) -> list[str]:
    report, _ = run_tilediff(build, ["replay", case, "--target", target])
    return [finding["kind"] for finding in report["findings"]]


def hunt(build: Path, fault: Fault, seed: int, flags: Sequence[str], *,
         library: Path | None = None, cores: Sequence[int] = (),
         replay: bool = False) -> Outcome:
    """Fuzzes the fault's operator up to the first finding. `flags` bound the search, and `library`
    is another build of libzoo.so."""
    target = fault.target(build / "tests/zoo")
    if library and fault.library == "libzoo.so":
        target = f"{library}:{fault.name}"
    with scratch_folder() as out:
        report, cpu_seconds = run_tilediff(build, [
            "fuzz", fault.op, "--target", target, "--fail-fast", "--seed", seed, "--out", out,
            *flags], cores)
        if not report["findings"]:
            return Outcome(fault.name, seed, False, None, False, report["cases"],
                           report["seconds"], cpu_seconds, "")
        finding = report["findings"][0]
        replays = replay and kinds_on_replay(build, finding["case"], target) == [finding["kind"]]
    return Outcome(fault.name, seed, True, finding["kind"], finding["kind"] in fault.kinds,
                   finding["index"] + 1, finding["seconds"], cpu_seconds,
                   f"{finding['words']}: {finding['message']}", finding["elements"],
                   report["seconds"] - finding["seconds"], replays)
