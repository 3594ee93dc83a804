"""Follows docs/adding-an-operator.md on a scratch copy of the tree, and checks the outcome.

The copy is built with UBSan, since a role that the new schema lacks shows as an index of -1.
That takes about a minute of CPU, so ci/test leaves it out.
"""
import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
GUIDE = ROOT / "docs/adding-an-operator.md"
MODULE = "docs/examples/sum_pool1d/module.py"
OP = "sum_pool1d"


def require(holds: object, demand: str, evidence: object = "") -> None:
    if not holds:
        raise RuntimeError(f"{demand}\n{evidence}")


def run(*command: object, status: int = 0, folder: Path) -> str:
    result = subprocess.run([str(word) for word in command], cwd=folder, capture_output=True,
                            encoding="utf-8", errors="replace")
    require(result.returncode == status,
            f"{' '.join(map(str, command))} exited with {result.returncode}, not {status}",
            result.stdout + result.stderr)
    return result.stdout


def blocks(language: str) -> str:
    text = GUIDE.read_text(encoding="utf-8")
    return "".join(re.findall(rf"^```{language}\n(.*?)^```$", text, re.M | re.S))


class Scratch:
    def __init__(self, tree: Path) -> None:
        self.tree = tree

    def run(self, *command: object, status: int = 0) -> str:
        return run(*command, status=status, folder=self.tree)

    def report(self, *arguments: object, status: int = 0,
               program: Path = Path("build/tilediff")) -> Any:
        return json.loads(self.run(program, *arguments, "--json", status=status))

    def follow_the_guide(self) -> None:
        for entry in ROOT.iterdir():
            if entry.is_file():
                shutil.copy(entry, self.tree)
            elif not re.fullmatch(r"\..*|build.*|shared|tilediff-out", entry.name):
                shutil.copytree(entry, self.tree / entry.name)
        self.run("cmake", "-S", ".", "-B", "build", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=None",
                 "-DCMAKE_C_COMPILER=gcc", "-DTILEDIFF_SANITIZE=undefined,bounds-strict",
                 "-DTILEDIFF_ENGINES=OFF", "-DTILEDIFF_WERROR=ON")
        script = re.sub(r"^(.*?) +# exits with (\d)$",
                        r"status=0; \1 || status=$?; test $status = \2", blocks("sh"), flags=re.M)
        printed = self.run("bash", "-exc", script)
        require(set(blocks("text").splitlines()) <= set(printed.splitlines()),
                "the guide must quote what is printed", printed)
        require(OP in (self.tree / "found/report.html").read_text(encoding="utf-8"),
                "the report must name the operator")

    def fuzz_a_faulty_module(self) -> None:
        source = (self.tree / MODULE).read_text()
        (self.tree / "mine.py").write_text(source.replace('"constant"', '"edge"'))
        [finding] = self.report("fuzz", "--target", "mine.py", "--cases", 500, "--fail-fast",
                                status=1)["findings"]
        require(finding["kind"] == "wrong-value" and "size=1 kernel=2 " in finding["words"] and
                "pad" in finding["matters"], "a wrong pad must be minimised and named", finding)
        self.run("build/tilediff", "minimise", finding["case"], "--target", "mine.py",
                 "--emit", "pytest", "-o", "test_mine.py", status=1)
        self.run(sys.executable, "-B", "-m", "pytest", "test_mine.py", status=1)
        (self.tree / "mine.py").write_text(source)
        self.run(sys.executable, "-B", "-m", "pytest", "test_mine.py")

    def export_and_check(self) -> None:
        device = ("import json, pathlib, sys, numpy as np, mine\n"
                  "for path in pathlib.Path('out').glob('*/case.json'):\n"
                  "    params = json.loads(path.read_text())['params']\n"
                  "    y = mine.sum_pool1d(np.load(path.with_name('x.npy')), params['kernel'],\n"
                  "                        params['stride'], params['pad'])\n"
                  "    np.save(path.with_name('y.npy'), y * np.float32(sys.argv[1]))\n")
        self.report("export", "out", OP, "--cases", 30)
        for factor, status in [(1, 0), (2, 1)]:
            self.run(sys.executable, "-B", "-c", device, factor)
            require(self.report("check", "out", status=status)["cases"] == 30,
                    "check must judge every case")

    def compare_seeds(self, original: Path) -> None:
        """The cases of a named operator, and the mix of a campaign on opt, stay as they were."""
        ops = [op["name"] for op in self.report("ops", program=original)["ops"]]
        outcomes = []
        for name, program in [("before", original), ("after", Path("build/tilediff"))]:
            self.report("export", name, *ops, "--cases", 100, program=program)
            tallies = self.report("fuzz", "--cases", 200, "--timeout", "60s", program=program)
            cases = [file.read_text() for file in sorted(self.tree.glob(f"{name}/*/case.json"))]
            mix = {op: tally["classes"] for op, tally in tallies["coverage"].items()}
            outcomes.append((cases, mix))
        require(outcomes[0][0] and outcomes[0] == outcomes[1], "seeds must give the same cases")

    def run_tests(self, pattern: str) -> None:
        self.run("cmake", "-S", ".", "-B", "build-tests", "-G", "Ninja", "-DTILEDIFF_TESTS=ON")
        self.run("cmake", "--build", "build-tests")
        self.run("ctest", "--test-dir", "build-tests", "--parallel", 2, "--output-on-failure",
                 "--no-tests=error", "-R", pattern)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build",
                        help="holds tilediff without the operator")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder for the copy")
    parser.add_argument("--tests", nargs="?", const=".", metavar="REGEX",
                        help="also build and run the tests, or those that match; takes minutes")
    options = parser.parse_args()
    try:
        original = (options.build / "tilediff").resolve(strict=True)
        with tempfile.TemporaryDirectory() as temporary:
            scratch = Scratch(options.keep or Path(temporary, "tree"))
            scratch.tree.mkdir()
            scratch.follow_the_guide()
            scratch.fuzz_a_faulty_module()
            scratch.export_and_check()
            scratch.compare_seeds(original)
            if options.tests:
                scratch.run_tests(options.tests)
    except (OSError, RuntimeError) as error:
        print(f"new-operator: {error}", file=sys.stderr)
        return 1
    print(f"new-operator: {OP} works as the guide says")
    return 0
