"""Replays the corpus in a coverage build, and reports on the lines of opt/ and ref/.

corpus/models is left out: its layers take minutes without optimisation.
"""
import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build-coverage"
COUNTS = BUILD / "counts"
# Workers end by SIGKILL, so their counters must live in the file: %c, which needs relocation.
# Without NDEBUG, llvm-cov 14 counts the line after an assert as never run.
FLAGS = ("-fprofile-instr-generate -fcoverage-mapping -mllvm -runtime-counter-relocation "
         "-Wno-unused-command-line-argument -Dalways_inline=unused -DOPT_ROLLED=1 -DNDEBUG")

Lines = dict[tuple[str, int], bool]


def run(*command: str | Path, check: bool = True) -> subprocess.CompletedProcess[str]:
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True,
                            env={**os.environ, "LLVM_PROFILE_FILE": f"{COUNTS}/%m%c.profraw"})
    if check and result.returncode != 0:
        sys.exit(f"coverage: {command[0]} failed\n{result.stdout}{result.stderr}")
    return result


def llvm(tool: str) -> str:
    return run("clang", f"-print-prog-name={tool}").stdout.strip()


def measure(programs: list[Path]) -> Lines:
    """Whether each line has run so far. A header's line counts once, whatever includes it."""
    merged = BUILD / "counts.profdata"
    run(llvm("llvm-profdata"), "merge", "-sparse", "-o", merged, *COUNTS.iterdir())
    report = run(llvm("llvm-cov"), "export", "-format=lcov", f"-instr-profile={merged}",
                 programs[0], *(f"-object={program}" for program in programs[1:])).stdout
    lines: Lines = {}
    file = ""
    for record in report.splitlines():
        key, _, value = record.partition(":")
        if key == "SF":
            file = os.path.relpath(BUILD / value, ROOT)
        elif key == "DA" and file.startswith(("opt/", "ref/")):
            number, count = value.split(",")
            lines[file, int(number)] = count != "0"
    return lines


def files_that_cannot_run() -> set[str]:
    return {str(path.relative_to(ROOT)) for path in (ROOT / "opt/simd/isa").iterdir()
            if "cannot run" in run(BUILD / "tilediff", "targets", f"opt:{path.stem}",
                                   check=False).stderr}


def share(lines: Lines) -> float:
    return 100 * sum(lines.values()) / len(lines)


def print_row(label: str, lines: Lines) -> None:
    print(f"| {label} | {sum(lines.values()):,} of {len(lines):,} | {share(lines):.1f}% |")


def print_missed(lines: Lines, tested: Lines) -> None:
    texts = {file: (ROOT / file).read_text().splitlines() for file in {file for file, _ in lines}}
    for (file, number), reached in sorted(lines.items()):
        if not reached:
            mark = " (unit tests only)" if tested.get((file, number)) else ""
            print(f"{file}:{number}:{mark} {texts[file][number - 1].strip()}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--unit-tests", action="store_true", help="add a row with opt's unit tests")
    parser.add_argument("--least", type=float, default=0, metavar="PERCENT",
                        help="fail if the corpus covers less of all of opt/ and ref/")
    arguments = parser.parse_args()

    tests = [path.relative_to(ROOT / "tests") for path in ROOT.glob("tests/opt/**/test_*.c")]
    programs = [BUILD / "tilediff"]
    if arguments.unit_tests:
        programs += [BUILD / "tests" / test.parent / "_".join(test.with_suffix("").parts)
                     for test in sorted(tests)]
    run("cmake", "-S", ROOT, "-B", BUILD, "-G", "Ninja", "-DCMAKE_C_COMPILER=clang",
        "-DCMAKE_BUILD_TYPE=None", "-DTILEDIFF_TESTS=ON", f"-DCMAKE_C_FLAGS={FLAGS}")
    run("cmake", "--build", BUILD, "--target", *(program.name for program in programs))
    left_out = files_that_cannot_run()
    shutil.rmtree(COUNTS, ignore_errors=True)

    folders = sorted(path for path in (ROOT / "corpus").iterdir() if path.name != "models")
    run(programs[0], "replay", "--timeout", "5m", *folders)
    lines = {line: ran for line, ran in measure(programs[:1]).items() if line[0] not in left_out}
    tested: Lines = {}
    if arguments.unit_tests:
        for program in programs[1:]:
            run(program)
        tested = measure(programs)
    print_missed(lines, tested)
    print(f"\nLeft out, as they cannot run here: {', '.join(sorted(left_out)) or 'none'}\n")
    print("| What ran, and where | Lines | Share |\n|---|---|---|")
    print_row("The corpus, in all of `opt/` and `ref/`", lines)
    print_row("The corpus, outside `opt/pipe/`",
              {line: ran for line, ran in lines.items() if not line[0].startswith("opt/pipe/")})
    if arguments.unit_tests:
        print_row("The corpus and `opt`'s unit tests, in all of `opt/` and `ref/`",
                  {line: ran or tested.get(line, False) for line, ran in lines.items()})
    return int(share(lines) < arguments.least)
