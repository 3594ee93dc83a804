"""Measures how many small cases of softmax run in a second, with reference and kernel in Python.

tilediff and its workers share one core. The time is their CPU time, so other load matters little.
Starting up, which is mostly importing, is the time of a short campaign, and is given apart. Exits
with 1 if NumPy runs fewer than 1,000 cases a second, or PyTorch fewer than 300.
"""
import os
import sys
from pathlib import Path

from common import flag_parser, run_tilediff, scratch_folder, table_head, table_row

MODULE = """
import numpy, {library}, tilediff
TENSORS, PROFILE = "{library}", "rows=..8 n=..64"

@tilediff.operator("x[rows, n] -> y[rows, n]")
def softmax(x):
    {body}

@softmax.kernel
def mine(x):
    {body}
"""
BODIES = {"numpy": "e = numpy.exp(x - x.max(-1, keepdims=True)); "
                   "return e / e.sum(-1, keepdims=True)",
          "torch": "return torch.softmax(x, -1)"}
GOALS = {"numpy": 1000, "torch": 300}
SHORT = 10


def cpu_seconds(build: Path, module: Path, python: str, cases: int) -> float:
    report, seconds = run_tilediff(
        build, ["fuzz", "--target", module, "--python", python, "--cases", cases, "--jobs", 1,
                "--out", module.with_suffix("")], [min(os.sched_getaffinity(0))], must_pass=True)
    if report["cases"] != cases:
        raise RuntimeError(f"{report['cases']} cases ran, not {cases}")
    return seconds


def main() -> int:
    parser = flag_parser(__doc__)
    parser.add_argument("--python", default=sys.executable, help="the workers' interpreter")
    parser.add_argument("--cases", type=int, default=10000)
    flags = parser.parse_args()
    print(table_head("Library", "Start, s", "Cases a second", "With the start"))
    is_met = True
    with scratch_folder() as folder:
        for library, body in BODIES.items():
            module = folder / f"softmax_in_{library}.py"
            module.write_text(MODULE.format(library=library, body=body), encoding="utf-8")
            start, whole = (cpu_seconds(flags.build, module, flags.python, cases)
                            for cases in (SHORT, SHORT + flags.cases))
            rate = flags.cases / (whole - start)
            print(table_row(library, f"{start:.1f}", f"{rate:,.0f}", f"{flags.cases / whole:,.0f}"))
            is_met &= rate >= GOALS[library]
    return 0 if is_met else 1
