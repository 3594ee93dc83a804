"""Emits a C test for each deterministic fault of the zoo, and checks that it fails with the fault
and passes without it. Exits with 1 if one does not."""
import subprocess
from pathlib import Path

import zoo
from common import ROOT, flag_parser, run_tilediff, scratch_folder


def run_test(test: Path, library: Path, *flags: str) -> subprocess.CompletedProcess[str]:
    """Builds an emitted test against a library, with warnings as errors, and runs it."""
    program = test.with_suffix("")
    subprocess.run(["cc", "-std=c11", "-Wall", "-Wextra", "-Werror", *flags,
                    f"-I{ROOT / 'core/include'}", test, library, "-lm", "-o", program],
                   check=True)
    return subprocess.run([program], capture_output=True, text=True, errors="replace")


def check(build: Path, fault: zoo.Fault, seed: int, folder: Path) -> bool:
    target = fault.target(build / "tests/zoo")
    report, _ = run_tilediff(build, ["fuzz", fault.op, "--target", target, "--fail-fast",
                                     "--seed", seed, "--cases", 100000, "--out", folder])
    if not report["findings"]:
        print(f"BAD {fault.name}: the campaign found nothing")
        return False
    test = folder / "test.c"
    run_tilediff(build, ["minimise", report["findings"][0]["case"], "--target", target,
                         "--emit", "c", "-o", test])
    library = build / "tests/zoo" / fault.library
    faulty = run_test(test, library)
    correct = run_test(test, library, '-DTEST_VARIANT=""')
    good = (faulty.returncode, correct.returncode) == (1, 0)
    verdicts = [line for line in (faulty.stderr + correct.stderr).splitlines() if "FAIL" in line]
    print(f"{'ok ' if good else 'BAD'} {fault.name}: exits with {faulty.returncode}, mended with "
          f"{correct.returncode}; {test.stat().st_size} bytes; {' '.join(verdicts)[:80]}",
          flush=True)
    return good


def main() -> int:
    parser = flag_parser(__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", nargs="+", default=[], help="names, operators or classes")
    arguments = parser.parse_args()
    faults = [fault for fault in zoo.load_faults(arguments.faults) if fault.deterministic]
    good = 0
    for fault in faults:
        with scratch_folder() as folder:
            good += check(arguments.build, fault, arguments.seed, folder)
    print(f"{good} of {len(faults)} tests fail with the fault and pass without it")
    return int(good < len(faults))
