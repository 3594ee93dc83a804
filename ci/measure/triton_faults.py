"""Runs docs/examples/triton_kernels.py as it is, and with each of six planted faults.

The example must pass. Each fault must give one finding, of the right kind, within a minute.
"""
import sys

from common import ROOT, flag_parser, run_tilediff, scratch_folder, table_head, table_row

EXAMPLE = ROOT / "docs/examples/triton_kernels.py"
MAX_SECONDS = 60

# The operator, the fault, the example's text, its replacement, and the kind of finding.
VARIANTS = [
    ("row_softmax", "none", "", "", ""),
    ("row_softmax", "load mask", "columns < n, other", "columns <= n, other", "out-of-bounds"),
    ("row_softmax", "store mask", "mask=columns < n)", "mask=columns <= n)", "out-of-bounds"),
    ("row_softmax", "`other=`", 'other=-float("inf")', "other=0.0", "wrong-value"),
    ("product", "none", "", "", ""),
    ("product", "load mask", "(i < m) & (p[None, :] < k)", "p[None, :] < k", "out-of-bounds"),
    ("product", "store mask", "(i < m) & (j < n))", "(i < m) & (j < n - 1))", "unwritten"),
    ("product", "`other=`", "other=0.0", "other=1.0", "wrong-value"),
]


def main() -> int:
    parser = flag_parser(__doc__)
    parser.add_argument("--python", default=sys.executable,
                        help="an interpreter with PyTorch and Triton (see docs/triton.md)")
    parser.add_argument("--cases", type=int, default=300, help="for each campaign")
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    source, status = EXAMPLE.read_text(encoding="utf-8"), 0
    print(table_head("Kernel", "Fault", "Findings", "Seconds", "CPU seconds", text_columns=3))
    for op, fault, old, new, kind in VARIANTS:
        if old not in source:
            raise ValueError(f"the example no longer has {old}")
        with scratch_folder() as folder:
            (folder / EXAMPLE.name).write_text(source.replace(old, new), encoding="utf-8")
            report, cpu = run_tilediff(flags.build, [
                "fuzz", op, "--target", folder / EXAMPLE.name, "--python", flags.python,
                "--cases", flags.cases, "--seed", flags.seed, "--out", folder / "out"])
        findings = report["findings"]
        is_right = ([finding["kind"] for finding in findings] == ([kind] if kind else [])
                    and report["seconds"] < MAX_SECONDS and not report["declined"])
        found = "; ".join(f"`{each['kind']}`: {each['message']}" for each in findings) or "none"
        print(table_row(op, fault, found + ("" if is_right else " (WRONG)"),
                        f"{report['seconds']:.0f}", f"{cpu:.0f}"), flush=True)
        status |= not is_right
    return status
