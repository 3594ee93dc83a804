"""Runs a baseline against one variant of a plug-in, in a child process."""
import json
import os
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import hypothesis
import numpy as np

from baselines.case import Case, decode, drawn_cases, encode, lay_out, make_inputs, round_cases
from baselines.plugin import OK, UNSUPPORTED, Plugin
from baselines.reference import REFERENCES

# torch.testing's defaults. Only the absolute one is loosened, since the errors come from sums.
RTOL = {"f32": 1.3e-6, "f16": 1e-3, "bf16": 1.6e-2, "i32": 0}
ATOL = 1e-5
CORRECT = ""  # the zoo's variant without a fault


class Stop(BaseException):
    """Not an Exception, which Hypothesis would catch and replay."""


def atol_needed(plugin: Plugin, case: Case) -> float:
    """The least absolute tolerance under which the case passes."""
    inputs = make_inputs(case)
    wanted = REFERENCES[case.op](case, {name: decode(array) for name, array in inputs.items()})
    blank = {name: encode(np.full(want.shape, -2**31 if case.dtype == "i8" else np.nan),
                          case.type_of(name)) for name, want in wanted.items()}
    placed, outputs = lay_out(case, inputs, True), lay_out(case, blank, False)
    before = [array.tobytes() for array in placed.values()]
    status = plugin.run(case, placed, outputs)
    if status == UNSUPPORTED:
        return 0
    if status != OK or before != [array.tobytes() for array in placed.values()]:
        return np.inf
    worst = float(np.max([
        (abs(decode(outputs[name]) - want) - RTOL[case.type_of(name)] * abs(want)).max()
        for name, want in wanted.items()]))
    return np.inf if np.isnan(worst) else worst


@dataclass
class Search:
    baseline: str  # "round" or "hypothesis"
    library: Path
    op: str
    seed: int
    seconds: float
    most_cases: int = 10**9
    atol: dict[str, float] = field(default_factory=dict)

    def each_case(self, check: Callable[[Case], bool]) -> dict[str, Any]:
        """Goes on until a check fails or the budget is spent."""
        result: dict[str, Any] = {"found": False, "cases": 0}

        def test(case: Case) -> None:
            result["cases"] += 1
            if not check(case):
                result.update(found=True, how=repr(case))
            if (result["found"] or result["cases"] >= self.most_cases
                    or time.process_time() > self.seconds):
                raise Stop

        settings = hypothesis.settings(max_examples=10**9, deadline=None, database=None,
                                       phases=[hypothesis.Phase.generate],
                                       suppress_health_check=list(hypothesis.HealthCheck))
        try:
            if self.baseline == "round":
                for case in round_cases(self.op):
                    test(case)
            else:
                hypothesis.seed(self.seed)(settings(hypothesis.given(drawn_cases(self.op))(test)))()
        except Stop:
            pass
        return result

    def tolerance(self, case: Case) -> float:
        return self.atol.get(f"{case.dtype} to {case.type_of('y')}", ATOL)

    def loosen(self, correct: Plugin, case: Case) -> bool:
        """Doubles the tolerance until the correct kernel passes."""
        needed = atol_needed(correct, case)
        if needed > 1 or (case.dtype == "i8" and needed > 0):
            raise RuntimeError(f"the correct kernel is off by {needed} on {case}")
        while self.tolerance(case) < needed:
            self.atol[f"{case.dtype} to {case.type_of('y')}"] = 2 * self.tolerance(case)
        return True

    def calibrate(self) -> dict[str, Any]:
        plugin = Plugin(self.library, CORRECT)
        return {**self.each_case(lambda case: self.loosen(plugin, case)), "atol": self.atol}

    def hunt(self, fault: str) -> dict[str, Any]:
        """A mismatch counts only if it outlasts a tolerance that the correct kernel meets too."""
        sound, faulty = Plugin(self.library, CORRECT), Plugin(self.library, fault)

        def check(case: Case) -> bool:
            needed = atol_needed(faulty, case)
            if self.tolerance(case) < needed < np.inf:
                self.loosen(sound, case)
            return needed <= self.tolerance(case)

        return self.each_case(check)


def in_child(work: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """Forks, and adds the child's CPU seconds to its result. Dying without one is a finding."""
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        try:
            answer = work()
        except Exception:
            answer = {"error": traceback.format_exc()}
        os.write(writer, json.dumps(answer).encode())
        os._exit(0)
    os.close(writer)
    with open(reader, "rb") as pipe:
        text = pipe.read()
    _, status, usage = os.wait4(child, 0)
    result = json.loads(text) if text else {"found": True, "cases": None,
                                            "how": f"died with status {status}"}
    if "error" in result:
        raise RuntimeError(result["error"])
    return {**result, "seconds": usage.ru_utime + usage.ru_stime}
