"""Replays the corpus in a coverage build, and reports on the lines of opt/ and ref/.

corpus/models is left out: its layers take minutes without optimisation.
"""
import argparse
import os
import shutil
import subprocess
from pathlib import Path

from common import ROOT, cmake_build, output_of, table_head, table_row

BUILD = ROOT / "build-coverage"
COUNTS = BUILD / "counts"
# Workers end by SIGKILL and cannot save their counters. So the counters are mapped to the file,
# which takes %c in its name and the flag for relocation.
# Without NDEBUG, llvm-cov 14 counts the line after an assert as never run.
FLAGS = ("-fprofile-instr-generate -fcoverage-mapping -mllvm -runtime-counter-relocation "
         "-Wno-unused-command-line-argument -Dalways_inline=unused -DOPT_ROLLED=1 -DNDEBUG")

Lines = dict[tuple[str, int], bool]  # whether a line has run, by its file and number


def llvm(tool: str) -> str:
    return output_of("clang", f"-print-prog-name={tool}").strip()


def measure(programs: list[Path]) -> Lines:
    """Whether each line has run so far. A header's line counts once, whatever includes it."""
    merged = BUILD / "counts.profdata"
    output_of(llvm("llvm-profdata"), "merge", "-sparse", "-o", merged, *COUNTS.iterdir())
    report = output_of(llvm("llvm-cov"), "export", "-format=lcov", f"-instr-profile={merged}",
                       programs[0], *(f"-object={program}" for program in programs[1:]))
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
            if "cannot run" in subprocess.run([BUILD / "tilediff", "targets", f"opt:{path.stem}"],
                                              capture_output=True, text=True).stderr}


def share(lines: Lines) -> float:
    return 100 * sum(lines.values()) / len(lines)


def print_row(label: str, lines: Lines) -> None:
    print(table_row(label, f"{sum(lines.values()):,} of {len(lines):,}", f"{share(lines):.1f}%"))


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
    os.chdir(ROOT)  # the unit tests name their files from here
    os.environ["LLVM_PROFILE_FILE"] = f"{COUNTS}/%m%c.profraw"
    cmake_build(BUILD, [program.name for program in programs], "-GNinja", "-DCMAKE_BUILD_TYPE=None",
                "-DCMAKE_C_COMPILER=clang", "-DTILEDIFF_TESTS=ON", f"-DCMAKE_C_FLAGS={FLAGS}")
    left_out = files_that_cannot_run()
    shutil.rmtree(COUNTS, ignore_errors=True)

    folders = sorted(path for path in (ROOT / "corpus").iterdir() if path.name != "models")
    output_of(programs[0], "replay", "--timeout", "5m", *folders)
    lines = {line: ran for line, ran in measure(programs[:1]).items() if line[0] not in left_out}
    tested: Lines = {}
    if arguments.unit_tests:
        for program in programs[1:]:
            output_of(program)
        tested = measure(programs)
    print_missed(lines, tested)
    print(f"\nLeft out, as they cannot run here: {', '.join(sorted(left_out)) or 'none'}\n")
    print(table_head("What ran, and where", "Lines", "Share"))
    print_row("The corpus, in all of `opt/` and `ref/`", lines)
    print_row("The corpus, outside `opt/pipe/`",
              {line: ran for line, ran in lines.items() if not line[0].startswith("opt/pipe/")})
    if arguments.unit_tests:
        print_row("The corpus and `opt`'s unit tests, in all of `opt/` and `ref/`",
                  {line: ran or tested.get(line, False) for line, ran in lines.items()})
    return int(share(lines) < arguments.least)
