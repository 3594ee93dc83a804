"""Draws one-token mutants of opt/, and builds each as a plug-in."""
import dataclasses
import hashlib
import os
import platform
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from common import ROOT

SWAPS = {
    "+": ["-"], "-": ["+"], "*": ["+", "/"], "/": ["*", "%"], "%": ["/"],
    "+=": ["-=", "="], "-=": ["+=", "="], "*=": ["+=", "="], "/=": ["*="], "%=": ["/="],
    "|=": ["&=", "="], "&=": ["|="], "++": ["--"], "--": ["++"],
    "<<": [">>"], ">>": ["<<"], "&": ["|"], "|": ["&"], "^": ["|"],
    "&&": ["||"], "||": ["&&"], "!": [""], "~": [""], "true": ["false"], "false": ["true"],
    "<": ["<=", ">"], "<=": ["<", ">="], ">": [">=", "<"], ">=": [">", "<="],
    "==": ["!="], "!=": ["=="],
}
NOT_CODE = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
                      r"|^#\s*(?!define)[^\n]*", re.DOTALL | re.MULTILINE)
TOKEN = re.compile(r"\d(?:[eEpP][-+]|[\w.])*|\w+|->|\+\+|--|&&|\|\||(?:<<|>>|[-+*/%&|^<>=!])=?|~")
INTEGER = re.compile(r"(0x[0-9a-f]+|\d+)([ul]*)", re.IGNORECASE)

# Rolled loops at -O1 compile several times faster than the product does, and compute the same.
COMPILE = ["cc", "-c", "-pipe", "-std=c11", "-O1", "-w", "-fPIC", "-fvisibility=hidden",
           "-ffp-contract=off", "-fno-math-errno", "-Wno-psabi", "-D_GNU_SOURCE", "-DOPT_ROLLED=1",
           '-DOPT_VERSION="mutant"', "-I.", "-Icore/include"]
ISA_FLAGS = {"avx2": ["avx2", "fma", "f16c"], "avx512": ["avx512f", "avx512bw"]}
ISA_MACHINES = {"avx2": "x86_64", "avx512": "x86_64", "neon": "aarch64"}

CONVOLUTIONS = ["conv2d", "conv3d", "deform_conv2d"]
OPERATORS = [  # By the start of a file's path. Any other file serves every operator.
    (r"conv2d/", ["conv2d"]),
    (r"conv3d/", ["conv3d"]),
    (r"deform_conv2d/|simd/kernels/deform", ["deform_conv2d"]),
    (r"pad/|simd/(kernels/)?fold", ["reflection_pad3d_grad"]),
    (r"ms_deform_attn/|simd/kernels/attention", ["ms_deform_attn"]),
    (r"simd/bilinear", ["deform_conv2d", "ms_deform_attn"]),
    (r"conv/|simd/kernels/multiply", CONVOLUTIONS),
]


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


@dataclasses.dataclass(frozen=True)
class Mutant:
    file: str
    line: int
    text: str  # the line, without its indent
    repeat: int  # how many earlier lines of the file have the same text
    column: int
    old: str
    new: str

    @property
    def marked(self) -> str:
        rest = self.text[self.column + len(self.old):]
        return f"{self.text[:self.column]}[[{self.old} => {self.new}]]{rest}"

    @property
    def key(self) -> str:
        """Stays the same when other lines are edited."""
        return f"{self.file}{f' #{self.repeat + 1}' if self.repeat else ''}: {self.marked}"

    @property
    def operators(self) -> list[str]:
        return next((names for start, names in OPERATORS if re.match(start, self.file)), [])

    def apply(self, source: str) -> str:
        lines = source.split("\n")
        line = lines[self.line - 1]
        start = line.index(self.text) + self.column
        lines[self.line - 1] = line[:start] + self.new + line[start + len(self.old):]
        return "\n".join(lines)


def replacements(token: str, after: str) -> list[str]:
    if integer := INTEGER.fullmatch(token):
        form = "#x" if "x" in token else "d"
        value = int(integer[1], 16 if form == "#x" else 10)
        return [f"{other:{form}}{integer[2]}" for other in (value + 1, value - 1) if other >= 0]
    if token[0].isdigit():
        return [f"({token} + 1)"]
    return SWAPS.get(token, []) if token not in ("*", "&") or after == " " else []


def mutants_of(file: str, source: str, seed: int) -> Iterator[Mutant]:
    """One mutant for each token that has a replacement."""
    code = NOT_CODE.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), source)
    seen: Counter[str] = Counter()
    for number, (line, bare) in enumerate(zip(source.split("\n"), code.split("\n")), 1):
        text = line.strip()
        for token in TOKEN.finditer(bare):
            # In formatted code, only a binary * or & has a space after it.
            choices = replacements(token[0], bare[token.end():token.end() + 1] or " ")
            column = token.start() - line.index(text)
            if choices:
                new = choices[int(digest(seed, file, text, column), 16) % len(choices)]
                yield Mutant(file, number, text, seen[text], column, token[0], new)
        seen[text] += 1


def builds_here(file: Path) -> bool:
    return file.stem not in ISA_MACHINES or ISA_MACHINES[file.stem] == platform.machine()


def runs_here(file: Path) -> bool:
    flags = set(ISA_FLAGS.get(file.stem, []))
    return builds_here(file) and flags <= set(Path("/proc/cpuinfo").read_text().split())


def draw(tree: Path, seed: int) -> list[Mutant]:
    """Every token's mutant, shuffled by hash, so that an edit leaves the others in their order."""
    opt = tree / "opt"
    mutants = [mutant for file in opt.rglob("*.[ch]") if runs_here(file)
               for mutant in mutants_of(str(file.relative_to(opt)), file.read_text(), seed)]
    return sorted(mutants, key=lambda mutant: digest(seed, mutant.key))


def compile_unit(tree: Path, unit: Path, output: Path, *flags: str) -> str | None:
    """Returns the compiler's complaint, if it fails."""
    isa = [f"-m{flag}" for flag in ISA_FLAGS.get(unit.stem, [])]
    result = subprocess.run([*COMPILE, *isa, *flags, unit, "-o", output], cwd=tree,
                            capture_output=True, text=True)
    return result.stderr if result.returncode else None


def link(objects: list[Path], library: Path) -> bool:
    return subprocess.run(["cc", "-shared", "-Wl,-z,defs", *objects, "-o", library, "-lsleef",
                           "-lm", "-pthread"], capture_output=True).returncode == 0


class Builder:
    """Holds a compiled copy of opt/, so that a mutant recompiles only the files that it affects."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tree = folder / "tree"
        self.original = folder / "original.so"
        shutil.rmtree(self.tree, ignore_errors=True)
        for part in ("opt", "core/include"):
            shutil.copytree(ROOT / part, self.tree / part)
        (folder / "objects").mkdir(exist_ok=True)
        self.units = sorted(file.relative_to(self.tree) for file in self.tree.rglob("*.c")
                            if builds_here(file))
        self.reads = {unit: self.includes(unit) for unit in self.units}
        self.objects = {
            unit: folder / "objects" / (digest(COMPILE, unit, [
                (self.tree / file).read_bytes() for file in sorted(self.reads[unit])]) + ".o")
            for unit in self.units}

    def includes(self, file: Path) -> set[Path]:
        """The file and the project's headers that it includes, directly or not."""
        found, waiting = {file}, [file]
        while waiting:
            text = (self.tree / waiting.pop()).read_text()
            for name in re.findall(r'^#include ["<]((?:opt|tilediff)/.*)[">]', text, re.MULTILINE):
                header = Path(name if name.startswith("opt") else f"core/include/{name}")
                if header not in found:
                    found.add(header)
                    waiting.append(header)
        return found

    def compile_original(self, unit: Path) -> None:
        if not self.objects[unit].exists():
            partial = self.objects[unit].with_suffix(".partial")
            if complaint := compile_unit(self.tree, unit, partial):
                raise RuntimeError(complaint)
            partial.rename(self.objects[unit])

    def link_original(self) -> None:
        if not link(list(self.objects.values()), self.original):
            raise RuntimeError("opt does not link; run ci/setup")

    def affected(self, file: Path, quick: bool) -> list[Path]:
        """The .c files that include `file` and can run on this machine.

        Each instruction set's file compiles slowly, so `quick` keeps only the best of them.
        """
        units = [unit for unit in self.units if file in self.reads[unit] and runs_here(unit)]
        isas = [unit for unit in units if unit.parent.name == "isa"]
        isas.sort(key=lambda unit: (unit.stem in ("scalar", "generic16"), unit.stem != "avx512"))
        return [unit for unit in units if not quick or unit not in isas[1:]]

    def build(self, mutant: Mutant, scratch: Path, quick: bool) -> str | None:
        """Makes scratch/mutant.so, or returns why there is no such mutant."""
        shutil.copytree(self.tree, scratch, copy_function=os.link, dirs_exist_ok=True)
        file = Path("opt", mutant.file)
        (scratch / file).unlink()
        (scratch / file).write_text(mutant.apply((self.tree / file).read_text()))
        changed = {unit: scratch / unit.with_suffix(".o") for unit in self.affected(file, quick)}
        if any(compile_unit(scratch, unit, output) for unit, output in changed.items()):
            return "does not compile"
        if all(changed[unit].read_bytes() == self.objects[unit].read_bytes() for unit in changed):
            return "same object code"
        linked = link(list({**self.objects, **changed}.values()), scratch / "mutant.so")
        return None if linked else "does not compile"
